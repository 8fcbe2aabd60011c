"""What the database holds: its tables, their keys, columns and traps, and their lineage."""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from warehouse.build.graph import downstream, upstream
from warehouse.build.model import STAGING, Model, label_of, recorded_models
from warehouse.engine import identifier, literal
from warehouse.errors import WarehouseError, unknown
from warehouse.statements import rows_of
from warehouse.tables import BASE_TABLES, TOPICS

# The topics of a mart whose header names none.
_OTHER, _YOURS = "other", "yours"


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    description: str | None
    #: The only values that it can hold; empty if no header lists them.
    accepted_values: list[str]


@dataclass(frozen=True)
class Described:
    """A table or a view, with what its header or its declaration says of it."""

    schema: str
    name: str
    #: `base`, `table` or `view`.
    kind: str
    description: str
    topic: str
    #: The columns that make a row unique; empty if none are declared.
    key: list[str]
    #: What makes the obvious SQL on it silently wrong.
    traps: list[str]
    columns: list[Column]

    @property
    def label(self) -> str:
        return label_of(self.schema, self.name)


def catalog(engine: DuckDBPyConnection, *, with_staging: bool = True) -> list[Described]:
    """The tables by topic, staging last. Within a topic, marts come before base tables."""
    models = {model.name: model for model in recorded_models(engine)}
    relations = rows_of(engine, "describe/relations")
    accepted = _accepted_values(models, {name: names for _, name, _, _, names, *_ in relations})
    found = []
    for schema, name, kind, description, *per_column in relations:
        columns = [
            Column(column, type, meaning, accepted[name][column.lower()])
            for column, type, meaning in zip(*per_column, strict=True)
        ]
        if base := BASE_TABLES.get(name):
            kind, topic, key, traps = "base", base.topic, list(base.key), list(base.traps)
        elif model := models.get(name):
            topic = model.topic or (_OTHER if model.is_bundled else _YOURS)
            key, traps = model.unique_key, model.traps
        else:
            topic, key, traps = _OTHER, [], []
        if schema != STAGING or with_staging:
            topic = STAGING if schema == STAGING else topic
            found.append(Described(schema, name, kind, description, topic, key, traps, columns))
    return sorted(found, key=_place)


def _place(table: Described) -> tuple[object, ...]:
    topic_place = TOPICS.index(table.topic) if table.topic in TOPICS else len(TOPICS)
    return (table.schema == STAGING, topic_place, table.topic, table.kind == "base", table.name)


def _accepted_values(
    models: dict[str, Model], column_names: dict[str, list[str]]
) -> dict[str, dict[str, list[str]]]:
    """By table and column.

    A column that its header passes over has the values of its namesakes upstream, if they agree.
    """
    accepted: dict[str, dict[str, list[str]]] = {
        table: {name.lower(): [] for name in names} for table, names in column_names.items()
    }
    for model in models.values():
        own = accepted.get(model.name, {})
        inputs = [accepted.get(name, {}) for name in model.depends_on]
        for column in own:
            namesakes = [columns[column] for columns in inputs if column in columns]
            agree = namesakes and all(values == namesakes[0] for values in namesakes)
            inherited = namesakes[0] if agree and not model.columns.get(column) else []
            own[column] = model.accepted_values.get(column, inherited)
    return accepted


def tables(engine: DuckDBPyConnection, *, with_staging: bool) -> DuckDBPyRelation:
    """List the tables. A view's rows are not counted, as that would run it."""
    rows = []
    for rank, table in enumerate(catalog(engine, with_staging=with_staging)):
        count = f"(select count(*) from {identifier(table.schema, table.name)})"
        rows.append(
            f"({literal(table.label)}, {literal(table.kind)}, "
            f"{'null' if table.kind == 'view' else count}, {literal(table.description)}, "
            f"{literal(table.topic)}, {rank})"
        )
    return engine.sql(f"""
        select * exclude (rank)
        from (values {", ".join(rows)}) as t(name, kind, "rows", description, topic, rank)
        order by rank
    """)


def find_table(engine: DuckDBPyConnection, text: str) -> Described:
    found = catalog(engine)
    for table in found:
        if text.lower() in (table.name, f"{table.schema}.{table.name}"):
            return table
    raise WarehouseError(unknown("table", text, (table.label for table in found)))


def columns(engine: DuckDBPyConnection, table: Described) -> DuckDBPyRelation:
    return engine.sql(f"""
        select column_name as name, data_type as type, comment as description
        from duckdb_columns()
        where schema_name = {literal(table.schema)} and table_name = {literal(table.name)}
        order by column_index
    """)


def lineage(
    engine: DuckDBPyConnection, table: Described, *, with_staging: bool
) -> tuple[list[str], list[str]]:
    """Everything that a table is built from, and everything that is built from it."""
    models = recorded_models(engine)
    labels = {other.name: other.label for other in catalog(engine, with_staging=with_staging)}
    above, below = (
        sorted(
            (labels[name] for name in walk(models, [table.name]) & labels.keys() - {table.name}),
            key=lambda label: ("." in label, label),
        )
        for walk in (upstream, downstream)
    )
    return above, below
