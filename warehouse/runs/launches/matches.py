"""Which draft do some launches agree with? Where several fit equally, none is chosen."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from os.path import commonprefix
from typing import TypeVar

import numpy as np

from warehouse.runs.evidence.agreement import Agreement, compare
from warehouse.runs.evidence.dates import is_clearly_newer
from warehouse.runs.evidence.fingerprints import EVAL_LOSS
from warehouse.runs.evidence.settings import first_difference
from warehouse.runs.launches.copies import is_copy, tell_the_same
from warehouse.runs.launches.draft import Draft, Launches, losses_of_all
from warehouse.runs.launches.file_launch import FileLaunch
from warehouse.runs.launches.output_dirs import saves_elsewhere, saves_into
from warehouse.runs.launches.placing import placed
from warehouse.runs.launches.tracked_runs import (
    earlier_by_id,
    is_out_of_order,
    last_to_save,
    precedes_the_start,
    ran_at_another_time,
    ran_together,
)
from warehouse.sources import paths

T = TypeVar("T")
#: A folder that had the name in `output_dir` is nearer than any but the one that has it now.
_NEARNESS_BY_SAVED_SETTINGS = 10**6
#: Logged settings say less, since they may be those of the very launch that is being matched.
_NEARNESS_BY_LOGGED_SETTINGS = _NEARNESS_BY_SAVED_SETTINGS - 1


@dataclass(frozen=True, eq=False)
class Match:
    #: The launches as they were given, and with the steps that the draft gives them.
    given: Launches
    launches: Launches
    draft: Draft
    agreement: Agreement

    @classmethod
    def of(cls, given: Launches, draft: Draft) -> "Match":
        launches = tuple(placed(launch, draft.losses) for launch in given)
        agreement = compare(losses_of_all(launches), draft.losses)
        # One equal loss is no chance where a tracker names the draft's folder, or dates it alike.
        first = launches[0]
        if agreement.shared and (first.output_folder == draft.home or ran_together(first, draft)):
            agreement = replace(agreement, evidence=agreement.evidence + 1)
        found = cls(given, launches, draft, agreement)
        is_settled = found.agreement.is_convincing and found.agreement.first_difference == math.inf
        return found if is_settled or len(given) > 1 else found._by_what_was_abandoned() or found

    def _by_what_was_abandoned(self) -> "Match | None":
        """A record of this launch in another format still has the values that a resume replaced."""
        [given], ours = self.given, self.agreement
        for other in self.draft.abandoned:
            launch = placed(given, other.losses)
            theirs = compare(launch.losses, other.losses)
            is_that_launch = _begin_alike(launch, other) and theirs.first_difference == math.inf
            explains_the_runtime = (
                theirs.has_equal_runtime or ours.conflict <= ours.runtime_conflict
            )
            tells_more = theirs.has_equal_runtime or theirs.reach > ours.reach
            if is_that_launch and explains_the_runtime and tells_more:
                return Match(self.given, (launch,), self.draft, theirs)
        return None

    @property
    def is_past_the_warm_up(self) -> bool:
        """The losses are equal beyond where trainings with other settings can be alike."""
        return any(launch.warmed_up_at <= self.agreement.reach for launch in self.launches)

    @property
    def rests_on_a_warm_up(self) -> bool:
        """They share no more than each trial of a sweep may share with the rest."""
        first, agreement = self.launches[0], self.agreement
        is_within_it = first.warms_up and agreement.reach <= first.rate_rises_until
        return is_within_it and not agreement.has_equal_runtime

    @property
    def could_be_any_trial(self) -> bool:
        """They share only a warm-up, and not a folder."""
        return self.rests_on_a_warm_up and self.launches[0].home != self.draft.home


def _begin_alike(launch: FileLaunch, other: FileLaunch) -> bool:
    """A table of evals begins where a whole log of its launch has its first eval."""
    if launch.shows_only_evals and EVAL_LOSS in other.losses:
        return launch.first in other.losses[EVAL_LOSS].steps[:1]
    return launch.first == other.first


@dataclass
class Matches:
    certain: list[Match] = field(default_factory=list)
    #: The launches that fit several drafts, or fit one no better than others do; and those drafts.
    tied: dict[Launches, list[Draft]] = field(default_factory=dict)


def match(
    candidates: Mapping[Launches, Collection[Draft]], held: Mapping[Draft, Launches]
) -> Matches:
    """`held` has the launches in this format that each draft has already.

    Equal losses may be those of a copy, or of another training from the same seed. So the nearest
    folders are matched first, and a launch that a draft has is not given to it twice.
    """
    matches, taken = Matches(), defaultdict(list, {draft: list(own) for draft, own in held.items()})
    by_nearness: dict[float, dict[Launches, list[Draft]]] = defaultdict(lambda: defaultdict(list))
    claimants: dict[Draft, list[Launches]] = defaultdict(list)
    for launches, drafts in candidates.items():
        for draft in drafts:
            claimants[draft].append(launches)
            by_nearness[_nearness_to(launches[0], draft)][launches].append(draft)
    proven_starts = cache(lambda draft: _proven_starts(draft, claimants[draft]))
    settled: set[Launches] = set()
    for nearness in sorted(by_nearness, reverse=True):
        by_draft: dict[Draft, list[Match]] = defaultdict(list)
        for launches, drafts in by_nearness[nearness].items():
            found = (Match.of(launches, draft) for draft in drafts if launches not in settled)
            holding = (each for each in found if _holds(each, taken[each.draft]))
            possible = (x for x in holding if not _was_begun_by_another(x, proven_starts))
            fitting = [x for x in possible if not _is_outdone(x, candidates[launches], taken)]
            best = _best(fitting, _strength)
            if len(best) == 1:
                by_draft[best[0].draft].append(best[0])
            elif best:
                matches.tied[launches] = [each.draft for each in best]
        for draft, competing in by_draft.items():
            winners, tied = _among(competing)
            firsts = [each.launches[0] for each in winners]
            winners = [x for x in winners if not precedes_the_start(x.launches[0], firsts)]
            matches.certain += winners
            matches.tied |= {each.given: [draft] for each in tied}
            taken[draft] += [launch for each in winners for launch in each.launches]
        settled |= {*matches.tied, *(each.given for each in matches.certain)}
    return matches


def contradiction(found: Match, held: Launches = ()) -> str | None:
    """What shows that launches are another training than the draft's, though losses are equal."""
    agreement, draft = found.agreement, found.draft
    first, last = found.launches[0], found.launches[-1]
    if agreement.has_equal_runtime or not first.trains:
        return None
    if first.run_key and saves_elsewhere(first, draft) and saves_elsewhere(last, draft):
        return "its output_dir differs"
    if ran_at_another_time(first, draft) or is_out_of_order(first, (*draft.all_launches(), *held)):
        return "it ran at another time"
    if agreement.runtime_conflict < math.inf and not _was_abandoned(found, held):
        return "its evals took other times"
    if _ends_before_the_state(found, held):
        return f"it ends at step {last.last:.0f}, and that run saved step {draft.saved_step:.0f}"
    if found.is_past_the_warm_up:
        return None
    if name := first_difference(last.lasting_settings, draft.lasting_settings()):
        return f"its {name} differs"
    if first.home == draft.home and not first.warms_up:
        return None
    # A resume may have a new plan, but a launch from scratch has the one that its run began with.
    plans = {launch.fields.get("max_steps") for launch in found.launches} - {None}
    has_another_plan = plans and draft.planned_steps() and plans.isdisjoint(draft.planned_steps())
    return "its max_steps differs" if has_another_plan and first.begins_from_scratch() else None


def is_displaced(launches: Launches, held: Launches) -> bool:
    """The draft has another launch where the first of these would go."""
    launch = launches[0]
    if not launch.trains or any(tell_the_same(launch, other) for other in held):
        return False
    if not launch.begins_midway():
        return any(other.begins_from_scratch() for other in held)
    others = (other for other in held if other.trains)
    # Each of a tracker's launches has a folder of its own, and its `output_dir` speaks for it.
    is_elsewhere = (
        other.run_dir != launch.run_dir for other in others if other.first == launch.first
    )
    return not launch.run_key and any(is_elsewhere)


def _holds(found: Match, held: Launches) -> bool:
    agreement, first = found.agreement, found.launches[0]
    if not agreement.is_convincing or contradiction(found, held):
        return False
    if agreement.conflict < math.inf and not _was_abandoned(found, held):
        return False
    # The Trainer saves into its output folder. A run elsewhere has more likely just the same seed.
    run_dir = found.draft.home
    is_elsewhere = not (paths.is_within(run_dir, first.run_dir) or saves_into(first, run_dir))
    is_proven = agreement.has_equal_runtime or any(is_copy(first, other) for other in held)
    is_proven |= ran_together(first, found.draft)
    if first.is_in_output_dir and is_elsewhere and (agreement.conflict < math.inf or not is_proven):
        return False
    return not is_displaced(found.launches, held)


def _was_begun_by_another(found: Match, proven_starts: Callable[[Draft], Launches]) -> bool:
    """A runtime proves that another launch began the run, which counts for more than nearness."""
    if found.agreement.has_equal_runtime or not found.launches[0].begins_from_scratch():
        return False
    proven = proven_starts(found.draft)
    return found.launches[0] not in proven and is_displaced(found.launches, proven)


def _proven_starts(draft: Draft, claimants: Collection[Launches]) -> Launches:
    """The runtime may be one of a launch that went on under the start's id."""
    if len(claimants) < 2:
        return []
    alone = sorted((own[0] for own in claimants if len(own) == 1), key=lambda x: x.order)
    by_last: dict[FileLaunch, Launches] = {}
    for later, earlier in earlier_by_id(alone):
        by_last[later] = (*by_last.pop(earlier, [earlier]), later)
    timed = [own for own in (*claimants, *by_last.values()) if any(x.is_timed for x in own)]
    tried = (Match.of(own, draft) for own in timed if own[0].begins_from_scratch())
    return [found.launches[0] for found in tried if found.agreement.has_equal_runtime]


def _is_outdone(found: Match, drafts: Collection[Draft], held: Mapping[Draft, Launches]) -> bool:
    """The launches go on where a run strays or its logs stop, and another run has those losses.

    That counts for more than nearness, since a tracker's run may lie far from its other logs.
    Where only a warm-up ties them to a state or a folder, an equal runtime outdoes even that.
    """
    draft, reach = found.draft, found.agreement.reach
    # Without a learning rate, a table cannot show that it shares more than a warm-up with a state.
    has_rates = np.isfinite(found.launches[0].column("learning_rate")).any()
    is_its_state = draft.states and has_rates and found.agreement.conflict == math.inf
    needs_proof = is_its_state or found.launches[0].home == draft.home
    is_open_to_proof = found.rests_on_a_warm_up and found.launches[0].is_timed
    if (needs_proof and not is_open_to_proof) or reach >= found.launches[-1].last:
        return False
    others = (Match.of(found.given, other) for other in drafts if other is not draft)
    further = (x for x in others if x.agreement.reach > reach)
    enough = (x for x in further if x.agreement.has_equal_runtime or not needs_proof)
    return any(_holds(x, held.get(x.draft, ())) for x in enough)


def _was_abandoned(found: Match, held: Launches) -> bool:
    """The launches differ from the draft only at steps that a known resume did again."""
    first, differs_at = found.launches[0], found.agreement.first_difference
    if first.file.format.is_written_whole or found.could_be_any_trial:
        return False
    if _was_tried_again(found, held):
        return True
    begun_there = (other for other in found.draft.all_launches() if other.first == first.first)
    if any(compare(first.losses, x.losses).first_difference < math.inf for x in begun_there):
        return False
    known = (*found.draft.all_launches(), *held)
    resumes = (launch.first for launch in known if launch.has_steps and launch.begins_midway())
    return any(first.first < step <= differs_at for step in resumes) or _strays_after_a_save(found)


def _was_tried_again(found: Match, held: Launches) -> bool:
    """A resume died, and a later one from the same checkpoint repeated its losses and got further.

    The launch that saved that checkpoint need not be known: its log may be missing, or in doubt.
    """
    first, last = found.launches[0], found.launches[-1]
    if not first.begins_midway() or last.has_ended or found.agreement.conflict < math.inf:
        return False
    from_there = (other for other in held if other.first == first.first)
    return any(last.order < other.order and last.last <= other.last for other in from_there)


def _strays_after_a_save(found: Match) -> bool:
    """A job that died differs from just after a checkpoint, though its resume left no log."""
    last, draft, differs_at = found.launches[-1], found.draft, found.agreement.first_difference
    shares_its_past = found.is_past_the_warm_up or found.agreement.has_equal_runtime
    if not (draft.states and shares_its_past and differs_at <= draft.saved_step):
        return False
    saved_at = draft.states.latest.modified_at
    died_before = last.ending and not is_clearly_newer(last.file.modified_at, saved_at)
    # A killed job tells its tracker nothing, but another job has since saved into its folder.
    fell_silent = last.output_folder == draft.home and is_clearly_newer(
        saved_at, last.last_logged_at
    )
    saves = (snapshot.history.global_step or 0 for snapshot in draft.states.snapshots)
    is_after_a_save = any(0 < differs_at - step <= last.interval for step in saves)
    return bool(died_before or fell_silent) and is_after_a_save


def _ends_before_the_state(found: Match, held: Launches) -> bool:
    """The job stopped well before the step of the state, and nothing resumed it from there.

    The rest of its output, or that of a resume, may just be missing. That is believed only of a log
    that lies in the state's folder or agrees past the warm-up and, if the job is known to be over,
    is older than the state.
    """
    last, draft = found.launches[-1], found.draft
    is_over = last.ending is not None or last.has_ended
    # A state can be saved just as the next entry is due, and that entry be lost with the job.
    reach = np.fmax(last.last, last.bar_reached) + last.interval
    is_short = reach < draft.saved_step or (
        reach == draft.saved_step and is_over and found.could_be_any_trial
    )
    if not (draft.states and last.has_steps and is_short):
        return False
    if any(last.first < other.first <= reach for other in (*draft.all_launches(), *held)):
        return False
    is_likely_its_own = last.home == draft.home or found.is_past_the_warm_up
    if not is_over:
        return last.warms_up and not is_likely_its_own
    is_older = (last.file.modified_at or math.inf) <= (draft.states.latest.modified_at or 0)
    return not (is_older and is_likely_its_own)


def _among(competing: list[Match]) -> tuple[list[Match], list[Match]]:
    """The matches with one draft that stand, and those that tie. Only one launch began a run."""
    starts = [each for each in competing if each.launches[0].begins_from_scratch()]
    others = [each for each in competing if not each.launches[0].begins_from_scratch()]
    if len(starts) < 2:
        return competing, []
    # What follows a resume was not written by the launch that began the run.
    resumes = (each.launches[0].first for each in others if each.launches[0].trains)
    resumed_at = min(resumes, default=math.inf)

    def coverage(each: Match) -> tuple[int, int]:
        losses = each.draft.losses.get("loss")
        steps = losses.steps[losses.steps < resumed_at] if losses else np.zeros(0)
        return _strength(each)[0], int((steps <= each.launches[-1].last).sum())

    best = _best(starts, coverage)
    # A job that wrote over another's output, and got as far, wrote over its checkpoints too.
    at_path = defaultdict(list)
    for each in best:
        at_path[each.launches[0].file.path].append(each.launches[0].recency)
    best = [
        each
        for each in best
        if not (first := each.launches[0]).file.format.is_printed
        or first.recency == max(at_path[first.file.path])
    ]
    if latest := last_to_save(
        [x.launches[0] for x in best if x.launches[0].run_key], best[0].draft
    ):
        best = [each for each in best if each.launches[0] is latest]
    winner = best[0].launches[0]
    same = [each for each in starts if each is best[0] or tell_the_same(each.launches[0], winner)]
    return (same + others, []) if set(best) <= set(same) else (others, best)


def _strength(found: Match) -> tuple[int, int]:
    """An equal runtime counts for most and one that differs for least. Then equal losses count."""
    agreement = found.agreement
    runtime = 1 if agreement.has_equal_runtime else -(agreement.runtime_conflict < math.inf)
    return runtime, agreement.shared


def _best(items: list[T], merit: Callable[[T], tuple[int, int]]) -> list[T]:
    merits = list(map(merit, items))
    highest = max(merits, default=None)
    return [item for item, own in zip(items, merits, strict=True) if own == highest]


def _nearness_to(launch: FileLaunch, draft: Draft) -> float:
    nearness, output_dir = _nearness(launch.home, draft.home), launch.text_setting("output_dir")
    if not (launch.run_key and output_dir in draft.output_dirs.every):
        return nearness
    is_saved = output_dir in draft.output_dirs.beside_the_state
    return max(nearness, _NEARNESS_BY_SAVED_SETTINGS if is_saved else _NEARNESS_BY_LOGGED_SETTINGS)


@lru_cache(maxsize=4096)
def _nearness(first: str, second: str) -> float:
    """How many folders two paths share; more than any if they are the same."""
    if first == second:
        return math.inf
    return len(commonprefix([paths.readable_parts(first), paths.readable_parts(second)]))  # noqa: RUF071
