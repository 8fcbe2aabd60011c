"""Giving every run that left a trace both a record in the ledger and a row in `runs`."""

from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain
from os.path import commonprefix
from typing import Any, NamedTuple

import polars as pl

from warehouse.formats.registry import all_formats, format_by_name
from warehouse.formats.state import STATE, STOCK_NAME, State
from warehouse.ingest.rows.runs import identity_columns
from warehouse.parse.packing import pack_log
from warehouse.repair.catalog_from_ledger import all_records, keys_in, read_all
from warehouse.repair.lost_scores import with_score_files
from warehouse.runs.history import ENTRY_BYTES, History, plain_history
from warehouse.runs.identity.names import Names, Naming
from warehouse.runs.log_file import Assignment, LogFile
from warehouse.runs.record import Record, RunStates, Snapshot
from warehouse.sources import paths
from warehouse.sources.log_folders import run_dir_of_file
from warehouse.sources.model_files import SavedModel
from warehouse.store.catalog import Catalog, Run, Trace, now
from warehouse.store.commit import Commit
from warehouse.store.frames import decode, frame_of, schema_of
from warehouse.store.rewrite import add_rows
from warehouse.store.schema import FORGOTTEN_LABELS, LEDGER
from warehouse.tables import (
    FROM_STATE,
    LOG_FILES,
    LOG_TABLES,
    REJECTS,
    RUN_TABLES,
    RUNS,
    SAVED_MODELS,
    STATE_FILES,
    Table,
)

#: The folder of a run of which no file tells where it lay.
_NOWHERE = "lost:"
_ENTRY_COLUMNS = ("step", "epoch", "loss", "learning_rate", "grad_norm")
Row = dict[str, Any]


class Filled(NamedTuple):
    has_new_records: bool
    #: The new names of the runs whose own were in no file any more.
    renamed: list[str]


def fill_gaps(commit: Commit, known: Catalog) -> Filled:
    """A missing record or row of `runs` is made from what the catalog and the tables have left."""
    records = dict(all_records(commit))
    cataloged = {run.run_id: run for run in known.runs()}
    rows = {row["run_id"]: row for row in read_all(commit, RUNS).iter_rows(named=True)}
    logged = read_all(commit, LOG_FILES).rows(named=True)
    changed = _with_every_run(commit, _with_logs(logged, records), known, rows)
    changed = _with_rejects(commit, changed, {row["path"] for row in logged})
    changed = _with_models(commit, changed)
    changed = with_score_files(commit, changed)
    if changed != records:
        _replace_rows(commit, LEDGER, [(at, *record.dump()) for at, record in changed.items()])

    names = Names({row["run_name"]: (row["run_dir"], row["top_folder"]) for row in rows.values()})
    names.taken |= {run.name: (run.run_dir, run.top_folder) for run in cataloged.values()}
    # The source that the names were taken from is likely the folder that holds all the runs.
    shared = len(commonprefix([paths.readable_parts(run_dir) for run_dir in changed]))  # noqa: RUF071
    stubs, renamed = [], []
    for run_dir, record in changed.items():
        states = {run.run_id: run for run in record.states}
        for run_id, is_forgotten in record.runs().items():
            if run_id in rows or is_forgotten:
                continue
            if not (run := cataloged.get(run_id)):
                depth = len(paths.readable_parts(run_dir)) - shared
                run = _named_anew(run_id, states.get(run_id), Naming(run_dir, depth), names)
                renamed.append(run.name)
            stubs.append(_stub(states.get(run_id)) | identity_columns(run))
    add_rows(commit, {RUNS.name: pl.DataFrame(stubs, schema_of(RUNS))}, None)

    # The labels of a forgotten run that nothing else remembers have no run to come back to.
    runs = {run_id for record in changed.values() for run_id in record.runs()}
    held = read_all(commit, FORGOTTEN_LABELS).rows()
    _replace_rows(commit, FORGOTTEN_LABELS, [label for label in held if label[0] in runs])
    return Filled(changed != records, renamed)


def _with_every_run(
    commit: Commit,
    records: dict[str, Record],
    known: Catalog,
    rows: dict[str, Row],
) -> dict[str, Record]:
    cataloged = {run.run_id: run for run in known.runs()}
    log_files = {
        run_id: log.trace.file
        for links in filter(None, map(known.logs_in, known.folders))
        for log in links.traces[::-1]
        for run_id in log.run_ids
    }
    files: dict[str, list[Row]] = defaultdict(list)
    for file in read_all(commit, STATE_FILES).iter_rows(named=True):
        files[file["run_id"]].append(file)
    traced = {run_id for table in RUN_TABLES for run_id in keys_in(commit, table)["run_id"]}
    recorded = {run_id for record in records.values() for run_id in record.runs()}
    logs = _logs(commit, (traced | cataloged.keys()) - recorded)

    records = dict(records)
    for run_id in sorted(logs):
        row, stored = rows.get(run_id), cataloged.get(run_id)
        run_dir = _folder(row, stored, files[run_id])
        record = records.get(run_dir, Record())
        is_forgotten = bool(stored and stored.forgotten_at)
        if stored and stored.state and is_forgotten:
            run = _forgotten(run_id, run_dir, stored.state)
        elif is_forgotten or (row and row["source"] != FROM_STATE):
            path = paths.join(run_dir, log_files.get(run_id, ""))
            assignment = Assignment("own_run", run_id, is_forgotten=is_forgotten)
            records[run_dir] = _with_log(record, path, "", [assignment], is_present=True)
            continue
        else:
            run = _from_rows(run_id, run_dir, row or {}, files[run_id], logs[run_id])
        records[run_dir] = replace(record, states=[*record.states, run])
    return records


def _with_logs(log_files: list[Row], records: dict[str, Record]) -> dict[str, Record]:
    """The records with each log that only `log_files` still knows, so that it finds its run."""
    recorded = {log.path for record in records.values() for log in record.logs.files}
    assignments: dict[tuple[str, str, bool], list[Assignment]] = defaultdict(list)
    for row in log_files:
        if row["run_id"] and row["path"] not in recorded:
            file = (row["path"], row["kind"], row["is_present"])
            assignments[file].append(Assignment(row["status"], row["run_id"]))
    records = dict(records)
    for (path, kind, is_present), own in assignments.items():
        run_dir = run_dir_of_file(path)
        record = records.get(run_dir, Record())
        records[run_dir] = _with_log(record, path, kind, own, is_present=is_present)
    return records


def _with_log(
    record: Record, path: str, shown_kind: str, assignments: list[Assignment], *, is_present: bool
) -> Record:
    name = paths.split(path)[1]
    formats = [each for each in all_formats() if each is not STATE and each.gives_launches]
    by_name = (each for each in formats if each.has_name(name))
    by_kind = (each for each in formats if each.kind == shown_kind)
    by_default = (each for each in formats if each.is_printed)
    kind = next(chain(by_name, by_kind, by_default))
    is_named = format_by_name(name) is None and not kind.is_sidecar
    log = LogFile(
        path, kind, is_present=is_present, is_named=is_named, assignments=tuple(assignments)
    )
    return replace(record, logs=replace(record.logs, files=(*record.logs.files, log)))


def _with_rejects(commit: Commit, records: dict[str, Record], logs: set[str]) -> dict[str, Record]:
    """A log that was refused is left out. It is met again by the next ingest."""
    recorded = logs | {path for record in records.values() for path in record.rejects}
    records = dict(records)
    for path, reason, detail in read_all(commit, REJECTS).iter_rows():
        if path not in recorded:
            run_dir = paths.run_dir_of(paths.split(path)[0])
            record = records.get(run_dir, Record())
            records[run_dir] = replace(record, rejects={**record.rejects, path: (reason, detail)})
    return records


def _with_models(commit: Commit, records: dict[str, Record]) -> dict[str, Record]:
    """The records with each model that only `saved_models` still knows."""
    lost: dict[str, dict[str, SavedModel]] = defaultdict(dict)
    for row in read_all(commit, SAVED_MODELS).iter_rows(named=True):
        if row["path"] not in records.get(row["run_dir"], Record()).models:
            fields = row | {"modified_at": _seconds(row["modified_at"])}
            model = SavedModel._make(map(fields.get, SavedModel._fields))
            lost[row["run_dir"]][row["path"]] = model
    records = dict(records)
    for run_dir, models in lost.items():
        record = records.get(run_dir, Record())
        records[run_dir] = replace(record, models={**record.models, **models})
    return records


def _seconds(time: datetime | None) -> float | None:
    return time.replace(tzinfo=UTC).timestamp() if time else None


def _replace_rows(commit: Commit, table: Table, rows: list[tuple[Any, ...]]) -> None:
    commit.tables[table.name].clear()
    add_rows(commit, {table.name: frame_of(table, rows)}, None)


def _logs(commit: Commit, run_ids: set[str]) -> dict[str, dict[int, Row]]:
    """Each run's entries by position, as their rows tell them. Nulls and nesting are not told."""
    logs: dict[str, dict[int, Row]] = {run_id: defaultdict(dict) for run_id in run_ids}
    for table in LOG_TABLES if run_ids else ():
        for part in commit.tables[table.name]:
            rows = decode(table, [commit.read(part)]).filter(pl.col("run_id").is_in(list(run_ids)))
            of_states = rows.filter(source=FROM_STATE) if "source" in rows else rows
            for row in of_states.iter_rows(named=True):
                entry = logs[row["run_id"]][row["log_index"]]
                entry |= {name: row[name] for name in _ENTRY_COLUMNS if row.get(name) is not None}
                if "log_key" in row:
                    entry[row["log_key"]] = row.get("value", row.get("text"))
    return logs


def _folder(row: Row | None, stored: Run | None, files: list[Row]) -> str:
    if row:
        return str(row["run_dir"])
    if stored:
        return stored.run_dir
    return paths.run_dir_of(paths.split(files[0]["path"])[0]) if files else _NOWHERE


def _from_rows(
    run_id: str, run_dir: str, row: Row, files: list[Row], log: dict[int, Row]
) -> RunStates:
    entries = row.get("log_entries") or max(log, default=-1) + 1
    files = sorted(files, key=lambda file: -(file["global_step"] or 0))
    # Of several files at the last step, the one that the row was taken from leads.
    files.sort(key=lambda file: file["modified_at"] != row.get("last_modified_at"))
    unknown = {
        "path": paths.join(run_dir, STOCK_NAME),
        "modified_at": row.get("last_modified_at"),
    }
    first, *earlier = files or [unknown]
    fields = {
        "global_step": row.get("global_step", first.get("global_step")),
        "max_steps": row.get("max_steps"),
    }
    packed = pack_log([log[i] for i in range(entries)], is_stored=True)
    history = plain_history(State(fields, entries, packed))
    # How much of the log an earlier file held is not known until it is read again.
    others = [_snapshot(f, History(b"", b"", f["global_step"], history.max_steps)) for f in earlier]
    latest = _snapshot(first, history)
    return RunStates(run_id, latest, [latest, *others], is_incomplete=True, may_have_moved=True)


def _snapshot(file: Row, history: History) -> Snapshot:
    return Snapshot(
        file["path"],
        _seconds(file["modified_at"]),
        history,
        None,
        file.get("checkpoint_bytes"),
        file.get("is_present", False),
    )


def _forgotten(run_id: str, run_dir: str, trace: Trace) -> RunStates:
    """A forgotten run has no rows, so its file is known only by its first entry and its length."""
    size = ENTRY_BYTES * trace.file_entries
    digests = bytes.fromhex(trace.start.strip("-")).ljust(size, b"\0")[:size]
    latest = Snapshot(paths.join(run_dir, trace.file), None, History(digests, bytes(size)))
    return RunStates(run_id, latest, [latest], is_forgotten=True, is_incomplete=True)


def _named_anew(run_id: str, states: RunStates | None, naming: Naming, names: Names) -> Run:
    if states:
        naming = Naming.of_state(naming.run_dir, naming.depth, states.latest.path)
    return Run(
        run_id, 0, names.choose(naming), naming.top_folder, now(), None, None, naming.run_dir
    )


def _stub(states: RunStates | None) -> Row:
    """A row of `runs` that says how far the run got, and leaves the rest unknown."""
    history = states.latest.history if states else History(b"", b"")
    return dict.fromkeys(RUNS.columns) | {
        "global_step": history.global_step,
        "max_steps": history.max_steps,
        "log_entries": history.entries,
        "source": FROM_STATE if states else None,
    }
