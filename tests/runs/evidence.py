"""What the files can prove. The model test demands no more of the warehouse than this.

Some pairs of records are provably from two trainings, and some are provably from one. For every
other pair, either answer is allowed.
"""

from runs.trainings import WARMUP_STEPS


def own_marks(record):
    """The record's values that no training with the same warm-up would have logged."""
    if record.training.root.twins:
        return {mark for mark in record.marks if mark[1] in ("eval_runtime", "train_loss")}
    if record.training.root.shared_warmup is None:
        return record.marks
    return {
        (step, key, value)
        for step, key, value in record.marks
        if key in ("eval_runtime", "train_loss") or step > WARMUP_STEPS
    }


def disagree(a, b, keys=("loss", "eval_loss", "eval_runtime")):
    """Whether two records give different values for one key at one step."""
    values = {(step, key): value for step, key, value in a.marks if key in keys}
    return any(values.get((step, key), value) != value for step, key, value in b.marks)


def prove_one_training(a, b):
    """Whether they share two losses of their own, or an eval's time and two losses of any kind."""
    if a.training is not b.training or disagree(a, b, ["loss"]):
        return False
    if a.tracker_id and b.tracker_id and _a_tracker_joins(a, b):
        return True
    own_keys = [key for _, key, _ in own_marks(a) & b.marks]
    equal_losses = sum(key == "loss" for _, key, _ in a.marks & b.marks)
    if "eval_runtime" in own_keys and equal_losses >= 2:
        return True
    # A tracker's losses count only together with its output_dir.
    if _names_another_folder(a, b) or _names_another_folder(b, a):
        return False
    if _is_an_unmarked_resume(a, b) or _is_an_unmarked_resume(b, a):
        return False
    # Nothing but a state ties one of Lightning's folders to the next.
    if a.kind == b.kind == "csv":
        return False
    return max(own_keys.count("loss"), own_keys.count("eval_loss")) >= 2


def _a_tracker_joins(a, b):
    """They have one id or one date, or one resumed the other with settings that no other has."""
    if (a.kind, a.tracker_id) == (b.kind, b.tracker_id) or a.launch is b.launch:
        return True
    first, second = (a.training.launches.index(record.launch) for record in (a, b))
    is_alike = a.kind == b.kind and a.launch.output_dir == b.launch.output_dir
    # A record that was deleted before it was seen whole may stop short of the resume's checkpoint.
    earlier, resume = (a, b) if first < second else (b, a)
    is_next = abs(first - second) == 1 and earlier.last_step >= resume.launch.start_step
    return is_alike and is_next and not a.training.twins


def _is_an_unmarked_resume(record, other):
    """A distant log is looked for by its first losses, and a store hides these in mid-launch."""
    launch = record.launch
    is_in_old_rows = record.kind in ("mlflow", "trackio") and launch.resume and launch.keeps_its_id
    return is_in_old_rows and not (other.lies_in_its_folder or other.tracker_id)


def _output_dir_in(record):
    """MLflow lets no parameter change, so a resume under an old id has the first launch's."""
    if record.kind != "mlflow":
        return record.launch.output_dir
    logs = (log for launch in record.training.launches for log in launch.logs)
    under_its_id = (x for x in logs if (x.kind, x.tracker_id) == (record.kind, record.tracker_id))
    return next(under_its_id).launch.output_dir


def _has_left_its_output_dir(record):
    launch = record.launch
    named = launch.disk.root / _output_dir_in(record)
    return bool(record.tracker_id) and launch.folder.path != named


def _names_another_folder(record, other):
    """The settings beside a state still have the `output_dir` of a folder that was renamed."""
    has_the_same = other.has_settings and other.launch.output_dir == _output_dir_in(record)
    return _has_left_its_output_dir(record) and not (other.kind == "state" and has_the_same)


def _shows_its_folder(record):
    """Once its checkpoints are gone, a tracker's `output_dir` may seem to have been moved."""
    if not record.tracker_id:
        return record.lies_in_its_folder
    launch = record.launch
    is_there = all(launch.disk.holds(checkpoint.record) for checkpoint in launch.checkpoints[-1:])
    return is_there and not _has_left_its_output_dir(record)


def _why_two_runs_from_one_seed(a, b, shown):
    """Their losses and settings are equal, so only the clock can tell."""
    # A tracker's launches are sorted before event files, and so are told only from one another.
    are_dated = all(record.tracker_id or record.kind == "tensorboard" for record in (a, b)) and any(
        x.tracker_id and (y.launch.number, x.kind) in shown for x, y in ((a, b), (b, a))
    )
    if are_dated and not (a.launch.resume or b.launch.resume):
        return "they began at different times"
    was_resumed = any(len(twin.launches) > 1 for twin in a.training.root.twins)
    is_a_fork = a.training.parent or b.training.parent
    return (
        "their evals took other times"
        if disagree(a, b) and not (was_resumed or is_a_fork)
        else None
    )


def why_two_trainings(a, b, disk, shown):
    """What shows that two records must not be in one run, or None if nothing does.

    `shown` holds every record that an ingest has been shown, by its key.
    """
    if a.training is b.training:
        return None
    if a.training.root is not b.training.root and a.training.root in b.training.root.twins:
        return _why_two_runs_from_one_seed(a, b, shown)
    are_in_two_folders = (
        _shows_its_folder(a)
        and _shows_its_folder(b)
        and a.launch.folder is not b.launch.folder
        and disk.holds(a)
        and disk.holds(b)
    )
    if a.training.root is b.training.root:
        # A fork's logs look like those of a resume that went back and did not repeat its losses.
        # The fork also owns whatever its parent wrote before the checkpoint.
        are_states = a.kind == b.kind == "state"
        if disagree(a, b, ["loss"]) and (are_states or are_in_two_folders):
            return "they went separate ways after a checkpoint"
        return None
    if not are_in_two_folders and any(_may_pass_for_a_resume(*x, shown) for x in ((a, b), (b, a))):
        return None
    if disagree(a, b):
        return "their values differ"
    if not a.marks & b.marks:
        is_bridged = any(_has_the_same_warmup(*x, disk, shown) for x in ((a, b), (b, a)))
        return None if is_bridged else "they have no value in common"
    # From here on, the records agree on a shared warm-up, and one of them goes no further.
    if are_in_two_folders:
        return "each lies in an output folder of its own"
    shorter, longer = sorted((a, b), key=lambda record: record.last_step)
    if _died_before_it_was_saved(shorter, longer):
        return "the job died before that state was saved, and nothing resumed from there"
    if _may_be_a_resume_with_new_settings(shorter, longer):
        return None
    if _lies_among_states_without_settings(shorter, longer, shown):
        return None
    if a.has_settings and b.has_settings:
        return "their settings differ"
    if a.kind == b.kind == "state" and a.launch.max_steps != b.launch.max_steps:
        return "their max_steps differ, and the learning rate was still rising"
    return None


def _has_the_same_warmup(warmup, later, disk, shown):
    """Whether a record of the warm-up alone may join a record that the later one belongs with."""
    return warmup.marks <= later.training.marks and any(
        other.training.root is later.training.root
        and other.marks & warmup.marks
        and not why_two_trainings(warmup, other, disk, shown)
        for other in shown.values()
    )


def _may_pass_for_a_resume(log, other, shown):
    """Until its own checkpoint or a later state is seen, a resume may seem to continue another.

    Losses that differ from those of the other training's log prove nothing then, since a GPU need
    not repeat the steps that a resume does again.
    """
    if not (log.is_log and log.launch.resume) or log.launch.resume.record.key in shown:
        return False
    if (log.has_settings and other.has_settings) or (not other.is_log and disagree(log, other)):
        return False
    return not any(x.kind == "state" and prove_one_training(log, x) for x in shown.values())


def _lies_among_states_without_settings(state, log, shown):
    """States are sorted before logs, and without the settings that only a tracker has."""
    beside = (
        x for x in shown.values() if x.kind == "state" and x.launch.folder is state.launch.folder
    )
    is_alike = any(x.training is log.training and not x.has_settings for x in beside)
    return state.kind == "state" and bool(log.tracker_id) and is_alike


def _died_before_it_was_saved(log, state):
    starts = [launch.start_step for launch in state.training.launches]
    return (
        log.ending is not None
        and state.kind == "state"
        and log.last_step < state.last_step
        and not any(0 < start <= log.last_step for start in starts)
    )


def _may_be_a_resume_with_new_settings(shorter, longer):
    """A record that a launch found in its folder may be what that launch continued."""
    begins_later = longer.kind == "state" or longer.launch.start_step > 0
    return (
        shorter.launch.folder is longer.launch.folder
        and shorter.last_step < longer.last_step
        and begins_later
        and any(shorter.key in launch.found_on_disk for launch in longer.training.launches)
    )
