"""A query that finds nothing because of a spelling gets a hint."""

import pytest
from helpers import write_file

EVAL_LOSS = (
    "No row of evals has metric = 'eval_loss'. "
    "Did you mean log_key = 'eval_loss' or metric = 'loss'?"
)
F1 = "No row of leaderboard has log_key = 'f1'. Did you mean log_key = 'eval_f1'?"


@pytest.fixture
def hints(grid, cli):
    def ask(*arguments):
        done = cli(*arguments, "-w", grid.path)
        assert done.code == 0, done.err
        return [line.removeprefix("warning: ") for line in done.err.splitlines()]

    return ask


@pytest.mark.parametrize(
    "sql",
    [
        "from evals where metric = 'eval_loss'",
        "select avg(value), count(*), 'loss' from main.EVALS where 'eval_loss' = Metric",
        "from evals as e join runs using (run_id) where e.metric in ('eval_loss', 'zzz')",
        "with mine as (select metric as m from (from evals)) from mine where m = 'eval_loss'",
        "from runs where run_id in (select run_id from evals where metric = 'eval_loss')",
        "from evals as e where exists (from runs where e.metric = 'eval_loss')",
        "select 1; pivot (from evals where metric = 'eval_loss') on split in ('eval')",
    ],
)
def test_the_column_is_found_however_it_is_reached(hints, sql):
    assert hints("sql", sql) == [EVAL_LOSS]


@pytest.mark.parametrize(
    ("table", "condition", "meant"),
    [
        ("run_summary", "verdict = 'Failed'", "verdict = 'failed'"),
        ("run_settings", "name = 'learning-rate'", "name = 'learning_rate'"),
        ("run_settings", "name = 'wieght_decay'", "name = 'weight_decay'"),
        ("run_settings", "name = 'warmup'", "name = 'warmup_steps'"),
        ("runs", "run_name = 'dead'", "run_name = 'speech/dead'"),
    ],
)
def test_kinds_of_slip(hints, table, condition, meant):
    assert hints("sql", f"from {table} where {condition}") == [
        f"No row of {table} has {condition}. Did you mean {meant}?"
    ]


@pytest.mark.parametrize(
    "sql",
    [
        "from evals where metric = 'loss' and step < 0",
        "from evals where metric = 'perplexity'",
        "from evals where metric in ('eval_loss', 'f1')",
        "select count(*) from evals where metric in ('eval_loss', 'f1')",
        "from evals where metric not in ('eval_loss') and step < 0",
        "from (select 'x' || metric as metric from evals) where metric = 'eval_loss'",
        "with evals as (select 'a' as metric) from evals where metric = 'eval_loss'",
        "from runs where run_name = 'search/7'",
        "from evals where step = '7'",
        "select 'infinity'::timestamp, null",
    ],
)
def test_no_hint_where_spelling_is_not_the_cause(hints, grid, sql):
    assert hints("sql", sql) == []
    grid.sql(sql)


def test_a_value_that_a_column_may_hold_is_no_slip(own_grid, cli):
    header = "/* columns: {state: {tests: [{accepted_values: [finished, unfinished]}]}} */"
    write_file(own_grid.path / "warehouse.toml", 'model_paths = ["models"]')
    write_file(own_grid.path / "models/jobs.sql", f"{header} select 'finished' as state")
    own_grid.build()
    asked = ("sql", "from jobs where state = $state", "-w", own_grid.path, "-p")
    assert cli(*asked, "state=unfinished").err == ""
    assert "Did you mean state = 'finished'?" in cli(*asked, "state=finishd").err


def test_parameters_files_and_python(hints, grid, tmp_path, monkeypatch):
    sql = "from leaderboard where log_key = $key"
    assert hints("sql", sql, "-p", "key=f1", "-o", tmp_path / "rows.parquet") == [F1]
    warned = []
    monkeypatch.setattr(
        "warehouse.query.spelling.log.warning", lambda text, *parts: warned.append(text % parts)
    )
    assert grid.sql("from leaderboard where log_key in $keys", {"keys": ["f1"]}).is_empty()
    assert grid.sql(f"select max(best_value) {sql}", {"key": "f1"}).item() is None
    assert grid.query("runs", where="project = 'Speech'").is_empty()
    assert warned == [F1, F1, "No row has project = 'Speech'. Did you mean project = 'speech'?"]


def test_the_where_of_a_canned_query(hints):
    assert hints("query", "runs", "--where", "primary_metric = 'wer'", "--columns", "run_name") == [
        "No row has primary_metric = 'wer'. Did you mean primary_metric = 'eval_wer'?"
    ]
    assert hints("query", "runs", "--where", "project = 'speech' and best_value < 0") == []


def test_a_query_with_rows_is_not_even_parsed(hints, monkeypatch):
    monkeypatch.delattr("warehouse.query.text_filters.text_filters")
    assert hints("sql", "from evals where metric = 'f1'") == []
    assert hints("sql", "select count(*) from evals where metric = 'f1'") == []
    assert hints("query", "runs", "--where", "project = 'speech'") == []
