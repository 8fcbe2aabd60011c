"""Each project's totals, its checkpoint to ship and its groups of seeds."""

from collections import defaultdict

from duckdb import DuckDBPyConnection

from warehouse.query.reader import rows_as_dicts
from warehouse.query.run_sets import session_variables
from warehouse.statements import rows_of, statement
from warehouse.views.page.sanitize import folder_name, only, without_folders
from warehouse.views.story import Row

_MAX_GROUPS = 50
#: A group links to the comparison of its runs, which holds this many.
_MAX_COMPARED = 20


def checkpoints_to_ship(engine: DuckDBPyConnection, run_ids: list[str]) -> dict[str, Row]:
    """Each project's checkpoint to ship, of these runs. Call this before `pattern` is set.

    With that variable, `best_checkpoints` gives one row for all the runs that match.
    """
    with session_variables(engine, {"run_ids": run_ids}):
        return {row["project"]: row for row in rows_as_dicts(engine, "from best_checkpoints")}


def load_projects(engine: DuckDBPyConnection, to_ship: dict[str, Row]) -> list[Row]:
    """Each project's totals and groups, the largest project first."""
    groups = _seed_groups(engine)
    owners = dict(engine.sql("select path, run_id from checkpoints").fetchall())
    projects = rows_as_dicts(engine, statement("report/listed_projects"))
    for project in projects:
        project["seed_groups"] = groups[project["project"]]
        row = to_ship.get(project["project"])
        project["ship"] = _shipment(row, owners) if row and row["path"] else None
    return projects


def _shipment(row: Row, owners: dict[str, str]) -> Row:
    second = row["runner_up"]
    return only(row, "run_id run_name metric value runner_up_value cautions") | {
        "name": folder_name(row["path"]),
        "runner_up": second and folder_name(second),
        "runner_up_run_id": owners.get(second),
    }


def _seed_groups(engine: DuckDBPyConnection) -> dict[str, list[Row]]:
    # A group is named by its settings, some of which may be paths.
    values = [text for (text,) in rows_of(engine, "report/slashed_values")]
    groups = defaultdict(list)
    for row in rows_as_dicts(
        engine, statement("report/listed_groups"), most_groups=_MAX_GROUPS, most_runs=_MAX_COMPARED
    ):
        name = row["group_name"]
        for value in values:
            if f"={value}" in name:
                name = name.replace(f"={value}", f"={without_folders(value)}")
        told = only(row, "log_key runs mean ci_low ci_high against_best note run_ids total_groups")
        groups[row["project"]].append(told | {"name": name})
    return groups
