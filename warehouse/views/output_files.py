"""Writing a file that the user asked for."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from warehouse.database import is_duckdb_file
from warehouse.errors import WarehouseError
from warehouse.layout import LEDGER_PARTS, MANIFEST, OWN_NAMES, PARQUET
from warehouse.settings import SETTINGS


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives the path to write to. Work that fails halfway leaves the file as it was."""
    try:
        _refuse_own_file(path)
        _refuse_database(path)
        if path.exists() and not path.is_file():  # A device or a pipe.
            yield path
            return
        target = path.resolve()
        draft = target.with_name(f".{target.name[:40]}.{os.getpid()}")
        draft.touch()
        try:
            if target.exists():
                draft.chmod(target.stat().st_mode & 0o777 | 0o200)
            yield draft
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise WarehouseError(f"Cannot write {path}: {error.strerror or error}.") from None


def _refuse_own_file(path: Path) -> None:
    """No output may go over, or among, the files that a warehouse keeps; this one or any other."""
    # Either the path or the warehouse's own folders may be links, and some disks ignore case.
    for spelling in (Path(os.path.abspath(path)), path.resolve()):
        for item in (spelling, *spelling.parents):
            if item.name.lower() in (*OWN_NAMES, SETTINGS) and _is_warehouse(item.parent):
                raise WarehouseError(
                    f"Cannot write {path}: {item.name} belongs to the warehouse in {item.parent}. "
                    "Choose another name."
                )


def _refuse_database(path: Path) -> None:
    """A slip between -o and -w must not overwrite a database that was copied alone."""
    if path.is_file() and os.access(path, os.R_OK) and is_duckdb_file(path):
        raise WarehouseError(f"Cannot write {path}: it is a database. Choose another name.")


def _is_warehouse(folder: Path) -> bool:
    """Two of the three marks will do, so that a warehouse which lost one is still protected."""
    marks = (MANIFEST, f"{PARQUET}/runs", LEDGER_PARTS)
    return sum((folder / mark).exists() for mark in marks) >= 2
