"""The rows of `runs` and `state_files`."""

import json
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from warehouse.ingest.flatten import last_summary
from warehouse.ingest.record import Run
from warehouse.parse.log import as_number
from warehouse.parse.state import State, as_whole_number
from warehouse.tables import RUNS

#: What the Trainer writes for the epochs of a dataset with no length, as a double.
_ENDLESS = float(2**63 - 1)
_ENCODER = json.JSONEncoder(sort_keys=True, ensure_ascii=False, allow_nan=False)
_READERS: dict[str, Callable[[Any], Any]] = {
    "BIGINT": as_whole_number,
    "DOUBLE": as_number,
    "VARCHAR": lambda value: value if isinstance(value, str) else None,
}
_FROM_FIELDS = (
    "global_step",
    "max_steps",
    "epoch",
    "num_train_epochs",
    "best_metric",
    "best_model_checkpoint",
    "best_global_step",
    "total_flos",
    "train_batch_size",
    "logging_steps",
    "eval_steps",
    "save_steps",
    "trial_name",
)
_FROM_SUMMARY = (
    "train_loss",
    "train_runtime",
    "train_samples_per_second",
    "train_steps_per_second",
)


def run_row(run: Run, run_dir: str, state: State) -> dict[str, Any]:
    """Every column but `run_name` and `first_ingested_at`, which only the coordinator knows."""
    extra = dict(state.fields)
    row: dict[str, Any] = {}
    for name in _FROM_FIELDS:
        row[name] = _READERS[RUNS.columns[name][0]](extra.get(name))
        # A value of the wrong type for its column stays in `extra`.
        if row[name] is not None or extra.get(name) is None:
            extra.pop(name, None)
    if row["num_train_epochs"] == _ENDLESS:
        row["num_train_epochs"] = None
    summary = last_summary(state.log)
    return {
        **row,
        **{name: summary.get(name) for name in _FROM_SUMMARY},
        "run_id": run.run_id,
        "run_dir": run_dir,
        "last_modified_at": _utc(run.leader.modified_at),
        "should_training_stop": _stop_flag(state.fields),
        "log_entries": state.entries,
        "extra": _strict_json(extra),
    }


def state_file_rows(run: Run) -> list[tuple[Any, ...]]:
    return [
        (
            run.run_id,
            snapshot.path,
            _utc(snapshot.modified_at),
            snapshot.history.global_step,
            (checkpoint_dir := snapshot.checkpoint_dir) is not None,
            checkpoint_dir,
            snapshot.checkpoint_bytes,
            snapshot.is_present,
        )
        for snapshot in run.snapshots
    ]


def _stop_flag(fields: dict[str, Any]) -> bool | None:
    match fields.get("stateful_callbacks"):
        case {"TrainerControl": {"args": {"should_training_stop": bool(flag)}}}:
            return flag
    return None


def _strict_json(value: Any) -> str:
    """With non-finite numbers as strings, since not every reader of JSON takes them bare."""
    try:
        return _ENCODER.encode(value)
    except ValueError:
        return _ENCODER.encode(json.loads(json.dumps(value), parse_constant=str))


def _utc(seconds: float | None) -> datetime | None:
    try:
        return None if seconds is None else datetime(1970, 1, 1) + timedelta(seconds=seconds)
    except (OverflowError, ValueError):
        return None
