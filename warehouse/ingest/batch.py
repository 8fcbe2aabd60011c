"""The work that an executor hands out: some folders in, Parquet bytes out.

A batch needs nothing of the warehouse folder, so it runs the same here, in a worker process or
on a cluster.
"""

import gc
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from warehouse.ingest.result import IngestResult, add
from warehouse.sources.files import REMOTE_THREADS, Remote
from warehouse.sources.folder import Folder
from warehouse.store.commit import stage
from warehouse.store.manifest import Part


@dataclass
class Batch:
    folders: list[Folder]
    #: The ledger's record and histories, for the folders that are stored.
    records: dict[str, tuple[str, bytes]]
    restore: bool


@dataclass
class Outcome:
    result: IngestResult = field(default_factory=IngestResult)
    #: For each table, a number of rows and the Parquet file that holds them.
    encoded: dict[str, tuple[int, bytes]] = field(default_factory=dict)
    #: Those files, once they are written into the warehouse's pending folder.
    parts: dict[str, Part] = field(default_factory=dict)
    #: As in `Change`.
    runs: list[tuple[dict[str, Any], int, str]] = field(default_factory=list)
    retired: dict[str, set[tuple[str, ...]]] = field(default_factory=lambda: defaultdict(set))

    def stage(self, root: Path) -> "Outcome":
        for table in list(self.encoded):
            self.parts[table] = stage(root, table, *self.encoded.pop(table))
        return self


def is_remote(folder: Folder) -> bool:
    return any(isinstance(file.location, Remote) for file in folder.states.values())


def run_batch(batch: Batch) -> Outcome:
    # Parsing makes millions of objects and no cycles; looking for cycles would double its cost.
    was_collecting = gc.isenabled()
    gc.disable()
    # Once glibc has freed a block this large, it keeps smaller ones for reuse, where it would give
    # each array back to the system and fault it in again. See M_MMAP_THRESHOLD in mallopt(3).
    bytes(16 * 2**20)
    try:
        return _run(batch)
    finally:
        if was_collecting:
            gc.enable()


def _run(batch: Batch) -> Outcome:
    # Imported here, so that a coordinator with nothing to do never loads numpy or polars.
    from warehouse.ingest.flatten import flatten
    from warehouse.ingest.folder import update_folder
    from warehouse.ingest.reading import Reading, read_folder, snapshots_of
    from warehouse.store.frames import encode, frame_of
    from warehouse.store.ledger import STORED_TABLES

    def read(folder: Folder) -> Reading:
        return read_folder(folder, batch.records.get(folder.run_dir), restore=batch.restore)

    # Each stage empties the processor's caches, so it is done for every folder before the next.
    with ThreadPoolExecutor(REMOTE_THREADS) as threads:
        each: Any = threads.map if any(map(is_remote, batch.folders)) else map
        readings = list(each(read, batch.folders))
        snapshots = list(snapshots_of(readings))
        changes = list(each(update_folder, readings, snapshots))

    outcome = Outcome()
    rows: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
    for change in changes:
        add(outcome.result, change.result)
        outcome.runs += change.runs
        for table, more in change.rows.items():
            rows[table] += more
        for table, keys in change.retired.items():
            outcome.retired[table] |= keys
    frames = flatten({run_id: log for change in changes for run_id, log in change.logs.items()})
    frames |= {table: frame_of(STORED_TABLES[table], more) for table, more in rows.items()}
    outcome.encoded = {table: encode(frame) for table, frame in frames.items() if frame.height}
    return outcome
