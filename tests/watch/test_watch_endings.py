"""What `watch` says of jobs that die or go silent, and of findings that come back."""

import json
import shutil
import sqlite3
import time
from contextlib import closing

import pytest
from given_logs import losses, write_in_output_dir
from helpers import train_log, write_file, write_state
from jobs import OUT_OF_MEMORY, dated, output, put, save

from benchmarks.event_files import START, event, scalar

pytestmark = pytest.mark.slow

#: A run has this finding while it stands at one of these steps, and from the step beside that.
ODD = """/*
finding: {severity: warning}
per_run: true
*/
select run_id, first_step, global_step as last_step, 'Odd.' as evidence
from runs join (values (20, 10), (40, 10), (55, 55), (90, 10)) as odd (global_step, first_step)
using (global_step)"""


@pytest.fixture
def source(tmp_path):
    """A folder whose glob of job output always matches something."""
    put(tmp_path / "exp/notes.out", "Nothing is logged here.\n")
    return tmp_path / "exp"


@pytest.fixture(autouse=True)
def files_are_dated_from_now(monkeypatch):
    """A watch reads the real clock, and the tests may have been collected long ago."""
    monkeypatch.setattr("jobs._NOW", time.time())


@pytest.fixture
def news(warehouse, source):
    """Makes one pass, and gives each event as its run and its finding or kind."""

    def one_pass():
        one_pass.events = []
        found = warehouse.watch(
            source, source / "*.out", once=True, on_event=one_pass.events.append
        )
        assert found.problems == []
        one_pass.found = found
        return [(e["run_name"], e["finding"] or e["event"]) for e in one_pass.events]

    return one_pass


def test_each_crash_is_told_once_whether_or_not_its_resume_was_seen(source, news):
    save(source / "run", 30, seed=0)
    put(source / "slurm-1.out", output(50, seed=0))
    news()
    put(source / "slurm-1.out", output(50, seed=0) + OUT_OF_MEMORY)
    assert news() == [("run", "crashed")]

    put(source / "slurm-2.out", output(80, first=40, seed=0))
    assert news() == []
    put(source / "slurm-2.out", output(80, first=40, seed=0) + OUT_OF_MEMORY)
    assert news() == [("run", "crashed")]

    # The next job begins and dies between two passes, and on the very same batch.
    put(source / "slurm-3.out", output(80, first=60, seed=0) + OUT_OF_MEMORY, hours_ago=-0.01)
    assert news() == [("run", "crashed")]
    assert news() == []


def test_a_job_that_repeats_a_crash_to_the_letter_is_news(source, news):
    crash = output(50, seed=0) + OUT_OF_MEMORY
    save(source / "run", 30, seed=0, hours_ago=3)
    put(source / "slurm-1.out", crash, hours_ago=2)
    news()
    put(source / "slurm-2.out", crash, hours_ago=1.9)
    assert news() == [("run", "crashed")]
    put(source / "slurm-2.out", f"{crash}The job's epilogue.\n", hours_ago=1.8)
    assert news() == []
    put(source / "slurm-2.out", crash, hours_ago=1)
    assert news() == [("run", "crashed")]


def test_a_finding_is_told_again_if_it_starts_afresh_or_was_gone_for_long(warehouse, source, news):
    def at(step):
        dated(write_state(source / "run", train_log(step, every=5)), hours_ago=-step / 1000)
        return [kind for _, kind in news()]

    write_file(warehouse.path / "warehouse.toml", 'model_paths = ["models"]\n')
    write_file(warehouse.path / "models/odd.sql", ODD)
    assert [at(20), at(30), at(40)] == [[], [], []]
    assert [at(50), at(55)] == [[], ["odd"]]
    assert [at(60), at(70), at(80), at(90)] == [[], [], [], ["odd"]]


def test_a_job_that_dies_before_its_first_entry_is_told_once(source, news):
    news()
    log = put(source / "job.out", OUT_OF_MEMORY, hours_ago=24)
    assert news() == [("job.out", "failed_launch")]
    [told] = news.events
    assert (told["run_id"], told["run_dir"], told["evidence"]) == (
        None,
        str(source),
        f"It ran out of memory before its first entry. See {log}",
    )
    put(log, f"{OUT_OF_MEMORY}The job's epilogue.\n", hours_ago=23.9)
    assert news() == []
    put(log, OUT_OF_MEMORY)
    assert news() == [("job.out", "failed_launch")]


def test_one_from_before_the_watch_began_is_in_the_summary(source, news):
    put(source / "job.out", OUT_OF_MEMORY)
    assert (news(), "Died before the first entry: job.out." in news.found.summary) == ([], True)
    assert news() == []


def test_a_run_whose_folder_was_deleted_is_neither_stalled_nor_active(warehouse, source, news):
    for seed, name in enumerate(("kept", "deleted")):
        save(source / name, 50, seed=seed, hours_ago=0.2)
        put(source / f"{name}.out", output(50, seed=seed), hours_ago=0.2)
    news()
    shutil.rmtree(source / "deleted")
    assert (news(), [run["run_name"] for run in news.found.active]) == ([], ["kept"])
    write_file(warehouse.path / "warehouse.toml", "[vars]\nstall_floor_seconds = 1\n")
    assert news() == [("kept", "stalled")]


def test_a_run_whose_writer_marks_no_end_goes_quiet_once(source, news):
    news()
    write_in_output_dir(source / "trainer", losses(50))
    scalars = (event(START + step, step, scalar("train_loss", 9 / step)) for step in range(1, 9))
    put(source / "lightning/events.out.tfevents.1700000000.host.1.0", b"".join(scalars))
    assert [told for told in news() if told[1] != "new_run"] == [
        ("lightning", "quiet"),
        ("trainer", "stalled"),
    ]
    assert news() == []


def test_once_fails_when_the_command_for_events_does(warehouse, source, news, cli):
    news()
    save(source / "run", 10, seed=0)
    watch = ("watch", source, "--once", "-w", warehouse.path, "--on-event")
    assert [cli(*watch, command).code for command in ("exit 3", "exit 3", "exit 0")] == [1, 1, 0]


def test_the_memory_of_an_earlier_release_repeats_nothing_and_misses_no_crash(
    warehouse, source, news
):
    put(source / "slurm-1.out", OUT_OF_MEMORY, hours_ago=1)
    save(source / "run", 30, seed=0)
    put(source / "slurm-2.out", output(50, seed=0) + OUT_OF_MEMORY)
    put(source / "slurm-3.out", output(70, first=40, seed=0) + OUT_OF_MEMORY)
    news()
    # That release kept five fields of each run, and nothing of failed launches.
    with closing(sqlite3.connect(warehouse.path / "watch/reported.sqlite")) as memory:
        [(fields,)] = memory.execute("select reported from runs")
        memory.execute("update runs set reported = ?", [json.dumps(json.loads(fields)[:5])])
        memory.executescript("drop table failed_launches; pragma user_version = 0")
    assert news() == []
    put(source / "slurm-4.out", output(90, first=40, seed=0) + OUT_OF_MEMORY)
    assert news() == [("run", "crashed")]
