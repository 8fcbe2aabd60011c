import shutil

import pytest
from helpers import stored, train_log, write_file, write_state

from warehouse import Warehouse
from warehouse.errors import WarehouseError
from warehouse.tables import RUN_TABLES


@pytest.fixture
def two_runs(warehouse, source):
    for seed, name in enumerate(("keep", "drop")):
        log = [*train_log(20, seed=seed), {"step": 20, "eval_loss": 1, "note": f"about {name}"}]
        write_state(source / name / "checkpoint-10", log[:1])
        write_state(source / name, log, trial_params={"seed": seed})
        write_file(source / name / "config.json", '{"layers": 2}')
    warehouse.ingest(source, build=False)


@pytest.mark.slow
def test_a_forgotten_run_leaves_every_table_and_the_database(warehouse, two_runs, rows):
    kept = dict(rows("runs", "run_name", "run_id"))["keep"]
    assert warehouse.forget("drop") == ["drop"]
    assert {run for table in RUN_TABLES for run in stored(warehouse, table.name)["run_id"]} == {
        kept
    }
    assert warehouse.sql("select run_name from run_summary").rows() == [("keep",)]


@pytest.mark.parametrize("packed", [False, True])
def test_it_stays_out_until_restored_under_its_id(
    source, two_runs, no_models, rows, content, tmp_path, packed
):
    warehouse = Warehouse(tmp_path / "other")
    given = shutil.make_archive(tmp_path / "all", "zip", source) if packed else source
    warehouse.ingest(given)
    tables = ("train_logs", "evals", "log_notes", "params", "state_files")
    before = content(warehouse, tables), rows("runs", "run_id", "run_name", of=warehouse)
    warehouse.forget("drop")
    for _ in range(2):
        result = warehouse.ingest(given)
        assert (result.skipped_runs, rows("runs", "run_name", of=warehouse)) == (1, ["keep"])
    assert warehouse.ingest(given, restore=True).new_runs == 1
    assert (content(warehouse, tables), rows("runs", "run_id", "run_name", of=warehouse)) == before


def test_it_stays_out_as_it_grows(warehouse, source, two_runs, no_models, rows):
    write_state(source / "live", train_log(20))
    warehouse.ingest(source)
    warehouse.forget("live", "drop", "keep")
    write_state(source / "live", train_log(30))
    assert warehouse.ingest(source).skipped_runs == 3
    write_state(source / "live", train_log(10, seed=9))
    assert warehouse.ingest(source).new_runs == 1
    assert rows("train_logs", "loss") == [10]


def test_restore_reaches_only_runs_in_its_sources(warehouse, source, no_models, rows):
    first = write_state(source / "a/checkpoint-20", train_log(20))
    write_state(source / "a/checkpoint-30", train_log(30))
    write_state(source / "a/checkpoint-40", train_log(40, seed=1))
    warehouse.ingest(source)
    warehouse.forget(*rows("runs", "run_id"))
    warehouse.ingest(first, restore=True)
    assert rows("runs", "global_step") == [20]
    assert warehouse.ingest(source).skipped_runs == 1
    assert rows("runs", "global_step") == rows("state_files", "global_step")[1:] == [30]


def test_a_restored_run_is_as_its_remaining_files_tell_it(warehouse, source, no_models, rows):
    write_state(source / "a/checkpoint-20", train_log(20))
    write_state(source / "a", train_log(40))
    warehouse.ingest(source)
    warehouse.forget("a")
    write_state(source / "a", train_log(10))
    warehouse.ingest(source, restore=True)
    assert rows("train_logs", "step") == rows("state_files", "global_step") == [10, 20]


def test_forgetting_a_fork_keeps_the_other(warehouse, source, no_models, rows):
    write_state(source / "a/checkpoint-10", train_log(10))
    write_state(source / "a/checkpoint-30", train_log(30))
    write_state(source / "a", [*train_log(10), {"step": 20, "loss": 7}])
    warehouse.ingest(source)
    warehouse.forget(dict(rows("runs", "global_step", "run_id"))[30])
    warehouse.ingest(source)
    assert rows("train_logs", "step", "loss") == [(10, 1), (20, 7)]
    assert rows("state_files", "global_step") == [10, 20]


def test_one_inexact_name_forgets_nothing(warehouse, two_runs, rows):
    with pytest.raises(WarehouseError, match="Did you mean 'drop'"):
        warehouse.forget("keep", "dro")
    assert rows("runs", "run_name") == ["drop", "keep"]
