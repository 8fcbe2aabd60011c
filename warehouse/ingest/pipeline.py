"""One ingest. Data goes one way: find files, read them, assign them to runs, write rows, commit."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from warehouse.ingest.archives import StoredArchives, remember_stamps
from warehouse.ingest.counts import Tally, count_runs, count_scores
from warehouse.ingest.options import Options
from warehouse.ingest.reading.changes import signature_of
from warehouse.ingest.reading.saved_models import no_record_warning
from warehouse.ingest.result import IngestResult
from warehouse.ingest.workers.batch import Batch
from warehouse.ingest.workers.scheduling import run_batches
from warehouse.layout import PASSED_OVER
from warehouse.results.upkeep import update_results
from warehouse.runs.changes import Changes
from warehouse.runs.identity.registry import Registry
from warehouse.runs.moves.detection import Moves
from warehouse.runs.moves.missing import MissingFiles
from warehouse.runs.record import dumped_records
from warehouse.sources.listing import Listing
from warehouse.sources.passed_over import PassedOver
from warehouse.sources.scan import Scan
from warehouse.sources.spool import Spool
from warehouse.store.commit import replace_file
from warehouse.store.manifest import Manifest
from warehouse.store.transaction import Transaction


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
    registry = Registry(Transaction.begin(root, manifest))
    moves = Moves(registry)
    with closing(Spool()) as spool:
        reader = _Reader(registry, spool, options)
        scan, result = reader.scan, reader.result
        reader.read(scan.listings(sources))
        run_dirs = set(reader.listed)

        # A run that has moved is found in the sources, but its old place may lie outside them.
        missing = MissingFiles(registry, scan.presence_check)
        for source, pattern in scan.missing.items():
            scan.problems[source] += missing.explain_missing(source, pattern)
        if manifest:
            moves.look_for_originals(reader.listed, missing)
            reader.read(missing.listings())
            result.warnings += moves.follow(restore=options.restore)

    written = assign_and_write(registry, reader.changes)
    remember_stamps(registry.catalog, scan.archives_read)

    count_runs(result, registry, run_dirs, written.with_more_rows, with_logs=options.with_logs)
    untrue = set(map(no_record_warning, written.tracked_folders))
    warnings = dict.fromkeys(result.warnings + written.warnings)
    result.warnings = [warning for warning in warnings if warning not in untrue]
    result.unread_archives = scan.count_unread_archives()
    result.unread_job_outputs = scan.count_unread_job_outputs()
    result.rejects.sort()
    problems = list(scan.problems.values())
    # A folder of other JSON files is no reason to make a warehouse.
    if manifest is None and not (result.usable_files or result.rejects):
        return Ingested(None, result, problems, set())
    manifest = registry.transaction.publish()
    if digests := scan.passed_over.dump():
        replace_file(root, PASSED_OVER, digests)
    count_scores(result, root, manifest)
    return Ingested(manifest, result, problems, run_dirs)


class Written(NamedTuple):
    #: The runs to which logs added numbers or times.
    with_more_rows: set[str]
    warnings: list[str]
    #: The folders that a tracker's runs saved into.
    tracked_folders: set[str]


def assign_and_write(registry: Registry, changes: Changes) -> Written:
    """Write the rows of every run that changed, and attach the results anew.

    Every command that changes runs ends with this.
    """
    written = _write_runs(registry, changes)
    return written._replace(warnings=written.warnings + update_results(registry))


def _write_runs(registry: Registry, changes: Changes) -> Written:
    """Assign the launches that the changes concern, and write the rows that follow from that."""
    catalog, warnings = registry.catalog, []
    has_logs = any(folder.logs for folder in catalog.folders.values())
    concerns_logs = has_logs and bool(changes.run_dirs or catalog.changed)
    if not (concerns_logs or registry.has_unwritten_changes()):
        return Written(set(), [], set())
    # These modules load polars, which an ingest that finds no change can do without.
    from warehouse.ingest.rows.writer import RowWriter
    from warehouse.runs.assign import assign_launches

    writer, tracked_folders = RowWriter(registry), set()
    for assigned in assign_launches(registry, changes) if concerns_logs else ():
        writer.write(assigned)
        warnings += assigned.warnings
        tracked_folders |= {d.home for d in assigned.drafts.values() if d.home != d.run_dir}
    writer.finish()
    return Written(writer.with_more_rows, warnings, tracked_folders)


def read_again(transaction: Transaction, sources: Sequence[str], run_dirs: Collection[str]) -> None:
    """Bring only these folders up to date, from those of the sources that can still be read."""
    registry = Registry(transaction)
    with closing(Spool()) as spool:
        reader = _Reader(registry, spool, Options())
        reader.read(found for found in reader.scan.listings(sources) if found.run_dir in run_dirs)
    assign_and_write(registry, Changes(reader.changes.run_dirs))


def _passed_over(root: Path) -> PassedOver:
    with suppress(OSError):
        return PassedOver((root / PASSED_OVER).read_bytes())
    return PassedOver()


class _Reader:
    """Reads the folders that changed into the registry, and counts the files of all."""

    def __init__(self, registry: Registry, spool: Spool, options: Options) -> None:
        self._registry, self._transaction, self._options = registry, registry.transaction, options
        self._folders = folders = registry.catalog.folders
        named = (json.loads(folder.named) for folder in folders.values() if folder.named != "[]")
        self.scan = Scan(
            str(self._transaction.root.resolve()),
            spool,
            list(folders),
            set(chain.from_iterable(named)),
            StoredArchives(registry.catalog).stamps_in,
            with_logs=options.with_logs,
            opens_archives=options.archives,
            reopens_archives=options.restore,
            passed_over=PassedOver() if options.restore else _passed_over(self._transaction.root),
        )
        self.result, self.changes = IngestResult(), Changes()
        self.changes.restore_in = self.changes.run_dirs if options.restore else ()
        #: The folders that were listed, and for each whether all of it was.
        self.listed: dict[str, bool] = {}

    def read(self, listings: Iterable[Listing]) -> None:
        unchanged: Counter[str] = Counter()
        changed = self._changed(listings, unchanged)
        with closing(
            run_batches(self._transaction.root, changed, self._batch, self._options)
        ) as outcomes:
            if first := next(outcomes, None):
                # This module loads polars, which an ingest that finds no change can do without.
                from warehouse.ingest.intake import take_in

                mount_of = self.scan.presence_check.mounts.mount_of
                take_in(
                    chain([first], outcomes), self._registry, mount_of, self.changes, self.result
                )
        for tally, folders in unchanged.items():
            Tally.load(tally).add_to(self.result, folders)

    def _changed(self, listings: Iterable[Listing], unchanged: Counter[str]) -> Iterator[Listing]:
        """The listings that must be read. The tallies of the others are counted in `unchanged`."""
        mounts = self.scan.presence_check.mounts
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
