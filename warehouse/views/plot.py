"""Which curves a plot holds, and in which panels."""

import fnmatch
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from warehouse.errors import UsageError, WarehouseError, unknown
from warehouse.query.runs import find_runs
from warehouse.views.curves import load_curves, log_keys, of_runs
from warehouse.views.panels import Panel, arrange
from warehouse.views.text import counted

logger = logging.getLogger(__name__)

MAX_RUNS = 20
MAX_METRICS = 12
_MAX_POINTS = 1500


@dataclass(frozen=True, repr=False)
class Plot:
    """Curves of runs. Print it, save it, or leave it last in a notebook's cell."""

    panels: list[Panel]

    def text(self, width: int = 80, height: int = 24, *, color: bool = False) -> str:
        """The plot in characters. Panels share the height, down to a legible least."""
        from warehouse.views.terminal_plot import draw_panels

        return draw_panels(self.panels, width, height, color=color)

    def vega_lite(self) -> dict[str, Any]:
        """The plot as a Vega-Lite specification, to restyle or to hand to Altair."""
        from warehouse.views.vega import specification

        return specification(self.panels)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .png, .svg or .html file. Needs the `plot` extra."""
        from warehouse.views.vega import save

        save(self.vega_lite(), Path(path).expanduser())

    def __repr__(self) -> str:
        return self.text()

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        return {"application/vnd.vegalite.v5+json": self.vega_lite(), "text/plain": self.text()}


def make_plot(
    engine: DuckDBPyConnection,
    runs: Sequence[str],
    metrics: Sequence[str],
    *,
    x: str,
    smooth: int,
    log: bool,
) -> Plot:
    if not runs:
        raise UsageError("Give at least one run.")
    if x not in ("step", "epoch"):
        raise UsageError(f"x must be step or epoch, not '{x}'.")
    if not 1 <= smooth <= 10**9:
        raise UsageError(f"smooth must be a number of points, 1 or more, not {smooth}.")
    run_ids = list(
        dict.fromkeys(
            run_id for run in runs for run_id in find_runs(engine, run, below_folders=True)
        )
    )
    if len(run_ids) > MAX_RUNS:
        raise WarehouseError(
            f"That is {len(run_ids):,} runs, and a plot holds {MAX_RUNS}. "
            "Name fewer, or see them all with `warehouse report`."
        )
    logged = log_keys(engine, run_ids)
    known = list(dict.fromkeys(key for keys in logged.values() for key in keys))
    if not known:
        raise WarehouseError("Nothing to plot: no number was logged during training.")
    chosen = [key for metric in metrics for key in _find_keys(metric, known)]
    keys = list(dict.fromkeys(chosen)) or usual_keys(engine, logged)
    if len(keys) > MAX_METRICS:
        raise WarehouseError(f"That is {len(keys)} metrics, and a plot holds {MAX_METRICS}.")

    names = dict(
        engine.sql(f"select run_id, run_name from runs where {of_runs(run_ids)}").fetchall()
    )
    for key in keys:
        if lacking := [names[run_id] for run_id in run_ids if key not in logged[run_id]]:
            logger.warning("No %s was logged by %s.", key, ", ".join(lacking))
    series = [(run_id, key) for key in keys for run_id in run_ids]
    curves = load_curves(
        engine, series, most=_MAX_POINTS, by_epoch=x == "epoch", smooth=smooth, positive=log
    )
    why = " or ".join(
        reason for reason, applies in (("no epoch", x == "epoch"), ("no logarithm", log)) if applies
    )
    if not any(curve.points for curve in curves):
        raise WarehouseError(f"Nothing to plot: every point has {why}.")
    for curve in curves:
        if curve.left_out:
            points = counted(curve.left_out, "point")
            logger.warning(
                "%s: left out %s of %s with %s.", curve.run_name, points, curve.log_key, why
            )
    drawn = [curve for curve in curves if curve.points]
    return Plot(arrange(drawn, [names[run_id] for run_id in run_ids], x=x, smooth=smooth, log=log))


def usual_keys(engine: DuckDBPyConnection, logged: dict[str, list[str]]) -> list[str]:
    """The runs' primary metric and their loss, as far as they all logged them."""
    primaries = engine.sql(f"""
        select primary_metric from run_summary where {of_runs(list(logged))}
        group by all order by count(*) desc, primary_metric
    """).fetchall()
    lists = [keys for keys in logged.values() if keys]
    if not lists:
        return []
    shared = [key for key in lists[0] if all(key in keys for keys in lists)]
    lead = next((key for (key,) in [*primaries, ("eval_loss",)] if key in shared), None)
    wanted = [lead, "loss", "eval_loss"] if len(logged) == 1 else [lead, "loss"]
    return [key for key in dict.fromkeys(wanted) if key in shared] or (shared or lists[0])[:1]


def _find_keys(metric: str, known: list[str]) -> list[str]:
    for name in (metric, f"eval_{metric}"):
        if name in known:
            return [name]
    for pattern in (metric, f"eval_{metric}"):
        if matches := [key for key in known if fnmatch.fnmatchcase(key, pattern)]:
            return matches
    raise WarehouseError(unknown("metric", metric, known))
