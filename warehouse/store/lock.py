"""One writer at a time."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from warehouse.disk import lacks_locks
from warehouse.errors import WarehouseError
from warehouse.layout import LOCK, MANIFEST

WAIT_SECONDS = 600.0
log = logging.getLogger(__name__)


class Busy(WarehouseError):
    """Another process is writing."""


def is_writable(root: Path) -> bool:
    return all(os.access(path, os.W_OK) for path in (root, root / LOCK) if path.exists())


@contextmanager
def writer_lock(root: Path, *, wait: bool = True) -> Iterator[None]:
    """The system drops the lock when its holder ends, so a killed writer leaves none behind.

    Where the filesystem has no locks, the file itself is the lock, and names its holder.
    """
    from filelock import FileLock, Timeout

    if not is_writable(root):
        raise WarehouseError(
            f"{root} is read-only to you. You can query it. To change it, ask its owner for "
            "write access, or copy the folder and give the copy with -w."
        )
    lock = FileLock(root / LOCK)
    with warnings.catch_warnings(), suppress(Timeout):
        warnings.filterwarnings("ignore", "flock not supported")
        lock.acquire(blocking=False)
    if wait and not lock.is_locked:
        log.warning("Waiting for another command that is writing to %s.%s", root, _if_stuck(root))
        with suppress(Timeout):
            lock.acquire(WAIT_SECONDS)
    if not lock.is_locked:
        raise Busy(
            f"Another command is writing to {root}. Try again when it has finished."
            + _if_stuck(root)
        )
    try:
        yield
    finally:
        lock.release()


def _if_stuck(root: Path) -> str:
    """A lock that is only a file outlives a holder that died on another machine."""
    if not lacks_locks(root / MANIFEST):
        return ""
    return f" If none is running on any machine, delete {root / LOCK}."
