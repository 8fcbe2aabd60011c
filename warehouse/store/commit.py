"""Changing the store so that a crash at any point leaves the old state or the new one."""

import hashlib
import json
import logging
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from warehouse.errors import WarehouseError
from warehouse.store.lock import writer_lock
from warehouse.store.manifest import (
    INTENT,
    MANIFEST,
    PENDING,
    Manifest,
    Part,
    check_inside,
    find_manifest,
    parts_on_disk,
)

# A part this large will hardly be merged away, so it goes to disk while the ingest goes on.
_SYNC_EARLY_BYTES = 2**16
log = logging.getLogger(__name__)


@contextmanager
def writing(root: Path, *, wait: bool = True) -> Iterator[Manifest | None]:
    """Become the writer, settle any interrupted commit, and get the manifest."""
    if re.search(r"[?\\\ud800-\udfff]", str(root)):
        raise WarehouseError(
            f"DuckDB cannot open {str(root)!r}. "
            "Keep the warehouse at a path that is UTF-8 and has no ? or backslash."
        )
    find_manifest(root)  # A newer format is refused before anything is touched.
    root.mkdir(parents=True, exist_ok=True)
    with writer_lock(root, wait=wait):
        _clear_pending(root)
        manifest = find_manifest(root)
        for path in sorted(parts_on_disk(root) - manifest.paths()) if manifest else ():
            log.warning("%s is not in the manifest, and is ignored. Move it away.", root / path)
        try:
            yield manifest
        finally:
            _clear_pending(root)


def stage(root: Path, table: str, rows: int, data: bytes) -> Part:
    """Write a part into the pending folder, where it counts for nothing until it is committed."""
    folder = "ledger" if table == "ledger" else f"parquet/{table}"
    path = f"{folder}/{uuid.uuid4().hex}.parquet"
    (root / PENDING).mkdir(exist_ok=True)
    _staged_at(root, path).write_bytes(data)
    return Part(path, rows, len(data), hashlib.sha256(data).hexdigest())


def _staged_at(root: Path, path: str) -> Path:
    return root / PENDING / f"{path.rpartition('/')[2]}.new"


@dataclass
class Commit:
    """New parts wait in the pending folder until `publish`. Hold `writing` throughout."""

    root: Path
    before: Manifest | None
    #: The parts of each table, as they will be.
    tables: dict[str, list[Part]] = field(init=False)
    #: The path of each new part, and its early sync if it has one.
    _staged: dict[str, Future[None] | None] = field(default_factory=dict)
    _background: Executor = field(default_factory=lambda: ThreadPoolExecutor(1))

    def __post_init__(self) -> None:
        tables = self.before.tables if self.before else {}
        self.tables = {name: list(parts) for name, parts in tables.items()}

    def add(self, table: str, rows: int, data: bytes) -> None:
        self.add_staged(table, stage(self.root, table, rows, data))

    def add_staged(self, table: str, part: Part) -> None:
        self._staged[part.path] = None
        self.tables.setdefault(table, []).append(part)
        if part.size >= _SYNC_EARLY_BYTES:
            self._staged[part.path] = self._background.submit(sync, self.locate(part))

    def remove(self, table: str, part: Part) -> None:
        self.tables[table].remove(part)

    def locate(self, part: Part) -> Path:
        is_staged = part.path in self._staged
        return _staged_at(self.root, part.path) if is_staged else self.root / part.path

    def publish(self) -> Manifest:
        after = Manifest(uuid.uuid4().hex, self.tables)
        old = self.before.paths() if self.before else set()
        added, retired = sorted(after.paths() - old), sorted(old - after.paths())
        for path in added:
            if early_sync := self._staged[path]:
                early_sync.result()
            else:
                sync(_staged_at(self.root, path))
        self._background.shutdown()

        intent = {"commit": after.commit, "added": added, "retired": retired}
        _replace_with_text(self.root, INTENT, json.dumps(intent))
        sync(self.root)

        folders = {(self.root / path).parent for path in added}
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        for path in added:
            os.replace(_staged_at(self.root, path), self.root / path)
        for folder in folders | {folder.parent for folder in folders}:
            sync(folder)

        # Readers follow the manifest alone, so a crash before this line changes nothing they see.
        _replace_with_text(self.root, MANIFEST, after.to_json())
        _settle(self.root)
        return after


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _replace_with_text(root: Path, name: str, text: str) -> None:
    draft = root / PENDING / "draft"
    draft.parent.mkdir(exist_ok=True)
    draft.write_text(text, encoding="utf-8")
    sync(draft)
    os.replace(draft, root / name)
    sync((root / name).parent)


def _settle(root: Path) -> None:
    """Finish the commit whose intent is recorded if its manifest is in place; else undo it."""
    if (root / INTENT).exists():
        intent = json.loads((root / INTENT).read_bytes())
        manifest = find_manifest(root)
        is_committed = manifest is not None and manifest.commit == intent["commit"]
        dead = intent["retired" if is_committed else "added"]
        for path in dead:
            check_inside(path)
            (root / path).unlink(missing_ok=True)
        # Once the intent is gone, a part that a power cut brought back could not be explained.
        for folder in filter(Path.exists, {(root / path).parent for path in dead}):
            sync(folder)
        (root / INTENT).unlink()


def _clear_pending(root: Path) -> None:
    _settle(root)
    if (root / PENDING).exists():
        shutil.rmtree(root / PENDING)
