"""The runs of a warehouse while one command changes them.

Every change to a run's identity is a method here. The registry keeps names unique, remembers under
which id each run's rows are still stored, and lets labels follow their runs.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from warehouse.runs.identity.labels import Labels, labels_of, refile_labels
from warehouse.runs.identity.names import Names, Naming
from warehouse.runs.record import UNSETTLED, Record, RunStates, load_records
from warehouse.runs.snapshots import precedence
from warehouse.store.catalog import Catalog, FolderSummary, Run, now
from warehouse.store.transaction import Transaction


class StoredUnder(NamedTuple):
    """The ids under which a run's rows lie until they are next written."""

    #: That of its measurements; None if it has none, as after it was forgotten.
    rows: str | None
    #: Those of its settings. Where two have settings from one file name, the first id's stay.
    settings: tuple[str, ...]
    #: Its own id, and that of every run that was merged into it.
    every: tuple[str, ...]


@dataclass
class Folder:
    """A run folder whose record is open for change."""

    #: The record as the ledger has it.
    stored: Record
    #: The record as it will be, but for the states, which are kept by run id.
    files: Record
    states: dict[str, RunStates]
    #: The runs that were removed from it, and whose rows must go too.
    removed: set[str] = field(default_factory=set)

    @property
    def record(self) -> Record:
        return replace(self.files, states=list(self.states.values()))


class Registry:
    """A method that is given a run needs that run's folder to be open."""

    def __init__(self, transaction: Transaction) -> None:
        self.transaction, self.catalog = transaction, transaction.catalog
        #: The catalog as it was when the command began.
        self.before = Catalog(self.catalog.folders.values())
        self.now = now()
        self.folders: dict[str, Folder] = {}
        #: The runs that this command created, and those that it found at a new path.
        self.created: set[str] = set()
        self.moved: set[str] = set()
        #: For each run whose rows must be written again because it has changed, where they lie.
        self.changed: dict[str, StoredUnder] = {}
        self._runs: dict[str, dict[str, Run]] = {}
        self._homes: dict[str, str] = {}
        self._namings: dict[str, Naming] = {}
        self._merged_into: dict[str, str] = {}
        self._with_labels_to_refile: set[str] = set()
        self._passed_labels: list[tuple[str, str, Collection[str]]] = []

    def open(self, run_dirs: Iterable[str]) -> None:
        closed = [run_dir for run_dir in dict.fromkeys(run_dirs) if run_dir not in self.folders]
        records = load_records(self.transaction, closed)
        for run_dir in closed:
            record = records.get(run_dir, Record())
            self.folders[run_dir] = Folder(record, record, {s.run_id: s for s in record.states})
            self.runs_in(run_dir)

    def put(self, run_dir: str, *, revise: bool, **fields: Any) -> None:
        """Bring an open folder's row of the catalog up to date."""
        folder = self.folders[run_dir]
        if (record := folder.record).stamps != folder.stored.stamps:
            fields["signature"] = UNSETTLED
        summary = None if record.is_empty() else record.summary(run_dir)
        self._put(run_dir, summary, revise=revise, **fields)

    def close(self, run_dir: str, *, revise: bool) -> None:
        """Put a folder whose record has been written to the ledger."""
        self.put(run_dir, revise=revise)
        del self.folders[run_dir]

    def runs_in(self, run_dir: str) -> dict[str, Run]:
        """The folder's runs by id, forgotten ones too."""
        if run_dir not in self._runs:
            self._runs[run_dir] = {run.run_id: run for run in self.catalog.runs_in(run_dir)}
            self._homes.update(dict.fromkeys(self._runs[run_dir], run_dir))
        return self._runs[run_dir]

    def __contains__(self, run_id: str) -> bool:
        return run_id in self._homes

    def __getitem__(self, run_id: str) -> Run:
        return self._runs[self._homes[run_id]][run_id]

    def states_of(self, run_id: str) -> RunStates | None:
        return self.folders[self._homes[run_id]].states.get(run_id)

    def present_id(self, run_id: str) -> str:
        """The id of the run that this one is, or has been merged into."""
        while run_id in self._merged_into:
            run_id = self._merged_into[run_id]
        return run_id

    def stored_under(self, run: Run) -> StoredUnder:
        own = (run.run_id,)
        unchanged = StoredUnder(None, (), own) if run.forgotten_at else StoredUnder(*own, own, own)
        return self.changed.get(run.run_id, unchanged)

    def labels(self, runs: Collection[Run]) -> dict[str, Labels]:
        ids = {run.run_id: self.stored_under(run).every for run in runs}
        stored = labels_of(self.transaction, {i for every in ids.values() for i in every})
        return {
            run_id: {name: value for i in every[::-1] for name, value in stored[i].items()}
            for run_id, every in ids.items()
        }

    def unused_id(self, possible: Iterator[str]) -> str:
        return next(i for i in possible if i not in self._ids_before and i not in self.created)

    def admit(
        self,
        run_dir: str,
        summary: FolderSummary | None,
        namings: Mapping[str, Naming],
        merged_into: Mapping[str, str],
        **fields: Any,
    ) -> None:
        """Take in a folder whose states have just been grouped, and whose rows are written.

        `namings` has each run with states that is not forgotten.
        """
        runs = self.runs_in(run_dir)
        for run_id, naming in namings.items():
            if run_id not in runs:
                self.create(run_id, naming)
            elif runs[run_id].forgotten_at:
                self._restore(runs[run_id], naming)
        for run_id, into in merged_into.items():
            ours, theirs = self.stored_under(runs[into]), self.stored_under(runs[run_id])
            self._absorb(runs[run_id], into)
            settings = ours.settings + theirs.settings
            self.changed[into] = StoredUnder(ours.rows, settings, ours.every + theirs.every)
        self._put(run_dir, summary, **fields)

    def create(self, run_id: str, naming: Naming) -> Run:
        self.created.add(run_id)
        self._namings[run_id] = naming
        number, name = self.catalog.new_run_number(), self._names.choose(naming)
        run = Run(run_id, number, name, naming.top_folder, self.now, None, None, naming.run_dir)
        return self._set(run)

    def rename(self, run: Run, naming: Naming) -> Run:
        self._release_name(run)
        return self._change(run, name=self._names.choose(naming), top_folder=naming.top_folder)

    def move(self, run: Run, run_dir: str) -> Run:
        """Put a run into another folder. Its files are the caller's to bring along."""
        del self._runs[run.run_dir][run.run_id]
        if run.name in self._names.taken and not run.forgotten_at:
            self._names.taken[run.name] = run_dir, run.top_folder
        return self._change(run, run_dir=run_dir)

    def merge(self, run: Run, into: Run, *, takes_its_name: bool = False) -> Run:
        """Make one run of two, with the identity of `into`. Two with states must share a folder.

        Of two logs of states the further one stays, unless its rows are gone.
        """
        ours, theirs = self.stored_under(into), self.stored_under(run)
        rows, settings = ours.rows, ours.settings
        if other := self.folders[run.run_dir].states.pop(run.run_id, None):
            own = self.states_of(into.run_id)
            with_rows = [(own, ours.rows), (other, theirs.rows)]
            with_rows = [(s, at) for s, at in with_rows if s and (at or into.forgotten_at)]
            further, rows = max(with_rows, key=lambda pair: _progress(pair[0] or other))
            # A forgotten run keeps no rows, but its logs can be known by them until they are gone.
            rows = rows or theirs.rows
            settings = theirs.settings + (settings if own else ())
            self._set_states(into, _united(own or other, other, further or other))
        self._absorb(run, into.run_id)
        self.changed[into.run_id] = StoredUnder(rows, settings, ours.every + theirs.every)
        if takes_its_name or not into.name:
            self._release_name(into)
            into = into._replace(name=run.name)
            # A new run may have got a longer name only because `into` had the one that it wanted.
            if (naming := self._namings.get(run.run_id)) and not into.forgotten_at:
                into = into._replace(name=self._names.choose(naming))
            elif not into.forgotten_at:
                self._names.reclaim(run.name, into.run_dir, run.top_folder)
        is_first_state = other and not into.state
        top_folder = run.top_folder if is_first_state else into.top_folder or run.top_folder
        return self._change(into, top_folder=top_folder, state=run.state or into.state)

    def remove(self, run: Run) -> None:
        """Drop a run of logs that has no labels, and whose launches now belong to no run."""
        self.folders[run.run_dir].removed.update(self.stored_under(run).every)
        self._drop(run)

    def forget(self, run: Run) -> None:
        """Remove a run's rows. Its files stay known, so that later ingests leave it out."""
        self._release_name(run)
        run = self._change(run, forgotten_at=self.now)
        self._with_labels_to_refile.add(run.run_id)
        if states := self.states_of(run.run_id):
            self._set_states(run, states)

    def restore(self, run: Run, naming: Naming | None = None) -> Run:
        """Bring back a forgotten run, which must then get rows from its logs or from a merge."""
        self.changed[run.run_id] = self.stored_under(run)
        return self._restore(run, naming)

    def pass_labels(self, run_id: str, to_id: str, names: Collection[str]) -> None:
        """Take these labels off one run, which need not be open, and put them on another."""
        self._passed_labels.append((run_id, to_id, names))

    def has_unwritten_changes(self) -> bool:
        return bool(self.folders or self.changed or self._with_labels_to_refile)

    def save_labels(self) -> None:
        """Let the labels follow the runs that were merged, forgotten or restored."""
        passed = [
            (self.present_id(a), self.present_id(b), names) for a, b, names in self._passed_labels
        ]
        ids = self._with_labels_to_refile.union(*(each[:2] for each in passed))
        present = {run_id: self.present_id(run_id) for run_id in sorted(ids)}
        runs = {run.run_id: run for run in self.catalog.runs_with(set(present.values()))}
        if refiled := {old: runs[new] for old, new in present.items() if new in runs}:
            passes = [
                (runs[a], runs[b], names) for a, b, names in passed if a in runs and b in runs
            ]
            refile_labels(self.transaction, refiled, passes)
        self._with_labels_to_refile, self._passed_labels = set(), []

    @cached_property
    def _names(self) -> Names:
        named = (run for run in self.before.runs() if not run.forgotten_at)
        return Names({run.name: (run.run_dir, run.top_folder) for run in named})

    @cached_property
    def _ids_before(self) -> frozenset[str]:
        return self.before.run_ids()

    def _put(self, run_dir: str, summary: FolderSummary | None, **fields: Any) -> None:
        if summary is None:
            self.catalog.drop(run_dir)
        else:
            self.catalog.put(run_dir, self.runs_in(run_dir).values(), summary, **fields)
        self._runs[run_dir] = {run.run_id: run for run in self.catalog.runs_in(run_dir)}

    def _restore(self, run: Run, naming: Naming | None) -> Run:
        """The run gets its old name back, unless another run has taken that since."""
        top_folder = run.top_folder or (naming.top_folder if naming else "")
        name = self._names.reclaim(run.name, run.run_dir, top_folder)
        name = name or (naming and self._names.choose(naming))
        self._with_labels_to_refile.add(run.run_id)
        return self._set(run._replace(name=name or "", top_folder=top_folder, forgotten_at=None))

    def _set(self, run: Run) -> Run:
        self.runs_in(run.run_dir)[run.run_id] = run
        self._homes[run.run_id] = run.run_dir
        return run

    def _change(self, run: Run, **fields: Any) -> Run:
        self.changed[run.run_id] = self.stored_under(run)
        return self._set(run._replace(**fields))

    def _set_states(self, run: Run, states: RunStates) -> None:
        is_forgotten = bool(run.forgotten_at)
        sidecars = {} if is_forgotten else states.sidecars
        self.folders[run.run_dir].states[run.run_id] = replace(
            states, run_id=run.run_id, sidecars=sidecars, is_forgotten=is_forgotten
        )

    def _absorb(self, run: Run, into: str) -> None:
        self._merged_into[run.run_id] = into
        self._with_labels_to_refile.add(run.run_id)
        self._drop(run)

    def _drop(self, run: Run) -> None:
        self._release_name(run)
        self.changed.pop(run.run_id, None)
        del self._runs[self._homes.pop(run.run_id)][run.run_id]

    def _release_name(self, run: Run) -> None:
        if not run.forgotten_at:
            self._names.release(run.name)


def _progress(states: RunStates) -> tuple[int, int, bool]:
    history = states.latest.history
    return history.entries, history.global_step or 0, not states.is_incomplete


def _united(own: RunStates, found: RunStates, further: RunStates) -> RunStates:
    """The files of both, as far as the log of `further` goes. Those of `found` are the newer."""
    history = further.latest.history
    by_path = {snapshot.path: snapshot for snapshot in (*own.snapshots, *found.snapshots)}
    snapshots = (s for s in by_path.values() if s.history.entries <= history.entries)
    return replace(
        further,
        latest=found.latest if found.latest.history == history else further.latest,
        snapshots=sorted(snapshots, key=precedence),
        sidecars=own.sidecars | found.sidecars,
        settings=own.settings | found.settings,
        is_listed=found.is_listed,
        may_have_moved=own.may_have_moved or found.may_have_moved,
    )
