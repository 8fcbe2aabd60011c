"""Bringing the store's tables into the draft: all their rows, or those of the runs that changed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import duckdb

from warehouse.engine import identifier, parquet_source
from warehouse.models.descriptions import comments
from warehouse.models.draft import Draft
from warehouse.models.model import BUILT_FOLDERS, PROVIDED, RUNNER_TABLES, STAGING
from warehouse.models.steps import side_by_side
from warehouse.store.ledger import LEDGER
from warehouse.store.manifest import Manifest
from warehouse.store.verify import damaged, verify
from warehouse.tables import BASE_TABLES, REJECTS, RUNS

#: The runs whose rows differ from those of the last build.
CHANGED = "scratch.changed_runs"
_BUILT = f"{STAGING}.{BUILT_FOLDERS.name}"


@dataclass(frozen=True)
class BaseTables:
    draft: Draft
    manifest: Manifest

    def find_changes(self) -> int:
        """List in `CHANGED` the runs of the folders that differ from the last build; count them."""
        with self._reading_parts():
            [(runs,)] = self.draft.engine.execute(f"""
                create table {CHANGED} as
                with differing as materialized (
                    select run_dir from (from {_BUILT} union all {self._revisions()})
                    group by run_dir, revision having count(*) = 1
                )
                select run_id from runs semi join differing using (run_dir)
                union
                select run_id from {self._parts(RUNS.name)} semi join differing using (run_dir)
            """).fetchall()
        return int(runs)

    @contextmanager
    def loading_all(self) -> Iterator[None]:
        """Start an empty file and fill its tables, while the caller does something else."""
        self.draft.start(is_empty=True)
        self.draft.engine.execute(";".join(_definitions()))
        with self._reading_parts(), side_by_side(self.draft.engine) as steps:
            for name in BASE_TABLES:
                steps.sql(name, f"insert into {name} by name from {self._parts(name)}")
            steps.sql(_BUILT, f"insert into {_BUILT} {self._revisions()}")
            yield
        self.draft.flush_ahead()

    @contextmanager
    def loading_changes(self, *, is_stale: bool) -> Iterator[None]:
        """The same from a copy of the last file. If that is stale, `find_changes` comes first."""
        self.draft.start(is_empty=False)
        if not is_stale:
            yield
            return
        with self._reading_parts(), side_by_side(self.draft.engine) as steps:
            for name in BASE_TABLES:
                rows = "" if name == REJECTS.name else f"where run_id in (from {CHANGED})"
                insert = f"insert into {name} by name from {self._parts(name)} {rows}"
                steps.sql(name, f"delete from {name} {rows}; {insert}")
            steps.sql(_BUILT, f"delete from {_BUILT}; insert into {_BUILT} {self._revisions()}")
            yield

    def _revisions(self) -> str:
        return f"select run_dir, revision from {self._parts(LEDGER.name)}"

    def _parts(self, table: str) -> str:
        return parquet_source(self.manifest.files(self.draft.root, table))

    @contextmanager
    def _reading_parts(self) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            if verify(self.draft.root, self.manifest).problems:
                raise damaged(self.draft.root, error) from None
            raise


def _definitions() -> Iterator[str]:
    for name, table in (BASE_TABLES | RUNNER_TABLES).items():
        relation = identifier(PROVIDED[name], name)
        columns = [f"{identifier(column)} {type}" for column, (type, _) in table.columns.items()]
        yield f"create table {relation} ({', '.join(columns)})"
        described = {column: text for column, (_, text) in table.columns.items()}
        yield from comments("table", relation, table.description, described)
