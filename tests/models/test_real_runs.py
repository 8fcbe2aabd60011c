"""The models against real Trainer output, whose right answers were recorded apart from them."""

import json
from operator import itemgetter

import pytest
from given_runs import answer, rounded, rows
from helpers import KNOWN, PUBLIC, needs_public
from models import labelled

from warehouse import Warehouse

STRUCTURE = json.loads((KNOWN / "structure" / "truth.json").read_text())
STATUS = {
    "completed": "completed",
    "stopped early": "stopped_early",
    "unknown from the files": "unfinished",
}


def test_samples_have_the_expected_gap_and_convergence(sample_warehouse):
    found = sample_warehouse.sql("""
        select run_name, log_key, gap.best_value, gap.best_step, gap.final_value, gap.final_step,
            gap, converged_step, step_to_90pct, state, is_censored
        from best_vs_final_gap as gap join convergence using (run_name, log_key)
        where gap.is_primary or run_name like 'asr%' order by all
    """)
    assert [row[:7] for row in rounded(found.rows())] == [
        ("asr-10k-steps", "eval_loss", 0.8467, 3000, 0.8488, 10000, 0.0021),
        ("asr-10k-steps", "eval_wer", 16.384, 9000, 16.5882, 10000, 0.2042),
        ("wav2vec2-xls-r-300m", "eval_accuracy", 0.5544, 2610, 0.5529, 2700, 0.0015),
        ("whisper-small-clean", "eval_wer", 2.3162, 300, 2.3162, 300, 0),
        ("whisper-small-finetuned", "eval_wer", 95.7479, 300, 95.7479, 300, 0),
    ]
    assert [row[7:] for row in found.rows()] == [
        (3000, 3000, "plateaued", False),
        (9000, 9000, "plateaued", False),
        (2610, 1980, "plateaued", False),
        (300, 300, "improving", True),
        (300, 200, "improving", False),
    ]
    frozen = "zero-learning-rate"
    assert rows(sample_warehouse, "log_key, state, converged_step", "convergence", frozen) == [
        ("loss", "failed", None)
    ]


def test_samples_have_the_expected_findings(sample_warehouse):
    assert answer(sample_warehouse, "findings", "run_name severity finding first_step") == [
        ("whisper-small-clean", "warning", "loss_spike", 225),
        ("whisper-small-clean", "info", "skipped_steps", 200),
        ("zero-learning-rate", "failed", "zero_learning_rate", 0),
    ]


def test_the_asr_sample_spent_half_its_time_on_evals_and_reached_wer_20_halfway(sample_warehouse):
    asr = {"pattern": "asr*"}
    assert rounded(answer(sample_warehouse, "waste", "eval_time_share", **asr), 3)[-1] == (0.487,)
    reached = answer(sample_warehouse, "time-to-target", "step", metric="wer", target=20, **asr)
    assert reached == [(5000,)]


@pytest.mark.parametrize("case", STRUCTURE)
def test_structure_cases_agree_with_their_truth(known, case):
    scores = itemgetter("best_step", "best_value", "final_eval_step", "final_eval_value")
    expected = sorted(
        (STATUS[run["status"]], run["tracked_metric"], run["direction"] == "max", *scores(run))
        for run in STRUCTURE[case].get("runs", [STRUCTURE[case]])
    )
    found = known.sql(
        """
        select status, log_key, gap.higher_is_better, gap.best_step, gap.best_value,
            gap.final_step, gap.final_value
        from run_summary join best_vs_final_gap as gap using (run_id, run_name)
        where starts_with(run_name, $name) and if(primary_is_guess, log_key = $key, is_primary)
        order by all
        """,
        params={"name": f"structure/{case}", "key": expected[0][1]},
    )
    assert found.rows() == expected


def test_only_the_runs_that_kept_a_wrong_best_are_told_so(known):
    found = known.sql("""
        select run_name, finding, first_step from run_findings
        where finding in ('wrong_direction', 'best_not_saved') order by all
    """)
    assert found.rows() == [
        ("structure/best-only-on-saves-5.27.1", "best_not_saved", 70),
        ("structure/early-stopped-between-saves-5.27.1", "best_not_saved", 40),
        ("structure/wrong-direction-5.27.1", "wrong_direction", 20),
    ]


def test_the_replay_stops_where_the_real_callback_did(known):
    stops = answer(known, "early-stopping", "stop_step", run="early-stopped-5.27.1", patience=3)
    assert stops == [(STRUCTURE["early-stopped-5.27.1"]["last_step"],)]


def test_the_base_model_comes_from_the_adapter(known):
    assert rows(known, "base_model", "run_summary", "structure/lora-5.27.1") == [
        (STRUCTURE["lora-5.27.1"]["base_model"],)
    ]


def test_a_resumed_run_is_paced_by_the_steps_since_its_resume(known):
    query = """
        select est_hours * 3600 / train_runtime from run_summary join runs using (run_id, run_name)
        where run_name = 'structure/resumed-5.27.1'
    """
    assert known.sql(query).item() == pytest.approx(160 / 80)


def test_a_checkpoint_that_forks_share_counts_once_and_stays_if_either_keeps_it(known):
    found = known.sql("""
        select step, advice, runs_sharing from checkpoints
        where run_name like '%resumed-from-earlier%' order by step
    """)
    assert found.rows() == [
        (40, "reclaimable", 2),
        (80, "keep", 2),  # The second training was resumed from it.
        (120, "keep", 1),
        (160, "reclaimable", 1),
        (200, "keep", 1),
    ]


@pytest.mark.slow
@needs_public
def test_the_public_archive_passes_the_data_tests_and_few_of_its_runs_fail(tmp_path):
    public = Warehouse(tmp_path / "runs.warehouse")
    public.ingest(PUBLIC)
    assert [result for result in public.test() if not result.passed] == []
    failed = public.sql("""
        select left(run_name, 4), main_finding from run_health where verdict = 'failed' order by all
    """)
    assert failed.rows() == [
        ("p002", "diverged"),
        ("p002", "not_learning"),
        ("p002", "not_learning"),
        ("p057", "never_improved"),
        ("p057", "never_improved"),
        ("p061", "diverged"),
        ("p097", "at_chance"),
        ("p108", "at_chance"),
        ("p110", "diverged"),
        ("p115", "never_improved"),
        ("p119", "collapsed"),
    ]


@pytest.mark.slow
@needs_public
def test_the_labelled_runs_agree_with_their_labels_but_for_three(tmp_path):
    archives = [PUBLIC.with_name("blind"), PUBLIC.with_name("labelled")]
    runs = labelled.judge(archives, tmp_path / "runs.warehouse")
    assert [run["last_state_file"] for run in runs if labelled.disagrees(run)] == [
        # Labelled doubtful, as a loss that falls so soon suggests a leak. No rule looks for that.
        "b06/model/trainer_state.json",
        # Labelled sound, though its accuracy is 0.5 at all 36 evals.
        "p153/trainer_output/checkpoint-360/trainer_state.json",
        # "Not regressed" holds for its primary metric; the eval loss that is named rose by 34%.
        "p162/checkpoint-5000/trainer_state.json",
    ]
