"""Bringing back the rows of parts that parity cannot make again.

They are taken from the last build if it is current, and else read from the sources again.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

import duckdb
import polars as pl

from warehouse.database import Held, build_info, open_database
from warehouse.ingest.coordinator import read_again
from warehouse.ingest.ledger import load_records
from warehouse.ingest.record import Record, Run
from warehouse.ingest.rows import record_rows, reject_rows, state_file_rows
from warehouse.layout import DATABASE
from warehouse.sources import paths
from warehouse.store.catalog import Catalog
from warehouse.store.commit import Commit
from warehouse.store.frames import conformed
from warehouse.store.manifest import Manifest, holding
from warehouse.store.parts import Part
from warehouse.store.rewrite import add_rows
from warehouse.store.schema import CATALOG, FORGOTTEN_LABELS, LEDGER, STORED_TABLES
from warehouse.store.transaction import Rows, Transaction
from warehouse.tables import (
    BASE_TABLES,
    LABELS,
    LOG_TABLES,
    PARAMS,
    REJECTS,
    RUNS,
    STATE_FILES,
    Table,
)
from warehouse.upkeep.conform import conform_parts
from warehouse.upkeep.recatalog import all_records, recatalog
from warehouse.upkeep.reconstruct import fill_gaps, keys_in

_READ_FROM_SOURCES = (RUNS, *LOG_TABLES, PARAMS)


@dataclass(frozen=True)
class Salvaged:
    #: Ready to publish.
    transaction: Transaction
    done: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Loss:
    """The runs whose rows in one table are missing or in doubt."""

    table: Table
    run_ids: set[str]
    #: What to say of a run whose rows cannot be read again.
    outcome: str


def salvage(root: Path, manifest: Manifest, faulty: Collection[Part]) -> Salvaged:
    commit = Commit(root, manifest)
    gaps = {name: [p for p in commit.tables[name] if p in faulty] for name in STORED_TABLES}
    for parts in commit.tables.values():
        parts[:] = [part for part in parts if part not in faulty]
    known = Catalog.read(root, replace(manifest, tables=commit.tables))
    # A damaged parity file is written anew from the parts.
    commit.before = replace(
        manifest, parity={t: p for t, p in manifest.parity.items() if p not in faulty}
    )
    conform_parts(commit, manifest)

    done, losses = [], []
    damaged_tables = [STORED_TABLES[name] for name in gaps if any(p.rows for p in gaps[name])]
    copied, is_checked = _copy_from_last_build(commit, manifest, damaged_tables)
    done += [f"The missing rows of {name} were copied from {DATABASE}." for name in copied]
    for table in (table for table in damaged_tables if table.owner == "run_id"):
        if table.name not in copied:
            losses.append(
                _loss(commit, table, gaps[table.name], known, has_all_runs=not gaps[CATALOG.name])
            )
        elif not is_checked:
            outcome = "comes from a build that did not check its parts, and may be wrong"
            losses.append(_Loss(table, copied[table.name], outcome))

    if fill_gaps(commit, known) or gaps[LEDGER.name]:
        done.append("The ledger was made again from the tables and the sources.")
        if gaps[CATALOG.name] or not known.folders:
            done.append("If it listed forgotten runs, they come back with the next ingest.")
    transaction = recatalog(commit, known)
    if gaps[CATALOG.name]:
        done.append("The catalog was made again from the ledger.")
    _rewrite_from_records(transaction)
    to_read = {i for loss in losses if loss.table in _READ_FROM_SOURCES for i in loss.run_ids}
    records = _read_sources(transaction, to_read)
    if whole := sum(not run.is_incomplete for run in records.values() if run.run_id in to_read):
        done.append(f"Runs read again from their sources: {whole:,}.")
    return Salvaged(transaction, done, _still_lost(transaction, losses, records))


def _copy_from_last_build(
    commit: Commit, manifest: Manifest, tables: list[Table]
) -> tuple[dict[str, set[str]], bool]:
    """Gives the runs whose rows were copied, by table; and whether that build checked its parts."""
    try:
        engine = open_database(commit.root)
    except Held:
        return {}, False
    if engine is None:
        return {}, False
    copied = {}
    with engine:
        info = build_info(engine, "commit", "layout")
        is_current = info.get("commit") == manifest.commit
        for table in (table for table in tables if is_current and table.name in BASE_TABLES):
            try:
                rows = conformed(table, pl.DataFrame(engine.sql(f"from {table.name}")))
            except (duckdb.Error, pl.exceptions.PolarsError):
                continue
            rows = rows.join(
                keys_in(commit, table), table.replaced_by, "anti", maintain_order="left"
            )
            add_rows(commit, table, rows, None)
            copied[table.name] = set(rows.to_series().unique())
    return copied, "layout" in info


def _loss(
    commit: Commit, table: Table, parts: list[Part], known: Catalog, *, has_all_runs: bool
) -> _Loss:
    """Which runs had rows in the parts: exactly, if the catalog can tell; else all that may."""
    if has_all_runs and known.folders and all(part.holds is not None for part in parts):
        held = {run.run_id for run in known.runs() if holding(parts, [run.number])}
        return _Loss(table, held, "is lost")
    in_ledger = (run for _, record in all_records(commit) for run in record.runs)
    run_ids = {run.run_id for run in in_ledger if run.is_forgotten == (table is FORGOTTEN_LABELS)}
    if table is not FORGOTTEN_LABELS:
        run_ids |= {*keys_in(commit, RUNS)["run_id"], *keys_in(commit, STATE_FILES)["run_id"]}
    # A run's rows of a table lie in one part, but its settings may lie in several.
    if table is not PARAMS:
        run_ids -= set(keys_in(commit, table)["run_id"])
    return _Loss(table, run_ids, "is lost" if table is RUNS else "is lost, if it had any")


def _rewrite_from_records(transaction: Transaction) -> None:
    """`state_files` and `rejects` hold nothing that the ledger does not."""
    rows = Rows()
    for _, record in all_records(transaction.commit):
        rows.added[REJECTS.name] += reject_rows(record)
        for run in (run for run in record.runs if not run.is_forgotten):
            rows.added[STATE_FILES.name] += state_file_rows(run)
    for table in (STATE_FILES, REJECTS):
        transaction.commit.tables[table.name].clear()
    transaction.apply(rows)
    transaction.end_step()


def _read_sources(transaction: Transaction, run_ids: set[str]) -> dict[str, Run]:
    """Read these runs again, and any that are incomplete. Gives them as they then are, by id."""
    rows, run_dirs = Rows(), set()
    sources: dict[str, None] = {}
    for run_dir, before in all_records(transaction.commit):
        if not any(run.is_incomplete or run.run_id in run_ids for run in before.runs):
            continue
        runs = [_unread(run) if run.run_id in run_ids else run for run in before.runs]
        rows.extend(record_rows(run_dir, before, Record(runs, {}, before.rejects, before.named)))
        run_dirs.add(run_dir)
        # A web server may serve a file and list nothing, and a scan passes over an odd name.
        files = (s.path for s in before.snapshots() if s.is_present and _must_be_named(s.path))
        sources |= dict.fromkeys(map(paths.outside_archive, (run_dir, *files)))
    transaction.apply(rows)
    transaction.end_step()
    read_again(
        transaction, [path for path in sources if not path.startswith(paths.STDIN)], run_dirs
    )
    records = load_records(transaction, run_dirs).values()
    return {run.run_id: run for record in records for run in record.runs}


def _must_be_named(path: str) -> bool:
    return path.startswith("http") or not paths.is_state(paths.split(path)[1])


def _unread(run: Run) -> Run:
    sidecars = {source: sidecar._replace(stamp="") for source, sidecar in run.sidecars.items()}
    return replace(run, sidecars=sidecars, is_incomplete=True)


def _still_lost(transaction: Transaction, losses: list[_Loss], runs: dict[str, Run]) -> list[str]:
    names = {run.run_id: run.name or run.run_id for run in transaction.catalog.runs()}
    settings = set(transaction.read(PARAMS, runs.keys()).select("run_id", "source").iter_rows())
    lost = []
    for loss in (loss for loss in losses if loss.table is not STATE_FILES):
        for run_id in loss.run_ids & names.keys():
            table = LABELS if loss.table is FORGOTTEN_LABELS else loss.table
            what = f"what it had in {table.name}"
            if loss.table in _READ_FROM_SOURCES and not runs[run_id].is_incomplete:
                unread = (s for s, file in runs[run_id].sidecars.items() if not file.stamp)
                sources = sorted(s for s in unread if (run_id, s) not in settings)
                if loss.table is not PARAMS or not sources:
                    continue
                what += f" from {', '.join(sources)}"
            lost.append(f"{names[run_id]}: {what} {loss.outcome}.")
    return sorted(lost)
