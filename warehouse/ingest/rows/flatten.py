"""Packed logs to the rows of the five log tables, many runs at a time."""

import math
from collections.abc import Iterable, Set
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from warehouse.parse.entries import Log, end_to_end
from warehouse.parse.meanings import EntryKind, Meaning, Slot, bare_summary, meaning_of
from warehouse.store.frames import as_enum, frame_of
from warehouse.tables import (
    EVALS,
    FROM_STATE,
    LOG_NOTES,
    SUMMARIES,
    TRAIN_LOGS,
    TRAIN_METRICS,
    Table,
)


def last_summary(log: Log) -> dict[str, float]:
    is_summary = [meaning_of(shape).kind == EntryKind.SUMMARY for shape in log.shapes]
    if (bare := bare_summary(log)) is not None:
        is_summary[log.shape_ids[bare]] = True
    end = len(log.values)
    for shape_id in log.shape_ids[::-1] if any(is_summary) else ():
        keys = log.shapes[shape_id].keys.numbers
        if is_summary[shape_id]:
            return dict(zip(keys, log.values[end - len(keys) : end].tolist(), strict=True))
        end -= len(keys)
    return {}


def flatten(logs: dict[str, Log]) -> dict[str, pl.DataFrame]:
    """The rows of each log table, for logs given by run id. Text may come as an Enum."""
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
        self._log = end_to_end(list(logs.values()))
        self._steps = self._log.steps()
        self._run_ids = as_enum(list(logs))
        lengths = np.array([len(log) for log in logs.values()])
        self._firsts = lengths.cumsum() - lengths
        self._runs = np.arange(len(logs), dtype=np.uint32).repeat(lengths)
        self._meanings = [meaning_of(shape) for shape in self._log.shapes]
        #: For each entry, its index into `_meanings`.
        self._meaning_ids = self._log.shape_ids.copy()
        self._mark_exceptions(logs.values())

    def _mark_exceptions(self, logs: Iterable[Log]) -> None:
        """Give their own meaning to the entries whose keys alone do not tell it."""
        bare_summaries = {
            first + entry
            for first, log in zip(self._firsts.tolist(), logs, strict=True)
            if (entry := bare_summary(log)) is not None
        }
        # A step that is no whole number fits no column, and is kept as a value like any other.
        has_step = self._log.by_entry(["step" in s.positions for s in self._log.shapes], bool)
        odd_steps = set((has_step & np.isnan(self._steps)).nonzero()[0].tolist())
        added: dict[Meaning, int] = {}
        for entry in bare_summaries | odd_steps:
            meaning = meaning_of(
                self._log.shapes[self._log.shape_ids[entry]],
                as_summary=entry in bare_summaries,
                step_is_whole=entry not in odd_steps,
            )
            self._meaning_ids[entry] = added.setdefault(meaning, len(self._meanings) + len(added))
        self._meanings += added

    def train_logs(self) -> pl.DataFrame:
        entries = self._of_kind(EntryKind.TRAIN)
        return _from_state(
            TRAIN_LOGS, self._columns(TRAIN_LOGS.columns.keys() - {"source"}, entries)
        )

    def one_row_a_value(self, table: Table) -> pl.DataFrame:
        log = self._log
        of_meaning = [meaning.slots.get(table.name, []) for meaning in self._meanings]
        slots = [slot for slots in of_meaning for slot in slots]
        if not slots:
            return frame_of(table, [])
        counts = np.array([len(slots) for slots in of_meaning])
        entries = (counts > 0).take(self._meaning_ids).nonzero()[0]
        meaning_ids = self._meaning_ids.take(entries)
        rows = counts.take(meaning_ids)
        # A row's slot is the first slot of its entry's meaning, plus its rank within the entry.
        shift = (counts.cumsum() - counts).take(meaning_ids) - (rows.cumsum() - rows)
        slot = np.arange(rows.sum()) + shift.repeat(rows)
        position = np.array([slot.position for slot in slots]).take(slot)

        columns = {"value": pl.Series(log.values[log.bounds[entries].repeat(rows) + position])}
        entry = pl.Series(np.arange(len(entries), dtype=np.uint32).repeat(rows))
        for name in table.columns.keys() & Slot._fields:
            columns[name] = as_enum([getattr(each, name) for each in slots])[slot]
        of_entries = self._columns(table.columns.keys() - {"source", *columns}, entries)
        columns |= {name: column[entry] for name, column in of_entries.items()}
        return _from_state(table, columns)

    def _of_kind(self, kind: EntryKind) -> NDArray[np.intp]:
        is_wanted = np.array([meaning.kind == kind for meaning in self._meanings], bool)
        return is_wanted.take(self._meaning_ids).nonzero()[0]

    def _columns(self, names: Set[str], entries: NDArray[np.intp]) -> dict[str, pl.Series]:
        """Columns that belong to an entry as a whole."""
        runs, steps = self._runs.take(entries), self._steps.take(entries)
        firsts = self._firsts.take(runs)
        columns = {
            "run_id": self._run_ids[runs],
            "log_index": pl.Series(entries - firsts),
            "step": pl.Series(steps, nan_to_null=True).cast(pl.Int64),
        }
        if "is_post_training" in names:
            summaries = np.concatenate([[-1], self._of_kind(EntryKind.SUMMARY)])
            summary = summaries[summaries.searchsorted(entries) - 1]
            # A missing step is NaN here, and so is not above the summary's.
            is_after = (summary >= firsts) & ~(steps > self._steps[summary])
            columns["is_post_training"] = pl.Series(is_after)
        keys = list(names - columns.keys())
        for key, (numbers, logged) in zip(keys, self._log.columns(keys, entries), strict=True):
            column = pl.Series(numbers)
            columns[key] = column if logged.all() else column.set(pl.Series(~logged), None)
        return columns


def _from_state(table: Table, columns: dict[str, pl.Series]) -> pl.DataFrame:
    columns["source"] = as_enum([FROM_STATE]).new_from_index(0, len(columns["run_id"]))
    return pl.DataFrame([columns[name].alias(name) for name in table.columns])


def _notes(logs: dict[str, Log]) -> pl.DataFrame:
    rows: list[tuple[Any, ...]] = []
    for run_id, log in logs.items():
        if log.notes:
            steps = [None if math.isnan(step) else int(step) for step in log.steps().tolist()]
            rows += [(run_id, index, steps[index], key, text) for index, key, text in log.notes]
    return frame_of(LOG_NOTES, rows)
