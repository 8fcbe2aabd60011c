"""A stored table as SQL for DuckDB, whichever version wrote its parts."""

import glob
from collections.abc import Iterable
from pathlib import Path

from warehouse.engine import identifier, literal
from warehouse.store.manifest import Manifest
from warehouse.store.parts import Part, checked
from warehouse.store.schema import types_of
from warehouse.tables import BASE_TABLES, Table


def select_from(
    root: Path, manifest: Manifest, table: Table, parts: Iterable[Part] | None = None
) -> str:
    """A query for the rows in these parts of the table, or in all. Each part is checked first.

    It has exactly the table's columns. One that the parts lack is NULL, or its default, and no
    parts give no rows. The base tables of an old format come with their secrets masked.
    """
    wanted = manifest.parts(table.name) if parts is None else parts
    # Escaped, so that a folder with `[` or `*` in its name is not read as a pattern.
    files = [literal(glob.escape(str(_file_of(root, manifest, table, part)))) for part in wanted]
    nulls = ", ".join(f"null::{kind} as {identifier(c)}" for c, kind in types_of(table).items())
    no_rows = f"select {nulls} where false"
    if not files:
        return no_rows
    stored = f"read_parquet([{', '.join(files)}], hive_partitioning = false)"
    columns = ", ".join(map(identifier, table.columns))
    # Every part of a table has the columns that the manifest gives.
    if table.columns.keys() <= manifest.columns.get(table.name, {}).keys():
        return f"select {columns} from {stored}"
    columns = ", ".join(
        f"coalesce({identifier(name)}, {literal(table.defaults[name])}) as {identifier(name)}"
        if name in table.defaults
        else identifier(name)
        for name in table.columns
    )
    return f"select {columns} from (from {stored} union all by name {no_rows})"


def _file_of(root: Path, manifest: Manifest, table: Table, part: Part) -> Path:
    file = checked(root / part.path, part)
    if manifest.is_masked or table.name not in BASE_TABLES:
        return file
    from warehouse.store.migrate import masked_file

    return masked_file(file, table.name, part)
