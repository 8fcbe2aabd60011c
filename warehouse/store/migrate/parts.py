"""Writing old parts again, with the present columns and without their secrets."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from warehouse.parse.settings import Setting
from warehouse.runs.evidence.settings import LASTING, LastingSettings, lasting
from warehouse.secrets import masked_name
from warehouse.store.commit import Commit
from warehouse.store.frames import FORMAT_KEY, conformed, frame_of, schema_of
from warehouse.store.manifest import FORMAT_VERSION, Manifest
from warehouse.store.migrate.manifests import OLD_TABLES, is_old
from warehouse.store.migrate.rows import RunFacts, migrated_catalog_row, migrated_ledger_row
from warehouse.store.migrate.top_folders import top_folders
from warehouse.store.rewrite import add_rows, staged
from warehouse.store.schema import CATALOG, LEDGER, STORED_TABLES, folder_of, types_of
from warehouse.tables import FROM_STATE, LABELS, LOG_FILES, PARAMS, RUNS, Table

#: The tables that gained `source` when logs other than states were first read.
_ONCE_ONLY_FROM_STATES = ("runs", "train_logs", "train_metrics", "evals", "summaries")


def is_old_part(data: bytes) -> bool:
    """Since format 3, a part names its format. So no part is ever migrated twice."""
    return FORMAT_KEY not in pl.read_parquet_metadata(data)


def format_of_parts(root: Path, readable_parts: Iterable[bytes]) -> int:
    """The format of a warehouse that has lost its manifest."""
    if not any(map(is_old_part, readable_parts)):
        return FORMAT_VERSION
    return 2 if any((root / folder_of(t)).exists() for t in OLD_TABLES[2] - OLD_TABLES[1]) else 1


def rewrite_parts(commit: Commit, manifest: Manifest) -> None:
    """Replace each part that is old or lacks a column. Encoding a part masks its secrets."""
    if manifest.format_version == 1:
        _rewrite_runs_together(commit)
    facts = _run_facts(commit) if is_old(manifest) else None
    for name, table in STORED_TABLES.items():
        if manifest.columns.get(name) == types_of(table) and not is_old(manifest):
            continue
        for part in list(commit.tables[name]):
            data = commit.read(part)
            if is_old(manifest) and is_old_part(data):
                rows = migrated_rows(table, pl.read_parquet(data), facts)
                rows = with_present_columns(table, rows)
            elif pl.Schema(pl.read_parquet_schema(data)) != schema_of(table):
                rows = conformed(table, pl.read_parquet(data))
            else:
                continue
            commit.remove(name, part)
            commit.add(name, staged(commit, table, rows, part.holds))


def migrated_rows(table: Table, rows: pl.DataFrame, facts: RunFacts | None = None) -> pl.DataFrame:
    """Old rows in the present format. Those of most tables stay as they are."""
    if table is LEDGER:
        migrated = [
            migrated_ledger_row(row, facts or RunFacts()) for row in rows.iter_rows(named=True)
        ]
    elif table is CATALOG:
        migrated = list(map(migrated_catalog_row, rows.iter_rows(named=True)))
    elif table is LOG_FILES:
        # The next ingest reads these files, or passes them over. A named one is still a reject.
        return rows.filter(pl.col("status") != "unsupported")
    else:
        return rows
    return frame_of(table, [[row.get(column) for column in table.columns] for row in migrated])


def with_present_columns(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """The rows in the table's columns, with the values that an old format left unsaid.

    Give all the rows of `runs` at once, since a run's `top_folder` depends on the other runs.
    """
    if table.name in _ONCE_ONLY_FROM_STATES and "source" not in rows:
        rows = rows.with_columns(source=pl.lit(FROM_STATE))
    if table is RUNS and "top_folder" not in rows:
        tops = top_folders(rows.select("run_id", "run_name", "run_dir").rows())
        rows = rows.with_columns(top_folder=pl.col("run_id").replace(tops))
    return conformed(table, rows)


def _run_facts(commit: Commit) -> RunFacts:
    settings: dict[str, LastingSettings] = defaultdict(dict)
    for part in commit.tables[PARAMS.name]:
        rows = pl.read_parquet(commit.read(part)).filter(pl.col("name").is_in(list(LASTING)))
        for run_id, *setting in rows.select("run_id", *Setting._fields).iter_rows():
            settings[run_id] |= lasting([Setting(*setting)])
    names = defaultdict(list)
    for part in commit.tables[LABELS.name]:
        for run_id, name in pl.read_parquet(commit.read(part)).select("run_id", "name").iter_rows():
            names[run_id].append(masked_name(name))
    return RunFacts(settings, names)


def _rewrite_runs_together(commit: Commit) -> None:
    if frames := [pl.read_parquet(commit.read(part)) for part in commit.tables[RUNS.name]]:
        commit.tables[RUNS.name] = []
        add_rows(
            commit, {RUNS.name: with_present_columns(RUNS, pl.concat(frames, how="diagonal"))}, None
        )
