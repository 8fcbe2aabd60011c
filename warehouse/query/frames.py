"""DuckDB's rows as a polars frame, with no need of pyarrow."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
from duckdb import DuckDBPyRelation

from warehouse.engine import identifier, unique_names
from warehouse.errors import WarehouseError

# polars reads no Arrow interval, and a sum of integers is best an integer.
_RECAST = {"INTERVAL": ("epoch_us({})", pl.Duration("us")), "HUGEINT": ("{}", pl.Int128())}


def to_frame(rows: DuckDBPyRelation) -> pl.DataFrame:
    readable, dtypes = _for_polars(rows)
    with _explaining():
        return pl.DataFrame(readable).cast(dtypes)


def to_stream(rows: DuckDBPyRelation) -> pl.LazyFrame:
    """The rows as they are computed, to be consumed once."""
    readable, dtypes = _for_polars(rows)
    with _explaining():
        return pl.scan_arrow_c_stream(readable).cast(dtypes)


def first_rows(rows: pl.DataFrame | Path, count: int) -> list[tuple[Any, ...]]:
    """The start of a frame or a Parquet file, with True for a value that is no number or text.

    Python has no value for some of those, such as an infinite date.
    """
    with _explaining():
        if isinstance(rows, Path):
            rows = pl.read_parquet(rows.absolute(), n_rows=count, glob=False)
        columns = [
            column
            if column.dtype.is_numeric() or column.dtype in (pl.String, pl.Boolean)
            else column.is_not_null()
            for column in rows.head(count)
        ]
        return list(zip(*columns, strict=True))


def _for_polars(rows: DuckDBPyRelation) -> tuple[DuckDBPyRelation, dict[Any, Any]]:
    """The rows in types that polars reads, and the types that it must then cast columns to."""
    recast = {i: _RECAST[str(kind)] for i, kind in enumerate(rows.types) if str(kind) in _RECAST}
    names = unique_names(rows.columns)
    if recast or names != rows.columns:
        rows = rows.project(
            ", ".join(
                f"{(recast[i][0] if i in recast else '{}').format(f'#{i + 1}')} as {name}"
                for i, name in enumerate(map(identifier, names))
            )
        )
    return rows, {names[i]: dtype for i, (_, dtype) in recast.items()}


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise WarehouseError(str(error)) from None
