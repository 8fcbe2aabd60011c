"""The options that several commands share."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from warehouse.errors import UsageError


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    TSV = "tsv"
    JSON = "json"
    JSONL = "jsonl"
    MARKDOWN = "markdown"
    LATEX = "latex"
    NUL = "nul"


Archives = Annotated[
    bool, typer.Option("--archives", help="Read the tar and zip files inside folders too.")
]
WarehouseDir = Annotated[
    Path | None,
    typer.Option(
        "--warehouse",
        "-w",
        metavar="DIR",
        help="The warehouse folder, or a copy of its database to read; else WAREHOUSE_DIR, else "
        "./runs.warehouse.",
    ),
]
SchemaOption = Annotated[
    str, typer.Option(metavar="NAME", help="The schema in PostgreSQL to publish to.")
]
FormatOption = Annotated[
    Format | None,
    typer.Option("--format", case_sensitive=False, help="How to print the rows; else a table."),
]
OutputOption = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write to a .csv, .tsv, .json, .jsonl, .md, .tex, .txt or .parquet file.",
    ),
]
DigitsOption = Annotated[
    int | None,
    typer.Option(min=1, max=17, metavar="N", help="Round numbers to N significant digits."),
]
ParamsOption = Annotated[
    list[str] | None,
    typer.Option("--param", "-p", metavar="NAME=VALUE", help="A value for $NAME. Repeatable."),
]


def assignments(pairs: list[str] | None) -> dict[str, str]:
    """Of a name that is given twice, the last value stands."""
    return {name: values[-1] for name, values in all_assignments(pairs).items()}


def all_assignments(pairs: list[str] | None) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not equals or not name.strip():
            raise UsageError(f"Write NAME=VALUE, not '{pair}'.")
        values.setdefault(name.strip(), []).append(value)
    return values


def command_line(directory: Path | None, *words: str) -> str:
    """A command for the user to paste, aimed at the same warehouse."""
    return shlex.join(["warehouse", *words, *(["-w", str(directory)] if directory else [])])
