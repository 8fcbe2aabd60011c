"""One writer at a time, whether or not the filesystem has locks.

A writer takes the system's lock on `.lock`, which ends with its holder. Where the system refuses,
the writer creates `.lock.soft` instead, a file that names its holder and that only one can create.

Locks can work on one machine and fail on the next, as when an NFS client's lock service is down.
So the holder of the system's lock shows itself by the file `.lock.held`. Each kind of writer makes
its own file before it looks for the other kind's, so of two writers at least one sees the other.
"""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from warehouse.disk import NO_LOCKS, remove
from warehouse.errors import WarehouseError
from warehouse.layout import LOCK, LOCK_HELD, SOFT_LOCK

WAIT_SECONDS = 600.0
_POLL_SECONDS = 0.05
log = logging.getLogger(__name__)


class Busy(WarehouseError):
    """Another process is writing."""


def is_writable(root: Path) -> bool:
    return all(os.access(path, os.W_OK) for path in (root, root / LOCK) if path.exists())


def sqlite_uri(file: Path) -> str:
    """The writer's lock stands in for SQLite's, which some cluster filesystems cannot give."""
    return f"{file.as_uri()}?nolock=1"


@contextmanager
def writer_lock(root: Path, *, wait: bool = True) -> Iterator[None]:
    if not is_writable(root):
        raise WarehouseError(
            f"{root} is read-only to you. You can query it. To change it, ask its owner for "
            "write access, or copy the folder and give the copy with -w."
        )
    deadline, has_warned = time.monotonic() + WAIT_SECONDS, False
    while True:
        with ExitStack() as held:
            if (obstacle := _try_locking(root, held)) is None:
                yield
                return
        advice = _if_stuck(obstacle)
        if not wait or time.monotonic() > deadline:
            raise Busy(
                f"Another command is writing to {root}. Try again when it has finished.{advice}"
            )
        if not has_warned:
            log.warning("Waiting for another command that is writing to %s.%s", root, advice)
            has_warned = True
        time.sleep(_POLL_SECONDS)


def _try_locking(root: Path, held: ExitStack) -> Path | None:
    """Become the writer until `held` closes, or give the file that shows another writer."""
    from filelock import SoftFileLock, Timeout

    soft_lock, sign = root / SOFT_LOCK, root / LOCK_HELD
    try:
        if not _take_system_lock(root, held):
            held.enter_context(SoftFileLock(soft_lock, blocking=False))
            return sign if sign.exists() else None
        remove(sign)  # A killed writer left it, perhaps under another user's name.
        held.callback(remove, sign)
        sign.touch()
        if soft_lock.exists():
            # Taking the soft lock clears one whose holder has died on this machine.
            held.enter_context(SoftFileLock(soft_lock, blocking=False))
    except Timeout as refusal:
        return Path(refusal.lock_file)
    return None


def _take_system_lock(root: Path, held: ExitStack) -> bool:
    """False where the filesystem has no locks. Raises `Timeout` if another writer holds it."""
    from filelock import FileLock

    try:
        # filelock's own fallback knows only ENOSYS, and takes an idle `.lock` for a holder's.
        held.enter_context(FileLock(root / LOCK, blocking=False, fallback_to_soft=False))
    except OSError as error:
        if error.errno in NO_LOCKS:
            return False
        raise
    return True


def _if_stuck(obstacle: Path) -> str:
    """Unlike the system's lock, a file outlives a holder that died on another machine."""
    if obstacle.name == LOCK:
        return ""
    return f" If none is running on any machine, delete {obstacle}."
