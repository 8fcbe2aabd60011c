"""One HTML file for a whole archive, with its data, script and style inside."""

import base64
import hashlib
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from duckdb import DuckDBPyConnection

from warehouse.errors import UsageError, WarehouseError
from warehouse.version import __version__
from warehouse.views import overview
from warehouse.views.curves import Curve, log_keys
from warehouse.views.files import replacing
from warehouse.views.story import Row, Story, load_stories
from warehouse.views.text import plain, script_json

MAX_LISTED_RUNS = 5000
#: Of data; the script and style add 0.1 MB.
MAX_BYTES = 9_000_000
_MAX_CURVES = 48
_MAX_POINTS = 400
_BATCH = 150
_SCRIPTS = ("uplot/uPlot.iife.min.js", "common.js", "curves.js", "run.js", "archive.js")
_STYLES = ("uplot/uPlot.min.css", "report.css")


@dataclass(frozen=True)
class Report:
    """What `Warehouse.report` wrote."""

    path: Path
    #: Runs that fit the pattern. The headline figures cover them all.
    runs: int
    #: Those with a row in the table.
    listed_runs: int
    #: Those with curves and findings.
    detailed_runs: int


def write_report(engine: DuckDBPyConnection, path: Path, pattern: str) -> Report:
    if path.suffix.lower() not in (".html", ".htm", ""):
        raise UsageError(f"The report is an HTML page. End {path.name} in .html.")
    headline = overview.headline(engine, pattern)
    if not headline["stored_runs"]:
        raise WarehouseError("The warehouse holds no runs. Add some with `warehouse ingest`.")
    if not headline["runs"]:
        raise WarehouseError(
            f"No run's name matches '{pattern}'. A pattern covers the whole name, as in '*lora*'."
        )
    with replacing(path) as draft:
        runs = overview.listed_runs(engine, pattern, MAX_LISTED_RUNS)
        # The table may take half of the file, however long its names are.
        while len(table := script_json(_readable(runs))) > MAX_BYTES // 2:
            runs = runs[: len(runs) * 4 // 5]
        details = list(_details(engine, runs, MAX_BYTES - len(table)))
        archive = {
            "headline": headline,
            "bands": overview.bands(engine, pattern),
            "runs": runs,
            "detailed_runs": len(details),
            "pattern": pattern,
            "made": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            "version": __version__,
        }
        draft.write_text(_page([_element("archive", _readable(archive)), *details]), "utf-8")
    return Report(path, headline["runs"], len(runs), len(details))


def _details(engine: DuckDBPyConnection, runs: list[Row], room: int) -> Iterator[str]:
    """An element for each run while there is room. The page parses one only to show it."""
    for start in range(0, len(runs), _BATCH):
        logged = log_keys(engine, [run["run_id"] for run in runs[start : start + _BATCH]])
        keys = {run_id: found[:_MAX_CURVES] for run_id, found in logged.items()}
        for index, story in enumerate(load_stories(engine, keys, most_points=_MAX_POINTS), start):
            more = max(len(logged[story.summary["run_id"]]) - _MAX_CURVES, 0)
            element = _element(f"run-{index}", _detail(story) | {"more_curves": more})
            room -= len(element)
            if room < 0:
                return
            yield element


def _detail(story: Story) -> Row:
    """The page may be mailed, so it gets no folder's path."""
    told = {
        "summary": _only(
            story.summary,
            "max_steps epoch est_hours hours_unknown_because wasted_share duplicate_name "
            "objective primary_is_guess steps_after_final",
        ),
        "signals": [_only(row, "signal early_value late_value") for row in story.signals],
        "after_training": [
            (row["log_key"], row["final_value"]) for row in story.after_training[:_MAX_CURVES]
        ],
        "findings": [_only(row, "finding severity first_step evidence") for row in story.findings],
        "metrics": [
            _only(
                row,
                "log_key source is_primary higher_is_better state best_value best_step "
                "final_value final_step gap_pct converged_step",
            )
            for row in story.metrics
        ],
        "settings": list(story.settings.items()),
        "checkpoints": [
            _only(row, "advice reason bytes") | {"name": row["path"].rsplit("/", 1)[-1]}
            for row in story.checkpoints
        ],
    }
    return {**_readable(told), "curves": [_curve(curve) for curve in story.curves]}


def _curve(curve: Curve) -> Row:
    points = sorted(curve.points, key=lambda point: point.x)  # As uPlot needs them.
    trend = [(i, _short(p.trend)) for i, p in enumerate(points) if p.trend is not None]
    return {
        "key": plain(curve.log_key),
        "x": [int(point.x) for point in points],
        "y": [_short(point.value) for point in points],
        "trend": trend if 1 < len(trend) < curve.logged - curve.non_finite else [],
        "best": curve.best and (curve.best.step, curve.best.value),
        "logged": curve.logged,
        "non_finite": curve.non_finite,
    }


def _short(value: float) -> float | None:
    return float(f"{value:.6g}") if math.isfinite(value) else None


def _only(row: Row, names: str) -> Row:
    return {name: row[name] for name in names.split()}


def _readable(value: Any) -> Any:
    match value:
        case str():
            return plain(value)
        case float() if not math.isfinite(value):
            return json.dumps(value)
        case dict():
            return {name: _readable(item) for name, item in value.items()}
        case list() | tuple():
            return [_readable(item) for item in value]
    return value


def _element(name: str, value: object) -> str:
    return f'<script type="application/json" id="{name}">{script_json(value)}</script>\n'


def _page(data: list[str]) -> str:
    def asset(name: str) -> str:
        return files("warehouse.views").joinpath(f"assets/{name}").read_text("utf-8")

    script = "\n".join([f"/* uPlot: {asset('uplot/LICENSE')} */", *map(asset, _SCRIPTS)])
    return Template(asset("report.html")).substitute(
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style="\n".join(map(asset, _STYLES)),
        data="".join(data),
    )
