"""JSON that was copied from a web page, and arrived as a markdown table or code block."""

import re

from warehouse.parse.limits import MAX_MARKDOWN_LINES, check_limit

# The first cell ends at the first bar that is neither escaped nor inside a JSON string.
_FIRST_CELL = re.compile(r'\s*\|((?:[^"|\\]|\\.|"(?:[^"\\]|\\.)*+"?)*+)')
_FENCE = re.compile(rb"^[ \t]*+```\w*", re.MULTILINE)
_RULE = re.compile(r"\s*:?-+:?\s*")
_ESCAPE = re.compile(r"\\(.)")
# What markdown writers escape and JSON never does.
_PUNCTUATION = frozenset("|_*[]{}<>#`~()!.+-")


def without_fences(data: bytes) -> bytes:
    check_limit(data.count(b"\n"), MAX_MARKDOWN_LINES, "lines of markdown")
    return _FENCE.sub(b"", data)


def json_from_table(text: str) -> str:
    """The first cell of each row, line for line, so that a JSON error names the right line."""
    check_limit(text.count("\n"), MAX_MARKDOWN_LINES, "lines of markdown")
    return "\n".join(map(_first_cell, text.split("\n")))


def _first_cell(line: str) -> str:
    row = _FIRST_CELL.match(line)
    if row is None:
        return line
    # Pages indent with no-break spaces, which strip() removes and JSON would refuse.
    cell = row[1].strip()
    if _RULE.fullmatch(cell):
        return ""
    return _ESCAPE.sub(lambda found: found[1] if found[1] in _PUNCTUATION else found[0], cell)
