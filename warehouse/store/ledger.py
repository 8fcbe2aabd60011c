"""How the ledger's rows are stored. polars copies a long value many times, so it goes in pieces."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

#: A folder's path, its record, its histories and its parsed logs.
LedgerRow = tuple[str, str, bytes, bytes]
_PIECE_BYTES = 2**15


def in_pieces(rows: Iterable[Sequence[Any]]) -> Iterator[tuple[Any, ...]]:
    """Long parsed logs go on in further rows of their folder, which have no record."""
    for run_dir, record, histories, logs in rows:
        yield run_dir, record, histories, logs[:_PIECE_BYTES]
        for start in range(_PIECE_BYTES, len(logs), _PIECE_BYTES):
            yield run_dir, None, None, logs[start : start + _PIECE_BYTES]


def whole_rows(stored: Iterable[Sequence[Any]]) -> Iterator[LedgerRow]:
    for run_dir, (first, *further) in groupby(stored, itemgetter(0)):
        _, record, histories, logs = first
        yield run_dir, record, histories, b"".join([logs, *(row[-1] for row in further)])
