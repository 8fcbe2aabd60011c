"""The base tables: what was logged, with nothing interpreted."""

from dataclasses import dataclass
from typing import Literal

SqlType = Literal["VARCHAR", "BIGINT", "DOUBLE", "BOOLEAN", "TIMESTAMP", "BLOB"]
#: The topics of the base tables and bundled marts, in the order in which `describe` lists them.
TOPICS = ("runs", "results", "curves", "health", "cost", "comparisons", "saved models", "files")


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    #: A commit retires rows by the values of these columns.
    replaced_by: tuple[str, ...]
    #: Each column's type and description, in order.
    columns: dict[str, tuple[SqlType, str]]
    #: The columns that make a row unique.
    key: tuple[str, ...] = ()
    #: The heading that `describe` lists it under.
    topic: str = ""
    #: What makes the obvious SQL on it silently wrong, a sentence or two each.
    traps: tuple[str, ...] = ()

    @property
    def owner(self) -> str | None:
        """The column that says which run or folder a row belongs to, if there is one."""
        return next((name for name in self.replaced_by[:1] if name in ("run_id", "run_dir")), None)


_RUN_ID: dict[str, tuple[SqlType, str]] = {"run_id": ("VARCHAR", "The run; see runs.")}
_ENTRY: dict[str, tuple[SqlType, str]] = {
    **_RUN_ID,
    "log_index": (
        "BIGINT",
        "Position of the entry in log_history, from 0; those that only a log holds follow, "
        "but for an eval from before training, which is below 0. Steps can repeat.",
    ),
    "step": ("BIGINT", "Optimizer step of the entry; NULL where it logged none."),
}
_EPOCH: dict[str, tuple[SqlType, str]] = {"epoch": ("DOUBLE", "Epoch of the entry, as logged.")}
_KEY: dict[str, tuple[SqlType, str]] = {
    "log_key": ("VARCHAR", "The key as logged; nested keys are joined with dots.")
}
_VALUE: dict[str, tuple[SqlType, str]] = {
    "value": ("DOUBLE", "The number as logged, NaN and Infinity included.")
}
_LOG_SOURCES = "wandb, mlflow, trackio, tensorboard, jsonl, csv, console, notebook or model_card"
_SOURCE: dict[str, tuple[SqlType, str]] = {
    "source": ("VARCHAR", f"Where it was read: state, {_LOG_SOURCES}.")
}
#: The `source` of what was read from a state file.
FROM_STATE = "state"
#: The `source` of the results that a person imported.
FROM_SHEET = "spreadsheet"

RUNS = Table(
    "runs",
    "One row per training run, with the top-level fields of its leading state file or, if it has "
    "none, what its logs tell of them.",
    ("run_id",),
    {
        "run_id": ("VARCHAR", "Identifies the run; never changes."),
        "run_name": ("VARCHAR", "Unique, readable name, taken from the path or the tracker."),
        "run_dir": ("VARCHAR", "The run's folder: a path, a URL, ARCHIVE::inner/path or stdin:."),
        "first_ingested_at": ("TIMESTAMP", "When the run was first stored (UTC)."),
        "last_modified_at": ("TIMESTAMP", "When its leading file was last written (UTC)."),
        "global_step": ("BIGINT", "Optimizer steps taken."),
        "max_steps": ("BIGINT", "Optimizer steps planned; 0 if training never began."),
        "epoch": ("DOUBLE", "Epochs trained."),
        "num_train_epochs": ("DOUBLE", "Epochs planned; NULL for a dataset with no length."),
        "best_metric": ("DOUBLE", "The value that the Trainer recorded as its best."),
        "best_model_checkpoint": (
            "VARCHAR",
            "The Trainer's best checkpoint, as it wrote the path.",
        ),
        "best_global_step": ("BIGINT", "The Trainer's best step (transformers 4.50 and later)."),
        "total_flos": (
            "DOUBLE",
            "The Trainer's estimate of operations; 0 where it could not count.",
        ),
        "train_batch_size": ("BIGINT", "Batch size of one process, without accumulation."),
        "logging_steps": ("DOUBLE", "The logging interval as set, even where it went unused."),
        "eval_steps": ("DOUBLE", "The eval interval as set, even where it went unused."),
        "save_steps": ("DOUBLE", "The save interval as set, even where it went unused."),
        "trial_name": ("VARCHAR", "Name of the hyper-parameter search trial."),
        "should_training_stop": ("BOOLEAN", "The Trainer's stop flag at the last checkpoint."),
        "train_loss": ("DOUBLE", "Mean loss over the run, from the last summary."),
        "train_runtime": (
            "DOUBLE",
            "Seconds since the last start or resume, from the last summary.",
        ),
        "train_samples_per_second": ("DOUBLE", "Speed in samples, from the last summary."),
        "train_steps_per_second": ("DOUBLE", "Speed in steps, from the last summary."),
        "log_entries": ("BIGINT", "Length of log_history."),
        "extra": ("VARCHAR", "Every other top-level field, as a JSON object."),
        "top_folder": (
            "VARCHAR",
            "The top folder under the source that the run was first found in; the source's own "
            "name if the run lay directly in it; the tracker's project if only that knows the "
            "run. It stays when the run moves.",
        ),
        "source": (
            "VARCHAR",
            f"state; or, for a run with no state file, its best log: {_LOG_SOURCES}.",
        ),
    },
    key=("run_id",),
    topic="runs",
    traps=(
        "best_metric and train_loss are the Trainer's own figures, and train_runtime covers "
        "only the last launch. Take results and hours from run_summary.",
    ),
)
TRAIN_LOGS = Table(
    "train_logs",
    "One row per train entry.",
    ("run_id",),
    {
        **_ENTRY,
        **_EPOCH,
        "loss": ("DOUBLE", "Mean train loss since the previous entry."),
        "learning_rate": ("DOUBLE", "Learning rate. One logged as lr is in train_metrics."),
        "grad_norm": ("DOUBLE", "Gradient norm of the last step, before clipping."),
        **_SOURCE,
    },
    key=("run_id", "log_index"),
    topic="curves",
    traps=(
        "The Trainer logs a loss of NaN as 0.0, which wins min(loss). run_series has it as NaN.",
        "learning_rate is the scheduled rate at that step. The rate that was set is in "
        "run_hyperparameters.",
    ),
)
TRAIN_METRICS = Table(
    "train_metrics",
    "One row per number in a train entry that has no column in train_logs.",
    ("run_id",),
    {**_ENTRY, **_EPOCH, **_KEY, **_VALUE, **_SOURCE},
    key=("run_id", "log_index", "log_key"),
    topic="curves",
    traps=("It has no loss, learning_rate or grad_norm, which are columns of train_logs.",),
)
EVALS = Table(
    "evals",
    "One row per number in an eval entry, step and epoch aside.",
    ("run_id",),
    {
        **_ENTRY,
        **_EPOCH,
        **_KEY,
        "split": ("VARCHAR", "First word of the key's prefix: eval, test, predict or another."),
        "dataset": ("VARCHAR", "Name of the eval set, where the run evaluated named sets."),
        "metric": ("VARCHAR", "The key without split and dataset."),
        **_VALUE,
        "is_post_training": (
            "BOOLEAN",
            "Logged after training ended, often with the best checkpoint's weights.",
        ),
        **_SOURCE,
    },
    key=("run_id", "log_index", "log_key"),
    topic="curves",
    traps=(
        "log_key is as logged (eval_loss), and metric is without its prefix (loss). One metric "
        "spans splits and datasets, so filter on log_key.",
        "Rows with is_post_training often score the best checkpoint again, at the last step. "
        "Leave them out of curves and final values.",
        "A step can repeat. The last value is arg_max(value, log_index).",
    ),
)
SUMMARIES = Table(
    "summaries",
    "One row per number in an end-of-training summary, those before a resume included.",
    ("run_id",),
    {**_ENTRY, **_KEY, **_VALUE, **_SOURCE},
    key=("run_id", "log_index", "log_key"),
    topic="cost",
    traps=("A resumed run can have several, each for one launch.",),
)
LOG_NOTES = Table(
    "log_notes",
    "One row per text value in an entry.",
    ("run_id",),
    {**_ENTRY, **_KEY, "text": ("VARCHAR", "The text as logged.")},
    key=("run_id", "log_index", "log_key"),
    topic="curves",
)
PARAMS = Table(
    "params",
    "One row per run, source and setting. One name can come from several sources.",
    ("run_id", "source"),
    {
        **_RUN_ID,
        "source": (
            "VARCHAR",
            "Name of the file that held the setting; trial_params; or the kind of log and what "
            "it held, such as tensorboard/args or wandb/model_config.",
        ),
        "name": ("VARCHAR", "The setting; nested names are joined with dots."),
        "value_text": ("VARCHAR", "The value as text, whatever its type."),
        "value_number": ("DOUBLE", "The value where it is a number; booleans are 0 and 1."),
    },
    key=("run_id", "source", "name"),
    topic="runs",
    traps=(
        "A join on name alone repeats a run for each source. Use run_hyperparameters or "
        "run_settings.",
    ),
)
STATE_FILES = Table(
    "state_files",
    "One row per run and state file. A snapshot that forks share is listed under each.",
    ("run_id",),
    {
        **_RUN_ID,
        "path": ("VARCHAR", "The state file."),
        "modified_at": ("TIMESTAMP", "When the file was last written (UTC)."),
        "global_step": ("BIGINT", "The step that the file was written at."),
        "is_checkpoint": ("BOOLEAN", "The file lies in a checkpoint folder."),
        "checkpoint_dir": ("VARCHAR", "That checkpoint folder."),
        "checkpoint_bytes": ("BIGINT", "Size of all files in that folder at the last scan."),
        "is_present": ("BOOLEAN", "At the last scan, the path still held this run's state."),
    },
    key=("run_id", "path"),
    topic="files",
    traps=(
        "It keeps deleted files (not is_present) and repeats shared ones. Add up disk space in "
        "checkpoints.",
    ),
)
SAVED_MODELS = Table(
    "saved_models",
    "One row per saved model that was on disk at the last scan, and run that it belongs to; or one "
    "for a model of no run. It is taken from the names and sizes of files.",
    ("run_dir",),
    {
        "run_dir": ("VARCHAR", "The run folder that it lies in, or is."),
        "path": ("VARCHAR", "The model's folder, or the link."),
        "kind": (
            "VARCHAR",
            "checkpoint; final for weights in any other folder; or link for a symbolic link into "
            "a checkpoint.",
        ),
        "run_id": ("VARCHAR", "The run that saved it; NULL if none is known to have."),
        "step": (
            "BIGINT",
            "The step of the state in the folder, or else in a checkpoint's name. A final model "
            "may hold another; see checkpoints.",
        ),
        "has_state": ("BOOLEAN", "The run's state lies in the folder."),
        "weights": (
            "VARCHAR",
            "Those that load: whole, sharded, adapter, or only the shards of fsdp or deepspeed. "
            "Else partial where a piece is missing, other for files of unknown names, or none.",
        ),
        "bytes": (
            "BIGINT",
            "Size of all files in a checkpoint. A final model's leaves out the folders beside it.",
        ),
        "optimizer_bytes": ("BIGINT", "How much of that is the optimizer's state."),
        "modified_at": ("TIMESTAMP", "When its weights, or else its files, were written (UTC)."),
        "holds_another": (
            "BOOLEAN",
            "Another run or model lies inside it, or an export such as a GGUF file; NULL if a "
            "folder inside could not be listed.",
        ),
        "base_model": ("VARCHAR", "The base that its adapter_config.json names."),
        "base_dir": (
            "VARCHAR",
            "Where that base lay on this disk, links followed, when the run folder last changed; "
            "NULL if it was not found.",
        ),
        "links_to": ("VARCHAR", "The checkpoint that a link leads into."),
    },
    key=("path", "run_id"),
    topic="saved models",
    traps=("A model that forks share has a row for each. Add up bytes in checkpoints.",),
)
LOG_TIMES = Table(
    "log_times",
    "One row per run and step that a log gives a time for, from the log that times the most.",
    ("run_id",),
    {
        **_RUN_ID,
        "step": ("BIGINT", "Optimizer step."),
        "logged_at": (
            "TIMESTAMP",
            "When its last entry was logged (UTC); NULL if only the elapsed time is known.",
        ),
        "elapsed_seconds": (
            "DOUBLE",
            "Seconds from the start of training, leaving out the pauses between launches.",
        ),
        "launch": ("BIGINT", "The launch that logged it; see launches."),
    },
    key=("run_id", "step"),
    topic="cost",
)
LAUNCHES = Table(
    "launches",
    "One row per run, start or resume of its training, and log that saw it.",
    ("run_id",),
    {
        **_RUN_ID,
        "launch": (
            "BIGINT",
            "Numbers the run's rows from 0; those of one source in order of time.",
        ),
        "source": ("VARCHAR", f"The kind of log: {_LOG_SOURCES}."),
        "path": ("VARCHAR", "The log."),
        "modified_at": ("TIMESTAMP", "When the log was last written (UTC)."),
        "is_resume": (
            "BOOLEAN",
            "Its first entry lies well into the training; NULL where only a model card tells.",
        ),
        "first_step": ("BIGINT", "The first step that it logged."),
        "last_step": ("BIGINT", "The last, even if a resume went back to before it."),
        "started_at": ("TIMESTAMP", "When it began (UTC); NULL if the log has no dates."),
        "seconds": ("DOUBLE", "From its start to its last entry, evals after training aside."),
        "end_reason": (
            "VARCHAR",
            "How console output or a tracker says that it died: out_of_memory, time_limit, "
            "preempted, nccl, interrupted, `exception: ` and the exception's last line, or "
            "`died: ` and the signal or exit code.",
        ),
        "place_in_log": ("BIGINT", "Numbers the trainings of one log from 0, whatever their runs."),
        "status": (
            "VARCHAR",
            "running, finished, failed or killed, where a tracker says so; else NULL. MLflow "
            "says finished of a job that crashed, too.",
        ),
        "reached_the_end": ("BOOLEAN", "The log shows that training came to its end."),
        "is_the_trainers": (
            "BOOLEAN",
            "The Trainer wrote it. Another program's log need not show its end.",
        ),
        "tracker_id": ("VARCHAR", "The run's id in W&B, MLflow or Trackio."),
        "tracker_name": ("VARCHAR", "Its name there."),
        "tracker_project": ("VARCHAR", "Its project or experiment there."),
        "saved_into": (
            "VARCHAR",
            "The folder that a tracker's output_dir means; a guess where it holds nothing stored.",
        ),
        "paused_seconds": (
            "DOUBLE",
            "The part of seconds that was a pause, where a tracker's run of another program than "
            "the Trainer was resumed. It is left out of the hours.",
        ),
        "doubtful_seconds": (
            "DOUBLE",
            "The silences in it, or just before it, that only their length tells to be a pause or "
            "work.",
        ),
    },
    key=("run_id", "launch"),
    topic="cost",
    traps=(
        "One launch has a row for each log that saw it. Take hours and resumes from run_summary.",
    ),
)
LOG_FILES = Table(
    "log_files",
    "One row per log and run that it holds, or one for a log that holds none.",
    ("path",),
    {
        "path": ("VARCHAR", "The file."),
        "kind": (
            "VARCHAR",
            f"log_history, results, {_LOG_SOURCES}.",
        ),
        "run_id": ("VARCHAR", "The run that it belongs to; NULL if none."),
        "status": (
            "VARCHAR",
            "attached to a run that has a state or a better log, own_run, empty, ambiguous, "
            "unreadable or unsupported.",
        ),
        "detail": ("VARCHAR", "Why it belongs to no run, or what of it was left out."),
        "is_present": ("BOOLEAN", "At the last scan, the path still held this log."),
        "nested_id": ("VARCHAR", "For a tracker's run that is nested in another, its id there."),
        "parent_id": ("VARCHAR", "The tracker's id of the run that it is nested in."),
    },
    key=("path", "run_id"),
    topic="files",
)
#: The columns of `results` that say what was measured, and how. Scores that differ in one of them
#: never replace each other.
WAY_OF_MEASURING = ("log_key", "shots", "sample_limit", "harness", "eval_setup", "task_set")
RESULTS = Table(
    "results",
    "One row per score that a saved model got after training, as on a benchmark. A score that "
    "several files repeat is listed under one of them.",
    ("path",),
    {
        "path": ("VARCHAR", "The file of results, or the spreadsheet."),
        "run_id": ("VARCHAR", "The run that saved the model; NULL unless status is attached."),
        "step": ("BIGINT", "The model's step; NULL for a final model, or where it is not known."),
        "log_key": (
            "VARCHAR",
            "The task and the metric, then the filter if there is one: hellaswag_acc. In a file "
            "with no tasks, the key as it stands.",
        ),
        **_VALUE,
        "std_error": ("DOUBLE", "The value's standard error, where the file gives one."),
        "task": ("VARCHAR", "The benchmark, or a group of them; NULL where the file names none."),
        "metric": ("VARCHAR", "What was measured, such as acc or exact_match."),
        "filter": ("VARCHAR", "How answers were extracted, such as strict-match; NULL for none."),
        "shots": ("BIGINT", "How many examples each prompt held; NULL if the file does not say."),
        "sample_limit": (
            "DOUBLE",
            "For a partial test, the number or share of questions that it was cut to; else NULL.",
        ),
        "higher_is_better": ("BOOLEAN", "The metric's direction, where the file gives it."),
        "task_group": ("VARCHAR", "The group whose score includes this task's, such as mmlu."),
        "harness": ("VARCHAR", "The program that measured it, where that is known."),
        "eval_setup": (
            "VARCHAR",
            "How the model was run, unless plainly: quantised, as in 4bit; with a chat template, "
            "chat; or both, 4bit+chat.",
        ),
        "task_set": (
            "VARCHAR",
            "For a group's total, how many tasks it covers and a digest of their names: "
            "57tasks-1a2b3c.",
        ),
        "model": (
            "VARCHAR",
            "The model as the file names it: a path, a hub id or a run's name. A login in the path "
            "may be a pseudonym.",
        ),
        "base_model": ("VARCHAR", "For an adapter, the base that the file names."),
        "model_dir": ("VARCHAR", "The folder of the saved model that it is attached to, if known."),
        "status": (
            "VARCHAR",
            "attached to a run; hub for a model from the hub, which may be the base of runs; "
            "unmatched or ambiguous, where no saved model or several fit; or forgotten, where "
            "its run is.",
        ),
        "evaluated_at": (
            "TIMESTAMP",
            "When it was measured, or else its file written or its spreadsheet imported (UTC).",
        ),
        "source": ("VARCHAR", "lm_eval, lighteval, results_json or spreadsheet."),
        "is_present": (
            "BOOLEAN",
            "At the last scan, the file still held this score; NULL for a spreadsheet.",
        ),
        "detail": ("VARCHAR", "Why it is not attached."),
    },
    key=("path", "model", "step", *WAY_OF_MEASURING, "evaluated_at"),
    topic="results",
    traps=(
        "One log_key can have been measured with different shots, sample_limit, harness, "
        "eval_setup or task_set, and more than once. Such values must not be ranked together.",
    ),
)
LABELS = Table(
    "labels",
    "One row per run and label that a person gave it.",
    ("run_id",),
    {
        **_RUN_ID,
        "name": ("VARCHAR", "The label. project, note, metric, exclude and keep have a meaning."),
        "value_text": ("VARCHAR", "The value as text, whatever its type."),
        "value_number": ("DOUBLE", "The value where it is a number; booleans are 0 and 1."),
    },
    key=("run_id", "name"),
    topic="runs",
    traps=(
        "An inner join drops the runs that lack the label. Left join, with the name in the on "
        "clause.",
    ),
)
REJECTS = Table(
    "rejects",
    "One row per file that was refused, until it is mended or gone.",
    ("path",),
    {
        "path": ("VARCHAR", "The file."),
        "reason": (
            "VARCHAR",
            "empty, lfs_pointer, truncated, invalid_json, not_a_trainer_state, too_large, "
            "unreadable or unsupported.",
        ),
        "detail": ("VARCHAR", "What is wrong, and what to do about it."),
    },
    key=("path",),
    topic="files",
)

LOG_TABLES = (TRAIN_LOGS, TRAIN_METRICS, EVALS, SUMMARIES, LOG_NOTES)
#: The tables that only logs other than the state fill.
CLOCK_TABLES = (LOG_TIMES, LAUNCHES)
#: The tables that hold what was read of a run's files.
INGESTED_TABLES = (RUNS, *LOG_TABLES, *CLOCK_TABLES, PARAMS, STATE_FILES)
RUN_TABLES = (*INGESTED_TABLES, LABELS)
BASE_TABLES = {
    table.name: table for table in (*RUN_TABLES, RESULTS, SAVED_MODELS, LOG_FILES, REJECTS)
}
