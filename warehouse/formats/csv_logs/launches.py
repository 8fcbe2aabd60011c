"""The rows of a CSV log as launches. A new one begins wherever the steps go back."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import pairwise

from warehouse.formats.csv_logs.columns import EPOCH
from warehouse.formats.csv_logs.names import SETTINGS_BESIDE, run_name_of
from warehouse.lazy_numpy import Floats, NDArray, np
from warehouse.parse.launch import Launch, Precision, as_settings
from warehouse.parse.limits import Refused, check_limit
from warehouse.parse.log_limits import MAX_LAUNCHES
from warehouse.parse.parsed_log import ParsedLog
from warehouse.parse.scalars import Scalars, changes, others_launch
from warehouse.parse.tags import other_keys

#: Only a Trainer's log_history, saved as a table, has one of these beside its epoch.
_TRAINER_KEYS = {"train_runtime", "eval_runtime"}
#: The heading that only Ultralytics has, and its heading for the seconds since the launch began.
_ULTRALYTICS_RATE, _ULTRALYTICS_TIME = "lr/pg0", "time"
#: With fewer decimals, a log is more likely of round numbers than rounded.
_DECIMALS_TRIED = range(3, 8)


def launches(parsed: ParsedLog, path: str) -> list[Launch]:
    if not len(parsed.values):
        return []
    settings = {
        source: as_settings(note.content)
        for source in SETTINGS_BESIDE.values()
        for note in parsed.notes_of(source)
    }
    is_the_trainers = EPOCH in parsed.names and not _TRAINER_KEYS.isdisjoint(parsed.names)
    found = _trainers(parsed) if is_the_trainers else _others(parsed)
    found = [replace(launch, name=run_name_of(path), settings=settings) for launch in found]
    if _ULTRALYTICS_RATE in parsed.names:
        return _as_ultralytics(found, parsed)
    precision = _precision(parsed)
    return [replace(launch, precision=precision) for launch in found]


def _trainers(parsed: ParsedLog) -> list[Launch]:
    """Each row is an entry already, under the keys of a state."""
    rows, has_steps = parsed.rows(), bool(np.isfinite(parsed.steps).all())
    restarts = (np.diff(parsed.steps) < 0).nonzero()[0] + 1
    check_limit(len(restarts), MAX_LAUNCHES, "trainings")
    return [
        Launch.of_rows(rows[start:end], has_derived_steps=not has_steps)
        for start, end in pairwise([0, *restarts.tolist(), len(rows)])
    ]


def _others(parsed: ParsedLog) -> list[Launch]:
    """Without a column of steps, whole epochs are the steps. Fractions of epochs give none."""
    epochs, seconds = _column(parsed, EPOCH), np.full(len(parsed.ends), math.nan)
    not_metrics = {EPOCH}
    if _ULTRALYTICS_RATE in parsed.names:
        seconds = _column(parsed, _ULTRALYTICS_TIME)
        seconds[np.isinf(seconds)] = math.nan
        not_metrics.add(_ULTRALYTICS_TIME)
    progress = epochs if np.isnan(parsed.steps).all() else parsed.steps
    has_steps = bool(((progress == np.floor(progress)) & (abs(progress) < 2**53)).all())

    keys = [*other_keys(parsed.names), EPOCH]
    scalars = Scalars(keys, parsed.name_ids, parsed.values, parsed.row_numbers(), progress, seconds)
    is_metric = np.array([name not in not_metrics for name in parsed.names])[parsed.name_ids]
    is_metric &= scalars.have_keys()
    scalars = scalars.take(is_metric)
    rows = scalars.rows

    found = []
    starts = np.searchsorted(rows, _first_rows(scalars, rows, epochs)).tolist()
    for start, end in pairwise(sorted({*starts, len(rows)})):
        own = _with_epochs(scalars.take(slice(start, end)), epochs[rows[start:end]])
        launch = others_launch(own)
        # The times are no dates, so the launch's clock must not be made to begin at the first.
        launch = replace(launch, seconds=launch.seconds + (launch.started_at or 0), started_at=None)
        if not has_steps:
            launch = replace(launch, steps=launch.steps * math.nan, has_derived_steps=True)
        found.append(launch)
    return found


def _column(parsed: ParsedLog, name: str) -> Floats:
    """Each row's value under this heading; NaN where it has none."""
    column = np.full(len(parsed.ends), math.nan)
    if name in parsed.names:
        is_own = parsed.name_ids == parsed.names.index(name)
        column[parsed.row_numbers()[is_own]] = parsed.values[is_own]
    return column


def _first_rows(scalars: Scalars, rows: NDArray[np.intp], epochs: Floats) -> list[int]:
    """The first row of each launch: where a training metric's step, or the clock, goes back.

    Each column is followed on its own, since Lightning counts the batches of validation apart.
    """
    is_eval = scalars.are_evals()
    followed = (is_eval if is_eval.all() else ~is_eval).nonzero()[0]
    followed = followed[np.argsort(scalars.key_ids[followed], kind="stable")]
    own, rows = scalars.take(followed), rows[followed]
    with np.errstate(invalid="ignore", over="ignore"):
        step_falls, clock_falls = np.diff(own.steps) < 0, np.diff(own.times) < 0
    is_one_column = ~changes(own.key_ids)[1:]
    if (is_one_column & step_falls & (epochs[rows[1:]] > epochs[rows[:-1]])).any():
        raise Refused(
            "unsupported",
            "Its steps begin again with each epoch. Add a column `global_step` that counts on.",
        )
    falls = is_one_column & (step_falls | clock_falls)
    firsts = [0]
    for later, earlier in sorted(
        zip(rows[1:][falls].tolist(), rows[:-1][falls].tolist(), strict=True)
    ):
        if earlier >= firsts[-1]:
            check_limit(len(firsts) + 1, MAX_LAUNCHES, "trainings")
            firsts.append(later)
    return firsts


def _with_epochs(scalars: Scalars, epochs: Floats) -> Scalars:
    """Give the training and the evaluation at each step their epoch, once each.

    `epochs` has that of each scalar's row, and the last of the keys is the epoch's.
    """
    known = np.isfinite(epochs).nonzero()[0]
    step_numbers = np.unique(scalars.steps[known], return_inverse=True)[1]
    entries = 2 * step_numbers + scalars.are_evals()[known]
    hosts = known[np.unique(entries, return_index=True)[1]]
    return scalars._replace(
        key_ids=np.insert(scalars.key_ids, hosts + 1, len(scalars.keys) - 1),
        values=np.insert(scalars.values, hosts + 1, epochs[hosts]),
        rows=np.insert(scalars.rows, hosts + 1, scalars.rows[hosts]),
    )


def _as_ultralytics(found: list[Launch], parsed: ParsedLog) -> list[Launch]:
    """The versions that log the time write six digits, and older ones five."""
    precision = Precision(significant_digits=6 if _ULTRALYTICS_TIME in parsed.names else 5)
    counts_from_0 = any(launch.steps[0] == 0 for launch in found)
    completed = []
    for launch in found:
        settings = (setting for own in launch.settings.values() for setting in own)
        planned = next((number for name, _, number in settings if name == "epochs"), None)
        last = float(launch.steps[-1]), float(launch.seconds[-1])
        completed.append(
            replace(
                launch,
                precision=precision,
                fields={"num_train_epochs": planned} if planned else {},
                closed_at=last if last[0] + counts_from_0 == planned else None,
            )
        )
    return completed


def _precision(parsed: ParsedLog) -> Precision:
    """A script that writes its own log often rounds its losses."""
    is_loss = np.array(["loss" in name.lower() for name in parsed.names])[parsed.name_ids]
    losses = parsed.values[is_loss]
    with np.errstate(all="ignore"):
        fitting = (n for n in _DECIMALS_TRIED if np.array_equal(losses.round(n), losses, True))
        return Precision(next(fitting, Precision().decimals))
