"""Many short pieces of one buffer, which numpy works on together.

A long run has millions of records, keys and numbers. A Python object for each would be most of an
ingest.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warehouse.lazy_numpy import Integers

#: How many zero bytes end each buffer, so that a look past the last piece does no harm.
PADDING = 512
#: Chains are checked for having ended after this many links, since a check costs as much as a link.
_LINKS_AT_ONCE = 8


@dataclass(frozen=True)
class Spans:
    data: memoryview
    starts: Integers
    ends: Integers

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: slice | NDArray[Any]) -> "Spans":
        return Spans(self.data, self.starts[which], self.ends[which])

    def __iter__(self) -> Iterator[bytes]:
        for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True):
            yield bytes(self.data[start:end])

    @property
    def sizes(self) -> Integers:
        return self.ends - self.starts

    def heads(self, width: int) -> NDArray[np.uint8]:
        """A row with the first bytes of each piece. A shorter piece's row has what follows it."""
        return at_each_byte(self.data, f"V{width}")[self.starts].view(np.uint8).reshape(-1, width)


def at_each_byte(data: memoryview, dtype: str) -> NDArray[Any]:
    """A view whose item i is the value of this type that begins at byte i."""
    return np.ndarray(len(data) - np.dtype(dtype).itemsize + 1, dtype, data, strides=1)


def follow_chains(
    firsts: Integers, limits: Integers, following: Callable[[Integers], Integers]
) -> tuple[Integers, Integers]:
    """Where the links of some chains begin, chain after chain, and how many each chain has.

    A link tells where the next begins, so one chain can only be followed a link at a time. But
    many can be followed in step. A chain ends at its limit, or where `following` does not move on.
    """
    places, goes_on = [firsts], np.ones(len(firsts), bool)
    while 2 * goes_on.sum() > len(firsts):
        for _ in range(_LINKS_AT_ONCE):
            places.append(np.minimum(following(places[-1]), limits))
        goes_on = places[-1] != places[-2]
    table = np.array(places)
    is_link = table[:-1] != table[1:]
    links, counts = table[:-1].T[is_link.T], is_link.sum(axis=0)
    # Once half have ended, the longer ones go on without them.
    if goes_on.any():
        more, more_counts = follow_chains(places[-1][goes_on], limits[goes_on], following)
        links = np.insert(links, counts.cumsum()[goes_on].repeat(more_counts), more)
        counts[goes_on] += more_counts
    return links, counts
