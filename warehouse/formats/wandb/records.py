"""The framing of a .wandb file: blocks of 32 kB, across which a record is cut into fragments.

Records are passed on as the fields of one protobuf message, which the library then takes apart.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import IO, Any
from zlib import crc32

from warehouse.formats.wandb.fragments import HEADER, Fragments, at_each_byte, sound_fragments
from warehouse.parse.limits import check_limit
from warehouse.parse.log_limits import MAX_EVENT_BYTES, MAX_RECORD_BYTES, MAX_WANDB_RECORDS

_BLOCK_BYTES = 2**15
_BLOCKS_AT_ONCE = 32
_WHOLE, _FIRST, _LAST = 1, 2, 4
_CHECKSUM_OF_TYPE = [crc32(bytes([kind])) for kind in range(256)]
#: How protobuf marks field 16 as bytes.
_FIELD_TAG = (0x82, 0x01)


class Records:
    """The whole, sound records of a stream, some blocks' worth at a time, as a `RecordList`."""

    def __init__(self, stream: IO[bytes], offset: int) -> None:
        self._stream = stream
        #: Where the last record that was given ends.
        self.offset = offset
        #: How many stretches of the file failed their checksum.
        self.damaged = 0
        #: The fragments of a record that goes on in a later block.
        self._begun: list[bytes] = []
        self._fields: list[bytes | memoryview] = []
        self._count = 0

    def __iter__(self) -> Iterator[bytes]:
        position, is_whole = self.offset, True
        while is_whole:
            first_size = _BLOCK_BYTES - position % _BLOCK_BYTES
            edges = [0, *range(first_size, _BLOCKS_AT_ONCE * _BLOCK_BYTES + 1, _BLOCK_BYTES)]
            blocks = self._stream.read(edges[-1])
            is_whole = len(blocks) == edges[-1]
            copy = bytearray(blocks)
            if is_whole and (fragments := sound_fragments(copy, edges)):
                self._take_sound(copy, fragments, position)
            else:
                for start, end in pairwise(edges):
                    self._take_each(blocks[start:end], end - start, position + start)
            position += len(blocks)
            check_limit(self._count + self.damaged, MAX_WANDB_RECORDS, "records")
            check_limit(position, MAX_EVENT_BYTES, "bytes")
            message, self._fields = b"".join(self._fields), []
            yield message

    def _take_sound(self, data: bytearray, fragments: Fragments, position: int) -> None:
        """Whole records that lie side by side become fields where they are, by new headers."""
        starts, lengths, types, lasts = fragments
        each_byte = at_each_byte(data, "u1")
        for place, byte in enumerate(_field_header(lengths)):
            each_byte[starts + place] = byte
        view, first = memoryview(data), 0
        for index in sorted({*lasts, *(types != _WHOLE).nonzero()[0].tolist()}):
            start = int(starts[index])
            if index > first:
                self._fields.append(view[starts[first] : start])
                self._count += index - first
                self.offset = position + start
            end = start + HEADER.size + int(lengths[index])
            self._take_one(bytes(view[start + HEADER.size : end]), types[index], position + end)
            first = index + 1

    def _take_each(self, block: bytes, size: int, position: int) -> None:
        """Add the records that end in a block. It has `size` bytes, unless the file ends in it."""
        at, last, is_lost = 0, len(block) - HEADER.size, False
        while at <= last:
            checksum, length, kind = HEADER.unpack_from(block, at)
            start = at + HEADER.size
            data = block[start : start + length]
            if crc32(data, _CHECKSUM_OF_TYPE[kind]) != checksum or len(data) < length:
                # A crash can cut the last fragment short, or leave the rest as zero bytes.
                is_torn = len(block) < start + length <= size or not block[at:].strip(b"\0")
                self.damaged += not (is_torn or is_lost)
                self._begun = []
                # If only the content is damaged, the next fragment lies where the length says.
                if is_torn or is_lost:
                    return
                at, is_lost = start + length, True
                continue
            at, is_lost = start + length, False
            self._take_one(data, kind, position + at)

    def _take_one(self, data: bytes, kind: int, end: int) -> None:
        if record := data if kind == _WHOLE else self._joined(data, kind):
            self._fields += bytes(_field_header(len(record))), record
            self._count += 1
            self.offset = end

    def _joined(self, data: bytes, kind: int) -> bytes | None:
        """The record that this fragment ends. One that is too large to be numbers is left out."""
        if kind == _FIRST:
            self._begun = [data]
        elif self._begun and len(self._begun) * _BLOCK_BYTES < MAX_RECORD_BYTES:
            self._begun.append(data)
        else:
            self._begun = []
        if kind != _LAST:
            return None
        record, self._begun = b"".join(self._begun), []
        return record


def _field_header(length: Any) -> list[Any]:
    """The bytes before a field of this length, or before each of an array of them.

    The length is written in five groups of seven bits, so that this is as long as W&B's header.
    """
    return [*_FIELD_TAG, *(length >> shift & 0x7F | 0x80 for shift in (0, 7, 14, 21)), length >> 28]
