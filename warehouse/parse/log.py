"""`log_history`, packed into arrays.

No Python object is kept per entry or per value: that is what makes ingest fast.
"""

import json
import math
import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, count
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from warehouse.parse.limits import MAX_STATE_BYTES, too_large
from warehouse.parse.shapes import Keys, Shape, shape_of

_NUMBER = re.compile(
    r"\s*[-+]?((\d++\.?\d*+|\.\d++)(e[-+]?\d++)?|nan|inf|infinity)\s*", re.ASCII | re.IGNORECASE
)
_ALL = slice(None)
# Entries to look at for the usual keys.
_SAMPLE = 5
#: The distinct keys of a log's entries, each entry's index into them, and every number.
_Packed = tuple[list[Keys], NDArray[np.intp], NDArray[np.float64]]


class Note(NamedTuple):
    log_index: int
    log_key: str
    text: str


@dataclass(frozen=True, eq=False)
class Log:
    shapes: list[Shape]
    #: For each entry, its index into `shapes`.
    shape_ids: NDArray[np.intp]
    #: Every number, entry after entry.
    values: NDArray[np.float64]
    notes: list[Note]

    def __len__(self) -> int:
        return len(self.shape_ids)

    @cached_property
    def bounds(self) -> NDArray[np.intp]:
        """Entry i holds `values[bounds[i] : bounds[i + 1]]`."""
        bounds = np.zeros(len(self) + 1, np.intp)
        self.by_entry([len(shape.keys.numbers) for shape in self.shapes]).cumsum(out=bounds[1:])
        return bounds

    def by_entry(self, by_shape: ArrayLike, dtype: DTypeLike = np.intp) -> NDArray[Any]:
        """What is given for each shape, for each entry."""
        return np.array(by_shape, dtype).take(self.shape_ids)

    def column(
        self, name: str, entries: NDArray[np.intp] | slice = _ALL
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """The entries' values for a key, and which of them logged one. The rest are junk."""
        by_shape = np.array([shape.positions.get(name, -1) for shape in self.shapes], np.intp)
        positions = by_shape.take(self.shape_ids[entries])
        if not len(self.values):
            return np.zeros(len(positions)), positions >= 0
        return self.values.take(self.bounds[:-1][entries] + positions), positions >= 0

    def steps(self) -> NDArray[np.float64]:
        """Each entry's step, or NaN where it has none that is a whole number."""
        steps, logged = self.column("step")
        steps[~logged | (steps != np.floor(steps)) | (abs(steps) >= 2.0**63)] = math.nan
        return steps

    def head(self, entries: int) -> "Log":
        notes = [note for note in self.notes if note.log_index < entries]
        return Log(
            self.shapes, self.shape_ids[:entries], self.values[: self.bounds[entries]], notes
        )

    def take(self, entries: NDArray[np.intp]) -> "Log":
        """These entries, in this order, without their notes."""
        starts = self.bounds[entries]
        sizes = self.bounds[entries + 1] - starts
        positions = np.arange(sizes.sum()) + (starts - (sizes.cumsum() - sizes)).repeat(sizes)
        return Log(self.shapes, self.shape_ids[entries], self.values[positions], [])


def end_to_end(logs: Sequence[Log]) -> Log:
    """Many logs as one, since a call to numpy costs about as much as a short log's numbers."""
    numbering: dict[Shape, int] = {}
    renumbered = [numbering.setdefault(s, len(numbering)) for log in logs for s in log.shapes]
    lengths = list(map(len, logs))
    first_shapes = np.cumsum([0, *(len(log.shapes) for log in logs[:-1])])
    shape_ids = np.concatenate([log.shape_ids for log in logs]) + first_shapes.repeat(lengths)
    notes = [
        Note(first + index, key, text)
        for log, first in zip(logs, accumulate(lengths, initial=0), strict=False)
        for index, key, text in log.notes
    ]
    values = np.concatenate([log.values for log in logs])
    return Log(list(numbering), np.array(renumbered, np.intp).take(shape_ids), values, notes)


def pack_log(entries: list[Any]) -> Log:
    notes: list[Note] = []
    try:
        keys, shape_ids, values = _pack_plain(entries)
    except (TypeError, struct.error, OverflowError):
        keys, shape_ids, values = _pack_any(entries, notes)
    return Log(list(map(shape_of, keys)), shape_ids, values, notes)


def _pack_plain(entries: list[Any]) -> _Packed:
    """Nearly every log is flat objects of numbers, most with the same keys. Raises for others."""
    sample = list(map(tuple, map(dict.keys, entries[:: len(entries) // _SAMPLE + 1])))
    usual = max(sample, key=sample.count, default=())
    if len(usual) < 2:
        raise TypeError("itemgetter gives a tuple only for two keys or more")
    pick, width = itemgetter(*usual), len(usual)
    numbering = {usual: 0}
    shape_ids = np.zeros(len(entries), np.intp)
    numbers: list[Any] = []
    for index, entry in enumerate(entries):
        if len(entry) == width:
            try:
                numbers += pick(entry)
                continue
            except KeyError:
                pass
        numbers += dict.values(entry)
        shape_ids[index] = numbering.setdefault(tuple(entry), len(numbering))
    return list(map(Keys, numbering)), shape_ids, _doubles(numbers)


def _pack_any(entries: list[Any], notes: list[Note]) -> _Packed:
    _refuse_sprawl(entries)
    numbering: defaultdict[Keys, int] = defaultdict(count().__next__)
    numbers: list[float] = []
    ids = [numbering[_unpack(entry, index, numbers, notes)] for index, entry in enumerate(entries)]
    return list(numbering), np.array(ids, np.intp), _doubles(numbers)


def as_number(value: Any) -> float | None:
    """A number, a boolean, or a string that spells a number; None for anything else."""
    if isinstance(value, str) and not _NUMBER.fullmatch(value):
        return None
    try:
        number = float(value)
    except (TypeError, OverflowError):
        return None
    # Text such as the commit hash "12e45678" only looks like a number: no double holds it.
    if isinstance(value, str) and math.isinf(number) and "inf" not in value.lower():
        return None
    return math.nan if math.isnan(number) else number


def leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The plain values under `key`, named with dots. Nulls are left out."""
    if isinstance(value, dict | list):
        for inner, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(f"{key}.{inner}", item)
    elif value is not None:
        yield key, value


def _doubles(numbers: list[Any]) -> NDArray[np.float64]:
    # Unlike numpy, struct refuses None and strings, and so tells us that a log is not plain.
    return np.frombuffer(struct.Struct(f"{len(numbers)}d").pack(*numbers))


def _refuse_sprawl(entries: list[Any]) -> None:
    """Flattening repeats a key for each value under it, so a small file could fill the memory."""
    waiting: list[tuple[int, Any]] = [(0, entry) for entry in entries if type(entry) is dict]
    name_bytes = 0
    while waiting:
        length, value = waiting.pop()
        name_bytes += length * len(value)
        if name_bytes > MAX_STATE_BYTES:
            raise too_large(MAX_STATE_BYTES)
        for key, item in value.items() if type(value) is dict else enumerate(value):
            if type(item) in (dict, list):
                waiting.append((length + len(str(key)) + 1, item))


def _unpack(entry: Any, index: int, numbers: list[float], notes: list[Note]) -> Keys:
    """Add any entry's values to `numbers` and `notes`."""
    if not isinstance(entry, dict):
        if entry is not None:
            text = entry if isinstance(entry, str) else json.dumps(entry, sort_keys=True)
            notes.append(Note(index, "log_history", text))
        return Keys((), None)
    keys: list[str] = []
    others: list[str] = []
    for key, value in entry.items():
        number = value if type(value) is float else as_number(value)
        if number is not None:
            keys.append(key)
            numbers.append(number)
            continue
        others.append(key)
        for name, leaf in leaves(key, value):
            if (number := as_number(leaf)) is None:
                notes.append(Note(index, name, str(leaf)))
            else:
                keys.append(name)
                numbers.append(number)
    return Keys(tuple(keys), tuple(others))
