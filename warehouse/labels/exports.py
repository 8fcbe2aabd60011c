"""Telling the warehouse's own columns, in a file that it wrote, from those that a person added.

A heading alone proves nothing, since a person may well call a column `priority` or `status`. So a
column is ours only if the file holds a whole export with it, or if its cells are our answers.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from datetime import datetime
from typing import Any

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from warehouse.build.model import recorded_models
from warehouse.engine import identifier
from warehouse.labels.values import RESERVED
from warehouse.query.canned import query_files, read_query
from warehouse.query.reader import run_sql
from warehouse.settings import Settings

#: Opens the built database, which only a file that began as an export needs.
OpenDatabase = Callable[[], AbstractContextManager[DuckDBPyConnection]]
#: The filled cells of one row of the file, by heading.
Cells = Mapping[str, str]

RUN_COLUMNS = ("run_id", "run_name")
# A file with two of these headings began as an export, since nobody else would choose them.
_TELLTALES = {
    *("primary_metric", "log_key", "main_finding", "first_step", "best_step", "converged_step"),
    *("best_value", "final_value"),
}
# `--digits 2` moves a number by up to this share, and a spreadsheet may round it too.
_ROUNDING = 0.05


def exported_columns(
    headings: Sequence[str], rows: Sequence[Cells], open_database: OpenDatabase
) -> list[str]:
    """The headings that came from the query or table which the file was exported from.

    So `patience` is ours in an export of `query early-stopping`, and the user's own in an export
    of `query runs`.
    """
    given = set(headings)
    if not _has_telltales(given):
        return []
    explained: list[set[str]] = [set()]
    with open_database() as engine:
        for sql, params in _exportable(engine):
            described = run_sql(engine, f"describe {sql}", params, all_used=False)
            columns = {name for name, *_ in described.fetchall()}
            if not _has_telltales(columns & given):
                continue
            if columns <= given:
                explained.append(columns)
            else:  # Some columns of the export may have been deleted, or never asked for.
                answer = run_sql(engine, sql, params, all_used=False)
                explained.append(_agreeing_columns(answer, given, rows))
    # The file came from the query or table that explains the most of it.
    ours = max(explained, key=len) | _TELLTALES
    return [name for name in headings if name in ours and name not in (*RESERVED, *RUN_COLUMNS)]


def _has_telltales(columns: set[str]) -> bool:
    return len(columns & _TELLTALES) >= 2


def _exportable(engine: DuckDBPyConnection) -> Iterator[tuple[str, dict[str, Any]]]:
    """The SQL of each bundled query and mart. A user's own may well select their labels."""
    for query in map(read_query, query_files(Settings()).values()):
        defaults = {name: parameter.default for name, parameter in query.parameters.items()}
        yield query.sql, defaults
    for model in recorded_models(engine):
        if model.is_bundled and model.schema == "main":
            yield f"from {model.relation}", {}


def _agreeing_columns(answer: DuckDBPyRelation, given: set[str], rows: Sequence[Cells]) -> set[str]:
    """The columns of which most cells are what the answer says of the row's run.

    Not all cells need be, since some runs may have trained on since the export.
    """
    shared = [name for name in answer.columns if name in given]
    run_column = next((name for name in RUN_COLUMNS if name in shared), None)
    if run_column is None:
        return set()
    answered: dict[tuple[str, str], set[Any]] = defaultdict(set)
    for values in answer.project(", ".join(map(identifier, shared))).distinct().fetchall():
        run = values[shared.index(run_column)]
        for name, value in zip(shared, values, strict=True):
            answered[run, name].add(value)
    agreeing = set()
    for name in shared:
        agreements = [
            any(_is_written_as(value, row[name]) for value in answered[row[run_column], name])
            for row in rows
            if name in row and (row.get(run_column), name) in answered
        ]
        if sum(agreements) > len(agreements) / 2:
            agreeing.add(name)
    return agreeing


def _is_written_as(value: Any, cell: str) -> bool:
    if value is None:
        return False
    with suppress(ValueError):
        if isinstance(value, datetime):
            return datetime.fromisoformat(cell).date() == value.date()
        if isinstance(value, float) and math.isfinite(value):
            return math.isclose(float(cell), value, rel_tol=_ROUNDING)
        if type(value) is int:
            return float(cell) == value
    return cell.casefold() == str(value).strip().casefold()
