"""Writing the rows of the runs that logs add to, or that were moved, merged or forgotten.

All of a run's rows are made as they should be, and only the tables in which they differ from the
stored ones are written. A run's rows of one table are replaced together, and so stay in one part.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import polars as pl

from warehouse.ingest.rows.clock import clock_rows
from warehouse.ingest.rows.files import record_rows
from warehouse.ingest.rows.merge import added_rows
from warehouse.ingest.rows.params import with_settings_of_logs
from warehouse.ingest.rows.runs import identity_columns, row_of_logs, with_summaries
from warehouse.runs.assign import Assigned
from warehouse.runs.identity.registry import Registry, StoredUnder
from warehouse.runs.launches.draft import Draft
from warehouse.runs.stored_rows import VALUE_TABLES, WRITTEN_TABLES, Frames, state_rows, stored_rows
from warehouse.store.catalog import Run
from warehouse.store.frames import as_text, count_each, frame_of, stacked
from warehouse.store.schema import STORED_TABLES
from warehouse.store.transaction import Rows
from warehouse.tables import LOG_NOTES, LOG_TIMES, PARAMS, RUNS, SAVED_MODELS, SUMMARIES

#: About how many entries of runs without logs are written at a time.
_ENTRIES_AT_ONCE = 1_000_000
_GROWING_TABLES = {table.name for table in (*VALUE_TABLES, LOG_TIMES)}


class RowWriter:
    def __init__(self, registry: Registry) -> None:
        self._registry, self._transaction = registry, registry.transaction
        self._written: set[str] = set()
        #: The runs that have more numbers or times than they had.
        self.with_more_rows: set[str] = set()

    def write(self, assigned: Assigned) -> None:
        """Write the rows of some folders whose launches have their runs."""
        registry = self._registry
        runs = [registry[run_id] for run_id in assigned.drafts]
        self._written |= assigned.drafts.keys()
        differences = self._differences(runs, assigned.drafts, assigned.stored)
        changed = {run_id for run_ids, _ in differences.values() for run_id in run_ids}
        revised = {run.run_dir for run in runs if run.run_id in changed}
        self._replace(differences, self._close_folders(assigned.run_dirs, revised))

    def finish(self) -> None:
        """Write all else that the registry has changed, and end the transaction's step."""
        registry = self._registry
        runs = [registry[run_id] for run_id in registry.changed if run_id not in self._written]
        revised = {run.run_dir for run in runs}
        self._transaction.apply(self._close_folders(list(registry.folders), revised))
        only_placed_anew = {run.run_id for run in runs if self._keeps_its_rows(run)}
        for some in _batches(run for run in runs if run.run_id not in only_placed_anew):
            ids = {run_id for run in some for run_id in registry.stored_under(run).every}
            self._replace(self._differences(some, {}, stored_rows(self._transaction, ids)))
        if some := [run for run in runs if run.run_id in only_placed_anew]:
            stored = stored_rows(self._transaction, only_placed_anew, [RUNS])
            self._replace(self._differences(some, {}, stored))
        registry.save_labels()
        self._transaction.end_step()

    def _keeps_its_rows(self, run: Run) -> bool:
        own = (run.run_id,)
        return not run.forgotten_at and self._registry.stored_under(run) == (*own, own, own)

    def _close_folders(self, run_dirs: Iterable[str], revised: set[str]) -> Rows:
        """Put the folders into the catalog, and give the rows that follow from their records."""
        rows = Rows()
        for run_dir in run_dirs:
            folder = self._registry.folders[run_dir]
            changes = record_rows(run_dir, folder.stored, folder.record)
            rows.extend(changes)
            for table in WRITTEN_TABLES if folder.removed else ():
                self._transaction.retire(table, folder.removed)
            has_other_models = (
                changes.added[SAVED_MODELS.name] or changes.retired[SAVED_MODELS.name]
            )
            is_revised = run_dir in revised or bool(has_other_models or folder.removed)
            self._registry.close(run_dir, revise=is_revised)
        return rows

    def _differences(
        self, runs: Sequence[Run], drafts: Mapping[str, Draft], stored: Frames
    ) -> dict[str, tuple[set[str], pl.DataFrame]]:
        """For each table, the ids whose stored rows are out of date, and their new rows."""
        under = {run.run_id: self._registry.stored_under(run) for run in runs}
        ids = [run_id for each in under.values() for run_id in each.every]
        live = {run.run_id: run for run in runs if not run.forgotten_at}
        rows = _under_present_ids(stored, {run_id: under[run_id] for run_id in live})
        if drafts:
            rows = self._with_logs(rows, {run_id: drafts[run_id] for run_id in live})
        run_rows = rows[RUNS.name].iter_rows(named=True)
        named = (row | identity_columns(live[row["run_id"]]) for row in run_rows)
        rows[RUNS.name] = frame_of(RUNS, [tuple(row.values()) for row in named])
        differences = {}
        for name, new in rows.items():
            old = stored[name].filter(pl.col("run_id").is_in(ids))
            differences[name] = _differing(old, new)
            if drafts and name in _GROWING_TABLES:
                self.with_more_rows |= set(count_each(new["run_id"]) - count_each(old["run_id"]))
        return differences

    def _with_logs(self, stored: Frames, drafts: Mapping[str, Draft]) -> Frames:
        """The rows that the drafts' states gave, with those that their launches give."""
        has_state = pl.col("run_id").is_in([i for i, draft in drafts.items() if draft.states])
        of_states = {name: rows.filter(has_state) for name, rows in stored.items()}
        states = state_rows(of_states)
        added = added_rows(drafts, states)
        rows = {name: _in_order(stacked(states[name], own)) for name, own in added.items()}
        rows |= clock_rows(drafts) | {LOG_NOTES.name: of_states[LOG_NOTES.name]}
        folders = {
            draft.run_dir: self._registry.folders[draft.run_dir] for draft in drafts.values()
        }
        records = {run_dir: folder.record for run_dir, folder in folders.items()}
        rows[PARAMS.name] = with_settings_of_logs(stored[PARAMS.name], drafts, records)

        ends_a_run = pl.col("run_id").ne_missing(pl.col("run_id").shift(-1))
        lasts = (rows[name].select("run_id", "log_index").filter(ends_a_run) for name in added)
        of_runs = pl.concat(map(as_text, lasts)).group_by("run_id")
        entries = dict(of_runs.agg(pl.max("log_index") + 1).iter_rows())
        of_logs = (
            row_of_logs(draft, entries.get(run_id, 0)) | {"run_id": run_id}
            for run_id, draft in drafts.items()
            if not draft.states
        )
        new_runs = frame_of(RUNS, [list(map(row.get, RUNS.columns)) for row in of_logs])
        runs = pl.concat([of_states[RUNS.name], new_runs])
        return rows | {RUNS.name: with_summaries(runs, as_text(rows[SUMMARIES.name]))}

    def _replace(
        self, differences: Mapping[str, tuple[set[str], pl.DataFrame]], others: Rows | None = None
    ) -> None:
        """The runs must be in the catalog by now."""
        for name, (run_ids, _) in differences.items():
            self._transaction.retire(STORED_TABLES[name], run_ids)
        frames = {name: rows for name, (_, rows) in differences.items()}
        self._transaction.apply(others or Rows(), frames)


def _in_order(rows: pl.DataFrame) -> pl.DataFrame:
    """Each run's rows together, by `log_index`. They mostly are so, and a sort would copy them."""
    goes_on = rows["run_id"].eq_missing(rows["run_id"].shift())
    lie_together = rows["run_id"].filter(~goes_on).is_unique().all()
    if lie_together and not (goes_on & (rows["log_index"].diff() < 0)).any():
        return rows
    return rows.sort("run_id", "log_index", maintain_order=True)


def _batches(runs: Iterable[Run]) -> Iterator[list[Run]]:
    batch, entries = [], 0
    for run in runs:
        batch.append(run)
        entries += run.state.entries if run.state else 0
        if entries >= _ENTRIES_AT_ONCE:
            yield batch
            batch, entries = [], 0
    if batch:
        yield batch


def _under_present_ids(stored: Frames, runs: Mapping[str, StoredUnder]) -> Frames:
    """The stored rows that these runs keep, each under its run's id."""
    new_ids = {under.rows: run_id for run_id, under in runs.items() if under.rows}
    rows = {name: _renamed(frame, new_ids) for name, frame in stored.items() if name != PARAMS.name}
    if PARAMS.name in stored:
        owners = {at: run_id for run_id, under in runs.items() for at in under.settings}
        ranks = {at: rank for rank, at in enumerate(owners)}
        rank = pl.col("run_id").replace_strict(ranks, default=None, return_dtype=pl.Int64)
        ranked = _renamed(stored[PARAMS.name].with_columns(rank=rank), owners)
        is_first = pl.col("rank") == pl.col("rank").min().over("run_id", "source")
        rows[PARAMS.name] = ranked.filter(is_first).drop("rank")
    return rows


def _renamed(rows: pl.DataFrame, new_ids: Mapping[str, str]) -> pl.DataFrame:
    kept = rows.filter(pl.col("run_id").is_in(list(new_ids)))
    changes = {old: new for old, new in new_ids.items() if old != new}
    return kept.with_columns(pl.col("run_id").replace(changes)) if changes else kept


def _differing(old: pl.DataFrame, new: pl.DataFrame) -> tuple[set[str], pl.DataFrame]:
    """The ids of the runs whose rows differ, and their new rows."""
    if old.is_empty():
        return set(count_each(new["run_id"])), new
    new = as_text(new)
    run_ids = {run_id for run_id, _ in _digests(old).items() ^ _digests(new).items()}
    return run_ids, new.filter(pl.col("run_id").is_in(run_ids))


def _digests(rows: pl.DataFrame) -> dict[str, tuple[int, int]]:
    """For each run, the number of its rows and a digest of them that ignores their order."""
    # The low bits of each hash are dropped, so that their sum cannot overflow.
    hashed = rows.select("run_id").with_columns(digest=rows.hash_rows() // 2**24)
    sums = hashed.group_by("run_id").agg(pl.len(), pl.col("digest").sum())
    return {run_id: (count, digest) for run_id, count, digest in sums.iter_rows()}
