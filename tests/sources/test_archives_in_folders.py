import os
import shutil
import zipfile

import pytest
from helpers import KNOWN, train_log, write_file, write_state

from warehouse.sources import archive


@pytest.fixture
def pack(source, tmp_path):
    """Packs one run, `run`, as a file of this name in the source."""

    def pack(name, steps=20, seed=1):
        write_state(tmp_path / "loose/run", train_log(steps, seed=seed))
        form = "zip" if name.endswith(".zip") else "tar" if name.endswith(".tar") else "gztar"
        made = shutil.make_archive(tmp_path / "made", form, tmp_path / "loose")
        return write_file(source / name, (tmp_path / made).read_bytes())

    write_state(source / "plain", train_log(20))
    return pack


@pytest.fixture
def opened(monkeypatch):
    """The names of the archives that are opened."""
    names, read = [], archive.read_archive

    def noting(path, *more, **options):
        names.append(path.rpartition("/")[2])
        return read(path, *more, **options)

    monkeypatch.setattr(archive, "read_archive", noting)
    return names


def test_the_closing_lines_count_them_and_name_the_flag(warehouse, source, pack, cli, rows):
    pack("old/2024.tar.gz")
    pack("plain/checkpoint-10/more.zip", seed=2)
    arguments = ("ingest", source, "--no-build", "-w", warehouse.path)
    assert "Passed over 2 archives in the folders; --archives reads them." in cli(*arguments).out
    assert rows("runs", "run_name") == ["plain"]
    assert "Passed over" not in cli(*arguments, "--archives").out
    assert rows("runs", "run_name", "top_folder") == [
        ("old/2024/run", "old"),
        ("plain", "plain"),
        ("plain/checkpoint-10/more/run", "plain"),
    ]


def test_a_folder_of_archives_alone_says_what_to_do(warehouse, source, pack, cli):
    pack("old/a.tar")
    done = cli("ingest", source / "old", "-w", warehouse.path)
    assert done.code == 1
    assert "Passed over 1 archive in the folders; --archives reads it." in done.out


def test_runs_that_were_read_with_the_flag_stay_present_without_it(warehouse, source, pack, rows):
    path = pack("plain/old.tar")
    warehouse.ingest(source, archives=True, build=False)
    result = warehouse.ingest(source, build=False)
    assert (result.unchanged_runs, result.unread_archives) == (1, 0)
    pack("plain/old.tar", steps=30)
    assert warehouse.ingest(source, build=False).unread_archives == 1
    assert rows("state_files", "is_present") == [True, True]
    assert warehouse.ingest(source, archives=True, build=False).grown_runs == 1
    path.unlink()
    warehouse.ingest(source, archives=True, build=False)
    assert rows("state_files", "run_name", "is_present") == [
        ("plain", True),
        ("plain/old/run", False),
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_one_that_is_named_is_not_passed_over(warehouse, source, pack, opened, order):
    sources = [source, pack("a.zip")][::order]
    pack("b.zip", seed=2)
    assert warehouse.ingest(sources, build=False).unread_archives == 1
    assert warehouse.ingest(source, build=False).unread_archives == 1
    pack("a.zip", steps=30)
    result = warehouse.ingest(sources, archives=True, build=False)
    assert (result.files, result.new_runs, result.grown_runs) == (3, 1, 1)
    assert sorted(opened) == ["a.zip", "a.zip", "b.zip"]


def test_an_unchanged_one_is_not_opened_again_whatever_it_held(
    warehouse, source, pack, tmp_path, opened, rows
):
    whole = pack("cut.tar", seed=2).read_bytes()
    write_file(source / "cut.tar", whole.rstrip(b"\0").ljust(len(whole.rstrip(b"\0")) + 600, b"\0"))
    write_file(source / "cut.zip", pack("cut.zip", seed=3).read_bytes()[:-30])
    pack("runs.tar.gz")
    with zipfile.ZipFile(source / "dataset.zip", "w") as made:
        made.writestr("images/cat.png", "")
    first = warehouse.ingest(source, archives=True, build=False)
    assert (first.new_runs, [reject.reason for reject in first.rejects]) == (3, ["truncated"] * 2)
    assert len(opened) == 4
    for _ in range(2):
        again = warehouse.ingest(source, archives=True, build=False)
        assert (again.unchanged_runs, again.rejects, len(opened)) == (3, first.rejects, 4)
        assert warehouse.ingest(source, build=False).unread_archives == 0
    assert warehouse.verify().problems == ()
    write_file(source / "cut.tar", whole)
    pack("dataset.zip", seed=4)
    (source / "cut.zip").unlink()
    last = warehouse.ingest(source, archives=True, build=False)
    assert (last.new_runs, last.unchanged_runs, rows("rejects", "path")) == (1, 3, [])


def test_a_forgotten_run_in_one_can_be_restored(warehouse, source, pack, rows, no_models):
    pack("a.zip")
    warehouse.ingest(source, archives=True)
    warehouse.forget("a/run")
    assert warehouse.ingest(source, archives=True).skipped_runs == 1
    warehouse.ingest(source, archives=True, restore=True)
    assert rows("runs", "run_name") == ["a/run", "plain"]


def test_archives_within_archives_are_not_opened(warehouse, source, pack, opened, rows):
    inner = pack("inner.zip")
    with zipfile.ZipFile(source / "outer.zip", "w") as made:
        made.write(inner, "inner.zip")
    inner.unlink()
    result = warehouse.ingest(source, archives=True, build=False)
    assert (opened, result.unread_archives, result.new_runs) == (["outer.zip"], 0, 1)


@pytest.mark.parametrize("name", ["model_best.pth.tar", "model.tar", "model.zip", "model.bin"])
@pytest.mark.parametrize("archives", [False, True])
def test_a_torch_file_is_no_archive(warehouse, source, pack, opened, name, archives):
    saved = (KNOWN / "structure/plain-5.27.1/training_args.bin").read_bytes()
    assert saved.startswith(b"PK")
    write_file(source / "plain" / name, saved)
    write_file(source / "old" / name, b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19.")
    result = warehouse.ingest(source, archives=archives, build=False)
    assert (opened, result.unread_archives, result.rejects) == ([], 0, [])


@pytest.mark.skipif(os.name == "nt", reason="needs links, and names that are not text")
def test_one_that_cannot_be_opened_costs_only_itself(warehouse, source, pack, rows):
    pack(os.fsdecode(b"caf\xe9.tar"))
    (source / "lost.zip").symlink_to("nowhere")
    result = warehouse.ingest(source, archives=True, build=False)
    assert [reject[:2] for reject in result.rejects] == [(str(source / "lost.zip"), "unreadable")]
    assert result.new_runs == 2


@pytest.mark.slow
def test_watch_reads_them_and_takes_their_old_runs_for_no_news(warehouse, source, pack, cli, rows):
    pack("old.zip")
    events = []
    warehouse.watch(source, once=True)
    warehouse.watch(source, once=True, archives=True, on_event=events.append)
    assert (events, rows("runs", "run_name")) == ([], ["old/run", "plain"])
    pack("new.zip", seed=2)
    assert '"new/run"' in cli("watch", source, "--once", "--archives", "-w", warehouse.path).out
