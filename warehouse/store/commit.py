"""Changing the store so that a crash at any point leaves the old state or the new one."""

import dataclasses
import hashlib
import json
import logging
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from warehouse.disk import remove, replace, sync
from warehouse.errors import WarehouseError
from warehouse.layout import INTENT, MANIFEST, PENDING, SPARE, SPARE_MANIFEST
from warehouse.store.lock import writer_lock
from warehouse.store.manifest import (
    FORMAT_VERSION,
    Manifest,
    ManifestReader,
    check_inside,
    find_manifest,
    parts_on_disk,
    read_manifest,
)
from warehouse.store.parity import combined
from warehouse.store.parts import Damaged, Part, read_part
from warehouse.store.schema import STORED_TABLES, folder_of, types_of

# A part this large will hardly be merged away, so it goes to disk while the ingest goes on.
_SYNC_EARLY_BYTES = 2**16
log = logging.getLogger(__name__)


@contextmanager
def writing(
    root: Path, *, wait: bool = True, read: ManifestReader = read_manifest
) -> Iterator[Manifest | None]:
    """Become the writer, settle any interrupted commit, and get the manifest."""
    if re.search(r"[?\\\ud800-\udfff]", root.as_posix()):
        raise WarehouseError(
            f"DuckDB cannot open {str(root)!r}. "
            "Keep the warehouse at a path that is UTF-8 and has no ? or backslash."
        )
    find_manifest(root, read)  # A newer format is refused before anything is touched.
    root.mkdir(parents=True, exist_ok=True)
    with writer_lock(root, wait=wait):
        clear_pending(root, read)
        manifest = find_manifest(root, read)
        for path in sorted(parts_on_disk(root) - manifest.paths()) if manifest else ():
            log.warning("%s is not in the manifest, and is ignored. Move it away.", root / path)
        try:
            yield manifest
        finally:
            clear_pending(root, read)


def stage(root: Path, table: str, rows: int, data: bytes) -> Part:
    """Write a part into the pending folder, where it counts for nothing until it is committed."""
    return _stage_as(root, f"{folder_of(table)}/{uuid.uuid4().hex}.parquet", rows, data)


def _stage_as(root: Path, path: str, rows: int, data: bytes, sha256: str | None = None) -> Part:
    (root / PENDING).mkdir(exist_ok=True)
    _staged_at(root, path).write_bytes(data)
    return Part(path, rows, len(data), sha256 or hashlib.sha256(data).hexdigest())


def _staged_at(root: Path, path: str) -> Path:
    return root / PENDING / f"{path.rpartition('/')[2]}.new"


@dataclass
class Commit:
    """New parts wait in the pending folder until `publish`. Hold `writing` throughout."""

    root: Path
    before: Manifest | None
    #: The parts of each table, as they will be.
    tables: dict[str, list[Part]] = field(init=False)
    format_version: int = FORMAT_VERSION
    #: The path of each new file, and its early sync if it has one.
    _staged: dict[str, Future[None] | None] = field(default_factory=dict)
    _background: Executor = field(default_factory=lambda: ThreadPoolExecutor(1))

    def __post_init__(self) -> None:
        self.tables = {name: list(self._stored(name)) for name in STORED_TABLES}

    def add(self, table: str, part: Part) -> None:
        """Take in a part that `stage` wrote."""
        self._track(part)
        self.tables[table].append(part)

    def remove(self, table: str, part: Part) -> None:
        self.tables[table].remove(part)

    def read(self, part: Part) -> bytes:
        if part.path in self._staged:
            return _staged_at(self.root, part.path).read_bytes()
        return read_part(self.root / part.path, part)

    def draft(self) -> Manifest:
        """The parts as they will be, for DuckDB to read. A new one has the path where it waits."""
        waiting = {path: _staged_at(Path(), path).as_posix() for path in self._staged}
        tables = {
            name: [dataclasses.replace(p, path=waiting.get(p.path, p.path)) for p in parts]
            for name, parts in self.tables.items()
        }
        return Manifest("", tables)

    def is_changed(self) -> bool:
        if self.before and self.before.format_version != self.format_version:
            return True
        return any(parts != self._stored(name) for name, parts in self.tables.items())

    def publish(self) -> Manifest:
        after = Manifest(
            uuid.uuid4().hex,
            self.tables,
            {name: types_of(table) for name, table in STORED_TABLES.items()},
            {name: self._parity(name) for name in STORED_TABLES},
            (self.before and self.before.warehouse_id) or uuid.uuid4().hex,
            self.format_version,
        )
        old = self.before.paths() if self.before else set()
        added, retired = sorted(after.paths() - old), sorted(old - after.paths())
        for path in added:
            if early_sync := self._staged[path]:
                early_sync.result()
            else:
                sync(_staged_at(self.root, path))
        self._background.shutdown()

        intent = {"commit": after.commit, "added": added, "retired": retired}
        replace_file(self.root, INTENT, json.dumps(intent).encode())
        sync(self.root)

        folders = {(self.root / path).parent for path in added}
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        for path in added:
            replace(_staged_at(self.root, path), self.root / path)
        for folder in folders | {folder.parent for folder in folders}:
            sync(folder)

        # Readers follow the manifest alone, so a crash before this line changes nothing they see.
        replace_file(self.root, MANIFEST, after.to_json().encode())
        _settle(self.root, after)
        return after

    def _stored(self, table: str) -> list[Part]:
        return self.before.parts(table) if self.before else []

    def _track(self, part: Part) -> None:
        self._staged[part.path] = None
        if part.size >= _SYNC_EARLY_BYTES:
            self._staged[part.path] = self._background.submit(
                sync, _staged_at(self.root, part.path)
            )

    def _parity(self, table: str) -> Part:
        """The table's parity, brought up to date without opening the parts that stay."""
        old = {part.path: part for part in self._stored(table)}
        new = {part.path: part for part in self.tables[table]}
        differing = [(old | new)[path] for path in old.keys() ^ new.keys()]
        if last := self.before and self.before.parity.get(table):
            if not differing:
                return last
            # If the last parity or a retired part is damaged, the parts that stay will do.
            with suppress(Damaged):
                return self._stage_parity(table, [last, *differing])
        return self._stage_parity(table, list(new.values()))

    def _stage_parity(self, table: str, files: Sequence[Part]) -> Part:
        data = combined(map(self.read, files), max(part.size for part in self.tables[table]))
        path = f"{SPARE}/{table}-{uuid.uuid4().hex}.parity"
        # The parity of a single part is a copy of it.
        parity = _stage_as(self.root, path, 0, data, files[0].sha256 if len(files) == 1 else None)
        self._track(parity)
        return parity


def replace_file(root: Path, name: str, data: bytes) -> None:
    """Put a file in place whole, so that a crash leaves the old one or the new one."""
    draft, target = root / PENDING / "draft", root / name
    draft.parent.mkdir(exist_ok=True)
    draft.write_bytes(data)
    sync(draft)
    target.parent.mkdir(parents=True, exist_ok=True)
    replace(draft, target)
    sync(target.parent)


def clear_pending(root: Path, read: ManifestReader = read_manifest) -> None:
    if (root / INTENT).exists():
        _settle(root, find_manifest(root, read))
    if (root / PENDING).exists():
        shutil.rmtree(root / PENDING)


def _settle(root: Path, manifest: Manifest | None) -> None:
    """Finish the commit whose intent is recorded if its manifest is in place; else undo it."""
    listed = manifest.paths() if manifest else set()
    try:
        intent = json.loads((root / INTENT).read_bytes())
        # Whichever side of the commit the manifest is on, the files that it leaves out are dead.
        dead = [path for path in (*intent["added"], *intent["retired"]) if path not in listed]
        for path in dead:
            check_inside(path)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Damaged(f"{root / INTENT} is damaged ({error}).") from None
    # The spare manifest must list no file that is about to be deleted.
    if manifest and manifest.parity and manifest.commit == intent.get("commit"):
        replace_file(root, SPARE_MANIFEST, (root / MANIFEST).read_bytes())
    for path in dead:
        remove(root / path)
    # Once the intent is gone, a part that a power cut brought back could not be explained.
    for folder in filter(Path.exists, {(root / path).parent for path in dead}):
        sync(folder)
    (root / INTENT).unlink()
