"""Writing strangers' text to a terminal."""

import shutil
import sys
import textwrap

from warehouse.views.text import counted, plain

__all__ = ["counted", "plain", "say", "tell"]


def say(sentence: str, indent: str = "") -> None:
    """Prose on stdout: broken between words on a terminal, and one line for `grep`."""
    line = indent + plain(sentence)
    if sys.stdout.isatty():
        line = textwrap.fill(
            line,
            shutil.get_terminal_size().columns,
            subsequent_indent=indent * 2,
            break_long_words=False,
            break_on_hyphens=False,
        )
    print(line)


def tell(message: str) -> None:
    """Progress, warnings and errors go to stderr."""
    print(*map(plain, message.split("\n")), sep="\n", file=sys.stderr)
