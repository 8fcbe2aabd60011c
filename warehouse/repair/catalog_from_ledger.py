"""Making the catalog, and each part's ranges of runs, anew from the ledger and `runs`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from warehouse.runs.identity.names import Naming
from warehouse.runs.record import UNSETTLED, Record
from warehouse.sources.presence import Mounts
from warehouse.store.catalog import Catalog, Run, as_text, now
from warehouse.store.commit import Commit
from warehouse.store.frames import decode
from warehouse.store.ledger import whole_rows
from warehouse.store.rewrite import holds_of
from warehouse.store.schema import CATALOG, LEDGER, STORED_TABLES
from warehouse.store.transaction import Transaction
from warehouse.tables import RUNS, Table


def recatalog(commit: Commit, known: Catalog) -> Transaction:
    """`known` is what is left of the last catalog. The next ingest looks into every folder."""
    commit.tables[CATALOG.name] = []
    catalog, mounts = Catalog(), Mounts()
    known_runs = {run.run_id: run for run in known.runs()}
    run_rows = {row["run_id"]: row for row in read_all(commit, RUNS).iter_rows(named=True)}
    for run_dir, record in all_records(commit):
        runs = [
            (known_runs.get(run_id) or _from_row(run_id, run_dir, run_rows.get(run_id)))._replace(
                number=catalog.new_run_number(), run_dir=run_dir
            )
            for run_id in record.runs()
        ]
        old = known.folders.get(run_dir)
        catalog.put(
            run_dir,
            runs,
            record.summary(run_dir),
            revise=True,
            signature=UNSETTLED,
            mount=(old and old.mount) or mounts.mount_of(run_dir),
        )
    for name, table in STORED_TABLES.items():
        for index, part in enumerate(commit.tables[name]):
            owners = pl.read_parquet(commit.read(part), columns=[0]).to_series()
            holds = holds_of(table, owners.unique(), catalog.numbers)
            commit.tables[name][index] = replace(part, rows=len(owners), holds=holds)
    return Transaction(commit, catalog)


def read_all(commit: Commit, table: Table) -> pl.DataFrame:
    return decode(table, map(commit.read, commit.tables[table.name]))


def keys_in(commit: Commit, table: Table) -> pl.DataFrame:
    """The distinct values that a table has in its `replaced_by` columns."""
    frames = (decode(table, [commit.read(part)]) for part in commit.tables[table.name])
    keys = [frame.select(table.replaced_by).unique() for frame in frames]
    return pl.concat([decode(table, []).select(table.replaced_by), *keys]).unique()


def all_records(commit: Commit) -> Iterator[tuple[str, Record]]:
    for part in commit.tables[LEDGER.name]:
        for row in whole_rows(decode(LEDGER, [commit.read(part)]).iter_rows()):
            yield row[0], Record.load(*row[1:])


def _from_row(run_id: str, run_dir: str, row: dict[str, Any] | None) -> Run:
    """A forgotten run has no row, and gets a name when it is restored."""
    if row is None:
        return Run(run_id, 0, "", "", now(), now(), None, run_dir)
    top = row["top_folder"] or Naming(run_dir, 0).top_folder
    return Run(
        run_id, 0, row["run_name"], top, as_text(row["first_ingested_at"]), None, None, run_dir
    )
