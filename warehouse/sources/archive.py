"""The members of a tar or zip file, in one pass that keeps only states, sidecars and logs."""

import calendar
import io
import posixpath
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, NamedTuple

from warehouse.logs.names import UNSUPPORTED, Kind, kind_by_name
from warehouse.parse.document import refuse_placeholder
from warehouse.parse.limits import MAX_SIDECAR_BYTES, MAX_STATE_BYTES, Refused, too_large
from warehouse.sources import paths
from warehouse.sources.compression import zstd
from warehouse.sources.files import File, Packed, first_line, unreadable
from warehouse.sources.spool import Spool

if sys.version_info >= (3, 14):
    import tarfile
    import zipfile
else:
    from backports.zstd import tarfile, zipfile

_MAX_LINK_HOPS = 8
# Where the first header of a tar that is not compressed says "ustar".
_TAR_MARK_AT = 257


class _Member(NamedTuple):
    name: str
    size: int
    modified_at: float | None
    open: Callable[[], IO[bytes] | None]


class _Unconfirmed(EOFError):
    """The members of a compressed tar came to an end, but its checksum was never reached."""


def read_archive(
    path: str, stream: IO[bytes], spool: Spool, *, with_logs: bool = True
) -> tuple[list[File], Refused | None]:
    """The members that could be read, and what stopped the reading short, if anything did.

    A compressed tar that is cut gives the members before the cut. One that is damaged gives none.
    """
    is_zip = path.lower().endswith(".zip")
    files, start = [], b""
    try:
        start = stream.read(tarfile.BLOCKSIZE)
        refuse_placeholder(start.replace(b"\0", b"."))
        stream.seek(0)
        for member in _zip_members(stream) if is_zip else _tar_members(stream):
            inner = posixpath.normpath("/" + member.name).lstrip("/")
            name = paths.storable(path + paths.INSIDE + inner)
            try:
                files.append(_take(name, member, spool, with_logs))
            except Exception as error:
                # A zip's members stand alone, while a tar cannot be read past its damage.
                if not is_zip:
                    raise
                files.append(File(name, 0, None, "unreadable", unreadable(error)))
    except Refused as refusal:
        return files, refusal
    except Exception as error:  # Each decompressor and remote driver raises errors of its own.
        is_cut = isinstance(error, EOFError) or "end of data" in str(error)
        # A zip's directory comes last.
        is_cut |= start.startswith(b"PK") and "not a zip file" in str(error)
        is_compressed_tar = not is_zip and not start.startswith(b"ustar", _TAR_MARK_AT)
        if is_compressed_tar and (not is_cut or isinstance(error, _Unconfirmed)):
            files = []
        cause = "ends early" if is_cut else "cannot be read to its end"
        detail = f"The archive {cause} ({first_line(error)}). Copy or download it again."
        return files, Refused("truncated" if is_cut else "unreadable", detail)
    return files, None


def _take(path: str, member: _Member, spool: Spool, with_logs: bool) -> File:
    name = paths.split(path)[1]
    log = kind_by_name(name) if with_logs else None
    limit = MAX_SIDECAR_BYTES if paths.is_sidecar(name) else MAX_STATE_BYTES
    is_wanted = paths.is_state(name) or paths.is_sidecar(name) or name == paths.STATE_LOG_NAME
    is_wanted |= log is not None and log not in UNSUPPORTED
    listed = File(path, member.size, member.modified_at, str(member.size), too_large(limit))
    is_too_large = is_wanted and member.size > limit and log != Kind.TENSORBOARD
    if is_too_large or not (is_wanted or paths.could_be_state(name)):
        return listed
    stream = member.open()
    if stream is None:
        return listed._replace(location=unreadable(OSError("the link leads out of the archive")))
    with io.BufferedReader(stream, 4096) as buffered:  # type: ignore[type-var]
        if log == Kind.TENSORBOARD:
            return _take_events(listed, buffered, spool)
        if not is_wanted:
            head = listed._replace(location=Packed(zstd.compress(buffered.peek(4096))))
            if not head.mentions_log_history():
                return listed._replace(location=Packed(zstd.compress(b"")))
        return spool.add(path, member.modified_at, buffered)


def _take_events(listed: File, stream: io.BufferedReader, spool: Spool) -> File:
    """An event file may hold gigabytes of images, so only what is read of it waits."""
    from warehouse.logs.reading import read_log

    try:
        readout, _ = read_log(Kind.TENSORBOARD, stream, listed.size, is_gzipped=listed.is_gzipped)
    except Refused as refusal:
        return listed._replace(location=refusal)
    waiting = spool.add(listed.path, listed.modified_at, io.BytesIO(readout.dump()))
    return waiting._replace(is_readout=True)


def _zip_members(stream: IO[bytes]) -> Iterator[_Member]:
    with zipfile.ZipFile(stream) as archive:
        for info in archive.infolist():
            # A zip holds wall-clock times with no zone; they are taken as UTC.
            modified_at = calendar.timegm(info.date_time) if 1 <= info.date_time[1] <= 12 else None
            if not info.is_dir():
                name = info.filename.replace("\\", "/")
                yield _Member(name, info.file_size, modified_at, partial(archive.open, info))


def _tar_members(stream: IO[bytes]) -> Iterator[_Member]:
    with tarfile.open(fileobj=stream, mode="r:*") as archive:
        links = []
        for info in archive:
            if info.isfile():
                yield _Member(info.name, info.size, info.mtime, partial(archive.extractfile, info))
            elif info.issym() or info.islnk():
                links.append(info)
        _check_end(archive.fileobj, is_compressed=archive.fileobj is not stream)  # type: ignore[arg-type]
        yield from _link_targets(archive, links)


def _check_end(tail: IO[bytes], *, is_compressed: bool) -> None:
    """tarfile stops quietly at a cut or damaged header. A whole tar ends in zero blocks."""
    try:
        has_end_mark = tail.read(tarfile.BLOCKSIZE) == bytes(tarfile.BLOCKSIZE)
        # The decompressor checks its checksum at the very end.
        while is_compressed and tail.read(2**20):
            pass
    except EOFError as error:
        # Damage can make a decompressor run past its checksum, which then looks like a cut.
        raise _Unconfirmed(str(error)) from None
    if not has_end_mark:
        raise EOFError("no end-of-archive mark")


def _link_targets(archive: tarfile.TarFile, links: list[tarfile.TarInfo]) -> Iterator[_Member]:
    """Links to files, in the order of their targets, so that a second pass serves them all."""
    members = {posixpath.normpath(info.name): info for info in archive} if links else {}
    found = []
    for link in links:
        target: tarfile.TarInfo | None = link
        for _ in range(_MAX_LINK_HOPS):
            if target and (target.issym() or target.islnk()):
                folder = posixpath.dirname(target.name) if target.issym() else ""
                target = members.get(posixpath.normpath(posixpath.join(folder, target.linkname)))
        if target is None or target.issym() or target.islnk():
            yield _Member(link.name, 0, link.mtime, lambda: None)
        elif target.isfile():
            found.append((target.offset, link.name, target))
    for _, name, target in sorted(found, key=lambda item: item[:2]):
        yield _Member(name, target.size, target.mtime, partial(archive.extractfile, target))
