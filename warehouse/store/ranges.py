"""Sets of numbers written as ranges, such as "0-159,163".

Run ids are hashes, and say nothing about which runs lie together. So each run and each folder also
has a number, given in the order of writing, and a part of many runs needs only a range or two.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence


def as_ranges(numbers: Iterable[int]) -> str:
    spans: list[list[int]] = []
    for number in sorted(set(numbers)):
        if spans and spans[-1][1] == number - 1:
            spans[-1][1] = number
        else:
            spans.append([number, number])
    return ",".join(f"{first}-{last}" if first < last else str(first) for first, last in spans)


def numbers_in(ranges: str) -> set[int]:
    return {number for first, last in _spans(ranges) for number in range(first, last + 1)}


def has_any(ranges: str, ascending: Sequence[int]) -> bool:
    return any(
        bisect_left(ascending, first) < bisect_left(ascending, last + 1)
        for first, last in _spans(ranges)
    )


def _spans(ranges: str) -> Iterator[tuple[int, int]]:
    for span in filter(None, ranges.split(",")):
        first, _, last = span.partition("-")
        yield int(first), int(last or first)
