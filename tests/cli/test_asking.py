import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT, SAMPLES

from warehouse import Warehouse, WarehouseError


@pytest.fixture
def ask(cli, sample_warehouse):
    return lambda *arguments: cli(*arguments, "-w", sample_warehouse.path)


def test_sql_comes_from_an_argument_a_file_or_standard_input(ask, tmp_path, monkeypatch):
    sql = "select count(*) as n from runs;"
    (tmp_path / "q.sql").write_text(sql, encoding="utf-8-sig")
    monkeypatch.setattr("sys.stdin", io.StringIO(sql))
    for arguments in ([sql], ["-f", tmp_path / "q.sql"], ["-"]):
        assert ask("sql", *arguments, "--format", "csv") == (0, "n\n5\n", "")


@pytest.mark.parametrize(
    ("given", "expected"),
    [("3", 3), ("2e-5", 2e-5), ("007", "007"), ("true", True), ("a=b'; --", "a=b'; --")],
)
def test_parameters_are_bound_as_what_they_plainly_are(ask, given, expected):
    out = ask("sql", "select $v as v", "-p", f"v={given}", "--format", "json").out
    assert json.loads(out) == [{"v": expected}]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["sql", "from convergense"], 1, "Did you mean 'convergence'?"),
        (["sql", "from directed_points"], 1, "Did you mean 'staging.directed_points'?"),
        (["sql", "select run_nam from runs"], 1, "run_name"),
        (["sql", "selec 1"], 1, "syntax error"),
        (["sql", "select run_name::int from runs"], 1, "Could not convert"),
        (["sql", "select $n"], 2, "-p n=VALUE"),
        (["sql", "select $step", "-p", "step=1", "-p", "stp=1"], 2, "Did you mean 'step'?"),
        (["sql", "select 1", "-p", "n"], 2, "NAME=VALUE"),
        (["sql", "delete from runs"], 1, "read-only"),
        (["sql", "-f", "no-such.sql"], 1, "no-such.sql"),
        (["sql", f"from read_text('{ROOT}/LICENSE')"], 1, "--allow-files"),
        (["sql", "set enable_external_access = true"], 1, "locked"),
        (["query", "convergense"], 1, "Did you mean 'convergence'?"),
        (["query", "curve"], 2, "-p run=VALUE"),
        (["query", "curve", "-p", "rnu=x"], 2, "Did you mean 'run'?"),
        (["query", "runs", "-p", "pat=x"], 2, "Did you mean 'pattern'?"),
        (["query", "time-to-target", "-p", "metric=wer", "-p", "target=nan"], 2, "a number"),
        (["sql", "select 1", "-o", "x.parquet", "--format", "csv"], 2, "not be Parquet"),
        (["query", "curve", "-p", "run=whisper"], 1, "fits 2 runs"),
        (["query", "curve", "-p", "run=asr-10k-stepz"], 1, "Did you mean 'asr-10k-steps'?"),
        (["query", "leaderboard", "-p", "metric=eval_werr"], 1, "Did you mean 'eval_wer'?"),
        (["query", "time-to-target", "-p", "metric=wer", "-p", "target=1,5"], 2, "a number"),
    ],
)
def test_a_mistake_gets_a_message_and_no_rows(ask, arguments, code, message):
    finished = ask(*arguments)
    assert (finished.code, finished.out) == (code, "")
    assert message in finished.err


def test_a_pattern_that_matches_no_run_gets_a_warning(ask):
    assert "'whisper' fits 2 runs" in ask("query", "runs", "-p", "pattern=whisper").err
    assert "No run is called 'nope*'" in ask("query", "runs", "-p", "pattern=nope*").err
    assert ask("query", "runs", "-p", "pattern=whisper*").err == ""


def test_a_loss_is_never_said_to_have_two_scales(sample_warehouse):
    scales = sample_warehouse.sql("select distinct scale from leaderboard where log_key = 'loss'")
    assert scales.rows() == [(None,)]


def test_sql_writes_a_file_only_when_allowed(ask, tmp_path):
    copy = f"copy runs to '{tmp_path}/runs.csv'"
    assert ask("sql", copy).code == 1
    assert not (tmp_path / "runs.csv").exists()
    assert ask("sql", copy, "--allow-files").code == 0
    assert (tmp_path / "runs.csv").exists()


def test_query_with_no_name_lists_the_queries_and_needs_no_warehouse(cli, warehouse):
    assert "-p target:" in cli("query", "-w", warehouse.path).out
    listed = json.loads(cli("query", "--format", "json", "-w", warehouse.path).out)
    assert {row["name"] for row in listed} == {path.stem for path in ROOT.glob("sql/*.sql")}


def test_a_missing_warehouse_is_an_error_and_is_not_created(warehouse):
    with pytest.raises(WarehouseError, match="no warehouse at"):
        warehouse.sql("select 1")
    assert not warehouse.path.exists()


def test_the_warehouse_is_the_option_else_the_variable_else_the_default(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert Warehouse().path == tmp_path / "runs.warehouse"
    monkeypatch.setenv("WAREHOUSE_DIR", "set")
    assert (Warehouse().path, Warehouse("given").path) == (tmp_path / "set", tmp_path / "given")


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["removed", "overwritten"])
def test_a_moved_warehouse_rebuilds_a_lost_database(sample_warehouse, tmp_path, damage):
    moved = shutil.copytree(sample_warehouse.path, tmp_path / "it's [a]=*")
    (moved / "warehouse.duckdb").unlink()
    if damage == "overwritten":
        (moved / "warehouse.duckdb").write_text("nonsense")
    assert Warehouse(moved).query("runs").equals(sample_warehouse.query("runs"))


def test_frames_hold_any_result(sample_warehouse):
    frame = sample_warehouse.sql("select sum(2) as n, interval 1 hour as wait, 1 as a, 2 as a")
    assert frame.columns == ["n", "wait", "a", "a_1"]
    assert (frame["n"].item(), frame["wait"].item().seconds) == (2, 3600)
    assert sample_warehouse.sql("select $a", {"a": np.int64(3)}).item() == 3
    with pytest.raises(WarehouseError, match="Could not convert"):
        sample_warehouse.sql("select run_name::int from runs")


@pytest.mark.slow
def test_the_bundled_models_are_built_without_being_parsed(tmp_path):
    line = [sys.executable, "-X", "importtime", "-m", "warehouse", "ingest", SAMPLES]
    log = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    imported = {row.rpartition("|")[2].strip() for row in log.splitlines()}
    assert "warehouse.build.project" in imported
    assert "sqlglot" not in imported


@pytest.mark.slow
def test_quick_commands_import_no_engine_that_they_do_not_use(sample_warehouse, tmp_path):
    root = shutil.copytree(sample_warehouse.path, tmp_path / "w")
    for command in (["sql", "select 1"], ["query", "convergence"], ["build"], ["ingest", SAMPLES]):
        line = [sys.executable, "-X", "importtime", "-m", "warehouse", *command, "-w", root]
        log = subprocess.run(line, capture_output=True, text=True, check=True).stderr
        imported = {row.rpartition("|")[2].strip() for row in log.splitlines()}
        assert "duckdb" in imported
        assert not imported & {"polars", "numpy", "pandas", "sqlglot", "fsspec"}, command


@pytest.mark.parametrize("sql", ["show tables", "select table_name from information_schema.tables"])
def test_a_list_of_tables_holds_only_the_warehouse_s(sample_warehouse, cli, sql):
    listed = cli("sql", sql, "--format", "csv", "-w", sample_warehouse.path).out.splitlines()[1:]
    assert sorted(listed) == sorted(sample_warehouse.sql(sql).to_series())
