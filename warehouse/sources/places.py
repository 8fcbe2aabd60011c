"""Where a source lies: on this machine's disk, or behind an fsspec URL."""

import errno
import os
import stat
from typing import IO, Protocol

from warehouse.sources import paths
from warehouse.sources.addresses import is_url, shown
from warehouse.sources.files import File
from warehouse.sources.globbing import Closed, DiskSearch, Pattern
from warehouse.sources.remote import Url
from warehouse.sources.spool import Spool
from warehouse.sources.trees import DiskTree, Kind, Tree


class Place(Protocol):
    #: The source as an absolute path or a URL, without credentials.
    path: str
    #: The links to folders that the source, or a glob, went through. Paths have them resolved.
    links: set[str]

    def kind(self, path: str) -> Kind | None: ...

    def glob(self, pattern: Pattern) -> tuple[list[str], Closed]:
        """The matches, and the folders that could hold more. Raises if the root is such a one."""

    def names(self, folder: str) -> list[str]:
        """Every name that a folder lists."""

    def file(self, path: str) -> File: ...

    def open(self, path: str) -> IO[bytes]: ...

    def tree(self, folder: str, *, deep: bool) -> Tree: ...


def place_of(source: str, warehouse_dir: str, spool: Spool) -> Place:
    return Url(source, spool) if is_url(source) else _on_disk(source, warehouse_dir)


def _on_disk(source: str, warehouse_dir: str) -> "Disk":
    if source.startswith("file://"):
        from urllib.request import url2pathname

        source = source.removeprefix("file://").removeprefix("localhost")
        source = source if os.path.exists(source) else url2pathname(source)
    return Disk(source, warehouse_dir)


def as_stored(source: str) -> str:
    """A path or URL that the user typed, as an ingest of it would record it."""
    outer = paths.outside_archive(source)
    stored = shown(outer).rstrip("/") if is_url(outer) else _on_disk(outer, "").path
    return paths.storable(stored + source[len(outer) :].rstrip("/"))


class Disk:
    def __init__(self, source: str, warehouse_dir: str) -> None:
        self._tree = DiskTree(leave_out=paths.slashed(warehouse_dir))
        self.links: set[str] = set()
        self.path = self._resolve(os.path.expanduser(source))

    def _resolve(self, path: str) -> str:
        """A link to a file keeps its own name and folder, which say what run it belongs to."""
        folder, name = os.path.split(paths.slashed(path).rstrip("/"))
        if os.path.isdir(path):
            self._note_if_link(os.path.join(folder, name))
            return paths.slashed(os.path.realpath(path))
        self._note_if_link(folder)
        return paths.slashed(os.path.join(os.path.realpath(folder), name))

    def _note_if_link(self, path: str) -> None:
        if os.path.islink(path):
            folder, name = os.path.split(path)
            self.links.add(paths.slashed(os.path.join(os.path.realpath(folder), name)))

    def kind(self, path: str) -> Kind | None:
        try:
            mode = os.stat(path).st_mode
        except OSError as error:
            # Windows calls a name with * or ? in it invalid.
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.EINVAL):
                return None
            raise
        return "folder" if stat.S_ISDIR(mode) else "file" if stat.S_ISREG(mode) else "stream"

    def glob(self, pattern: Pattern) -> tuple[list[str], Closed]:
        search = DiskSearch(pattern)
        found = search.find()
        if error := search.closed.get(pattern.root):
            raise error
        for folder in search.followed:
            self._note_if_link(folder)
        return sorted(set(map(self._resolve, found))), search.closed

    def names(self, folder: str) -> list[str]:
        return os.listdir(folder)

    def file(self, path: str) -> File:
        return self._tree.file(path)

    def open(self, path: str) -> IO[bytes]:
        return open(path, "rb")

    def tree(self, folder: str, *, deep: bool) -> Tree:
        return self._tree
