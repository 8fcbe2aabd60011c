"""What holds for both old formats: any command migrates them whole, once, or else in a copy."""

import json
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import polars as pl
import pytest
from crashes import crash_images
from helpers import cut_short, file_contents, stored, write_file
from old_formats import DATA, format_of, make_read_only, old_warehouse

from warehouse import Warehouse, WarehouseError
from warehouse.ingest.reading.changes import has_changed
from warehouse.runs.record import Record
from warehouse.store.manifest import require_manifest
from warehouse.store.migrate import parts
from warehouse.store.migrate.rows import RunFacts, migrated_ledger_row

SOURCES = DATA / "format-1-sources"


@pytest.fixture(params=["format-1", "format-2"])
def name(request):
    return request.param


@pytest.fixture
def warehouse(name, tmp_path):
    return old_warehouse(name, tmp_path)


@pytest.fixture
def migrated_rows(monkeypatch):
    """How often each folder's row of the ledger and of the catalog has been migrated."""
    counts = Counter()

    def counting(table, migrate, row, *facts):
        counts[table, row["run_dir"]] += 1
        return migrate(row, *facts)

    for table in ("ledger", "catalog"):
        name = f"migrated_{table}_row"
        monkeypatch.setattr(parts, name, partial(counting, table, getattr(parts, name)))
    return counts


@cache
def written(name):
    """Each base table as the old release wrote it."""
    old = Warehouse(DATA / name)
    return {folder.name: stored(old, folder.name) for folder in (old.path / "parquet").iterdir()}


def assert_whole(name, read_table):
    for table, rows in written(name).items():
        found = read_table(table).select(rows.columns)
        assert sorted(map(repr, found.rows())) == sorted(map(repr, rows.rows())) != []


def assert_remembers_the_forgotten_run(name, warehouse):
    result = warehouse.ingest(SOURCES, build=False)
    assert (result.new_runs, result.moved_runs, result.skipped_runs) == (0, 3, 1)
    warehouse.ingest(SOURCES, build=False, restore=True)
    assert warehouse.label("forgotten").labels["name"].to_list() == ["team"] * (name == "format-2")


@pytest.mark.slow
def test_a_query_migrates_it_whole_and_once(name, warehouse, cli):
    first, second = (cli("sql", "from run_summary", "-w", warehouse.path) for _ in range(2))
    assert (first.code, first.out, second.err) == (0, second.out, "")
    assert first.err.count("has been migrated to format 3") == 1
    assert_whole(name, lambda table: warehouse.sql(f"from {table}"))
    assert warehouse.sql("select top_folder, source from runs order by run_name").rows() == [
        (folder, "state") for folder in ("deleted", "fork", "fork", "full")
    ]
    assert_remembers_the_forgotten_run(name, warehouse)


@pytest.mark.parametrize(
    "command", ["label", "verify", "verify --repair", "build", "forget -y full"]
)
def test_any_command_migrates_it(warehouse, cli, no_models, command):
    assert cli(*command.split(), "-w", warehouse.path).code == 0
    assert (format_of(warehouse), warehouse.verify().problems) == (3, ())


def test_commands_that_start_together_migrate_it_once(name, warehouse, migrated_rows):
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda _: warehouse.label(), range(3)))
    assert set(migrated_rows.values()) == {1}
    assert_whole(name, partial(stored, warehouse))


@pytest.mark.slow
def test_a_kill_at_any_step_loses_nothing(name, warehouse, tmp_path):
    images = crash_images(warehouse, warehouse.label, tmp_path / "images")
    assert set(map(format_of, images)) == {int(name[-1]), 3}
    # Files that wait in the pending folder count for nothing, so one such image stands for all.
    distinct = {
        (
            format_of(image),
            *sorted(p.name for p in file_contents(image) if p.suffix != ".new"),
        ): image
        for image in images
    }
    last_of_format = {format_of(image): image for image in images}
    for image in distinct.values():
        assert (image.verify().problems, format_of(image)) == ((), 3)
        assert_whole(name, partial(stored, image))
    for image in last_of_format.values():
        assert_remembers_the_forgotten_run(name, image)


@pytest.mark.slow
def test_a_read_only_one_answers_from_a_copy_with_its_own_models(
    name, warehouse, cli, monkeypatch, migrated_rows
):
    write_file(warehouse.path / "warehouse.toml", 'model_paths = ["../models"]\n')
    write_file(warehouse.path / "../models/mine.sql", "select count(*) as runs from runs")
    make_read_only(warehouse, monkeypatch)
    before = file_contents(warehouse)
    found = cli("sql", "from mine", "--format", "csv", "-w", warehouse.path)
    assert (found.out.split(), found.err.count("warning:")) == (["runs", "4"], 1)
    assert "temporary copy" in found.err
    assert_whole(name, lambda table: warehouse.sql(f"from {table}"))
    assert warehouse.label().labels.height == len(written(name).get("labels", ()))
    assert warehouse.check("full").is_empty()
    assert warehouse.verify().problems == ()
    assert set(migrated_rows.values()) == {1}

    for write in (warehouse.build, partial(warehouse.forget, "full")):
        with pytest.raises(WarehouseError, match="is read-only to you"):
            write()
    with pytest.raises(WarehouseError, match="until it is migrated"):
        warehouse.connect()
    assert file_contents(warehouse) == before


def test_a_copy_gives_way_when_the_owner_commits(warehouse, monkeypatch, tmp_path):
    def run_ids():
        return [run["run_id"] for run in warehouse._find_exactly(["full"])]

    make_read_only(warehouse, monkeypatch)
    for name in ("format-1", "format-2"):
        shutil.copytree(DATA / name, warehouse.path, dirs_exist_ok=True)
        assert run_ids() == written(name)["runs"].filter(run_name="full")["run_id"].to_list()


def test_a_copy_has_the_id_that_the_original_will_have(warehouse, monkeypatch):
    with monkeypatch.context() as patch:
        make_read_only(warehouse, patch)
        of_copy = require_manifest(warehouse._access.folder_to_read()).warehouse_id
    warehouse.label()
    assert require_manifest(warehouse.path).warehouse_id == of_copy


@pytest.mark.parametrize("is_writable", [True, False])
def test_damage_is_told_and_stops_the_migration(warehouse, monkeypatch, is_writable):
    [part] = (warehouse.path / "parquet/train_logs").iterdir()
    cut_short(part)
    write_file(warehouse.path / ".lock", "")
    before = file_contents(warehouse)
    if not is_writable:
        make_read_only(warehouse, monkeypatch)
    assert warehouse.verify().problems == (f"parquet/train_logs/{part.name} is damaged.",)
    with pytest.raises(WarehouseError, match="verify --repair") as told:
        warehouse.sql("from runs")
    assert str(part) in str(told.value)
    assert file_contents(warehouse) == before


@pytest.mark.parametrize("lost", ["**/manifest.json", "parquet/state_files/*"])
def test_a_repair_migrates_each_row_once(name, warehouse, no_models, migrated_rows, lost):
    for _ in ("before the migration", "after it"):
        for file in list(warehouse.path.glob(lost)):
            file.unlink()
        assert warehouse.verify(repair=True).problems == ()
        assert_whole(name, partial(stored, warehouse))
    ledger = pl.read_parquet(DATA / name / "ledger/*.parquet")["run_dir"]
    tables = ["ledger", "catalog"] if name == "format-2" else ["ledger"]
    assert migrated_rows == {(table, run_dir): 1 for table in tables for run_dir in ledger}


def test_a_file_of_a_kind_that_was_not_read_then_is_read_now():
    seen = dict.fromkeys(("size", "modified_at", "depth", "launches", "readout"), 0)
    seen |= {"path": "/w/run-a.wandb", "kind": "wandb", "stamp": "1:2", "seal": "", "verdicts": []}
    seen |= {"is_present": True, "is_listed": True, "is_named": False}
    seen["refusal"] = ["unsupported", "It is a W&B run, which is not read."]
    record = {"runs": [], "snapshots": [], "stamps": {}, "rejects": {}, "named": []}
    old = {"run_dir": "/w", "record": json.dumps(record | {"logs": {"files": [seen]}})}
    _, *dumped = migrated_ledger_row(old, RunFacts()).values()
    [log] = Record.load(*dumped).logs.files
    assert has_changed(log, "1:2")
