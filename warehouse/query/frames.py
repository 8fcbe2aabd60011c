"""DuckDB's rows as a polars frame, with no need of pyarrow."""

import polars as pl
from duckdb import DuckDBPyRelation

from warehouse.engine import identifier, unique_names
from warehouse.errors import WarehouseError

# polars reads no Arrow interval, and a sum of integers is best an integer.
_RECAST = {"INTERVAL": ("epoch_us({})", pl.Duration("us")), "HUGEINT": ("{}", pl.Int128())}


def to_frame(rows: DuckDBPyRelation) -> pl.DataFrame:
    recast = {i: _RECAST[str(kind)] for i, kind in enumerate(rows.types) if str(kind) in _RECAST}
    names = unique_names(rows.columns)
    if recast or names != rows.columns:
        rows = rows.project(
            ", ".join(
                f"{(recast[i][0] if i in recast else '{}').format(f'#{i + 1}')} as {name}"
                for i, name in enumerate(map(identifier, names))
            )
        )
    try:
        frame = pl.DataFrame(rows)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise WarehouseError(str(error)) from None
    return frame.cast({names[i]: dtype for i, (_, dtype) in recast.items()})
