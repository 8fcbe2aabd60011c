"""The real drivers for gs://, az://, abfs://, hf:// and sftp://, against stand-ins on loopback."""

import pickle
import shutil
import threading
from contextlib import ExitStack
from functools import partial

import polars as pl
import pytest
from helpers import ROOT, file_contents, stored, train_log, write_file, write_state
from old_formats import DATA, edit_format_1, old_warehouse
from servers import azure, google, hub, sftp

from warehouse import Warehouse
from warehouse.ingest.result import IngestError
from warehouse.ingest.workers import scheduling
from warehouse.sources.files import File
from warehouse.sources.remote import Url

STORES = {
    "gs": google.started,
    "az": partial(azure.started, address="az://{}"),
    "abfs": azure.started,
    "hf": hub.started,
    "sftp": sftp.started,
}
DRIVERS = ["gs", "abfs", "hf", "sftp"]
NEVER_SAVED = ROOT / "tests/data/trainer-logs/never-saved/out"


@pytest.fixture
def serve(source, monkeypatch):
    """Starts a store on the source folder, and gives a function from a folder in it to its URL."""
    with ExitStack() as servers:
        yield lambda name: servers.enter_context(STORES[name](source, monkeypatch)).format


def without_login(url):
    return url.replace(f"me:{sftp.PASSWORD}@", "")


@pytest.mark.slow
@pytest.mark.parametrize("store", STORES)
def test_a_store_gives_what_its_folder_gives_and_then_only_what_is_new(
    warehouse, source, serve, store, tmp_path, rows, content, reads
):
    top, url = source / "box/runs", serve(store)("box") + "/runs"
    for steps in (10, 20, 30):
        write_state(top / f"a [1] é/checkpoint-{steps}", train_log(steps))
    write_file(top / "a [1] é/checkpoint-30/config.json", '{"layers": 2}')
    write_file(top / "empty/trainer_state.json", "")
    write_state(source / "box/runs-elsewhere", train_log(20, seed=1))
    shutil.copytree(NEVER_SAVED, top / "events")
    [events] = top.glob("events/runs/*/events.*")
    whole = events.read_bytes()
    write_file(events, whole[:-500])
    plain = Warehouse(tmp_path / "plain")

    def ingest_both():
        expected = plain.ingest(top, build=False)
        reads.clear()
        result = warehouse.ingest(url, build=False)
        assert [reject[:2] for reject in result.rejects] == [
            (f"{without_login(url)}/empty/trainer_state.json", "empty")
        ]
        assert vars(result) | {"rejects": []} == vars(expected) | {"rejects": []}
        tables = ("train_logs", "evals", "params")
        assert content(warehouse, tables) == content(plain, tables)
        columns = ("run_name", "global_step", "checkpoint_bytes", "is_present")
        assert rows("state_files", *columns) == rows("state_files", *columns, of=plain)
        return result

    first = ingest_both()
    assert (first.new_runs, first.files, first.log_files) == (2, 3, 1)
    assert (ingest_both().unchanged_runs, reads) == (2, [])
    write_state(top / "a [1] é/checkpoint-40", train_log(40))
    shutil.rmtree(top / "a [1] é/checkpoint-10")
    write_file(events, whole)
    assert ingest_both().grown_runs == 2
    assert reads == [f"{without_login(url)}/a [1] é/checkpoint-40/trainer_state.json"]


@pytest.mark.slow
@pytest.mark.parametrize("store", DRIVERS)
def test_files_globs_and_archives_in_worker_processes(
    warehouse, source, serve, store, tmp_path, rows, monkeypatch
):
    monkeypatch.setattr(scheduling, "BATCH_BYTES", 1)
    url = serve(store)("box")
    for seed, name in enumerate(("one/checkpoint-20", "glob-1", "glob-2")):
        write_state(source / "box" / name, train_log(20, seed=seed))
    for seed, form in enumerate(("zip", "gztar"), 3):
        write_state(tmp_path / form / "run", train_log(20, seed=seed))
        shutil.make_archive(source / "box" / form, form, tmp_path / form)
    names = ("one/checkpoint-20/trainer_state.json", "glob-*", "zip.zip", "gztar.tar.gz")
    result = warehouse.ingest([f"{url}/{name}" for name in names], build=False, jobs=2)
    assert result.rejects == []
    inside = ("glob-1", "glob-2", "gztar.tar.gz::run", "one", "zip.zip::run")
    assert rows("runs", "run_dir") == [f"{without_login(url)}/{name}" for name in inside]
    assert not any(sftp.PASSWORD.encode() in data for data in file_contents(warehouse).values())


@pytest.mark.slow
@pytest.mark.parametrize("store", DRIVERS)
def test_a_glob_finds_what_it_does_on_the_disk(source, serve, store, tmp_path, rows):
    url = serve(store)("box")
    for seed, name in enumerate(("a", "a/b/checkpoint-20", "c/b", "c/d/b")):
        write_state(source / "box" / name, train_log(20, seed=seed))
    for number, pattern in enumerate(("*/b", "**/b", "[a]/**", "*/*/trainer_state.json")):
        plain, remote = (Warehouse(tmp_path / f"{name}-{number}") for name in ("plain", "remote"))
        plain.ingest(f"{source}/box/{pattern}", build=False)
        remote.ingest(f"{url}/{pattern}", build=False)
        assert rows("runs", "run_name", of=remote) == rows("runs", "run_name", of=plain), pattern
    with pytest.raises(IngestError, match="the pattern matches nothing"):
        remote.ingest(f"{url}/none/*", build=False)


@pytest.mark.parametrize("store", DRIVERS)
def test_a_checkpoint_that_is_rotated_away_once_it_is_listed(
    warehouse, source, serve, store, rows, monkeypatch
):
    run, tree = source / "box/a", Url.tree
    write_state(run / "checkpoint-10", train_log(10))
    write_state(run / "checkpoint-20", train_log(20))
    shutil.copytree(NEVER_SAVED / "runs", run / "runs")
    config = write_file(run / "checkpoint-20/config.json", '{"layers": 2}')

    def list_and_rotate(*given, **options):
        listed = tree(*given, **options)
        shutil.rmtree(run / "checkpoint-10")
        shutil.rmtree(run / "runs")
        config.unlink()
        return listed

    monkeypatch.setattr(Url, "tree", list_and_rotate)
    result = warehouse.ingest(serve(store)("box"), build=False)
    assert (result.rejects, result.warnings, rows("state_files", "global_step")) == ([], [], [20])


@pytest.mark.parametrize("store", DRIVERS)
def test_a_missing_container_or_folder_is_an_error(warehouse, source, serve, store):
    write_state(source / "box/a", train_log(20))
    url = serve(store)
    with pytest.raises(IngestError) as caught:
        warehouse.ingest([url("none"), url("box") + "/none"], build=False)
    assert str(caught.value).count("no such file or folder") == 2
    assert sftp.PASSWORD not in str(caught.value)


def test_a_file_travels_to_a_worker_without_the_listing_of_its_store(source, serve):
    write_state(source / "box/a", train_log(20))
    for number in range(300):
        write_file(source / f"box/images/{number}.png", "")
    place = Url(serve("hf")("box"), None)
    file = place.tree(place.path, deep=True).file(f"{place.path}/a/trainer_state.json")
    assert len(packed := pickle.dumps(file)) < 1000
    assert pickle.loads(packed).read(2**20) == (source / "box/a/trainer_state.json").read_bytes()


class TestSftp:
    def test_one_thread_at_a_time_uses_the_session(self, warehouse, source, serve, monkeypatch):
        for run in range(3):
            write_file(source / f"box/{run}/config.json", "{}")
            for steps in (10, 20):
                write_state(source / f"box/{run}/checkpoint-{steps}", train_log(steps, seed=run))
        users = set()

        def noting(method):
            def call(*given):
                users.add(threading.current_thread())
                assert len(users) == 1  # A second thread would hang, where it should fail.
                return method(*given)

            return call

        monkeypatch.setattr(File, "read", noting(File.read))
        monkeypatch.setattr(Url, "_list", noting(Url._list))
        result = warehouse.ingest(serve("sftp")("box"), build=False)
        assert (result.files, users) == (6, {threading.current_thread()})

    def test_links_and_a_folder_that_may_not_be_listed(self, warehouse, source, serve, rows):
        blob = write_state(source / "blobs", train_log(20))
        write_state(source / "box" / sftp.PRIVATE, train_log(30))
        (source / "box/a").mkdir()
        (source / "box/a/trainer_state.json").symlink_to(blob)
        (source / "box/a/up").symlink_to("..")
        result = warehouse.ingest(url := serve("sftp")("box"), build=False)
        assert rows("runs", "run_name") == ["a"]
        assert [reject[:2] for reject in result.rejects] == [
            (f"{without_login(url)}/{sftp.PRIVATE}", "unreadable")
        ]

    def test_a_move_is_looked_into_with_the_login_of_the_source(self, warehouse, source, serve):
        write_state(source / "box/old/a", train_log(20))
        warehouse.ingest((url := serve("sftp")("box")) + "/old", build=False)
        (source / "box/old").rename(source / "box/new")
        assert warehouse.ingest(f"{url}/new", build=False).moved_runs == 1

    def test_a_session_that_has_dropped_is_not_used_for_ever(self, warehouse, source, serve):
        write_state(source / "box/a", train_log(20))
        warehouse.ingest(url := serve("sftp")("box"), build=False)
        sftp.drop_sessions()
        with pytest.raises(IngestError, match="1 stored run stays unchanged"):
            warehouse.ingest(url, build=False)
        assert warehouse.ingest(url, build=False).unchanged_runs == 1

    @pytest.mark.parametrize(
        ("password", "cause"),
        [("hunter", "Authentication failed"), *((f"hunter{c}2", "password") for c in "/?#")],
    )
    def test_a_wrong_password_is_not_printed(self, warehouse, serve, password, cause):
        url = serve("sftp")("box").replace(sftp.PASSWORD, password)
        with pytest.raises(IngestError, match=cause) as caught:
            warehouse.ingest(url, build=False)
        assert "hunter" not in str(caught.value)


@pytest.mark.slow
class TestContainers:
    OLD = f"abfs://{azure.ACCOUNT}"

    @pytest.fixture
    def url(self, serve):
        return serve("abfs")

    @pytest.fixture
    def ingest_as_released(self, warehouse, monkeypatch):
        """Version 0.1 left the container out of the paths that it stored."""

        def ingest(url):
            with monkeypatch.context() as patch:
                patch.setattr("warehouse.secrets.urls._WITH_CONTAINER", ())
                warehouse.ingest(url, build=False)

        return ingest

    def test_two_containers_are_two_places(self, warehouse, source, url, rows):
        for seed, name in enumerate(("one", "two")):
            write_state(source / name / "runs/a", train_log(20, seed=seed))
            warehouse.ingest(url(name) + "/runs", build=False)
        assert rows("state_files", "path", "is_present") == [
            (f"{url(name)}/runs/a/trainer_state.json", True) for name in ("one", "two")
        ]

    def test_a_password_after_the_container_is_not_stored(self, warehouse, source, url, rows):
        write_state(source / "one/a", train_log(20))
        warehouse.ingest(url("one:secret"), build=False)
        assert rows("runs", "run_dir") == [url("one") + "/a"]

    @pytest.mark.parametrize("ingests_first", [False, True])
    def test_what_release_0_1_stored_is_told_and_relocated(
        self, source, url, tmp_path, rows, cli, no_models, ingests_first
    ):
        released = old_warehouse("format-1", tmp_path)
        moved = pl.col(pl.String).str.replace_all("memory://format-1", f"{self.OLD}/runs")
        edit_format_1(released, lambda _, part: part.with_columns(moved))
        shutil.copytree(DATA / "format-1-sources", source / "one/runs")
        before = rows("runs", "run_id", "run_name", "run_dir", of=released)
        advice = f"`warehouse relocate {self.OLD} {url('CONTAINER')}`"
        assert advice in cli("label", "-w", released.path).err
        if ingests_first:
            [warning] = released.ingest(url("one") + "/runs").warnings
            assert "both are kept. If it moved from there, run `warehouse relocate" in warning

        released.relocate(self.OLD, url("one"))
        result = released.ingest(url("one") + "/runs")
        assert (result.new_runs, result.skipped_runs, result.warnings) == (0, 1, [])
        assert rows("runs", "run_id", "run_name", "run_dir", of=released) == [
            (run_id, name, folder.replace(self.OLD, url("one"))) for run_id, name, folder in before
        ]
        for table, count in (("state_files", 7), ("rejects", 1)):
            is_mended = stored(released, table)["path"].str.starts_with(url("one"))
            assert list(is_mended) == [True] * count
        assert released.verify().problems == ()

    @pytest.mark.parametrize("order", [["one two"], ["one", "two"]])
    def test_the_runs_of_two_containers_are_parted(
        self, warehouse, source, url, rows, ingest_as_released, no_models, order
    ):
        for seed, name in enumerate(("one", "two")):
            write_state(source / name / "runs/shared", train_log(20, seed=seed))
            write_state(source / name / "runs" / name, train_log(20, seed=seed + 2))
            ingest_as_released(url(name) + "/runs")
        ids = rows("runs", "run_name", "run_id")
        warehouse.relocate(self.OLD, url("one"))
        for names in order:
            warehouse.ingest([url(name) + "/runs" for name in names.split()], build=False)
        assert rows("runs", "run_name", "run_id") == ids
        assert rows("runs", "run_name", "run_dir") == [
            ("one", url("one") + "/runs/one"),
            ("shared", url("one") + "/runs/shared"),
            ("shared@2", url("two") + "/runs/shared"),
            ("two", url("two") + "/runs/two"),
        ]
        assert rows("state_files", "is_present") == [True] * 4

    def test_a_container_that_is_named_in_the_path_is_left_alone(
        self, warehouse, source, url, rows
    ):
        write_state(source / "runs/a", train_log(20))
        write_state(source / "one/runs/b", train_log(20, seed=1))
        warehouse.ingest(f"{self.OLD}/runs", build=False)
        warehouse.ingest(url("one") + "/runs", build=False)
        assert rows("runs", "run_dir") == [f"{self.OLD}/runs/a", url("one") + "/runs/b"]
