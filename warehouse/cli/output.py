"""Sending rows where `--format` and `-o` say."""

import sys
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from warehouse.cli.formats import WRITERS, Rows
from warehouse.cli.latex import write_latex
from warehouse.cli.options import Format
from warehouse.engine import unique_names
from warehouse.errors import UsageError
from warehouse.views.files import replacing
from warehouse.views.text import brief

if TYPE_CHECKING:
    import polars as pl
    from duckdb import DuckDBPyRelation

_BY_EXTENSION = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".md": "markdown",
    ".tex": "latex",
    ".txt": "table",
    ".parquet": "parquet",
}


def choose_format(format: Format | None, output: Path | None) -> str:
    if format and output and output.suffix.lower() == ".parquet":
        raise UsageError(f"{output.name} would not be Parquet with --format {format}. Drop one.")
    if format or not output:
        return str(format or Format.TABLE)
    if output.suffix.lower() not in _BY_EXTENSION:
        raise UsageError(
            f"Cannot tell a format from the name {output.name}. "
            f"End it in one of {', '.join(_BY_EXTENSION)}, or add --format."
        )
    return _BY_EXTENSION[output.suffix.lower()]


def emit(
    rows: "DuckDBPyRelation", format: str, output: Path | None, digits: int | None = None
) -> None:
    if format != "parquet":
        _emit_text(rows.columns, _fetch(rows), format, output, digits)
        return
    if digits:
        raise UsageError("--digits is for text. Parquet keeps numbers as they are.")
    from warehouse.query.frames import to_frame

    emit_frame(to_frame(rows), format, output)


def emit_frame(frame: "pl.DataFrame", format: str, output: Path | None) -> None:
    if format == "parquet" and output:
        with replacing(output) as draft:
            frame.write_parquet(draft)
    else:
        _emit_text(frame.columns, frame.iter_rows(), format, output)


def _emit_text(
    columns: Sequence[str], rows: Rows, format: str, output: Path | None, digits: int | None = None
) -> None:
    if output is None:
        print_rows(columns, rows, format, sys.stdout, digits=digits)
        sys.stdout.flush()
        return
    with replacing(output) as draft, open(draft, "w", encoding="utf-8", newline="") as file:
        print_rows(columns, rows, format, file, digits=digits)


def print_rows(
    columns: Sequence[str], rows: Rows, format: str, out: TextIO, *, digits: int | None = None
) -> None:
    if digits:
        rows = ([_rounded(value, digits) for value in row] for row in rows)
    if format == Format.TABLE:
        from warehouse.cli.table import write_table

        write_table(columns, rows, out, digits=digits)
    elif format == Format.LATEX:
        write_latex(columns, rows, out)
    else:
        WRITERS[format](unique_names(columns), rows, out)


def _rounded(value: Any, digits: int) -> Any:
    return float(brief(float(value), digits)) if isinstance(value, float | Decimal) else value


def _fetch(rows: "DuckDBPyRelation") -> Iterator[tuple[Any, ...]]:
    """The first row is fetched at once, so that a failing query prints no heading."""
    remaining = rows.iter_rows()
    return chain(list(islice(remaining, 1)), remaining)
