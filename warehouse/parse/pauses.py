"""Telling a pause from work, where a job that is resumed goes on in the same log with no mark.

A *beat* is a call that comes at the pace of training, and a *wait* the time between two beats. A
wait's *excess* is what neither its steps nor a timed eval account for. If ten steps take 20 seconds
before and after, and the waits with a checkpoint take 25, then one of 200 with a checkpoint has an
excess of 180 where 5 is usual. It holds a pause.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from warehouse.lazy_numpy import Floats, Mask, NDArray, np

#: A job takes longer than this to start again, and a tracker less long to date a call.
RESTART_SECONDS = 10
#: Saving a checkpoint hardly ever takes this long.
_LONG_SECONDS = 600
#: A pause is this many times as long as a usual save or, if it is long, as its steps should take.
_TIMES_THE_USUAL = 3
#: A wait stands out if its excess is this many times the median one, either way.
_TIMES_THE_JITTER = 10
#: The pace around a wait is that of so many waits on its slower side.
_NEIGHBOURS = 5
#: Work that recurs does so within this share of its last distance and length.
_ROUTINE_SPREAD = 0.25


class Waits(NamedTuple):
    #: The time of every call, and which of them are beats.
    times: Floats
    beats: NDArray[np.intp]
    #: For each wait: the steps taken in it, and the seconds that its eval says it took.
    steps: Floats
    eval_seconds: Floats
    #: For each wait: whether a checkpoint was due in it, and whether it is in no doubt, because
    #: the log shows by other means that the job went on, or that it began anew.
    has_a_save: Mask
    is_settled: Mask
    #: When the tracker last saw a process begin to log to the run; NaN if it does not tell.
    last_opened_at: float = math.nan


class Silence(NamedTuple):
    """A time with no call, which the log does not account for."""

    #: The number of its wait, and of the call that ended it.
    wait: int
    call: int
    seconds: float
    is_a_pause: bool
    #: More than its length shows that it is a pause.
    is_certain: bool = False


def unexplained_silences(waits: Waits) -> Iterator[Silence]:
    lengths = np.diff(waits.times[waits.beats]) - waits.eval_seconds
    if not ((lengths > RESTART_SECONDS) & ~waits.is_settled).any():
        return
    expected = _expected_seconds(lengths, waits.steps)
    excess = np.nan_to_num(lengths - expected)
    noise = _TIMES_THE_JITTER * _lower_median(abs(excess[waits.steps > 0]))
    stands_out = excess > max(RESTART_SECONDS, noise if len(excess) > 2 else 0)
    is_routine = _is_routine(stands_out, excess, waits.steps.cumsum())
    usual_save = _usual_save(excess[waits.has_a_save])
    # Some trainers, such as TRL's, make other calls at every step.
    has_other_calls_throughout = _lower_median(np.diff(waits.beats)) > 1
    reopening = _reopening_call(waits)
    total_seconds = waits.times[waits.beats[-1]] - waits.times[waits.beats[0]]

    for wait in ((excess > RESTART_SECONDS) & ~waits.is_settled).nonzero()[0].tolist():
        first, last = waits.beats[wait : wait + 2].tolist()
        call, silent_seconds = longest_gap(waits.times, first, last)
        seconds = min(float(excess[wait]), silent_seconds)
        if call == reopening:
            yield Silence(wait, call, seconds, is_a_pause=True, is_certain=True)
            continue
        # A comparison with NaN is false, so an unknown save neither explains nor exposes a wait.
        longest_save = usual_save * _TIMES_THE_USUAL if waits.has_a_save[wait] else math.nan
        is_in_the_last_process = reopening is not None and call > reopening
        is_usual = is_routine[wait] or seconds <= longest_save or seconds <= RESTART_SECONDS
        is_explained = is_usual or is_in_the_last_process
        if not stands_out[wait] or (is_explained and seconds <= _LONG_SECONDS):
            continue
        # Other code that logs as the silence ends may have spent it, as on a benchmark.
        may_be_other_work = call != last and not has_other_calls_throughout
        if may_be_other_work or is_in_the_last_process:
            is_a_pause = outlasts_the_work(seconds, total_seconds - seconds)
        else:
            is_long = seconds > max(_LONG_SECONDS, _TIMES_THE_USUAL * expected[wait])
            is_a_pause = is_long or seconds > longest_save
        yield Silence(wait, call, seconds, bool(is_a_pause and not is_usual))


def longest_gap(times: Floats, first: int, last: int) -> tuple[int, float]:
    """Between two calls: the call that ended the longest silence, and how long that was."""
    gaps = np.nan_to_num(np.diff(times[first : last + 1]))
    return first + 1 + int(gaps.argmax()), float(gaps.max())


def outlasts_the_work(silent_seconds: float, other_seconds: float) -> bool:
    """No eval or benchmark is thought to take longer than all else that a long run did."""
    return silent_seconds > max(_LONG_SECONDS, other_seconds)


def _expected_seconds(lengths: Floats, steps: Floats) -> Floats:
    """What each wait's steps take at the pace around it."""
    expected, has_steps = np.zeros(len(lengths)), (steps > 0) & np.isfinite(lengths)
    if has_steps.any():
        paces = np.pad(lengths[has_steps] / steps[has_steps], _NEIGHBOURS, "reflect")
        medians = np.median(np.lib.stride_tricks.sliding_window_view(paces, _NEIGHBOURS), axis=1)
        before, after = medians[: -_NEIGHBOURS - 1], medians[_NEIGHBOURS + 1 :]
        expected[has_steps] = steps[has_steps] * np.maximum(before, after).clip(0)
    return expected


def _usual_save(excesses: Floats) -> float:
    """NaN where there is no other save to go by, or where most saves were followed by a pause."""
    usual = _lower_median(excesses) if len(excesses) > 1 else math.nan
    return max(usual, RESTART_SECONDS) if usual <= _LONG_SECONDS else math.nan


def _is_routine(stands_out: Mask, excess: Floats, steps: Floats) -> Mask:
    """Three such waits in a row, alike in length and distance, are work that logs no time."""

    def is_like_the_last(values: Floats) -> Mask:
        return abs(np.diff(values)) <= _ROUTINE_SPREAD * values[1:]

    is_routine, found = np.zeros(len(excess), bool), stands_out.nonzero()[0]
    is_as_long = is_like_the_last(excess[found])
    ends_three = is_as_long[:-1] & is_as_long[1:] & is_like_the_last(np.diff(steps[found]))
    for members in (found[:-2], found[1:-1], found[2:]):
        is_routine[members[ends_three]] = True
    return is_routine


def _reopening_call(waits: Waits) -> int | None:
    """The first call of the last process. The tracker may note its start just after that call."""
    is_later = waits.times > waits.last_opened_at - RESTART_SECONDS / 2
    return int(is_later.argmax()) if is_later.any() else None


def _lower_median(values: Floats | NDArray[np.intp]) -> float:
    """A pause only ever adds time, so of two middle values the lower is the usual one."""
    return float(np.sort(values)[(len(values) - 1) // 2]) if len(values) else 0
