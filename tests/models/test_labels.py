"""What labels mean to the models."""

import pytest
from given_runs import answer, rounded, rows
from helpers import ROOT

from warehouse import WarehouseError
from warehouse.query.canned import read_query

WITH_A_PATTERN = [
    path.stem
    for path in sorted((ROOT / "sql").glob("*.sql"))
    if "pattern" in read_query(path).parameters
]


@pytest.mark.slow
def test_project_and_note(own_grid):
    own_grid.label("beta/small", set={"project": "speech", "note": "Try again.", "owner": "me"})
    assert rows(own_grid, "project, note", "run_summary", "beta/small") == [
        ("speech", "Try again.")
    ]
    assert rows(own_grid, "project, note", "run_summary", "beta/large") == [("beta", None)]
    told = " ".join(str(own_grid.show("beta/small")).split())
    assert "Note Try again. Labels owner=me project=speech" in told


@pytest.mark.slow
def test_the_label_metric_overrides_the_primary_one(own_grid):
    name = "grid/lr0.01-wd0-s1"
    own_grid.label(name, set={"metric": "loss"})
    assert rows(own_grid, "primary_metric, primary_is_guess", "run_summary", name) == [
        ("loss", False)
    ]
    own_grid.label(name, set={"metric": "bleu"})
    assert "metric=bleu names nothing" in " ".join(str(own_grid.show(name)).split())


@pytest.mark.slow
def test_an_excluded_run_stays_but_leaves_rankings_and_totals(own_grid):
    own_grid.label("speech/dead", "grid/lr0.01-*-s3", set={"exclude": True})
    assert answer(own_grid, "leaderboard", "rank note", pattern="*dead") == [(None, "excluded")]
    assert rounded(answer(own_grid, "projects", "runs best_value est_hours", pattern="grid/*")) == [
        (10, 0.8, 5)
    ]
    assert answer(own_grid, "best-checkpoint", "value", pattern="grid/*") == [(0.8,)]
    assert answer(own_grid, "waste", "run_name", pattern="grid/*")[0] == (
        "(total: 10 runs, 10 timed)",
    )
    assert answer(own_grid, "trials", "run_name", pattern="grid/*s3") == [
        ("grid/lr0.001-wd0-s3",),
        ("grid/lr0.001-wd0.1-s3",),
    ]
    assert own_grid.check().is_empty()


@pytest.mark.slow
def test_a_label_is_a_setting_of_a_sweep_and_makes_groups(own_grid):
    own_grid.label("folds/bert/*", set={"model": "bert"})
    own_grid.label("folds/gpt/*", set={"model": "gpt"})
    assert rounded(answer(own_grid, "sweep", "parameter value mean", pattern="folds/*")) == [
        ("model", "bert", 0.61),
        ("model", "gpt", 0.57),
    ]
    groups = answer(own_grid, "groups", "group_name runs", pattern="folds/*", by="model")
    assert groups == [("model=bert", 2), ("model=gpt", 2)]


@pytest.mark.parametrize("query", WITH_A_PATTERN)
def test_a_label_chooses_the_same_runs_as_their_pattern(grid, query):
    more = {"metric": "f1", "target": 0.7} if query == "time-to-target" else {}
    by_pattern = grid.query(query, {"pattern": "grid/*", **more})
    by_label = grid.query(query, {"label": "project=grid", **more})
    # Two queries name their rows after how the runs were chosen.
    names = {"sweep": ["sweep"], "best-checkpoint": ["project"]}.get(query, [])
    assert by_label.drop(names).equals(by_pattern.drop(names))


@pytest.mark.slow
def test_several_labels_must_all_fit_and_numbers_compare_as_numbers(own_grid, cli):
    own_grid.label("beta/*", set={"gpus": 8})
    own_grid.label("beta/small", "tasks/*", set={"team": "a=b, c"})
    asked = ["-p", "label=gpus=8.0", "-p", "label=team=a=b, c", "--columns", "run_name"]
    found = cli("query", "runs", *asked, "--format", "csv", "-w", own_grid.path)
    assert found.out.split() == ["run_name", "beta/small"]
    assert len(answer(own_grid, "runs", "run_name", label="gpus")) == 2
    with pytest.raises(WarehouseError, match="Did you mean 'team'"):
        own_grid.query("runs", {"label": "teem=a"})
    assert (
        "No run has the label"
        in cli("query", "runs", "-p", "label=gpus=2", "-w", own_grid.path).err
    )
