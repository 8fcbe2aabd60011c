"""One ingest: scan the sources, hand out the folders that changed, and commit once."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from warehouse.errors import WarehouseError
from warehouse.ingest import executors
from warehouse.ingest.batch import Batch, Outcome, is_remote
from warehouse.ingest.result import IngestResult, add, load_tally
from warehouse.ingest.staging import Staging
from warehouse.sources.folder import Folder
from warehouse.sources.scan import Scan
from warehouse.sources.spool import Spool
from warehouse.store.ledger import LedgerIndex
from warehouse.store.manifest import Manifest

#: About how much JSON a batch parses: enough to make a good part, and little enough to share out.
BATCH_BYTES = 16 * 2**20
# Starting worker processes costs about as much as this many batches.
_BATCHES_IN_PROCESS = 3

#: Told how many files have been handled, and how many have been found so far.
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Options:
    jobs: int | None = None
    scheduler: str | None = None
    restore: bool = False
    progress: Progress | None = None
    #: Called when the scan has ended with only a little to read, and so a commit is near.
    on_small_change: Callable[[], object] | None = None


def ingest(
    root: Path, manifest: Manifest | None, sources: Sequence[str], options: Options
) -> tuple[Manifest | None, IngestResult, list[str]]:
    """Gives the manifest as it now stands, what was found, and the sources that failed."""
    ledger = LedgerIndex.read(root, manifest)
    result = IngestResult()
    staging = Staging(root, manifest)
    unchanged: Counter[str] = Counter()

    def changed(folders: Iterable[Folder]) -> Iterator[Folder]:
        for folder in folders:
            stored = ledger.signatures.get(folder.run_dir)
            if stored and stored == folder.signature() and not options.restore:
                unchanged[ledger.tallies[folder.run_dir]] += 1
            elif stored is not None or folder.states or folder.failures:
                folder.is_retry = stored is not None and stored == folder.retry_signature()
                yield folder

    with ExitStack() as stack:
        spool = stack.enter_context(closing(Spool()))
        signatures = dict.fromkeys(ledger.signatures, "") if options.restore else ledger.signatures
        scan = Scan(str(root.resolve()), spool, signatures, ledger.named)
        batches = _batched(changed(scan.folders(sources)))
        first = list(islice(batches, _BATCHES_IN_PROCESS + 1))
        if options.on_small_change and 0 < len(first) <= _BATCHES_IN_PROCESS:
            options.on_small_change()
        executor = stack.enter_context(_executor(root, options, len(first)))
        for outcome in _run(executor, chain(first, batches), ledger, options):
            add(result, outcome.result)
            staging.add(outcome)
    for tally, folders in unchanged.items():
        add(result, load_tally(tally, folders))
    result.rejects.sort()
    # A folder of other JSON files is no reason to make a warehouse.
    if manifest is None and not (result.files or result.rejects):
        return None, result, scan.problems
    return staging.publish(), result, scan.problems


def _batched(folders: Iterable[Folder]) -> Iterator[list[Folder]]:
    batch: list[Folder] = []
    weight = 0
    for folder in folders:
        sizes = [file.size for path, file in folder.states.items() if path not in folder.unsure]
        # Earlier checkpoints are compared, not parsed, and cost a fraction of their size.
        weight += max(sizes, default=0) + sum(sizes) // 16 + 2048 * len(folder.states)
        weight += 2**16 if is_remote(folder) else 2**12
        batch.append(folder)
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
            from warehouse.ingest.cluster import connected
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
    batches: Iterator[list[Folder]],
    ledger: LedgerIndex,
    options: Options,
) -> Iterator[Outcome]:
    """Outcomes in the order of their batches. The scan runs ahead while the workers are busy."""
    waiting: deque[list[Folder]] = deque()
    started: deque[tuple[executors.Pending, int]] = deque()
    found = handled = 0

    def start(submit: Callable[[Batch], executors.Pending]) -> None:
        folders = waiting.popleft()
        for folder in folders:
            folder.load_spooled()
        records = ledger.records(folder.run_dir for folder in folders)
        started.append((submit(Batch(folders, records, options.restore)), _count_files(folders)))

    def has_room() -> bool:
        busy = sum(not pending.done() for pending, _ in started)
        if executor.helps and not listed and busy >= executor.helps * len(waiting):
            return False  # The last batches would wait behind others while we stood idle.
        return busy < executor.capacity and len(started) < 4 * executor.capacity

    while (listed := next(batches, None)) or waiting or started:
        if listed:
            waiting.append(listed)
            found += _count_files(listed)
        while waiting and has_room():
            start(executor.submit)
        if started[0][0].done() or not (listed or (waiting and executor.helps)):
            pending, files = started.popleft()
            yield pending.result()
            handled += files
        elif not listed:
            start(executors.run_here)
        if options.progress:
            options.progress(handled, found)


def _count_files(folders: list[Folder]) -> int:
    return sum(len(folder.states) for folder in folders)
