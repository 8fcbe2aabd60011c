"""`log_history`, packed into arrays.

No Python object is kept per entry or per value: that is what makes ingest fast.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from warehouse.lazy_numpy import ArrayLike, DTypeLike, NDArray, np
from warehouse.parse.shapes import Shape, shape_of

_NUMBER = re.compile(
    r"\s*[-+]?((\d++\.?\d*+|\.\d++)(e[-+]?\d++)?|nan|inf|infinity)\s*", re.ASCII | re.IGNORECASE
)
_ALL = slice(None)


class TextValue(NamedTuple):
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
    notes: list[TextValue]

    def __len__(self) -> int:
        return len(self.shape_ids)

    @cached_property
    def bounds(self) -> NDArray[np.intp]:
        """Entry i holds `values[bounds[i] : bounds[i + 1]]`."""
        bounds = np.zeros(len(self) + 1, np.intp)
        self.by_entry([len(shape.keys.numbers) for shape in self.shapes]).cumsum(out=bounds[1:])
        return bounds

    def by_entry(self, by_shape: ArrayLike, dtype: DTypeLike = int) -> NDArray[Any]:
        """What is given for each shape, for each entry."""
        return np.array(by_shape, dtype).take(self.shape_ids)

    def column(
        self, name: str, entries: NDArray[np.intp] | slice = _ALL
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """The entries' values for a key, and which of them logged one. The rest are junk."""
        return next(self.columns([name], entries))

    def columns(
        self, names: Iterable[str], entries: NDArray[np.intp] | slice = _ALL
    ) -> Iterator[tuple[NDArray[np.float64], NDArray[np.bool_]]]:
        """`column` for each of several keys."""
        shape_ids, starts = self.shape_ids[entries], self.bounds[:-1][entries]
        for name in names:
            by_shape = np.array([shape.positions.get(name, -1) for shape in self.shapes], np.intp)
            if (by_shape < 0).all() or not len(self.values):
                yield np.zeros(len(starts)), np.zeros(len(starts), bool)
            else:
                positions = by_shape.take(shape_ids)
                yield self.values.take(starts + positions), positions >= 0

    def steps(self) -> NDArray[np.float64]:
        """Each entry's step, or NaN where it has none that is a whole number."""
        steps, logged = self.column("step")
        steps[~logged | (steps != np.floor(steps)) | (abs(steps) >= 2.0**63)] = math.nan
        return steps

    def number_keys(self) -> set[str]:
        """The keys that hold a number in any entry."""
        return {key for shape in self.shapes for key in shape.positions}

    def renamed(self, new_keys: Mapping[str, str]) -> Log:
        def with_new_keys(shape: Shape) -> Shape:
            numbers = tuple(new_keys.get(key, key) for key in shape.keys.numbers)
            return shape_of(shape.keys._replace(numbers=numbers))

        return replace(self, shapes=list(map(with_new_keys, self.shapes)))

    def head(self, entries: int) -> Log:
        notes = [note for note in self.notes if note.log_index < entries]
        return Log(
            self.shapes, self.shape_ids[:entries], self.values[: self.bounds[entries]], notes
        )

    def take(self, entries: NDArray[np.intp]) -> Log:
        """These entries, in this order, without their notes."""
        starts = self.bounds[entries]
        sizes = self.bounds[entries + 1] - starts
        positions = np.arange(sizes.sum()) + (starts - (sizes.cumsum() - sizes)).repeat(sizes)
        return Log(self.shapes, self.shape_ids[entries], self.values[positions], [])


def end_to_end(logs: Sequence[Log]) -> Log:
    """Many logs as one, since a call to numpy costs about as much as a short log's numbers."""
    if len(logs) == 1:
        return logs[0]
    numbering: dict[Shape, int] = {}
    renumbered = [numbering.setdefault(s, len(numbering)) for log in logs for s in log.shapes]
    lengths = list(map(len, logs))
    first_shapes = np.cumsum([0, *(len(log.shapes) for log in logs[:-1])])
    shape_ids = np.concatenate([log.shape_ids for log in logs]) + first_shapes.repeat(lengths)
    notes = [
        TextValue(first + index, key, text)
        for log, first in zip(logs, accumulate(lengths, initial=0), strict=False)
        for index, key, text in log.notes
    ]
    values = np.concatenate([log.values for log in logs])
    return Log(list(numbering), np.array(renumbered, np.intp).take(shape_ids), values, notes)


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


def as_whole_number(value: Any) -> int | None:
    """The value, if it is a whole number that fits a BIGINT."""
    if type(value) is not int:
        number = as_number(value)
        if number is None or not number.is_integer():
            return None
        value = int(number)
    return value if abs(value) < 2**63 else None
