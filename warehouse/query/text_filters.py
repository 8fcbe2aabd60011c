"""Finding the text that a query looks for, and the column of the table that it looks in."""

import logging
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope, traverse_scope

#: The columns of each table, by the name that SQL gives it, such as `evals` or `staging.repeats`.
#: All names are in lower case.
Tables = Mapping[str, Collection[str]]


class TextFilter(NamedTuple):
    """A condition such as `metric = 'loss'`, or one item of `metric in (...)`."""

    table: str
    column: str
    text: str


def text_filters(
    sql: str, params: Mapping[str, Any], tables: Tables, *, only_if_aggregated: bool
) -> list[TextFilter]:
    """The filters on columns of `tables`. SQL that sqlglot cannot follow has none."""
    # sqlglot warns of statements that it cannot parse, though DuckDB has run them.
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    values = {name.lower().removeprefix("$"): value for name, value in params.items()}
    try:
        trees = [tree for tree in sqlglot.parse(sql, dialect="duckdb") if tree]
        if only_if_aggregated and not any(map(_aggregates, trees)):
            return []
        found = [
            TextFilter(*origin, text)
            for tree in trees
            for scope in _scopes(tree)
            for column, text in _comparisons(scope, values)
            if (origin := _origin(scope, column.table.lower(), column.name.lower(), tables))
        ]
    except (SqlglotError, RecursionError):
        return []
    return list(dict.fromkeys(found))


def _scopes(tree: exp.Expr) -> list[Scope]:
    """sqlglot finds no scope under a statement such as PIVOT, so each query in it is a start."""
    outermost = (node for node in tree.find_all(exp.Query) if not node.find_ancestor(exp.Query))
    return [scope for query in outermost for scope in traverse_scope(query)]


def _aggregates(tree: exp.Expr) -> bool:
    """A function that sqlglot does not know may be an aggregate, and a subquery acts as one."""
    return tree.find(exp.AggFunc, exp.Anonymous, exp.Subquery) is not None


def _comparisons(scope: Scope, params: Mapping[str, Any]) -> Iterator[tuple[exp.Column, str]]:
    for node in scope.find_all(exp.EQ, exp.In):
        # Text that occurs nowhere takes no row away in `not in`.
        if isinstance(node.find_ancestor(exp.Not, exp.Select), exp.Not):
            continue
        if isinstance(node, exp.EQ):
            pairs = [(node.left, node.right), (node.right, node.left)]
        else:
            pairs = [(node.this, item) for item in node.expressions or [node.args.get("field")]]
        for column, compared in pairs:
            if isinstance(column, exp.Column):
                yield from ((column, text) for text in _texts(compared, params))


def _texts(node: exp.Expr | None, params: Mapping[str, Any]) -> list[str]:
    if isinstance(node, exp.Array):
        return [text for item in node.expressions for text in _texts(item, params)]
    if isinstance(node, exp.Placeholder):
        bound = params.get(node.name.lower())
        items = bound if isinstance(bound, list | tuple) else [bound]
        return [item for item in items if isinstance(item, str)]
    return [node.name] if isinstance(node, exp.Literal) and node.is_string else []


def _origin(scope: Scope, qualifier: str, column: str, tables: Tables) -> tuple[str, str] | None:
    """The table and column that a name stands for, through aliases, CTEs and subqueries."""
    for alias, (_, source) in scope.selected_sources.items():
        if qualifier not in ("", alias.lower()):
            continue
        if isinstance(source, Scope):
            if origin := _selected_origin(source, column, tables):
                return origin
        else:
            table = f"{source.db}.{source.name}".lower().removeprefix("main.").lstrip(".")
            if column in tables.get(table, ()):
                return table, column
    is_correlated = scope.is_subquery and qualifier not in ("", *map(str.lower, scope.sources))
    return (
        _origin(scope.parent, qualifier, column, tables) if is_correlated and scope.parent else None
    )


def _selected_origin(scope: Scope, column: str, tables: Tables) -> tuple[str, str] | None:
    """The origin of a column that a CTE or a subquery passes on unchanged."""
    if not isinstance(scope.expression, exp.Select) or scope.outer_columns:
        return None
    selected = scope.expression.selects
    for item in selected:
        if item.alias_or_name.lower() == column:
            plain = item.unalias()
            if not isinstance(plain, exp.Column):
                return None
            return _origin(scope, plain.table.lower(), plain.name.lower(), tables)
    for star in (item for item in selected if item.is_star):
        is_replaced = any(alias.alias.lower() == column for alias in star.find_all(exp.Alias))
        qualifier = star.table.lower() if isinstance(star, exp.Column) else ""
        if not is_replaced and (origin := _origin(scope, qualifier, column, tables)):
            return origin
    return None
