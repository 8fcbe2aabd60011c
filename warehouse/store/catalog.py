"""The catalog: which folders and runs are stored, in brief.

It is enough to pass over unchanged folders, to name runs, and to find the parts that hold a run.
It is read with DuckDB, since an ingest that finds nothing new needs no polars.
"""

import json
import uuid
from collections.abc import Iterable, Iterator, Sequence, Set
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple

from warehouse.engine import connect
from warehouse.store.manifest import Manifest
from warehouse.store.schema import CATALOG
from warehouse.store.source import select_from

#: "unsure" where no state file of the run is usable, but a file in its folder was refused.
Existence = Literal["present", "gone", "unsure"]


class Trace(NamedTuple):
    """A run's states, or one log, in brief: enough to notice that the files may have moved."""

    #: The digest of the first entry, in hexadecimal; "-" where there is no entry.
    start: str
    entries: int
    #: The `global_step` of the furthest state.
    step: int | None
    presence: Existence
    #: The furthest file that was there when any last was, below its folder; and its entries.
    file: str
    file_entries: int
    #: The file was among the sources of the last ingest that looked into its folder.
    is_listed: bool

    def following(self, earlier: "Trace | None") -> "Trace":
        """This trace, still telling which file the run had last if it now has none."""
        if self.presence == "present" or earlier is None:
            return self
        return self._replace(file=earlier.file, file_entries=earlier.file_entries)


class Run(NamedTuple):
    """One training. Its files are in the ledger, and only `runs.identity` changes it."""

    run_id: str
    #: Stands for the run in the ranges of parts.
    number: int
    name: str
    top_folder: str
    #: Both times are text, as `now` gives it.
    first_ingested_at: str
    forgotten_at: str | None
    #: None for a run that is known from logs alone.
    state: Trace | None
    run_dir: str


class LogTrace(NamedTuple):
    trace: Trace
    #: The runs that the log's launches were assigned to.
    run_ids: list[str]


class Output(NamedTuple):
    """Where a launch in a tracker says that it saved. Its files lie somewhere else."""

    #: As it was typed, and so perhaps relative or from another machine.
    output_dir: str
    #: What it shares with a launch that follows it: a digest of its project, that folder's name and
    #: the settings that a resume keeps; or the step and the hour at which it ended.
    recipe: str
    #: It resumed a training, or evaluated one that had ended.
    follows_another: bool


class LogLinks(NamedTuple):
    """A folder's logs in brief: enough to find the other folders that they concern."""

    traces: list[LogTrace]
    #: The fingerprints of the logs whose run may lie in another folder.
    fingerprints: list[int]
    #: Whether every stored run has been searched for those fingerprints.
    is_searched: bool
    #: The other folders in which the fingerprints were found.
    related: list[str]
    #: More evidence could still change where some launch belongs.
    has_open_questions: bool
    parsed_bytes: int
    #: A sentence for each log that the user named, and that is too ambiguous to be in any run.
    unused: list[str]
    outputs: Sequence[Output] = ()
    has_pseudonyms: bool = False

    def run_ids(self) -> set[str]:
        return {run_id for log in self.traces for run_id in log.run_ids}


class StoredFolder(NamedTuple):
    """A row of the catalog. `store.schema` describes the columns."""

    run_dir: str
    number: int
    revision: str = ""
    signature: str = ""
    tally: str = ""
    named: str = "[]"
    mount: str | None = None
    run_ids: str = ""
    starts: str = ""
    runs: str = "[]"
    logs: str | None = None


class FolderSummary(NamedTuple):
    """What the catalog repeats of a folder's record."""

    #: The trace of each run that has states, by run id.
    states: dict[str, Trace]
    logs: LogLinks | None
    #: The files that are read only because the user named them.
    named: list[str]


def now() -> str:
    return as_text(datetime.now(UTC).replace(tzinfo=None))


def as_text(time: datetime) -> str:
    """A time in UTC, as text that sorts in order of time."""
    return time.isoformat(timespec="microseconds")


class Catalog:
    """The stored rows, with the changes of one transaction. A row's runs are parsed on demand."""

    def __init__(self, folders: Iterable[StoredFolder] = ()) -> None:
        self.folders = {folder.run_dir: folder for folder in folders}
        #: The number of each folder, and of each run that was looked up or put, by path or id.
        self.numbers = {folder.run_dir: folder.number for folder in self.folders.values()}
        #: The folders whose rows must be written or removed.
        self.changed: set[str] = set()
        self._runs: dict[str, list[Run]] = {}
        self._logs: dict[str, LogLinks | None] = {}
        # One random number serves for all, since each costs a call to the system.
        self._revisions = (f"{number:032x}" for number in count(uuid.uuid4().int))
        self._last_run: int | None = None
        self._last_folder = max(self.numbers.values(), default=-1)

    @classmethod
    def read(cls, root: Path, manifest: Manifest | None) -> "Catalog":
        if not manifest or not manifest.parts(CATALOG.name):
            return cls()
        with connect() as engine:
            rows = engine.sql(select_from(root, manifest, CATALOG)).fetchall()
        return cls(map(StoredFolder._make, rows))

    def runs_in(self, run_dir: str) -> list[Run]:
        """The folder's runs, forgotten ones too."""
        if run_dir not in self._runs:
            listed = json.loads(self.folders[run_dir].runs) if run_dir in self.folders else []
            self._remember(run_dir, [_run(fields, run_dir) for fields in listed])
        return self._runs[run_dir]

    def logs_in(self, run_dir: str) -> LogLinks | None:
        if run_dir not in self._logs:
            text = self.folders[run_dir].logs if run_dir in self.folders else None
            self._logs[run_dir] = _log_links(json.loads(text)) if text else None
        return self._logs[run_dir]

    def runs(self) -> Iterator[Run]:
        return (run for run_dir in self.folders for run in self.runs_in(run_dir))

    def run_ids(self) -> frozenset[str]:
        return frozenset(" ".join(folder.run_ids for folder in self.folders.values()).split())

    def folders_of(self, run_ids: Set[str]) -> dict[str, str]:
        """The folder of each of these runs that is stored."""
        return {
            run_id: run_dir
            for run_dir, folder in (self.folders.items() if run_ids else ())
            for run_id in folder.run_ids.split()
            if run_id in run_ids
        }

    def runs_with(self, run_ids: Set[str]) -> list[Run]:
        run_dirs = dict.fromkeys(self.folders_of(run_ids).values())
        return [run for d in run_dirs for run in self.runs_in(d) if run.run_id in run_ids]

    def new_run_number(self) -> int:
        if self._last_run is None:
            self._last_run = max((run.number for run in self.runs()), default=-1)
        self._last_run += 1
        return self._last_run

    def put(
        self,
        run_dir: str,
        runs: Iterable[Run],
        summary: FolderSummary,
        *,
        revise: bool,
        **fields: Any,
    ) -> None:
        """Set a folder's row. `revise` says that rows of its runs have changed."""
        states, logs, named = summary
        runs = [
            run._replace(state=(trace := states.get(run.run_id)) and trace.following(run.state))
            for run in runs
        ]
        traces = [*states.values(), *(log.trace for log in (logs.traces if logs else ()))]
        run_ids = " ".join(run.run_id for run in runs)
        # A build finds the runs to drop by the folder that they lay in.
        has_other_runs = run_dir not in self.folders or self.folders[run_dir].run_ids != run_ids
        if revise or has_other_runs:
            fields["revision"] = next(self._revisions)
        self.update(
            run_dir,
            run_ids=run_ids,
            starts=" ".join(trace.start for trace in traces),
            named=json.dumps(named) if named else "[]",
            logs=logs and json.dumps(logs),
            runs=json.dumps([run[:-1] for run in runs]),
            **fields,
        )
        self._remember(run_dir, runs)
        self._logs[run_dir] = logs

    def update(self, run_dir: str, **fields: Any) -> None:
        """Set some fields of a folder's row, and leave its runs as they are."""
        if run_dir not in self.numbers:
            self._last_folder += 1
            self.numbers[run_dir] = self._last_folder
        old = self.folders.get(run_dir)
        new = (old or StoredFolder(run_dir, self.numbers[run_dir]))._replace(**fields)
        if new != old:
            self.folders[run_dir] = new
            self.changed.add(run_dir)

    def drop(self, run_dir: str) -> None:
        self.runs_in(run_dir)  # Their numbers are needed to retire their rows.
        self._runs[run_dir], self._logs[run_dir] = [], None
        if self.folders.pop(run_dir, None):
            self.changed.add(run_dir)

    def _remember(self, run_dir: str, runs: list[Run]) -> None:
        self._runs[run_dir] = runs
        self.numbers.update((run.run_id, run.number) for run in runs)


def _run(fields: list[Any], run_dir: str) -> Run:
    *identity, state = fields
    return Run._make((*identity, state and Trace(*state), run_dir))


def _log_links(fields: list[Any]) -> LogLinks:
    traces, *others = fields
    links = LogLinks([LogTrace(Trace(*trace), run_ids) for trace, run_ids in traces], *others)
    return links._replace(outputs=list(map(Output._make, links.outputs)))
