"""The gates on jobs that died, and on runs whose newest file cannot be read."""

import shutil

import pytest
from helpers import write_file
from jobs import OUT_OF_MEMORY, TRACEBACK, cancelled, output, put, save
from logs.given import closing, llama_factory, losses, printed, write_in_output_dir

from warehouse import Warehouse

CUT_SHORT = '{"global_step": 100, "log_history": [{"loss": 1'
DISK_FULL = f"{TRACEBACK}OSError: No space left on device\n"
#: For each story: the function that writes it, and the cause and words of its failure, if any.
STORIES = {}


def story(cause=None, words=None):
    def register(write):
        STORIES[write.__name__] = (write, cause, words)

    return register


def dying(ending):
    def write(top, seed):
        save(top / "run", 50, seed=seed, hours_ago=2)
        put(top / "slurm-1001.out", output(70, seed=seed) + ending, 1)

    return write


STORIES |= {
    name: (dying(ending), "crashed", f"{words} after step 70; 20 steps since the checkpoint at 50")
    for name, (ending, words) in {
        "out_of_memory": (OUT_OF_MEMORY, "It ran out of memory"),
        "exception": (DISK_FULL, "It raised an exception"),
        "nccl": ("Watchdog caught collective operation timeout\n", "NCCL failed"),
        "time_limit": (cancelled("DUE TO TIME LIMIT "), "It reached its time limit"),
        "preempted": (cancelled("DUE TO PREEMPTION "), "It was pre-empted"),
        "interrupted": (cancelled(""), "It was interrupted"),
    }.items()
}


@story()
def resumed_after_a_crash(top, seed):
    dying(OUT_OF_MEMORY)(top, seed)
    put(top / "slurm-1002.out", output(90, first=60, seed=seed))


@story()
def finished_by_a_job_whose_output_is_not_named(top, seed):
    save(top / "run", 100, seed=seed, hours_ago=1)
    put(top / "slurm-1001.out", output(70, seed=seed) + cancelled("DUE TO TIME LIMIT "))


@story("crashed", "once training had ended, after step 100; 50 steps since the checkpoint at 50")
def died_in_its_last_save(top, seed):
    save(top / "run", 50, seed=seed, hours_ago=2)
    put(top / "slurm-1001.out", output(100, seed=seed) + DISK_FULL, 1)


@story()
def died_after_its_last_save(top, seed):
    save(top / "run", 100, seed=seed, hours_ago=2)
    put(top / "slurm-1001.out", output(100, seed=seed) + printed(closing(100, 9)) + DISK_FULL, 1)


@story("crashed", "It ran out of memory after step 70")
def crash_in_a_file_of_its_own(top, seed):
    dying("")(top, seed)
    put(top / "slurm-1001.err", OUT_OF_MEMORY, 1)


def last_night(top, seed):
    save(top / "run", 100, seed=seed, hours_ago=24)
    put(top / "slurm/slurm-1001.out", output(100, seed=seed), 24)


@story("failed_launch", "It ran out of memory before its first entry")
def died_before_its_first_entry(top, seed):
    last_night(top, seed)
    put(top / "slurm/slurm-1002.out", OUT_OF_MEMORY, 1)


@story()
def followed_by_a_job_with_a_higher_number(top, seed):
    put(top / "slurm/slurm-999.out", OUT_OF_MEMORY, 24)
    last_night(top, seed)


@story()
def followed_by_a_run_with_no_log(top, seed):
    put(top / "first-try.log", OUT_OF_MEMORY, 2)
    save(top / "run", 100, seed=seed, hours_ago=1)


@story()
def followed_by_a_resume_in_its_folder(top, seed):
    save(top / "run", 50, seed=seed, hours_ago=3)
    put(top / "run/resume.log", OUT_OF_MEMORY, 2)
    save(top / "run", 100, seed=seed, hours_ago=1)


@story("failed_launch", "slurm-1002.out")
def outlived_by_an_earlier_job(top, seed):
    put(top / "slurm-1002.out", OUT_OF_MEMORY, 2)
    save(top / "run", 100, seed=seed, hours_ago=1)
    put(top / "slurm-1001.out", output(100, seed=seed), 1)


@story("failed_launch", "slurm-1002_1.out")
def outlived_by_another_task_of_its_array(top, seed):
    put(top / "slurm-1002_1.out", OUT_OF_MEMORY, 2)
    save(top / "run", 100, seed=seed, hours_ago=1)
    put(top / "slurm-1002_2.out", output(100, seed=seed), 1)


@story("failed_launch", "before its first entry. OSError: No space left on device")
def appended_to_the_log_of_the_last_job(top, seed):
    save(top / "run", 100, seed=seed, hours_ago=24)
    put(top / "train.log", f"{output(100, seed=seed)}***** Running training *****\n{DISK_FULL}")


@story("unread_file", "checkpoint-100/trainer_state.json could not be read")
def newest_checkpoint_cut_short(top, seed):
    save(top / "run", 50, seed=seed, hours_ago=2)
    put(top / "run/checkpoint-100/trainer_state.json", CUT_SHORT, 1)


@story()
def old_checkpoint_cut_short(top, seed):
    put(top / "run/checkpoint-50/trainer_state.json", CUT_SHORT, 2)
    save(top / "run", 100, seed=seed, hours_ago=1)


@story("unread_file", "checkpoint-10/trainer_state.json could not be read")
def first_checkpoint_of_the_next_training_cut_short(top, seed):
    save(top / "run", 100, seed=seed, hours_ago=24)
    put(top / "run/checkpoint-10/trainer_state.json", CUT_SHORT, 1)


@story("unread_file", "run/trainer_state.json could not be read")
def final_state_empty(top, seed):
    save(top / "run", 50, seed=seed, hours_ago=1)
    put(top / "run/trainer_state.json", "", 1)


@story()
def damaged_state_in_another_folder(top, seed):
    save(top / "run", 100, seed=seed, hours_ago=2)
    put(top / "run/other/trainer_state.json", CUT_SHORT, 1)


@story("unread_file", "It is no TensorBoard event file")
def newest_event_file_unreadable(top, seed):
    save(top / "run", 100, seed=seed, hours_ago=24)
    put(write_in_output_dir(top / "run", losses(10)), "no events here, only text" * 9, 1)


@story()
def old_event_file_unreadable(top, seed):
    put(write_in_output_dir(top / "run", losses(10)), "no events here, only text" * 9, 24)
    save(top / "run", 100, seed=seed, hours_ago=1)


@story("unread_file", "and all after the last of them")
def end_of_the_event_file_lost(top, seed):
    save(top / "run", 50, seed=seed, hours_ago=2)
    events = write_in_output_dir(top / "run", losses(70, seed=seed))
    put(events, events.read_bytes() + b"\xff" * 99, 1)


@story("unread_file", "Lines that are not JSON")
def json_lines_all_damaged(top, seed):
    save(top / "run", 50, seed=seed, hours_ago=2)
    put(top / "run/trainer_log.jsonl", llama_factory(losses(70)).replace(":", ";"), 1)


@pytest.fixture(scope="module")
def stories(tmp_path_factory):
    """The warehouse, and what its ingest returned. Shared: do not change it."""
    top = tmp_path_factory.mktemp("stories") / "exp"
    for seed, (name, (write, *_)) in enumerate(STORIES.items()):
        write(top / name, seed)
    save(top / "base", 100, seed=99, hours_ago=48)
    warehouse = Warehouse(top.with_name("runs.warehouse"))
    return warehouse, warehouse.ingest(top, *(f"{top}/**/*.{e}" for e in ("out", "err", "log")))


@pytest.mark.parametrize("name", STORIES)
def test_both_gates_fail_and_say_why_or_both_pass(stories, cli, name):
    (warehouse, _), (_, cause, words) = stories, STORIES[name]
    checked = cli("check", "--pattern", f"{name}/*", "--format", "csv", "-w", warehouse.path)
    compared = cli("compare", f"{name}/run@last", "base", "-w", warehouse.path)
    causes = [row.split(",")[1:3] for row in checked.out.splitlines()[1:]]
    if cause:
        assert (checked.code, compared.code, causes) == (1, 1, [["failed", cause]])
        assert (words in checked.out, words in compared.out) == (True, True)
    else:
        assert (checked.code, compared.code, causes) == (0, 0, []), checked.out


def test_a_crash_casts_no_doubt_on_the_steps_before_it(stories):
    found = "select verdict, best_step from run_summary where run_name = 'out_of_memory/run'"
    assert stories[0].sql(found).rows() == [("warning", 70)]


def test_an_error_after_the_last_save_is_told_and_counts_as_a_warning(stories, cli):
    warehouse, run = stories[0], "died_after_its_last_save/run"
    for gate in (["check", "--pattern", run], ["compare", run, "base"]):
        assert "OSError: No space left on device" in cli(*gate, "-w", warehouse.path).err
    assert warehouse.check(run, fail_on="warning").rows()[0][:3] == (run, "warning", "crashed")


def test_a_run_that_is_named_exactly_is_only_warned_of_a_failed_launch_nearby(stories, cli):
    done = cli("compare", "died_before_its_first_entry/run", "base", "-w", stories[0].path)
    assert (done.code, "slurm-1002.out" in done.err) == (0, True)


def test_a_base_must_be_current_and_one_that_crashed_is_told(stories, caplog):
    behind = stories[0].compare("base", "newest_checkpoint_cut_short/run")
    assert (behind.passed, behind.reason[:24]) == (False, "The base is not current.")
    assert stories[0].compare("base", "nccl/run").passed
    assert "The base nccl/run failed: crashed." in caplog.text


def test_ingest_warns_of_a_failed_launch_but_not_of_a_trained_job_s_standard_error(stories):
    told = [line for line in stories[1].warnings if "before its first entry" in line]
    assert sorted(line.partition(": ")[0].rpartition("/")[2] for line in told) == [
        *("first-try.log", "resume.log", "slurm-1002.out", "slurm-1002.out"),
        *("slurm-1002_1.out", "slurm-999.out", "train.log"),
    ]


def test_the_gates_pass_a_crash_once_its_run_is_excluded_or_its_rule_is_off(stories, tmp_path):
    warehouse = Warehouse(shutil.copytree(stories[0].path, tmp_path / "copy"))
    warehouse.label("nccl/run", set={"exclude": True})
    assert warehouse.check("nccl/*").is_empty()
    write_file(warehouse.path / "warehouse.toml", '[findings]\ncrashed = "off"\n')
    assert warehouse.compare("time_limit/run", "base").passed


def test_a_failed_launch_is_told_once_and_clears_when_its_log_is_deleted(warehouse, tmp_path):
    save(tmp_path / "exp/run", 100, seed=0, hours_ago=24)
    log = put(tmp_path / "slurm/slurm-1002.out", OUT_OF_MEMORY)
    put(tmp_path / "slurm/slurm-1003.out", "Loading the model\n")
    sources = (tmp_path / "exp", tmp_path / "slurm/*.out")
    assert warehouse.ingest(*sources).warnings == [
        f"{log}: It ended before its first entry: out_of_memory"
    ]
    assert warehouse.ingest(*sources).warnings == []
    assert warehouse.check("run")["run_name"].to_list() == ["slurm-1002.out"]
    log.unlink()
    warehouse.ingest(*sources)
    assert warehouse.check().is_empty()


def test_a_state_that_is_overwritten_with_a_damaged_one_fails_until_it_is_whole(
    warehouse, tmp_path
):
    save(tmp_path / "exp/base", 100, seed=9, hours_ago=24)
    state = save(tmp_path / "exp/run", 100, seed=0, hours_ago=24)
    warehouse.ingest(tmp_path / "exp")
    put(state, CUT_SHORT)
    warehouse.ingest(tmp_path / "exp")
    assert warehouse.check("run@last")["main_finding"].to_list() == ["unread_file"]
    save(tmp_path / "exp/run", 100, seed=1)
    warehouse.ingest(tmp_path / "exp")
    assert warehouse.check().is_empty()
