"""The gates on jobs that died, and on runs whose newest file cannot be read."""

import shutil

import pytest
from given_logs import closing, llama_factory, losses, printed, write_in_output_dir
from helpers import as_an_earlier_version, write_file
from jobs import OUT_OF_MEMORY, TRACEBACK, cancelled, output, put, save

from warehouse import Warehouse
from warehouse.formats.console import CONSOLE

CUT_SHORT = '{"global_step": 100, "log_history": [{"loss": 1'
DISK_FULL = f"{TRACEBACK}OSError: No space left on device\n"
UPLOAD_FAILED = f"{TRACEBACK}huggingface_hub.errors.HfHubHTTPError: 504\n"
PRE_EMPTED = cancelled("DUE TO PREEMPTION ")
#: For each story: the function that writes it, the cause and words of its failure, and its run.
STORIES = {}
LOST = "20 steps since the checkpoint at 50"


def story(cause=None, words=None, run="run"):
    def register(write):
        STORIES[write.__name__] = (write, cause, words, run)

    return register


def dying(ending):
    def write(top, seed):
        save(top / "run", 50, seed=seed, hours_ago=2)
        put(top / "slurm-1001.out", output(70, seed=seed) + ending, 1)

    return write


STORIES |= {
    name: (dying(ending), "crashed", f"{words} after step 70; {LOST}", "run")
    for name, (ending, words) in {
        "out_of_memory": (OUT_OF_MEMORY, "It ran out of memory"),
        "exception": (DISK_FULL, "It raised an exception"),
        "killed": ("job.sh: line 12: 48213 Killed   python train.py\n", "It died"),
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
    put(top / "slurm-1001.out", output(70, seed=seed) + cancelled("DUE TO TIME LIMIT "), 2)


@story("crashed", "once training had ended, after step 100; 50 steps since the checkpoint at 50")
def died_in_its_last_save(top, seed):
    save(top / "run", 50, seed=seed, hours_ago=2)
    put(top / "slurm-1001.out", output(100, seed=seed) + DISK_FULL, 1)


@story()
def died_after_its_last_save(top, seed):
    save(top / "run", 100, seed=seed, hours_ago=2)
    put(top / "slurm-1001.out", output(100, seed=seed) + printed(closing(100, 9)) + DISK_FULL, 1)


def with_a_final_model(top, seed, error, model_hours_ago):
    save(top / "run", 50, seed=seed, hours_ago=2)
    put(top / "run/model.safetensors", "weights", model_hours_ago)
    put(top / "run/config.json", "{}", model_hours_ago)
    put(top / "slurm-1001.out", output(100, seed=seed) + printed(closing(100, 9)) + error, 1)


@story()
def upload_failed_after_the_final_model(top, seed):
    with_a_final_model(top, seed, UPLOAD_FAILED, 1.01)


@story("crashed", "50 steps since the checkpoint at 50")
def died_beside_the_model_of_an_earlier_training(top, seed):
    with_a_final_model(top, seed, UPLOAD_FAILED, 24)


@story("crashed", "50 steps since the checkpoint at 50")
def died_while_it_wrote_its_final_model(top, seed):
    with_a_final_model(top, seed, DISK_FULL, 1.001)


def bars(first, last, total=100):
    """As tqdm draws them, at one step a second."""
    bar = "\r{:3}%|#| {}/{} [{:02}:{:02}<00:01, 1it/s]"
    return "".join(
        bar.format(100 * step // total, step, total, *divmod(step - first, 60))
        for step in range(first, last + 1)
    )


def in_two_files(top, seed, entries, errors):
    save(top / "run", 50, seed=seed, hours_ago=2)
    put(top / "slurm-1001.out", printed(losses(70, seed=seed) + entries), 1)
    put(top / "slurm-1001.err", bars(0, 73) + errors, 1)


@story()
def requeued_and_training_again(top, seed):
    in_two_files(top, seed, losses(90, first=60, seed=seed), PRE_EMPTED + bars(50, 93))


@story("crashed", "It ran out of memory after step 90")
def requeued_and_then_crashed(top, seed):
    errors = PRE_EMPTED + bars(50, 93) + OUT_OF_MEMORY
    in_two_files(top, seed, losses(90, first=60, seed=seed), errors)


@story("crashed", "It was pre-empted after step 70")
def trained_on_for_the_seconds_of_grace(top, seed):
    in_two_files(top, seed, [], PRE_EMPTED + bars(0, 79).removeprefix(bars(0, 73)))


@story()
def trained_on_after_an_error_that_was_caught(top, seed):
    in_two_files(top, seed, [], DISK_FULL + bars(0, 79).removeprefix(bars(0, 73)))


@story("crashed", "It ran out of memory after step 70")
def crashed_and_then_ran_its_eval_script(top, seed):
    in_two_files(top, seed, [], OUT_OF_MEMORY + bars(0, 13, total=13))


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


@story("failed_launch", "slurm-1002.out")
def died_beside_the_output_of_a_run_with_no_folder(top, seed):
    save(top / "run", 100, seed=seed, hours_ago=24)
    put(top / "slurm/slurm-900.out", output(100, seed=seed + 100), 48)
    put(top / "slurm/slurm-1002.out", OUT_OF_MEMORY, 1)


@story("crashed", "It ran out of memory after step 30")
def died_before_its_first_save(top, seed):
    last_night(top, seed)
    put(top / "slurm/slurm-1002.out", output(30, seed=seed + 100) + OUT_OF_MEMORY, 1)


@story("crashed", "It ran out of memory after step 30")
def died_before_its_first_save_in_the_log_of_the_last_job(top, seed):
    save(top / "run", 100, seed=seed, hours_ago=24)
    put(top / "all.log", output(100, seed=seed) + output(30, seed=seed + 100) + OUT_OF_MEMORY)


@story()
def followed_by_a_job_with_a_higher_number(top, seed):
    put(top / "slurm/slurm-999.out", OUT_OF_MEMORY, 24)
    last_night(top, seed)


@story("failed_launch", "bert-1010.out", run="bert/run")
def followed_only_by_another_model_s_job(top, seed):
    save(top / "bert/run", 100, seed=seed, hours_ago=24)
    put(top / "logs/bert-1010.out", OUT_OF_MEMORY, 3)
    save(top / "gpt", 100, seed=seed + 100, hours_ago=1)
    put(top / "logs/gpt-1011.out", output(100, seed=seed + 100), 1)


@story("failed_launch", "small-1010.out")
def followed_only_by_a_job_of_another_name(top, seed):
    save(top / "run", 100, seed=seed, hours_ago=24)
    put(top / "logs/small-1001.out", output(100, seed=seed), 24)
    put(top / "logs/small-1010.out", OUT_OF_MEMORY, 3)
    save(top / "other", 100, seed=seed + 100, hours_ago=1)
    put(top / "logs/large-1011.out", output(100, seed=seed + 100), 1)


@story()
def beside_the_dead_job_of_another_model(top, seed):
    save(top / "run", 100, seed=seed, hours_ago=24)
    save(top / "gpt", 100, seed=seed + 100, hours_ago=24)
    put(top / "logs/gpt-1010.out", OUT_OF_MEMORY, 3)


@story()
def followed_by_a_job_that_repeats_an_earlier_one(top, seed):
    last_night(top, seed)
    put(top / "slurm/slurm-1002.out", OUT_OF_MEMORY, 3)
    put(top / "slurm/slurm-1003.out", output(100, seed=seed), 1)


@story()
def started_afresh_after_a_crash_with_no_save(top, seed):
    put(top / "slurm/slurm-900.out", output(30, seed=seed + 100) + OUT_OF_MEMORY, 48)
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
        # A seed is added to each loss, and one near 11 would look like a guess among tokens.
        write(top / name, 20 + seed)
    save(top / "base", 100, seed=99, hours_ago=48)
    warehouse = Warehouse(top.with_name("runs.warehouse"))
    return warehouse, warehouse.ingest(top, *(f"{top}/**/*.{e}" for e in ("out", "err", "log")))


@pytest.mark.slow
@pytest.mark.parametrize("name", STORIES)
def test_both_gates_fail_and_say_why_or_both_pass(stories, cli, name):
    (warehouse, _), (_, cause, words, run) = stories, STORIES[name]
    checked = cli("check", "--pattern", f"{name}/{run}*", "--format", "csv", "-w", warehouse.path)
    compared = cli("compare", f"{name}/{run}@last", "base", "-w", warehouse.path)
    causes = [row.split(",")[1:3] for row in checked.out.splitlines()[1:]]
    if cause:
        assert (checked.code, compared.code, causes) == (1, 1, [["failed", cause]])
        assert (words in checked.out, words in compared.out) == (True, True)
    else:
        assert (checked.code, compared.code, causes) == (0, 0, []), checked.out


@pytest.mark.slow
def test_a_crash_before_any_save_fails_the_runs_near_it_until_one_trains(warehouse, tmp_path):
    def failing(pattern="nightly/*"):
        warehouse.ingest(tmp_path / "exp", tmp_path / "slurm/*.out")
        return warehouse.check(pattern).select("main_finding", "first_step").rows()

    save(tmp_path / "exp/nightly/bert", 100, seed=0, hours_ago=24)
    log = put(tmp_path / "slurm/night.out", output(30, seed=1) + OUT_OF_MEMORY, 2)
    assert failing() == failing("*") == [("crashed", 30)]
    warehouse.label("night", set={"exclude": True})
    assert failing() == []
    warehouse.label("night", set={"exclude": False})
    save(tmp_path / "exp/nightly/gpt", 100, seed=2, hours_ago=48)
    assert failing() == [("crashed", 30)]
    put(log, log.read_text() + output(100, seed=3), 1)
    assert failing() == []


@pytest.mark.slow
def test_a_crash_before_any_save_passes_only_beside_the_run_that_replaced_it(stories):
    warehouse, folder = stories[0], "started_afresh_after_a_crash_with_no_save"
    [(crashed,)] = warehouse.sql(
        f"select run_name from runs where contains(run_dir, '{folder}') and source = 'console'"
    ).rows()
    assert crashed not in warehouse.check()["run_name"]
    assert (crashed, "warning") in [row[:2] for row in warehouse.check(fail_on="warning").rows()]
    assert warehouse.check(crashed)["verdict"].to_list() == ["failed"]
    assert not warehouse.compare(crashed, "base").passed


@pytest.mark.slow
def test_a_crash_passes_among_other_runs_once_its_folder_and_log_are_deleted(warehouse, tmp_path):
    def failing(pattern="*"):
        warehouse.ingest(tmp_path / "exp", tmp_path / "exp/*.out")
        return warehouse.check(pattern)["run_name"].to_list()

    save(tmp_path / "exp/base", 100, seed=9, hours_ago=48)
    put(tmp_path / "exp/slurm-900.out", output(100, seed=9), 48)
    dying(OUT_OF_MEMORY)(tmp_path / "exp", 0)
    assert failing() == ["run"]
    shutil.rmtree(tmp_path / "exp/run")
    assert failing() == ["run"]
    (tmp_path / "exp/slurm-1001.out").unlink()
    assert (failing(), failing("run@last")) == ([], ["run"])


@pytest.mark.slow
def test_each_night_that_writes_over_the_log_with_the_same_losses_is_judged(warehouse, tmp_path):
    def night(hours_ago, last, ending=""):
        log = put(tmp_path / "exp/run/train.log", output(last, seed=0) + ending, hours_ago)
        warehouse.ingest(tmp_path / "exp", log)
        return warehouse.check("*@last").select("main_finding", "first_step").rows()

    save(tmp_path / "exp/run", 50, seed=0, hours_ago=97)
    assert night(96, 90, OUT_OF_MEMORY) == [("crashed", 90)]
    assert night(72, 70, OUT_OF_MEMORY) == [("crashed", 70)]
    save(tmp_path / "exp/run", 100, seed=0, hours_ago=48)
    assert night(48, 100) == []
    assert night(24, 40, OUT_OF_MEMORY) == [("crashed", 40)]
    assert night(1, 100) == []


@pytest.mark.slow
def test_a_log_that_an_earlier_reader_stored_is_read_again(warehouse, tmp_path, monkeypatch):
    dying("Killed\n")(tmp_path / "exp", 0)
    sources = (tmp_path / "exp", tmp_path / "exp/*.out")
    with monkeypatch.context() as earlier:
        earlier.setattr("warehouse.formats.console.reader.REPORTS", ())
        as_an_earlier_version(earlier, CONSOLE)
        warehouse.ingest(*sources)
    assert warehouse.check().is_empty()
    warehouse.ingest(*sources)
    assert warehouse.check()["main_finding"].to_list() == ["crashed"]


def test_each_launch_of_a_requeued_job_gets_its_own_ending(stories):
    endings = """
        select end_reason from launches join runs using (run_id)
        where run_name = 'requeued_and_then_crashed/run' order by launch
    """
    assert stories[0].sql(endings).rows() == [("preempted",), ("out_of_memory",)]


def test_a_crash_casts_no_doubt_on_the_steps_before_it(stories):
    found = "select verdict, best_step from run_summary where run_name = 'out_of_memory/run'"
    assert stories[0].sql(found).rows() == [("warning", 70)]


@pytest.mark.slow
def test_an_error_after_the_last_save_is_told_and_counts_as_a_warning(stories, cli):
    warehouse, run = stories[0], "died_after_its_last_save/run"
    for gate in (["check", "--pattern", run], ["compare", run, "base"]):
        assert "OSError: No space left on device" in cli(*gate, "-w", warehouse.path).err
    assert warehouse.check(run, fail_on="warning").rows()[0][:3] == (run, "warning", "crashed")


def test_a_run_that_is_named_exactly_is_only_warned_of_a_failed_launch_nearby(stories, cli):
    done = cli("compare", "died_before_its_first_entry/run", "base", "-w", stories[0].path)
    assert (done.code, "slurm-1002.out" in done.err) == (0, True)


@pytest.mark.slow
def test_a_base_must_be_current_and_one_that_crashed_is_told(stories, caplog):
    behind = stories[0].compare("base", "newest_checkpoint_cut_short/run")
    assert (behind.passed, behind.reason[:24]) == (False, "The base is not current.")
    assert stories[0].compare("base", "nccl/run").passed
    assert "The base nccl/run failed: crashed." in caplog.text


def test_ingest_warns_of_a_failed_launch_but_not_of_a_trained_job_s_standard_error(stories):
    told = [line for line in stories[1].warnings if "before its first entry" in line]
    assert sorted(line.partition(": ")[0].rpartition("/")[2] for line in told) == [
        *("bert-1010.out", "first-try.log", "gpt-1010.out", "resume.log", *["slurm-1002.out"] * 4),
        *("slurm-1002_1.out", "slurm-999.out", "small-1010.out", "train.log"),
    ]


@pytest.mark.slow
def test_the_gates_pass_a_crash_once_its_run_is_excluded_or_its_rule_is_off(stories, tmp_path):
    warehouse = Warehouse(shutil.copytree(stories[0].path, tmp_path / "copy"))
    warehouse.label("nccl/run", set={"exclude": True})
    assert warehouse.check("nccl/*").is_empty()
    write_file(warehouse.path / "warehouse.toml", '[findings]\ncrashed = "off"\n')
    assert warehouse.compare("time_limit/run", "base").passed


@pytest.mark.slow
def test_a_failed_launch_is_told_and_clears_when_its_log_is_deleted(warehouse, tmp_path):
    save(tmp_path / "exp/run", 100, seed=0, hours_ago=24)
    log = put(tmp_path / "slurm/slurm-1002.out", OUT_OF_MEMORY)
    loading = put(tmp_path / "slurm/slurm-1003.out", "Loading the model\n")
    sources = (tmp_path / "exp", tmp_path / "slurm/*.out")
    for _ in range(2):
        failed, without_entries = warehouse.ingest(*sources).warnings
        assert failed == f"{log}: It ended before its first entry: out_of_memory"
        assert without_entries.startswith(f"{loading}: It has no entry")
    assert warehouse.check("run")["run_name"].to_list() == ["slurm-1002.out"]
    log.unlink()
    warehouse.ingest(*sources)
    assert warehouse.check().is_empty()


@pytest.mark.slow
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
