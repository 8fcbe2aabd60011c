"""Hinting at the right spelling when a query finds nothing, as with `metric = 'eval_loss'`."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from warehouse.engine import identifier, literal
from warehouse.statements import rows_of

#: The first rows of an answer. Two are enough to tell whether it found anything.
Head = Sequence[Sequence[Any]]
HEAD_ROWS = 2
_ANSWER = "unfiltered_answer"
# Each filter that is checked reads a column, and a generated query may have thousands.
_MAX_FILTERS = 20
log = logging.getLogger(__name__)


def hint_at_sql(
    engine: DuckDBPyConnection, sql: str, params: Mapping[str, Any], head: Head
) -> None:
    """Warn of each text that the SQL looked for in vain, where something like it exists."""
    if not _looks_empty(head) or not ("'" in sql or params):
        return
    from warehouse.query.describe import catalog
    from warehouse.query.text_filters import text_filters

    # A hint is a courtesy, so a failure to find one must not fail a query that has been answered.
    with suppress(duckdb.Error):
        known = {table.label: table for table in catalog(engine)}
        columns = {name: [c.name.lower() for c in table.columns] for name, table in known.items()}
        filters = text_filters(sql, params, columns, only_if_aggregated=bool(head))
        for name, column, text in filters[:_MAX_FILTERS]:
            table = known[name]
            if text not in table.columns[columns[name].index(column)].accepted_values:
                rows = engine.sql(f"from {identifier(table.schema, table.name)}")
                _hint(engine, rows, f"No row of {name}", column, text)


def hint_at_where(
    engine: DuckDBPyConnection, unfiltered: DuckDBPyRelation, where: str | None, head: Head
) -> None:
    """Warn of each text that a canned query's `where` looked for in vain among its rows."""
    if head or not where or "'" not in where:
        return
    from warehouse.query.describe import catalog
    from warehouse.query.text_filters import text_filters

    with suppress(duckdb.Error):
        columns = {_ANSWER: [name.lower() for name in unfiltered.columns]}
        sql = f"select * from {_ANSWER} where {where}"
        filters = text_filters(sql, {}, columns, only_if_aggregated=False)
        if not filters:
            return
        accepted = {
            (column.name, value)
            for table in catalog(engine, with_staging=False)
            for column in table.columns
            for value in column.accepted_values
        }
        # The query is run once more, and not once for each look at its rows.
        engine.register("query_rows", unfiltered)
        engine.execute(f"create or replace temp table {_ANSWER} as from query_rows")
        for _, column, text in filters[:_MAX_FILTERS]:
            if (column, text) not in accepted:
                _hint(engine, engine.table(_ANSWER), "No row", column, text)


def _looks_empty(head: Head) -> bool:
    """An aggregate of no rows is one row of NULLs and zeros, perhaps beside a constant text."""
    if len(head) != 1:
        return not head
    results = [value for value in head[0] if not isinstance(value, str)]
    return bool(results) and all(
        value is None or (isinstance(value, int | float | Decimal) and value == 0)
        for value in results
    )


def _hint(
    engine: DuckDBPyConnection, rows: DuckDBPyRelation, no_row: str, column: str, text: str
) -> None:
    typed = zip(rows.columns, rows.types, strict=True)
    texts = [name.lower() for name, type in typed if type == "VARCHAR"]
    if column not in texts:
        return
    holds_text = ", ".join(f"bool_or({identifier(name)} = {literal(text)})" for name in texts)
    [found] = rows.aggregate(holds_text).fetchall()
    holders = [name for name, holds in zip(texts, found, strict=True) if holds]
    if column in holders:
        return
    engine.register("column_values", rows.project(f"{identifier(column)} as value").distinct())
    near = rows_of(engine, "spelling/near_values", written=text)
    meant = [
        *(f"{sibling} = {literal(text)}" for sibling in holders),
        *(f"{column} = {literal(value)}" for (value,) in near),
    ]
    if meant:
        log.warning(
            "%s has %s = %s. Did you mean %s?", no_row, column, literal(text), " or ".join(meant)
        )
