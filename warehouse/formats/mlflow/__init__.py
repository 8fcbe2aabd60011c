"""MLflow's two stores: the folders of `mlruns`, and a SQLite database."""

import re
from collections.abc import Sequence
from typing import Any

from warehouse.formats.database import Database
from warehouse.formats.format import Format, on_first_use
from warehouse.formats.mlflow.names import EXPERIMENT, METRICS, PARAMS, PARENT, RUN, RUN_NAME
from warehouse.parse.launch import Launch
from warehouse.parse.parsed_log import ParsedLog
from warehouse.parse.tracked import nesting_of, tracked_launches

_SOURCE = "mlflow"
_NOT_IN_A_KEY = re.compile(r"[^0-9A-Za-z_\-. :/]")


def _as_the_trainer_writes(key: str) -> str:
    """MLflow refuses most punctuation, so the Trainer writes `ndcg@10` as `ndcg_10`."""
    return _NOT_IN_A_KEY.sub("_", key)


def _keys_of(names: Sequence[str]) -> list[str | None]:
    """The Trainer's keys are unchanged. A metric called `step` must not pass for the entry's."""
    return ["step_" if name == "step" else name for name in names]


def _launches(parsed: ParsedLog, _path: str) -> list[Launch]:
    return tracked_launches(parsed, _SOURCE, keys_of=_keys_of, resumes_in_place=True)


def _explain(parsed: ParsedLog, launches: Sequence[Launch]) -> str | None:
    if launches:
        return None
    return "The run has logged no metric." if parsed.notes else "The run was deleted in MLflow."


def _store(name: str, **traits: Any) -> Format:
    return Format(
        name=name,
        kind=_SOURCE,
        source=_SOURCE,
        trust=86,
        spelling=_as_the_trainer_writes,
        launches=_launches,
        explain=_explain,
        nesting=nesting_of,
        setting_sources=(_SOURCE,),
        **traits,
    )


MLFLOW_FILES = _store(
    "mlflow-files",
    has_name=lambda name: name == RUN,
    own_folder=re.compile(r"[0-9a-f]{32}"),
    # A deleted experiment is moved there, with its runs.
    is_in_place=lambda place: "/.trash/" not in place.folder.replace("::", "/"),
    companions=(EXPERIMENT, METRICS + "*", PARAMS, RUN_NAME, PARENT),
    read_files=on_first_use("mlflow.file_store:read"),
    depth_below_working_dir=3,
)

MLFLOW_DATABASE = _store(
    "mlflow",
    database=Database(
        tables={
            "experiments": {"experiment_id", "name", "lifecycle_stage"},
            "runs": {"run_uuid", "name", "status", "start_time", "lifecycle_stage"},
            "metrics": {"run_uuid", "key", "value", "timestamp"},
            "params": {"run_uuid", "key", "value"},
            "tags": {"run_uuid", "key", "value"},
        },
        list_runs=on_first_use("mlflow.sql_store:list_runs"),
        read_run=on_first_use("mlflow.sql_store:read_run"),
    ),
)
