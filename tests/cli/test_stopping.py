"""Ctrl-C, a reader that leaves, and a disk that refuses."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from helpers import ROOT, file_contents, train_log, write_file, write_state

from warehouse import Warehouse

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these send POSIX signals")

#: Gives a million rows at once, and never ends.
ENDLESS = "from range(1e15::bigint) t(i) where i < 1e6 or hash(i) = 1"
#: More processor time than any of these commands needs to reach its endless query.
BUSY_SECONDS = 4


@pytest.fixture
def warehouse(sample_warehouse, tmp_path):
    return Warehouse(shutil.copytree(sample_warehouse.path, tmp_path / "runs.warehouse"))


@pytest.fixture
def start(warehouse):
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "warehouse", *map(str, arguments), "-w", warehouse.path]
        started.append(
            subprocess.Popen(
                command,
                cwd=ROOT,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        )
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def stopped(process, number=signal.SIGINT):
    """Signal it twice once it is busy, and give its status and what it wrote to stderr."""
    while sum(psutil.Process(process.pid).cpu_times()[:2]) < BUSY_SECONDS:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.05)
    process.send_signal(number)
    if number == signal.SIGINT:
        process.send_signal(number)
    _, errors = process.communicate(timeout=60)
    return process.returncode, errors


def add_endless_model(warehouse):
    write_file(warehouse.path / "warehouse.toml", 'model_paths = ["models"]')
    write_file(warehouse.path / "models" / "endless.sql", f"select count(*) as n {ENDLESS}")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_ctrl_c_stops_a_query_and_leaves_the_output_file(start, tmp_path, name):
    kept = write_file(tmp_path / "out" / name, "mine")
    assert stopped(start("sql", ENDLESS, "-o", kept)) == (130, "")
    assert kept.read_text() == "mine"


@pytest.mark.slow
def test_ctrl_c_stops_a_model_and_leaves_the_old_database(warehouse, start, tmp_path):
    add_endless_model(warehouse)
    before = (warehouse.path / "warehouse.duckdb").read_bytes()
    assert stopped(start("ingest", write_state(tmp_path / "new", train_log(50)))) == (130, "")
    assert (warehouse.path / "warehouse.duckdb").read_bytes() == before
    assert warehouse.verify().problems == ()


@pytest.mark.slow
def test_sigterm_ends_a_watch_cleanly_in_the_middle_of_a_model(warehouse, start, tmp_path):
    add_endless_model(warehouse)
    watch = start("watch", write_state(tmp_path / "new", train_log(50)))
    assert stopped(watch, signal.SIGTERM) == (0, "")
    assert not (warehouse.path / ".pending").exists()


@pytest.mark.parametrize("format", ["table", "csv", "json", "latex"])
def test_the_first_rows_come_before_the_query_ends(start, format):
    process = start("sql", ENDLESS, "--format", format)
    assert [process.stdout.readline() for _ in range(10)][-1].strip(' ,{}"i:\\\n').isdigit()
    process.stdout.close()
    assert (process.wait(60), process.stderr.read()) == (0, "")


def test_a_piped_table_keeps_every_row_when_later_ones_are_wider(warehouse, cli, monkeypatch):
    monkeypatch.setattr("warehouse.cli.table.LOOK_AHEAD_ROWS", 2)
    found = cli("sql", "select unnest([1, 2, 300, 4, 5]) as n", "-w", warehouse.path)
    assert found.out.splitlines() == ["n", "-", "1", "2", "300", "  4", "  5"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_a_full_disk_is_named(warehouse, cli, tmp_path, name):
    (tmp_path / name).symlink_to("/dev/full")
    found = cli("sql", "from train_logs", "-o", tmp_path / name, "-w", warehouse.path)
    assert found.code == 1
    assert found.err.startswith(f"error: Cannot write {tmp_path / name}: No space left on device")


def test_a_read_only_warehouse_says_so_and_still_answers(warehouse, cli, tmp_path, monkeypatch):
    # File modes do not bind root, who may be running the tests.
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    before = file_contents(warehouse)
    found = cli("ingest", write_state(tmp_path / "new", train_log(50)), "-w", warehouse.path)
    assert (found.code, "is read-only to you. You can query it." in found.err) == (1, True)
    assert warehouse.sql("select count(*) from runs").item() == 5
    assert file_contents(warehouse) == before
