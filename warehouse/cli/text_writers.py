"""Rows as text that another program reads. Nothing here rounds or shortens."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any, TextIO

from warehouse.cli.terminal import plain
from warehouse.errors import UsageError
from warehouse.query.paper_table import Figure

Rows = Iterable[Sequence[Any]]
Writer = Callable[[Sequence[str], Rows, TextIO], None]

#: How many rows a table is aligned by, before the first of them is written.
LOOK_AHEAD_ROWS = 10_000

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_MARKUP = re.compile(r"[\\|<>`*\[\]&~$]|(?<![^\W_])_|_(?![^\W_])")


def as_text(value: Any) -> str:
    match value:
        case None:
            return ""
        case str():
            return value
        case float() if math.isfinite(value):
            return repr(value)
        case bool() | float():
            return json.dumps(value)
        case list() | tuple() | dict():
            return _json(value)
    return str(value)


def _strict(value: Any) -> Any:
    match value:
        case float() if not math.isfinite(value):
            return json.dumps(value)
        case None | str() | int() | float():
            return value
        case Decimal():
            return int(value) if value.as_tuple().exponent == 0 else float(value)
        case list() | tuple():
            return [_strict(item) for item in value]
        case dict():
            return {str(key): _strict(item) for key, item in value.items()}
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def _json(value: Any) -> str:
    return json.dumps(_strict(value), allow_nan=False)


def _delimited(delimiter: str) -> Writer:
    def write(columns: Sequence[str], rows: Rows, out: TextIO) -> None:
        def cell(value: Any) -> str:
            if not isinstance(value, str):
                return as_text(value)
            # A spreadsheet would run such text as a formula; the apostrophe keeps it text.
            is_formula = value.startswith(_FORMULA_STARTS) or value.lstrip()[:1] in _FORMULA_STARTS
            text = f"'{value}" if is_formula else value
            return plain(text) if on_terminal else text

        on_terminal = out.isatty()
        # The csv module quotes the characters of its line ending, so it must know of both.
        writer = csv.writer(_UnixLines(out), delimiter=delimiter, lineterminator="\r\n")
        writer.writerow(map(cell, columns))
        writer.writerows(map(cell, row) for row in rows)

    return write


class _UnixLines:
    def __init__(self, out: TextIO) -> None:
        self._out = out

    def write(self, row: str) -> None:
        self._out.write(row[:-2] + "\n")


def _write_json(columns: Sequence[str], rows: Rows, out: TextIO) -> None:
    separator = "[\n"
    for row in rows:
        out.write(separator + _json(dict(zip(columns, row, strict=True))))
        separator = ",\n"
    out.write("[]\n" if separator == "[\n" else "\n]\n")


def _write_jsonl(columns: Sequence[str], rows: Rows, out: TextIO) -> None:
    out.writelines(_json(dict(zip(columns, row, strict=True))) + "\n" for row in rows)


def _write_markdown(columns: Sequence[str], rows: Rows, out: TextIO) -> None:
    def cell(value: Any) -> str:
        if isinstance(value, Figure):
            text = " ± ".join(filter(None, (value.mean, value.spread)))
            return f"**{text}**" if value.is_bold else text
        return _MARKUP.sub(r"\\\g<0>", plain(as_text(value)))

    def line(values: Sequence[Any]) -> str:
        return f"| {' | '.join(map(cell, values))} |\n"

    out.write(line(columns) + line(["---"] * len(columns)))
    out.writelines(map(line, rows))


def _write_nul(columns: Sequence[str], rows: Rows, out: TextIO) -> None:
    """One column for `xargs -0`, which takes any other character for part of a value."""
    if len(columns) != 1:
        raise UsageError("--format nul writes one column. Choose it, as with --columns path.")
    texts = (as_text(value) for (value,) in rows if value is not None)
    shown = plain if out.isatty() else str
    # A NUL inside a value would make two values of it.
    out.writelines(shown(text).replace("\0", "\ufffd") + "\0" for text in texts)


WRITERS: dict[str, Writer] = {
    "csv": _delimited(","),
    "tsv": _delimited("\t"),
    "json": _write_json,
    "jsonl": _write_jsonl,
    "markdown": _write_markdown,
    "nul": _write_nul,
}
