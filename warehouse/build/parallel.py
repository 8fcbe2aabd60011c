"""Running a build's statements side by side, each as soon as what it reads is ready.

DuckDB plans a statement on one core, and most of ours take longer to plan than to run.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import get_ident

from duckdb import DuckDBPyConnection

from warehouse.waiting import result_of

_AT_ONCE = 4
_WAREHOUSE = "warehouse.main"
Task = Callable[[DuckDBPyConnection], object]


@dataclass
class _Cursor:
    connection: DuckDBPyConnection
    search_path: str = ""


class Tasks:
    def __init__(self, engine: DuckDBPyConnection) -> None:
        self._engine, self._threads = engine, ThreadPoolExecutor(_AT_ONCE)
        self._outcomes: dict[str, Future[None]] = {}
        #: The tasks that have been given to the threads.
        self._started: list[Future[None]] = []
        #: Each thread keeps its cursor, since setting one up costs as much as a small statement.
        self._cursors: dict[int, _Cursor] = {}

    def add(
        self, name: str, task: Task, after: Iterable[str] = (), search_path: str = _WAREHOUSE
    ) -> None:
        """Run `task` once those in `after` have succeeded. A name that no task has is ignored."""
        earlier = [self._outcomes[other] for other in after if other in self._outcomes]
        outcome = self._outcomes[name] = Future()

        def run() -> None:
            try:
                for future in earlier:
                    future.result()
                task(self._connection(search_path))
            except BaseException as error:
                outcome.set_exception(error)
            else:
                outcome.set_result(None)

        def start_when_ready(_: object = None) -> None:
            if unfinished := next((future for future in earlier if not future.done()), None):
                unfinished.add_done_callback(start_when_ready)
                return
            with suppress(RuntimeError):  # The threads take no more once they are stopped.
                self._started.append(self._threads.submit(run))

        start_when_ready()

    def sql(self, name: str, sql: str) -> None:
        self.add(name, lambda connection: connection.execute(sql))

    def wait_for(self, *names: str) -> None:
        for name in filter(self._outcomes.__contains__, names):
            result_of(self._outcomes[name])

    def wait(self) -> None:
        """Wait for every task, and raise the error of the first that failed."""
        self.wait_for(*self._outcomes)

    def stop(self) -> None:
        """Cancel the tasks that wait, and interrupt those that run."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        # An interruption reaches only the statement that is running, and a task may have more.
        while running := [future for future in self._started if not future.done()]:
            for cursor in list(self._cursors.values()):
                cursor.connection.interrupt()
            wait(running, timeout=0.02)
        self._threads.shutdown()
        for cursor in self._cursors.values():
            cursor.connection.close()

    def _connection(self, search_path: str) -> DuckDBPyConnection:
        if not (cursor := self._cursors.get(get_ident())):
            cursor = self._cursors[get_ident()] = _Cursor(self._engine.cursor())
            cursor.connection.execute("set enable_progress_bar = false")
        if cursor.search_path != search_path:
            cursor.connection.execute(f"set search_path = '{search_path}'")
            cursor.search_path = search_path
        return cursor.connection


@contextmanager
def side_by_side(engine: DuckDBPyConnection) -> Iterator[Tasks]:
    """Ends when every task has, and raises the error of the first that failed."""
    tasks = Tasks(engine)
    try:
        yield tasks
        tasks.wait()
    finally:
        tasks.stop()
