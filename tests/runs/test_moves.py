"""A run keeps its id, name, labels and forgotten state wherever its files go."""

import os
import shutil

import pytest
from helpers import KNOWN, all_rows, stored, train_log, write_file, write_state

from warehouse import IngestError, Warehouse, WarehouseError


def train(folder, steps=30, seed=0):
    for step in range(10, steps + 1, 10):
        write_state(folder / f"checkpoint-{step}", train_log(step, seed=seed))
    write_file(folder / "config.json", f'{{"seed": {seed}}}')


def pack(folder, archive):
    shutil.make_archive(str(archive).removesuffix(".tar.gz"), "gztar", folder)
    shutil.rmtree(folder)
    return archive


@pytest.fixture
def places(warehouse, rows, tmp_path):
    """Each run's name and folder."""
    return lambda: [
        (name, os.path.relpath(run_dir, tmp_path))
        for name, run_dir in rows("runs", "run_name", "run_dir")
    ]


@pytest.mark.slow
def test_a_labelled_archive_that_is_moved_packed_and_moved_again_stays_the_same(
    warehouse, tmp_path
):
    first = shutil.copytree(KNOWN / "structure", tmp_path / "first")
    shutil.copytree(first / "plain-5.27.1", first / "a-copy")
    write_file(first / "broken/trainer_state.json", "{")
    warehouse.ingest(first, build=False)
    warehouse.label("*", set={"team": "speech"})
    warehouse.forget("early-stopped-5.27.1")

    def answers():
        questions = (
            "select run_id, run_name, duplicate_of from run_summary",
            "select run_id, first_ingested_at, top_folder from runs",
            "select run_id, step, advice, bytes from checkpoints",
            "from labels",
            "from params",
            "from train_logs",
            "select reason from rejects",
        )
        return [warehouse.sql(f"{question} order by all").rows() for question in questions]

    before = answers()
    assert any(advice == "reclaimable" for _, _, advice, _ in before[2])
    warehouse.ingest(second := first.rename(tmp_path / "second"), build=False)
    warehouse.ingest(packed := pack(second, tmp_path / "third.tar.gz"), build=False)
    result = warehouse.ingest(last := packed.rename(tmp_path / "fourth.tgz"))
    assert (result.new_runs, result.moved_runs, result.skipped_runs) == (0, len(before[0]), 1)
    assert answers() == before
    assert warehouse.sql("select path from checkpoints")["path"].str.starts_with(f"{last}::").all()

    again = warehouse.ingest(last)
    assert (again.unchanged_runs, again.skipped_runs) == (len(before[0]), 1)


@pytest.mark.usefixtures("no_models")
class TestRecognising:
    @pytest.fixture(autouse=True)
    def one_run(self, warehouse, source, no_models):
        train(source / "a")
        warehouse.ingest(source)
        warehouse.label("a", set={"team": "speech"})

    def test_a_run_that_was_renamed_and_went_on(self, warehouse, source, rows, places):
        [run_id] = rows("runs", "run_id")
        (source / "a").rename(source / "b")
        shutil.rmtree(source / "b/checkpoint-10")
        write_state(source / "b/checkpoint-40", train_log(40))
        assert warehouse.ingest(source / "b").moved_runs == 1
        assert places() == [("a", "source/b")]
        assert rows("train_logs", "run_id", "step") == [(run_id, s) for s in (10, 20, 30, 40)]
        assert rows("state_files", "checkpoint_dir", "is_present") == [
            (str(source / f"b/checkpoint-{step}"), step > 10) for step in (10, 20, 30, 40)
        ]
        assert rows("labels", "run_id") == rows("params", "run_id") == [run_id]

    def test_a_run_that_moves_with_less_than_it_once_had(self, warehouse, source, rows, places):
        shutil.rmtree(source / "a/checkpoint-30")
        warehouse.ingest(source)
        warehouse.ingest((source / "a").rename(source / "b"))
        assert (places(), rows("runs", "global_step")) == ([("a", "source/b")], [30])

    def test_a_run_that_loses_its_last_checkpoint_on_the_way(self, warehouse, source, rows, places):
        shutil.rmtree(source / "a/checkpoint-30")
        warehouse.ingest((source / "a").rename(source / "b"))
        assert (places(), rows("runs", "global_step")) == ([("a", "source/b")], [30])

    def test_an_earlier_checkpoint_elsewhere_is_no_move(self, warehouse, source, places):
        shutil.rmtree(source / "a")
        warehouse.ingest(write_state(source / "b", train_log(10)))
        assert places() == [("a", "source/a"), ("b", "source/b")]

    def test_a_folder_that_is_put_aside_for_a_new_training(self, warehouse, source, places):
        (source / "a").rename(source / "a-old")
        train(source / "a", seed=1)
        warehouse.ingest(source)
        assert places() == [("a", "source/a-old"), ("a@2", "source/a")]

    def test_a_link_left_at_the_old_path(self, warehouse, source, tmp_path, places):
        source.symlink_to(source.rename(tmp_path / "elsewhere"))
        warehouse.ingest(source)
        assert places() == [("a", "elsewhere/a")]

    def test_files_moved_out_of_a_folder_that_stays(self, warehouse, source, tmp_path, places):
        shutil.copytree(source / "a", tmp_path / "b")
        for state in source.rglob("trainer_state.json"):
            state.unlink()
        warehouse.ingest(tmp_path / "b")
        assert places() == [("a", "b")]

    def test_there_and_back_and_a_copy_where_it_began(self, warehouse, source, rows, places):
        [run_id] = rows("runs", "run_id")
        for old, new in ("ab", "ba", "ab"):
            warehouse.ingest((source / old).rename(source / new))
            assert rows("runs", "run_id") == [run_id]
        warehouse.ingest(shutil.copytree(source / "b", source / "a"))
        assert places() == [("a", "source/b"), ("source/a", "source/a")]
        assert len(set(rows("train_logs", "run_id", "step"))) == 6

    @pytest.mark.parametrize("then", ["copy", "source"])
    def test_a_copy_becomes_the_run_once_the_original_is_gone(
        self, warehouse, source, tmp_path, rows, places, then
    ):
        warehouse.ingest(shutil.copytree(source / "a", tmp_path / "copy"))
        warehouse.label("copy", set={"note": "backed up"})
        train(source / "other", seed=1)
        shutil.rmtree(source / "a")
        assert warehouse.ingest(tmp_path / then).moved_runs == 1
        assert places()[0] == ("a", "copy")
        assert rows("labels", "run_name", "name") == [("a", "note"), ("a", "team")]

    def test_a_copy_with_other_labels_waits_for_relocate(self, warehouse, source, rows, places):
        warehouse.ingest(shutil.copytree(source / "a", source / "b"))
        warehouse.label("b", set={"team": "vision"})
        shutil.rmtree(source / "a")
        [warning] = warehouse.ingest(source).warnings
        assert "differ in the label 'team'" in warning
        assert rows("labels", "value_text") == ["speech", "vision"]
        warehouse.relocate(source / "a", source / "b")
        assert (places(), rows("labels", "value_text")) == ([("a", "source/b")], ["speech"])

    def test_a_deleted_copy_takes_nothing_from_the_original(self, warehouse, source, places):
        warehouse.ingest(shutil.copytree(source / "a", source / "b"))
        shutil.rmtree(source / "b")
        warehouse.ingest(source)
        (source / "a").rename(source / "c")
        warehouse.ingest(source)
        assert places() == [("a", "source/c"), ("b", "source/b")]

    def test_a_state_caught_half_written_is_not_gone(self, warehouse, source, places):
        warehouse.ingest(shutil.copytree(source / "a", source / "b"))
        for state in (source / "a").rglob("trainer_state.json"):
            write_file(state, "{")
        warehouse.ingest(source)
        assert places() == [("a", "source/a"), ("b", "source/b")]

    @pytest.mark.parametrize(("gone", "found"), [("ab", "x"), ("a", "xy")])
    def test_nothing_is_guessed_where_several_fit(self, warehouse, source, rows, gone, found):
        for name in gone:
            train(source / name)
        warehouse.ingest(source)
        for name in gone:
            shutil.rmtree(source / name)
        for name in found:
            train(source / name)
        result = warehouse.ingest(source)
        assert (result.moved_runs, len(result.warnings)) == (0, len(found))
        assert rows("runs", "run_name") == [*gone, *found]
        assert rows("labels", "run_name") == ["a"]

    def test_a_forgotten_run_stays_out_and_is_restored_at_its_new_path(
        self, warehouse, source, rows
    ):
        before = rows("labels", "run_id", "run_name", "value_text")
        warehouse.forget("a")
        result = warehouse.ingest((source / "a").rename(source / "b"))
        assert (result.new_runs, result.skipped_runs) == (0, 1)
        assert not any(all_rows(warehouse).values())
        warehouse.ingest((source / "b").rename(source / "c"), restore=True)
        assert rows("labels", "run_id", "run_name", "value_text") == before
        assert (rows("train_logs", "step"), rows("params", "name")) == ([10, 20, 30], ["seed"])

    def test_a_copy_that_was_kept_outlives_a_forgotten_original(self, warehouse, source, places):
        warehouse.ingest(shutil.copytree(source / "a", source / "b"))
        warehouse.forget("a")
        shutil.rmtree(source / "a")
        warehouse.ingest(source)
        assert places() == [("b", "source/b")]

    def test_a_vanished_source_explains_the_choices(
        self, warehouse, source, tmp_path, rows, places
    ):
        source.rename(tmp_path / "new")
        for given in (source, source / "*"):
            with pytest.raises(IngestError, match=r"1 stored run stays.*ingest the new.*relocate"):
                warehouse.ingest(given)
        assert rows("state_files", "is_present") == [False] * 3
        warehouse.ingest(tmp_path / "new")
        assert places() == [("a", "new/a")]

    def test_a_deleted_archive_is_missed_by_a_scan_of_its_folder(self, warehouse, source, rows):
        train(source / "b", seed=1)
        warehouse.ingest(packed := pack(source / "a", source / "a.tar.gz"))
        warehouse.ingest(source)
        assert set(rows("state_files", "run_name", "is_present")) == {("a", True), ("b", True)}
        packed.unlink()
        warehouse.ingest(source)
        assert set(rows("state_files", "run_name", "is_present")) == {("a", False), ("b", True)}


@pytest.mark.slow
def test_while_both_copies_exist_the_later_is_the_duplicate(warehouse, source):
    for name in ("z", "a"):
        warehouse.ingest(write_state(source / name, train_log(30)), build=False)
    copies = warehouse.sql("select run_name from run_summary where duplicate_of is not null")
    assert copies.rows() == [("a",)]


def test_a_fork_is_not_its_parent_that_has_rotated_its_checkpoints(warehouse, source, places):
    write_state(source / "parent/checkpoint-20", train_log(20))
    warehouse.ingest(source, build=False)
    shutil.rmtree(source / "parent/checkpoint-20")
    write_state(source / "parent/checkpoint-40", train_log(40))
    for step in (30, 50):
        forked = train_log(20) + train_log(step, seed=1)[2:]
        write_state(source / f"fork/checkpoint-{step}", forked)
        warehouse.ingest(source / "fork", build=False)
        assert sorted(places()) == [("fork", "source/fork"), ("parent", "source/parent")]


def test_a_run_is_followed_though_a_new_training_has_got_further_in_its_old_folder(
    warehouse, source, places
):
    write_state(source / "out/checkpoint-20", train_log(20))
    warehouse.ingest(source, build=False)
    (source / "out").rename(source / "first")
    write_state(source / "out/checkpoint-40", train_log(40, seed=1))
    warehouse.ingest(source / "first", build=False)
    assert places() == [("out", "source/first")]


def test_a_disk_that_is_not_mounted_moves_nothing(warehouse, source, tmp_path, rows, monkeypatch):
    train(source / "x/a")
    train(source / "x/b", seed=1)
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "ismount", lambda path: path in (str(source), "/"))
        warehouse.ingest(source, build=False)
    result = warehouse.ingest(source, (source / "x").rename(tmp_path / "y"), build=False)
    [warning] = result.warnings
    assert warning.endswith(f"`warehouse relocate {source}/x {tmp_path}/y`.")
    assert (result.moved_runs, rows("state_files", "is_present")) == (0, [True] * 12)


def test_runs_that_share_only_an_eval_at_step_0_are_not_one(warehouse, source, places):
    start = [{"step": 0, "eval_loss": 2.5}]
    warehouse.ingest(write_state(source / "crashed", start), build=False)
    shutil.rmtree(source / "crashed")
    write_state(source / "next", start + train_log(20))
    write_state(source / "crashed-too", start)
    assert warehouse.ingest(source, build=False).new_runs == 2
    warehouse.ingest((source / "crashed-too").rename(source / "renamed"), build=False)
    assert ("crashed-too", "source/renamed") in places()


@pytest.mark.usefixtures("no_models")
class TestRelocating:
    @pytest.fixture(autouse=True)
    def runs(self, warehouse, source):
        train(source / "old/a")
        train(source / "old/b", seed=1)
        train(source / "older/c", seed=2)
        write_file(source / "old/broken/trainer_state.json", "{")
        warehouse.ingest(source, build=False)

    def test_a_prefix_moves_whole_and_no_file_is_read_again(self, warehouse, source, rows, reads):
        warehouse.forget("old/b")
        before = repr(all_rows(warehouse))
        (source / "old").rename(source / "new")
        assert warehouse.relocate(f"{source}/old/", source / "new") == ["old/a"]
        assert repr(all_rows(warehouse)) == before.replace("source/old/", "source/new/")
        result = warehouse.ingest(source)
        # Only the forgotten run's last state is, since it has no rows by which to know its logs.
        forgotten = str(source / "new/b/checkpoint-30/trainer_state.json")
        assert (result.unchanged_runs, result.skipped_runs, reads) == (2, 1, [forgotten])

    def test_into_an_archive_and_to_a_url(self, warehouse, source, rows):
        packed = pack(source / "old", source / "old.tar.gz")
        warehouse.relocate(source / "old", packed)
        assert warehouse.ingest(packed).unchanged_runs == 2
        warehouse.relocate(packed, "s3://me:secret@bucket/old/")
        assert rows("runs", "run_dir")[1:] == ["s3://bucket/old/a", "s3://bucket/old/b"]

    def test_onto_runs_that_were_stored_again(self, warehouse, source, rows, content):
        before = content(warehouse, ("train_logs", "params")), rows("runs", "run_id", "run_name")
        warehouse.ingest(shutil.copytree(source / "old", source / "old/copy"))
        assert stored(warehouse, "runs").height == 5
        warehouse.relocate(source / "old", source / "old/copy")
        assert (
            content(warehouse, ("train_logs", "params")),
            rows("runs", "run_id", "run_name"),
        ) == before
        assert rows("rejects", "path") == [str(source / "old/copy/broken/trainer_state.json")]

    def test_mistakes_are_named(self, warehouse, source, tmp_path, cli):
        with pytest.raises(WarehouseError, match=f"No run.*Did you mean '{source}/old'"):
            warehouse.relocate(source / "ol", tmp_path)
        with pytest.raises(WarehouseError, match="There is no warehouse"):
            Warehouse(tmp_path / "none").relocate(source, tmp_path)
        assert cli("relocate", source, "", "-w", warehouse.path).code == 2
        code, out, err = cli("relocate", source, tmp_path / "typo", "-w", warehouse.path)
        assert (code, out, "There is nothing at" in err) == (0, "Relocated 3 runs.\n", True)
