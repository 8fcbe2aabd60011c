"""The database under construction: its base tables, and running a model's SQL in it."""

import json
import re
import shutil
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from warehouse.database import DATABASE, build_info, is_as_built, open_database
from warehouse.engine import connect, identifier, literal, parquet_source
from warehouse.errors import ModelError, WarehouseError
from warehouse.models.model import (
    BUILD_INFO,
    BUILT_FOLDERS,
    DIRECTION_SETTINGS,
    PROVIDED,
    RUNNER_TABLES,
    STAGING,
    Model,
)
from warehouse.models.steps import Steps, side_by_side
from warehouse.store.commit import sync
from warehouse.store.ledger import LEDGER
from warehouse.store.manifest import PENDING, Manifest
from warehouse.store.verify import damaged, verify
from warehouse.tables import BASE_TABLES, REJECTS, RUNS

#: The runs whose rows differ from those of the last build.
CHANGED = "scratch.changed_runs"
# Per thread, for up to eight. What does not fit is spilled to disk.
_MEMORY_MB = 600


class Draft:
    """At first its engine shows the last build, read-only; after a load, the new file."""

    def __init__(self, root: Path, manifest: Manifest) -> None:
        self._root, self._manifest = root, manifest
        self.path = root / PENDING / DATABASE
        self.stored_runs = sum(part.rows for part in manifest.tables[RUNS.name])
        self.engine = open_database(root) or connect()
        self._has_changes = False
        self._background = ThreadPoolExecutor(1)
        self._flushed: Future[None] | None = None
        [(threads,)] = self.engine.sql("select current_setting('threads')").fetchall()
        self.engine.execute(f"""
            set memory_limit = '{min(max(threads, 2), 8) * _MEMORY_MB}MB';
            set temp_directory = {literal(str(self.path.parent / "spill"))};
            attach ':memory:' as scratch;
        """)

    def close(self) -> None:
        self._background.shutdown()
        self.engine.close()

    def last_build(self) -> dict[str, Any]:
        """What the last build recorded; nothing where its file cannot be built on."""
        info = build_info(self.engine)
        return info if info and is_as_built(self._root) else {}

    def find_changes(self) -> int:
        """List in `CHANGED` the runs of the folders that differ from the last build; count them."""
        stored = f"select run_dir, revision from {self._parts(LEDGER.name)}"
        with self._reading_parts():
            self.engine.execute(f"""
                create table {CHANGED} as
                with differing as materialized (
                    select run_dir
                    from (from {STAGING}.{BUILT_FOLDERS.name} union all {stored})
                    group by run_dir, revision having count(*) = 1
                )
                select run_id from runs semi join differing using (run_dir)
                union
                select run_id from {self._parts(RUNS.name)} semi join differing using (run_dir)
            """)
        self._has_changes = True
        [(runs,)] = self.engine.sql(f"select count(*) from {CHANGED}").fetchall()
        return int(runs)

    @contextmanager
    def loading_all(self) -> Iterator[None]:
        """Start an empty file and fill its base tables, while the caller does something else."""
        self._attach()
        self._create_tables()
        with self._reading_parts(), side_by_side(self.engine) as steps:
            for name in BASE_TABLES:
                steps.sql(name, f"insert into {name} by name from {self._parts(name)}")
            self._note_folders(steps)
            yield
        self._start_flushing()

    @contextmanager
    def loading_changes(self) -> Iterator[None]:
        """The same from a copy of the last build, replacing the rows of any changes found."""
        self._attach(copy_of=self._root / DATABASE)
        self._start_flushing()
        with self._reading_parts(), side_by_side(self.engine) as steps:
            if self._has_changes:
                for name in BASE_TABLES:
                    rows = "" if name == REJECTS.name else f"where run_id in (from {CHANGED})"
                    insert = f"insert into {name} by name from {self._parts(name)} {rows}"
                    steps.sql(name, f"delete from {name} {rows}; {insert}")
                self._note_folders(steps)
            yield

    def finish(self, info: Mapping[str, Any]) -> None:
        """Record what the next build must know, and write everything to the file."""
        self._refill(BUILD_INFO.name, [(name, json.dumps(value)) for name, value in info.items()])
        self.engine.execute("checkpoint warehouse")
        if self._flushed:
            self._flushed.result()

    def set_directions(self, directions: Mapping[str, str]) -> None:
        ordered = sorted(directions, key=lambda name: any(sign in name for sign in "*?["))
        rows = [(name, directions[name] == "max", rank) for rank, name in enumerate(ordered)]
        self._refill(DIRECTION_SETTINGS.name, rows)

    def unused_directions(self) -> list[str]:
        rows = self.engine.sql(f"""
            select pattern from {STAGING}.{DIRECTION_SETTINGS.name}
            anti join (select distinct log_key, metric from evals)
                on log_key glob pattern or metric glob pattern
            order by priority
        """).fetchall()
        return [pattern for (pattern,) in rows]

    def drop(self, model: Model) -> None:
        self.engine.execute(f"drop {model.materialized} if exists {model.relation}")

    def _attach(self, copy_of: Path | None = None) -> None:
        self.path.parent.mkdir(exist_ok=True)
        if copy_of:
            shutil.copyfile(copy_of, self.path)
        # BI drivers bundle DuckDB 1.x, which cannot open the default format of 2.x.
        # The draft is thrown away after a crash, so it needs no write-ahead log, and no fsync
        # before the one that `swap_in` does.
        self.engine.execute(f"""
            use scratch;
            detach database if exists warehouse;
            set checkpoint_threshold = '1TB';
            set fsync_mode = 'none';
            attach {literal(str(self.path))} as warehouse
                (storage_version 'v1.4.0', recovery_mode 'no_wal_writes');
            use warehouse;
            create schema if not exists {STAGING};
        """)

    def _start_flushing(self) -> None:
        """Most of the file is written by now, and goes to disk while the models are built."""
        self._flushed = self._background.submit(sync, self.path)

    def _create_tables(self) -> None:
        statements = []
        for name, table in (BASE_TABLES | RUNNER_TABLES).items():
            relation = identifier(PROVIDED[name], name)
            columns = [
                f"{identifier(column)} {type}" for column, (type, _) in table.columns.items()
            ]
            statements.append(f"create table {relation} ({', '.join(columns)})")
            described = {column: text for column, (_, text) in table.columns.items()}
            statements += comments("table", relation, table.description, described)
        self.engine.execute(";".join(statements))

    def _refill(self, table: str, rows: list[tuple[Any, ...]]) -> None:
        self.engine.execute(f"delete from {STAGING}.{table}")
        if rows:
            values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
            self.engine.execute(f"insert into {STAGING}.{table} values {values}")

    def _note_folders(self, steps: Steps) -> None:
        built = f"{STAGING}.{BUILT_FOLDERS.name}"
        stored = f"select run_dir, revision from {self._parts(LEDGER.name)}"
        steps.sql(built, f"delete from {built}; insert into {built} {stored}")

    def _parts(self, table: str) -> str:
        return parquet_source(self._manifest.files(self._root, table))

    @contextmanager
    def _reading_parts(self) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            if verify(self._root, self._manifest).problems:
                raise damaged(self._root, error) from None
            raise


def run_model(model: Model, prefix: str, engine: duckdb.DuckDBPyConnection) -> None:
    """Run a model's SQL after `prefix`, on the same line so that errors keep their lines."""
    try:
        engine.execute(f"{prefix} {model.sql}")
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise WarehouseError(f"{model.path}: {error}") from None
    except duckdb.Error as error:
        raise model_error(model.path, error) from None


def comments(kind: str, relation: str, description: str, columns: Mapping[str, str]) -> list[str]:
    return [
        f"comment on {kind} {relation} is {literal(description)}",
        *(
            f"comment on column {relation}.{identifier(name)} is {literal(text)}"
            for name, text in columns.items()
            if text
        ),
    ]


def model_error(path: str, error: Exception) -> ModelError:
    """DuckDB's message, led by the file and, where DuckDB tells it, the line."""
    message, line = re.split(r"\s*\nLINE (\d+):.*|$", str(error), maxsplit=1, flags=re.DOTALL)[:2]
    if "PIVOT statements with pivot elements extracted from the data" in message:
        message = "a PIVOT in a view or a per_run model must list its columns: ON x IN ('a', 'b')."
    return ModelError(f"{path}{f':{line}' if line else ''}: {message}")
