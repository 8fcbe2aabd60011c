"""What speaks for and against one launch having resumed another. `resumes.py` weighs it."""

import math
from collections.abc import Mapping

import numpy as np

from warehouse.lazy_numpy import Floats
from warehouse.parse.missing_steps import EPOCH_ROUNDING
from warehouse.runs.evidence.agreement import Overlap, compare
from warehouse.runs.evidence.dates import is_clearly_newer
from warehouse.runs.evidence.settings import first_difference
from warehouse.runs.launches.draft import Draft
from warehouse.runs.launches.file_launch import FileLaunch
from warehouse.runs.launches.output_dirs import (
    names_as_output_dir,
    save_into_different_folders,
)

#: A checkpoint lies at most one interval before a resume's first entry. Where only epochs are
#: known, the rounding of both entries and of the interval can add this much.
_EPOCH_SLACK = 4 * EPOCH_ROUNDING
#: A resume goes on from about the loss that its checkpoint had. So many losses on either side of
#: that point are compared, and one side may not be wholly above the other by such a factor.
_LOSSES_AT_THE_SEAM, _MOST_RISE, _MOST_FALL = 5, 2, 5
#: The learning rate leaps if it changes by half, and so many times as much as on either side.
_MOST_RATE_CHANGES = 5
#: So many of the steps that a resume does again are compared with their first time.
_REDONE_LOSSES = 2
#: A GPU need not repeat its losses, but this soon after a checkpoint they differ by under this
#: share. A resume that meets other batches can differ by up to the second share.
_GPU_DRIFT, _BATCH_NOISE = 0.003, 0.1

#: The draft that each launch agrees with, where it does so on its own.
Owners = Mapping[FileLaunch, Draft]


def logging_interval(earlier: FileLaunch, resume: FileLaunch) -> float:
    ours, theirs = earlier.interval, resume.interval
    return theirs if math.isnan(ours) or theirs > ours else ours


def reaches(earlier: FileLaunch, resume: FileLaunch) -> bool:
    """The earlier launch began before the resume's first step, and got as far as the one before."""
    if not (earlier.first < resume.first and earlier.trains):
        return False
    interval = logging_interval(earlier, resume)
    back = interval + (0 if resume.has_steps else min(_EPOCH_SLACK, interval))
    is_in_reach = earlier.has_steps == resume.has_steps and earlier.last >= resume.first - back
    return is_in_reach and resume.begins_midway(interval)


def has_saved_for(earlier: FileLaunch, resume: FileLaunch, owners: Owners) -> bool:
    owner = owners.get(earlier)
    return owner is not None and owner.has_checkpoint_for(resume, logging_interval(earlier, resume))


def is_requeued(earlier: FileLaunch, resume: FileLaunch) -> bool:
    """One job printed both."""
    return resume.file.format.is_printed and earlier.shares_a_file_with(resume)


def is_contradicted(earlier: FileLaunch, resume: FileLaunch, owners: Owners) -> bool:
    owner, interval = owners.get(earlier), logging_interval(earlier, resume)
    # The Trainer keeps its last checkpoint, so a run with none this far on had none to resume.
    never_saved = bool(owner and resume.has_steps and owner.saved_step < resume.first - interval)
    never_saved |= earlier.text_setting("save_strategy") == "no" and bool(earlier.run_key)
    plans = {launch.fields.get("max_steps") for launch in (earlier, resume)} - {None}
    # Jobs of all kinds print into one folder. One that has ended may be resumed to train longer.
    is_another_job = len(plans) > 1 and resume.file.format.is_printed and not earlier.has_ended
    is_written_later = resume.file.format.is_printed and is_clearly_newer(
        earlier.file.modified_at, resume.file.modified_at
    )
    was_renamed = owner is not None and names_as_output_dir(resume, owner.run_dir)
    return (
        never_saved
        or is_another_job
        or are_unlike_tables(earlier, resume)
        or is_written_later
        or (save_into_different_folders(earlier, resume) and not was_renamed)
        or first_difference(earlier.lasting_settings, resume.lasting_settings) is not None
        or _loss_leaps(earlier, resume)
        or (len(plans) < 2 and not earlier.has_ended and _rate_leaps(earlier, resume))
        or redoes_with_other_losses(earlier, resume, owners)
    )


def are_unlike_tables(earlier: FileLaunch, resume: FileLaunch) -> bool:
    """Unrelated notebooks lie in one folder, and each names its runs. A resume keeps its evals."""
    if resume.run_key or resume.file.format.is_printed:
        return False
    # No setting could show that a table trained a finished one further, and most do not.
    is_over = bool(earlier.name) and earlier.has_ended and not earlier.settings
    is_of_another_kind = earlier.shows_only_evals != resume.shows_only_evals
    return earlier.name != resume.name or is_of_another_kind or is_over


def redoes_with_other_losses(earlier: FileLaunch, resume: FileLaunch, owners: Owners) -> bool:
    """The steps that both did have other losses than a resume could give.

    A difference beyond a GPU's drift is put down to other batches only where something else ties
    the two launches together: a checkpoint at that very step, or one job that printed both. A
    single loss that differs that little is too little to go by.
    """
    gaps = _redone_gaps(earlier, resume)
    if not len(gaps) or gaps.max() <= _GPU_DRIFT:
        return False
    is_tied = is_requeued(earlier, resume) or has_saved_for(earlier, resume, owners)
    return bool(gaps.min() > _BATCH_NOISE) or not (is_tied or len(gaps) == 1)


def redoes_with_like_losses(earlier: FileLaunch, resume: FileLaunch) -> bool:
    """At some step that both did, their losses differ by no more than a GPU's drift."""
    return bool((_redone_gaps(earlier, resume) <= _GPU_DRIFT).any())


def _redone_gaps(earlier: FileLaunch, resume: FileLaunch) -> Floats:
    """By what share their losses differ, at the first few steps that both did."""
    key = "eval_loss" if resume.shows_only_evals else "loss"
    if key not in earlier.losses or key not in resume.losses:
        return np.zeros(0)
    redone = Overlap.of(earlier.losses[key], resume.losses[key])
    with np.errstate(all="ignore"):
        sizes = np.maximum(abs(redone.ours), abs(redone.theirs))
        gaps: Floats = np.where(redone.is_equal, 0, abs(redone.ours - redone.theirs) / sizes)
    # A job that is resumed because its loss became NaN has nothing to repeat.
    return gaps[~np.isnan(gaps)][:_REDONE_LOSSES]


def losses_agree(first: FileLaunch, second: FileLaunch) -> bool:
    agreement = compare(first.losses, second.losses)
    return agreement.is_convincing and agreement.conflict == math.inf


def repeats_a_loss(first: FileLaunch, second: FileLaunch) -> bool:
    """One equal loss proves nothing alone, but it does tell which of two launches is likelier."""
    agreement = compare(first.losses, second.losses)
    return agreement.shared > 0 and agreement.conflict == math.inf


def losses_differ(first: FileLaunch, second: FileLaunch) -> bool:
    return compare(first.losses, second.losses).conflict < math.inf


def _loss_leaps(earlier: FileLaunch, resume: FileLaunch) -> bool:
    before = earlier.column("loss")[earlier.is_train & (earlier.progress < resume.first)]
    after = resume.column("loss")[resume.is_train]
    before, after = before[-_LOSSES_AT_THE_SEAM:], after[:_LOSSES_AT_THE_SEAM]
    # A factor means nothing for a loss that lies around zero, or on too few values.
    if min(len(before), len(after)) < _LOSSES_AT_THE_SEAM or not (np.r_[before, after] > 0).all():
        return False
    return bool(after.min() / _MOST_RISE > before.max() or after.max() < before.min() / _MOST_FALL)


def _rate_leaps(earlier: FileLaunch, resume: FileLaunch) -> bool:
    """A checkpoint holds the state of the schedule, so under one plan the rate goes on smoothly."""
    before = earlier.column("learning_rate")[earlier.is_train & (earlier.progress < resume.first)]
    rates = np.r_[before[-2:], resume.column("learning_rate")[resume.is_train][:2]]
    if len(rates) < 4 or not (rates > 0).all():
        return False
    last_change, seam, next_change = abs(np.diff(rates))
    is_abrupt = seam > _MOST_RATE_CHANGES * max(last_change, next_change)
    return bool(is_abrupt and seam > min(rates[1:3]) / 2)
