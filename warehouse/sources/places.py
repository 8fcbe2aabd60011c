"""Where a source lies: on this machine's disk, or behind an fsspec URL."""

import errno
import os
import re
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from typing import IO, Any, Literal, Protocol

from warehouse.errors import WarehouseError
from warehouse.sources import globbing, paths
from warehouse.sources.files import REMOTE_THREADS, File, Remote
from warehouse.sources.spool import Spool
from warehouse.sources.trees import DiskTree, ListedTree, Tree

Kind = Literal["file", "folder", "stream"]
_DRIVERS = {
    "s3": "s3fs",
    "hf": "huggingface_hub",
    **dict.fromkeys(("gs", "gcs"), "gcsfs"),
    **dict.fromkeys(("http", "https"), "aiohttp requests"),
}
_TIME_FIELDS = ("LastModified", "Last-Modified", "mtime", "last_modified", "created")
_URL = re.compile(r"([a-z][a-z0-9+.-]*)://(?:[^/]*@(?=[^/]))?(.*)", re.IGNORECASE | re.DOTALL)


class Place(Protocol):
    #: The source as an absolute path or a URL, without credentials.
    path: str

    def kind(self, path: str) -> Kind | None: ...

    def glob(self, pattern: str) -> list[str]: ...

    def names(self, folder: str) -> list[str]:
        """Every name that a folder lists."""

    def file(self, path: str) -> File: ...

    def open(self, path: str) -> IO[bytes]: ...

    def tree(self, folder: str, *, deep: bool) -> Tree: ...


def place_of(source: str, warehouse_dir: str, spool: Spool) -> Place:
    return Url(source, spool) if _is_url(source) else _on_disk(source, warehouse_dir)


def _is_url(source: str) -> bool:
    is_file_url = source.startswith("file://")
    return not is_file_url and _URL.match(source.rpartition(paths.INSIDE)[2]) is not None


def _on_disk(source: str, warehouse_dir: str) -> "Disk":
    if source.startswith("file://"):
        from urllib.request import url2pathname

        source = source.removeprefix("file://").removeprefix("localhost")
        source = source if os.path.exists(source) else url2pathname(source)
    return Disk(source, warehouse_dir)


def as_stored(source: str) -> str:
    """A path or URL that the user typed, as an ingest of it would record it."""
    outer = paths.outside_archive(source)
    stored = shown(outer).rstrip("/") if _is_url(outer) else _on_disk(outer, "").path
    return paths.storable(stored + source[len(outer) :].rstrip("/"))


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
        self._tree = DiskTree(leave_out=paths.slashed(warehouse_dir))
        self.path = self._resolve(os.path.expanduser(source))

    @staticmethod
    def _resolve(path: str) -> str:
        """A link to a file keeps its own name and folder, which say what run it belongs to."""
        if os.path.isdir(path):
            return paths.slashed(os.path.realpath(path))
        folder, name = os.path.split(paths.slashed(path).rstrip("/"))
        return paths.slashed(os.path.join(os.path.realpath(folder), name))

    def kind(self, path: str) -> Kind | None:
        try:
            mode = os.stat(path).st_mode
        except OSError as error:
            # Windows calls a name with * or ? in it invalid.
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.EINVAL):
                return None
            raise
        return "folder" if stat.S_ISDIR(mode) else "file" if stat.S_ISREG(mode) else "stream"

    def glob(self, pattern: str) -> list[str]:
        # The folders that the user is in are no part of the pattern, whatever they are called.
        root = next(above for above in paths.lineage(pattern) if os.path.isdir(above))
        found = globbing.matches(root, os.path.relpath(pattern, root))
        return sorted(set(map(self._resolve, found)))

    def names(self, folder: str) -> list[str]:
        return os.listdir(folder)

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
        tail = os.path.commonprefix([self.path[::-1], shown(key)[::-1]])  # noqa: RUF071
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
        # A web server tells a folder only by answering with a page, at a URL that ends in "/".
        is_index = info.get("mimetype") == "text/html" and info.get("url", "").endswith("/")
        return "folder" if info["type"] == "directory" or is_index else "file"

    def glob(self, pattern: str) -> list[str]:
        return sorted(map(self._path, self._filesystem.glob(self._key(pattern))))

    def names(self, folder: str) -> list[str]:
        listed = (shown(info["name"]) for info in self._list(self._key(folder)))
        return [name.rstrip("/").rpartition("/")[2] for name in listed]

    def file(self, path: str) -> File:
        return self._describe(path, self._filesystem.info(self._key(path)))

    def open(self, path: str) -> IO[bytes]:
        # Some drivers read 50 MB ahead, which in a zip would fetch the weights after each state.
        stream: IO[bytes] = self._filesystem.open(self._key(path), "rb", block_size=5 * 2**20)
        return stream

    def tree(self, folder: str, *, deep: bool) -> Tree:
        key = self._key(folder)
        with ThreadPoolExecutor(REMOTE_THREADS) as threads:
            found = self._find(key, threads) if deep else self._list(key)
            files = [i for i in found if i["type"] == "file" and not shown(i["name"]).endswith("/")]
            list(threads.map(self._complete, (info for info in files if info.get("size") is None)))
        return ListedTree(self._describe(self._path(info["name"]), info) for info in files)

    def _list(self, key: str) -> list[dict[str, Any]]:
        return list(self._filesystem.ls(key, detail=True))

    def _find(self, key: str, threads: ThreadPoolExecutor) -> list[dict[str, Any]]:
        """Everything below a folder. Object stores have a call of their own for that."""
        from fsspec import AbstractFileSystem
        from fsspec.asyn import AsyncFileSystem

        driver = type(self._filesystem)
        if getattr(driver, "_find", driver.find) not in (
            AbstractFileSystem.find,
            AsyncFileSystem._find,
        ):
            return list(self._filesystem.find(key, detail=True).values())
        # fsspec's own walk passes over what it cannot list, which would look like deletions.
        found: dict[str, dict[str, Any]] = {}
        folders = [key]
        while folders:
            level = {i["name"]: i for listed in threads.map(self._list, folders) for i in listed}
            new = sorted(level.keys() - found.keys())
            folders = [name for name in new if level[name]["type"] == "directory"]
            found |= level
        return list(found.values())

    def _complete(self, info: dict[str, Any]) -> None:
        """A web server's index gives names alone."""
        with suppress(FileNotFoundError):
            info.update(self._filesystem.info(info["name"]))

    def _describe(self, path: str, info: dict[str, Any]) -> File:
        key, size = self._key(path), info.get("size")
        modified_at = _seconds(_first(info, *_TIME_FIELDS))
        if self._filesystem.protocol == "memory":  # No worker process could see it.
            with self.open(path) as stream:
                return self._spool.add(path, modified_at, stream)
        # A source that tells neither version nor time has to be read at every ingest.
        version = _first(info, "ETag", "etag", "blob_id") or modified_at or os.urandom(8).hex()
        location = Remote(self._filesystem, key)
        return File(path, size or 0, modified_at, f"{size}:{version}", location, size is not None)


def _first(info: dict[str, Any], *names: str) -> Any:
    return next((info[name] for name in names if info.get(name)), None)


def _seconds(time: Any) -> float | None:
    if isinstance(time, str):
        from email.utils import parsedate_to_datetime

        with suppress(ValueError):
            time = parsedate_to_datetime(time)
    if isinstance(time, datetime):
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    return float(time) if isinstance(time, int | float) else None
