"""Reaching a warehouse to read or to change it: a folder, an old one, or a lone database."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from warehouse import lone_commands
from warehouse.errors import WarehouseError
from warehouse.layout import DATABASE
from warehouse.store.manifest import (
    Manifest,
    OldFormat,
    find_manifest,
    read_unlocked,
    require_manifest,
)

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

T = TypeVar("T")


class Access:
    def __init__(self, path: Path) -> None:
        self.path = path

    def from_store(self, read: Callable[[Path, Manifest], T]) -> T:
        with self.explaining():
            root = self.folder_to_read()
            return read_unlocked(root, partial(read, root))

    def is_lone_database(self) -> bool:
        return os.path.isfile(self.path)

    def require_folder(self, because: str = "It can be read, but not changed.") -> None:
        if self.is_lone_database():
            raise lone_commands.refusal(self.path, because)

    def folder_to_read(self) -> Path:
        """The warehouse's folder, migrated if it is old. An old, read-only one gives a copy."""
        try:
            find_manifest(self.path)
        except OldFormat:
            from warehouse.store.migrate import migrated_folder

            return migrated_folder(self.path)
        return self.path

    def database(self) -> Path:
        """The database's path, once it is up to date, for another program to open."""
        from warehouse.database import Held
        from warehouse.query.current import current_database

        with self.explaining():
            if self.is_lone_database():
                return lone_commands.checked(self.path)
            root = self.folder_to_read()
            # A client that holds it read-write is the very one that needs the right settings.
            with suppress(Held):
                current_database(root, in_place=True).close()
        return root / DATABASE

    @contextmanager
    def writing(self) -> Iterator[Manifest | None]:
        """Become the writer. A warehouse that an earlier version made is first migrated."""
        from warehouse.store.migrate import writing_migrated

        self.require_folder()
        with self.explaining(), writing_migrated(self.path) as manifest:
            yield manifest

    @contextmanager
    def changing(self) -> Iterator[Manifest]:
        """Become the writer of a warehouse that must exist already."""
        self.require_folder()
        with suppress(OldFormat):
            require_manifest(self.path)
        with self.writing() as manifest:
            yield manifest or require_manifest(self.path)

    @contextmanager
    def reading(
        self,
        *,
        allow_files: bool = False,
        needs_current_build: bool = False,
        any_release: bool = False,
    ) -> Iterator[DuckDBPyConnection]:
        """`any_release` lets a caller that needs no bundled model read any lone database."""
        from warehouse.query import reader

        with self.explaining():
            opening: AbstractContextManager[DuckDBPyConnection]
            needs = {"allow_files": allow_files, "needs_current_build": needs_current_build}
            if self.is_lone_database():
                opening = lone_commands.reading(self.path, **needs, any_release=any_release)
            else:
                opening = reader.reading(self.folder_to_read(), **needs)
            with opening as engine:
                yield engine

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            place = error.filename or self.path
            raise WarehouseError(f"{place}: {error.strerror or error}.") from None
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # This is what DuckDB makes of Ctrl-C.
                raise KeyboardInterrupt from None
            raise
