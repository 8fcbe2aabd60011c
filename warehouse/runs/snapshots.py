"""A file is not a run: sorting a folder's snapshots, stored and new, into runs.

A snapshot that no other goes on from is the latest of a run. Every other belongs to the run, or the
forks, whose log begins with its own, unless the evidence shows another training.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from warehouse.formats.state import STOCK_NAME
from warehouse.runs.continuation import is_proven
from warehouse.runs.history import History, possible_ids
from warehouse.runs.record import RunStates, Snapshot

#: What shows that the second snapshot is not the first one's training gone on, if anything does.
Contradiction = Callable[[Snapshot, Snapshot], str | None]


class Grouping(NamedTuple):
    runs: list[RunStates]
    #: For each stored run that proved to be an earlier snapshot of another, the other's id.
    merged_into: dict[str, str]
    #: A sentence for each snapshot that begins like a run, and has just been kept apart from it.
    warnings: list[str]


def group(
    run_dir: str,
    stored: Sequence[RunStates],
    snapshots: list[Snapshot],
    taken_ids: Container[str],
    contradiction: Contradiction = lambda *_: None,
) -> Grouping:
    """The runs that `snapshots` make up. One that continues a stored run has its id."""
    if not stored and len(snapshots) == 1 and snapshots[0].state:
        # The commonest case, a new folder with one state, has nothing to compare.
        [only] = snapshots
        return Grouping([RunStates(_new_id(run_dir, only, (), taken_ids), only, [only])], {}, [])
    # Longest first, so a snapshot meets every possible successor before its own turn.
    ordered = sorted(snapshots, key=precedence)
    sorter = _Sorter(stored, contradiction)
    for snapshot in ordered:
        sorter.place(snapshot)
    homes = sorter.homes
    for old in stored:
        # The snapshot that tied an empty log to its run may since have been overwritten.
        for snapshot in old.snapshots:
            homes[snapshot] = homes[snapshot] or homes[old.latest]

    runs: dict[Snapshot, RunStates] = {}
    for old in sorted(stored, key=lambda run: (run.is_forgotten, precedence(run.latest))):
        # Of two forks, the one that went on in the same file keeps the id.
        forks = sorted(homes[old.latest], key=lambda latest: latest.path != old.latest.path)
        if latest := next((latest for latest in forks if latest not in runs), None):
            runs[latest] = replace(old, latest=latest)
    own_ids = {run.run_id for run in stored}
    for latest in sorted(sorter.earliest, key=_plainest_path):
        if latest not in runs:
            own_ids.add(run_id := _new_id(run_dir, latest, own_ids, taken_ids))
            runs[latest] = RunStates(run_id, latest)

    by_path: dict[Snapshot, dict[str, Snapshot]] = defaultdict(dict)
    for snapshot in ordered:
        for latest in homes[snapshot]:
            listed = by_path[latest].get(snapshot.path)
            if listed is None or (snapshot.is_present and not listed.is_present):
                by_path[latest].pop(snapshot.path, None)  # Keeps them in order, furthest first.
                by_path[latest][snapshot.path] = snapshot
    kept = {run.run_id for run in runs.values()}
    return Grouping(
        [
            replace(run, snapshots=[*by_path[at].values()], is_kept_apart=at in sorter.kept_apart)
            for at, run in runs.items()
        ],
        {old.run_id: runs[homes[old.latest][0]].run_id for old in stored if old.run_id not in kept},
        [text for at, text in sorter.kept_apart.items() if text and not runs[at].is_kept_apart],
    )


@dataclass
class _Sorter:
    """Takes snapshots longest first. A run is known here by its latest snapshot."""

    stored: Sequence[RunStates]
    contradiction: Contradiction
    #: For each snapshot, the runs that it belongs to.
    homes: dict[Snapshot, list[Snapshot]] = field(default_factory=dict)
    #: For each run, the earliest snapshot that it has so far.
    earliest: dict[Snapshot, Snapshot] = field(default_factory=dict)
    #: For each run whose whole log another run begins with, a sentence on why they are two.
    kept_apart: dict[Snapshot, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # With this index, a folder of many unrelated runs costs no more per run.
        self._by_start: dict[bytes, list[Snapshot]] = defaultdict(list)
        self._stored_in: dict[Snapshot, list[RunStates]] = defaultdict(list)
        for run in self.stored:
            for snapshot in {run.latest, *run.snapshots}:
                self._stored_in[snapshot].append(run)

    def place(self, snapshot: Snapshot) -> None:
        history, homes = snapshot.history, self.homes
        reasons = {latest: self._against(snapshot, latest) for latest in self._going_on(history)}
        own = [latest for latest, reason in reasons.items() if reason is None]
        if not own and not history.entries:
            # An empty log can follow from a snapshot whose run went on with more max_steps.
            later = (other for other in homes if history.leads_to(other.history))
            own = next((homes[other] for other in later if homes[other]), [])
        is_stored_latest = any(run.latest is snapshot for run in self._stored_in.get(snapshot, ()))
        if not own and (snapshot.state or is_stored_latest):
            own = [snapshot]
            self._by_start[history.start].append(snapshot)
            for latest, reason in list(reasons.items())[:1]:
                self.kept_apart[snapshot] = _explained(latest, snapshot, reason or "")
        homes[snapshot] = own
        self.earliest.update(dict.fromkeys(own, snapshot))

    def _going_on(self, history: History) -> list[Snapshot]:
        runs: Iterable[Snapshot] = (
            self._by_start[history.start] if history.entries else self.earliest
        )
        return [latest for latest in runs if history.leads_to(latest.history)]

    def _against(self, snapshot: Snapshot, latest: Snapshot) -> str | None:
        """Why the snapshot is not of this run. What an earlier ingest decided stands."""
        successor = self.earliest[latest]
        ours, theirs = self._stored_in.get(snapshot, []), self._stored_in.get(successor, [])
        if any(run in theirs for run in ours):
            return None
        for run in (run for run in ours if run.latest is not snapshot):
            if run.latest.history.leads_to(latest.history):
                return None if latest in self.homes.get(run.latest, [latest]) else ""
        is_kept_apart = any(run.is_kept_apart for run in ours)
        if is_kept_apart and len(self.homes[successor]) > 1:
            # A snapshot that several runs share cannot tell which of them this one was kept from.
            successor, theirs = latest, self._stored_in.get(latest, [])
        if theirs and is_kept_apart and not is_proven(snapshot, successor):
            return ""
        return self.contradiction(snapshot, successor)


def _explained(later: Snapshot, earlier: Snapshot, reason: str) -> str:
    if not reason:
        return ""
    return f"{later.path}: it begins like {earlier.path}, but {reason}, so they are two runs."


def precedence(snapshot: Snapshot) -> tuple[object, ...]:
    """Among equals the path decides, so the order of arrival never changes who leads."""
    history = snapshot.history
    return (
        -history.entries,
        -(history.global_step or 0),
        _plainest_path(snapshot),
        not snapshot.state,
    )


def _plainest_path(snapshot: Snapshot) -> tuple[bool, bool, str]:
    return snapshot.checkpoint_dir is not None, snapshot.name != STOCK_NAME, snapshot.path


def _new_id(
    run_dir: str, latest: Snapshot, own_ids: Container[str], taken_ids: Container[str]
) -> str:
    # A run that moved away took along the id that its history would get here.
    possible = possible_ids(run_dir, latest.history)
    return next(run_id for run_id in possible if run_id not in own_ids and run_id not in taken_ids)
