"""Parts never change: rows are retired, and small parts merged, by writing new ones."""

from collections.abc import Collection

import polars as pl

from warehouse.store.commit import Commit
from warehouse.store.frames import encode, frame_of
from warehouse.store.ledger import STORED_TABLES
from warehouse.store.manifest import Part
from warehouse.store.verify import damaged, read_part
from warehouse.tables import Table

# A grown run rewrites the part that holds it, so parts are merged only up to a modest size.
_FULL_BYTES = 2**20
_FULL_ROWS = 200_000
# Most parts that a large ingest writes are fuller than this, and are left alone.
_SMALL_SHARE = 1 / 16
_MAX_SMALL_PARTS = 4


def retire(commit: Commit, table: Table, keys: Collection[tuple[str, ...]]) -> None:
    """Take out the rows stored before this commit whose `replaced_by` columns are in `keys`."""
    parts = commit.before.tables.get(table.name, []) if commit.before else []
    if not keys or not parts:
        return
    on = list(table.replaced_by)
    unwanted = pl.DataFrame(list(keys), dict.fromkeys(on, pl.String), orient="row")
    try:
        holding = set(
            pl.scan_parquet(
                [commit.locate(part) for part in parts],
                glob=False,
                hive_partitioning=False,
                include_file_paths="part",
            )
            .filter(pl.col(on[0]).is_in(unwanted[on[0]].implode()))
            .join(unwanted.lazy(), on=on, how="semi")
            .select(pl.col("part").unique().str.extract("([^/]*)$"))
            .collect(engine="streaming")["part"]
        )
    except (pl.exceptions.PolarsError, FileNotFoundError) as error:
        raise damaged(commit.root, error) from None
    for part in parts:
        if commit.locate(part).name in holding:
            kept = _read(commit, part).join(unwanted, on=on, how="anti", maintain_order="left")
            commit.remove(table.name, part)
            if kept.height:
                commit.add(table.name, *encode(kept))


def compact(commit: Commit) -> None:
    """Merge small parts. A table with no rows keeps one empty part, so that its glob reads."""
    for name, table in STORED_TABLES.items():
        parts = commit.tables.setdefault(name, [])
        if not parts:
            commit.add(name, *encode(frame_of(table, [])))
        elif len(parts) > 1:
            parts[:] = [part for part in parts if part.rows]
        small = [part for part in parts if _fullness([part]) < _SMALL_SHARE]
        if len(small) <= _MAX_SMALL_PARTS:
            continue
        # They top up a part that has room, so that many small ingests end in full parts.
        roomy = [part for part in parts if _SMALL_SHARE <= _fullness([part]) < 1]
        groups: list[list[Part]] = [roomy[-1:]]
        for part in small:
            if _fullness(groups[-1]) >= 1:
                groups.append([])
            groups[-1].append(part)
        for group in (group for group in groups if len(group) > 1):
            merged = pl.concat([_read(commit, part) for part in group])
            for part in group:
                commit.remove(name, part)
            commit.add(name, *encode(merged))


def _fullness(parts: list[Part]) -> float:
    return max(sum(p.size for p in parts) / _FULL_BYTES, sum(p.rows for p in parts) / _FULL_ROWS)


def _read(commit: Commit, part: Part) -> pl.DataFrame:
    return pl.read_parquet(read_part(commit.root, part, commit.locate(part)))
