"""One folder's evidence on whether a snapshot goes on from another, gathered when asked for."""

from functools import cached_property

from warehouse.ingest.reading.sidecars import SettingsBeside
from warehouse.runs import continuation
from warehouse.runs.continuation import Evidence
from warehouse.runs.evidence.agreement import losses_of
from warehouse.runs.evidence.settings import LastingSettings, first_difference
from warehouse.runs.launches.file_launch import FileLaunch
from warehouse.runs.launches.loading import launches_in
from warehouse.runs.record import Record, RunStates, Snapshot
from warehouse.sources.listing import Listing


class FolderEvidence:
    def __init__(self, listing: Listing, record: Record, snapshots: list[Snapshot]) -> None:
        """`record` has the stored runs and the logs as they now are."""
        self._listing, self._record, self._snapshots = listing, record, snapshots

    def contradiction(self, earlier: Snapshot, later: Snapshot) -> str | None:
        if continuation.is_proven(earlier, later):
            return None
        return continuation.contradiction(self._of(earlier), self._of(later), is_in_place=True)

    def _of(self, snapshot: Snapshot) -> Evidence:
        return Evidence(
            snapshot,
            lambda: self._settings_of(snapshot),
            lambda: losses_of(snapshot.state.log) if snapshot.state else {},
            lambda: self._launches_of(snapshot),
            lambda: self._launches,
            self._present,
        )

    def _settings_of(self, snapshot: Snapshot) -> LastingSettings:
        run = self._stored_in.get(snapshot)
        return run.settings if run else self._settings.of(snapshot)

    def _launches_of(self, snapshot: Snapshot) -> list[FileLaunch]:
        """Its run's launches or, if none is known, the last that had begun when it was written."""
        run, logs = self._stored_in.get(snapshot), self._record.logs.files
        if run and (own := continuation.assigned_to(run.run_id, self._launches, logs)):
            return own
        written_at = snapshot.modified_at or 0
        begun = [x for x in self._launches if x.started_at and x.started_at < written_at]
        # Another training may have begun in the folder between this one's start and its resume.
        last = next((x.lasting_settings for x in reversed(begun) if x.trains), {})
        alike = (x for x in begun if not first_difference(x.lasting_settings, last))
        return [x for x in alike if x.begins_from_scratch()][-1:]

    @cached_property
    def _launches(self) -> list[FileLaunch]:
        return launches_in(self._listing.run_dir, self._record.logs.files)

    @cached_property
    def _present(self) -> list[Snapshot]:
        return [snapshot for snapshot in self._snapshots if snapshot.is_present]

    @cached_property
    def _stored_in(self) -> dict[Snapshot, RunStates]:
        return {s: run for run in self._record.states for s in (run.latest, *run.snapshots)}

    @cached_property
    def _settings(self) -> SettingsBeside:
        return SettingsBeside(self._listing)
