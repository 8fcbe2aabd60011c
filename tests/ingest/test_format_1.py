"""Every version must open the warehouse in tests/data/format-1 whole. Never write it again.

It was ingested from tests/data/format-1-sources, as memory://format-1. Then the run `forgotten`
was forgotten, and the files of the run `deleted` were deleted.
"""

import json
import shutil

import fsspec
import polars as pl
import pytest
from helpers import ROOT, state_text

from warehouse import Warehouse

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
