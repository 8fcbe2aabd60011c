"""The events of a run, from comparing how it stands now with what was last reported of it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from warehouse.query.reader import rows_as_dicts
from warehouse.statements import statement
from warehouse.views.forecasts import VERY_UNLIKELY, estimate_text, load_forecasts, load_outlooks
from warehouse.views.text import brief, counted, duration, span
from warehouse.watch.finding_events import Absence, Told, follow_findings

Event = dict[str, Any]
Row = dict[str, Any]

#: A log that is written again within this time holds more of one death, and not another job's.
SAME_DEATH_SECONDS = 1800


class Reported(NamedTuple):
    """What the user has been told of a run."""

    is_finished: bool
    is_stalled: bool
    step: int | None
    heard_at: float | None
    #: The gravest severity that each finding was reported with.
    findings: dict[str, str]
    #: The reported findings that the run no longer has, each as the fields of an `Absence`.
    absences: Mapping[str, Sequence[int]] = {}
    #: The step at which each of its launches had died; None in a memory that did not note them.
    crash_steps: list[int | None] | None = None
    #: The folder of its last crash's log, that job's number, and when and how the job died.
    last_death: Row | None = None
    #: It was once called very unlikely to win. That is told only once, whatever its outlook since.
    was_unlikely: bool = False


@dataclass(frozen=True)
class Standing:
    """How a run stands now."""

    run: Row
    findings: list[Row] = field(default_factory=list)
    #: Its row of `run_outlooks`, which only an active run with a forecast has.
    outlook: Row | None = None

    @property
    def is_active(self) -> bool:
        return _is_active(self.run)

    @property
    def is_unlikely(self) -> bool:
        return self.outlook is not None and self.outlook["outlook"] == VERY_UNLIKELY


def _is_active(run: Row) -> bool:
    return run["status"] == "unfinished" and run["is_present"] and not run["is_stalled"]


def find_standings(engine: DuckDBPyConnection, now: float) -> list[Standing]:
    findings = defaultdict(list)
    for finding in rows_as_dicts(engine, statement("watch/alarms")):
        findings[finding["run_id"]].append(finding)
    runs = rows_as_dicts(engine, statement("watch/standings"), now=now)
    live_ids = [run["run_id"] for run in runs if _is_active(run) and not run["is_excluded"]]
    forecasts = load_forecasts(engine, live_ids)
    outlooks = load_outlooks(engine, forecasts)
    by_series = {(row["run_id"], row["log_key"]): row for row in forecasts}
    hours_left = {row["run_id"]: row["est_hours_left"] for row in forecasts}
    for run in runs:
        hours = hours_left.get(run["run_id"])
        run["seconds_left"] = None if hours is None else hours * 3600
        forecast = by_series.get((run["run_id"], run["primary_metric"]), {})
        run |= {name: forecast.get(name) for name in ("est_value", "est_low", "est_high")}
        run["outlook"] = outlooks.get(run["run_id"], {}).get("outlook")
    return [Standing(run, findings[run["run_id"]], outlooks.get(run["run_id"])) for run in runs]


def news_of(
    standing: Standing, before: Reported | None, now: float
) -> tuple[Reported, list[Event]]:
    """The record to keep as reported, and the events for what has changed since `before`."""
    run = standing.run
    told = _told_before(run, before)
    fresh: list[Row] = []
    if not run["is_excluded"]:  # Its findings are news once the run is included again.
        told, fresh = follow_findings(told, standing.findings, run["step"] or 0)
    # A run stays stalled until it writes again, even if a setting has since raised the bar.
    stays_stalled = before is not None and before.is_stalled and not _has_written(run, before)
    was_unlikely = before is not None and before.was_unlikely
    turns_unlikely = standing.is_unlikely and not stays_stalled and not was_unlikely
    after = Reported(
        is_finished=run["status"] != "unfinished",
        is_stalled=stays_stalled or run["is_stalled"],
        step=run["step"],
        heard_at=run["heard_at"],
        findings=told.severities,
        absences={name: list(absence) for name, absence in told.absences.items()},
        crash_steps=run["crash_steps"],
        last_death=run["last_death"],
        was_unlikely=was_unlikely or turns_unlikely,
    )
    changes = [] if run["is_excluded"] else list(_changes(run, before, after, fresh))
    if turns_unlikely and standing.outlook:
        changes.append(("very_unlikely", _unlikely_details(standing.outlook)))
    return after, [event_of(run, kind, now, **details) for kind, details in changes]


def _told_before(run: Row, before: Reported | None) -> Told:
    if before is None:
        return Told({}, {})
    untold = "crashed" if _has_crashed_again(run, before) else None
    return Told(
        {name: severity for name, severity in before.findings.items() if name != untold},
        {name: Absence(*fields) for name, fields in before.absences.items() if name != untold},
    )


def _has_crashed_again(run: Row, before: Reported) -> bool:
    """A job can be resumed and die again between two passes, which never see it without a crash."""
    steps = run["crash_steps"]
    known_steps = steps[:1] if before.crash_steps is None else before.crash_steps
    has_moved = (run["step"], run["heard_at"]) != (before.step, before.heard_at)
    return bool(has_moved and steps != known_steps) or _is_another_death(
        run["last_death"], before.last_death
    )


def _is_another_death(death: Row | None, known: Row | None) -> bool:
    """Whether a new job died, though the run has no new launch to show for it.

    A job that repeats another exactly is stored as the same launch, so only its job number or its
    time tells it apart. A log that turns up in another folder was only copied or moved.
    """
    if not death or not known or death["folder"] != known["folder"]:
        return False
    if death["job_number"] and known["job_number"] and death["job_number"] > known["job_number"]:
        return True
    is_much_later = (death["died_at"] or 0) - (known["died_at"] or 0) >= SAME_DEATH_SECONDS
    return bool(is_much_later and death["end_reason"] == known["end_reason"])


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
        silence = f"Nothing was written for {span(run['silent_seconds'])}, {_progress(run)}."
        if run["marks_its_end"]:
            yield "stalled", {"evidence": silence}
        else:
            yield "quiet", {"evidence": f"{silence} Its log marks no end, so it may have finished."}


def _unlikely_details(outlook: Row) -> Row:
    hours, steps = outlook["est_hours_saved"], counted(outlook["steps_left"], "step")
    saved = steps if hours is None else f"about {duration(hours)} ({steps})"
    evidence = (
        f"Very unlikely to beat {outlook['rival_run_name']}, whose best {outlook['log_key']} is "
        f"{brief(outlook['rival_value'])}. Its own is {brief(outlook['best_value'])} so far, and "
        f"its estimated end is {estimate_text(outlook)}. Stopping it would save {saved}."
    )
    names = ("rival_run_id", "rival_run_name", "est_hours_saved")
    return {"evidence": evidence} | {name: outlook[name] for name in names}


def _has_written(run: Row, before: Reported) -> bool:
    """Whether the run has a new step or a recent file. An old file that was copied is neither."""
    is_rewritten = run["heard_at"] != before.heard_at and not run["is_stalled"]
    return bool(run["step"] != before.step or is_rewritten)


def _progress(run: Row) -> str:
    if run["step"] is None:
        return "before its first step"
    return f"at step {run['step']:,}" + (f" of {run['max_steps']:,}" if run["max_steps"] else "")


def event_of(run: Row, kind: str, now: float, **details: object) -> Event:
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
        "time": f"{datetime.fromtimestamp(now, UTC):%Y-%m-%dT%H:%M:%SZ}",
    } | details
