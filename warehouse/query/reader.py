"""A read-only connection to one whole state of the warehouse."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from warehouse.engine import identifier, literal
from warehouse.errors import UsageError, WarehouseError, did_you_mean
from warehouse.query.current import current_database, rebuild_if_damaged, strictly_current_database

_STREAMED = "the answer"
_NAMES_IN_ROWS = (("labels", "name"), ("run_settings", "name"), ("leaderboard", "log_key"))
_ROWS_PER_FETCH = 2048
_LISTS_TABLES = re.compile(r"\b(show\b|information_schema|duckdb_|sqlite_|pg_)", re.IGNORECASE)


@contextmanager
def reading(
    root: Path, *, allow_files: bool = False, needs_current_build: bool = False
) -> Iterator[DuckDBPyConnection]:
    """DuckDB's errors within the block come out as ours."""
    open_current = strictly_current_database if needs_current_build else current_database
    with open_current(root) as engine:
        confine(engine, allow_files=allow_files)
        try:
            yield engine
        except (duckdb.Error, WarehouseError) as error:
            rebuild_if_damaged(root, engine, error)
            if isinstance(error, WarehouseError):
                raise
            raise WarehouseError(explain(engine, error)) from None


def confine(engine: DuckDBPyConnection, *, allow_files: bool) -> None:
    """Keep a reader from writing a file of its own accord, and from reaching any unless allowed."""
    # A large sort spills to this folder, by default .tmp in the current one.
    engine.sql("set temp_directory = ''")
    if not allow_files:
        engine.sql("set enable_external_access = false; set lock_configuration = true")


def run_sql(
    engine: DuckDBPyConnection, sql: str, params: Mapping[str, Any], *, all_used: bool = True
) -> DuckDBPyRelation:
    """Run each statement with the parameters that it names, and give the rows of the last."""
    statements = engine.extract_statements(sql)
    if not statements:
        raise UsageError("There is no SQL to run.")
    if not isinstance(params, Mapping):
        raise UsageError("Write parameters as $name, and give their values as a mapping.")
    # A numpy scalar has item(), which gives the Python value that DuckDB can bind.
    given = {
        name.lower().removeprefix("$"): value.item() if hasattr(value, "item") else value
        for name, value in params.items()
    }
    named = {name.lower() for statement in statements for name in statement.named_parameters}
    for name in sorted(named - given.keys()):
        raise UsageError(f"${name} has no value. Give it one, as with -p {name}=VALUE.")
    for name in sorted(given.keys() - named) if all_used else ():
        raise UsageError(f"The SQL has no parameter ${name}.{did_you_mean(name, named)}")
    rows = None
    for statement in statements:
        values = {name: given[name.lower()] for name in statement.named_parameters}
        rows = engine.sql(statement, params=values or None)
    return rows if rows is not None else engine.sql("select true as success limit 0")


@contextmanager
def streamed(
    engine: DuckDBPyConnection, rows: DuckDBPyRelation
) -> Iterator[Iterator[tuple[Any, ...]]]:
    """The rows as they are computed. A query that fails at once does so before the block."""
    # The view that is made below would turn up in such an answer, which is short anyway.
    if _LISTS_TABLES.search(rows.sql_query()):
        yield iter(rows.fetchall())
        return
    # A relation's own methods compute all its rows before they give the first.
    engine.register(_STREAMED, rows)
    engine.execute(f"from {identifier(_STREAMED)}")
    fetch = partial(engine.fetchmany, _ROWS_PER_FETCH)
    try:
        yield chain(fetch(), chain.from_iterable(iter(fetch, [])))
    finally:
        engine.interrupt()  # Alone, abort would wait for the work that is under way.
        engine.abort()


def rows_as_dicts(engine: DuckDBPyConnection, sql: str, **params: object) -> list[dict[str, Any]]:
    found = engine.sql(sql, params=params or None)
    names = found.columns
    return [dict(zip(names, row, strict=True)) for row in found.fetchall()]


def set_variables(engine: DuckDBPyConnection, values: Mapping[str, Any]) -> None:
    """Set what `getvariable` gives on this connection. One that is not set is NULL already."""
    for name, value in values.items():
        if value is not None:
            text = (
                f"[{', '.join(map(literal, value))}]" if isinstance(value, list) else literal(value)
            )
            engine.sql(f"set variable {identifier(name)} = {text}")


def add_frames(engine: DuckDBPyConnection, frames: Mapping[str, Any]) -> None:
    """Make each of the caller's data frames a table, for this connection only."""
    taken = engine.sql(
        "select table_name from information_schema.tables where table_schema = 'main'"
    )
    for name in sorted({name.lower() for name in frames} & {name for (name,) in taken.fetchall()}):
        raise UsageError(f"The warehouse has a table called {name}. Give the frame another name.")
    for name, frame in frames.items():
        try:
            engine.register(name, frame)
        except (duckdb.Error, TypeError):
            kind = type(frame).__name__
            raise UsageError(
                f"{name} must be a polars, pandas or Arrow frame, not {kind}."
            ) from None


def explain(engine: DuckDBPyConnection, error: duckdb.Error) -> str:
    # The line that DuckDB quotes of a streamed query is ours, and not the user's.
    message = str(error).partition(f"\n\nLINE 1: from {identifier(_STREAMED)}")[0]
    if isinstance(error, duckdb.PermissionException):
        return f"{message}\nSQL reaches no file outside the warehouse without --allow-files."
    if "read-only mode" in message:
        return "The warehouse is read-only to SQL. To keep a result, add a model or use -o FILE."
    if table := re.search(r'Table with name "?(.+?)"? does not exist', message):
        names = engine.sql("""
            select if(table_schema = 'main', table_name, table_schema || '.' || table_name)
            from information_schema.tables
        """).fetchall()
        hint = did_you_mean(table[1], (name for (name,) in names))
        return f"Unknown table '{table[1]}'.{hint} `warehouse describe` lists the tables."
    if column := re.search(r'Referenced column "(.+?)" (?:was )?not found', message):
        return message + _where_a_name_is_kept(engine, column[1])
    return message


def _where_a_name_is_kept(engine: DuckDBPyConnection, name: str) -> str:
    """People expect a column of what is stored as rows, such as a label or a metric."""
    for table, column in _NAMES_IN_ROWS:
        with suppress(duckdb.Error):  # A copied database may be of a release without the table.
            rows = f"from {table} where {column} = {literal(name)}"
            if engine.sql(f"{rows} limit 1").fetchall():
                return f"\n{name} is no column, but has rows: `{rows}`."
    return ""
