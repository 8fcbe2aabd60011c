"""A moved or a colleague's warehouse names folders of SQL that are not there."""

import os
import shutil

import pytest
from helpers import train_log, write_file, write_state

from warehouse import Warehouse

SETTINGS = """model_paths = ["../models"]
query_paths = ["../queries"]
[vars]
banned_run = "nightly"
[findings]
banned = "failed"
[directions]
loss = "max"
"""
BANNED = """/* finding: {severity: warning} */
select run_id, null::bigint as first_step, null::bigint as last_step, 'No.' as evidence
from runs where run_name = $banned_run"""
VERDICT = ("sql", "select main_finding from run_summary", "--format", "csv")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    top = tmp_path_factory.mktemp("team")
    write_state(top / "exp/nightly", train_log(100))
    write_file(top / "wh/warehouse.toml", SETTINGS)
    write_file(top / "models/banned.sql", BANNED)
    write_file(top / "queries/mine.sql", "select 1")
    Warehouse(top / "wh").ingest(top / "exp")
    return top


@pytest.fixture
def ask(built, tmp_path, cli):
    """Runs a command on a copy that has neither folder beside it."""
    shutil.copytree(built / "wh", tmp_path / "wh")
    return lambda *command: cli(*command, "-w", tmp_path / "wh")


def assert_gates_and_builds_refuse(ask, words):
    for command in [("check",), ("compare", "nightly", "nightly"), ("build",), ("test",)]:
        done = ask(*command)
        assert (done.code, done.out, words in done.err) == (1, "", True), command


def test_queries_keep_the_users_models_and_gates_refuse(ask):
    assert_gates_and_builds_refuse(ask, "models, which is no folder")
    assert ask(*VERDICT) == (0, "main_finding\nbanned\n", "")
    listed = ask("query", "runs")
    assert (listed.code, "failed" in listed.out, listed.err.count("warning")) == (0, True, 1)
    assert "queries, which is no folder" in ask("query", "mine").err


def test_an_ingest_stores_its_runs_and_leaves_the_last_build(ask, tmp_path):
    write_state(tmp_path / "exp/other", train_log(100, seed=3))
    assert "The runs are stored" in ask("ingest", tmp_path / "exp").err
    done = ask(*VERDICT)
    assert (done.out, "lacks the latest ingest" in done.err) == ("main_finding\nbanned\n", True)


@pytest.mark.slow
def test_with_no_last_build_the_bundled_models_answer_and_say_so(ask, tmp_path):
    (tmp_path / "wh/warehouse.duckdb").unlink()
    done = ask("sql", "select higher_is_better from run_summary", "--format", "csv")
    assert done.out.split() == ["higher_is_better", "true"]
    assert "Answering without your own models and rules." in done.err
    assert not (tmp_path / "wh/warehouse.duckdb").exists()
    assert_gates_and_builds_refuse(ask, "which is no folder")


@pytest.mark.slow
def test_missing_queries_stop_only_a_query_that_is_acted_on(ask, built, tmp_path):
    shutil.copytree(built / "models", tmp_path / "models")
    assert ask("build").code == 0
    assert "banned" in ask("check").out
    done = ask("query", "checkpoints")
    assert (done.code, done.out) == (1, "")


def test_a_folder_that_cannot_be_read_is_not_taken_for_empty(ask, tmp_path, monkeypatch):
    (tmp_path / "models").mkdir()
    scandir = os.scandir

    # File modes do not bind root, who may be running the tests.
    def refusing(path):
        if path == tmp_path / "models":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert_gates_and_builds_refuse(ask, "which you may not read")
