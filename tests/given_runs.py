"""Runs given as bare series, for testing the models on rows whose answers are known."""

import json
import os
import random
from dataclasses import dataclass, field, replace
from itertools import accumulate

from helpers import write_file, write_state

from benchmarks.event_files import trainer_events
from warehouse import Warehouse

NAN = float("nan")
INF = float("inf")


@dataclass(frozen=True)
class Run:
    log: list
    #: Top-level fields of the state. Unless they say otherwise, the run is complete.
    state: dict = field(default_factory=dict)
    args: dict = field(default_factory=dict)
    checkpoints: tuple = ()
    results: dict = field(default_factory=dict)
    #: The content of other logs in its folder, by name. They are ingested by name too.
    logs: dict = field(default_factory=dict)
    #: It has a final model, saved this many seconds after its last file.
    model_after_seconds: float | None = None
    #: The model's config.json.
    config: dict = field(default_factory=dict)
    #: When its checkpoints were written, in seconds since 1970, by step.
    saved_at: dict = field(default_factory=dict)


def entries(every, series):
    rows = zip(*series.values(), strict=True)
    return [
        {"step": every * n, **dict(zip(series, row, strict=True))} for n, row in enumerate(rows, 1)
    ]


def train(loss, every=10, **series):
    return entries(every, {"loss": loss, "learning_rate": [1e-4] * len(loss), **series})


def evals(every=100, **series):
    return entries(every, {f"eval_{name}": values for name, values in series.items()})


def summary(step, seconds, **numbers):
    return [{"step": step, "train_runtime": seconds, "total_flos": 1.0, **numbers}]


def run(*parts, args=None, checkpoints=(), config=None, **state):
    """Entries of one step keep the order of the parts that they come from."""
    log = sorted((entry for part in parts for entry in part), key=lambda entry: entry["step"])
    return Run(log, state, args or {}, checkpoints, config=config or {})


def language_model(vocabulary):
    return {"architectures": ["LlamaForCausalLM"], "vocab_size": vocabulary}


def classifier(classes):
    """As transformers saves it, with no labels where there are two."""
    labels = {"id2label": {str(n): f"LABEL_{n}" for n in range(classes)}} if classes != 2 else {}
    return {"architectures": ["BertForSequenceClassification"], "vocab_size": 30522, **labels}


def timed(given, seconds):
    """The run with an event file, by which each of its entries took so many seconds."""
    log = [e | {"seconds": at} for e, at in zip(given.log, accumulate(seconds), strict=True)]
    return replace(given, logs={"events.out.tfevents.1.host": trainer_events(log)})


def line(first, last, points):
    return [first + (last - first) * n / (points - 1) for n in range(points)]


def noisy(values, spread, seed=0):
    draw = random.Random(seed)
    return [value + draw.gauss(0, spread) for value in values]


def write_run(folder, given):
    last_step = max((entry.get("step") or 0 for entry in given.log), default=0)
    state = {"global_step": last_step, "max_steps": last_step, **given.state}
    write_state(folder, given.log, **state)
    if given.args:
        write_file(folder / "training_args.json", json.dumps(given.args))
    if given.config:
        write_file(folder / "config.json", json.dumps(given.config))
    if given.results:
        write_file(folder / "all_results.json", json.dumps(given.results))
    for name, content in given.logs.items():
        write_file(folder / name, content)
    for step in given.checkpoints:
        so_far = [entry for entry in given.log if entry["step"] <= step]
        saved = write_state(folder / f"checkpoint-{step}", so_far, **state | {"global_step": step})
        if step in given.saved_at:
            os.utime(saved, (given.saved_at[step],) * 2)
    if given.model_after_seconds is not None:
        model = write_file(folder / "model.safetensors", "weights")
        os.utime(model, (model.stat().st_mtime + given.model_after_seconds,) * 2)


def build(folder, runs, settings=""):
    """A warehouse in which each run has the name that it is given under."""
    for name, given in runs.items():
        write_run(folder / "archive" / name, given)
    warehouse = Warehouse(folder / "runs.warehouse")
    named = [folder / "archive" / name / log for name in runs for log in runs[name].logs]
    warehouse.ingest([folder / "archive", *named], build=not settings)
    if settings:
        write_file(warehouse.path / "warehouse.toml", settings)
        warehouse.build()
    return warehouse


def rows(warehouse, columns, table, name):
    query = f"select {columns} from {table} where run_name = $name order by all"
    return warehouse.sql(query, params={"name": name}).rows()


def answer(warehouse, query, columns, **params):
    return warehouse.query(query, params=params).select(columns.split()).rows()


def rounded(table, digits=4):
    """Floats to `digits`, and NaN as text, so that whole results compare with ==."""
    return [tuple(_rounded(value, digits) for value in row) for row in table]


def _rounded(value, digits):
    if not isinstance(value, float):
        return value
    return "nan" if value != value else round(value, digits)
