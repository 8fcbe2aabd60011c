"""A canned query's long rows as the table of a paper: mean ± spread, with the best in bold."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from statistics import median_high
from typing import TYPE_CHECKING, Any, NamedTuple

from warehouse.engine import identifier
from warehouse.errors import ModelError
from warehouse.header import mapping

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

_USUAL_DIGITS = 3
# A column takes up to this many more decimals, so that a small mean or spread does not read as 0.
_EXTRA_DECIMALS = 2
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PaperLayout:
    """The `paper_table` of a query's header. All but `path` and `bold` name one of its columns."""

    path: Path
    row: str
    column: str
    mean: str
    spread: str | None = None
    #: Parts the rows, and is shown only if it has several values.
    section: str | None = None
    count: str | None = None
    #: A SQL condition.
    bold: str | None = None
    note: str | None = None


class Figure(NamedTuple):
    """One cell, with its numbers rounded. Each format has its own way to write it."""

    mean: str
    spread: str | None
    is_bold: bool


class _Result(NamedTuple):
    """One row of the query, with its columns named as in `PaperLayout`."""

    section: Any
    row: Any
    column: str | None
    mean: float | None
    spread: float | None
    runs: int | None
    is_bold: bool | None
    note: str | None


def read_layout(path: Path, declared: Any) -> PaperLayout | None:
    if declared is None:
        return None
    keys = {each.name: each.default is MISSING for each in fields(PaperLayout)[1:]}
    given = mapping(path, "paper_table", declared, keys)
    for key, is_required in keys.items():
        if (is_required or key in given) and not isinstance(given.get(key), str):
            raise ModelError(f"{path}: paper_table needs text for its {key}.")
    return PaperLayout(path, **given)


def paper_table(
    rows: "DuckDBPyRelation", layout: PaperLayout, digits: int | None
) -> tuple[list[str], list[list[Any]]]:
    """The headings and the rows, both in the order of the query. Notes become warnings."""
    lines: dict[tuple[Any, Any], dict[str | None, _Result]] = {}
    results = _results(rows, layout)
    for result in results:
        line = lines.setdefault((result.section, result.row), {})
        if line.setdefault(result.column, result) is not result:
            raise ModelError(
                f"{layout.path}: two rows have the {layout.row} {result.row} and the "
                f"{layout.column} {result.column}, so they would share a cell. For plain rows, "
                "give --columns."
            )
    names = dict.fromkeys(result.column for result in results if result.column is not None)
    decimals = {name: _decimals([r for r in results if r.column == name], digits) for name in names}
    has_sections = len({section for section, _ in lines}) > 1
    headings = [layout.section if has_sections else None, layout.row, layout.count]
    table = []
    for (section, row), line in lines.items():
        leading = zip(headings, (section, row, _count(list(line.values()))), strict=True)
        figures = [_figure(line.get(name), decimals[name]) for name in names]
        table.append([*(cell for heading, cell in leading if heading), *figures])
        for note in _notes(list(line.values())):
            log.warning("%s%s%s", f"{section}: " if has_sections else "", row, note)
    return [*filter(None, headings), *names], table


def _results(rows: "DuckDBPyRelation", layout: PaperLayout) -> list[_Result]:
    import duckdb

    def column(name: str | None, type: str) -> str:
        return f"{identifier(name) if name else 'null'}::{type}"

    selected = [
        column(layout.section, "varchar"),
        column(layout.row, "varchar"),
        column(layout.column, "varchar"),
        column(layout.mean, "double"),
        column(layout.spread, "double"),
        column(layout.count, "bigint"),
        f"({layout.bold or 'false'})::boolean",
        column(layout.note, "varchar"),
    ]
    try:
        return list(map(_Result._make, rows.project(", ".join(selected)).fetchall()))
    except (duckdb.BinderException, duckdb.ParserException, duckdb.ConversionException) as error:
        raise ModelError(f"{layout.path}: paper_table: {str(error).splitlines()[0]}") from None


def _decimals(column: Sequence[_Result], digits: int | None) -> int:
    """Enough decimals to give the column's middle mean that many significant digits.

    Means of 0.812 and 0.79 get three decimals. With no `digits` asked for, a spread of 0.0004
    among them makes that four.
    """
    means = _sizes([result.mean for result in column])
    usual = _decimals_for(median_high(means) if means else 1, digits or _USUAL_DIGITS)
    if digits:
        return usual
    spreads = _sizes([result.spread for result in column])
    wanted = [*(_decimals_for(mean, 2) for mean in means), *(_decimals_for(s, 1) for s in spreads)]
    return min(max([usual, *wanted]), usual + _EXTRA_DECIMALS)


def _sizes(numbers: Sequence[float | None]) -> list[float]:
    # The spread of equal numbers can come out as 1e-17, which is no reason for more decimals.
    return [abs(n) for n in numbers if n is not None and math.isfinite(n) and abs(n) > 1e-12]


def _decimals_for(size: float, digits: int) -> int:
    # The exponent is taken after rounding, so that 0.0099999 counts as the 0.01 that it shows as.
    exponent = int(f"{size:.{digits - 1}e}".partition("e")[2])
    return max(digits - 1 - exponent, 0)


def _figure(result: _Result | None, decimals: int) -> Figure | None:
    if result is None or result.mean is None:
        return None
    spread = None if result.spread is None else _fixed(result.spread, decimals)
    return Figure(_fixed(result.mean, decimals), spread, bool(result.is_bold))


def _fixed(number: float, decimals: int) -> str:
    return "NaN" if math.isnan(number) else f"{number:z.{decimals}f}"


def _count(line: Sequence[_Result]) -> int | str | None:
    """A range, where some of the row's runs lack one of its metrics."""
    counts = sorted({r.runs for r in line if r.runs is not None and r.mean is not None})
    return f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else next(iter(counts), None)


def _notes(line: Sequence[_Result]) -> Iterator[str]:
    """Each note of a row once, led by the columns that it is about unless that is all of them."""
    for note in dict.fromkeys(result.note for result in line if result.note):
        about = [str(result.column) for result in line if result.note == note]
        yield f": {note}" if len(about) == len(line) else f" ({', '.join(about)}): {note}"
