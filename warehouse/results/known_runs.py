"""What is known of each run's folders and saved models, gathered from the stored tables."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import polars as pl

from warehouse.results.model_paths import ModelPath, Parts, in_its_run_folder, normalized, parts_of
from warehouse.runs.known_logins import KnownLogins
from warehouse.sources import paths
from warehouse.store.catalog import Run
from warehouse.store.schema import OTHER_FOLDERS
from warehouse.store.transaction import Transaction
from warehouse.tables import LAUNCHES, PARAMS, RUNS, SAVED_MODELS, STATE_FILES

#: Files whose times are closer than this may have been copied together, in any order.
COPY_SECONDS = 600
_OUTPUT_DIR = "output_dir"
_BASE_SETTINGS = ("_name_or_path", "base_model_name_or_path", "model_name_or_path", "base_model")


class SeenModel(NamedTuple):
    folder: str
    step: int | None
    #: In seconds since 1970, as all times here are.
    written_at: float | None


class Saving(NamedTuple):
    """When a run saved one model, as nearly as the times of its files and logs tell."""

    step: int | None
    #: The model's folder, if a scan has ever seen it.
    model_dir: str | None
    earliest: float
    latest: float


@dataclass(eq=False)
class KnownRun:
    run: Run
    last_step: int | None
    #: The folders that it has moved from, and those that a person has said are its own.
    former_dirs: set[str] = field(default_factory=set)
    stated_dirs: set[str] = field(default_factory=set)
    #: Its folder as the training was given it, often relative or on another machine.
    output_dirs: set[str] = field(default_factory=set)
    bases: set[str] = field(default_factory=set)
    #: By their path below the run's folder. Those that are gone are here too.
    checkpoints: dict[str, SeenModel] = field(default_factory=dict)
    #: The folders of those that still hold its state.
    present_dirs: set[str] = field(default_factory=set)
    #: The one in its own folder (""), and those in the folders directly in that, by name.
    final_models: dict[str, SeenModel] = field(default_factory=dict)
    #: The run folders in which its models were found.
    saved_in: set[str] = field(default_factory=set)
    #: By the clock of its logs which, unlike the time of a file, no copy changes.
    started_at: float | None = None
    ended_at: float | None = None
    first_ingested_at: float = math.inf
    save_steps: float | None = None

    @property
    def lies_in_its_output_dir(self) -> bool:
        """A tracker's folder, a notebook or a job's output may lie anywhere."""
        if self.run.state or self.run.run_dir in self.saved_in:
            return True
        names = self.output_dirs or {self.run.name.partition("@")[0]}
        return parts_of(self.run.run_dir)[-1:] in {parts_of(name)[-1:] for name in names}

    @property
    def is_where_it_was_found(self) -> bool:
        """It has not moved, and has not been seen to be deleted."""
        state = self.run.state
        return not self.former_dirs and (state is None or state.presence == "present")

    @property
    def places(self) -> set[Parts]:
        """The folders on this side in which it has, or once had, its models."""
        own = {self.run.run_dir} if self.lies_in_its_output_dir else set()
        return set(map(parts_of, own | self.saved_in | self.former_dirs))

    def file_times(self) -> list[float]:
        return [each.written_at for each in self.checkpoints.values() if each.written_at]

    @cached_property
    def has_times_of_a_copy(self) -> bool:
        """It has moved, and its checkpoints were written all at once after it was first stored."""
        later = [time for time in self.file_times() if time > self.first_ingested_at]
        return bool(self.former_dirs and later) and max(later) - min(later) <= COPY_SECONDS

    def never_saves_at(self, step: int | None) -> bool:
        """Its checkpoints keep to `save_steps`, and this step does not."""
        if not (step and self.save_steps) or step == self.last_step:
            return False
        seen = {each.step for each in self.checkpoints.values() if each.step}
        on_time = {at for at in seen if at % self.save_steps == 0}
        return bool(on_time and seen - on_time <= {self.last_step} and step % self.save_steps)

    def saving_of(self, path: ModelPath) -> Saving | None:
        """None if the run cannot have saved such a model."""
        models = self.checkpoints if path.checkpoint else self.final_models
        if seen := models.get(path.checkpoint or path.export):
            return self._saving(seen.step, seen.folder, seen.written_at, seen.written_at)
        if not path.checkpoint:
            return self._saving(None, None, self.ended_at, self.ended_at)
        step = path.step
        if step is None or (self.last_step is not None and step > self.last_step):
            return None
        # It was rotated away unseen, some time between the checkpoints before it and after it.
        timed = [(at, time) for _, at, time in self.checkpoints.values() if at is not None and time]
        before = max((time for at, time in timed if at < step), default=None)
        after = min((time for at, time in timed if at > step), default=self.ended_at)
        return self._saving(step, None, before, after)

    def _saving(
        self, step: int | None, model_dir: str | None, earliest: float | None, latest: float | None
    ) -> Saving:
        return Saving(step, model_dir, earliest or self.started_at or -math.inf, latest or math.inf)


def known_runs(transaction: Transaction, logins: KnownLogins) -> dict[str, KnownRun]:
    """By id. Forgotten runs are among them, so that their results go to no other run."""
    runs = {
        run.run_id: KnownRun(run, run.state.step if run.state else None)
        for run in transaction.catalog.runs()
    }
    _add_progress(transaction, runs)
    _add_names(transaction, runs, logins)
    _add_models(transaction, runs)
    return runs


def _seconds(column: str) -> pl.Expr:
    return pl.col(column).dt.epoch("us") / 1e6


def _add_progress(transaction: Transaction, runs: dict[str, KnownRun]) -> None:
    times = map(_seconds, ("last_modified_at", "first_ingested_at"))
    columns = ("run_id", "global_step", "save_steps", "best_model_checkpoint")
    rows = transaction.read(RUNS).select(*columns, *times).iter_rows()
    for run_id, step, save_steps, best, modified_at, first_ingested_at in rows:
        known = runs[run_id]
        known.save_steps = save_steps
        known.first_ingested_at = first_ingested_at
        known.last_step = step
        known.ended_at = modified_at if known.run.state else None
        if best and (output_dir := in_its_run_folder(normalized(best)).folder):
            known.output_dirs.add(output_dir)
    start = _seconds("started_at")
    clocks = (
        transaction.read(LAUNCHES)
        .group_by("run_id")
        .agg(
            first=start.min(),
            from_scratch=start.filter(~pl.col("is_resume")).min(),
            ended_at=(start + pl.col("seconds")).max(),
            last_step=pl.col("last_step").max(),
        )
    )
    for run_id, first, from_scratch, ended_at, last_step in clocks.iter_rows():
        known = runs[run_id]
        # Where the earliest log is a resume's, the run began at some time before it.
        known.started_at = first if first == from_scratch else None
        known.ended_at = known.ended_at or ended_at
        known.last_step = max(known.last_step or 0, last_step or 0) or known.last_step


def _add_names(transaction: Transaction, runs: dict[str, KnownRun], logins: KnownLogins) -> None:
    settings = transaction.read(PARAMS).filter(pl.col("name").is_in([_OUTPUT_DIR, *_BASE_SETTINGS]))
    for run_id, name, text in settings.select("run_id", "name", "value_text").drop_nulls().rows():
        if path := normalized(logins.restored(text)):
            (runs[run_id].output_dirs if name == _OUTPUT_DIR else runs[run_id].bases).add(path)
    for folder, run_id, is_stated in transaction.read(OTHER_FOLDERS).iter_rows():
        if known := runs.get(run_id):
            (known.stated_dirs if is_stated else known.former_dirs).add(folder)


def _add_models(transaction: Transaction, runs: dict[str, KnownRun]) -> None:
    states = transaction.read(STATE_FILES).filter("is_checkpoint")
    columns = ("run_id", "checkpoint_dir", "global_step", _seconds("modified_at"))
    for run_id, folder, step, written_at, is_present in states.select(
        *columns, "is_present"
    ).rows():
        if is_present:
            runs[run_id].present_dirs.add(folder)
        below = paths.below(paths.run_dir_of(folder), folder)
        runs[run_id].checkpoints[below] = SeenModel(folder, step, written_at)
    models = transaction.read(SAVED_MODELS).filter(pl.col("kind") != "link")
    about = ("run_id", "run_dir", "path", _seconds("modified_at"))
    for run_id, run_dir, path, written_at, step in models.select(*about, "step").iter_rows():
        if (owner := runs.get(run_id)) is None:
            continue
        owner.saved_in.add(run_dir)
        if not (below := paths.below(run_dir, path)):
            owner.final_models[""] = SeenModel(path, None, written_at)
            continue
        # A slow copy writes a checkpoint's state long after its weights.
        times = (written_at, (seen := owner.checkpoints.get(below)) and seen.written_at)
        owner.checkpoints[below] = SeenModel(path, step, min(filter(None, times), default=None))
    _add_exports(models.filter(kind="final"), runs.values())


def _add_exports(final_models: pl.DataFrame, runs: Iterable[KnownRun]) -> None:
    """In a folder with several runs, nothing says which of them saved the `final` inside it."""
    in_folder = defaultdict(list)
    for known in runs:
        for folder in {known.run.run_dir, *known.saved_in}:
            in_folder[folder].append(known)
    for path, written_at in final_models.select("path", _seconds("modified_at")).iter_rows():
        above, name = paths.split(path)
        if len(in_folder[above]) == 1:
            in_folder[above][0].final_models[name] = SeenModel(path, None, written_at)
