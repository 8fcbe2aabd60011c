"""Seeded archives of state files, written as the Trainer writes them."""

import json
import math
import random
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

EVAL_EVERY = 25
#: The trials of a sweep share this many steps, have saved this many, and plan this many.
WARMUP_STEPS, TRIAL_STEPS, PLANNED_STEPS = 40, 200, 10_000
_SCORES = ["accuracy", "f1", "precision", "recall", "bleu", "rouge1", "rouge2", "rougeL", "meteor"]
_ERRORS = ["wer", "cer", "mse", "mae", "perplexity"]
EVAL_NAMES = [f"{kind}{name}" for kind in ("", "macro_", "weighted_") for name in _SCORES + _ERRORS]
EXTRAS = ["mean_token_accuracy", "entropy", "num_tokens"]


def make_log(seed: int, entries: int | None = None) -> list[dict]:
    """A noisy falling loss. A longer log of the same seed starts with the shorter one."""
    rng = random.Random(seed)
    # Skewed towards short runs, with a mean of 500.
    length = int(rng.triangular(100, 1300, 100))
    names = rng.sample(EVAL_NAMES, rng.randint(1, 4))
    extras = EXTRAS if rng.random() < 0.2 else []
    every, peak = rng.choice([1, 5, 10, 50]), rng.choice([1e-5, 5e-5, 2e-4])
    floor, pace, overfit = rng.uniform(0.1, 1), rng.uniform(3, 12), rng.random() < 0.2
    log: list[dict] = []
    point = 0
    while len(log) < (entries or length):
        point += 1
        done = point / length
        level = floor + 2 * math.exp(-pace * done)
        at = {"epoch": 3 * done, "step": point * every}
        log.append(
            {
                **at,
                "grad_norm": math.inf if rng.random() < 2e-4 else rng.lognormvariate(0, 0.4),
                "learning_rate": peak / (1 + 3 * done),
                "loss": round(level * rng.gauss(1, 0.04), 4),
                **{name: rng.random() for name in extras},
            }
        )
        if point % EVAL_EVERY == 0:
            loss = (level + 0.1 + overfit * 0.6 * done**2) * rng.gauss(1, 0.01)
            scores = {n: loss / 4 if n.endswith(tuple(_ERRORS)) else 1 / (1 + loss) for n in names}
            log.append(
                {
                    **at,
                    "eval_loss": loss,
                    "eval_runtime": round(rng.uniform(20, 22), 4),
                    "eval_samples_per_second": round(rng.uniform(90, 100), 3),
                    "eval_steps_per_second": round(rng.uniform(11, 12), 3),
                    **{f"eval_{name}": score for name, score in scores.items()},
                }
            )
    return log


def write_state(folder: Path, log: list[dict], max_steps: int, *, finished: bool) -> None:
    step, flos = log[-1]["step"], 1e13 * log[-1]["step"]
    summary = {
        "epoch": log[-1]["epoch"],
        "step": step,
        "total_flos": flos,
        "train_loss": 1.0,
        "train_runtime": 2.0 * step + len(log),
        "train_samples_per_second": 16.0,
        "train_steps_per_second": 0.5,
    }
    control = {"should_epoch_stop": False, "should_save": True, "should_training_stop": finished}
    state = {
        "best_metric": None,
        "best_model_checkpoint": None,
        "epoch": log[-1]["epoch"],
        "eval_steps": EVAL_EVERY * log[0]["step"],
        "global_step": step,
        "is_hyper_param_search": False,
        "is_local_process_zero": True,
        "is_world_process_zero": True,
        "log_history": [*log, summary] if finished else log,
        "logging_steps": log[0]["step"],
        "max_steps": max_steps,
        "num_input_tokens_seen": 0,
        "num_train_epochs": 3,
        "save_steps": 500,
        "stateful_callbacks": {"TrainerControl": {"args": control, "attributes": {}}},
        "total_flos": flos,
        "train_batch_size": 32,
        "trial_name": None,
        "trial_params": None,
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "trainer_state.json").write_text(json.dumps(state, indent=2, sort_keys=True) + "\n")


def write_run(root: Path, checkpoints: int, entries: int | None, seed: int) -> None:
    folder, log = root / f"project-{seed // 100:03}" / f"run-{seed:05}", make_log(seed, entries)
    write_state(folder, log, log[-1]["step"], finished=True)
    for number in range(1, checkpoints + 1):
        end = len(log) * number // checkpoints
        end += (
            end < len(log) and log[end]["step"] == log[end - 1]["step"]
        )  # A save follows its eval.
        checkpoint = folder / f"checkpoint-{log[end - 1]['step']}"
        write_state(checkpoint, log[:end], log[-1]["step"], finished=False)


def write_archive(root: Path, runs: int, checkpoints: int = 0, entries: int | None = None) -> None:
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(write_run, root, checkpoints, entries), range(runs), chunksize=50))


def write_long_state(root: Path, entries: int) -> None:
    log = make_log(0, entries)
    write_state(root / "run", log, log[-1]["step"], finished=True)


def write_long_reinforcement_state(root: Path, entries: int) -> None:
    rng = random.Random(0)
    signals = ("reward", "reward_std", "kl", "entropy")
    log = [
        entry | {name: rng.random() for name in signals if "loss" in entry}
        for entry in make_log(0, entries)
    ]
    write_state(root / "run", log, log[-1]["step"], finished=True)


def write_wide_state(root: Path, keys: int) -> None:
    """Half the keys are in each of twenty evals; the rest, one to a train entry."""
    rng = random.Random(0)
    log = [{**entry, f"probe_{i}": rng.random()} for i, entry in enumerate(make_log(0, keys // 2))]
    for at in range(len(log), 0, -len(log) // 20):
        scores = {f"eval_class_{i}_f1": rng.random() for i in range(keys // 2)}
        log.insert(at, {"epoch": log[at - 1]["epoch"], "step": log[at - 1]["step"], **scores})
    write_state(root / "run", log, log[-1]["step"], finished=True)


def sweep_log(trial: int, last_step: int = TRIAL_STEPS) -> list[dict]:
    """All trials log the same losses through the warm-up, and their own after it."""
    log = []
    for step in range(10, last_step + 1, 10):
        rng = random.Random(f"{step} {trial if step > WARMUP_STEPS else 'warm-up'}")
        loss = round(0.5 + 2 / (1 + step / 60) + rng.gauss(0, 0.02), 4)
        rate = 1e-4 * min(step / WARMUP_STEPS, 1)
        values = {"loss": loss, "grad_norm": rng.lognormvariate(0, 0.4), "learning_rate": rate}
        log.append({**values, "epoch": step / 100, "step": step})
    return log


def console_output(log: list[dict]) -> str:
    """The progress bar and the entries, as the Trainer prints them."""
    lines = []
    for entry in log:
        step, values = entry["step"], {k: v for k, v in entry.items() if k != "step"}
        clock = f"{step // 60:02}:{step % 60:02}<10:00, 1.00it/s"
        bar = f"{100 * step // PLANNED_STEPS:3}%|          | {step}/{PLANNED_STEPS} [{clock}]"
        lines.append(f"\r{bar}\r{values}\n")
    return "".join(lines)


def write_sweep(root: Path, trials: int) -> None:
    """Trials in progress, each with a checkpoint and, in another folder, its Slurm output."""
    (root / "slurm").mkdir(parents=True)
    for trial in range(trials):
        log, folder = sweep_log(trial), root / "trials" / f"trial-{trial}"
        write_state(folder / f"checkpoint-{TRIAL_STEPS}", log, PLANNED_STEPS, finished=False)
        (root / "slurm" / f"slurm-{1000 + trial}.out").write_text(console_output(log))


def write_wide_sweep(root: Path, settings: int) -> None:
    """Twelve trials that differ in every one of so many settings."""
    for trial in range(12):
        folder, draw = root / "sweep" / f"trial-{trial}", random.Random(trial)
        write_state(folder, sweep_log(trial), PLANNED_STEPS, finished=False)
        arguments = {f"setting_{n}": draw.random() for n in range(settings)}
        (folder / "training_args.json").write_text(json.dumps(arguments))


def write_identical_runs(root: Path, runs: int) -> None:
    log = sweep_log(0, WARMUP_STEPS)
    for run in range(runs):
        write_state(root / f"run-{run}", log, PLANNED_STEPS, finished=False)
