"""What the commands do when they are given a `warehouse.duckdb` alone, and not its folder.

Every command imports this module, so each function imports only what it needs.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from warehouse.errors import WarehouseError
from warehouse.layout import MANIFEST

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from warehouse.build.data_tests import TestResult
    from warehouse.labels.edit import LabelResult
    from warehouse.repair.verify import Verification


def refusal(file: Path, because: str) -> WarehouseError:
    """For a command that needs the whole warehouse."""
    folder = file.parent if (file.parent / MANIFEST).exists() else "a warehouse's folder"
    return WarehouseError(
        f"{file} is a file, and no whole warehouse. {because} Give {folder} with -w."
    )


def reading(
    file: Path,
    *,
    allow_files: bool = False,
    needs_current_build: bool = False,
    any_release: bool = False,
) -> AbstractContextManager[DuckDBPyConnection]:
    from warehouse.query.lone_database import reading_alone

    if needs_current_build:
        raise refusal(
            file,
            "This answer is acted on, so it needs a current build, and a file cannot show "
            "that it is one. `warehouse sql` reads what the file holds.",
        )
    return reading_alone(file, allow_files=allow_files, any_release=any_release)


def checked(file: Path) -> Path:
    """The file, for another program to open, once it has proved to be a warehouse's database."""
    with reading(file, any_release=True):
        return file


def connect(file: Path, tool: str | None) -> dict[str, dict[str, str]]:
    from warehouse.views.clients import connection_settings

    settings = connection_settings(checked(file), tool)
    # Grafana reads what `publish` has sent.
    if settings.pop("grafana", None) and not settings:
        raise refusal(file, "It cannot be published for Grafana.")
    return settings


def test(file: Path, select: Sequence[str]) -> list[TestResult]:
    """The tests are SQL from another person's file, so they reach no file of ours."""
    from warehouse.build.data_tests import run_tests

    with reading(file) as engine:
        return run_tests(engine, select)


def list_labels(file: Path, runs: Sequence[str]) -> LabelResult:
    from warehouse.labels.edit import LabelResult
    from warehouse.query.frames import to_frame
    from warehouse.query.run_lookup import choose_runs, run_names
    from warehouse.statements import statement

    with reading(file, any_release=not runs) as engine:
        chosen = {"run_ids": list(choose_runs(engine, runs) if runs else run_names(engine))}
        return LabelResult(to_frame(engine.sql(statement("labels/of_runs"), params=chosen)))


def verify(file: Path) -> Verification:
    from warehouse.query.lone_database import damage_of
    from warehouse.repair.verify import Verification

    return Verification(0, tuple(damage_of(file)))
