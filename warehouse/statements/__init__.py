"""The SQL that commands send to a built database, as files beside this one.

A statement may select from another in its folder by that file's name, as models do.
"""

import re
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_FOLDER = Path(__file__).parent
_OPENING_WITH = re.compile(r"^with ", re.MULTILINE)
_TABLE = re.compile(r"\b(?:from|join) (\w+)")


@cache
def statement(name: str) -> str:
    """The text of a file such as `gates/broken_runs`, led by those that it selects from."""
    path = _FOLDER / f"{name}.sql"
    steps = [f"{other.stem} as ({other.read_text('utf-8')})" for other in _upstream(path)]
    text = path.read_text("utf-8")
    if not steps:
        return text
    own_steps, has_with = _OPENING_WITH.subn("", text, count=1)
    return f"with {', '.join(steps)}{',' if has_with else ''}\n{own_steps}"


def rows_of(engine: "DuckDBPyConnection", name: str, **params: object) -> list[tuple[Any, ...]]:
    return engine.sql(statement(name), params=params or None).fetchall()


def _upstream(path: Path) -> list[Path]:
    """The statements that this one is built from, each after those that it needs."""
    named = (path.with_stem(table) for table in _TABLE.findall(path.read_text("utf-8")))
    inputs = [other for other in named if other != path and other.exists()]
    return list(dict.fromkeys(step for other in inputs for step in (*_upstream(other), other)))
