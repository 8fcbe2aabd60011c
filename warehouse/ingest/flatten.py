"""Packed logs to the rows of the five log tables, many runs at a time."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from warehouse.parse.log import Log, column
from warehouse.parse.shapes import Kind, Shape, shape_of
from warehouse.store.frames import frame_of
from warehouse.tables import EVALS, LOG_NOTES, SUMMARIES, TRAIN_LOGS, TRAIN_METRICS, Table


def settled_shapes(log: Log) -> list[Shape]:
    """The log's shapes, with a summary that lacks `total_flos` recognised as one."""
    timed = [index for index, shape in enumerate(log.shapes) if shape.times_training]
    if all(log.shapes[index].kind == Kind.SUMMARY for index in timed):
        return log.shapes
    entries = log.shape_ids[np.isin(log.shape_ids, timed)]
    if len(entries) != 1 or not log.shapes[entries[0]].could_be_summary:
        return log.shapes
    shapes = list(log.shapes)
    shapes[entries[0]] = shape_of(shapes[entries[0]].keys, as_summary=True)
    return shapes


def last_summary(log: Log) -> dict[str, float]:
    shapes = settled_shapes(log)
    is_summary = np.array([shape.kind == Kind.SUMMARY for shape in shapes], bool)[log.shape_ids]
    for index in np.flatnonzero(is_summary)[-1:]:
        values = log.values[log.bounds[index] : log.bounds[index + 1]].tolist()
        return dict(zip(shapes[log.shape_ids[index]].keys.numbers, values, strict=True))
    return {}


def flatten(logs: dict[str, Log]) -> dict[str, pl.DataFrame]:
    """The rows of each log table, for logs given by run id."""
    if not logs:
        return {}
    entries = _Entries.of(logs)
    notes = [
        (run_id, index, None if np.isnan(log.steps[index]) else int(log.steps[index]), key, text)
        for run_id, log in logs.items()
        for index, key, text in log.notes
    ]
    return {
        TRAIN_LOGS.name: entries.train_logs(),
        **{
            table.name: entries.one_row_a_value(table)
            for table in (TRAIN_METRICS, EVALS, SUMMARIES)
        },
        LOG_NOTES.name: frame_of(LOG_NOTES, notes),
    }


@dataclass(frozen=True)
class _Entries:
    """Many logs, end to end."""

    shapes: list[Shape]
    shape_ids: NDArray[np.intp]
    values: NDArray[np.float64]
    bounds: NDArray[np.intp]
    kinds: NDArray[np.int8]
    #: One row an entry, with every column that belongs to the entry as a whole.
    frame: pl.DataFrame

    @classmethod
    def of(cls, logs: dict[str, Log]) -> "_Entries":
        numbering: dict[Shape, int] = {}
        shape_ids = np.concatenate(
            [
                np.array(
                    [numbering.setdefault(shape, len(numbering)) for shape in settled_shapes(log)],
                    np.intp,
                )[log.shape_ids]
                for log in logs.values()
            ]
        )
        shapes = list(numbering)
        values = np.concatenate([log.values for log in logs.values()])
        widths = np.array([len(shape.keys.numbers) for shape in shapes], np.intp)[shape_ids]
        bounds = np.concatenate([[0], widths.cumsum()])
        kinds = np.array([shape.kind for shape in shapes], np.int8)[shape_ids]

        lengths = np.array([len(log) for log in logs.values()])
        position = np.arange(len(shape_ids))
        first_of_run = np.repeat(lengths.cumsum() - lengths, lengths)
        steps = np.concatenate([log.steps for log in logs.values()])
        summary = np.maximum.accumulate(np.where(kinds == Kind.SUMMARY, position, -1))
        frame = pl.DataFrame(
            {
                "run_id": pl.Series(list(logs)).gather(np.repeat(np.arange(len(logs)), lengths)),
                "log_index": position - first_of_run,
                "step": pl.Series(steps, nan_to_null=True).cast(pl.Int64),
                # A missing step is NaN here, and so is not above the summary's.
                "is_post_training": (summary >= first_of_run) & ~(steps > steps[summary]),
            }
        )
        for name in ("epoch", "loss", "learning_rate", "grad_norm"):
            numbers, logged = column(name, shapes, shape_ids, values, bounds)
            known = pl.when(pl.Series(logged)).then(pl.Series(numbers))
            frame = frame.with_columns(known.alias(name))
        return cls(shapes, shape_ids, values, bounds, kinds, frame)

    def train_logs(self) -> pl.DataFrame:
        return self.frame.select(list(TRAIN_LOGS.columns)).filter(self.kinds == Kind.TRAIN)

    def one_row_a_value(self, table: Table) -> pl.DataFrame:
        of_shape = [shape.slots.get(table.name, []) for shape in self.shapes]
        slots = [slot for slots in of_shape for slot in slots]
        if not slots:
            return frame_of(table, [])
        counts = np.array([len(slots) for slots in of_shape])
        per_entry = counts[self.shape_ids]
        entry = np.repeat(np.arange(len(per_entry)), per_entry)
        # A row's slot is the first slot of its entry's shape, plus its rank within the entry.
        shift = (counts.cumsum() - counts)[self.shape_ids] - (per_entry.cumsum() - per_entry)
        slot = np.arange(len(entry)) + shift[entry]
        position = np.array([slot.position for slot in slots])[slot]

        columns = {"value": pl.Series(self.values[self.bounds[entry] + position])}
        for name in table.columns.keys() - columns.keys():
            if name in self.frame.columns:
                columns[name] = self.frame[name].gather(entry)
            else:
                columns[name] = pl.Series([getattr(s, name) for s in slots], dtype=pl.String)[slot]
        return pl.DataFrame({name: columns[name] for name in table.columns})
