"""The answers that a script acts on: is the new run better, and is any run broken?"""

import logging
import math
from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from warehouse.errors import UsageError, WarehouseError, unknown
from warehouse.query.metric_hints import why_unanswered
from warehouse.query.reader import rows_as_dicts, set_variables
from warehouse.query.run_lookup import LAST, find_run, find_runs, run_names, warn_of_later_runs
from warehouse.statements import rows_of, statement

Row = dict[str, Any]

_SEVERITIES = {"failed": ["failed"], "warning": ["failed", "warning"]}
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Comparison:
    """What `Warehouse.compare` found."""

    #: The names of the new run and of the base runs.
    new: str
    base: list[str]
    #: The metric that decides.
    metric: str | None
    #: The settings that differ: `setting`, `new` and `base`.
    settings: list[Row]
    #: Each shared metric at the last shared step, at best and at final; `metric` comes first.
    metrics: list[Row]
    #: False past the bound, where the metric is missing, not finite or not comparable, and where
    #: the new run failed, crashed or has a newer file that could not be read.
    passed: bool
    #: A sentence that says why.
    reason: str


def check(engine: DuckDBPyConnection, pattern: str, fail_on: str) -> DuckDBPyRelation:
    if fail_on not in _SEVERITIES:
        raise UsageError(f"fail_on must be failed or warning, not '{fail_on}'.")
    chosen = {"pattern": pattern.removesuffix(LAST), "only_latest": pattern.endswith(LAST)}
    [(matching, *unchecked)] = rows_of(engine, "gates/coverage", **chosen)
    if not matching:
        raise WarehouseError(
            f"No run's name matches '{pattern}', so nothing was checked. "
            "A pattern covers the whole name, as in '*lora*'."
        )
    _warn_of_the_unchecked(matching, *unchecked)
    if fail_on == "failed":
        checked = rows_of(engine, "gates/checked_runs", **chosen)
        _warn_of_errors_after_training(engine, [run_id for run_id, _ in checked])
        if forgiven := rows_of(engine, "gates/forgiven_crashes", **chosen):
            log.warning(
                "Crashed, but since replaced or deleted: %d of %d matching runs.",
                len(forgiven),
                matching,
            )
    judging = chosen | {"verdicts": _SEVERITIES[fail_on]}
    return engine.sql(statement("gates/broken_runs"), params=judging)


def _warn_of_the_unchecked(
    matching: int, excluded: int, unjudged: int, rejects: int, ambiguous: int, elsewhere: int
) -> None:
    if excluded:
        log.warning("Not checked, being excluded: %d of %d matching runs.", excluded, matching)
    if unjudged:
        log.warning("Too little is logged to judge %d of %d matching runs.", unjudged, matching)
    if rejects:
        log.warning("Not checked, being rejected: %d of the files. See `query rejects`.", rejects)
    if ambiguous:
        log.warning("Not checked, being ambiguous: %d of the logs. See `log_files`.", ambiguous)
    if elsewhere:
        log.warning("Not checked, being among other runs: %d of the dead jobs.", elsewhere)


def _warn_of_errors_after_training(engine: DuckDBPyConnection, run_ids: list[str]) -> None:
    for run in rows_as_dicts(engine, statement("gates/errors_after_training"), run_ids=run_ids):
        log.warning("%s: %s", run["run_name"], run["evidence"])


def compare(
    engine: DuckDBPyConnection, new: str, base: str, metric: str | None, bound: float | None
) -> Comparison:
    if bound is not None and not 0 <= bound < math.inf:
        raise UsageError(f"fail_if_worse must be a percentage, 0 or more, not {bound}.")
    new_id = find_run(engine, new)
    found = find_runs(engine, base)
    bases = dict(rows_of(engine, "gates/base_runs", found=found, new_id=new_id))
    if not bases:
        raise WarehouseError(f"'{base}' names no run to compare with, other than the new one.")
    warn_of_later_runs(engine, [new_id, *found], [new, base])
    set_variables(
        engine,
        {
            "new": new_id,
            "base": list(bases),
            "metric": None if metric is None else _log_key(engine, metric),
            "bound": bound,
            "wants_latest": new.endswith(LAST),
        },
    )
    [verdict] = rows_as_dicts(engine, "from staging.comparison_verdict")
    _warn_of_errors_after_training(engine, [new_id])
    for run in rows_as_dicts(engine, statement("gates/failed_bases")):
        log.warning("The base %s failed: %s.", run["run_name"], run["main_finding"])
    if verdict["near_job"]:
        log.warning("A job near the new run died before it saved. %s", verdict["near_job"])
    return Comparison(
        run_names(engine)[new_id],
        list(bases.values()),
        verdict["metric"],
        rows_as_dicts(engine, "from staging.compared_settings order by setting"),
        rows_as_dicts(engine, statement("gates/compared_metrics"), metric=verdict["metric"] or ""),
        verdict["passed"],
        verdict["reason"],
    )


def _log_key(engine: DuckDBPyConnection, metric: str) -> str:
    known = [key for (key,) in engine.sql("select distinct log_key from leaderboard").fetchall()]
    for key in (metric, f"eval_{metric}"):
        if key in known:
            return key
    raise WarehouseError(why_unanswered(engine, metric) or unknown("metric", metric, known))
