"""Tables as polars frames, and frames as the bytes of a Parquet part."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from warehouse.store.manifest import Part
from warehouse.store.verify import read_part
from warehouse.tables import Table

_TYPES: dict[str, pl.DataType] = {
    "VARCHAR": pl.String(),
    "BIGINT": pl.Int64(),
    "DOUBLE": pl.Float64(),
    "BOOLEAN": pl.Boolean(),
    "TIMESTAMP": pl.Datetime("us"),
    "BLOB": pl.Binary(),
}


class Encoded(NamedTuple):
    rows: int
    data: bytes


def schema_of(table: Table) -> pl.Schema:
    return pl.Schema({name: _TYPES[sql_type] for name, (sql_type, _) in table.columns.items()})


def frame_of(table: Table, rows: Sequence[Sequence[Any]]) -> pl.DataFrame:
    """A frame from rows whose values are in the table's order."""
    columns = zip(*rows, strict=True) if rows else [()] * len(table.columns)
    return pl.DataFrame(
        pl.Series(name, list(values), dtype)
        for (name, dtype), values in zip(schema_of(table).items(), columns, strict=True)
    )


def read_rows(root: Path, parts: Sequence[Part], columns: list[str]) -> list[tuple[Any, ...]]:
    frames = (pl.read_parquet(read_part(root, part), columns=columns) for part in parts)
    return [row for frame in frames for row in frame.select(columns).rows()]


def encode(frame: pl.DataFrame) -> Encoded:
    buffer = io.BytesIO()
    # Logged doubles hardly compress: zstd saves a tenth of the bytes for twice the time.
    # polars leaves NaN out of its statistics, which would make readers skip rows that match.
    frame.write_parquet(buffer, compression="snappy", statistics=False)
    return Encoded(frame.height, buffer.getvalue())
