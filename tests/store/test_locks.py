"""One writer at a time, where the filesystem refuses locks on every machine or only on some."""

import errno
import shutil
import sys

import pytest
from helpers import train_log, write_state

from warehouse import Warehouse, WarehouseError
from warehouse.engine import literal

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fcntl")

REFUSALS = ["ENOSYS", "ENOLCK", "ENOTSUP"]
#: An ingest that holds the lock while it waits for a state on its standard input.
WRITER = """
import errno, fcntl, io, os, sys
from warehouse import Warehouse

def refuse(*_):
    raise OSError(getattr(errno, sys.argv[2]), "No locks")

class Announced(io.FileIO):
    def read(self, size=-1):
        print("writing", flush=True)
        return super().read(size)

if sys.argv[2] != "None":
    fcntl.flock = fcntl.lockf = refuse
sys.stdin = io.TextIOWrapper(Announced(0))
Warehouse(sys.argv[1]).ingest("-", build=False)
"""


@pytest.fixture
def refuse_locks(monkeypatch):
    """Makes this process's calls for a lock fail with an error; with None, they work."""
    import fcntl

    def refuse_with(name):
        def refuse(*_):
            raise OSError(getattr(errno, name), "No locks")

        if name:
            monkeypatch.setattr(fcntl, "flock", refuse)
            monkeypatch.setattr(fcntl, "lockf", refuse)

    return refuse_with


@pytest.fixture
def start_writer(warehouse, python, monkeypatch):
    monkeypatch.setattr("warehouse.store.lock.WAIT_SECONDS", 0.2)

    def start(refusal):
        writer = python(WRITER, warehouse.path, refusal)
        assert writer.stdout.readline() == "writing\n", writer.stderr.read()
        return writer

    return start


@pytest.mark.slow
@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_warehouse_that_was_made_with_locks_is_written_and_read_without(
    sample_warehouse, tmp_path, source, refuse_locks, refusal, monkeypatch
):
    warehouse = Warehouse(shutil.copytree(sample_warehouse.path, tmp_path / "copy"))

    def unless_unlockable(text):
        """DuckDB asks the system for its locks itself, and would be refused too."""
        assert not (str(text).startswith(str(warehouse.path)) and str(text).endswith(".duckdb"))
        return literal(text)

    monkeypatch.setattr("warehouse.database.literal", unless_unlockable)
    monkeypatch.setattr("warehouse.build.draft.literal", unless_unlockable)
    monkeypatch.setattr("warehouse.store.lock.WAIT_SECONDS", 0)
    refuse_locks(refusal)
    warehouse.ingest(write_state(source / "a", train_log(20)))
    assert warehouse.sql("select count(*) from run_summary").item() == 6
    assert warehouse.verify().problems == ()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second"),
    [*((name, name) for name in REFUSALS), (None, "ENOLCK"), ("ENOLCK", None), (None, None)],
)
def test_a_second_writer_is_kept_out(
    warehouse, source, rows, start_writer, refuse_locks, first, second
):
    state = write_state(source / "a", train_log(20))
    writer = start_writer(first)
    refuse_locks(second)
    with pytest.raises(WarehouseError, match="Another command is writing") as refusal:
        warehouse.ingest(source, build=False)
    assert ("on any machine, delete" in str(refusal.value)) == bool(first or second)
    writer.communicate(write_state(source.parent, train_log(30, seed=1)).read_text())
    warehouse.ingest(state, build=False)
    assert rows("runs", "global_step") == [20, 30]


@pytest.mark.parametrize(("first", "second"), [("ENOLCK", "ENOLCK"), ("ENOLCK", None)])
def test_a_writer_that_was_killed_on_this_machine_keeps_no_one_out(
    warehouse, source, start_writer, refuse_locks, first, second
):
    (writer := start_writer(first)).kill()
    writer.wait()
    refuse_locks(second)
    assert warehouse.ingest(write_state(source / "a", train_log(20)), build=False).new_runs == 1


def test_the_file_to_delete_is_named_where_a_writer_s_death_cannot_be_seen(
    warehouse, source, start_writer, refuse_locks
):
    write_state(source / "a", train_log(20))
    (writer := start_writer(None)).kill()
    writer.wait()
    refuse_locks("ENOLCK")
    with pytest.raises(WarehouseError) as refusal:
        warehouse.ingest(source, build=False)
    (warehouse.path / str(refusal.value).partition("delete ")[2].removesuffix(".")).unlink()
    assert warehouse.ingest(source, build=False).new_runs == 1
