"""`warehouse.duckdb`: opening it to read, and putting a new one in its place."""

import fcntl
import json
import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warehouse.engine import connect, identifier, literal
from warehouse.errors import WarehouseError
from warehouse.layout import DATABASE
from warehouse.tables import BASE_TABLES
from warehouse.version import __version__

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_WAL = f"{DATABASE}.wal"
#: What a build records as its "layout". One with another lacks tables that queries may need.
LAYOUT = [__version__, {name: list(table.columns) for name, table in BASE_TABLES.items()}]


class Held(WarehouseError):
    """A client has the database open for writing, which locks everyone else out."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"Another program has {path} open read-write. Disconnect it, reconnect it "
            "read-only (see `warehouse connect`), and run `warehouse build`."
        )


def open_database(root: Path) -> "DuckDBPyConnection | None":
    """A read-only connection; None if the file is missing or is no database."""
    import duckdb

    engine = connect()
    try:
        engine.sql(f"attach {literal(str(root / DATABASE))} as warehouse (read_only)")
        engine.sql("use warehouse")
    except duckdb.Error as error:
        engine.close()
        if "lock on file" in str(error):
            raise Held(root / DATABASE) from None
        return None
    return engine


def build_info(engine: "DuckDBPyConnection", *names: str) -> dict[str, Any]:
    """What the build recorded of itself; nothing for a file that no build of ours made."""
    import duckdb

    wanted = f"where name in ({', '.join(map(literal, names))})" if names else ""
    try:
        rows = engine.sql(f"from staging.build_info {wanted}").fetchall()
    except duckdb.Error:
        return {}
    return {name: json.loads(value) for name, value in rows}


def row_digest(engine: "DuckDBPyConnection", query: str) -> tuple[Any, ...]:
    """Equal for two queries with the same rows, in whatever order."""
    return engine.sql(f"select count(*), sum(hash(*columns(*))) from ({query})").fetchall()[0]


def is_readable(engine: "DuckDBPyConnection") -> bool:
    """Read every value. DuckDB tests a checksum on each block that it reads, and only then."""
    import duckdb

    listed = "select schema_name, table_name from duckdb_tables() where database_name = 'warehouse'"
    try:
        for schema, name in engine.sql(listed).fetchall():
            row_digest(engine, f"from {identifier(schema, name)}")
    except duckdb.Error:
        return False
    return True


def is_damaged(root: Path) -> bool:
    """Tells, after a failure, whether the database file is its cause."""
    engine = open_database(root)
    if engine is None:
        return (root / DATABASE).exists()
    with engine:
        return not is_readable(engine)


def is_as_built(root: Path) -> bool:
    """False where a client may have written to it, so that the next build starts afresh."""
    return not (root / _WAL).exists() and not (root / DATABASE).stat().st_mode & 0o222


def swap_in(root: Path, draft: Path) -> None:
    """Clients that have the old file open keep it until they reconnect."""
    from warehouse.store.commit import sync

    # Without this, a client that connects read-write by default would lock all others out.
    draft.chmod(0o444)
    sync(draft)
    target = root / DATABASE
    if not target.exists():
        _replace(root, draft)
        return
    with open(target, "rb") as old:
        try:
            fcntl.lockf(old, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError:
            raise Held(target) from None
        _replace(root, draft)
        last_hold = os.dup(old.fileno())
    # Whoever closes a replaced file last waits while the system frees its blocks.
    threading.Thread(target=os.close, args=(last_hold,), daemon=True).start()


def _replace(root: Path, draft: Path) -> None:
    # A log that a client left behind belongs to the old file, and would break the new one.
    if (root / _WAL).exists():
        os.replace(root / _WAL, root / f"{_WAL}.old")
    os.replace(draft, root / DATABASE)
