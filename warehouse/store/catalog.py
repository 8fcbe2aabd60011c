"""The catalog: which folders and runs are stored, in brief.

It is enough to pass over unchanged folders, to name runs, and to find the parts that hold a run.
It is read with DuckDB, since an ingest that finds nothing new needs no polars.
"""

import json
import uuid
from collections.abc import Iterable, Iterator, Set
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from warehouse.engine import connect
from warehouse.store.manifest import Manifest
from warehouse.store.schema import CATALOG
from warehouse.store.source import select_from

#: "unsure" where no state file of the run is usable, but a file in its folder was refused.
Presence = Literal["present", "gone", "unsure"]


class Outline(NamedTuple):
    """As much of a run's record as tells whether it could have moved."""

    #: The digest of its first entry, in hexadecimal; "-" for an empty log.
    start: str
    entries: int
    presence: Presence
    #: Its furthest state file when it last had any, below its folder; and that file's entries.
    file: str
    file_entries: int
    #: It has no state file, and the fields above tell of its first log.
    is_log_only: bool = False

    def following(self, earlier: "Outline") -> "Outline":
        """This outline, still telling which file the run had last if it now has none."""
        if self.presence == "present":
            return self
        return self._replace(file=earlier.file, file_entries=earlier.file_entries)


class StoredRun(NamedTuple):
    run_id: str
    number: int
    name: str
    top_folder: str
    #: These two are as `now` gives them.
    first_ingested_at: str
    forgotten_at: str | None
    outline: Outline
    run_dir: str


class StoredFolder(NamedTuple):
    """A row of the catalog."""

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
        self._runs: dict[str, list[StoredRun]] = {}
        self._last_run: int | None = None
        self._last_folder = max(self.numbers.values(), default=-1)

    @classmethod
    def read(cls, root: Path, manifest: Manifest | None) -> "Catalog":
        if not manifest or not manifest.parts(CATALOG.name):
            return cls()
        with connect() as engine:
            rows = engine.sql(select_from(root, manifest, CATALOG)).fetchall()
        return cls(map(StoredFolder._make, rows))

    def runs_in(self, run_dir: str) -> list[StoredRun]:
        """The folder's runs, forgotten ones too."""
        if run_dir not in self._runs:
            listed = json.loads(self.folders[run_dir].runs) if run_dir in self.folders else []
            self._remember(run_dir, [_stored_run(fields, run_dir) for fields in listed])
        return self._runs[run_dir]

    def runs(self) -> Iterator[StoredRun]:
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

    def runs_with(self, run_ids: Set[str]) -> list[StoredRun]:
        run_dirs = dict.fromkeys(self.folders_of(run_ids).values())
        return [run for d in run_dirs for run in self.runs_in(d) if run.run_id in run_ids]

    def new_run_number(self) -> int:
        if self._last_run is None:
            self._last_run = max((run.number for run in self.runs()), default=-1)
        self._last_run += 1
        return self._last_run

    def put(self, run_dir: str, runs: list[StoredRun], *, revise: bool, **fields: Any) -> None:
        """Set a folder's runs, and any other fields. `revise` says that rows of them changed."""
        old = self.folders.get(run_dir)
        if run_dir not in self.numbers:
            self._last_folder += 1
            self.numbers[run_dir] = self._last_folder
        if revise:
            fields["revision"] = uuid.uuid4().hex
        self.folders[run_dir] = (old or StoredFolder(run_dir, self.numbers[run_dir]))._replace(
            run_ids=" ".join(run.run_id for run in runs),
            starts=" ".join(run.outline.start for run in runs),
            runs=json.dumps([run[:-1] for run in runs]),
            **fields,
        )
        self._remember(run_dir, runs)
        if self.folders[run_dir] != old:
            self.changed.add(run_dir)

    def drop(self, run_dir: str) -> None:
        self.runs_in(run_dir)  # Their numbers are needed to retire their rows.
        self._runs[run_dir] = []
        if self.folders.pop(run_dir, None):
            self.changed.add(run_dir)

    def _remember(self, run_dir: str, runs: list[StoredRun]) -> None:
        self._runs[run_dir] = runs
        self.numbers.update((run.run_id, run.number) for run in runs)


def _stored_run(fields: list[Any], run_dir: str) -> StoredRun:
    *identity, outline = fields
    return StoredRun._make((*identity, Outline(*outline), run_dir))
