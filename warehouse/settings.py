"""`warehouse.toml`: the user's variables, metric directions, findings and folders of SQL."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from warehouse.engine import Scalar
from warehouse.errors import ModelError, unknown
from warehouse.layout import COPIED_FROM

SETTINGS = "warehouse.toml"
_PATH_KEYS = ("model_paths", "query_paths", "test_paths")
_TABLE_KEYS = ("vars", "directions", "findings")
SEVERITIES = ("failed", "warning", "info")
OFF = "off"


class MissingFolder(ModelError):
    """A folder of SQL is gone or closed to this user, as with a moved or a shared warehouse."""


@dataclass(frozen=True)
class Settings:
    model_paths: tuple[Path, ...] = ()
    query_paths: tuple[Path, ...] = ()
    test_paths: tuple[Path, ...] = ()
    vars: dict[str, Scalar] = field(default_factory=dict)
    #: "min" or "max", by metric name or glob.
    directions: dict[str, str] = field(default_factory=dict)
    #: A severity or "off", by the name of a finding.
    findings: dict[str, str] = field(default_factory=dict)

    def require_folders(self, *keys: str) -> None:
        """Whoever reads the folders of a key calls this first, or would find no SQL in silence."""
        for key in keys:
            for folder in getattr(self, key):
                try:
                    os.scandir(folder).close()
                except OSError as error:
                    is_closed = isinstance(error, PermissionError)
                    fault = "you may not read" if is_closed else "is no folder"
                    raise MissingFolder(
                        f"{SETTINGS}: {key} names {folder}, which {fault}."
                    ) from None


def read_text(path: Path) -> str:
    """A file that the user wrote, with or without a BOM."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ModelError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}.") from None


def bundled(folder: str) -> Path:
    """A folder of SQL that ships with the package: inside it when installed, else beside it."""
    package = Path(__file__).parent
    for found in (package / "_bundled" / folder, package.parent / folder):
        if any(found.rglob("*.sql")):
            return found
    raise ModelError(f"The bundled SQL in {folder}/ is missing. Reinstall trainer-warehouse.")


def sql_files(folder: Path) -> list[Path]:
    """Editors and notebooks keep hidden copies, which are left out."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() == ".sql"
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def load_settings(root: Path) -> Settings:
    """A temporary copy of a warehouse takes its settings from the original's folder."""
    if (root / COPIED_FROM).exists():
        root = Path(os.fsdecode((root / COPIED_FROM).read_bytes()))
    path = root / SETTINGS
    if not path.exists():
        return Settings()
    import tomllib

    try:
        return _settings(root, tomllib.loads(read_text(path)))
    except ValueError as error:
        raise ModelError(f"{path}: {error}") from None


def _settings(root: Path, fields: dict[str, Any]) -> Settings:
    for key, value in fields.items():
        if key in _PATH_KEYS:
            if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
                raise ValueError(f'{key} must be a list of folders, as in {key} = ["folder"].')
            fields[key] = tuple((root / os.path.expanduser(item)).resolve() for item in value)
        elif key not in _TABLE_KEYS:
            raise ValueError(unknown("key", key, _PATH_KEYS + _TABLE_KEYS))
        elif not isinstance(value, dict):
            raise ValueError(f"{key} must be a table, written [{key}].")
        elif misplaced := value.keys() & _PATH_KEYS:
            raise ValueError(f"Move {min(misplaced)} above [{key}], of which it is no part.")
    for name, value in fields.get("vars", {}).items():
        if not isinstance(value, str | int | float):
            raise ValueError(f"The variable {name} must be a number, a string or a boolean.")
    for name, value in fields.get("directions", {}).items():
        if value not in ("min", "max"):
            raise ValueError(
                f'The direction of {name} must be "min" or "max". Quote a name that holds a dot.'
            )
    for name, value in fields.get("findings", {}).items():
        if value not in (*SEVERITIES, OFF):
            raise ValueError(f'The finding {name} must be "failed", "warning", "info" or "off".')
    return Settings(**fields)
