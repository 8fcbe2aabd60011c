"""Which of the runs that a command was given count, and by what metric they are compared."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from duckdb import DuckDBPyConnection

from warehouse.engine import identifier
from warehouse.query.reader import set_variables

_COUNTED = "select run_id from staging.run_cohorts where scope = 'all' and is_counted"
_USUAL_METRIC = "select log_key from staging.cohort_metrics where scope = 'listed' and is_judged_by"


@contextmanager
def session_variables(engine: DuckDBPyConnection, values: Mapping[str, Any]) -> Iterator[None]:
    """Within the block, `getvariable` gives these values. Afterwards it gives what it did."""
    before = {
        name: engine.sql("select getvariable($name)", params={"name": name}).fetchall()[0][0]
        for name in values
    }
    set_variables(engine, values)
    yield
    for name in values:
        engine.sql(f"reset variable {identifier(name)}")
    set_variables(engine, before)


def counted_runs(engine: DuckDBPyConnection, run_ids: Sequence[str]) -> list[str]:
    """Those of the runs that are neither excluded nor a copy of another of them, in their order."""
    with session_variables(engine, {"run_ids": list(run_ids)}):
        counted = {run_id for (run_id,) in engine.sql(_COUNTED).fetchall()}
    return [run_id for run_id in run_ids if run_id in counted]


def usual_metric(engine: DuckDBPyConnection, run_ids: Sequence[str]) -> str | None:
    """The log key that most of the runs are judged by."""
    with session_variables(engine, {"run_ids": list(run_ids)}):
        return next((key for (key,) in engine.sql(_USUAL_METRIC).fetchall()), None)
