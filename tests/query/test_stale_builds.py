"""An answer that is acted on comes from a current build, or is not given."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import duckdb
import pytest
from helpers import file_contents, train_log, write_file, write_state

from warehouse import ModelError, Warehouse, WarehouseError

DIVERGED = [*train_log(50, seed=1), {"step": 60, "loss": float("nan")}]
GATES = [
    ["check", "--pattern", "nightly@last"],
    ["compare", "nightly@last", "base"],
    ["query", "to-delete"],
]
TO_DELETE = "/* needs_current_build: true */ select run_name from runs order by 1"
BANNED = """/* finding: {severity: failed} */
select run_id, null::bigint as first_step, null::bigint as last_step, 'No.' as evidence
from runs where run_name in (%s)"""


@pytest.fixture(scope="module")
def last_night(tmp_path_factory):
    top = tmp_path_factory.mktemp("stale")
    write_state(top / "exp/nightly", train_log(100))
    write_state(top / "exp/base", train_log(100, seed=2))
    write_file(top / "wh/warehouse.toml", 'model_paths = ["models"]\nquery_paths = ["queries"]\n')
    write_file(top / "wh/models/banned.sql", BANNED % "'nobody'")
    write_file(top / "wh/queries/to-delete.sql", TO_DELETE)
    Warehouse(top / "wh").ingest(top / "exp")
    return top / "wh"


@pytest.fixture
def warehouse(last_night, tmp_path):
    return Warehouse(shutil.copytree(last_night, tmp_path / "wh"))


@pytest.fixture
def behind(warehouse, tmp_path):
    """Tonight's run diverged, and is stored but not built."""
    write_state(tmp_path / "exp/nightly", DIVERGED)
    warehouse.ingest(tmp_path / "exp", build=False)
    return warehouse


@contextmanager
def another_program(code, path):
    """Runs the code with `path`, and keeps what it opened until the block ends."""
    script = f"import sys; path = sys.argv[1]; {code}; print(flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, path], **pipes) as process:
        assert process.stdout.readline()
        yield


def assert_all_refuse(cli, warehouse, words):
    for gate in GATES:
        done = cli(*gate, "-w", warehouse.path)
        assert (done.code, done.out, words in done.err) == (1, "", True), done.err


def failed(warehouse):
    return warehouse.check("nightly@last")["main_finding"].to_list()


@pytest.mark.slow
def test_with_a_broken_model_only_plain_queries_are_answered(behind, cli):
    write_file(behind.path / "models/mine.sql", "select nope from runs")
    assert_all_refuse(cli, behind, "mine.sql")
    with pytest.raises(ModelError, match="needs a current build"):
        behind.check()
    assert behind.query("runs").height == 2


@pytest.mark.slow
def test_what_was_stored_without_a_build_is_built_first(behind):
    assert behind.query("to-delete").height == 3
    assert failed(behind) == ["diverged"]


@pytest.mark.slow
def test_a_busy_writer_stops_only_the_gates_that_would_be_stale(behind, cli, monkeypatch):
    monkeypatch.setattr("warehouse.query.current._PATIENCE_SECONDS", 0)
    lock = "import filelock; lock = filelock.FileLock(path); lock.acquire()"
    with another_program(lock, behind.path / ".lock"):
        assert_all_refuse(cli, behind, "Another command is writing")
    behind.build()
    with another_program(lock, behind.path / ".lock"):
        assert failed(behind) == ["diverged"]


def test_a_database_that_a_client_holds(behind, cli):
    (behind.path / "warehouse.duckdb").chmod(0o644)
    hold = "import duckdb; client = duckdb.connect(path)"
    with another_program(hold, behind.path / "warehouse.duckdb"):
        assert_all_refuse(cli, behind, "open read-write")


@pytest.mark.slow
def test_a_build_by_another_version_is_not_believed(warehouse):
    database = warehouse.path / "warehouse.duckdb"
    database.chmod(0o644)
    with duckdb.connect(database) as client:
        client.sql("""update staging.build_info set value = '"other"' where name = 'engine'""")
        client.sql("update run_health set verdict = 'failed'")
    database.chmod(0o444)
    assert failed(warehouse) == []


@pytest.mark.slow
def test_a_rule_that_was_edited_counts_though_only_another_model_was_built(warehouse):
    write_file(warehouse.path / "models/banned.sql", BANNED % "'nightly'")
    warehouse.build("ending_words")
    assert failed(warehouse) == ["banned"]


@pytest.mark.slow
def test_an_edited_setting_counts_and_a_mistake_in_one_stops_the_gates(warehouse, cli):
    settings = warehouse.path / "warehouse.toml"
    paths = settings.read_text()
    assert warehouse.compare("nightly", "base", fail_if_worse=1).passed
    write_file(settings, f'{paths}[directions]\nloss = "max"\n')
    assert not warehouse.compare("nightly", "base", fail_if_worse=1).passed
    write_file(settings, f"{paths}[vars]\nno_such_threshold = 1\n")
    assert_all_refuse(cli, warehouse, "no_such_threshold")


@pytest.mark.slow
def test_a_file_that_a_rule_reads_counts_once_it_has_changed(warehouse, tmp_path):
    names = write_file(tmp_path / "banned.csv", "name\nnobody\n")
    write_file(warehouse.path / "models/banned.sql", BANNED % f"from read_csv('{names}')")
    assert failed(warehouse) == []
    write_file(names, "name\nnightly\n")
    assert failed(warehouse) == ["banned"]


@pytest.mark.slow
def test_a_read_only_warehouse_is_judged_on_a_build_elsewhere(behind, cli, monkeypatch):
    # File modes do not bind root, who may be running the tests.
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    before = file_contents(behind)
    assert failed(behind) == ["diverged"]
    assert file_contents(behind) == before
    write_file(behind.path / "models/mine.sql", "select nope from runs")
    assert_all_refuse(cli, behind, "mine.sql")


def test_a_slip_in_the_header_does_not_switch_the_guard_off(warehouse):
    write_file(warehouse.path / "queries/to-delete.sql", TO_DELETE.replace("true", "ture"))
    with pytest.raises(WarehouseError, match="needs_current_build must be true or false"):
        warehouse.query("to-delete")
