"""What `watch` reports, and what it survives."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
from helpers import KNOWN, SAMPLES, train_log, write_file, write_state

from warehouse import Warehouse
from warehouse.store.transaction import Transaction
from warehouse.watch import event_command

MINUTE, HOUR = 60, 3600
RECORDED = json.loads((KNOWN / "health" / "nan-divergence-1" / "trainer_state.json").read_text())


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def save(folder, steps, ago=0, **fields):
    age(write_state(folder / f"checkpoint-{steps}", train_log(steps), **fields), ago)


def one_pass(warehouse, *sources, **options):
    events = []
    found = warehouse.watch(*sources, once=True, on_event=events.append, **options)
    return [(event["event"], event["run_name"]) for event in events], found


@pytest.fixture
def source(warehouse, tmp_path):
    """An empty folder that has had its first pass."""
    (tmp_path / "source").mkdir()
    one_pass(warehouse, tmp_path / "source")
    return tmp_path / "source"


class Running:
    def __init__(self, warehouse, source):
        watch = ["watch", source, "--every", "0.2", "-w", warehouse.path]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "warehouse", *watch], stdout=subprocess.PIPE, text=True
        )

    def next_event(self):
        event = json.loads(self.process.stdout.readline())
        return event["event"], event["finding"], event["severity"], event["step"]

    def end(self, how):
        self.process.send_signal(how)
        return self.process.stdout.read(), self.process.wait()


@pytest.mark.slow
def test_a_real_run_arrives_diverges_stalls_and_resumes_across_a_kill(warehouse, source):
    def arrive(step, ago):
        log = [entry for entry in RECORDED["log_history"] if entry["step"] <= step]
        state = RECORDED | {"global_step": step, "log_history": log}
        state["stateful_callbacks"] = {}
        written = write_file(source.parent / "state", json.dumps(state))
        age(written, ago)
        (source / "run" / f"checkpoint-{step}").mkdir(parents=True)
        written.rename(source / "run" / f"checkpoint-{step}" / "trainer_state.json")

    watch = Running(warehouse, source)
    try:
        arrive(60, 4 * MINUTE)
        assert watch.next_event() == ("new_run", None, None, 60)
        arrive(120, 3 * MINUTE)
        arrive(210, 2 * MINUTE)
        assert watch.next_event() == ("finding", "diverged", "failed", 160)
        # Another command can write between the passes, and has outlasted the one that reported.
        warehouse.label("run", set={"owner": "me"})
        assert watch.end(signal.SIGKILL) == ("", -signal.SIGKILL)

        for path in source.rglob("*.json"):
            age(path, HOUR)
        watch = Running(warehouse, source)
        assert watch.next_event() == ("stalled", None, None, 210)
        arrive(240, 0)
        assert watch.next_event() == ("resumed", None, None, 240)
        arrive(300, 0)
        assert watch.next_event() == ("finished", None, None, 300)
        assert watch.end(signal.SIGTERM) == ("", 0)
    finally:
        watch.process.kill()
    assert one_pass(warehouse, source)[0] == []


@pytest.mark.slow
def test_the_first_pass_over_each_source_is_a_summary(warehouse, source, cli):
    save(source / "live", 10)
    finished = cli("watch", source, SAMPLES, "--once", "-w", warehouse.path)
    [event] = map(json.loads, finished.out.splitlines())
    assert (event["event"], event["run_name"], event["evidence"]) == (
        "new_run",
        "live",
        "First seen at step 10 of 100.",
    )
    assert "Watching 5 runs: " in finished.err
    assert cli("watch", SAMPLES, source, "--once", "-w", warehouse.path) == (0, "", "")


@pytest.mark.slow
def test_a_stall_is_measured_in_the_run_s_own_intervals(warehouse, source):
    for name, interval in (("slow", 2 * HOUR), ("quick", MINUTE)):
        save(source / name, 10, 5 * HOUR + interval)
        save(source / name, 20, 5 * HOUR)
    events, found = one_pass(warehouse, source)
    assert events == [("new_run", "quick"), ("stalled", "quick"), ("new_run", "slow")]
    assert [(run["run_name"], round(run["seconds_left"] / HOUR)) for run in found.active] == [
        ("slow", 16)
    ]
    assert warehouse.query("runs")["last_heard"].to_list() == ["5 h ago"] * 2
    assert "last heard from 5 h ago" in " ".join(str(warehouse.show("slow")).split())


@pytest.mark.slow
def test_what_another_ingest_found_first_is_still_news_but_other_sources_are_not(warehouse, source):
    save(source / "mine", 10)
    warehouse.ingest(source, SAMPLES)
    assert one_pass(warehouse, source)[0] == [("new_run", "mine")]


@pytest.mark.slow
def test_a_command_gets_each_event_on_its_input_and_is_tried_again(
    warehouse, source, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(event_command, "TIMEOUT_SECONDS", 0.3)
    name = "$(touch stolen); `touch stolen`"
    save(source / name, 10)
    events, found = one_pass(warehouse, source, command="exit 3")
    assert (events, "exited with 3" in found.command_problems[0]) == ([("new_run", name)], True)
    events, found = one_pass(warehouse, source, command="sleep 60; touch late")
    assert (events, "took over 0.3 s" in found.command_problems[0]) == ([], True)

    monkeypatch.setattr(event_command, "TIMEOUT_SECONDS", 60)
    for _ in range(2):
        one_pass(warehouse, source, command="cat >> taken")
    assert json.loads((tmp_path / "taken").read_text())["run_name"] == name
    assert not (tmp_path / "stolen").exists()


@pytest.mark.slow
def test_an_event_that_was_not_taken_comes_again(warehouse, source):
    def refuse(_):
        raise BrokenPipeError

    save(source / "mine", 10)
    with pytest.raises(BrokenPipeError):
        warehouse.watch(source, once=True, on_event=refuse)
    assert one_pass(warehouse, source)[0] == [("new_run", "mine")]


@pytest.mark.slow
def test_a_vanished_source_stalls_nothing(warehouse, source):
    save(source / "mine", 10, MINUTE)
    one_pass(warehouse, source)
    source.rename(source.with_name("away"))
    write_file(warehouse.path / "warehouse.toml", "[vars]\nstall_floor_seconds = 1\n")
    events, found = one_pass(warehouse, source)
    assert (events, "no such file" in found.problems[0]) == ([], True)
    source.with_name("away").rename(source)
    assert one_pass(warehouse, source)[0] == [("stalled", "mine")]


@pytest.mark.slow
def test_a_source_that_has_moved_is_summed_up_with_its_runs(warehouse, source):
    save(source / "mine", 10)
    one_pass(warehouse, source)
    events, found = one_pass(warehouse, source.rename(source.with_name("elsewhere")))
    assert (events, found.summary.partition(":")[0]) == ([], "Watching 1 run")


@pytest.mark.slow
def test_a_failure_is_told_once_though_its_run_is_excluded_or_forgotten(warehouse, source):
    save(source / "mine", 50)
    one_pass(warehouse, source)
    warehouse.label("mine", set={"exclude": True})
    write_state(source / "mine/checkpoint-60", [*train_log(50), {"step": 60, "loss": float("nan")}])
    assert ("finding", "mine") not in one_pass(warehouse, source)[0]
    warehouse.label("mine", unset="exclude")
    assert one_pass(warehouse, source)[0] == [("finding", "mine")]
    warehouse.forget("mine")
    one_pass(warehouse, source)
    warehouse.ingest(source, restore=True)
    assert one_pass(warehouse, source)[0] == []


@pytest.mark.slow
def test_news_waits_out_a_full_disk_and_a_broken_model(warehouse, source, monkeypatch):
    def no_room(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    save(source / "mine", 100)
    with monkeypatch.context() as patch:
        patch.setattr(Transaction, "publish", no_room)
        events, found = one_pass(warehouse, source)
    assert (events, "No space left" in found.problems[0]) == ([], True)

    write_file(warehouse.path / "warehouse.toml", 'model_paths = ["models"]\n')
    write_file(warehouse.path / "models" / "mine.sql", "select nope from runs")
    events, found = one_pass(warehouse, source)
    assert (events, "mine.sql" in found.problems[0]) == ([], True)

    write_file(warehouse.path / "models" / "mine.sql", "select 1")
    assert one_pass(warehouse, source)[0] == [("new_run", "mine"), ("finished", "mine")]


@pytest.mark.slow
def test_a_damaged_memory_starts_afresh_with_no_storm(warehouse, source):
    shutil.copytree(SAMPLES, source / "samples")
    (warehouse.path / "watch" / "reported.sqlite").write_bytes(b"not a database" * 99)
    assert "was damaged" in one_pass(warehouse, source)[1].problems[0]
    events, found = one_pass(warehouse, source)
    assert (events, found.summary[:15]) == ([], "Watching 5 runs")


@pytest.mark.parametrize("arguments", [["-"], ["x", "--every", "0"], ["x", "--publish", "db"]])
def test_bad_usage(cli, tmp_path, arguments):
    assert cli("watch", *arguments, "-w", Warehouse(tmp_path).path).code == 2
