"""Cutting the folders that changed into batches, and handing those out while the scan goes on."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import chain, islice
from pathlib import Path

from warehouse.errors import WarehouseError
from warehouse.ingest.options import Options, Progress
from warehouse.ingest.workers import executors
from warehouse.ingest.workers.batch import Batch, Outcome
from warehouse.ingest.workers.rescue import rescue
from warehouse.sources.listing import Listing, Role

#: About how much JSON a batch parses: enough to make a good part, and little enough to share out.
BATCH_BYTES = 16 * 2**20
# Starting worker processes costs about as much as this many batches.
_BATCHES_IN_PROCESS = 3


def run_batches(
    root: Path,
    listings: Iterable[Listing],
    prepare: Callable[[list[Listing]], Batch],
    options: Options,
) -> Generator[Outcome, None, None]:
    batches = _batched(listings)
    if first := list(islice(batches, _BATCHES_IN_PROCESS + 1)):
        with _executor(root, options, len(first)) as executor:
            yield from _run(executor, chain(first, batches), prepare, options.progress)


def _batched(listings: Iterable[Listing]) -> Iterator[list[Listing]]:
    batch: list[Listing] = []
    weight = 0
    for listing in listings:
        states = listing.states()
        sizes = [file.size for path, file in states.items() if listing.is_sure(path)]
        # Earlier checkpoints are compared, not parsed, and cost a fraction of their size.
        weight += max(sizes, default=0) + sum(sizes) // 16 + 2048 * len(states)
        weight += sum(file.size + 2048 for file in listing.files[Role.LOG].values())
        weight += sum(file.size + 512 for file in listing.files[Role.COMPANION].values())
        weight += 2**16 if listing.is_remote() else 2**12
        batch.append(listing)
        if weight >= BATCH_BYTES:
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch


def _executor(
    root: Path, options: Options, batches: int
) -> AbstractContextManager[executors.Executor]:
    if options.scheduler:
        try:
            from warehouse.ingest.workers.cluster import connected
        except ImportError:
            raise WarehouseError(
                "--scheduler needs Dask. Run `pip install 'dask[distributed]'`."
            ) from None
        return connected(options.scheduler)
    if batches > (1 if options.jobs else _BATCHES_IN_PROCESS):
        jobs = options.jobs or executors.available_cores()
        if jobs > 1:
            return executors.worker_processes(jobs, root)
    return nullcontext(executors.IN_PROCESS)


def _run(
    executor: executors.Executor,
    batches: Iterator[list[Listing]],
    prepare: Callable[[list[Listing]], Batch],
    progress: Progress | None,
) -> Iterator[Outcome]:
    """Outcomes in the order of their batches. The scan runs ahead while the workers are busy."""
    waiting: deque[list[Listing]] = deque()
    started: deque[tuple[executors.Pending, Batch]] = deque()
    found = handled = 0

    def start(submit: Callable[[Batch], executors.Pending]) -> None:
        batch = prepare(waiting.popleft())
        started.append((submit(batch), batch))

    def has_room() -> bool:
        busy = sum(not pending.done() for pending, _ in started)
        if executor.helps and not listed and busy >= executor.helps * max(len(waiting) - 1, 1):
            return False  # The last batches would wait behind others while we stood idle.
        return busy < executor.capacity and len(started) < 4 * executor.capacity

    while (listed := next(batches, None)) or waiting or started:
        if listed:
            waiting.append(listed)
            found += _count_files(listed)
        while waiting and has_room():
            start(executor.submit)
        if started[0][0].done() or not (listed or (waiting and executor.helps)):
            pending, batch = started.popleft()
            yield from _outcomes(executor, pending, batch)
            handled += _count_files(batch.listings)
        elif not listed:
            start(executors.run_here)
        if progress:
            progress(handled, found)


def _outcomes(
    executor: executors.Executor, pending: executors.Pending, batch: Batch
) -> list[Outcome]:
    with suppress(*executors.DEATHS):
        return [pending.result()]
    with executor.alone() as run_alone:
        return list(rescue(batch, run_alone))


def _count_files(listings: list[Listing]) -> int:
    return sum(len(listing.to_read()) for listing in listings)
