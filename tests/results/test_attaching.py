"""Which run's model a result is given to."""

import json
import shutil
import time
from itertools import permutations

import polars as pl
import pytest
from helpers import ROOT, stored, train_log, write_file, write_state
from score_files import HOUR, NOON, at, evaluate, lm_eval, owners, train

from warehouse import Warehouse, WarehouseError
from warehouse.ingest.reading import sidecars

TRACKED, NAMES = ROOT / "tests/data/tracker-runs", ("run_name", "value_text")
#: After every training that a fixture records.
YEAR_2100 = 4_102_444_800
BERT, NONE = "exp/tuned-bert", ("unmatched", None)
#: What a file in an unrelated folder names, and the run and step that it is given.
NAMED = {
    "/far/away/tuned-bert/checkpoint-20/": (BERT, 20),
    r"C:\Users\me\tuned-bert\checkpoint-40": (BERT, 40),
    "./tuned-bert/checkpoint-20": (BERT, 20),
    "../tuned-bert/checkpoint-20": (BERT, 20),
    "s3://bucket/tuned-bert/checkpoint-20": (BERT, 20),
    "/far/tuned-bert/checkpoint-20/merged": (BERT, 20),
    "/far/tuned-bert/checkpoint-30": (BERT, 30),
    "/far/tuned-bert/": (BERT, None),
    "/far/tuned-bert/final": (BERT, None),
    "/far/tuned-bert/final_model/": (BERT, None),
    "/cluster/as-it-was-called/checkpoint-20": ("renamed", 20),
    "/far/adam/t5-small/checkpoint-20": ("sweep/adam/t5-small", 20),
    "/far/t5-small/checkpoint-20": ("ambiguous", None),
    "checkpoint-20": ("ambiguous", None),
    "/far/tuned-bert/checkpoint-60": NONE,
    "/far/tuned-bert/best": NONE,
    "/far/other-bert/checkpoint-20": NONE,
    "/far/outputs/checkpoint-20": NONE,
    "/far/lr1e-4/roberta/checkpoint-20": NONE,
    "/far/models/small/gemma/checkpoint-20": NONE,
    "/weights/Qwen3-8B": NONE,
    "Qwen/Qwen3-8B": ("hub", None),
    "org/tuned-bert": ("hub", None),
    "roberta": ("hub", None),
    "/cache/hub/models--org--tuned-bert/snapshots/0a1b2c": ("hub", None),
}


def test_paths_of_other_machines(ingest, source, warehouse, tmp_path):
    plain = [BERT, "sweep/adam/t5-small", "sweep/sgd/t5-small", "project/outputs"]
    for seed, name in enumerate([*plain, "lr3e-4/roberta", "models/large/gemma"]):
        train(source / name, seed=seed)
    train(source / "renamed", seed=10, output_dir="/cluster/as-it-was-called")
    train(source / "saves/Qwen3-8B", seed=11, model_name_or_path="/weights/Qwen3-8B")
    for number, model in enumerate(NAMED):
        evaluate(tmp_path / f"evals/{number}.json", model, number)
    ingest(source, tmp_path / "evals")
    models = list(NAMED)
    assert {models[int(n)]: (run, step) for run, step, n in owners(warehouse)} == NAMED


def test_a_common_name_means_the_folder_that_came_with_the_file(ingest, source, warehouse):
    for seed, project in enumerate("ab"):
        train(source / project / "outputs", seed=seed)
        evaluate(source / project / "evals/1.json", "/content/outputs/checkpoint-20", seed)
        evaluate(source / project / "evals/2.json", "outputs/checkpoint-40", seed)
    ingest()
    assert owners(warehouse) == [
        *(("a/outputs", step, 0) for step in (20, 40)),
        *(("b/outputs", step, 1) for step in (20, 40)),
    ]


def test_a_folder_beside_a_run_is_not_taken_for_it(ingest, source, warehouse):
    train(source / "tuned-bert")
    train(source / "lr3e-4/out/roberta", seed=1, output_dir="out/roberta")
    evaluate(source / "evals/1.json", f"{source}/old/tuned-bert/checkpoint-20", 1)
    evaluate(source / "evals/2.json", "/far/lr1e-4/out/roberta/checkpoint-20", 2)
    evaluate(source / "lr3e-4/evals/3.json", "/far/lr1e-4/out/roberta/checkpoint-20", 3)
    inside = train(source / "seed1", seed=2) / "checkpoint-20"
    evaluate(inside / "results.json", "/far/seed2/checkpoint-20", 4)
    ingest()
    assert owners(warehouse) == [(*NONE, number) for number in (1, 2, 3, 4)]


@pytest.mark.parametrize("tracker", ["wandb", "mlflow-sqlite"])
@pytest.mark.parametrize("has_weights", [True, False])
def test_a_run_that_only_a_tracker_knows_is_found_by_its_output_dir(
    ingest, source, warehouse, tracker, has_weights
):
    shutil.copytree(TRACKED / tracker, source, dirs_exist_ok=True)
    ingest()
    runs = stored(warehouse, "runs").filter(pl.col("source") != "state")
    settings = stored(warehouse, "params").filter(name="output_dir").join(runs, "run_id")
    name, folder = settings.filter(pl.col("value_text").str.contains("no-")).select(NAMES).row(0)
    shutil.rmtree(source / folder, ignore_errors=True)
    if has_weights:
        write_file(source / folder / "model.safetensors", "weights")
    evaluate(source / "evals/1.json", f"/far/project/{folder}/", 1, time=YEAR_2100)
    evaluate(source / "evals/2.json", f"{folder}/checkpoint-10", 2, time=YEAR_2100)
    evaluate(source / "evals/3.json", f"{source}/final", 3, time=YEAR_2100)
    ingest()
    assert owners(warehouse) == sorted([(name, None, 1), (name, 10, 2), (*NONE, 3)], key=repr)
    folders = stored(warehouse, "results")["model_dir"].drop_nulls().to_list()
    assert folders == [str(source / folder)] * has_weights


def test_what_a_file_names_outranks_where_it_lies(ingest, source, warehouse):
    train(source / "teacher", seed=1)
    inside = train(source / "student") / "checkpoint-20/evals"
    evaluate(inside / "1.json", "org/base", 0.1)
    evaluate(inside / "2.json", "/far/teacher/checkpoint-20", 0.2)
    evaluate(inside / "3.json", "/far/student/checkpoint-40", 0.3)
    evaluate(inside / "4.json", "/far/its-old-name/checkpoint-20", 0.4)
    evaluate(inside / "5.json", "/far/unknown/checkpoint-40", 0.5)
    ingest()
    assert owners(warehouse) == [
        ("hub", None, 0.1),
        ("student", 20, 0.4),
        ("student", 40, 0.3),
        ("teacher", 20, 0.2),
        ("unmatched", None, 0.5),
    ]


def test_a_model_keeps_its_folder_when_its_weights_are_gone(ingest, source, rows):
    run = train(source / "run")
    write_file(run / "final/model.safetensors", "weights")
    write_file(run / "checkpoint-20/eval_results.json", '{"eval_f1": 0.1}')
    evaluate(source / "a.json", "run/final", 0.2)
    evaluate(source / "b.json", "run/checkpoint-10", 0.3)
    ingest()
    shutil.rmtree(run / "checkpoint-20")
    ingest()
    assert rows("results", "value", "step", "model_dir") == [
        (0.1, 20, f"{run}/checkpoint-20"),
        (0.2, None, f"{run}/final"),
        (0.3, 10, None),
    ]


@pytest.mark.slow
def test_the_order_of_arrival_changes_nothing(source, tmp_path):
    parts = [train(source / "a/tuned-bert"), train(source / "b/tuned-bert", seed=1), source / "e"]
    evaluate(source / "e/1.json", "/far/tuned-bert/checkpoint-20", 0.1)
    evaluate(source / "e/2.json", "/far/b/tuned-bert/checkpoint-20", 0.2)
    for number, order in enumerate(permutations(parts)):
        warehouse = Warehouse(tmp_path / f"{number}.warehouse")
        for part in order:
            warehouse.ingest(part, build=False)
        assert stored(warehouse, "results").sort("value").select("status", "model_dir").rows() == [
            ("ambiguous", None),
            ("attached", f"{source}/b/tuned-bert/checkpoint-20"),
        ]


def test_a_rival_detaches_a_result_and_that_is_said_once(ingest, source, warehouse):
    evaluate(source / "e/1.json", "/far/tuned-bert/checkpoint-20")
    train(source / "a/tuned-bert")
    assert (ingest().warnings, owners(warehouse)) == ([], [("a/tuned-bert", 20, 0.5)])
    train(source / "b/tuned-bert", seed=1)
    [warning] = ingest().warnings
    assert warning.endswith("not attached. It fits a/tuned-bert and b/tuned-bert alike.")
    train(source / "c", seed=2)
    assert (ingest().warnings, owners(warehouse)) == ([], [("ambiguous", None, 0.5)])


def test_a_forgotten_runs_results_go_to_no_other_and_come_back(ingest, source, warehouse):
    train(source / "adam/tuned-bert")
    train(source / "sgd/tuned-bert", seed=1)
    evaluate(source / "e/1.json", "/far/adam/tuned-bert/checkpoint-20")
    ingest()
    warehouse.forget("adam/tuned-bert")
    assert stored(warehouse, "results")["detail"].to_list() == ["Its run is forgotten."]
    ingest(restore=True)
    assert owners(warehouse) == [("adam/tuned-bert", 20, 0.5)]


@pytest.mark.parametrize("how", ["found", "relocated"])
def test_results_follow_a_run_that_moves(ingest, source, warehouse, how):
    run = train(source / "old")
    for step in (20, 40):
        write_file(run / f"checkpoint-{step}/eval_results.json", json.dumps({"f1": step}))
    evaluate(source / "e/1.json", f"{run}/checkpoint-20", 0.1)
    ingest()
    shutil.rmtree(run / "checkpoint-20")
    run.rename(source / "new")
    if how == "relocated":
        warehouse.relocate(run, source / "new")
    ingest()
    evaluate(source / "e/2.json", f"{run}/checkpoint-40", 0.2)
    ingest()
    assert owners(warehouse) == [
        ("old", 20, 0.1),
        ("old", 20, 20),
        ("old", 40, 0.2),
        ("old", 40, 40),
    ]


@pytest.mark.parametrize("was_seen", [True, False])
def test_a_folder_that_was_trained_in_again(ingest, source, warehouse, was_seen):
    run = train(source / "run", time=NOON)
    evaluate(source / "e/1.json", "run/checkpoint-20", 0.1, time=NOON + HOUR)
    at(NOON + HOUR, write_file(run / "checkpoint-40/eval_results.json", '{"f1": 0.2}'))
    if was_seen:
        ingest()
    train(run, seed=1, time=NOON + 2 * HOUR)
    evaluate(source / "e/2.json", "run/checkpoint-20", 0.3, time=NOON + 3 * HOUR)
    ingest()
    assert owners(warehouse) == (
        [("run", 20, 0.1), ("run", 40, 0.2), ("run@2", 20, 0.3)]
        if was_seen
        else [("run", 20, 0.3), ("unmatched", None, 0.1), ("unmatched", None, 0.2)]
    )


UNTIMED, TIMED = '{"eval_f1": 0.5}', '{"eval_f1": 0.5, "eval_runtime": 7.25}'
FIRST_RUNS, SECOND_RUNS = ("run", 40, 0.5), ("run@2", 40, 0.5)


@pytest.mark.parametrize("is_seen_between", [True, False])
@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (UNTIMED, UNTIMED, [FIRST_RUNS, SECOND_RUNS]),
        (TIMED, TIMED.replace("7.25", "7.5"), [FIRST_RUNS, SECOND_RUNS]),
        # No two evaluations take the same time, and a harness's equal files are copies.
        (TIMED, TIMED, [FIRST_RUNS]),
        (*[json.dumps(lm_eval("run/checkpoint-40"))] * 2, [FIRST_RUNS]),
        (UNTIMED, UNTIMED[:-3], [FIRST_RUNS]),
    ],
)
def test_equal_scores_after_a_retraining_take_none_from_the_earlier_run(
    ingest, source, warehouse, first, second, expected, is_seen_between
):
    file = train(source / "run", time=NOON) / "checkpoint-40/eval_results.json"
    at(NOON + HOUR, write_file(file, first))
    ingest()
    train(source / "run", seed=1, time=NOON + 2 * HOUR)
    if is_seen_between:
        ingest()
    at(NOON + 3 * HOUR, write_file(file, second))
    ingest()
    assert owners(warehouse) == expected
    (source / "run").rename(source / "moved")
    at(time.time() + HOUR, *source.rglob("*"))
    for seed in (2, 3):
        train(source / f"other{seed}", seed=seed)
        ingest()
        assert owners(warehouse) == expected


@pytest.mark.parametrize("content", [UNTIMED, TIMED, json.dumps(lm_eval("run/checkpoint-40"))])
@pytest.mark.parametrize(("trainings", "measured"), [(1, 0), (2, 0), (2, 1)])
def test_files_that_are_copied_over_in_place_move_no_score(
    ingest, source, warehouse, content, trainings, measured
):
    for seed in range(trainings):
        run = train(source / "run", seed=seed, time=NOON + 2 * seed * HOUR)
        if seed == measured:
            file = write_file(run / "checkpoint-40/eval_results.json", content)
            at(NOON + (2 * seed + 1) * HOUR, file)
        ingest()
    for hours in (10, 20):
        at(NOON + hours * HOUR, *source.rglob("*"))
        ingest()
        assert owners(warehouse) == [(FIRST_RUNS, SECOND_RUNS)[measured]]
    assert stored(warehouse, "results")["is_present"].to_list() == [True]


@pytest.mark.parametrize("keeps_its_times", [True, False])
def test_a_forgotten_run_that_moves_has_each_score_once(ingest, source, warehouse, keeps_its_times):
    run = train(source / "run", time=NOON)
    for step in (20, 40):
        at(NOON + HOUR, write_file(run / f"checkpoint-{step}/eval_results.json", UNTIMED))
    ingest()
    warehouse.forget("run")
    run.rename(source / "moved")
    if not keeps_its_times:
        at(time.time() + HOUR, *source.rglob("*"))
    ingest()
    assert owners(warehouse) == [("forgotten", None, 0.5)] * 2


def test_a_training_straight_after_another_takes_none_of_its_results(ingest, source, warehouse):
    for seed in (0, 1):
        train(source / "run", seed=seed)
        evaluate(source / f"e/{seed}.json", "run/checkpoint-20", seed)
        ingest()
    assert owners(warehouse) == [("run", 20, 0), ("run@2", 20, 1)]


def test_the_times_of_a_copy_detach_nothing(ingest, source, warehouse):
    train(source / "tuned-bert", time=NOON + 100 * HOUR)
    evaluate(source / "e/1.json", "/far/tuned-bert/checkpoint-20", 0.1, time=NOON)
    copied = evaluate(source / "e/2.json", "tuned-bert/checkpoint-40", 0.2, time=NOON)
    at(NOON + 99 * HOUR, copied)
    ingest()
    assert owners(warehouse) == [("tuned-bert", 20, 0.1), ("tuned-bert", 40, 0.2)]


def test_a_step_alone_attaches_nothing_until_a_person_says_so(ingest, source, warehouse):
    train(source / "model")
    for step in (20, 40):
        evaluate(source / f"e/{step}.json", f"/far/stage2/checkpoint-{step}", step)
    assert ingest().warnings[0].endswith("Only its step fits model.")
    assert warehouse.results("model", attach="/far/stage2/checkpoint-20").scores.height == 2
    train(source / "stage2", seed=1)
    ingest()
    assert owners(warehouse) == [("model", 20, 20), ("model", 40, 40)]
    warehouse.forget("stage2")
    warehouse.results(attach="/far/stage2", remove=True)
    assert owners(warehouse) == [("forgotten", None, 20), ("forgotten", None, 40)]
    with pytest.raises(WarehouseError, match="No result names the model '/far/stage3'"):
        warehouse.results("model", attach="/far/stage3")


def test_the_scores_of_a_file_are_removed_only_once_it_is_gone(ingest, source, warehouse):
    train(source / "run")
    file = evaluate(source / "e/1.json", "run/checkpoint-20")
    ingest()
    with pytest.raises(WarehouseError, match="delete it, ingest its folder again"):
        warehouse.results(from_file=file, remove=True)
    file.unlink()
    ingest()
    assert warehouse.results(from_file=file, remove=True).scores.height == 1
    assert (ingest().scores, owners(warehouse)) == ({}, [])


def test_equal_scores_of_a_deleted_checkpoint_stay_beside_logs(ingest, source, warehouse):
    run = train(source / "run")
    write_file(run / "job.out", "\n".join(map(repr, train_log(40))) + "\n")
    for step in (20, 40):
        write_file(run / f"checkpoint-{step}/eval_results.json", '{"f1": 0.5}')
    ingest(source, run / "job.out")
    shutil.rmtree(run / "checkpoint-20")
    ingest()
    assert owners(warehouse) == [("run", 20, 0.5), ("run", 40, 0.5)]


def test_relocating_onto_a_stored_copy_keeps_the_scores_that_are_gone(ingest, source, warehouse):
    run = train(source / "run")
    write_file(run / "checkpoint-20/eval_results.json", '{"f1": 0.5}')
    ingest()
    shutil.rmtree(run / "checkpoint-20")
    shutil.copytree(run, source / "copy")
    ingest()
    warehouse.relocate(run, source / "copy")
    assert owners(warehouse) == [("run", 20, 0.5)]


@pytest.mark.parametrize("comes_later", [False, True])
def test_the_results_in_a_runs_own_folder_come_before_a_checkpoints(warehouse, source, comes_later):
    train(source / "bert")
    write_file(source / "bert/checkpoint-40/eval_results.json", '{"eval_f1": 0.5}')
    if comes_later:
        warehouse.ingest(source, build=False)
    write_file(source / "bert/eval_results.json", '{"eval_f1": 0.7}')
    assert warehouse.ingest(source, build=False).warnings == []
    assert stored(warehouse, "params").filter(name="eval_f1")["value_number"].to_list() == [0.7]
    assert stored(warehouse, "results").select("step", "value").rows() == [(40, 0.5)]


def test_a_score_is_a_metric_that_a_label_may_name(warehouse, source, no_models, caplog):
    train(source / "bert")
    evaluate(source / "results_1.json", source / "bert/checkpoint-20")
    warehouse.ingest(source, build=False)
    [key] = stored(warehouse, "results")["log_key"].unique()
    for metric, is_known in ((key, True), (f"{key}@0shot", True), ("no_such_acc", False)):
        caplog.clear()
        warehouse.label("bert", set={"metric": metric})
        assert ("has logged no metric" not in caplog.text) == is_known


def test_a_checkpoint_that_still_lies_there_is_not_the_later_runs(ingest, warehouse, source):
    train(source / "bert", steps=[40], time=NOON)
    train(source / "bert", seed=1, steps=[20, 60], time=NOON + HOUR)
    evaluate(source / "evals/a.json", source / "bert/checkpoint-40", time=NOON + 2 * HOUR)
    ingest()
    [run_id] = stored(warehouse, "state_files").filter(global_step=40)["run_id"]
    assert stored(warehouse, "results")["run_id"].to_list() == [run_id]
    shutil.rmtree(source / "bert/checkpoint-40")
    ingest()
    assert stored(warehouse, "results")["status"].to_list() == ["ambiguous"]


@pytest.mark.parametrize(
    ("model", "owner"),
    [
        ("/model", ("run", 20)),
        ("/mnt/weights-under-test", ("run", 20)),
        ("policy", ("run", 20)),
        ("gpt2", ("hub", None)),
        ("/weights/gpt2", NONE),
    ],
)
def test_a_file_in_a_checkpoint_is_its_own_unless_it_names_another_model(
    ingest, source, warehouse, model, owner
):
    run = train(source / "run", model_name_or_path="gpt2", output_dir="/model")
    evaluate(run / "checkpoint-20/lm_eval/results.json", model)
    ingest()
    assert owners(warehouse) == [(*owner, 0.5)]


@pytest.mark.parametrize(
    ("model", "is_its_own"),
    [
        ("/scratch/b/code/tuned-bert", False),
        ("/scratch/b/math/tuned-bert", False),
        ("/scratch/a/kept/tuned-bert", True),
        ("/other-machine/tuned-bert", True),
    ],
)
def test_another_path_on_the_runs_own_machine_is_another_runs(
    ingest, source, warehouse, model, is_its_own
):
    train(source / "kept/tuned-bert", output_dir="/scratch/a/math/tuned-bert")
    evaluate(source / "e/1.json", f"{model}/checkpoint-20")
    ingest()
    assert owners(warehouse) == [("kept/tuned-bert", 20, 0.5) if is_its_own else (*NONE, 0.5)]


def test_one_name_is_too_little_where_other_results_give_more(ingest, source, warehouse):
    train(source / "math/tuned-bert")
    evaluate(source / "e/1.json", "/a/math/tuned-bert/checkpoint-20", 0.7)
    evaluate(source / "e/2.json", "/b/code/tuned-bert/checkpoint-20", 0.3)
    ingest()
    assert owners(warehouse) == [("math/tuned-bert", 20, 0.7), (*NONE, 0.3)]


def test_a_copy_of_a_run_is_no_rival(ingest, source, warehouse):
    run = train(source / "tuned-bert", output_dir="/far/tuned-bert")
    evaluate(source / "e/1.json", "/far/tuned-bert/checkpoint-20")
    ingest()
    shutil.copytree(run / "checkpoint-20", source / "shipped")
    shutil.copytree(run, source / "backup/tuned-bert")
    ingest()
    assert owners(warehouse) == [("tuned-bert", 20, 0.5)]
    shutil.rmtree(source / "shipped")
    warehouse.forget("backup/tuned-bert")
    ingest()
    assert owners(warehouse) == [("tuned-bert", 20, 0.5)]


def test_runs_that_only_start_alike_stay_rivals(ingest, source, warehouse):
    for side, last_loss in (("a", 0.1), ("b", 0.2)):
        log = [*train_log(10), {"step": 20, "loss": last_loss}]
        write_state(source / side / "tuned-bert/checkpoint-20", log)
    evaluate(source / "e/1.json", "/far/tuned-bert/checkpoint-20")
    ingest()
    assert owners(warehouse) == [("ambiguous", None, 0.5)]


def test_a_copy_that_resets_the_times_of_a_reused_folder_moves_no_result(ingest, source, warehouse):
    for seed in (0, 1):
        begun = NOON + 2 * seed * HOUR
        run = train(source / "old/bert", seed=seed, time=begun, output_dir="/far/bert")
        inside = write_file(run / "checkpoint-40/eval_results.json", json.dumps({"f1": seed}))
        at(begun + HOUR, inside)
        evaluate(source / f"e/{seed}.json", "/far/bert/checkpoint-20", seed, time=begun + HOUR)
        ingest()
    expected = [
        (run, step, n) for n, run in enumerate(["old/bert", "old/bert@2"]) for step in (20, 40)
    ]
    assert owners(warehouse) == expected
    (source / "old").rename(source / "new")
    at(time.time() + HOUR, *(source / "new").rglob("*"))
    ingest()
    assert owners(warehouse) == expected


@pytest.mark.parametrize("first_is", ["deleted", "renamed"])
def test_a_run_that_was_renamed_before_any_ingest_keeps_its_scores(
    ingest, source, warehouse, first_is
):
    folder = source / "bert"
    for seed, new_name in enumerate(("first", "second")):
        begun = NOON + 2 * seed * HOUR
        train(folder, seed=seed, time=begun, output_dir="bert")
        evaluate(source / f"e/{seed}.json", "bert/checkpoint-40", seed, time=begun + HOUR)
        if not seed:
            ingest()
        folder.rename(source / new_name)
    if first_is == "deleted":
        shutil.rmtree(source / "first")
    ingest()
    assert owners(warehouse) == [("bert", 40, 0), ("second", 40, 1)]


def test_only_the_sizes_in_a_checkpoints_results_are_settings(ingest, source, rows):
    file = train(source / "run") / "checkpoint-40/eval_results.json"
    for f1 in (0.9, 0.5):
        write_file(file, json.dumps({"eval_f1": f1, "eval_samples": 99}))
        assert ingest().warnings == []
    assert rows("params", "source", "name") == [("checkpoint/eval_results.json", "eval_samples")]


@pytest.mark.parametrize("is_gone", [False, True])
@pytest.mark.parametrize("has_ended", [False, True])
def test_scores_that_were_stored_as_settings_go_unless_their_file_is_gone(
    ingest, source, rows, monkeypatch, is_gone, has_ended
):
    run = train(source / "run")
    file = write_file(run / "checkpoint-40/eval_results.json", '{"eval_f1": 0.5}')
    with monkeypatch.context() as earlier_format:
        earlier_format.setattr(sidecars, "is_results", lambda name: False)
        ingest()
    assert rows("params", "source", "name") == [("eval_results.json", "eval_f1")]
    if is_gone:
        file.unlink()
    if has_ended:
        write_file(run / "eval_results.json", '{"eval_f1": 0.7}')
    for step in (60, 80):
        train(run, steps=[step])
        assert ingest().warnings == []
        kept = [("checkpoint-40/eval_results.json", 0.5)] * is_gone
        assert (
            rows("params", "source", "value_number")
            == kept + [("eval_results.json", 0.7)] * has_ended
        )


def test_a_run_that_saves_at_other_steps_does_not_inherit_a_result(warehouse, source):
    at(NOON, write_state(source / "bert/checkpoint-60", train_log(60, seed=1), save_steps=60))
    warehouse.ingest(source, build=False)
    evaluate(source / "results_1.json", source / "bert/checkpoint-40", time=NOON + HOUR)
    train(source / "bert", steps=[40], time=NOON + 5 * HOUR)
    warehouse.ingest(source, build=False)
    assert stored(warehouse, "results")["status"].unique().to_list() == ["unmatched"]
