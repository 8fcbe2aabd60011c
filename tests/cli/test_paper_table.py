"""Mean ± std with the best in bold, as a query's header declares it."""

import shutil

import pytest
from given_runs import build, evals, run
from helpers import write_file
from latex import assert_compiles, needs_pdflatex

from warehouse import Warehouse

SCORES = """/*
params:
  project: {default: '%'}
paper_table: {section: project, row: name, column: key, mean: mean, spread: std, count: runs,
  bold: "place = 1", note: note}
*/
from (values
    ('nlp', 'big_*5%', 'acc', 3, 0.81234, 0.0104, 1, null),
    ('nlp', 'big_*5%', 'r_1', 2, -12.345, 1.26, 2, 'one failed'),
    ('nlp', '[small]', 'acc', 1, 0.81234, null, 1, 'alone'),
    ('nlp', '[small]', 'r_1', 1, 45.67, null, 1, 'alone'),
    ('vision', 'base', 'acc', 5, 0.5, 0.0004, 1, null)
) as scores (project, name, key, runs, mean, std, place, note)
where project like $project"""


@pytest.fixture(scope="module")
def team(grid, tmp_path_factory):
    root = shutil.copytree(grid.path, tmp_path_factory.mktemp("paper") / "wh")
    write_file(root / "warehouse.toml", 'query_paths = ["queries"]')
    write_file(root / "queries/scores.sql", SCORES)
    write_file(root / "queries/crowded.sql", SCORES.replace("row: name", "row: project"))
    write_file(root / "queries/misnamed.sql", SCORES.replace("spread: std", "spread: sd"))
    write_file(root / "queries/partial.sql", SCORES.replace("mean: mean,", ""))
    return Warehouse(root)


@pytest.fixture
def query(team, cli):
    return lambda *arguments: cli("query", *arguments, "-w", team.path)


def test_markdown(query):
    done = query("scores", "--format", "markdown")
    assert done.out.splitlines() == [
        "| project | name | runs | acc | r_1 |",
        "| --- | --- | --- | --- | --- |",
        r"| nlp | big\_\*5% | 2 to 3 | **0.8123 ± 0.0104** | -12.3 ± 1.3 |",
        r"| nlp | \[small\] | 1 | **0.8123** | **45.7** |",
        "| vision | base | 5 | **0.5000 ± 0.0004** |  |",
    ]
    assert done.err.splitlines() == [
        "warning: nlp: big_*5% (r_1): one failed",
        "warning: nlp: [small]: alone",
    ]


def test_latex_of_one_project_with_digits(query):
    assert query("scores", "-p", "project=nlp", "--format", "latex", "--digits", 2).out == (
        "\\begin{tabular}{lrrr}\n\\toprule\n"
        "name & runs & acc & r\\_1 \\\\\n\\midrule\n"
        "big\\_{*}5\\% & 2 to 3 & \\textbf{0.81 $\\pm$ 0.01} & $-$12 $\\pm$ 1 \\\\\n"
        "{[}small{]} & 1 & \\textbf{0.81} & \\textbf{46} \\\\\n"
        "\\bottomrule\n\\end{tabular}\n"
    )


@pytest.mark.slow
def test_groups_on_two_metrics(cli, tmp_path):
    scores = {0.1: ([0.7, 0.8, 0.9], [50, 52, 54]), 0.2: ([0.5, 0.6, 0.7], [51, 52, 53])}
    runs = {
        f"study/lr{rate}-s{seed}": run(
            evals(accuracy=[0.1, accuracies[seed]], f1=[10, f1s[seed]]),
            args={"learning_rate": rate, "seed": seed},
        )
        for rate, (accuracies, f1s) in scores.items()
        for seed in range(3)
    }
    asked = ("query", "groups", "-p", "metric=accuracy", "-p", "metric=f1")
    cli(*asked, "-o", tmp_path / "table.md", "-w", build(tmp_path, runs).path)
    assert (tmp_path / "table.md").read_text("utf-8").splitlines() == [
        "| group_name | runs | eval_accuracy | eval_f1 |",
        "| --- | --- | --- | --- |",
        "| learning_rate=0.1 | 3 | **0.800 ± 0.100** | **52.0 ± 2.0** |",
        "| learning_rate=0.2 | 3 | 0.600 ± 0.100 | **52.0 ± 1.0** |",
    ]


def test_rows_stay_plain_with_columns_and_in_other_formats(query):
    narrowed = query("scores", "--format", "markdown", "--columns", "key,mean", "--limit", 1)
    assert narrowed.out.splitlines()[2:] == ["| acc | 0.81234 |"]
    assert len(query("scores", "--format", "csv").out.splitlines()) == 6


@pytest.mark.parametrize(
    ("name", "message"),
    [("crowded", "would share a cell"), ("misnamed", "paper_table: "), ("partial", "its mean")],
)
def test_a_layout_that_cannot_hold_the_rows_is_refused(query, name, message):
    done = query(name, "--format", "latex")
    assert (done.code, done.out, message in done.err) == (1, "", True), done.err


@needs_pdflatex
def test_the_latex_compiles(query, tmp_path):
    query("scores", "-o", tmp_path / "scores.tex")
    query("scores", "-p", "project=none", "-o", tmp_path / "empty.tex")
    query("groups", "-o", tmp_path / "groups.tex")
    assert_compiles(tmp_path, "scores", "empty", "groups")
