"""Train tiny models with the Trainer and PEFT, delete all that is reclaimable, and use the rest.

python scripts/check_deletion.py [--warehouse PATH/TO/warehouse]

It needs torch, transformers, accelerate and peft, which the project itself does not. Every model
that `best-checkpoint` names must load, and must score what the warehouse says that it does.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import torch
from peft import LoraConfig, PeftConfig, PeftModel, get_peft_model
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    EarlyStoppingCallback,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    logging,
    set_seed,
)

STEPS, EVERY, VOCABULARY = 100, 20, 30


def examples(count: int, seed: int) -> list[dict]:
    tokens = torch.randint(VOCABULARY, (count, 8), generator=torch.Generator().manual_seed(seed))
    return [{"input_ids": row, "labels": int(row[0] + row[1] > VOCABULARY)} for row in tokens]


# So few training examples are soon overfitted, which puts the best checkpoint before the last.
TRAIN, EVAL = examples(64, 1), examples(128, 2)


class Killed(Exception):
    pass


class KillAt(TrainerCallback):
    def __init__(self, step: int) -> None:
        self.step = step

    def on_step_end(self, args, state, control, **_):
        if state.global_step == self.step:
            raise Killed


def new_model(seed: int) -> BertForSequenceClassification:
    set_seed(seed)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    return BertForSequenceClassification(
        BertConfig(vocab_size=VOCABULARY, num_hidden_layers=1, **sizes)
    )


def with_adapter(base: str):
    config = LoraConfig(r=2, target_modules=["query", "value"], task_type="SEQ_CLS")
    return get_peft_model(BertForSequenceClassification.from_pretrained(base), config)


def trainer_of(model, folder: str, callbacks=(), **changes) -> Trainer:
    settings = {
        "max_steps": STEPS,
        "learning_rate": 1e-2,
        "logging_steps": 5,
        "eval_strategy": "steps",
        "eval_steps": EVERY,
        "save_steps": EVERY,
        "report_to": [],
        "disable_tqdm": True,
        "use_cpu": True,
        "label_names": ["labels"],
    }
    arguments = TrainingArguments(folder, **settings | changes)
    trainer = Trainer(
        model, arguments, train_dataset=TRAIN, eval_dataset=EVAL, callbacks=list(callbacks)
    )
    trainer.remove_callback(PrinterCallback)
    return trainer


def finish(trainer: Trainer, resume: str | None = None, *, with_state: bool = False) -> None:
    trainer.train(resume_from_checkpoint=resume)
    trainer.save_model()
    if with_state:
        trainer.save_state()


def remove_checkpoints(run: str) -> None:
    for folder in Path(run).glob("checkpoint-*"):
        shutil.rmtree(folder)


def train_archive() -> dict[str, tuple[str, int]]:
    """Each top folder is a project. Gives the true parent and step of each run that has one."""
    finish(trainer_of(new_model(1), "exp/base/sft run"))
    finish(trainer_of(with_adapter("exp/base/sft run/checkpoint-60"), "exp/adapter/lora"))
    nested = "exp/base/sft run/checkpoint-80/lora"
    finish(trainer_of(with_adapter("exp/base/sft run/checkpoint-80"), nested))

    finish(trainer_of(new_model(2), "exp/begun/a"))
    resumed = trainer_of(new_model(2), "exp/resumed/b", max_steps=STEPS + EVERY)
    finish(resumed, "exp/begun/a/checkpoint-60")

    finish(trainer_of(new_model(3), "exp/no-saves/run", save_strategy="no"), with_state=True)
    finish(trainer_of(new_model(4), "exp/best/run", load_best_model_at_end=True), with_state=True)
    remove_checkpoints("exp/best/run")

    patient = {"load_best_model_at_end": True, "save_total_limit": 1, "max_steps": 10 * STEPS}
    finish(trainer_of(new_model(5), "exp/early/run", [EarlyStoppingCallback(2)], **patient))

    sharded = trainer_of(new_model(6), "exp/sharded/run", save_strategy="no")
    sharded.train()
    sharded.model.save_pretrained("exp/sharded/run", max_shard_size="20KB")
    sharded.save_state()

    try:
        trainer_of(new_model(7), "exp/killed/run", [KillAt(90)]).train()
    except Killed:
        Path("exp/killed/run/checkpoint-80/trainer_state.json").unlink()
    return {
        "adapter/lora": ("base/sft run", 60),
        nested.removeprefix("exp/"): ("base/sft run", 80),
        "resumed/b": ("begun/a", 60),
    }


def eval_loss_of(folder: str) -> float:
    if Path(folder, "adapter_config.json").exists():
        base = PeftConfig.from_pretrained(folder).base_model_name_or_path
        model = PeftModel.from_pretrained(
            BertForSequenceClassification.from_pretrained(base), folder
        )
    else:
        model = BertForSequenceClassification.from_pretrained(folder)
    return trainer_of(model, "scratch").evaluate()["eval_loss"]


def check(command: str) -> list[str]:
    """What went wrong."""

    def ask(*arguments: str) -> list[dict]:
        return json.loads(subprocess.check_output([command, *arguments, "--format", "json"]))

    true_parents = train_archive()
    subprocess.run([command, "ingest", "exp"], check=True)
    before = ask("query", "best-checkpoint")
    spare = ask("query", "checkpoints", "-p", "advice=reclaimable")
    for row in spare:
        shutil.rmtree(row["path"])
    print(f"Deleted {len(spare)} checkpoints.")
    subprocess.run([command, "ingest", "exp"], check=True)

    faults = [] if spare else ["nothing was reclaimable"]
    if ask("query", "best-checkpoint") != before:
        faults.append("best-checkpoint changed")
    for row in before:
        if row["path"] is None:
            faults.append(f"{row['project']} has nothing to ship")
        for path, value in (row["path"], row["value"]), (row["runner_up"], row["runner_up_value"]):
            if path:
                loss = eval_loss_of(path)
                print(f"{os.path.relpath(path)}: loads, and scores {loss:.5f}; told {value:.5f}")
                faults += [] if math.isclose(loss, value, rel_tol=1e-4) else [f"{path} differs"]

    runs = ask(
        "sql", "select run_id, run_name, status, parent_run_id, parent_step from run_summary"
    )
    names = {run["run_id"]: run["run_name"] for run in runs}
    parents = {
        run["run_name"]: (names[run["parent_run_id"]], run["parent_step"])
        for run in runs
        if run["parent_run_id"]
    }
    if parents != true_parents:
        faults.append(f"the parents are {parents}")
    if (unfinished := [r["run_name"] for r in runs if r["status"] == "unfinished"]) != [
        "killed/run"
    ]:
        faults.append(f"the unfinished runs are {unfinished}")
    trainer_of(new_model(7), "exp/killed/run").train("exp/killed/run/checkpoint-60")
    print("The killed run resumes.")
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warehouse", default="warehouse", help="The command to check.")
    command = shutil.which(parser.parse_args().warehouse) or parser.error("no such command")
    command = os.path.abspath(command)
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    os.environ.pop("WAREHOUSE_DIR", None)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        faults = check(command)
    raise SystemExit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
