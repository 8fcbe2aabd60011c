"""The fragments of many blocks of a .wandb file, found and checked at once.

A long run has millions of small fragments, and nearly always all are sound.
"""

import struct
from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from warehouse.formats.wandb.spans import at_each_byte, follow_chains
from warehouse.lazy_numpy import Integers

#: A fragment begins with its checksum, its length and its type. The checksum covers the type too.
HEADER = struct.Struct("<IHB")
_LENGTH_AT, _TYPE_AT = 4, 6
_HEADER_FIELDS = np.dtype([("checksum", "<u4"), ("length", "<u2"), ("type", "u1")])
#: CRC-32 is back at its start after any bytes, their checksum xor this number, and two zero bytes.
_RESTART = 0x50B362E9


class Fragments(NamedTuple):
    """Where the content of each fragment begins and ends, and its type."""

    starts: Integers
    ends: Integers
    types: NDArray[np.uint8]


def sound_fragments(data: memoryview, edges: Sequence[int]) -> Fragments | None:
    """Those of the blocks between these edges, or None if any is damaged or cut short.

    Their headers are written over, unless it is None.
    """
    firsts, block_ends = np.array(edges[:-1]), np.array(edges[1:])
    length_at = at_each_byte(data, "<u2")[_LENGTH_AT:]
    # No fragment begins where there is no room for a header.
    limits = block_ends - HEADER.size + 1
    if (firsts >= limits).any():
        return None
    places, counts = follow_chains(firsts, limits, lambda at: at + HEADER.size + length_at[at])
    header_at = at_each_byte(data, f"V{HEADER.size}")
    headers = header_at[places]
    fields, starts = headers.view(_HEADER_FIELDS), places + HEADER.size
    fragments, lasts = (
        Fragments(starts, starts + fields["length"], fields["type"]),
        counts.cumsum() - 1,
    )
    if (fragments.ends[lasts] > block_ends).any():
        return None
    _chain_checksums(data, places, fields["checksum"])
    blocks = np.c_[firsts + _TYPE_AT, fragments.ends[lasts]].tolist()
    if [crc32(data[start:end]) for start, end in blocks] == fields["checksum"][lasts].tolist():
        return fragments
    header_at[places] = headers
    return None


def _chain_checksums(data: memoryview, places: Integers, checksums: NDArray[np.uint32]) -> None:
    """Rewrite the headers at these places, so that one call can check a whole block.

    The six bytes between two fragments' contents are made into the restart that fits the first
    one's checksum. If every fragment is sound, the block then has the checksum of its last alone.
    """
    at_each_byte(data, "<u4")[places[1:]] = checksums[:-1] ^ _RESTART
    at_each_byte(data, "<u2")[places + _LENGTH_AT] = 0
