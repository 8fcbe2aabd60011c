import duckdb
import pytest
from helpers import KNOWN, stored, train_log, write_file, write_state

from warehouse import IngestError, ModelError, WarehouseError

BY_RATE = """
    select run_name, value_number as rate, converged_step
    from convergence join params using (run_id)
    where name = 'learning_rate' and log_key = 'eval_loss';  -- the end
"""


@pytest.mark.slow
def test_a_file_with_no_header_is_built_at_each_ingest_and_reaches_plain_clients(
    warehouse, write_model
):
    write_model("by_rate", BY_RATE)
    assert warehouse.build() == ["by_rate"]
    assert warehouse.sql("from by_rate").is_empty()

    warehouse.ingest(KNOWN / "structure" / "plain-5.27.1")

    assert warehouse.sql("select run_name, converged_step from by_rate").rows() == [
        ("plain-5.27.1", 120)
    ]
    with duckdb.connect(warehouse.path / "warehouse.duckdb", read_only=True) as client:
        assert client.sql("from by_rate").fetchall() == warehouse.sql("from by_rate").rows()


def test_models_are_ordered_by_what_they_select_from(warehouse, write_model):
    write_model("a", "/* materialized: view */ with B as (from b) select n + 1 as n from B")
    write_model("b", "select sum(columns(*))::int as n from (pivot C on k using first(v))")
    write_model("staging/c", "with runs as (from runs) select 'k' as k, count(*) as v from runs")
    write_model("d", "with recursive e as (select 1 n union select n from e) from e, a limit 1")
    assert warehouse.build() == ["staging.c", "b", "a", "d"]
    assert warehouse.sql("from a").rows() == [(6,)]
    kinds = dict(warehouse.describe(all=True).select("name", "kind").rows())
    assert (kinds["a"], kinds["b"], kinds["staging.c"]) == ("view", "table", "table")


def test_a_table_may_be_spelled_in_any_way_that_duckdb_takes(warehouse, write_model):
    spellings = ["from 'runs'", 'from"runs"', "from RUNS as r", "from'run_facts'", "from main.runs"]
    write_model("staging/a", " union all ".join(f"(select run_id {s})" for s in spellings))
    warehouse.build()
    assert warehouse.sql("from staging.a").height == 5 * len(spellings)


@pytest.mark.slow
def test_only_what_changed_is_built_and_a_removed_model_goes(warehouse, write_model):
    write_model("a", "select 1 as n")
    write_model("b", "from a")
    other = write_model("c", "select 1 as n")
    warehouse.build()
    assert warehouse.build() == []

    write_model("a", "select 2 as n")
    other.unlink()
    assert warehouse.build() == ["a", "b"]
    assert warehouse.sql("from b").rows() == [(2,)]
    assert "c" not in warehouse.describe()["name"]


@pytest.mark.slow
def test_an_upgraded_package_rebuilds_everything(warehouse, monkeypatch):
    assert warehouse.build() == []
    monkeypatch.setattr("warehouse.build.build.__version__", "99")
    assert "convergence" in warehouse.build()


@pytest.mark.slow
def test_selection_builds_only_its_models_and_the_next_build_catches_up(warehouse, write_model):
    for name, sql in {"a": "select 1 as n", "b": "from a", "c": "from b"}.items():
        write_model(name, sql)
    assert warehouse.build("b") == ["a", "b"]  # What it needs does not exist yet.
    assert warehouse.build("b+") == ["b", "c"]
    assert warehouse.build("+b") == ["a", "b"]

    write_model("a", "select 2 as n")
    assert warehouse.build(["a", "c"]) == ["a", "c"]
    assert warehouse.sql("from c").rows() == [(1,)]
    assert warehouse.build() == ["b", "c"]
    assert warehouse.sql("from c").rows() == [(2,)]
    with pytest.raises(WarehouseError, match="Did you mean 'convergence'"):
        warehouse.build("+convergense")


@pytest.mark.slow
def test_selection_on_a_stale_database_builds_everything(warehouse, tmp_path):
    write_state(tmp_path / "new", train_log(50))
    warehouse.ingest(tmp_path / "new", build=False)
    assert "run_summary" in warehouse.build("run_settings")


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("/*\ndescription: x\n*/\nselect\nnope\nfrom runs", r"mine\.sql:5: .*nope"),
        ("select 1\nfrom convergense", r"mine\.sql:2: .*Did you mean 'convergence'"),
        ("select 1\nfrom runs where (\nselect", r"mine\.sql:3: syntax error"),
        ("select * from {{ ref('runs') }}", r"mine\.sql"),
        ("select 'open", r"mine\.sql: a quote"),
        ("select\nrun_name::int from runs", r"mine\.sql.*Conversion"),
        ("drop table runs", "exactly one SELECT"),
        ("select 1; select 2", "exactly one SELECT"),
        ("", "exactly one SELECT"),
        ("select\n$convergence_margn", r"mine\.sql:2: .*Did you mean 'convergence_margin'"),
        ("/* materialised: view */ select 1", "Did you mean 'materialized'"),
        ("/* materialized: ephemeral */ select 1", "table or view"),
        ("/*\ndescription: a: b\n*/ select 1", r"mine\.sql:2: the header is not valid YAML"),
        ("/* columns: {nn: x} */ select 1 as n", "Unknown column 'nn'"),
        ("/* columns: {n: {tests: [uniq]}} */ select 1 as n", "Did you mean 'unique'"),
        ("/* per_run: true */ select step from train_logs", "needs a run_id"),
        ("/* per_run: true\nmaterialized: view */ select step from train_logs", "needs a run_id"),
        ("/* per_run: true */ pivot evals on split using min(value)", "must list its columns"),
        ("from query_table('run_summary')", "Write its plain name"),
        ("from warehouse.main.runs", "Write its plain name"),
        ("-- note\n/*\nDescription: x\nunique_key: n\n*/ select 1 n", "Did you mean 'description'"),
        ("from mine", "mine -> mine"),
    ],
)
def test_a_broken_model_is_named_and_the_old_tables_still_answer(
    warehouse, write_model, sql, message
):
    before = (warehouse.path / "warehouse.duckdb").read_bytes()
    write_model("mine", sql)
    with pytest.raises(ModelError, match=message):
        warehouse.build()
    assert (warehouse.path / "warehouse.duckdb").read_bytes() == before
    assert warehouse.query("runs").height == 5


def test_a_cycle_is_shown_as_its_route(warehouse, write_model):
    for name, other in ("ab", "bc", "ca"):
        write_model(name, f"from {other}")
    with pytest.raises(ModelError, match=r"a -> b -> c -> a|b -> c -> a -> b|c -> a -> b -> c"):
        warehouse.build()


@pytest.mark.parametrize("name", ["Convergence", "runs", "staging/run_summary", "directed_points"])
def test_a_name_that_is_taken_is_an_error(warehouse, write_model, name):
    write_model(name, "select 1")
    with pytest.raises(ModelError, match="is taken by a b"):
        warehouse.build()


@pytest.mark.slow
def test_a_failed_build_does_not_undo_the_commit(warehouse, write_model, tmp_path, cli):
    broken = write_model("mine", "select nope from runs")
    write_state(tmp_path / "new", train_log(50))
    with pytest.raises(IngestError, match=r"runs are stored.*mine\.sql"):
        warehouse.ingest(tmp_path / "new")
    assert stored(warehouse, "runs").height == 6

    count = ("sql", "select count(*) n from runs", "--format", "csv", "-w", warehouse.path)
    code, out, err = cli(*count)
    assert (code, out) == (0, "n\n5\n")
    assert "Answering from the last build" in err
    broken.unlink()
    assert cli(*count) == (0, "n\n6\n", "")


def test_sql_as_windows_saves_it_builds(warehouse):
    text = "\ufeff/*\r\ndescription: Café.\r\n*/\r\nselect 'é' as n;\r\n"
    write_file(warehouse.path / "models" / "My Model.SQL", text)
    write_file(warehouse.path / "models" / ".ipynb_checkpoints" / "x.sql", "nonsense")
    assert warehouse.build() == ["my model"]
    assert warehouse.sql('from "my model"').rows() == [("é",)]


@pytest.mark.slow
def test_a_model_that_reads_a_file_is_rebuilt_with_new_runs(warehouse, write_model, tmp_path):
    teams = write_file(tmp_path / "teams.csv", "team\nred\n")
    write_model("teams", f"from read_csv('{teams}', header = true)")
    warehouse.build()
    write_file(teams, "team\nblue\n")
    warehouse.ingest(write_state(tmp_path / "new", train_log(50)))
    assert warehouse.sql("from teams").rows() == [("blue",)]


def test_own_canned_queries_take_typed_parameters(warehouse):
    header = "/*\nparams:\n  run: {type: run}\n  above: {type: integer, default: 9950}\n*/\n"
    sql = "select step from train_logs where run_id = $run and step > $above order by step"
    write_file(warehouse.path / "queries" / "late.sql", header + sql)
    write_file(warehouse.path / "queries" / "bare.sql", "select $n as n")
    assert warehouse.query("late", {"run": "10k"})["step"].to_list() == [9975, 10000]
    assert warehouse.query("late", {"run": "10k", "above": "9990"})["step"].to_list() == [10000]
    assert warehouse.query("bare", {"n": 3}).rows() == [(3,)]

    header = "/* params: {n: {one_of: [red, blue]}} */"
    write_file(warehouse.path / "queries" / "odd.sql", f"{header} select $n, nope from runs")
    with pytest.raises(WarehouseError, match="Did you mean 'red'"):
        warehouse.query("odd", {"n": "rde"})
    with pytest.raises(ModelError, match=r"odd\.sql.*nope"):
        warehouse.query("odd", {"n": "red"})


@pytest.mark.slow
@pytest.mark.parametrize("source", ["read_csv($teams)", "read_csv(['{}'], header = true)", "'{}'"])
def test_a_model_is_rebuilt_when_a_file_that_it_reads_changes(
    warehouse, write_model, add_settings, tmp_path, source
):
    teams = write_file(tmp_path / "teams.csv", "team,size\nred,1\n")
    add_settings(f"[vars]\nteams = '{teams}'\n")
    write_model("teams", f"select $teams as path, size from {source.format(teams)}")
    write_model("sizes", "select sum(size)::int from teams")
    warehouse.build()
    assert warehouse.build() == []
    write_file(teams, "team,size\nred,2\n")
    assert warehouse.build() == ["teams", "sizes"]
    assert warehouse.sql("from sizes").item() == 2


@pytest.mark.parametrize("name", ["projects", "best_vs_final", "checkpoints"])
def test_a_query_of_the_user_s_replaces_a_bundled_one(warehouse, cli, name):
    write_file(warehouse.path / "queries" / f"{name}.sql", "select 'mine' as whose")
    done = cli("query", name.replace("_", "-"), "-w", warehouse.path)
    assert done == (0, "whose\n-----\nmine\n", "")


def test_two_queries_of_the_user_s_cannot_share_a_name(warehouse):
    for name in ("my-runs", "old/my_runs"):
        write_file(warehouse.path / "queries" / f"{name}.sql", "select 1")
    with pytest.raises(ModelError, match=r"the name my_runs is taken by .*my-runs\.sql"):
        warehouse.query("my-runs")
