"""The figures and the table of the runs that the session's variable `pattern` chooses."""

from duckdb import DuckDBPyConnection

from warehouse.query.reader import rows_as_dicts
from warehouse.statements import rows_of, statement
from warehouse.views.page.sanitize import mailable_evidence, without_folders
from warehouse.views.story import Row
from warehouse.views.text import when

_BANDS = {
    "gap_band": ["none", "under 1%", "1 to 5%", "5 to 20%", "20% or more"],
    "convergence_state": ["improving", "plateaued", "flat", "regressed", "too_short", "failed"],
    "converged_band": ["first quarter", "second quarter", "third quarter", "last quarter"],
}


def headline(engine: DuckDBPyConnection) -> Row:
    return rows_as_dicts(engine, statement("report/headline"))[0]


def bands(engine: DuckDBPyConnection) -> dict[str, dict[str, int]]:
    """How many runs fall in each band of gap and of convergence."""
    (found,) = rows_as_dicts(engine, statement("report/bands"))
    return {name: dict.fromkeys(usual, 0) | (found[name] or {}) for name, usual in _BANDS.items()}


def smoothed_keys(engine: DuckDBPyConnection) -> list[str]:
    """The log keys whose best and final are means of logged values."""
    return [key for (key,) in rows_of(engine, "report/smoothed_keys")]


def listed_runs(engine: DuckDBPyConnection, most: int) -> list[Row]:
    """Runs that need attention come first, then the newest. What is unknown is left out."""
    runs = rows_as_dicts(engine, statement("report/listed_runs"), most=most)
    for run in runs:
        run["when"] = when(run.pop("first_step"), run.pop("last_step")) or None
        run["evidence"] = mailable_evidence(run["main_finding"], run["evidence"])
        run["base_model"] = run["base_model"] and without_folders(run["base_model"])
    return [{name: value for name, value in run.items() if value is not None} for run in runs]
