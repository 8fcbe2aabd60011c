"""One run folder: its old record and what was read go in; its new record and rows come out.

A folder's states are sorted into runs here, and their rows are made here, in whichever process read
them. So an archive of states alone needs nothing more. Logs are only read.
"""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from warehouse.formats.state import State
from warehouse.ingest.counts import Tally
from warehouse.ingest.reading.changes import signature_of
from warehouse.ingest.reading.evidence import FolderEvidence
from warehouse.ingest.reading.logs import new_warnings, read_logs, unused_named_files
from warehouse.ingest.reading.recognising import (
    ListedLog,
    found_by_content,
    with_sidecars,
    without_settings_in,
)
from warehouse.ingest.reading.saved_models import has_unread_config, models_now, unrecorded_model
from warehouse.ingest.reading.sidecars import NewSettings, read_sidecars
from warehouse.ingest.reading.states import StatesRead, true_history
from warehouse.ingest.rows.files import record_rows
from warehouse.ingest.rows.params import Rewritten
from warehouse.ingest.rows.runs import row_of_state
from warehouse.parse.entries import Log
from warehouse.parse.limits import Refused
from warehouse.parse.settings import Setting, settings_in
from warehouse.results.files import listed_score_files, without_copied_scores, without_score_files
from warehouse.runs.evidence.agreement import LossSeries, losses_of
from warehouse.runs.evidence.settings import lasting
from warehouse.runs.identity.names import Naming
from warehouse.runs.identity.restoring import with_restored_states
from warehouse.runs.log_file import FolderLogs, LogFile
from warehouse.runs.record import UNSETTLED, Record, RunStates, Snapshot, with_snapshots
from warehouse.runs.snapshots import group
from warehouse.sources.listing import Listing, Role
from warehouse.store.catalog import FolderSummary
from warehouse.store.transaction import Rows
from warehouse.tables import LOG_TABLES, PARAMS, RUNS, SAVED_MODELS, STATE_FILES

_TRIAL_PARAMS = "trial_params"


class FolderRead(NamedTuple):
    """A folder whose states have been read, and whose logs have been recognised."""

    listing: Listing
    states: StatesRead
    logs: dict[str, ListedLog]


class FolderUpdate(NamedTuple):
    """What the process that read a folder tells the one that runs the ingest."""

    run_dir: str
    #: None where nothing is left to remember of the folder.
    summary: FolderSummary | None
    signature: str
    tally: Tally
    warnings: list[str]
    #: For each run with states that is not forgotten, what it is named by if it is new.
    namings: dict[str, Naming]
    #: For each stored run that proved to be an earlier snapshot of another, the other's id.
    merged_into: dict[str, str]
    #: The new rows of `runs`, by run id, without the columns that tell which run each is.
    run_rows: dict[str, dict[str, Any]]
    #: Rows of its runs have changed, so the next build must redo them.
    is_revised: bool
    rewritten: list[Rewritten]
    #: See `Changes` for the last two.
    only_grown: set[str] | None
    forgotten_losses: dict[str, LossSeries]


@dataclass
class NewRows:
    """The rows that a folder's states add and replace."""

    rows: Rows
    #: The logs of states that are yet to be flattened, by run id.
    logs: dict[str, Log] = field(default_factory=dict)
    run_rows: dict[str, dict[str, Any]] = field(default_factory=dict)


def update(
    folder: FolderRead, fresh: list[Snapshot], taken_ids: Container[str], *, restore: bool
) -> tuple[FolderUpdate, NewRows]:
    """`fresh` has a snapshot of each state that was just read."""
    listing, before = folder.states.listing, folder.states.before
    record = _as_now_seen(folder, fresh)
    snapshots = record.snapshots() + fresh
    evidence = FolderEvidence(listing, record, snapshots)
    grouping = group(listing.run_dir, record.states, snapshots, taken_ids, evidence.contradiction)
    record = replace(record, states=grouping.runs)
    record = with_restored_states(record) if restore else record

    reached = {run.run_id: run.latest.history.progress for run in before.states}
    grown = {
        run.run_id
        for run in record.states
        if run.latest.history.progress != reached.get(run.run_id)
    }
    settings = read_sidecars(listing, record.states, grown)
    states = {run.run_id: state for run in record.states if (state := _state_for_rows(run))}
    _add_trial_params(settings, record, states)
    listed = listing.states().keys()
    runs = [
        _as_stored(run, settings, listed, is_read=run.run_id in states) for run in record.states
    ]
    record = replace(record, states=runs)

    new = _new_rows(listing.run_dir, before, record, states, settings)
    tally = _tally(folder, record)
    # What could not be read may be readable next time, with no change to its listing.
    has_unread = (
        bool(settings.unread)
        or has_unread_config(record.models)
        or any(reason == "unreadable" for _, reason, _ in tally.rejects)
        or any(_is_unreadable(log) for log in listed_score_files(record.logs))
        or not listed <= record.stamps.keys()
    )
    revised = (PARAMS.name, STATE_FILES.name, SAVED_MODELS.name)
    changes_rows = any(new.rows.added[name] or new.rows.retired[name] for name in revised)
    warnings = grouping.warnings + settings.warnings + unrecorded_model(listing, before, record)
    if record.logs.files:
        warnings += new_warnings(before.logs, without_score_files(record.logs))
    return FolderUpdate(
        listing.run_dir,
        None if record.is_empty() else record.summary(listing.run_dir),
        UNSETTLED if has_unread else signature_of(folder.listing),
        tally,
        warnings,
        {
            run.run_id: Naming.of_state(listing.run_dir, listing.depth, run.latest.path)
            for run in runs
            if not run.is_forgotten
        },
        grouping.merged_into,
        new.run_rows,
        changes_rows or bool(new.run_rows or grouping.merged_into),
        settings.rewritten,
        None if restore else _only_grown(before, record),
        {
            run.run_id: losses_of(state.log)
            for run in runs
            if run.is_forgotten and (state := run.latest.state)
        },
    ), new


def _as_now_seen(folder: FolderRead, fresh: list[Snapshot]) -> Record:
    """The old record with the files as they are now. Its runs are not yet grouped anew."""
    read = folder.states
    listing, before, outdated = read.listing, read.before, read.difference.outdated
    corrected = {
        run.latest: history
        for run in before.states
        if run.is_incomplete and (history := true_history(run.latest, fresh))
    }

    def as_now_seen(old: Snapshot) -> Snapshot:
        old = replace(old, history=corrected[old]) if old in corrected else old
        if old.path in outdated:
            return replace(old, is_present=False)
        size = listing.checkpoint_bytes(old.folder)
        is_resized = old.is_present and size not in (None, old.checkpoint_bytes)
        return replace(old, checkpoint_bytes=size) if is_resized else old

    stamps = {path: stamp for path, stamp in before.stamps.items() if path not in outdated}
    stamps |= read.stamps()
    rejects = {path: why for path, why in before.rejects.items() if path not in outdated}
    rejects |= {path: (why.reason, why.detail) for path, why in listing.coverage.failures.items()}
    rejects |= read.rejects
    runs = with_snapshots(before.states, as_now_seen) if before.states else []
    return Record(
        runs,
        stamps,
        rejects,
        before.named - outdated | frozenset(listing.files[Role.NAMED]),
        _logs_now(folder, runs, fresh, has_state=bool(runs or fresh or rejects)),
        models_now(listing, before.models, outdated.union(listing.states())),
    )


def _logs_now(
    folder: FolderRead, runs: list[RunStates], fresh: list[Snapshot], *, has_state: bool
) -> FolderLogs:
    listing, before = folder.listing, folder.states.before.logs
    if not listing.shows_logs:
        return before
    listed = found_by_content(listing, folder.states.searched, before) | folder.logs
    if not (listed or before.files or (listing.files[Role.SIDECAR] and not has_state)):
        return before
    if any(snapshot.folder == listing.run_dir for snapshot in fresh):
        before = without_settings_in(listing, before)
    states = {snapshot.path for snapshot in fresh}.union(*(run.present_paths() for run in runs))
    logs = {path: log for path, log in listed.items() if path not in states}
    after = read_logs(listing, with_sidecars(listing, logs, before, has_state=has_state), before)
    return without_copied_scores(before, after, _redated_folders(runs, fresh))


def _redated_folders(runs: list[RunStates], fresh: list[Snapshot]) -> set[str]:
    """The folders whose state has changed only in its time, as when files are copied over."""
    stored = {(old.path, old.history) for run in runs for old in run.snapshots}
    return {new.folder for new in fresh if (new.path, new.history) in stored}


def _state_for_rows(run: RunStates) -> State | None:
    """The state to take the run's rows from, if it was read just now."""
    if run.is_forgotten:
        return None
    if run.latest.state or not run.is_incomplete:
        return run.latest.state
    equals = (s.state for s in run.snapshots if s.history == run.latest.history)
    return next(filter(None, equals), None)


def _add_trial_params(settings: NewSettings, record: Record, states: Mapping[str, State]) -> None:
    """The state of a trial in a search holds the settings that were tried."""
    for run in (run for run in record.states if run.run_id in states):
        if isinstance(trial := states[run.run_id].fields.get(_TRIAL_PARAMS), dict):
            try:
                settings.found[run.run_id][_TRIAL_PARAMS] = settings_in(trial, all_text=True)
            except Refused as refusal:
                settings.warnings.append(f"{run.latest.path}: {_TRIAL_PARAMS}: {refusal.detail}")


def _as_stored(
    run: RunStates, new: NewSettings, listed: Container[str], *, is_read: bool
) -> RunStates:
    """The run once its new settings, and its rows if its state was read, are stored."""
    found: list[Setting] = [s for own in new.found.get(run.run_id, {}).values() for s in own]
    dropped = new.dropped.get(run.run_id, ())
    kept = {source: each for source, each in run.sidecars.items() if source not in dropped}
    return replace(
        run,
        sidecars=kept | new.sidecars.get(run.run_id, {}),
        settings=run.settings | lasting(found),
        is_incomplete=run.is_incomplete and not is_read,
        is_listed=any(s.is_present and s.path in listed for s in run.snapshots),
    )


def _new_rows(
    run_dir: str, before: Record, after: Record, states: Mapping[str, State], settings: NewSettings
) -> NewRows:
    new = NewRows(record_rows(run_dir, before, after))
    had_rows = {run.run_id: run for run in before.states if not run.is_forgotten}
    for run in (run for run in after.states if run.run_id in states):
        state, old, replaced = states[run.run_id], had_rows.get(run.run_id), [RUNS]
        new.run_rows[run.run_id] = row_of_state(state, run.latest.modified_at)
        if old is None or old.is_incomplete or old.latest.history.entries != state.entries:
            new.logs[run.run_id] = state.log
            replaced += LOG_TABLES
        for table in replaced if old else ():
            new.rows.retired[table.name].add((run.run_id,))
    for run_id, by_source in settings.found.items():
        for source, found in by_source.items():
            new.rows.added[PARAMS.name] += [(run_id, source, *setting) for setting in found]
            if run_id in had_rows:
                new.rows.retired[PARAMS.name].add((run_id, source))
    return new


def _tally(folder: FolderRead, record: Record) -> Tally:
    """Count what the sources hold of this folder, which may be less than is stored of it."""
    listing = folder.states.listing
    listed = listing.states().keys()
    states = len({s.path for s in record.snapshots() if s.is_present} & listed)
    rejects = [
        (path, *why)
        for path, why in sorted(record.rejects.items())
        if path in listed or path in listing.coverage.failures
    ]
    if not (record.logs.files and listing.shows_logs):
        return Tally(states, 0, rejects)
    of_runs, of_scores = without_score_files(record.logs), listed_score_files(record.logs)
    logs = {log.path: log for log in of_runs.present() if log.is_listed}
    damaged = [f"{x.path}: scores not read. {x.refusal[1]}" for x in of_scores if x.refusal]
    refused = (log for log in logs.values() if log.refusal and not log.is_passed_over)
    return Tally(
        states,
        sum(bool(log.launches) for log in logs.values()),
        rejects + [(path, *why) for path, why in of_runs.rejects().items() if path in logs],
        [log.format.kind for log in refused if log.refusal and log.refusal[0] == "unsupported"],
        unused_named_files(of_runs) + damaged,
        len(of_scores) - len(damaged),
    )


def _is_unreadable(log: LogFile) -> bool:
    return log.refusal is not None and log.refusal[0] == "unreadable"


def _only_grown(before: Record, after: Record) -> set[str] | None:
    """The runs whose states or logs have grown; None if any came, went or changed otherwise."""
    was = {run.run_id: run for run in before.states}
    if was.keys() != {run.run_id for run in after.states}:
        return None
    if any(run.is_forgotten or run.is_incomplete for run in before.states):
        return None
    old_logs, new_logs = (
        [
            (log.path, log.is_present, log.version, log.launches, log.assignments)
            for log in logs.files
        ]
        for logs in (before.logs, after.logs)
    )
    if old_logs != new_logs:
        return None
    grown = {
        run.run_id
        for run in after.states
        if run.latest.state or run.settings != was[run.run_id].settings
    }
    both = zip(before.logs.files, after.logs.files, strict=True)
    jobs = {new.job for old, new in both if old.stamp != new.stamp}
    with_runs = [log for log in after.logs.files if log.job in jobs and log.run_ids()]
    if jobs != {log.job for log in with_runs}:
        return None
    return grown.union(*(log.run_ids() for log in with_runs))
