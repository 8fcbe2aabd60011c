"""Publishing to a real PostgreSQL."""

import json
import math
import re
import shutil
import subprocess
import sys
import threading
import time
from itertools import count
from pathlib import Path

import postgres
import pytest
from adbc_driver_postgresql import dbapi
from helpers import SAMPLES, train_log, write_file, write_state

from warehouse import Warehouse, WarehouseError

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not postgres.programs(), reason="PostgreSQL's server is not installed"),
]
_numbers = count()


@pytest.fixture(scope="module")
def server():
    with postgres.running_server() as url:
        yield url


@pytest.fixture
def url(server):
    """An empty database."""
    name = f"test_{next(_numbers)}"
    ask(server, f"create database {name}")
    return server.removesuffix("postgres") + name


@pytest.fixture
def warehouse(sample_warehouse, tmp_path):
    root = shutil.copytree(sample_warehouse.path, tmp_path / "runs.warehouse")
    (root / "models").mkdir()
    write_file(root / "warehouse.toml", 'model_paths = ["models"]\n')
    return Warehouse(root)


def ask(url, *statements):
    with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        for sql in statements:
            cursor.execute(sql)
        return cursor.fetchall()


def model(warehouse, name, sql):
    path = write_file(warehouse.path / "models" / f"{name}.sql", sql)
    warehouse.build()
    return path


def comparable(rows):
    # A view may add its numbers up in another order each time that it is read.
    rounded = ([f"{v:.12g}" if isinstance(v, float) else v for v in row] for row in rows)
    return sorted(map(repr, rounded))


def assert_equal_to_source(url, warehouse, tables):
    with (
        dbapi.connect(url) as connection,
        connection.cursor() as cursor,
        warehouse._access.reading() as db,
    ):
        for table in tables:
            cursor.execute(f"select * from warehouse.{table}")
            assert comparable(cursor.fetchall()) == comparable(db.sql(f"from {table}").fetchall())


def test_every_table_equals_its_source_after_each_kind_of_change(url, warehouse, tmp_path):
    def publish(sent, removed):
        done = warehouse.publish(url)
        assert (done.sent_runs, done.removed_runs) == (sent, removed)
        assert_equal_to_source(url, warehouse, done.tables)
        return done

    assert {"runs", "labels", "run_summary", "run_series"} <= set(publish(5, 0).tables)
    assert warehouse.publish(url).changed_tables == []
    for steps in (50, 90):
        write_state(tmp_path / "here" / "mine" / f"checkpoint-{steps}", train_log(steps))
        warehouse.ingest(tmp_path / "here")
        publish(1, 0)
    warehouse.label("mine", set={"project": "asr-10k-steps", "metric": "loss"})
    publish(1, 0)
    for score in (0.5, 0.6):
        warehouse.results(from_file=write_file(tmp_path / "a.csv", f"run,mmlu\nmine,{score}\nb,1"))
        publish(1, 0)
    (tmp_path / "here").rename(tmp_path / "there")
    assert warehouse.ingest(tmp_path / "there").moved_runs == 1
    publish(1, 0)
    warehouse.forget("zero-learning-rate")
    publish(4, 1)  # The samples share a folder, and so a revision.
    warehouse.build(variables={"convergence_margin": 0.5})
    assert "convergence" in publish(0, 0).changed_tables


def test_types_descriptions_indexes_and_text_that_postgres_cannot_hold(url, warehouse):
    model(
        warehouse,
        "odd",
        """/* description: It's odd. */
        select 'a' || chr(0) || 'b' as "Text ""x", 'nan'::double as nan, 7::hugeint as huge,
            1.25 as exact, date '2026-01-02' as day, [1, 2] as list, null::bigint as nothing""",
    )
    warehouse.publish(url)
    [(text, nan, *rest)] = ask(url, "select * from warehouse.odd")
    assert (text, math.isnan(nan), list(map(str, rest))) == (
        "a\ufffdb",
        True,
        ["7", "1.25", "2026-01-02", "[1, 2]", "None"],
    )
    assert ask(url, "select count(*) from warehouse.train_logs where grad_norm = 'Infinity'") == [
        (1,)
    ]
    assert ask(
        url,
        "select obj_description('warehouse.odd'::regclass), "
        "col_description('warehouse.runs'::regclass, 2)",
    ) == [("It's odd.", "Unique, readable name, taken from the path or the tracker.")]
    unindexed = """
        select table_name::text from information_schema.columns
        where table_schema = 'warehouse' and column_name = 'run_id'
        except select tablename::text from pg_indexes where indexdef like '%(run_id)'
    """
    assert ask(url, unindexed) == []


def test_grants_and_views_survive_as_a_model_changes_and_goes(url, warehouse):
    path = model(warehouse, "mine", "select run_id, 1 as kept, 2 as unread from runs")
    warehouse.publish(url)
    ask(
        url,
        "grant select on warehouse.mine to public",
        "create view warehouse.theirs as select sum(kept)::int as total from warehouse.mine",
    )
    model(warehouse, "mine", "select run_id, 2 as kept, 'new' as added from runs")
    warehouse.publish(url)
    assert_equal_to_source(url, warehouse, ["mine"])
    assert ask(url, "select * from warehouse.theirs") == [(10,)]
    assert ask(url, "select has_table_privilege('public', 'warehouse.mine', 'select')") == [(True,)]

    model(warehouse, "mine", "select run_id, 'two' as kept from runs")
    with pytest.raises(WarehouseError, match=r"mine\.kept is now text, but a view"):
        warehouse.publish(url)
    assert ask(url, "select * from warehouse.theirs") == [(10,)]

    path.unlink()
    warehouse.build()
    warehouse.publish(url)
    assert ask(url, "select * from warehouse.theirs") == [(None,)]
    ask(url, "drop view warehouse.theirs", "drop table warehouse.waste")
    assert warehouse.publish(url).changed_tables == ["waste"]
    assert ask(url, "select to_regclass('warehouse.mine')::text") == [(None,)]


def test_it_touches_no_table_or_schema_of_another_s(url, warehouse, tmp_path):
    ask(url, "create schema theirs", "create table theirs.runs as select 1 as mine")
    with pytest.raises(WarehouseError, match=r"theirs\.runs was not made by this warehouse"):
        warehouse.publish(url, schema="theirs")
    assert ask(url, "select tablename::text from pg_tables where schemaname = 'theirs'") == [
        ("runs",)
    ]

    warehouse.publish(url, schema='o"dd; drop')
    other = Warehouse(tmp_path / "other.warehouse")
    other.ingest(SAMPLES, build=False)
    with pytest.raises(WarehouseError, match="Another warehouse publishes") as refusal:
        other.publish(url, schema='o"dd; drop')
    ask(url, str(refusal.value).partition("run: ")[2])
    assert other.publish(url, schema='o"dd; drop').sent_runs == 5


def test_a_view_may_read_a_file_and_a_reader_holds_no_publish_up(url, warehouse, monkeypatch):
    sheet = write_file(warehouse.path / "owners.csv", "owner\nus\n")
    view = f"/* materialized: view */ select * from read_csv('{sheet}')"
    model(warehouse, "owners", view)
    warehouse.publish(url)
    assert ask(url, "select owner from warehouse.owners") == [("us",)]

    model(warehouse, "owners", view.replace("select *", "select *, 1 as more"))
    monkeypatch.setattr("warehouse.publish.target.READER_SECONDS", 0.1)
    with dbapi.connect(url) as reader, reader.cursor() as cursor:
        cursor.execute("select owner from warehouse.owners")
        cursor.fetchall()
        with pytest.raises(WarehouseError, match=r"Nothing was published.*lock timeout"):
            warehouse.publish(url)


def test_a_password_is_never_printed_or_stored(url, warehouse, cli, monkeypatch, tmp_path):
    secret = postgres.PASSWORD
    mistaken = [
        url.replace(secret, f"{secret}-not"),
        url.replace(secret, f"{secret}%zz"),
        url.replace(secret, f"{secret}@/x"),
        url.replace("127.0.0.1", "[::1"),
        url.replace("postgresql:", "mysql:"),
        f"{url}?no_such_option=1",
    ]
    for wrong in mistaken:
        finished = cli("publish", wrong, "-w", warehouse.path)
        assert finished.code != 0
        assert secret not in finished.out + finished.err

    bare = url.replace(f":{secret}", "")
    passwords = write_file(tmp_path / "pgpass", f"127.0.0.1:*:*:owner:{secret}\n")
    passwords.chmod(0o600)
    for name, value in (("PGPASSWORD", secret), ("PGPASSFILE", str(passwords))):
        with monkeypatch.context() as patch:
            patch.setenv(name, value)
            assert cli("publish", bare, "-w", warehouse.path).code == 0
    assert cli("watch", SAMPLES, "--once", "--publish", url, "-w", warehouse.path).code == 0
    files = [path for path in warehouse.path.rglob("*") if path.is_file()]
    assert [path for path in files if secret.encode() in path.read_bytes()] == []


def test_a_reader_sees_no_mix_and_a_killed_publish_changes_nothing(url, warehouse, tmp_path):
    warehouse.publish(url)
    write_state(tmp_path / "mine", train_log(90))
    warehouse.ingest(tmp_path / "mine")
    counts = """
        select (select count(*) from warehouse.checkpoints), (select count(*) from warehouse.runs),
            (select count(distinct run_id) from warehouse.train_logs),
            (select count(*) from warehouse.waste)
    """
    seen, is_done = set(), threading.Event()

    def read():
        with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
            while not is_done.wait(0.002):
                cursor.execute(counts)
                seen.update(cursor.fetchall())

    reader = threading.Thread(target=read)
    reader.start()
    try:
        # The last table is locked against writers, so the publisher stops with the others sent.
        with dbapi.connect(url) as blocker, blocker.cursor() as cursor:
            cursor.execute("lock warehouse.waste in share mode")
            command = [sys.executable, "-m", "warehouse", "publish", url, "-w", warehouse.path]
            publisher = subprocess.Popen(command)
            while not ask(url, "select 1 from pg_locks where not granted"):
                assert publisher.poll() is None
                time.sleep(0.05)
            publisher.kill()
            publisher.wait()
        assert ask(url, counts) == [(0, 5, 5, 5)]
        tables = warehouse.publish(url).tables
    finally:
        is_done.set()
        reader.join()
    assert seen | set(ask(url, counts)) == {(0, 5, 5, 5), (0, 6, 6, 6)}
    assert_equal_to_source(url, warehouse, tables)


def test_watch_keeps_it_current(url, warehouse, tmp_path):
    for steps in (50, 90):
        write_state(tmp_path / "mine", train_log(steps))
        assert warehouse.watch(tmp_path / "mine", once=True, publish=url).problems == []
        assert ask(url, "select global_step from warehouse.runs where run_name = 'mine'") == [
            (steps,)
        ]


@pytest.mark.skipif(not postgres.pgbouncer(), reason="PgBouncer is not installed")
def test_it_leaves_nothing_on_a_pooled_connection(url, warehouse):
    session = """
        select 'process', pg_backend_pid()::text
        union all select name, setting from pg_settings
        union all select 'prepared', statement from pg_prepared_statements
        union all select 'lock', objid::text from pg_locks where locktype = 'advisory'
        order by 1, 2
    """
    with postgres.running_pooler(url) as pooled:
        before = ask(pooled, session)
        assert warehouse.publish(pooled).sent_runs == 5
        assert ask(pooled, session) == before


def forget_replica_identities(url):
    """Leave the tables as release 0.2 made them."""
    tables = ask(url, "select tablename::text from pg_tables where schemaname = 'warehouse'")
    ask(url, *(f"alter table warehouse.{name} replica identity default" for (name,) in tables))


@pytest.mark.parametrize("is_from_release_0_2", [False, True])
def test_a_database_that_replicates_all_tables_takes_every_change(
    url, warehouse, is_from_release_0_2
):
    emptied = write_file(warehouse.path / "models" / "emptied.sql", "select 1 as one")
    model(warehouse, "reshaped", "select run_id, 1 as old from runs")
    ask(url, "create publication everything for all tables")
    warehouse.publish(url)
    ask(url, "create view theirs as select one from warehouse.emptied")
    if is_from_release_0_2:
        forget_replica_identities(url)
    ask(url, "create table warehouse.not_ours (one int)")

    emptied.unlink()
    write_file(warehouse.path / "models" / "reshaped.sql", "select run_id, 'a' as new from runs")
    warehouse.forget("zero-learning-rate")
    done = warehouse.publish(url)
    assert done.removed_runs == 1
    assert_equal_to_source(url, warehouse, done.tables)
    assert ask(url, "select * from theirs") == []
    identity = "select relreplident::text from pg_class where relname = 'not_ours'"
    assert ask(url, identity) == [("d",)]


def test_a_reader_of_release_0_2_s_tables_holds_no_publish_up(url, warehouse):
    warehouse.publish(url)
    forget_replica_identities(url)
    with dbapi.connect(url) as reader, reader.cursor() as cursor:
        cursor.execute("select count(*) from warehouse.runs")
        cursor.fetchall()
        assert warehouse.publish(url).changed_tables == []


def as_grafana_sends(sql, chosen):
    """Fill in the variables. Grafana's sqlstring doubles ' and puts a backslash before "."""
    formats = {
        "raw": lambda text: text,
        "sqlstring": lambda text: "'" + text.replace("'", "''").replace('"', '\\"') + "'",
    }
    return re.sub(
        r"\$\{(\w+):?(\w*)\}", lambda found: ",".join(map(formats[found[2]], chosen[found[1]])), sql
    )


def test_the_grafana_dashboard_gives_rows_whatever_the_names(url, warehouse, tmp_path):
    odd = """It's "Odd"; --"""
    evals = [{"step": step, f"eval_{odd}_loss": 1 / step} for step in (50, 60, 70)]
    write_state(tmp_path / odd, train_log(50) + evals)
    warehouse.ingest(tmp_path / odd, build=False)
    warehouse.label(odd, set={"project": odd})
    warehouse.publish(url, schema=odd)
    dashboard = json.loads(Path(warehouse.connect("grafana")["grafana"]["Dashboard"]).read_text())
    chosen = {"schema": [odd]}
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            options = [text for (text,) in ask(url, as_grafana_sends(variable["query"], chosen))]
            only_one = [text for text in options if odd in text] or options[:1]
            chosen[variable["name"]] = options if variable["multi"] else only_one
    assert (chosen["run"], chosen["metric"]) == ([odd], [f"eval_{odd}_loss"])
    answers = {
        panel["title"]: ask(url, as_grafana_sends(target["rawSql"], chosen))
        for panel in dashboard["panels"]
        for target in panel["targets"]
    }
    assert (len(answers), int(answers["Runs"][0][0])) == (8, 6)
    assert [title for title, rows in answers.items() if not rows] == []
