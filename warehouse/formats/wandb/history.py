"""The rows of a W&B run's history, as rows of numbers."""

import math
import struct
from collections.abc import Sequence
from typing import Any

import jiter
import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from warehouse.formats.wandb.items import fields_in, numbers_in, text_of
from warehouse.formats.wandb.schema import Columns, Items
from warehouse.lazy_numpy import Floats
from warehouse.parse.calls import STEP_TAG
from warehouse.parse.launch import as_step
from warehouse.parse.parsed_log import LogBuilder

#: The ids that stand for W&B's own keys, and for the mark that is put after each row.
_STEP, _TIME, _OTHER, _ROW_END = -1, -2, -3, -4
_END_KEY = b"\0"
_END_ITEM = Columns(
    items={"keys": [_END_KEY], "nested_keys": [_END_KEY], "jsons": [b"0"]}
).SerializeToString()
#: All that JSON numbers are written with, NaN and Infinity among them, and the comma between two.
_NUMBER_BYTES = b"0123456789+-.eENaInfity,"
#: Enough to number the items of the rows that are added together.
_PLACE_BITS = 28


class _Ids(dict[bytes, int]):
    def __init__(self, builder: LogBuilder) -> None:
        super().__init__({b"_step": _STEP, b"_timestamp": _TIME, _END_KEY: _ROW_END})
        self._numbering = builder.numbering

    def __missing__(self, key: bytes) -> int:
        self[key] = _OTHER if key.startswith(b"_") else self._numbering[text_of(key)]
        return self[key]


class History:
    def __init__(self, builder: LogBuilder) -> None:
        self._builder, self._ids = builder, _Ids(builder)
        self.undecoded = 0

    def add(self, rows: Sequence[bytes]) -> None:
        if rows and not self._add_as_columns(rows):
            for row in rows:
                self.add_one(row, {})

    def add_one(self, row: bytes, closing: dict[str, float]) -> None:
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

    def _add_as_columns(self, rows: Sequence[bytes]) -> bool:
        """Nearly always each item is one plain number. If not, nothing is added."""
        try:
            columns = Columns.FromString(_END_ITEM.join([*rows, b""])).items
        except DecodeError:
            return False
        # A client uses one of the two fields for its keys, so the other holds only the marks.
        unused, keys = sorted((columns.keys, columns.nested_keys), key=len)
        is_flat = len(unused) == len(rows) and len(keys) == len(columns.jsons)
        values = _as_numbers(columns.jsons[:]) if is_flat else None
        if values is None:
            return False
        ids = _as_array(list(map(self._ids.__getitem__, keys[:])), "q")
        row_numbers = np.cumsum(ids == _ROW_END)
        if row_numbers[-1] != len(rows):
            return False
        steps, times = np.full((2, len(rows)), math.nan)
        steps[row_numbers[ids == _STEP]] = values[ids == _STEP]
        times[row_numbers[ids == _TIME]] = values[ids == _TIME]
        steps[(steps != np.floor(steps)) | (abs(steps) > 2**53)] = math.nan
        is_measure = ids >= 0
        ids, values, row_numbers = ids[is_measure], values[is_measure], row_numbers[is_measure]
        # Newer clients shuffle the keys of each row, and equal sets of keys must look alike.
        # Each item's own place is part of what is sorted, which is quicker than a stable argsort.
        places = (row_numbers * len(self._builder.numbering) + ids) << _PLACE_BITS
        order = np.sort(places | np.arange(len(ids))) & (2**_PLACE_BITS - 1)
        sizes = np.bincount(row_numbers, minlength=len(rows))
        kept = sizes > 0
        self._builder.add_many(ids[order], values[order], sizes[kept], steps[kept], times[kept])
        return True


def _as_numbers(jsons: list[bytes]) -> Floats | None:
    text = b",".join(jsons)
    if text.translate(None, _NUMBER_BYTES):
        return None
    try:
        numbers = _as_array(jiter.from_json(b"[%b]" % text), "d")
    except (ValueError, struct.error):
        return None
    return numbers if len(numbers) == len(jsons) else None


def _as_array(numbers: Sequence[float], code: str) -> NDArray[Any]:
    """struct converts Python's numbers twice as fast as numpy does."""
    return np.frombuffer(struct.Struct(f"{len(numbers)}{code}").pack(*numbers), code)
