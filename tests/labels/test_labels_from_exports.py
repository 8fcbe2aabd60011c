"""The obvious way to get a sheet of exact run names is to export a query."""

import polars as pl
import pytest
from helpers import train_log, write_state

from warehouse.labels.csv_file import read_label_file

QUERIES = ("runs", "health", "leaderboard", "convergence", "best-vs-final")


@pytest.fixture
def label_names(sample_warehouse):
    def read(file):
        rows = read_label_file(file, sample_warehouse._access.reading)
        return {name for row in rows for name in row.labels}

    return read


@pytest.mark.slow
@pytest.mark.parametrize("name", [*QUERIES, "run_summary"])
def test_only_the_added_column_of_an_export_becomes_a_label(
    sample_warehouse, label_names, tmp_path, name
):
    is_query = name in QUERIES
    rows = sample_warehouse.query(name) if is_query else sample_warehouse.sql(f"from {name}")
    rows.with_columns(owner=pl.lit("us")).write_csv(tmp_path / "runs.csv")
    assert label_names(tmp_path / "runs.csv") - {"project", "note"} == {"owner"}


@pytest.mark.slow
def test_an_added_column_is_stored_though_another_answer_has_its_name(tmp_path, warehouse):
    write_state(tmp_path / "run", train_log(100))
    warehouse.ingest(tmp_path / "run")
    added = {"threshold": 0.5, "patience": 3, "priority": 1, "reviewer": "ann", "est_hours": 2}
    rows = warehouse.query("runs").with_columns(**{n: pl.lit(v) for n, v in added.items()})
    rows.write_csv(tmp_path / "runs.csv")
    labels = warehouse.label(from_file=tmp_path / "runs.csv").labels
    found = dict(labels.filter(pl.col("name") != "project").select("name", "value_text").rows())
    assert found == {name: str(value) for name, value in added.items()}


@pytest.mark.slow
def test_an_export_of_some_columns_is_known_too(sample_warehouse, label_names, tmp_path):
    rows = sample_warehouse.query("runs", columns="run_name,verdict,best_value,final_value")
    rows.with_columns(patience=3).write_csv(tmp_path / "runs.csv")
    assert label_names(tmp_path / "runs.csv") == {"patience"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("query", "exported", "added"),
    [
        ("runs", "run_name,best_value,final_value", {"status": "shipped", "gap": 99.5}),
        ("runs", "run_name,status,best_value,final_value", {"priority": 1, "threshold": 0.5}),
        ("leaderboard", "run_name,log_key,best_value,best_step", {"source": "us", "rank": 77}),
    ],
)
def test_a_column_of_ours_is_told_from_its_namesake_by_its_cells(
    sample_warehouse, label_names, tmp_path, query, exported, added
):
    rows = sample_warehouse.query(query, columns=exported)
    rows.with_columns(**{n: pl.lit(v) for n, v in added.items()}).write_csv(tmp_path / "runs.csv")
    assert label_names(tmp_path / "runs.csv") == set(added)


@pytest.mark.slow
def test_a_rounded_export_that_lost_a_column_is_known(sample_warehouse, label_names, cli, tmp_path):
    sql = "select * exclude (run_id, epoch), 'us' as owner from run_summary"
    cli("sql", sql, "--digits", 3, "-o", tmp_path / "runs.csv", "-w", sample_warehouse.path)
    assert label_names(tmp_path / "runs.csv") - {"project", "note"} == {"owner"}


@pytest.mark.slow
def test_the_columns_that_are_left_out_are_named(tmp_path, cli, warehouse):
    (tmp_path / "runs.csv").write_text("run_name,best_value,final_value,owner\nrun,1,2,us\n")
    write_state(tmp_path / "run", train_log(10))
    warehouse.ingest(tmp_path / "run", build=False)
    done = cli("label", "--from", tmp_path / "runs.csv", "-w", warehouse.path)
    assert "these are answers, and no labels: best_value, final_value." in done.err


def test_a_sheet_of_ones_own_may_use_the_same_words(label_names, tmp_path):
    (tmp_path / "runs.csv").write_text("run_name,status,verdict\nrun,shipped,good\n")
    assert label_names(tmp_path / "runs.csv") == {"status", "verdict"}
