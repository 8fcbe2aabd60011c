"""A run's rows of `launches` and `log_times`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from warehouse.ingest.rows.files import utc
from warehouse.lazy_numpy import Floats
from warehouse.runs.launches.draft import Draft
from warehouse.runs.launches.file_launch import FileLaunch
from warehouse.runs.stored_rows import Frames
from warehouse.store.frames import frame_of, schema_of
from warehouse.tables import LAUNCHES, LOG_TIMES

_MICROSECONDS = 1e6
#: A log that is trusted less gives the clock only if it times clearly more steps.
_CLEARLY_MORE = 1.1


def clock_rows(drafts: Mapping[str, Draft]) -> Frames:
    rows: list[tuple[Any, ...]] = []
    run_ids: list[str] = []
    clocks = [np.zeros((4, 0))]
    for run_id, draft in drafts.items():
        best, first_number = np.zeros((4, 0)), 0
        for launches in draft.launches.values():
            own = [launch for launch in launches if _has_a_row(launch, draft)]
            own = [launch for launch in own if launch.trains] or own[:1]
            if any(launch.trains or not launch.is_after_training.all() for launch in own):
                numbered = dict(enumerate(own, first_number))
                rows += [_launch_row(run_id, n, launch, own[0]) for n, launch in numbered.items()]
                clock = _clock(numbered, draft.kept)
                timed = best.shape[1]
                best = clock if not timed or clock.shape[1] > _CLEARLY_MORE * timed + 1 else best
                first_number += len(own)
        clocks.append(best)
        run_ids.append(run_id)
    owners = np.arange(len(run_ids)).repeat([clock.shape[1] for clock in clocks[1:]])
    steps, dates, elapsed, numbers = np.concatenate(clocks, axis=1)
    times = {
        "run_id": pl.Series(run_ids, dtype=pl.String)[owners],
        "step": steps,
        "logged_at": pl.Series(np.rint(dates * _MICROSECONDS), nan_to_null=True).cast(pl.Int64),
        "elapsed_seconds": elapsed,
        "launch": numbers,
    }
    return {
        LAUNCHES.name: frame_of(LAUNCHES, rows),
        LOG_TIMES.name: pl.DataFrame(times).cast(schema_of(LOG_TIMES)),
    }


def _has_a_row(launch: FileLaunch, draft: Draft) -> bool:
    """A picture of a training saw no launch. It has a row only to tell that training has ended."""
    is_all_there_is = not draft.states and launch is draft.all_launches()[0]
    return not launch.file.format.is_written_whole or bool(is_all_there_is and launch.closed_at)


def _launch_row(run_id: str, number: int, launch: FileLaunch, first: FileLaunch) -> tuple[Any, ...]:
    steps = (launch.first if launch.has_steps else math.nan, launch.last_step)
    seconds, is_resume = _duration(launch), launch is not first or launch.begins_midway()
    return (
        run_id,
        number,
        launch.file.format.source,
        launch.file.path,
        utc(launch.file.modified_at),
        None if launch.file.format.is_written_whole else is_resume,
        *(int(step) if abs(step) < 2**63 else None for step in steps),
        utc(launch.started_at and launch.started_at + launch.idle_seconds),
        None if math.isnan(seconds) else seconds,
        launch.ending,
        launch.positions[0].launch,
        launch.status,
        launch.has_ended,
        launch.is_the_trainers,
        launch.run_key,
        launch.name if launch.run_key else None,
        launch.project,
        launch.saved_into,
        _paused_seconds(launch),
        launch.doubtful_seconds,
    )


def _timed(launch: FileLaunch) -> tuple[Floats, Floats]:
    """The steps and seconds of its entries during training, and of its closing."""
    closing = np.array([launch.closed_at or (math.nan, math.nan)]).T
    steps, seconds = np.hstack(
        [np.array([launch.steps, launch.seconds])[:, ~launch.is_after_training], closing]
    )
    is_timed = seconds >= launch.idle_seconds
    return steps[is_timed], seconds[is_timed] - launch.idle_seconds


def _duration(launch: FileLaunch) -> float:
    return float(np.fmax.reduce(_timed(launch)[1], initial=math.nan))


def _paused_seconds(launch: FileLaunch) -> float:
    return float(sum(length for _, length in launch.pauses))


def _without_pauses(launch: FileLaunch, seconds: Floats) -> Floats:
    if not launch.pauses:
        return seconds
    ends, lengths = np.array(sorted(launch.pauses)).T
    paused_by_then: Floats = np.append(0, lengths.cumsum())[ends.searchsorted(seconds, "right")]
    return seconds - paused_by_then


def _clock(launches: Mapping[int, FileLaunch], kept: Mapping[FileLaunch, FileLaunch]) -> Floats:
    """Four rows: each step, its date, the seconds since training began, and its launch."""
    parts, earlier_seconds = [np.zeros((4, 0))], 0.0
    for number, launch in launches.items():
        if launch in kept:
            steps, seconds = _timed(kept[launch])
            dates = seconds + launch.idle_seconds + (launch.started_at or math.nan)
            elapsed = earlier_seconds + _without_pauses(launch, seconds)
            parts.append(np.array([steps, dates, elapsed, np.full(len(steps), number)]))
        # The time that abandoned steps took was spent all the same.
        earlier_seconds += np.nan_to_num(_duration(launch)) - _paused_seconds(launch)
    clock = np.concatenate(parts, axis=1)
    # Of a step's entries the last counts, since only then was its eval known.
    clock = clock[:, abs(clock[0]) < 2**63][:, ::-1]
    return clock[:, np.unique(clock[0], return_index=True)[1]]
