"""A folder that cannot be listed is reported, its runs stay as they are, and the others load."""

import ctypes
import shutil
import sys
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest
from helpers import ROOT, stored, train_log, write_file, write_state
from servers import sftp, web

from warehouse.ingest.result import IngestError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the permissions are Linux's")

NO_ACCESS, LIST_ONLY, ENTER_ONLY = 0o000, 0o444, 0o111
NEVER_SAVED = ROOT / "tests/data/trainer-logs/never-saved/out"
#: Each of these, after the source folder, names both runs.
WAYS = ["", "/*", "/*/*", "/*/a", "/**", "/**/trainer_state.json", "/*/*/check*/trainer_state.json"]


@contextmanager
def mode_of(folder, mode):
    """Even root obeys the mode, since this thread lays down the rights to override it."""
    libc, header = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(0x20080522, 0)
    rights, dac_override_and_read_search = (ctypes.c_uint32 * 6)(), 0b110
    assert libc.capget(header, rights) == 0
    effective, rights[0] = rights[0], rights[0] & ~dac_override_and_read_search
    folder.chmod(mode)
    assert libc.capset(header, rights) == 0
    try:
        yield
    finally:
        rights[0] = effective
        libc.capset(header, rights)
        folder.chmod(0o755)


@pytest.fixture
def refusals():
    """For a folder's path, how the web server answers for it and all in it."""
    return {}


@pytest.fixture
def url(source, refusals):
    class Refusing(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def send_head(self):
            for folder, refusal in refusals.items():
                if refusal == "list only" and self.path.rstrip("/") == folder:
                    continue
                if f"{self.path}/".startswith(f"{folder}/"):
                    status = 403 if refusal == "list only" else refusal
                    return None if refusal == "hang up" else self.send_error(status)
            return super().send_head()

    with web.serving(partial(Refusing, directory=source.parent)) as address:
        yield f"{address}/{source.name}"


@pytest.fixture
def check_closing(warehouse, source, rows):
    """Ingests a source before, while and after its folder `shut` is closed."""
    write_state(source / "shut/a/checkpoint-20", train_log(20))
    write_state(source / "wide/a/checkpoint-20", train_log(20, seed=1))

    def rows_of_shut():
        tables = (stored(warehouse, name) for name in ("runs", "state_files", "saved_models"))
        return [row for table in tables for row in table.rows() if "/shut/" in str(row)]

    def check(top, way, closing, shown_top=None):
        if way != "/**":  # That pattern would name the weights as a state.
            write_file(source / "shut/a/checkpoint-20/model.safetensors", "weights")
        warehouse.ingest(f"{top}{way}", build=False)
        assert len(before := rows_of_shut()) == 3
        write_state(source / "wide/a/checkpoint-30", train_log(30, seed=1))
        # If the closed run were taken for gone, it would seem to have moved to this copy.
        write_state(source / "with-copy/a/checkpoint-20", train_log(20))
        with closing():
            result = warehouse.ingest(f"{top}{way}", build=False)
            again = warehouse.ingest(f"{top}{way}", build=False)
        reject = (f"{shown_top or top}/shut", "unreadable")
        assert [found[:2] for found in result.rejects + again.rejects] == [reject, reject]
        assert rows("rejects", "path", "reason") == [reject]
        assert (result.grown_runs, result.new_runs, result.moved_runs) == (1, 1, 0)
        assert rows_of_shut() == before
        assert warehouse.ingest(f"{top}{way}", build=False).unchanged_runs == 3
        assert (rows("rejects", "path"), rows_of_shut()) == ([], before)

    return check


@pytest.mark.parametrize("mode", [NO_ACCESS, LIST_ONLY])
@pytest.mark.parametrize("way", WAYS)
def test_on_the_disk(source, check_closing, way, mode):
    check_closing(source, way, partial(mode_of, source / "shut", mode))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("way", "refusal"),
    [
        *((way, 403) for way in WAYS),
        *((way, how) for way in ("", "/*") for how in (401, 404, 500, "hang up", "list only")),
    ],
)
def test_on_a_web_server(url, refusals, check_closing, way, refusal):
    @contextmanager
    def closing():
        refusals["/source/shut"] = refusal
        yield
        refusals.clear()

    check_closing(url, way, closing)


@pytest.mark.parametrize("way", ["/*", "/*/a", "/**/trainer_state.json"])
def test_over_sftp(source, check_closing, monkeypatch, way):
    @contextmanager
    def closing():
        with monkeypatch.context() as patch:
            patch.setattr(sftp, "PRIVATE", "shut")
            yield

    # The pattern begins at the top of the server's file system.
    with sftp.started(source, monkeypatch) as address:
        top = address.removesuffix("/{}")
        check_closing(top, way, closing, top.replace(f"me:{sftp.PASSWORD}@", ""))


@pytest.mark.parametrize("way", ["", "/*", "/*/*", "/**/trainer_state.json"])
@pytest.mark.parametrize("mode", [NO_ACCESS, LIST_ONLY])
def test_a_closed_checkpoint_is_not_gone_but_a_deleted_one_is(warehouse, source, rows, way, mode):
    for steps in (10, 20, 30):
        write_state(source / f"a/checkpoint-{steps}", train_log(steps))
    warehouse.ingest(f"{source}{way}", build=False)
    shutil.rmtree(source / "a/checkpoint-10")
    with mode_of(closed := source / "a/checkpoint-20", mode):
        warehouse.ingest(f"{source}{way}", build=False)
    assert rows("state_files", "global_step", "is_present") == [(10, False), (20, True), (30, True)]
    assert rows("rejects", "path") == [str(closed)]
    shutil.rmtree(closed)
    warehouse.ingest(f"{source}{way}", build=False)
    assert (rows("rejects", "path"), rows("state_files", "is_present")) == (
        [],
        [False, False, True],
    )


@pytest.mark.parametrize("way", ["/**/events.*", "/*/runs/*"])
def test_event_files_in_a_closed_folder_are_not_gone(warehouse, source, rows, way):
    shutil.copytree(NEVER_SAVED / "runs", source / "a/runs")
    warehouse.ingest(f"{source}{way}", build=False)
    with mode_of(source / "a/runs", NO_ACCESS), pytest.raises(IngestError, match="No source holds"):
        warehouse.ingest(f"{source}{way}", build=False)
    assert (rows("log_files", "is_present"), rows("rejects", "path")) == (
        [True],
        [str(source / "a/runs")],
    )
    warehouse.ingest(f"{source}{way}", build=False)
    assert rows("rejects", "path") == []


@pytest.mark.parametrize("way", ["/*/*/*.json", "/**/*.json"])
def test_the_reject_of_a_folder_behind_a_link_ends_too(warehouse, source, tmp_path, rows, way):
    write_state(source / "here/a", train_log(20))
    write_state(tmp_path / "scratch/a", train_log(20, seed=1))
    (source / "linked").symlink_to(tmp_path / "scratch")
    with mode_of(tmp_path / "scratch/a", NO_ACCESS):
        warehouse.ingest(f"{source}{way}", build=False)
    assert rows("rejects", "path") == [str(source / "linked/a")]
    assert warehouse.ingest(f"{source}{way}", build=False).new_runs == 1
    assert rows("rejects", "path") == []


def test_a_glob_keeps_the_model_in_a_folder_that_it_only_passes_through(warehouse, source, rows):
    write_state(source / "a/checkpoint-20", train_log(20))
    write_file(source / "a/model.safetensors", "weights")
    warehouse.ingest(source, build=False)
    warehouse.ingest(f"{source}/*/checkpoint-*/trainer_state.json", build=False)
    assert rows("saved_models", "path") == [str(source / "a"), str(source / "a/checkpoint-20")]


def test_a_plain_name_is_found_in_a_folder_that_may_only_be_entered(warehouse, source):
    write_state(source / "home/runs", train_log(20))
    with mode_of(source / "home", ENTER_ONLY):
        result = warehouse.ingest(f"{source}/*/runs", build=False)
    assert (result.new_runs, result.rejects) == (1, [])


def test_a_closed_folder_that_the_pattern_does_not_lead_into_is_not_reported(
    warehouse, source, url, refusals
):
    write_state(source / "run-1", train_log(20))
    (source / "other").mkdir()
    refusals["/source/other"] = 403
    with mode_of(source / "other", NO_ACCESS):
        result = warehouse.ingest([f"{top}/run-*/*.json" for top in (source, url)], build=False)
    assert (result.files, result.rejects) == (2, [])


def test_a_glob_whose_own_folder_is_closed_fails_and_changes_nothing(warehouse, source, rows):
    write_state(source / "a", train_log(20))
    warehouse.ingest(f"{source}/*", build=False)
    with mode_of(source, ENTER_ONLY), pytest.raises(IngestError, match="Permission denied"):
        warehouse.ingest(f"{source}/*", build=False)
    assert rows("state_files", "is_present") == [True]


def test_a_match_that_cannot_be_read_costs_no_other(warehouse, source, url, refusals, rows):
    for seed, name in enumerate("ab"):
        write_state(source / name, train_log(20, seed=seed))
        (source / name / "config.json").write_text("{}")  # The folder serves some file.
    warehouse.ingest(pattern := f"{url}/*/trainer_state.json", build=False)
    write_state(source / "b", train_log(30, seed=1))
    refusals["/source/a/trainer_state.json"] = 403
    assert warehouse.ingest(pattern, build=False).grown_runs == 1
    assert rows("rejects", "path") == [f"{url}/a/trainer_state.json"]
    assert rows("state_files", "run_name", "global_step", "is_present")[0] == ("a", 20, True)
    refusals.clear()
    warehouse.ingest(pattern, build=False)
    assert rows("rejects", "path") == []


def test_a_closed_folder_hides_no_move_on_the_same_server(warehouse, source, url, refusals):
    for seed, name in enumerate(("a-shut", "b-old")):
        write_state(source / name, train_log(20, seed=seed))
    warehouse.ingest(url, build=False)
    shutil.copytree(source / "a-shut", source / "new/a")
    (source / "b-old").rename(source / "new/b")
    refusals["/source/a-shut"] = 403
    result = warehouse.ingest(f"{url}/new", build=False)
    assert (result.moved_runs, result.new_runs) == (1, 1)


def test_the_login_is_not_in_the_reject(warehouse, source, url, refusals):
    write_state(source / "shut", train_log(20))
    write_state(source / "wide", train_log(20, seed=1))
    refusals["/source/shut"] = 403
    [reject] = warehouse.ingest(url.replace("://", "://me:hunter2@"), build=False).rejects
    assert "403" in reject.detail
    assert "hunter2" not in str(reject)
