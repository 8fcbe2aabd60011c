"""Each sweep's outcomes, at each value of the settings that vary in it."""

from itertools import groupby

from duckdb import DuckDBPyConnection

from warehouse.engine import unique_names
from warehouse.query.reader import rows_as_dicts
from warehouse.statements import rows_of, statement
from warehouse.views.page.compared_settings import shown
from warehouse.views.page.sanitize import only
from warehouse.views.story import Row

_MAX_SETTINGS = 12
_MAX_COMPANIONS = 6


def load_sweeps(engine: DuckDBPyConnection) -> list[Row]:
    """The sweeps, largest first. The page gets each one's name, since its id is a private path."""
    rows = rows_as_dicts(engine, statement("report/sweep_levels"))
    outcomes = dict(rows_of(engine, "report/sweep_outcomes"))
    sweeps = [
        _sweep(list(own), dict(outcomes[sweep_id]))
        for sweep_id, own in groupby(rows, lambda row: row["sweep_id"])
    ]
    for sweep, name in zip(sweeps, unique_names(sweep["name"] for sweep in sweeps), strict=True):
        sweep["name"] = name
    return sorted(sweeps, key=lambda sweep: -len(sweep["outcomes"]))


def _sweep(rows: list[Row], outcomes: dict[str, float | None]) -> Row:
    places = {run_id: place for place, run_id in enumerate(outcomes)}
    settings = [list(own) for _, own in groupby(rows, lambda row: row["parameter"])]
    return only(rows[0], "log_key higher_is_better") | {
        "name": rows[0]["sweep"],
        "outcomes": list(outcomes.items()),
        "settings": [_setting(levels, places) for levels in settings[:_MAX_SETTINGS]],
        "total_settings": len(settings),
    }


def _setting(levels: list[Row], places: dict[str, int]) -> Row:
    """A level's `trials` are places in the sweep's `outcomes`."""
    cautions = levels[0]["cautions"]
    companions = levels[0]["companions"] or []
    return only(levels[0], "parameter effect") | {
        "cautions": cautions.split("; ") if cautions else [],
        "companions": companions[:_MAX_COMPANIONS],
        "total_companions": len(companions),
        "levels": [
            {
                "value": shown(row["value"], is_label=row["is_label"]),
                "mean": row["mean"],
                "trials": [places[run_id] for run_id in row["run_ids"]],
            }
            for row in levels
        ],
    }
