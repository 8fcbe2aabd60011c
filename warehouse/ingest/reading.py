"""Reading the files of a run folder that changed since it was last ingested."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from warehouse.ingest.record import Record, Snapshot, histories_of
from warehouse.ingest.rows import state_file_rows
from warehouse.parse.limits import MAX_STATE_BYTES, Refused
from warehouse.parse.state import State, StateReader
from warehouse.sources.ahead import read_ahead
from warehouse.sources.files import File
from warehouse.sources.folder import Folder


@dataclass(frozen=True)
class Reading:
    folder: Folder
    #: The folder's record as the ledger holds it, and as loaded from that.
    dumped: tuple[str, bytes] | None
    before: Record
    #: The rows that each stored run has in `state_files`.
    stored_files: dict[str, list[tuple[Any, ...]]]
    #: The new record, still without its runs.
    after: Record
    #: The states that were read just now.
    states: list[tuple[File, State]]
    #: The folder has forgotten runs, which are to come back.
    restore: bool


def snapshots_of(readings: list[Reading]) -> Iterator[list[Snapshot]]:
    """For each folder, every snapshot, stored or new."""
    histories = histories_of([state for reading in readings for _, state in reading.states])
    for reading in readings:
        snapshots = reading.before.snapshots() + [
            Snapshot(file.path, file.modified_at, next(histories), state=state)
            for file, state in reading.states
        ]
        sizes = reading.folder.checkpoint_bytes
        for snapshot in snapshots:
            if snapshot.is_present:
                snapshot.checkpoint_bytes = sizes.get(snapshot.folder, snapshot.checkpoint_bytes)
        yield snapshots


def read_folder(folder: Folder, dumped: tuple[str, bytes] | None, *, restore: bool) -> Reading:
    before = Record.load(*dumped) if dumped else Record()
    stored_files = {run.run_id: state_file_rows(run) for run in before.runs}
    restore = restore and any(run.is_forgotten for run in before.runs)
    if restore:
        before.stamps = {p: stamp for p, stamp in before.stamps.items() if p not in folder.states}
    return Reading(folder, dumped, before, stored_files, *_look(folder, before), restore)


def _look(folder: Folder, before: Record) -> tuple[Record, list[tuple[File, State]]]:
    def still_holds(path: str) -> bool:
        if file := folder.states.get(path):
            was_unreadable = before.rejects.get(path, ("",))[0] == "unreadable"
            newly_named = path in folder.named and path not in before.named
            return file.stamp == before.stamps.get(path) and not (was_unreadable or newly_named)
        return not folder.would_have_seen(path)

    after = Record(
        stamps={path: stamp for path, stamp in before.stamps.items() if still_holds(path)},
        rejects={path: why for path, why in before.rejects.items() if still_holds(path)},
        named=set(filter(still_holds, before.named)) | folder.named,
    )
    after.rejects |= {path: (why.reason, why.detail) for path, why in folder.failures.items()}
    snapshots = before.snapshots()
    for snapshot in snapshots:
        snapshot.is_present = snapshot.is_present and still_holds(snapshot.path)
    once_states = {snapshot.path for snapshot in snapshots}

    def fetch(file: File) -> bytes | None:
        if file.path in folder.unsure and file.path not in once_states:
            try:
                if not file.mentions_log_history():
                    return None
            except Refused:  # Nothing says that it is a state; look again next time.
                del after.stamps[file.path]
                return None
        return file.read(MAX_STATE_BYTES)

    reader, states = StateReader(), []
    changed = [file for path, file in folder.states.items() if path not in after.stamps]
    changed.sort(key=lambda file: -file.size)
    after.stamps |= {file.path: file.stamp for file in changed}
    for file, fetched in zip(changed, read_ahead(changed, fetch), strict=True):
        try:
            if (data := fetched()) is not None:
                states.append((file, reader.read(data)))
        except Refused as refusal:
            after.rejects[file.path] = (refusal.reason, refusal.detail)
    return after, states
