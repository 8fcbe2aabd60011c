"""The mean curve of each group of runs, and the band around it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from warehouse.views.curves import query_points
from warehouse.views.groups import Group


class MeanPoint(NamedTuple):
    x: float
    #: None where no run has a finite value.
    mean: float | None
    #: One sample standard deviation to each side; None for fewer than two runs.
    low: float | None
    high: float | None
    #: The runs that have a finite value here.
    runs: int


@dataclass(frozen=True)
class Mean:
    group_index: int
    log_key: str
    points: list[MeanPoint]
    #: The runs of the group that logged this key.
    runs: int
    #: For each run that logged NaN or Infinity, where it first did.
    broken_xs: list[float]
    is_smoothed: bool

    def whole_points(self) -> list[MeanPoint]:
        """The points at which every run counts."""
        return [point for point in self.points if point.runs == self.runs]


def load_means(
    engine: DuckDBPyConnection,
    groups: Sequence[Group],
    keys: Sequence[str],
    *,
    most: int,
    x: str,
    smooth: int,
) -> list[Mean]:
    """A mean of about `most` points at most, for each log key and group that logged it."""
    members = {run_id: index for index, group in enumerate(groups) for run_id in group.run_ids}
    rows = query_points(
        engine,
        "curves/group_means",
        [(run_id, key) for key in keys for run_id in members],
        x=x,
        smooth=smooth,
        positive=False,
        most=most,
        member_ids=list(members),
        group_indexes=list(members.values()),
    )
    return [
        Mean(index, key, [MeanPoint(*point) for point in points], runs, broken_xs, is_smoothed)
        for index, key, points, runs, broken_xs, is_smoothed in rows
    ]
