"""Where batches run: in this process or in worker processes."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from warehouse.errors import WarehouseError
from warehouse.ingest.batch import Batch, Outcome, run_batch


class Pending(Protocol):
    def done(self) -> bool: ...

    def result(self) -> Outcome: ...


@dataclass(frozen=True)
class Executor:
    submit: Callable[[Batch], Pending]
    #: How many batches to have under way at once.
    capacity: int
    #: The workers that the coordinator helps, by running a batch whenever it would otherwise wait.
    helps: int = 0


def available_cores() -> int:
    from loky import cpu_count

    return int(cpu_count())


def run_here(batch: Batch) -> Pending:
    future: Future[Outcome] = Future()
    future.set_result(run_batch(batch))
    return future


IN_PROCESS = Executor(run_here, 1)


@contextmanager
def worker_processes(jobs: int, root: Path) -> Iterator[Executor]:
    """The coordinator is one of the `jobs`.

    loky neither forks a process with threads nor runs the caller's script again.
    """
    from multiprocessing import Pipe

    from loky import ProcessPoolExecutor

    # The workers already fill the cores.
    one_thread = {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    lifeline, held_end = Pipe(duplex=False)
    pool = ProcessPoolExecutor(jobs - 1, initializer=_serve, initargs=(lifeline,), env=one_thread)
    try:
        yield Executor(partial(pool.submit, _run_and_stage, root), 3 * (jobs - 1), helps=jobs - 1)
    except BrokenExecutor:
        raise WarehouseError(
            "A worker process died, perhaps for want of memory. Nothing was changed. "
            "Try again with --jobs 1."
        ) from None
    finally:
        pool.shutdown(kill_workers=True)
        lifeline.close()
        held_end.close()


def _run_and_stage(root: Path, batch: Batch) -> Outcome:
    """A worker that sent its parts through the pipe would wait for a busy coordinator to read."""
    return run_batch(batch).stage(root)


def _serve(lifeline: Any) -> None:
    """Leave Ctrl-C to the coordinator, and end with it even if it is killed outright."""

    def watch() -> None:
        # Nothing is ever sent. Only the coordinator holds the other end, which closes with it.
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
