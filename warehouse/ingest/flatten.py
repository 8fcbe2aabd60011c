"""Packed logs to the rows of the five log tables, many runs at a time."""

import math
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from warehouse.parse.log import Log, end_to_end
from warehouse.parse.shapes import Kind, Slot, shape_of
from warehouse.store.frames import frame_of
from warehouse.tables import EVALS, LOG_NOTES, SUMMARIES, TRAIN_LOGS, TRAIN_METRICS, Table


def last_summary(log: Log) -> dict[str, float]:
    shapes, end = _settled(log).shapes, len(log.values)
    if any(shape.kind == Kind.SUMMARY for shape in shapes):
        for shape_id in log.shape_ids[::-1]:
            keys = shapes[shape_id].keys.numbers
            if shapes[shape_id].kind == Kind.SUMMARY:
                return dict(zip(keys, log.values[end - len(keys) : end].tolist(), strict=True))
            end -= len(keys)
    return {}


def flatten(logs: dict[str, Log]) -> dict[str, pl.DataFrame]:
    """The rows of each log table, for logs given by run id."""
    if not logs:
        return {}
    entries = _Entries(logs)
    return {
        TRAIN_LOGS.name: entries.train_logs(),
        **{
            table.name: entries.one_row_a_value(table)
            for table in (TRAIN_METRICS, EVALS, SUMMARIES)
        },
        LOG_NOTES.name: _notes(logs),
    }


class _Entries:
    """Many logs, end to end."""

    def __init__(self, logs: dict[str, Log]) -> None:
        log = end_to_end(list(map(_settled, logs.values())))
        self._steps = log.steps()
        self._log = _with_odd_steps_as_values(log, self._steps)
        self._run_ids = pl.Series(list(logs))
        lengths = np.array([len(log) for log in logs.values()])
        self._firsts = lengths.cumsum() - lengths
        self._runs = np.arange(len(logs), dtype=np.uint32).repeat(lengths)

    def train_logs(self) -> pl.DataFrame:
        entries = self._of_kind(Kind.TRAIN)
        return pl.DataFrame({name: self._column(name, entries) for name in TRAIN_LOGS.columns})

    def one_row_a_value(self, table: Table) -> pl.DataFrame:
        log = self._log
        of_shape = [shape.slots.get(table.name, []) for shape in log.shapes]
        slots = [slot for slots in of_shape for slot in slots]
        if not slots:
            return frame_of(table, [])
        counts = np.array([len(slots) for slots in of_shape])
        entries = log.by_entry(counts > 0, bool).nonzero()[0]
        shape_ids = log.shape_ids.take(entries)
        rows = counts.take(shape_ids)
        # A row's slot is the first slot of its entry's shape, plus its rank within the entry.
        shift = (counts.cumsum() - counts).take(shape_ids) - (rows.cumsum() - rows)
        slot = np.arange(rows.sum()) + shift.repeat(rows)
        position = np.array([slot.position for slot in slots]).take(slot)

        columns = {"value": pl.Series(log.values[log.bounds[entries].repeat(rows) + position])}
        entry = pl.Series(np.arange(len(entries), dtype=np.uint32).repeat(rows))
        for name in table.columns.keys() - columns.keys():
            if name in Slot._fields:
                columns[name] = pl.Series([getattr(s, name) for s in slots], dtype=pl.String)[slot]
            else:
                columns[name] = self._column(name, entries)[entry]
        return pl.DataFrame({name: columns[name] for name in table.columns})

    def _of_kind(self, kind: Kind) -> NDArray[np.intp]:
        is_wanted = [shape.kind == kind for shape in self._log.shapes]
        return self._log.by_entry(is_wanted, bool).nonzero()[0]

    def _column(self, name: str, entries: NDArray[np.intp]) -> pl.Series:
        """A column that belongs to an entry as a whole."""
        match name:
            case "run_id":
                return self._run_ids[self._runs.take(entries)]
            case "log_index":
                return pl.Series(entries - self._firsts.take(self._runs.take(entries)))
            case "step":
                return pl.Series(self._steps.take(entries), nan_to_null=True).cast(pl.Int64)
            case "is_post_training":
                summaries = np.concatenate([[-1], self._of_kind(Kind.SUMMARY)])
                summary = summaries[summaries.searchsorted(entries) - 1]
                is_after = summary >= self._firsts[self._runs[entries]]
                # A missing step is NaN here, and so is not above the summary's.
                return pl.Series(is_after & ~(self._steps[entries] > self._steps[summary]))
        numbers, logged = self._log.column(name, entries)
        if logged.all():
            return pl.Series(numbers)
        return pl.Series(numbers).set(pl.Series(~logged), None)


def _settled(log: Log) -> Log:
    """The log, with a summary that lacks `total_flos` recognised as one."""
    timed = [index for index, shape in enumerate(log.shapes) if shape.times_training]
    if all(log.shapes[index].kind == Kind.SUMMARY for index in timed):
        return log
    entries = log.shape_ids[np.isin(log.shape_ids, timed)]
    if len(entries) != 1 or not log.shapes[entries[0]].could_be_summary:
        return log
    shapes = list(log.shapes)
    shapes[entries[0]] = shape_of(shapes[entries[0]].keys, as_summary=True)
    return Log(shapes, log.shape_ids, log.values, log.notes)


def _with_odd_steps_as_values(log: Log, steps: NDArray[np.float64]) -> Log:
    """A step that is no whole number fits no column, and is kept as a value like any other."""
    is_odd = np.isnan(steps) & log.by_entry(["step" in s.columns for s in log.shapes], bool)
    if not is_odd.any():
        return log
    twins = [
        shape_of(shape.keys, as_summary=shape.kind == Kind.SUMMARY, step_is_whole=False)
        for shape in log.shapes
    ]
    return Log(log.shapes + twins, log.shape_ids + is_odd * len(twins), log.values, [])


def _notes(logs: dict[str, Log]) -> pl.DataFrame:
    rows: list[tuple[Any, ...]] = []
    for run_id, log in logs.items():
        if log.notes:
            steps = [None if math.isnan(step) else int(step) for step in log.steps().tolist()]
            rows += [(run_id, index, steps[index], key, text) for index, key, text in log.notes]
    return frame_of(LOG_NOTES, rows)
