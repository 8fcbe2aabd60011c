"""`warehouse.duckdb`: opening it to read, and putting a new one in its place."""

import hashlib
import json
import logging
import os
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from warehouse import disk
from warehouse.engine import connect, identifier, literal
from warehouse.errors import WarehouseError
from warehouse.layout import DATABASE, MANIFEST, NEXT_DATABASE, OLD_WAL, PREVIOUS_DATABASE, WAL
from warehouse.settings import bundled, read_text, sql_files
from warehouse.tables import BASE_TABLES
from warehouse.version import __version__

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

#: BI drivers bundle DuckDB 1.x, which cannot open the default format of 2.x.
STORAGE_VERSION = "v1.4.0"
#: What a build records as its "layout". One with another lacks tables that queries may need.
LAYOUT = [__version__, {name: list(table.columns) for name, table in BASE_TABLES.items()}]
#: Below this size, copying a database costs too little to be worth a second file on disk.
KEEP_PREVIOUS_BYTES = 32 * 2**20
# What DuckDB says of a file that another program is writing, on POSIX and on Windows.
_LOCKED = ("lock on file", "already open in", "used by another process", "Sharing violation")
log = logging.getLogger(__name__)


class Held(WarehouseError):
    """A client has the database open for writing, which locks everyone else out."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"Another program has {path} open read-write. Disconnect it, reconnect it "
            "read-only (see `warehouse connect`), and run `warehouse build`."
        )


def newest_database(root: Path) -> Path:
    waiting = root / NEXT_DATABASE
    return waiting if waiting.exists() else root / DATABASE


def open_database(root: Path) -> "DuckDBPyConnection | None":
    """A read-only connection; None if the file is missing or is no database."""
    file = newest_database(root)
    return open_file(file, through_copy=file.exists() and disk.lacks_locks(root / MANIFEST))


def open_file(file: Path, *, through_copy: bool) -> "DuckDBPyConnection | None":
    """`through_copy` is for a disk with no locks: DuckDB reads no file that it cannot lock."""
    if not through_copy:
        return attach_database(file)
    # The copy lasts for as long as it is open.
    with TemporaryDirectory(prefix="warehouse-") as local:
        return attach_database(shutil.copyfile(file, Path(local, DATABASE)))


def attach_database(file: Path) -> "DuckDBPyConnection | None":
    import duckdb

    engine = connect()
    try:
        engine.sql(f"attach {literal(str(file))} as warehouse (read_only)")
        engine.sql("use warehouse")
    except duckdb.Error as error:
        engine.close()
        if any(words in str(error) for words in _LOCKED):
            raise Held(file) from None
        return None
    return engine


def is_duckdb_file(file: Path) -> bool:
    """DuckDB's files begin with a checksum of eight bytes, and then the word DUCK."""
    with open(file, "rb") as opened:
        return opened.read(12)[8:] == b"DUCK"


def bundled_models_digest() -> str:
    """Equal for two releases that build the same base tables and bundled models."""
    models = [(path.name, read_text(path)) for path in sql_files(bundled("dbt_like_models"))]
    _, base_tables = LAYOUT
    return hashlib.sha256(json.dumps([base_tables, sorted(models)]).encode()).hexdigest()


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
        return newest_database(root).exists()
    with engine:
        return not is_readable(engine)


def is_as_built(root: Path) -> bool:
    """False where a client may have written to it, so that the next build starts afresh."""
    return not (root / WAL).exists() and _is_read_only(newest_database(root))


def _is_read_only(file: Path) -> bool:
    return not file.stat().st_mode & 0o222


def swap_in(root: Path, draft: Path, *, keep_previous: bool = False) -> None:
    """Clients that have the old file open keep it until they reconnect.

    The file is read-only, or a client that connects read-write by default would lock others out.
    """
    disk.sync(draft)
    if disk.is_locked_for_writing(root / DATABASE):
        raise Held(root / DATABASE)
    disk.remove(root / PREVIOUS_DATABASE)
    is_large = draft.stat().st_size >= KEEP_PREVIOUS_BYTES
    if keep_previous and is_large and disk.is_surely_unused(draft):
        with suppress(OSError):  # Some filesystems have no hard links.
            os.link(root / DATABASE, root / PREVIOUS_DATABASE)
    if _try_replacing(root, draft):
        disk.remove(root / NEXT_DATABASE)
        return
    disk.remove(root / NEXT_DATABASE)
    disk.replace_read_only(draft, root / NEXT_DATABASE)
    log.warning(
        "Another program has %s open, so that file keeps its old rows. Our commands see the new "
        "ones. Disconnect it, and run `warehouse build`.",
        root / DATABASE,
    )


def catch_up(root: Path) -> None:
    """Put a database that was waiting for a client to disconnect in its place, if it has."""
    if (root / NEXT_DATABASE).exists() and not _try_replacing(root, root / NEXT_DATABASE):
        log.warning("Another program still has %s open, so it keeps its old rows.", root / DATABASE)


def _try_replacing(root: Path, new: Path) -> bool:
    """False on Windows while a client has the old file open."""
    try:
        # A log that a client left behind belongs to the old file, and would break the new one.
        if (root / WAL).exists():
            os.replace(root / WAL, root / OLD_WAL)
        disk.replace_read_only(new, root / DATABASE)
    except PermissionError:
        return False
    return True


def take_previous(root: Path, to: Path) -> bool:
    """Move the file of the build before last to `to`, unless a client could still be reading it."""
    previous = root / PREVIOUS_DATABASE
    if not (disk.is_surely_unused(previous) and _is_read_only(previous)):
        return False
    shutil.move(previous, to)
    to.chmod(0o644)
    return True
