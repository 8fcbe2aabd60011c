"""The rows of history in which each item is a short key and one plain number, as columns.

Nearly all rows are such. Their items are laid out alike, so they can be cut out together:

    _ITEM size, _KEY or _NESTED_KEY size, the key, _JSON size, the number
"""

from collections.abc import Collection
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from warehouse.formats.wandb.items import text_of
from warehouse.formats.wandb.schema import Items
from warehouse.formats.wandb.spans import Spans, follow_chains
from warehouse.lazy_numpy import Floats, Integers, Mask

#: The tags by which protobuf marks these fields of a row, and of an item.
_ITEM, _STEP = 0x0A, 0x12
_KEY, _NESTED_KEY, _JSON = 0x0A, 0x12, (0x82, 0x01)
#: A size below this is written as one byte.
_SHORT = 128
#: The bytes before an item's content, before its key, and between its key and its number.
_TO_CONTENT, _TO_KEY, _TO_NUMBER = 2, 4, 3
_SMALLEST_ITEM = _TO_KEY + _TO_NUMBER + 1
#: Fewer bytes of rows than this are quicker to decode one by one.
_FEW_BYTES = 4096
#: A row of this size has more keys than a log may, or has something else.
_LONG_ROW_BYTES = 2**21
#: Row i fills all but the first i bytes of a key with one that UTF-8 never has.
_FILLINGS = (1 - np.tri(_SHORT, k=-1, dtype=np.uint8)) * 0xFF
_HASH_FACTOR, _SLOT_BITS = 0x9E3779B97F4A7C15, 15


class Columns(NamedTuple):
    """The numbers of some rows."""

    keys: list[str]
    #: For each number, its index into `keys`, and its value.
    key_ids: Integers
    values: Floats
    #: How many numbers each row has.
    sizes: Integers


def flat_columns(rows: Spans, without: Collection[int] = ()) -> Columns:
    """A row that is not flat has no number here, and neither has one with such an index."""
    is_tried = (rows.sizes < _LONG_ROW_BYTES) & (rows.sizes.sum() >= _FEW_BYTES)
    tried = Spans(rows.data, rows.starts, np.where(is_tried, rows.ends, rows.starts))
    keys, numbers, sizes = _items(tried)
    if not len(numbers) or (column := _parsed(numbers)) is None:
        return Columns([], np.zeros(0, np.int64), np.zeros(0), sizes * 0)
    values, is_flat, row_ends = column.to_numpy(writable=True), sizes > 0, sizes.cumsum()
    # JSON's -0 is a whole number, and those have no sign of zero.
    values[(values == 0) & (numbers.sizes == len("-0"))] = 0
    is_flat[list(without)] = False
    is_flat[row_ends.searchsorted(column.is_null().to_numpy().nonzero()[0], "right")] = False
    item_ends = numbers.ends[row_ends[is_flat] - 1]
    is_flat[is_flat] = _end_with_their_items(rows[is_flat], item_ends)
    if sizes[~is_flat].any():
        kept = is_flat.repeat(sizes)
        keys, values = keys[kept], values[kept]
    first_alike = _first_alike(_as_words(keys))
    is_first = first_alike == np.arange(len(keys))
    key_ids = (is_first.cumsum() - 1).take(first_alike)
    return Columns(list(map(text_of, keys[is_first])), key_ids, values, sizes * is_flat)


def _items(rows: Spans) -> tuple[Spans, Spans, Integers]:
    """The key and the number of each item, and how many items each row has.

    An item that is laid out otherwise gets an empty number.
    """
    byte = np.frombuffer(rows.data, np.uint8)
    starts, counts = follow_chains(rows.starts, rows.ends, partial(_after, byte, _ITEM))
    size, key_tag, key_size = (byte[place:].take(starts) for place in range(1, _TO_KEY))
    key_starts = starts + _TO_KEY
    key_ends: Integers = np.add(key_starts, key_size)
    tag, more_tag, number_size = (byte[place:].take(key_ends) for place in range(_TO_NUMBER))
    number_starts = key_ends + _TO_NUMBER
    ends: Integers = np.add(number_starts, number_size)
    is_usual = (key_tag == _KEY) | (key_tag == _NESTED_KEY)
    is_usual &= (tag == _JSON[0]) & (more_tag == _JSON[1]) & (size < _SHORT)
    is_usual &= ends == starts + _TO_CONTENT + size
    ends[~is_usual] = number_starts[~is_usual]
    return Spans(rows.data, key_starts, key_ends), Spans(rows.data, number_starts, ends), counts


def _after(byte: NDArray[np.uint8], tag: int, at: Integers) -> Integers:
    """The end of the field at each place, if it has this tag. Else the same place."""
    size: Integers = byte[1:].take(at).astype(np.int64) + _TO_CONTENT
    return at + size * np.equal(byte.take(at), tag)


def _end_with_their_items(rows: Spans, item_ends: Integers) -> Mask:
    """The rows whose items, which end at these places, are followed by no more."""
    rests = Spans(rows.data, item_ends, rows.ends)
    after_steps = _after(np.frombuffer(rows.data, np.uint8), _STEP, item_ends)
    # What follows a row's step is mostly too short to be an item.
    has_more = rows.ends - after_steps >= _SMALLEST_ITEM
    has_more[has_more] = list(map(_has_items, rests[has_more]))
    return (rests.sizes >= 0) & ~has_more


def _has_items(fields: bytes) -> bool:
    try:
        return bool(Items.FromString(fields).items)
    except DecodeError:
        return True


def _parsed(numbers: Spans) -> pl.Series | None:
    """Doubles, with null for a text that is no number. None if some text is not UTF-8."""
    # Unlike a series of bytes, this one is made without a copy.
    data = pl.Series(np.frombuffer(numbers.data, np.uint8)).implode().cast(pl.Binary)
    texts = pl.lit(data).bin.slice(pl.Series(numbers.starts), pl.Series(numbers.sizes))
    values = pl.select(texts.cast(pl.String).cast(pl.Float64, strict=False), eager=False)
    try:
        return values.collect(engine="in-memory").to_series()
    except pl.exceptions.ComputeError:
        return None


def _as_words(keys: Spans) -> NDArray[np.uint64]:
    """For each key a row of numbers, which is equal for equal keys."""
    sizes = keys.sizes
    width = int(sizes.max(initial=0)) // 8 * 8 + 8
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
