"""Decompressing a tar or a zip's member a piece at a time, within a limit on memory."""

import bz2
import gzip
import io
import lzma
import re
import struct
import zlib
from collections.abc import Callable
from typing import IO, Any

from warehouse.parse.limits import Refused
from warehouse.sources.allowance import MAX_WINDOW_BYTES, Allowance, past_limit
from warehouse.sources.compression import zstd

_PIECE_BYTES = 2**16
_SKIP_BYTES = 2**20
# The LZMA decoder needs a little memory besides its dictionary.
_LZMA_MEMORY = MAX_WINDOW_BYTES + 2**20
_ZSTD_OPTIONS: dict[int, int] = {
    zstd.DecompressionParameter.window_log_max: MAX_WINDOW_BYTES.bit_length() - 1
}
_XZ_MARK = b"\xfd7zXZ\0"
_ZIP_BZIP2, _ZIP_LZMA, _ZIP_ZSTD = 12, 14, 93
# A zip member's own header, which ends in the lengths of the two fields before its content.
_ZIP_HEADER = struct.Struct("<26xHH")
# What an LZMA member starts with: a version, a length, and the decoder's properties.
_ZIP_LZMA_HEADER = struct.Struct("<4x5s")
_LZMA_UNKNOWN_SIZE = b"\xff" * 8

Opener = Callable[[IO[bytes]], Any]
#: By how a compressed tar begins. A Zstandard file may begin with a frame that is to be skipped.
_TAR_OPENERS: dict[bytes, Opener] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\0|\x5d\0\0[^\0]|\x5d\0\0\0[^\0]": lambda packed: io.BufferedReader(_Xz(packed)),
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": lambda packed: zstd.open(
        packed, options=_ZSTD_OPTIONS
    ),
}


def window_refusal(error: Exception) -> Refused | None:
    """The refusal for an error by which a decompressor asks for more memory than it may have."""
    if isinstance(error, lzma.LZMAError | zstd.ZstdError) and "memory" in str(error).lower():
        return past_limit(f"needs a window of more than {MAX_WINDOW_BYTES // 2**20} MB to unpack")
    return None


def unpacked_tar(stream: IO[bytes], allowance: Allowance) -> Any:
    """The tar that a stream holds; the stream itself if it is not compressed."""
    start = stream.read(16)
    stream.seek(0)
    for mark, opener in _TAR_OPENERS.items():
        if re.match(mark, start):
            return _Unpacked(stream, opener, allowance)
    return stream


class _Unpacked:
    """To skip a member is to decompress it, so seeking counts against the allowance too."""

    def __init__(self, packed: IO[bytes], opener: Opener, allowance: Allowance) -> None:
        self._packed, self._opener, self._allowance = packed, opener, allowance
        self._rewind()

    def _rewind(self) -> None:
        self._packed.seek(0)
        self._content, self._position = self._opener(self._packed), 0

    def read(self, size: int) -> bytes:
        data: bytes = self._content.read(size)
        self._position += len(data)
        self._allowance.count_unpacked(len(data))
        return data

    def seek(self, position: int) -> int:
        if position < self._position:
            self._rewind()
        while self._position < position and self.read(min(position - self._position, _SKIP_BYTES)):
            pass
        return self._position

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return True


class _Inflating(io.RawIOBase):
    def __init__(self, packed: IO[bytes], decompressor: Any, start: bytes = b"") -> None:
        self._packed, self._decompressor, self._unused = packed, decompressor, start

    def readable(self) -> bool:
        return True

    def _inflate(self, size: int) -> bytes:
        """At most `size` bytes, and none only at the end of the compressed stream."""
        while size and not self._decompressor.eof:
            packed = b""
            if self._decompressor.needs_input:
                packed, self._unused = self._unused or self._packed.read(_PIECE_BYTES), b""
                if not packed:
                    raise EOFError("the compressed data has no end mark")
            if data := self._decompressor.decompress(packed, size):
                return bytes(data)
        return b""


class _Xz(_Inflating):
    """`lzma.open` takes no limit on memory, and a file may ask for a dictionary of 4 GB."""

    def __init__(self, packed: IO[bytes]) -> None:
        super().__init__(packed, lzma.LZMADecompressor(memlimit=_LZMA_MEMORY))

    def readinto(self, buffer: Any) -> int:
        while not (data := self._inflate(len(buffer))):
            # Parallel packers write one stream after another, with zeros between them.
            rest = (self._decompressor.unused_data + self._packed.read(_PIECE_BYTES)).lstrip(b"\0")
            if not rest.startswith(_XZ_MARK):
                return 0
            self._packed.seek(self._packed.tell() - len(rest))
            self._decompressor = lzma.LZMADecompressor(memlimit=_LZMA_MEMORY)
        buffer[: len(data)] = data
        return len(data)


def open_zip_member(archive: Any, info: Any, stream: IO[bytes]) -> Any:
    """Most releases of zipfile unpack all that they have read at once, unless it is deflated."""
    opened = archive.open(info)  # This also checks the member's header, and refuses a locked one.
    if info.compress_type not in (_ZIP_BZIP2, _ZIP_LZMA, _ZIP_ZSTD):
        return opened
    opened.close()
    stream.seek(info.header_offset)
    stream.seek(sum(_ZIP_HEADER.unpack(stream.read(_ZIP_HEADER.size))), io.SEEK_CUR)
    return _ZipMember(stream, info)


class _ZipMember(_Inflating):
    """It ends at the size that the zip states, so a member that lies fails its checksum."""

    def __init__(self, packed: IO[bytes], info: Any) -> None:
        if info.compress_type == _ZIP_LZMA:
            (properties,) = _ZIP_LZMA_HEADER.unpack(packed.read(_ZIP_LZMA_HEADER.size))
            decompressor = lzma.LZMADecompressor(lzma.FORMAT_ALONE, memlimit=_LZMA_MEMORY)
            super().__init__(packed, decompressor, properties + _LZMA_UNKNOWN_SIZE)
        elif info.compress_type == _ZIP_BZIP2:
            super().__init__(packed, bz2.BZ2Decompressor())
        else:
            super().__init__(packed, zstd.ZstdDecompressor(options=_ZSTD_OPTIONS))
        self._left, self._expected_checksum, self._checksum = info.file_size, info.CRC, 0

    def readinto(self, buffer: Any) -> int:
        data = self._inflate(min(len(buffer), self._left))
        self._left -= len(data)
        self._checksum = zlib.crc32(data, self._checksum)
        if not (data and self._left) and self._checksum != self._expected_checksum:
            raise OSError("it fails its checksum")
        buffer[: len(data)] = data
        return len(data)
