"""What was read of one log, row by row and before any meaning is given to it.

The ledger keeps it, so a log outlives its file, and one that grows is read on from its bookmark.
Every format makes it with a `LogBuilder`, which masks the secrets in it.
"""

from __future__ import annotations

import json
import math
from array import array
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

from warehouse.lazy_numpy import ArrayLike, Floats, NDArray, np
from warehouse.parse.limits import MAX_KEY_CHARACTERS, MAX_KEY_LENGTH, check_limit
from warehouse.parse.log_limits import MAX_KEYS, MAX_VALUES
from warehouse.secrets import masked_json, masked_name, masked_setting

#: How the arrays are stored, in the order of `ParsedLog`'s fields.
_TYPES = ("<u2", "<f8", "<u4", "<f8", "<f8")
_SHORT_TEXT = 100
_masked_short_setting = lru_cache(maxsize=4096)(masked_setting)


class Note(NamedTuple):
    """Something in a log that is no number, such as its settings or how it ended."""

    #: How many rows came before it.
    row: int
    kind: str
    content: Any = None


class Bookmark(NamedTuple):
    """Where to go on reading, and how many rows and notes come from before that."""

    offset: int = 0
    rows: int = 0
    notes: int = 0


class Row(NamedTuple):
    values: dict[str, float]
    #: The step and the time are NaN where the log does not tell them.
    step: float
    time: float


@dataclass(frozen=True, eq=False)
class ParsedLog:
    names: list[str]
    #: For each number, its index into `names`, and its value.
    name_ids: NDArray[np.uint16]
    values: NDArray[np.float64]
    #: For each row, where its numbers end, its step and its time.
    ends: NDArray[np.uint32]
    steps: NDArray[np.float64]
    times: NDArray[np.float64]
    notes: list[Note]
    bookmark: Bookmark

    def row_numbers(self) -> NDArray[np.intp]:
        """For each number, the row that holds it."""
        lengths = np.diff(self.ends, prepend=0).astype(np.intp)
        return np.arange(len(self.ends)).repeat(lengths)

    def in_order(self) -> Iterator[Row | Note]:
        names = [self.names[index] for index in self.name_ids.tolist()]
        values, waiting, start = self.values.tolist(), self.notes[::-1], 0
        rows = zip(self.ends.tolist(), self.steps.tolist(), self.times.tolist(), strict=True)
        for number, (end, step, time) in enumerate(rows):
            while waiting and waiting[-1].row <= number:
                yield waiting.pop()
            yield Row(dict(zip(names[start:end], values[start:end], strict=True)), step, time)
            start = end
        yield from reversed(waiting)

    def rows(self) -> list[Row]:
        return [item for item in self.in_order() if isinstance(item, Row)]

    def notes_of(self, kind: str) -> list[Note]:
        return [note for note in self.notes if note.kind == kind]

    def leads_to(self, later: ParsedLog) -> bool:
        """`later` is the same log, equal or grown."""
        return later.names[: len(self.names)] == self.names and all(
            theirs[: len(own)].tobytes() == own.tobytes()
            for own, theirs in zip(self._arrays(), later._arrays(), strict=True)
        )

    def masked(self) -> ParsedLog:
        """Without the secrets in its names and notes."""
        notes = [note._replace(content=_masked(note.content)) for note in self.notes]
        # A log that is read on has a name twice: masked before the bookmark, and in clear after it.
        numbering: dict[str, int] = {}
        ids = [numbering.setdefault(masked_name(name), len(numbering)) for name in self.names]
        name_ids = self.name_ids
        if len(numbering) < len(ids):
            name_ids = np.array(ids, np.uint16).take(name_ids)
        return replace(self, names=list(numbering), name_ids=name_ids, notes=notes)

    def with_texts(self, change: Callable[[str], str]) -> ParsedLog:
        """With each text in its notes changed."""
        notes = [note._replace(content=_changed(note.content, change)) for note in self.notes]
        return replace(self, notes=notes)

    def dump(self) -> bytes:
        lengths = [len(numbers) for numbers in self._arrays()]
        header = json.dumps([self.names, self.notes, self.bookmark, lengths]).encode()
        arrays = zip(self._arrays(), _TYPES, strict=True)
        return b"".join([header, b"\n", *(np.ascontiguousarray(a, t).data for a, t in arrays)])

    @classmethod
    def load(cls, data: bytes) -> ParsedLog:
        offset = data.index(b"\n") + 1
        names, notes, bookmark, lengths = json.loads(data[:offset])
        arrays = []
        for dtype, length in zip(_TYPES, lengths, strict=True):
            arrays.append(np.frombuffer(data, dtype, length, offset))
            offset += arrays[-1].nbytes
        name_ids, values, ends, steps, times = arrays
        notes = list(map(Note._make, notes))
        return cls(names, name_ids, values, ends, steps, times, notes, Bookmark(*bookmark))

    def _arrays(self) -> tuple[NDArray[Any], ...]:
        return self.name_ids, self.values, self.ends, self.steps, self.times


def texts_of(dumped: bytes) -> bytes:
    """The names and notes of a dumped log, as JSON."""
    return dumped[: dumped.index(b"\n")]


def _changed(content: Any, change: Callable[[str], str]) -> Any:
    match content:
        case str():
            return change(content)
        case list() | tuple():
            return [_changed(item, change) for item in content]
        case dict():
            return {key: _changed(item, change) for key, item in content.items()}
    return content


def _masked(content: Any) -> Any:
    match content:
        case None | int() | float():
            return content
        case [str(name), str(text), None | float() as number]:
            # The runs of a tracker share most of their settings, and nearly all are short.
            is_short = len(text) < _SHORT_TEXT
            return (_masked_short_setting if is_short else masked_setting)(name, text, number)
        case list() | tuple():
            return list(map(_masked, content))
    return masked_json(content)


class _Numbering(dict[str, int]):
    def __missing__(self, name: str) -> int:
        check_limit(len(self) + 1, MAX_KEYS, "distinct keys")
        check_limit(len(name), MAX_KEY_LENGTH, "characters in a key")
        self[name] = len(self)
        return self[name]


class LogBuilder:
    """A parsed log in the making. Given an earlier one, it starts at that one's bookmark."""

    def __init__(self, earlier: ParsedLog | None = None) -> None:
        self.numbering = _Numbering()
        self.name_ids, self.values = array("H"), array("d")
        self.ends, self.steps, self.times = array("I"), array("d"), array("d")
        self.notes: list[Note] = []
        self.bookmark = Bookmark()
        if earlier:
            self._take_over(earlier)

    def add(
        self, values: Mapping[str, float], step: float = math.nan, time: float = math.nan
    ) -> None:
        check_limit(len(self.values) + len(values), MAX_VALUES, "numbers")
        self.name_ids.extend(map(self.numbering.__getitem__, values))
        self.values.extend(values.values())
        self.ends.append(len(self.values))
        self.steps.append(step)
        self.times.append(time)

    def add_many(
        self, name_ids: ArrayLike, values: ArrayLike, sizes: ArrayLike, steps: Floats, times: Floats
    ) -> None:
        """Add many rows. The last three have an item for each row; `numbering` gives the ids."""
        check_limit(len(self.values) + np.size(values), MAX_VALUES, "numbers")
        ends = len(self.values) + np.cumsum(sizes)
        own: list[array[Any]] = [self.name_ids, self.values, self.ends, self.steps, self.times]
        for column, more in zip(own, (name_ids, values, ends, steps, times), strict=True):
            column.frombytes(np.asarray(more, column.typecode).tobytes())

    def note(self, kind: str, content: Any = None) -> None:
        self.notes.append(Note(len(self.ends), kind, content))

    def set_bookmark(self, offset: int) -> None:
        """All that is noted so far lies before this offset, and no later bytes can change it."""
        self.bookmark = Bookmark(offset, len(self.ends), len(self.notes))

    def close(self) -> ParsedLog:
        if len(self.values) * max(map(len, self.numbering), default=0) > MAX_KEY_CHARACTERS:
            characters = np.array(list(map(len, self.numbering))).take(self.name_ids).sum()
            check_limit(characters, MAX_KEY_CHARACTERS, "characters in the keys of all its values")
        return ParsedLog(
            list(self.numbering),
            np.asarray(self.name_ids),
            np.asarray(self.values),
            np.asarray(self.ends),
            np.asarray(self.steps),
            np.asarray(self.times),
            self.notes,
            self.bookmark,
        ).masked()

    def _take_over(self, earlier: ParsedLog) -> None:
        self.bookmark = _, rows, notes = earlier.bookmark
        numbers = int(earlier.ends[rows - 1]) if rows else 0
        # Names are numbered as they are met, so those from before the bookmark come first.
        names = earlier.names[: int(earlier.name_ids[:numbers].max()) + 1] if numbers else []
        self.numbering.update({name: index for index, name in enumerate(names)})
        self.name_ids.frombytes(earlier.name_ids[:numbers].tobytes())
        self.values.frombytes(earlier.values[:numbers].tobytes())
        self.ends.frombytes(earlier.ends[:rows].tobytes())
        self.steps.frombytes(earlier.steps[:rows].tobytes())
        self.times.frombytes(earlier.times[:rows].tobytes())
        self.notes += earlier.notes[:notes]
