"""What systems and filesystems do differently: syncing, replacing, reaching and locking files."""

import errno
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl

_READ_ONLY, _WRITABLE = 0o444, 0o666
#: How long Windows is given for a reader or a virus scanner to let go of a file.
PATIENCE_SECONDS = 2.0
#: What a filesystem answers if it has no locks: Lustre without `flock`, NFS without its lock
#: service, and some FUSE and SMB mounts. The last two are one number on Linux, but not on macOS.
NO_LOCKS = frozenset((errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP))


def sync(path: Path) -> None:
    """Wait until a file's content, or a folder's list of names, would survive a power cut."""
    is_windows = sys.platform == "win32"
    if is_windows and path.is_dir():
        return  # Windows opens no folder as a file, and NTFS journals the names itself.
    descriptor = os.open(path, os.O_RDWR if is_windows else os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":
            # There, fsync leaves the data in the drive's cache. Network disks lack this call.
            with suppress(OSError):
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)


def replace(source: Path, target: Path) -> None:
    _patiently(lambda: os.replace(source, target))


def replace_read_only(source: Path, target: Path) -> None:
    """Replace a read-only file, and make the new one read-only."""
    if sys.platform != "win32":
        source.chmod(_READ_ONLY)
        os.replace(source, target)
        return
    # Windows neither replaces nor deletes a read-only file.
    if target.exists():
        target.chmod(_WRITABLE)
    try:
        os.replace(source, target)
    finally:
        with suppress(FileNotFoundError):
            target.chmod(_READ_ONLY)


def remove(path: Path) -> None:
    """Delete a file if it is there, even a read-only one."""
    with suppress(FileNotFoundError):
        if sys.platform == "win32":
            path.chmod(_WRITABLE)
        _patiently(path.unlink)


def _patiently(change: Callable[[], object]) -> None:
    """Windows refuses to change a file's name while any program has the file open."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while sys.platform == "win32" and time.monotonic() < deadline:
        with suppress(PermissionError):
            change()
            return
        time.sleep(0.02)
    change()


def check_enterable(folder: str) -> None:
    """Raises for a folder whose files cannot be reached, though their names may be listed."""
    os.stat(os.path.join(folder, os.curdir))


def lacks_locks(file: Path) -> bool:
    """True on a filesystem such as Lustre mounted without flock."""
    return _refusal_to_lock(file) in NO_LOCKS


def is_locked_for_writing(file: Path) -> bool:
    """Always False on Windows, where such a file cannot be replaced in any case."""
    return _refusal_to_lock(file) in (errno.EAGAIN, errno.EACCES)


def _refusal_to_lock(file: Path) -> int | None:
    """The error number that asking for a reader's lock gives, if any."""
    if sys.platform != "win32":
        with suppress(FileNotFoundError), open(file, "rb") as opened:
            try:
                fcntl.lockf(opened, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except OSError as error:
                return error.errno
    return None


def is_surely_unused(file: Path) -> bool:
    """The file has no other name, and no program has it open. False where that cannot be told."""
    if sys.platform == "linux":
        with suppress(OSError), open(file, "rb") as opened:
            # Whoever opens the file meanwhile would send us SIGIO, which ends a process.
            fcntl.fcntl(opened, fcntl.F_SETSIG, signal.SIGURG)
            # Linux grants this lease only to the sole holder of a file.
            fcntl.fcntl(opened, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            return os.fstat(opened.fileno()).st_nlink == 1
    return False
