"""Rows as a LaTeX table in the style of booktabs."""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import chain, islice
from typing import Any, TextIO

from warehouse.cli.terminal import plain
from warehouse.cli.text_writers import LOOK_AHEAD_ROWS, Rows, as_text
from warehouse.query.paper_table import Figure

# In braces, a bracket or a star that starts a row is not read as an argument of the line break.
_ESCAPES = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "#$%&_{}"},
        **{sign: f"{{{sign}}}" for sign in "[]*"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
    }
)
_HYPHEN_BEFORE_HYPHEN = re.compile("-(?=-)")
# After a rule, booktabs reads an opening parenthesis as the start of an argument.
_LEADING_PARENTHESIS = re.compile(r"^\(")


def write_latex(columns: Sequence[str], rows: Rows, out: TextIO) -> None:
    remaining = iter(rows)
    held = list(islice(remaining, LOOK_AHEAD_ROWS))
    alignments = (
        "r" if any(_is_number(row[index]) for row in held) else "l" for index in range(len(columns))
    )
    out.write(f"\\begin{{tabular}}{{{''.join(alignments)}}}\n\\toprule\n")
    out.write(f"{_line(columns)}\\midrule\n")
    out.writelines(map(_line, chain(held, remaining)))
    out.write("\\bottomrule\n\\end{tabular}\n")


def _line(values: Sequence[Any]) -> str:
    return " & ".join(map(_cell, values)) + " \\\\\n"


def _cell(value: Any) -> str:
    if isinstance(value, Figure):
        text = r" $\pm$ ".join(map(_signed, filter(None, (value.mean, value.spread))))
        return rf"\textbf{{{text}}}" if value.is_bold else text
    text = as_text(value)
    if _is_number(value):
        return _signed(text)
    escaped = _HYPHEN_BEFORE_HYPHEN.sub("-{}", plain(text).translate(_ESCAPES))
    return _LEADING_PARENTHESIS.sub("{(}", escaped)


def _signed(number: str) -> str:
    return number.replace("-", "$-$", 1) if number.startswith("-") else number


def _is_number(value: Any) -> bool:
    return type(value) in (int, float, Decimal, Figure)
