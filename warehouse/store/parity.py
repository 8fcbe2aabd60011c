"""Parity: the exclusive or of all the parts of a table.

Any one part equals the parity combined with all the others, so it can be made again byte for byte,
even if its sources are gone. A commit updates the parity from the parts that it adds and retires.
"""

from collections.abc import Iterable
from itertools import chain


def combined(files: Iterable[bytes], size: int) -> bytes:
    """The exclusive or of the first `size` bytes of each file. A shorter one ends in zeros."""
    import numpy as np

    others = iter(files)
    first = next(others, b"")[:size].ljust(size, b"\0")
    if (second := next(others, None)) is None:
        return first
    total = np.frombuffer(first, np.uint8).copy()
    for data in chain([second], others):
        total[: len(data)] ^= np.frombuffer(data, np.uint8)[:size]
    return total.tobytes()
