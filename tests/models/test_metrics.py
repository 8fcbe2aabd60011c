"""Direction, the primary metric, the gap, convergence and the run summary, on given rows."""

import pytest
from given_runs import NAN, Run, build, evals, line, noisy, rounded, rows, run, summary, train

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
    "exact",
    "combined_score",
    "mar_100",
    "margin",
    "pass@1",
    "hits@10",
    "win_rate",
    "top1",
    "jaccard",
    "qwk",
    "cider",
    "comet",
    "sari",
    "rocauc",
    "f1_TIME",
    "accuracy_per_class",
    "neg_wer",
    "1-wer",
    "one_minus_cer",
    "neg_log_loss",
    "negative_f1",
    "1.precision",
    "rewards/length_penalty/mean",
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
    "der",
    "per",
    "mer",
    "mase",
    "top1_error",
    "f1_error",
    "1-accuracy",
    "neg_loss",
    "negative_log_likelihood",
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
    "best_f1_thresh",
    "rewards/length_penalty/std",
    "per_device_batch",
    "pass_through",
]
SETTINGS = (
    '[directions]\n"house_*" = "max"\neval_odd_recall = "min"\ndrift = "min"\ngrad_norm = "min"\n'
)

TWO = evals(loss=[3, 2, 2.5], f1=[0.1, 0.2, 0.3], score=[5, 9, 7])
FALLING = train(line(3, 1, 10))
PRIMARY = {
    "named": (run(TWO, args={"metric_for_best_model": "f1"}, best_metric=2), "eval_f1", 0.3),
    "prefixed": (run(TWO, args={"metric_for_best_model": "eval_f1"}), "eval_f1", 0.3),
    "named-but-absent": (run(TWO, args={"metric_for_best_model": "bleu"}), "eval_f1", 0.3),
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
    "untracked": (run(TWO), "eval_f1", 0.3),
    "score-never-changes": (run(evals(loss=[3, 2], f1=[0, 0])), "eval_f1", 0),
    "token-accuracy": (run(evals(loss=[3, 2], mean_token_accuracy=[0.1, 0.2])), "eval_loss", 2),
    "tracked-but-never-finite": (
        run(evals(loss=[NAN], token_acc=[0.5]), args={"metric_for_best_model": "loss"}),
        "eval_token_acc",
        0.5,
    ),
    "dead-before-its-first-eval": (
        run(train([2, 1.9, NAN, NAN]), evals(loss=[NAN, NAN])),
        "eval_loss",
        None,
    ),
    "squad": (run(evals(HasAns_f1=[3], best_f1=[4], exact=[1], f1=[2])), "eval_f1", 2),
    "entities": (run(evals(A_f1=[3], overall_accuracy=[1], overall_f1=[2])), "eval_overall_f1", 2),
    "classes": (run(evals(f1_0=[1], f1_negative=[2], accuracy=[3])), "eval_accuracy", 3),
    "train-set": (
        run(evals(train_f1=[0.9], test_f1=[0.8], validation_f1=[0.7])),
        "eval_validation_f1",
        0.7,
    ),
    "minimised-on-purpose": (
        run(
            evals(forget_accuracy=[0.9, 0.1]),
            args={"metric_for_best_model": "forget_accuracy", "greater_is_better": False},
        ),
        "eval_forget_accuracy",
        0.1,
    ),
    "speech": (run(evals(cer=[1], loss=[3], wer=[2])), "eval_wer", 2),
    "two-classes-only": (run(evals(A_f1=[1], B_f1=[2])), "eval_A_f1", 1),
    "compound-told": (
        run(
            evals(f1_error=[1, 2]),
            args={"metric_for_best_model": "f1_error", "greater_is_better": True},
        ),
        "eval_f1_error",
        2,
    ),
    "negated-told": (
        run(
            evals(neg_wer=[1, 2]),
            args={"metric_for_best_model": "neg_wer", "greater_is_better": False},
        ),
        "eval_neg_wer",
        1,
    ),
    "reward-over-aux-loss": (run(train([0] * 2, reward=[1, 3]), evals(aux_loss=[8])), "reward", 3),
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
    "regressed": ([3, 1, 1.2], ("regressed", 200, 200, 100)),
    "on-the-margins": ([3, 1.01, 1, 1.05], ("plateaued", 200, 200, 200)),
    "improving": ([3, 1.1, 1], ("improving", 300, 200, 0)),
    "slight-setback": ([3, 1, 1.04], ("plateaued", 200, 200, 100)),
    "flat": ([2, 1.99, 2.01, 2], ("flat", None, None, None)),
    "flat-and-noisy": (noisy([2] * 20, 0.1), ("flat", None, None, None)),
    "small-steady-gains": (line(3, 2.7, 60), ("improving", 6000, 5500, 0)),
    "small-but-always-gaining": (line(2.6, 2.56, 8), ("improving", 800, 800, 0)),
    "falls-on-after-a-plunge": ([6.8, *line(1.9, 1.4, 60)], ("improving", 6100, 200, 0)),
    "level-after-a-plunge": ([6.8, *line(1.45, 1.4, 20)], ("plateaued", 1600, 200, 500)),
    "little-progress-in-all": ([100, 99, 97.5, 97, 97, 97, 97], ("plateaued", 400, 400, 300)),
    "near-zero": ([1, 0.0005, 0.00001, 0.0009], ("plateaued", 200, 200, 200)),
}
STOPPED = {
    "global_step": 137,
    "max_steps": 500,
    "save_steps": 100,
    "stateful_callbacks": {"TrainerControl": {"args": {"should_training_stop": True}}},
}
PAIRS = "rewards/chosen rewards/margins"
POLICY = "objective/kl objective/rlhf_reward objective/scores"
#: The keys that tell each trainer from the others, and its settings where the keys cannot.
OBJECTIVES = {
    "supervised": ("mean_token_accuracy entropy", {}),
    "dpo": (PAIRS, {}),
    "dpo-with-nll": (f"{PAIRS} nll_loss", {"rpo_alpha": 1}),
    "cpo": (f"{PAIRS} nll_loss", {}),
    "orpo": (f"{PAIRS} nll_loss log_odds_ratio", {}),
    "kto": (f"{PAIRS} kl", {}),
    "bco": (f"{PAIRS} delta", {}),
    "reward_model": ("accuracy margin min_reward mean_reward max_reward", {}),
    "grpo": ("reward reward_std kl", {}),
    "rloo": ("reward reward_std kl", {"normalize_advantages": False}),
    "ppo": (f"{POLICY} loss/value_avg", {}),
    "online_dpo": (f"{POLICY} {PAIRS} objective/scores_margin", {}),
    "xpo": (f"{PAIRS} objective/model_scores objective/scores_margin loss/xpo", {}),
    "nash_md": (f"{PAIRS} rewards/probabilities", {}),
    "sdpo": ("self_distillation/reward_mean self_distillation/distillation_loss", {}),
    "distillation": ("on_policy_loss", {}),
    "distillation-of-samples": ("completions/mean_length entropy", {}),
    "distillation-by-its-teacher": ("entropy", {"teacher_model_name_or_path": "large"}),
    "distillation-async": ("jsd teacher_entropy sample/staleness_mean", {}),
    "grpo-async": ("reward reward_trained reward_group_std sample/staleness_mean", {}),
    "simpo": (f"{PAIRS} nll_loss", {"loss_type": "simpo", "cpo_alpha": 0}),
    "reinforcement": ("rollout/mean_reward", {}),
}
STATUSES = {
    "completed": run(FALLING),
    "stopped_early": run(FALLING, summary(100, 5), max_steps=500),
    "stopped_early-by-flag": run(
        FALLING,
        max_steps=500,
        stateful_callbacks={"TrainerControl": {"args": {"should_training_stop": True}}},
    ),
    "stopped_early-at-an-eval": run(evals(137, loss=[1]), **STOPPED),
    "stopped_early-with-a-summary": run(FALLING, summary(137, 5), **STOPPED),
    "unfinished-pre-empted": run(FALLING, **STOPPED),
    "unfinished-pre-empted-with-a-summary": run(
        FALLING, summary(137, 5), args={"enable_jit_checkpoint": True}, **STOPPED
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
    "solved-before-the-first-eval": run(
        train([0.9, 0.1, 0.01, 0.003], every=100), evals(loss=[0.004, 0.0023, 0.0026, 0.003])
    ),
    "near-the-ceiling": run(evals(accuracy=[0.9, 0.98, 0.99, 0.98, 0.97, 0.96, 0.95])),
    "train-metrics": run(
        train(
            [3, 2, 1], drift=[5, 6, 9], accuracy=[0, 0.5, 1], grad_norm=[7, 8, 9], other=[1, 2, 3]
        )
    ),
    "after-training": Run(
        [*FALLING, *summary(100, 5), {"step": 100, "eval_loss": 0.5, "eval_accuracy": 0.9}]
    ),
    **{
        f"objective/{name}": run(train([1], **{key: [1] for key in keys.split()}), args=args)
        for name, (keys, args) in OBJECTIVES.items()
    },
    "blocks": run(train(line(16, 1, 16))),
    "copies/original": run(ORIGINAL),
    "copies/same": run(ORIGINAL),
    "copies/earlier": run(ORIGINAL[:3], max_steps=ORIGINAL[-1]["step"]),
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
    assert set(found["run_name"]) & set(PRIMARY) == {"tied", "two-classes-only"}


@pytest.mark.parametrize(
    ("name", "is_guess"),
    [("named", False), ("tied", True), ("untracked", True), ("no-eval-loss", False)],
)
def test_a_choice_among_untracked_metrics_is_called_a_guess(built, name, is_guess):
    assert rows(built, "primary_is_guess", "run_summary", name) == [(is_guess,)]


def test_train_metrics_get_a_direction_too(built):
    assert rows(built, "log_key, best_value, is_primary", "convergence", "train-metrics") == [
        ("accuracy", 1, False),
        ("drift", 5, False),
        ("grad_norm", 7, False),
        ("loss", 1, True),
    ]


@pytest.mark.parametrize("name", OBJECTIVES)
def test_objective(built, name):
    assert rows(built, "objective", "run_summary", f"objective/{name}") == [(name.split("-")[0],)]


def test_a_reward_model_is_not_judged_by_its_mean_reward(built):
    found = rows(built, "log_key, is_primary", "convergence", "objective/reward_model")
    assert found == [("accuracy", False), ("loss", True), ("margin", False)]


def test_a_run_that_evaluated_only_afterwards_shows_that_result(built):
    found = built.query("runs", params={"pattern": "after-training"})
    assert found.select("after_training_metric", "after_training_value").rows() == [
        ("eval_accuracy", 0.9)
    ]
    assert "eval_accuracy=0.9  eval_loss=0.5  (after training)" in str(built.show("after-training"))


def test_an_accuracy_near_its_ceiling_regresses_by_the_errors_that_it_adds(built):
    assert rows(built, "convergence_state", "run_summary", "near-the-ceiling") == [("regressed",)]


def test_a_tiny_rise_in_a_solved_loss_is_no_regression(built):
    assert rows(built, "convergence_state", "run_summary", "solved-before-the-first-eval") == [
        ("plateaued",)
    ]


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
