"""The command that tells what the warehouse holds."""

from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from warehouse.api import Warehouse
from warehouse.cli.options import Format, FormatOption, OutputOption, WarehouseDir
from warehouse.cli.output import choose_format, emit
from warehouse.cli.terminal import paragraph, plain, tell
from warehouse.errors import UsageError
from warehouse.views.output_files import replacing

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

    from warehouse.query.describe import Described


def describe(
    table: Annotated[
        str | None, typer.Argument(metavar="[TABLE]", help="The table. With none, lists them.")
    ] = None,
    with_staging: Annotated[
        bool, typer.Option("--all", help="Add the internal tables, of the schema staging.")
    ] = False,
    schema: Annotated[
        bool, typer.Option("--schema", help="Print each table's key, columns and traps, to paste.")
    ] = False,
    format: FormatOption = None,
    output: OutputOption = None,
    warehouse: WarehouseDir = None,
) -> None:
    """List the public tables by topic, or one table's columns, traps and lineage.

    \b
    warehouse describe convergence
    warehouse describe --schema -o schema.md
    """
    from warehouse.query import describe

    if schema:
        if format not in (None, Format.MARKDOWN) or (output and output.suffix == ".parquet"):
            raise UsageError("--schema is text, in Markdown. For rows, leave it out.")
        _write(Warehouse(warehouse).describe(table, all=with_staging, schema=True), output)
        return
    chosen = choose_format(format, output)
    is_for_reading = chosen == Format.TABLE and not output
    with Warehouse(warehouse)._access.reading(any_release=True) as engine:
        if table and is_for_reading:
            _print_table(engine, describe.find_table(engine, table), with_staging)
        elif table:
            emit(
                engine, describe.columns(engine, describe.find_table(engine, table)), chosen, output
            )
        elif is_for_reading:
            _print_by_topic(describe.tables(engine, with_staging=with_staging))
            more = "" if with_staging else " --all adds the internal tables."
            tell(f"Give a table for its columns, or --schema for all keys and traps.{more}")
        else:
            emit(engine, describe.tables(engine, with_staging=with_staging), chosen, output)


def _write(text: str, output: Path | None) -> None:
    text = "\n".join(map(plain, text.split("\n")))
    if output is None:
        print(text, end="")
        return
    with replacing(output) as draft:
        draft.write_text(text, encoding="utf-8")


def _print_by_topic(tables: "DuckDBPyRelation") -> None:
    for topic, members in groupby(tables.fetchall(), key=lambda row: row[-1]):
        listed = [
            (name, "view" if rows is None else f"{rows:,}", description)
            for name, _, rows, description, _ in members
        ]
        name_width = max(19, *(len(name) for name, _, _ in listed))
        print(plain(topic))
        for name, rows, description in listed:
            lead = f"  {name:{name_width}} {rows:>9}  "
            paragraph(description, lead, indent=len(lead))
        print()


def _print_table(engine: "DuckDBPyConnection", table: "Described", with_staging: bool) -> None:
    from warehouse.query.describe import columns, lineage

    paragraph(table.description, f"{table.name}: ")
    print()
    emit(engine, columns(engine, table), Format.TABLE, None)
    print()
    if table.key:
        paragraph(", ".join(table.key), "Key:        ")
    for trap in table.traps:
        paragraph(trap, "Trap:       ")
    above, below = lineage(engine, table, with_staging=with_staging or table.schema != "main")
    paragraph(", ".join(above) or "none", "Upstream:   ")
    paragraph(", ".join(below) or "none", "Downstream: ")
