"""Checking the parts on disk against the manifest."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from warehouse.errors import WarehouseError
from warehouse.store.manifest import Manifest, Part, parts_on_disk


@dataclass(frozen=True)
class Verification:
    """The outcome of `Warehouse.verify`."""

    #: How many parts the manifest lists.
    parts: int
    #: A sentence for each part that is missing, damaged or unlisted.
    problems: tuple[str, ...]


def verify(root: Path, manifest: Manifest) -> Verification:
    problems = []
    for part in (part for parts in manifest.tables.values() for part in parts):
        try:
            with open(root / part.path, "rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != part.sha256:
                    problems.append(f"{part.path} is damaged. Restore it from a backup.")
        except FileNotFoundError:
            problems.append(f"{part.path} is missing. Restore it from a backup.")
    for path in sorted(parts_on_disk(root) - manifest.paths()):
        problems.append(f"{path} is not in the manifest. Move it out of the warehouse.")
    return Verification(len(manifest.paths()), tuple(problems))


def read_part(root: Path, part: Part, staged: Path | None = None) -> bytes:
    """Damage must not be copied into a new part, under a checksum that vouches for it."""
    try:
        data = (staged or root / part.path).read_bytes()
    except FileNotFoundError as error:
        raise damaged(root, error) from None
    if hashlib.sha256(data).hexdigest() != part.sha256:
        raise damaged(root, f"{part.path} differs from its checksum")
    return data


def damaged(root: Path, cause: object) -> WarehouseError:
    first_line = str(cause).partition("\n")[0]
    return WarehouseError(
        f"A Parquet part in {root} is missing or damaged ({first_line}). "
        "Run `warehouse verify` to see which."
    )
