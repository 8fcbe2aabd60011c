"""Worker processes and a Dask cluster give the rows that one process gives."""

import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
from distributed import Client
from helpers import KNOWN, stored, train_log, write_state

from warehouse import Warehouse, WarehouseError
from warehouse.tables import BASE_TABLES

pytestmark = pytest.mark.slow


def rows(warehouse):
    frames = {
        name: stored(warehouse, name).drop("first_ingested_at", strict=False)
        for name in BASE_TABLES
    }
    return {name: sorted(map(repr, frame.rows())) for name, frame in frames.items()}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def expected(tmp_path, monkeypatch):
    """The rows of an ingest in this process. After it, every folder is a batch of its own."""
    local = Warehouse(tmp_path / "local")
    local.ingest(KNOWN, jobs=1, build=False)
    monkeypatch.setattr("warehouse.ingest.workers.scheduling.BATCH_BYTES", 1)
    return rows(local)


@pytest.fixture
def cluster(tmp_path):
    """A scheduler's address, and its two worker processes."""
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:

        def start(role, *arguments):
            local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *arguments, *local]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", str(port))
        workers = [start("worker", address, "--no-nanny", "--nthreads", "1") for _ in range(2)]
        with Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, workers


def test_worker_processes_give_the_same_rows(warehouse, expected):
    warehouse.ingest(KNOWN, jobs=2, build=False)
    assert rows(warehouse) == expected


def test_a_script_needs_no_main_guard_to_use_workers(tmp_path):
    for name in "abc":
        write_state(tmp_path / "in" / name, train_log(20))
    (tmp_path / "script.py").write_text(
        "import warehouse, warehouse.ingest.workers.scheduling as scheduling\n"
        "scheduling.BATCH_BYTES = 1\n"
        "print(warehouse.Warehouse().ingest('in', jobs=2, build=False).new_runs)\n"
    )
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("3\n", "")


def test_a_cluster_gives_the_same_rows_even_if_a_worker_is_killed(tmp_path, cluster, expected):
    address, workers = cluster
    whole, wounded = Warehouse(tmp_path / "whole"), Warehouse(tmp_path / "wounded")
    whole.ingest(KNOWN, scheduler=address, build=False)
    assert rows(whole) == expected

    killed_at = []

    def kill_midway(handled, found):
        if not killed_at and 20 <= handled < found:
            workers[0].kill()
            killed_at.append(handled)

    wounded.ingest(KNOWN, scheduler=address, build=False, progress=kill_midway)
    assert killed_at
    assert rows(wounded) == expected


def test_a_cluster_that_loses_every_worker_fails_and_stores_nothing(
    warehouse, cluster, monkeypatch
):
    address, workers = cluster
    monkeypatch.setattr("warehouse.ingest.workers.scheduling.BATCH_BYTES", 1)
    monkeypatch.setattr("warehouse.ingest.workers.cluster.WORKERLESS_SECONDS", 0.5)
    with pytest.raises(WarehouseError, match="no workers"):
        warehouse.ingest(KNOWN, scheduler=address, progress=lambda *_: [w.kill() for w in workers])
    assert not (warehouse.path / "manifest.json").exists()


def test_an_unreachable_scheduler_is_named_and_nothing_is_stored(warehouse):
    address = f"tcp://127.0.0.1:{free_port()}"
    with pytest.raises(WarehouseError, match=f"Cannot reach a Dask scheduler at {address}"):
        warehouse.ingest(KNOWN, scheduler=address)
    assert not (warehouse.path / "manifest.json").exists()
