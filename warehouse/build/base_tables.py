"""Bringing the store's tables into the draft: all their rows, or those of the runs that changed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from duckdb import DuckDBPyConnection

from warehouse.build.draft import Draft
from warehouse.build.model import BUILT_FOLDERS, STAGING
from warehouse.build.parallel import Tasks
from warehouse.engine import literal
from warehouse.store.catalog import Catalog, StoredFolder
from warehouse.store.manifest import Manifest, holding
from warehouse.store.parts import Part
from warehouse.store.schema import CATALOG
from warehouse.store.source import select_from
from warehouse.tables import (
    BASE_TABLES,
    INGESTED_TABLES,
    LABELS,
    LOG_FILES,
    REJECTS,
    RESULTS,
    SAVED_MODELS,
    Table,
)

#: A table of the runs whose rows differ from those of the last build, in any table.
CHANGED = "scratch.changed_runs"
# A table of the runs whose files changed. It leaves out those with only new labels or results.
_REVISED = "scratch.revised_runs"
# An ingest gives a folder a new revision when it changes any row of the folder's runs. This table
# holds the folders that are new or gone, or whose revision is not the one that was last built.
_DIFFERING = "scratch.differing_folders"
_BUILT = f"{STAGING}.{BUILT_FOLDERS.name}"
# Revisions do not cover these tables. They are small, so any change loads them whole.
_UNREVISED = (LABELS, RESULTS, LOG_FILES, REJECTS)


def unrevised_parts(manifest: Manifest) -> dict[str, list[str]]:
    """The parts of the tables that have no revisions. A build reloads one whose parts differ."""
    return {table.name: [part.path for part in manifest.parts(table.name)] for table in _UNREVISED}


@dataclass(frozen=True)
class BaseTables:
    draft: Draft
    manifest: Manifest
    #: The parts that held the tables without revisions at the last build.
    built_parts: Mapping[str, list[str]]
    #: The catalog's numbers of the runs to load again, which tell the parts that hold them.
    _numbers: list[int] = field(default_factory=list)
    #: The catalog's numbers of the folders that those runs lie in.
    _folder_numbers: list[int] = field(default_factory=list)

    def find_changes(self) -> int:
        """List in `CHANGED` the runs that differ from the last build, and count them."""
        engine, catalog = self.draft.engine, f"({self._rows(CATALOG)})"
        engine.execute(f"""
            create table {_DIFFERING} as
            select run_dir, stored.revision
            from {catalog} as stored full join {_BUILT} as built using (run_dir)
            where stored.revision is distinct from built.revision
        """)
        revised = engine.sql(f"from {catalog} semi join {_DIFFERING} using (run_dir)").fetchall()
        folders = list(map(StoredFolder._make, revised))
        runs = list(Catalog(folders).runs())
        self._folder_numbers.extend(folder.number for folder in folders)
        self._numbers.extend(run.number for run in runs)
        engine.execute(f"""
            create table {_REVISED} as
            select run_id from runs semi join {_DIFFERING} using (run_dir)
            union
            from unnest(string_split({literal(" ".join(run.run_id for run in runs) or None)}, ' '));
            create table {CHANGED} as from {_REVISED}
        """)
        # The model of a tracker's run lies in another folder than the run does.
        models = self._rows(SAVED_MODELS, self._parts_with_changed_models())
        engine.execute(f"""
            insert into {CHANGED}
            select run_id from (from saved_models union all {models})
            semi join {_DIFFERING} using (run_dir)
            where run_id is not null
            except from {CHANGED}
        """)
        for table in (table for table in self._changed_whole() if table in (LABELS, RESULTS)):
            stored, built = f"({self._rows(table)})", f"from {table.name}"
            engine.execute(f"""
                insert into {CHANGED}
                select run_id from (({built} except {stored}) union ({stored} except {built}))
                where run_id is not null
                except from {CHANGED}
            """)
        return int(engine.sql(f"select count(*) from {CHANGED}").fetchall()[0][0])

    def load_all(self, tasks: Tasks) -> None:
        """Add a task for each empty table, under its name, that fills it."""
        for name, table in BASE_TABLES.items():
            tasks.add(name, partial(self._load, table, None, None))
        revisions = f"select run_dir, revision from ({self._rows(CATALOG)})"
        tasks.sql(_BUILT, f"insert into {_BUILT} {revisions}")

    def load_changes(self, tasks: Tasks) -> None:
        """Add a task for each table, under its name, that replaces what `find_changes` found."""
        for table in INGESTED_TABLES:
            parts = holding(self.manifest.parts(table.name), self._numbers)
            replaced = f"run_id in (from {_REVISED})"
            tasks.add(table.name, partial(self._load, table, parts, replaced))
        parts = self._parts_with_changed_models()
        replaced = f"run_dir in (select run_dir from {_DIFFERING})"
        tasks.add(SAVED_MODELS.name, partial(self._load, SAVED_MODELS, parts, replaced))
        for table in self._changed_whole():
            tasks.add(table.name, partial(self._load, table, None, "true"))
        tasks.sql(
            _BUILT,
            f"delete from {_BUILT} where {replaced};"
            f"insert into {_BUILT} from {_DIFFERING} where revision is not null",
        )

    def _parts_with_changed_models(self) -> list[Part]:
        return holding(self.manifest.parts(SAVED_MODELS.name), self._folder_numbers)

    def _changed_whole(self) -> list[Table]:
        parts = unrevised_parts(self.manifest)
        return [table for table in _UNREVISED if parts[table.name] != self.built_parts[table.name]]

    def _load(
        self,
        table: Table,
        parts: list[Part] | None,
        replaced: str | None,
        engine: DuckDBPyConnection,
    ) -> None:
        """Add the rows in these parts, or in all. `replaced` is a condition for those to renew."""
        rows = self._rows(table, parts)
        if replaced:
            engine.execute(f"delete from {table.name} where {replaced}")
            rows = f"from ({rows}) where {replaced}"
        engine.execute(f"insert into {table.name} {rows}")

    def _rows(self, table: Table, parts: list[Part] | None = None) -> str:
        return select_from(self.draft.root, self.manifest, table, parts)
