"""Noting a run, whichever store it came from. Both keep each number apart from its logging call."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warehouse.formats.mlflow.parameters import as_fields
from warehouse.lazy_numpy import Floats, Mask
from warehouse.parse.entries import as_number
from warehouse.parse.launch import DAMAGE, Status
from warehouse.parse.parsed_log import LogBuilder
from warehouse.parse.scalars import changes
from warehouse.parse.tracked import TrackedRun, note_run, note_settings

_STATUSES: dict[object, Status] = {
    "RUNNING": "running",
    "FINISHED": "finished",
    "FAILED": "failed",
    "KILLED": "killed",
}
#: FINISHED tells nothing of the end, since MLflow sets it for any process that exits.
_ENDINGS: dict[object, str] = {
    "FAILED": "died: its status in MLflow is FAILED",
    "KILLED": "died: its status in MLflow is KILLED",
}
#: MLflow's own measures of the machine, whose steps count its samples.
SYSTEM_METRICS = "system/"
_CLOSING_KEYS = (
    *("train_runtime", "train_samples_per_second", "train_steps_per_second"),
    *("train_loss", "total_flos"),
)
#: Every version of the Trainer has this argument, and a loop of one's own seldom does.
_TRAINERS_ARGUMENT = "logging_first_step"
_LARGEST_STEP = 2**53
#: The longest wait between two numbers of one call, where each was sent on its own.
_MILLISECONDS_WITHIN_A_CALL = 1000


class About(NamedTuple):
    """What a store says of a run, unchecked."""

    run_id: str
    name: object
    experiment: object
    start_milliseconds: object
    status: object
    parent_id: object


class Points(NamedTuple):
    keys: Sequence[str]
    #: For each number: its index into `keys`, its value, its step and its time since 1970.
    key_ids: NDArray[np.intp]
    values: Floats
    steps: Floats
    milliseconds: Floats

    def take(self, which: NDArray[np.intp] | Mask) -> "Points":
        numbers = (column[which] for column in (self.values, self.steps, self.milliseconds))
        return Points(self.keys, self.key_ids[which], *numbers)

    def named(self, *keys: str) -> Mask:
        return np.array([key in keys for key in self.keys], bool).take(self.key_ids)


def note(
    builder: LogBuilder, about: About, parameters: Mapping[str, str], points: Points, damaged: int
) -> None:
    """`damaged` is how many numbers the store's reader had to leave out."""
    note_run(builder, _as_tracked(about))
    note_settings(builder, as_fields(parameters))
    has_a_step = (abs(points.steps) <= _LARGEST_STEP) & (points.steps == points.steps.round())
    if has_a_step.any():
        sound = points if has_a_step.all() else points.take(has_a_step)
        sound, is_first = _with_closing_calls_apart(*_by_call(sound))
        if _TRAINERS_ARGUMENT in parameters:
            is_first &= ~_goes_on_with_a_call(sound, is_first)
            sound, is_first = _without_lone_epochs(sound, is_first)
        _add(builder, sound, is_first.nonzero()[0])
    if damaged := damaged + int(np.count_nonzero(~has_a_step)):
        builder.note(DAMAGE, f"Damaged values of metrics were left out: {damaged:,}.")


def _as_tracked(about: About) -> TrackedRun:
    texts = about.name, about.experiment, about.parent_id
    name, project, parent = (x if isinstance(x, str) else None for x in texts)
    start = about.start_milliseconds
    milliseconds = None if isinstance(start, bytes) else as_number(start)
    status, ending = _STATUSES.get(about.status), _ENDINGS.get(about.status)
    started_at = milliseconds and milliseconds / 1000
    return TrackedRun(about.run_id, name, project, started_at, status, ending, parent_key=parent)


def _by_call(points: Points) -> tuple[Points, Mask]:
    """The numbers in order of time, and which begin a call: those of one share a time and step."""
    ranks = np.argsort(np.argsort(np.array(points.keys, object))).take(points.key_ids)
    points = points.take(np.lexsort((ranks, points.steps, points.milliseconds)))
    is_first = changes(points.milliseconds) | changes(points.steps)
    # The database holds a number once that was logged twice in a millisecond. The files repeat it.
    is_new = is_first | changes(points.key_ids) | changes(points.values.view(np.int64))
    return (points, is_first) if is_new.all() else (points.take(is_new), is_first[is_new])


def _in_a_call_with(is_sought: Mask, is_first: Mask) -> Mask:
    firsts = is_first.nonzero()[0]
    calls_with_one: Mask = np.logical_or.reduceat(is_sought, firsts)
    return calls_with_one.repeat(np.diff(firsts, append=len(is_first)))


def _with_closing_calls_apart(points: Points, is_first: Mask) -> tuple[Points, Mask]:
    """The Trainer can log its closing numbers in the same millisecond as its last entry."""
    is_shared = _in_a_call_with(points.named("total_flos"), is_first)
    is_shared &= _in_a_call_with(points.named("loss", "eval_runtime"), is_first)
    if not is_shared.any():
        return points, is_first
    calls = 2 * is_first.cumsum() + (is_shared & points.named(*_CLOSING_KEYS))
    order = np.argsort(calls, kind="stable")
    return points.take(order), changes(calls[order])


def _goes_on_with_a_call(points: Points, is_first: Mask) -> Mask:
    """A callback may send each number on its own, with its own time. `epoch` ends the call."""
    is_open = ~_in_a_call_with(points.named("epoch"), is_first)[:-1]
    is_close = np.diff(points.milliseconds) < _MILLISECONDS_WITHIN_A_CALL
    return np.append(False, is_open & is_close & (np.diff(points.steps) == 0))


def _without_lone_epochs(points: Points, is_first: Mask) -> tuple[Points, Mask]:
    """An epoch alone would pass for the end of training. The rest of its call is in files that
    were made after the scan, and comes with the next ingest.
    """
    is_kept = _in_a_call_with(~points.named("epoch"), is_first)
    return (points, is_first) if is_kept.all() else (points.take(is_kept), is_first[is_kept])


def _add(builder: LogBuilder, points: Points, firsts: NDArray[np.intp]) -> None:
    # Keys are numbered as they are met, so that a run that grows begins as it did before.
    count = len(points.values)
    first_met = np.full(len(points.keys), count)
    np.minimum.at(first_met, points.key_ids, np.arange(count))
    name_ids = np.zeros(len(points.keys), np.intp)
    for key_id in np.argsort(first_met)[: np.count_nonzero(first_met < count)]:
        name_ids[key_id] = builder.numbering[points.keys[key_id]]
    builder.add_many(
        name_ids.take(points.key_ids),
        points.values,
        np.diff(firsts, append=count),
        points.steps[firsts],
        points.milliseconds[firsts] / 1000,
    )
