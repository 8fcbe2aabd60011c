"""Remembering the files whose first bytes showed them to be no log, so as to open each only once.

A project may have thousands of notebooks and READMEs, and `watch` scans them every few seconds.
"""

from hashlib import blake2b

from warehouse.formats.format import Format
from warehouse.sources.files import File
from warehouse.version import __version__

_MARK_BYTES = 8
#: Beyond this many files, those that were met longest ago are looked into again.
_MOST_FILES = 200_000


class PassedOver:
    """A mark stands for a file as it is, and for the reader that judged it."""

    def __init__(self, stored: bytes = b"") -> None:
        starts = range(0, len(stored) - _MARK_BYTES + 1, _MARK_BYTES)
        self.marks = dict.fromkeys(stored[start : start + _MARK_BYTES] for start in starts)
        self._stored_count = len(self.marks)

    def dump(self) -> bytes | None:
        """None if no mark is new."""
        if len(self.marks) == self._stored_count:
            return None
        return b"".join(list(self.marks)[-_MOST_FILES:])


def mark_of(file: File, log_format: Format) -> bytes:
    text = f"{__version__} {log_format.version} {file.stamp} {file.path}"
    return blake2b(text.encode(), digest_size=_MARK_BYTES).digest()
