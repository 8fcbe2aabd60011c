"""What is news about a run: how it stands now, against what was last reported of it."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from warehouse.query.reader import rows_as_dicts
from warehouse.views.text import span

Event = dict[str, Any]
Row = dict[str, Any]

_RUNS = """
    select
        run_id,
        summary.run_name,
        runs.run_dir,
        summary.status,
        summary.verdict,
        summary.main_finding,
        summary.global_step as step,
        summary.max_steps,
        summary.primary_metric,
        summary.final_value,
        summary.is_excluded,
        epoch(activity.last_heard_at) as heard_at,
        case when heard_at > $now then 0 else $now - heard_at end as silent_seconds,
        summary.status = 'unfinished' and coalesce(silent_seconds > activity.stall_seconds, false)
            as is_stalled,
        case when summary.max_steps > step then
            (summary.max_steps - step::double) * activity.seconds_per_step
        end as seconds_left
    from run_summary as summary
    inner join runs using (run_id)
    inner join staging.run_activity as activity using (run_id)
    order by summary.run_name
"""
_FINDINGS = """
    select run_id, finding, severity, first_step, evidence from run_findings
    where severity != 'info' order by priority
"""


class Reported(NamedTuple):
    """What the user has been told of a run."""

    is_finished: bool
    is_stalled: bool
    step: int | None
    heard_at: float | None
    #: The gravest severity that each finding was reported with.
    findings: dict[str, str]


@dataclass(frozen=True)
class Standing:
    """How a run stands now."""

    run: Row
    findings: list[Row] = field(default_factory=list)

    @property
    def is_active(self) -> bool:
        return self.run["status"] == "unfinished" and not self.run["is_stalled"]


def find_standings(engine: DuckDBPyConnection, now: float) -> list[Standing]:
    findings = defaultdict(list)
    for finding in rows_as_dicts(engine, _FINDINGS):
        findings[finding["run_id"]].append(finding)
    return [Standing(run, findings[run["run_id"]]) for run in rows_as_dicts(engine, _RUNS, now=now)]


def news_of(
    standing: Standing, before: Reported | None, now: float
) -> tuple[Reported, list[Event]]:
    """What the user will have been told of the run, and the events that tell it."""
    run = standing.run
    told = dict(before.findings) if before else {}
    fresh = [row for row in standing.findings if told.get(row["finding"]) not in _at_least(row)]
    if not run["is_excluded"]:  # They are news once the run is included again.
        told |= {row["finding"]: row["severity"] for row in fresh}
    # A run stays stalled until it writes again, even if a setting has since raised the bar.
    stays_stalled = before is not None and before.is_stalled and not _has_written(run, before)
    after = Reported(
        is_finished=run["status"] != "unfinished",
        is_stalled=stays_stalled or run["is_stalled"],
        step=run["step"],
        heard_at=run["heard_at"],
        findings=told,
    )
    time = f"{datetime.fromtimestamp(now, UTC):%Y-%m-%dT%H:%M:%SZ}"
    changes = [] if run["is_excluded"] else _changes(run, before, after, fresh)
    return after, [_event(run, kind, time, **details) for kind, details in changes]


def _changes(
    run: Row, before: Reported | None, after: Reported, fresh: Collection[Row]
) -> Iterator[tuple[str, Row]]:
    has_resumed = before is not None and (
        (before.is_stalled and _has_written(run, before))
        or (before.is_finished and not after.is_finished)
    )
    was_running = before is None or has_resumed or not before.is_finished
    was_stalled = before is not None and before.is_stalled and not has_resumed
    if before is None:
        yield "new_run", {"evidence": f"First seen {_progress(run)}."}
    if has_resumed:
        yield "resumed", {"evidence": f"Writing again, {_progress(run)}."}
    for row in fresh:
        details = {name: row[name] for name in ("finding", "severity", "evidence")}
        yield "finding", {**details, "step": row["first_step"]}
    if after.is_finished and was_running:
        ending = run["status"].replace("_", " ").capitalize()
        yield (
            "finished",
            {"evidence": f"{ending} {_progress(run)}; its verdict is {run['verdict']}."},
        )
    if after.is_stalled and not was_stalled and not after.is_finished:
        silence = span(run["silent_seconds"])
        yield "stalled", {"evidence": f"Nothing was written for {silence}, {_progress(run)}."}


def _has_written(run: Row, before: Reported) -> bool:
    """A new step, or a file that is recent. An old one that was only copied is no sign of life."""
    is_rewritten = run["heard_at"] != before.heard_at and not run["is_stalled"]
    return bool(run["step"] != before.step or is_rewritten)


def _at_least(finding: Row) -> tuple[str, ...]:
    return ("failed",) if finding["severity"] == "failed" else ("failed", "warning")


def _progress(run: Row) -> str:
    if run["step"] is None:
        return "before its first step"
    return f"at step {run['step']:,}" + (f" of {run['max_steps']:,}" if run["max_steps"] else "")


def _event(run: Row, kind: str, time: str, **details: object) -> Event:
    return {
        "event": kind,
        "run_id": run["run_id"],
        "run_name": run["run_name"],
        "finding": None,
        "severity": None,
        "step": run["step"],
        "evidence": None,
        "verdict": run["verdict"],
        "run_dir": run["run_dir"],
        "time": time,
    } | details
