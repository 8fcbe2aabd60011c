"""One writer at a time."""

import fcntl
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from warehouse.errors import WarehouseError
from warehouse.layout import LOCK

WAIT_SECONDS = 600.0
log = logging.getLogger(__name__)


class Busy(WarehouseError):
    """Another process is writing."""


@contextmanager
def writer_lock(root: Path, *, wait: bool = True) -> Iterator[None]:
    """The kernel drops the lock when its holder ends, so a killed writer leaves none behind."""
    deadline = time.monotonic() + (WAIT_SECONDS if wait else 0)
    told = False
    with open(root / LOCK, "a") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise Busy(
                        f"Another command is writing to {root}. Try again when it has finished."
                    ) from None
                if not told:
                    log.warning("Waiting for another command that is writing to %s.", root)
                    told = True
                time.sleep(0.05)
        yield
