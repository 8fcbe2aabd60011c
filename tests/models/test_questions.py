"""The questions that choose among runs, against values worked out by hand."""

import pytest
from given_runs import answer, build, evals, rounded, run

from warehouse import WarehouseError


def test_projects(grid):
    columns = "project runs failed metric best_value best_run est_hours note"
    assert rounded(answer(grid, "projects", columns, pattern="[gs][rp]*")) == [
        ("grid", 12, 0, "eval_f1", 0.81, "grid/lr0.01-wd0-s3", 6, None),
        ("speech", 3, 1, "eval_wer", 10, "speech/good", None, "1 duplicate or excluded"),
    ]


def test_a_project_s_reclaimable_size_is_that_of_its_spare_checkpoints(grid):
    spare = (grid.path.parent / "archive" / "grid").glob("*/checkpoint-100/*")
    found = dict(answer(grid, "projects", "project reclaimable_bytes"))
    assert found["grid"] == sum(path.stat().st_size for path in spare) > 0
    assert found["tasks"] is None


def test_the_leaderboard_ranks_within_projects_too(grid):
    ranks = grid.query("leaderboard", {"metric": "f1"}, where="project = 'folds'")
    assert ranks.select("best_value", "rank", "project_rank").rows() == [
        (0.71, 7, 1),
        (0.62, 8, 2),
        (0.52, 15, 3),
        (0.51, 16, 4),
    ]


def test_a_duplicate_takes_no_rank(grid):
    assert answer(grid, "leaderboard", "run_name rank project_rank note", metric="wer") == [
        ("speech/good", 1, 1, None),
        ("speech/other", 2, 2, None),
        ("speech/dead", 3, 3, None),
        ("speech/good-copy", None, None, "duplicate"),
    ]


def shipped(warehouse, **params):
    found = warehouse.query("best-checkpoint", params).rows_by_key(
        "project", named=True, unique=True
    )
    for row in found.values():
        for column in ("path", "runner_up"):
            row[column] = row[column] and row[column].split("archive/")[1]
    return found


def test_the_best_checkpoint_of_each_project(grid):
    found = shipped(grid)
    assert found["grid"] == {
        "path": "grid/lr0.01-wd0-s3/checkpoint-200",
        "metric": "eval_f1",
        "value": 0.81,
        "runner_up": "grid/lr0.01-wd0-s2/checkpoint-200",
        "runner_up_value": 0.8,
        "cautions": "the weights are elsewhere",
        "run_name": "grid/lr0.01-wd0-s3",
        "step": 200,
    }
    assert (found["speech"]["path"], found["speech"]["cautions"]) == (
        "speech/good/checkpoint-400",
        "the weights are elsewhere; speech/good reached 10, with no checkpoint",
    )
    assert (found["tasks"]["path"], found["tasks"]["cautions"]) == (
        None,
        "no sound checkpoint on disk has the metric; "
        "task_name differs, so the runs may face different tests",
    )


def test_the_best_checkpoint_of_a_pattern_and_by_another_metric(grid):
    [chosen] = shipped(grid, pattern="speech/o*").values()
    assert chosen["value"] == 15
    assert chosen["cautions"] == "the weights are elsewhere; the run is unfinished"
    [chosen] = shipped(grid, pattern="grid/*s1", metric="loss").values()
    assert chosen["path"] == "grid/lr0.001-wd0-s1/checkpoint-300"
    assert "judged by a train series" in chosen["cautions"]


def test_checkpoints_gives_the_value_and_a_total_that_is_no_row(grid, cli):
    params = {"pattern": "grid/lr0.01-wd0-s2"}
    assert rounded(answer(grid, "checkpoints", "step value", **params)) == [
        (100, 0.3),
        (200, 0.8),
        (300, 0.785),
    ]
    told = cli("query", "checkpoints", "-p", f"pattern={params['pattern']}", "-w", grid.path).err
    assert told.startswith("Total: 2 to keep (")
    assert ", 1 reclaimable (" in told


def test_a_sweep_leads_with_the_real_effect_and_folds_what_varies_as_one(grid):
    columns = "parameter value runs mean effect varies_with note"
    # The variance is 0.1208 / 11 in all, and 0.0008 / 10 within a rate.
    effect = round(1 - 0.00008 / (0.1208 / 11), 4)
    assert rounded(answer(grid, "sweep", columns, pattern="grid/*")) == [
        ("learning_rate", "0.001", 6, 0.6, effect, "warmup_steps=1", None),
        ("learning_rate", "0.01", 6, 0.8, effect, "warmup_steps=10", None),
        ("seed", "1", 4, 0.69, 0, None, None),
        ("seed", "2", 4, 0.7, 0, None, None),
        ("seed", "3", 4, 0.71, 0, None, None),
        ("weight_decay", "0", 6, 0.7, 0, None, None),
        ("weight_decay", "0.1", 6, 0.7, 0, None, None),
    ]


def test_the_mart_holds_the_sweep_of_each_folder(grid):
    in_mart = grid.sql("""
        select parameter, value, mean from sweep_effects where sweep = 'grid/*' order by all
    """)
    assert in_mart.rows() == sorted(answer(grid, "sweep", "parameter value mean", pattern="grid/*"))


def test_a_random_search_is_ordered_by_its_trend_and_nothing_is_folded(grid):
    found = answer(grid, "sweep", "parameter rank_corr effect note", pattern="search/*")
    # The ranks of the decay differ from the outcome's by 2, 3, 2, 0 and 3: 1 - 6 * 26 / 120.
    assert list(dict.fromkeys(found)) == [
        ("learning_rate", -1, 1, "too few runs to tell"),
        ("weight_decay", -0.3, 0, "too few runs to tell"),
    ]


@pytest.mark.slow
def test_a_random_search_finds_a_setting_that_is_best_in_the_middle(tmp_path):
    decays = (3, 9, 1, 6, 8, 2, 5, 7, 4)
    runs = {
        f"search/{rate}": run(
            evals(loss=[20 + rate, 1 + (rate - 5) ** 2]),
            args={"learning_rate": rate, "weight_decay": decay},
        )
        for rate, decay in enumerate(decays, 1)
    }
    found = dict.fromkeys(answer(build(tmp_path, runs), "sweep", "parameter rank_corr effect"))
    (first, trend, effect), (_, _, other_effect) = found
    # These are the sums of products of the squares 16, 9, 4, 1, 0 and ranks 8.5, 6.5, 4.5, 2.5, 1.
    assert (first, trend) == ("learning_rate", 0)
    assert effect == pytest.approx(1 - (1 - 130**2 / (308 * 58)) * 8 / 6, abs=1e-6)
    assert other_effect < 0.2


@pytest.mark.slow
def test_a_sweep_compares_only_within_the_groups_of_by(grid):
    pooled = answer(grid, "sweep", "note", pattern="tasks/*")
    assert set(pooled) == {("the data differ: try by=task_name",)}
    assert answer(grid, "sweep", "sweep value mean", pattern="tasks/*", by="task_name") == [
        ("tasks/* task_name=a", "1", 1),
        ("tasks/* task_name=a", "2", 2),
        ("tasks/* task_name=b", "1", 10),
        ("tasks/* task_name=b", "2", 30),
    ]
    with pytest.raises(WarehouseError, match="Did you mean 'task_name'"):
        grid.query("sweep", {"by": "task_nam"})


def test_a_setting_that_scales_the_metric_gets_a_caution(grid):
    notes = answer(grid, "sweep", "note rank_corr", pattern="beta/*")
    assert set(notes) == {("beta scales this metric itself; too few runs to tell", None)}


def test_trials_has_a_row_a_run_and_a_typed_column_a_setting(grid):
    assert grid.query("trials", {"pattern": "tasks/*"}, limit=2).to_dicts() == [
        {
            "run_name": f"tasks/a-{name}",
            "verdict": "unknown",
            "log_key": "eval_loss",
            "outcome": rate,
            "learning_rate": rate,
            "task_name": "a",
        }
        for name, rate in (("low", 1), ("high", 2))
    ]
    high = grid.query("trials", {"pattern": "grid/*"}, where="learning_rate > 0.005")
    assert high.height == 6
    assert high.columns[4:] == ["learning_rate", "seed", "warmup_steps", "weight_decay"]


def test_groups_of_seeds(grid):
    columns = "group_name runs mean std ci_low ci_high against_best"
    reach = 4.30265 * 0.01 / 3**0.5
    found = rounded(answer(grid, "groups", columns, pattern="grid/*wd0-*"))
    assert found == rounded(
        [
            ("learning_rate=0.01 warmup_steps=10", 3, 0.8, 0.01, 0.8 - reach, 0.8 + reach, "best"),
            ("learning_rate=0.001 warmup_steps=1", 3, 0.6, 0.01, 0.6 - reach, 0.6 + reach, "worse"),
        ]
    )
    whole = answer(grid, "groups", "against_best", pattern="grid/*")
    assert whole == [("best",), ("best",), ("worse",), ("worse",)]


def test_folds_that_only_the_names_tell_apart_are_grouped(grid):
    assert rounded(
        answer(grid, "groups", "group_name runs mean against_best", pattern="folds/*")
    ) == [
        ("folds/bert/fold-*", 2, 0.61, "best"),
        ("folds/gpt/fold-*", 2, 0.57, "within noise"),
    ]


def test_runs_with_no_seed_make_no_group(grid):
    assert answer(grid, "groups", "runs", pattern="[sb]*") == []


@pytest.mark.parametrize("runs", ["beta/*", "beta/large,beta/small", ["large", "small"]])
def test_curve_takes_several_runs(grid, runs):
    assert grid.query("curve", {"run": runs}).drop("epoch").rows() == [
        ("beta/large", 100, 1.7),
        ("beta/large", 200, 0.7),
        ("beta/small", 100, 1.5),
        ("beta/small", 200, 0.5),
    ]


def test_the_long_form_of_all_series_is_a_mart(grid):
    found = grid.sql("select log_key, step, value from run_series where run_name = 'beta/small'")
    assert sorted(found.rows()) == [("eval_loss", 100, 1.5), ("eval_loss", 200, 0.5)]
