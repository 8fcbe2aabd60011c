"""The folders of the bundled models are layers, and a rule stands on its own."""

import re
from pathlib import Path

import pytest
import sqlglot
from helpers import ROOT
from sqlglot import exp

from warehouse.build.finding_rules import CROSS_RUN, REPORTED
from warehouse.build.graph import upstream
from warehouse.build.project import compile_project, find_files
from warehouse.settings import Settings

LAYERS = ["lookups", "runs", "series", "findings", "outcomes", "comparisons"]


@pytest.fixture(scope="module")
def models():
    return compile_project(find_files(Settings()), Settings(), {}).models


def layer_of(model):
    if model.name in (REPORTED, CROSS_RUN):
        return LAYERS.index("findings")
    return LAYERS.index(Path(model.path).relative_to(ROOT / "dbt_like_models").parts[0])


def test_no_model_selects_from_a_later_layer(models):
    layers = {model.name: layer_of(model) for model in models}
    backwards = [
        (model.name, name)
        for model in models
        for name in model.depends_on
        if layers.get(name, 0) > layers[model.name]
    ]
    assert backwards == []


def test_the_findings_are_the_rules_and_only_the_unions_select_from_one(models):
    rules = {model.name for model in models if model.finding_columns}
    in_the_layer = {model.name for model in models if LAYERS[layer_of(model)] == "findings"}
    assert in_the_layer - rules == {REPORTED, CROSS_RUN}
    assert {model.name for model in models if rules & set(model.depends_on)} == {
        REPORTED,
        CROSS_RUN,
    }


def test_the_rule_that_compares_runs_leaves_bests_and_checkpoints_per_run(models):
    per_run = {model.name for model in models if model.per_run}
    assert {"failures", "convergence", "saved_checkpoints"} <= per_run
    assert "finding_behind_peers" not in per_run


def test_the_thresholds_that_a_rule_lists_are_those_of_models_that_it_is_built_from(models):
    project = compile_project(find_files(Settings()), Settings(), {})
    for rule in project.rules:
        sources = upstream(models, [f"finding_{rule.name}"])
        texts = "".join(Path(model.path).read_text() for model in models if model.name in sources)
        assert [name for name in rule.thresholds if f"${name}" not in texts] == [], rule.name


def test_no_view_uses_a_function_that_duckdb_1_4_cannot_read(models):
    views = [model for model in models if model.materialized == "view"]
    assert [view.name for view in views if re.search(r"\bif\(", view.sql)] == []


def lists_walked_for_each_item(sql):
    """DuckDB puts an alias's whole expression in its place, even within a loop over a list."""
    for loop in sqlglot.parse_one(sql, "duckdb").find_all(exp.Lambda, exp.Comprehension):
        select = loop.find_ancestor(exp.Select)
        aliases = {each.alias: each.this for each in select.selects if isinstance(each, exp.Alias)}
        whole = loop if isinstance(loop, exp.Lambda) else loop.find_ancestor(exp.Array)
        outside = [loop.args.get("iterator"), loop.args.get("expression")]
        passed_over = {id(name) for part in filter(None, outside) for name in part.walk()}
        waiting = [x.name for x in whole.find_all(exp.Identifier) if id(x) not in passed_over]
        while waiting:
            if definition := aliases.pop(name := waiting.pop(), None):
                if re.search(
                    r"list_(avg|median|sum|min|max|sort)", definition.sql("duckdb").lower()
                ):
                    yield name
                waiting += [x.name for x in definition.find_all(exp.Identifier)]


def test_no_model_walks_a_list_again_for_each_of_its_items(models):
    quadratic = "select list_avg(x) as mean, 2 * mean as bar, [item > bar for item in x] from t"
    assert list(lists_walked_for_each_item(quadratic)) == ["mean"]
    assert [(m.name, name) for m in models for name in lists_walked_for_each_item(m.sql)] == []
