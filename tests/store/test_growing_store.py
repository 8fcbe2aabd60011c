"""The store takes new tables and columns, and a change costs only the parts that it touches."""

import json
import os
from dataclasses import replace

import pandas as pd
import polars as pl
import pytest
from helpers import file_contents, train_log, write_state

from warehouse import Warehouse, WarehouseError, tables
from warehouse.store import commit, parts, schema
from warehouse.store import source as sql_source
from warehouse.store.manifest import require_manifest


@pytest.fixture
def earlier_version(warehouse, source, monkeypatch):
    """A warehouse as a version would leave it that had no `evals.metric`, and no `log_notes`."""
    write_state(source / "a", [{"step": 10, "eval_f1": 0.5}])
    warehouse.ingest(source, build=False)
    columns = {name: kind for name, kind in tables.EVALS.columns.items() if name != "metric"}
    with monkeypatch.context() as patch:
        older = schema.STORED_TABLES | {"evals": replace(tables.EVALS, columns=columns)}
        del older["log_notes"]
        patch.setattr(commit, "STORED_TABLES", older)
        change = commit.Commit(warehouse.path, require_manifest(warehouse.path))
        [part] = change.tables["evals"]
        data = pl.read_parquet(warehouse.path / part.path).drop("metric").write_parquet
        data(source / "old.parquet")
        old = commit.stage(warehouse.path, "evals", 1, (source / "old.parquet").read_bytes())
        change.remove("evals", part)
        change.add("evals", replace(old, holds=part.holds))
        change.publish()


@pytest.mark.slow
def test_what_an_earlier_version_lacked_is_null_or_empty(warehouse, source, earlier_version):
    manifest = require_manifest(warehouse.path)
    assert warehouse.sql("select log_key, metric from evals").rows() == [("eval_f1", None)]
    assert warehouse.sql("from log_notes").shape == (0, len(tables.LOG_NOTES.columns))
    assert require_manifest(warehouse.path) == manifest

    write_state(source / "b", [{"step": 10, "eval_wer": 0.2}])
    warehouse.ingest(source, build=False)
    folder = warehouse.path / "parquet"
    assert sorted(pl.read_parquet(folder / "evals/*.parquet")["metric"], key=str) == [None, "wer"]
    assert pd.read_parquet(folder / "evals").shape == (2, len(tables.EVALS.columns))
    assert list(pd.read_parquet(folder / "log_notes").columns) == list(tables.LOG_NOTES.columns)
    assert warehouse.verify().problems == ()


def test_what_a_later_version_added_is_read_but_never_written_over(warehouse, source):
    write_state(source / "a", train_log(20))
    warehouse.ingest(source, build=False)
    manifest = require_manifest(warehouse.path)
    manifest.columns["runs"]["colour"] = "VARCHAR"
    (warehouse.path / "manifest.json").write_text(manifest.to_json())
    before = file_contents(warehouse)
    assert warehouse.label("a").labels.is_empty()
    with pytest.raises(WarehouseError, match=r"runs\.colour, which a newer version added"):
        warehouse.forget("a")
    assert file_contents(warehouse) == before


def test_a_warehouse_keeps_an_id_of_its_own(warehouse, source, tmp_path):
    def ingested(into, steps):
        into.ingest(write_state(source / "a", train_log(steps)), build=False)
        return json.loads((into.path / "manifest.json").read_text())["warehouse_id"]

    first = ingested(warehouse, 10)
    assert ingested(Warehouse(warehouse.path.rename(tmp_path / "moved")), 20) == first
    assert ingested(warehouse, 20) != first


@pytest.mark.slow
def test_one_grown_run_opens_only_its_own_parts(warehouse, source, monkeypatch):
    # Each run gets parts of its own, as each batch of a large archive does.
    monkeypatch.setattr("warehouse.ingest.workers.scheduling.BATCH_BYTES", 1)
    monkeypatch.setattr("warehouse.store.rewrite._MAX_SMALL_PARTS", 99)
    for seed in range(6):
        write_state(source / str(seed), train_log(20, seed=seed))
    warehouse.ingest(source, jobs=1)
    before = require_manifest(warehouse.path)
    assert [part.holds for part in before.parts("train_logs")] == list("012345")
    assert [part.holds for part in before.parts("runs")] == ["0-5"]

    opened = set()
    for module, name in ((commit, "read_part"), (sql_source, "checked")):

        def spy(file, part, name=name):
            opened.add(os.path.relpath(file, warehouse.path))
            return getattr(parts, name)(file, part)

        monkeypatch.setattr(module, name, spy)
    write_state(source / "3", train_log(30, seed=3))
    warehouse.ingest(source, jobs=1)
    for table in ("train_logs", "state_files", "ledger"):
        assert [part.holds for part in before.parts(table) if part.path in opened] == ["3"]
    assert warehouse.sql("select count(*) from train_logs").item() == 13


def test_the_top_folder_is_right_where_a_name_was_lengthened(warehouse, source, rows):
    for seed, project in enumerate(("x", "y")):
        write_state(source / project / "bert/lr-1", train_log(20, seed=seed))
        warehouse.ingest(source / project, build=False)
    warehouse.ingest(write_state(source / "alone", train_log(10, seed=2)).parent, build=False)
    assert rows("runs", "run_name", "top_folder") == [
        ("alone", "alone"),
        ("bert/lr-1", "bert"),
        ("y/bert/lr-1", "bert"),
    ]
