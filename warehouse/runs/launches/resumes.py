"""Linking each launch that begins midway to the one that it resumed.

Say that a folder holds four jobs: 1 logs steps 10 to 100, 2 logs 10 to 50, 3 logs 60 to 130, and
4 logs 110 to 200. Both 1 and 3 reach the step before 110, so either could be what 4 resumed. But 3
has other losses than 4 at steps 110 to 130, which rules it out. So 4 resumed 1.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from heapq import nsmallest
from itertools import chain

from warehouse.runs.evidence.agreement import compare
from warehouse.runs.evidence.settings import first_difference
from warehouse.runs.launches.candidates import FEW
from warehouse.runs.launches.draft import Draft, Launches, losses_of_all
from warehouse.runs.launches.file_launch import FileLaunch
from warehouse.runs.launches.matches import Match, contradiction
from warehouse.runs.launches.output_dirs import resumes_another_folder
from warehouse.runs.launches.resume_evidence import (
    Owners,
    are_unlike_tables,
    has_saved_for,
    is_contradicted,
    is_requeued,
    logging_interval,
    losses_agree,
    losses_differ,
    reaches,
    redoes_with_like_losses,
    redoes_with_other_losses,
    repeats_a_loss,
)
from warehouse.runs.launches.tracked_runs import earlier_by_id


class _Link(IntEnum):
    NONE = 0
    #: Nothing proves that one launch resumed the other, and nothing contradicts it.
    POSSIBLE = 1
    PROVEN = 2


def link_resumes(
    in_order: Sequence[FileLaunch], owners: Owners, near: Sequence[Draft]
) -> Iterator[Launches]:
    """Sort the launches of one format in one folder, given in order of time, into runs.

    `near` holds the drafts in and just below that folder.
    """
    with_a_launch = {owners[launch] for launch in in_order if launch in owners}
    unlogged = [draft for draft in near if draft not in with_a_launch]
    # A launch that went on under the same id is linked by that, unless their states differ.
    by_id = {
        later: earlier
        for later, earlier in earlier_by_id(in_order)
        if len({owners[x] for x in (later, earlier) if x in owners}) < 2
    }
    resumed = set(by_id.values())
    unlinked = [launch for launch in in_order if launch not in resumed]

    def from_its_first_id(launch: FileLaunch) -> list[FileLaunch]:
        own = [launch]
        while own[-1] in by_id:
            own.append(by_id[own[-1]])
        return own[::-1]

    def could_be_resumed(run: Launches) -> list[FileLaunch]:
        """Of launches with one id, the last stands for all. The run may go back to before it."""
        resume, stand_ins = run[0], {}
        for last in [x for x in unlinked if x in by_id] if by_id else ():
            earlier = [x for x in from_its_first_id(last) if x.first < resume.first]
            is_abandoned = last.order < resume.order and last.first >= resume.first
            if earlier and is_abandoned and not last.has_ended:
                stand_ins[earlier[-1]] = last
        tried = sorted([*unlinked, *stand_ins], key=lambda x: x.order) if stand_ins else unlinked
        return [stand_ins.get(x, x) for x in _could_be_resumed(run, tried, owners, unlogged)]

    while unlinked:
        run = from_its_first_id(unlinked.pop())
        while len(fitting := could_be_resumed(run)) == 1:
            # A launch between the two that resumed too, from no earlier, was abandoned whole.
            between = unlinked[unlinked.index(fitting[0]) + 1 :]
            abandoned = [x for x in between if _was_redone(x, fitting[0], run, owners)]
            for launch in (*fitting, *abandoned):
                unlinked.remove(launch)
            run = [*chain(*map(from_its_first_id, (*fitting, *abandoned))), *run]
        yield tuple(run)


def resumes_after_a_renaming(
    held: Mapping[Draft, Launches], unowned: Sequence[Launches], owners: Owners
) -> Iterator[tuple[Launches, Draft]]:
    """Those of the unowned that go on from a draft's launches, under its folder's new name.

    A tracker's launches are first linked among those with one `output_dir`, which misses these.
    """
    held_in: dict[tuple[object, str | None], list[FileLaunch]] = defaultdict(list)
    for draft, own in held.items():
        held_in[own[-1].project, draft.home] += own
    unowned_in: dict[tuple[object, str | None], list[Launches]] = defaultdict(list)
    for launches in unowned:
        unowned_in[launches[0].project, launches[0].output_folder].append(launches)
    for (project, folder), others in unowned_in.items():
        beside = held_in[project, folder]
        if all(launch.output_folder == folder for launch in beside):
            continue
        in_order = sorted(chain(beside, *others), key=lambda launch: launch.order)
        for run in link_resumes(in_order, owners, []):
            if owner := owner_of(run, owners):
                resumes = (x for x in others if x[0].begins_midway() and set(x) <= set(run))
                yield from ((launches, owner) for launches in resumes)


def owner_of(launches: Launches, owners: Owners) -> Draft | None:
    return next((owners[launch] for launch in launches if launch in owners), None)


def _could_be_resumed(
    run: Launches, unlinked: Launches, owners: Owners, unlogged: Sequence[Draft]
) -> list[FileLaunch]:
    """The launches that fit best as the one from which the run's first went on."""
    resume = run[0]
    if resume.run_key and not resume.is_the_trainers:
        return []
    if not resume.trains or not (math.isnan(resume.interval) or resume.begins_midway()):
        return []
    earlier = [x for x in unlinked if reaches(x, resume) and x.order < resume.order]
    if len(earlier) > FEW:
        earlier = _likeliest(earlier, run, owners)
    links = {launch: link for launch in earlier if (link := _link(launch, run, owners))}
    if any(repeats_a_loss(launch, resume) for launch in links):
        # Where the steps that were done again gave equal losses, those that gave others are out.
        links = {
            launch: link for launch, link in links.items() if not losses_differ(launch, resume)
        }
    # A launch that another of these has resumed is no longer the last of its run.
    for later in list(links)[1:]:
        for launch in [x for x in links if x.order < later.order and _link(x, [later], owners)]:
            links[later] = max(links[later], links.pop(launch))
    strongest = max(links.values(), default=_Link.NONE)
    best = [launch for launch, link in links.items() if link == strongest]
    saved = [launch for launch in best if has_saved_for(launch, resume, owners)]
    best = saved or best
    is_a_guess = len(best) == 1 and strongest == _Link.POSSIBLE
    return [] if is_a_guess and _has_a_rival(best[0], resume, owners, unlogged) else best


def _has_a_rival(
    earlier: FileLaunch, resume: FileLaunch, owners: Owners, unlogged: Sequence[Draft]
) -> bool:
    """Only its last step speaks for the earlier job, and something speaks for another run.

    That run saved a checkpoint there, or the resume's job has also resumed it.
    `unlogged` holds the drafts nearby of whose jobs this folder has no output.
    """
    is_alike = redoes_with_like_losses(earlier, resume)
    if is_alike or resume.shares_a_file_with(earlier) or not resume.file.format.is_printed:
        return False
    interval = logging_interval(earlier, resume)
    if any(0 < resume.first - draft.saved_step <= interval for draft in unlogged):
        return True
    others = [launch for launch in owners if owners[launch] is not owners.get(earlier)]
    if any(is_requeued(resume, launch) and launch.begins_midway() for launch in others):
        return True
    # A job that died just after it had saved is waiting for a resume, as none that went on is.
    if has_saved_for(earlier, resume, owners) and not earlier.has_ended:
        return False
    beside = (launch for launch in others if launch.run_dir == resume.run_dir)
    return any(has_saved_for(launch, resume, owners) for launch in beside)


def _likeliest(earlier: Launches, run: Launches, owners: Owners) -> list[FileLaunch]:
    """In a sweep every job reaches the resume's first step. Only a few have its loss there."""
    resume, owner = run[0], owner_of(run, owners)
    loss = resume.loss_at.get(resume.first, math.nan)

    def unlikeness(launch: FileLaunch) -> tuple[bool, float]:
        gap = abs(launch.loss_at.get(resume.first, loss) - loss)
        is_anothers = owner is not None and owners.get(launch, owner) is not owner
        if owner and launch not in owners:
            gap = _gap_at_its_end(launch, resume, owner)
        return is_anothers, gap if gap > 0 else 0

    return sorted(nsmallest(FEW, earlier[::-1], key=unlikeness), key=lambda launch: launch.order)


def _gap_at_its_end(launch: FileLaunch, resume: FileLaunch, owner: Draft) -> float:
    """How far the launch's last loss before the resume is from the one that the draft has there."""
    step, losses = resume.first - launch.interval, owner.losses.get("loss")
    if losses is None or not len(losses.steps):
        return math.nan
    nearest = min(int(losses.steps.searchsorted(step)), len(losses.steps) - 1)
    return float(abs(launch.loss_at.get(step, math.nan) - losses.values[nearest]))


def _link(earlier: FileLaunch, run: Launches, owners: Owners) -> _Link:
    """Did the first launch of `run`, which holds a resume and all that followed it, resume this?"""
    resume = run[0]
    if not reaches(earlier, resume):
        return _Link.NONE
    earlier_draft, resume_draft = owners.get(earlier), owner_of(run, owners)
    if earlier_draft and resume_draft:
        return _Link.PROVEN if earlier_draft is resume_draft else _Link.NONE
    if not resume_draft and redoes_with_other_losses(earlier, resume, owners):
        return _Link.NONE
    if resume_draft:
        before = Match.of((earlier.keeping(earlier.progress < resume.first),), resume_draft)
        if before.agreement.first_difference < math.inf:
            return _Link.NONE
        if _is_missing_from(resume_draft, before):
            return _Link.NONE
        is_untied = before.could_be_any_trial and not is_requeued(earlier, resume)
        if contradiction(before, run) or (is_untied and losses_differ(earlier, resume)):
            return _Link.NONE
        if before.agreement.is_convincing:
            return _Link.PROVEN
    if earlier_draft and _differs_from(earlier_draft, earlier, run):
        return _Link.NONE
    if resumes_another_folder(resume) and (earlier.is_in_output_dir or earlier.run_key):
        return _Link.NONE
    if losses_agree(earlier, resume):
        return _Link.PROVEN
    return _Link.NONE if is_contradicted(earlier, resume, owners) else _Link.POSSIBLE


def _is_missing_from(owner: Draft, before: Match) -> bool:
    """A state holds all that its run logged up to its step, but none of this launch's losses."""
    steps = (series.steps for series in before.launches[0].losses.values())
    is_covered = any(((own > 0) & (own <= owner.saved_step)).any() for own in steps)
    return is_covered and not before.agreement.shared and not before.agreement.has_equal_runtime


def _differs_from(owner: Draft, earlier: FileLaunch, run: Launches) -> bool:
    """Evals after the last checkpoint may take other times, since the resume ran them again.

    So may losses differ there, if no other log of the draft goes on beyond the earlier launch.
    """
    agreement = compare(losses_of_all([earlier, *run]), owner.losses)
    differs_at = agreement.first_difference
    differs_after_resuming = run[0].first <= differs_at and not differs_at <= owner.saved_step
    if differs_after_resuming and owner.last_step <= earlier.last:
        return False
    was_redone = owner.saved_step < agreement.runtime_conflict <= earlier.last
    return (agreement.conflict if was_redone else differs_at) < math.inf


def _was_redone(launch: FileLaunch, resumed: FileLaunch, run: Launches, owners: Owners) -> bool:
    """The launch resumed the same run, and the run's next launch went back to before it."""
    owner = owner_of([resumed, *run], owners)
    if not (launch.order < run[0].order and launch.first >= run[0].first):
        return False
    if launch in owners:
        return owners[launch] is owner and launch.begins_midway(resumed.interval)
    if are_unlike_tables(resumed, launch):
        return False
    if repeats_a_loss(resumed, run[0]) and losses_differ(resumed, launch):
        return False
    # The run had a checkpoint there if it saved one, or if its next launch began there too.
    is_vouched_for = launch.first == run[0].first or (
        owner and owner.has_checkpoint_for(launch, logging_interval(resumed, launch))
    )
    is_like = first_difference(launch.lasting_settings, run[0].lasting_settings) is None
    if is_vouched_for and is_like and not launch.file.format.is_printed:
        return reaches(resumed, launch) and not resumes_another_folder(launch)
    # Two resumes from one checkpoint log about the same losses.
    is_like = is_like and not redoes_with_other_losses(launch, run[0], {})
    return is_like and _link(resumed, [launch], {}) != _Link.NONE
