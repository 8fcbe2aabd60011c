"""Rows as a table: exact in a pipe or a file, and fitted to the screen on a terminal."""

import re
import shutil
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from itertools import islice, zip_longest
from typing import Any, TextIO

from warehouse.cli.formats import LOOK_AHEAD_ROWS, Rows, as_text
from warehouse.views.text import brief, counted, plain, size

MAX_TERMINAL_ROWS = 100
_DIGITS = 4
_GAP = 2
# On a terminal, text is wrapped down to these widths before any column is left out.
_NARROWEST_NAME, _NARROWEST_PROSE = 18, 24
_ROOMY_PROSE = 36
# However short these are, they may go below their row, so that they are not left out.
_CAUTIONS = ("note", "cautions")
_AFTER_SPACE, _AFTER_JOINT = re.compile(r"(?<= )"), re.compile(r"(?<=[/_-])")


def cell_len(text: str) -> int:
    """The width on a screen, which for ASCII needs no table to be loaded."""
    if text.isascii():
        return len(text)
    from rich import cells

    return cells.cell_len(text)


@dataclass(eq=False)
class _Column:
    name: str
    cells: list[str]
    is_number: bool
    width: int

    @property
    def is_prose(self) -> bool:
        return any(cell.count(" ") > 2 for cell in self.cells)

    @property
    def is_cramped(self) -> bool:
        heights = [len(_wrap(cell, self.width)) for cell in self.cells]
        if self.is_prose:
            return self.width < _ROOMY_PROSE and max(heights) > 2
        return max(heights, default=1) > 2 or 4 * heights.count(2) > len(heights)

    def pad(self, text: str) -> str:
        space = " " * (self.width - cell_len(text))
        return space + text if self.is_number else text + space


@dataclass
class _Layout:
    """A row's name may get a line above its values, and its sentence a line below."""

    columns: list[_Column]
    hidden: list[str]
    above: _Column | None = None
    below: _Column | None = None


def write_table(
    names: Sequence[str], rows: Rows, out: TextIO, *, digits: int | None = None
) -> None:
    if out.isatty():
        _write_fitted(names, rows, out, digits or _DIGITS)
    else:
        _write_exact(names, rows, out)


def _write_exact(names: Sequence[str], rows: Rows, out: TextIO) -> None:
    """Rows are aligned a block at a time, so a column may grow wider further down."""
    remaining = iter(rows)

    def next_block() -> list[_Column]:
        block = list(islice(remaining, LOOK_AHEAD_ROWS))
        return [_column(name, [row[i] for row in block]) for i, name in enumerate(names)]

    def write(lines: Iterable[Iterable[str]]) -> None:
        out.writelines((" " * _GAP).join(line).rstrip() + "\n" for line in lines)

    columns = next_block()
    write([[c.pad(c.name) for c in columns], ["-" * c.width for c in columns]])
    while columns[0].cells:
        write(zip(*(map(column.pad, column.cells) for column in columns), strict=True))
        columns = [
            replace(new, width=max(new.width, old.width))
            for new, old in zip(next_block(), columns, strict=True)
        ]


def _write_fitted(names: Sequence[str], rows: Rows, out: TextIO, digits: int) -> None:
    screen = max(shutil.get_terminal_size().columns, 10)
    remaining = iter(rows)
    shown = list(islice(remaining, MAX_TERMINAL_ROWS))
    columns = [_column(name, [row[i] for row in shown], digits) for i, name in enumerate(names)]
    layout = _lay_out(columns, screen)
    indent = " " * _GAP if layout.above else ""

    def write_cells(cells: list[list[str]]) -> None:
        for line in zip_longest(*cells, fillvalue=""):
            padded = (column.pad(text) for column, text in zip(layout.columns, line, strict=True))
            out.write((indent + (" " * _GAP).join(padded)).rstrip() + "\n")

    def write_apart(text: str, lead: str) -> None:
        for line in _wrap(text, screen - len(lead)) if text else ():
            out.write(lead + line + "\n")

    headings = [_wrap(column.name, column.width) for column in layout.columns]
    height = max(map(len, headings))
    write_apart(layout.above.name if layout.above else "", "")
    write_cells([[""] * (height - len(lines)) + lines for lines in headings])
    write_apart(layout.below.name if layout.below else "", "    ")
    write_cells([["─" * column.width] for column in layout.columns])
    for index in range(len(shown)):
        if layout.above:
            write_apart(layout.above.cells[index] or " ", "")
        write_cells([_wrap(column.cells[index], column.width) for column in layout.columns])
        write_apart(layout.below.cells[index] if layout.below else "", "    ")

    left_out = []
    if more := sum(1 for _ in remaining):
        left_out.append(counted(more, "more row"))
    if hidden := layout.hidden:
        listed = ", ".join(hidden[:12]) + (", ..." if len(hidden) > 12 else "")
        left_out.append(f"{counted(len(hidden), 'column')} ({listed})")
    if left_out:
        note = f"Left out: {' and '.join(left_out)}. For all, pipe the output or use --format."
        print(textwrap.fill(note, screen), file=out)
    elif not shown:
        print("No rows.", file=out)


def _wrap(text: str, width: int) -> list[str]:
    """Breaks between words, else after a name's slashes, underscores and hyphens, else anywhere."""
    if cell_len(text) <= width:
        return [text]
    from rich.cells import chop_cells

    lines = [""]
    for word in _AFTER_SPACE.split(text):
        for part in _AFTER_JOINT.split(word) if cell_len(word.rstrip()) > width else [word]:
            for piece in chop_cells(part, width) if cell_len(part.rstrip()) > width else [part]:
                if lines[-1] and cell_len((lines[-1] + piece).rstrip()) > width:
                    lines.append("")
                lines[-1] += piece
    return [line.rstrip() for line in lines]


def _column(name: str, values: list[Any], digits: int | None = None) -> _Column:
    """With `digits`, the cells are for a reader; without, they are exact."""
    cells = [plain(_brief(name, value, digits) if digits else as_text(value)) for value in values]
    is_number = any(type(value) in (int, float, Decimal) for value in values)
    return _Column(plain(name), cells, is_number, max(1, *map(cell_len, [plain(name), *cells])))


def _brief(column: str, value: Any, digits: int) -> str:
    if type(value) is int and column.rpartition("_")[2] == "bytes":
        return size(value)
    if isinstance(value, float):
        return brief(value, digits)
    return f"{value:%Y-%m-%d %H:%M}" if isinstance(value, datetime) else as_text(value)


def _lay_out(columns: list[_Column], screen: int) -> _Layout:
    """The plainest layout that shows every column at ease; failing that, the nearest to it."""
    first, *rest = columns
    name = first if len(rest) > 1 and not first.is_number and first.width > 12 else None
    sentences = [
        c for c in rest if c.is_prose and (c.width > _NARROWEST_PROSE or c.name in _CAUTIONS)
    ]
    prose = max(sentences, key=lambda column: column.width, default=None)

    layouts = []
    for above, below in dict.fromkeys([(None, None), (None, prose), (name, None), (name, prose)]):
        inline = [replace(column) for column in columns if column not in (above, below)]
        hidden = _fit(inline, screen - _GAP * bool(above))
        layouts.append(_Layout(inline, hidden, above, below))
    return min(
        layouts, key=lambda layout: (len(layout.hidden), sum(c.is_cramped for c in layout.columns))
    )


def _fit(columns: list[_Column], screen: int) -> list[str]:
    """Narrow the headings, then wrap text, then drop columns from the right and name them."""

    def snug(column: _Column) -> int:
        words = (min(cell_len(word), _NARROWEST_NAME) for word in _AFTER_JOINT.split(column.name))
        return max(1, *words, *map(cell_len, column.cells))

    def narrowest(column: _Column) -> int:
        floor = _NARROWEST_PROSE if column.is_prose else _NARROWEST_NAME
        return min(snug(column), screen if column.is_number else floor, screen)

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
