"""A crash or a full disk at each step of a commit, and other commands running meanwhile."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import psutil
import pytest
from crashes import before_each_write, crash_images
from helpers import ROOT, train_log, write_file, write_state

from warehouse import Warehouse
from warehouse.errors import WarehouseError
from warehouse.store import lock
from warehouse.store.commit import writing
from warehouse.store.manifest import find_manifest, parts_on_disk

TABLES = ("train_logs", "state_files", "params")


@pytest.fixture
def settled(content):
    """What a warehouse holds once the next writer has looked at it."""

    def read(warehouse):
        with writing(warehouse.path) as manifest:
            assert parts_on_disk(warehouse.path) == (manifest.paths() if manifest else set())
            assert not (warehouse.path / ".pending").exists()
        if manifest is None:
            return None
        assert warehouse.verify().problems == ()
        return content(warehouse, TABLES)

    return read


def train(source, steps):
    write_state(source / f"a/checkpoint-{steps}", train_log(steps))
    write_file(source / f"a/checkpoint-{steps}/config.json", f'{{"n": {steps}}}')


def test_each_image_of_writes_in_several_threads_is_one_moment(warehouse, tmp_path):
    warehouse.path.mkdir()
    files = [warehouse.path / str(number) for number in range(24)]

    def write_in_threads():
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda file: file.write_text("whole"), files))

    images = crash_images(warehouse, write_in_threads, tmp_path / "images")
    held = [[file.read_text() for file in image.path.iterdir()] for image in images]
    assert held == [["whole"] * written for written in range(len(files))]


@pytest.mark.slow
@pytest.mark.parametrize("is_first", [True, False])
def test_a_kill_at_any_step_leaves_the_old_state_or_the_new(
    warehouse, source, tmp_path, settled, is_first
):
    if not is_first:
        train(source, 20)
        warehouse.ingest(source, build=False)
    old = settled(warehouse)
    train(source, 30)
    images = crash_images(warehouse, lambda: warehouse.ingest(source, build=False), tmp_path / "i")
    new = settled(warehouse)
    # The hardest to recover, with every new part moved in, goes straight to the next ingest.
    hardest = max(images, key=lambda image: len(parts_on_disk(image.path)))
    again = Warehouse(shutil.copytree(hardest.path, tmp_path / "again"))
    images += crash_images(hardest, lambda: settled(hardest), tmp_path / "during-recovery")
    assert {repr(settled(image)) for image in images} == {repr(old), repr(new)}
    again.ingest(source, build=False)
    assert settled(again) == new


@pytest.mark.slow
def test_a_full_disk_at_any_step_leaves_the_old_state_or_the_new(
    warehouse, source, tmp_path, settled
):
    train(source, 20)
    warehouse.ingest(source, build=False)
    old, outcomes = settled(warehouse), []
    train(source, 30)
    for room in count():
        copy, writes = Warehouse(shutil.copytree(warehouse.path, tmp_path / str(room))), count()

        def fill(name, arguments, room=room, writes=writes):
            if name not in ("unlink", "rmdir") and next(writes) >= room:
                if name.startswith("write"):
                    arguments[0].touch()
                raise OSError(errno.ENOSPC, "No space left on device")

        try:
            with before_each_write(fill):
                copy.ingest(source, build=False)
            break
        except WarehouseError as error:
            outcomes.append((repr(settled(copy)), "No space left" in str(error)))
    assert set(outcomes) == {(repr(old), True), (repr(settled(copy)), True)}


@pytest.mark.slow
def test_queries_and_faults_around_the_database_swap(warehouse, source, tmp_path, caplog):
    query = "select (select max(step) from train_logs), global_step from runs"
    train(source, 20)
    warehouse.ingest(source)
    train(source, 30)
    answers = []

    def ask_then_fail(name, arguments):
        if name == "replace":
            answers.append(warehouse.sql(query).row(0))
            if arguments[1].name == "warehouse.duckdb":
                shutil.copytree(warehouse.path, tmp_path / "killed")
                raise OSError(errno.ENOSPC, "No space left on device")

    with before_each_write(ask_then_fail), pytest.raises(WarehouseError, match="runs are stored"):
        warehouse.ingest(source)
    assert set(answers) == {(20, 20)}
    assert "Answering from the last build" in caplog.text
    assert warehouse.sql(query).row(0) == (30, 30)
    assert Warehouse(tmp_path / "killed").sql(query).row(0) == (30, 30)


def test_a_write_error_that_only_the_early_flush_sees_stops_the_commit(
    warehouse, source, monkeypatch, settled
):
    def fail_in_the_background(name, _):
        if name == "fsync" and threading.current_thread() is not threading.main_thread():
            raise OSError(errno.EIO, "Input/output error")

    train(source, 20)
    with before_each_write(fail_in_the_background), monkeypatch.context() as patch:
        patch.setattr("warehouse.store.commit._SYNC_EARLY_BYTES", 0)
        with pytest.raises(WarehouseError, match="Input/output"):
            warehouse.ingest(source)
    assert settled(warehouse) is None


@pytest.mark.slow
def test_no_room_to_copy_the_database_still_stores_the_runs(warehouse, source, monkeypatch, rows):
    def fill(_, copy):
        copy.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    train(source, 20)
    warehouse.ingest(source)
    train(source, 30)
    monkeypatch.setattr(shutil, "copyfile", fill)
    with pytest.raises(WarehouseError, match=r"runs are stored.*No space left"):
        warehouse.ingest(source)
    assert rows("runs", "global_step") == [30]

    # A build that starts from nothing has no use for the copy.
    monkeypatch.setattr("warehouse.build.build.__version__", "99")
    train(source, 40)
    warehouse.ingest(source)
    assert warehouse.sql("select global_step from run_summary").rows() == [(40,)]


@pytest.mark.slow
def test_real_kills_at_random_moments():
    command = [sys.executable, ROOT / "scripts/kill_writers.py", "--kills", "2", "--no-build"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert printed.endswith("2 kills lost and doubled nothing.\n")


def test_a_second_writer_waits_its_turn(warehouse, source, monkeypatch, rows):
    train(source, 20)
    is_waiting = threading.Event()
    monkeypatch.setattr(lock.log, "warning", lambda *_: is_waiting.set())
    second = threading.Thread(target=lambda: warehouse.ingest(source, build=False))
    with writing(warehouse.path):
        second.start()
        assert is_waiting.wait(60)
        assert find_manifest(warehouse.path) is None
    second.join()
    assert rows("runs", "run_name") == ["a"]


def test_a_second_writer_gives_up_clearly(warehouse, source, monkeypatch):
    monkeypatch.setattr(lock, "WAIT_SECONDS", 0)
    with writing(warehouse.path), pytest.raises(WarehouseError, match="Another command is writing"):
        warehouse.ingest(source)


STALLED_INGEST = """
import sys, time
from warehouse import Warehouse
from warehouse.ingest.workers import scheduling

def stall(handled, found):
    if handled:
        print("busy", flush=True)
        while True:
            time.sleep(0.05)

scheduling.BATCH_BYTES = 1
try:
    Warehouse(sys.argv[1]).ingest(sys.argv[2], jobs=3, progress=stall)
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.slow
@pytest.mark.parametrize("how", ["ctrl-c", "kill"])
def test_no_worker_outlives_an_ended_ingest(warehouse, source, python, how):
    for run in range(8):
        write_state(source / str(run), train_log(20))
    process = python(STALLED_INGEST, warehouse.path, source, start_new_session=True)
    assert process.stdout.readline() == "busy\n"
    assert len(psutil.Process(process.pid).children()) >= 2
    if how == "kill":
        process.kill()
    else:
        os.killpg(process.pid, signal.SIGINT)
    assert process.wait(60) == (-9 if how == "kill" else 130)
    # Every worker holds this pipe open, so it ends only when they have.
    process.communicate(timeout=60)
    assert warehouse.ingest(source, build=False).new_runs == 8
