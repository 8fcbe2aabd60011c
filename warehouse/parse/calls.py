"""The calls that a tracker took during a Trainer's run: the step of each, and where it began anew.

Other code can log to the same run, between the Trainer's calls and under any step or none.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from warehouse.lazy_numpy import Floats, Mask, NDArray, np
from warehouse.parse.launch import fields_of
from warehouse.parse.parsed_log import ParsedLog
from warehouse.parse.pauses import RESTART_SECONDS, Waits, longest_gap
from warehouse.parse.scalars import Scalars
from warehouse.parse.settings import Setting

#: Where a tracker counts calls, the Trainer logs its step under this tag.
STEP_TAG = "train/global_step"


@dataclass(frozen=True)
class Calls:
    #: Each row of theirs is a call.
    scalars: Scalars
    #: For each call, the Trainer's step and the time.
    steps: Floats
    times: Floats
    #: For each call, whether it is an entry of the Trainer's, and whether of these two kinds.
    is_the_trainers: Mask
    is_train_entry: Mask
    is_summary: Mask
    #: For each call that has the runtime of training, the time at which that began; else NaN.
    began_at: Floats

    @classmethod
    def of(cls, parsed: ParsedLog, keys: list[str | None]) -> Calls:
        scalars = Scalars.of(parsed, keys)

        def having(*some: str) -> Mask:
            has_one = np.zeros(len(parsed.ends), bool)
            if not set(some).isdisjoint(keys):
                has_one[scalars.rows[scalars.named(*some)]] = True
            return has_one

        is_train_entry = having("loss") & having("epoch")
        is_summary = having("train_runtime") & ~is_train_entry
        is_own = is_train_entry | having(*(key for key in keys if key and key.endswith("_runtime")))
        is_train_entry &= having("learning_rate")
        is_kept = scalars.have_keys()
        if STEP_TAG in parsed.names:
            steps = steps_of_calls(logged_in_each_call(parsed, STEP_TAG))
            is_kept &= parsed.name_ids != parsed.names.index(STEP_TAG)
        else:
            # MLflow gives step 0 to whatever is logged without one.
            steps = steps_of_calls(np.where((parsed.steps == 0) & ~is_own, math.nan, parsed.steps))
        began_at = np.full(len(parsed.ends), math.nan)
        if "train_runtime" in keys:
            tag = parsed.names[keys.index("train_runtime")]
            with np.errstate(all="ignore"):
                began_at = parsed.times - logged_in_each_call(parsed, tag)
        scalars = _with_other_losses_apart(scalars, is_own.take(scalars.rows))
        is_kept &= ~_are_repeats(scalars)
        scalars = (scalars if is_kept.all() else scalars.take(is_kept))._replace(row_steps=steps)
        return cls(scalars, steps, parsed.times, is_own, is_train_entry, is_summary, began_at)

    def goes_back(self) -> Mask:
        """The calls at which the Trainer's step falls, or at which it logs a step a second time."""
        is_start = np.zeros(len(self.steps), bool)
        own = self.is_the_trainers.nonzero()[0]
        is_start[own[1:][np.diff(self.steps[own]) < 0]] = True
        for is_of_one_kind in (self.is_train_entry, self.is_summary):
            own = is_of_one_kind.nonzero()[0]
            is_one_launch = np.diff(is_start.cumsum()[own]) == 0
            is_start[own[1:][(np.diff(self.steps[own]) == 0) & is_one_launch]] = True
        return is_start

    def begins_a_runtime(self) -> Mask:
        """The first of the Trainer's calls within each runtime, if it had trained well before.

        A resume counts only its own time. So entries at 0, 60, 500 and 560 seconds, and a runtime
        of 120 at the last, show a resume at 440.
        """
        is_start, own = np.zeros(len(self.steps), bool), self.is_the_trainers.nonzero()[0]
        began_at = self.began_at[np.isfinite(self.began_at)]
        trained_at = self.times[self.is_train_entry]
        earlier = trained_at.searchsorted(began_at)
        began_at, earlier = began_at[earlier > 0], earlier[earlier > 0]
        firsts = self.times[own].searchsorted(
            began_at[trained_at[earlier - 1] < began_at - RESTART_SECONDS]
        )
        is_start[own[firsts[firsts < len(own)]]] = True
        return is_start

    def follows_a_summary(self) -> Mask:
        """The train entries with which a training that had ended was taken further."""
        is_start = np.zeros(len(self.steps), bool)
        own = (self.is_train_entry | self.is_summary).nonzero()[0]
        is_start[own[1:][self.is_summary[own[:-1]] & self.is_train_entry[own[1:]]]] = True
        return is_start

    def waits(self, settings: list[Setting], is_start: Mask, last_opened_at: float) -> Waits:
        """Those between the Trainer's calls. `is_start` marks the known starts of launches."""
        own = self.is_the_trainers.nonzero()[0]
        before, after = own[:-1], own[1:]
        strategy = next((text for name, text, _ in settings if name == "save_strategy"), None)
        began_at = np.fmin.accumulate(self.began_at[::-1])[::-1]
        is_within_a_runtime = began_at[after] < self.times[before] + RESTART_SECONDS
        # Whatever follows a launch's last train entry is evals, which may be run at any time.
        launches = is_start.cumsum()
        last_trained = np.full(launches[-1] + 1, -1)
        np.maximum.at(last_trained, launches[self.is_train_entry], self.is_train_entry.nonzero()[0])
        is_midway = (launches[before] == launches[after]) & (after <= last_trained[launches[after]])
        is_midway &= self.steps[before] > 0
        return Waits(
            self.times,
            own,
            np.nan_to_num(np.diff(self.steps[own])).clip(0),
            self._in_each_call(np.add, *_eval_runtimes(self.scalars.keys))[after],
            self._has_a_save(before, after, strategy, fields_of(settings).get("save_steps")),
            is_within_a_runtime | ~is_midway | (strategy == "no"),
            last_opened_at,
        )

    def _has_a_save(
        self, before: NDArray[np.intp], after: NDArray[np.intp], strategy: object, interval: object
    ) -> Mask:
        """The Trainer saves after it has logged and evaluated a step, and before the next."""
        if strategy == "steps" and isinstance(interval, float | int):
            saves = self.steps / interval
        elif strategy == "epoch":
            saves = self._in_each_call(np.maximum, "epoch")
        else:
            return np.asarray((strategy == "best") & ~self.is_train_entry[before])
        return np.asarray(np.ceil(saves[before]) < np.ceil(saves[after]))

    def _in_each_call(self, combine: np.ufunc, *keys: str) -> Floats:
        """The finite values of these keys, combined; 0 for a call that has none."""
        is_wanted = self.scalars.named(*keys) & np.isfinite(self.scalars.values)
        combined = np.zeros(len(self.steps))
        wanted = self.scalars.take(is_wanted)
        combine.at(combined, wanted.rows, wanted.values.clip(0, 2**53))
        return combined

    def scalars_ending_at_pauses(self, is_start: Mask) -> Scalars:
        """The scalars, with no time for what a resume logged before its first Trainer's call.

        Those calls count as the earlier launch's, which would then last through the pause.
        """
        own, is_late = self.is_the_trainers.nonzero()[0], np.zeros(len(self.steps), bool)
        for index in (is_start[own[1:]] & (np.diff(own) > 1)).nonzero()[0].tolist():
            call, seconds = longest_gap(self.times, own[index], own[index + 1])
            is_late[call : own[index + 1]] = seconds > RESTART_SECONDS
        return self.scalars._replace(row_times=np.where(is_late, math.nan, self.scalars.row_times))


def _eval_runtimes(keys: list[str | None]) -> list[str]:
    return [key for key in keys if key and key.endswith("_runtime") and key != "train_runtime"]


def logged_in_each_call(parsed: ParsedLog, tag: str) -> Floats:
    """NaN for a call that lacks the tag."""
    has_it = (parsed.name_ids == parsed.names.index(tag)).nonzero()[0]
    values = np.full(len(parsed.ends), math.nan)
    values[parsed.ends.searchsorted(has_it, "right")] = parsed.values[has_it]
    return values


def steps_of_calls(logged: Floats) -> Floats:
    """A call with no step of its own has that of the one before."""
    has_a_step = (logged == np.floor(logged)) & (logged >= 0) & (logged < 2**53)
    latest = np.maximum.accumulate(np.where(has_a_step, np.arange(1, len(logged) + 1), 0))
    return np.append(math.nan, logged).take(latest)


def _with_other_losses_apart(scalars: Scalars, is_the_trainers: Mask) -> Scalars:
    """A `loss` that other code logged is no point of the Trainer's curve, and becomes `loss_`."""
    is_other = scalars.named("loss") & ~is_the_trainers
    if not is_other.any() or not (scalars.named("loss") & is_the_trainers).any():
        return scalars
    keys = scalars.keys if "loss_" in scalars.keys else [*scalars.keys, "loss_"]
    key_ids = np.where(is_other, keys.index("loss_"), scalars.key_ids).astype(np.uint16)
    return scalars._replace(keys=keys, key_ids=key_ids)


def _are_repeats(scalars: Scalars) -> Mask:
    """As from `wandb.log(trainer.evaluate())`: the Trainer's last value again, under `KEY_`."""
    are_repeats = np.zeros(len(scalars.values), bool)
    known = set(scalars.keys)
    for key in (key for key in known if key and f"{key}_" in known):
        own, again = (scalars.named(each).nonzero()[0] for each in (key, f"{key}_"))
        again = again[again > own[0]] if len(own) else own
        before = own[own.searchsorted(again) - 1]
        are_repeats[again] = scalars.values[again] == scalars.values[before]
    return are_repeats
