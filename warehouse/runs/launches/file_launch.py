"""A launch together with the file that it came from, and what can be said of it alone."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from warehouse.lazy_numpy import Floats, Mask, np
from warehouse.parse.launch import Launch
from warehouse.runs.evidence import fingerprints
from warehouse.runs.evidence.agreement import TIMING_SUFFIX, LossSeries, losses_of
from warehouse.runs.evidence.dates import is_clearly_newer
from warehouse.runs.evidence.outputs import is_absolute, names_in
from warehouse.runs.evidence.settings import LastingSettings, lasting
from warehouse.runs.log_file import LogFile
from warehouse.sources import paths

_LAUNCH_FIELDS = [field.name for field in fields(Launch)]
#: A checkpoint's state is written last, which is at most this long after the entry before it.
_SECONDS_TO_SAVE = 600


class Position(NamedTuple):
    """Where a launch is stored: its run folder, its file's number there, and its own number."""

    run_dir: str
    file: int
    launch: int


@dataclass(frozen=True, eq=False, kw_only=True)
class FileLaunch(Launch):
    file: LogFile
    #: Its own position, and then those of the launches that were added to it or are copies of it.
    positions: tuple[Position, ...]
    #: For a launch in a tracker, the stored folder that its `output_dir` means, if one does.
    output_folder: str | None = None

    @classmethod
    def of(cls, launch: Launch, file: LogFile, *positions: Position) -> "FileLaunch":
        own = {name: getattr(launch, name) for name in _LAUNCH_FIELDS}
        return cls(**own, file=file, positions=positions)

    @property
    def run_dir(self) -> str:
        return self.positions[0].run_dir

    @property
    def home(self) -> str:
        """The folder in which its run is likeliest to be."""
        return self.output_folder or self.run_dir

    @property
    def saved_into(self) -> str | None:
        """The folder that a tracker's `output_dir` means, even if nothing is stored of it."""
        names = names_in(self.output_dir)
        if self.output_folder or not (self.run_key and names):
            return self.output_folder
        if is_absolute(self.output_dir):
            return self.output_dir
        *_, working_dir = islice(
            paths.lineage(self.run_dir), self.file.format.depth_below_working_dir + 1
        )
        return paths.join(working_dir, "/".join(names))

    @cached_property
    def first_logged_at(self) -> float:
        """When it logged its first train entry, in seconds since 1970; NaN if that is not known."""
        return self._logged_at(self.is_train & (self.steps == self.first))

    def _logged_at(self, entries: Mask) -> float:
        """When it logged the last of these entries."""
        seconds = np.fmax.reduce(self.seconds[entries], initial=math.nan)
        return (self.started_at or math.nan) + float(seconds)

    @cached_property
    def is_timed(self) -> bool:
        """It has a runtime, as each eval of the Trainer's has."""
        return any(key.endswith(TIMING_SUFFIX) for key in self.losses)

    @cached_property
    def is_after_training(self) -> Mask:
        """The entries that the log says came after training, and those that show it."""
        steps = self.steps
        if not self.trains and self.is_timed and steps[0] == steps[-1] > 0:
            return np.ones(len(steps), bool)
        summary = np.maximum.accumulate(np.where(self.is_summary, np.arange(len(steps)), -1))
        follows_it = (summary >= 0) & ~self.is_summary & ~(steps > steps[summary])
        return np.asarray(self.is_after | follows_it)

    @cached_property
    def last(self) -> float:
        closed_at = self.closed_at or (math.nan,)
        return float(np.fmax(np.fmax.reduce(self.progress), closed_at[0]))

    @property
    def last_step(self) -> float:
        """A log with no steps may still say at which one training ended. NaN if it does not."""
        return self.last if self.has_steps else (self.closed_at or (math.nan,))[0]

    @cached_property
    def last_epoch(self) -> float:
        return float(np.fmax.reduce(self.column("epoch")))

    @cached_property
    def warms_up(self) -> bool:
        """Its learning rate begins by rising."""
        _, rates = self._rates
        return len(rates) > 1 and bool(rates[1] > rates[0])

    @cached_property
    def warmed_up_at(self) -> float:
        """The first step at which its learning rate had fallen; infinite if it never did."""
        steps, rates = self._rates
        return float(np.fmin.reduce(steps[1:][rates[1:] < rates[:-1]], initial=math.inf))

    @cached_property
    def rate_rises_until(self) -> float:
        """The last step before its learning rate first fails to rise; infinite if it never does."""
        steps, rates = self._rates
        return float(np.fmin.reduce(steps[:-1][rates[1:] <= rates[:-1]], initial=math.inf))

    @cached_property
    def _rates(self) -> tuple[Floats, Floats]:
        """The steps at which it logged a learning rate, and those rates."""
        rates = self.column("learning_rate")
        return self.steps[~np.isnan(rates)], rates[~np.isnan(rates)]

    @cached_property
    def losses(self) -> LossSeries:
        return losses_of(self.log, self.steps, self.precision)

    @cached_property
    def loss_at(self) -> dict[float, float]:
        """The train loss at each step."""
        series = self.losses.get("loss")
        return (
            dict(zip(series.steps.tolist(), series.values.tolist(), strict=True)) if series else {}
        )

    @cached_property
    def fingerprints(self) -> list[fingerprints.Fingerprints]:
        return fingerprints.of_launch(self)

    @cached_property
    def lasting_settings(self) -> LastingSettings:
        return lasting(setting for settings in self.settings.values() for setting in settings)

    @cached_property
    def order(self) -> tuple[float, float, str, Position]:
        """Sorts the launches of one format by when they ran. Printed ones tell only by steps."""
        by_progress = self.first if self.file.format.is_printed else 0
        when = self.started_at or (0 if math.isnan(by_progress) else by_progress)
        return when, self.file.modified_at or 0, self.file.path, self.positions[0]

    @cached_property
    def recency(self) -> tuple[bool, float]:
        """Higher for the later of two records. Only a job's output is printed anew."""
        is_printed = self.file.format.is_printed
        return self.file.is_present, (self.file.modified_at or 0) if is_printed else 0

    def was_saving(self, step: float, saved_at: float | None) -> bool:
        """It reached this step just before that time, so a state with both is of its making."""
        reached_at = self._logged_at((step - self.interval < self.steps) & (self.steps <= step))
        is_in_time = not is_clearly_newer(reached_at, saved_at)
        return is_in_time and bool((saved_at or math.nan) - reached_at <= _SECONDS_TO_SAVE)

    def shares_a_file_with(self, other: "FileLaunch") -> bool:
        """A log that was written over and the one now at its path count as two files."""
        ours, theirs = self.positions[0], other.positions[0]
        return (ours.run_dir, ours.file) == (theirs.run_dir, theirs.file)

    def keeping(self, is_kept: Mask) -> "FileLaunch":
        """The launch with only these entries."""
        if is_kept.all():
            return self
        return replace(self.take(is_kept.nonzero()[0]), closed_at=None, bar_reached=math.nan)

    def at_steps(self, steps: Floats) -> "FileLaunch":
        """Entries after training, whose step is still unknown, take that of the last one before."""
        is_unknown = np.isnan(steps) & self.is_after_training
        return replace(self, steps=np.where(is_unknown, np.fmax.accumulate(steps), steps))
