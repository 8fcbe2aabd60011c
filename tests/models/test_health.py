"""Findings and verdicts: on given rows, and on the known runs as other settings would log them."""

import json
import random
from statistics import fmean

import pytest
from helpers import KNOWN
from models.given import INF, NAN, build, evals, line, noisy, rounded, rows, run, train

GOOD = noisy(line(3, 1, 20) + [1] * 10, 0.02)
FLAT = noisy([2] * 40, 0.01)
WER = evals(wer=[50, 30, 20, 25])


def tracking(step, value, **more):
    return {"best_metric": value, "best_model_checkpoint": f"out/checkpoint-{step}", **more}


def rewarded(rewards):
    return train([0] * len(rewards), reward=rewards)


#: Each run, its verdict, and all its findings with their first steps.
CASES = {
    "sound": (run(train(GOOD)), "ok", {}),
    "two-points": (run(train([2, 1])), "unknown", {}),
    "nan-loss": (run(train([*GOOD, NAN, NAN])), "failed", {"diverged": 310}),
    "only-nan": (run(train([NAN] * 3)), "failed", {"diverged": 10}),
    "nan-recovered": (run(train([*GOOD, NAN, 1])), "warning", {"non_finite_loss": 310}),
    "zeros-with-nan-gradients": (
        run(train(GOOD + [0] * 5, grad_norm=[1] * 30 + [NAN] * 5)),
        "failed",
        {"diverged": 310},
    ),
    "zeros-with-nan-eval": (
        run(train(GOOD + [0] * 10), evals(loss=[2, 1, 1, NAN])),
        "failed",
        {"diverged": 310},
    ),
    "zeros-alone": (run(train(GOOD + [0] * 5)), "warning", {"zero_loss": 310}),
    "zeros-learned": (run(train(GOOD + [0] * 5, grad_norm=[1e-5] * 35)), "ok", {}),
    "zeros-learned-then-skip": (
        run(train(GOOD + [0] * 5, grad_norm=[1e-5] * 34 + [INF])),
        "ok",
        {"skipped_steps": 350},
    ),
    "broken-eval-set": (
        run(train(GOOD), evals(loss=[NAN] * 3)),
        "warning",
        {"non_finite_eval": 100},
    ),
    "every-step-skipped": (
        run(train(GOOD, grad_norm=[1] * 20 + [NAN] * 10)),
        "failed",
        {"diverged": 210},
    ),
    "learns-despite-nan-norms": (
        run(train(GOOD, grad_norm=[NAN] * 30)),
        "ok",
        {"skipped_steps": 10},
    ),
    "blow-up": (run(train(GOOD + [20] * 6)), "failed", {"diverged": 310}),
    "ends-mid-spike": (run(train([*GOOD, 20, 20])), "warning", {"worsening": 310}),
    "harder-data-later": (
        run(train(GOOD + [5] * 10), evals(loss=[2, 1.2, 1.1, 1])),
        "ok",
        {},
    ),
    "blow-up-mostly-mended": (
        run(train(GOOD + line(12, 2.5, 10) + [2.5] * 10), evals(loss=[4, 1.2, 1, 3, 1.8])),
        "warning",
        {"loss_spike": 310},
    ),
    "spike": (run(train([*GOOD, 6, 1, 1, 1])), "warning", {"loss_spike": 310}),
    "bump-near-zero": (run(train(line(1, 0, 10) + [0.001] * 9 + [0.08] + [0.001] * 9)), "ok", {}),
    "zero-rate": (run(train(FLAT, learning_rate=[0] * 40)), "failed", {"zero_learning_rate": 0}),
    "zero-rate-logged-as-lr": (
        run(train(FLAT, learning_rate=[None] * 40, lr=[0] * 40)),
        "failed",
        {"zero_learning_rate": 0},
    ),
    "zero-rate-by-setting": (
        run(train([2], learning_rate=[0]), args={"learning_rate": 0}),
        "failed",
        {"zero_learning_rate": 0},
    ),
    "decay-ends-on-zero": (run(train([2], every=500, learning_rate=[0])), "unknown", {}),
    "first-group-frozen": (run(train(GOOD, learning_rate=[0] * 30)), "ok", {}),
    "schedule-ended": (
        run(train(GOOD, learning_rate=[1e-4] * 20 + [0] * 10)),
        "warning",
        {"schedule_ended": 210},
    ),
    "flat": (run(train(FLAT), evals(loss=[2] * 4)), "failed", {"not_learning": 0}),
    "flat-but-short": (run(train(FLAT, every=2)), "warning", {"little_progress": 0}),
    "flat-but-early": (run(train(FLAT), max_steps=9000), "warning", {"little_progress": 0}),
    "flat-but-evals-gain": (run(train(FLAT), evals(loss=[2, 1.99, 1.98, 1.97])), "ok", {}),
    "flat-but-too-noisy": (run(train(noisy([2] * 40, 0.5))), "warning", {"little_progress": 0}),
    "learned-at-once": (run(train([3, *FLAT])), "ok", {}),
    "reward-rises": (run(rewarded(noisy(line(0, 1, 40), 0.05))), "ok", {}),
    "reward-never-moves": (run(rewarded([0] * 40)), "failed", {"not_learning": 0}),
    "reward-collapses": (run(rewarded(line(0, 1, 30) + [0] * 9)), "warning", {"worsening": 310}),
    "overfit": (
        run(train(line(2, 0.2, 40)), evals(loss=[1.5, 1, 1.2, 1.4])),
        "warning",
        {"overfit": 200},
    ),
    "one-worse-eval": (run(train(line(2, 0.2, 40)), evals(loss=[1.5, 1.2, 1, 1.15])), "ok", {}),
    "tiny-eval-doubles": (
        run(train(line(2, 0, 40)), evals(loss=[1, 0.001, 0.002, 0.003])),
        "ok",
        {},
    ),
    "kept-the-best": (run(WER, **tracking(300, 20)), "ok", {}),
    "kept-the-worst": (
        run(WER, **tracking(100, 50, save_steps=100)),
        "warning",
        {"wrong_direction": 100},
    ),
    "only-save-was-worst": (
        run(evals(wer=[20, 30, 50, 25]), **tracking(300, 50, save_steps=300)),
        "warning",
        {"best_not_saved": 100},
    ),
}

TRUTH = json.loads((KNOWN / "health" / "truth.json").read_text())
EXPECTED = {
    "zero-lr": ("failed", "zero_learning_rate"),
    "nan-divergence": ("failed", "diverged"),
    "blow-up": ("failed", "diverged"),
    "not-learning": ("failed", "not_learning"),
    "overfit": ("warning", "overfit"),
    "spike-recovered": ("warning", "loss_spike"),
}


def logged_half_as_often(losses, others):
    pairs = zip(losses[::2], losses[1::2], strict=False)
    return [second | {"loss": fmean([first["loss"], second["loss"]])} for first, second in pairs], (
        others
    )


def cut_short(losses, others):
    losses = losses[: len(losses) * 9 // 10]
    return losses, [entry for entry in others if entry["step"] <= losses[-1]["step"]]


def with_more_noise(losses, others):
    draw = random.Random(0)
    return [entry | {"loss": entry["loss"] * draw.gauss(1, 0.02)} for entry in losses], others


def without_gradient_norms(losses, others):
    return [entry | {"grad_norm": None} for entry in losses], others


def ten_times_as_long(losses, others):
    return [[entry | {"step": entry["step"] * 10} for entry in part] for part in (losses, others)]


VARIANTS = (
    logged_half_as_often,
    cut_short,
    with_more_noise,
    without_gradient_norms,
    ten_times_as_long,
)


def varied(name, variant):
    log = json.loads((KNOWN / "health" / name / "trainer_state.json").read_text())["log_history"]
    return run(*variant([e for e in log if "loss" in e], [e for e in log if "eval_loss" in e]))


def expected_verdicts():
    return {name: EXPECTED.get(truth["kind"], ("ok", None)) for name, truth in TRUTH.items()}


def verdicts(warehouse, folder):
    found = warehouse.query("health", params={"pattern": f"{folder}/*"})
    return {name.split("/")[1]: tuple(rest) for name, *rest in found[:, :3].rows()}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    runs = {name: case[0] for name, case in CASES.items()}
    runs |= {f"{v.__name__}/{name}": varied(name, v) for v in VARIANTS for name in TRUTH}
    return build(tmp_path_factory.mktemp("health"), runs)


@pytest.mark.parametrize("name", CASES)
def test_findings(built, name):
    _, verdict, findings = CASES[name]
    assert dict(rows(built, "finding, first_step", "run_findings", name)) == findings
    assert rows(built, "verdict", "run_health", name) == [(verdict,)]


def test_known_runs_get_the_verdict_of_their_kind(known):
    assert verdicts(known, "health") == expected_verdicts()


def test_known_faults_are_dated_to_the_first_entry_after_them(known):
    for name, truth in TRUTH.items():
        if "fault" in truth["setup"]:
            [(step,)] = rows(known, "first_step", "run_health", f"health/{name}")
            assert 0 <= step - truth["fault_step"] < truth["setup"]["logging_steps"], name


@pytest.mark.parametrize("variant", VARIANTS)
def test_verdicts_survive_other_logging(built, variant):
    expected = expected_verdicts()
    if variant is logged_half_as_often:
        expected["not-learning-1"] = ("warning", "little_progress")  # only 15 points are left
    assert verdicts(built, variant.__name__) == expected


def test_a_zero_that_hides_nan_is_no_best(built):
    found = rows(built, "best_value, final_value", "run_summary", "zeros-with-nan-gradients")
    assert rounded(found, 1) == [(1, "nan")]


def test_evidence_gives_the_numbers(built):
    assert rows(built, "evidence", "run_health", "kept-the-worst") == [
        ("The Trainer took higher eval_wer for better and kept 50; the best is 20 at step 300.",)
    ]
