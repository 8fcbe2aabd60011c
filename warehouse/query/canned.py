"""Canned queries: SQL files with typed parameters."""

import logging
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from warehouse.engine import identifier, literal
from warehouse.errors import ModelError, UsageError, WarehouseError, unknown
from warehouse.header import mapping, read_header, sentence
from warehouse.query.metrics import warn_of_undirected_evals, why_unanswered
from warehouse.query.reader import explain, run_sql
from warehouse.query.runs import find_run
from warehouse.settings import Settings, bundled, read_text, sql_files

log = logging.getLogger(__name__)


def _number(text: str) -> float:
    if math.isnan(number := float(text)):
        raise ValueError(text)
    return number


def _boolean(text: str) -> bool:
    return {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}[
        text.lower()
    ]


_TYPES: dict[str, tuple[Callable[[str], Any], str]] = {
    "text": (str, "text"),
    "metric": (str, "a metric"),
    "run": (str, "a run"),
    "pattern": (str, "a glob"),
    "integer": (int, "a whole number"),
    "number": (_number, "a number, such as 0.5"),
    "boolean": (_boolean, "true or false"),
}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    help: str
    is_required: bool
    default: Any
    #: The values that are allowed, or a query for them.
    one_of: list[Any] | str | None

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
    try:
        return _run(engine, query, given)
    except (duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException) as error:
        raise ModelError(f"{query.path}: {explain(engine, error)}") from None


def _run(
    engine: duckdb.DuckDBPyConnection, query: CannedQuery, given: Mapping[str, Any]
) -> duckdb.DuckDBPyRelation:
    undeclared = {name: value for name, value in given.items() if name not in query.parameters}
    for name in undeclared:
        if not re.search(rf"\${re.escape(name)}\b", query.sql):
            raise UsageError(f"{query.name}: {unknown('parameter', name, query.parameters)}")
    values: dict[str, Any] = {}
    for name, parameter in query.parameters.items():
        if parameter.is_required and given.get(name) is None:
            raise UsageError(f"{query.name} needs -p {name}=VALUE. {parameter.help}".strip())
        values[name] = _value(engine, parameter, given.get(name, parameter.default), values)
    if any(p.type == "metric" and values[p.name] is None for p in query.parameters.values()):
        warn_of_undirected_evals(engine, values.get("pattern") or "*")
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
    if parameter.type == "pattern" and given != parameter.default:
        matching = f"select 1 from runs where run_name glob {literal(value)} limit 1"
        if not engine.sql(matching).fetchall():
            log.warning("No run is named like '%s'. To match a part, put * around it.", value)
    if (choices := parameter.one_of) and given != parameter.default:
        if not isinstance(choices, list):
            rows = run_sql(engine, str(choices), earlier, all_used=False).fetchall()
            choices = [row[0] for row in rows]
        allowed = {str(choice) for choice in choices if choice is not None}
        if allowed.isdisjoint((str(value), str(given))):
            cause = why_unanswered(engine, value) if parameter.type == "metric" else None
            raise WarehouseError(cause or unknown(parameter.name, str(given), allowed))
    return value


def _normal(name: str) -> str:
    return name.lower().replace("_", "-")
