"""The database under construction: its base tables, and running a model's SQL in it."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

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
from warehouse.models.steps import side_by_side
from warehouse.store.ledger import LEDGER
from warehouse.store.manifest import Manifest
from warehouse.store.verify import damaged, verify
from warehouse.tables import BASE_TABLES, REJECTS, RUNS

#: The runs whose rows differ from those of the last build.
CHANGED = "scratch.changed_runs"
# Per thread, for up to eight. What does not fit is spilled to disk.
_MEMORY_MB = 600


class Draft:
    def __init__(self, path: Path, root: Path, manifest: Manifest) -> None:
        self._root, self._manifest = root, manifest
        self.engine = connect()
        [(threads,)] = self.engine.sql("select current_setting('threads')").fetchall()
        # BI drivers bundle DuckDB 1.x, which cannot open the default format of 2.x.
        # The draft is thrown away after a crash, so it needs no write-ahead log.
        self.engine.sql(f"""
            set memory_limit = '{min(max(threads, 2), 8) * _MEMORY_MB}MB';
            set checkpoint_threshold = '1TB';
            set temp_directory = {literal(str(path.parent / "spill"))};
            attach {literal(str(path))} as warehouse
                (storage_version 'v1.4.0', recovery_mode 'no_wal_writes');
            attach ':memory:' as scratch;
            use warehouse;
            create schema if not exists {STAGING};
        """)

    def close(self) -> None:
        self.engine.close()

    def create_tables(self) -> None:
        statements = []
        for name, table in (BASE_TABLES | RUNNER_TABLES).items():
            relation = identifier(PROVIDED[name], name)
            columns = [
                f"{identifier(column)} {type}" for column, (type, _) in table.columns.items()
            ]
            statements.append(f"create table {relation} ({', '.join(columns)})")
            described = {column: text for column, (_, text) in table.columns.items()}
            statements += comments("table", relation, table.description, described)
        self.engine.sql(";".join(statements))

    @contextmanager
    def loading_all(self) -> Iterator[None]:
        """Fill the base tables side by side, while the caller does something else."""
        with self._reading_parts(), side_by_side(self.engine) as steps:
            for name in BASE_TABLES:
                steps.sql(name, f"insert into {name} by name from {self._parts(name)}")
            yield
            self._note_folders()

    def load_changes(self) -> int:
        """Replace the runs of the folders that changed, list them in `CHANGED`, and count them."""
        stored = f"select run_dir, revision from {self._parts(LEDGER.name)}"
        built = f"from {STAGING}.{BUILT_FOLDERS.name}"
        with self._reading_parts():
            self.engine.sql(f"""
                create table {CHANGED} as
                with differing as (({stored} except {built}) union all ({built} except {stored}))
                select run_id from runs semi join differing using (run_dir)
                union
                select run_id from {self._parts(RUNS.name)} semi join differing using (run_dir)
            """)
            with side_by_side(self.engine) as steps:
                for name in BASE_TABLES:
                    rows = "" if name == REJECTS.name else f"where run_id in (from {CHANGED})"
                    insert = f"insert into {name} by name from {self._parts(name)} {rows}"
                    steps.sql(name, f"delete from {name} {rows}; {insert}")
                self._note_folders()
        return self.count(CHANGED)

    def count(self, relation: str) -> int:
        [(rows,)] = self.engine.sql(f"select count(*) from {relation}").fetchall()
        return int(rows)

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

    def set_info(self, info: Mapping[str, Any]) -> None:
        self._refill(BUILD_INFO.name, [(name, json.dumps(value)) for name, value in info.items()])

    def drop(self, model: Model) -> None:
        self.engine.sql(f"drop {model.materialized} if exists {model.relation}")

    def _refill(self, table: str, rows: list[tuple[Any, ...]]) -> None:
        self.engine.sql(f"delete from {STAGING}.{table}")
        if rows:
            values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
            self.engine.sql(f"insert into {STAGING}.{table} values {values}")

    def _note_folders(self) -> None:
        self.engine.sql(f"""
            delete from {STAGING}.{BUILT_FOLDERS.name};
            insert into {STAGING}.{BUILT_FOLDERS.name}
            select run_dir, revision from {self._parts(LEDGER.name)}
        """)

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
        engine.sql(f"{prefix} {model.sql}")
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
