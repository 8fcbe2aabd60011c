"""A part of a table, and reading it only if it is as it was written."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from warehouse.errors import WarehouseError


@dataclass(frozen=True)
class Part:
    #: Relative to the warehouse folder, so that the folder can move.
    path: str
    rows: int
    size: int
    sha256: str
    #: The numbers of the runs or folders that have rows in it, as ranges; None if not recorded.
    holds: str | None = None


class Damaged(WarehouseError):
    """A file of the store is missing, or is not as it was written."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem} Run `warehouse verify --repair`.")
        self.problem = problem


def fault_of(file: Path, part: Part) -> str | None:
    """The word for what is wrong, missing or damaged; None for a file that matches its checksum."""
    try:
        with open(file, "rb") as stream:
            is_whole = hashlib.file_digest(stream, "sha256").hexdigest() == part.sha256
    except FileNotFoundError:
        return "missing"
    return None if is_whole else "damaged"


def checked(file: Path, part: Part) -> Path:
    """The file, for an engine to open. Parquet has no checksum that an engine would test."""
    if fault := fault_of(file, part):
        raise Damaged(f"{file} is {fault}.")
    return file


def read_part(file: Path, part: Part) -> bytes:
    """Damage must not be copied into a new part, under a checksum that vouches for it."""
    try:
        data = file.read_bytes()
    except FileNotFoundError:
        raise Damaged(f"{file} is missing.") from None
    if hashlib.sha256(data).hexdigest() != part.sha256:
        raise Damaged(f"{file} is damaged.")
    return data
