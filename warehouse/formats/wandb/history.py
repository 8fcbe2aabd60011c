"""The rows of a W&B run's history, as rows of numbers."""

import math
from collections.abc import Iterator, Mapping
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from warehouse.formats.wandb.flat_rows import Columns, flat_columns
from warehouse.formats.wandb.items import fields_in, numbers_in
from warehouse.formats.wandb.schema import Items
from warehouse.formats.wandb.spans import Spans
from warehouse.lazy_numpy import Floats, Integers
from warehouse.parse.calls import STEP_TAG
from warehouse.parse.parsed_log import LogBuilder

#: The ids that stand for W&B's own keys, which all begin with `_`.
_STEP, _TIME, _OTHER = -1, -2, -3
_OWN_IDS = {"_step": _STEP, "_timestamp": _TIME}
#: Enough to number the items of the rows that are decoded together.
_PLACE_BITS = 28
#: For some rows by their index, what the Trainer put in the summary just before.
Closings = Mapping[int, dict[str, float]]


class Rows(NamedTuple):
    """The arguments of `LogBuilder.add_many`."""

    ids: Integers
    values: Floats
    sizes: Integers
    steps: Floats
    times: Floats


class History:
    def __init__(self, builder: LogBuilder) -> None:
        self._numbering = builder.numbering
        self.undecoded = 0

    def rows(
        self, rows: Spans, flat: Columns, closings: Closings, cuts: Integers
    ) -> Iterator[Rows]:
        """The rows before each cut, and then the rest. One with no measure is left out."""
        ids, values, sizes, steps, times = self._measures(self._columns(rows, flat, closings))
        bounds = np.append(0, sizes.cumsum())
        for start, end in pairwise([0, *cuts.tolist(), len(sizes)]):
            numbers, kept = slice(bounds[start], bounds[end]), start + sizes[start:end].nonzero()[0]
            yield Rows(ids[numbers], values[numbers], sizes[kept], steps[kept], times[kept])

    def _columns(self, rows: Spans, flat: Columns, closings: Closings) -> Columns:
        """The rows that are not flat are decoded one by one, and put in among the others."""
        keys, key_ids, values, sizes = flat_columns(rows, without=closings) if closings else flat
        if not len(others := (sizes == 0).nonzero()[0]):
            return Columns(keys, key_ids, values, sizes)
        closing = (closings.get(index, {}) for index in others.tolist())
        decoded = list(map(self._numbers_in, rows[others], closing))
        places = sizes.cumsum()[others].repeat(counts := list(map(len, decoded)))
        sizes[others] = counts
        more_keys = list(dict.fromkeys(chain(*decoded)))
        id_of = {key: index for index, key in enumerate(more_keys, len(keys))}
        key_ids = np.insert(key_ids, places, [id_of[key] for key in chain(*decoded)])
        values = np.insert(values, places, [x for numbers in decoded for x in numbers.values()])
        return Columns(keys + more_keys, key_ids, values, sizes)

    def _numbers_in(self, row: bytes, closing: dict[str, float]) -> dict[str, float]:
        try:
            numbers = numbers_in(fields_in(Items.FromString(row).items))
        except DecodeError:
            self.undecoded += 1
            return {}
        return closing | numbers if STEP_TAG in numbers else numbers

    def _measures(self, columns: Columns) -> Rows:
        """Without W&B's own keys, which give each row its step and its time."""
        ids, values, count = self._ids(columns), columns.values, len(columns.sizes)
        row_numbers = np.arange(count).repeat(columns.sizes)
        steps, times = np.full((2, count), math.nan)
        for column, own_id in ((steps, _STEP), (times, _TIME)):
            own = (ids == own_id).nonzero()[0]
            column[row_numbers.take(own)] = values.take(own)
        steps[(steps != np.floor(steps)) | (abs(steps) > 2**53)] = math.nan
        measures = (ids >= 0).nonzero()[0]
        row_numbers = row_numbers.take(measures)
        # Newer clients shuffle the keys of each row, and equal sets of keys must look alike.
        # Each item's own place is part of what is sorted, which is quicker than a stable argsort.
        places = (row_numbers * len(self._numbering) + ids.take(measures)) << _PLACE_BITS
        order = np.sort(places | measures) & (2**_PLACE_BITS - 1)
        sizes = np.bincount(row_numbers, minlength=count)
        return Rows(ids.take(order), values.take(order), sizes, steps, times)

    def _ids(self, columns: Columns) -> Integers:
        """The log's id for the key of each number. It numbers keys as they are first met."""
        keys, key_ids, *_ = columns
        firsts, ids = np.zeros((2, len(keys)), np.int64)
        firsts[key_ids[::-1]] = np.arange(len(key_ids))[::-1]
        for index in firsts.argsort().tolist():
            key = keys[index]
            ids[index] = _OWN_IDS.get(key, _OTHER) if key.startswith("_") else self._numbering[key]
        of_numbers: Integers = ids.take(key_ids)
        return of_numbers
