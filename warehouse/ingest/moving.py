"""Moving stored runs to other folders, where a run that is stored again becomes one with them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import polars as pl

from warehouse.ingest.changes import UNSETTLED
from warehouse.ingest.grouping import precedence
from warehouse.ingest.joining import Context, join_logs
from warehouse.ingest.labels import refile_labels
from warehouse.ingest.ledger import load_records
from warehouse.ingest.names import Names, names_in_use
from warehouse.ingest.record import Record, Run, with_snapshots
from warehouse.ingest.result import with_more_skipped
from warehouse.ingest.rows import outline_of, record_rows
from warehouse.ingest.staging import identity_columns
from warehouse.sources import paths
from warehouse.store.catalog import StoredRun
from warehouse.store.transaction import Rows, Transaction
from warehouse.tables import CLOCK_TABLES, LOG_TABLES, PARAMS, RUNS


class Move(NamedTuple):
    old_dir: str
    new_dir: str
    #: The runs that move, each with the run at `new_dir` that it is. With None the whole folder
    #: moves, and its runs are matched by their histories.
    pairs: Mapping[str, str] | None = None
    #: The files stay where they are, and only count towards another run folder.
    keeps_paths: bool = False


class _Origin(NamedTuple):
    """Which stored runs a run was made of."""

    #: Their ids. Where two have settings from one source, the first's are kept.
    ids: tuple[str, ...]
    #: The one whose log it has.
    log_from: str


def move_runs(
    transaction: Transaction, moves: Sequence[Move], *, restore: bool = False, join: bool = True
) -> list[StoredRun]:
    """Carry out the moves as one step, and give the runs that moved as they now are.

    Without `join`, the caller must join the logs of the folders anew.
    """
    catalog = transaction.catalog
    run_dirs = list(dict.fromkeys(d for move in moves for d in (move.old_dir, move.new_dir)))
    before = dict.fromkeys(run_dirs, Record()) | load_records(transaction, run_dirs)
    stored = {run.run_id: run for run_dir in run_dirs for run in catalog.runs_in(run_dir)}
    plan = _Plan(dict(before), restore)
    # Every run leaves before any arrives, since one move may end where another starts.
    for move, leaving in [(move, plan.leave(move)) for move in moves]:
        plan.arrive(move, leaving)

    rows, moved = Rows(), []
    names = names_in_use(catalog)
    for run_dir, record in plan.records.items():
        rows.extend(record_rows(run_dir, before[run_dir], record))
        runs = []
        for run in record.runs:
            old = stored[run.run_id]
            outline = outline_of(run, record, run_dir).following(old.outline)
            new = old._replace(run_dir=run_dir, outline=outline)
            if old.forgotten_at and not run.is_forgotten:
                new = _restored(new, stored[plan.origins[run.run_id].log_from], names)
            runs.append(new)
        moved += [run for run in runs if run.run_id in plan.origins]
        _put_folder(transaction, run_dir, before[run_dir], record, runs)
    transaction.apply(rows)
    _move_rows(transaction, {run: plan.origins[run.run_id] for run in moved})
    heirs = {run_id: run for run in moved for run_id in plan.origins[run.run_id].ids}
    refile_labels(transaction, heirs)
    transaction.end_step()
    if join:
        new_ids = {run_id: heir.run_id for run_id, heir in heirs.items()}
        join_logs(transaction, set(run_dirs), Context(new_ids))
    return moved


@dataclass
class _Plan:
    """The records as the moves so far have left them."""

    records: dict[str, Record]
    restore: bool
    #: Of each run that has moved, by id.
    origins: dict[str, _Origin] = field(default_factory=dict)

    def leave(self, move: Move) -> Record:
        """Take out what moves, and give it with its new paths."""
        leaving, left = self.records[move.old_dir], Record()
        if move.pairs is not None:
            logs, other_logs = leaving.logs.parted(move.pairs.keys())
            staying = [run for run in leaving.runs if run.run_id not in move.pairs]
            left = replace(leaving, runs=staying, logs=other_logs)
            leaving = Record([run for run in leaving.runs if run.run_id in move.pairs], logs=logs)
        self.records[move.old_dir] = left
        return leaving if move.keeps_paths else _rebased(leaving, move.old_dir, move.new_dir)

    def arrive(self, move: Move, arriving: Record) -> None:
        resident = self.records[move.new_dir]
        if not resident.is_empty() and not move.keeps_paths:
            # What was seen at the new path counts for more than what was seen at the old one.
            unseen = with_snapshots(arriving.runs, lambda s: replace(s, is_present=False))
            arriving = Record(unseen, logs=arriving.logs.as_gone())
        unmatched = {run.run_id: run for run in resident.runs}
        arrived = []
        for run in sorted(arriving.runs, key=lambda run: precedence(run.leader)):
            self.origins[run.run_id] = self._origin(run)
            other_id = move.pairs[run.run_id] if move.pairs else _same_history(run, unmatched)
            arrived.append(self._unite(run, unmatched.pop(other_id)) if other_id else run)
        runs = [*unmatched.values(), *arrived]
        # A file that is further than its run's rows was left out. Without a stamp it is read again.
        left_out = (_files(resident.runs) | _files(arriving.runs)) - _files(runs)
        stamps = {**arriving.stamps, **resident.stamps}
        self.records[move.new_dir] = Record(
            runs,
            {path: stamp for path, stamp in stamps.items() if path not in left_out},
            {**arriving.rejects, **resident.rejects},
            arriving.named | resident.named,
            resident.logs.with_more(arriving.logs),
            {**arriving.models, **resident.models},
        )

    def _origin(self, run: Run) -> _Origin:
        return self.origins.get(run.run_id, _Origin((run.run_id,), run.run_id))

    def _unite(self, moved: Run, found: Run) -> Run:
        """One run, with the identity of the one that moved and the log of the further."""
        # Rows are removed for a forgotten run's sake only if its files could bring them back.
        can_be_restored = bool(_files([found]))
        is_forgotten = moved.is_forgotten and (
            found.is_forgotten or (can_be_restored and not self.restore)
        )
        with_log = (run for run in (moved, found) if is_forgotten or not run.is_forgotten)
        further = max(with_log, key=_progress)
        self.origins[moved.run_id] = _Origin(
            self._origin(found).ids + self._origin(moved).ids, self._origin(further).log_from
        )
        self.origins.pop(found.run_id, None)

        history = further.leader.history
        by_path = {snapshot.path: snapshot for snapshot in (*moved.snapshots, *found.snapshots)}
        snapshots = (s for s in by_path.values() if s.history.entries <= history.entries)
        return Run(
            moved.run_id,
            found.leader if found.leader.history == history else further.leader,
            sorted(snapshots, key=precedence),
            {} if is_forgotten else moved.sidecars | found.sidecars,
            is_forgotten,
            further.is_incomplete,
            moved.is_log_only,
        )


def _restored(run: StoredRun, found: StoredRun, names: Names) -> StoredRun:
    """A forgotten run that comes back. What it no longer has, it takes from its new self."""
    name = names.reclaim(run.name, run.run_dir) or found.name
    return run._replace(name=name, top_folder=run.top_folder or found.top_folder, forgotten_at=None)


def _files(runs: Sequence[Run]) -> set[str]:
    return {snapshot.path for run in runs for snapshot in run.snapshots if snapshot.is_present}


def _progress(run: Run) -> tuple[int, int, bool]:
    history = run.leader.history
    return history.entries, history.global_step or 0, not run.is_incomplete


def _same_history(run: Run, others: Mapping[str, Run]) -> str | None:
    """The id of the run that this one leads to, or follows from. Of forks, the likeliest."""
    own = run.leader
    related = [
        (other.leader.history != own.history, other.leader.path != own.path, run_id)
        for run_id, other in others.items()
        if other.is_log_only == run.is_log_only
        if own.history.leads_to(other.leader.history) or other.leader.history.leads_to(own.history)
    ]
    return min(related)[-1] if related else None


def _rebased(record: Record, old_dir: str, new_dir: str) -> Record:
    def at(path: str) -> str:
        return paths.rebased(path, old_dir, new_dir)

    runs = with_snapshots(record.runs, lambda snapshot: replace(snapshot, path=at(snapshot.path)))
    return Record(
        [
            replace(run, sidecars={k: s._replace(path=at(s.path)) for k, s in run.sidecars.items()})
            for run in runs
        ],
        {at(path): stamp for path, stamp in record.stamps.items()},
        {at(path): why for path, why in record.rejects.items()},
        frozenset(map(at, record.named)),
        record.logs.at(at),
        {at(path): model for path, model in record.models.items()},
    )


def _put_folder(
    transaction: Transaction, run_dir: str, before: Record, after: Record, runs: list[StoredRun]
) -> None:
    catalog = transaction.catalog
    if after.is_empty():
        catalog.drop(run_dir)
        return
    old = catalog.folders.get(run_dir)
    signature, tally = UNSETTLED, ""
    if old and old.signature != UNSETTLED and after.stamps == before.stamps:
        signature = old.signature
        tally = with_more_skipped(old.tally, _skipped(after) - _skipped(before))
    fields = after.catalog_fields()
    catalog.put(run_dir, runs, revise=True, signature=signature, tally=tally, **fields)


def _skipped(record: Record) -> int:
    return sum(run.is_forgotten and bool(_files([run])) for run in record.without_logs().runs)


def _move_rows(transaction: Transaction, origins: Mapping[StoredRun, _Origin]) -> None:
    """Leave each run one row of `runs`, one log and one set of settings, under its own id."""
    every_id = {run_id for origin in origins.values() for run_id in origin.ids}
    kept = {run: origin for run, origin in origins.items() if not run.forgotten_at}
    by_log = {origin.log_from: run for run, origin in kept.items()}

    run_rows = [
        tuple((row | identity_columns(by_log[row["run_id"]])).values())
        for row in transaction.read(RUNS, by_log.keys()).iter_rows(named=True)
    ]
    transaction.retire(RUNS, every_id)
    transaction.apply(Rows({RUNS.name: run_rows}))

    new_ids = {source: run.run_id for source, run in by_log.items() if source != run.run_id}
    for table in (*LOG_TABLES, *CLOCK_TABLES):
        transaction.retire(table, every_id - (by_log.keys() - new_ids.keys()))
        log = transaction.read(table, new_ids.keys())
        transaction.add(table, log.with_columns(pl.col("run_id").replace(new_ids)))

    alone = {run.run_id for run, origin in kept.items() if len(origin.ids) == 1}
    heirs = {i: run.run_id for run, origin in kept.items() for i in origin.ids if i not in alone}
    transaction.retire(PARAMS, every_id - alone)
    transaction.add(PARAMS, _united_params(transaction.read(PARAMS, heirs.keys()), heirs))


def _united_params(params: pl.DataFrame, heirs: Mapping[str, str]) -> pl.DataFrame:
    """The settings under their heirs' ids. Of each source, those of the id that comes first."""
    ranks = {run_id: rank for rank, run_id in enumerate(heirs)}
    rank = pl.col("run_id").replace_strict(ranks, return_dtype=pl.Int64)
    return (
        params.with_columns(pl.col("run_id").replace(heirs), rank=rank)
        .filter(pl.col("rank") == pl.col("rank").min().over("run_id", "source"))
        .drop("rank")
    )
