"""A run's level, against chance, sense and its peers."""

import math
import shutil

import pytest
from given_runs import build, classifier, evals, language_model, line, noisy, rows, run, train
from helpers import ROOT

from warehouse import Warehouse

GPT2 = math.log(50257)
STEADY = {"gradient_accumulation_steps": 1}
ACCUMULATING = {"gradient_accumulation_steps": 8}
FALLING = line(3, 1, 30)


def tokens(first, last, *, every=10, vocabulary=50257, **more):
    config = vocabulary and language_model(vocabulary)
    return run(train(noisy(line(first, last, 30), 0.005), every), config=config, **more)


def classes(count, losses, **scores):
    log = train(noisy(line(losses[0], losses[-1], 30), 0.002))
    return run(log, evals(loss=losses, **scores), config=count and classifier(count))


#: Each run, its verdict and its main finding.
LEVELS = {
    "tokens-at-chance": (tokens(GPT2, GPT2, every=3, args=STEADY), "failed", "at_chance"),
    "tokens-creep": (tokens(GPT2, 10.1, args=STEADY), "failed", "at_chance"),
    "tokens-creep-further": (tokens(GPT2, 8.8, args=STEADY), "warning", "suspect_level"),
    "tokens-learn": (tokens(GPT2, 6, args=STEADY), "ok", None),
    "few-tokens-creep": (tokens(5.55, 5.3, vocabulary=256, args=STEADY), "failed", "at_chance"),
    "many-tokens-at-that-loss": (tokens(5.55, 5.3, args=STEADY), "ok", None),
    "tokens-of-an-adapter": (
        tokens(11.7, 11.1, vocabulary=None, args=STEADY | {"task_type": "CAUSAL_LM"}),
        "failed",
        "at_chance",
    ),
    "tokens-with-no-settings": (tokens(GPT2, 10.1, vocabulary=None), "warning", "suspect_level"),
    "tokens-in-a-short-trial": (
        tokens(GPT2, 10.1, every=1, args=STEADY),
        "warning",
        "suspect_level",
    ),
    "tokens-warming-up": (tokens(GPT2, 10.5, every=1, max_steps=400), "unknown", None),
    "tokens-on-their-way": (tokens(GPT2, 10.1, max_steps=9000), "unknown", None),
    "tokens-creep-on-and-on": (
        tokens(GPT2, 10.1, every=100, args=STEADY, max_steps=9000),
        "warning",
        "suspect_level",
    ),
    "commonest-token-only": (
        run(
            train([13, *noisy([7.4] * 29, 0.01)], mean_token_accuracy=[0.04] * 30),
            config=language_model(32000),
        ),
        "warning",
        "suspect_level",
    ),
    "twice-the-loss-of-a-guess": (tokens(48, 26, args=STEADY), "warning", "suspect_level"),
    "absurd-vocabulary": (tokens(3, 1, vocabulary=1e30), "ok", None),
    "detector-at-that-loss": (
        run(train(line(GPT2, 10, 30)), config={"architectures": ["DetrForObjectDetection"]}),
        "ok",
        None,
    ),
    "scaled-and-healthy": (tokens(8 * 2.5, 8 * 1.3, args=ACCUMULATING), "ok", None),
    "scaled-or-at-chance": (tokens(11.3, 10.2, args=ACCUMULATING), "warning", "suspect_level"),
    "scaled-by-its-token-accuracy": (
        run(
            train(line(11.3, 10.2, 30), mean_token_accuracy=[0.7] * 30),
            args=ACCUMULATING,
            config=language_model(50257),
        ),
        "ok",
        None,
    ),
    "scaled-and-at-chance": (
        tokens(8 * GPT2, 8 * 10.3, args=ACCUMULATING),
        "warning",
        "suspect_level",
    ),
    "summed": (tokens(400, 60, args=STEADY), "ok", None),
    "exploded-and-falling": (tokens(1400, 30, args=STEADY), "warning", "suspect_level"),
    "ten-classes-creep": (
        classes(10, [2.35, 2.3, 2.28], accuracy=[0.09, 0.11, 0.12]),
        "failed",
        "at_chance",
    ),
    "a-thousand-classes-at-that-loss": (
        classes(1000, [2.35, 2.3, 2.28], accuracy=[0.4, 0.45, 0.47]),
        "ok",
        None,
    ),
    "two-classes-fall-to-chance": (classes(2, [3, 0.9, 0.694]), "warning", "suspect_level"),
    "two-classes-fall-to-a-guess": (
        classes(2, [3, 0.9, 0.694], accuracy=[0.5, 0.49, 0.51]),
        "failed",
        "at_chance",
    ),
    "distilled-to-that-loss": (classes(2, [2, 0.9, 0.69], f1=[0.9, 0.9, 0.901]), "ok", None),
    "a-hundred-classes-with-no-config": (
        classes(None, [4.63, 4.55, 4.5], accuracy=[0.01, 0.02, 0.03]),
        "warning",
        "suspect_level",
    ),
    "many-labels-at-once": (
        run(
            train(line(1.2, 0.75, 30)),
            evals(loss=[1, 0.8, 0.78], accuracy=[0.2, 0.28, 0.3], f1=[0.45, 0.6, 0.68]),
            config=classifier(6) | {"problem_type": "multi_label_classification"},
        ),
        "ok",
        None,
    ),
    "calibrated-from-the-first-eval": (
        classes(2, [0.43, 0.42, 0.41], accuracy=[0.853, 0.855, 0.855], f1=[0.85, 0.853, 0.855]),
        "ok",
        None,
    ),
    "declared-regression-with-no-score": (
        run(train(line(9e4, 8e3, 30)), config=classifier(1) | {"problem_type": "regression"}),
        "ok",
        None,
    ),
    "classes-unknown-fall-to-that-loss": (classes(None, [3, 0.9, 0.694]), "ok", None),
    "memorised-with-evals-at-chance": (
        run(
            train(line(0.69, 0.05, 30)),
            evals(accuracy=[0.5, 0.51, 0.5]),
            config=classifier(2),
        ),
        "warning",
        "suspect_level",
    ),
    "evaluated-only-before-training": (
        run(train(line(0.69, 0.1, 30)), [{"step": 0, "eval_accuracy": 0.5}], config=classifier(2)),
        "ok",
        None,
    ),
    "one-class-by-its-f1": (
        classes(None, [1.5, 1.35, 1.3], accuracy=[0.45, 0.45, 0.45], macro_f1=[0.1241] * 3),
        "failed",
        "at_chance",
    ),
    "one-class-by-its-loss": (
        classes(2, [0.65, 0.61, 0.6], accuracy=[0.71, 0.712, 0.71]),
        "warning",
        "suspect_level",
    ),
    "one-class-of-five-by-its-loss": (
        classes(5, [1.45, 1.41, 1.4], accuracy=[0.45, 0.452, 0.45]),
        "warning",
        "suspect_level",
    ),
    "converged-before-the-first-eval": (
        run(train(line(0.69, 0.1, 30)), evals(loss=[0.33, 0.32, 0.33], accuracy=[0.9, 0.9, 0.901])),
        "ok",
        None,
    ),
    "regression-in-the-billions": (
        run(train(line(9e9, 2e9, 30)), evals(rmse=[9e4, 6e4, 4.5e4])),
        "ok",
        None,
    ),
    "thousands-beside-a-flat-score": (
        run(train(line(9000, 3000, 30)), evals(wer=[0.99, 0.98, 0.99])),
        "failed",
        "absurd_loss",
    ),
    "thousands-while-the-score-gains": (
        run(train(line(9000, 3000, 30)), evals(wer=[0.9, 0.5, 0.35])),
        "ok",
        None,
    ),
    "thousands-with-no-score": (run(train(line(9000, 3000, 30))), "warning", "suspect_level"),
    "millions-of-a-language-model": (tokens(9e6, 3e6), "failed", "absurd_loss"),
    "huge-norms-beside-a-flat-score": (
        run(train(line(4, 3, 30), grad_norm=[5e6] * 30), evals(f1=[0.2, 0.19, 0.2])),
        "failed",
        "absurd_loss",
    ),
    "huge-norms-of-a-scaled-loss": (run(train(FALLING, grad_norm=[5e6] * 30)), "ok", None),
}


def scoring(best, examples=1000, **more):
    timing = {"runtime": [2] * 3, "samples_per_second": [examples / 2] * 3}
    return run(train(FALLING), evals(accuracy=[best / 2, best * 0.9, best], **timing), **more)


PEERS = {
    "sweep/best": scoring(0.72),
    "sweep/second": scoring(0.55),
    "sweep/lost": scoring(0.07, examples=1003),
    "sweep/other-eval-set": scoring(0.03, examples=300),
    "sweep/other-dataset": scoring(0.04, args={"dataset_name": "hard"}),
    "sweep/just-begun": scoring(0.05, max_steps=90_000),
    "sweep/on-its-way": scoring(0.1, max_steps=500),
    "elsewhere/alone": scoring(0.06),
}
#: Real Trainer runs on tiny models, from scripts/make_rate_fixtures.py, and one more that exploded.
RATES = {
    "classifier-fitting": "ok",
    "classifier-creeping": "warning",
    "classifier-too-low": "failed",
    "classifier-too-high": "failed",
    "classifier-exploded": "failed",
    "language-model-fitting": "ok",
    "language-model-creeping": "failed",
    "language-model-too-low": "failed",
    "language-model-too-high": "warning",
    "language-model-exploded": "failed",
    "sgd-lr-1e6": "failed",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    runs = {name: case[0] for name, case in LEVELS.items()} | PEERS
    return build(tmp_path_factory.mktemp("levels"), runs)


@pytest.fixture
def own(built, tmp_path):
    return Warehouse(shutil.copytree(built.path, tmp_path / "runs.warehouse"))


def behind(warehouse):
    found = warehouse.sql("select run_name from run_findings where finding = 'behind_peers'")
    return found["run_name"].to_list()


@pytest.mark.parametrize("name", LEVELS)
def test_level(built, name):
    assert rows(built, "verdict, main_finding", "run_health", name) == [LEVELS[name][1:]]


@pytest.mark.slow
def test_real_runs_at_rates_far_too_low_and_far_too_high_are_never_ok(warehouse):
    warehouse.ingest(ROOT / "tests" / "data" / "rates")
    assert dict(warehouse.sql("select run_name, verdict from run_health").rows()) == RATES


def test_the_count_of_labels_is_stored_and_their_names_are_not(built):
    stored = built.sql("""
        select run_name, name, value_number from params join runs using (run_id)
        where name like '%label%' and run_name similar to 'ten-classes.*|two.*chance|summed'
        order by all
    """)
    assert stored.rows() == [
        ("ten-classes-creep", "num_labels", 10),
        ("two-classes-fall-to-chance", "num_labels", 2),
    ]


def test_only_a_run_far_behind_a_peer_on_the_same_data_is_told_so_and_which(built):
    assert behind(built) == ["sweep/lost"]
    [(verdict, evidence)] = rows(built, "verdict, evidence", "run_health", "sweep/lost")
    assert verdict == "warning"
    assert evidence.startswith("eval_accuracy is 0.07 at best, where sweep/best reached 0.72.")


@pytest.mark.slow
def test_an_ablation_can_be_labelled_out_of_it(own):
    own.label("sweep/lost", set={"ablation": "no attention"})
    assert behind(own) == []


@pytest.mark.slow
def test_a_change_to_its_peers_reaches_a_run_that_did_not_change(own):
    own.label("sweep/best", "sweep/second", set={"exclude": True})
    assert rows(own, "verdict", "run_summary", "sweep/lost") == [("ok",)]
    own.label("sweep/best", unset="exclude")
    assert rows(own, "verdict", "leaderboard", "sweep/lost") == [("warning",)] * 2


def test_being_behind_can_be_made_a_failure_like_any_finding(own):
    (own.path / "warehouse.toml").write_text('[findings]\nbehind_peers = "failed"\n')
    own.build()
    columns = "verdict, best_value, convergence_state"
    assert rows(own, columns, "run_summary", "sweep/lost") == [("failed", None, "failed")]
