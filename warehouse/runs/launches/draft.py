"""A run while launches are assigned to it: what its state tells, and the launches so far."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from warehouse.formats.format import Format
from warehouse.runs.evidence.agreement import LossSeries, compare, united
from warehouse.runs.evidence.dates import is_clearly_newer
from warehouse.runs.evidence.settings import LastingSettings
from warehouse.runs.launches.copies import tell_the_same, without_copies
from warehouse.runs.launches.file_launch import FileLaunch
from warehouse.runs.record import RunStates

#: The launches of one run in one format, in order of time: its start, and then each resume.
Launches = Sequence[FileLaunch]


@dataclass
class OutputDirs:
    """Each `output_dir` among the stored settings of a state's run. They outlast a renaming."""

    every: set[str] = field(default_factory=set)
    #: Those that were saved beside the state. The others are from the logs of a run that moved.
    beside_the_state: set[str] = field(default_factory=set)


@dataclass(eq=False)
class Draft:
    run_dir: str
    #: None for a run that is known from logs alone.
    states: RunStates | None = None
    #: The losses of its state and, as they are added, those of its launches.
    losses: LossSeries = field(default_factory=dict)
    #: The folder that it saved into, where a tracker's run lies elsewhere; else its `run_dir`.
    home: str = ""
    output_dirs: OutputDirs = field(default_factory=OutputDirs)
    #: Its launches in each format, the most trusted format first.
    launches: dict[Format, list[FileLaunch]] = field(default_factory=dict)
    #: Each launch without the entries that a resume abandoned. These make the run's rows.
    kept: dict[FileLaunch, FileLaunch] = field(default_factory=dict)
    #: The launches that a resume cut short, with their abandoned entries still in.
    abandoned: list[FileLaunch] = field(default_factory=list)
    #: The starts in its folder, in any format, whose dates show that they wrote its state.
    savers: list[FileLaunch] = field(default_factory=list)
    #: The step that its state has reached; NaN if it has none.
    saved_step: float = field(init=False, default=math.nan)
    _state_has_ended: bool = field(init=False, default=False)
    _state_losses: LossSeries = field(init=False)

    def __post_init__(self) -> None:
        self.home = self.home or self.run_dir
        self._state_losses = self.losses
        if self.states:
            history = self.states.latest.history
            steps = [history.global_step or math.nan, *np.frombuffer(history.steps, "<f8")[-1:]]
            self.saved_step = float(np.fmax.reduce(steps))
            is_complete = 0 < (history.max_steps or 0) <= (history.global_step or 0)
            self._state_has_ended = is_complete or "train_loss" in self.losses

    def all_launches(self) -> list[FileLaunch]:
        return [launch for launches in self.launches.values() for launch in launches]

    def own_launches(self) -> list[FileLaunch]:
        """Those that lie in its folder. A run with no state has at least one."""
        return [launch for launch in self.all_launches() if launch.run_dir == self.run_dir]

    @property
    def last_step(self) -> float:
        kept = (launch.last_step for launch in self.kept.values())
        return float(np.fmax.reduce([self.saved_step, *kept]))

    @property
    def has_ended(self) -> bool:
        return self._state_has_ended or any(launch.has_ended for launch in self.kept.values())

    @property
    def last_logged_at(self) -> float | None:
        """In seconds since 1970; None where no launch has dates."""
        times = (launch.last_logged_at for launch in self.all_launches())
        return max((time for time in times if not math.isnan(time)), default=None)

    def planned_steps(self) -> set[float]:
        """Each `max_steps` that its states and launches have had."""
        snapshots = self.states.snapshots if self.states else ()
        plans = [snapshot.history.max_steps for snapshot in snapshots]
        plans += [launch.fields.get("max_steps") for launch in self.all_launches()]
        return {plan for plan in plans if plan and plan > 0}

    def lasting_settings(self) -> LastingSettings:
        settings = dict(self.states.settings) if self.states else {}
        for launch in self.all_launches():
            settings = launch.lasting_settings | settings
        return settings

    def has_checkpoint_for(self, resume: FileLaunch, interval: float) -> bool:
        """It saved a state at a step from which the resume could have gone on."""
        snapshots = self.states.snapshots if self.states and resume.has_steps else ()
        steps = (snapshot.history.global_step or 0 for snapshot in snapshots)
        return any(resume.first - interval <= step < resume.first for step in steps)

    def add(self, log_format: Format, launches: Launches) -> None:
        """Add all its launches in one format. Those of more trusted formats are there already."""
        self.launches[log_format] = own = _as_they_ran(without_copies(launches, tell_the_same))
        if log_format.is_sidecar and self.states:
            return  # Beside a state it is that state's settings, and elsewhere a copy of them.
        going_on = without_abandoned(own)
        self._drop_what_was_redone(going_on, [x for x in own if going_on.get(x) is not x])
        for launch, kept in going_on.items():
            # A more trusted log may know of a resume that this format did not see.
            self._keep(launch, kept, before=compare(kept.losses, self.losses).conflict)
        self.abandoned += [x for x in own if self.kept.get(x) is not x]
        self.losses = united([self.losses, *(self.kept[x].losses for x in own if x in self.kept)])

    def _drop_what_was_redone(
        self, going_on: Mapping[FileLaunch, FileLaunch], cut_short: Launches
    ) -> None:
        """A less trusted format may know of a resume that the others did not see.

        It shows that by having their values too, in a launch that its resume cut short.
        """
        if not (cut_short and self.kept):
            return
        resumed = united(kept.losses for kept in going_on.values())
        for launch, kept in list(self.kept.items()):
            redone_at = compare(kept.losses, resumed).conflict
            agreements = (compare(kept.losses, other.losses) for other in cut_short)
            was_abandoned = any(x.conflict == math.inf and x.reach >= redone_at for x in agreements)
            if was_abandoned and not redone_at <= self.saved_step:
                self.abandoned += [launch] if kept is launch else []
                self._keep(launch, kept, before=redone_at)
        self.losses = united([self._state_losses, *(kept.losses for kept in self.kept.values())])

    def _keep(self, launch: FileLaunch, entries: FileLaunch, *, before: float) -> None:
        """Of these entries of the launch, those before a step make rows."""
        self.kept[launch] = entries.keeping(~(entries.steps >= before))
        if not len(self.kept[launch].log):
            del self.kept[launch]


def _as_they_ran(in_order: list[FileLaunch]) -> list[FileLaunch]:
    """Logs with no dates come in the order of their files' times, which a copy can shuffle."""
    if len(in_order) < 2 or not all(x.trains and x.started_at is None for x in in_order):
        return in_order
    if len({launch.file.path for launch in in_order}) < len(in_order):
        return in_order
    times = [launch.file.modified_at or 0 for launch in in_order]
    by_step = sorted(in_order, key=lambda launch: launch.first)
    if not is_clearly_newer(max(times), min(times)):
        return by_step
    # Times that lie apart may show that a resume went back. None can come before the start.
    start = by_step[:1] if by_step[0].begins_from_scratch() else []
    return start + [launch for launch in in_order if launch not in start]


def without_abandoned(launches: Launches) -> dict[FileLaunch, FileLaunch]:
    """Each launch without the steps that a later one did again. One with none left is left out.

    Say that a launch logs steps 10 to 130 and dies, and that its resume from checkpoint-100 logs
    110 to 200. Then steps 10 to 100 are kept of the first, and all of the second.
    """
    kept: dict[FileLaunch, FileLaunch] = {}
    earliest: FileLaunch | None = None
    for launch in reversed(launches):
        own = launch
        if earliest and launch.trains and launch.has_steps == earliest.has_steps:
            # A resume may evaluate before its first train entry, even at the checkpoint's step.
            again_from = np.where(launch.is_train, earliest.first, earliest.progress[0])
            own = launch.keeping(~(launch.progress >= np.fmin(again_from, earliest.first)))
        if len(own.log):
            kept[launch] = own
        if launch.trains and not (earliest and earliest.first < launch.first):
            earliest = launch
    return dict(reversed(kept.items()))


def losses_of_all(launches: Launches) -> LossSeries:
    return united(launch.losses for launch in without_abandoned(launches).values())
