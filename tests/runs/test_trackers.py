"""Which run a tracker's launch belongs to. W&B stands for all three, which share these rules."""

import os
import shutil

import polars as pl
import pytest
from helpers import all_rows, stored, train_log, write_file, write_state
from tracker_writers.mlflow import SqlStore, run_id_of
from tracker_writers.tables import lightning_text
from tracker_writers.wandb import STARTED_AT, WandbRun

from benchmarks.event_files import trainer_events
from warehouse import Warehouse

HOUR = 3600
ARGUMENTS = {"output_dir": "out/a", "logging_steps": 10, "max_steps": 100, "learning_rate": 1e-4}


def track(folder, run_id, log, *, hour=0, name="", project="asr", **arguments):
    started_at = STARTED_AT + hour * HOUR
    run = WandbRun(folder, run_id, name=name, project=project, started_at=started_at)
    return run.train(log, **ARGUMENTS | arguments)


def closed(log):
    numbers = {"train_runtime": 10.0 * len(log), "train_loss": 0.5, "total_flos": 1.0}
    return [*log, {"step": log[-1]["step"], "epoch": log[-1]["epoch"], **numbers}]


def saved_at(path, hour):
    os.utime(path, (STARTED_AT + hour * HOUR,) * 2)


def ids_by_run(warehouse):
    """For each run's name, the tracker's id of each of its launches."""
    launches = stored(warehouse, "launches").sort("launch").drop_nulls("tracker_id")
    runs = stored(warehouse, "runs").select("run_name", "run_id").rows()
    return {name: launches.filter(run_id=i)["tracker_id"].to_list() for name, i in runs}


def losses(warehouse):
    return stored(warehouse, "train_logs").sort("step").select("step", "loss").rows()


def as_losses(log):
    return [(entry["step"], entry["loss"]) for entry in log]


@pytest.fixture
def ingest(warehouse, source):
    return lambda: warehouse.ingest(source, build=False)


@pytest.mark.parametrize(
    "output_dir", ["out/a", "./out/a/", "/scratch/source/out/a", "C:\\work\\out\\a", "../out/a"]
)
def test_it_joins_the_state_in_its_output_dir_on_a_single_loss(
    ingest, warehouse, source, output_dir
):
    write_state(source / "out/a/checkpoint-10", train_log(10))
    track(source, "k1", train_log(40), output_dir=output_dir)
    assert ingest().warnings == []
    assert ids_by_run(warehouse) == {"out/a": ["k1"]}
    assert losses(warehouse) == as_losses(train_log(40))


def test_equal_losses_with_another_output_dir_are_another_run(ingest, warehouse, source):
    write_state(source / "out/a/checkpoint-40", train_log(40))
    track(source, "k1", train_log(40), output_dir="out/b")
    [warning] = ingest().warnings
    assert "its output_dir differs" in warning
    assert ids_by_run(warehouse) == {"out/a": [], "k1": ["k1"]}


def test_an_equal_runtime_shows_that_the_folder_was_renamed(ingest, warehouse, source):
    write_state(source / "kept/best", closed(train_log(40)))
    track(source, "k1", closed(train_log(40)))
    ingest()
    assert ids_by_run(warehouse) == {"kept/best": ["k1"]}


def test_other_losses_with_the_same_output_dir_are_another_run(ingest, warehouse, source):
    write_state(source / "out/a/checkpoint-40", train_log(40))
    track(source, "k1", train_log(40, seed=1), name="out/a")
    ingest()
    assert ids_by_run(warehouse) == {"out/a": [], "asr/out/a": ["k1"]}


def test_of_equal_reruns_the_state_is_the_last_that_began_before_it(ingest, warehouse, source):
    saved_at(write_state(source / "out/a/checkpoint-40", train_log(40)), 1.5)
    for hour in range(3):
        track(source, f"k{hour}", train_log(40), hour=hour)
    ingest()
    assert ids_by_run(warehouse) == {"out/a": ["k1"], "k0": ["k0"], "k2": ["k2"]}


def test_a_rerun_that_began_after_the_state_was_written_is_not_its_run(ingest, warehouse, source):
    saved_at(write_state(source / "out/a/checkpoint-90", train_log(90)), 1)
    track(source, "k1", train_log(30), hour=2)
    [warning] = ingest().warnings
    assert "it ran at another time" in warning
    assert ids_by_run(warehouse) == {"out/a": [], "k1": ["k1"]}


@pytest.mark.parametrize("resume_id", ["k1", "k2"])
@pytest.mark.parametrize("died_at", [40, 60])
@pytest.mark.parametrize("saved", [None, 40, 80])
def test_a_resume_is_the_same_run_whatever_its_id(
    ingest, warehouse, source, resume_id, died_at, saved
):
    # The steps that are done again drift a little, as they do on a GPU.
    before, after = train_log(died_at), train_log(100, seed=1e-4)[4:]
    whole = before[:4] + after
    for step in {40, saved} if saved else ():
        write_state(source / f"out/a/checkpoint-{step}", whole[: step // 10])
    track(source, "k1", before)
    track(source, resume_id, after, hour=1)
    ingest()
    assert list(ids_by_run(warehouse).values()) == [["k1", resume_id]]
    assert losses(warehouse) == as_losses(whole)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"output_dir": "out/b"}),
        ({}, {"learning_rate": 3e-4}),
        ({}, {"project": "other"}),
        ({}, {"resume_from_checkpoint": "out/z/checkpoint-40"}),
        ({"hour": 2}, {}),
        ({"save_strategy": "no"}, {}),
    ],
)
def test_a_resume_with_a_new_id_stays_apart_where_anything_contradicts(
    ingest, warehouse, source, first, second
):
    track(source, "k1", train_log(40), **first)
    track(source, "k2", train_log(100)[4:], hour=1, **second)
    [warning] = ingest().warnings
    assert "It begins midway" in warning
    assert ids_by_run(warehouse) == {"k1": ["k1"], "k2": ["k2"]}


def test_a_fork_does_not_take_the_resumed_run_that_it_began_from(ingest, warehouse, source):
    timed = [*train_log(40), {"step": 40, "epoch": 0.4, "eval_loss": 0.3, "eval_runtime": 1.5}]
    write_state(
        source / "out/fork/checkpoint-80", timed + train_log(60)[4:] + train_log(80, seed=1)[6:]
    )
    track(source, "k1", timed)
    track(source, "k1", train_log(100)[4:], hour=1)
    ingest()
    assert ids_by_run(warehouse) == {"out/fork": [], "k1": ["k1", "k1"]}


def test_a_rerun_is_not_the_start_of_a_run_that_was_resumed_before_it(ingest, warehouse, source):
    write_state(source / "out/a/checkpoint-80", train_log(80))
    track(source, "k1", train_log(80)[4:], hour=1)
    write_events(source / "out/a", train_log(40), STARTED_AT + 2 * HOUR)
    ingest()
    assert stored(warehouse, "runs").height == 2


def test_a_resume_that_could_be_of_two_attempts_joins_neither(ingest, warehouse, source):
    track(source, "k1", train_log(40, seed=0.01))
    track(source, "k2", train_log(40, seed=0.02), hour=1)
    track(source, "k3", train_log(100)[4:], hour=2)
    ingest()
    assert ids_by_run(warehouse) == {key: [key] for key in ("k1", "k2", "k3")}


def test_a_trainer_that_begins_afresh_under_one_id_makes_another_run(ingest, warehouse, source):
    run = track(source, "k1", closed(train_log(40)), name="folds")
    ingest()
    run.train(closed(train_log(40, seed=1)), **ARGUMENTS)
    track(source, "k1", train_log(20, seed=2), name="folds", hour=1)
    assert ingest().new_runs == 2
    assert ids_by_run(warehouse) == {name: ["k1"] for name in ("folds", "folds@2", "folds@3")}
    assert len(losses(warehouse)) == 10


def test_one_id_in_two_projects_is_two_runs(ingest, warehouse, source):
    for hour, project in enumerate(("asr", "nlp")):
        started_at = STARTED_AT + hour * HOUR
        WandbRun(source, "fold0", project=project, started_at=started_at).log({"loss": hour})
    ingest()
    assert set(stored(warehouse, "runs").select("run_name", "top_folder").rows()) == {
        ("fold0", "asr"),
        ("nlp/fold0", "nlp"),
    }


def test_a_copy_in_latest_run_is_no_second_launch(ingest, warehouse, source):
    run = track(source, "k1", train_log(40))
    shutil.copytree(run.path.parent, source / "wandb/latest-run")
    ingest()
    assert ids_by_run(warehouse) == {"k1": ["k1"]}
    assert stored(warehouse, "runs")["run_dir"].item() == str(run.path.parent)


def test_a_name_that_is_a_whole_path_keeps_only_its_end(ingest, warehouse, source):
    track(source, "k1", train_log(40), name="/home/a-login/out/a")
    track(source, "k2", train_log(40, seed=1), name="./out/b", output_dir="out/b")
    ingest()
    assert ids_by_run(warehouse) == {"a": ["k1"], "out/b": ["k2"]}


def test_a_live_run_keeps_its_id_and_ends_as_if_it_had_come_whole(
    ingest, warehouse, source, tmp_path
):
    run = track(source, "k1", train_log(20), name="out/a")
    ingest()
    [run_id] = stored(warehouse, "runs")["run_id"]
    write_state(source / "out/a/checkpoint-40", train_log(40))
    run.train(train_log(60)[2:])
    ingest()
    run.train(train_log(70)[6:])
    assert ingest().grown_runs == 1
    assert stored(warehouse, "runs").select("run_id", "run_name", "top_folder").rows() == [
        (run_id, "out/a", "out")
    ]
    whole = Warehouse(tmp_path / "whole")
    whole.ingest(source, build=False)
    for table in ("train_logs", "launches", "log_times", "params"):
        ours, theirs = (stored(each, table).drop("run_id") for each in (warehouse, whole))
        assert ours.sort(ours.columns).equals(theirs.sort(ours.columns))


def write_events(folder, log, started_at, number=1):
    timed = [entry | {"seconds": 10 * number} for number, entry in enumerate(log, 1)]
    logs = "runs/Jul22_04-26-40_host"
    arguments = {"output_dir": "out/a", "logging_dir": f"out/a/{logs}"}
    events = trainer_events(timed, started_at, arguments=arguments)
    return write_file(folder / logs / f"events.out.tfevents.{number}.host.1.0", events)


@pytest.mark.parametrize(
    ("hours_apart", "runs"), [(0, {"out/a": ["k1"]}), (5, {"out/a": [], "k1": ["k1"]})]
)
def test_an_event_file_with_the_same_dates_is_the_same_run_and_names_it(
    ingest, warehouse, source, hours_apart, runs
):
    write_events(source / "out/a", train_log(40), STARTED_AT + hours_apart * HOUR)
    track(source, "k1", train_log(40))
    ingest()
    assert ids_by_run(warehouse) == runs


def test_a_resume_that_only_a_less_trusted_log_saw_replaces_the_steps_that_it_redid(
    ingest, warehouse, source
):
    before, after = train_log(60), train_log(100, seed=1e-4)[4:]
    write_state(source / "out/a/checkpoint-40", before[:4])
    track(source, "k1", before)
    write_events(source / "out/a", before, STARTED_AT)
    write_events(source / "out/a", after, STARTED_AT + HOUR, number=2)
    ingest()
    assert ids_by_run(warehouse) == {"out/a": ["k1"]}
    steps, values = zip(*losses(warehouse), strict=True)
    assert steps == tuple(range(10, 101, 10))
    assert values == pytest.approx([entry["loss"] for entry in before[:4] + after])


def test_a_state_is_the_reruns_that_was_saving_then_whatever_its_format(ingest, warehouse, source):
    saved_at(write_state(source / "out/a/checkpoint-40", train_log(40)), 2 + 1 / 60)
    track(source, "k1", train_log(50))
    write_events(source / "out/a", train_log(60), STARTED_AT + 2 * HOUR)
    ingest()
    assert ids_by_run(warehouse) == {"out/a": [], "k1": ["k1"]}


def test_a_moved_project_keeps_its_runs(warehouse, source, tmp_path):
    write_state(source / "out/a/checkpoint-40", train_log(40))
    track(source, "k1", train_log(50))
    track(source, "k2", train_log(50, seed=1), output_dir="out/b", hour=1)
    warehouse.ingest(source, build=False)
    before = stored(warehouse, "runs").select("run_id", "run_name").sort("run_id")
    result = warehouse.ingest(source.rename(tmp_path / "moved"), build=False)
    assert (result.new_runs, result.moved_runs) == (0, 2)
    assert stored(warehouse, "runs").select("run_id", "run_name").sort("run_id").equals(before)
    assert ids_by_run(warehouse) == {"out/a": ["k1"], "k2": ["k2"]}
    assert not any(str(source) in row for row in all_rows(warehouse)["launches"])


def evaluated(step, loss, runtime):
    speed = {"eval_runtime": runtime, "eval_samples_per_second": 1 / runtime}
    return {"step": step, "epoch": step / 100, "eval_loss": loss, **speed}


def test_an_eval_from_before_training_stays_when_the_state_comes(ingest, warehouse, source):
    log = [*train_log(20), evaluated(20, 0.4, 2.0)]
    track(source, "k1", [evaluated(0, 0.9, 1.0), *log])
    write_state(source / "out/a/checkpoint-20", log)
    ingest()
    evals = stored(warehouse, "evals").filter(log_key="eval_loss").sort("log_index")
    assert evals.select("log_index", "step", "value").rows() == [(-1, 0, 0.9), (2, 20, 0.4)]


@pytest.mark.parametrize(
    ("second_begins_at", "later_loss", "owner"),
    [(100, 0.3, "first"), (100, 0.9, "second"), (10, 0.6, "second"), (10, 0.9, "later")],
)
def test_an_eval_that_mlflow_filed_as_a_run_goes_to_its_training(
    ingest, warehouse, source, second_begins_at, later_loss, owner
):
    source.mkdir(exist_ok=True)
    store = SqlStore(source / "mlflow.db")
    for number, (name, began) in enumerate((("first", 0), ("second", second_begins_at)), 1):
        log = closed([*train_log(40, seed=number), evaluated(40, 0.3 * number, number)])
        arguments = ARGUMENTS | {"seed": number}
        store.write(run_id_of(number), name, "asr", arguments, log, STARTED_AT + began)
    ingest()
    later = [evaluated(40, later_loss, 7.0)]
    store.write(run_id_of(3), "later", "Default", {}, later, STARTED_AT + 200)
    ingest()
    evals = stored(warehouse, "evals").filter(log_key="eval_runtime", value=7)
    found = evals.join(stored(warehouse, "runs"), "run_id")
    assert found.select("run_name", "is_post_training").rows() == [(owner, True)]


def test_a_loss_that_a_script_adds_in_mlflow_is_no_point(ingest, warehouse, source):
    source.mkdir(exist_ok=True)
    log = [*closed(train_log(40)), {"step": 41, "loss": 9.0}]
    SqlStore(source / "mlflow.db").write(run_id_of(1), "a", "asr", ARGUMENTS, log)
    ingest()
    assert stored(warehouse, "train_logs")["loss"].drop_nulls().len() == 4
    assert stored(warehouse, "train_metrics").select("log_key", "value").rows() == [("loss_", 9)]


def test_an_epoch_that_a_script_logs_alone_is_no_end_of_training(ingest, warehouse, source):
    track(source, "k1", [*train_log(40), {"step": 40, "epoch": 0.4, "sample": "some text"}])
    ingest()
    assert stored(warehouse, "launches")["reached_the_end"].to_list() == [False]


@pytest.mark.slow
def test_a_sweep_has_its_trials_whether_or_not_they_saved(warehouse, source):
    for number, folder in enumerate(("a", "a", "b")):
        log = closed(train_log(100, seed=number))
        track(source, f"k{number}", log, hour=number, output_dir=f"out/{folder}", seed=number)
        if number == 1:
            write_state(source / "out/a", log)
    warehouse.ingest(source)
    assert sorted(warehouse.query("trials")["run_name"]) == ["k0", "k2", "out/a"]


def save_model(folder, hour):
    write_file(folder / "config.json", "{}")
    saved_at(write_file(folder / "model.safetensors", "weights"), hour)


def owners(warehouse):
    names = dict(stored(warehouse, "runs").select("run_id", "run_name").rows())
    return [names.get(run_id) for run_id in stored(warehouse, "saved_models")["run_id"]]


def test_the_model_in_its_output_dir_is_the_runs_once_it_has_ended(
    ingest, warehouse, source, no_models
):
    save_model(source / "out/a", 0.1)
    run = track(source, "k1", train_log(100))
    ingest()
    assert owners(warehouse) == [None]
    run.train(closed(train_log(100))[-1:])
    ingest()
    assert owners(warehouse) == ["k1"]
    warehouse.forget("k1")
    assert owners(warehouse) == [None]


@pytest.mark.parametrize(("hour", "owner"), [(0.1, "k0"), (5.1, "k5"), (900, None)])
def test_of_runs_with_one_output_dir_only_the_time_tells_whose_model_it_is(
    ingest, warehouse, source, hour, owner
):
    save_model(source / "out/a", hour)
    for began in (0, 5):
        track(source, f"k{began}", closed(train_log(100, seed=began)), hour=began)
    ingest()
    assert owners(warehouse) == [owner]


@pytest.mark.slow
def test_a_run_that_only_a_tracker_knows_is_answered_for(warehouse, source):
    log = train_log(100)
    evals = [{"step": 100, "epoch": 1.0, "eval_loss": 0.2, "eval_runtime": 1.0}]
    track(source, "k1", closed(log + evals), name="brave-fox", project="seed42").exit()
    track(source, "k2", train_log(30, seed=1), hour=1, output_dir="out/b").exit(1)
    WandbRun(source, "k3", project="own").log({"loss": 2.0}).log({"loss": 1.0}).exit()
    warehouse.ingest(source)
    columns = "run_name, project, status, end_reason, tracker, tracker_id, wall_hours * 3600"
    assert warehouse.sql(f"select {columns} from run_summary order by tracker_id").rows() == [
        ("brave-fox", "seed42", "completed", None, "wandb", "k1", pytest.approx(110)),
        ("k2", "asr", "unfinished", "died: exit code 1", "wandb", "k2", pytest.approx(30)),
        ("k3", "own", "completed", None, "wandb", "k3", pytest.approx(20)),
    ]
    assert warehouse.query("runs", {"pattern": "k1"})["run_name"].to_list() == ["brave-fox"]

    save_model(source / "out/a", 0.1)
    assert warehouse.ingest(source).warnings == []
    best = warehouse.query("best-checkpoint", {"pattern": "k1"})
    assert best.select("run_name", "path").rows() == [("brave-fox", str(source / "out/a"))]


@pytest.mark.slow
def test_an_attempt_that_died_unsaved_fails_the_check_of_its_folder_until_it_is_made_good(
    warehouse, source
):
    def failed(pattern):
        return warehouse.check(pattern)["run_name"].to_list()

    for folder, seed in (("a", 0), ("b", 5)):
        saved_at(write_state(source / "out" / folder, closed(train_log(100, seed=seed))), 1)
    track(source, "before", train_log(30, seed=1), hour=0).exit(1)
    track(source, "after", train_log(30, seed=2), hour=2).exit(1)
    warehouse.ingest(source)
    assert (failed("out/a"), failed("out/b"), failed("*")) == (["after"], [], ["after"])
    assert not warehouse.compare("out/a", "out/b").passed

    track(source, "again", closed(train_log(100, seed=3)), hour=3).exit()
    warehouse.ingest(source)
    assert (failed("out/a"), failed("*"), failed("after")) == ([], [], ["after"])
    assert "Tracker  wandb, id again" in str(warehouse.show("again"))


def test_it_stays_with_its_state_when_the_folder_is_renamed(ingest, warehouse, source):
    write_state(source / "out/a/checkpoint-40", train_log(40))
    track(source, "k1", train_log(60))
    ingest()
    (source / "out/a").rename(source / "out/best")
    assert ingest().warnings == []
    assert list(ids_by_run(warehouse).values()) == [["k1"]]
    assert losses(warehouse) == as_losses(train_log(60))


@pytest.mark.parametrize("resumes", [1, 2])
def test_a_resume_in_the_renamed_folder_joins_before_it_has_saved(
    ingest, warehouse, source, resumes
):
    write_state(source / "out/a/checkpoint-40", train_log(40))
    track(source, "k0", train_log(50))
    ingest()
    (source / "out/a").rename(source / "out/best")
    for hour in range(1, resumes + 1):
        track(source, f"k{hour}", train_log(70)[4:], hour=hour, output_dir="out/best")
    assert ingest().warnings == []
    assert list(ids_by_run(warehouse).values()) == [[f"k{n}" for n in range(resumes + 1)]]
    assert losses(warehouse) == as_losses(train_log(70))


@pytest.mark.parametrize("other", [{"learning_rate": 3e-4}, {"project": "other"}])
def test_but_not_one_that_anything_contradicts(ingest, warehouse, source, other):
    write_state(source / "out/a/checkpoint-40", train_log(40))
    track(source, "k1", train_log(40))
    ingest()
    (source / "out/a").rename(source / "out/best")
    track(source, "k2", train_log(70)[4:], hour=1, output_dir="out/best", **other)
    ingest()
    assert sorted(ids_by_run(warehouse).values()) == [["k1"], ["k2"]]


def test_a_run_that_goes_on_in_its_renamed_folder_keeps_its_first_launch(ingest, warehouse, source):
    write_state(source / "out/a/checkpoint-40", train_log(40))
    track(source, "k1", train_log(40))
    ingest()
    (source / "out/a").rename(source / "out/best")
    track(source, "k2", train_log(100)[4:], hour=1, output_dir="out/best")
    for step in (60, 80, 100):
        write_state(source / f"out/best/checkpoint-{step}", train_log(step))
        assert ingest().warnings == []
        assert list(ids_by_run(warehouse).values()) == [["k1", "k2"]]


@pytest.mark.parametrize(("hour", "runs"), [(0, [["k1"]]), (3, [[], ["k1"]])])
def test_a_launch_that_strays_just_after_a_checkpoint_was_resumed_without_a_log(
    ingest, warehouse, source, hour, runs
):
    before = [entry | {"learning_rate": 1e-2 / entry["step"]} for entry in train_log(60)]
    whole = before[:4] + train_log(80, seed=1e-4)[4:]
    for step in (40, 80):
        saved_at(write_state(source / f"out/a/checkpoint-{step}", whole[: step // 10]), 2)
    track(source, "k1", before, hour=hour)
    ingest()
    assert sorted(ids_by_run(warehouse).values()) == runs


def test_the_settings_beside_a_state_tell_its_old_folder(ingest, warehouse, source):
    state = write_state(source / "kept/best/checkpoint-40", train_log(40))
    write_file(state.with_name("training_args.json"), '{"output_dir": "out/a"}')
    track(source, "k1", train_log(60))
    ingest()
    assert ids_by_run(warehouse) == {"kept/best": ["k1"]}


def test_it_leaves_a_fork_when_its_own_renamed_folder_arrives(ingest, warehouse, source):
    log = train_log(80)
    log.insert(2, {"step": 20, "epoch": log[1]["epoch"], "eval_loss": 1.25, "eval_runtime": 3.217})
    write_state(source / "out/fork/checkpoint-80", log)
    track(source, "k1", log[:6])
    ingest()
    assert ids_by_run(warehouse) == {"out/fork": ["k1"]}
    state = write_state(source / "out/renamed/checkpoint-40", log[:5])
    write_file(state.with_name("training_args.json"), '{"output_dir": "out/a"}')
    ingest()
    assert ids_by_run(warehouse) == {"out/fork": [], "out/renamed": ["k1"]}


def test_a_rerun_stays_apart_when_its_resume_has_the_losses_of_the_state(ingest, warehouse, source):
    saved_at(write_state(source / "out/a/checkpoint-100", train_log(100)), 1)
    track(source, "k1", train_log(100))
    track(source, "k2", train_log(50), hour=2)
    track(source, "k2", train_log(80)[4:], hour=3)
    ingest()
    assert ids_by_run(warehouse) == {"out/a": ["k1"], "k2": ["k2", "k2"]}


def test_a_resume_is_not_of_a_run_that_began_after_it(ingest, warehouse, source):
    saved_at(write_state(source / "out/a/checkpoint-40", train_log(40)), 3)
    track(source, "k1", train_log(60)[2:])
    track(source, "k2", train_log(40), hour=2)
    ingest()
    assert ids_by_run(warehouse) == {"out/a": ["k2"], "k1": ["k1"]}


def test_a_log_joins_the_run_that_has_most_of_it_before_a_nearer_one(ingest, warehouse, source):
    write_events(source / "out/b", train_log(20), STARTED_AT + 5 * HOUR)
    track(source, "k1", train_log(60))
    write_file(source / "out/a/version_0/metrics.csv", lightning_text(train_log(60)))
    ingest()
    launches = stored(warehouse, "launches").filter(pl.col("source") != "tensorboard")
    assert (launches.height, launches["run_id"].n_unique()) == (2, 1)


@pytest.mark.parametrize("hours", [(1, 2, 3), (3, 1, 2), (1.002, 1.001, 1)])
def test_resumes_keep_their_rows_whichever_file_was_copied_first(ingest, warehouse, source, hours):
    write_state(source / "out/a/checkpoint-80", train_log(80))
    for version, log in enumerate([train_log(50), train_log(70)[4:], train_log(100)[6:]]):
        file = source / f"out/a/lightning_logs/version_{version}/metrics.csv"
        saved_at(write_file(file, lightning_text(log)), hours[version])
    ingest()
    assert stored(warehouse, "launches").sort("launch")["first_step"].to_list() == [10, 50, 70]
    assert stored(warehouse, "train_logs")["step"].sort().to_list() == list(range(10, 101, 10))


def test_a_run_that_is_kept_apart_says_why_though_another_log_names_it(ingest, source):
    write_state(source / "out/a/checkpoint-40", train_log(40))
    track(source, "k1", train_log(60), output_dir="out/b")
    write_file(source / "logs/version_0/metrics.csv", lightning_text(train_log(60)))
    assert any("its output_dir differs" in warning for warning in ingest().warnings)


@pytest.mark.slow
def test_a_live_run_that_is_planned_in_epochs_gets_a_forecast(warehouse, source):
    track(source, "k1", train_log(100), max_steps=-1, num_train_epochs=3)
    warehouse.ingest(source)
    found = warehouse.sql("select max_steps, est_value < 0.1, est_hours_left * 3600 from forecasts")
    assert found.rows() == [(300, True, pytest.approx(200))]
