"""Each run's story and curves, as elements that the page parses only to show them."""

import math
from collections.abc import Iterator, Sequence

from duckdb import DuckDBPyConnection

from warehouse.query.reader import rows_as_dicts
from warehouse.statements import statement
from warehouse.views.curves import Curve, load_curves, log_keys, with_forecasts
from warehouse.views.forecasts import load_forecasts, load_outlooks
from warehouse.views.page.sanitize import (
    element,
    folder_name,
    mailable_evidence,
    only,
    readable,
    without_folders,
)
from warehouse.views.story import Row, Story, load_stories
from warehouse.views.text import when

#: Every run gets this many curves before any run gets more.
_FIRST_CURVES = 4
_MAX_CURVES = 48
_MAX_ROWS = 48
_MAX_POINTS = 400
_BATCH = 150
#: What the page needs of a metric to choose the usual one. Only those that hold are stored.
_VOTING_FLAGS = ("is_deciding", "stands_still", "stands_in")


def fit_details(
    engine: DuckDBPyConnection, run_ids: Sequence[str], settings: dict[str, Row], room: int
) -> tuple[list[str], list[str]]:
    """The runs' stories, and then their further curves, as far as `room` bytes hold them."""
    further_keys: dict[str, list[str]] = {}
    stories = _fill(_story_batches(engine, run_ids, settings, further_keys), room)
    room -= sum(map(len, stories.values()))
    wanted = {run_id: further_keys[run_id] for run_id in stories if further_keys[run_id]}
    curves = _fill(_curve_batches(engine, wanted), room)
    return list(stories.values()), list(curves.values())


def _fill(batches: Iterator[dict[str, str]], room: int) -> dict[str, str]:
    """Keep the elements that fit in `room`, until most of a batch are too large."""
    kept = {}
    for batch in batches:
        passed_over = 0
        for run_id, text in batch.items():
            if len(text) <= room:
                kept[run_id] = text
                room -= len(text)
            else:
                passed_over += 1
        if passed_over > len(batch) / 2:
            break
    return kept


def _story_batches(
    engine: DuckDBPyConnection,
    run_ids: Sequence[str],
    settings: dict[str, Row],
    further_keys: dict[str, list[str]],
) -> Iterator[dict[str, str]]:
    """Notes in `further_keys` which curves of each run are left for later."""
    # An outlook weighs all the runs of the warehouse, so it is not asked for batch by batch.
    outlooks = load_outlooks(engine, load_forecasts(engine, run_ids))
    for batch in _batched(run_ids):
        logged = log_keys(engine, batch)
        further_keys |= {run_id: logged[run_id][_FIRST_CURVES:_MAX_CURVES] for run_id in batch}
        first_keys = {run_id: logged[run_id][:_FIRST_CURVES] for run_id in batch}
        stories = load_stories(engine, first_keys, most_points=_MAX_POINTS)
        rows = rows_as_dicts(engine, statement("report/checkpoints_to_use"), run_ids=list(batch))
        to_use = {row["run_id"]: _checkpoint_to_use(row) for row in rows}
        scores = _scores(engine, batch)
        elements = {}
        for run_id, story in zip(batch, stories, strict=True):
            told = _told(story) | {
                "checkpoint_to_use": to_use.get(run_id),
                "outlook": _outlook(outlooks.get(run_id)),
                "scores": scores[run_id],
                "comparable": settings[run_id],
                "logged_curves": len(logged[run_id]),
            }
            curves = [_curve(curve) for curve in story.curves]
            elements[run_id] = element(f"run-{run_id}", readable(told) | {"curves": curves})
        yield elements


def _curve_batches(
    engine: DuckDBPyConnection, keys: dict[str, list[str]]
) -> Iterator[dict[str, str]]:
    for batch in _batched(list(keys)):
        curves: dict[str, list[Row]] = {run_id: [] for run_id in batch}
        series = [(run_id, key) for run_id in batch for key in keys[run_id]]
        loaded = load_curves(engine, series, most=_MAX_POINTS)
        for curve in with_forecasts(loaded, load_forecasts(engine, batch)):
            curves[curve.run_id].append(_curve(curve))
        yield {run_id: element(f"curves-{run_id}", own) for run_id, own in curves.items()}


def _scores(engine: DuckDBPyConnection, run_ids: Sequence[str]) -> dict[str, list[Row]]:
    scores: dict[str, list[Row]] = {run_id: [] for run_id in run_ids}
    sql = statement("report/scores")
    for row in rows_as_dicts(engine, sql, run_ids=list(run_ids), most=_MAX_ROWS):
        told = only(row, "log_key source higher_is_better best_value final_value")
        told |= {flag: True for flag in _VOTING_FLAGS if row[flag]}
        scores[row["run_id"]].append(told)
    return scores


def _batched(run_ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return (run_ids[start : start + _BATCH] for start in range(0, len(run_ids), _BATCH))


def _told(story: Story) -> Row:
    # Of very many checkpoints, those to keep are the ones to list.
    checkpoints = sorted(story.checkpoints, key=lambda row: row["advice"] != "keep")[:_MAX_ROWS]
    checkpoints.sort(key=lambda row: row["step"] or 0)
    started_at = story.summary["started_at"]
    return {
        "summary": only(
            story.summary,
            "max_steps epoch est_hours hours_unknown_because objective "
            "primary_is_guess steps_after_final after_training_metric after_training_value "
            "hours_basis resumes log_is_cut_short parent_run_id parent_name parent_step",
        )
        | {"started": started_at and f"{started_at:%Y-%m-%d %H:%M} UTC"},
        "signals": [only(row, "signal early_value late_value") for row in story.signals],
        "after_training": [
            (row["log_key"], row["final_value"]) for row in story.after_training[:_MAX_ROWS]
        ],
        "benchmarks": [
            only(row, "log_key higher_is_better value std_error step change is_within_error")
            | {"base": row["base"] and without_folders(row["base"])}
            for row in story.scores[:_MAX_ROWS]
        ],
        "findings": [
            only(row, "finding severity first_step")
            | {"evidence": mailable_evidence(row["finding"], row["evidence"])}
            | {"when": when(row["first_step"], row["last_step"])}
            for row in story.findings
        ],
        "metrics": [
            only(
                row,
                "log_key source is_primary higher_is_better state best_value best_step "
                "final_value final_step gap_pct converged_step",
            )
            for row in story.metrics[:_MAX_ROWS]
        ],
        "settings": [
            (name, without_folders(value))
            for name, value in list(story.settings.items())[:_MAX_ROWS]
        ],
        "checkpoints": [
            only(row, "advice reason bytes") | {"name": folder_name(row["path"])}
            for row in checkpoints
        ],
        "totals": {
            "metrics": len(story.metrics),
            "after_training": len(story.after_training),
            "benchmarks": len(story.scores),
            "checkpoints": len(story.checkpoints),
        },
    }


def _checkpoint_to_use(row: Row) -> Row:
    name = folder_name(row["path"]) if row["is_checkpoint"] else "The final model"
    return only(row, "step value is_measured is_best") | {"name": name}


def _outlook(row: Row | None) -> Row | None:
    if row is None or row["outlook"] is None:
        return None
    return only(row, "outlook log_key rival_run_id rival_run_name rival_value")


def _curve(curve: Curve) -> Row:
    # uPlot needs the points in order of x.
    points = sorted(curve.points, key=lambda point: point.x)
    trend = [(int(p.x), _short(p.trend)) for p in points if p.trend is not None]
    means = sorted(curve.bucket_means, key=lambda mean: mean[0]) if curve.is_train else []
    return {
        "key": readable(curve.log_key),
        "is_train": curve.is_train,
        "x": [int(point.x) for point in points],
        "y": [_short(point.value) for point in points],
        "trend": trend if 1 < len(trend) < curve.logged - curve.non_finite else [],
        "means": [(round(x), _short(y)) for x, y in means],
        "best": curve.best and (curve.best.step, curve.best.value),
        "logged": curve.logged - curve.left_out,
        "non_finite": curve.non_finite,
        "false_zeros": curve.false_zeros,
    } | ({"forecast": curve.forecast._asdict()} if curve.forecast else {})


def _short(value: float | None) -> float | None:
    return float(f"{value:.6g}") if value is not None and math.isfinite(value) else None
