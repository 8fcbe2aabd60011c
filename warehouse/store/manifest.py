"""The manifest: which Parquet parts make up the warehouse."""

import json
from dataclasses import dataclass
from pathlib import Path

from warehouse.errors import WarehouseError

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
#: Where a commit prepares its parts and records its intent.
PENDING = ".pending"
INTENT = f"{PENDING}/intent.json"


@dataclass(frozen=True)
class Part:
    #: Relative to the warehouse folder, so that the folder can move.
    path: str
    rows: int
    size: int
    sha256: str


@dataclass(frozen=True)
class Manifest:
    commit: str
    tables: dict[str, list[Part]]

    def files(self, root: Path, table: str) -> list[Path]:
        return [root / part.path for part in self.tables.get(table, [])]

    def rows(self, table: str) -> int:
        return sum(part.rows for part in self.tables.get(table, []))

    def paths(self) -> set[str]:
        return {part.path for parts in self.tables.values() for part in parts}

    def to_json(self) -> str:
        fields = {"format_version": FORMAT_VERSION, **vars(self)}
        return json.dumps(fields, indent=1, default=vars) + "\n"


def parts_on_disk(root: Path) -> set[str]:
    found = (*root.glob("parquet/*/*.parquet"), *root.glob("ledger/*.parquet"))
    return {path.relative_to(root).as_posix() for path in found}


def find_manifest(root: Path) -> Manifest | None:
    """The manifest; None where nothing was ever committed."""
    path = root / MANIFEST
    try:
        text = path.read_bytes()
    except FileNotFoundError:
        # The last check covers a first commit that finished while we looked.
        if parts_on_disk(root) and not (root / INTENT).exists() and not path.exists():
            raise WarehouseError(
                f"{root} holds Parquet parts but no {MANIFEST}. Restore that file from a backup. "
                "The parts can still be read with any Parquet reader."
            ) from None
        return None
    try:
        fields = json.loads(text)
        if fields["format_version"] > FORMAT_VERSION:
            raise WarehouseError(
                f"{root} is in format {fields['format_version']}, and this version reads up to "
                f"format {FORMAT_VERSION}. Upgrade trainer-warehouse to a newer version."
            )
        tables = {name: [Part(**p) for p in parts] for name, parts in fields["tables"].items()}
        manifest = Manifest(fields["commit"], tables)
        for part in manifest.paths():
            check_inside(part)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise WarehouseError(f"{path} is damaged ({error}). Restore it from a backup.") from None
    return manifest


def require_manifest(root: Path) -> Manifest:
    manifest = find_manifest(root)
    if manifest is None:
        raise WarehouseError(
            f"There is no warehouse at {root}. "
            "Make one with `warehouse ingest FOLDER`, or name another with -w."
        )
    return manifest


def check_inside(path: str) -> None:
    """Commits delete parts, so a listed path must never lead out of the folder."""
    if not path.startswith(("parquet/", "ledger/")) or ".." in path.split("/"):
        raise ValueError(f"{path} is no part")
