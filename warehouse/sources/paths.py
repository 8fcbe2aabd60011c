"""What paths and file names mean, the same for folders, archives and URLs."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import quote

STDIN = "stdin:"
#: Separates an archive from a path inside it.
INSIDE = "::"
#: Separates a database from the name of a run's folder in it.
_IN_DATABASE = "/::"

_CHECKPOINT = re.compile(r"(tmp-)?checkpoint-\d+|last-checkpoint")
# Ray numbers its own checkpoint folders, or dates them, and puts the Trainer's inside.
_RAY_CHECKPOINT = re.compile(r"checkpoint_(0\d{5}|\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d\.\d+)")
_SCHEME = re.compile(r"^(\w+):")
_ARCHIVE = re.compile(r"\.(zip|tar|tar\.(gz|bz2|xz|zstd?)|tgz|tbz2?|txz|tzst)$", re.IGNORECASE)


def is_clutter(name: str) -> bool:
    """Git's store, and the shadow files that macOS adds to archives and foreign disks."""
    return name in (".git", "__MACOSX") or name.startswith("._")


def is_archive(name: str) -> bool:
    return _ARCHIVE.search(name) is not None


def readable_parts(path: str) -> list[str]:
    """The folders on a path as a run's name has them: an archive counts as a folder."""
    path = path.replace(_IN_DATABASE, "/")
    archive, inside, inner = path.partition(INSIDE)
    if inside and is_archive(archive):
        path = f"{_ARCHIVE.sub('', archive)}/{inner}"
    if scheme := _SCHEME.match(path):
        path = scheme[1] + path[scheme.end() :]
    return list(filter(None, path.split("/")))


def join(folder: str, name: str) -> str:
    is_root = folder.endswith("/") or (folder.endswith(INSIDE) and is_archive(folder[:-2]))
    return folder + name if is_root else f"{folder}/{name}"


def split(path: str) -> tuple[str, str]:
    """A path's folder and name. A root, an archive's included, is its own folder."""
    folder, _, name = path.rpartition("/")
    if INSIDE in name:
        archive, _, inner = name.rpartition(INSIDE)
        if is_archive(archive):
            return path[: len(path) - len(inner)], inner
    if not name or "/" not in path:
        return path, ""
    is_root = not folder or folder.endswith("/") or (folder[1:] == ":" and folder[0].isalpha())
    return (f"{folder}/" if is_root else folder), name


def slashed(local: str) -> str:
    """A path of this machine as every path is stored: with /, even on Windows (C:/runs/a)."""
    return local.replace(os.sep, "/")


def lineage(path: str) -> Iterator[str]:
    """`path`, and each folder above it."""
    yield path
    while (above := split(path)[0]) != path:
        yield (path := above)


@lru_cache(maxsize=1024)
def run_dir_of(folder: str) -> str:
    """The run folder of the files in `folder`."""
    above, name = split(folder)
    holder = above if _CHECKPOINT.fullmatch(name) else folder
    return ray_trial_of(holder) or holder


def ray_trial_of(folder: str) -> str | None:
    """The trial's folder, if this is one of Ray's checkpoints or the `checkpoint` inside one."""
    above, name = split(folder)
    if _RAY_CHECKPOINT.fullmatch(name):
        return ray_trial_of(above) or above
    return ray_trial_of(above) if name == "checkpoint" else None


def is_checkpoint(folder: str) -> bool:
    return run_dir_of(folder) != folder


def checkpoint_step(folder: str) -> int | None:
    """The number in a name such as checkpoint-500."""
    name = split(folder)[1]
    number = name.rpartition("-")[2]
    return int(number) if _CHECKPOINT.fullmatch(name) and number.isdecimal() else None


def is_local(path: str) -> bool:
    return "://" not in outside_archive(path) and not path.startswith(STDIN)


def outside_archive(path: str) -> str:
    """The archive that holds `path`; `path` itself if none does."""
    if path.count(INSIDE) > path.count(_IN_DATABASE):
        *_, root = lineage(path)
        if root.endswith(INSIDE):
            return root.removesuffix(INSIDE)
    return path


def run_dir_in_database(database: str, name: str) -> str:
    """To a run's path, its database is a folder: `/data/mlflow.db/::00a9a6bb`."""
    return database + _IN_DATABASE + quote(name, safe="@")


def outside_database(path: str) -> str:
    """The database that holds `path`; `path` itself if none does."""
    database, separator, _ = path.rpartition(_IN_DATABASE)
    return database if separator else path


def outermost_file(path: str) -> str:
    """What a disk or a store knows of a path that may lie in an archive or a database."""
    return outside_database(outside_archive(path))


def is_within(path: str, top: str) -> bool:
    """`path` is `top`, or lies in that folder or archive."""
    return path == top or path.startswith((join(top, ""), top + INSIDE))


def below(top: str, path: str) -> str:
    """The rest of a path that is within `top`."""
    return path[len(top) :].lstrip("/")


def depth_below(top: str, path: str) -> int:
    return len([part for part in below(top, path).split("/") if part])


def rebased(path: str, old: str, new: str) -> str:
    """Where a path that is within the folder `old` lies once that folder is at `new`."""
    return join(new, rest) if (rest := below(old, path)) else new


def storable(path: str) -> str:
    """File names need not be UTF-8, but Parquet text must be."""
    if path.isascii():
        return path
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")
