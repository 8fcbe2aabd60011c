import gzip
import io
import os
import re
import sys

import pytest
from helpers import state_text, train_log, write_file, write_state

from warehouse import Warehouse
from warehouse.errors import WarehouseError
from warehouse.ingest.result import IngestError

STATE = state_text(train_log(20))
ODD_NAMES = [
    "a b",
    'it\'s "x"',
    "lr[1e-4]",
    "a*b?",
    "größe 模型",
    "k=v#1%20",
    "a\\b",
    "a::",
    "{a,b}",
]


def test_which_files_in_a_folder_are_states(warehouse, source, rows):
    taken = [
        "a/trainer_state (1).json",
        "b/old_TRAINER_STATE.TXT",
        "c/trainer_state.md",
        "d/history.json",
        "e/.hidden/trainer_state.json",
    ]
    passed_over = ["a/history.json", "a/._trainer_state.json", ".git/trainer_state.json", "f/x.md"]
    for name in taken + passed_over:
        write_file(source / name, STATE)
    write_file(source / "d/config.json", "{}")
    write_file(source / "g/late.json", " " * 5000 + STATE)
    write_file(source / "h/trainer_state.json.gz", gzip.compress(STATE.encode()))
    assert warehouse.ingest(source, build=False).rejects == []
    assert rows("state_files", "path") == [
        str(source / name) for name in (*taken, "h/trainer_state.json.gz")
    ]


def test_a_named_file_is_always_tried_and_stays_a_state(warehouse, source, rows):
    file = write_file(source / "a/log.out", STATE)
    warehouse.ingest(file, build=False)
    write_file(file, state_text(train_log(30)))
    assert warehouse.ingest(source, build=False).grown_runs == 1
    assert rows("state_files", "run_name", "is_present") == [("log.out", True)]


def test_links_to_files_are_followed_and_links_to_folders_are_not(warehouse, source, rows):
    blob = write_file(source / "blobs/3fa9", STATE)
    (source / "snapshot").mkdir()
    (source / "snapshot/trainer_state.json").symlink_to(blob)
    (source / "snapshot/loop").symlink_to(source)
    (source / "best").symlink_to(source / "snapshot")
    os.mkfifo(source / "snapshot/trainer_state.txt")
    warehouse.ingest(source, source / "best", source / "best/trainer_state.json", build=False)
    assert rows("state_files", "path") == [str(source / "snapshot/trainer_state.json")]


def test_odd_source_paths(warehouse, source, rows):
    folders = [source / name for name in (*ODD_NAMES, "new\nline", os.fsdecode(b"latin-\xe9"))]
    for folder in folders:
        write_state(folder / "checkpoint-20", train_log(20))
    assert warehouse.ingest(folders, build=False).new_runs == len(folders)
    for folder in folders:
        write_state(folder, train_log(30))
    assert warehouse.ingest(source, build=False).grown_runs == len(folders)
    assert rows("runs", "run_name") == sorted([*ODD_NAMES, "new\nline", "latin-\\xe9"])
    assert rows("train_logs", "step") == sorted([10, 20, 30] * len(folders))


@pytest.mark.slow
def test_an_odd_warehouse_path(source, tmp_path):
    warehouse = Warehouse(tmp_path.joinpath(*(re.sub(r"[?\\]", "", name) for name in ODD_NAMES)))
    for steps in (20, 30):
        write_state(source / "a", train_log(steps))
        warehouse.ingest(source, build=False)
    assert list(warehouse.sql("select step from train_logs order by 1")["step"]) == [10, 20, 30]


@pytest.mark.parametrize("name", ["a?b", "a\\b", os.fsdecode(b"latin-\xe9")], ids=range(3))
def test_a_warehouse_path_that_duckdb_cannot_open_is_refused(source, tmp_path, name):
    with pytest.raises(WarehouseError, match="DuckDB cannot open"):
        Warehouse(tmp_path / name).ingest(source)


def test_a_warehouse_inside_its_source_is_not_ingested(source):
    write_state(source / "a", train_log(20))
    warehouse = Warehouse(source / "runs.warehouse")
    manifests = set()
    for _ in range(2):
        warehouse.ingest(source, source / "*", build=False)
        manifests.add((warehouse.path / "manifest.json").read_text())
    assert len(manifests) == 1


@pytest.mark.parametrize("pattern", ["exp-*", "exp-?/*/trainer_state.json", "**/checkpoint-*"])
def test_a_glob_takes_its_matches_and_notices_those_that_go(warehouse, source, rows, pattern):
    root = source / "[odd]"
    files = [write_state(root / f"exp-{n}/checkpoint-20", train_log(20)) for n in (1, 2)]
    write_state(root / "other", train_log(20))
    warehouse.ingest(root / pattern, build=False)
    assert rows("runs", "run_name") == ["exp-1", "exp-2"]
    files[0].unlink()
    files[0].parent.rmdir()
    warehouse.ingest(root / pattern, build=False)
    assert rows("state_files", "run_name", "is_present") == [("exp-1", False), ("exp-2", True)]


def test_a_file_url_is_its_path(warehouse, source):
    write_state(source / "a b", train_log(20))
    result = warehouse.ingest(
        source, (source / "a b").as_uri(), f"file://{source}/a b", build=False
    )
    assert (result.files, result.new_runs) == (1, 1)


def test_standard_input(warehouse, monkeypatch, rows):
    for log in (train_log(20), train_log(30), train_log(10, seed=1)):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(state_text(log).encode())))
        warehouse.ingest("-", "-", build=False)
    assert rows("runs", "run_name", "run_dir", "global_step", "last_modified_at") == [
        ("stdin", "stdin:", 30, None),
        ("stdin@2", "stdin:", 10, None),
    ]


def test_two_pipes_are_two_files(warehouse):
    ends = []
    for seed in (1, 2):
        reading, writing = os.pipe()
        with open(writing, "w") as pipe:
            pipe.write(state_text(train_log(20, seed=seed)))
        ends.append(reading)
    result = warehouse.ingest([f"/dev/fd/{end}" for end in ends], build=False)
    for end in ends:
        os.close(end)
    assert result.new_runs == 2


@pytest.mark.parametrize("missing", ["{}/typo", "{}/typo-*", "", "nosuchscheme://runs"])
def test_a_missing_source_fails_after_the_others_are_stored(warehouse, source, rows, missing):
    write_state(source / "a", train_log(20))
    with pytest.raises(IngestError, match="Cannot read"):
        warehouse.ingest(missing.format(source), source, build=False)
    assert rows("runs", "run_name") == ["a"]


def test_what_cannot_be_listed_is_never_taken_for_empty(warehouse, source, rows, monkeypatch):
    for name in ("locked/a", "open"):
        write_state(source / name, train_log(20))
    warehouse.ingest(source, build=False)
    scandir = os.scandir

    def refuse(path):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refuse)
        with pytest.raises(IngestError, match="locked: Permission denied"):
            warehouse.ingest(source / "locked", build=False)
        warehouse.ingest(source, build=False)
    assert rows("rejects", "path", "reason") == [(str(source / "locked"), "unreadable")]
    assert rows("state_files", "is_present") == [True, True]
    warehouse.ingest(source, build=False)
    assert rows("rejects", "path") == []
