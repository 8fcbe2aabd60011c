"""What a log's clock changes in the answers."""

import pytest
from models.given import answer, build, evals, rounded, rows, run, summary, timed, train

# Each entry of the first half takes 6 minutes, and each of the second 30.
WERS = run(train([5, 4, 3, 2], every=100), evals(wer=[50, 20, 21, 21]))
SECONDS = [360] * 4 + [1800] * 4
ACTIVITY = "staging.run_activity join runs using (run_id)"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    steady = run(train([1 / n for n in range(1, 21)]), max_steps=900, checkpoints=(100,))
    runs = {
        "measured": timed(WERS, SECONDS),
        "estimated": run(evals(wer=[50, 20, 21, 22]), summary(400, 7200)),
        "steady": timed(steady, [900] * 20),
        "slow-evals": timed(run(train([2 / n for n in range(1, 21)])), [10] * 19 + [4000]),
    }
    return build(tmp_path_factory.mktemp("hours"), runs)


def test_waste_counts_the_hours_that_the_wasted_steps_took(built):
    found = answer(built, "waste", "run_name est_wasted_hours hours_basis", pattern="[em]*")
    assert rounded(found) == [
        ("(total: 2 runs, 2 timed)", 3, "mixed"),
        ("measured", 2, "measured"),
        ("estimated", 1, "estimated"),
    ]


def test_time_to_target(built):
    columns = "run_name est_hours hours_basis"
    found = answer(built, "time-to-target", columns, metric="wer", target=25)
    assert rounded(found) == [("estimated", 1, "estimated"), ("measured", 0.4, "measured")]


def test_early_stopping(built):
    columns = "stop_step est_hours_saved hours_basis"
    found = answer(built, "early-stopping", columns, run="measured", patience=1)
    assert rounded(found) == [(300, 1, "measured")]


def test_a_run_is_stalled_by_its_logs_own_habits(built):
    assert rows(built, "stall_seconds, seconds_per_step", ACTIVITY, "steady") == [(2700, 90)]
    assert rows(built, "stall_seconds", ACTIVITY, "slow-evals") == [(6000,)]
    heard = "epoch(last_heard_at - started_at)"
    assert rows(built, heard, "staging.run_activity join run_summary using (run_id)", "steady") == [
        (18000,)
    ]
