"""An fsspec filesystem, and what differs from one driver to the next."""

import io
import threading
from typing import Any

from warehouse.errors import WarehouseError
from warehouse.sources import paths
from warehouse.sources.addresses import check_login

#: A remote read is nearly all waiting.
REMOTE_THREADS = 16
# Some drivers would read 50 MB ahead, which in a zip would fetch the weights after each state.
_BLOCK_BYTES = 5 * 2**20
# paramiko's cost grows with the square of the size of one read.
_PIECE_BYTES = 2**20
#: s3fs, gcsfs and adlfs hand each call to one event loop, as the web driver does, and
#: huggingface_hub shares an HTTP client that is made for threads. Any other driver is used by one
#: thread at a time: those for SFTP and FTP, for example, send everything down one channel.
_OBJECT_STORES = frozenset(("s3", "gs", "abfs", "hf"))
_PACKAGES = {
    "s3": "s3fs",
    "hf": "huggingface_hub",
    **dict.fromkeys(("gs", "gcs"), "gcsfs"),
    **dict.fromkeys(("az", "abfs", "abfss"), "adlfs"),
    **dict.fromkeys(("sftp", "ssh"), "paramiko"),
    **dict.fromkeys(("http", "https"), "aiohttp requests"),
}
_NOT_FOUND = 404
_CONNECTING = threading.Lock()


class Connection:
    """It travels to a worker as its settings alone, and connects there when it is first used.

    A filesystem's own pickle can hold its cache of listings, and connects as it is loaded.
    """

    def __init__(self, driver: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
        self._driver, self._arguments, self._options = driver, arguments, options
        self._filesystem: Any = None
        names = {driver.protocol} if isinstance(driver.protocol, str) else set(driver.protocol)
        self.is_web = "http" in names
        self.is_in_memory = "memory" in names
        self.is_object_store = not names.isdisjoint(_OBJECT_STORES)
        self.takes_threads = self.is_web or self.is_object_store

    def __reduce__(self) -> tuple[Any, ...]:
        return Connection, (self._driver, self._arguments, self._options)

    @classmethod
    def to(cls, url: str) -> tuple["Connection", str]:
        """The connection for a URL, and the key by which its driver knows that URL."""
        import fsspec

        check_login(url)
        try:
            filesystem, key = fsspec.url_to_fs(url)
        except ImportError as error:
            scheme = url.rpartition(paths.INSIDE)[2].partition("://")[0]
            package = _PACKAGES.get(scheme)
            advice = f"Run `pip install {package}`" if package else str(error)
            raise WarehouseError(f"no driver for {scheme}:// is installed. {advice}") from None
        connection = cls(type(filesystem), filesystem.storage_args, filesystem.storage_options)
        connection._use(filesystem)
        return connection, key

    def _use(self, filesystem: Any) -> None:
        # fsspec reuses its filesystems, and a long-lived process must not see an old listing.
        filesystem.invalidate_cache()
        self._filesystem = filesystem

    @property
    def filesystem(self) -> Any:
        with _CONNECTING:
            if self._filesystem is None:
                self._use(self._driver(*self._arguments, **self._options))
        return self._filesystem

    def info(self, key: str) -> dict[str, Any]:
        try:
            return dict(self.filesystem.info(key))
        except FileNotFoundError as error:
            # The web driver calls every failure "not found", a refusal or an outage too.
            if self.is_web and isinstance(cause := error.__cause__, Exception):
                raise (error if is_not_found(cause) else cause) from None
            raise
        except Exception:
            # fsspec would hand out an SSH session that has dropped for as long as we run.
            self._driver.clear_instance_cache()
            raise

    def open(self, key: str) -> io.BufferedReader:
        """A stream that can seek, unless it is from a web server."""
        if self.is_web:
            # Given any size, the driver does not first ask the server for it.
            return io.BufferedReader(_Raw(self.filesystem.open(key, "rb", block_size=0, size=1)))
        return self.open_in_blocks(key)

    def open_in_blocks(self, key: str) -> io.BufferedReader:
        return io.BufferedReader(_Raw(self.filesystem.open(key, "rb", block_size=_BLOCK_BYTES)))

    def serves_parts_of(self, key: str) -> bool:
        """A web server need not answer a request for a part of a file, nor tell a file's size."""
        if not self.is_web:
            return True
        with self.filesystem.open(key, "rb", block_size=1, cache_type="none") as stream:
            try:
                stream.seek(1)
                stream.read(1)
            except ValueError:
                return False
        return True


def is_not_found(error: Exception) -> bool:
    return isinstance(error, FileNotFoundError) or _status_of(error) == _NOT_FOUND


def is_an_answer(error: Exception) -> bool:
    """The server was reached, and refused one path. It may well serve others."""
    return isinstance(error, PermissionError) or _status_of(error) is not None


def _status_of(error: Exception) -> int | None:
    """The clients for the web, Azure and the Hub each give the HTTP status in their own way."""
    response = getattr(error, "response", None)
    return getattr(response, "status_code", None) or getattr(error, "status", None)


class _Raw(io.RawIOBase):
    """A driver's file as `io` expects one. paramiko's, for one, returns nothing from `seek`."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(min(len(buffer), _PIECE_BYTES))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._stream.seek(offset, whence)
        return self.tell()

    def tell(self) -> int:
        return int(self._stream.tell())

    def close(self) -> None:
        self._stream.close()
        super().close()
