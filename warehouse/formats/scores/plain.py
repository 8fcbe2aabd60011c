"""A `*_results.json` as `Trainer.save_metrics` writes it: one object of numbers."""

import re
from collections.abc import Iterator
from typing import Any

from warehouse.parse.scores import (
    STDERR,
    Evaluation,
    Score,
    as_positive,
    as_score,
    as_std_error,
    names_a_score,
)

_SPLIT = re.compile(r"^(eval|test|predict)_")


def evaluation_of(document: dict[str, Any]) -> Evaluation:
    values = dict(_flattened(document))
    scores = [
        Score(key, number, as_std_error(values.get(key + STDERR)), metric=_SPLIT.sub("", key))
        for key, value in values.items()
        if (number := as_score(value)) is not None and names_a_score(key)
    ]
    runtimes = (as_positive(value) for key, value in values.items() if key.endswith("runtime"))
    return Evaluation("results_json", scores, runtime=next(filter(None, runtimes), None))


def _flattened(document: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Scores may be sorted into one level of objects. Anything deeper is detail."""
    for key, value in document.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", number) for inner, number in value.items())
        else:
            yield key, value
