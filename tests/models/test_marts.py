"""Every mart about runs can be filtered and grouped by run_name and project, with no join."""

import pytest

from warehouse.build.project import compile_project, find_files
from warehouse.settings import Settings

pytestmark = pytest.mark.slow


def marts_about_runs(warehouse):
    """The columns of each bundled mart that has a run_id."""
    models = compile_project(find_files(Settings()), Settings(), {}).models
    marts = (model.name for model in models if model.schema == "main")
    columns = {mart: warehouse.sql(f"from {mart} limit 0").columns for mart in marts}
    return {mart: names for mart, names in columns.items() if "run_id" in names}


def test_every_mart_with_a_run_id_has_the_runs_name_and_project(grid):
    marts = marts_about_runs(grid)
    assert {"run_series", "run_settings", "run_summary", "waste"} <= marts.keys()
    lacking = {mart for mart, names in marts.items() if {"run_name", "project"} - set(names)}
    assert lacking == set()


def test_every_mart_follows_a_run_into_another_project(own_grid):
    own_grid.label("beta/small", "speech/dead", set={"project": "moved"})
    right = set(own_grid.sql("select run_id, run_name, project from run_summary").rows())
    assert {name for _, name, project in right if project == "moved"} == {
        "beta/small",
        "speech/dead",
    }
    for mart in marts_about_runs(own_grid):
        found = f"select run_id, run_name, project from {mart} where run_id is not null"
        assert set(own_grid.sql(found).rows()) - right == set(), mart
