"""Recognising the stored runs that an ingest met at a new path.

A run has moved if its files are gone, and files that go on from them have turned up elsewhere. That
is tried with states first, and then with logs, for the runs that have nothing else. The catalog
narrows the search to files that begin with the same entry, so an ingest in which nothing could
have moved loads no record.
"""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from warehouse.runs.identity.registry import Registry
from warehouse.runs.identity.relocation import Move, move_runs
from warehouse.runs.moves.candidates import Candidates
from warehouse.runs.moves.missing import MissingFiles
from warehouse.runs.moves.pairing import Pair, Pairing, pair_up, with_a_possible_pair
from warehouse.runs.moves.sightings import Sighting, by_start, starts_in
from warehouse.sources import paths


@dataclass
class Moves:
    registry: Registry
    #: The pairs that were not taken to be one run, and why.
    _doubts: dict[Pair, str] = field(default_factory=dict)

    def look_for_originals(self, listed: Mapping[str, bool], missing: MissingFiles) -> None:
        """Look whether the files that those in the sources may be copies of are still in place.

        `listed` has the folders that the sources showed, and whether they showed all of each.
        """
        registry, folders = self.registry, self.registry.catalog.folders
        out_of_view = [run_dir for run_dir in folders if not listed.get(run_dir)]
        if not out_of_view:
            return
        originals = by_start(registry, starts_in(registry, listed), out_of_view)
        copies = by_start(registry, originals.keys(), listed.keys() & folders.keys())
        lengths = {(start, x.trace.entries) for start, alike in copies.items() for x in alike}

        def is_reached(seen: Sighting) -> bool:
            # A longer log may be that of a fork, whose parent is still training where it was.
            has_an_equal = (seen.trace.start, seen.trace.file_entries) in lengths
            is_in_place = not has_an_equal and missing.may_have_trained_on(seen)
            return is_in_place or missing.look_for(seen).is_clear

        distant = []
        for start, alike in copies.items():
            in_use = [seen for seen in alike if seen.is_in_use]
            places = {seen.run_dir for seen in in_use}
            elsewhere = [seen for seen in originals[start] if places != {seen.run_dir}]
            for seen in (seen for seen in _stored_before(elsewhere, in_use) if seen.is_present):
                # A stat costs nothing. A store is asked only when its run's history turns up.
                if not paths.is_local(seen.run_dir) or not is_reached(seen):
                    distant.append(seen)
        arrivals = [seen for alike in copies.values() for seen in alike if seen.has_come_or_grown]
        if not (distant and arrivals):
            return
        # The records are looked at apart from the registry's, since more is yet to be read.
        candidates = Candidates(Registry(registry.transaction), [*distant, *arrivals])
        gone, found = ([candidates.of(seen) for seen in each] for each in (distant, arrivals))
        possible = with_a_possible_pair(gone, found)
        unreached = [old for old in possible if not is_reached(old.seen)]
        doubles = pair_up(unreached, [x for x in found if x.seen.is_new], candidates.contradiction)
        self._doubts |= dict.fromkeys(doubles.certain, "That place could not be reached")

    def follow(self, *, restore: bool) -> list[str]:
        """Move each run whose files have turned up elsewhere. Gives a sentence for each doubt."""
        for by_logs in (False, True):
            gone, found = self._suspects(by_logs=by_logs)
            if gone and found:
                moves = _moves_of(self._settled(self._pairing(gone, found)))
                move_runs(self.registry, moves, restore=restore)
        return list(self._warnings())

    def _suspects(self, *, by_logs: bool) -> tuple[list[Sighting], list[Sighting]]:
        """The files that are gone and those that they might be, as far as the catalog tells."""
        registry, catalog = self.registry, self.registry.catalog
        gone, found = [], []
        starts = starts_in(registry, catalog.changed)
        has_logs = not by_logs or any(folder.logs for folder in catalog.folders.values())
        for alike in by_start(
            registry, starts, catalog.folders if starts and has_logs else ()
        ).values():
            absent = [seen for seen in alike if seen.has_runs_gone and seen.is_log == by_logs]
            in_use = [seen for seen in alike if seen.is_in_use and seen.is_log == by_logs]
            if not any(seen.has_just_gone for seen in absent):
                # Every other pair was compared by an earlier ingest.
                in_use = [seen for seen in in_use if seen.has_come_or_grown]
                compared = min((seen.earlier_entries for seen in in_use), default=0)
                absent = [seen for seen in absent if seen.trace.entries > compared]
            if absent := _stored_before(absent, in_use):
                gone += absent
                found += in_use
        return gone, found

    def _pairing(self, gone: list[Sighting], found: list[Sighting]) -> Pairing:
        candidates = Candidates(self.registry, [*gone, *found])
        old, new = ([candidates.of(seen) for seen in each] for each in (gone, found))
        return pair_up(old, new, candidates.contradiction)

    def _settled(self, pairing: Pairing) -> list[Pair]:
        """The pairs that are one run. Two that differ in the value of a label are not."""
        for pair, reason in pairing.contradicted.values():
            self._doubts[pair] = f"But {reason}"
        self._doubts |= dict.fromkeys(pairing.ambiguous.values(), "Other runs fit as well")
        runs = [run for pair in pairing.certain for each in pair for run in each.seen.runs]
        labels, agreeing = self.registry.labels(runs), []
        for pair in pairing.certain:
            both = zip(pair.gone.seen.runs, pair.found.seen.runs, strict=False)
            differing = [
                name
                for old, new in both
                for name, value in labels[old.run_id].items()
                if labels[new.run_id].get(name, value) != value
            ]
            if differing:
                self._doubts[pair] = f"They differ in the label '{min(differing)}'"
            else:
                agreeing.append(pair)
        return agreeing

    def _warnings(self) -> Iterable[str]:
        """One for each new place that is still in doubt, or one for all that moved alike."""
        registry = self.registry
        arrived = {registry[run_id].run_dir for run_id in registry.moved if run_id in registry}
        by_reason: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for (gone, found), reason in self._doubts.items():
            has_moved = all(run.run_id in registry.moved for run in gone.seen.runs)
            if not (has_moved or found.seen.run_dir in arrived):
                arrived.add(found.seen.run_dir)
                by_reason[reason].append((gone.seen.run_dir, found.seen.run_dir))
        for reason, places in by_reason.items():
            for old, new in _as_prefixes(places):
                yield (
                    f"{new}: it repeats what is stored from {old}. {reason}, so both are kept. "
                    f"If it moved from there, run `warehouse relocate {shlex.join([old, new])}`."
                )


def _stored_before(sightings: list[Sighting], others: list[Sighting]) -> list[Sighting]:
    """Those of the sightings whose runs were stored before one of the others' was."""
    latest = max((other.stored_at for other in others), default="")
    return [seen for seen in sightings if not seen.is_new and seen.stored_at < latest]


def _moves_of(pairs: list[Pair]) -> list[Move]:
    """A run with several logs moves only if all of them that turned up did so in one folder."""
    sightings = [(pair.gone.seen, pair.found.seen) for pair in pairs]
    new_dirs = defaultdict(set)
    for gone, found in sightings:
        for run in gone.runs:
            new_dirs[run.run_id].add(found.run_dir)
    runs: dict[tuple[str, str], dict[str, str | None]] = defaultdict(dict)
    new_paths: dict[str, str] = {}
    for gone, found in sightings:
        if all(len(new_dirs[run.run_id]) == 1 for run in gone.runs):
            found_id = None if gone.is_log else found.runs[0].run_id
            runs[gone.run_dir, found.run_dir] |= {run.run_id: found_id for run in gone.runs}
            new_paths |= {gone.path: found.path} if gone.is_log else {}
    return [Move(*run_dirs, ids, new_paths.get) for run_dirs, ids in runs.items()]


def _as_prefixes(places: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """One old and new path that cover all of these, if there are such; else all of them."""
    if not places:
        return []
    for old, new in zip(*map(paths.lineage, places[0]), strict=False):
        if all(paths.is_within(a, old) and paths.rebased(a, old, new) == b for a, b in places):
            return [(old, new)]
    return places
