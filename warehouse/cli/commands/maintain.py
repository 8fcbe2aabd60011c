"""The commands that move, remove and check what is stored."""

from typing import Annotated

import typer

from warehouse.api import Warehouse
from warehouse.cli.options import (
    WarehouseDir,
    command_line,
)
from warehouse.cli.terminal import counted, plain, say, tell
from warehouse.errors import WarehouseError


def relocate(
    old: Annotated[str, typer.Argument(metavar="OLD", help="A folder, archive or URL, as it was.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="Where its content is now.")],
    warehouse: WarehouseDir = None,
) -> None:
    """Say that all runs under one path are now under another. No file is moved.

    \b
    warehouse relocate /scratch/experiments s3://bucket/experiments
    """
    names = Warehouse(warehouse).relocate(old, new)
    print(f"Relocated {counted(len(names), 'run')}.")


def forget(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Exact ids or names.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    warehouse: WarehouseDir = None,
) -> None:
    """Remove runs, and keep them out of later ingests.

    \b
    warehouse forget sweep/run-3
    """
    store = Warehouse(warehouse)
    if not yes:
        found = store._find_exactly(runs)
        for run in found:
            tell(plain(f"  {run['run_name']}  ({run['run_dir']})"))
        tell("A run whose files are gone cannot be restored. Add --yes to skip this question.")
        if not typer.confirm(f"Forget {counted(len(found), 'run')}?", err=True):
            raise WarehouseError("Nothing was forgotten.")
        runs = [run["run_id"] for run in found]
    names = store.forget(*runs)
    print(f"Forgot {counted(len(names), 'run')}. To undo, ingest the files again with --restore.")


def verify(
    repair: Annotated[
        bool, typer.Option("--repair", help="Mend what is damaged, and name what is lost.")
    ] = False,
    warehouse: WarehouseDir = None,
) -> None:
    """Check every stored file against its checksum, and read all of warehouse.duckdb.

    \b
    warehouse verify --repair -w /backup/runs.warehouse
    """
    checked = Warehouse(warehouse)
    found = checked.verify(repair=repair)
    if checked._access.is_lone_database():
        if found.problems:
            raise WarehouseError(*found.problems)
        say(f"All of {checked.path} can be read.")
        return
    for sentence in found.repaired + found.problems if repair else found.problems + found.repaired:
        say(sentence)
    if not found.problems:
        print(f"All {found.parts:,} parts match the manifest.")
        return
    problems = counted(len(found.problems), "problem")
    if repair:
        raise WarehouseError(f"{problems} could not be repaired. All else is sound again.")
    advice = "" if found.repaired else f" Run `{command_line(warehouse, 'verify', '--repair')}`."
    raise WarehouseError(f"Found {problems}.{advice}")
