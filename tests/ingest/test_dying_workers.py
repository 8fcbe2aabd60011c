"""A worker that dies on one file costs only that file."""

from contextlib import nullcontext

import dask
import pytest
from distributed import LocalCluster
from helpers import state_text, stored, train_log, write_file, write_state

from warehouse import WarehouseError
from warehouse.ingest.workers import batch, executors, scheduling
from warehouse.sources.files import File

# Each Python that starts with this on its path is killed when it opens a file that says so.
SITE = """
import os, sys

def die(event, arguments):
    if event == "open" and os.path.lexists(mark := f"{arguments[0]}.kills"):
        if os.readlink(mark) == "once":
            os.unlink(mark)
        os.kill(os.getpid(), 9)

sys.addaudithook(die)
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    """Four runs, two to a batch. The first batch always goes to a worker."""
    monkeypatch.setenv(
        "PYTHONPATH", str(write_file(tmp_path / "site/sitecustomize.py", SITE).parent)
    )
    for seed, name in enumerate("abcd"):
        write_state(tmp_path / "source" / name, train_log(40, seed=seed))
    write_state(tmp_path / "source/a/checkpoint-20", train_log(20))
    write_file(tmp_path / "source/a/config.json", '{"layers": 2}')

    def in_pairs(listings):
        ordered = sorted(listings, key=lambda listing: listing.run_dir)
        return (ordered[start : start + 2] for start in range(0, len(ordered), 2))

    monkeypatch.setattr(scheduling, "_batched", in_pairs)
    return tmp_path / "source"


def make_fatal(path, when="always"):
    path.with_name(f"{path.name}.kills").symlink_to(when)
    return str(path)


def steps(warehouse):
    return dict(stored(warehouse, "runs").select("run_name", "global_step").rows())


@pytest.mark.slow
def test_the_file_is_rejected_until_it_changes_and_the_rest_load(warehouse, source):
    fatal = make_fatal(source / "a/trainer_state.json")
    [reject] = warehouse.ingest(source, jobs=2, build=False).rejects
    assert (reject.path, reject.reason, "died" in reject.detail) == (fatal, "too_large", True)
    assert steps(warehouse) == {"a": 20, "b": 40, "c": 40, "d": 40}
    assert stored(warehouse, "params")["name"].to_list() == ["layers"]

    assert warehouse.ingest(source, jobs=1, build=False).rejects == [reject]
    write_state(source / "a", train_log(40))
    assert warehouse.ingest(source, jobs=1, build=False).rejects == []
    assert steps(warehouse) == dict.fromkeys("abcd", 40)


@pytest.mark.slow
def test_a_worker_that_is_killed_once_costs_nothing(warehouse, source):
    make_fatal(source / "a/trainer_state.json", "once")
    assert warehouse.ingest(source, jobs=2, build=False).rejects == []
    assert not list(source.rglob("*.kills"))
    assert steps(warehouse) == dict.fromkeys("abcd", 40)


@pytest.mark.slow
def test_a_file_that_kills_the_workers_of_a_cluster(warehouse, source):
    fatal = make_fatal(source / "b/trainer_state.json")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=1, **options) as cluster,
    ):
        result = warehouse.ingest(source, scheduler=cluster.scheduler_address, build=False)
    assert [reject.path for reject in result.rejects] == [fatal]
    assert steps(warehouse) == dict.fromkeys("acd", 40)


class TestWithNoMemoryLeft:
    @pytest.fixture
    def fail_on(self, monkeypatch):
        """Every batch runs in this process, and fails if it would open a file with such a name."""
        alone = executors.Executor(
            executors.run_here, 1, alone=lambda: nullcontext(batch.run_batch)
        )
        monkeypatch.setattr(executors, "IN_PROCESS", alone)

        def set_up(*names):
            def read(file, limit, read=File.read):
                if file.path.endswith(names) and isinstance(file.location, str):
                    raise MemoryError
                return read(file, limit)

            monkeypatch.setattr(File, "read", read)

        return set_up

    def test_a_sidecar_and_a_state_with_another_name_are_named(self, warehouse, source, fail_on):
        unusual = write_file(source / "e/history.json", state_text(train_log(20)))
        fail_on("config.json", "history.json")
        result = warehouse.ingest(source, jobs=1, build=False)
        assert [reject.path for reject in result.rejects] == [str(unusual)]
        assert [w.partition(": ")[0] for w in result.warnings] == [str(source / "a/config.json")]
        assert steps(warehouse) == dict.fromkeys("abcd", 40)

    def test_no_file_is_blamed_if_none_is_at_fault(self, warehouse, source, fail_on, monkeypatch):
        def fail(_):
            raise MemoryError

        monkeypatch.setattr(batch, "_run", fail)
        with pytest.raises(WarehouseError, match=r"keeps dying.*Nothing was changed"):
            warehouse.ingest(source, jobs=1, build=False)
        assert not (warehouse.path / "manifest.json").exists()
