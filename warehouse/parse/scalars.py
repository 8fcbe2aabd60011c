"""Scalars that were logged one by one, each under a tag, gathered into the entries of a launch."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from warehouse.lazy_numpy import Floats, Mask, NDArray, np
from warehouse.parse.entries import Log
from warehouse.parse.launch import Launch, check_distinct_sets
from warehouse.parse.parsed_log import ParsedLog
from warehouse.parse.shapes import Keys, shape_of

_EVAL_PREFIXES = ("eval_", "test_")
#: The end of the year 9999, after which no timestamp can be written.
_LAST_TIME = 253_402_300_799


class Scalars(NamedTuple):
    #: The key of each tag; None for one that is left out.
    keys: list[str | None]
    #: For each scalar: its index into `keys`, its value and the number of its row.
    key_ids: NDArray[np.uint16]
    values: Floats
    rows: NDArray[np.intp]
    #: For each row of the log, its step and its time.
    row_steps: Floats
    row_times: Floats

    @classmethod
    def of(cls, parsed: ParsedLog, keys: list[str | None]) -> Scalars:
        """`keys` has the key for each of the log's names, and its times are seconds since 1970."""
        rows, times = parsed.row_numbers(), _writable_times(parsed.times)
        return cls(keys, parsed.name_ids, parsed.values, rows, parsed.steps, times)

    @property
    def steps(self) -> Floats:
        return self.row_steps.take(self.rows)

    @property
    def times(self) -> Floats:
        return self.row_times.take(self.rows)

    def take(self, which: Any) -> Scalars:
        key_ids, values, rows = self.key_ids[which], self.values[which], self.rows[which]
        return self._replace(key_ids=key_ids, values=values, rows=rows)

    def by_step(self) -> Scalars:
        return self.take(np.argsort(self.steps, kind="stable"))

    def named(self, *keys: str) -> Mask:
        if len(keys) == 1 and self.keys.count(keys[0]) == 1:
            return np.asarray(self.key_ids == self.keys.index(keys[0]))
        return self._where(key in keys for key in self.keys)

    def are_evals(self) -> Mask:
        return self._where((key or "").startswith(_EVAL_PREFIXES) for key in self.keys)

    def have_keys(self) -> Mask:
        return self._where(key is not None for key in self.keys)

    def _where(self, by_key: Iterable[bool]) -> Mask:
        is_wanted = np.fromiter(by_key, bool)
        if is_wanted.all() or not is_wanted.any():
            return np.full(len(self.key_ids), is_wanted.any())
        return is_wanted.take(self.key_ids)


def _writable_times(times: Floats) -> Floats:
    """Seconds since 1970, with NaN for those that are no date."""
    return np.where((times > 0) & (times < _LAST_TIME), times, math.nan)


def others_launch(scalars: Scalars, started_at: float = math.nan, **more: Any) -> Launch:
    """The launch of a writer other than the Trainer: at each step, a train entry and an eval."""
    # Tags may count different things, such as batches and epochs, and are then interleaved.
    scalars = scalars if _any_tag_goes_back(scalars) else scalars.by_step()
    return launch_of(scalars, _other_groups(scalars), started_at, is_the_trainers=False, **more)


def _other_groups(scalars: Scalars) -> NDArray[np.intp]:
    """Number the train and the eval scalars of each step. An epoch goes with its neighbour."""
    new_step, is_eval = changes(scalars.steps), scalars.are_evals()
    neighbour_is_eval = np.where(new_step, of_next(is_eval & ~new_step), of_previous(is_eval))
    goes_with_evals = np.where(scalars.named("epoch"), neighbour_is_eval, is_eval)
    return np.asarray(2 * new_step.cumsum() + goes_with_evals, dtype=np.intp)


def _any_tag_goes_back(scalars: Scalars) -> bool:
    by_tag = scalars.take(np.argsort(scalars.key_ids, kind="stable"))
    return bool((~changes(by_tag.key_ids)[1:] & (np.diff(by_tag.steps) < 0)).any())


def launch_of(scalars: Scalars, groups: NDArray[np.intp], started_at: float, **more: Any) -> Launch:
    """Each group of scalars is an entry, or several where a tag repeats within it."""
    is_first = changes(groups)
    # Most often they are in order already, with no tag twice in a group.
    has_a_later_key = scalars.key_ids[1:] > scalars.key_ids[:-1]
    if not ((groups[1:] > groups[:-1]) | (has_a_later_key & ~is_first[1:])).all():
        repeats = _repeats(groups * len(scalars.keys) + scalars.key_ids)
        order = np.lexsort((repeats, groups))
        scalars, is_first = scalars.take(order), changes(groups[order]) | changes(repeats[order])
    firsts = is_first.nonzero()[0]
    if not 0 < started_at < _LAST_TIME:
        started_at = float(np.fmin.reduce(scalars.times))
    openers = scalars.take(firsts)
    return Launch(
        _log(scalars, firsts),
        openers.steps,
        openers.times - started_at,
        np.zeros(len(firsts), bool),
        None if math.isnan(started_at) else started_at,
        **more,
    )


def _log(scalars: Scalars, firsts: NDArray[np.intp]) -> Log:
    """The entries that begin at these scalars."""
    ids, sizes = scalars.key_ids, np.diff(firsts, append=len(scalars.values))
    # Most entries have the keys of the one before, and only the others need to be looked at.
    one_entry_back = np.arange(len(ids), dtype=np.int32) - sizes.astype(np.int32).repeat(sizes)
    differs = np.logical_or.reduceat(ids != ids[one_entry_back], firsts) | changes(sizes)
    packed, width = ids.tobytes(), ids.itemsize
    spans = (np.c_[firsts, firsts + sizes][differs] * width).ravel().tolist()
    numbering: dict[bytes, int] = {}
    shape_ids = [
        numbering.setdefault(packed[start:end], len(numbering))
        for start, end in zip(spans[::2], spans[1::2], strict=True)
    ]
    check_distinct_sets(len(key_ids) // width for key_ids in numbering)
    shapes = [
        shape_of(Keys(tuple(str(scalars.keys[index]) for index in memoryview(key_ids).cast("H"))))
        for key_ids in numbering
    ]
    return Log(shapes, np.array(shape_ids, np.intp)[differs.cumsum() - 1], scalars.values, [])


def _repeats(labels: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each label, how many equal ones come before it."""
    order, positions = np.argsort(labels, kind="stable"), np.arange(len(labels))
    repeats = np.empty(len(labels), np.intp)
    repeats[order] = positions - np.maximum.accumulate(positions * changes(labels[order]))
    return repeats


def changes(column: NDArray[Any]) -> Mask:
    return np.concatenate([[True], column[1:] != column[:-1]])


def of_previous(mask: Mask) -> Mask:
    return np.concatenate([[False], mask[:-1]])


def of_next(mask: Mask) -> Mask:
    return np.concatenate([mask[1:], [False]])
