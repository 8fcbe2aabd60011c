"""What a tracker's ids and dates tell of its launches, and where a run that it knows belongs."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from warehouse.runs.evidence.agreement import compare
from warehouse.runs.evidence.dates import is_clearly_newer
from warehouse.runs.evidence.outputs import names_in
from warehouse.runs.launches.copies import without_copies
from warehouse.runs.launches.draft import Draft
from warehouse.runs.launches.file_launch import FileLaunch
from warehouse.runs.launches.later_evals import under_their_trainings_ids

#: Two writers in one process date an entry within this many seconds of each other, and two
#: trainings are surely further apart than the second number.
_SAME_SECONDS, _APART_SECONDS = 2, 60
#: A zip file holds times with no zone, so they can be off by this much.
_ZONE_SECONDS = 15 * 3600
#: Packers that want equal archives give each file a date before this one, in 2010.
_EARLIEST_REAL_TIME = 1_262_304_000


def that_could_be_one_run(launches: Sequence[FileLaunch]) -> list[list[FileLaunch]]:
    """One tracker's launches, without copies, in groups that share an id or an output folder."""
    # W&B's latest-run can be a copy of a run's folder. The one that is named for the id stays.
    own_folder_first = sorted(
        under_their_trainings_ids(launches), key=lambda x: str(x.run_key) not in x.run_dir
    )
    by_id: dict[object, list[FileLaunch]] = defaultdict(list)
    for launch in own_folder_first:
        by_id[launch.project, launch.run_key].append(launch)
    groups: dict[object, list[FileLaunch]] = defaultdict(list)
    for key, own in by_id.items():
        *_, last = distinct = without_copies(own)
        folder = last.output_folder or "/".join(names_in(last.output_dir)[-2:])
        groups[(last.project, None, folder) if last.is_the_trainers else key] += distinct
    return list(groups.values())


def earlier_by_id(in_order: Sequence[FileLaunch]) -> Iterator[tuple[FileLaunch, FileLaunch]]:
    """Each launch that went on under the id of an earlier one, with the last of those.

    A Trainer that begins afresh under an old id makes another model. Any other program has no
    steps but the tracker's, so the tracker's word holds.
    """
    latest: dict[str, FileLaunch] = {}
    for launch in (launch for launch in in_order if launch.run_key):
        earlier = latest.get(key := str(launch.run_key))
        if earlier and not (launch.is_the_trainers and launch.begins_from_scratch()):
            yield launch, earlier
        latest[key] = launch


def ran_together(launch: FileLaunch, draft: Draft) -> bool:
    """The draft has another record of the same first entry, with the same date."""
    return _clock_gap(launch, draft) <= _SAME_SECONDS


def note_savers(drafts: Iterable[Draft], launches: Iterable[FileLaunch]) -> None:
    """Formats are sorted in turn, but a rerun may have only a log that is trusted less."""
    starts: dict[str, list[FileLaunch]] = defaultdict(list)
    for launch in (x for x in launches if x.started_at and x.begins_from_scratch()):
        starts[launch.home].append(launch)
    for draft in drafts:
        if draft.states and len(beside := starts[draft.home]) > 1:
            saved_at = draft.states.latest.modified_at
            in_time = (x for x in beside if x.was_saving(draft.saved_step, saved_at))
            agreements = {x: compare(x.losses, draft.losses) for x in in_time}
            draft.savers = [
                x
                for x, own in agreements.items()
                if own.shared and own.first_difference == math.inf
            ]


def ran_at_another_time(launch: FileLaunch, draft: Draft) -> bool:
    """The draft's start has another date, or its state was written before this launch began.

    Or the state was written by a launch that began only after this one had ended.
    """
    if not launch.begins_from_scratch():
        return False
    if any(is_clearly_newer(x.first_logged_at, launch.last_logged_at) for x in draft.savers):
        return True
    saved_at = draft.states.latest.modified_at if draft.states and launch.run_key else None
    if saved_at and saved_at > _EARLIEST_REAL_TIME:
        stops_short = launch.last + launch.interval < draft.saved_step
        if is_clearly_newer(launch.started_at, saved_at + (0 if stops_short else _ZONE_SECONDS)):
            return True
    return _clock_gap(launch, draft) > _APART_SECONDS


def precedes_the_start(launch: FileLaunch, others: Iterable[FileLaunch]) -> bool:
    """A tracker dates this resume before one of the others began from scratch."""
    if not (launch.run_key and launch.begins_midway()):
        return False
    starts = (other.started_at for other in others if other.begins_from_scratch())
    return any(is_clearly_newer(started_at, launch.started_at) for started_at in starts)


def is_out_of_order(launch: FileLaunch, others: Sequence[FileLaunch]) -> bool:
    """As one run with the others, it would have a resume before the start."""
    is_too_late = any(precedes_the_start(other, [launch]) for other in others)
    return is_too_late or precedes_the_start(launch, others)


def _clock_gap(launch: FileLaunch, draft: Draft) -> float:
    """NaN unless a tracker dated one of two records that begin at the same step."""
    others = (x for x in draft.all_launches() if x.run_key or launch.run_key)
    gaps = (
        abs(x.first_logged_at - launch.first_logged_at) for x in others if x.first == launch.first
    )
    return min((gap for gap in gaps if not math.isnan(gap)), default=math.nan)


def last_to_save(launches: Sequence[FileLaunch], draft: Draft) -> FileLaunch | None:
    """Of equal trainings into the draft's folder, the later wrote over the other's checkpoints."""
    if not (draft.states and all(x.started_at and _saved_into(x, draft) for x in launches)):
        return None
    saved_at = draft.states.latest.modified_at
    in_time = [x for x in launches if not is_clearly_newer(x.started_at, saved_at)]
    return max(in_time or launches, key=lambda launch: launch.order, default=None)


def goes_its_own_way(launch: FileLaunch, draft: Draft) -> bool:
    """A tracker's launch saves into another folder, and has other losses than the draft's state."""
    if not launch.run_key or _saved_into(launch, draft):
        return False
    return compare(launch.losses, draft.losses).conflict <= draft.saved_step


def _saved_into(launch: FileLaunch, draft: Draft) -> bool:
    """The folder may have been renamed since. The settings in it still have its old name."""
    output_dir = launch.text_setting("output_dir")
    return launch.home == draft.home or output_dir in draft.output_dirs.beside_the_state


def run_dir_of(draft: Draft) -> str:
    """A run with no state lies with a log in a folder of its own, rather than in a tracker."""
    tracked = [launch for launch in draft.all_launches() if launch.run_key]
    if draft.states or not tracked:
        return draft.run_dir
    others = (x for x in draft.all_launches() if not (x.run_key or x.file.format.is_printed))
    own = (x for x in others if x.run_dir == draft.home or not x.file.format.is_written_whole)
    return next(own, tracked[0]).run_dir
