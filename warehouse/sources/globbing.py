"""What a glob pattern names, and matching one on the disk.

Neither Python's `glob` nor fsspec's serves: both pass over a folder that they cannot list, so its
runs would seem to be gone. Python's also follows every route, and two links from a folder to
itself make a trillion of them.
"""

import errno
import fnmatch
import glob
import os
import re
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from warehouse.disk import check_enterable
from warehouse.sources import paths
from warehouse.sources.listing import Coverage

#: For each folder that could not be listed or entered, the reason.
Closed = dict[str, OSError]
# Nothing is at the path, or only a link that leads to itself. Windows calls a name with ? invalid.
_NOTHING_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EINVAL)
_STARS_INSIDE_A_NAME = re.compile(r"\*\*+(?!/|$)|(?<=[^/*])\*\*+")


@dataclass(frozen=True)
class Pattern:
    #: The folder in which matching begins. Its path is plain text, whatever it holds.
    root: str
    #: The rest of the pattern, which follows the root's path directly.
    rest: str

    @property
    def parts(self) -> list[str]:
        return self.rest.lstrip("/").split("/")

    @cached_property
    def matches(self) -> str:
        """A regular expression for the paths that the pattern names."""
        return self._translated(self.rest)

    @cached_property
    def route(self) -> str:
        """A regular expression for the folders below the root that a match could lie in.

        For `/runs/*/out/*.json` they are `/runs/*` and `/runs/*/out`.
        """
        ends = [slash.start() for slash in re.finditer("/", self.rest) if slash.start()]
        if self.parts[-1] == "**":
            ends.append(len(self.rest))
        return "|".join(self._translated(self.rest[:end]) for end in ends)

    def _translated(self, rest: str) -> str:
        from fsspec.utils import glob_translate

        return re.escape(self.root) + str(glob_translate(_STARS_INSIDE_A_NAME.sub("*", rest)))


def with_patterns(coverage: Coverage, patterns: set[Pattern]) -> Coverage:
    """A run folder's coverage, once these patterns have been matched above it."""
    return replace(
        coverage,
        patterns={paths.storable(pattern.matches) for pattern in patterns},
        routes={paths.storable(pattern.route) for pattern in patterns},
    )


@dataclass
class DiskSearch:
    """One search of the disk, which enters each folder by one route only."""

    pattern: Pattern
    closed: Closed = field(default_factory=dict)
    #: The paths that led to a folder whose real path is another.
    followed: set[str] = field(default_factory=set)
    #: For each folder outside the root that a link led to, the path by which it was reached.
    _reached_as: dict[str, str] = field(default_factory=dict)

    def find(self) -> set[str]:
        found = {self.pattern.root}
        for index, part in enumerate(parts := self.pattern.parts):
            folders = {self._follow(path) for path in sorted(found) if self._is_folder(path)}
            if part != "**":
                found = {path for folder in folders for path in self._matches_in(folder, part)}
                continue
            entries = self._everything_below(folders)
            is_last = index == len(parts) - 1
            found = {entry.path for entry in entries if is_last or self._is_folder(entry)}
            # `**` may stand for no folder at all, but `glob` never gives the root itself.
            if len(parts) > 1:
                found |= folders
        return found

    def _matches_in(self, folder: str, part: str) -> list[str]:
        if glob.has_magic(part):
            return [e.path for e in self._entries(folder) if fnmatch.fnmatch(e.name, part)]
        # A plain name needs no listing, so it is found in a folder that may only be entered.
        try:
            os.lstat(path := os.path.join(folder, part))
        except OSError as error:
            self._note(folder, error)
            return []
        return [path]

    def _everything_below(self, folders: Iterable[str]) -> Iterator[os.DirEntry[str]]:
        waiting = list(folders)
        entered = set(waiting)
        while waiting:
            for entry in self._entries(waiting.pop()):
                yield entry
                if self._is_folder(entry) and (folder := self._follow(entry.path)) not in entered:
                    entered.add(folder)
                    waiting.append(folder)

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            check_enterable(folder)
            with os.scandir(folder) as entries:
                return list(entries)
        except OSError as error:
            self._note(folder, error)
            return []

    def _is_folder(self, path: str | os.DirEntry[str]) -> bool:
        try:
            return stat.S_ISDIR(os.stat(path).st_mode) if isinstance(path, str) else path.is_dir()
        except OSError as error:  # Such as a link into a folder that may not be entered.
            self._note(os.fspath(path), error)
            return False

    def _follow(self, path: str) -> str:
        """The real path of a folder."""
        real = os.path.realpath(path)
        if real != path:
            self.followed.add(path)
        if not paths.is_within(paths.slashed(real), self.pattern.root):
            self._reached_as.setdefault(real, self._below_root(path))
        return real

    def _below_root(self, path: str) -> str:
        """A later search ends a folder's reject only if the pattern leads to the reject's path."""
        folder, name = os.path.split(path)
        return self._reached_as.get(path) or os.path.join(
            self._reached_as.get(folder, folder), name
        )

    def _note(self, folder: str, error: OSError) -> None:
        if error.errno not in _NOTHING_THERE:
            self.closed[paths.slashed(self._below_root(folder))] = error
