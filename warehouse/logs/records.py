"""The framing of an event file: a length, its checksum, the record, and the record's checksum."""

import io
import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import IO

from google_crc32c import value as crc32c

from warehouse.logs.limits import MAX_EVENT_BYTES, MAX_RECORD_BYTES, MAX_RECORDS, check_limit

_HEADER, _CHECKSUM = struct.Struct("<QI"), struct.Struct("<I")
_CHUNK_BYTES = 2**20


def masked(checksum: int) -> int:
    """The form in which TensorFlow stores a checksum."""
    return ((checksum >> 15 | checksum << 17) + 0xA282EAD8) & 0xFFFFFFFF


@lru_cache(maxsize=1024)
def record_length(header: bytes) -> int | None:
    """The length that a record's first twelve bytes give; None if they fail their checksum."""
    length, checksum = _HEADER.unpack(header)
    return int(length) if masked(crc32c(header[:8])) == checksum else None


def starts_like_events(head: bytes) -> bool:
    return len(head) >= _HEADER.size and record_length(head[: _HEADER.size]) is not None


class Records:
    """The whole, sound records of a stream, a chunk's worth at a time."""

    def __init__(self, stream: IO[bytes], offset: int) -> None:
        self._stream = stream
        #: Where the record after those given so far begins.
        self.offset = offset
        #: How many records failed their checksum.
        self.damaged = 0
        #: A length failed its checksum, so no later record can be found.
        self.is_lost = False
        self._count = 0

    def __iter__(self) -> Iterator[list[bytes]]:
        rest, wanted = b"", _CHUNK_BYTES
        while not self.is_lost and (chunk := self._stream.read(wanted)):
            data = rest + chunk
            records, used, next_size = self._split(data)
            rest, self.offset = data[used:], self.offset + used
            self._count += len(records)
            check_limit(self._count + self.damaged, MAX_RECORDS, "records")
            check_limit(self.offset + next_size, MAX_EVENT_BYTES, "bytes")
            yield records
            if next_size > MAX_RECORD_BYTES:
                if not self._skip(next_size - len(rest)):
                    return
                rest, self.offset, next_size = b"", self.offset + next_size, 0
            wanted = max(_CHUNK_BYTES, next_size - len(rest))

    def _split(self, data: bytes) -> tuple[list[bytes], int, int]:
        """The sound records, how many bytes they took, and the size of the next if it is known."""
        records: list[bytes] = []
        at, size, checksum_at = 0, len(data), _CHECKSUM.unpack_from
        header_size, checksum_size = _HEADER.size, _CHECKSUM.size
        while (start := at + header_size) <= size:
            length = record_length(data[at:start])
            if length is None:
                # A crash can leave the unwritten end of a file as zero bytes, which is no damage.
                self.damaged += any(data[at:])
                self.is_lost = True
                break
            end = start + length
            if end + checksum_size > size:
                return records, at, end + checksum_size - at
            record = data[start:end]
            if masked(crc32c(record)) == checksum_at(data, end)[0]:
                records.append(record)
            else:
                self.damaged += 1
            at = end + checksum_size
        return records, at, 0

    def _skip(self, size: int) -> bool:
        """Pass over a record that is too large to be a scalar. False if the stream ends in it."""
        if self._stream.seekable():
            self._stream.seek(size - 1, io.SEEK_CUR)
            return bool(self._stream.read(1))
        while size and (chunk := self._stream.read(min(size, _CHUNK_BYTES))):
            size -= len(chunk)
        return not size
