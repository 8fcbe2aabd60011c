"""What a log's clock changes in the answers."""

import pytest
from given_runs import answer, build, evals, rounded, rows, run, summary, timed, train

from warehouse import Warehouse, WarehouseError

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


class TestPlotByTime:
    def test_points_stand_at_the_time_that_they_were_logged(self, built):
        [panel] = built.plot("measured", metric="wer", x="time").panels
        [trace] = panel.traces
        assert panel.x == "hours"
        assert [point.x for point in trace.curve.points] == pytest.approx([0.2, 0.4, 1.4, 2.4])
        assert trace.curve.best.x == pytest.approx(0.4)

    def test_a_short_run_takes_a_smaller_unit(self, built):
        [panel] = built.plot("slow-evals", x="time").panels
        assert panel.x == "minutes"
        assert panel.traces[0].curve.points[-1].x == pytest.approx(4190 / 60)

    def test_an_estimate_is_never_drawn_as_time(self, built, caplog):
        [panel] = built.plot("measured", "estimated", metric="wer", x="time").panels
        assert [trace.curve.run_name for trace in panel.traces] == ["measured"]
        assert "estimated: left out 4 points of eval_wer with no measured time" in caplog.text
        with pytest.raises(WarehouseError, match="every point has no measured time"):
            built.plot("estimated", x="time")


def test_show_says_whether_time_was_measured(built):
    assert ", after 2.4 h; started 20" in built.show("measured").text(120)
    assert ", about 2 h\n" in built.show("estimated").text(120)


@pytest.mark.slow
def test_the_report_keeps_the_folders_of_an_exception_to_itself(tmp_path):
    (tmp_path / "job.out").write_text(
        "{'loss': 0.5, 'epoch': 1.0}\n{'loss': 0.4, 'epoch': 2.0}\n"
        "Traceback (most recent call last):\n"
        "OSError: cannot copy '/home/team/my data/a.bin' to /scratch/private/b.bin\n"
    )
    warehouse = Warehouse(tmp_path / "runs.warehouse")
    warehouse.ingest(tmp_path / "job.out")
    warehouse.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert r"cannot copy '\u2026/a.bin' to \u2026/b.bin" in page
    assert "/home/team" not in page
    assert "/scratch" not in page
