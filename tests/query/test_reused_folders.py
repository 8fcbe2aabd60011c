"""A job that writes to the same folder every night must be judged by its latest run."""

import pytest
from helpers import train_log, write_state

pytestmark = pytest.mark.slow

DIVERGED = [*train_log(50, seed=1), {"step": 60, "loss": float("nan")}]


@pytest.fixture
def nightly(tmp_path, warehouse):
    write_state(tmp_path / "exp/nightly/bert", train_log(100))
    write_state(tmp_path / "exp/baseline", train_log(100, seed=2))
    warehouse.ingest(tmp_path / "exp")
    return tmp_path / "exp/nightly/bert"


def failed(warehouse, pattern):
    return warehouse.check(pattern)["run_name"].to_list()


def test_the_gates_see_each_new_run_in_the_folder(tmp_path, nightly, warehouse, cli):
    write_state(nightly, DIVERGED)
    warehouse.ingest(tmp_path / "exp")
    assert failed(warehouse, "nightly/bert") == ["nightly/bert@2"]
    assert failed(warehouse, "nightly/*@last") == ["nightly/bert@2"]
    latest = warehouse.compare("nightly/bert@last", "baseline")
    assert (latest.new, latest.passed) == ("nightly/bert@2", False)
    warning = "A later run goes by the name 'nightly/bert' too: nightly/bert@2."
    assert warning in cli("compare", "nightly/bert", "baseline", "-w", warehouse.path).err
    assert warning in cli("show", "nightly/bert", "-w", warehouse.path).err
    both = cli("compare", "nightly/bert", "nightly/bert@2", "-w", warehouse.path)
    assert both.err == "warning: The base nightly/bert@2 failed: diverged.\n"

    write_state(nightly, train_log(100, seed=3))
    warehouse.ingest(tmp_path / "exp")
    assert failed(warehouse, "nightly/*") == ["nightly/bert@2"]
    assert failed(warehouse, "nightly/*@last") == []
    assert warehouse.compare("nightly/bert@last", "baseline").new == "nightly/bert@3"


def test_a_run_that_was_moved_aside_does_not_hide_its_successor(tmp_path, nightly, warehouse):
    nightly.rename(tmp_path / "exp/bert-monday")
    warehouse.ingest(tmp_path / "exp")
    write_state(nightly, DIVERGED)
    warehouse.ingest(tmp_path / "exp")
    assert failed(warehouse, "nightly/*") == ["exp/nightly/bert"]
    assert warehouse.compare("nightly/bert@last", "baseline").new == "exp/nightly/bert"


def test_names_that_only_look_alike_are_no_repeats(tmp_path, nightly, warehouse):
    write_state(tmp_path / "exp/nightly/bert@5", DIVERGED)
    write_state(tmp_path / "exp/old/nightly/bert", [*train_log(50, seed=4), DIVERGED[-1]])
    warehouse.ingest(tmp_path / "exp")
    assert failed(warehouse, "*") == ["nightly/bert@5", "old/nightly/bert"]
    assert failed(warehouse, "nightly/bert") == []


def test_check_counts_what_it_could_not_check(tmp_path, nightly, warehouse, cli):
    (tmp_path / "exp/trainer_state.json").write_text('{"log_history": [')
    write_state(tmp_path / "exp/nightly/blank", [])
    warehouse.ingest(tmp_path / "exp")
    warehouse.label("nightly/bert", set={"exclude": True})
    done = cli("check", "--pattern", "nightly/*", "-w", warehouse.path)
    assert done.code == 0
    assert "being excluded: 1 of 2 matching runs" in done.err
    assert "to judge 1 of 2 matching runs" in done.err
    assert "being rejected: 1 of the files" in done.err
