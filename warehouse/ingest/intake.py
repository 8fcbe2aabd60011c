"""Taking what the batches return into the transaction: their runs, and the rows of their states."""

from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter

from warehouse.ingest.reading.folder import FolderUpdate
from warehouse.ingest.result import IngestResult
from warehouse.ingest.rows.files import TableRow
from warehouse.ingest.rows.params import take_rewritten
from warehouse.ingest.rows.runs import identity_columns
from warehouse.ingest.workers.batch import Outcome
from warehouse.runs.changes import Changes
from warehouse.runs.identity.registry import Registry
from warehouse.store.schema import STORED_TABLES
from warehouse.store.transaction import Rows
from warehouse.tables import RUNS

_RUNS_A_PART = 2_000
_in_order = itemgetter(*RUNS.columns)


def take_in(
    outcomes: Iterable[Outcome],
    registry: Registry,
    mount_of: Callable[[str], str | None],
    changes: Changes,
    result: IngestResult,
) -> None:
    """This is one step of the transaction. It adds to `changes` and to `result`."""
    transaction = registry.transaction
    run_rows: list[TableRow] = []
    for outcome in outcomes:
        rewritten = [file for folder in outcome.folders for file in folder.rewritten]
        gained, warnings = take_rewritten(transaction, rewritten) if rewritten else (set(), [])
        for folder in outcome.folders:
            is_revised = folder.is_revised or not gained.isdisjoint(folder.namings)
            run_rows += _admit(registry, folder, mount_of(folder.run_dir), is_revised=is_revised)
            _note(folder, changes, result)
        result.warnings += warnings
        if transaction.let_wait(outcome.ledger_rows):
            outcome.ledger_rows = []
        for table, part in outcome.stage(transaction.root).parts.items():
            transaction.add_part(STORED_TABLES[table], part, outcome.owners[table])
        transaction.apply(Rows(retired=outcome.retired))
        if len(run_rows) >= _RUNS_A_PART:
            transaction.apply(Rows({RUNS.name: run_rows}))
            run_rows = []
    transaction.apply(Rows({RUNS.name: run_rows}))
    transaction.end_step()


def _admit(
    registry: Registry, folder: FolderUpdate, mount: str | None, *, is_revised: bool
) -> Iterator[TableRow]:
    """Gives the folder's new rows of `runs`."""
    fields = {"signature": folder.signature, "tally": folder.tally.dump()}
    # A folder that is gone keeps the mount that it was last seen on.
    fields |= {"mount": mount} if mount else {}
    run_dir, summary = folder.run_dir, folder.summary
    registry.admit(
        run_dir, summary, folder.namings, folder.merged_into, revise=is_revised, **fields
    )
    return (_in_order(row | identity_columns(registry[i])) for i, row in folder.run_rows.items())


def _note(folder: FolderUpdate, changes: Changes, result: IngestResult) -> None:
    was_read_before = folder.run_dir in changes.run_dirs
    changes.run_dirs.add(folder.run_dir)
    changes.forgotten_losses |= folder.forgotten_losses
    if folder.only_grown is None or was_read_before:
        changes.only_grown.pop(folder.run_dir, None)
    else:
        changes.only_grown[folder.run_dir] = folder.only_grown
    result.warnings += folder.warnings
    folder.tally.add_to(result)
