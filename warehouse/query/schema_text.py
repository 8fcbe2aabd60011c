"""The whole schema as one short text, to paste to a colleague or a coding agent."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from warehouse.query.describe import Column, Described

# This holds for every table. What holds for one table is in its header or its declaration.
_PREFACE = """\
# A warehouse of Hugging Face Trainer runs

The SQL is DuckDB's. `warehouse describe TABLE` explains each column.

- Start from run_summary, and join on run_id.
- A table has one row for each value of its key. A join on only part of a key repeats rows, and so
  inflates sums and counts: filter or aggregate to one row a run first.
- Most tables with a run_id hold copies and excluded runs too. The traps of run_summary say how to
  leave them out.
- NULL is unknown, and sum and avg skip it. A column named est_* is an estimate. Times are UTC.
- A double can be NaN or Infinity. NaN is above every number, so it wins max and `order by desc`,
  passes `> 0.9`, and spoils avg. Filter with isfinite().
"""


def schema_text(tables: Sequence[Described]) -> str:
    """Markdown that also reads well as plain text. It holds nothing of any run."""
    lines = [_PREFACE]
    for topic, members in groupby(tables, key=lambda table: table.topic):
        lines.append(f"## {topic}\n")
        for table in members:
            lines += [*_lines(table), ""]
    return "\n".join(lines)


def _lines(table: Described) -> Iterator[str]:
    key = f" (key: {', '.join(table.key)})" if table.key else ""
    yield f"{table.label}{key}: {table.description}"
    by_type: dict[str, list[str]] = {}
    for column in table.columns:
        by_type.setdefault(column.type.lower(), []).append(_with_values(column))
    yield "- " + "; ".join(f"{type}: {', '.join(names)}" for type, names in by_type.items())
    yield from (f"- Trap: {trap}" for trap in table.traps)


def _with_values(column: Column) -> str:
    values = "|".join(column.accepted_values)
    return f"{column.name} ({values})" if values else column.name
