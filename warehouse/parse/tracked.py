"""What a tracker such as W&B, MLflow or Trackio kept of one run, as launches.

A tracker's reader adds a row for each call that logged, with its time in seconds since 1970, and
notes the run and its settings with the two functions here. `tracked_launches` does the rest.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from warehouse.lazy_numpy import np
from warehouse.parse.calls import STEP_TAG, Calls, logged_in_each_call, steps_of_calls
from warehouse.parse.launch import SETTINGS, Launch, Status, as_settings, fields_of
from warehouse.parse.limits import check_limit
from warehouse.parse.log_limits import MAX_LAUNCHES
from warehouse.parse.others_pauses import with_its_pauses
from warehouse.parse.parsed_log import LogBuilder, ParsedLog
from warehouse.parse.pauses import unexplained_silences
from warehouse.parse.scalars import Scalars, launch_of, others_launch
from warehouse.parse.settings import Setting, settings_in
from warehouse.parse.tags import has_the_trainers_timings, other_keys, trainer_keys
from warehouse.parse.tracked_settings import by_source, without_the_trackers_own

_RUN = "run"
#: Only the Trainer logs one of these sets of tags, which mark a run that lacks its arguments.
_TRAINER_TAGS = (
    {STEP_TAG, "train/epoch"},
    {"train/train_runtime"},
    {"train_runtime", "total_flos"},
)
#: Where a tracker counts calls, Lightning logs its step under this tag.
_LIGHTNING_STEP = "trainer/global_step"
#: Every version of the Trainer has these arguments, and little else has them all.
_TRAINER_ARGUMENTS = {"per_device_train_batch_size", "logging_first_step", "adam_epsilon"}
#: The first steps may take this much longer than the rest, as a model is compiled or evaluated.
_SETTING_UP_SECONDS = 600
#: A runtime that puts the start of training further from the tracker's is not believed.
_LONGEST_IDLE_SECONDS = 365 * 86_400


class TrackedRun(NamedTuple):
    """What a tracker says of a run."""

    #: The id under which a person finds the run in the tracker.
    key: str | None = None
    name: str | None = None
    project: str | None = None
    #: Seconds since 1970.
    started_at: float | None = None
    status: Status | None = None
    #: Why it died, as `launches.end_reason` words it.
    ending: str | None = None
    #: Its process is known to have ended without an error. A status alone need not show that.
    has_exited_cleanly: bool | None = None
    #: The id of the run that it is nested in.
    parent_key: str | None = None
    #: When a process last began to log to it, in seconds since 1970.
    last_opened_at: float | None = None


def note_run(builder: LogBuilder, run: TrackedRun) -> None:
    """A later note adds to the earlier ones, or corrects them."""
    builder.note(_RUN, run)


def note_settings(builder: LogBuilder, fields: dict[str, Any]) -> None:
    """They hold for the rows that follow."""
    if settings := settings_in(without_the_trackers_own(fields)):
        builder.note(SETTINGS, settings)


def nesting_of(parsed: ParsedLog) -> tuple[str, str] | None:
    run = _run_in(parsed, TrackedRun())
    return (run.key, run.parent_key) if run.key and run.parent_key else None


def is_the_trainers(parsed: ParsedLog) -> bool:
    """A script can pass the Trainer's arguments to a loop of its own, so they are not enough."""
    tags = set(parsed.names)
    names = {name for note in parsed.notes_of(SETTINGS) for name, *_ in note.content}
    has_a_trainers_tag = STEP_TAG in tags or {"loss", "learning_rate", "epoch"} <= tags
    is_set_up_by_it = has_a_trainers_tag and names >= _TRAINER_ARGUMENTS
    has_its_tags = any(map(tags.issuperset, _TRAINER_TAGS)) or has_the_trainers_timings(tags)
    return is_set_up_by_it or has_its_tags


def tracked_launches(
    parsed: ParsedLog,
    source: str,
    *,
    keys_of: Callable[[Sequence[str]], list[str | None]] = trainer_keys,
    resumes_in_place: bool = False,
    drops_the_summary: bool = False,
    known: TrackedRun | None = None,
) -> list[Launch]:
    """`source` names the settings in `params`, and `keys_of` undoes the Trainer's renaming of keys.

    With `resumes_in_place`, a resume goes on in the same log, and nothing marks where. With
    `drops_the_summary`, the tracker is not given the Trainer's closing numbers. `known` is what
    holds of the run unless the log says otherwise.
    """
    run = _run_in(parsed, known or TrackedRun())
    if not (len(parsed.values) and run.key):
        return []
    if is_the_trainers(parsed):
        found = list(_trainers(parsed, keys_of(parsed.names), source, run, resumes_in_place))
        found = list(map(_closed_by_its_last_call, found)) if drops_the_summary else found
        found = list(map(_with_its_planned_steps, found))
    else:
        scalars = _scalars_of_others(parsed)
        if not len(scalars.values):
            return []
        settings = {f"{source}/config": _settings_at(parsed, math.inf)}
        launch = others_launch(scalars, run.started_at or math.nan, settings=settings)
        if resumes_in_place:
            launch = with_its_pauses(launch, scalars, run.last_opened_at or math.nan)
        found = [_closed(launch) if run.has_exited_cleanly else launch]
    if found:
        found[-1] = replace(found[-1], status=run.status, ending=run.ending)
    return [replace(x, run_key=run.key, name=run.name, project=run.project) for x in found]


def _run_in(parsed: ParsedLog, known: TrackedRun) -> TrackedRun:
    notes = (TrackedRun(*note.content)._asdict() for note in parsed.notes_of(_RUN))
    return known._replace(
        **{k: v for note in notes for k, v in note.items() if v not in (None, "")}
    )


def _settings_at(parsed: ParsedLog, row: float) -> list[Setting]:
    """As they were when this row was logged. Later notes may be those of the next training."""
    by_name: dict[str, Setting] = {}
    for note in parsed.notes_of(SETTINGS):
        if note.row <= row:
            by_name |= {setting.name: setting for setting in as_settings(note.content)}
    return [by_name[name] for name in sorted(by_name)]


def _scalars_of_others(parsed: ParsedLog) -> Scalars:
    scalars = Scalars.of(parsed, other_keys(parsed.names))
    if _LIGHTNING_STEP not in parsed.names:
        return scalars.take(scalars.have_keys())
    is_step = parsed.name_ids == parsed.names.index(_LIGHTNING_STEP)
    steps = steps_of_calls(logged_in_each_call(parsed, _LIGHTNING_STEP))
    return scalars._replace(row_steps=steps).take(scalars.have_keys() & ~is_step)


def _trainers(
    parsed: ParsedLog,
    keys: list[str | None],
    source: str,
    run: TrackedRun,
    resumes_in_place: bool,
) -> Iterator[Launch]:
    """One process can train several times, as for the folds of a cross-validation."""
    calls = Calls.of(parsed, keys)
    if not len(calls.scalars.rows):
        return
    is_start, doubtful_seconds = calls.goes_back(), np.zeros(len(calls.steps))
    scalars, started_at = calls.scalars, run.started_at or math.nan
    if resumes_in_place:
        is_start |= calls.begins_a_runtime() | calls.follows_a_summary()
        settings = _settings_at(parsed, math.inf)
        waits = calls.waits(settings, is_start, run.last_opened_at or math.nan)
        for silence in unexplained_silences(waits):
            call = waits.beats[silence.wait + 1]
            is_start[call] = silence.is_a_pause
            doubtful_seconds[call] = 0 if silence.is_certain else silence.seconds
        scalars = calls.scalars_ending_at_pauses(is_start)
    check_limit(int(is_start.sum()), MAX_LAUNCHES, "trainings")

    has_trained = False
    starts = scalars.rows.searchsorted(is_start.nonzero()[0]).tolist()
    for start, end in pairwise(sorted({0, *starts, len(scalars.rows)})):
        own = scalars.take(slice(start, end))
        settings = _settings_at(parsed, own.rows[-1])
        launch = launch_of(
            own,
            own.rows,
            math.nan if start else started_at,
            settings=by_source(settings, source),
            fields=fields_of(settings),
            doubtful_seconds=float(doubtful_seconds[own.rows[0] : own.rows[-1] + 1].sum()),
        )
        is_eval = ~(launch.is_train | launch.is_summary)
        # A Trainer that has not trained is at step 0, whichever model it evaluates.
        if (launch.steps > 0).any() or not (has_trained or is_eval.any()):
            has_trained = True
            idle = _idle_seconds(launch, has_its_start=not start and started_at > 0)
            yield replace(launch, idle_seconds=idle)
        elif has_trained and is_eval.any():
            unknown = np.full(len(launch.log), math.nan)
            later = replace(launch, steps=unknown, is_after=np.isnan(unknown))
            yield later.take(is_eval.nonzero()[0])


def _idle_seconds(launch: Launch, *, has_its_start: bool) -> float:
    """The Trainer's closing runtime tells when it began. Failing that, its pace does."""
    runtimes = (launch.seconds - launch.column("train_runtime"))[launch.is_summary]
    if len(runtimes) == 1 and abs(runtimes[0]) < _LONGEST_IDLE_SECONDS:
        return float(runtimes[0])
    eval_seconds = np.nancumsum(launch.column("eval_runtime").clip(0, _LONGEST_IDLE_SECONDS))
    seconds = (launch.seconds - eval_seconds)[launch.log.column("loss")[1]]
    if len(seconds) < 2 or not np.isfinite(seconds).all():
        return 0
    by_its_pace = float(seconds[0] - np.median(np.diff(seconds)))
    return by_its_pace if by_its_pace > _SETTING_UP_SECONDS or not has_its_start else 0


def _closed_by_its_last_call(launch: Launch) -> Launch:
    """Without the closing numbers, the Trainer's last call leaves only its epoch."""
    shapes = (set(shape.positions) - {"num_input_tokens_seen"} for shape in launch.log.shapes)
    is_bare = launch.log.by_entry([keys == {"epoch"} for keys in shapes], bool)
    last = len(is_bare) - 1 - int(is_bare[::-1].argmax())
    if not is_bare.any() or is_bare.all() or launch.is_train[last + 1 :].any():
        return launch
    closed = replace(
        launch,
        is_after=np.arange(len(is_bare)) > last,
        closed_at=(float(launch.steps[last]), float(launch.seconds[last])),
    )
    return closed.take((~is_bare).nonzero()[0])


def _with_its_planned_steps(launch: Launch) -> Launch:
    """A training that was planned in epochs, and did them all, shows how many steps they were."""
    epochs = launch.fields.get("num_train_epochs", math.nan)
    if not (launch.has_ended and (launch.column("epoch") >= epochs).any()):
        return launch
    last_step = np.fmax.reduce(launch.steps, initial=(launch.closed_at or (math.nan,))[0])
    return replace(launch, fields={**launch.fields, "max_steps": float(last_step)})


def _closed(launch: Launch) -> Launch:
    step, seconds = (float(np.fmax.reduce(each)) for each in (launch.steps, launch.seconds))
    return replace(launch, closed_at=(step, seconds))
