"""The commands whose exit code a script acts on."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from warehouse.api import Warehouse
from warehouse.cli.options import DigitsOption, Format, FormatOption, WarehouseDir
from warehouse.cli.output import emit_frame, print_rows
from warehouse.cli.terminal import counted, say, tell
from warehouse.cli.text_writers import as_text

if TYPE_CHECKING:
    from warehouse.query.gates import Comparison, Row

_METRIC_COLUMNS = ("metric", "moment", "step", "new", "base", "change", "change_pct", "better")
_SPREAD_COLUMNS = ("base_runs", "base_std", "base_min", "base_max")
_TEST_COLUMNS = ("ci_low", "ci_high", "p_value", "beyond_noise", "new_runs", "new_std")


class FailOn(StrEnum):
    FAILED = "failed"
    WARNING = "warning"


def compare(
    new: Annotated[str, typer.Argument(metavar="NEW", help="A run, or a glob for a group.")],
    base: Annotated[
        str, typer.Argument(metavar="BASE", help="A run, or a glob for the mean of several.")
    ],
    metric: Annotated[
        str | None,
        typer.Option("--metric", "-m", metavar="KEY", help="What decides; else the base's metric."),
    ] = None,
    fail_if_worse: Annotated[
        float | None,
        typer.Option(metavar="PCT", help="Exit 1 if NEW is worse by more than this percentage."),
    ] = None,
    format: FormatOption = None,
    digits: DigitsOption = None,
    warehouse: WarehouseDir = None,
) -> None:
    """Compare a run, or a group of seeds, with a baseline: its settings, and each metric.

    \b
    warehouse compare candidate 'baseline/seed-*' --metric wer --fail-if-worse 2
    warehouse compare 'new-*' 'base-*'
    """
    found = Warehouse(warehouse).compare(new, base, metric=metric, fail_if_worse=fail_if_worse)
    spread = _SPREAD_COLUMNS if len(found.base) > 1 else ()
    test = _TEST_COLUMNS if len(found.new_runs) > 1 else ()
    columns = [*_METRIC_COLUMNS, *test, *spread, "note"]
    if format == Format.JSON:
        print(as_text(asdict(found)))
    elif format in (None, Format.TABLE):
        _tell_comparison(found, columns, digits)
    else:
        _print(found.metrics, columns, str(format), digits)
        tell(found.reason)
    if not found.passed:
        raise typer.Exit(1)


def check(
    pattern: Annotated[
        str, typer.Option(metavar="GLOB", help="Only runs whose name matches, such as 'nightly/*'.")
    ] = "*",
    fail_on: Annotated[
        FailOn, typer.Option(case_sensitive=False, help="The mildest verdict that fails.")
    ] = FailOn.FAILED,
    format: FormatOption = None,
    warehouse: WarehouseDir = None,
) -> None:
    """Exit 1 if a run failed or its job crashed, and name those runs.

    \b
    warehouse check --pattern 'nightly/*' --fail-on warning
    """
    broken = Warehouse(warehouse).check(pattern, fail_on=fail_on.value)
    fault = "failed" if fail_on == FailOn.FAILED else "failed or got a warning"
    if broken.height or format not in (None, Format.TABLE):
        emit_frame(broken, str(format or Format.TABLE), None)
    tell(f"{counted(broken.height, 'run') if broken.height else 'No run'} {fault}.")
    if broken.height:
        raise typer.Exit(1)


def _tell_comparison(found: "Comparison", columns: Sequence[str], digits: int | None) -> None:
    group = f" (the mean of {len(found.new_runs)} runs)" if len(found.new_runs) > 1 else ""
    base = f"the mean of {len(found.base)} runs" if len(found.base) > 1 else found.base[0]
    say(f"{found.new}{group} against {base}")
    print()
    if found.settings:
        _print(found.settings, ["setting", "new", "base"], Format.TABLE, None)
    else:
        say("No setting that both record differs.")
    print()
    if found.metrics:
        _print(found.metrics, columns, Format.TABLE, digits)
        print()
    say(found.reason)


def _print(rows: Sequence["Row"], columns: Sequence[str], format: str, digits: int | None) -> None:
    cells = ([row[name] for name in columns] for row in rows)
    print_rows(columns, cells, format, sys.stdout, digits=digits)
