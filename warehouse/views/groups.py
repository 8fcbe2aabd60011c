"""Parting the runs of a plot by their settings or labels."""

from collections.abc import Sequence
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from warehouse.errors import WarehouseError, unknown
from warehouse.statements import rows_of

#: A number with more values than this, as in a random search, is cut into ranges.
_MAX_LEVELS = 20
_RANGES = 5
_TRAITS = "select distinct name from staging.run_traits where run_id in $run_ids"


class Group(NamedTuple):
    #: Such as `learning_rate=0.001`.
    name: str
    run_ids: list[str]


def find_groups(engine: DuckDBPyConnection, run_ids: list[str], by: Sequence[str]) -> list[Group]:
    """The runs that share each value of `by`, in the order of those values."""
    if not by:
        return [Group("mean", run_ids)]
    known = {name for (name,) in engine.sql(_TRAITS, params={"run_ids": run_ids}).fetchall()}
    for name in by:
        if name not in known:
            raise WarehouseError(unknown("setting or label", name, known))
    rows = rows_of(
        engine,
        "curves/run_groups",
        run_ids=run_ids,
        names=list(dict.fromkeys(by)),
        max_levels=_MAX_LEVELS,
        ranges=_RANGES,
    )
    return [Group(*row) for row in rows]
