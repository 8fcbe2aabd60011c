"""The database file under construction, and the engine that writes it."""

import json
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from warehouse.build.model import BUILD_INFO, STAGING
from warehouse.database import (
    STORAGE_VERSION,
    build_info,
    is_as_built,
    newest_database,
    open_database,
    swap_in,
    take_previous,
)
from warehouse.disk import lacks_locks
from warehouse.engine import Scalar, connect, literal
from warehouse.layout import DATABASE, MANIFEST, PENDING
from warehouse.tables import Table

# A build's memory for each of up to eight threads. DuckDB spills what does not fit to disk.
_MEMORY_MB = 600
# Two builds that recorded the same values under these keys differ only in their rows.
_DEFINITION = ("engine", "project", "versions")


class Draft:
    """The next database file. Its user must hold the store's writer lock until it is closed."""

    def __init__(self, root: Path, home: Path | None = None) -> None:
        """`home` is the folder of the database, where that is not the warehouse's own."""
        self.root, self.home = root, home or root
        self._cleanup = ExitStack()
        self.engine = self._cleanup.enter_context(open_database(self.home) or connect())
        info = build_info(self.engine)
        #: What the last build recorded; nothing where its file cannot be built on.
        self.last_build = info if info and is_as_built(self.home) else {}
        self.is_from_previous = False
        self._path = self.home / PENDING / DATABASE
        if lacks_locks(self.home / MANIFEST):  # DuckDB writes no file that it cannot lock.
            local = self._cleanup.enter_context(TemporaryDirectory(prefix="warehouse-"))
            self._path = Path(local, DATABASE)
        [(threads,)] = self.engine.sql("select current_setting('threads')").fetchall()
        # A draft is thrown away after a crash, so `swap_in` alone needs to sync it.
        self.engine.execute(f"""
            set temp_directory = {literal(str(self._path.parent / "spill"))};
            set memory_limit = '{min(max(threads, 2), 8) * _MEMORY_MB}MB';
            set checkpoint_threshold = '1TB';
            set fsync_mode = 'none';
            attach ':memory:' as scratch;
        """)

    def start_empty(self) -> None:
        self._clear()
        self._attach()

    def start_from(self, file: Path) -> None:
        self._clear()
        shutil.copyfile(file, self._path)
        self._attach()

    def start_from_last(self, *, or_previous: bool) -> dict[str, Any]:
        """Go on from a copy of the last build's file, and give what that build recorded.

        `or_previous` allows the file of the build before, which saves the copy.
        """
        self._clear()
        if or_previous and take_previous(self.home, self._path):
            with suppress(duckdb.Error):
                self._attach()
                info = build_info(self.engine)
                if all(info.get(key) == self.last_build[key] for key in _DEFINITION):
                    self.is_from_previous = True
                    return info
        self.start_from(newest_database(self.home))
        return self.last_build

    def finish(self, *, keep_previous: bool) -> None:
        """Make the file the warehouse's database."""
        self.engine.execute("checkpoint warehouse; use memory; detach warehouse")
        pending = self.home / PENDING / DATABASE
        if self._path != pending:
            pending.parent.mkdir(exist_ok=True)
            shutil.copyfile(self._path, pending)
        swap_in(self.home, pending, keep_previous=keep_previous)

    def close(self) -> None:
        self._cleanup.close()

    def _clear(self) -> None:
        self.engine.execute("use memory; detach database if exists warehouse")
        self._path.parent.mkdir(exist_ok=True)
        self._path.unlink(missing_ok=True)

    def _attach(self) -> None:
        self.engine.execute(f"""
            attach {literal(str(self._path))} as warehouse
                (storage_version '{STORAGE_VERSION}', recovery_mode 'no_wal_writes');
            use warehouse;
            create schema if not exists {STAGING};
        """)


def refill(table: Table, rows: Iterable[Sequence[Scalar]], engine: DuckDBPyConnection) -> None:
    """Replace the rows of one of the runner's own tables."""
    engine.execute(f"delete from {STAGING}.{table.name}")
    if values := ", ".join(f"({', '.join(map(literal, row))})" for row in rows):
        engine.execute(f"insert into {STAGING}.{table.name} values {values}")


def write_build_info(info: Mapping[str, Any], engine: DuckDBPyConnection) -> None:
    """Record what the next build must know."""
    refill(BUILD_INFO, ((name, json.dumps(value)) for name, value in info.items()), engine)
