"""A model, and the tables that the runner itself provides."""

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING

from warehouse.database import build_info
from warehouse.engine import identifier
from warehouse.tables import BASE_TABLES, Table

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

STAGING = "staging"


def label_of(schema: str, name: str) -> str:
    """A table's name as a user writes it."""
    return name if schema == "main" else f"{schema}.{name}"


@dataclass(frozen=True)
class Model:
    name: str
    #: `main` or `staging`.
    schema: str
    path: str
    is_bundled: bool
    #: The file's text, line for line, with its variables written in.
    sql: str
    description: str
    materialized: str
    #: The header declares the model per-run, and it reads nothing that spans runs.
    per_run: bool
    #: The model reads no base table and no file, however indirectly.
    is_constant: bool
    depends_on: list[str]
    #: The description of each column that the header gives one.
    columns: dict[str, str]
    #: The name of each test in the header, and a query for the rows that fail it.
    tests: dict[str, str]
    #: The paths and globs of the files that it reads.
    files: list[str] = field(default_factory=list)
    #: The columns that it must select because it declares a finding, and their descriptions.
    finding_columns: dict[str, str] = field(default_factory=dict)
    unique_key: list[str] = field(default_factory=list)
    #: The values that the header's `accepted_values` tests allow, by column.
    accepted_values: dict[str, list[str]] = field(default_factory=dict)
    #: The heading that `describe` lists it under; empty if the header names none.
    topic: str = ""
    #: What makes the obvious SQL on it silently wrong, a sentence or two each.
    traps: list[str] = field(default_factory=list)

    @property
    def relation(self) -> str:
        return identifier(self.schema, self.name)

    @property
    def label(self) -> str:
        return label_of(self.schema, self.name)


def recorded_models(engine: "DuckDBPyConnection") -> list[Model]:
    """The models of a built database, in build order. Another release may have built it."""
    known = {each.name for each in fields(Model)}
    recorded = build_info(engine, "models").get("models", ())
    try:
        return [Model(**{key: model[key] for key in known & model.keys()}) for model in recorded]
    except TypeError:  # That release did not record all that a model needs.
        return []


DIRECTION_SETTINGS = Table(
    "direction_settings",
    "One row per entry of [directions] in warehouse.toml.",
    (),
    {
        "pattern": ("VARCHAR", "A metric name or a glob."),
        "higher_is_better": ("BOOLEAN", "The entry says max."),
        "priority": ("BIGINT", "Of several matches the lowest wins: names first, then globs."),
    },
)
BUILD_INFO = Table(
    "build_info",
    "One row per fact that tells whether this file is up to date. For the runner's own use.",
    (),
    {"name": ("VARCHAR", "The fact."), "value": ("VARCHAR", "Its value, as JSON.")},
)
BUILT_FOLDERS = Table(
    "built_folders",
    "One row per run folder in this file. For the runner's own use.",
    (),
    {
        "run_dir": ("VARCHAR", "The run folder."),
        "revision": ("VARCHAR", "The version of its rows that this file holds."),
    },
)
FAULTY_FILES = Table(
    "faulty_files",
    "One row per file that is in rejects, or has a detail in log_files, and its run folder.",
    (),
    {
        "path": ("VARCHAR", "The file."),
        "run_dir": ("VARCHAR", "The run folder that it lies in, which may hold no run."),
        "modified_at": ("TIMESTAMP", "When it was last written (UTC); NULL if that is not known."),
    },
)
RUNNER_TABLES = {
    table.name: table for table in (DIRECTION_SETTINGS, BUILD_INFO, BUILT_FOLDERS, FAULTY_FILES)
}
#: The schema of each table that is no model.
PROVIDED = dict.fromkeys(BASE_TABLES, "main") | dict.fromkeys(RUNNER_TABLES, STAGING)
