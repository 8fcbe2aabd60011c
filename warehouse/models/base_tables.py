"""Bringing the store's tables into the draft: all their rows, or those of the runs that changed."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from duckdb import DuckDBPyConnection

from warehouse.engine import identifier, literal
from warehouse.models.descriptions import comments
from warehouse.models.draft import Draft
from warehouse.models.model import BUILT_FOLDERS, PROVIDED, RUNNER_TABLES, STAGING
from warehouse.models.steps import side_by_side
from warehouse.store.catalog import Catalog, StoredFolder
from warehouse.store.format_1 import top_folders
from warehouse.store.manifest import Manifest, holding
from warehouse.store.parts import Part
from warehouse.store.schema import CATALOG
from warehouse.store.source import select_from
from warehouse.tables import BASE_TABLES, INGESTED_TABLES, LABELS, LOG_FILES, REJECTS, Table

#: The runs whose rows differ from those of the last build, in any table.
CHANGED = "scratch.changed_runs"
# Those of them that lie, or lay, in a folder whose revision differs.
_REVISED = "scratch.revised_runs"
_CATALOG = "scratch.catalog"
_BUILT = f"{STAGING}.{BUILT_FOLDERS.name}"
# No folder's revision tells when these change. They are small, and are loaded whole when they do.
_UNREVISED = (LABELS, LOG_FILES, REJECTS)


def unrevised_parts(manifest: Manifest) -> dict[str, list[str]]:
    """For a build to record, so that the next can tell whether these tables have changed."""
    return {table.name: [part.path for part in manifest.parts(table.name)] for table in _UNREVISED}


@dataclass(frozen=True)
class BaseTables:
    draft: Draft
    manifest: Manifest
    #: What `unrevised_parts` gave at the last build.
    built_parts: Mapping[str, list[str]]
    #: The numbers of the runs to load again, once `find_changes` has found them.
    _numbers: list[int] = field(default_factory=list)

    def find_changes(self) -> int:
        """List in `CHANGED` the runs that differ from the last build, and count them."""
        engine = self.draft.engine
        engine.execute(f"create table {_CATALOG} as {self._rows(CATALOG)}")
        differing = f"""(
            select run_dir from (from {_BUILT} union all select run_dir, revision from {_CATALOG})
            group by run_dir, revision having count(*) = 1
        )"""
        revised = f"{_CATALOG} semi join {differing} using (run_dir)"
        folders = map(StoredFolder._make, engine.sql(f"from {revised}").fetchall())
        self._numbers.extend(run.number for run in Catalog(folders).runs())
        engine.execute(f"""
            create table {_REVISED} as
            select run_id from runs semi join {differing} using (run_dir)
            union
            select unnest(string_split(run_ids, ' ')) from {revised} where run_ids != '';
            create table {CHANGED} as from {_REVISED}
        """)
        if LABELS in self._changed_whole():
            stored = f"({self._rows(LABELS)})"
            engine.execute(f"""
                insert into {CHANGED}
                select run_id
                from ((from labels except {stored}) union ({stored} except from labels))
                except from {_REVISED}
            """)
        return int(engine.sql(f"select count(*) from {CHANGED}").fetchall()[0][0])

    @contextmanager
    def loading_all(self) -> Iterator[None]:
        """Start an empty file and fill its tables, while the caller does something else."""
        self.draft.start(is_empty=True)
        self.draft.engine.execute(";".join(_definitions()))
        with side_by_side(self.draft.engine) as steps:
            for name, table in BASE_TABLES.items():
                steps.add(name, partial(self._load, table, None, ""))
            steps.sql(
                _BUILT,
                f"insert into {_BUILT} select run_dir, revision from ({self._rows(CATALOG)})",
            )
            yield
        if self.manifest.format_version == 1:
            _fill_top_folders(self.draft.engine)
        self.draft.flush_ahead()

    @contextmanager
    def loading_changes(self, *, is_stale: bool) -> Iterator[None]:
        """Start a copy of the last file and, if it is stale, replace what `find_changes` found."""
        self.draft.start(is_empty=False)
        if not is_stale:
            yield
            return
        with side_by_side(self.draft.engine) as steps:
            for table in INGESTED_TABLES:
                parts = holding(self.manifest.parts(table.name), self._numbers)
                where = f"where run_id in (from {_REVISED})"
                steps.add(table.name, partial(self._load, table, parts, where))
            for table in self._changed_whole():
                steps.add(table.name, partial(self._load, table, None, ""))
            revisions = f"select run_dir, revision from {_CATALOG}"
            steps.sql(_BUILT, f"delete from {_BUILT}; insert into {_BUILT} {revisions}")
            yield

    def _changed_whole(self) -> list[Table]:
        parts = unrevised_parts(self.manifest)
        return [table for table in _UNREVISED if parts[table.name] != self.built_parts[table.name]]

    def _load(
        self, table: Table, parts: list[Part] | None, where: str, engine: DuckDBPyConnection
    ) -> None:
        """Replace the rows that meet the condition with those in these parts, or in all."""
        rows = f"from ({self._rows(table, parts)}) {where}"
        engine.execute(f"delete from {table.name} {where}; insert into {table.name} {rows}")

    def _rows(self, table: Table, parts: list[Part] | None = None) -> str:
        return select_from(self.draft.root, self.manifest, table, parts)


def _fill_top_folders(engine: DuckDBPyConnection) -> None:
    """Give the runs of format 1 the values that its migration will store."""
    tops = top_folders(engine.sql("select run_id, run_name, run_dir from runs").fetchall())
    if rows := ", ".join(f"({literal(run_id)}, {literal(top)})" for run_id, top in tops.items()):
        engine.execute(f"""
            update runs set top_folder = found.top
            from (values {rows}) as found(id, top) where run_id = found.id
        """)


def _definitions() -> Iterator[str]:
    for name, table in (BASE_TABLES | RUNNER_TABLES).items():
        relation = identifier(PROVIDED[name], name)
        columns = [f"{identifier(column)} {type}" for column, (type, _) in table.columns.items()]
        yield f"create table {relation} ({', '.join(columns)})"
        described = {column: text for column, (_, text) in table.columns.items()}
        yield from comments("table", relation, table.description, described)
