"""Reading labels from a CSV file, as spreadsheets save it."""

import csv
import io
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from warehouse.errors import UsageError, WarehouseError
from warehouse.labels.exports import RUN_COLUMNS, Cells, OpenDatabase, exported_columns
from warehouse.labels.values import Stored, label_name, label_value
from warehouse.parse.text import as_text
from warehouse.pins import KEEP
from warehouse.typed_text import typed

MAX_FILE_BYTES = 50 * 2**20
_DELIMITERS = ",;\t|"
# What `warehouse label` itself lists has a row for each label, with these columns.
_LISTING_COLUMNS = {"name", "value_text", "value_number"}
# A title or a note may stand above the headings.
_LINES_ABOVE_HEADINGS = 50
# Our own CSV files put a quote before text that a spreadsheet would take for a formula.
_FORMULA_GUARD = re.compile(r"^'(?=[=+\-@])")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
_DECIMAL_OR_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}([,.])\d{3}", re.ASCII)
# Spreadsheets group digits with a no-break space, which nobody types between two numbers.
_GROUPING_SPACE = re.compile(r"(?<=\d)[\u00a0\u202f](?=\d{3})")
_DIGITS_WITH_COMMAS = re.compile(r"-?[\d.]+(,[\d.]+)+", re.ASCII)
log = logging.getLogger(__name__)


class LabelRow(NamedTuple):
    line: int
    run_id: str
    run_name: str
    labels: dict[str, Stored]


def read_label_file(path: Path, open_database: OpenDatabase) -> list[LabelRow]:
    """Each row that has a label. An empty cell sets nothing."""
    lines = io.StringIO(_text(path), newline=None).readlines()
    start, delimiter = _find_headings(path, lines)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    by_line: dict[int, Cells] = {}
    try:
        headings = _headings(next(reader))
        for given in reader:
            by_line[start + reader.line_num] = dict(_filled(headings, given))
    except (csv.Error, UsageError) as error:
        raise WarehouseError(f"{path}, line {start + reader.line_num}: {error}") from None
    if answers := exported_columns(headings, list(by_line.values()), open_database):
        log.warning("%s: these are answers, and no labels: %s.", path, ", ".join(answers))
    rows = []
    for line, cells in by_line.items():
        own = {name: text for name, text in cells.items() if name not in answers}
        try:
            row = _row(line, headings, own, delimiter)
        except UsageError as error:
            raise WarehouseError(f"{path}, line {line}: {error}") from None
        # A file that was joined from several repeats its headings.
        if row.labels and _as_run_column(row.run_id or row.run_name) is None:
            rows.append(row)
    if not rows:
        raise WarehouseError(f"{path} holds no label. Give each a column beside the run's.")
    _warn_of_numbers_kept_as_text(path, rows)
    return rows


def _text(path: Path) -> str:
    with open(path, "rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise WarehouseError(f"{path} is larger than {MAX_FILE_BYTES // 2**20} MB. Split it.")
    try:
        return as_text(data)
    except UnicodeDecodeError:
        raise WarehouseError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None


def _find_headings(path: Path, lines: list[str]) -> tuple[int, str]:
    """The first line that has a run column, and the delimiter with which it has one."""
    for index, line in enumerate(lines[:_LINES_ABOVE_HEADINGS]):
        for delimiter in _DELIMITERS:
            cells = [cell.strip().strip('"') for cell in line.split(delimiter)]
            if len(cells) > 1 and any(map(_as_run_column, cells)):
                return index, delimiter
    raise WarehouseError(
        f"{path} needs a row of headings: run_name or run_id, and one for each label. "
        "If it is a workbook, save it as CSV."
    )


def _as_run_column(heading: str) -> str | None:
    name = re.sub(r"[\s-]", "_", heading.strip().lower())
    return name if name in RUN_COLUMNS else None


def _headings(cells: list[str]) -> list[str]:
    """The label or run column that each heading names; empty for a column with no heading."""
    names = [_as_run_column(cell) or (label_name(cell) if cell.strip() else "") for cell in cells]
    for name, times in Counter(name.casefold() for name in names if name).items():
        if times > 1:
            raise UsageError(f"Two columns are headed {name}. Rename one.")
    return names


def _row(line: int, headings: list[str], cells: Cells, delimiter: str) -> LabelRow:
    values = dict(cells)
    run_id, run_name = (values.pop(column, "") for column in RUN_COLUMNS)
    if set(headings) - {"", *RUN_COLUMNS} == _LISTING_COLUMNS and values:
        values = {label_name(values.get("name", "")): values.get("value_text", "")}
    labels = {
        # The commas in a list of steps are no decimal marks.
        name: label_value(name, text if name == KEEP else _plain_number(text, delimiter))
        for name, text in values.items()
    }
    return LabelRow(line, run_id, run_name, labels)


def _filled(headings: list[str], cells: list[str]) -> Iterator[tuple[str, str]]:
    for index, cell in enumerate(cells):
        if not (text := _FORMULA_GUARD.sub("", cell.strip())):
            continue
        if index >= len(headings):
            raise UsageError(
                f"'{text[:50]}' lies beyond the last heading. "
                "Put quotes around a value that holds the delimiter."
            )
        # pandas and R write their row numbers in a first column with no heading.
        if headings[index]:
            yield headings[index], text
        elif index or not text.isdecimal():
            raise UsageError(f"'{text[:50]}' is in a column with no heading. Give it one.")


def _plain_number(text: str, delimiter: str) -> str:
    """A number as `--set` takes it, however the spreadsheet showed it. Other text is kept."""
    number = unicodedata.normalize("NFKC", _GROUPING_SPACE.sub("", text))
    # Spreadsheets use another delimiter where the comma is their decimal mark.
    if delimiter != ",":
        mark = _DECIMAL_OR_THOUSANDS.fullmatch(number)
        if mark and (mark[1] == "," or delimiter == ";"):
            decimal, whole = number.replace(",", "."), number.replace(mark[1], "")
            raise UsageError(f"'{text}' is ambiguous. Write it as {decimal}0 or as {whole}.")
        if _DECIMAL_COMMA.fullmatch(number):
            number = number.replace(",", ".")
    return text if isinstance(typed(number), str) else number


def _warn_of_numbers_kept_as_text(path: Path, rows: list[LabelRow]) -> None:
    """A value such as `64,128` may be a list, so it is no error. Each column warns once."""
    firsts: dict[str, tuple[int, str]] = {}
    for row in rows:
        for name, (text, _) in row.labels.items():
            if name != KEEP and _DIGITS_WITH_COMMAS.fullmatch(text):
                firsts.setdefault(name, (row.line, text))
    for name, (line, text) in firsts.items():
        advice = "If it is a number, write it without commas."
        log.warning("%s, line %d: %s '%s' is kept as text. %s", path, line, name, text, advice)
