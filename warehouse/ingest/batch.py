"""The work that an executor hands out: some folders in, Parquet bytes out.

A batch needs nothing of the warehouse folder, so it runs the same here, in a worker process or
on a cluster.
"""

import gc
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from warehouse.ingest.ledger import Dumped
from warehouse.ingest.news import FolderNews
from warehouse.ingest.result import IngestResult, add
from warehouse.sources.connection import REMOTE_THREADS
from warehouse.sources.files import File, gains_from_threads
from warehouse.sources.listing import Listing
from warehouse.store.commit import stage
from warehouse.store.parts import Part


@dataclass
class Batch:
    listings: list[Listing]
    #: The ledger's rows, for the folders that are stored.
    records: dict[str, Dumped]
    #: The ids of all stored runs, which no new run may get.
    taken_ids: frozenset[str]
    restore: bool


@dataclass
class Outcome:
    result: IngestResult = field(default_factory=IngestResult)
    folders: list[FolderNews] = field(default_factory=list)
    #: For each table, a number of rows and the Parquet file that holds them.
    encoded: dict[str, tuple[int, bytes]] = field(default_factory=dict)
    #: Those files, once they are written into the warehouse's pending folder.
    parts: dict[str, Part] = field(default_factory=dict)
    #: For each of those files, the runs or folders that have rows in it.
    owners: dict[str, list[str]] = field(default_factory=dict)
    #: For each table, the keys of the stored rows that these replace.
    retired: dict[str, set[tuple[str, ...]]] = field(default_factory=lambda: defaultdict(set))

    def stage(self, root: Path) -> "Outcome":
        for table in list(self.encoded):
            self.parts[table] = stage(root, table, *self.encoded.pop(table))
        return self


def run_batch(batch: Batch) -> Outcome:
    # Parsing makes millions of objects and no cycles; looking for cycles would double its cost.
    was_collecting = gc.isenabled()
    gc.disable()
    # Once glibc has freed a block this large, it keeps smaller ones for reuse, where it would give
    # each array back to the system and fault it in again. See M_MMAP_THRESHOLD in mallopt(3).
    bytes(16 * 2**20)
    for listing in batch.listings:
        listing.replace_files(File.with_digest)
    try:
        return _run(batch)
    finally:
        if was_collecting:
            gc.enable()


def _run(batch: Batch) -> Outcome:
    # Imported here, so that a coordinator with nothing to do never loads numpy or polars.
    from warehouse.ingest.flatten import flatten
    from warehouse.ingest.named import sorted_out
    from warehouse.ingest.reading import new_snapshots, read_changes
    from warehouse.ingest.record import Record
    from warehouse.ingest.update import Folder, update
    from warehouse.store.frames import encode, frame_of
    from warehouse.store.schema import STORED_TABLES
    from warehouse.store.transaction import Rows

    def read(listing: Listing) -> Folder:
        stored = batch.records.get(listing.run_dir)
        before = Record.load(*stored) if stored else Record()
        of_states, logs = sorted_out(listing, before)
        reading = read_changes(of_states, before.without_logs(), restore=batch.restore)
        return Folder(listing, before, reading, logs)

    # Each stage empties the processor's caches, so it is done for every folder before the next.
    with ThreadPoolExecutor(REMOTE_THREADS) as threads:
        files = (file for listing in batch.listings for file in listing.all_files())
        each: Any = threads.map if gains_from_threads(files) else map
        folders = list(each(read, batch.listings))
        snapshots = list(new_snapshots([folder.states for folder in folders]))
        update_one = partial(update, taken_ids=batch.taken_ids, restore=batch.restore)
        updates = list(each(update_one, folders, snapshots))

    outcome, rows = Outcome(), Rows()
    for change, news in updates:
        add(outcome.result, change.result)
        outcome.folders.append(news)
        rows.extend(change.rows)
    frames = flatten({run_id: log for change, _ in updates for run_id, log in change.logs.items()})
    frames |= {table: frame_of(STORED_TABLES[table], added) for table, added in rows.added.items()}
    for table, frame in frames.items():
        if frame.height:
            outcome.encoded[table] = encode(frame)
            outcome.owners[table] = frame.to_series().rle().struct.field("value").to_list()
    outcome.retired = rows.retired
    return outcome
