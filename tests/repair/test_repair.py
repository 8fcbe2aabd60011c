"""Damage never becomes an answer, and a repair brings back all that it can."""

import shutil

import duckdb
import pytest
from crashes import crash_images
from helpers import (
    HARMS,
    all_rows,
    file_contents,
    flip_a_bit,
    stored,
    train_log,
    write_file,
    write_state,
)

from warehouse import Warehouse, WarehouseError
from warehouse.database import build_info, open_database
from warehouse.store.manifest import require_manifest


def log_of(seed):
    odd = {"step": 20, "eval_loss": float("nan"), "eval_f1": [0.5, None], "note": f"run {seed}"}
    return [*train_log(20, seed=seed), odd, {"step": 20, "train_runtime": 3, "total_flos": 1}]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Every table has rows. The files of `gone` are deleted, and `forgotten` has a label."""
    folder = tmp_path_factory.mktemp("original")
    for seed, name in enumerate(("kept", "gone", "forgotten")):
        write_state(folder / "source" / name / "checkpoint-10", log_of(seed)[:1])
        write_state(folder / "source" / name, [{"step": 5, "lr": 1}] * (seed == 1) + log_of(seed))
        write_file(folder / "source" / name / "config.json", '{"layers": 2}')
    shutil.rmtree(folder / "source/gone/checkpoint-10")
    write_file(folder / "source/broken/trainer_state.json", "{")
    warehouse = Warehouse(folder / "runs.warehouse")
    warehouse.ingest(folder / "source", build=False)
    warehouse.label("*", set={"team": "speech"})
    warehouse.forget("forgotten")
    shutil.rmtree(folder / "source/gone")
    warehouse.ingest(folder / "source")
    return warehouse


@pytest.fixture
def warehouse(original, tmp_path):
    return Warehouse(shutil.copytree(original.path, tmp_path / "runs.warehouse"))


def lose(warehouse, *names):
    for path in (warehouse.path / name for name in names):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def tally(warehouse, original):
    result = warehouse.ingest(original.path.with_name("source"), build=False)
    return result.new_runs, result.unchanged_runs, result.skipped_runs


@pytest.mark.parametrize("harm", HARMS)
def test_any_one_file_is_missed_and_comes_back_byte_for_byte(warehouse, harm):
    lose(warehouse, "warehouse.duckdb", ".lock")
    before = file_contents(warehouse)
    assert len(before) > 25
    for file in before:
        HARMS[harm](file)
        try:
            told = warehouse.verify().problems
        except WarehouseError as error:
            told = [str(error)]
        assert [file.name in problem for problem in told] == [True]
        assert warehouse.verify(repair=True).problems == ()
        assert file.read_bytes() == before[file]
    assert warehouse.verify().problems == ()
    copies = [path for path in (warehouse.path / "damaged").rglob("*") if path.is_file()]
    assert len(copies) == (0 if harm == "deleted" else len(before))


def test_no_flipped_bit_in_the_manifest_goes_unseen(warehouse):
    path = warehouse.path / "manifest.json"
    whole = path.read_bytes()
    for index in (*range(40), *range(40, len(whole), 23)):
        path.write_bytes(whole[:index] + bytes([whole[index] ^ 1]) + whole[index + 1 :])
        with pytest.raises(WarehouseError, match=r"is damaged.*--repair"):
            require_manifest(warehouse.path)


def test_no_build_reads_a_damaged_part(warehouse):
    total = "select sum(loss) from train_logs"
    right = warehouse.sql(total).item()
    flip_a_bit(*(warehouse.path / "parquet/train_logs").iterdir())
    with pytest.raises(WarehouseError, match="is damaged"):
        warehouse.build(full_refresh=True)
    assert warehouse.sql(total).item() == right
    lose(warehouse, "warehouse.duckdb")
    with pytest.raises(WarehouseError, match="is damaged"):
        warehouse.sql(total)


def corrupt_the_stored_labels(warehouse):
    """Flip a bit that DuckDB meets only on reading `labels`, and not on opening the file."""
    path = warehouse.path / "warehouse.duckdb"
    for share in range(1, 100):
        flip_a_bit(path, share / 100)
        if engine := open_database(warehouse.path):
            with engine:
                if build_info(engine):
                    try:
                        engine.sql("from labels").fetchall()
                    except duckdb.Error:
                        return path.chmod(0o444)
        flip_a_bit(path, share / 100)
    raise AssertionError("no block holds the labels apart")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "code"),
    [(["verify"], 1), (["verify", "--repair"], 0), (["sql", "from labels"], 1)],
)
def test_a_corrupt_database_is_built_again_by_whatever_meets_it(warehouse, cli, command, code):
    corrupt_the_stored_labels(warehouse)
    done = cli(*command, "-w", warehouse.path)
    assert (done.code, "has been built again" in done.out + done.err) == (code, True)
    assert warehouse.sql("select value_text from labels").rows() == [("speech",)] * 2


@pytest.mark.slow
def test_a_build_does_not_build_upon_a_corrupt_database(warehouse):
    corrupt_the_stored_labels(warehouse)
    warehouse.label("kept", set={"team": "vision"})
    assert warehouse.verify().problems == ()


def test_a_database_with_other_rows_than_the_store_is_found(warehouse, no_models):
    (warehouse.path / "warehouse.duckdb").chmod(0o644)
    with duckdb.connect(warehouse.path / "warehouse.duckdb") as client:
        client.sql("update train_logs set loss = 0 where step = 10")
    assert warehouse.verify().problems == (
        "warehouse.duckdb differs from the stored rows of train_logs.",
    )


def test_without_parity_the_last_build_gives_the_rows_back(warehouse, original, no_models):
    lose(warehouse, "spare", "parquet")
    assert warehouse.verify(repair=True).problems == ()
    assert all_rows(warehouse) == all_rows(original)
    assert tally(warehouse, original) == (0, 1, 1)


@pytest.mark.parametrize(
    ("tables", "lost"),
    [
        (["train_logs"], ["gone: what it had in train_logs is lost."]),
        (["state_files", "rejects"], []),
        (["runs", "params"], [f"gone: what it had in {t} is lost." for t in ("params", "runs")]),
        (["labels"], [f"{run}: what it had in labels is lost." for run in ("gone", "kept")]),
    ],
)
def test_without_either_the_sources_do_and_the_rest_is_named(
    warehouse, original, no_models, tables, lost
):
    lose(warehouse, "spare", "warehouse.duckdb", *(f"parquet/{table}" for table in tables))
    assert list(warehouse.verify(repair=True).problems) == lost
    assert warehouse.verify().problems == ()
    gone = stored(original, "runs").filter(run_name="gone")["run_id"].item()
    found, expected = all_rows(warehouse), all_rows(original)
    for table in tables if lost else ():
        expected[table] = [row for row in expected[table] if gone not in row and table != "labels"]
        found[table] = [row for row in found[table] if gone not in row]
    assert found == expected
    assert sorted(stored(warehouse, "runs")["run_name"]) == ["gone", "kept"]


@pytest.mark.parametrize(
    ("files", "counts"),
    [
        (["ledger"], (0, 1, 1)),
        (["internal/catalog"], (0, 1, 1)),
        (["manifest.json"], (0, 1, 1)),
        (["ledger", "internal/catalog", "manifest.json"], (1, 1, 0)),
    ],
)
def test_the_stores_own_files_are_made_again(warehouse, original, no_models, files, counts):
    lose(warehouse, "spare", "warehouse.duckdb", *files)
    assert warehouse.verify(repair=True).problems == ()
    assert warehouse.verify().problems == ()
    assert all_rows(warehouse) == all_rows(original)
    assert tally(warehouse, original) == counts


def test_with_no_manifest_no_part_is_trusted_that_the_sources_can_replace(warehouse, no_models):
    [part] = (warehouse.path / "parquet/train_logs").iterdir()
    kept = stored(warehouse, "runs").filter(run_name="kept")["run_id"].item()
    right = stored(warehouse, "train_logs").filter(run_id=kept)
    stored(warehouse, "train_logs").with_columns(loss=7.0).write_parquet(part)
    lose(warehouse, "spare", "manifest.json", "warehouse.duckdb", "parquet/labels")
    assert warehouse.verify(repair=True).problems == tuple(
        f"{run}: what it had in labels is lost, if it had any." for run in ("gone", "kept")
    )
    assert stored(warehouse, "train_logs").filter(run_id=kept).equals(right)


def test_names_that_no_file_holds_any_more_are_said_to_be_new(warehouse, no_models):
    lose(warehouse, "spare", "warehouse.duckdb", "parquet/runs", "internal/catalog")
    assert warehouse.verify(repair=True).problems == (
        "gone: its name and first_ingested_at are lost, and are new.",
        "gone: what it had in runs is lost.",
        "kept: its name and first_ingested_at are lost, and are new.",
    )
    assert stored(warehouse, "labels").height == 2


def test_lost_rows_come_back_with_their_files(source, tmp_path, no_models):
    warehouse = Warehouse(tmp_path / "other")
    write_state(source / "a", log_of(0))
    warehouse.ingest(source)
    before = all_rows(warehouse)
    source.rename(tmp_path / "away")
    lose(warehouse, "spare", "parquet/evals", "ledger")
    assert warehouse.verify(repair=True).problems == ("a: what it had in evals is lost.",)
    [told] = warehouse.path.glob("damaged/*/lost.txt")
    assert told.read_text() == "a: what it had in evals is lost.\n"
    warehouse.ingest((tmp_path / "away").rename(source))
    assert all_rows(warehouse) == before


def test_a_manifest_from_an_old_backup_gives_way_to_the_spare(warehouse, no_models):
    backup = (warehouse.path / "manifest.json").read_bytes()
    warehouse.label("kept", set={"team": "vision"})
    (warehouse.path / "manifest.json").write_bytes(backup)
    assert warehouse.verify(repair=True).problems == ()
    assert sorted(stored(warehouse, "labels")["value_text"]) == ["speech", "vision"]


@pytest.mark.slow
def test_a_repair_that_is_killed_can_be_run_again(warehouse, original, tmp_path, no_models):
    lose(warehouse, "warehouse.duckdb", "manifest.json", "parquet/state_files", "parquet/evals")
    lose(warehouse, *warehouse.path.glob("spare/state_files-*"))
    images = crash_images(warehouse, lambda: warehouse.verify(repair=True), tmp_path / "images")
    assert len(images) > 10
    for image in images[::5]:
        assert image.verify(repair=True).problems == ()
        assert all_rows(image) == all_rows(original)


def test_a_folder_that_is_no_warehouse_is_not_repaired(tmp_path):
    write_file(tmp_path / "app/manifest.json", '{"name": "an app"}')
    for folder in (tmp_path / "app", tmp_path / "nothing"):
        with pytest.raises(WarehouseError, match=r"no Parquet parts|no warehouse"):
            Warehouse(folder).verify(repair=True)
    assert [path.name for path in tmp_path.rglob("*")] == ["app", "manifest.json"]


@pytest.mark.slow
def test_no_output_goes_over_the_warehouses_own_files(warehouse, cli, tmp_path):
    root = warehouse.path
    (tmp_path / "link.json").symlink_to(root / "manifest.json")
    before = file_contents(warehouse)
    commands = [
        ("sql", "select 1", "-o", root / "manifest.json"),
        ("sql", "select 1", "-o", tmp_path / "link.json"),
        ("sql", "select 1", "-o", root / "parquet/runs/more.parquet"),
        ("query", "runs", "--format", "csv", "-o", root / "ledger/../warehouse.duckdb"),
        ("describe", "--format", "csv", "-o", root / "warehouse.toml"),
        ("label", "-o", root / "spare/manifest.json"),
        ("report", "-o", root / ".lock"),
        ("plot", "kept", "-o", root / "internal/plot.svg"),
    ]
    for command in commands:
        code, _, err = cli(*command, "-w", root)
        assert (code, "Choose another name" in err) == (1, True), command
    assert file_contents(warehouse) == before
    assert cli("sql", "select 1", "-o", root / "mine.csv", "-w", root).code == 0
    assert cli("sql", "select 1", "-o", tmp_path / "manifest.json", "-w", root).code == 0
