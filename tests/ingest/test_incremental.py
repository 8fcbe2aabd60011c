import json
import shutil

import pytest
from helpers import KNOWN, state_text, stored, train_log, write_file, write_state

from warehouse import Warehouse
from warehouse.ingest.result import IngestError


def ingest(warehouse, *sources):
    result = warehouse.ingest(*sources, build=False)
    return result.new_runs, result.grown_runs, result.unchanged_runs


def test_only_changed_files_are_read_again(warehouse, source, reads):
    write_state(source / "a/checkpoint-20", train_log(20))
    write_file(source / "a/checkpoint-20/config.json", '{"layers": 2}')
    write_state(source / "b", train_log(30))
    write_file(source / "c/trainer_state.json", "{")
    assert ingest(warehouse, source) == (2, 0, 0)
    manifest = (warehouse.path / "manifest.json").read_text()
    reads.clear()

    again = warehouse.ingest(source, build=False)
    assert (again.files, again.unchanged_runs, len(again.rejects), reads) == (2, 2, 1, [])
    assert (warehouse.path / "manifest.json").read_text() == manifest

    new = write_state(source / "a/checkpoint-40", train_log(40))
    assert ingest(warehouse, source) == (0, 1, 1)
    assert reads == [str(new)]


@pytest.mark.slow
def test_an_ingest_with_nothing_to_do_loads_neither_polars_nor_numpy(warehouse, source, python):
    write_state(source / "a", train_log(20))
    ingest(warehouse, source)
    code = """
import sys, warehouse
result = warehouse.Warehouse(sys.argv[1]).ingest(sys.argv[2], build=False)
print(result.unchanged_runs, {"polars"} & sys.modules.keys())
"""
    assert python(code, warehouse.path, source).communicate() == ("1 set()\n", "")


def test_an_older_checkpoint_that_turns_up_later_joins_its_run(warehouse, source, rows):
    write_state(source / "a/checkpoint-40", train_log(40))
    ingest(warehouse, source)
    before = stored(warehouse, "runs")
    shutil.rmtree(source / "a")
    write_state(source / "a/checkpoint-20", train_log(20))
    assert ingest(warehouse, source) == (0, 0, 1)
    assert stored(warehouse, "runs").equals(before)
    assert rows("state_files", "global_step", "is_present") == [(20, True), (40, False)]


def test_a_half_written_file_loses_nothing_and_leaves_rejects_when_whole(warehouse, source, rows):
    file = write_state(source / "a", train_log(20))
    ingest(warehouse, source)
    ids = rows("runs", "run_id")
    write_file(file, state_text(train_log(30))[:90])
    with pytest.raises(IngestError):
        ingest(warehouse, source)
    assert (rows("train_logs", "step"), rows("rejects", "reason")) == ([10, 20], ["truncated"])
    write_state(source / "a", train_log(30))
    assert ingest(warehouse, source) == (0, 1, 0)
    assert (rows("train_logs", "step"), rows("rejects", "reason")) == ([10, 20, 30], [])
    assert rows("runs", "run_id") == ids


def test_snapshots_are_compared_by_value(warehouse, source, rows):
    first = '{"global_step": 1, "log_history": [{"loss": NaN, "step": 1, "lr": 1}]}'
    later = [{"lr": 1.0, "step": 1.0, "loss": float("nan")}, {"loss": 1, "step": 2}]
    write_file(source / "a/tmp-checkpoint-1/trainer_state.json", first)
    ingest(warehouse, source)
    write_state(source / "a/last-checkpoint", later)
    assert ingest(warehouse, source) == (0, 1, 0)
    assert rows("runs", "run_dir", "global_step") == [(str(source / "a"), 2)]


@pytest.mark.parametrize(
    ("earlier", "runs"),
    [
        (state_text(train_log(20), global_step=30), 1),
        (state_text(train_log(20), global_step=31), 2),
        (state_text(train_log(40), global_step=50), 1),
        (state_text([], global_step=5), 1),
        (state_text([], global_step=5, max_steps=7), 2),
    ],
    ids=["up-to-next-entry", "past-next-entry", "later-step", "empty", "empty-other-plan"],
)
def test_when_two_files_are_one_run(warehouse, source, earlier, runs):
    write_file(source / "a/checkpoint-1/trainer_state.json", earlier)
    write_state(source / "a", train_log(40))
    assert ingest(warehouse, source) == (runs, 0, 0)


def test_an_empty_log_stays_listed_when_its_run_goes_on_with_more_steps(warehouse, source, rows):
    write_state(source / "a/checkpoint-5", [], global_step=5)
    for steps, max_steps in ((20, 100), (30, 200), (40, 200)):
        write_state(source / "a", train_log(steps), max_steps=max_steps)
        ingest(warehouse, source)
    assert rows("state_files", "run_name", "global_step") == [("a", 5), ("a", 40)]


def test_equal_runs_in_different_folders_stay_apart_under_unique_names(warehouse, source, rows):
    for project in ("x", "y"):
        write_state(source / project / "out", train_log(20))
        ingest(warehouse, source / project)
    write_state(source / "x/out", train_log(20, seed=1))
    write_file(source / "x/out/trainer_state_old.json", state_text(train_log(20, seed=2)))
    ingest(warehouse, source / "x")
    assert rows("runs", "run_name") == ["out", "out/trainer_state_old", "out@2", "y/out"]


def test_known_trainings_give_their_number_of_runs(warehouse, rows):
    ingest(warehouse, KNOWN / "structure")
    truth = json.loads((KNOWN / "structure/truth.json").read_text())
    cases = [name.partition("/")[0].partition("@")[0] for name in rows("runs", "run_name")]
    assert {case: cases.count(case) for case in cases} == {
        case: story["distinct_runs"] for case, story in truth.items()
    }


def test_checkpoint_bytes_count_every_file_and_outlive_the_folder(warehouse, source, rows):
    state = write_state(source / "a/checkpoint-20", train_log(20))
    write_file(state.parent / "global_step20/shard.pt", b"x" * 1000)
    size = state.stat().st_size + 1000
    write_state(source / "a", train_log(30))
    ingest(warehouse, source)
    shutil.rmtree(state.parent)
    ingest(warehouse, source)
    assert rows("state_files", "global_step", "checkpoint_bytes") == [(20, size), (30, None)]


def test_a_file_named_beside_its_folder_does_not_hide_a_deletion(warehouse, source, rows):
    gone = write_state(source / "a", train_log(20))
    ingest(warehouse, source)
    gone.unlink()
    ingest(warehouse, source, write_file(source / "a/log.out", state_text(train_log(30))))
    assert rows("state_files", "global_step", "is_present") == [(20, False), (30, True)]


@pytest.mark.slow
@pytest.mark.parametrize("full_rows", [None, 400], ids=["no part fills", "parts fill"])
def test_many_small_ingests_keep_every_row_in_few_files(
    warehouse, source, rows, monkeypatch, full_rows
):
    if full_rows:
        monkeypatch.setattr("warehouse.store.rewrite._FULL_ROWS", full_rows)
    logs = [train_log(200, seed=index) for index in range(40)]
    for index, log in enumerate(logs):
        ingest(warehouse, write_state(source / f"run-{index}", log))
    assert rows("train_logs", "loss") == sorted(entry["loss"] for log in logs for entry in log)
    assert warehouse.verify().problems == ()
    # With no merging, each ingest would leave a file in each table that it added to.
    files = [len(list(table.iterdir())) for table in (warehouse.path / "parquet").iterdir()]
    assert max(files) < len(logs) / 3


def test_a_moved_warehouse_goes_on(warehouse, source, tmp_path):
    write_state(source / "a", train_log(20))
    ingest(warehouse, source)
    write_state(source / "a", train_log(30))
    assert ingest(Warehouse(warehouse.path.rename(tmp_path / "moved")), source) == (0, 1, 0)


def test_nothing_is_written_to_a_source(warehouse, source):
    shutil.copytree(KNOWN / "structure/plain-5.27.1", source / "run")
    shutil.make_archive(source / "packed", "gztar", source / "run")

    def listing():
        return {path: path.stat().st_ctime_ns for path in (source, *source.rglob("*"))}

    before = listing()
    assert ingest(warehouse, source, source / "packed.tar.gz") == (2, 0, 0)
    assert listing() == before
