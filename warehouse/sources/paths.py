"""What paths and file names mean, the same for folders, archives and URLs."""

import re
from collections.abc import Iterator
from functools import lru_cache

STOCK_NAME = "trainer_state.json"
STDIN = "stdin:"
#: Separates an archive from a path inside it.
INSIDE = "::"

_CHECKPOINT = re.compile(r"(tmp-)?checkpoint-\d+|last-checkpoint")
_STATE = re.compile(r".*trainer_state.*\.(json|txt|md)(\.gz)?", re.IGNORECASE | re.DOTALL)
_ARCHIVE = re.compile(r"\.(zip|tar|tar\.(gz|bz2|xz|zstd?)|tgz|tbz2?|txz|tzst)$", re.IGNORECASE)
_SIDECARS = frozenset(
    ("training_args.bin", "training_args.json", "args.json", "config.json", "adapter_config.json")
)


def is_checkpoint(folder_name: str) -> bool:
    return _CHECKPOINT.fullmatch(folder_name) is not None


@lru_cache(maxsize=1024)
def is_state(name: str) -> bool:
    return _STATE.fullmatch(name) is not None


def could_be_state(name: str) -> bool:
    """Worth a look at its first bytes, in a folder with no file named like a state."""
    return name.lower().endswith((".json", ".txt"))


def is_sidecar(name: str) -> bool:
    return name in _SIDECARS or name.endswith("_results.json")


def is_clutter(name: str) -> bool:
    """Git's store, and the shadow files that macOS adds to archives and foreign disks."""
    return name in (".git", "__MACOSX") or name.startswith("._")


def is_archive(name: str) -> bool:
    return _ARCHIVE.search(name) is not None


def without_archive_suffix(name: str) -> str:
    return _ARCHIVE.sub("", name)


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
    return (f"{folder}/" if not folder or folder.endswith("/") else folder), name


def lineage(path: str) -> Iterator[str]:
    """`path`, and each folder above it."""
    yield path
    while (above := split(path)[0]) != path:
        yield (path := above)


@lru_cache(maxsize=1024)
def run_dir_of(folder: str) -> str:
    """The run folder of the files in `folder`."""
    above, name = split(folder)
    return above if is_checkpoint(name) else folder


def storable(path: str) -> str:
    """File names need not be UTF-8, but Parquet text must be."""
    if path.isascii():
        return path
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")
