"""Replacing `warehouse.duckdb`: reusing the previous file, and where the system makes it hard."""

import errno
import os
import sys

import duckdb
import pytest
from helpers import cut_short, every_table, train_log, write_state
from polars.testing import assert_frame_equal

from warehouse import disk

PREVIOUS, NEXT = ".previous.duckdb", "warehouse.next.duckdb"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who has a file")
on_posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fcntl")


@pytest.fixture
def grow(warehouse, tmp_path, monkeypatch):
    """Ingests a run at some length, and gives the inode of the database."""
    monkeypatch.setattr("warehouse.database.KEEP_PREVIOUS_BYTES", 0)
    warehouse.build()

    def grow(name, steps):
        warehouse.ingest(write_state(tmp_path / name, train_log(steps, seed=len(name))))
        return (warehouse.path / "warehouse.duckdb").stat().st_ino

    return grow


def client_of(warehouse):
    client = duckdb.connect()
    client.sql(f"attach '{warehouse.path / 'warehouse.duckdb'}' as w (read_only); use w")
    return client


def steps_of(source, name):
    found = source.sql(f"select global_step from run_summary where run_name = '{name}'")
    return found.fetchall()[0][0] if hasattr(found, "fetchall") else found.item()


@pytest.mark.slow
@on_linux
def test_two_files_take_turns_and_miss_no_change(warehouse, grow):
    first, second = grow("a", 50), grow("bb", 50)
    warehouse.label("a", set={"project": "asr"})
    assert [grow("a", 90), grow("ccc", 20)] == [second, first]
    found = every_table(warehouse)
    warehouse.build(full_refresh=True)
    for name, expected in every_table(warehouse).items():
        assert_frame_equal(found[name], expected, check_exact=True)


@pytest.mark.slow
@on_linux
def test_a_file_that_a_client_or_a_backup_holds_is_never_changed(warehouse, grow, tmp_path):
    grow("a", 50)
    with client_of(warehouse) as client:
        grow("a", 60)
        os.link(warehouse.path / "warehouse.duckdb", backup := tmp_path / "backup")
        content = backup.read_bytes()
        grow("a", 70)
        grow("a", 80)
        assert (steps_of(client, "a"), steps_of(warehouse, "a")) == (50, 80)
    assert backup.read_bytes() == content


@pytest.mark.slow
@on_linux
def test_a_damaged_previous_file_costs_nothing(warehouse, grow):
    grow("a", 50)
    cut_short(warehouse.path / PREVIOUS)
    (warehouse.path / PREVIOUS).chmod(0o444)
    grow("a", 60)
    assert (steps_of(warehouse, "a"), warehouse.verify().problems) == (60, ())


@pytest.mark.slow
@on_linux
def test_no_previous_file_keeps_a_forgotten_run(warehouse, grow):
    grow("a", 50)
    assert (warehouse.path / PREVIOUS).exists()
    warehouse.forget("a")
    assert not (warehouse.path / PREVIOUS).exists()


@pytest.mark.slow
def test_where_an_open_file_cannot_be_replaced_the_new_one_waits(
    warehouse, grow, monkeypatch, caplog
):
    def as_on_windows(source, target, replace=os.replace):
        if target.name == "warehouse.duckdb":
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    grow("a", 50)
    with client_of(warehouse) as client, monkeypatch.context() as patch:
        if sys.platform != "win32":
            patch.setattr(os, "replace", as_on_windows)
        grow("a", 60)
        grow("a", 70)
        assert "keeps its old rows" in caplog.text
        assert (steps_of(client, "a"), steps_of(warehouse, "a")) == (50, 70)
    assert warehouse.build() == []
    assert not (warehouse.path / NEXT).exists()
    with client_of(warehouse) as client:
        assert steps_of(client, "a") == 70


@on_posix
def test_macos_is_asked_to_empty_the_drive_s_cache(tmp_path, monkeypatch):
    import fcntl

    calls = []
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        patch.setattr(fcntl, "fcntl", lambda _, command: calls.append(command))
        disk.sync(tmp_path)
    assert calls == [51]
