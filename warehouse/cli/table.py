"""Rows as a table: exact in a pipe or a file, and fitted to the screen on a terminal."""

import math
import shutil
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from itertools import islice, zip_longest
from typing import Any, TextIO

from rich.cells import cell_len, chop_cells

from warehouse.cli.formats import Rows, as_text
from warehouse.cli.terminal import counted, plain

MAX_TERMINAL_ROWS = 100
_GAP = 2
# On a terminal, text is wrapped down to these widths before any column is left out.
_NARROWEST_NAME, _NARROWEST_PROSE = 18, 24


@dataclass
class _Column:
    name: str
    cells: list[str]
    is_number: bool
    width: int

    def lines(self, text: str) -> list[str]:
        if cell_len(text) <= self.width:
            return [text]
        wrapped = textwrap.wrap(text, self.width, break_on_hyphens=" " not in text)
        return [piece for line in wrapped for piece in chop_cells(line, self.width)]

    def heading(self) -> list[str]:
        """A name breaks at its underscores, so that it need not widen a column of short values."""
        lines = [""]
        for word in self.name.replace("_", "_\0").split("\0"):
            if lines[-1] and cell_len(lines[-1] + word) > self.width:
                lines.append("")
            lines[-1] += word
        return [piece for line in lines for piece in chop_cells(line, self.width)]

    def pad(self, text: str) -> str:
        space = " " * (self.width - cell_len(text))
        return space + text if self.is_number else text + space


def write_table(names: Sequence[str], rows: Rows, out: TextIO) -> None:
    on_terminal = out.isatty()
    remaining = iter(rows)
    shown = list(islice(remaining, MAX_TERMINAL_ROWS if on_terminal else None))
    columns = [
        _column(name, [row[index] for row in shown], rounded=on_terminal)
        for index, name in enumerate(names)
    ]
    hidden = _fit(columns, shutil.get_terminal_size().columns) if on_terminal else []

    headings = [column.heading() for column in columns]
    height = max(map(len, headings))
    _write_row(columns, [[""] * (height - len(lines)) + lines for lines in headings], out)
    _write_row(columns, [[("─" if on_terminal else "-") * c.width] for c in columns], out)
    for index in range(len(shown)):
        _write_row(columns, [column.lines(column.cells[index]) for column in columns], out)

    left_out = []
    if more := sum(1 for _ in remaining):
        left_out.append(counted(more, "more row"))
    if hidden:
        left_out.append(
            f"{counted(len(hidden), 'column')} ({', '.join(hidden[:12])}"
            f"{', ...' if len(hidden) > 12 else ''})"
        )
    if left_out:
        note = f"Left out: {' and '.join(left_out)}. For all, pipe the output or use --format."
        print(textwrap.fill(note, shutil.get_terminal_size().columns), file=out)
    elif on_terminal and not shown:
        print("No rows.", file=out)


def _write_row(columns: list[_Column], cells: list[list[str]], out: TextIO) -> None:
    for line in zip_longest(*cells, fillvalue=""):
        padded = (column.pad(text) for column, text in zip(columns, line, strict=True))
        out.write((" " * _GAP).join(padded).rstrip() + "\n")


def _column(name: str, values: list[Any], *, rounded: bool) -> _Column:
    cells = [plain(_brief(value) if rounded else as_text(value)) for value in values]
    is_number = any(type(value) in (int, float, Decimal) for value in values)
    return _Column(plain(name), cells, is_number, max(1, *map(cell_len, [plain(name), *cells])))


def _brief(value: Any) -> str:
    if isinstance(value, float) and math.isfinite(value):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
    return f"{value:%Y-%m-%d %H:%M}" if isinstance(value, datetime) else as_text(value)


def _fit(columns: list[_Column], screen: int) -> list[str]:
    """Narrow the headings, then wrap text, then drop columns from the right and name them."""

    def snug(column: _Column) -> int:
        words = column.name.replace("_", "_\0").split("\0")
        return max(1, *map(cell_len, [*words, *column.cells]))

    def narrowest(column: _Column) -> int:
        is_prose = any(" " in cell for cell in column.cells)
        floor = _NARROWEST_PROSE if is_prose else _NARROWEST_NAME
        return snug(column) if column.is_number else min(snug(column), floor)

    def excess(widths: list[int]) -> int:
        return sum(widths) + _GAP * (len(widths) - 1) - screen

    floors = [narrowest(column) for column in columns]
    hidden: list[str] = []
    while len(floors) > 1 and excess(floors) > 0:
        floors.pop()
        hidden.insert(0, columns.pop().name)
    for limits in ([snug(column) for column in columns], floors):
        while excess([column.width for column in columns]) > 0:
            loose = [c for c, limit in zip(columns, limits, strict=True) if c.width > limit]
            if not loose:
                break
            widest = max(loose, key=lambda column: column.width)
            widest.width = min(widest.width - 1, screen)
    return hidden
