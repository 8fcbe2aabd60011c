"""Series to draw, smoothed and thinned in SQL."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from warehouse.engine import literal

_KEYS = """
    with series as (
        select distinct run_id, log_key from staging.series_points where {of_runs}
    )

    select run_id, list(log_key order by
        convergence.is_primary is not true,
        log_key != 'loss',
        log_key != 'eval_loss',
        convergence.state is null,
        log_key not in ('learning_rate', 'grad_norm'),
        regexp_matches(log_key, 'runtime|per_second|_time$'),
        log_key
    )
    from series
    left join convergence using (run_id, log_key)
    group by run_id
"""

_CURVES = """
    with wanted as (
        select
            unnest($run_ids::varchar[]) as run_id,
            unnest($log_keys::varchar[]) as log_key,
            generate_subscripts($run_ids::varchar[], 1) as position
    ),

    logged as (
        select
            *,
            {x}::double as x,
            if(isfinite(value), value, null) as finite,
            coalesce(isfinite(x), false) and not ($positive and coalesce(finite <= 0, false))
                as is_drawn
        from (from staging.series_points where {of_runs}) as points
        inner join wanted using (run_id, log_key)
    ),

    numbered as (
        select
            *,
            row_number() over series as point,
            count(*) over (partition by position) as points,
            {smoothed} as smoothed
        from logged
        window series as (partition by position order by log_index)
    ),

    bucketed as (
        select
            numbered.*,
            -- A bucket keeps its lowest and its highest point, so no spike is lost.
            (point - 1) * ($most // 2) // numbered.points as bucket,
            blocks.trend,
            convergence.best_step,
            convergence.best_value,
            convergence.source = 'train' as best_is_smoothed
        from numbered
        left join (
            select run_id, log_key, log_index, value as trend
            from staging.train_blocks where {of_runs}
        ) as blocks
            using (run_id, log_key, log_index)
        left join convergence using (run_id, log_key)
    ),

    marked as (
        select
            *,
            is_drawn and (
                points <= $most
                or point in (1, points)
                or trend is not null
                or step is not distinct from best_step
                or list_contains([
                    arg_min(point, (finite, point)) filter (finite is not null) over buckets,
                    arg_max(point, (finite, point)) filter (finite is not null) over buckets,
                    min(point) filter (finite is null) over buckets
                ], point)
            ) as is_kept
        from bucketed
        window buckets as (partition by position, bucket, is_drawn)
    )

    select
        run_id,
        run_name,
        log_key,
        coalesce(list((x, value, smoothed, trend) order by point) filter (is_kept), []),
        count(*),
        count(*) filter (finite is null),
        count(*) filter (not is_drawn),
        arg_min(x, (value != best_value, log_index)) filter (step = best_step and isfinite(x)),
        any_value(best_step),
        any_value(best_value),
        any_value(best_is_smoothed)
    from marked
    inner join (select run_id, run_name from runs) as names using (run_id)
    group by position, run_id, run_name, log_key
    order by position
"""


class Point(NamedTuple):
    x: float
    #: As logged, NaN and Infinity included.
    value: float
    #: The moving average, where one was asked for.
    smoothed: float | None
    #: The mean that the models judge a train series by, on the last point of each block.
    trend: float | None


class Best(NamedTuple):
    #: None where the x axis is epochs and that step logged none.
    x: float | None
    step: int
    value: float
    is_smoothed: bool


@dataclass(frozen=True)
class Curve:
    run_id: str
    run_name: str
    log_key: str
    #: In the order logged, and thinned.
    points: list[Point]
    #: These three count the whole series, before thinning.
    logged: int
    non_finite: int
    left_out: int
    best: Best | None

    def line(self, *, smoothed: bool = False) -> list[tuple[float, float | None]]:
        """The points to join. None breaks the line, as where a resume set the epoch back."""
        line: list[tuple[float, float | None]] = []
        for point in self.points:
            if line and point.x < line[-1][0]:
                line.append((point.x, None))
            y = point.smoothed if smoothed and point.smoothed is not None else point.value
            line.append((point.x, y if math.isfinite(y) else None))
        return line

    @property
    def is_smoothed(self) -> bool:
        return any(point.smoothed is not None for point in self.points)

    def non_finite_xs(self) -> list[float]:
        return [point.x for point in self.points if not math.isfinite(point.value)]


def of_runs(run_ids: Sequence[str]) -> str:
    """A condition in literals, which DuckDB pushes down through the views."""
    return f"run_id in ({', '.join(map(literal, run_ids)) or 'null'})"


def log_keys(engine: DuckDBPyConnection, run_ids: Sequence[str]) -> dict[str, list[str]]:
    """What each run logged, the most telling first."""
    found = dict(engine.sql(_KEYS.format(of_runs=of_runs(run_ids))).fetchall())
    return {run_id: found.get(run_id, []) for run_id in run_ids}


def load_curves(
    engine: DuckDBPyConnection,
    series: Sequence[tuple[str, str]],
    *,
    most: int,
    by_epoch: bool = False,
    smooth: int = 1,
    positive: bool = False,
) -> list[Curve]:
    """A curve of about `most` points at most, for each run id and log key that exists."""
    if not series:
        return []
    run_ids, keys = map(list, zip(*series, strict=True))
    frame = f"series rows between {smooth // 2:d} preceding and {(smooth - 1) // 2:d} following"
    # A width that suits thousands of train points would flatten the few evals beside them.
    spared = "source = 'eval' and bool_or(source = 'train') over ()"
    mean = f"if(finite is null or ({spared}), null, avg(finite) over ({frame}))"
    sql = _CURVES.format(
        of_runs=of_runs(sorted(set(run_ids))),
        x="epoch" if by_epoch else "step",
        smoothed=mean if smooth > 1 else "null::double",
    )
    params = {"run_ids": run_ids, "log_keys": keys, "most": most, "positive": positive}
    return [
        Curve(
            run_id,
            run_name,
            log_key,
            [Point(*point) for point in points],
            logged,
            non_finite,
            left_out,
            Best(*best) if best[1] is not None else None,
        )
        for run_id, run_name, log_key, points, logged, non_finite, left_out, *best in engine.sql(
            sql, params=params
        ).fetchall()
    ]
