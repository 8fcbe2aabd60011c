"""Sending rows where `--format` and `-o` say."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from warehouse.cli.latex import write_latex
from warehouse.cli.options import Format
from warehouse.cli.pipes import strict_stdout
from warehouse.cli.text_writers import WRITERS, Rows
from warehouse.engine import unique_names
from warehouse.errors import UsageError, WarehouseError
from warehouse.views.output_files import replacing
from warehouse.views.text import brief

if TYPE_CHECKING:
    import polars as pl
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

    from warehouse.query.spelling import Head

_POLARS_PREFIX = re.compile(r"^.*(underlying IO error|external error): ")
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
    engine: "DuckDBPyConnection",
    rows: "DuckDBPyRelation",
    format: str,
    output: Path | None,
    digits: int | None = None,
) -> "Head | None":
    """Rows are written as they are computed, so a result need not fit in memory.

    Gives the first rows; None for Parquet that went into a pipe, where they cannot be read back.
    """
    from warehouse.query.reader import streamed
    from warehouse.query.spelling import HEAD_ROWS

    if format != "parquet" or output is None:
        with streamed(engine, rows) as stream:
            head = list(islice(stream, HEAD_ROWS))
            emit_rows(rows.columns, chain(head, stream), format, output, digits)
        return head
    if digits:
        raise UsageError("--digits is for text. Parquet keeps numbers as they are.")
    from warehouse.query.frames import first_rows, to_stream

    _write_parquet(to_stream(rows), output, stop=engine.interrupt)
    return first_rows(output, HEAD_ROWS) if output.is_file() else None


def emit_frame(frame: "pl.DataFrame", format: str, output: Path | None) -> None:
    if format == "parquet" and output:
        _write_parquet(frame.lazy(), output)
    else:
        emit_rows(frame.columns, frame.iter_rows(), format, output)


def _write_parquet(
    rows: "pl.LazyFrame", output: Path, stop: Callable[[], object] = lambda: None
) -> None:
    """polars writes in another thread, since it hears no Ctrl-C while it waits for rows."""
    from concurrent.futures import ThreadPoolExecutor

    from polars.exceptions import PanicException, PolarsError

    from warehouse.waiting import result_of

    with replacing(output) as draft, open(draft, "wb") as file, ThreadPoolExecutor(1) as thread:
        try:
            result_of(thread.submit(rows.sink_parquet, file))
        except (PolarsError, PanicException) as error:
            cause = _POLARS_PREFIX.sub("", str(error).splitlines()[0])
            raise WarehouseError(f"Cannot write {output}: {cause}.") from None
        finally:
            stop()


def emit_rows(
    columns: Sequence[str], rows: Rows, format: str, output: Path | None, digits: int | None = None
) -> None:
    # A reader that closes its pipe has all the rows that it wants, so no more are computed.
    with suppress(BrokenPipeError):
        if output is None:
            out = strict_stdout()
            print_rows(columns, rows, format, out, digits=digits)
            out.flush()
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
