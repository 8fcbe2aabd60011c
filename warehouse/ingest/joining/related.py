"""Which folders must be joined together. A log need not lie in the folder of its run."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property

import numpy as np
import polars as pl

from warehouse.ingest.evidence import TIMED_LOSSES, tokens, tokens_of
from warehouse.ingest.joining.context import Context
from warehouse.ingest.log_files import Ties
from warehouse.sources import paths
from warehouse.store.transaction import Transaction
from warehouse.tables import EVALS, SUMMARIES, TRAIN_LOGS

#: Logs such as `logs/` beside `output/` are always compared with the run folders directly in
#: their own, if there are no more than this. Among more, they must share a token.
_FEW_FOLDERS = 16
#: About how many entries of stored runs are searched at a time.
_ENTRIES_AT_ONCE = 1_000_000


class Relations:
    def __init__(self, transaction: Transaction, changed: Collection[str], context: Context):
        self._transaction, self._catalog = transaction, transaction.catalog
        self._changed, self._context = changed, context
        folders = self._catalog.folders
        self.ties = {d: Ties.load(folder.logs) for d, folder in folders.items() if folder.logs}
        #: For each folder with logs, the other folders that share a token with them.
        self.related = {run_dir: set(own.folders) for run_dir, own in self.ties.items()}
        self._search()

    def groups(self) -> Iterator[list[str]]:
        """Each set of folders that are tied together, and of which one has changed."""
        neighbours: dict[str, set[str]] = defaultdict(set)
        heirs = self._context.heirs
        run_ids = {heirs.get(i, i) for own in self.ties.values() for i in own.run_ids}
        homes = self._catalog.folders_of(run_ids)
        for run_dir, own in self.ties.items():
            of_runs = {homes.get(heirs.get(run_id, run_id), run_dir) for run_id in own.run_ids}
            for other in {run_dir, *of_runs, *self.related[run_dir], *self.folders_in(run_dir)}:
                neighbours[run_dir].add(other)
                neighbours[other].add(run_dir)
        seen: set[str] = set()
        for start in sorted(neighbours.keys() & self._changed):
            group, waiting = set(), {start} - seen
            while waiting:
                group |= waiting
                waiting = {other for run_dir in waiting for other in neighbours[run_dir]} - group
            seen |= group
            if stored := sorted(run_dir for run_dir in group if run_dir in self._catalog.folders):
                yield stored

    def folders_in(self, run_dir: str) -> list[str]:
        """The run folders directly in a folder with logs, unless they are many."""
        inside = self._inside.get(run_dir, [])
        return inside if len(inside) <= _FEW_FOLDERS else []

    @cached_property
    def _inside(self) -> Mapping[str, list[str]]:
        inside = defaultdict(list)
        for run_dir in self._catalog.folders:
            if (above := paths.split(run_dir)[0]) in self.ties and above != run_dir:
                inside[above].append(run_dir)
        return inside

    def _search(self) -> None:
        """Look for new probes in every run, and for the others in the runs that changed."""
        askers: dict[int, set[str]] = defaultdict(set)
        for run_dir, own in self.ties.items():
            for probe in own.probes:
                askers[probe].add(run_dir)
        # Logs that share a token need no state between them. A chain ties them all together.
        for run_dirs in map(sorted, askers.values()):
            for run_dir in run_dirs[1:]:
                self.related[run_dir].add(run_dirs[0])
        if not askers:
            return
        has_new_probes = not all(own.is_searched for own in self.ties.values())
        folders = self._catalog.folders
        in_view = folders if has_new_probes else [d for d in self._changed if d in folders]
        for token, found_in in self._sightings(np.array(list(askers)), in_view):
            for run_dir in askers[token]:
                self.related[run_dir].add(found_in)

    def _sightings(self, probes: np.ndarray, run_dirs: Iterable[str]) -> Iterator[tuple[int, str]]:
        homes: dict[str, str] = {}
        entries = 0
        for run in (run for run_dir in run_dirs for run in self._catalog.runs_in(run_dir)):
            if (telling := self._context.forgotten.get(run.run_id)) is not None:
                shared = np.intersect1d(tokens_of(telling), probes).tolist()
                yield from ((token, run.run_dir) for token in shared)
            homes[run.run_id] = run.run_dir
            entries += run.outline.entries
            if entries >= _ENTRIES_AT_ONCE:
                yield from self._sightings_in(probes, homes)
                homes, entries = {}, 0
        yield from self._sightings_in(probes, homes)

    def _sightings_in(self, probes: np.ndarray, homes: dict[str, str]) -> Iterator[tuple[int, str]]:
        for pairs in self._pairs(homes.keys()) if homes else ():
            found = tokens(pairs["first"].to_numpy(), pairs["second"].to_numpy())
            hits = pairs.with_columns(token=found).filter(np.isin(found, probes))
            for token, run_id in hits.select("token", "run_id").unique().iter_rows():
                yield token, homes[run_id]

    def _pairs(self, run_ids: Collection[str]) -> Iterator[pl.DataFrame]:
        """The stored runs' pairs of values that make tokens, as `first` and `second`."""
        losses = self._transaction.read(TRAIN_LOGS, run_ids).drop_nulls("loss")
        yield losses.select(
            "run_id", first=pl.col("loss").shift().over("run_id"), second="loss"
        ).drop_nulls()
        for table, keys in zip((EVALS, SUMMARIES), TIMED_LOSSES, strict=True):
            rows = self._transaction.read(table, run_ids)
            first, second = (
                rows.filter(log_key=key).select("run_id", "log_index", pl.col("value").alias(name))
                for key, name in zip(keys, ("first", "second"), strict=True)
            )
            yield first.join(second, ["run_id", "log_index"])
