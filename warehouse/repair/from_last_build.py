"""Copying rows back from `warehouse.duckdb`, which holds every base table as it was last built."""

from contextlib import suppress
from typing import NamedTuple

import duckdb
import polars as pl

from warehouse.database import Held, build_info, open_database
from warehouse.repair.catalog_from_ledger import keys_in
from warehouse.repair.manifest_from_parts import UNKNOWN_COMMIT
from warehouse.store.commit import Commit
from warehouse.store.manifest import Manifest
from warehouse.store.migrate.manifests import checks_its_parts
from warehouse.store.migrate.parts import with_present_columns
from warehouse.store.rewrite import add_rows
from warehouse.tables import BASE_TABLES, RUNS, Table


class Copied(NamedTuple):
    #: For each table that could be read, the runs whose rows were copied.
    run_ids: dict[str, set[str]]
    #: The rows are known to be the ones that were stored.
    is_trusted: bool = False


def copy_missing_rows(commit: Commit, manifest: Manifest, tables: list[Table]) -> Copied:
    """A database that is known to be behind the manifest gives nothing."""
    try:
        engine = open_database(commit.root)
    except Held:
        engine = None
    if engine is None:
        return Copied({})
    with engine:
        info = build_info(engine, "commit", "layout")
        is_current = info.get("commit") == manifest.commit
        if not is_current and manifest.commit != UNKNOWN_COMMIT:
            return Copied({})
        run_ids = {}
        usable = BASE_TABLES.keys() - (set() if is_current else {RUNS.name})
        for table in (table for table in tables if table.name in usable):
            with suppress(duckdb.Error, pl.exceptions.PolarsError):
                rows = with_present_columns(table, pl.DataFrame(engine.sql(f"from {table.name}")))
                stored = keys_in(commit, table)
                rows = rows.join(stored, table.replaced_by, "anti", maintain_order="left")
                # A build of unknown age may hold runs that were forgotten since.
                if table.owner and not is_current:
                    rows = rows.join(keys_in(commit, RUNS), "run_id", "semi", maintain_order="left")
                add_rows(commit, {table.name: rows}, None)
                run_ids[table.name] = set(rows.to_series().unique())
    return Copied(run_ids, is_trusted=is_current and checks_its_parts(info))
