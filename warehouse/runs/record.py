"""What is remembered of a run folder's files between ingests, and how the ledger stores it."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from warehouse.formats.state import State
from warehouse.runs.evidence.settings import LastingSettings
from warehouse.runs.history import ENTRY_BYTES, History, Repeatable
from warehouse.runs.log_file import FolderLogs
from warehouse.sources import paths
from warehouse.sources.model_files import SavedModel
from warehouse.store.catalog import Existence, FolderSummary, Trace
from warehouse.store.ledger import whole_rows
from warehouse.store.schema import LEDGER
from warehouse.store.transaction import Transaction

#: The signature of a folder that the next ingest must look into, whatever its listing.
UNSETTLED = ""
_NO_LOGS = FolderLogs()
_ENCODER = json.JSONEncoder(sort_keys=True, check_circular=False)
#: A row of the ledger, without its folder.
Dumped = tuple[str, bytes, bytes]


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A state file as it once was."""

    path: str
    modified_at: float | None
    history: History
    #: None where that is not known, as for a snapshot that a repair made from rows.
    repeatable: Repeatable | None = None
    checkpoint_bytes: int | None = None
    is_present: bool = True
    #: The content, of a file that was read just now.
    state: State | None = None

    @property
    def folder(self) -> str:
        return paths.split(self.path)[0]

    @property
    def name(self) -> str:
        return paths.split(self.path)[1]

    @property
    def checkpoint_dir(self) -> str | None:
        folder = self.folder
        return folder if paths.is_checkpoint(folder) else None


class Sidecar(NamedTuple):
    """Where the settings that a run has from one source were read."""

    path: str
    stamp: str
    #: The step of the snapshot that it lay beside; -1 for none.
    step: int
    #: The version of the settings' reader that read it.
    version: int


@dataclass(frozen=True, eq=False)
class RunStates:
    """The state files of one run, and the settings files beside them."""

    run_id: str
    #: The furthest snapshot, which the run's rows come from.
    latest: Snapshot
    #: Furthest first.
    snapshots: Sequence[Snapshot] = ()
    sidecars: dict[str, Sidecar] = field(default_factory=dict)
    settings: LastingSettings = field(default_factory=dict)
    #: The run's rows were removed, and its files are remembered only so that it stays out.
    is_forgotten: bool = False
    #: Some rows were lost to damage, so all are written anew when the state is next read.
    is_incomplete: bool = False
    #: Another run in the folder begins with its whole log, but was found to be another training.
    is_kept_apart: bool = False
    #: A state was among the sources of the last ingest that looked into the folder.
    is_listed: bool = False
    #: It was once stored in another folder, or a repair left that unknown.
    may_have_moved: bool = False

    def present_paths(self) -> set[str]:
        return {snapshot.path for snapshot in self.snapshots if snapshot.is_present}


def snapshots_of(runs: Iterable[RunStates]) -> list[Snapshot]:
    """Each snapshot once, however many forks share it."""
    return list(dict.fromkeys(s for run in runs for s in (run.latest, *run.snapshots)))


def with_snapshots(
    runs: Sequence[RunStates], change: Callable[[Snapshot], Snapshot]
) -> list[RunStates]:
    """The runs with each snapshot changed. Those that forks share are still shared."""
    new = {old: change(old) for old in snapshots_of(runs)}
    return [
        replace(run, latest=new[run.latest], snapshots=[new[old] for old in run.snapshots])
        for run in runs
    ]


@dataclass(frozen=True)
class Record:
    """All that is known of the files of one run folder."""

    states: Sequence[RunStates] = ()
    #: The stamp of each file that was tried as a state, until it is gone.
    stamps: Mapping[str, str] = field(default_factory=dict)
    #: The reason and detail for each of those files that was refused.
    rejects: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    #: The states that are read only because the user named them.
    named: frozenset[str] = frozenset()
    logs: FolderLogs = _NO_LOGS
    #: The saved models that were there when the folder was last seen, by path.
    models: Mapping[str, SavedModel] = field(default_factory=dict)

    def is_empty(self) -> bool:
        return not (self.states or self.stamps or self.rejects or self.logs.files or self.models)

    def snapshots(self) -> list[Snapshot]:
        return snapshots_of(self.states)

    def state_paths(self) -> set[str]:
        """Every file that was tried as a state, and was there when the folder was last seen."""
        present = (snapshot.path for snapshot in self.snapshots() if snapshot.is_present)
        return {*self.stamps, *self.rejects, *self.named, *present}

    def runs(self) -> dict[str, bool]:
        """The id of each run that lies in this folder, and whether that run is forgotten."""
        return {run.run_id: run.is_forgotten for run in self.states} | self.logs.own_runs()

    def summary(self, run_dir: str) -> FolderSummary:
        named = self.named.union(log.path for log in self.logs.present() if log.is_named)
        return FolderSummary(
            {run.run_id: self._trace_of(run, run_dir) for run in self.states},
            self.logs.links(run_dir),
            sorted(named),
        )

    def _trace_of(self, run: RunStates, run_dir: str) -> Trace:
        history = run.latest.history
        furthest = next((snapshot for snapshot in run.snapshots if snapshot.is_present), None)
        # A file that was refused may be this run's state, caught half-written.
        presence: Existence = "present" if furthest else "unsure" if self.rejects else "gone"
        file = furthest or run.latest
        return Trace(
            history.start.hex() or "-",
            history.entries,
            history.global_step,
            presence,
            paths.below(run_dir, file.path),
            file.history.entries,
            run.is_listed,
        )

    def dump(self) -> Dumped:
        """A snapshot's history is the start of its run's, so only its length is stored."""
        logs, parsed_logs = self.logs.dump()
        number = {snapshot: index for index, snapshot in enumerate(self.snapshots())}
        fields = {
            "snapshots": list(map(_StoredSnapshot.of, number)),
            "runs": [
                vars(run)
                | {"latest": number[run.latest], "snapshots": [number[s] for s in run.snapshots]}
                for run in self.states
            ],
            "stamps": self.stamps,
            "rejects": self.rejects,
            "named": sorted(self.named),
            "models": self.models,
            "logs": logs,
        }
        histories = (run.latest.history for run in self.states)
        packed = b"".join(history.digests + history.steps for history in histories)
        return _ENCODER.encode(fields), packed, parsed_logs

    @classmethod
    def load(cls, text: str, histories: bytes, parsed_logs: bytes) -> "Record":
        fields = json.loads(text)
        stored = list(map(_StoredSnapshot._make, fields["snapshots"]))
        snapshots: dict[int, Snapshot] = {}
        runs, offset = [], 0
        for run in fields["runs"]:
            size = stored[run["latest"]].entries * ENTRY_BYTES
            digests, steps = (histories[at : at + size] for at in (offset, offset + size))
            offset += 2 * size
            for index in {run["latest"], *run["snapshots"]} - snapshots.keys():
                snapshots[index] = stored[index].restored(digests, steps)
            run["latest"] = snapshots[run["latest"]]
            run["snapshots"] = [snapshots[index] for index in run["snapshots"]]
            run["sidecars"] = {source: Sidecar(*file) for source, file in run["sidecars"].items()}
            runs.append(RunStates(**run))
        return cls(
            runs,
            fields["stamps"],
            {path: (reason, detail) for path, (reason, detail) in fields["rejects"].items()},
            frozenset(fields["named"]),
            FolderLogs.load(fields["logs"], parsed_logs),
            {path: SavedModel(*model) for path, model in fields["models"].items()},
        )


class _StoredSnapshot(NamedTuple):
    path: str
    modified_at: float | None
    checkpoint_bytes: int | None
    is_present: bool
    entries: int
    global_step: int | None
    max_steps: int | None
    repeatable: Sequence[Any] | None

    @classmethod
    def of(cls, snapshot: Snapshot) -> "_StoredSnapshot":
        history = snapshot.history
        return cls(
            *(snapshot.path, snapshot.modified_at, snapshot.checkpoint_bytes, snapshot.is_present),
            *(history.entries, history.global_step, history.max_steps, snapshot.repeatable),
        )

    def restored(self, digests: bytes, steps: bytes) -> Snapshot:
        """The snapshot, given the digests and steps of its whole run."""
        size = self.entries * ENTRY_BYTES
        return Snapshot(
            self.path,
            self.modified_at,
            History(digests[:size], steps[:size], self.global_step, self.max_steps),
            Repeatable(*self.repeatable) if self.repeatable else None,
            self.checkpoint_bytes,
            self.is_present,
        )


def dumped_records(transaction: Transaction, run_dirs: Iterable[str]) -> dict[str, Dumped]:
    """The records of those folders that are stored. No other part of the ledger is opened."""
    stored = {run_dir for run_dir in run_dirs if run_dir in transaction.catalog.folders}
    waiting = [transaction.waiting[run_dir] for run_dir in stored & transaction.waiting.keys()]
    written = stored - transaction.waiting.keys()
    rows = transaction.read(LEDGER, written).iter_rows() if written else ()
    return {row[0]: row[1:] for row in (*whole_rows(rows), *waiting)}


def load_records(transaction: Transaction, run_dirs: Iterable[str]) -> dict[str, Record]:
    dumped = dumped_records(transaction, run_dirs)
    return {run_dir: Record.load(*record) for run_dir, record in dumped.items()}
