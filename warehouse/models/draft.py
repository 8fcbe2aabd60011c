"""The database file under construction, and the engine that writes it.

Copying and flushing the file mostly wait for the disk, so they happen in the background.
"""

import json
import shutil
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from warehouse.database import build_info, is_as_built, open_database
from warehouse.engine import connect, literal
from warehouse.layout import DATABASE, PENDING
from warehouse.models.model import BUILD_INFO, STAGING
from warehouse.store.commit import sync

# Per thread, for up to eight. What does not fit is spilled to disk.
_MEMORY_MB = 600
_SPARE_BYTES = 2**31


class Draft:
    """Until `start`, the engine shows the last build, read-only. Hold `writing` throughout."""

    def __init__(self, root: Path, home: Path | None = None) -> None:
        """`home` is the folder of the database, where that is not the warehouse's own."""
        self.root, self.home = root, home or root
        self.path = self.home / PENDING / DATABASE
        self._background = ThreadPoolExecutor(1)
        self._opened = self._background.submit(self._open)
        self._copied: Future[Path] | None = None
        self._flushed: Future[None] | None = None

    @property
    def engine(self) -> DuckDBPyConnection:
        return self._opened.result()[0]

    @property
    def last_build(self) -> dict[str, Any]:
        """What the last build recorded; nothing where its file cannot be built on."""
        return self._opened.result()[1]

    def copy_ahead(self) -> None:
        """Begin to copy the last build's file, unless a commit might need the room."""
        with suppress(FileNotFoundError):
            size = (self.home / DATABASE).stat().st_size
            if shutil.disk_usage(self.home).free > 3 * size + _SPARE_BYTES:
                self._copying()

    def start(self, *, is_empty: bool) -> None:
        """Turn the engine to the new file: an empty one, or a copy of the last."""
        self.path.parent.mkdir(exist_ok=True)
        if not is_empty:
            self._copying().result()
        else:
            wait([self._copied] if self._copied else [])
            self.path.unlink(missing_ok=True)
        [(threads,)] = self.engine.sql("select current_setting('threads')").fetchall()
        # BI drivers bundle DuckDB 1.x, which cannot open the default format of 2.x.
        # The draft is thrown away after a crash, so it needs no write-ahead log, and no fsync
        # before the one that `swap_in` does.
        self.engine.execute(f"""
            use memory;
            detach database if exists warehouse;
            set memory_limit = '{min(max(threads, 2), 8) * _MEMORY_MB}MB';
            set checkpoint_threshold = '1TB';
            set fsync_mode = 'none';
            attach {literal(str(self.path))} as warehouse
                (storage_version 'v1.4.0', recovery_mode 'no_wal_writes');
            use warehouse;
            create schema if not exists {STAGING};
        """)

    def flush_ahead(self) -> None:
        """Send what is written so far to disk, so that little is left to wait for at the end."""
        self._flushed = self._background.submit(sync, self.path)

    def refill(self, table: str, rows: list[tuple[Any, ...]]) -> None:
        """Replace the rows of one of the runner's own tables."""
        self.engine.execute(f"delete from {STAGING}.{table}")
        if rows:
            values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
            self.engine.execute(f"insert into {STAGING}.{table} values {values}")

    def finish(self, info: Mapping[str, Any]) -> None:
        """Record what the next build must know, and complete the file."""
        self.refill(BUILD_INFO.name, [(name, json.dumps(value)) for name, value in info.items()])
        self.engine.execute("checkpoint warehouse; use memory; detach warehouse")
        if self._flushed:
            self._flushed.result()  # A failed write is reported to one fsync only.

    def close(self) -> None:
        self._background.shutdown()
        if not self._opened.exception():
            self.engine.close()

    def _open(self) -> tuple[DuckDBPyConnection, dict[str, Any]]:
        engine = open_database(self.home) or connect()
        engine.execute(f"""
            set temp_directory = {literal(str(self.path.parent / "spill"))};
            attach ':memory:' as scratch;
        """)
        info = build_info(engine)
        return engine, info if info and is_as_built(self.home) else {}

    def _copying(self) -> Future[Path]:
        if not self._copied:
            self.path.parent.mkdir(exist_ok=True)
            self._copied = self._background.submit(shutil.copyfile, self.home / DATABASE, self.path)
            self.flush_ahead()
        return self._copied
