"""Findings and verdicts: on given rows, and on the known runs as other settings would log them."""

import json
import random
from dataclasses import replace
from statistics import fmean

import pytest
from given_runs import (
    INF,
    NAN,
    build,
    evals,
    line,
    noisy,
    rounded,
    rows,
    run,
    summary,
    timed,
    train,
)
from helpers import KNOWN

from warehouse.build.project import compile_project, find_files
from warehouse.settings import Settings

GOOD = noisy(line(3, 1, 20) + [1] * 10, 0.02)
LEARNED = [round(0.7**n, 4) for n in range(35)]
FLAT = noisy([2] * 40, 0.01)
GUESSES = evals(loss=[0.694, 0.693, 0.6932], accuracy=[0.5, 0.49, 0.51])
RISING_F1 = evals(f1=[0.5, 0.6, 0.7, 0.8, 0.79])
WER = evals(wer=[50, 30, 20, 25])


def tracking(step, value, **more):
    return {"best_metric": value, "best_model_checkpoint": f"out/checkpoint-{step}", **more}


def rewarded(rewards):
    return train([0] * len(rewards), reward=rewards)


def with_signal(key, values):
    return train([0] * 40, reward=line(0, 1, 40), **{key: values})


def preferring(accuracies, margins):
    return train(GOOD, **{"rewards/accuracies": accuracies, "rewards/margins": margins})


def scoring(**scores):
    return run(train(GOOD), evals(loss=[3, 2, 1], **scores))


def printing(ending):
    """A run that printed 10 entries after its state's last, and then this."""
    entries = "".join(f"{entry}\n" for entry in train(GOOD))
    return replace(run(train(GOOD[:20]), max_steps=900), logs={"job.out": entries + ending})


def raising(exception):
    return printing(f"Traceback (most recent call last):\n{exception}\n")


#: Each run, its verdict, and all its findings with their first steps.
CASES = {
    "sound": (run(train(GOOD)), "ok", {}),
    "still-printing": (printing(""), "ok", {"unsaved_steps": 200}),
    "raised": (raising("OSError: disk full"), "warning", {"crashed": 300}),
    "interrupted": (raising("KeyboardInterrupt"), "ok", {"crashed": 300}),
    "slowed": (timed(run(train(GOOD)), [60] * 20 + [150] * 10), "warning", {"slowed_down": 200}),
    "slowed-for-a-while": (timed(run(train(GOOD)), [60] * 10 + [300] * 10 + [60] * 10), "ok", {}),
    "slowed-by-evals": (timed(run(train(GOOD)), [60] * 15 + [60, 60, 900] * 5), "ok", {}),
    "slowed-by-seconds": (timed(run(train(GOOD)), [1] * 20 + [9] * 10), "ok", {}),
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
    "zeros-at-once-whatever-the-norm": (
        run(train(GOOD + [0] * 5, grad_norm=[1] * 35)),
        "warning",
        {"zero_loss": 310},
    ),
    "zeros-at-once-borne-out-by-evals": (
        run(train([0.4, 0, 0, 0, 0], every=500), evals(1000, loss=[1e-4, 1e-5])),
        "ok",
        {},
    ),
    "zeros-learned": (run(train(LEARNED, grad_norm=[1e-5] * 35)), "ok", {}),
    "zeros-learned-with-no-norms": (run(train(LEARNED)), "ok", {}),
    "zeros-learned-then-skip": (
        run(train(LEARNED, grad_norm=[1e-5] * 34 + [INF])),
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
    "ends-three-steps-into-a-spike": (
        run(train(noisy(line(3, 1, 400), 0.02) + [20] * 12, every=1), max_steps=900),
        "warning",
        {"worsening": 401},
    ),
    "harder-data-later": (
        run(train(GOOD + [5] * 10), evals(loss=[2, 1.2, 1.1, 1])),
        "ok",
        {},
    ),
    "blow-up-mostly-mended": (
        run(train(GOOD + line(12, 2.5, 10) + [2.5] * 10), evals(loss=[4, 1.2, 1, 3, 1.8])),
        "warning",
        {"far_from_best": 400, "loss_spike": 310},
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
    "flat": (run(train(FLAT), evals(loss=[2, 2.01, 1.99, 2])), "failed", {"not_learning": 0}),
    "flat-but-short": (run(train(FLAT, every=2)), "warning", {"little_progress": 0}),
    "flat-but-early": (run(train(FLAT), max_steps=9000), "warning", {"little_progress": 0}),
    "flat-in-warm-up": (run(train(FLAT[:30], every=1), max_steps=400), "unknown", {}),
    "flat-but-for-a-percent": (
        run(train(noisy(line(2, 1.965, 40), 0.002))),
        "warning",
        {"little_progress": 0},
    ),
    "flat-but-evals-gain": (run(train(FLAT), evals(loss=[2, 1.99, 1.98, 1.97])), "ok", {}),
    "flat-but-too-noisy": (run(train(noisy([2] * 40, 0.5))), "warning", {"little_progress": 0}),
    "learned-at-once": (run(train([3, *FLAT])), "ok", {}),
    "reward-rises": (run(rewarded(noisy(line(0, 1, 40), 0.05))), "ok", {}),
    "reward-never-moves": (run(rewarded([0] * 40)), "failed", {"not_learning": 0}),
    "reward-collapses": (run(rewarded(line(0, 1, 30) + [0] * 9)), "failed", {"collapsed": 310}),
    "reward-is-noise": (run(rewarded(noisy([0.4] * 12, 0.1))), "warning", {"flat_reward": 0}),
    "reward-gains-little-but-clearly": (run(rewarded(noisy(line(100, 101, 60), 0.1))), "ok", {}),
    "groups-all-alike": (
        run(train([0] * 20, reward=line(0, 1, 20), frac_reward_zero_std=line(0.5, 1, 20))),
        "ok",
        {"no_reward_spread": None},
    ),
    "kl-stays-high": (
        run(with_signal("kl", [0.01] * 30 + [5] * 10)),
        "warning",
        {"kl_explosion": 310},
    ),
    "kl-has-outliers": (run(with_signal("kl", [0.3, 0.3, 150] + [0.3] * 37)), "ok", {}),
    "kl-of-completions-grows": (run(with_signal("objective/kl", line(0, 12, 40))), "ok", {}),
    "kl-of-completions-leaps": (
        run(with_signal("objective/kl", [1] * 10 + [4, 4, 50] * 10)),
        "warning",
        {"kl_explosion": 130},
    ),
    "preference-at-chance": (
        run(preferring([0.5] * 30, [0] * 30)),
        "warning",
        {"flat_reward": 0, "suspect_level": 0},
    ),
    "completions-hit-the-cap": (
        run(with_signal("completions/clipped_ratio", [0.1] * 20 + [1] * 20)),
        "warning",
        {"truncated_completions": 210},
    ),
    "completions-as-long-as-the-cap": (
        run(with_signal("completion_length", [255] * 40), args={"max_completion_length": 256}),
        "warning",
        {"truncated_completions": 0},
    ),
    "completions-well-under-the-cap": (
        run(with_signal("completion_length", [200] * 40), args={"max_completion_length": 256}),
        "ok",
        {},
    ),
    "length-collapses": (
        run(with_signal("completions/mean_length", [600] * 25 + [8] * 15)),
        "warning",
        {"policy_collapse": 260},
    ),
    "entropy-collapses-while-the-reward-rises": (
        run(with_signal("entropy", [0.8] * 25 + [0.01] * 15)),
        "ok",
        {"policy_collapse": 260},
    ),
    "entropy-collapses-and-the-reward-stalls": (
        run(train([0] * 40, reward=line(0, 1, 20) + [1] * 20, entropy=[0.8] * 20 + [0.01] * 20)),
        "warning",
        {"policy_collapse": 210},
    ),
    "reward-has-a-lucky-batch": (
        run(rewarded([0] * 30 + [0.25] + [0] * 49)),
        "warning",
        {"flat_reward": 0},
    ),
    "reward-flat-in-warm-up": (
        run(train([0] * 30, 1, reward=noisy([0.4] * 30, 0.1)), max_steps=400),
        "unknown",
        {},
    ),
    "reward-dips-while-evals-gain": (
        run(rewarded(line(0, 1, 20) + [0] * 30), evals(reward=[0.1, 0.3, 0.5, 0.7, 0.9])),
        "warning",
        {"worsening": 210},
    ),
    "preference-learned": (run(preferring(line(0.5, 0.8, 30), line(0, 1, 30))), "ok", {}),
    "norm-always-zero": (run(train([2, 2.2], 1, grad_norm=[0, 0])), "failed", {"no_gradient": 0}),
    "norm-logged-as-zero": (run(train(GOOD, grad_norm=[0] * 30)), "ok", {}),
    "identical-evals": (run(train(FLAT, 1), evals(20, loss=[2, 2])), "failed", {"no_gradient": 0}),
    "constant-loss": (run(train([0.6931] * 3, 1)), "failed", {"no_gradient": 0}),
    "constant-loss-in-warm-up": (run(train([0.6931] * 3, 1), max_steps=900), "unknown", {}),
    "score-collapses": (run(evals(wer=[1, 0.5, 0.3, 0.3, 1, 1])), "failed", {"collapsed": 500}),
    "score-collapses-beside-tracked-loss": (
        run(evals(f1=[0.3, 0.7, 0.8, 0], loss=[4, 3, 2, 1]), best_metric=1),
        "failed",
        {"collapsed": 400},
    ),
    "score-falls-from-a-good-start": (
        run(evals(f1=[0.85, 0.85, 0, 0])),
        "failed",
        {"collapsed": 300},
    ),
    "low-score-falls-to-its-floor": (
        run(evals(f1=[0.09, 0.06, 0.03, 0.01, 0.01])),
        "failed",
        {"collapsed": 300},
    ),
    "low-score-slips": (run(evals(f1=[0.09, 0.06, 0.06])), "warning", {"far_from_best": 200}),
    "score-falls-nearly-to-where-it-began": (
        run(evals(f1=[0, 0.7, 0.8, 0.8, 0.01, 0.01])),
        "failed",
        {"collapsed": 500},
    ),
    "score-of-four-examples-falls": (
        run(evals(f1=[0.75, 0.5, 0.5], runtime=[2] * 3, samples_per_second=[2] * 3)),
        "ok",
        {},
    ),
    "error-ends-above-its-start": (
        run(evals(mse=[1.2, 1, 0.8, 0.8, 1.3, 1.3])),
        "warning",
        {"far_from_best": 500},
    ),
    "score-falls-back-to-chance": (
        run(evals(accuracy=[0.5, 0.62, 0.68, 0.7, 0.5, 0.5])),
        "failed",
        {"collapsed": 500},
    ),
    "percentage-near-1": (run(evals(cer=[1.2, 0.9, 0.8, 0.85, 1.25])), "ok", {}),
    "percentage-under-1-rises": (
        run(evals(cer=[0.5, 0.8, 0.8])),
        "warning",
        {"far_from_best": 200},
    ),
    "percentage-improves-to-1": (run(evals(wer=[1.45, 1.3, 1.2, 1.1, 1.01])), "ok", {}),
    "wer-falls-to-exactly-1": (scoring(wer=[1.45, 1.1, 1]), "warning", {"stuck_score": 0}),
    "wer-barely-leaves-1": (scoring(wer=[1, 0.99, 0.98]), "warning", {"stuck_score": 0}),
    "f1-is-0-at-its-one-eval": (
        run(train(GOOD), evals(300, f1=[0])),
        "warning",
        {"stuck_score": 0},
    ),
    "f1-is-0-so-far": (run(train(GOOD), evals(300, f1=[0]), max_steps=9000), "ok", {}),
    "percentage-ends-near-1": (
        run(evals(wer=[1.4, 0.8, 0.6, 0.6, 0.96, 0.96])),
        "warning",
        {"far_from_best": 500},
    ),
    "reward-slides-to-nothing": (
        run(rewarded(noisy(line(0.6, 0.05, 30) + [0.05] * 10, 0.005))),
        "failed",
        {"collapsed": 170},
    ),
    "drops-a-little-and-stays": (
        run(train([6.2, *noisy([5.95] * 29, 0.002)]), evals(150, loss=[5.9506] * 2)),
        "failed",
        {"no_gradient": 0},
    ),
    "wer-at-1-or-above": (scoring(wer=[1, 1.1, 1.05]), "warning", {"stuck_score": 0}),
    "score-turns-nan": (scoring(pearson=[0.7, 0.8, NAN]), "warning", {"non_finite_eval": 300}),
    "guessing": (
        run(train([0.75, *noisy([0.693] * 29, 0.004)]), GUESSES),
        "failed",
        {"at_chance": 0},
    ),
    "frozen-on-easier-batches": (
        run(train(line(2.4, 2, 30), grad_norm=[0] * 30), evals(loss=[2.2] * 3)),
        "failed",
        {"no_gradient": 0},
    ),
    "slow-recovery-from-the-start": (
        run(train([2, *line(9, 6.5, 29)]), evals(loss=[7.5, 7, 6.55])),
        "failed",
        {"never_improved": 0},
    ),
    "nan-norms-while-the-score-gains": (
        run(train(GOOD + [1] * 20, grad_norm=[1] * 25 + [NAN] * 25), RISING_F1),
        "ok",
        {"skipped_steps": 260},
    ),
    "curriculum-while-the-score-gains": (run(train([0.3] * 20 + [4] * 30), RISING_F1), "ok", {}),
    "preference-loss-barely-moves": (
        run(train(line(0.693, 0.688, 30), **{"rewards/accuracies": line(0.5, 0.72, 30)})),
        "ok",
        {},
    ),
    "reward-is-steady": (run(rewarded(noisy([2.5] * 40, 0.01))), "warning", {"flat_reward": 0}),
    "supervised-with-a-side-reward": (run(train(GOOD, mean_reward=[0.5] * 30)), "ok", {}),
    "score-dips-in-a-live-run": (run(evals(f1=[0.3, 0.7, 0.8, 0.1]), max_steps=900), "ok", {}),
    "score-ends-just-under-its-start": (run(evals(f1=[0.85, 0.87, 0.86, 0.84])), "ok", {}),
    "small-error-rate-doubles": (
        run(evals(wer=[5, 3, 6, 7])),
        "warning",
        {"far_from_best": 300},
    ),
    "both-losses-rise": (
        run(train(noisy([1] * 21 + [1.35] * 21, 0.02)), evals(loss=[1, 1, 1.3, 1.4])),
        "failed",
        {"ended_above_start": 220},
    ),
    "never-below-first-loss": (
        run(train([1.25, *noisy(line(1.5, 1.4, 40), 0.01)])),
        "failed",
        {"never_improved": 0},
    ),
    "few-losses-above-the-first": (
        run(train([1, 1.1, 1.1, 1.1, 1.1, 1.1])),
        "warning",
        {"little_progress": 0},
    ),
    "lucky-first-batch": (run(train([1, *noisy(line(2, 1.2, 60), 0.2)])), "ok", {}),
    "sparse-log-gains-under-1pct": (
        run(train([0.695, 0.694, 0.695, 0.693, 0.694, 0.693], every=500)),
        "failed",
        {"not_learning": 0},
    ),
    "absurd-summary": (run(summary(9, 1, train_loss=2e11)), "failed", {"absurd_loss": 0}),
    "nan-summary": (run(summary(9, 1, train_loss=NAN)), "failed", {"absurd_loss": 0}),
    "plain-summary": (run(summary(9, 1, train_loss=2)), "unknown", {}),
    "mcc-always-zero": (scoring(matthews_correlation=[0, -0.01, 0]), "warning", {"stuck_score": 0}),
    "wer-always-100": (scoring(wer=[100, 104, 100]), "warning", {"stuck_score": 0}),
    "accuracy-never-changes": (scoring(accuracy=[0.97] * 3), "warning", {"stuck_score": 0}),
    "accuracy-always-perfect": (scoring(accuracy=[1] * 3), "ok", {}),
    "one-class-never-found": (scoring(f1=[0.5, 0.6, 0.7], RARE_f1=[0] * 3), "ok", {}),
    "accuracy-of-four-examples": (
        scoring(accuracy=[0.75] * 3, runtime=[2] * 3, samples_per_second=[2] * 3),
        "ok",
        {},
    ),
    "overfit-while-score-is-best": (
        run(train(line(2, 0.2, 40)), evals(loss=[1.5, 1, 1.2, 1.4], f1=[0.5, 0.6, 0.7, 0.7])),
        "ok",
        {"overfit": 200},
    ),
    "overfit-and-score-falls": (
        run(train(line(2, 0.2, 40)), evals(loss=[1.5, 1, 1.2, 1.4], f1=[0.5, 0.7, 0.66, 0.62])),
        "warning",
        {"overfit": 200},
    ),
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
    "wrong-side-but-ended-on-its-best": (
        run(evals(wer=[50, 30, 20]), best_metric=50, save_steps=100),
        "ok",
        {"wrong_direction": 300},
    ),
    "only-save-was-worst": (
        run(evals(wer=[20, 30, 50, 21]), **tracking(300, 50, save_steps=300)),
        "warning",
        {"best_not_saved": 100},
    ),
    "unsaved-best-is-barely-better": (
        run(evals(wer=[50, 20, 20.1]), **tracking(300, 20.1, save_steps=300)),
        "ok",
        {},
    ),
    "unsaved-best-is-a-little-better": (
        run(evals(wer=[50, 20, 20.6]), **tracking(300, 20.6, save_steps=300)),
        "ok",
        {"best_not_saved": 200},
    ),
    "unsaved-best-of-a-solved-loss": (
        run(train(LEARNED[:20]), evals(loss=[1e-4, 7e-6, 1.2e-5]), **tracking(300, 1.2e-5)),
        "ok",
        {"best_not_saved": 200},
    ),
    "plain-wer-maximised-on-purpose": (
        run(WER, args={"metric_for_best_model": "wer", "greater_is_better": True}, best_metric=50),
        "warning",
        {"wrong_direction": 300},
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
        expected["not-learning-1"] = ("failed", "at_chance")  # 15 points are too few to call flat
    assert verdicts(built, variant.__name__) == expected


def test_overfit_is_only_info_while_the_score_is_at_its_best(built):
    assert rows(built, "severity", "run_findings", "overfit-while-score-is-best") == [("info",)]


def test_every_bundled_rule_has_a_case():
    rules = compile_project(find_files(Settings()), Settings(), {}).rules
    tested = {finding for _, _, findings in CASES.values() for finding in findings}
    # The rule that compares runs has its cases in test_levels.py.
    assert {rule.name for rule in rules} == tested | {"behind_peers"}


def test_a_zero_that_hides_nan_is_no_best(built):
    found = rows(built, "best_value, final_value", "run_summary", "zeros-with-nan-gradients")
    assert rounded(found, 1) == [(1, "nan")]


def test_evidence_gives_the_numbers(built):
    assert rows(built, "evidence", "run_health", "kept-the-worst") == [
        ("The Trainer took higher eval_wer for better and kept 50; the best is 20 at step 300.",)
    ]


def test_bi_tools_get_a_zero_that_hides_nan_as_nan(built):
    def last_loss(name):
        columns = "arg_max(value, step), bool_or(is_false_zero)"
        return rounded(rows(built, columns, "(from run_series where log_key = 'loss')", name))

    assert last_loss("zeros-with-nan-gradients") == [("nan", True)]
    assert last_loss("zeros-learned") == [(0, False)]


@pytest.mark.slow
def test_a_rule_that_is_off_hides_no_spike(tmp_path):
    risen = GOOD + noisy([12] * 20, 0.1) + [60] + noisy([12] * 9, 0.1)
    settings = '[findings]\ndiverged = "off"\nworsening = "off"\n'
    warehouse = build(tmp_path, {"risen": run(train(risen))}, settings)
    assert ("loss_spike", 510) in rows(warehouse, "finding, first_step", "run_findings", "risen")
