"""Printing sentences, whose names and logged text may hold control codes or secrets."""

import shutil
import sys
import textwrap
from typing import TextIO

from warehouse.secrets import masked
from warehouse.views.text import counted, plain

__all__ = ["counted", "paragraph", "plain", "say", "tell"]


def say(sentence: str) -> None:
    """A result in prose goes to stdout."""
    print(_fitted(sentence, sys.stdout))


def paragraph(text: str, lead: str, *, indent: int | None = None) -> None:
    """A result in prose, wrapped in a pipe too, that hangs under its `lead`."""
    width, lead = min(shutil.get_terminal_size().columns, 100), plain(lead)
    hanging = " " * (min(len(lead), 16) if indent is None else indent)
    print(textwrap.fill(plain(text), width, initial_indent=lead, subsequent_indent=hanging) or lead)


def tell(message: str) -> None:
    """Progress, warnings and errors go to stderr, without their secrets."""
    for line in masked(message).split("\n"):
        # DuckDB points at a mistake with a caret under the quoted line.
        is_quote = line.startswith("LINE ") or not line.strip(" ^")
        print(plain(line) if is_quote else _fitted(line, sys.stderr), file=sys.stderr)


def _fitted(line: str, out: TextIO) -> str:
    """Broken between words on a terminal; one line elsewhere, for `grep`."""
    if not out.isatty():
        return plain(line)
    return textwrap.fill(
        plain(line),
        shutil.get_terminal_size().columns,
        subsequent_indent="    " if line.startswith(" ") else "  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
