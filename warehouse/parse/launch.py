"""What every format makes of its log: launches.

A launch is one start of a training, up to its end or its death. A run that was resumed has several.
"""

from __future__ import annotations

import math
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

from warehouse.lazy_numpy import Floats, Mask, NDArray, np
from warehouse.parse.entries import Log, as_whole_number
from warehouse.parse.limits import check_limit
from warehouse.parse.log_limits import MAX_KEYS_IN_DISTINCT_SETS
from warehouse.parse.meanings import EntryKind, bare_summary, meaning_of
from warehouse.parse.packing import pack_log
from warehouse.parse.parsed_log import ParsedLog, Row
from warehouse.parse.settings import Setting

Status = Literal["running", "finished", "failed", "killed"]
#: The kind of a note that holds the settings of a sidecar.
SETTINGS = "settings"
#: The kind of a note that says which part of a file could not be trusted.
DAMAGE = "damage"
#: Doubles hold every whole number up to this one.
_LARGEST_STEP = 2**53
#: A launch that starts from scratch logs its first entry within this many intervals.
_FIRST_INTERVALS = 1.5
#: Some trainers round their states to this many decimals.
_FINEST_DECIMALS = 8


class Precision(NamedTuple):
    """How a log rounded its numbers."""

    decimals: int = _FINEST_DECIMALS
    significant_digits: int | None = None
    is_float32: bool = False

    def tolerance(self, values: Floats) -> Floats:
        """How far each value may lie from the true one."""
        sizes = np.where(np.isfinite(values), abs(values), 0)
        error = np.maximum(0.5 * 10.0**-self.decimals, sizes * 2.0**-24 * self.is_float32)
        if self.significant_digits:
            magnitudes = np.floor(np.log10(np.maximum(sizes, error)))
            error = np.maximum(error, 0.5 * 10 ** (magnitudes + 1 - self.significant_digits))
        return error


@dataclass(frozen=True, eq=False)
class Launch:
    #: The entries, under the keys that a state would give them, but without their steps.
    log: Log
    #: For each entry its step, and the seconds since the launch began; NaN where unknown.
    steps: Floats
    seconds: Floats
    #: For each entry, whether the log says that it came after training had ended.
    is_after: NDArray[np.bool_]
    #: Seconds since 1970.
    started_at: float | None = None
    precision: Precision = field(default_factory=Precision)
    #: What it tells of the top-level fields of a state, such as max_steps.
    fields: Mapping[str, Any] = field(default_factory=dict)
    #: By the name of their source.
    settings: Mapping[str, list[Setting]] = field(default_factory=dict)
    #: The step and the seconds at which training ended, where the log says so without an entry.
    closed_at: tuple[float, float] | None = None
    #: The last step on its progress bar. A job that is killed loses its buffered entries.
    bar_reached: float = math.nan
    #: Why it died, where the log says.
    ending: str | None = None
    #: The log is known to have been written into the Trainer's own output folder.
    is_in_output_dir: bool = False
    #: The log holds no steps, so these were worked out, and a run that it joins may correct them.
    has_derived_steps: bool = False
    #: It trained, though its log holds nothing but the evals along the way.
    shows_only_evals: bool = False
    #: Equal for the files that one process wrote side by side, or one straight after the other.
    writer: str | None = None

    # What the log says of the run, as a tracker's does.

    #: The id that the tracker gave the run. Launches with one id are one run, unless the Trainer
    #: began afresh under it. Launches with different ids are one only if one resumed the other.
    run_key: str | None = None
    #: The run's name. Without a `run_key`, it only follows the name of the run's folder.
    name: str | None = None
    project: str | None = None
    #: The log's own word, which is only recorded. What is believed is in `closed_at` and `ending`.
    status: Status | None = None
    #: The seconds at which training began. A tracker may have been started long before that.
    idle_seconds: float = 0
    #: For each pause within it, the seconds at which that ended, and its length.
    pauses: Sequence[tuple[float, float]] = ()
    #: The silences in it, or just before it, that only their length tells to be a pause or work.
    doubtful_seconds: float = 0
    #: False where another program than the Trainer logged it, and so need not mark its end.
    is_the_trainers: bool = True

    def __post_init__(self) -> None:
        check_distinct_sets(len(shape.keys.numbers) for shape in self.log.shapes)

    @classmethod
    def of_rows(cls, rows: Sequence[Row], ended_after: int | None = None, **more: Any) -> Launch:
        """`ended_after` is the number of rows that came before training ended, if it did."""
        return cls(
            pack_log([row.values for row in rows]),
            np.array([row.step for row in rows], np.float64),
            np.array([row.time for row in rows], np.float64),
            np.arange(len(rows)) >= (len(rows) if ended_after is None else ended_after),
            **more,
        )

    def take(self, entries: NDArray[np.intp]) -> Self:
        return replace(
            self,
            log=self.log.take(entries),
            steps=self.steps[entries],
            seconds=self.seconds[entries],
            is_after=self.is_after[entries],
        )

    @cached_property
    def is_train(self) -> Mask:
        meanings = map(meaning_of, self.log.shapes)
        return self.log.by_entry([m.kind == EntryKind.TRAIN for m in meanings], bool)

    @cached_property
    def is_summary(self) -> Mask:
        meanings = map(meaning_of, self.log.shapes)
        is_summary = self.log.by_entry([m.kind == EntryKind.SUMMARY for m in meanings], bool)
        if (entry := bare_summary(self.log)) is not None:
            is_summary[entry] = True
        return is_summary

    @cached_property
    def has_ended(self) -> bool:
        """Training came to its end, and did not just stop being logged."""
        return self.closed_at is not None or bool(self.is_summary.any())

    @cached_property
    def trains(self) -> bool:
        """False for a launch that only evaluates."""
        return bool(self.shows_only_evals or self.is_train.any() or self.is_summary.any())

    @cached_property
    def has_steps(self) -> bool:
        return bool(np.isfinite(self.steps).any())

    @cached_property
    def progress(self) -> Floats:
        """How far into the training each entry lies: its step or, without any, its epoch."""
        return self.steps if self.has_steps else self.column("epoch")

    @cached_property
    def first(self) -> float:
        """The progress at its first train entry or, if it has none, at its first entry."""
        progress = self.progress[self._is_regular] if self.is_train.any() else self.progress
        return float(np.fmin.reduce(progress))

    @cached_property
    def interval(self) -> float:
        """The usual distance between its train entries; NaN if it does not tell."""
        progress = self.progress[self._is_regular & np.isfinite(self.progress)]
        if self.has_steps and len(gaps := np.diff(np.unique(progress))):
            return float(np.median(gaps))
        if len(progress) > 1:
            return float(np.ptp(progress)) / (len(progress) - 1)
        set_interval = self.fields.get("logging_steps", math.nan)
        is_in_use = self.has_steps and (self.first % set_interval == 0 or not len(progress))
        return float(set_interval) if is_in_use else math.nan

    def begins_midway(self, usual_interval: float = math.nan) -> bool:
        """A launch that has no interval of its own is judged by the given one."""
        interval = usual_interval if math.isnan(self.interval) else self.interval
        return self.trains and self.first > _FIRST_INTERVALS * interval

    def begins_from_scratch(self) -> bool:
        return self.trains and not self.begins_midway()

    @cached_property
    def _is_regular(self) -> Mask:
        """The entries that come at its interval, and not from code beside the Trainer."""
        _, has_loss = self.log.column("loss")
        is_mixed = self.run_key and self.is_the_trainers and has_loss.any()
        return has_loss if is_mixed else self.is_train | self.shows_only_evals

    @cached_property
    def last_logged_at(self) -> float:
        """In seconds since 1970; NaN for a log without dates."""
        closing_seconds = self.closed_at[1] if self.closed_at else 0
        seconds = np.fmax.reduce(self.seconds, initial=closing_seconds)
        return (self.started_at or math.nan) + float(seconds)

    def text_setting(self, name: str) -> str:
        """Empty for a setting that the launch lacks."""
        settings = (setting for own in self.settings.values() for setting in own)
        return next(
            (s.value_text for s in settings if s.name == name and s.value_number is None), ""
        )

    def path_setting(self, name: str) -> str:
        """With / between its folders. Gives "." for a setting that the launch lacks."""
        return posixpath.normpath(self.text_setting(name).replace("\\", "/"))

    @cached_property
    def output_dir(self) -> str:
        return self.path_setting("output_dir")

    def column(self, key: str) -> Floats:
        """Each entry's value for a key; NaN where it has none."""
        values, is_logged = self.log.column(key)
        return np.where(is_logged, values, math.nan)


def check_distinct_sets(sizes: Iterable[int]) -> None:
    check_limit(sum(sizes), MAX_KEYS_IN_DISTINCT_SETS, "keys in its distinct sets of keys")


def as_step(value: Any) -> float:
    """NaN for anything but a whole number that a double holds."""
    step = as_whole_number(value)
    return math.nan if step is None or abs(step) > _LARGEST_STEP else float(step)


def as_settings(stored: Iterable[Sequence[Any]]) -> list[Setting]:
    """Settings from a note, in which JSON has made lists of them."""
    return list(map(Setting._make, stored))


def fields_of(arguments: Iterable[Setting]) -> dict[str, float]:
    """What the Trainer's arguments tell of the top-level fields of a state."""
    numbers = {name: number for name, _, number in arguments if number and number > 0}
    # A planned number of steps overrides the epochs.
    plan = "max_steps" if "max_steps" in numbers else "num_train_epochs"
    names = (plan, "logging_steps", "eval_steps", "save_steps")
    # An interval below 1 is a share of the steps.
    return {n: numbers[n] for n in names if n in numbers and (n == plan or numbers[n] >= 1)}


def settings_of(sidecar: ParsedLog) -> list[Setting]:
    return [found for note in sidecar.notes_of(SETTINGS) for found in as_settings(note.content)]
