"""Reading and changing rows in several steps, which all end in one commit.

polars is imported only where rows are handled, since an ingest may find that there are none.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warehouse.store.catalog import Catalog
from warehouse.store.commit import Commit
from warehouse.store.ledger import LedgerRow
from warehouse.store.manifest import Manifest
from warehouse.store.parts import Part
from warehouse.store.schema import CATALOG, LEDGER, STORED_TABLES
from warehouse.tables import Table

if TYPE_CHECKING:
    import polars as pl

_MOST_WAITING_BYTES = 32 * 2**20


@dataclass
class Rows:
    """Rows to add, and the keys of stored rows to retire, by table."""

    added: dict[str, list[tuple[Any, ...]]] = field(default_factory=lambda: defaultdict(list))
    retired: dict[str, set[tuple[str, ...]]] = field(default_factory=lambda: defaultdict(set))

    def extend(self, more: Rows) -> None:
        for table, rows in more.added.items():
            self.added[table] += rows
        for table, keys in more.retired.items():
            self.retired[table] |= keys


class Transaction:
    """Hold `writing` throughout.

    A step reads and retires rows as they were when the last step ended, so it can retire a run's
    rows and add their successors in any order. Put a run in the catalog before adding its rows.
    """

    def __init__(self, commit: Commit, catalog: Catalog) -> None:
        self.root, self.commit, self.catalog = commit.root, commit, catalog
        self._retired: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        #: The rows of the ledger that the last step left in memory, by folder, and this step's.
        self.waiting: dict[str, LedgerRow] = {}
        self._will_wait: list[LedgerRow] = []
        self.end_step()

    @classmethod
    def begin(cls, root: Path, before: Manifest | None) -> Transaction:
        return cls(Commit(root, before), Catalog.read(root, before))

    def read(self, table: Table, owners: Collection[str] | None = None) -> pl.DataFrame:
        """All rows, or those of the runs or folders with these ids or paths."""
        import polars as pl

        from warehouse.store.frames import decode
        from warehouse.store.rewrite import parts_of

        parts, numbers = self._settled[table.name], self.catalog.numbers
        if owners is None:
            return decode(table, map(self.commit.read, parts))
        keys = [(owner,) for owner in owners if owner in numbers]
        is_wanted = pl.col(table.replaced_by[0]).is_in(list(owners))
        frames = [
            decode(table, [self.commit.read(part)]).filter(is_wanted)
            for part in parts_of(table, parts, keys, numbers)
        ]
        return pl.concat(frames) if frames else decode(table, [])

    def add(self, table: Table, frame: pl.DataFrame) -> None:
        self.apply(Rows(), {table.name: frame})

    def add_part(self, table: Table, part: Part, owners: Iterable[str]) -> None:
        """Take in a part that is already staged, and has rows of these runs or folders."""
        from warehouse.store.rewrite import holds_of

        holds = holds_of(table, owners, self.catalog.numbers)
        self.commit.add(table.name, replace(part, holds=holds))

    def let_wait(self, rows: Sequence[LedgerRow]) -> bool:
        """Add rows to the ledger that the next step will mostly replace, if there is room.

        They are written only if they outlast that step, and `read` does not give them until then.
        """
        size = sum(len(value) for row in rows for value in row)
        if has_room := size <= self._room_to_wait:
            self._will_wait += rows
            self._room_to_wait -= size
        return has_room

    def retire(self, table: Table, owners: Iterable[str]) -> None:
        self._retired[table.name].update((owner,) for owner in owners)

    def apply(self, rows: Rows, frames: Mapping[str, pl.DataFrame] | None = None) -> None:
        """`frames` has the rows to add to other tables. All are encoded side by side."""
        for name, keys in rows.retired.items():
            self._retired[name] |= keys
        if frames or any(rows.added.values()):
            from warehouse.store.frames import frame_of
            from warehouse.store.rewrite import add_rows

            added = {n: frame_of(STORED_TABLES[n], own) for n, own in rows.added.items() if own}
            add_rows(self.commit, {**(frames or {}), **added}, self.catalog.numbers)

    def end_step(self) -> None:
        replaced = {run_dir for (run_dir,) in self._retired[LEDGER.name]}
        outlasting = [row for run_dir, row in self.waiting.items() if run_dir not in replaced]
        self.apply(Rows({LEDGER.name: outlasting}))
        self.waiting, self._will_wait = {row[0]: row for row in self._will_wait}, []
        self._room_to_wait: int = _MOST_WAITING_BYTES
        if retired := {name: keys for name, keys in self._retired.items() if keys}:
            from warehouse.store.rewrite import retire

            retire(self.commit, self._settled, retired, self.catalog.numbers)
        self._retired.clear()
        self._settled: dict[str, list[Part]] = {
            name: list(parts) for name, parts in self.commit.tables.items()
        }

    def publish(self) -> Manifest:
        """Commit, unless there is a manifest and nothing would change."""
        folders, changed = self.catalog.folders, self.catalog.changed
        rows = sorted((folders[path] for path in changed & folders.keys()), key=lambda f: f.number)
        self.retire(CATALOG, changed)
        self.apply(Rows({CATALOG.name: list(rows)}))
        self.end_step()
        if self.commit.before and not self.commit.is_changed():
            return self.commit.before
        from warehouse.store.rewrite import compact

        compact(self.commit)
        return self.commit.publish()
