"""Account for every scalar that TensorBoard's own reader finds in the ingested event files.

python scripts/check_events.py WAREHOUSE

It needs `tensorboard` and `duckdb`, and imports nothing of this project. The event files must be
local and unpacked. It exits 1 if a scalar is neither stored nor left out for a documented reason.
"""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
from tensorboard.util.tensor_util import make_ndarray

_STORED = """
    select run_id, step, name, value, source from (
        unpivot (select run_id, step, source, loss, grad_norm, learning_rate, epoch from train_logs)
        on loss, grad_norm, learning_rate, epoch
    )
    union all select run_id, step, log_key, value, source from evals
    union all select run_id, step, 'epoch', epoch, source from evals
    union all select run_id, step, log_key, value, source from train_metrics
    union all select run_id, step, 'epoch', epoch, source from train_metrics
    union all select run_id, step, log_key, value, source from summaries
"""
_FILES = """
    select path, list(run_id), bool_or(status = 'ambiguous') from log_files
    where kind = 'tensorboard' group by path
"""
# A resume abandons what earlier launches logged from its own first step on.
_ABANDONED = """
    select earlier.path, min(later.first_step)
    from launches as earlier inner join launches as later using (run_id, source)
    where later.launch > earlier.launch and later.is_resume
    group by earlier.path
"""
#: Words that say where a scalar was measured, or that spell one thing in two ways.
_FILLER = r"train(ing)?|eval(uation)?|val(id(ation)?)?|test|epoch_|_step$|learning.?rate|^lr(-\w+)?"
UNEXPLAINED = "NOT ACCOUNTED FOR"


class Scalar(NamedTuple):
    tag: str
    step: int
    value: float


def scalars_in(path: str) -> Iterator[Scalar]:
    plugins: dict[str, str] = {}
    for event in EventFileLoader(path).Load():
        for value in event.summary.value:
            if plugins.setdefault(value.tag, value.metadata.plugin_data.plugin_name) == "scalars":
                yield Scalar(value.tag, event.step, make_ndarray(value.tensor).item())


def fingerprint(step: int, name: str, value: float) -> tuple[int, str, str]:
    """The same for a tag and for the key that it is stored under, at float32's precision."""
    return step, re.sub(rf"{_FILLER}|[\W_]", "", name.lower()), str(np.float32(value))


def why_left_out(scalar: Scalar, *, is_ambiguous: bool, abandoned_from: float) -> str:
    if is_ambiguous:
        return "left out: the file is ambiguous"
    if scalar.tag == "hp_metric" and scalar.value == -1:
        return "left out: Lightning's placeholder hp_metric"
    if scalar.tag.endswith("_vs_iterations"):
        return "left out: Keras's twin of an epoch's value"
    return "left out: a resume abandoned it" if scalar.step >= abandoned_from else UNEXPLAINED


def main(warehouse: str) -> int:
    database = duckdb.connect(Path(warehouse, "warehouse.duckdb"), read_only=True)
    stored: dict[str, dict[tuple[int, str, str], str]] = defaultdict(dict)
    for run_id, step, name, value, source in database.sql(_STORED).fetchall():
        if value is not None:
            stored[run_id][fingerprint(step, name, value)] = source
    abandoned = dict(database.sql(_ABANDONED).fetchall())
    fates: Counter[str] = Counter()
    unexplained: Counter[tuple[str, str]] = Counter()
    files = database.sql(_FILES).fetchall()
    for path, run_ids, is_ambiguous in files:
        for scalar in scalars_in(path):
            key = fingerprint(scalar.step, scalar.tag, scalar.value)
            sources = {stored[run_id].get(key) for run_id in run_ids} - {None}
            if sources:
                fate = "equal to a state's value" if "state" in sources else "stored"
            else:
                abandoned_from = abandoned.get(path, np.inf)
                fate = why_left_out(
                    scalar, is_ambiguous=is_ambiguous, abandoned_from=abandoned_from
                )
            fates[fate] += 1
            unexplained[path, scalar.tag] += fate == UNEXPLAINED
    print(f"{fates.total():,} scalars in {len(files):,} files")
    for fate, count in fates.most_common():
        print(f"{count:>10,}  {fate}")
    for (path, tag), count in (+unexplained).most_common(20):
        print(f"{count:>10,}  {tag} in {path}")
    return bool(fates[UNEXPLAINED] or not fates)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
