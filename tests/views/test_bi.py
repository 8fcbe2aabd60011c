import shutil
import subprocess
import sys

import adbc_driver_duckdb
import adbc_driver_manager.dbapi
import duckdb
import pytest
import sqlalchemy
from helpers import ROOT, stored, train_log, write_state

from warehouse import IngestError, Warehouse, WarehouseError
from warehouse.tables import BASE_TABLES

CLIENT = """
import duckdb, sys
client = duckdb.connect(sys.argv[1], read_only=sys.argv[2] == "read-only")
for line in sys.stdin:
    print(client.execute(line).fetchall(), flush=True)
"""


@pytest.fixture
def copied(sample_warehouse, tmp_path):
    return Warehouse(shutil.copytree(sample_warehouse.path, tmp_path / "my runs.warehouse"))


@pytest.fixture
def client(copied):
    """Another process on the database. Locks and DuckDB's cache both go by process."""
    started = []

    def start(mode):
        database = copied.path / "warehouse.duckdb"
        if mode == "read-write":
            database.chmod(0o644)
        command = [sys.executable, "-c", CLIENT, database, mode]
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        started.append(process)

        def ask(sql="select count(*) from run_summary"):
            print(sql, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        return process, ask

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.mark.slow
def test_views_read_their_own_file_when_it_is_attached_beside_other_tables(copied):
    with duckdb.connect() as con:
        con.sql("create table evals as select 1 as mine; create table train_logs as from evals")
        con.sql(f"attach '{copied.path}/warehouse.duckdb' as theirs (read_only)")
        views = copied.describe(all=True).filter(kind="view")["name"].to_list()
        assert "staging.directed_points" in views
        for view in views:
            found = con.sql(f"from theirs.{view} order by all").pl()
            assert found.equals(copied.sql(f"from {view} order by all"))


@pytest.mark.slow
def test_the_file_works_alone_under_another_name(copied, tmp_path):
    alone = shutil.copy(copied.path / "warehouse.duckdb", tmp_path / "mailed.duckdb")
    shutil.rmtree(copied.path)
    with duckdb.connect(alone, read_only=True) as con:
        tables = con.sql(
            "select table_schema, table_name from information_schema.tables"
        ).fetchall()
        rows = {name: con.sql(f"from {schema}.{name}").fetchall() for schema, name in tables}
        types = con.sql("""
            select distinct data_type from information_schema.columns where table_schema = 'main'
        """).fetchall()
        tags = con.sql("select tags from duckdb_databases() where database_name = 'mailed'")
        assert tags.fetchall()[0][0]["storage_version"].startswith("v1.4.0")
    assert len(rows["run_summary"]) == 5
    assert {kind for (kind,) in types} <= {
        "VARCHAR",
        "BIGINT",
        "INTEGER",
        "DOUBLE",
        "BOOLEAN",
        "TIMESTAMP",
    }
    models = (ROOT / "dbt_like_models").rglob("*.sql")
    marts = {path.stem for path in models if "\nschema: main\n" in path.read_text()}
    assert {name for schema, name in tables if schema == "main"} == marts | BASE_TABLES.keys()


def test_the_file_is_write_protected(sample_warehouse):
    assert (sample_warehouse.path / "warehouse.duckdb").stat().st_mode & 0o777 == 0o444


def test_sqlalchemy_reflects_every_table(copied):
    engine = sqlalchemy.create_engine(copied.connect()["sqlalchemy"]["URI"])
    metadata = sqlalchemy.MetaData()
    metadata.reflect(engine, schema="main")
    assert {table.name for table in metadata.tables.values()} >= {*BASE_TABLES, "run_summary"}
    table = metadata.tables["main.convergence"]
    assert table.columns.keys() == copied.sql("from convergence").columns
    assert [table.c[name].type.python_type for name in ("state", "best_step")] == [str, int]
    wanted = sqlalchemy.select(table.c.converged_step).where(table.c.log_key == "eval_accuracy")
    with engine.connect() as con:
        assert con.execute(wanted).all() == [(2610,)]
        with pytest.raises(sqlalchemy.exc.DBAPIError, match="read-only"):
            con.execute(sqlalchemy.text("drop table runs"))
    engine.dispose()


def test_the_superset_uri_reaches_no_other_file(copied):
    engine = sqlalchemy.create_engine(copied.connect("superset")["superset"]["URI"])
    with engine.connect() as con:
        assert con.exec_driver_sql("select count(*) from runs").scalar() == 5
        with pytest.raises(sqlalchemy.exc.DBAPIError, match="disabled by configuration"):
            con.exec_driver_sql(f"from read_text('{copied.path}/manifest.json')")
    engine.dispose()


def test_adbc_reads_the_same_rows(copied):
    sql = "from convergence order by all"
    options = {"path": str(copied.path / "warehouse.duckdb"), "access_mode": "read_only"}
    with (
        adbc_driver_manager.dbapi.connect(
            driver=adbc_driver_duckdb.driver_path(),
            entrypoint="duckdb_adbc_init",
            db_kwargs=options,
        ) as con,
        con.cursor() as cursor,
    ):
        cursor.execute(sql)
        assert cursor.fetch_arrow_table().to_pylist() == copied.sql(sql).to_dicts()


def test_the_printed_python_runs(cli, copied):
    code = cli("connect", "python", "-w", copied.path).out.split("Code:")[1].splitlines()[0].strip()
    code += "; print(con.sql('select count(*) from runs').fetchall())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, cwd="/") == "[(5,)]\n"


def test_connect_covers_each_tool(cli, copied):
    out = cli("connect", "-w", copied.path).out
    assert out.count(str(copied.path / "warehouse.duckdb")) == 6
    assert cli("connect", "DBeaver", "-w", copied.path).out.count("jdbc:duckdb:/") == 1
    assert "Did you mean 'superset'?" in cli("connect", "superst", "-w", copied.path).err


def test_connect_warns_of_a_path_that_no_uri_carries(cli, copied):
    assert "The path holds ?" in cli("connect", "-w", copied.path.rename(f"{copied.path}?")).err


@pytest.mark.slow
def test_ingest_goes_on_beside_a_read_only_client(copied, client, tmp_path):
    _, ask = client("read-only")
    assert ask() == "[(5,)]"
    copied.ingest(write_state(tmp_path / "new", train_log(100)))
    assert ask() == "[(5,)]"
    _, reconnected = client("read-only")
    assert reconnected() == "[(6,)]"


@pytest.mark.slow
def test_a_read_write_client_is_named_and_the_commit_stands(copied, client, tmp_path):
    process, ask = client("read-write")
    assert ask("delete from run_summary") == "[(5,)]"
    with pytest.raises(IngestError, match=r"runs are stored.*open read-write"):
        copied.ingest(write_state(tmp_path / "new", train_log(100)))
    assert len(stored(copied, "runs")) == 6
    assert copied.connect()["jdbc"]["Driver property"] == "duckdb.read_only=true"

    process.kill()  # Which leaves its write-ahead log behind.
    process.wait()
    assert (copied.path / "warehouse.duckdb.wal").exists()
    assert copied.sql("select count(*) from run_summary").item() == 6


def test_the_shell_is_duckdbs_own_and_read_only(copied):
    finished = subprocess.run(
        [sys.executable, "-m", "warehouse", "shell", "-w", copied.path],
        input=".mode csv\nselect count(*) as n from runs;\ndrop table runs;\n",
        capture_output=True,
        text=True,
    )
    assert (finished.returncode, finished.stdout.split()) == (1, ["n", "5"])
    assert "read-only" in finished.stderr


def test_a_missing_shell_is_named(copied, monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb_cli", None)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(WarehouseError, match="pip install duckdb-cli"):
        copied.shell()
