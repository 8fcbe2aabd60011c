"""A warehouse in which version 0.2 stored secrets. scripts/make_secrets_fixture.py made it.

Never write tests/data/format-2-secrets.tar.xz again.
"""

import re
import shutil

import duckdb
import planted
import polars as pl
import pytest
from crashes import before_each_write, crash_images
from given_logs import table
from helpers import ROOT, all_rows, cut_short, file_contents, stored, write_file
from old_formats import edit_format_1, format_of, make_read_only, old_warehouse
from planted import leaks_by_file, leaks_in, leaks_shown

from warehouse import IngestError, Warehouse, WarehouseError, disk
from warehouse.database import open_database
from warehouse.publish import published_tables
from warehouse.publish.publish import publish
from warehouse.store.migrate.manifests import read_any_manifest

#: The tables of version 0.2. A file that is read again may add to `params`, which keeps more text.
TABLES = {
    *("runs", "train_logs", "train_metrics", "evals", "summaries", "log_notes", "log_times"),
    *("launches", "params", "state_files", "labels", "log_files", "rejects"),
}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(ROOT / "tests/data/format-2-secrets.tar.xz", folder, filter="tar")
    return Warehouse(folder / "runs.warehouse")


@pytest.fixture
def warehouse(released, tmp_path):
    return Warehouse(shutil.copytree(released.path, tmp_path / "runs.warehouse"))


def break_a_model(warehouse):
    write_file(warehouse.path / "warehouse.toml", 'model_paths = ["models"]\n')
    write_file(warehouse.path / "models/mine.sql", "select no_such_column from runs")


def counts(warehouse, *, but=()):
    return {
        name: len(rows) for name, rows in all_rows(warehouse).items() if name in TABLES - {*but}
    }


def test_the_fixture_holds_the_secrets(released):
    found = leaks_by_file(released.path)
    assert {path.split("/")[0] for path in found} == {
        *("parquet", "ledger", "internal", "spare", "damaged", "watch", "warehouse.duckdb")
    }
    assert set().union(*found.values()) >= set(
        """
        BareEntry BareUrl Best Config ConfigName ConsoleKey ConsoleSet EventArgs EventArgsName
        EventsKey EventsSet Exception FactoryKey ForgottenLabel FreeText HistoryKey Hook Label
        NestedNote Note NoteKey Pickled PickledName Results ResultsKey Sidecar SidecarName StateKey
        StateSet Stillborn SwiftArgs SwiftBest SwiftKey Trial TrialList TrialName Unknown UnknownKey
        Waiting WrongType Denied
        """.split()  # noqa: SIM905
    )


@pytest.mark.slow
def test_one_write_masks_every_file_and_all_that_is_shown(warehouse, released, cli, tmp_path):
    for name in (".previous.duckdb", "warehouse.next.duckdb", ".pending/warehouse.duckdb"):
        write_file(warehouse.path / name, (warehouse.path / "warehouse.duckdb").read_bytes())
    for name in ("warehouse.duckdb.wal", "warehouse.duckdb.wal.old", "watch/reported.damaged"):
        write_file(warehouse.path / name, planted.login("Leftover"))
    shutil.copy(next(warehouse.path.rglob("stray.parquet")), warehouse.path / "parquet/params")
    warehouse.build()
    assert leaks_by_file(warehouse.path) == {}
    assert leaks_shown(warehouse, cli, tmp_path) == set()
    assert warehouse.verify().problems == ("parquet/params/stray.parquet is not in the manifest.",)
    (warehouse.path / "parquet/params/stray.parquet").unlink()
    assert (format_of(warehouse), counts(warehouse)) == (3, counts(released))


def test_a_write_that_builds_nothing_masks_it_and_knows_its_runs(warehouse, released, sources):
    result = warehouse.ingest(sources, build=False)
    assert leaks_by_file(warehouse.path) == {}
    assert (result.new_runs, result.grown_runs, result.unchanged_runs) == (0, 0, 7)
    assert (result.skipped_runs, result.warnings) == (1, [planted.FAILED_JOB])
    assert counts(warehouse, but=["params"]) == counts(released, but=["params"])
    assert table(warehouse, "runs", "run_name", "run_id") == table(
        released, "runs", "run_name", "run_id"
    )


@pytest.mark.slow
def test_it_then_equals_a_new_warehouse_and_its_runs_grow(warehouse, sources, tmp_path, no_models):
    warehouse.forget("late")
    new = Warehouse(tmp_path / "new.warehouse")
    new.ingest(sources)
    assert set(all_rows(warehouse)["params"]) <= set(all_rows(new)["params"])
    for name in ("log_notes", "evals", "train_metrics", "summaries"):
        assert all_rows(warehouse)[name] == all_rows(new)[name] != []
    [events] = (path for path in planted.files() if path.startswith("events/"))
    planted.put({events: planted.events(50), "state/trainer_state.json": planted.state(50)})
    result = warehouse.ingest(sources)
    assert (result.new_runs, result.grown_runs, result.warnings) == (0, 2, [planted.FAILED_JOB])


def test_each_label_that_is_masked_is_named_once(warehouse, no_models, cli):
    def labels():
        parts = pl.read_parquet(warehouse.path / "parquet/labels/*.parquet")
        return set(parts.select("run_id", "name", "value_text").rows())

    before, run_names = labels(), dict(table(warehouse, "runs", "run_id", "run_name"))
    error = " ".join(cli("build", "-w", warehouse.path).err.split())
    changed = {(name, run_names[run_id]) for run_id, name, _ in labels() - before}
    assert set(re.findall(r"The label (\S+) of (\S+) held", error)) == changed != set()
    assert leaks_in(error) == set()
    assert "The label" not in cli("build", "-w", warehouse.path).err


@pytest.mark.slow
def test_a_write_whose_build_fails_masks_it(warehouse, sources):
    break_a_model(warehouse)
    with pytest.raises(IngestError, match="no_such_column"):
        warehouse.ingest(sources)
    assert leaks_by_file(warehouse.path) == {}


@pytest.mark.slow
def test_a_kill_at_any_step_loses_nothing_and_the_next_command_masks_it(
    warehouse, released, tmp_path, no_models
):
    # Its size would make the copies slow, and its content does not matter here.
    (warehouse.path / "warehouse.duckdb").unlink()
    write_file(warehouse.path / "warehouse.duckdb", planted.login("Database"))
    images = crash_images(warehouse, warehouse.label, tmp_path / "images")
    assert set(map(format_of, images)) == {2, 3}
    for image in images[::8]:
        assert image.verify().problems == ()
        assert (leaks_by_file(image.path), counts(image)) == ({}, counts(released))


@pytest.mark.slow
def test_an_event_that_waited_is_delivered_masked(warehouse, sources, tmp_path):
    warehouse.watch(sources, once=True, command=f"cat >> '{tmp_path}/events'")
    assert "url: /a.jsonl?*** (X)" in (tmp_path / "events").read_text()
    assert leaks_by_file(warehouse.path) == {}


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["parquet/runs/*", "**/manifest.json", "ledger/*"])
def test_a_repair_masks_it_too(warehouse, released, sources, no_models, lost):
    for file in list(warehouse.path.glob(lost)):
        file.unlink()
    warehouse.verify(repair=True)
    assert (format_of(warehouse), leaks_by_file(warehouse.path)) == (3, {})
    # Without the ledger, a log that holds no run is unknown until the next ingest.
    others = ("params", "log_files")
    assert counts(warehouse, but=others) == counts(released, but=others)


def test_what_may_hold_lost_rows_is_kept(warehouse, released, no_models, cli):
    [repair] = warehouse.path.glob("damaged/*")
    write_file(repair / "lost.txt", "state: what it had in params is lost.\n")
    shutil.copy(warehouse.path / "warehouse.duckdb", repair)
    stray = repair / "parquet/params/stray.parquet"
    [damaged] = set(stray.parent.iterdir()) - {stray}
    rows = pl.read_parquet(stray).height
    assert f"{damaged} could not be masked" in cli("build", "-w", warehouse.path).err
    assert set(leaks_by_file(warehouse.path)) == {damaged.relative_to(warehouse.path).as_posix()}
    assert pl.read_parquet(stray).height == rows
    with duckdb.connect(repair / "warehouse.duckdb", read_only=True) as last_build:
        assert len(last_build.sql("from params").fetchall()) == stored(released, "params").height


def test_damage_stops_the_migration_before_it_removes_anything(warehouse):
    cut_short(next(warehouse.path.glob("parquet/train_logs/*")))
    before = file_contents(warehouse)
    with pytest.raises(WarehouseError, match="verify --repair"):
        warehouse.build()
    assert file_contents(warehouse) == before


@pytest.mark.slow
@pytest.mark.parametrize("is_writable", [True, False])
def test_reading_it_shows_no_secret(warehouse, cli, tmp_path, monkeypatch, is_writable):
    before = file_contents(warehouse)
    if not is_writable:
        make_read_only(warehouse, monkeypatch)
    assert leaks_shown(warehouse, cli, tmp_path) == set()
    if is_writable:
        assert leaks_by_file(warehouse.path) == {}
    else:
        assert leaks_by_file(warehouse._access.folder_to_read()) == {}
        assert file_contents(warehouse) == before


def test_a_database_that_cannot_be_deleted_stops_the_migration(warehouse, monkeypatch):
    def remove_as_windows(path, remove=disk.remove):
        if path == warehouse.path / "warehouse.duckdb":
            raise PermissionError
        remove(path)

    with monkeypatch.context() as patch:
        patch.setattr(disk, "remove", remove_as_windows)
        with pytest.raises(WarehouseError, match="Disconnect any program"):
            warehouse.sql("from params")
    assert format_of(warehouse) == 2
    warehouse.label()
    assert leaks_by_file(warehouse.path) == {}


@pytest.mark.slow
def test_a_killed_repair_keeps_the_rows_that_only_the_old_database_has(
    warehouse, released, tmp_path, no_models
):
    for file in list(warehouse.path.glob("parquet/train_logs/*")):
        file.unlink()
    images = []

    def copy_once_the_database_is_gone(*_):
        if not images and not (warehouse.path / "warehouse.duckdb").exists():
            images.append(Warehouse(shutil.copytree(warehouse.path, tmp_path / "killed")))

    with before_each_write(copy_once_the_database_is_gone):
        warehouse.verify(repair=True)
    [killed] = images
    assert killed.verify(repair=True).problems == ()
    assert (counts(killed), leaks_by_file(killed.path)) == (counts(released), {})


@pytest.mark.slow
def test_the_old_database_gives_no_answer_when_the_build_fails(warehouse):
    break_a_model(warehouse)
    with pytest.raises(WarehouseError, match="no_such_column"):
        warehouse.sql("from params")


@pytest.mark.slow
def test_the_next_publish_masks_what_postgresql_holds(warehouse, database, monkeypatch):
    # Answered from the old file, a publish sends what version 0.2 sent.
    warehouse_id = read_any_manifest(warehouse.path / "manifest.json").warehouse_id
    with monkeypatch.context() as old:
        # That version's stamps took in no results.
        stamps = published_tables._RUN_STAMPS.replace("from results", "from labels where false")
        old.setattr(published_tables, "_RUN_STAMPS", stamps)
        publish(database.url, "warehouse", warehouse_id, lambda: open_database(warehouse.path))
    # Two models were published and are gone. Someone's view reads the second.
    for name in ("gone", "viewed"):
        database.run(
            f"create table warehouse.{name} as table warehouse.params",
            f"insert into warehouse._published_tables select '{name}', version, warehouse_id "
            "from warehouse._published_tables limit 1",
        )
    database.run("create view theirs as select value_text from warehouse.viewed")
    assert leaks_in(database.dump()) >= {"Hook", "Label", "Exception", "SidecarModel", "StateKey"}
    warehouse.publish(database.url)
    assert b"https://***@git.invalid/org/model" in (dump := database.dump())
    assert leaks_in(dump) == set()


def test_format_1_is_masked_too(tmp_path):
    warehouse, secret = old_warehouse("format-1", tmp_path), pl.lit(planted.login("Old"))
    edit_format_1(
        warehouse,
        lambda name, rows: rows.with_columns(value_text=secret) if name == "params" else rows,
    )
    assert list(leaks_by_file(warehouse.path).values()) == [{"Old"}]
    warehouse.label()
    kept = ["https://***@git.invalid/org/model"] * 2
    assert (table(warehouse, "params", "value_text"), leaks_by_file(warehouse.path)) == (kept, {})
