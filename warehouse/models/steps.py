"""Running a build's statements side by side.

DuckDB plans a statement on one core, and most of ours take longer to plan than to run.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from duckdb import DuckDBPyConnection

_AT_ONCE = 3


class Steps:
    """Steps start in the order given, so one that waits never holds up what it waits for."""

    def __init__(self, engine: DuckDBPyConnection, threads: ThreadPoolExecutor, database: str):
        self._engine, self._threads, self._database = engine, threads, database
        self.started: dict[str, Future[None]] = {}

    def add(
        self, name: str, step: Callable[[DuckDBPyConnection], object], after: Iterable[str] = ()
    ) -> None:
        """Run `step` on a connection of its own, once those steps in `after` have succeeded."""
        earlier = [self.started[other] for other in after if other in self.started]
        cursor = self._engine.cursor()

        def run() -> None:
            with cursor:
                for future in earlier:
                    future.result()
                cursor.sql(f"set enable_progress_bar = false; use {self._database}")
                step(cursor)

        self.started[name] = self._threads.submit(run)

    def sql(self, name: str, sql: str, after: Iterable[str] = ()) -> None:
        self.add(name, lambda cursor: cursor.sql(sql), after)


@contextmanager
def side_by_side(engine: DuckDBPyConnection, database: str = "warehouse") -> Iterator[Steps]:
    """Ends when every step has, and raises the error of the first that failed."""
    threads = ThreadPoolExecutor(_AT_ONCE)
    try:
        steps = Steps(engine, threads, database)
        yield steps
        for future in steps.started.values():
            future.result()
    finally:
        threads.shutdown(cancel_futures=True)
