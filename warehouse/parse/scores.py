"""The scores that one file gives a saved model, and how a parsed log holds them."""

import json
import math
import re
import zlib
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from warehouse.parse.entries import as_number
from warehouse.parse.limits import MAX_KEY_LENGTH, check_limit
from warehouse.parse.parsed_log import LogBuilder, ParsedLog

MAX_SCORES = 50_000
MAX_MODEL_LENGTH = 4096
#: What follows a score's key in the key of its standard error.
STDERR = "_stderr"
_NOTE = "evaluation"
#: Timings, counts, memory, and what tells of the training and not of the model.
_NO_SCORE = re.compile(
    r"train_.*|total_flos|learning_rate|lr|batch_size|grad_norm"
    r"|(.*[_./])?(epoch|steps?|seed|runtime|time|timestamp|seconds|per_second|samples|examples)"
    r"|(.*[_./])?(num|n)_[a-z_]+|.*_mem_[cg]pu(_\w+)?|.*_stderr.*"
)


class Score(NamedTuple):
    """The columns of `results` say what each field means."""

    log_key: str
    value: float
    std_error: float | None = None
    task: str | None = None
    metric: str | None = None
    filter: str | None = None
    shots: int | None = None
    sample_limit: float | None = None
    higher_is_better: bool | None = None
    task_group: str | None = None
    harness: str | None = None
    eval_setup: str | None = None
    task_set: str | None = None


class Evaluation(NamedTuple):
    source: str
    scores: Sequence[Score]
    model: str | None = None
    base_model: str | None = None
    #: The file has the commit that the model was fetched at, so `model` is no folder.
    is_from_hub: bool = False
    #: When it began, in seconds since 1970.
    started_at: float | None = None
    #: How many seconds it took, where the file gives that and no date.
    runtime: float | None = None

    @property
    def could_recur(self) -> bool:
        """Another evaluation could write the very same. Otherwise an equal file is a copy."""
        return not (self.model or self.started_at or self.runtime)


def score_key(task: str | None, metric: str | None, answer_filter: str | None = None) -> str:
    return "_".join(filter(None, (task, metric, answer_filter)))


def task_set_of(tasks: Collection[str]) -> str | None:
    """What tells the totals of one group apart when they cover different tasks."""
    digest = zlib.crc32(json.dumps(sorted(tasks)).encode()) >> 8
    return f"{len(tasks)}tasks-{digest:06x}" if tasks else None


def names_a_score(key: str) -> bool:
    return not _NO_SCORE.fullmatch(key[:MAX_KEY_LENGTH])


def as_score(value: Any) -> float | None:
    return None if isinstance(value, bool) else as_number(value)


def as_positive(value: Any) -> float | None:
    """A finite number above 0, as a limit or a date is."""
    number = as_score(value)
    return number if number is not None and 0 < number < math.inf else None


def as_std_error(value: Any) -> float | None:
    """Harnesses write "N/A" or NaN for an error that they did not compute."""
    return 0.0 if as_score(value) == 0 else as_positive(value)


def note_evaluation(builder: LogBuilder, evaluation: Evaluation) -> None:
    check_limit(len(evaluation.scores), MAX_SCORES, "scores")
    for score in evaluation.scores:
        longest = max(len(score.log_key), len(score.task_group or ""))
        check_limit(longest, MAX_KEY_LENGTH, "characters in a key")
    for name in (evaluation.model, evaluation.base_model):
        check_limit(len(name or ""), MAX_MODEL_LENGTH, "characters in a model's name")
    builder.note(_NOTE, evaluation)
    # A file is seen to have been written over when its rows differ, whatever its notes say.
    builder.add({"checksum": zlib.crc32(json.dumps(evaluation).encode())})


def evaluation_in(parsed: ParsedLog) -> Evaluation:
    [note] = parsed.notes_of(_NOTE)
    source, scores, *others = note.content
    return Evaluation(source, [Score(*score) for score in scores], *others)
