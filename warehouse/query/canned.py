"""Canned queries: SQL files with typed parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from warehouse.engine import identifier, literal
from warehouse.errors import ModelError, UsageError, WarehouseError, unknown
from warehouse.header import mapping, read_header, sentence
from warehouse.query.reader import run_sql
from warehouse.query.runs import find_run
from warehouse.settings import Settings, bundled, read_text, sql_files


def _boolean(text: str) -> bool:
    return {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}[
        text.lower()
    ]


_TYPES: dict[str, tuple[Callable[[str], Any], str]] = {
    "text": (str, "text"),
    "run": (str, "a run"),
    "integer": (int, "a whole number"),
    "number": (float, "a number, such as 0.5"),
    "boolean": (_boolean, "true or false"),
}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    help: str
    is_required: bool
    default: Any
    #: A query for the values that are allowed.
    one_of: str | None

    def summary(self) -> str:
        if self.is_required:
            return f"{self.help} Required.".strip()
        return (
            self.help if self.default is None else f"{self.help} Default: {self.default}.".strip()
        )


@dataclass(frozen=True)
class CannedQuery:
    name: str
    path: Path
    description: str
    parameters: dict[str, Parameter]
    sql: str


def query_files(settings: Settings) -> dict[str, Path]:
    ours = bundled("sql")
    files: dict[str, Path] = {}
    for folder in (ours, *settings.query_paths):
        for path in sql_files(folder):
            other = files.setdefault(_normal(path.stem), path)
            if other != path:
                owner = "a bundled query" if other.is_relative_to(ours) else other
                raise ModelError(
                    f"{path}: the name {path.stem} is taken by {owner}. Rename the file."
                )
    return dict(sorted(files.items()))


def find_query(settings: Settings, name: str) -> CannedQuery:
    files = query_files(settings)
    if _normal(name) not in files:
        raise WarehouseError(unknown("query", name, (path.stem for path in files.values())))
    return read_query(files[_normal(name)])


def read_query(path: Path) -> CannedQuery:
    text = read_text(path)
    header = read_header(path, text, ("description", "params"))
    parameters = {}
    for name, spec in mapping(path, "params", header.get("params")).items():
        spec = mapping(path, f"parameter {name}", spec, ("type", "default", "help", "one_of"))
        kind = str(spec.get("type", "text"))
        if kind not in _TYPES:
            raise ModelError(f"{path}: parameter {name}: {unknown('type', kind, _TYPES)}")
        parameters[name] = Parameter(
            name,
            kind,
            sentence(spec.get("help")),
            "default" not in spec,
            spec.get("default"),
            spec.get("one_of"),
        )
    return CannedQuery(path.stem, path, sentence(header.get("description")), parameters, text)


def run_query(
    engine: duckdb.DuckDBPyConnection, query: CannedQuery, given: Mapping[str, Any]
) -> duckdb.DuckDBPyRelation:
    undeclared = {name: value for name, value in given.items() if name not in query.parameters}
    for name in undeclared:
        if f"${name}" not in query.sql:
            raise UsageError(f"{query.name}: {unknown('parameter', name, query.parameters)}")
    values: dict[str, Any] = {}
    for name, parameter in query.parameters.items():
        if parameter.is_required and given.get(name) is None:
            raise UsageError(f"{query.name} needs -p {name}=VALUE. {parameter.help}".strip())
        values[name] = _value(engine, parameter, given.get(name, parameter.default), values)
    if "getvariable" in query.sql:  # A PIVOT whose columns come from the data can bind nothing.
        for name, value in values.items():
            engine.sql(f"set variable {identifier(name)} = {literal(value)}")
    return run_sql(engine, query.sql, undeclared | values, all_used=False)


def _value(
    engine: duckdb.DuckDBPyConnection, parameter: Parameter, given: Any, earlier: Mapping[str, Any]
) -> Any:
    if given is None:
        return None
    convert, wanted = _TYPES[parameter.type]
    try:
        value = convert(str(given))
    except (ValueError, KeyError):
        raise UsageError(f"{parameter.name} must be {wanted}, not '{given}'.") from None
    if parameter.type == "run":
        value = find_run(engine, value)
    if parameter.one_of and given != parameter.default:
        rows = run_sql(engine, parameter.one_of, earlier, all_used=False).fetchall()
        allowed = {str(row[0]) for row in rows if row[0] is not None}
        if str(value) not in allowed:
            raise WarehouseError(unknown(parameter.name, str(given), allowed))
    return value


def _normal(name: str) -> str:
    return name.lower().replace("_", "-")
