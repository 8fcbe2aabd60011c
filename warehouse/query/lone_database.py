"""Reading a `warehouse.duckdb` that was copied away from its warehouse's folder.

Such a file has no manifest, settings or Parquet beside it. So it is read as it is: it cannot be
built again, and nothing tells whether its warehouse has moved on.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from warehouse.database import (
    Held,
    build_info,
    bundled_models_digest,
    is_duckdb_file,
    is_readable,
    open_file,
)
from warehouse.disk import lacks_locks
from warehouse.errors import WarehouseError
from warehouse.query.reader import confine, explain
from warehouse.version import __version__

_COPY_AGAIN = "Copy it again from its warehouse."


@contextmanager
def reading_alone(
    file: Path, *, allow_files: bool = False, any_release: bool = False
) -> Iterator[DuckDBPyConnection]:
    """DuckDB's errors within the block come out as ours.

    Our own SQL is written for the models of this release, and could get wrong answers from others.
    `any_release` is for a caller that does not depend on them.
    """
    with _open(file) as engine:
        other_maker = _other_maker(engine)
        if other_maker and not any_release:
            raise WarehouseError(
                f"{file} was made by {other_maker}, whose models differ from those that this "
                "command needs. `warehouse sql` and `warehouse describe` can read it. For the "
                f"rest, use that release, or a copy that release {__version__} has built."
            )
        confine(engine, allow_files=allow_files)
        try:
            yield engine
        except duckdb.Error as error:
            if isinstance(error, duckdb.IOException) and damage_of(file):
                raise WarehouseError(f"{file} is damaged. {_COPY_AGAIN}") from None
            message = explain(engine, error)
            lacks_a_name = isinstance(error, duckdb.BinderException | duckdb.CatalogException)
            if other_maker and lacks_a_name:
                message += f"\n{file} was made by {other_maker}, and may lack what the manual has."
            raise WarehouseError(message) from None


def damage_of(file: Path) -> list[str]:
    """Read all of the file, and give a sentence if that fails."""
    with _open(file) as engine:
        return [] if is_readable(engine) else [f"{file} is damaged. {_COPY_AGAIN}"]


def _open(file: Path) -> DuckDBPyConnection:
    if not is_duckdb_file(file):
        raise WarehouseError(
            f"{file} is neither a warehouse's folder nor a copy of its warehouse.duckdb."
        )
    try:
        engine = open_file(file, through_copy=lacks_locks(file))
    except Held:
        raise WarehouseError(
            f"Another program has {file} open read-write. Reconnect that program read-only."
        ) from None
    if engine is None:
        raise WarehouseError(
            f"Cannot open {file}: it is damaged, or a later DuckDB wrote it. {_COPY_AGAIN}"
        )
    if not build_info(engine, "commit"):
        engine.close()
        raise WarehouseError(f"{file} is a DuckDB file, but no warehouse's, or it is damaged.")
    return engine


def _other_maker(engine: DuckDBPyConnection) -> str | None:
    """The release that built the file, in words; None if it had the same models as this one."""
    info = build_info(engine, "layout", "bundled_models")
    if info.get("bundled_models") == bundled_models_digest():
        return None
    match info.get("layout"):
        case [str(version), *_] if version != __version__:
            return f"release {version} of trainer-warehouse"
    return "another release of trainer-warehouse"
