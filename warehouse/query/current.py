"""Opening a database that has the latest commit, which may mean building it first."""

import logging
import re
import shutil
import threading
import time
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from duckdb import DuckDBPyConnection

from warehouse.database import LAYOUT, build_info, is_as_built, is_damaged, open_database
from warehouse.errors import ModelError, WarehouseError
from warehouse.layout import DATABASE, PENDING
from warehouse.settings import MissingFolder
from warehouse.store.lock import Busy, is_writable
from warehouse.store.manifest import Manifest, read_unlocked, require_manifest
from warehouse.store.parts import Damaged

# What DuckDB says when it cannot read a file, whichever file that is.
_READ_ERROR = re.compile(r"[Cc]orrupt|Could not read|(IO|FATAL|INTERNAL|Serialization) Error")
#: How long an answer that must be current waits for another writer, such as a pass of `watch`.
_PATIENCE_SECONDS, _RETRY_SECONDS = 10.0, 0.2
_building_privately = threading.Lock()
log = logging.getLogger(__name__)


def current_database(root: Path, *, in_place: bool = False) -> DuckDBPyConnection:
    """The database, built first if it is missing, behind the manifest, or of another version.

    If that build fails, it is the last build, with a warning. If it fails for a missing folder, and
    this version made no last build, it is one of the bundled models alone, with a warning too.

    A warehouse that is read-only gets a database in a temporary folder. `in_place` is
    for a caller that hands out the warehouse's own file.
    """
    manifest = require_manifest(root)
    old = open_database(root)
    info = build_info(old, "commit", "layout", "overrides") if old else {}
    # A whole ingest can pass between reading the manifest and opening the file.
    has_commit = info.get("commit") in (manifest.commit, require_manifest(root).commit)
    is_read_only = not is_writable(root)
    if old and has_commit and (info.get("layout") == LAYOUT or (is_read_only and in_place)):
        return old

    if old:
        old.close()  # On Windows, an open file cannot be replaced.
    variables = info["overrides"] if has_commit else {}
    try:
        if is_read_only and not in_place:
            home = _build_privately(root, variables)
        else:
            home = _build_in_place(root, variables, wait=not info)
    except (WarehouseError, OSError) as error:
        if isinstance(error, MissingFolder) and info.get("layout") != LAYOUT and not in_place:
            log.warning("Answering without your own models and rules. %s", error)
            return _open_built(_build_privately(root, variables, only_bundled=True))
        is_usable = info and not isinstance(error, Damaged)
        if not is_usable or (old := open_database(root)) is None:
            raise
        lack = "an earlier version made" if has_commit else "lacks the latest ingest"
        log.warning("Answering from the last build, which %s. %s", lack, error)
        return old
    return _open_built(home)


def strictly_current_database(root: Path) -> DuckDBPyConnection:
    """The database for an answer that is acted on, which the last build may never stand in for.

    It is built first if `build` would find anything to do, an edited model or setting included.
    """
    give_up_at = time.monotonic() + _PATIENCE_SECONDS
    while True:
        manifest = require_manifest(root)
        try:
            return _open_up_to_date(root, manifest)
        except (WarehouseError, OSError) as error:
            if not isinstance(error, Busy) or time.monotonic() >= give_up_at:
                kind = type(error) if isinstance(error, ModelError | Damaged) else WarehouseError
                raise kind(
                    f"This answer needs a current build, and none could be made. {error}"
                ) from None
        time.sleep(_RETRY_SECONDS)


def rebuild_if_damaged(root: Path, engine: DuckDBPyConnection, error: Exception) -> None:
    """If a query failed because the database is damaged, make it anew, and raise to say so."""
    if not (_READ_ERROR.search(str(error)) and is_damaged(root)):
        return
    if not is_writable(root):
        raise Damaged(f"{root / DATABASE} is damaged.") from None
    engine.close()
    _build_in_place(root, {}, wait=True, full_refresh=True)
    raise WarehouseError(
        f"{root / DATABASE} was damaged, and has been built again. Nothing is lost: ask again."
    ) from None


def _open_up_to_date(root: Path, manifest: Manifest) -> DuckDBPyConnection:
    from warehouse.build.build import is_up_to_date

    with ExitStack() as closing:
        old = open_database(root)
        last = build_info(closing.enter_context(old)) if old else {}
        if old and last and is_as_built(root) and is_up_to_date(root, manifest, last):
            closing.pop_all()
            return old
    variables = last["overrides"] if last.get("commit") == manifest.commit else {}
    if not is_writable(root):
        return _open_built(_build_privately(root, variables))
    return _open_built(_build_in_place(root, variables, wait=False))


def _open_built(home: Path) -> DuckDBPyConnection:
    if engine := open_database(home):
        return engine
    raise WarehouseError(f"Cannot open {home / DATABASE}. Run `warehouse build --full-refresh`.")


def _build_in_place(
    root: Path, variables: dict[str, Any], *, wait: bool, full_refresh: bool = False
) -> Path:
    from warehouse.build.build import Request, build
    from warehouse.store.commit import writing

    with writing(root, wait=wait) as manifest:
        build(root, manifest or require_manifest(root), Request((), variables, full_refresh))
    return root


def _build_privately(root: Path, variables: dict[str, Any], *, only_bundled: bool = False) -> Path:
    from warehouse.build.build import Request, build

    def build_from(manifest: Manifest) -> None:
        shutil.rmtree(home / PENDING, ignore_errors=True)
        build(root, manifest, Request(variables=variables, only_bundled=only_bundled), home)

    with _building_privately:
        home = Path(_private_folder(root).name)
        read_unlocked(root, build_from)
    return home


@cache
def _private_folder(root: Path) -> TemporaryDirectory[str]:
    """Kept until the program ends, so that it pays for the build only once."""
    if not is_writable(root):
        log.warning(
            "%s is read-only, so its models are built in a temporary folder. To keep them, run "
            "`warehouse build` where it can be written to.",
            root,
        )
    return TemporaryDirectory(prefix="warehouse-")
