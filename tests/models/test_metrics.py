"""Direction, the primary metric, the gap, convergence and the run summary, on given rows."""

import pytest
from models.given import NAN, Run, build, evals, line, noisy, rounded, rows, run, summary, train

HIGHER = [
    "accuracy",
    "macro_f1",
    "LOC.f1",
    "ERROR_f1",
    "rougeLsum",
    "bleu-4",
    "cosine_ndcg@10",
    "map50",
    "negative_mse",
    "mean_token_accuracy",
    "rewards/margins",
    "rewards/accuracies",
    "matthews_correlation",
    "r2",
    "r_squared",
    "macroF1",
    "house_style",
]
LOWER = [
    "loss",
    "wer",
    "cer",
    "kl_loss",
    "logloss",
    "cross_entropy",
    "mean_squared_error",
    "perplexity",
    "odd_recall",
]
NEITHER = [
    "uncertainty",
    "runtime",
    "samples_per_second",
    "gen_len",
    "loss_scale",
    "LOC.number",
    "cosine_f1_threshold",
    "reward_std",
    "entropy",
    "rewards/chosen",
    "logps/chosen",
    "precisions.0",
    "num_tokens",
]
SETTINGS = '[directions]\n"house_*" = "max"\neval_odd_recall = "min"\n'

TWO = evals(loss=[3, 2, 2.5], f1=[0.1, 0.2, 0.3], score=[5, 9, 7])
FALLING = train(line(3, 1, 10))
PRIMARY = {
    "named": (run(TWO, args={"metric_for_best_model": "f1"}, best_metric=2), "eval_f1", 0.3),
    "prefixed": (run(TWO, args={"metric_for_best_model": "eval_f1"}), "eval_f1", 0.3),
    "named-but-absent": (run(TWO, args={"metric_for_best_model": "bleu"}), "eval_loss", 2),
    "by-value": (run(TWO, best_metric=0.300000004), "eval_f1", 0.3),
    "side-high": (run(TWO, best_metric=9), "eval_score", 9),
    "side-low": (run(TWO, best_metric=5), "eval_score", 5),
    "told-side": (
        run(TWO, args={"metric_for_best_model": "score", "greater_is_better": False}),
        "eval_score",
        5,
    ),
    "no-side": (run(evals(score=[4], loss=[1]), best_metric=4), "eval_score", None),
    "at-best-step": (
        run(
            evals(acc=[0.5, 0.4], f1=[0.3, 0.5]),
            best_metric=0.5,
            best_model_checkpoint="C:\\out\\checkpoint-200",
        ),
        "eval_f1",
        0.5,
    ),
    "tied": (run(evals(recall=[0.5], f1=[0.5]), best_metric=0.5), "eval_f1", 0.5),
    "untracked": (run(TWO), "eval_loss", 2),
    "no-eval-loss": (run(FALLING, evals(wer=[30])), "eval_wer", 30),
    "eval-before-test": (
        run([{"step": 1, "a_runtime": 1, "a_f1": 1}], evals(f1=[0])),
        "eval_f1",
        0,
    ),
    "train-only": (run(FALLING), "loss", 1),
    "reward": (run(train([0, 0.1, -0.1], reward=[1, 3, 2]), evals(loss=[0.1])), "reward", 3),
    "ppo": (
        run([{"step": 1, "lr": 1e-6, "objective/scores": 9, "objective/rlhf_reward": 2}]),
        "objective/rlhf_reward",
        2,
    ),
}
STATES = {
    "too-short": ([2, NAN, 1], ("too_short", None, 300, None)),
    "ends-in-nan": ([3, 2, 1, NAN], ("regressed", 300, 300, 100)),
    "regressed": ([3, 1, 1.06], ("regressed", 200, 200, 100)),
    "on-the-margins": ([3, 1.01, 1, 1.05], ("plateaued", 200, 200, 200)),
    "improving": ([3, 1.1, 1], ("improving", 300, 200, 0)),
    "near-zero": ([1, 0.0005, 0.00001, 0.0009], ("plateaued", 200, 200, 200)),
}
STATUSES = {
    "completed": run(FALLING),
    "stopped_early": run(FALLING, summary(100, 5), max_steps=500),
    "stopped_early-by-flag": run(
        FALLING,
        max_steps=500,
        stateful_callbacks={"TrainerControl": {"args": {"should_training_stop": True}}},
    ),
    "unfinished": run(FALLING, max_steps=500),
    "unfinished-after-resume": run(FALLING, summary(50, 5), max_steps=500),
    "unfinished-never-began": run(),
}
ORIGINAL = train([9, 8, 7, 6, 5])
RUNS = {
    "names": run(evals(**{name: [1, 2] for name in HIGHER + LOWER + NEITHER})),
    "dataset": run([{"step": 1, "eval_loss_set_runtime": 1, "eval_loss_set_score": 2}]),
    "gap": run(evals(f1=[0.2, 0.8, 0.8, 0.6], wer=[0, 1, 2, 3]), global_step=450, max_steps=900),
    "not-finite": run(evals(f1=[NAN, float("inf"), 0.5, NAN])),
    "post-training": Run(
        [*evals(loss=[1, 2]), *summary(200, 9), {"step": 200, "eval_loss": 0.5}, {"eval_loss": 0}]
    ),
    "noisy-plateau": run(train(noisy(line(3, 1, 100) + [1] * 300, 0.2), every=1)),
    "blocks": run(train(line(16, 1, 16))),
    "copies/original": run(ORIGINAL),
    "copies/same": run(ORIGINAL),
    "copies/earlier": run(ORIGINAL[:3]),
    "copies/same-seed": run(train([9, 8, 7.5])),
    "copies/same-end": run(train([9, 8.5, 7])),
    "copies/evals-a": run(evals(f1=[0.11, 0.12])),
    "copies/evals-b": run(evals(f1=[0.11])),
    "copies/empty-a": run(),
    "copies/empty-b": run(),
    "settings": run(
        FALLING,
        args={"learning_rate": 1, "evaluation_strategy": "steps", "max_steps": -1, "model": "m"},
        trial_params={"learning_rate": 2},
    ),
    **{name: case[0] for name, case in PRIMARY.items()},
    **{name: run(evals(wer=case[0])) for name, case in STATES.items()},
    **STATUSES,
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(tmp_path_factory.mktemp("metrics"), RUNS, SETTINGS)


def test_direction_comes_from_the_user_or_the_last_known_word(built):
    found = dict(rows(built, "log_key[6:], higher_is_better", "best_vs_final_gap", "names"))
    assert found == dict.fromkeys(HIGHER, True) | dict.fromkeys(LOWER, False)


def test_the_name_of_a_dataset_gives_no_direction(built):
    assert rows(built, "log_key", "convergence", "dataset") == []


@pytest.mark.parametrize("name", PRIMARY)
def test_primary_metric(built, name):
    assert rows(built, "primary_metric, best_value", "run_summary", name) == [PRIMARY[name][1:]]


def test_only_a_tie_is_ambiguous(built):
    found = built.sql("select run_name from run_summary where primary_is_ambiguous")
    assert set(found["run_name"]) & set(PRIMARY) == {"tied", "eval-before-test"}


def test_the_loss_of_a_reinforcement_run_has_no_direction(built):
    assert rows(built, "log_key", "convergence", "reward") == [("reward",)]


def test_gap(built):
    columns = "log_key, best_step, gap, gap_pct, steps_past_best, steps_after_final, is_censored"
    assert rounded(rows(built, columns, "best_vs_final_gap", "gap")) == [
        ("eval_f1", 200, 0.2, 25, 200, 50, True),
        ("eval_wer", 100, 3, None, 300, 50, True),
    ]


@pytest.mark.parametrize(
    ("name", "expected"), [("not-finite", (0.5, "nan", None)), ("post-training", (1, 2, 1))]
)
def test_best_is_finite_and_final_is_from_training(built, name, expected):
    found = rows(built, "best_value, final_value, gap", "best_vs_final_gap", name)
    assert rounded(found) == [expected]


@pytest.mark.parametrize("name", STATES)
def test_convergence(built, name):
    columns = "state, converged_step, step_to_90pct, steps_after_convergence"
    assert rows(built, columns, "convergence", name) == [STATES[name][1]]


def test_sixteen_train_points_are_smoothed_in_pairs(built):
    assert rows(built, "step, value", "milestones", "blocks") == [
        (20 * n, 17.5 - 2 * n) for n in range(1, 9)
    ]


def test_noise_on_a_plateau_is_neither_progress_nor_regression(built):
    [(state, step)] = rows(built, "state, converged_step", "convergence", "noisy-plateau")
    assert state == "plateaued"
    assert 90 <= step <= 250  # the plateau runs from 100 to 400


@pytest.mark.parametrize("name", STATUSES)
def test_status(built, name):
    assert rows(built, "status", "run_summary", name) == [(name.split("-")[0],)]


def test_a_duplicate_is_a_whole_log_that_another_run_starts_with(built):
    found = built.sql("""
        select copy.run_name, original.run_name
        from run_summary as copy join runs as original on copy.duplicate_of = original.run_id
        where copy.run_name like 'copies/%' order by all
    """)
    assert found.rows() == [
        ("copies/earlier", "copies/original"),
        ("copies/evals-b", "copies/evals-a"),
        ("copies/same", "copies/original"),
    ]


def test_a_setting_comes_from_its_most_specific_source(built):
    assert rows(built, "name, value_text, source", "run_settings", "settings") == [
        ("eval_strategy", "steps", "training_args.json"),
        ("learning_rate", "2", "trial_params"),
        ("max_steps", "100", "trainer_state.json"),
        ("model", "m", "training_args.json"),
        ("peak_learning_rate", "0.0001", "trainer_state.json"),
    ]
    assert rows(built, "base_model", "run_summary", "settings") == [("m",)]
