"""The store's own table: what ingest must remember of each run folder."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from warehouse.engine import connect, parquet_source
from warehouse.store.manifest import Manifest, Part
from warehouse.store.verify import damaged, read_part
from warehouse.tables import BASE_TABLES, Table

LEDGER = Table(
    "ledger",
    "One row per run folder.",
    ("run_dir",),
    {
        "run_dir": ("VARCHAR", "The run folder."),
        "revision": ("VARCHAR", "New whenever any row that comes from the folder changes."),
        "signature": ("VARCHAR", "Digest of the listing that the folder was last ingested from."),
        "tally": (
            "VARCHAR",
            "JSON: what that ingest counted, to be told again if nothing changes.",
        ),
        "named": ("VARCHAR", "JSON: files that are states only because the user named them."),
        "record": ("VARCHAR", "JSON: the folder's files, runs and snapshots."),
        "histories": ("BLOB", "For each run, a digest of each entry, then the step of each."),
    },
)
STORED_TABLES = {**BASE_TABLES, LEDGER.name: LEDGER}


def _light_columns(root: Path, parts: list[Part]) -> list[tuple[str, str, str, str, int]]:
    """Read with DuckDB, since an ingest that finds nothing new needs no polars."""
    if not parts:
        return []
    import duckdb

    source = parquet_source(root / part.path for part in parts)
    try:
        with connect() as engine:
            sql = f"select run_dir, signature, tally, named, file_index from {source}"
            return engine.sql(sql).fetchall()
    except duckdb.Error as error:
        raise damaged(root, error) from None


@dataclass(frozen=True)
class LedgerIndex:
    """The light columns of the ledger, which are enough to pass over unchanged folders."""

    signatures: dict[str, str]
    tallies: dict[str, str]
    named: set[str]
    _root: Path
    _part_of: dict[str, Part]

    @classmethod
    def read(cls, root: Path, manifest: Manifest | None) -> "LedgerIndex":
        index = cls({}, {}, set(), root, {})
        parts = manifest.tables.get(LEDGER.name, []) if manifest else []
        for run_dir, signature, tally, named, part in _light_columns(root, parts):
            index.signatures[run_dir] = signature
            index.tallies[run_dir] = tally
            index._part_of[run_dir] = parts[part]
            if named != "[]":
                index.named.update(json.loads(named))
        return index

    def records(self, run_dirs: Iterable[str]) -> dict[str, tuple[str, bytes]]:
        """The record and histories of those folders that are stored."""
        by_part = defaultdict(list)
        for run_dir in run_dirs:
            if run_dir in self._part_of:
                by_part[self._part_of[run_dir]].append(run_dir)
        if not by_part:
            return {}
        import polars as pl

        return {
            run_dir: (record, histories)
            for part, wanted in by_part.items()
            for run_dir, record, histories in pl.read_parquet(read_part(self._root, part))
            .filter(pl.col("run_dir").is_in(wanted))
            .select("run_dir", "record", "histories")
            .iter_rows()
        }
