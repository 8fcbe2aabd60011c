"""A member of a plain tar on the disk, which is read where it lies and never copied."""

import hashlib
import io
import os
from typing import IO, Any, NamedTuple

from warehouse.parse.limits import Refused

_PIECE_BYTES = 2**18


class DiskFile(NamedTuple):
    """A file as it was when it was opened."""

    path: str
    version: tuple[int, ...]

    @classmethod
    def behind(cls, stream: IO[bytes]) -> "DiskFile | None":
        """None unless the stream is a file that another process could open by its path."""
        path = getattr(stream, "name", None)
        if type(stream) is io.BufferedReader and isinstance(path, str):
            return cls(path, _version(stream.fileno()))
        return None


class Span(NamedTuple):
    tar: DiskFile
    offset: int
    length: int

    def open(self) -> Any:
        return _SpanReader(self)

    def digest(self) -> str:
        """Equal to the stamp that a spool gives the same content."""
        digest = hashlib.sha1(usedforsecurity=False)
        with self.open() as stream:
            while piece := stream.read(_PIECE_BYTES):
                digest.update(piece)
        return digest.hexdigest()


class _SpanReader(io.RawIOBase):
    def __init__(self, span: Span) -> None:
        self._version, self._left = span.tar.version, span.length
        self._file: IO[bytes] = io.BytesIO()
        try:
            self._file = open(span.tar.path, "rb", buffering=0)  # noqa: SIM115
        except FileNotFoundError:
            raise _changed() from None
        self._file.seek(span.offset)

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        if not self._left:
            return b""
        data = self._file.read(self._left if size < 0 else min(size, self._left))
        # The check comes after the read, so that no byte of a later tar can pass for the member's.
        if _version(self._file.fileno()) != self._version:
            raise _changed()
        self._left -= len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()


def _version(descriptor: int) -> tuple[int, ...]:
    """A copy can keep a file's size and time of writing, but not its time of last change."""
    status = os.fstat(descriptor)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _changed() -> Refused:
    return Refused("unreadable", "Its archive changed while it was being read. Ingest again.")
