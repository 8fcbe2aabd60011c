"""Bringing one run folder's record up to date, and listing the rows that change with it."""

import json
import uuid
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from warehouse.ingest.grouping import group
from warehouse.ingest.reading import Reading
from warehouse.ingest.record import Record, Run, Snapshot
from warehouse.ingest.result import IngestResult, Reject, dump_tally
from warehouse.ingest.rows import run_row, state_file_rows
from warehouse.ingest.sidecars import read_sidecars
from warehouse.parse.limits import Refused
from warehouse.parse.log import Log
from warehouse.parse.settings import Setting, settings_in
from warehouse.sources.folder import Folder
from warehouse.store.ledger import LEDGER
from warehouse.tables import LOG_TABLES, PARAMS, REJECTS, RUN_TABLES, RUNS, STATE_FILES

TRIAL_PARAMS = "trial_params"


@dataclass
class Change:
    """Rows to add, and the keys of stored rows to retire, by table."""

    result: IngestResult = field(default_factory=IngestResult)
    logs: dict[str, Log] = field(default_factory=dict)
    #: Each row of `runs`, with the depth of its folder and its leading file, to name it by.
    runs: list[tuple[dict[str, Any], int, str]] = field(default_factory=list)
    rows: dict[str, list[tuple[Any, ...]]] = field(default_factory=lambda: defaultdict(list))
    retired: dict[str, set[tuple[str, ...]]] = field(default_factory=lambda: defaultdict(set))

    def retire_run(self, run: Run) -> None:
        for table in RUN_TABLES:
            if table is not PARAMS:
                self.retired[table.name].add((run.run_id,))
        for source in (*run.sidecars, TRIAL_PARAMS):
            self.retired[PARAMS.name].add((run.run_id, source))

    def set_record(self, run_dir: str, record: Record, signature: str) -> None:
        if record.runs or record.stamps or record.rejects:
            tally, named = dump_tally(self.result), json.dumps(sorted(record.named))
            row = (run_dir, uuid.uuid4().hex, signature, tally, named, *record.dump())
            self.rows[LEDGER.name].append(row)


def update_folder(reading: Reading, snapshots: list[Snapshot]) -> Change:
    change = Change()
    folder, before, after = reading.folder, reading.before, reading.after
    dumped, stored_files = reading.dumped, reading.stored_files
    after.runs = group(folder.run_dir, before.runs, snapshots)
    restored = _restore(after) if reading.restore else set()
    stored = {run.run_id: run for run in before.runs if run.run_id not in restored}

    for run_id in stored.keys() - {run.run_id for run in after.runs}:
        change.retire_run(stored[run_id])  # It proved to be an earlier snapshot of another.
    for run in after.runs:
        old = stored.get(run.run_id)
        _count(change.result, folder, run, old)
        if run.is_forgotten:
            continue
        _lead(change, folder, run, old)
        if (rows := state_file_rows(run)) != (old and stored_files[run.run_id]):
            change.rows[STATE_FILES.name] += rows
            change.retired[STATE_FILES.name].update([(run.run_id,)] if old else [])
    unread: list[str] = []
    for run, source, settings in read_sidecars(folder, after.runs, change.result.warnings, unread):
        _set_params(change, run, source, settings, is_stored=run.run_id in stored)

    rejects = [Reject(path, *why) for path, why in sorted(after.rejects.items())]
    if after.rejects != before.rejects:
        change.retired[REJECTS.name].update((path,) for path in before.rejects)
        change.rows[REJECTS.name] += rejects
    change.result.rejects = [
        r for r in rejects if r.path in folder.states or r.path in folder.failures
    ]
    change.result.files = len({s.path for s in snapshots if s.is_present} & folder.states.keys())

    # What could not be read may be readable next time, with no change to its listing.
    unread += [reject.path for reject in change.result.rejects if reject.reason == "unreadable"]
    unread += folder.states.keys() - after.stamps.keys()
    if unread and folder.is_retry and after.dump() == dumped:
        return Change(change.result)
    change.set_record(
        folder.run_dir, after, folder.retry_signature() if unread else folder.signature()
    )
    change.retired[LEDGER.name].update([(folder.run_dir,)] if dumped else [])
    return change


def _restore(record: Record) -> set[str]:
    """Bring back the forgotten runs of which a file was just read, and give their ids."""
    shared = {s for run in record.runs if not run.is_forgotten for s in run.snapshots}
    restored = set()
    for run in (run for run in record.runs if run.is_forgotten):
        # Its rows are gone, so it comes back as those files tell it, the furthest leading.
        leader = next((s for s in run.snapshots if s.state and s not in shared), None)
        if leader is None:
            continue
        later = run.snapshots[: run.snapshots.index(leader)]
        for snapshot in (s for s in later if s.is_present and s not in shared):
            record.stamps.pop(snapshot.path, None)  # Outside the sources; read when next seen.
        run.leader, run.snapshots, run.is_forgotten = leader, run.snapshots[len(later) :], False
        restored.add(run.run_id)
    return restored


def _count(result: IngestResult, folder: Folder, run: Run, old: Run | None) -> None:
    if not any(s.is_present and s.path in folder.states for s in run.snapshots):
        return
    if run.is_forgotten:
        result.skipped_runs += 1
    elif old is None:
        result.new_runs += 1
    elif run.leader.history[:3] != old.leader.history[:3]:
        result.grown_runs += 1
    else:
        result.unchanged_runs += 1


def _lead(change: Change, folder: Folder, run: Run, old: Run | None) -> None:
    """Take the run's rows from its leading file, if that was read just now."""
    state = run.leader.state
    if state is None:
        return
    change.runs.append((run_row(run, folder.run_dir, state), folder.depth, run.leader.path))
    replaced = [RUNS]
    if old is None or old.leader.history.entries != state.entries:
        change.logs[run.run_id] = state.log
        replaced += LOG_TABLES
    for table in replaced if old else ():
        change.retired[table.name].add((run.run_id,))
    if isinstance(trial := state.fields.get(TRIAL_PARAMS), dict):
        try:
            settings = settings_in(trial, all_text=True)
        except Refused as refusal:
            change.result.warnings.append(f"{run.leader.path}: {TRIAL_PARAMS}: {refusal.detail}")
        else:
            _set_params(change, run, TRIAL_PARAMS, settings, is_stored=old is not None)


def _set_params(
    change: Change, run: Run, source: str, settings: list[Setting], *, is_stored: bool
) -> None:
    change.rows[PARAMS.name] += [(run.run_id, source, *setting) for setting in settings]
    if is_stored:
        change.retired[PARAMS.name].add((run.run_id, source))
