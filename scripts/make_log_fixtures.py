"""Train a tiny model with the real Trainer, end it in three ways, and keep what it left behind.

python scripts/make_log_fixtures.py tests/data/trainer-logs

It needs torch, transformers, accelerate and tensorboard, which the project itself does not.
"""

import argparse
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

STEPS, LOGGING_STEPS, SAVE_STEPS = 80, 5, 20
PAUSE_SECONDS = 20
# Made up, in the form of a Hub token. No table may hold it.
TOKEN = "hf_" + "madeUpForTests0" * 2
KEPT = re.compile(r"trainer_state\.json|events\.out\.tfevents\..*|job-\d\.out")
_PYTHON_FILE = re.compile(rb'File "[^"]*/')


@dataclass(frozen=True)
class Job:
    seed: int
    #: "kill" or "raise", and the step after which that happens.
    ending: str | None = None
    ending_step: int | None = None
    resumes: bool = False
    #: Under Slurm, Python holds back what it prints, unless it is told not to.
    is_buffered: bool = False


STORIES = {
    "resumed": [Job(1, "kill", 57), Job(1, resumes=True)],
    "never-saved": [Job(2, "kill", 17)],
    "exception": [Job(3, "raise", 53, is_buffered=True)],
}


def train(job: Job) -> None:
    import torch
    from transformers import (
        BertConfig,
        BertForSequenceClassification,
        Trainer,
        TrainerCallback,
        TrainingArguments,
        set_seed,
    )

    class Ending(TrainerCallback):
        def on_step_end(self, args, state, control, **kwargs):
            if state.global_step != job.ending_step:
                return
            if job.ending == "raise":
                raise ValueError(f"could not fetch shard 7 with token {TOKEN}")
            os.kill(os.getpid(), signal.SIGKILL)

    def examples(count: int) -> list[dict]:
        tokens = torch.randint(0, 8, (count, 6))
        return [{"input_ids": row, "labels": int(row[0] >= 4)} for row in tokens]

    socket.gethostname = lambda: "host"
    set_seed(job.seed)
    config = BertConfig(
        vocab_size=8,
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
    )
    arguments = TrainingArguments(
        "out",
        num_train_epochs=2,
        learning_rate=5e-3,
        logging_steps=LOGGING_STEPS,
        save_steps=SAVE_STEPS,
        eval_strategy="steps",
        eval_steps=SAVE_STEPS,
        report_to="tensorboard",
        hub_token=TOKEN,
        seed=job.seed,
        dataloader_pin_memory=False,
        # A resume then sees other batches, so that its losses differ from the abandoned ones.
        ignore_data_skip=True,
    )
    trainer = Trainer(
        BertForSequenceClassification(config),
        arguments,
        train_dataset=examples(4 * STEPS),
        eval_dataset=examples(32),
        callbacks=[Ending()],
    )
    if job.resumes:
        trainer.train_dataset.reverse()
    trainer.train(resume_from_checkpoint=job.resumes)
    trainer.evaluate()


def record(folder: Path, jobs: list[Job]) -> None:
    folder.mkdir(parents=True)
    for number, job in enumerate(jobs, 1):
        time.sleep(PAUSE_SECONDS if job.resumes else 0)
        command = [sys.executable, Path(__file__).resolve(), "--job", json.dumps(asdict(job))]
        printed = subprocess.run(
            command,
            cwd=folder,
            env=os.environ | {"PYTHONUNBUFFERED": "" if job.is_buffered else "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ).stdout
        (folder / f"job-{number}.out").write_bytes(_PYTHON_FILE.sub(b'File "', printed))
    for file in list(folder.rglob("*")):
        if file.is_file() and not KEPT.fullmatch(file.name):
            file.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--job", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        train(Job(**json.loads(options.job)))
        return
    for name, jobs in STORIES.items():
        shutil.rmtree(options.folder / name, ignore_errors=True)
        record(options.folder / name, jobs)


if __name__ == "__main__":
    main()
