"""A source behind an fsspec URL."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from typing import IO, Any

from warehouse.sources import paths
from warehouse.sources.addresses import shown
from warehouse.sources.allowance import check_download
from warehouse.sources.connection import REMOTE_THREADS, Connection
from warehouse.sources.files import File, Remote
from warehouse.sources.spool import Spool
from warehouse.sources.trees import Kind, ListedTree, Tree

_TIME_FIELDS = ("LastModified", "Last-Modified", "mtime", "last_modified", "created")
_PIECE_BYTES = 2**20

#: What a driver tells of one file or folder.
Info = dict[str, Any]
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


class Url:
    def __init__(self, source: str, spool: Spool) -> None:
        self._connection, self._source_key = Connection.to(source.rstrip("/"))
        self._filesystem = self._connection.filesystem
        self._spool = spool
        self.path = shown(source).rstrip("/")
        # A signature holds for one URL alone, while a password holds for the files below it too.
        key = self._source_key.partition("?")[0] if self._connection.is_web else self._source_key
        key = key.rstrip("/")
        # Paths and keys end alike, and differ by a prefix: "s3://" against "", say.
        tail = os.path.commonprefix([self.path[::-1], key[::-1]])  # noqa: RUF071
        self._path_prefix = self.path[: len(self.path) - len(tail)]
        self._key_prefix = key[: len(key) - len(tail)]

    def _key(self, path: str) -> str:
        if path == self.path:
            return self._source_key
        return self._key_prefix + path[len(self._path_prefix) :]

    def _path(self, key: str) -> str:
        if self._connection.is_web:
            return shown(key)
        return self._path_prefix + key[len(self._key_prefix) :]

    def kind(self, path: str) -> Kind | None:
        try:
            info = self._connection.info(self._key(path))
        except FileNotFoundError:
            return None
        # A web server tells a folder only by answering with a page, at a URL that ends in "/".
        is_index = info.get("mimetype") == "text/html" and info.get("url", "").endswith("/")
        return "folder" if info["type"] == "directory" or is_index else "file"

    def glob(self, pattern: str) -> list[str]:
        found = self._filesystem.glob(self._key(pattern))
        return sorted({self._path(key).rstrip("/") for key in found})

    def names(self, folder: str) -> list[str]:
        return [_name_of(info) for info in self._list(self._key(folder))]

    def file(self, path: str) -> File:
        return self._describe(path, self._connection.info(self._key(path)))

    def open(self, path: str) -> IO[bytes]:
        """An archive is read out of order, so one that comes only whole is downloaded first."""
        key = self._key(path)
        if self._connection.serves_parts_of(key):
            return self._connection.open_in_blocks(key)
        check_download(self.file(path).size)
        with ExitStack() as on_failure, self._connection.open(key) as stream:
            copy = on_failure.enter_context(tempfile.TemporaryFile())
            while piece := stream.read(_PIECE_BYTES):
                copy.write(piece)
                check_download(copy.tell())
            copy.seek(0)
            on_failure.pop_all()
        return copy

    def tree(self, folder: str, *, deep: bool) -> Tree:
        key = self._key(folder)
        closed: dict[str, OSError] = {}
        with ThreadPoolExecutor(REMOTE_THREADS) as threads:
            each: Map = threads.map if self._connection.takes_threads else map
            if not deep:
                found = self._list(key)
            elif self._lists_everything_at_once():
                found = list(self._filesystem.find(key, detail=True).values())
            else:
                found = self._walk(key, each, closed)
            # An object store marks a folder with an empty file whose name ends in "/".
            found = [info for info in found if not shown(info["name"]).endswith("/")]
            completed = list(each(self._completed, filter(_is_incomplete, found)))
        whole = [info for info in found if not _is_incomplete(info)] + completed
        files = (info for info in whole if info and info["type"] == "file")
        return ListedTree((self._describe(self._path(i["name"]), i) for i in files), closed)

    def _list(self, key: str) -> list[Info]:
        return list(self._filesystem.ls(key, detail=True))

    def _lists_everything_at_once(self) -> bool:
        """Object stores have a call of their own for all that lies below a folder."""
        from fsspec import AbstractFileSystem
        from fsspec.asyn import AsyncFileSystem

        driver = type(self._filesystem)
        walks = (AbstractFileSystem.find, AsyncFileSystem._find)
        return getattr(driver, "_find", driver.find) not in walks

    def _walk(self, top: str, each: Map, closed: dict[str, OSError]) -> list[Info]:
        """Everything below a folder. The folders that may not be listed are added to `closed`.

        fsspec's own walk passes over what it cannot list, which would look like deletions.
        """

        def list_inner(key: str) -> list[Info]:
            try:
                return self._list(key)
            except FileNotFoundError:  # A checkpoint that was rotated out while we walked.
                pass
            except PermissionError as error:
                closed[self._path(key).rstrip("/")] = error
            return []

        found: dict[str, Info] = {}
        listed = self._list(top)
        while new := {info["name"]: info for info in listed if info["name"] not in found}:
            found |= new
            folders = [
                key
                for key, info in sorted(new.items())
                if info["type"] == "directory" and not paths.is_clutter(_name_of(info))
            ]
            listed = [info for inside in each(list_inner, folders) for info in inside]
        return list(found.values())

    def _completed(self, info: Info) -> Info | None:
        """None for a file that has gone since it was listed."""
        try:
            return info | self._connection.info(info["name"])
        except FileNotFoundError:
            return None
        except Exception:  # If the file is wanted, reading it will tell what is wrong.
            return info

    def _describe(self, path: str, info: Info) -> File:
        key, size = self._key(path), info.get("size")
        modified_at = _seconds(_first(info, *_TIME_FIELDS))
        if self._connection.is_in_memory:  # No worker process could see it.
            with self.open(path) as stream:
                return self._spool.add(path, modified_at, stream)
        # A source that tells neither version nor time has to be read at every ingest.
        version = _first(info, "ETag", "etag", "blob_id") or modified_at or os.urandom(8).hex()
        location = Remote(self._connection, key)
        return File(path, size or 0, modified_at, f"{size}:{version}", location, size is not None)


def _is_incomplete(info: Info) -> bool:
    """A web server's index gives names alone, and SFTP's tells nothing of where a link leads."""
    return bool(info["type"] == "link" or (info["type"] == "file" and info.get("size") is None))


def _name_of(info: Info) -> str:
    return shown(info["name"]).rstrip("/").rpartition("/")[2]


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
