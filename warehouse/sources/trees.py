"""Two kinds of directory tree behind one interface: the disk, and a list of files."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple, Protocol

from warehouse.disk import check_enterable
from warehouse.layout import OWN_NAMES
from warehouse.sources import paths
from warehouse.sources.files import DiskFolder, File, unreadable

Kind = Literal["file", "folder", "stream"]


class Contents(NamedTuple):
    files: list[str]
    folders: list[str]
    #: The names that are symbolic links. Those that lead to files are among `files` too.
    links: Sequence[str] = ()


class Tree(Protocol):
    def list(self, folder: str) -> Contents:
        """What the folder holds, clutter aside."""

    def file(self, path: str) -> File: ...

    def has_file(self, path: str) -> bool: ...

    def folder_as_a_file(self, path: str) -> File | None:
        """What stands for all of a folder's files, where that saves listing them."""

    def peek(self, path: str, size: int) -> bytes | None:
        """So many of a file's first bytes, if they cost next to nothing."""


class DiskTree:
    """Follows links to files, which Hub caches are made of, but not links to folders."""

    def __init__(self, leave_out: str) -> None:
        self._leave_out = leave_out

    def list(self, folder: str) -> Contents:
        check_enterable(folder)
        files, folders, links = [], [], []
        with os.scandir(folder) as entries:
            for entry in entries:
                if paths.is_clutter(entry.name):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    if paths.slashed(entry.path) != self._leave_out:
                        folders.append(entry.name)
                elif entry.is_file(follow_symlinks=False):
                    files.append(entry.name)
                elif entry.is_symlink():
                    links.append(entry.name)
                    files += [entry.name] if _leads_to_a_file(entry) else []
        if folder == self._leave_out:  # As after `ingest *`. Each commit changes these.
            files = [name for name in files if name not in OWN_NAMES]
            folders = [name for name in folders if name not in OWN_NAMES]
        return Contents(files, folders, links)

    def file(self, path: str) -> File:
        try:
            status = os.stat(path)
        except OSError as error:
            # Whoever opens a file that has gone since it was listed learns so there.
            location = unreadable(error) if os.path.lexists(path) else path
            return File(paths.storable(path), 0, None, "unreadable", location)
        stamp = f"{status.st_size}:{status.st_mtime_ns}"
        return File(paths.storable(path), status.st_size, status.st_mtime, stamp, path)

    def has_file(self, path: str) -> bool:
        return os.path.isfile(path)

    def folder_as_a_file(self, path: str) -> File | None:
        # A folder's time changes whenever a file comes into it or leaves it.
        folder = self.file(path)
        return folder._replace(size=0, location=DiskFolder(path))

    def peek(self, path: str, size: int) -> bytes | None:
        try:
            # `open` would make two more system calls, for each of what may be thousands of files.
            descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
            try:
                return os.read(descriptor, size)
            finally:
                os.close(descriptor)
        except OSError:
            return None  # Whoever reads the file says what is wrong with it.


def _leads_to_a_file(entry: os.DirEntry[str]) -> bool:
    """A broken link counts, so that a state that went missing is reported. A pipe does not."""
    return os.path.isfile(entry) or not os.path.exists(entry)


class ListedTree:
    """The members of an archive, or the keys of a bucket."""

    def __init__(self, files: Iterable[File], closed: Mapping[str, OSError] | None = None) -> None:
        """`closed` gives, for each folder that could not be listed, the reason."""
        self._files = {file.path: file for file in files}
        self._closed = closed or {}
        self._contents: defaultdict[str, Contents] = defaultdict(lambda: Contents([], []))
        for path in self._files:
            folder, name = paths.split(path)
            self._add_folder(folder).files.append(name)
        for folder in self._closed:
            self._add_folder(folder)

    def _add_folder(self, folder: str) -> Contents:
        is_new = folder not in self._contents
        for below, above in pairwise(paths.lineage(folder)):
            if not is_new:
                break
            is_new = above not in self._contents
            self._contents[above].folders.append(paths.split(below)[1])
        return self._contents[folder]

    def list(self, folder: str) -> Contents:
        if folder in self._closed:
            raise self._closed[folder]
        files, folders, _ = self._contents[folder]
        return Contents(
            [name for name in files if not paths.is_clutter(name)],
            [name for name in folders if not paths.is_clutter(name)],
        )

    def file(self, path: str) -> File:
        return self._files[path]

    def has_file(self, path: str) -> bool:
        return path in self._files

    def folder_as_a_file(self, path: str) -> File | None:
        return None

    def peek(self, path: str, size: int) -> bytes | None:
        return None
