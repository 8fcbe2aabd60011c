"""Where a source lies: on this machine's disk, or behind an fsspec URL."""

import glob
import os
import re
import stat
from datetime import UTC, datetime
from typing import IO, Any, Literal, Protocol

from warehouse.errors import WarehouseError
from warehouse.sources import paths
from warehouse.sources.files import File, Remote
from warehouse.sources.spool import Spool
from warehouse.sources.trees import DiskTree, ListedTree, Tree

Kind = Literal["file", "folder", "stream"]
_DRIVERS = {"s3": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "hf": "huggingface_hub"}
_URL = re.compile(r"([a-z][a-z0-9+.-]*)://(?:[^/]*@(?=[^/]))?(.*)", re.IGNORECASE | re.DOTALL)


class Place(Protocol):
    #: The source as an absolute path or a URL, without credentials.
    path: str

    def kind(self, path: str) -> Kind | None: ...

    def glob(self, pattern: str) -> list[str]: ...

    def file(self, path: str) -> File: ...

    def open(self, path: str) -> IO[bytes]: ...

    def tree(self, folder: str, *, deep: bool) -> Tree: ...


def place_of(source: str, warehouse_dir: str, spool: Spool) -> Place:
    source = source.removeprefix("file://")
    if _URL.match(source.rpartition(paths.INSIDE)[2]):
        return Url(source, spool)
    return Disk(source, warehouse_dir)


def shown(source: str) -> str:
    """A source without the user name, password or signed query that a URL can hold."""
    if "://" not in source:
        return source
    parts = []
    for part in source.split(paths.INSIDE):
        if url := _URL.match(part):
            rest = url[2].partition("?")[0] if url[1].startswith("http") else url[2]
            part = f"{url[1]}://{rest}"
        parts.append(part)
    return paths.INSIDE.join(parts)


class Disk:
    def __init__(self, source: str, warehouse_dir: str) -> None:
        self._tree = DiskTree(leave_out=warehouse_dir)
        self.path = self._resolve(os.path.expanduser(source))

    @staticmethod
    def _resolve(path: str) -> str:
        """A link to a file keeps its own name and folder, which say what run it belongs to."""
        if os.path.isdir(path):
            return os.path.realpath(path)
        folder, name = os.path.split(path.rstrip("/"))
        return os.path.join(os.path.realpath(folder), name)

    def kind(self, path: str) -> Kind | None:
        try:
            mode = os.stat(path).st_mode
        except (FileNotFoundError, NotADirectoryError):
            return None
        return "folder" if stat.S_ISDIR(mode) else "file" if stat.S_ISREG(mode) else "stream"

    def glob(self, pattern: str) -> list[str]:
        # The folders that the user is in are no part of the pattern, whatever they are called.
        root = next(above for above in paths.lineage(pattern) if os.path.isdir(above))
        found = glob.glob(
            os.path.relpath(pattern, root), root_dir=root, recursive=True, include_hidden=True
        )
        return sorted({self._resolve(os.path.join(root, path)) for path in found})

    def file(self, path: str) -> File:
        return self._tree.file(path)

    def open(self, path: str) -> IO[bytes]:
        return open(path, "rb")

    def tree(self, folder: str, *, deep: bool) -> Tree:
        return self._tree


class Url:
    def __init__(self, source: str, spool: Spool) -> None:
        import fsspec

        scheme = source.rpartition(paths.INSIDE)[2].partition("://")[0]
        try:
            self._filesystem, key = fsspec.url_to_fs(source.rstrip("/"))
        except ImportError as error:
            advice = f"Run `pip install {_DRIVERS[scheme]}`" if scheme in _DRIVERS else str(error)
            raise WarehouseError(f"no driver for {scheme}:// is installed. {advice}") from None
        # A long-lived process must not see the listing of its previous ingest.
        self._filesystem.invalidate_cache()
        self._spool = spool
        self.path = shown(source).rstrip("/")
        self._source_key = key
        # Paths and keys end alike, and differ by a prefix: "s3://" against "", say.
        tail = os.path.commonprefix([self.path[::-1], shown(key)[::-1]])
        self._path_prefix = self.path[: len(self.path) - len(tail)]
        self._key_prefix = shown(key)[: len(shown(key)) - len(tail)]

    def _key(self, path: str) -> str:
        if path == self.path:
            return str(self._source_key)
        return self._key_prefix + path[len(self._path_prefix) :]

    def _path(self, key: str) -> str:
        return self._path_prefix + shown(key)[len(self._key_prefix) :]

    def kind(self, path: str) -> Kind | None:
        try:
            info = self._filesystem.info(self._key(path))
        except FileNotFoundError:
            return None
        return "folder" if info["type"] == "directory" else "file"

    def glob(self, pattern: str) -> list[str]:
        return sorted(map(self._path, self._filesystem.glob(self._key(pattern))))

    def file(self, path: str) -> File:
        return self._describe(path, self._filesystem.info(self._key(path)))

    def open(self, path: str) -> IO[bytes]:
        return self._filesystem.open(self._key(path), "rb")  # type: ignore[no-any-return]

    def tree(self, folder: str, *, deep: bool) -> Tree:
        # find() passes over what it cannot list, which would look like deleted checkpoints.
        found = self._filesystem.ls(self._key(folder), detail=True)
        if deep:
            self._filesystem.invalidate_cache()
            found = self._filesystem.find(self._key(folder), detail=True, on_error="raise").values()
        return ListedTree(
            self._describe(self._path(info["name"]), info)
            for info in found
            if info["type"] == "file" and not info["name"].endswith("/")
        )

    def _describe(self, path: str, info: dict[str, Any]) -> File:
        key, size = self._key(path), info.get("size") or 0
        modified_at = _seconds(_first(info, "LastModified", "mtime", "last_modified", "created"))
        if self._filesystem.protocol == "memory":  # No worker process could see it.
            with self.open(path) as stream:
                return self._spool.add(path, modified_at, stream)
        # A source that tells neither version nor time has to be read at every ingest.
        version = _first(info, "ETag", "etag", "blob_id") or modified_at or os.urandom(8).hex()
        return File(path, size, modified_at, f"{size}:{version}", Remote(self._filesystem, key))


def _first(info: dict[str, Any], *names: str) -> Any:
    return next((info[name] for name in names if info.get(name)), None)


def _seconds(time: Any) -> float | None:
    if isinstance(time, datetime):
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    return float(time) if isinstance(time, int | float) else None
