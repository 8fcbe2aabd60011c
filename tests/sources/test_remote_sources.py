import random
import re
import shutil
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fsspec
import pytest
from helpers import KNOWN, PUBLIC, needs_public, state_text, stored, train_log, write_state

from warehouse import Warehouse
from warehouse.ingest.result import IngestError
from warehouse.ingest.workers import scheduling
from warehouse.sources.files import File, first_line


@pytest.fixture
def tells_sizes():
    return True


@pytest.fixture
def outage():
    """Once it is set, the web server answers every request with an error."""
    return threading.Event()


@pytest.fixture
def web(source, tells_sizes, outage):
    """The source folder's URL."""
    pytest.importorskip("aiohttp")

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def send_head(self):
            return self.send_error(503) if outage.is_set() else super().send_head()

        def send_header(self, keyword, value):
            if tells_sizes or keyword != "Content-Length":
                super().send_header(keyword, value)

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), partial(Quiet, directory=source)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def s3():
    """Gives a function that stores bytes under s3://bucket/."""
    pytest.importorskip("s3fs")
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    from moto.s3.models import s3_backends

    server.start()
    settings = {
        "AWS_ACCESS_KEY_ID": "fake",
        "AWS_SECRET_ACCESS_KEY": "fake",
        "AWS_DEFAULT_REGION": "eu-west-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in settings.items():
            patch.setenv(name, value)
        fsspec.get_filesystem_class("s3").clear_instance_cache()
        fsspec.filesystem("s3").mkdir("bucket", region_name="eu-west-1")
        backend = s3_backends["123456789012"]["aws"]
        yield lambda key, data: backend.put_object("bucket", key, data)
    server.stop()


def test_a_folder_on_a_web_server(warehouse, source, web, tmp_path, rows, content, reads):
    shutil.copytree(KNOWN / "structure/plain-5.27.1", source / "runs/plain")
    plain = Warehouse(tmp_path / "plain")
    plain.ingest(source, build=False)
    warehouse.ingest(f"{web}/runs/", build=False)
    assert content(warehouse, ("evals", "params")) == content(plain, ("evals", "params"))
    columns = ("run_name", "global_step", "checkpoint_bytes")
    assert [row[1:] for row in rows("state_files", *columns)] == [
        row[1:] for row in rows("state_files", *columns, of=plain)
    ]
    reads.clear()
    assert (warehouse.ingest(f"{web}/runs", build=False).unchanged_runs, reads) == (1, [])


@pytest.mark.parametrize("name", ["a/trainer_state.json", "runs.tar.gz", "runs.zip"])
def test_a_file_at_a_signed_url_is_stored_without_the_secret(warehouse, source, web, rows, name):
    write_state(source / "a", train_log(20))
    for kind in ("gztar", "zip"):
        shutil.make_archive(source / "runs", kind, source, "a")
    url = web.replace("://", "://me:secret@")
    assert warehouse.ingest(f"{url}/{name}?signature=secret", build=False).new_runs == 1
    inner = "" if name.startswith("a") else "::a/trainer_state.json"
    assert rows("state_files", "run_name", "path") == [("a", f"{web}/{name}{inner}")]


@pytest.mark.parametrize("tells_sizes", [False])
@pytest.mark.parametrize("name", ["a/trainer_state.json", "a/"])
def test_a_long_state_from_a_server_that_tells_no_size(warehouse, source, web, rows, name):
    write_state(source / "a", train_log(300_000))
    assert warehouse.ingest(f"{web}/{name}", build=False).rejects == []
    assert rows("runs", "log_entries") == [30_000]


@pytest.mark.parametrize("tells_sizes", [False, True])
@pytest.mark.parametrize("form", ["zip", "gztar"])
def test_an_archive_from_a_server_that_sends_no_parts(warehouse, source, web, rows, form):
    write_state(source / "all/a", train_log(20))
    (source / "all/a/model.safetensors").write_bytes(random.Random(0).randbytes(6 * 2**20))
    archive = Path(shutil.make_archive(source / "runs", form, source / "all"))
    assert warehouse.ingest(f"{web}/{archive.name}", build=False).rejects == []
    assert rows("runs", "run_name") == ["a"]


@pytest.mark.parametrize("tells_sizes", [False, True])
def test_a_download_stops_at_its_limit(warehouse, source, web, rows, monkeypatch):
    monkeypatch.setattr("warehouse.sources.archive_limits.MAX_DOWNLOAD_BYTES", 100)
    write_state(source / "a", train_log(20))
    shutil.make_archive(source / "runs", "zip", source, "a")
    result = warehouse.ingest([f"{web}/runs.zip", source / "a"], build=False)
    assert [reject[:2] for reject in result.rejects] == [(f"{web}/runs.zip", "too_large")]
    assert rows("runs", "run_name") == ["a"]


def test_a_missing_url_is_an_error_without_the_secret(warehouse, web):
    with pytest.raises(IngestError, match="Cannot read") as caught:
        warehouse.ingest(f"{web}/trainer_state.json?signature=secret", build=False)
    assert "secret" not in str(caught.value)


def test_a_drivers_error_is_told_without_the_secret():
    error = OSError("403 at https://me:secret@host/a?signature=secret or ftp://me:secret@host/b")
    assert first_line(error) == "403 at https://***@host/a?*** or ftp://***@host/b"


def test_a_missing_driver_names_its_package(warehouse, python):
    code = """
import sys
from warehouse.cli import main
sys.modules.update(dict.fromkeys(["s3fs", "gcsfs", "huggingface_hub"]))
main(["ingest", "s3://bucket/a", "gs://bucket/a", "hf://user/a", "-w", sys.argv[1]])
"""
    _, told = python(code, warehouse.path).communicate()
    assert re.findall(r"pip install (\w+)", told) == ["s3fs", "gcsfs", "huggingface_hub"]


def test_s3_past_one_page_of_keys(warehouse, s3, rows, reads):
    for shard in range(1100):
        s3(f"many/a/checkpoint-20/shard-{shard}.bin", b"x")
    state = state_text(train_log(20)).encode()
    s3("many/a/checkpoint-20/trainer_state.json", state)
    s3("many/z [1] é/", b"")
    s3("many/z [1] é/trainer_state.json", state)
    s3("many/z [1] é/config.json", b'{"layers": 2}')
    s3("many/empty/trainer_state.json", b"")
    s3("many-more/trainer_state.json", state)
    warehouse.ingest("s3://bucket/many", build=False)
    assert rows("state_files", "run_name", "checkpoint_bytes") == [
        ("a", 1100 + len(state)),
        ("z [1] é", None),
    ]
    assert rows("params", "name") == ["layers"]
    assert rows("rejects", "path", "reason") == [
        ("s3://bucket/many/empty/trainer_state.json", "empty")
    ]
    reads.clear()
    s3("many/z [1] é/trainer_state.json", state_text(train_log(30)).encode())
    result = warehouse.ingest("s3://bucket/many/", build=False)
    assert (result.grown_runs, result.unchanged_runs) == (1, 1)
    assert reads == ["s3://bucket/many/z [1] é/trainer_state.json"]


@pytest.mark.slow
def test_s3_files_globs_and_archives_in_worker_processes(warehouse, source, s3, rows, monkeypatch):
    monkeypatch.setattr(scheduling, "BATCH_BYTES", 1)
    state = write_state(source / "packed", train_log(20))
    for key in ("one/checkpoint-20", "glob-1", "glob-2"):
        s3(f"kinds/{key}/trainer_state.json", state.read_bytes())
    with open(shutil.make_archive(source / "runs", "zip", source, "packed"), "rb") as packed:
        s3("kinds/runs.zip", packed.read())
    names = ("one/checkpoint-20/trainer_state.json", "glob-*", "runs.zip")
    warehouse.ingest([f"s3://bucket/kinds/{name}" for name in names], build=False, jobs=2)
    assert rows("runs", "run_name") == ["glob-1", "glob-2", "one", "packed"]


def test_a_folders_checkpoints_are_fetched_together(warehouse, s3, monkeypatch):
    for steps in range(10, 90, 10):
        state = state_text(train_log(steps)).encode()
        s3(f"together/checkpoint-{steps}/trainer_state.json", state)
    all_started, read = threading.Barrier(8, timeout=60), File.read
    monkeypatch.setattr(File, "read", lambda *given: (all_started.wait(), read(*given))[1])
    assert warehouse.ingest("s3://bucket/together", build=False).files == 8


@pytest.mark.parametrize("url", ["s3://no-such-bucket/runs", "s3://bucket/no-such-folder"])
def test_a_missing_bucket_or_prefix_is_an_error(warehouse, s3, url):
    with pytest.raises(IngestError, match=f"Cannot read {url}"):
        warehouse.ingest(url, build=False)


def test_a_listing_that_fails_changes_nothing(warehouse, s3, rows, monkeypatch):
    s3("refused/a/trainer_state.json", state_text(train_log(20)).encode())
    warehouse.ingest("s3://bucket/refused", build=False)
    driver = fsspec.get_filesystem_class("s3")
    call = driver._iterdir

    def refuse_deep_listings(self, *arguments, delimiter="/", **options):
        if not delimiter:
            raise PermissionError("Access Denied")
        return call(self, *arguments, delimiter=delimiter, **options)

    monkeypatch.setattr(driver, "_iterdir", refuse_deep_listings)
    with pytest.raises(IngestError, match="Access Denied"):
        warehouse.ingest("s3://bucket/refused", build=False)
    assert rows("state_files", "is_present") == [True]


@pytest.mark.parametrize("pattern", ["*", "*/*/trainer_state.json"])
def test_a_glob_keeps_the_runs_of_a_prefix_that_is_refused(
    warehouse, s3, rows, monkeypatch, pattern
):
    for seed, name in enumerate(("shut", "wide")):
        s3(f"partly/{name}/a/trainer_state.json", state_text(train_log(20, seed=seed)).encode())
    warehouse.ingest(url := f"s3://bucket/partly/{pattern}", build=False)
    driver = fsspec.get_filesystem_class("s3")
    call = driver._iterdir

    def refuse(self, *arguments, prefix="", **options):
        if prefix.startswith("partly/shut"):
            raise PermissionError("Access Denied")
        return call(self, *arguments, prefix=prefix, **options)

    monkeypatch.setattr(driver, "_iterdir", refuse)
    assert warehouse.ingest(url, build=False).unchanged_runs == 1
    assert rows("rejects", "path") == ["s3://bucket/partly/shut"]
    assert rows("state_files", "is_present") == [True, True]


def test_an_upload_and_a_download_are_moves(warehouse, source, s3, rows):
    state = write_state(source / "a", train_log(20)).read_bytes()
    warehouse.ingest(source, build=False)
    [run_id] = rows("runs", "run_id")
    s3("uploaded/a/trainer_state.json", state)
    shutil.rmtree(source)
    assert warehouse.ingest("s3://bucket/uploaded", build=False).moved_runs == 1
    assert rows("runs", "run_id", "run_dir") == [(run_id, "s3://bucket/uploaded/a")]
    fsspec.filesystem("s3").rm_file("bucket/uploaded/a/trainer_state.json")
    write_state(source / "back", train_log(30))
    assert warehouse.ingest(source, build=False).moved_runs == 1
    assert rows("runs", "run_id", "run_dir") == [(run_id, str(source / "back"))]


def test_a_server_that_does_not_answer_moves_nothing(
    warehouse, source, web, tmp_path, rows, outage
):
    write_state(source / "runs/a", train_log(20))
    warehouse.ingest(f"{web}/runs/", build=False)
    outage.set()
    with pytest.raises(IngestError, match="1 stored run stays unchanged"):
        warehouse.ingest(f"{web}/runs/", build=False)
    [warning] = warehouse.ingest(write_state(tmp_path / "a", train_log(20)), build=False).warnings
    assert f"warehouse relocate {web}/runs/a {tmp_path}/a" in warning
    assert rows("state_files", "is_present") == [True, True]


@pytest.mark.slow
@needs_public
@pytest.mark.parametrize("form", ["folder", "tar.gz", "zip", "s3"])
def test_the_public_archive_gives_its_counts(warehouse, tmp_path, request, form):
    given = PUBLIC
    if form == "s3":
        put, given = request.getfixturevalue("s3"), "s3://bucket/public"
        for file in (file for file in PUBLIC.rglob("*") if file.is_file()):
            put(f"public/{file.relative_to(PUBLIC)}", file.read_bytes())
    elif form == "zip":
        given = shutil.make_archive(tmp_path / "public", form, PUBLIC)
    elif form == "tar.gz":
        with tarfile.open(given := tmp_path / "public.tar.gz", "w:gz", compresslevel=1) as packed:
            packed.add(PUBLIC, ".")
    warehouse.ingest(given, build=False, jobs=1)
    counts = {"runs": 297, "train_logs": 76_796, "train_metrics": 185_499, "evals": 23_155}
    assert {table: stored(warehouse, table).height for table in counts} == counts
    assert stored(warehouse, "state_files")["path"].n_unique() == 877
    assert list(stored(warehouse, "rejects")["reason"]) == ["lfs_pointer"] * 17
