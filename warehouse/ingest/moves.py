"""Recognising, at the end of an ingest, the stored runs that it met at a new path.

The catalog narrows the search to runs that begin with the same entry, so an ingest in which
nothing could have moved loads no record.
"""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from warehouse.ingest.labels import labels_of
from warehouse.ingest.ledger import load_records
from warehouse.ingest.result import IngestResult
from warehouse.ingest.vanished import Search
from warehouse.sources import paths
from warehouse.store.catalog import StoredRun
from warehouse.store.transaction import Transaction

if TYPE_CHECKING:
    from warehouse.ingest.matching import Candidate, Pair


@dataclass(frozen=True)
class Moves:
    transaction: Transaction
    result: IngestResult
    #: Each run of a changed folder as it was before this ingest; None for a new one.
    earlier: Mapping[str, StoredRun | None]
    #: The folders that the sources showed, and for each whether they showed all of it.
    listed: Mapping[str, bool]

    def look_for_originals(self, search: Search) -> None:
        """Look whether the runs that those in the sources may be copies of are still in place."""
        folders = self.transaction.catalog.folders
        out_of_view = [run_dir for run_dir in folders if not self.listed.get(run_dir)]
        if not out_of_view:
            return
        originals = self._alike(self._starts(self.listed), out_of_view)
        copies = self._alike(originals.keys(), self.listed.keys() & folders.keys())
        distant = []
        for start, runs in copies.items():
            present = list(filter(_is_in_use, runs))
            places = {run.run_dir for run in present}
            elsewhere = [run for run in originals[start] if places != {run.run_dir}]
            for run in filter(_is_present, self._with_later(elsewhere, present)):
                # A stat costs nothing. A store is asked only when its run's history turns up.
                if not paths.is_local(run.run_dir) or not search.look_for(run).is_clear:
                    distant.append(run)
        arrivals = [run for runs in copies.values() for run in runs if self._has_come_or_grown(run)]
        if not (distant and arrivals):
            return
        from warehouse.ingest.matching import fitting, match

        gone, found = self._candidates(distant, arrivals)
        fits = dict.fromkeys(pair.gone for pair in fitting(gone, found))
        unreached = [old for old in fits if not search.look_for(old.run).is_clear]
        doubles = match(unreached, [new for new in found if new.is_news]).certain
        self._warn(doubles, "That place could not be reached")

    def follow(self, *, restore: bool) -> None:
        """Make one run of each that is gone and the run that continues its history elsewhere."""
        gone, found = self._suspects()
        if not (gone and found):
            return
        from warehouse.ingest.matching import match
        from warehouse.ingest.moving import Move, move_runs

        matches = match(*self._candidates(gone, found))
        for pair in {pair.found: pair for pair in matches.ambiguous}.values():
            self._warn([pair], "Other runs fit as well")
        pairs: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        for pair in self._without_conflicts(matches.certain):
            old, new = pair.gone.run, pair.found.run
            pairs[old.run_dir, new.run_dir][old.run_id] = new.run_id
            self._count(new, stays_forgotten=bool(old.forgotten_at) and not restore)
        if pairs:
            moves = [Move(*run_dirs, ids) for run_dirs, ids in pairs.items()]
            move_runs(self.transaction, moves, restore=restore)

    def _suspects(self) -> tuple[list[StoredRun], list[StoredRun]]:
        """The runs that are gone and those that they might be, as far as the catalog tells."""
        catalog = self.transaction.catalog
        if not catalog.changed:
            return [], []
        gone, found = [], []
        starts = self._starts(catalog.changed)
        for runs in self._alike(starts, catalog.folders).values():
            absent = [run for run in runs if run.outline.presence == "gone"]
            present = list(filter(_is_in_use, runs))
            if not any(map(self._has_just_gone, absent)):
                # Every other pair was compared by an earlier ingest.
                present = list(filter(self._has_come_or_grown, present))
                compared = min(map(self._earlier_entries, present), default=0)
                absent = [run for run in absent if run.outline.entries > compared]
            if absent := self._with_later(absent, present):
                gone += absent
                found += present
        return gone, found

    def _starts(self, run_dirs: Iterable[str]) -> set[str]:
        folders = self.transaction.catalog.folders
        return {start for d in run_dirs if d in folders for start in folders[d].starts.split()}

    def _alike(
        self, starts: Collection[str], run_dirs: Iterable[str]
    ) -> dict[str, list[StoredRun]]:
        """The runs in these folders that begin in one of these ways, by their start."""
        catalog = self.transaction.catalog
        alike = defaultdict(list)
        wanted, folders = set(starts), catalog.folders
        holders = {d for d in run_dirs if not wanted.isdisjoint(folders[d].starts.split())}
        # Standard input is no place that a run could move from or to.
        for run_dir in sorted(holders - {paths.STDIN}):
            for run in catalog.runs_in(run_dir):
                alike[run.outline.start].append(run)
        return {start: runs for start, runs in alike.items() if start in starts}

    def _with_later(self, runs: list[StoredRun], others: list[StoredRun]) -> list[StoredRun]:
        """Those of the runs that were stored before one of the others."""
        if any(map(self._is_new, others)):
            return [run for run in runs if not self._is_new(run)]
        latest = max((other.first_ingested_at for other in others), default="")
        return [run for run in runs if run.first_ingested_at < latest]

    def _is_new(self, run: StoredRun) -> bool:
        return self.earlier.get(run.run_id, run) is None

    def _earlier_entries(self, run: StoredRun) -> int:
        """How long its log was before this ingest; -1 if it had no file, or was forgotten."""
        earlier = self.earlier.get(run.run_id, run)
        return earlier.outline.entries if earlier and _is_in_use(earlier) else -1

    def _has_come_or_grown(self, run: StoredRun) -> bool:
        return _is_in_use(run) and run.outline.entries > self._earlier_entries(run)

    def _has_just_gone(self, run: StoredRun) -> bool:
        earlier = self.earlier.get(run.run_id) or run
        return run.outline.presence == "gone" and earlier.outline.presence != "gone"

    def _candidates(
        self, gone: list[StoredRun], found: list[StoredRun]
    ) -> tuple[list[Candidate], list[Candidate]]:
        from warehouse.ingest.matching import Candidate

        records = load_records(self.transaction, {run.run_dir for run in (*gone, *found)})
        leaders = {run.run_id: run.leader for record in records.values() for run in record.runs}

        def candidate(run: StoredRun, is_news: bool) -> Candidate:
            neighbours = self.transaction.catalog.runs_in(run.run_dir)
            return Candidate(
                run, leaders[run.run_id], is_news, not any(map(_is_present, neighbours))
            )

        return (
            [candidate(run, self._has_just_gone(run)) for run in gone],
            [candidate(run, self._is_new(run)) for run in found],
        )

    def _without_conflicts(self, pairs: list[Pair]) -> list[Pair]:
        """Two runs that were given different values for one label are not taken to be one."""
        labels = labels_of(self.transaction, {run.run.run_id for pair in pairs for run in pair})
        agreeing = []
        for pair in pairs:
            old, new = (labels[run.run.run_id] for run in pair)
            if differing := sorted(name for name in old if new.get(name, old[name]) != old[name]):
                self._warn([pair], f"They differ in the label '{differing[0]}'")
            else:
                agreeing.append(pair)
        return agreeing

    def _warn(self, pairs: list[Pair], reason: str) -> None:
        places = [(pair.gone.run.run_dir, pair.found.run.run_dir) for pair in pairs]
        for old, new in _as_prefixes(places):
            self.result.warnings.append(
                f"{new}: it repeats what is stored from {old}. {reason}, so both are kept. "
                f"If it moved from there, run `warehouse relocate {shlex.join([old, new])}`."
            )

    def _count(self, found: StoredRun, *, stays_forgotten: bool) -> None:
        """Count a run as moved, where it was counted for its new path alone."""
        result = self.result
        if self._is_new(found):
            result.new_runs -= 1
        elif found.run_dir in self.listed:
            earlier = self.earlier.get(found.run_id) or found
            if found.outline.entries > earlier.outline.entries:
                result.grown_runs -= 1
            else:
                result.unchanged_runs = max(result.unchanged_runs - 1, 0)
        if stays_forgotten:
            result.skipped_runs += 1
        else:
            result.moved_runs += 1


def _as_prefixes(places: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """One old and new path that cover all of these, if there are such; else all of them."""
    if not places:
        return []
    for old, new in zip(*map(paths.lineage, places[0]), strict=False):
        if all(paths.is_within(a, old) and paths.rebased(a, old, new) == b for a, b in places):
            return [(old, new)]
    return places


def _is_present(run: StoredRun) -> bool:
    return run.outline.presence == "present"


def _is_in_use(run: StoredRun) -> bool:
    return _is_present(run) and not run.forgotten_at
