"""Removing runs, so that later ingests leave them out."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from warehouse.errors import WarehouseError, did_you_mean
from warehouse.ingest.batch import Outcome
from warehouse.ingest.folder import Change
from warehouse.ingest.record import Record
from warehouse.ingest.staging import Staging
from warehouse.store.frames import encode, frame_of, read_rows
from warehouse.store.ledger import LEDGER, LedgerIndex
from warehouse.store.manifest import Manifest
from warehouse.tables import RUNS


class StoredRun(NamedTuple):
    run_id: str
    name: str
    run_dir: str


def find_stored(root: Path, manifest: Manifest, wanted: Collection[str]) -> list[StoredRun]:
    """The runs with exactly these ids or names, from the store and not from the last build."""
    rows = read_rows(root, manifest.tables[RUNS.name], ["run_id", "run_name", "run_dir"])
    by_name = {row[1]: StoredRun(*row) for row in rows}
    known = by_name | {run.run_id: run for run in by_name.values()}
    for text in wanted:
        if text not in known:
            raise WarehouseError(
                f"No run has exactly the id or name '{text}'.{did_you_mean(text, by_name)}"
            )
    return list(dict.fromkeys(known[text] for text in wanted))


def forget(root: Path, manifest: Manifest, runs: Collection[StoredRun]) -> Manifest:
    if not runs:
        return manifest
    run_ids = {run.run_id for run in runs}
    change = Change()
    ledger = LedgerIndex.read(root, manifest)
    for run_dir, stored in ledger.records({run.run_dir for run in runs}).items():
        record = Record.load(*stored)
        for run in record.runs:
            if run.run_id in run_ids:
                change.retire_run(run)
                run.is_forgotten, run.sidecars = True, {}
        change.retired[LEDGER.name].add((run_dir,))
        # With no signature, the next ingest counts the folder's runs anew.
        change.set_record(run_dir, record, signature="")
    staging = Staging(root, manifest)
    records = encode(frame_of(LEDGER, change.rows[LEDGER.name]))
    staging.add(Outcome(encoded={LEDGER.name: records}, retired=change.retired))
    return staging.publish()
