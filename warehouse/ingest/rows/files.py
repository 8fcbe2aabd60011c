"""The rows that follow from a folder's record: the ledger's, and those that list its files."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Any

from warehouse.parse.parsed_log import ParsedLog
from warehouse.results.files import file_score_rows, without_score_files
from warehouse.runs.log_file import LogFile
from warehouse.runs.model_owners import with_owners
from warehouse.runs.record import Record, RunStates
from warehouse.store.schema import FILE_SCORES, LEDGER
from warehouse.store.transaction import Rows
from warehouse.tables import LOG_FILES, REJECTS, SAVED_MODELS, STATE_FILES

TableRow = tuple[Any, ...]
#: A log that is refused for one of these reasons has that as its status, and is no fault.
_NO_FAULT = ("empty", "unsupported")


def record_rows(run_dir: str, before: Record, after: Record) -> Rows:
    """How the ledger, and the tables that list files and folders, change with a record."""
    rows = Rows()
    old_dump, new_dump = (
        None if record.is_empty() else record.dump() for record in (before, after)
    )
    if old_dump == new_dump:
        return rows
    if old_dump:
        rows.retired[LEDGER.name].add((run_dir,))
    if new_dump:
        rows.added[LEDGER.name].append((run_dir, *new_dump))
    for table, rows_of in FILE_TABLES.items():
        if not old_dump:
            rows.added[table] += rows_of(run_dir, after)
            continue
        old, new = (_by_owner(rows_of(run_dir, record)) for record in (before, after))
        for owner in (owner for owner in old | new if old.get(owner) != new.get(owner)):
            rows.retired[table].update([(owner,)] if owner in old else [])
            rows.added[table] += new.get(owner, ())
    return rows


def _by_owner(rows: Iterator[TableRow]) -> dict[str, list[TableRow]]:
    """A table's first column names the run, folder or file whose rows are replaced together."""
    owned = defaultdict(list)
    for row in rows:
        owned[row[0]].append(row)
    return owned


def _state_file_rows(_run_dir: str, record: Record) -> Iterator[TableRow]:
    return (row for run in record.states if not run.is_forgotten for row in state_file_rows(run))


def state_file_rows(run: RunStates) -> Iterator[TableRow]:
    for snapshot in run.snapshots:
        checkpoint_dir = snapshot.checkpoint_dir
        yield (
            run.run_id,
            snapshot.path,
            utc(snapshot.modified_at),
            snapshot.history.global_step,
            checkpoint_dir is not None,
            checkpoint_dir,
            snapshot.checkpoint_bytes,
            snapshot.is_present,
        )


def _saved_model_rows(run_dir: str, record: Record) -> Iterator[TableRow]:
    for path, model, run_id, step, has_state in with_owners(run_dir, record):
        yield (
            run_dir,
            path,
            "link" if model.links_to else "final" if path == run_dir else "checkpoint",
            run_id,
            step,
            has_state,
            model.weights,
            model.bytes,
            model.optimizer_bytes,
            utc(model.modified_at),
            model.holds_another,
            model.base_model,
            model.base_dir,
            model.links_to,
        )


def _reject_rows(_run_dir: str, record: Record) -> Iterator[TableRow]:
    rejects = {**record.rejects, **without_score_files(record.logs).rejects()}
    return ((path, *why) for path, why in sorted(rejects.items()))


def _log_file_rows(_run_dir: str, record: Record) -> Iterator[TableRow]:
    for log in (log for log in record.logs.files if log.format.gives_launches):
        nesting = _nesting(log) or (None, None)
        for outcome in dict.fromkeys(_outcomes(log)):
            yield (log.path, log.format.kind, *outcome, log.is_present, *nesting)


def _nesting(log: LogFile) -> tuple[str, str] | None:
    if not (log.format.nesting and log.parsed):
        return None
    return log.format.nesting(ParsedLog.load(log.parsed))


def _outcomes(log: LogFile) -> Iterator[tuple[str | None, str, str | None]]:
    """The run id, status and detail of each launch, and of a file that gave none."""
    for each in log.assignments:
        if not each.is_forgotten:
            # The models read how a job died from the file's own detail, so that comes first.
            # That of a standard error only says why it has no launch of its own.
            tells_more = log.launches and each.status != "ambiguous"
            yield each.run_id, each.status, (log.detail if tells_more else None) or each.detail
    if log.is_passed_over:
        return
    if log.refusal:
        reason, detail = log.refusal
        yield None, reason if reason in _NO_FAULT else "unreadable", detail
    elif not (log.launches or log.assignments):
        yield None, "empty", log.detail


#: The tables that hold nothing but what the records do, and how a folder's record gives their rows.
FILE_TABLES: dict[str, Callable[[str, Record], Iterator[TableRow]]] = {
    STATE_FILES.name: _state_file_rows,
    SAVED_MODELS.name: _saved_model_rows,
    REJECTS.name: _reject_rows,
    LOG_FILES.name: _log_file_rows,
    FILE_SCORES.name: file_score_rows,
}


def utc(seconds: float | None) -> datetime | None:
    try:
        return None if seconds is None else datetime(1970, 1, 1) + timedelta(seconds=seconds)
    except (OverflowError, ValueError):
        return None
