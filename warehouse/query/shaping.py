"""Filtering, sorting and narrowing the rows of a canned query."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from warehouse.engine import identifier
from warehouse.errors import UsageError, unknown
from warehouse.statements import rows_of

_SORT_KEY = re.compile(r"(?P<minus>-)?(?P<name>.+?)(?:[ :](?P<way>asc|desc))?", re.IGNORECASE)


@dataclass(frozen=True)
class Shape:
    #: A SQL condition on the query's columns.
    where: str | None = None
    sort: Sequence[str] = ()
    columns: Sequence[str] = ()
    limit: int | None = None


def shaped(rows: DuckDBPyRelation, shape: Shape) -> DuckDBPyRelation:
    """The rows that pass `where`, sorted, cut to `limit`, and only then narrowed to `columns`."""
    known = rows.columns
    if shape.limit is not None and not 0 <= shape.limit < 2**62:
        raise UsageError(f"limit must be a number of rows, 0 or more, not {shape.limit}.")
    if shape.where:
        try:
            rows = rows.filter(shape.where)
        except (duckdb.BinderException, duckdb.ParserException) as error:
            cause = str(error).splitlines()[0]
            raise UsageError(f"where: {cause}\nThe columns are {', '.join(known)}.") from None
    if keys := [_sort_key(key, rows) for key in _names(shape.sort, known)]:
        # The query's own order settles ties.
        rows = rows.order(", ".join([*keys, "row_number() over ()"]))
    if shape.limit is not None:
        rows = rows.limit(shape.limit)
    if wanted := [_column(name, known) for name in _names(shape.columns, known)]:
        rows = rows.project(", ".join(map(identifier, wanted)))
    return rows


def numbers_from_text(engine: DuckDBPyConnection, rows: DuckDBPyRelation) -> DuckDBPyRelation:
    """A PIVOT may make all its columns text. Make numeric again those that hold only numbers."""
    # A wide PIVOT is slow to plan, and every step that went on from it would plan it again.
    engine.register("text_query", rows)
    engine.execute("create or replace temp table text_answer as from text_query")
    answer = engine.table("text_answer")
    typed = zip(answer.columns, answer.types, strict=True)
    texts = [name for name, kind in typed if kind == "VARCHAR" and name != "run_name"]
    if not texts:
        return answer
    positions, cells = f"range({len(texts)})", f"[{', '.join(map(identifier, texts))}]"
    in_long_form = answer.project(f"unnest({positions}) as position, unnest({cells}) as cell")
    engine.register("text_cells", in_long_form)
    found = rows_of(engine, "shaping/number_types")
    types = {texts[position]: f"::{kind}" for position, kind in found}
    return answer.project(
        ", ".join(f"{identifier(c)}{types.get(c, '')} as {identifier(c)}" for c in answer.columns)
    )


def _names(given: Sequence[str], known: Sequence[str]) -> list[str]:
    """A comma separates names, unless it is part of one."""
    parts = [part for text in given for part in ([text] if text in known else text.split(","))]
    return [part.strip() for part in parts if part.strip()]


def _column(name: str, known: Sequence[str]) -> str:
    for column in known:
        if column.lower() == name.lower():
            return column
    raise UsageError(unknown("column", name, known))


def _sort_key(key: str, rows: DuckDBPyRelation) -> str:
    parts = _SORT_KEY.fullmatch(key)
    if key in rows.columns or not parts:
        name, is_descending = key, False
    else:
        name = parts["name"].strip()
        is_descending = bool(parts["minus"]) or str(parts["way"]).lower() == "desc"
    name = _column(name, rows.columns)
    column = identifier(name)
    # NaN sorts above every number, and would otherwise lead a list of the highest.
    if rows.types[rows.columns.index(name)] == "DOUBLE":
        column = f"nullif({column}, 'nan'::double)"
    return f"{column} {'desc' if is_descending else 'asc'} nulls last"
