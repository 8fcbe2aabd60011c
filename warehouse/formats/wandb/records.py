"""The framing of a .wandb file: blocks of 32 kB, across which a record is cut into fragments."""

from bisect import bisect_right
from collections.abc import Iterator
from io import BufferedIOBase
from itertools import pairwise
from zlib import crc32

import numpy as np

from warehouse.formats.wandb.fragments import HEADER, Fragments, sound_fragments
from warehouse.formats.wandb.spans import PADDING, Spans
from warehouse.parse.limits import check_limit
from warehouse.parse.log_limits import MAX_EVENT_BYTES, MAX_RECORD_BYTES, MAX_WANDB_RECORDS

_BLOCK_BYTES = 2**15
_BLOCKS_AT_ONCE = 256
#: W&B's types of fragment, and ours for one that is damaged.
_WHOLE, _FIRST, _LAST, _LOST = 1, 2, 4, -1
_CHECKSUM_OF_TYPE = [crc32(bytes([kind])) for kind in range(256)]


class Records:
    """The whole, sound records of a stream, some blocks' worth at a time."""

    def __init__(self, stream: BufferedIOBase, offset: int) -> None:
        self._stream = stream
        #: Where the last record that was given ends.
        self.offset = offset
        #: How many stretches of the file failed their checksum.
        self.damaged = 0
        #: The fragments of a record that goes on in a later block.
        self._begun: list[bytes] = []
        self._count = 0

    def __iter__(self) -> Iterator[Spans]:
        position, is_whole = self.offset, True
        while is_whole:
            first_size = _BLOCK_BYTES - position % _BLOCK_BYTES
            edges = [0, *range(first_size, _BLOCKS_AT_ONCE * _BLOCK_BYTES + 1, _BLOCK_BYTES)]
            # There is room for each record a second time. Room that is not used costs no memory.
            room = 2 * edges[-1] + len(self._begun) * _BLOCK_BYTES + PADDING
            data = np.empty(room, np.uint8).data
            size = self._stream.readinto(data[: edges[-1]])
            records = self._records(data, size, self._fragments(data[:size], edges), position)
            position, is_whole = position + size, size == edges[-1]
            self._count += len(records)
            check_limit(self._count + self.damaged, MAX_WANDB_RECORDS, "records")
            check_limit(position, MAX_EVENT_BYTES, "bytes")
            yield records

    def _fragments(self, data: memoryview, edges: list[int]) -> Fragments:
        """Those of the blocks between these edges. The file may end in any of them."""
        whole, found = bisect_right(edges, len(data)) - 1, []
        if whole and (sound := sound_fragments(data, edges[: whole + 1])):
            found, edges = [sound], edges[whole:]
        others = [each for block in pairwise(edges) for each in self._checked(data, *block)]
        found.append(Fragments(*np.array(others, int).reshape(-1, 3).T))
        return Fragments(*map(np.concatenate, zip(*found, strict=True)))

    def _checked(self, data: memoryview, at: int, edge: int) -> Iterator[tuple[int, int, int]]:
        """The fragments of one block, each checked alone. A damaged one has the type `_LOST`."""
        block_end, is_lost = min(edge, len(data)), False
        while at <= block_end - HEADER.size:
            checksum, length, kind = HEADER.unpack_from(data, at)
            start, end = at + HEADER.size, at + HEADER.size + length
            if end <= block_end and crc32(data[start:end], _CHECKSUM_OF_TYPE[kind]) == checksum:
                yield start, end, kind
                at, is_lost = end, False
                continue
            yield at, at, _LOST
            # A crash can cut the last fragment short, or leave the rest as zero bytes.
            is_torn = block_end < end <= edge or not any(data[at:block_end])
            if is_torn or is_lost:
                return
            # If only the content is damaged, the next fragment lies where the length says.
            at, is_lost, self.damaged = end, True, self.damaged + 1

    def _records(self, data: memoryview, size: int, fragments: Fragments, position: int) -> Spans:
        """The blocks are the first `size` bytes. Records that were cut are joined after them."""
        starts, ends, types = fragments
        is_record, places = (types == _WHOLE) & (ends > starts), np.array([starts, ends])
        cut = (types != _WHOLE).nonzero()[0]
        for index, start, end, kind in np.c_[cut, starts[cut], ends[cut], types[cut]].tolist():
            if record := self._joined(bytes(data[start:end]), kind):
                start, size = size, size + len(record)
                data[start:size] = record
                is_record[index], places[:, index] = True, (start, size)
        if is_record.any():
            self.offset = position + int(ends[is_record][-1])
        data[size : size + PADDING] = bytes(PADDING)
        return Spans(data[: size + PADDING], *places.compress(is_record, axis=1))

    def _joined(self, data: bytes, kind: int) -> bytes | None:
        """The record that this fragment ends. One that is too large to be numbers is left out."""
        has_room = len(self._begun) * _BLOCK_BYTES < MAX_RECORD_BYTES
        if kind == _FIRST:
            self._begun = [data]
        elif self._begun and has_room and kind != _LOST:
            self._begun.append(data)
        else:
            self._begun = []
        if kind != _LAST:
            return None
        record, self._begun = b"".join(self._begun), []
        return record
