"""The rows of a W&B run's history, as rows of numbers."""

import math

import numpy as np
from google.protobuf.message import DecodeError

from warehouse.formats.wandb.flat_rows import FlatRows, flat_rows
from warehouse.formats.wandb.items import fields_in, numbers_in, text_of
from warehouse.formats.wandb.schema import Items
from warehouse.formats.wandb.spans import Spans
from warehouse.parse.calls import STEP_TAG
from warehouse.parse.launch import as_step
from warehouse.parse.parsed_log import LogBuilder

#: The ids that stand for W&B's own keys.
_STEP, _TIME, _OTHER = -1, -2, -3
#: Fewer rows than this are quicker to add one by one.
_FEW_ROWS = 8
#: Among more rows than this, one that is not flat is worth narrowing down.
_MANY_ROWS = 256
#: Enough to number the items of the rows that are added together.
_PLACE_BITS = 28


class _Ids(dict[bytes, int]):
    def __init__(self, builder: LogBuilder) -> None:
        super().__init__({b"_step": _STEP, b"_timestamp": _TIME})
        self._numbering = builder.numbering

    def __missing__(self, key: bytes) -> int:
        self[key] = _OTHER if key.startswith(b"_") else self._numbering[text_of(key)]
        return self[key]


class History:
    def __init__(self, builder: LogBuilder) -> None:
        self._builder, self._ids = builder, _Ids(builder)
        self.undecoded = 0

    def add(self, rows: Spans) -> None:
        if len(rows) >= _FEW_ROWS and (flat := flat_rows(rows)):
            self._add_flat(flat)
        elif len(rows) > _MANY_ROWS:
            self.add(rows[: len(rows) // 2])
            self.add(rows[len(rows) // 2 :])
        else:
            for row in rows:
                self.add_one(row, closing={})

    def add_one(self, row: bytes, *, closing: dict[str, float]) -> None:
        """`closing` has what the Trainer put in the summary, if this is the rest of that call."""
        try:
            numbers = numbers_in(fields_in(Items.FromString(row).items))
        except DecodeError:
            self.undecoded += 1
            return
        numbers = closing | numbers if STEP_TAG in numbers else numbers
        own = {name: number for name, number in numbers.items() if not name.startswith("_")}
        ids = {name: self._builder.numbering[name] for name in own}
        if in_order := {name: own[name] for name in sorted(own, key=ids.__getitem__)}:
            time = numbers.get("_timestamp", math.nan)
            self._builder.add(in_order, as_step(numbers.get("_step")), time)

    def _add_flat(self, rows: FlatRows) -> None:
        ids, values = np.take([self._ids[key] for key in rows.keys], rows.key_ids), rows.values
        row_numbers = np.arange(len(rows.sizes)).repeat(rows.sizes)
        steps, times = np.full((2, len(rows.sizes)), math.nan)
        for column, own_id in ((steps, _STEP), (times, _TIME)):
            own = (ids == own_id).nonzero()[0]
            column[row_numbers.take(own)] = values.take(own)
        steps[(steps != np.floor(steps)) | (abs(steps) > 2**53)] = math.nan
        steps[steps == 0] = 0  # A step of -0.0 is 0, as it is for a single row.
        measures = (ids >= 0).nonzero()[0]
        row_numbers = row_numbers.take(measures)
        # Newer clients shuffle the keys of each row, and equal sets of keys must look alike.
        # Each item's own place is part of what is sorted, which is quicker than a stable argsort.
        places = (row_numbers * len(self._builder.numbering) + ids.take(measures)) << _PLACE_BITS
        order = np.sort(places | measures) & (2**_PLACE_BITS - 1)
        sizes = np.bincount(row_numbers, minlength=len(rows.sizes))
        kept = sizes > 0
        ids, values = ids.take(order), values.take(order)
        self._builder.add_many(ids, values, sizes[kept], steps[kept], times[kept])
