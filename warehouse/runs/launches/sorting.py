"""Sorting the launches of related folders into drafts of runs, one format after the other.

The most trusted format goes first, so that a less trusted one is compared with all that is known.
For each format: each launch is matched with a draft on its own; resumes are linked to the launches
that they went on from; and what is still without a draft is matched again, or begins a new one.

A launch may differ from its run at the steps that a resume did again. Three places allow for that:

- `matches.py`, where the resume is known already, from a more trusted format or a checkpoint;
- `resumes.py`, where it is in the same format, and is linked to the launch only now;
- `draft.py`, which then leaves those steps out of the run's rows.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np

from warehouse.formats.format import Format
from warehouse.runs.launches.candidates import Candidates
from warehouse.runs.launches.draft import Draft, Launches
from warehouse.runs.launches.file_launch import FileLaunch, Position
from warehouse.runs.launches.matches import Match, contradiction, is_displaced, match
from warehouse.runs.launches.placing import with_resumes_placed, with_steps_by_epochs
from warehouse.runs.launches.resume_evidence import Owners, is_requeued, reaches
from warehouse.runs.launches.resumes import link_resumes, owner_of, resumes_after_a_renaming
from warehouse.runs.launches.tracked_runs import (
    goes_its_own_way,
    is_out_of_order,
    note_savers,
    run_dir_of,
    that_could_be_one_run,
)

#: Each draft's launches in the format that is being sorted.
Held = dict[Draft, list[FileLaunch]]


class Ambiguous(NamedTuple):
    """Launches that may or may not belong to one of these drafts, and so add nothing to any."""

    launches: Launches
    drafts: list[Draft]
    #: True where something else fits as well; False where too little is shared to tell.
    is_tied: bool
    shares_a_loss: bool = True

    def explained(self) -> str:
        if not self.is_tied:
            return "It shares too few losses with a run beside it to tell if they are one training."
        if len(self.drafts) > 1:
            return "Its losses fit several runs equally well, so it joins none."
        return "Another log fits the same run equally well, so neither joins it."


@dataclass
class Sorter:
    #: The drafts of the runs that have a state; and then, as they are found, of those without.
    drafts: list[Draft]
    #: The run folders directly in a folder, which its logs are compared with however little fits.
    folders_in: Callable[[str], Collection[str]]
    #: The draft that a launch stays with, because its state has no rows to compare it with.
    stays_with: Callable[[FileLaunch], Draft | None]
    #: Whether ambiguous launches are a run already, whose labels or only rows would be lost.
    must_stay_a_run: Callable[[Ambiguous], bool]
    ambiguous: list[Ambiguous] = field(default_factory=list)
    #: For a launch that begins a run of its own, what the user should know of why.
    kept_apart: dict[FileLaunch, str] = field(default_factory=dict)
    #: The launches that begin a run of their own, though their losses agree with another draft's.
    like_another: set[FileLaunch] = field(default_factory=set)
    #: The launches that a draft's losses proved on their own.
    proven: set[FileLaunch] = field(default_factory=set)

    def sort(self, launches: Sequence[FileLaunch]) -> None:
        note_savers(self.drafts, launches)
        by_format: dict[Format, list[FileLaunch]] = defaultdict(list)
        for launch in launches:
            by_format[launch.file.format].append(launch)
        for log_format in sorted(by_format, key=lambda each: (-each.trust, each.name)):
            self._sort_format(log_format, _by_folder(by_format[log_format]))
        for draft in self.drafts:
            draft.run_dir = run_dir_of(draft)

    def _sort_format(self, log_format: Format, folders: list[list[FileLaunch]]) -> None:
        candidates = Candidates(self.drafts, self.folders_in)
        held, unowned = self._link(folders, candidates)
        # Linked launches can have enough to tell, where none of them had alone.
        of_unowned = {launches: candidates.of(launches) for launches in unowned}
        matches = match(of_unowned, held)
        for found in matches.certain:
            held[found.draft] += found.launches
            del of_unowned[found.given]
        for launches in sorted(of_unowned, key=lambda launches: launches[0].order):
            near = candidates.near(launches[0].home)
            if launches in matches.tied:
                self._make_a_run_unless_ambiguous(
                    launches, Ambiguous(launches, matches.tied[launches], True), held
                )
            elif log_format.is_sidecar:
                self._place_results(launches, near, held)
            else:
                self._note_why_apart(launches, of_unowned[launches], held)
                self._make_a_run_unless_ambiguous(
                    launches, _too_little_shared(launches, near, held), held
                )
        for draft, own in held.items():
            draft.add(log_format, own)

    def _link(
        self, folders: list[list[FileLaunch]], candidates: Candidates
    ) -> tuple[Held, list[Launches]]:
        """Link resumes. Gives the launches that belong to a draft, and the others, run by run.

        Each launch is tried alone first, so that states help to tell which resumed which.
        """
        owners = {x: draft for x in chain(*folders) if (draft := self.stays_with(x))}
        alone: list[Launches] = [(launch,) for launch in chain(*folders) if launch not in owners]
        tried_alone = match({one: candidates.of(one) for one in alone}, _by_owner(owners))
        certain = _without_outweighed(tried_alone.certain)
        tied = {one[0].positions[0]: drafts for one, drafts in tried_alone.tied.items()}
        matches = {found.given[0]: found for found in certain}
        owners |= {found.launches[0]: found.draft for found in certain}
        self.proven |= owners.keys()

        def with_steps(launch: FileLaunch) -> FileLaunch:
            """A launch without steps takes them from a draft with its losses, even if it strays."""
            if launch in matches:
                return matches[launch].launches[0]
            drafts = () if launch.has_steps or launch in owners else candidates.of((launch,))
            tried = (Match.of((launch,), draft) for draft in drafts)
            return next((m.launches[0] for m in tried if m.agreement.is_convincing), launch)

        held: Held = defaultdict(list)
        unowned: list[Launches] = []
        proven = _by_owner(owners)
        for folder in folders:
            placed = with_resumes_placed(map(with_steps, folder))
            for launches in _linked(placed, owners, candidates.near(folder[0].home)):
                owner = owner_of(launches, owners)
                if owner and not _is_another_training(launches, owners, owner, proven[owner]):
                    own, others = _without_other_runs_resumes(launches, owner, owners, tied)
                    held[owner] += own
                    unowned += others
                else:
                    unowned.append(launches)
        renamed = dict(resumes_after_a_renaming(held, unowned, owners))
        for launches, draft in renamed.items():
            held[draft] += launches
        return held, [launches for launches in unowned if launches not in renamed]

    def _note_why_apart(self, launches: Launches, drafts: list[Draft], held: Held) -> None:
        is_by_its_own_count = launches[0].run_key and not launches[0].is_the_trainers
        if launches[0].begins_midway() and not is_by_its_own_count:
            self.kept_apart[launches[0]] = (
                "It begins midway, and nothing shows which run it resumed. So it is its own run."
            )
        for found in (Match.of(launches, draft) for draft in drafts):
            agreement = found.agreement
            if agreement.conflict < math.inf and found.is_past_the_warm_up:
                self.kept_apart[launches[0]] = (
                    f"Its losses are those of another run up to step {agreement.reach:.0f}, and "
                    "no resume is known to explain why they then differ. So it is its own run."
                )
            if not (agreement.shared and agreement.conflict == math.inf):
                continue
            self.like_another.add(launches[0])
            reason = contradiction(found, held.get(found.draft, ()))
            if reason and found.agreement.is_convincing:
                self.kept_apart[launches[0]] = (
                    f"Its losses are those of another run, but {reason}. So it is its own run."
                )
                return

    def _make_a_run_unless_ambiguous(
        self, launches: Launches, ambiguous: Ambiguous | None, held: Held
    ) -> None:
        """Launches that joined nothing are a run of their own, unless they are ambiguous."""
        if ambiguous and not (launches[0].run_key or self.must_stay_a_run(ambiguous)):
            self.ambiguous.append(ambiguous)
            return
        if ambiguous and launches[0].run_key:
            self.kept_apart[launches[0]] = f"{ambiguous.explained()} So it is its own run."
        self.drafts.append(Draft(launches[0].run_dir, home=launches[0].home))
        held[self.drafts[-1]] += launches

    def _place_results(self, launches: Launches, near: list[Draft], held: Held) -> None:
        """Like any sidecar, results go to their folder's only run, if it has ended as they say."""
        [results] = launches
        has_summary = "train_loss" in results.losses
        beside = [
            draft
            for draft in near
            if draft.home == results.run_dir and not (has_summary and "train_loss" in draft.losses)
        ]
        if len(beside) == 1 and beside[0].has_ended and results.file.is_present:
            steps = np.full(len(results.log), beside[0].last_step)
            held[beside[0]].append(results.at_steps(steps))
        else:
            ambiguous = Ambiguous(launches, beside, is_tied=False, shares_a_loss=False)
            self._make_a_run_unless_ambiguous(launches, ambiguous if beside else None, held)


def _by_owner(owners: Owners) -> Held:
    held: Held = defaultdict(list)
    for launch, draft in owners.items():
        held[draft].append(launch)
    return held


def _by_folder(launches: list[FileLaunch]) -> list[list[FileLaunch]]:
    """A tracker's launches lie each in a folder of its own, so it is what they say that counts."""
    by_folder: dict[str, list[FileLaunch]] = defaultdict(list)
    for launch in (launch for launch in launches if not launch.run_key):
        by_folder[launch.run_dir].append(launch)
    return [*by_folder.values(), *that_could_be_one_run([x for x in launches if x.run_key])]


def _linked(launches: list[FileLaunch], owners: Owners, near: list[Draft]) -> Iterator[Launches]:
    """The launches, run by run. Steps that were guessed are taken back where they link nothing."""
    guesses = with_steps_by_epochs(launches)
    as_logged = {guess: launch for launch, guess in guesses.items()}
    in_order = sorted((guesses.get(x, x) for x in launches), key=lambda launch: launch.order)
    for run in link_resumes(in_order, owners, near):
        yield tuple(as_logged.get(x, x) for x in run) if run[0] in as_logged else run


def _without_outweighed(certain: list[Match]) -> list[Match]:
    """Any trial may share a warm-up. It says more whose resume comes next in a launch's file."""
    by_position = {found.launches[0].positions[0]: found for found in certain}

    def is_outweighed(found: Match) -> bool:
        launch, at = found.launches[0], found.launches[0].positions[0]
        following = by_position.get(at._replace(launch=at.launch + 1))
        if not (following and following.draft is not found.draft and found.rests_on_a_warm_up):
            return False
        resume = following.launches[0]
        # In an output folder, a launch from scratch may be another trial that took its turn there.
        is_one_job = is_requeued(launch, resume) or launch.begins_midway()
        return is_one_job and reaches(launch, resume) and not following.rests_on_a_warm_up

    return [found for found in certain if not is_outweighed(found)]


def _without_other_runs_resumes(
    launches: Launches, owner: Draft, owners: Owners, tied: Mapping[Position, list[Draft]]
) -> tuple[Launches, list[Launches]]:
    """A resume that has the losses of several other drafts is not this one's for merely fitting.

    Gives the launches that stay, and the others. Past the last proven one, all that follow go too.
    """

    def is_anothers(resume: FileLaunch) -> bool:
        drafts = tied.get(resume.positions[0], [owner])
        if owner in drafts:
            return False
        return not resume.warms_up or Match.of((resume,), drafts[0]).agreement.has_equal_runtime

    last_proven = max(number for number, launch in enumerate(launches) if launch in owners)
    later = range(last_proven + 1, len(launches))
    end = next((number for number in later if is_anothers(launches[number])), len(launches))
    between = [launch for launch in launches[1:last_proven] if is_anothers(launch)]
    own = [launch for launch in launches[:end] if launch not in between]
    return own, [*((launch,) for launch in between), *filter(None, [launches[end:]])]


def _is_another_training(
    launches: Launches, owners: Owners, owner: Draft, proven: Launches
) -> bool:
    """Only some of a tracker's launches agree with a draft, and the others show why.

    Of a rerun only a resume agrees, and another launch began the draft. Of a run from whose
    checkpoint the draft was forked, only the beginning agrees.
    """
    first, last = launches[0], launches[-1]
    began_otherwise = is_displaced(launches, proven) or is_out_of_order(first, proven)
    is_a_rerun = bool(first.run_key) and first not in owners and began_otherwise
    return is_a_rerun or (last not in owners and goes_its_own_way(last, owner))


def _too_little_shared(launches: Launches, near: list[Draft], held: Held) -> Ambiguous | None:
    """Launches are ambiguous if nothing speaks against a draft near them, and too little for it."""
    tried = (Match.of(launches, d) for d in near if not is_displaced(launches, held.get(d, ())))
    possible = [found for found in tried if _could_be(found) and not contradiction(found)]
    if not possible:
        return None
    shares_a_loss = any(found.agreement.shared for found in possible)
    return Ambiguous(launches, [found.draft for found in possible], False, shares_a_loss)


def _could_be(found: Match) -> bool:
    if found.agreement.conflict < math.inf or found.agreement.is_convincing:
        return False
    first, end = found.launches[0], found.draft.last_step
    reach = 0 if math.isnan(first.interval) else first.interval
    begins_where_it_ends = first.has_steps and end > 0 and 0 <= first.first - end <= reach
    # A notebook from its first step is no resume of whichever short run lies beside it.
    stands_alone = first.name and first.begins_from_scratch()
    return found.agreement.shared > 0 or (begins_where_it_ends and not stands_alone)
