"""Every version must open the warehouse in tests/data/format-2 whole. Never write it again.

It was ingested from tests/data/format-1-sources and one more run, `deleted`. Then runs were
labelled, the run `forgotten` was forgotten, and all but `deleted` moved to memory://format-2.
"""

import shutil

import pytest
from helpers import ROOT, stored

from warehouse import Warehouse

FIXTURE = ROOT / "tests/data/format-2"
RUNS = [
    ("deleted", "d7368d225b207811"),
    ("fork", "8efa2b3717aa1e24"),
    ("fork@2", "59a83cc844ff7a0c"),
    ("full", "706181d11e3b823b"),
]
LABELS = [("deleted", "team", None), ("full", "lr", 0.5), ("full", "team", None)]


@pytest.fixture
def warehouse(tmp_path):
    return Warehouse(shutil.copytree(FIXTURE, tmp_path / "runs.warehouse"))


def test_its_runs_are_recognised_and_restored_with_their_labels(warehouse, rows):
    sources = ROOT / "tests/data/format-1-sources"
    result = warehouse.ingest(sources, build=False)
    assert (result.new_runs, result.moved_runs, result.skipped_runs) == (0, 3, 1)
    assert rows("runs", "run_name", "run_id") == RUNS
    warehouse.ingest(sources, build=False, restore=True)
    restored = sorted([*LABELS, ("forgotten", "team", None)])
    assert rows("labels", "run_name", "name", "value_number") == restored


@pytest.mark.slow
def test_its_parity_brings_back_a_part_of_every_table(warehouse):
    for folder in (warehouse.path / "parquet").iterdir():
        min(folder.iterdir()).unlink()
    assert warehouse.verify(repair=True).problems == ()
    for folder in (FIXTURE / "parquet").iterdir():
        written = stored(Warehouse(FIXTURE), folder.name)
        found = stored(warehouse, folder.name).select(written.columns)
        assert sorted(map(repr, found.rows())) == sorted(map(repr, written.rows()))


@pytest.mark.slow
def test_no_checkpoint_is_reclaimable_or_sized_until_it_is_listed_again(warehouse, cli):
    assert warehouse.sql("select distinct advice, bytes from checkpoints").rows() == [
        ("keep", None)
    ]
    told = cli("query", "checkpoints", "-w", warehouse.path).err
    assert told.endswith(" to keep (size unknown).\n")


@pytest.mark.slow
def test_its_runs_that_lay_directly_in_the_source_share_a_project(warehouse):
    found = warehouse.sql("select distinct project from run_summary where run_name != 'deleted'")
    assert found.rows() == [("format-2",)]
