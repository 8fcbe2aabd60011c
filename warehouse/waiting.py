"""Waiting for another thread in a way that Ctrl-C can end."""

from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")


def result_of(future: Future[T]) -> T:
    """Once polars is imported, a wait with no time limit goes on through the signal."""
    while not future.done():
        wait([future], timeout=0.05)
    return future.result()
