"""The tests that a model's header declares, each as a query for the rows that fail it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from warehouse.engine import identifier, literal
from warehouse.errors import ModelError, unknown
from warehouse.header import listed

_TESTS = ("unique", "not_null", "accepted_values", "relationships")


def declared_tests(
    path: Path,
    relation: str,
    header: Mapping[str, Any],
    columns: Mapping[str, Mapping[str, Any]],
    locate: Callable[[str], str],
) -> dict[str, str]:
    """`locate` gives the relation that a table's name stands for."""
    tests = {}
    if key := [str(name) for name in listed(header.get("unique_key"))]:
        tests[f"unique_key({', '.join(key)})"] = _repeats(relation, key)
    for name, spec in columns.items():
        column = identifier(name)
        known = f"(from {relation} where {column} is not null)"
        for test in listed(spec.get("tests")):
            match test:
                case "unique":
                    kind, sql = test, _repeats(known, [name])
                case "not_null":
                    kind, sql = test, f"from {relation} where {column} is null"
                case {"accepted_values": [*values] | {"values": [*values]}} if values:
                    allowed = ", ".join(literal(_scalar(v)) for v in values if v is not None)
                    kind, sql = "accepted_values", f"from {known} where {column} not in ({allowed})"
                case {"relationships": str(target)} if "." in target:
                    table, _, other = target.rpartition(".")
                    kind = "relationships"
                    sql = (
                        f"from {known} as child anti join {locate(table)} as parent "
                        f"on child.{column} = parent.{identifier(other)}"
                    )
                case _:
                    raise ModelError(f"{path}: column {name}: {_explain(test)}")
            tests[f"{kind}({name})"] = sql
    for condition in map(str, listed(header.get("asserts"))):
        tests[f"assert {condition}"] = f"from {relation} where not ({condition}\n)"
    return tests


def accepted_values(columns: Mapping[str, Mapping[str, Any]]) -> dict[str, list[str]]:
    """The values that each column with such a test may hold."""
    accepted = {}
    for name, spec in columns.items():
        for test in listed(spec.get("tests")):
            match test:
                case {"accepted_values": [*values] | {"values": [*values]}}:
                    accepted[name] = [str(value) for value in values if value is not None]
    return accepted


def _repeats(relation: str, key: list[str]) -> str:
    columns = ", ".join(map(identifier, key))
    return f"select {columns}, count(*) as copies from {relation} group by all having count(*) > 1"


def _scalar(value: Any) -> str | float:
    return value if isinstance(value, str | int | float) else str(value)


def _explain(test: Any) -> str:
    name = str(next(iter(test), "") if isinstance(test, dict) else test)
    if name not in _TESTS:
        return unknown("test", name, _TESTS)
    return (
        "write tests as unique, not_null, {accepted_values: [a, b]} or {relationships: t.column}."
    )
