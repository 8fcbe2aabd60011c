"""Measuring JSON, so that what would cost too much is refused before the cost is paid."""

import re
from collections.abc import Iterable
from typing import Any

from warehouse.parse.limits import (
    MAX_JSON_VALUES,
    MAX_OBJECTS_AND_LISTS,
    MAX_TEXT_CHARACTERS,
    check_limit,
)

_CHUNK_BYTES = 2**18
_STRING = rb'"(?:[^"\\]++|\\.)*+"?'
_ASCII_STRING = rb'"(?:[^"\\\x80-\xff]++|\\[^u])*+"'
_NEXT_OTHER_STRING = re.compile(rb'(?:[^"]++|%b)*+(%b)?' % (_ASCII_STRING, _STRING), re.DOTALL)
_BITS_IN_A_DIGIT = 3.32


def check_json_text(data: bytes) -> None:
    """Refuse JSON that would take too much memory once it is parsed."""
    if len(data) <= MAX_OBJECTS_AND_LISTS:
        return
    # Imported here, so that a scan which only looks at the start of files never loads numpy.
    import numpy as np

    text, values, containers = np.frombuffer(data, np.uint8), 0, 0
    for start in range(0, len(text), _CHUNK_BYTES):
        chunk = text[start : start + _CHUNK_BYTES]
        # Each value follows a comma or an opening bracket. Those inside strings are counted too.
        commas, braces, brackets = (int(np.count_nonzero(chunk == mark)) for mark in b",{[")
        containers += braces + brackets
        values += commas + braces + brackets
        check_limit(containers, MAX_OBJECTS_AND_LISTS, "objects and lists")
        check_limit(values, MAX_JSON_VALUES, "values")
    if len(data) > MAX_TEXT_CHARACTERS and (b"\\" in data or not data.isascii()):
        _check_wide_strings(data)


def count_values(data: bytes) -> int:
    """The values in a short piece of JSON, counted as `check_json_text` counts them."""
    return data.count(b",") + data.count(b"{") + data.count(b"[")


def _check_wide_strings(data: bytes) -> None:
    """One emoji makes Python keep every character of its string in four bytes."""
    size = 0
    for found in _NEXT_OTHER_STRING.finditer(data):
        size += found.end(1) - found.start(1)
        check_limit(size, MAX_TEXT_CHARACTERS, "bytes in strings that are not ASCII")


def check_size(value: Any, max_values: int, max_characters: int, where: str) -> None:
    """Refuse a parsed value that would take too long to write out as JSON again."""
    waiting: list[Iterable[Any]] = [[value]]
    values = characters = 0
    while waiting:
        for item in waiting.pop():
            if isinstance(item, dict | list):
                check_limit(values := values + len(item), max_values, f"values {where}")
                waiting += [item, item.values()] if isinstance(item, dict) else [item]
            elif isinstance(item, str):
                characters += len(item)
            elif isinstance(item, int):
                characters += int(item.bit_length() / _BITS_IN_A_DIGIT)
        check_limit(characters, max_characters, f"characters {where}")
