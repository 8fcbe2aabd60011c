"""Finding what a model's SQL refers to. Few modules use sqlglot, whose API often changes."""

import logging
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import ParseError, SqlglotError

from warehouse.build.references import Mention, References
from warehouse.errors import ModelError

_DIALECT = sqlglot.Dialect.get_or_raise("duckdb")
_INDIRECT = ("query", "query_table")
_GENERATORS = (exp.GenerateSeries, exp.Unnest)


@lru_cache(maxsize=256)
def parse_select(path: Path, text: str) -> References:
    # sqlglot warns of statements that it cannot parse, and we refuse those ourselves.
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    try:
        tokens = _DIALECT.tokenize(text)
        trees = [
            tree
            for tree in _DIALECT.parser().parse(tokens, text)
            if tree and not isinstance(tree, exp.Semicolon)
        ]
    except ParseError as error:
        first = error.errors[0] if error.errors else {}
        hint = " Models are plain SQL, with no Jinja." if "{{" in text else ""
        line, near = first.get("line", 1), first.get("highlight", "")
        raise ModelError(f"{path}:{line}: syntax error near '{near}'.{hint}") from None
    except SqlglotError:
        raise ModelError(f"{path}: a quote or a comment is never closed.") from None
    if len(trees) != 1 or not isinstance(trees[0], exp.Query | exp.Pivot | exp.Values):
        raise ModelError(f"{path}: the file must hold exactly one SELECT.")

    tables, files, reads_outside = [], [], False
    for table in trees[0].find_all(exp.Table):
        name = table.this
        if table.catalog or (isinstance(name, exp.Anonymous) and name.name.lower() in _INDIRECT):
            raise ModelError(
                f"{path}: {table.sql(_DIALECT)} hides which table is read. Write its plain name."
            )
        if not isinstance(name, exp.Identifier):
            if not isinstance(name, _GENERATORS):
                reads_outside = True
                files += _paths(name)
        elif "." in table.name:
            reads_outside = True
            files.append(table.name)
        elif table.db or table.name.lower() not in _visible_ctes(table):
            start, end, line = (name.meta.get(key, 1) for key in ("start", "end", "line"))
            tables.append(Mention(table.name.lower(), start, end + 1, line, table.db.lower()))
    variables = [
        Mention(name.text.lower(), sign.start, name.end + 1, sign.line)
        for sign, name in pairwise(tokens)
        if sign.token_type == TokenType.PARAMETER and sign.text == "$"
    ]
    last = next(token for token in reversed(tokens) if token.token_type != TokenType.SEMICOLON)
    return References(tables, variables, reads_outside, files, last.end + 1)


def _paths(function: exp.Expr) -> list[str]:
    """A function such as read_csv takes a path, or a list of them, as its first argument."""
    first = next(function.iter_expressions(), None)
    return [
        f"${node.name.lower()}" if isinstance(node, exp.Placeholder) else node.name
        for node in (first.find_all(exp.Literal, exp.Placeholder) if first else ())
    ]


def _visible_ctes(table: exp.Table) -> Iterator[str]:
    """A CTE sees those before it, and itself only if recursive: `with runs as (from runs)`."""
    below: exp.Expr = table
    while (node := below.parent) is not None:
        if isinstance(node, exp.With):
            ctes = node.expressions if node.recursive else node.expressions[: below.index]
            yield from (cte.alias.lower() for cte in ctes)
        else:
            for clause in node.iter_expressions():
                if isinstance(clause, exp.With) and clause is not below:
                    yield from (cte.alias.lower() for cte in clause.expressions)
        below = node
