"""The kind and the content of each record, found without decoding it.

A record is a protobuf message. Beside a few fields that any record may have, it has exactly one,
whose number tells its kind. So those that name people and machines, and those that hold console
text, are never decoded.
"""

import numpy as np
from numpy.typing import NDArray

from warehouse.formats.wandb.spans import Spans
from warehouse.lazy_numpy import Integers

HISTORY, SUMMARY, CONFIG, RUN, EXIT = 2, 3, 5, 17, 18
#: Ours, for a record that has no such field, and for one that is not well formed.
EMPTY, MALFORMED = 0, -1
#: The fields that any record may have: its number, `control`, `uuid` and `_info`.
_COMMON = (1, 16, 19, 200)
#: protobuf's wire types for a whole number, and for bytes that follow their length.
_NUMBER, _BYTES = 0, 2
#: Enough for 2**35, which no size, and no count of records, reaches.
_VARINT_BYTES = 5


def kinds_of(records: Spans) -> tuple[Integers, Spans]:
    byte = np.frombuffer(records.data, np.uint8)
    kinds, starts, ends = np.full((3, len(records)), EMPTY)
    left, at, limits = np.arange(len(records)), records.starts, records.ends
    for _ in range(len(_COMMON) + 1):
        tag, after_tag = _varints(byte, at)
        number, start = _varints(byte, after_tag)
        field, has_bytes = tag >> 3, tag & 7 == _BYTES
        is_common = np.logical_or.reduce([field == each for each in _COMMON])
        end = start + number * has_bytes
        is_sound = (has_bytes | (is_common & (tag & 7 == _NUMBER))) & (end <= limits)
        kinds[left] = np.where(is_sound, field * ~is_common, MALFORMED)
        starts[left], ends[left] = start, end
        has_more = (is_sound & is_common & (end < limits)).nonzero()[0]
        if not len(has_more):
            break
        left, at, limits = left.take(has_more), end.take(has_more), limits.take(has_more)
    return kinds, Spans(records.data, starts, ends)


def _varints(byte: NDArray[np.uint8], at: Integers) -> tuple[Integers, Integers]:
    """The numbers at these places, and where each ends. A byte over 127 says that more follow."""
    last = byte.take(at)
    numbers, at = (last & 127).astype(int), at + 1
    for shift in range(7, 7 * _VARINT_BYTES, 7):
        if not (goes_on := last > 127).any():
            break
        last = byte.take(at) * goes_on
        numbers |= (last & 127).astype(int) << shift
        at += goes_on
    return numbers, at
