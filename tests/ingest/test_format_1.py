"""Every version must open the warehouse in tests/data/format-1 whole. Never write it again.

It was ingested from tests/data/format-1-sources, as memory://format-1. Then the run `forgotten`
was forgotten, and the files of the run `deleted` were deleted.
"""

import json
import shutil

import fsspec
import polars as pl
import pytest
from crashes import crash_images
from helpers import ROOT, file_contents, state_text, stored

from warehouse import Warehouse
from warehouse.store.format_1 import top_folders
from warehouse.store.manifest import require_manifest

FIXTURE = ROOT / "tests/data/format-1"
SOURCES = ROOT / "tests/data/format-1-sources"
URL = "memory://format-1"
RUNS = [
    ("deleted", "a2cbfa242cdc9133", 10),
    ("fork", "23e320cec29491f2", 20),
    ("fork@2", "7c8fffcdebcf4eaf", 30),
    ("full", "f8820b2bde2189c7", 20),
]
ROWS = {
    "runs": 4,
    "train_logs": 8,
    "train_metrics": 2,
    "evals": 3,
    "summaries": 4,
    "log_notes": 1,
    "params": 2,
    "state_files": 7,
    "rejects": 1,
}


@pytest.fixture
def warehouse(tmp_path):
    return Warehouse(shutil.copytree(FIXTURE, tmp_path / "runs.warehouse"))


@pytest.fixture
def memory():
    memory = fsspec.filesystem("memory")
    for file in SOURCES.rglob("*.json"):
        memory.pipe(f"{URL}/{file.relative_to(SOURCES)}", file.read_bytes())
    yield memory
    memory.rm(URL, recursive=True)


def test_it_opens_whole(warehouse):
    assert warehouse.verify().problems == ()
    for table, count in ROWS.items():
        parts = (FIXTURE / "parquet" / table).iterdir()
        written = pl.concat(pl.read_parquet(part.read_bytes()) for part in parts)
        found = warehouse.sql(f"from {table}").select(written.columns)
        assert found.height == count
        assert sorted(map(repr, found.rows())) == sorted(map(repr, written.rows()))
    summary = warehouse.sql("select run_name, run_id from run_summary order by all")
    assert summary.rows() == [run[:2] for run in RUNS]


def test_an_ingest_recognises_its_runs_and_grows_one(warehouse, memory, rows):
    # A newline makes each file new to the ledger, so that it is compared entry by entry.
    for path in memory.find(URL):
        memory.pipe(path, memory.cat(path) + b"\n")
    result = warehouse.ingest(URL, build=False)
    counts = (result.new_runs, result.grown_runs, result.unchanged_runs, result.skipped_runs)
    assert (counts, len(result.rejects)) == ((0, 0, 3, 1), 1)

    log = json.loads((SOURCES / "full/trainer_state.json").read_text())["log_history"]
    longer = state_text([*log, {"loss": 0.5, "step": 30}])
    memory.pipe(f"{URL}/full/trainer_state.json", longer.encode())
    assert warehouse.ingest(URL, build=False).grown_runs == 1
    grown = [*RUNS[:3], ("full", "f8820b2bde2189c7", 30)]
    assert rows("runs", "run_name", "run_id", "global_step") == grown
    assert len(rows("train_logs", "step")) == ROWS["train_logs"] + 1
    assert warehouse.ingest(URL, build=False, restore=True).new_runs == 1


def test_reading_it_writes_nothing(warehouse, cli):
    before = file_contents(warehouse)
    for command in (["query", "runs"], ["show", "full"], ["label"], ["verify"]):
        assert cli(*command, "-w", warehouse.path).code == 0
    tops = warehouse.sql("select top_folder from runs order by run_name")["top_folder"]
    assert tops.to_list() == ["deleted", "fork", "fork", "full"]
    assert file_contents(warehouse) == before


def released_rows(warehouse):
    """The rows of format 1's tables, in its columns."""
    found = {}
    for table in ROWS:
        columns = list(pl.read_parquet_schema(next((FIXTURE / "parquet" / table).iterdir())))
        found[table] = sorted(map(repr, stored(warehouse, table).select(columns).rows()))
    return found


def test_a_kill_at_any_step_of_the_migration_loses_nothing(warehouse, tmp_path, no_models):
    images = crash_images(warehouse, warehouse.build, tmp_path / "images")
    assert {require_manifest(image.path).format_version for image in images} == {1, 3}
    for image in (*images[::4], warehouse):
        image.build()
        assert released_rows(image) == released_rows(Warehouse(FIXTURE))
        assert image.verify().problems == ()


def test_its_runs_can_be_labelled_and_moved(warehouse, tmp_path, rows, no_models):
    warehouse.label("*", set={"team": "speech"})
    result = warehouse.ingest(shutil.copytree(SOURCES, tmp_path / "moved"))
    assert (result.new_runs, result.moved_runs, result.skipped_runs) == (0, 3, 1)
    assert rows("labels", "run_name", "run_id") == [run[:2] for run in RUNS]
    assert rows("rejects", "path") == [str(tmp_path / "moved/broken/trainer_state.json")]


@pytest.mark.parametrize(
    ("lost", "problems"),
    [
        ("manifest.json", ()),
        ("ledger/*", ()),
        ("parquet/train_logs/*", ("deleted: what it had in train_logs is lost, if it had any.",)),
    ],
)
def test_it_is_repaired_from_its_sources(warehouse, memory, no_models, rows, lost, problems):
    for file in warehouse.path.glob(lost):
        file.unlink()
    assert warehouse.verify(repair=True).problems == problems
    assert rows("runs", "run_name", "run_id", "global_step") == RUNS
    assert len(rows("train_logs", "step")) == ROWS["train_logs"] - len(problems)
    assert warehouse.ingest(URL).unchanged_runs == 3


@pytest.mark.parametrize(
    ("runs", "tops"),
    [
        ({"bert/lr-1": "/x/bert/lr-1", "y/bert/lr-1": "/y/bert/lr-1"}, ["bert", "bert"]),
        ({"lr-1": "/x/lr-1", "bert/lr-1": "/x/bert/lr-1"}, ["lr-1", "bert"]),
        ({"baseline": "/x", "old/baseline@2": "/x/old", "a@2": "/x/a@2"}, ["x", "old", "a@2"]),
        ({"runs": "/x/runs.tar::", "p/a": "/x/runs.tar::p/a"}, ["runs", "p"]),
    ],
)
def test_top_folders_are_told_from_names(runs, tops):
    assert list(top_folders((name, name, at) for name, at in runs.items()).values()) == tops
