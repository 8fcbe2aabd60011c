"""Stopping a command at each of its writes."""

import os
import shutil
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from warehouse import Warehouse


@contextmanager
def before_each_write(hook):
    """Calls `hook` with the name and arguments of each call that changes or flushes the disk.

    A commit writes from several threads. They take turns here, so the disk stands still while
    the hook looks at it.
    """
    turn = threading.RLock()
    calls = [(os, name) for name in ("replace", "fsync", "unlink", "rmdir")]
    with pytest.MonkeyPatch.context() as patch:
        for owner, name in (*calls, (Path, "write_bytes"), (Path, "write_text")):
            real = getattr(owner, name)

            def call(*arguments, name=name, real=real, **options):
                with turn:
                    hook(name, arguments)
                    return real(*arguments, **options)

            patch.setattr(owner, name, call)
        yield


def crash_images(warehouse, action, folder):
    """A copy of the folder in each state that it passes through: all that a kill can leave."""
    images, seen = [], []

    def copy(*_):
        files = sorted(path for path in warehouse.path.rglob("*") if path.is_file())
        if files not in seen:
            seen.append(files)
            images.append(Warehouse(shutil.copytree(warehouse.path, folder / str(len(images)))))

    with before_each_write(copy):
        action()
    return images
