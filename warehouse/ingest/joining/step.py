"""One joining: from the folders that changed to the rows and records that must change with them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache

from warehouse.ingest.evidence import Telling
from warehouse.ingest.joining.context import Context, Joined
from warehouse.ingest.joining.identities import Identities, Registry
from warehouse.ingest.joining.piece import Piece
from warehouse.ingest.joining.related import Relations
from warehouse.ingest.joining.rewriting import JoinedRun, Rewriting
from warehouse.ingest.joining.sorting import Sorter
from warehouse.ingest.joining.stored import state_rows, stored_rows, tellings_of, training_of
from warehouse.ingest.joining.training import Training
from warehouse.ingest.joining.verdicts import verdicts_of, warnings_of, with_verdicts
from warehouse.ingest.joining.writers import pieces_in
from warehouse.ingest.labels import labels_of, refile_labels
from warehouse.ingest.ledger import load_records
from warehouse.ingest.log_files import FolderLogs, LogFile
from warehouse.ingest.names import names_in_use
from warehouse.ingest.record import Record
from warehouse.ingest.rows import record_rows
from warehouse.store.catalog import StoredRun
from warehouse.store.transaction import Rows, Transaction
from warehouse.tables import SAVED_MODELS

#: About how much is joined at a time, in bytes of readouts. A stored entry weighs about this much.
_BYTES_AT_ONCE, _BYTES_AN_ENTRY = 32 * 2**20, 128


def join(transaction: Transaction, changed: Collection[str], context: Context) -> Joined:
    step = _Step(transaction, Relations(transaction, changed, context), context)
    for groups in step.batches():
        step.join(groups)
    if step.label_heirs:
        refile_labels(transaction, step.label_heirs)
    transaction.end_step()
    return step.joined


class _Step:
    def __init__(self, transaction: Transaction, relations: Relations, context: Context) -> None:
        self._transaction, self._catalog = transaction, transaction.catalog
        self._relations, self._context = relations, context
        self._registry = Registry(
            cache(lambda: names_in_use(self._catalog)),
            cache(lambda: set(self._catalog.run_ids())),
            self._catalog.new_run_number,
            lambda run_id: bool(labels_of(transaction, {run_id})[run_id]),
        )
        self.joined = Joined()
        #: For each run whose labels must follow it, the run that takes them.
        self.label_heirs: dict[str, StoredRun] = {}

    def batches(self) -> Iterator[list[list[str]]]:
        """Groups of related folders, as many together as are worth one pass over their rows."""
        batch, weight = [], 0
        for group in list(self._relations.groups()):
            batch.append(group)
            for run_dir in group:
                ties = self._relations.ties.get(run_dir)
                entries = sum(run.outline.entries for run in self._catalog.runs_in(run_dir))
                weight += (ties.readout_bytes if ties else 0) + entries * _BYTES_AN_ENTRY + 2**12
            if weight >= _BYTES_AT_ONCE:
                yield batch
                batch, weight = [], 0
        if batch:
            yield batch

    def join(self, groups: list[list[str]]) -> None:
        run_dirs = [run_dir for group in groups for run_dir in group]
        before = load_records(self._transaction, run_dirs)
        stored = {run.run_id: run for d in run_dirs for run in self._catalog.runs_in(d)}
        rows = stored_rows(self._transaction, stored.keys())
        tellings = {**tellings_of(state_rows(rows)), **self._context.forgotten}

        after: dict[str, Record] = {}
        runs: dict[str, JoinedRun] = {}
        for group in groups:
            records = {run_dir: before[run_dir] for run_dir in group}
            own = {run.run_id: stored[run.run_id] for r in records.values() for run in r.runs}
            identities = Identities(records, own, self._context, self._registry)
            after |= self._join_group(identities, tellings, runs)

        rewriting = Rewriting(rows, runs, after)
        self.joined.grown |= rewriting.grown
        self._store(before, after, stored, runs, rewriting.changed)
        rewriting.apply(self._transaction)

    def _join_group(
        self, identities: Identities, tellings: Mapping[str, Telling], runs: dict[str, JoinedRun]
    ) -> dict[str, Record]:
        """Gives the group's new records, and adds its runs to `runs`."""
        records = identities.records
        with_state = {
            run.run_id: training_of(run, run_dir, tellings.get(run.run_id, {}))
            for run_dir, record in records.items()
            for run in record.runs
            if not run.is_log_only
        }
        states = [run for run, _ in identities.runs.values() if not run.is_log_only]
        without_rows = {run.run_id for run in states if run.is_forgotten or run.is_incomplete}

        def kept_with(piece: Piece) -> Training | None:
            run_ids = identities.earlier_ids([piece]) if without_rows else []
            return next((with_state[i] for i in run_ids if i in without_rows), None)

        trainings = list(with_state.values())
        sorter = Sorter(trainings, self._relations.folders_in, kept_with, identities.must_stay)
        sorter.sort(p for d, record in records.items() for p in pieces_in(d, record.logs.files))
        run_ids = identities.settle(sorter.trainings, sorter.doubts)
        self._note_identities(identities, run_ids)

        by_id = {run_id: training for training, run_id in run_ids.items()}
        logs = (log for record in records.values() for log in record.logs.files)
        # Rows whose log is lost could not be made again, so they are left as they are.
        frozen = {run_id for log in logs if log.is_lost for run_id in log.run_ids()}
        in_folder = defaultdict(list)
        for run_id, (run, stored) in identities.runs.items():
            runs[run_id] = JoinedRun(run, stored, None if run_id in frozen else by_id.get(run_id))
            in_folder[stored.run_dir].append(run)
        after = {d: replace(record, runs=in_folder[d]) for d, record in records.items()}
        verdicts = verdicts_of({t: runs[i].stored for t, i in run_ids.items()}, sorter.doubts)
        return {
            run_dir: self._with_logs(run_dir, after[run_dir], files)
            for run_dir, files in with_verdicts(after, verdicts).items()
        }

    def _note_identities(self, identities: Identities, run_ids: Mapping[Training, str]) -> None:
        for run_id, (_, stored) in identities.runs.items():
            old = identities.before.get(run_id)
            self.joined.earlier[run_id] = old
            if old and old.forgotten_at != stored.forgotten_at:
                self.label_heirs[run_id] = stored
        for run_id, heir in identities.ended.items():
            if heir:
                self.label_heirs[run_id] = identities.runs[heir][1]
        for training, run_id in run_ids.items():
            if training.state_id and training.state_id != run_id:
                self.joined.renamed[run_id] = identities.before[training.state_id]

    def _with_logs(self, run_dir: str, record: Record, files: tuple[LogFile, ...]) -> Record:
        self.joined.warnings += warnings_of(record.logs.files, files)
        has_state = not all(run.is_log_only for run in record.runs)
        probes = FolderLogs(files).probes(has_state=has_state)
        related = self._relations.related.get(run_dir, set()) if probes else set()
        stored = sorted(d for d in related if d in self._catalog.folders and d != run_dir)
        return replace(record, logs=FolderLogs(files, tuple(probes), tuple(stored)))

    def _store(
        self,
        before: Mapping[str, Record],
        after: Mapping[str, Record],
        stored: Mapping[str, StoredRun],
        runs: Mapping[str, JoinedRun],
        changed: Collection[str],
    ) -> None:
        """Put the folders in the catalog, and their records in the ledger."""
        revised = {stored[run_id].run_dir for run_id in changed if run_id in stored}
        revised |= {runs[run_id].stored.run_dir for run_id in changed if run_id in runs}
        rows = Rows()
        for run_dir, record in after.items():
            changes = record_rows(run_dir, before[run_dir], record)
            rows.extend(changes)
            if changes.added[SAVED_MODELS.name] or changes.retired[SAVED_MODELS.name]:
                revised.add(run_dir)
            if record.is_empty():
                self._catalog.drop(run_dir)
            else:
                own = [runs[run.run_id].stored for run in record.runs]
                self._catalog.put(
                    run_dir, own, revise=run_dir in revised, **record.catalog_fields()
                )
        self._transaction.apply(rows)
