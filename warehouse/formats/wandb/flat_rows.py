"""Many rows of history as columns, where each item is a short key and one plain number.

Nearly all rows are such. Their items are laid out alike, so they can be cut out together:

    _ITEM size, _KEY or _NESTED_KEY size, the key, _JSON size, the number
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from warehouse.formats.wandb.schema import Items
from warehouse.formats.wandb.spans import Spans, follow_chains
from warehouse.lazy_numpy import Floats, Integers

#: The tags by which protobuf marks these fields of a row, and of an item.
_ITEM, _STEP = 0x0A, 0x12
_KEY, _NESTED_KEY, _JSON = 0x0A, 0x12, (0x82, 0x01)
#: A size below this is written as one byte.
_SHORT = 128
#: The bytes before an item's content, before its key, and between its key and its number.
_TO_CONTENT, _TO_KEY, _TO_NUMBER = 2, 4, 3
_SMALLEST_ITEM = _TO_KEY + _TO_NUMBER + 1
#: Row i fills all but the first i bytes of a key with one that UTF-8 never has.
_FILLINGS = (1 - np.tri(_SHORT, k=-1, dtype=np.uint8)) * 0xFF
_HASH_FACTOR, _SLOT_BITS = 0x9E3779B97F4A7C15, 15


class FlatRows(NamedTuple):
    #: The distinct keys, in the order in which they first come.
    keys: list[bytes]
    #: For each item, its index into `keys`, and its value.
    key_ids: Integers
    values: Floats
    #: How many items each row has.
    sizes: Integers


def flat_rows(rows: Spans) -> FlatRows | None:
    """None if any row has an item of another kind, or far more items than the others."""
    if not (items := _items(rows)):
        return None
    keys, numbers, sizes = items
    if (values := _values(numbers)) is None:
        return None
    first_alike = _first_alike(_as_words(keys))
    is_first = first_alike == np.arange(len(keys))
    return FlatRows(list(keys[is_first]), (is_first.cumsum() - 1).take(first_alike), values, sizes)


def _items(rows: Spans) -> tuple[Spans, Spans, Integers] | None:
    """The key and the number of each item, and how many items each row has."""
    byte = np.frombuffer(rows.data, np.uint8)

    def after(tag: int, at: Integers) -> Integers:
        """The end of the field here, if it has this tag. Else the same place."""
        size: Integers = byte[1:].take(at).astype(np.int64) + _TO_CONTENT
        return at + size * np.equal(byte.take(at), tag)

    # Each row takes a step for each item of the longest, so one far longer than the rest is cut.
    most_items = max(rows.sizes.mean(), 1)
    starts, counts = follow_chains(rows.starts, rows.ends, partial(after, _ITEM), most_items)
    if not counts.all():
        return None
    size, key_tag, key_size = (byte[place:].take(starts) for place in range(1, _TO_KEY))
    key_starts = starts + _TO_KEY
    key_ends: Integers = np.add(key_starts, key_size)
    tag, more_tag, number_size = (byte[place:].take(key_ends) for place in range(_TO_NUMBER))
    number_starts = key_ends + _TO_NUMBER
    ends: Integers = np.add(number_starts, number_size)
    is_flat = (key_tag == _KEY) | (key_tag == _NESTED_KEY)
    is_flat &= (tag == _JSON[0]) & (more_tag == _JSON[1]) & (size < _SHORT)
    is_flat &= ends == starts + _TO_CONTENT + size
    if not is_flat.all():
        return None
    rests = Spans(rows.data, ends[counts.cumsum() - 1], rows.ends)
    # What follows a row's step is mostly too short to be an item.
    may_have_items = rests.ends - after(_STEP, rests.starts) >= _SMALLEST_ITEM
    if (rests.sizes < 0).any() or _has_items(b"".join(rests[may_have_items])):
        return None
    return Spans(rows.data, key_starts, key_ends), Spans(rows.data, number_starts, ends), counts


def _has_items(fields: bytes) -> bool:
    try:
        return bool(Items.FromString(fields).items)
    except DecodeError:
        return True


def _values(numbers: Spans) -> Floats | None:
    # Unlike a series of bytes, this one is made without a copy.
    data = pl.Series(np.frombuffer(numbers.data, np.uint8)).implode().cast(pl.Binary)

    def parsed(some: Spans) -> pl.Expr:
        texts = pl.lit(data).bin.slice(pl.Series(some.starts), pl.Series(some.sizes))
        return texts.cast(pl.String).cast(pl.Float64)

    # polars works on columns side by side, so each half is one. They may share the middle number.
    values, half = np.empty(len(numbers)), (len(numbers) + 1) // 2
    try:
        halves = pl.select(first=parsed(numbers[:half]), last=parsed(numbers[-half:]))
        values[:half], values[-half:] = (each.to_numpy() for each in halves)
    except pl.exceptions.PolarsError:
        return None
    # JSON's -0 is a whole number, and those have no sign of zero.
    return np.where((values == 0) & (numbers.sizes == len("-0")), 0, values)


def _as_words(keys: Spans) -> NDArray[np.uint64]:
    """For each key a row of numbers, which is equal for equal keys."""
    sizes = keys.sizes
    width = int(sizes.max()) // 8 * 8 + 8
    fillings = _FILLINGS[:, :width].copy().view(np.uint64)
    return keys.heads(width).view(np.uint64) | fillings.take(sizes, axis=0)


def _first_alike(words: NDArray[np.uint64]) -> Integers:
    """For each row, the index of the first that is equal to it. A hash table spares a sort."""
    width = words.shape[1]
    hashes = words @ np.full(width, _HASH_FACTOR, np.uint64).cumprod()
    slots = (hashes >> 64 - _SLOT_BITS).view(np.int64)
    first_in_slot = np.empty(2**_SLOT_BITS, np.int64)
    first_in_slot[slots[::-1]] = np.arange(len(slots))[::-1]
    firsts: Integers = first_in_slot.take(slots)
    # The few rows that met another in their slot are sorted after all.
    if len(others := np.unique(np.flatnonzero(words.take(firsts, axis=0) != words) // width)):
        _, found, which = np.unique(words[others], return_index=True, return_inverse=True, axis=0)
        firsts[others] = others[found[which.ravel()]]
    return firsts
