"""Giving each launch to the run that it belongs to, once the folders that changed have been read.

The outcome follows from the stored states and logs, so the order in which they came changes
nothing. Only the runs' identities are carried over from earlier ingests.
"""

from collections import deque
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from warehouse.runs.changes import Changes
from warehouse.runs.evidence.agreement import LossSeries
from warehouse.runs.identity.drafts import DraftIdentities
from warehouse.runs.identity.registry import Registry
from warehouse.runs.known_logins import KnownLogins
from warehouse.runs.launches import assignments
from warehouse.runs.launches.draft import Draft, OutputDirs
from warehouse.runs.launches.file_launch import FileLaunch
from warehouse.runs.launches.loading import launches_in
from warehouse.runs.launches.sorting import Sorter
from warehouse.runs.log_file import FolderLogs, LogFile
from warehouse.runs.related import RelatedFolders
from warehouse.runs.stored_rows import Frames, stored_losses, stored_output_dirs, stored_rows
from warehouse.store.catalog import Run

#: About how much is assigned at a time, in bytes of parsed logs; and what a stored entry and a
#: folder weigh in those bytes.
_BYTES_AT_ONCE, _BYTES_AN_ENTRY, _BYTES_A_FOLDER = 32 * 2**20, 128, 2**12


@dataclass
class Assigned:
    """Some folders whose launches have their runs, and what is needed to write those runs' rows."""

    #: The rows that the runs have so far.
    stored: Frames
    run_dirs: list[str] = field(default_factory=list)
    #: By run id. A run that has none keeps the rows that it has.
    drafts: dict[str, Draft] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


class _Scope(NamedTuple):
    """What is sorted together: a group of related folders, or only some runs in it."""

    group: list[str]
    run_dirs: list[str]
    run_ids: set[str] | None = None


def assign_launches(registry: Registry, changes: Changes) -> Iterator[Assigned]:
    """Assign anew the launches that the changed folders concern, a batch of folders at a time."""
    assigner = _Assigner(registry, changes)
    waiting = deque(map(assigner.scope_of, list(assigner.related.groups())))
    while waiting:
        batch, weight = [], 0
        while waiting and weight < _BYTES_AT_ONCE:
            batch.append(waiting.popleft())
            weight += sum(map(assigner.weight_of, batch[-1].run_dirs))
        assigned, too_narrow = assigner.assign(batch)
        waiting += (_Scope(scope.group, scope.group) for scope in too_narrow)
        yield assigned


class _Assigner:
    def __init__(self, registry: Registry, changes: Changes) -> None:
        self._registry, self._catalog, self._changes = registry, registry.catalog, changes
        self._run_dirs = {*changes.run_dirs, *registry.catalog.changed}
        self._logins = KnownLogins(registry.transaction)
        self._with_outdated_paths = self._folders_with_outdated_paths()
        self._run_dirs |= self._with_outdated_paths
        self._forgotten = {registry.present_id(i): x for i, x in changes.forgotten_losses.items()}
        self.related = RelatedFolders(registry, self._run_dirs, self._forgotten, self._logins)

    def _folders_with_outdated_paths(self) -> set[str]:
        """Those of the runs that have a pseudonym for a login that has since become known."""
        links = filter(None, map(self._catalog.logs_in, self._catalog.folders))
        if not any(own.has_pseudonyms for own in links):
            return set()
        return set(self._catalog.folders_of(self._logins.outdated_runs()).values())

    def scope_of(self, group: list[str]) -> _Scope:
        """While a sweep trains, its files only grow. Then only the runs that grew are sorted.

        That is safe where no launch in the group waits for more evidence, and if each launch stays
        with its run. Otherwise the whole group is sorted.
        """
        links = {d: self.related.links[d] for d in group if d in self.related.links}
        grown = [self._changes.only_grown.get(d) for d in group if d in self._run_dirs]
        is_open = any(own.has_open_questions or not own.is_searched for own in links.values())
        has_a_new_folder = any(d not in self._registry.before.folders for d in group)
        is_open |= not self._with_outdated_paths.isdisjoint(group)
        if None in grown or is_open or has_a_new_folder or self._registry.moved:
            return _Scope(group, group)
        run_ids = {run_id for own in grown for run_id in own or ()}
        of_logs = [(d, set(log.run_ids)) for d, own in links.items() for log in own.traces]
        logs = [(run_dir, ids) for run_dir, ids in of_logs if not ids.isdisjoint(run_ids)]
        # A log that holds other runs too would bring those in, and a run needs a log to be tried.
        if set().union(*(ids for _, ids in logs)) != run_ids:
            return _Scope(group, group)
        homes = (
            d for d in group if not run_ids.isdisjoint(self._catalog.folders[d].run_ids.split())
        )
        with_logs = (d for run_dir, _ in logs for d in (run_dir, *self.related.outputs_of(run_dir)))
        return _Scope(group, sorted({*homes, *with_logs}), run_ids)

    def weight_of(self, run_dir: str) -> int:
        links = self.related.links.get(run_dir)
        entries = sum(run.state.entries for run in self._catalog.runs_in(run_dir) if run.state)
        return (links.parsed_bytes if links else 0) + entries * _BYTES_AN_ENTRY + _BYTES_A_FOLDER

    def assign(self, batch: list[_Scope]) -> tuple[Assigned, list[_Scope]]:
        """Also gives the scopes of grown runs in which some launch did not stay with its run."""
        registry = self._registry
        registry.open(run_dir for scope in batch for run_dir in scope.run_dirs)
        runs = [run for scope in batch for run in self._runs_in(scope)]
        ids = {run_id for run in runs for run_id in registry.stored_under(run).every}
        assigned, too_narrow = Assigned(stored_rows(registry.transaction, ids)), []
        losses = stored_losses(registry, runs, assigned.stored) | self._forgotten
        output_dirs = stored_output_dirs(registry, runs, assigned.stored, self._logins)
        for scope in batch:
            identities = DraftIdentities(registry, self._changes.restore_in, assigned.warnings)
            logs = {run_dir: self._logs_in(run_dir, scope) for run_dir in scope.run_dirs}
            sorter = self._sorted(scope, logs, losses, output_dirs, identities)
            if scope.run_ids is not None and not _is_as_before(sorter, identities, scope.run_ids):
                too_narrow.append(scope)
            else:
                self._record_assignments(scope, logs, sorter, identities, assigned)
        return assigned, too_narrow

    def _runs_in(self, scope: _Scope) -> list[Run]:
        runs = (run for d in scope.run_dirs for run in self._registry.runs_in(d).values())
        return [run for run in runs if scope.run_ids is None or run.run_id in scope.run_ids]

    def _logs_in(self, run_dir: str, scope: _Scope) -> dict[int, LogFile]:
        logs = dict(enumerate(self._registry.folders[run_dir].files.logs.files))
        if scope.run_ids is None:
            return logs
        jobs = {log.job for log in logs.values() if not scope.run_ids.isdisjoint(log.run_ids())}
        return {number: log for number, log in logs.items() if log.job in jobs}

    def _sorted(
        self,
        scope: _Scope,
        logs: assignments.NumberedLogs,
        losses: Mapping[str, LossSeries],
        output_dirs: Mapping[str, OutputDirs],
        identities: DraftIdentities,
    ) -> Sorter:
        registry = self._registry
        drafts = {
            run.run_id: Draft(
                run.run_dir,
                states,
                losses.get(run.run_id, {}),
                output_dirs=output_dirs.get(run.run_id, OutputDirs()),
            )
            for run in self._runs_in(scope)
            if (states := registry.states_of(run.run_id))
        }
        without_rows = {
            run_id: draft
            for run_id, draft in drafts.items()
            if draft.states and (draft.states.is_forgotten or draft.states.is_incomplete)
        }

        def stays_with(launch: FileLaunch) -> Draft | None:
            run_ids = identities.earlier_ids([launch]) if without_rows else []
            return next(filter(None, map(without_rows.get, run_ids)), None)

        folders_in, must_stay = self.related.folders_in, identities.must_stay_a_run
        sorter = Sorter(list(drafts.values()), folders_in, stays_with, must_stay)
        stored = {run_dir: registry.folders[run_dir].files.logs.files for run_dir in logs}
        files = {d: list(map(self._logins.restored_log, own)) for d, own in stored.items()}
        loaded = (x for d, own in logs.items() for x in launches_in(d, files[d], own.keys()))
        launches = list(map(self._with_its_output_folder, loaded))
        _note_former_output_dirs(drafts, launches, identities)
        sorter.sort(launches)
        return sorter

    def _with_its_output_folder(self, launch: FileLaunch) -> FileLaunch:
        if not (launch.run_key and launch.is_the_trainers and launch.trains):
            return launch
        folder = self.related.output_folders.only_fitting(launch.run_dir, launch.output_dir)
        return replace(launch, output_folder=folder) if folder else launch

    def _record_assignments(
        self,
        scope: _Scope,
        before: assignments.NumberedLogs,
        sorter: Sorter,
        identities: DraftIdentities,
        assigned: Assigned,
    ) -> None:
        """Make runs of the drafts, and put the assignments into the folders' records."""
        runs = identities.runs_of(sorter.drafts, sorter.ambiguous)
        by_position = assignments.assignments_of(runs, sorter, identities.brought)
        after = assignments.with_assignments(before, by_position)
        superseded = assignments.superseded(after)
        tracked = assignments.tracked_runs_by_output_folder(runs)
        for run_dir, own in after.items():
            folder = self._registry.folders[run_dir]
            files = tuple(
                log
                for number, log in (dict(enumerate(folder.files.logs.files)) | own).items()
                if (run_dir, number) not in superseded
                and not (folder.states and assignments.is_only_a_sidecar(log))
            )
            assigned.warnings += assignments.new_doubts(folder.files.logs.files, files)
            known = folder.files.logs.tracked_runs.items() if scope.run_ids is not None else ()
            others = {i: ended_at for i, ended_at in known if i not in (scope.run_ids or ())}
            logs = self._searched(
                run_dir, FolderLogs(files, tracked_runs=others | tracked[run_dir])
            )
            folder.files = replace(folder.files, logs=logs)
            assigned.run_dirs.append(run_dir)
        # Rows whose log is lost could not be made again, so they are left as they are.
        lost = (log for own in after.values() for log in own.values() if log.is_lost)
        frozen: Collection[str] = {
            self._registry.present_id(i) for log in lost for i in log.run_ids()
        }
        assigned.drafts |= {run.run_id: d for d, run in runs.items() if run.run_id not in frozen}

    def _searched(self, run_dir: str, logs: FolderLogs) -> FolderLogs:
        """The logs, with the outcome of the search for their fingerprints."""
        sought = logs.fingerprints()
        sharing = self.related.sharing.get(run_dir, set()) if sought else set()
        related = sorted(d for d in sharing if d in self._catalog.folders and d != run_dir)
        searched = () if run_dir in self.related.crowded_out else sought
        return replace(logs, searched=tuple(searched), related=tuple(related))


def _note_former_output_dirs(
    drafts: Mapping[str, Draft], launches: list[FileLaunch], identities: DraftIdentities
) -> None:
    """A run's settings keep only the last `output_dir`. One that has moved may have had others."""
    moved = {
        i: draft for i, draft in drafts.items() if draft.states and draft.states.may_have_moved
    }
    for launch in launches if moved else ():
        if output_dir := launch.text_setting("output_dir"):
            for run_id in moved.keys() & identities.earlier_ids([launch]):
                moved[run_id].output_dirs.every.add(output_dir)


def _is_as_before(sorter: Sorter, identities: DraftIdentities, run_ids: set[str]) -> bool:
    """Each draft is one of these runs, with launches that were all that run's and all are sure."""
    if sorter.ambiguous or len(sorter.drafts) != len(run_ids):
        return False
    for draft in sorter.drafts:
        earlier = {tuple(identities.earlier_ids([launch])) for launch in draft.all_launches()}
        earlier |= {(draft.states.run_id,)} if draft.states else set()
        if len(earlier) != 1 or len(earlier.pop()) != 1:
            return False
    return True
