"""A team's small archive, with round numbers, so that any answer can be worked out by hand.

Run             GPUs  Hours  Month
intent/slow-1   1     2      March
intent/slow-2   1     2      March
intent/fast-1   2     4      March  Its last eval is worse than its best.
intent/fast-2   2     4      April
intent/leaked   1     1      April  It is excluded.
intent/nan      4     4      April  Its loss is NaN from step 300.
intent/running  1     3      April  It has three checkpoints an hour apart, and no summary.
intent/z-copy                       It is a copy of fast-2.
chat/rank-8     8     10     April
chat/rank-64    8     20     May
misc/state      ?     5      May    It saved no arguments.
misc/untimed    ?     ?      May    It saved neither arguments nor a summary.
"""

import json
import os
import shutil
from datetime import datetime

from given_runs import NAN, evals, run, summary, train, write_run
from helpers import write_file

from warehouse import Warehouse

HOUR = 3600
LOSSES = [4, 3, 2, 1]


def arguments(rate, gpus, seed=1, **more):
    layout = {"_n_gpu": 1, "distributed_state": {"num_processes": gpus}}
    batch = {"per_device_train_batch_size": 8, "gradient_accumulation_steps": 2}
    return {
        "learning_rate": rate,
        "seed": seed,
        "bf16": True,
        "fp16": False,
        **layout,
        **batch,
        **more,
    }


def classifier(accuracy, hours, args, **more):
    scores = evals(accuracy=accuracy, **more)
    return run(train(LOSSES, every=100), scores, summary(400, hours * HOUR), args=args)


def chat(eval_loss, hours, **more):
    log = train(LOSSES, every=100), evals(200, loss=eval_loss), summary(400, hours * HOUR)
    return run(*log, args=arguments(2e-4, 8, **more))


RUNS = {
    "intent/slow-1": ("03-02", classifier([0.5, 0.6, 0.7, 0.78], 2, arguments(1e-5, 1))),
    "intent/slow-2": ("03-03", classifier([0.6, 0.7, 0.76, 0.82], 2, arguments(1e-5, 1, 2))),
    "intent/fast-1": (
        "03-04",
        classifier([0.7, 0.9, 0.85, 0.81], 4, arguments(1e-4, 2), recall=[0.5, 0.6, 0.7, 0.8]),
    ),
    "intent/fast-2": ("04-01", classifier([0.6, 0.7, 0.8, 0.86], 4, arguments(1e-4, 2, 2))),
    "intent/leaked": ("04-02", classifier([0.6, 0.75, 0.9, 0.99], 1, arguments(1e-4, 1, 3))),
    "intent/nan": (
        "04-03",
        run(
            train([5, 4, NAN, NAN], every=100),
            summary(400, 4 * HOUR),
            args=arguments(1e-2, 4, bf16=False, fp16=True),
        ),
    ),
    "intent/running": (
        "04-04",
        run(
            train([6, 5, 4], every=100),
            evals(accuracy=[0.4, 0.5, 0.6]),
            args=arguments(1e-5, 1, 3),
            checkpoints=(100, 200, 300),
            max_steps=400,
        ),
    ),
    "chat/rank-8": ("04-05", chat([2.5, 2.0], 10)),
    "chat/rank-64": ("05-01", chat([2.2, 1.6], 20, neftune_noise_alpha=5)),
    "misc/state": ("05-02", run(train([8, 6, 4, 2], every=100), summary(400, 5 * HOUR))),
    "misc/untimed": ("05-03", run(train([9, 7, 5, 3], every=100))),
}


def date(path, day, hours=0):
    at = datetime.fromisoformat(f"2026-{day}T00:00+00:00").timestamp() + hours * HOUR
    os.utime(path, (at, at))


def build_team(folder):
    archive = folder / "archive"
    for name, (day, given) in RUNS.items():
        write_run(archive / name, given)
        date(archive / name / "trainer_state.json", day, 4)
        for step in given.checkpoints:
            date(archive / name / f"checkpoint-{step}" / "trainer_state.json", day, step / 100)
    for rank in (8, 64):
        adapter = {"peft_type": "LORA", "r": rank, "base_model_name_or_path": "org/base-7b"}
        write_file(archive / f"chat/rank-{rank}/adapter_config.json", json.dumps(adapter))
    shutil.copytree(archive / "intent/fast-2", archive / "intent/z-copy")
    warehouse = Warehouse(folder / "runs.warehouse")
    warehouse.ingest(archive, build=False)
    labels = "run_name,exclude,team\nintent/leaked,true,\n"
    labels += "chat/rank-8,,dialogue\nchat/rank-64,,dialogue\n"
    warehouse.label(from_file=write_file(folder / "labels.csv", labels))
    return warehouse
