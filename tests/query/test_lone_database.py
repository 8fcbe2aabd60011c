"""`-w team.duckdb`: a database that was copied away from its warehouse."""

import shutil
import tarfile

import duckdb
import pytest
from helpers import ROOT, SAMPLES, cut_short, flip_a_bit, write_file

from warehouse import Warehouse


@pytest.fixture(scope="module")
def original(sample_warehouse, tmp_path_factory):
    warehouse = Warehouse(
        shutil.copytree(sample_warehouse.path, tmp_path_factory.mktemp("original") / "wh")
    )
    warehouse.label("asr", "zero", set={"owner": "speech"})
    return warehouse


@pytest.fixture
def lone(original, tmp_path):
    """The copy can be written to, as one that came by mail can."""
    (tmp_path / "mail").mkdir()
    return shutil.copyfile(original.path / "warehouse.duckdb", tmp_path / "mail/team.duckdb")


def beside(file):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in file.parent.iterdir()}


@pytest.mark.slow
def test_reading_commands_answer_as_the_warehouse_does(original, lone, cli, tmp_path):
    before = beside(lone)
    for command in [
        ("sql", "from run_summary order by run_id"),
        ("query",),
        ("query", "leaderboard"),
        ("describe",),
        ("describe", "--schema"),
        ("show", "asr"),
        ("plot", "asr"),
        ("label", "--format", "csv"),
        ("label", "asr"),
        ("test", "--select", "run_summary"),
    ]:
        done = cli(*command, "-w", lone)
        assert (done, done.code) == (cli(*command, "-w", original.path), 0), command
    assert Warehouse(lone).report(tmp_path / "report.html").runs == 5
    assert Warehouse(lone).connect()["jdbc"]["URL"] == f"jdbc:duckdb:{lone}"
    assert cli("verify", "-w", lone).out == f"All of {lone} can be read.\n"
    assert beside(lone) == before


def test_commands_that_write_or_are_acted_on_refuse(lone, cli, tmp_path):
    before = beside(lone)
    labels = write_file(tmp_path / "labels.csv", "run_name,a\nasr-10k-steps,1\n")
    for command in [
        ("ingest", SAMPLES),
        ("watch", SAMPLES, "--once"),
        ("build",),
        ("label", "asr", "--set", "a=1"),
        ("label", "--from", labels),
        ("forget", "asr-10k-steps"),
        ("relocate", tmp_path / "a", tmp_path / "b"),
        ("verify", "--repair"),
        ("publish", f"postgresql:///none?host={tmp_path}"),
        ("connect", "grafana"),
        ("check",),
        ("compare", "asr", "zero"),
        ("query", "checkpoints"),
    ]:
        done = cli(*command, "-w", lone)
        assert (done.code, done.out) == (1, ""), command
        assert "is a file, and no whole warehouse" in done.err, command
    assert "read-only" in cli("sql", "create table a as select 1", "-w", lone).err
    assert cli("sql", "select 1", "--format", "csv", "-o", lone, "-w", lone).code == 1
    assert cli("report", "-o", lone, "-w", lone).code == 2
    assert beside(lone) == before


def test_a_database_of_an_earlier_release_answers_sql_and_explains_the_rest(cli, tmp_path):
    with tarfile.open(ROOT / "tests/data/format-2-secrets.tar.xz") as archive:
        lone = tmp_path / "old.duckdb"
        lone.write_bytes(archive.extractfile("runs.warehouse/warehouse.duckdb").read())
    assert Warehouse(lone).sql("from run_summary").height > 0
    for command in [("describe",), ("describe", "evals"), ("describe", "--schema"), ("label",)]:
        assert cli(*command, "-w", lone).code == 0
    for command in [
        ("query", "runs"),
        ("show", "a"),
        ("sql", "select parent_step from run_summary"),
    ]:
        done = cli(*command, "-w", lone)
        assert (done.code, "was made by release 0.2.0" in done.err) == (1, True), done.err


def scratched(file):
    """Much of a small database is unused, so one flipped bit may harm nothing."""
    for share in range(10, 60, 5):
        flip_a_bit(file, share / 100)


def foreign(file):
    file.unlink()
    duckdb.connect(file).close()


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda file: file.write_text("notes"), "neither a warehouse's folder nor a copy"),
        (foreign, "no warehouse's"),
        (cut_short, "damaged"),
        (scratched, "damaged"),
    ],
)
def test_a_file_that_is_no_sound_copy_is_named(lone, cli, harm, message):
    harm(lone)
    before = beside(lone)
    done = cli("verify", "-w", lone)
    assert (done.code, message in done.err) == (1, True), done.err
    assert beside(lone) == before
