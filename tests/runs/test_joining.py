"""Which run a log belongs to, and what it adds. Each folder of one archive tells one story."""

import json

import pytest
from given_logs import (
    closing,
    llama_factory,
    losses,
    printed,
    table,
    write_events,
    write_in_output_dir,
)
from helpers import write_file, write_state

from benchmarks.event_files import START, event, scalar
from warehouse import Warehouse

OOM = "Traceback (most recent call last):\ntorch.OutOfMemoryError: CUDA out of memory.\n"
NAN = float("nan")
#: For each story, how to write it, its runs' sources and last steps, and its logs' statuses.
STORIES = {}


def story(runs, statuses):
    def register(write):
        STORIES[write.__name__] = write, runs, statuses.split()
        return write

    return register


def evaluated(step, loss, runtime):
    return [{"eval_loss": loss, "eval_runtime": runtime, "epoch": step / 100, "step": step}]


@story([("state", 60)], "attached")
def goes_past_its_checkpoint(folder, seed):
    write_state(folder / "checkpoint-40", losses(40, seed=seed))
    write_in_output_dir(folder, losses(60, seed=seed) + closing(60, 60))


@story([("state", 40), ("tensorboard", 60)], "own_run")
def one_loss_differs(folder, seed):
    write_state(folder, losses(40, seed=seed))
    write_events(folder, losses(30, seed=seed) + losses(60, first=40, seed=seed + 0.001))


@story([("state", 10)], "ambiguous")
def one_loss_is_shared(folder, seed):
    write_state(folder, losses(10, seed=seed))
    write_events(folder, losses(60, seed=seed))


@story([("state", 40)], "ambiguous")
def only_zeros_are_shared(folder, seed):
    dead = [entry | {"loss": 0} for entry in losses(60)]
    write_state(folder, dead[:4])
    write_events(folder, dead)


@story([("state", 40)], "ambiguous")
def no_step_is_shared(folder, seed):
    write_state(folder, losses(40, seed=seed))
    write_events(folder, losses(80, first=50, seed=seed))


@story([("state", 60)], "attached")
def turned_to_nan(folder, seed):
    log = losses(10, seed=seed) + [entry | {"loss": NAN} for entry in losses(60, first=20)]
    write_state(folder, log[:4])
    write_events(folder, log)


@story([("state", 40)], "ambiguous ambiguous")
def two_attempts_fit(folder, seed):
    write_state(folder, losses(40, seed=seed))
    for hour in (0, 1):
        write_events(folder, losses(50, seed=seed), hour=hour)


@story([("state", 50), ("tensorboard", 50)], "own_run attached")
def a_runtime_tells_two_attempts_apart(folder, seed):
    write_state(folder, losses(40, seed=seed) + evaluated(40, 1, 2.5))
    for hour, runtime in enumerate((2.25, 2.5)):
        log = losses(40, seed=seed) + evaluated(40, 1, runtime) + losses(50, first=50)
        write_events(folder, log, hour=hour)


@story([("state", 40), ("tensorboard", 20)], "attached own_run")
def an_attempt_died_before_the_checkpoint(folder, seed):
    write_state(folder, losses(40, seed=seed))
    write_events(folder, losses(40, seed=seed))
    write_events(folder, losses(20, seed=seed), hour=1)


@story([("state", 80)], "attached attached attached")
def resumed_twice_from_one_checkpoint(folder, seed):
    write_state(folder, losses(20, seed=seed) + losses(70, first=30, seed=seed + 0.2))
    write_events(folder, losses(40, seed=seed))
    write_events(folder, losses(50, first=30, seed=seed + 0.1), hour=1)
    write_events(folder, losses(80, first=30, seed=seed + 0.2), hour=2)


@story([("state", 40)], "attached attached")
def resumed_and_not_yet_past_the_crash(folder, seed):
    write_state(folder / "checkpoint-20", losses(20, seed=seed))
    write_events(folder, losses(60, seed=seed))
    write_events(folder, losses(40, first=30, seed=seed + 0.1), hour=1)


@story([("tensorboard", 80)], "own_run own_run")
def resumed_with_no_state_left(folder, seed):
    write_events(folder, losses(50, seed=seed))
    write_events(folder, losses(80, first=50, seed=seed + 0.1), hour=1)


@story([("tensorboard", 50), ("tensorboard", 50), ("tensorboard", 80)], "own_run " * 3)
def either_attempt_could_have_been_resumed(folder, seed):
    write_events(folder, losses(50, seed=seed))
    write_events(folder, losses(50, seed=seed + 0.1), hour=1)
    write_events(folder, losses(80, first=50, seed=seed + 0.2), hour=2)


@story([("state", 50), ("tensorboard", 80)], "attached own_run own_run")
def the_losses_tell_which_attempt_was_resumed(folder, seed):
    write_state(folder, losses(20, seed=seed))
    write_events(folder, losses(50, seed=seed))
    write_events(folder, losses(50, seed=seed + 0.1), hour=1)
    write_events(folder, losses(80, first=40, seed=seed + 0.1), hour=2)


def job(log, total=200):
    """Console output, with the progress bar that gives each entry its step."""
    return "".join(f" 9%|#| {e['step']}/{total} [00:01<\n{printed([e])}" for e in log)


@story([("console", 80), ("console", 90)], "own_run " * 4)
def two_jobs_and_their_resumes_print_into_one_folder(folder, seed):
    for n, last in enumerate((80, 90)):
        write_file(folder / f"job-{n}.out", job(losses(50, seed=seed + n / 10)))
        write_file(folder / f"job-{n + 2}.out", job(losses(last, first=40, seed=seed + n / 10)))


@story([("console", 50), ("console", 80)], "own_run own_run")
def a_job_with_another_plan_is_no_resume(folder, seed):
    write_file(folder / "job-1.out", job(losses(50, seed=seed)))
    write_file(folder / "job-2.out", job(losses(80, first=40, seed=seed + 0.1), total=900))


@story([("tensorboard", 60), ("tensorboard", 120)], "own_run own_run")
def a_launch_with_a_far_higher_loss_is_no_resume(folder, seed):
    write_events(folder, losses(60, seed=seed))
    write_events(folder, losses(120, first=70, seed=3 * seed + 5), hour=1)


@story([("state", 80)], "attached attached")
def each_launch_logs_to_a_folder_of_its_own(folder, seed):
    write_state(folder, losses(30, seed=seed) + losses(60, first=40, seed=seed + 0.1))
    write_events(folder / "logs/first", losses(50, seed=seed))
    write_events(folder / "logs/second", losses(80, first=40, seed=seed + 0.1), hour=1)


@story([("state", 80)], "attached")
def trained_on_by_a_job_whose_output_is_missing(folder, seed):
    write_file(folder / "job.out", job(losses(30, seed=seed)) + OOM)
    write_state(folder / "checkpoint-80", losses(80, seed=seed))


@story([("console", 30), ("state", 80)], "own_run")
def a_second_attempt_is_killed_before_the_checkpoint(folder, seed):
    write_state(folder / "checkpoint-80", losses(80, seed=seed))
    write_file(folder / "job.out", job(losses(30, seed=seed)) + "Detected 1 oom_kill event\n")


@story([("console", 70)], "own_run own_run")
def crashed_after_a_resume_with_no_state_left(folder, seed):
    write_file(folder / "job-1.out", job(losses(50, seed=seed)) + OOM)
    write_file(folder / "job-2.out", job(losses(70, first=50, seed=seed + 0.1)) + OOM)


@story([("state", 40), ("state", 60)], "attached attached")
def forked_from_a_checkpoint(folder, seed):
    write_state(folder / "checkpoint-60", losses(60, seed=seed))
    write_state(
        folder / "checkpoint-40", losses(20, seed=seed) + losses(40, first=30, seed=seed + 0.1)
    )
    write_events(folder, losses(60, seed=seed))
    write_events(folder, losses(40, first=30, seed=seed + 0.1), hour=1)


@story([("state", 60)], "attached")
def logs_far_from_the_output(folder, seed):
    write_state(folder / "outputs/a/checkpoint-40", losses(40, seed=seed))
    write_events(folder / "boards/2025/a", losses(60, seed=seed))


@story([("state", 40), ("tensorboard", 30)], "own_run")
def another_output_folder_with_the_same_seed(folder, seed):
    write_state(folder / "a", losses(40, seed=seed))
    write_in_output_dir(folder / "b", losses(30, seed=seed))


@story([("state", 50), ("state", 50)], "attached attached")
def copied_whole(folder, seed):
    for copy in "ab":
        write_state(folder / copy / "output", losses(40, seed=seed))
        write_events(folder / copy / "logs", losses(50, seed=seed))


@story([("state", 60)], "attached attached attached")
def three_kinds_of_log(folder, seed):
    write_state(folder, losses(20, seed=seed))
    write_events(folder, losses(40, seed=seed))
    write_file(folder / "trainer_log.jsonl", llama_factory(losses(50, seed=seed)))
    write_file(folder / "job.out", printed(losses(60, seed=seed)) + OOM)


@story([("state", 70)], "attached attached")
def printed_with_no_steps_and_resumed(folder, seed):
    write_state(folder, losses(20, seed=seed) + losses(60, first=30, seed=seed + 0.1))
    write_file(folder / "job-1.out", printed(losses(40, seed=seed)) + OOM)
    write_file(folder / "job-2.out", printed(losses(70, first=30, seed=seed + 0.1)))


@story([("console", None)], "own_run own_run")
def standard_error_in_a_file_of_its_own(folder, seed):
    write_file(folder / "job.out", printed(losses(30, seed=seed)))
    write_file(folder / "job.err", OOM)


@story([("tensorboard", 2), ("tensorboard", 2)], "own_run " * 4)
def keras_fitted_twice(folder, seed):
    for fit, (split, counter) in (
        (f, s) for f in (0, 1) for s in (("train", 0), ("validation", 1))
    ):
        start = START + 100 * fit + counter
        data = b"".join(event(start + n, n, scalar("epoch_loss", seed + fit - n)) for n in range(3))
        write_file(folder / split / f"events.out.tfevents.{start:.0f}.h.1.{counter}.v2", data)


@story([("jsonl", 40)], "own_run own_run")
def a_log_history_in_each_checkpoint(folder, seed):
    for step in (20, 40):
        write_file(
            folder / f"checkpoint-{step}/log_history.json", json.dumps(losses(step, seed=seed))
        )


@story([("jsonl", None)], "own_run")
def only_results(folder, seed):
    results = {"train_runtime": 9, "train_loss": seed, "eval_f1": 0.5, "eval_samples": 7}
    write_file(folder / "all_results.json", json.dumps(results))


@story([("jsonl", 30)], "attached own_run")
def results_beside_json_lines(folder, seed):
    log = [*losses(30, seed=seed), {"epoch": 0.3, "step": 30}]
    write_file(folder / "trainer_log.jsonl", llama_factory(log, total=30))
    write_file(folder / "all_results.json", json.dumps({"train_runtime": 9, "train_loss": seed}))
    write_file(folder / "adapter_config.json", json.dumps({"r": 8}))


@story([], "empty empty")
def died_before_its_first_entry(folder, seed):
    write_events(folder, [])
    write_file(folder / "job.out", OOM)


def write_stories(archive):
    for seed, (name, (write, *_)) in enumerate(STORIES.items()):
        write(archive / name, seed)
    return [archive, archive / "*/*.out", archive / "*/*.err"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stories")
    warehouse = Warehouse(folder / "runs.warehouse")
    warehouse.ingest(write_stories(folder / "archive"))
    return warehouse


def of(warehouse, name, columns, rest=""):
    """Columns of the rows of one story's runs, in tables that are joined as `rest` says."""
    query = f"select {columns} from runs {rest} where top_folder = $name order by all"
    return warehouse.sql(query, {"name": name}).rows()


def summary(warehouse, name, columns):
    return of(warehouse, name, columns, "join run_summary as summary using (run_id)")


def test_runs_and_statuses(built):
    runs = built.sql(
        "select top_folder, source, last_logged_step from runs join run_summary using (run_id) "
        "order by all"
    ).rows()
    files = table(built, "log_files", "path", "status")
    found = {
        name: (
            [run[1:] for run in runs if run[0] == name],
            [status for path, status in files if f"/{name}/" in path],
        )
        for name in STORIES
    }
    assert found == {name: told[1:] for name, told in STORIES.items()}


@pytest.mark.slow
def test_no_value_is_stored_twice_and_every_model_holds(built):
    repeated = "select run_id, step, log_key from run_series group by all having count(*) > 1"
    assert built.sql(repeated).rows() == []
    assert [result for result in built.test() if result.failing_rows] == []


def test_each_step_comes_from_the_best_source_that_has_it(built):
    columns, logs = "log_index, step, logs.source", "join train_logs as logs using (run_id)"
    sources = ["state", "state", "tensorboard", "tensorboard", "jsonl", "console"]
    assert of(built, "three_kinds_of_log", columns, logs) == [
        (index, 10 * index + 10, source) for index, source in enumerate(sources)
    ]
    assert summary(built, "three_kinds_of_log", "end_reason, main_finding") == [
        ("out_of_memory", "crashed")
    ]


def test_a_summary_that_only_the_log_holds_fills_the_run(built):
    columns = "runs.global_step, train_runtime, status, round(3600 * wall_hours)"
    assert summary(built, "goes_past_its_checkpoint", columns) == [(40, 60, "stopped_early", 60)]


def test_abandoned_steps_cost_time_but_are_in_no_curve(built):
    name = "resumed_and_not_yet_past_the_crash"
    seed = list(STORIES).index(name)
    kept = losses(20, seed=seed) + losses(40, first=30, seed=seed + 0.1)
    found = of(built, name, "step, round(loss, 4)", "join train_logs using (run_id)")
    assert found == [(entry["step"], entry["loss"]) for entry in kept]
    times = of(built, name, "step, elapsed_seconds", "join log_times using (run_id)")
    assert times == [(10, 10), (20, 20), (30, 70), (40, 80)]
    columns = "resumes, round(3600 * wall_hours), epoch(last_logged_at) - epoch(started_at)"
    assert summary(built, name, columns) == [(1, 80, 3620)]


def test_an_ending_counts_only_if_no_later_job_trained_on(built):
    assert summary(built, "trained_on_by_a_job_whose_output_is_missing", "end_reason") == [(None,)]
    killed = summary(
        built, "a_second_attempt_is_killed_before_the_checkpoint", "source, end_reason"
    )
    assert killed == [("console", "out_of_memory"), ("state", None)]


def test_a_resume_proves_a_checkpoint(built):
    crash = "join (from run_findings where finding = 'crashed') using (run_id)"
    assert of(built, "crashed_after_a_resume_with_no_state_left", "evidence", crash) == [
        ("It ran out of memory after step 70; 30 steps since the checkpoint at 40 are lost.",)
    ]


def test_a_crash_that_was_resumed_from_is_no_ending(built):
    assert summary(built, "printed_with_no_steps_and_resumed", "resumes, end_reason") == [(1, None)]
    assert summary(built, "standard_error_in_a_file_of_its_own", "end_reason") == [
        ("out_of_memory",)
    ]


def test_hours_are_unknown_where_no_log_saw_the_start(built):
    columns = "runs.global_step, resumes, wall_hours is null, started_at is null"
    assert summary(built, "forked_from_a_checkpoint", columns) == [(40, 1, 1, 1), (60, 0, 0, 0)]


def test_copies_and_forks_are_found_and_restarts_are_neither(built):
    found = built.sql(
        "select top_folder, duplicate_of is not null, shared_steps from waste "
        "join runs using (run_id) where duplicate_of is not null or shared_steps > 0 order by all"
    )
    assert found.rows() == [("copied_whole", True, 0), ("forked_from_a_checkpoint", False, 20)]


def test_results_and_sidecars_serve_a_run_with_no_state(built):
    columns = "status, after_training_metric, after_training_value"
    assert summary(built, "only_results", columns) == [("completed", "eval_f1", 0.5)]
    settings = of(
        built, "results_beside_json_lines", "name, train_runtime", "join params using (run_id)"
    )
    assert settings == [("r", 9), ("train_loss", 9), ("train_runtime", 9)]


def test_a_log_that_joins_nothing_says_why(built):
    details = dict(table(built, "log_files", "path", "detail"))

    def detail(name, suffix=""):
        of_story = (path for path in details if f"/{name}/" in path)
        own = (details[path] for path in of_story if path.endswith(suffix))
        return next(filter(None, own))

    assert "too few losses" in detail("one_loss_is_shared")
    assert "Another log fits" in detail("two_attempts_fit")
    assert "out_of_memory" in detail("died_before_its_first_entry", ".out")


@pytest.mark.slow
def test_every_story_can_be_shown_and_reported(built, tmp_path):
    for name in ("only_results", "standard_error_in_a_file_of_its_own/job", "three_kinds_of_log"):
        assert name in str(built.show(name))
    built.report(tmp_path / "report.html")
    assert "keras_fitted_twice@2" in (tmp_path / "report.html").read_text()
