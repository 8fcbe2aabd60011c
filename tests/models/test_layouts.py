"""Twelve real runs, four rates by three seeds, give one answer however their folders lie."""

import shutil

import pytest
from given_runs import answer, rounded
from helpers import ROOT, train_log, write_state

from warehouse import Warehouse, WarehouseError

pytestmark = pytest.mark.slow

FLAT = ROOT / "tests/data/flat-folder/outputs"
RUNS = sorted(path.name for path in FLAT.iterdir())


def copied(folder, place):
    for name in RUNS:
        shutil.copytree(FLAT / name, folder / place(name))
    return folder


def flat(folder):
    return [copied(folder / "outputs", str)]


def nested(folder):
    return [copied(folder / "archive", lambda name: f"outputs/2026/{name}")]


def a_folder_for_each_rate(folder):
    return [copied(folder / "outputs", lambda name: "bert-" + name.replace("-", "/"))]


def a_folder_inside_each(folder):
    return [copied(folder / "outputs", lambda name: f"bert-{name}/output")]


def in_a_tar(folder):
    return [shutil.make_archive(folder / "backup", "gztar", FLAT.parent, "outputs")]


def at_the_top_of_a_tar(folder):
    return [shutil.make_archive(folder / "outputs", "gztar", FLAT)]


def separate_sources(folder):
    return sorted(flat(folder)[0].iterdir())


def separate_tars(folder):
    return [shutil.make_archive(folder / "outputs" / name, "tar", FLAT, name) for name in RUNS]


@pytest.mark.parametrize(
    "layout",
    [
        flat,
        nested,
        a_folder_for_each_rate,
        a_folder_inside_each,
        in_a_tar,
        at_the_top_of_a_tar,
        separate_sources,
        separate_tars,
    ],
)
def test_every_layout_gives_the_same_groups_and_winner(warehouse, tmp_path, layout):
    warehouse.ingest(layout(tmp_path))
    groups = answer(warehouse, "groups", "project group_name log_key runs mean against_best")
    assert rounded(groups) == [
        ("outputs", "learning_rate=0.01", "eval_accuracy", 3, 0.8117, "best"),
        ("outputs", "learning_rate=0.003", "eval_accuracy", 3, 0.675, "worse"),
        ("outputs", "learning_rate=0.001", "eval_accuracy", 3, 0.575, "worse"),
        ("outputs", "learning_rate=0.0001", "eval_accuracy", 3, 0.5133, "worse"),
    ]
    [(project, winner, value)] = answer(warehouse, "best-checkpoint", "project run_name value")
    assert (project, value) == ("outputs", 0.8675)
    assert "lr0.01-seed2" in winner.replace("/", "-")
    assert answer(warehouse, "sweep", "parameter runs") == (
        [("learning_rate", 3)] * 4 + [("seed", 4)] * 3
    )
    assert warehouse.sql("select distinct primary_metric from run_summary").rows() == [
        ("eval_accuracy",)
    ]


def test_the_project_of_each_kind_of_place(tmp_path):
    projects = {
        "direct": "exp",
        "asr/whisper": "asr",
        "same/inner/same": "same",
        "lr=1e-4,bs=8/seed=1": "exp",
        "deepseek-r1/sft": "deepseek-r1",
        "r8_alpha16/sft": "exp",
        "r2d2/droid": "r2d2",
        "seedling1/a": "seedling1",
    }
    for seed, name in enumerate(projects):
        write_state(tmp_path / "exp" / name, train_log(100, seed=seed))
    warehouse = Warehouse(tmp_path / "runs.warehouse")
    warehouse.ingest(tmp_path / "exp", build=False)
    write_state(tmp_path / "exp/direct", train_log(100, seed=8))
    write_state(tmp_path / "other/direct", train_log(100, seed=9))
    warehouse.ingest(tmp_path / "exp", tmp_path / "other")
    found = dict(warehouse.sql("select run_name, project from run_summary").rows())
    assert found == projects | {"direct@2": "exp", "other/direct": "other"}


def test_the_obvious_average_ranks_the_rates_as_groups_does(warehouse):
    warehouse.ingest(FLAT)
    found = warehouse.sql("""
        select learning_rate, count(best_value), count(*) filter (verdict = 'failed')
        from run_summary join run_hyperparameters using (run_id)
        group by learning_rate order by avg(best_value) desc
    """)
    assert found.rows() == [(0.01, 3, 0), (0.003, 3, 0), (0.001, 3, 0), (0.0001, 3, 2)]
    [(path,)] = answer(warehouse, "best-checkpoint", "path", pattern="lr0.0001-seed[12]")
    assert path is None
    with pytest.raises(WarehouseError, match="from leaderboard where log_key = 'eval_accuracy'"):
        warehouse.sql("select eval_accuracy from run_summary")
