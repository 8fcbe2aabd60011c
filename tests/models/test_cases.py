"""Small made-up runs, each standing for a kind that people have reported."""

import pytest
from given_runs import answer, rows
from helpers import ROOT

from warehouse import Warehouse

#: Each case's verdict, findings and primary metric.
ANSWERS = {
    "dpo-stuck": ("failed", "no_gradient", "loss"),
    "frozen-adapter": ("failed", "no_gradient", "eval_loss"),
    "grpo-collapse": ("failed", "collapsed, kl_explosion", "reward"),
    "ppo-reward-falls": ("warning", "worsening", "objective/rlhf_reward"),
    "wer-always-1": ("warning", "stuck_score", "eval_wer"),
    "loss-drops-to-zero": ("warning", "zero_loss", "loss"),
    "eval-loss-always-nan": ("warning", "non_finite_eval", "eval_token_acc"),
    "negated-wer": ("ok", None, "eval_neg_wer"),
    "grpo-aux-loss": ("ok", None, "eval_reward"),
    "self-distillation": ("ok", None, "self_distillation/reward_mean"),
    "retrieval-metrics": ("ok", None, "eval_dev_cosine_ndcg@10"),
}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    warehouse = Warehouse(tmp_path_factory.mktemp("cases") / "runs.warehouse")
    warehouse.ingest(ROOT / "tests" / "data" / "cases")
    return warehouse


def told(cases, name):
    return " ".join(str(cases.show(name)).split())


def kept(cases, name):
    return dict(answer(cases, "checkpoints", "step reason", pattern=name, advice="keep"))


@pytest.mark.parametrize("name", ANSWERS)
def test_verdict_and_metric(cases, name):
    both = "run_health join run_summary using (run_id, run_name, verdict)"
    assert rows(cases, "verdict, findings, primary_metric", both, name) == [ANSWERS[name]]


def test_a_frozen_adapter_is_told_of_its_missing_gradient(cases):
    assert "the gradient norm is 0 in every entry; all 6 evals" in told(cases, "frozen-adapter")


def test_a_collapse_is_dated_names_kl_and_starts_the_waste(cases):
    [(step, evidence)] = rows(cases, "first_step, evidence", "run_health", "grpo-collapse")
    assert (step, "as KL went from" in evidence) == (360, True)
    assert rows(cases, "cause, wasted_steps", "waste", "grpo-collapse") == [("failure", 140)]


def test_a_reinforcement_run_shows_its_own_signals(cases):
    signals = "grpo reward 1.14 → 0 KL 0.00809 → 47.2 completion length 644 → 1024"
    assert signals in told(cases, "grpo-collapse")


def test_a_drop_to_zero_is_no_best_and_the_checkpoint_before_it_stays(cases):
    [(best, step)] = rows(cases, "best_value, best_step", "run_summary", "loss-drops-to-zero")
    assert (round(best, 1), step <= 300) == (0.9, True)
    assert kept(cases, "loss-drops-to-zero") == {
        300: "best saved (estimated), last before zero_loss",
        600: "latest",
    }


def test_a_negated_metric_keeps_its_highest_checkpoint(cases):
    assert kept(cases, "negated-wer") == {500: "best saved, Trainer's best, latest"}


def test_a_rising_reward_wasted_nothing(cases):
    assert rows(cases, "wasted_steps", "waste", "grpo-aux-loss") == [(0,)]


def test_a_guessed_metric_is_called_one(cases):
    assert "ndcg@10, which is a guess" in told(cases, "retrieval-metrics")
    assert "guess" not in told(cases, "negated-wer")


def test_a_pre_empted_run_is_unfinished(cases):
    assert rows(cases, "status", "run_summary", "pre-empted") == [("unfinished",)]


def test_steps_that_were_never_evaluated_are_shown(cases):
    assert "1,125 steps came after the last eval" in told(cases, "unevaluated-tail")
    found = answer(cases, "best-vs-final", "steps_after_final", pattern="unevaluated-tail")
    assert found == [(1125,)]


def test_unknown_hours_are_explained(cases):
    why = "hours unknown, as the summary times only the steps since a resume"
    assert why in told(cases, "summary-after-resume")


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    warehouse = Warehouse(tmp_path_factory.mktemp("reported") / "runs.warehouse")
    names = ("swift-rlhf", "grpo-all-truncated", "kto-nan-only-in-the-log")
    warehouse.ingest([ROOT / "tests" / "data" / "reported" / name for name in names])
    return warehouse


def test_the_objective_of_an_ms_swift_run_is_that_of_its_rlhf_type(reported):
    found = reported.sql("""
        select value_text, objective from run_summary join run_settings using (run_id)
        where name = 'rlhf_type'
    """)
    same = {name: name for name in ("cpo", "dpo", "kto", "orpo", "simpo")}
    assert dict(found.rows()) == same | {"gkd": "distillation"}


def test_truncation_is_named_and_a_nan_in_the_log_alone_is_a_warning(reported):
    found = reported.sql("""
        select objective, verdict, main_finding from run_summary
        where parent_dir not like '%swift-rlhf' order by all
    """)
    assert found.rows() == [
        ("grpo", "warning", "truncated_completions"),
        ("kto", "warning", "non_finite_loss"),
    ]
