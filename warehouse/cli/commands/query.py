"""The commands that print rows."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from warehouse import answers
from warehouse.api import Warehouse
from warehouse.cli.options import (
    DigitsOption,
    Format,
    FormatOption,
    OutputOption,
    ParamsOption,
    WarehouseDir,
    all_assignments,
    assignments,
)
from warehouse.cli.output import choose_format, emit, emit_rows
from warehouse.cli.terminal import paragraph, tell
from warehouse.engine import connect, literal
from warehouse.errors import UsageError
from warehouse.query.paper_table import paper_table
from warehouse.settings import read_text
from warehouse.typed_text import typed
from warehouse.views.text import size

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

    from warehouse.query.spelling import Head


def sql(
    text: Annotated[
        str | None, typer.Argument(metavar="[SQL]", help="The SQL, or - for standard input.")
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--file", "-f", metavar="FILE", help="Read the SQL from a file.")
    ] = None,
    param: ParamsOption = None,
    allow_files: Annotated[
        bool, typer.Option("--allow-files", help="Let the SQL read and write other files.")
    ] = False,
    format: FormatOption = None,
    digits: DigitsOption = None,
    output: OutputOption = None,
    warehouse: WarehouseDir = None,
) -> None:
    """Run your own SQL, read-only.

    \b
    warehouse sql 'select run_name from runs where global_step > $n' -p n=1000
    """
    if (text and file) or not (text or file or not sys.stdin.isatty()):
        raise UsageError("Give the SQL in one way: as an argument, with -f FILE, or with -.")
    if file:
        text = read_text(file)
    elif not text or text == "-":
        text = sys.stdin.read().removeprefix("\ufeff")
    chosen = choose_format(format, output)
    params = {name: typed(value) for name, value in assignments(param).items()}
    access = Warehouse(warehouse)._access
    with answers.of_sql(access, text, params, allow_files=allow_files) as answer:
        if (head := emit(answer.engine, answer.rows, chosen, output, digits)) is not None:
            answer.hint_if_empty(head)


def query(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="The query. With none, lists them.")
    ] = None,
    param: ParamsOption = None,
    where: Annotated[
        str | None, typer.Option(metavar="SQL", help="Only rows that meet this condition.")
    ] = None,
    sort: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMNS", help="Sort by these, as in 'verdict,best_value desc'."),
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option("--columns", metavar="COLUMNS", help="Only these, with commas between."),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Only the first N rows.")
    ] = None,
    format: FormatOption = None,
    digits: DigitsOption = None,
    output: OutputOption = None,
    warehouse: WarehouseDir = None,
) -> None:
    """Run a canned query, or list them with their parameters.

    \b
    warehouse query time-to-target -p metric=eval_wer -p target=20
    """
    from warehouse.query.shaping import Shape, shaped

    chosen, asked = choose_format(format, output), Warehouse(warehouse)
    if not name:
        _list_queries(asked, chosen, output)
        return
    found = answers.find_query(asked._access, name)
    repeatable = [parameter.name for parameter in found.parameters.values() if parameter.many]
    params = {
        key: values if key in repeatable else values[-1]
        for key, values in all_assignments(param).items()
    }
    with answers.of_query(asked._access, found, params, Shape(where)) as (
        engine,
        rows,
        hint_if_empty,
    ):
        shown = shaped(rows, Shape(None, sort or (), columns or (), limit))
        head: Head | None
        if found.paper_layout and chosen in (Format.LATEX, Format.MARKDOWN) and not columns:
            headings, head = paper_table(shown, found.paper_layout, digits)
            emit_rows(headings, head, chosen, output)
        else:
            head = emit(engine, shown, chosen, output, digits)
        if head is not None:
            hint_if_empty(head)
        if found.is_bundled and found.name == "checkpoints" and chosen == Format.TABLE:
            _tell_disk_totals(rows)


def _tell_disk_totals(checkpoints: "DuckDBPyRelation") -> None:
    """The total is no row, since a script that adds up the rows would count it twice."""
    sums = "advice, count(*), count(bytes), sum(bytes), sum(ended_optimizer_bytes)"
    totals = {advice: rest for advice, *rest in checkpoints.aggregate(sums, "advice").fetchall()}
    words = {"keep": "to keep", "reclaimable": "reclaimable", "incomplete": "incomplete"}
    parts = [
        _folder_total(word, *totals[advice][:3])
        for advice, word in words.items()
        if advice in totals
    ]
    if parts:
        tell(f"Total: {', '.join(parts)}.")
    if "keep" in totals and (optimizer_bytes := totals["keep"][-1]):
        tell(
            f"Of what is kept, {size(optimizer_bytes)} is optimizer state of runs that have ended."
        )


def _folder_total(word: str, folders: int, measured: int, total_bytes: int | None) -> str:
    if total_bytes is None:
        return f"{folders:,} {word} (size unknown)"
    return f"{folders:,} {word} ({'at least ' if measured < folders else ''}{size(total_bytes)})"


def _list_queries(asked: Warehouse, chosen: str, output: Path | None) -> None:
    from warehouse.query.canned import query_files, read_query

    files = query_files(answers.query_settings(asked._access))
    queries = [read_query(path) for path in files.values()]
    if chosen == Format.TABLE and not output:
        for found in queries:
            paragraph(found.description, f"{found.name:15} ")
            for parameter in found.parameters.values():
                paragraph(parameter.summary(), f"{f'  -p {parameter.name}:':15} ")
        return
    listed = ", ".join(
        f"({literal(q.name)}, {literal(q.description)}, {literal(', '.join(q.parameters))})"
        for q in queries
    )
    with connect() as engine:
        rows = engine.sql(f"from (values {listed}) t(name, description, params)")
        emit(engine, rows, chosen, output)
