"""Parts never change: rows are retired, and small parts merged, by writing new ones."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from warehouse.store.commit import Commit
from warehouse.store.frames import Encoded, encode, frame_of
from warehouse.store.ledger import STORED_TABLES
from warehouse.store.manifest import Part
from warehouse.store.verify import damaged, read_part

# A grown run rewrites the part that holds it, so parts are merged only up to a modest size.
_FULL_BYTES = 2**20
_FULL_ROWS = 200_000
# Most parts that a large ingest writes are fuller than this, and are left alone.
_SMALL_SHARE = 1 / 16
_MAX_SMALL_PARTS = 4
# polars spreads the work on one small part poorly over the cores.
_AT_ONCE = 3


def retire(commit: Commit, retired: Mapping[str, Collection[tuple[str, ...]]]) -> None:
    """Take out each table's stored rows whose `replaced_by` columns are among its given keys."""
    stored = commit.before.tables if commit.before else {}
    unwanted = {
        name: pl.DataFrame(
            list(keys), dict.fromkeys(STORED_TABLES[name].replaced_by, pl.String), orient="row"
        )
        for name, keys in retired.items()
        if keys and stored.get(name)
    }

    def search(name: str) -> list[tuple[str, Part]]:
        return [(name, part) for part in _holding(commit, stored[name], unwanted[name][:, 0])]

    def rewrite(name: str, part: Part) -> Encoded:
        keys = unwanted[name]
        return encode(_read(commit, part).join(keys, keys.columns, "anti", maintain_order="left"))

    with ThreadPoolExecutor(_AT_ONCE) as threads:
        found = [held for more in threads.map(search, unwanted) for held in more]
        rewritten = threads.map(lambda held: rewrite(*held), found)
        for (name, part), kept in zip(found, rewritten, strict=True):
            if kept.rows < part.rows:
                commit.remove(name, part)
            if 0 < kept.rows < part.rows:
                commit.add(name, *kept)


def _holding(commit: Commit, parts: list[Part], values: pl.Series) -> list[Part]:
    """The parts that have any of these values in the column of that name."""
    files = [commit.locate(part) for part in parts]
    try:
        names = set(
            pl.scan_parquet(files, glob=False, hive_partitioning=False, include_file_paths="part")
            .filter(pl.col(values.name).is_in(values.implode()))
            .select(pl.col("part").unique().str.extract("([^/]*)$"))
            .collect(engine="streaming")["part"]
        )
    except (pl.exceptions.PolarsError, FileNotFoundError) as error:
        raise damaged(commit.root, error) from None
    return [part for part, file in zip(parts, files, strict=True) if file.name in names]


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
            merged = _read(commit, *group)
            for part in group:
                commit.remove(name, part)
            commit.add(name, *encode(merged))


def _fullness(parts: list[Part]) -> float:
    return max(sum(p.size for p in parts) / _FULL_BYTES, sum(p.rows for p in parts) / _FULL_ROWS)


def _read(commit: Commit, *parts: Part) -> pl.DataFrame:
    return pl.read_parquet([read_part(commit.root, part, commit.locate(part)) for part in parts])
