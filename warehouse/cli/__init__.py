"""The `warehouse` command. Only this package prints or exits."""

import gc
import io
import logging
import os
import sys
from typing import Annotated

import typer

from warehouse.cli.commands import (
    build,
    describe,
    gates,
    ingest,
    label,
    maintain,
    publish,
    query,
    results,
    view,
    watch,
)
from warehouse.cli.interrupt import ending_on_ctrl_c
from warehouse.cli.pipes import surviving_closed_pipes
from warehouse.cli.terminal import tell
from warehouse.errors import UsageError, WarehouseError
from warehouse.version import __version__

app = typer.Typer(
    name="warehouse",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    ingest.ingest,
    query.query,
    query.sql,
    describe.describe,
    view.show,
    gates.compare,
    gates.check,
    view.plot,
    view.report,
    watch.watch,
    publish.publish,
    view.connect,
    view.shell,
    build.build,
    build.test,
    label.label,
    results.results,
    maintain.relocate,
    maintain.forget,
    maintain.verify,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"trainer-warehouse {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Ask SQL questions of your Hugging Face trainer_state.json files.

    \b
    warehouse ingest ~/experiments
    warehouse query runs
    """


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(f"warning: {record.getMessage()}")


def main(arguments: list[str] | None = None) -> None:
    logger = logging.getLogger("warehouse")
    logger.handlers, logger.propagate = [_Warnings()], False
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Not every locale's encoding has a place for a run's name, or for a plot's dots.
        sys.stdout.reconfigure(errors="backslashreplace")
    with surviving_closed_pipes():
        try:
            app(arguments, prog_name="warehouse")
        except WarehouseError as error:
            tell(f"error: {error}")
            sys.exit(2 if isinstance(error, UsageError) else 1)


def run() -> None:
    """The entry point of the `warehouse` program.

    It holds back the garbage collector, whose search for cycles among the imported modules would be
    a fifth of a quick command.
    """
    gc.set_threshold(200_000)
    # numpy starts threads for matrices, which spin at first. Nothing here needs them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # It also asks for huge pages, which take longer to clear than our short-lived arrays gain.
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
    if sys.platform == "win32":
        # A pipe on Windows has a code page, which would mangle names in CSV or JSON.
        for stream in (sys.stdin, sys.stdout):
            if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
                stream.reconfigure(encoding="utf-8")
    try:
        with ending_on_ctrl_c():
            main()
    finally:
        gc.freeze()
