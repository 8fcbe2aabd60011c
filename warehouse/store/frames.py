"""Tables as polars frames, and frames as the bytes of a Parquet part."""

import io
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from warehouse.store.ledger import in_pieces
from warehouse.store.manifest import FORMAT_VERSION, Manifest
from warehouse.store.masking import masked_rows
from warehouse.store.parts import read_part
from warehouse.store.schema import LEDGER
from warehouse.tables import Table

#: Under this key of its Parquet metadata, a part names the format that it was written in.
FORMAT_KEY = "warehouse_format"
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
    rows = list(in_pieces(rows)) if table is LEDGER else rows
    columns = zip(*rows, strict=True) if rows else [()] * len(table.columns)
    typed = zip(schema_of(table).items(), columns, strict=True)
    return pl.DataFrame([pl.Series(name, list(values), dtype) for (name, dtype), values in typed])


def conformed(table: Table, frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with exactly the table's columns. One that it lacks is NULL. An Enum stays one."""
    schema = schema_of(table)
    schema.update(
        {n: dtype for n, dtype in frame.schema.items() if n in schema and dtype == pl.Enum}
    )
    if frame.schema == schema:
        return frame
    missing = (pl.lit(None, schema[name]).alias(name) for name in schema if name not in frame)
    return frame.with_columns(missing).select(list(schema)).cast(schema)


def decode(table: Table, files: Iterable[bytes]) -> pl.DataFrame:
    """The rows of some parts, whichever version wrote them. No parts give no rows."""
    # Parts that have the same columns are read in one call, which is several times as fast.
    alike = (list(parts) for _, parts in groupby(files, pl.read_parquet_schema))
    frames = [conformed(table, pl.read_parquet(parts)) for parts in alike]
    return pl.concat(frames) if frames else frame_of(table, [])


def read_table(root: Path, manifest: Manifest, table: Table) -> pl.DataFrame:
    return decode(table, (read_part(root / p.path, p) for p in manifest.parts(table.name)))


def as_enum(texts: Sequence[str | None]) -> pl.Series:
    """Texts that many rows are to repeat. As an Enum they are quicker to copy and to encode."""
    return pl.Series(texts, dtype=pl.Enum([t for t in dict.fromkeys(texts) if t is not None]))


def as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """With plain text in place of each Enum."""
    return frame.cast({name: pl.String for name, dtype in frame.schema.items() if dtype == pl.Enum})


def stacked(first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    """The rows of both. Enums stay so unless both have rows."""
    if first.is_empty() or second.is_empty():
        return first if first.height else second
    return pl.concat([as_text(first), as_text(second)])


def count_each(texts: pl.Series) -> Counter[str]:
    """In the order in which they first come. It is quick where equal texts lie together."""
    counts: Counter[str] = Counter()
    for length, text in texts.rle().struct.unnest().rows():
        counts[text] += length
    return counts


def encode(table: Table, frame: pl.DataFrame) -> Encoded:
    """The only way from rows to a part, and so the place where their secrets are masked."""
    return _as_parquet(masked_rows(table, frame))


def _as_parquet(frame: pl.DataFrame) -> Encoded:
    """An Enum column is stored as plain text."""
    enums = [name for name, dtype in frame.schema.items() if dtype == pl.Enum]
    stored = {**frame.schema, **dict.fromkeys(enums, pl.String())}
    metadata = {FORMAT_KEY: str(FORMAT_VERSION)}
    if enums:
        metadata |= _metadata_of(tuple(stored.items()))
    buffer = io.BytesIO()
    # Logged doubles hardly compress: zstd saves a tenth of the bytes for twice the time.
    # polars leaves NaN out of its statistics, which would make readers skip rows that match.
    frame.write_parquet(buffer, compression="snappy", statistics=False, metadata=metadata)
    return Encoded(frame.height, buffer.getvalue())


@cache
def _metadata_of(columns: tuple[tuple[str, pl.DataType], ...]) -> dict[str, str]:
    """Parquet has one type for both. Only this tells a reader to make text, or to make an Enum."""
    return pl.read_parquet_metadata(_as_parquet(pl.DataFrame(schema=columns)).data)
