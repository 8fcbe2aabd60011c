"""`log_history`, packed into arrays.

No Python object is kept per entry or per value: that is what makes ingest fast.
"""

import json
import math
import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warehouse.parse.limits import MAX_STATE_BYTES, too_large
from warehouse.parse.shapes import Keys, Shape, shape_of, text_digest

_NUMBER = re.compile(
    r"\s*[-+]?((\d++\.?\d*+|\.\d++)(e[-+]?\d++)?|nan|inf|infinity)\s*", re.ASCII | re.IGNORECASE
)


class Note(NamedTuple):
    log_index: int
    log_key: str
    text: str


@dataclass(frozen=True)
class Log:
    shapes: list[Shape]
    #: For each entry, its index into `shapes`.
    shape_ids: NDArray[np.intp]
    #: Every number, entry after entry. Entry i holds `values[bounds[i] : bounds[i + 1]]`.
    values: NDArray[np.float64]
    bounds: NDArray[np.intp]
    notes: list[Note]
    #: For each entry, its step, or NaN.
    steps: NDArray[np.float64]
    #: For each entry, a digest of its keys and values that ignores their order and spelling.
    #: Digests are stored, so changing how they are made changes the storage format.
    digests: NDArray[np.uint64]

    def __len__(self) -> int:
        return len(self.shape_ids)

    def head(self, entries: int) -> "Log":
        return Log(
            self.shapes,
            self.shape_ids[:entries],
            self.values[: self.bounds[entries]],
            self.bounds[: entries + 1],
            [note for note in self.notes if note.log_index < entries],
            self.steps[:entries],
            self.digests[:entries],
        )


def pack_log(entries: list[Any]) -> Log:
    numbering: defaultdict[Any, int] = defaultdict(count().__next__)
    notes: list[Note] = []
    try:
        # Nearly every log is flat objects of numbers, and then these loops all run in C.
        values = _doubles(list(chain.from_iterable(map(dict.values, entries))))
        ids = list(map(numbering.__getitem__, map(tuple, entries)))
        shapes = [shape_of(Keys(keys)) for keys in numbering]
    except (TypeError, struct.error, OverflowError):
        _refuse_sprawl(entries)
        numbers: list[float] = []
        ids = [numbering[_unpack(e, index, numbers, notes)] for index, e in enumerate(entries)]
        values = _doubles(numbers)
        shapes = [shape_of(keys) for keys in numbering]

    shape_ids = np.array(ids, np.intp)
    bounds = np.zeros(len(ids) + 1, np.intp)
    np.cumsum(np.array([len(s.keys.numbers) for s in shapes], np.intp)[shape_ids], out=bounds[1:])
    digests = _digests(shapes, ids, values, bounds, notes)
    digests += np.array([shape.seed for shape in shapes], np.uint64)[shape_ids]

    steps, has_step = column("step", shapes, shape_ids, values, bounds)
    for index in np.flatnonzero(has_step & ~((abs(steps) < 2.0**63) & (steps == np.floor(steps)))):
        odd = shape_of(shapes[ids[index]].keys._replace(step_is_whole=False))
        if odd not in shapes:
            shapes.append(odd)
        shape_ids[index], steps[index] = shapes.index(odd), math.nan
    return Log(shapes, shape_ids, values, bounds, notes, steps, digests)


def column(
    name: str,
    shapes: list[Shape],
    shape_ids: NDArray[np.intp],
    values: NDArray[np.float64],
    bounds: NDArray[np.intp],
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Each entry's value for a column, and whether it logged one. NaN where it did not."""
    positions = np.array([shape.columns.get(name, -1) for shape in shapes], np.intp)[shape_ids]
    logged = positions >= 0
    if not logged.any():
        return np.full(len(shape_ids), math.nan), logged
    return np.where(logged, values[bounds[:-1] + positions], math.nan), logged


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


def _digests(
    shapes: list[Shape],
    ids: list[int],
    values: NDArray[np.float64],
    bounds: NDArray[np.intp],
    notes: list[Note],
) -> NDArray[np.uint64]:
    """For each entry, the sum of a hash of each key with its value."""
    salts = [shape.salts for shape in shapes]
    # Adding zero turns -0.0 into 0.0. The mixing steps are SplitMix64's.
    mixed = (values + 0.0).view(np.uint64)
    mixed ^= np.frombuffer(b"".join(map(salts.__getitem__, ids)), "<u8")
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    totals = np.zeros(len(values) + 1, np.uint64)
    np.cumsum(mixed, out=totals[1:])
    digests = totals[bounds[1:]] - totals[bounds[:-1]]
    if notes:
        texts = b"".join(text_digest(f"{note.log_key}\0{note.text}") for note in notes)
        np.add.at(digests, [note.log_index for note in notes], np.frombuffer(texts, "<u8"))
    return digests
