"""Looking whether a stored path is gone. Failing to reach it is not the same as seeing that."""

import os
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from warehouse.sources import paths
from warehouse.sources.addresses import origin_of
from warehouse.sources.connection import is_an_answer
from warehouse.sources.places import Place

_MEMORY = "memory://"


class Presence(NamedTuple):
    #: False where it could not be told whether the path is there.
    is_clear: bool
    #: The topmost folder or file on the way to the path that is gone; None if none is known to be.
    gone: str | None = None


THERE = Presence(is_clear=True)
OUT_OF_REACH = Presence(is_clear=False)


class Mounts:
    """Which disks paths lie on. It remembers, so it serves for one command only."""

    def __init__(self) -> None:
        self._is_mounted = cache(os.path.ismount)
        self._mounts: dict[int, str] = {}

    def mount_of(self, path: str) -> str | None:
        """Where the disk that holds a path is mounted; None for a URL, or a path that is gone."""
        path = paths.outermost_file(path)
        if not paths.is_local(path):
            return None
        try:
            device = os.stat(path).st_dev
        except OSError:
            return None
        # Several mounts can share a device.
        if device not in self._mounts or not paths.is_within(path, self._mounts[device]):
            if (mount := next(filter(os.path.ismount, paths.lineage(path)), None)) is None:
                return None  # A path that another system stored.
            self._mounts[device] = mount
        return self._mounts[device]

    def is_unmounted(self, mount: str | None) -> bool:
        """A disk that is not mounted looks like an empty folder, though nothing on it is gone."""
        return mount is not None and not self._is_mounted(mount)


class PresenceCheck:
    """Looks at each place once, so it serves for one ingest only."""

    def __init__(self, place_of: Callable[[str], Place]) -> None:
        self.mounts = Mounts()
        self._exists = cache(lambda path: place_of(path).kind(path) is not None)
        self._names = cache(lambda path: set(map(paths.storable, place_of(path).names(path))))
        self._failed_hosts: set[str] = set()

    def look(self, path: str, mount: str | None) -> Presence:
        """Of a path inside an archive or a database, this tells only whether that file is there."""
        path = paths.outermost_file(path)
        host = origin_of(path)
        if self.mounts.is_unmounted(mount) or host in self._failed_hosts:
            return OUT_OF_REACH
        try:
            return self._look(path)
        except Exception as error:  # Each remote driver raises errors of its own.
            if not (paths.is_local(path) or is_an_answer(error)):
                self._failed_hosts.add(host)
            return OUT_OF_REACH

    def has_a_later_checkpoint(self, path: str, mount: str | None, step: int) -> bool:
        """The file's checkpoint is gone, and the folder that held it has one of a later step."""
        gone = self.look(path, mount).gone
        if not gone or paths.checkpoint_step(gone) is None:
            return False
        folder = paths.split(gone)[0]
        steps = (paths.checkpoint_step(paths.join(folder, name)) for name in self._names(folder))
        return any((other or 0) > step for other in steps)

    def _look(self, path: str) -> Presence:
        if paths.is_local(path) and (link := _linked_folder(path)):
            return Presence(True, link)
        if self._exists(path):
            return THERE
        # A server that is down can answer "not found" too. Only a listing of a folder above,
        # which leaves the path out, shows that the place was reached.
        for below, above in pairwise(paths.lineage(path)):
            if above.endswith("://"):
                return Presence(True, below) if above == _MEMORY else OUT_OF_REACH
            if self._exists(above):
                is_listed = paths.split(below)[1] in self._names(above)
                return OUT_OF_REACH if is_listed else Presence(True, below)
        return OUT_OF_REACH


def _linked_folder(path: str) -> str | None:
    """Stored folders are never links, so one that is a link now was moved, and left that behind."""
    links = [above for above in paths.lineage(paths.split(path)[0]) if os.path.islink(above)]
    return links[-1] if links else None
