"""Writing strangers' text to a terminal."""

import sys

# Control codes, and the marks that reorder text, as visible escapes.
_UNSAFE = (*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A))
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _UNSAFE}


def plain(text: str) -> str:
    """One line that a terminal shows and never obeys."""
    return text if text.isprintable() else text.translate(_ESCAPES)


def tell(message: str) -> None:
    """Progress, warnings and errors go to stderr."""
    print(*map(plain, message.split("\n")), sep="\n", file=sys.stderr)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
