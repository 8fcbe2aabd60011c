"""The pauses in a tracker's run of another program than the Trainer.

Each of its keys may count other steps, so the run cannot be cut into launches that replace each
other's entries. It stays one launch, and its pauses are left out of its clock.
"""

from __future__ import annotations

from dataclasses import replace

from warehouse.lazy_numpy import np
from warehouse.parse.launch import Launch
from warehouse.parse.pauses import (
    RESTART_SECONDS,
    Waits,
    longest_gap,
    outlasts_the_work,
    unexplained_silences,
)
from warehouse.parse.scalars import Scalars, changes

#: With fewer values than this, a key shows no pace.
_ENOUGH_BEATS = 3


def with_its_pauses(launch: Launch, scalars: Scalars, last_opened_at: float) -> Launch:
    """The key with the most values gives the beats. `scalars` are in order of time."""
    scalars = scalars.take(np.isfinite(scalars.times))
    counts = np.bincount(scalars.key_ids, minlength=1)
    if counts.max() < _ENOUGH_BEATS or np.diff(scalars.times).max() <= RESTART_SECONDS:
        return launch
    is_beat, is_first = scalars.key_ids == counts.argmax(), changes(scalars.times)
    times, beats = scalars.times[is_first], (is_first.cumsum() - 1)[is_beat]
    steps = scalars.steps[is_beat][changes(beats)]
    beats = beats[changes(beats)]
    ones = np.ones(len(beats) - 1)
    waits = Waits(times, beats, ones, 0 * ones, ones == 0, ones == 0, last_opened_at)
    # Steps that begin at their start again are those of the next epoch or fold.
    redoes_steps = (np.diff(steps) < 0) & (steps[1:] > steps[0])

    pauses, doubtful_seconds = [], 0.0
    for silence in unexplained_silences(waits):
        is_certain = silence.is_certain or redoes_steps[silence.wait]
        doubtful_seconds += 0 if is_certain else silence.seconds
        if is_certain or silence.is_a_pause:
            pauses.append((times[silence.call], silence.seconds))
    # A run is also opened again, perhaps days after its last step, to be given a score.
    if beats[-1] < len(times) - 1:
        call, seconds = longest_gap(times, beats[-1], len(times) - 1)
        if outlasts_the_work(seconds, times[-1] - times[0] - seconds):
            pauses.append((times[call], seconds))
            doubtful_seconds += seconds
    start = launch.started_at or 0
    return replace(
        launch,
        pauses=[(float(ended_at - start), seconds) for ended_at, seconds in pauses],
        doubtful_seconds=doubtful_seconds,
    )
