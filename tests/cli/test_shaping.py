"""Shaping a canned query's rows, rounding them, LaTeX, and data frames."""

import pandas as pd
import polars as pl
import pytest
from latex import assert_compiles, needs_pdflatex

from warehouse import WarehouseError
from warehouse.engine import literal

ODD_TEXTS = ["[a]_b & 5% #1 {x} $y$", "*\\input{z} ~ ^ <a|b>", "(total) a--b `c`"]
ODD_ROWS = f"select unnest([{', '.join(map(literal, ODD_TEXTS))}]) as a_name, -1.23456::double as x"


def test_where_sort_columns_and_limit(grid, cli):
    shape = ["--where", "project = 'tasks' and best_value > 1", "--sort", "status,best_value desc"]
    narrow = ["--columns", "best_value,run_name", "--limit", "2", "--format", "csv"]
    found = cli("query", "runs", *shape, *narrow, "-w", grid.path).out
    assert found.split() == ["best_value,run_name", "30.0,tasks/b-high", "10.0,tasks/b-low"]


def test_nan_sorts_last_and_ties_keep_the_order_of_the_query(grid):
    found = grid.query("runs", {"pattern": "speech/*"}, sort="-final_value", columns="run_name")
    assert found["run_name"].str.slice(7).to_list() == ["other", "good", "good-copy", "dead"]


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        (["--sort", "best_valeu"], "Did you mean 'best_value'"),
        (["--columns", "run_name,verdikt"], "Did you mean 'verdict'"),
        (["--where", "nope > 1"], "The columns are run_name, status"),
        (["--where", "1 = 1; select 2"], "where: "),
    ],
)
def test_a_mistake_in_the_shape_is_bad_usage(grid, cli, shape, message):
    finished = cli("query", "runs", *shape, "-w", grid.path)
    assert (finished.code, message in finished.err) == (2, True)


def test_digits_are_significant_and_spare_whole_numbers(grid, cli):
    numbers = "select 0.000123456::double a, 16.384::double b, 12345.6::double c, 123456 d"
    found = cli("sql", numbers, "--digits", "3", "--format", "csv", "-w", grid.path).out
    assert found.split()[1] == "0.000123,16.4,12346.0,123456"


def test_latex(grid, cli):
    found = cli("sql", f"{ODD_ROWS} limit 1", "--format", "latex", "--digits", "2", "-w", grid.path)
    assert found.out.splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"a\_name & x \\",
        r"\midrule",
        r"{[}a{]}\_b \& 5\% \#1 \{x\} \$y\$ & $-$1.2 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


@needs_pdflatex
def test_latex_compiles(grid, cli, tmp_path):
    cli("sql", ODD_ROWS, "-o", tmp_path / "odd.tex", "-w", grid.path)
    cli("query", "waste", "-o", tmp_path / "waste.tex", "-w", grid.path)
    assert_compiles(tmp_path, "odd", "waste")


@pytest.mark.parametrize("library", [pl, pd])
def test_sql_joins_the_caller_s_frames(grid, library):
    teams = library.DataFrame({"project": ["beta", "tasks"], "team": ["red", "blue"]})
    query = "select team, count(*) as runs from run_summary join teams using (project) group by 1"
    found = grid.sql(f"{query} order by 1", frames={"teams": teams}).to_pandas()
    assert found.values.tolist() == [["blue", 4], ["red", 2]]


@pytest.mark.parametrize(
    ("frames", "message"),
    [({"runs": pl.DataFrame({"a": [1]})}, "another name"), ({"mine": "text"}, "not str")],
)
def test_a_frame_that_cannot_be_a_table_is_refused(grid, frames, message):
    with pytest.raises(WarehouseError, match=message):
        grid.sql("select 1", frames=frames)
