"""Fetching the records of some folders, from only the parts of the ledger that hold them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from warehouse.store.schema import LEDGER
from warehouse.store.transaction import Transaction

if TYPE_CHECKING:
    from warehouse.ingest.record import Record


#: A row of the ledger, without its folder.
Dumped = tuple[str, bytes, bytes | None]


def dumped_records(transaction: Transaction, run_dirs: Iterable[str]) -> dict[str, Dumped]:
    """The records of those folders that are stored, as a batch carries them."""
    stored = {run_dir for run_dir in run_dirs if run_dir in transaction.catalog.folders}
    rows = transaction.read(LEDGER, stored).iter_rows() if stored else ()
    return {row[0]: row[1:] for row in rows}


def load_records(transaction: Transaction, run_dirs: Iterable[str]) -> dict[str, Record]:
    from warehouse.ingest.record import Record

    dumped = dumped_records(transaction, run_dirs)
    return {run_dir: Record.load(*record) for run_dir, record in dumped.items()}
