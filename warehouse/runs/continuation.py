"""A later state begins with all the entries of an earlier one. Is it that training, gone on?

Nearly always it is. But two trainings from one seed log the same warm-up, and an exact rerun logs
the same losses throughout. So where the shared entries could be repeated, other evidence counts:
the settings, the planned steps, and the launches in the logs.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from warehouse.runs.evidence.agreement import LossSeries, compare
from warehouse.runs.evidence.dates import is_clearly_newer
from warehouse.runs.evidence.settings import LastingSettings, first_difference
from warehouse.runs.launches.copies import could_be_copy
from warehouse.runs.launches.file_launch import FileLaunch
from warehouse.runs.log_file import LogFile
from warehouse.runs.record import Snapshot
from warehouse.sources import paths


class Evidence(NamedTuple):
    """A snapshot, and ways to get what else is known of it. Most comparisons need none of them."""

    snapshot: Snapshot
    settings: Callable[[], LastingSettings]
    losses: Callable[[], LossSeries]
    #: The launches that are known to be its run's, and all the launches in its folder.
    own_launches: Callable[[], Sequence[FileLaunch]]
    launches_beside: Callable[[], Sequence[FileLaunch]]
    #: The snapshots that have files in its folder.
    snapshots_beside: Sequence[Snapshot]


def assigned_to(
    run_id: str, launches: Sequence[FileLaunch], logs: Sequence[LogFile]
) -> list[FileLaunch]:
    """Those of the launches in a folder's logs that an earlier ingest gave to this run."""

    def is_its_own(launch: FileLaunch) -> bool:
        assignments = (logs[at.file].assignment_of(at.launch) for at in launch.positions)
        return any(each and each.run_id == run_id for each in assignments)

    return list(filter(is_its_own, launches))


def is_proven(earlier: Snapshot, later: Snapshot) -> bool:
    """The two share a runtime, or are one file. Where it is not known, their entries must do."""
    repeatable = earlier.repeatable or later.repeatable
    shared = earlier.history.entries
    is_one_file = earlier.history == later.history and earlier.modified_at == later.modified_at
    return not shared or repeatable is None or repeatable.by_a_rerun < shared or is_one_file


def contradiction(earlier: Evidence, later: Evidence, *, is_in_place: bool) -> str | None:
    """What shows that the later snapshot is of another training; None if nothing does."""
    if is_proven(earlier.snapshot, later.snapshot):
        return None
    repeatable = earlier.snapshot.repeatable or later.snapshot.repeatable
    if repeatable and repeatable.by_another_plan >= earlier.snapshot.history.entries:
        history = earlier.snapshot.history
        had_finished = (history.global_step or 0) >= (history.max_steps or 0)
        # Hardly anyone extends a run that is still warming up.
        is_worth_extending = had_finished or repeatable.warm_up < history.entries
        if _has_another_plan(
            earlier.snapshot, later, may_be_rotated=is_in_place and is_worth_extending
        ):
            return "its max_steps differs"
        if (ours := _settings_of(earlier)) and (
            name := first_difference(ours, _settings_of(later))
        ):
            return f"its {name} differs"
    if _shares_only_a_warm_up(earlier, later):
        return "they share only a warm-up"
    return "its log shows another start" if _was_trained_anew(earlier, later) else None


def _settings_of(evidence: Evidence) -> LastingSettings:
    """Those beside its state or, if there are none, those that its launches logged."""
    launches = () if (settings := evidence.settings()) else evidence.own_launches()
    return settings | {name: x for own in launches for name, x in own.lasting_settings.items()}


def _shares_only_a_warm_up(earlier: Evidence, later: Evidence) -> bool:
    """Each trial of a sweep can. One run also has the same file, settings or folder's name."""
    was, now = earlier.snapshot, later.snapshot
    repeatable = now.repeatable
    if not (repeatable and repeatable.warms_up and repeatable.warm_up >= was.history.entries):
        return False
    files = {(other.history, other.modified_at) for other in later.snapshots_beside}
    # A new trial in an old folder saves its checkpoints beside those of the last one.
    lies_beside = (was.history, was.modified_at) in files and not _was_written_after(was, later)
    if was.history == now.history or lies_beside:
        return False
    # A script that saved its settings once does so again, and those that differ are ruled out.
    if settings := earlier.settings():
        return settings.keys().isdisjoint(_settings_of(later))
    names = {paths.readable_parts(paths.run_dir_of(each.folder))[-1] for each in (was, now)}
    return len(names) > 1


def _has_another_plan(earlier: Snapshot, later: Evidence, *, may_be_rotated: bool) -> bool:
    """A resume can change `max_steps`, but it needs the earlier checkpoint to go on from.

    So that must still lie beside the later one, unless the Trainer may have rotated it away.
    """
    was, now = earlier.history, later.snapshot.history
    if not (was.max_steps and now.max_steps) or was.max_steps == now.max_steps:
        return False
    if _began_with_plan(later, was.max_steps):
        return False
    beside = [snapshot.history for snapshot in later.snapshots_beside]
    # A resume saves no checkpoint at the steps that were done before it.
    did_those_steps_itself = any(
        other.max_steps == now.max_steps and other.entries and was.digests.startswith(other.digests)
        for other in beside
    )
    if did_those_steps_itself or _was_written_after(earlier, later):
        return True
    if now.max_steps < was.max_steps:
        repeatable = later.snapshot.repeatable
        is_warming_up = repeatable is not None and repeatable.warm_up > was.entries
        return is_warming_up or was not in beside
    return not (was in beside or may_be_rotated)


def _began_with_plan(state: Evidence, max_steps: int) -> bool:
    """A runtime proves that a launch with this plan began the state's training."""
    starts = (x for x in state.launches_beside() if x.begins_from_scratch())
    planned = (x for x in starts if x.fields.get("max_steps") == max_steps)
    return any(compare(x.losses, state.losses()).has_equal_runtime for x in planned)


def _was_written_after(earlier: Snapshot, later: Evidence) -> bool:
    """As when a short trial is followed by the real job. No resume leaves files in that order."""
    history = later.snapshot.history
    files = [later.snapshot, *(x for x in later.snapshots_beside if x.history == history)]
    return all(is_clearly_newer(earlier.modified_at, file.modified_at) for file in files)


def _was_trained_anew(earlier: Evidence, later: Evidence) -> bool:
    """Another launch from step 0 explains the later state better than the earlier run's own do."""
    own = earlier.own_launches()
    starts = [x for x in own if x.begins_from_scratch() and not x.file.format.is_written_whole]
    others = [x for x in (later.launches_beside() if starts else ()) if _starts_anew(x, starts)]
    step, saved_at = earlier.snapshot.history.global_step or 0, earlier.snapshot.modified_at
    others = [x for x in others if not x.was_saving(step, saved_at)]
    if all(launch.last + launch.interval < step for launch in own):
        # None of them got as far as the earlier state, so a launch that began before it wrote it.
        others = [x for x in others if not is_clearly_newer(saved_at, x.started_at)]
    if not (others and (losses := later.losses())):
        return False
    agreements = (compare(launch.losses, losses) for launch in others)
    reaches = (each.reach for each in agreements if each.first_difference == math.inf)
    reach = max(reaches, default=-math.inf)
    # A launch whose log has gone, where another log has come, did not write the state beside that.
    own_reaches = (compare(x.losses, losses).reach for x in own if x.file.is_present)
    saved = losses["loss"].steps if "loss" in losses else ()
    last_shared_step = max((at for at in saved if at <= step), default=step)
    return reach >= last_shared_step and reach > max(own_reaches, default=-math.inf)


def _starts_anew(launch: FileLaunch, starts: Sequence[FileLaunch]) -> bool:
    """It began from scratch after these launches, and is no other record of one of them."""
    comparable = [start for start in starts if start.file.format is launch.file.format]
    if not (comparable and launch.file.is_present and launch.begins_from_scratch()):
        return False
    return not any(
        launch is start
        or (launch.started_at or math.inf) < (start.started_at or 0)
        or could_be_copy(launch, start, is_one_file=True)
        for start in comparable
    )
