"""Opening DuckDB, and writing names and values into its SQL."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Scalar = str | int | float | bool | None


def connect() -> "DuckDBPyConnection":
    """An empty database of its own. Files are attached: a direct connection would be cached."""
    import duckdb

    engine = duckdb.connect(
        config={"autoinstall_known_extensions": False, "python_enable_replacements": False}
    )
    engine.sql("set enable_progress_bar = false")
    return engine


def identifier(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def literal(value: Scalar) -> str:
    match value:
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case int():
            return f"({value})" if value < 0 else str(value)
        case float():
            return f"('{value!r}'::double)"
        case str():
            return "'" + value.replace("'", "''") + "'"


def unique_names(columns: Iterable[str]) -> list[str]:
    """A join can repeat a column's name, which a frame or a JSON object cannot."""
    names: list[str] = []
    for column in columns:
        name, copies = column, 0
        while name in names:
            copies += 1
            name = f"{column}_{copies}"
        names.append(name)
    return names
