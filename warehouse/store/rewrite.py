"""Parts never change: rows are added and retired, and small parts merged, by writing new ones."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import polars as pl

from warehouse.store.commit import Commit, stage
from warehouse.store.frames import count_each, decode, encode, frame_of
from warehouse.store.manifest import holding
from warehouse.store.parts import Part
from warehouse.store.ranges import as_ranges, numbers_in
from warehouse.store.schema import STORED_TABLES
from warehouse.tables import Table

# A grown run rewrites the part that holds it, so parts are merged only up to a modest size.
_FULL_BYTES = 2**20
_FULL_ROWS = 200_000
# Most parts that a large ingest writes are fuller than this, and are left alone.
_SMALL_SHARE = 1 / 16
_MAX_SMALL_PARTS = 4
# The rows of `runs` and of the catalog are wide, so their parts are cut by the number of owners.
_OWNERS_A_PART = 2_000
# polars spreads the work on one small part poorly over the cores.
_AT_ONCE = 3

#: The first values of a table's `replaced_by` columns: all of them, or the owner alone.
Key = tuple[str, ...]


def holds_of(table: Table, owners: Iterable[str], numbers: Mapping[str, int] | None) -> str | None:
    """What a part with rows of these runs or folders records as its `holds`."""
    if numbers is None or table.owner is None:
        return None
    return as_ranges(numbers[owner] for owner in owners)


def add_rows(
    commit: Commit, frames: Mapping[str, pl.DataFrame], numbers: Mapping[str, int] | None
) -> None:
    """Write rows, given by the name of their table, as new parts."""
    tables = [STORED_TABLES[name] for name in frames]
    pieces = [(table, *piece) for table in tables for piece in _pieces(table, frames[table.name])]

    def written(table: Table, frame: pl.DataFrame, owners: list[str]) -> tuple[str, Part]:
        return table.name, staged(commit, table, frame, holds_of(table, owners, numbers))

    with ThreadPoolExecutor(_AT_ONCE) as threads:
        for name, part in threads.map(lambda piece: written(*piece), pieces):
            commit.add(name, part)


def _pieces(table: Table, frame: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, list[str]]]:
    """The rows in pieces of a modest size, each with all the given rows of its owners."""
    owner = table.replaced_by[0]
    groups: list[list[str]] = []
    rows = 0
    for name, count in count_each(frame[owner]).items():
        if not groups or rows >= _FULL_ROWS or len(groups[-1]) >= _OWNERS_A_PART:
            groups.append([])
            rows = 0
        groups[-1].append(name)
        rows += count
    for owners in groups:
        yield frame if len(groups) == 1 else frame.filter(pl.col(owner).is_in(owners)), owners


def staged(commit: Commit, table: Table, frame: pl.DataFrame, holds: str | None) -> Part:
    return replace(stage(commit.root, table.name, *encode(table, frame)), holds=holds)


def retire(
    commit: Commit,
    among: Mapping[str, list[Part]],
    retired: Mapping[str, Collection[Key]],
    numbers: Mapping[str, int],
) -> None:
    """Take the rows with the given keys out of these parts. No other runs' parts are opened."""
    keys = {name: _by_length(STORED_TABLES[name], retired[name]) for name in retired}
    retired_whole = {
        name: {numbers.get(key[0]) for key in retired[name] if len(key) == 1} for name in retired
    }

    def without_keys(name: str, part: Part) -> list[Part]:
        table, data = STORED_TABLES[name], commit.read(part)
        if part.holds and numbers_in(part.holds) <= retired_whole[name]:
            return []
        kept = decode(table, [data])
        for frame in keys[name]:
            kept = kept.join(frame, frame.columns, "anti", maintain_order="left")
        if kept.height in (0, part.rows):
            return [part] if kept.height else []
        if part.holds is None:
            return [staged(commit, table, kept, None)]
        owners = {key[0] for key in retired[name]} - set(kept[table.replaced_by[0]].unique())
        left = numbers_in(part.holds) - {numbers[owner] for owner in owners}
        return [staged(commit, table, kept, as_ranges(left))]

    found = [
        (name, part)
        for name in retired
        for part in parts_of(STORED_TABLES[name], among[name], retired[name], numbers)
        if part.rows
    ]
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        rewritten = threads.map(lambda held: without_keys(*held), found)
        for (name, part), parts in zip(found, rewritten, strict=True):
            if parts != [part]:
                commit.remove(name, part)
                for new in parts:
                    commit.add(name, new)


def parts_of(
    table: Table, parts: list[Part], keys: Iterable[Key], numbers: Mapping[str, int]
) -> list[Part]:
    """Those of the parts that may have rows with these keys."""
    return holding(parts, {numbers[key[0]] for key in keys}) if table.owner else parts


def _by_length(table: Table, keys: Collection[Key]) -> list[pl.DataFrame]:
    return [
        pl.DataFrame(
            [key for key in keys if len(key) == length],
            dict.fromkeys(table.replaced_by[:length], pl.String),
            orient="row",
        )
        for length in set(map(len, keys))
    ]


def compact(commit: Commit) -> None:
    """Merge small parts. A table with no rows keeps one empty part, so that its glob reads."""
    for name, table in STORED_TABLES.items():
        parts = commit.tables[name]
        parts[:] = [part for part in parts if part.rows] or parts[:1]
        if not parts:
            commit.add(name, staged(commit, table, frame_of(table, []), holds_of(table, [], {})))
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
            _merge(commit, table, group)


def _merge(commit: Commit, table: Table, parts: list[Part]) -> None:
    ranges = [part.holds for part in parts if part.holds is not None]
    holds = as_ranges(numbers_in(",".join(ranges))) if len(ranges) == len(parts) else None
    merged = staged(commit, table, decode(table, map(commit.read, parts)), holds)
    for part in parts:
        commit.remove(table.name, part)
    commit.add(table.name, merged)


def _fullness(parts: list[Part]) -> float:
    return max(sum(p.size for p in parts) / _FULL_BYTES, sum(p.rows for p in parts) / _FULL_ROWS)
