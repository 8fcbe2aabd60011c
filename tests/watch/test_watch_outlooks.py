"""What `watch` says of where a run will end."""

import json
import os
import sqlite3
import time
from contextlib import closing

import pytest
from given_runs import evals, run
from helpers import ROOT, write_file, write_state
from rich.console import Console
from rich.live import Live

from warehouse.cli.watch_display import Screen
from warehouse.watch.watcher import Pass

pytestmark = pytest.mark.slow

MINUTE, DAY = 60, 86400
BEST = [0.6, 0.7, 0.8, 0.85, 0.87, 0.88, 0.89, 0.9, 0.89, 0.88]
WEAK = [0.40, 0.48, 0.50, 0.505, 0.507, 0.508, 0.509]


def save(folder, scores, ago=0):
    """A checkpoint of a run of 1,000 steps, which has an eval at every hundredth."""
    step = 100 * len(scores)
    log = run(evals(f1=scores)).log
    state = write_state(folder / f"checkpoint-{step}", log, global_step=step, max_steps=1000)
    os.utime(state, (int(time.time()) - ago,) * 2)


@pytest.fixture
def sweep(tmp_path):
    save(tmp_path / "source/sweep/best", BEST)
    return tmp_path / "source/sweep"


@pytest.fixture
def unlikely(warehouse, sweep, cli):
    """Starts a watch afresh for one pass, and gives its `very_unlikely` events."""

    def one_pass():
        code, out, one_pass.err = cli("watch", sweep.parent, "--once", "-w", warehouse.path)
        assert code == 0
        events = map(json.loads, out.splitlines())
        return [event for event in events if event["event"] == "very_unlikely"]

    return one_pass


def test_it_is_told_once_with_the_rival_and_the_hours(warehouse, sweep, unlikely):
    def outlooks():
        return warehouse.sql("select distinct outlook from run_outlooks").rows()

    unlikely()
    save(sweep / "weak", WEAK[:4], ago=24 * MINUTE)
    save(sweep / "weak", WEAK[:5])
    save(sweep / "untimed", [score - 0.01 for score in WEAK[:5]])
    untimed, weak = unlikely()
    assert (weak["run_name"], weak["rival_run_name"]) == ("sweep/weak", "sweep/best")
    assert (weak["step"], weak["severity"], weak["verdict"]) == (500, None, "ok")
    assert weak["est_hours_saved"] == pytest.approx(2, abs=0.01)
    assert weak["evidence"].startswith(
        "Very unlikely to beat sweep/best, whose best eval_f1 is 0.9"
    )
    assert weak["evidence"].endswith("Stopping it would save about 2 h (500 steps).")
    assert untimed["est_hours_saved"] is None
    assert untimed["evidence"].endswith("Stopping it would save 500 steps.")

    warehouse.label("sweep/best", set={"exclude": "true"})
    assert (unlikely(), outlooks()) == ([], [(None,)])
    warehouse.label("sweep/best", set={"exclude": "false"})
    save(sweep / "weak", WEAK[:6])
    assert (unlikely(), outlooks()) == ([], [("very unlikely",)])


def test_a_stalled_or_excluded_run_is_told_only_once_it_counts_again(warehouse, sweep, unlikely):
    save(sweep / "excluded", WEAK[:2])
    unlikely()
    warehouse.label("excluded", set={"exclude": "true"})
    save(sweep / "excluded", WEAK[:5])
    other = [score - 0.01 for score in WEAK]
    save(sweep / "stalled", other[:5], ago=DAY)
    save(sweep / "finished", [score / 2 for score in BEST])
    assert unlikely() == []
    warehouse.label("excluded", set={"exclude": "false"})
    save(sweep / "stalled", other[:6])
    assert [event["run_name"] for event in unlikely()] == ["sweep/excluded", "sweep/stalled"]


def test_the_first_pass_names_it_and_an_older_memory_has_not(warehouse, sweep, unlikely):
    save(sweep / "weak", WEAK[:5])
    assert unlikely() == []
    assert "Very unlikely to win: sweep/weak." in unlikely.err
    assert unlikely() == []
    # Release 0.2 kept five fields for each run.
    with closing(sqlite3.connect(warehouse.path / "watch/reported.sqlite")) as memory, memory:
        for run_id, fields in memory.execute("select run_id, reported from runs").fetchall():
            older = json.dumps(json.loads(fields)[:5])
            memory.execute("update runs set reported = ? where run_id = ?", [older, run_id])
    assert [event["run_name"] for event in unlikely()] == ["sweep/weak"]


def test_the_time_left_is_the_forecasts_where_a_tracker_plans_only_epochs(warehouse, tmp_path):
    [dead] = (ROOT / "tests/data/tracker-runs/wandb").rglob("run-z0fsh699.wandb")
    record = dead.read_bytes()
    live = tmp_path / "source/wandb" / dead.parent.name / dead.name
    live.parent.mkdir(parents=True)
    write_file(warehouse.path / "warehouse.toml", "[vars]\nstall_floor_seconds = 1e10\n")

    live.write_bytes(record[: len(record) * 3 // 4])
    [running] = warehouse.watch(tmp_path / "source", once=True).active
    [(hours,)] = warehouse.sql("select distinct est_hours_left from forecasts").rows()
    assert (running["max_steps"], running["seconds_left"]) == (None, pytest.approx(hours * 3600))

    live.write_bytes(record)
    [crashed] = warehouse.watch(tmp_path / "source", once=True).active
    assert (crashed["main_finding"], crashed["seconds_left"]) == ("crashed", None)


def table(runs, width):
    live = Live(console=Console(width=width, height=24), auto_refresh=False)
    Screen(live).show_pass(Pass(runs))
    with live.console.capture() as capture:
        live.console.print(live.renderable)
    return [" ".join(line.split()) for line in capture.get().splitlines()]


def test_the_live_table_gives_the_estimate_and_fits_the_screen(warehouse, sweep):
    save(sweep / "weak", WEAK[:5])
    save(sweep / "young", [0.3])
    weak, young = warehouse.watch(sweep.parent, once=True).active
    [band] = warehouse.sql(
        "select est_value, est_low, est_high from forecasts where est_low > 0"
    ).rows()
    estimate = "{:.4g} (80%: {:.4g} to {:.4g})".format(*band)
    heading, of_young, of_weak, _ = table([weak, young], 120)
    assert heading == "run progress metric estimated end outlook time left last heard verdict"
    assert of_weak.startswith(f"sweep/weak 500 (50%) eval_f1 0.507 {estimate} very unlikely")
    assert "80%" not in of_young
    assert table([young], 120)[0] == "run progress metric time left last heard verdict"
    crowded = table([weak] * 30, 80)
    assert len(crowded) <= 20
    assert sum("{:.4g} to {:.4g}".format(*band[1:]) in line for line in crowded) >= 8
    assert crowded[-1].endswith("not shown")
