"""`describe` takes its topics, keys and traps from headers and the base tables' declarations."""

import shutil

import pytest
from helpers import write_file

from warehouse import ModelError, Warehouse
from warehouse.query.describe import catalog
from warehouse.tables import BASE_TABLES, TOPICS

BUDGETS = """/*
description: What each team may spend.
topic: money
unique_key: [team, year]
traps:
  - "Amounts are in cents: divide by 100."
columns:
  team: {tests: [{accepted_values: [red, blue]}]}
*/
select 'red' as team, 2025 as year, 5 as cents"""


@pytest.fixture(scope="module")
def described(grid, tmp_path_factory):
    root = shutil.copytree(grid.path, tmp_path_factory.mktemp("described") / "wh")
    write_file(root / "warehouse.toml", 'model_paths = ["models"]')
    write_file(root / "models/budgets.sql", BUDGETS)
    write_file(root / "models/teams.sql", "select team from budgets")
    write_file(root / "models/staging/helper.sql", "from teams")
    Warehouse(root).build()
    return Warehouse(root)


def test_the_internal_tables_are_listed_only_on_request(described, cli):
    in_file = "select if(table_schema = 'main', '', 'staging.') || table_name"
    names = set(described.sql(f"{in_file} from information_schema.tables").to_series())
    assert set(described.describe(all=True)["name"]) == names
    assert set(described.describe()["name"]) == {name for name in names if "." not in name}
    printed = cli("describe", "-w", described.path).out
    assert "\nmoney\n  budgets " in printed
    assert "\nyours\n  teams " in printed
    assert "staging" not in printed
    assert "staging.helper" in cli("describe", "--all", "-w", described.path).out


def test_the_schema_has_a_users_marts_with_their_keys_values_and_traps(described, cli, tmp_path):
    text = described.describe(schema=True)
    assert (
        "## money\n\n"
        "budgets (key: team, year): What each team may spend.\n"
        "- varchar: team (red|blue); integer: year, cents\n"
        "- Trap: Amounts are in cents: divide by 100.\n"
    ) in text
    assert "teams: Defined in teams.sql.\n- varchar: team (red|blue)\n" in text
    assert "\nevals (key: run_id, log_index, log_key): " in text
    assert ("staging." in text, "speech" in text) == (False, False)
    assert cli("describe", "--schema", "-w", described.path).out == text
    cli("describe", "--schema", "-o", tmp_path / "schema.md", "-w", described.path)
    assert (tmp_path / "schema.md").read_text("utf-8") == text
    assert cli("describe", "--schema", "--format", "csv", "-w", described.path).code == 2


def test_the_schema_is_whole_and_short_enough_to_paste(grid):
    text = grid.describe(schema=True)
    assert [name for name in grid.describe()["name"] if f"\n{name} (key: " not in text] == []
    assert len(text) < 24_000


def test_each_bundled_table_has_a_topic_and_only_the_values_that_are_shown(grid):
    assert set(grid.describe()["topic"]) == set(TOPICS)
    with grid._access.reading() as engine:
        for table in catalog(engine, with_staging=False):
            for column in (column for column in table.columns if column.accepted_values):
                held = engine.sql(f"select distinct {column.name} from {table.name}").fetchall()
                assert {value for (value,) in held} <= {*column.accepted_values, None}, table.name


def test_one_table_shows_its_key_and_traps(described, cli):
    assert cli("describe", "budgets", "-w", described.path).out.endswith(
        "Key:        team, year\n"
        "Trap:       Amounts are in cents: divide by 100.\n"
        "Upstream:   none\n"
        "Downstream: teams\n"
    )
    with_staging = cli("describe", "budgets", "--all", "-w", described.path).out
    assert with_staging.endswith("Downstream: teams, staging.helper\n")


@pytest.mark.slow
def test_the_key_of_each_base_table_is_unique(grid):
    for name, table in BASE_TABLES.items():
        repeated = f"select {', '.join(table.key)} from {name} group by all having count(*) > 1"
        assert grid.sql(repeated).rows() == []


def test_a_trap_that_yaml_would_split_is_refused(own_grid):
    write_file(own_grid.path / "warehouse.toml", 'model_paths = ["models"]')
    write_file(own_grid.path / "models/budgets.sql", BUDGETS.replace('"', ""))
    with pytest.raises(ModelError, match="Quote one that holds a colon"):
        own_grid.build()
