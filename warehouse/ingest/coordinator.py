"""One ingest: scan the sources, hand out the folders that changed, and commit once."""

import json
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from warehouse.errors import WarehouseError
from warehouse.ingest import executors
from warehouse.ingest.archives import StoredArchives, remember_empty_archives
from warehouse.ingest.batch import Batch, Outcome
from warehouse.ingest.changes import signature_of
from warehouse.ingest.containers import restore_containers
from warehouse.ingest.joining import Context, Joined, join_logs
from warehouse.ingest.joining.counting import count_runs
from warehouse.ingest.ledger import dumped_records
from warehouse.ingest.moves import Moves
from warehouse.ingest.ray import unite_ray_checkpoints
from warehouse.ingest.remains import moved_remains
from warehouse.ingest.rescue import rescue
from warehouse.ingest.result import IngestResult, add, load_tally
from warehouse.ingest.rewritten import take_rewritten
from warehouse.ingest.staging import Staging
from warehouse.ingest.vanished import Search
from warehouse.sources.listing import Listing, Role
from warehouse.sources.scan import Scan
from warehouse.sources.spool import Spool
from warehouse.store.manifest import Manifest
from warehouse.store.transaction import Transaction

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
    with_logs: bool = True
    archives: bool = False


class Ingested(NamedTuple):
    #: The manifest as it now stands; None where there was nothing to make a warehouse of.
    manifest: Manifest | None
    result: IngestResult
    #: A sentence for each source that is missing or could not be listed.
    problems: list[str]
    #: The run folders that were seen, changed or not.
    run_dirs: set[str]


def ingest(
    root: Path, manifest: Manifest | None, sources: Sequence[str], options: Options
) -> Ingested:
    transaction = Transaction.begin(root, manifest)
    unite_ray_checkpoints(transaction)
    with closing(Spool()) as spool:
        restore_containers(transaction, sources, spool)
        intake = _Intake(transaction, spool, options)
        scan, result = intake.scan, intake.result
        joined = intake.take(scan.listings(sources))
        run_dirs = set(intake.listed)
        if options.with_logs:
            count_runs(result, transaction.catalog, run_dirs, intake.staging.earlier, joined)

        search = Search(transaction, scan.lookout)
        for source, pattern in scan.missing.items():
            scan.problems[source] += search.explain_missing(source, pattern)
        if manifest:
            moves = Moves(transaction, result, intake.staging.earlier, dict(intake.listed))
            moves.look_for_originals(search)
            intake.take(search.listings())
            moves.follow(restore=options.restore)
    remember_empty_archives(transaction.catalog, scan.archives_read)
    result.unread_archives = scan.count_unread_archives()
    result.unread_job_outputs = scan.count_unread_job_outputs()
    result.rejects.sort()
    problems = list(scan.problems.values())
    # A folder of other JSON files is no reason to make a warehouse.
    if manifest is None and not (result.files or result.rejects or result.log_files):
        return Ingested(None, result, problems, set())
    return Ingested(transaction.publish(), result, problems, run_dirs)


def read_again(transaction: Transaction, sources: Sequence[str], run_dirs: Collection[str]) -> None:
    """Bring only these folders up to date, from those of the sources that can still be read."""
    with closing(Spool()) as spool:
        intake = _Intake(transaction, spool, Options())
        intake.take(found for found in intake.scan.listings(sources) if found.run_dir in run_dirs)


class _Intake:
    """Takes listings into a transaction, and counts what they hold."""

    def __init__(self, transaction: Transaction, spool: Spool, options: Options) -> None:
        self._transaction, self._options = transaction, options
        self._folders = folders = transaction.catalog.folders
        named = (json.loads(folder.named) for folder in folders.values() if folder.named != "[]")
        self.scan = Scan(
            str(transaction.root.resolve()),
            spool,
            list(folders),
            set(chain.from_iterable(named)),
            StoredArchives(transaction.catalog).stamps_in,
            with_logs=options.with_logs,
            opens_archives=options.archives,
            reopens_archives=options.restore,
        )
        self.staging = Staging(transaction, self.scan.lookout.mounts.mount_of)
        self.result = IngestResult()
        #: The folders that were listed, and for each whether all of it was.
        self.listed: dict[str, bool] = {}

    def take(self, listings: Iterable[Listing]) -> Joined:
        """Read those that have changed, and give their logs to the runs that they belong to."""
        options = self._options
        unchanged: Counter[str] = Counter()
        changed: set[str] = set()
        batches = _batched(self._changed(listings, unchanged))
        if first := list(islice(batches, _BATCHES_IN_PROCESS + 1)):
            with _executor(self._transaction.root, options, len(first)) as executor:
                for outcome in _run(executor, chain(first, batches), self._batch, options.progress):
                    take_rewritten(self._transaction, outcome)
                    add(self.result, outcome.result)
                    self.staging.add(outcome)
                    changed.update(folder.run_dir for folder in outcome.folders)
        for tally, folders in unchanged.items():
            add(self.result, load_tally(tally, folders))
        staging = self.staging
        staging.end_step()
        self._follow_remains(changed)
        restore_in = changed if options.restore else ()
        context = Context(staging.heirs, staging.forgotten, restore_in, staging.now)
        joined = join_logs(self._transaction, changed, context)
        self.result.warnings += joined.warnings
        staging.earlier |= {i: run for i, run in joined.earlier.items() if i not in staging.earlier}
        return joined

    def _follow_remains(self, changed: set[str]) -> None:
        if found := moved_remains(self._transaction, changed, self.scan.lookout):
            from warehouse.ingest.moving import Move, move_runs

            moves = [Move(old, new) for old, new in found.items()]
            moved = move_runs(self._transaction, moves, join=False)
            self.result.moved_runs += sum(not run.forgotten_at for run in moved)
            changed |= found.keys()

    def _changed(self, listings: Iterable[Listing], unchanged: Counter[str]) -> Iterator[Listing]:
        """The listings that must be read. The tallies of the others are counted in `unchanged`."""
        mounts = self.scan.lookout.mounts
        for listing in listings:
            stored = self._folders.get(listing.run_dir)
            if not listing.shows_anything() and (not stored or mounts.is_unmounted(stored.mount)):
                continue
            self.listed[listing.run_dir] = listing.run_dir in listing.coverage.paths
            if stored and stored.signature == signature_of(listing) and not self._options.restore:
                unchanged[stored.tally] += 1
            else:
                yield listing

    def _batch(self, listings: list[Listing]) -> Batch:
        for listing in listings:
            if self._options.scheduler:  # The workers of a cluster need not see a tar.
                listing.replace_files(self.scan.spool.copy_of)
            listing.load_spooled()
        records = dumped_records(self._transaction, (listing.run_dir for listing in listings))
        return Batch(listings, records, self._taken_ids, self._options.restore)

    @cached_property
    def _taken_ids(self) -> frozenset[str]:
        return self._transaction.catalog.run_ids()


def _batched(listings: Iterable[Listing]) -> Iterator[list[Listing]]:
    batch: list[Listing] = []
    weight = 0
    for listing in listings:
        states = listing.states()
        sizes = [file.size for path, file in states.items() if listing.is_sure(path)]
        # Earlier checkpoints are compared, not parsed, and cost a fraction of their size.
        weight += max(sizes, default=0) + sum(sizes) // 16 + 2048 * len(states)
        weight += sum(file.size + 2048 for file in listing.files[Role.LOG].values())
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
