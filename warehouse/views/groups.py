"""Parting the runs of a plot by their settings or labels."""

from collections.abc import Sequence
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from warehouse.errors import WarehouseError, unknown
from warehouse.views.curves import of_runs

#: A number with more values than this, as in a random search, is cut into ranges.
_MAX_LEVELS = 20
_RANGES = 5

_TRAITS = """
    with plotted as (from run_summary where {of_runs}),

    traits as (
        select run_id, name, value_text, value_number from run_settings
        where {of_runs} and name not in ('project', 'folder')
        union all
        select run_id, 'project', project, null from plotted
        union all
        select run_id, 'folder', regexp_replace(run_name, '[^/]*$', '*'), null from plotted
    )
"""
_GROUPS = """,
    ranked as (
        select
            *,
            -- 8 and 8.0 are one level.
            dense_rank() over (
                partition by name order by value_number, if(value_number is null, value_text, null)
            ) as level,
            coalesce(
                if(value_text like '%.%', format('{:.6g}', value_number), null), value_text
            ) as shown
        from traits
        where list_contains($by, name) and value_text is not null
    ),

    ranged as (
        select
            *,
            max(level) over setting > $max_levels
            and bool_and(value_number is not null) over setting as is_cut,
            if(is_cut, (level - 1) * $ranges // max(level) over setting, level) as place
        from ranked
        window setting as (partition by name)
    ),

    named as (
        select
            run_id,
            name,
            place,
            if(
                is_cut,
                format('{:.3g} to {:.3g}', min(value_number) over one, max(value_number) over one),
                min(shown) over one
            ) as shown
        from ranged
        window one as (partition by name, place)
    ),

    members as (
        select
            run_id,
            list(named.place order by position) as places,
            string_agg(name || '=' || coalesce(shown, '(unset)'), ' ' order by position) as label
        from plotted
        cross join (select unnest($by) as name, generate_subscripts($by, 1) as position) as wanted
        left join named using (run_id, name)
        group by run_id
    )

    select min(label), list(run_id order by run_id) from members group by places order by places
"""


class Group(NamedTuple):
    #: Such as `learning_rate=0.001`.
    name: str
    run_ids: list[str]


def find_groups(engine: DuckDBPyConnection, run_ids: list[str], by: Sequence[str]) -> list[Group]:
    """The runs that share each value of `by`, in the order of those values."""
    if not by:
        return [Group("mean", run_ids)]
    traits = _TRAITS.format(of_runs=of_runs(run_ids))
    names = engine.sql(f"{traits} select distinct name from traits").fetchall()
    known = {name for (name,) in names}
    for name in by:
        if name not in known:
            raise WarehouseError(unknown("setting or label", name, known))
    params = {"by": list(dict.fromkeys(by)), "max_levels": _MAX_LEVELS, "ranges": _RANGES}
    return [Group(*row) for row in engine.sql(traits + _GROUPS, params=params).fetchall()]
