"""Looking for stored files that an ingest's sources do not show."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field

from warehouse.runs.identity.registry import Registry
from warehouse.runs.moves.sightings import Sighting, sightings_in
from warehouse.runs.record import load_records
from warehouse.sources import paths
from warehouse.sources.addresses import shown
from warehouse.sources.listing import Coverage, Listing
from warehouse.sources.presence import Presence, PresenceCheck


@dataclass
class MissingFiles:
    """Gathers what is seen to be gone, to give it to the ingest as listings."""

    registry: Registry
    presence_check: PresenceCheck
    #: The folders and archives that are gone, with all that was in them.
    _gone: set[str] = field(default_factory=set)
    #: The run folders that are still there, but have lost a state file.
    _thinned: set[str] = field(default_factory=set)

    def look_for(self, seen: Sighting) -> Presence:
        return self._look(seen.path, seen.run_dir)

    def may_have_trained_on(self, seen: Sighting) -> bool:
        """The Trainer deletes old checkpoints as it saves new ones, which is no move."""
        mount = self.registry.catalog.folders[seen.run_dir].mount
        return self.presence_check.has_a_later_checkpoint(seen.path, mount, seen.trace.step or 0)

    def explain_missing(self, source: str, pattern: str) -> str:
        """Look for what is stored from a source that is missing, and say what can be done."""
        catalog = self.registry.catalog

        def was_named(path: str) -> bool:
            return any(re.fullmatch(pattern, above) for above in _holders(path))

        for run_dir in filter(was_named, catalog.folders):
            self._look(run_dir, run_dir)
        stored = (seen for d in catalog.folders for seen in sightings_in(self.registry, d))
        presences = {seen: self.look_for(seen) for seen in stored if was_named(seen.path)}
        count = len({run.run_id for seen in presences for run in seen.runs if not run.forgotten_at})
        if not count:
            return ""
        stay = "Its 1 stored run stays" if count == 1 else f"Its {count:,} stored runs stay"
        relocate = f"`warehouse relocate {shlex.quote(shown(source))} NEW`"
        if not any(presence.gone for presence in presences.values()):
            return (
                f" {stay} unchanged, since its disk or store could not be reached. "
                f"If it has moved for good, run {relocate}."
            )
        return (
            f" {stay}. If it moved, ingest the new place, where its runs are recognised, or run "
            f"{relocate}. If it was deleted, leave it out of the next ingest; `warehouse forget` "
            "removes runs."
        )

    def listings(self) -> list[Listing]:
        if not self._gone and not self._thinned:
            return []
        folders = self.registry.catalog.folders
        gone = {run_dir for run_dir in folders if not self._gone.isdisjoint(_holders(run_dir))}
        listings = [Listing.empty(run_dir) for run_dir in sorted(gone)]
        thinned = load_records(self.registry.transaction, self._thinned - gone)
        for run_dir, record in thinned.items():
            mount = folders[run_dir].mount
            files = record.state_paths().union(log.path for log in record.logs.present())
            lost = {path for path in files if self.presence_check.look(path, mount).gone}
            listings.append(Listing(run_dir, coverage=Coverage(lost)))
        return listings

    def _look(self, path: str, run_dir: str) -> Presence:
        presence = self.presence_check.look(path, self.registry.catalog.folders[run_dir].mount)
        if presence.gone and paths.is_within(run_dir, presence.gone):
            self._gone.add(presence.gone)
        elif presence.gone:
            self._thinned.add(run_dir)
        return presence


def _holders(path: str) -> Iterable[str]:
    """The path, and each folder and archive that it lies in."""
    return {*paths.lineage(path), *paths.lineage(paths.outside_archive(path))}
