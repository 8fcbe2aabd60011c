"""The fragments of many blocks of a .wandb file, found and checked at once.

A long run has millions of small fragments, and nearly always all are sound.
"""

import struct
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from warehouse.lazy_numpy import Integers

#: A fragment begins with its checksum, its length and its type. The checksum covers the type too.
HEADER = struct.Struct("<IHB")
_LENGTH_AT, _TYPE_AT = 4, 6
#: CRC-32 is back at its start after any bytes, their checksum xor this number, and two zero bytes.
_RESTART = 0x50B362E9


class Fragments(NamedTuple):
    """Where each fragment begins, header and all, and what its header says."""

    starts: Integers
    lengths: Integers
    types: NDArray[np.uint8]
    #: The index of the last fragment of each block.
    lasts: list[int]


def sound_fragments(data: bytearray, edges: Sequence[int]) -> Fragments | None:
    """Those of the blocks between these edges, or None if any is damaged or cut short.

    It writes over their headers.
    """
    found, lasts = [], []
    for at, edge in pairwise(edges):
        last_start = edge - HEADER.size
        if at > last_start:
            return None
        while at <= last_start:
            found.append(at)
            at += 7 + data[at + 4] + 256 * data[at + 5]  # The header, and the length that it gives.
        if at > edge:
            return None
        lasts.append(len(found) - 1)
    starts = np.array(found)
    lengths = at_each_byte(data, "<u2")[starts + _LENGTH_AT].astype(np.int64)
    fragments = Fragments(starts, lengths, at_each_byte(data, "u1")[starts + _TYPE_AT], lasts)
    return fragments if _pass_their_checksums(data, fragments) else None


def _pass_their_checksums(data: bytearray, fragments: Fragments) -> bool:
    """One call checks a whole block.

    The six bytes between two fragments' contents are made into the restart that fits the first
    one's checksum. If every fragment is sound, the block then has the checksum of its last alone.
    """
    starts, lengths, _, lasts = fragments
    checksums = at_each_byte(data, "<u4")[starts]
    at_each_byte(data, "<u4")[starts[1:]] = checksums[:-1] ^ _RESTART
    at_each_byte(data, "<u2")[starts + _LENGTH_AT] = 0
    firsts = [0, *(last + 1 for last in lasts[:-1])]
    begins, ends = starts[firsts] + _TYPE_AT, (starts + HEADER.size + lengths)[lasts]
    view = memoryview(data)
    blocks = (view[begin:end] for begin, end in zip(begins.tolist(), ends.tolist(), strict=True))
    return np.array_equal(list(map(crc32, blocks)), checksums[lasts])


def at_each_byte(data: bytearray, dtype: str) -> NDArray[Any]:
    """A view whose item i is the number of this type that begins at byte i."""
    return np.ndarray(len(data) - np.dtype(dtype).itemsize + 1, dtype, data, strides=1)
