"""Remembering the files whose first bytes showed them to be no log, so as to open each only once.

A project may have thousands of notebooks and READMEs, and `watch` scans them every few seconds.
"""

from hashlib import blake2b

from warehouse.formats.format import Format, Place
from warehouse.sources.files import File
from warehouse.version import __version__

_DIGEST_BYTES = 8
#: Beyond this many files, those that were remembered first are looked into again.
_MOST_FILES = 200_000


class PassedOver:
    """A digest stands for a file as it is, and for the reader that judged it."""

    def __init__(self, stored: bytes = b"") -> None:
        starts = range(0, len(stored) - _DIGEST_BYTES + 1, _DIGEST_BYTES)
        self._digests = dict.fromkeys(stored[start : start + _DIGEST_BYTES] for start in starts)
        self._stored_count = len(self._digests)

    def is_a_log(self, file: File, log_format: Format, place: Place) -> bool:
        """The format's verdict. Give the file as it was before anything was read of it."""
        text = f"{__version__} {log_format.version} {file.stamp} {file.path}"
        digest = blake2b(text.encode(), digest_size=_DIGEST_BYTES).digest()
        if digest not in self._digests and log_format.is_found_in(place):
            return True
        self._digests[digest] = None
        return False

    def dump(self) -> bytes | None:
        """None if no digest is new."""
        if len(self._digests) == self._stored_count:
            return None
        return b"".join(list(self._digests)[-_MOST_FILES:])
