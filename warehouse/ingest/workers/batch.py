"""The work that an executor hands out: some folders in, Parquet bytes out.

A batch needs nothing of the warehouse folder, so it runs the same here, in a worker process or
on a cluster.
"""

import gc
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warehouse.runs.record import Dumped, Record
from warehouse.sources.connection import REMOTE_THREADS
from warehouse.sources.files import File, gains_from_threads
from warehouse.sources.listing import Listing
from warehouse.store.commit import stage
from warehouse.store.ledger import LedgerRow
from warehouse.store.parts import Part
from warehouse.store.schema import LEDGER, STORED_TABLES

if TYPE_CHECKING:
    import polars as pl

    from warehouse.ingest.reading.folder import FolderUpdate


@dataclass
class Batch:
    listings: list[Listing]
    #: What earlier ingests recorded of these folders, by run folder. A new folder has no record.
    records: dict[str, Dumped]
    #: The ids of all stored runs, which no new run may get.
    taken_ids: frozenset[str]
    #: Forgotten runs whose files are in these folders are to be brought back.
    restore: bool


@dataclass
class Outcome:
    """What a batch adds to the warehouse and takes from it. The dicts are keyed by table."""

    folders: "list[FolderUpdate]" = field(default_factory=list)
    #: The new rows, as their number and the bytes of a Parquet file, until `stage` writes them.
    encoded: dict[str, tuple[int, bytes]] = field(default_factory=dict)
    #: The ledger's new rows, which are not encoded yet where some folder has logs. Assigning those
    #: to runs changes the rows again.
    ledger_rows: list[LedgerRow] = field(default_factory=list)
    #: The Parquet files that `stage` has written into the warehouse's pending folder.
    parts: dict[str, Part] = field(default_factory=dict)
    #: The ids of the runs, or the paths of the folders, that the new rows belong to.
    owners: dict[str, list[str]] = field(default_factory=dict)
    #: The keys of the stored rows that are to be deleted, mostly because new rows replace them.
    retired: dict[str, set[tuple[str, ...]]] = field(default_factory=lambda: defaultdict(set))

    def add(self, table: str, frame: "pl.DataFrame") -> None:
        # This module loads polars, which an ingest that finds no change can do without.
        from warehouse.store.frames import count_each, encode

        if frame.height:
            self.encoded[table] = encode(STORED_TABLES[table], frame)
            # A table's first column names a row's run or folder, whose rows lie together.
            self.owners[table] = list(count_each(frame.to_series()))

    def stage(self, root: Path) -> "Outcome":
        from warehouse.store.frames import frame_of

        if self.ledger_rows:
            self.add(LEDGER.name, frame_of(LEDGER, self.ledger_rows))
            self.ledger_rows = []
        for table in list(self.encoded):
            self.parts[table] = stage(root, table, *self.encoded.pop(table))
        return self


def run_batch(batch: Batch) -> Outcome:
    # The garbage collector is paused. Parsing makes millions of objects with no reference cycles
    # among them, and searching those objects for cycles would double the time that it takes.
    was_collecting = gc.isenabled()
    gc.disable()
    _let_malloc_reuse_large_blocks()
    for listing in batch.listings:
        listing.replace_files(File.with_digest)
    try:
        return _run(batch)
    finally:
        if was_collecting:
            gc.enable()


@cache
def _let_malloc_reuse_large_blocks() -> None:
    """By default glibc gives each large array back to the system, and the next pays for new pages.

    Once it has freed a block this large, it keeps smaller ones. See M_MMAP_THRESHOLD in mallopt(3).
    """
    bytes(16 * 2**20)


def _run(batch: Batch) -> Outcome:
    # These modules load polars, which an ingest that finds no change can do without.
    from warehouse.ingest.reading.folder import FolderRead, update
    from warehouse.ingest.reading.recognising import recognise
    from warehouse.ingest.reading.states import new_snapshots, read_states
    from warehouse.ingest.rows.flatten import flatten
    from warehouse.store.frames import frame_of
    from warehouse.store.transaction import Rows

    def read(listing: Listing) -> FolderRead:
        stored = batch.records.get(listing.run_dir)
        before = Record.load(*stored) if stored else Record()
        of_states, logs = recognise(listing, before)
        return FolderRead(listing, read_states(of_states, before, restore=batch.restore), logs)

    # All folders are read, then all are digested, then all are updated. That is faster than taking
    # one folder at a time, because each stage pushes the others out of the processor's caches.
    # Threads help only remote folders, where reading is mostly waiting.
    with ThreadPoolExecutor(REMOTE_THREADS) as threads:
        files = (file for listing in batch.listings for file in listing.all_files())
        each: Any = threads.map if gains_from_threads(files) else map
        folders = list(each(read, batch.listings))
        snapshots = list(new_snapshots([folder.states for folder in folders]))
        update_one = partial(update, taken_ids=batch.taken_ids, restore=batch.restore)
        updates = list(each(update_one, folders, snapshots))

    outcome, rows = Outcome(), Rows()
    for folder, new in updates:
        outcome.folders.append(folder)
        rows.extend(new.rows)
    if any(folder.summary and folder.summary.logs for folder in outcome.folders):
        outcome.ledger_rows = rows.added.pop(LEDGER.name, [])
    frames = flatten({run_id: log for _, new in updates for run_id, log in new.logs.items()})
    frames |= {table: frame_of(STORED_TABLES[table], added) for table, added in rows.added.items()}
    for table, frame in frames.items():
        outcome.add(table, frame)
    outcome.retired = rows.retired
    return outcome
