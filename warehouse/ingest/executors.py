"""Where batches run: in this process, in worker processes, or on a Dask cluster."""

import os
import signal
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from warehouse.errors import WarehouseError
from warehouse.ingest.batch import Batch, Outcome, run_batch
from warehouse.version import __version__

_CONNECT_SECONDS = 5
_WORKER_WAIT_SECONDS = 30


class Pending(Protocol):
    def done(self) -> bool: ...

    def result(self) -> Outcome: ...


@dataclass(frozen=True)
class Executor:
    submit: Callable[[Batch], Pending]
    #: How many batches to have under way at once.
    capacity: int


def available_cores() -> int:
    from loky import cpu_count

    return int(cpu_count())


def in_process() -> Executor:
    def submit(batch: Batch) -> Pending:
        future: Future[Outcome] = Future()
        future.set_result(run_batch(batch))
        return future

    return Executor(submit, 1)


@contextmanager
def worker_processes(jobs: int) -> Iterator[Executor]:
    """loky neither forks a process with threads nor runs the caller's script again."""
    from loky import ProcessPoolExecutor

    # The workers already fill the cores.
    one_thread = {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    pool = ProcessPoolExecutor(jobs, initializer=_serve, initargs=(os.getpid(),), env=one_thread)
    try:
        yield Executor(lambda batch: pool.submit(run_batch, batch), 2 * jobs + 1)
    except BrokenExecutor:
        raise WarehouseError(
            "A worker process died, perhaps for want of memory. Nothing was changed. "
            "Try again with --jobs 1."
        ) from None
    finally:
        pool.shutdown(kill_workers=True)


def _serve(coordinator: int) -> None:
    """Leave Ctrl-C to the coordinator, and end with it even if it is killed outright."""

    def watch() -> None:
        while os.getppid() == coordinator:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def dask_cluster(address: str) -> Iterator[Executor]:
    """Dask runs a lost worker's batches again, which is safe since a batch writes nothing."""
    try:
        import distributed
    except ImportError:
        raise WarehouseError(
            "--scheduler needs Dask. Run `pip install 'dask[distributed]'`."
        ) from None

    connect: Callable[..., Any] = distributed.Client
    try:
        client = connect(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WarehouseError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
        except TimeoutError:
            raise WarehouseError(f"The Dask scheduler at {address} has no workers.") from None

        def installed_version() -> str | None:
            import importlib
            import importlib.util

            if importlib.util.find_spec("warehouse"):
                return str(importlib.import_module("warehouse.version").__version__)
            return None

        for worker, version in client.run(installed_version).items():
            if version != __version__:
                raise WarehouseError(
                    f"Install trainer-warehouse {__version__} on the Dask worker {worker}, "
                    f"which has {version or 'none'}."
                )
        try:
            yield Executor(
                lambda batch: client.submit(partial(run_batch, batch), key=uuid.uuid4().hex),
                2 * sum(client.nthreads().values()) + 1,
            )
        except (distributed.KilledWorker, CancelledError) as error:
            raise WarehouseError(
                f"The Dask cluster could not finish ({error}). Nothing was changed."
            ) from None
