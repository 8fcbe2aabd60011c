"""The commands that show runs, and that hand the database to other programs."""

import os
import shutil
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from warehouse.api import Warehouse
from warehouse.cli.interrupt import leave_ctrl_c_to_child
from warehouse.cli.options import WarehouseDir
from warehouse.cli.terminal import counted, plain, say, tell
from warehouse.cli.text_writers import as_text
from warehouse.views.text import size


class XAxis(StrEnum):
    STEP = "step"
    EPOCH = "epoch"
    TIME = "time"


class StoryFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def show(
    run: Annotated[str, typer.Argument(metavar="RUN", help="An id, a name, or part of a name.")],
    format: Annotated[
        StoryFormat,
        typer.Option(
            "--format", case_sensitive=False, help="json gives the rows behind the story."
        ),
    ] = StoryFormat.TEXT,
    warehouse: WarehouseDir = None,
) -> None:
    """Tell one run's story on one screen.

    \b
    warehouse show whisper-small-clean
    """
    story = Warehouse(warehouse).show(run)
    if format == StoryFormat.JSON:
        print(as_text(story.to_dict()))
        return
    columns, lines = shutil.get_terminal_size()
    print(story.text(min(columns, 120), lines - 1, color=_has_color()))


def plot(
    runs: Annotated[
        list[str], typer.Argument(metavar="RUN...", help="Ids, names, parts of names, or globs.")
    ],
    metric: Annotated[
        list[str] | None,
        typer.Option(
            "--metric",
            "-m",
            metavar="KEY",
            help="A key, a benchmark or a glob; else the primary metric and the loss. Repeatable.",
        ),
    ] = None,
    x: Annotated[XAxis, typer.Option("--x", "-x", help="The x axis.")] = XAxis.STEP,
    smooth: Annotated[
        int, typer.Option(min=1, metavar="N", help="Draw the moving average of N points.")
    ] = 1,
    log: Annotated[bool, typer.Option("--log", help="Use a log scale for the values.")] = False,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Colour by a setting, a label, project or folder. Repeatable.",
        ),
    ] = None,
    mean: Annotated[
        bool,
        typer.Option("--mean", help="Draw each group's mean, with a band of 1 standard deviation."),
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write a .png, .svg, .pdf or .html."),
    ] = None,
    warehouse: WarehouseDir = None,
) -> None:
    """Draw the curves of one or more runs.

    \b
    warehouse plot 'whisper-*' -m loss --smooth 5 --log -o loss.png
    warehouse plot 'sweep/*' --by learning_rate --mean -o sweep.pdf
    """
    drawn = Warehouse(warehouse).plot(
        *runs, metric=metric or (), x=x.value, smooth=smooth, log=log, by=by or (), mean=mean
    )
    if output:
        drawn.save(output)
        tell(plain(f"Wrote {output}."))
    else:
        columns, lines = shutil.get_terminal_size()
        print(drawn.text(min(columns, 160), lines - 1, color=_has_color()))


def report(
    pattern: Annotated[
        str, typer.Option(metavar="GLOB", help="Only runs whose name matches, such as 'sweep/*'.")
    ] = "*",
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The HTML file to write.")
    ] = Path("report.html"),
    warehouse: WarehouseDir = None,
) -> None:
    """Write one HTML page of all runs, to open offline or to mail.

    \b
    warehouse report --pattern 'sweep/*' -o sweep.html
    """
    made = Warehouse(warehouse).report(output, pattern=pattern)
    if made.detailed_runs < made.runs:
        tell(
            f"warning: To stay small, the page lists {made.listed_runs:,} of {made.runs:,} runs, "
            f"with curves for {made.detailed_runs:,}. Narrow it with --pattern."
        )
    weight = f", {size(made.path.stat().st_size)}" if made.path.is_file() else ""
    tell(plain(f"Wrote {output}: {counted(made.runs, 'run')}{weight}."))


def connect(
    tool: Annotated[
        str | None,
        typer.Argument(
            metavar="[TOOL]",
            help="jdbc, superset, sqlalchemy, metabase, odbc, python or grafana; else all.",
        ),
    ] = None,
    warehouse: WarehouseDir = None,
) -> None:
    """Print the settings that connect a BI tool.

    \b
    warehouse connect superset
    """
    from warehouse.views.clients import TITLES

    for name, settings in Warehouse(warehouse).connect(tool).items():
        print(TITLES[name])
        for label, value in settings.items():
            print(f"  {label + ':':16} {plain(value)}")
        print()
    say("Connect read-only, and reconnect after an ingest. Start from the table run_summary.")


def shell(warehouse: WarehouseDir = None) -> None:
    """Open DuckDB's own shell on the warehouse, read-only.

    \b
    warehouse shell
    """
    leave_ctrl_c_to_child()
    raise typer.Exit(Warehouse(warehouse).shell())


def _has_color() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.getenv("TERM") != "dumb"
