"""Moving runs, with their files, to other folders. A run that is stored there too becomes one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from warehouse.runs.identity.registry import Registry
from warehouse.runs.record import Record, RunStates, with_snapshots
from warehouse.runs.snapshots import precedence
from warehouse.sources import paths
from warehouse.store.catalog import Run


class Move(NamedTuple):
    old_dir: str
    new_dir: str
    #: The ids of the runs that move, each with that of the run with states at `new_dir` that it
    #: is, if that is known. With None in place of them all, the whole folder moves.
    runs: Mapping[str, str | None] | None = None
    #: The new path of a file that does not lie in the new folder as it lay in the old.
    new_path: Callable[[str], str | None] = lambda _: None


def move_runs(registry: Registry, moves: Sequence[Move], *, restore: bool = False) -> None:
    """With `restore`, a forgotten run comes back if it has files at its new place."""
    run_dirs = [run_dir for move in moves for run_dir in (move.old_dir, move.new_dir)]
    registry.open(run_dirs)
    # Every run leaves before any arrives, since one move may end where another starts.
    for move, runs, files in [(move, *_leave(registry, move)) for move in moves]:
        _arrive(registry, move, runs, files, restore=restore)
    for run_dir in dict.fromkeys(run_dirs):
        registry.put(run_dir, revise=True)


def _leave(registry: Registry, move: Move) -> tuple[list[Run], Record]:
    """Take the files that move out of their folder. Gives the runs, and the files' new paths."""
    folder, runs = registry.folders[move.old_dir], registry.runs_in(move.old_dir)
    if move.runs is None:
        leaving, folder.files, folder.states = folder.record, Record(), {}
        return list(runs.values()), _at_new_paths(leaving, move)
    ids = list(move.runs)
    # One log can hold several runs. Those that have nothing but logs go where those logs go.
    while True:
        logs, other_logs = folder.files.logs.parted(ids)
        held = {i for log in logs.files for i in log.run_ids() if i in runs}
        if not (more := held.difference(ids, folder.states)):
            break
        ids += sorted(more)
    states = [folder.states.pop(run_id) for run_id in ids if run_id in folder.states]
    folder.files = replace(folder.files, logs=other_logs)
    return [runs[run_id] for run_id in ids], _at_new_paths(Record(states, logs=logs), move)


def _arrive(
    registry: Registry, move: Move, runs: list[Run], arriving: Record, *, restore: bool
) -> None:
    folder = registry.folders[move.new_dir]
    resident, unmatched = folder.record, dict(folder.states)
    stays_in_place = any(path == move.new_path(path) for path in arriving.state_paths())
    if not resident.is_empty() and not stays_in_place:
        # What was seen at the new path counts for more than what was seen at the old one.
        unseen = with_snapshots(arriving.states, lambda s: replace(s, is_present=False))
        arriving = Record(unseen, logs=arriving.logs.as_gone())
    registry.moved.update(registry.move(run, move.new_dir).run_id for run in runs)
    for states in sorted(arriving.states, key=lambda states: precedence(states.latest)):
        folder.states[states.run_id] = replace(states, may_have_moved=True)
        found_id = (move.runs or {}).get(states.run_id) or _same_history(states, unmatched)
        if found_id:
            moved, found = registry[states.run_id], registry[found_id]
            # Rows are removed for a forgotten run's sake only if its files could bring them back.
            has_files = bool(unmatched.pop(found_id).present_paths())
            if moved.forgotten_at and not found.forgotten_at and (restore or not has_files):
                moved = registry.restore(moved)
            registry.merge(found, into=moved)

    # A file that is further than its run's rows was left out. Without a stamp it is read again.
    left_out = _paths_of([*resident.states, *arriving.states]) - _paths_of(
        [*folder.states.values()]
    )
    stamps = {**arriving.stamps, **resident.stamps}
    folder.files = Record(
        (),
        {path: stamp for path, stamp in stamps.items() if path not in left_out},
        {**arriving.rejects, **resident.rejects},
        arriving.named | resident.named,
        resident.logs.with_more(arriving.logs),
        {**arriving.models, **resident.models},
    )


def _paths_of(runs: Sequence[RunStates]) -> set[str]:
    return {path for run in runs for path in run.present_paths()}


def _same_history(run: RunStates, others: Mapping[str, RunStates]) -> str | None:
    """The id of the run that this one leads to, or follows from. Of forks, the likeliest."""
    own = run.latest
    related = [
        (other.latest.history != own.history, other.latest.path != own.path, run_id)
        for run_id, other in others.items()
        if own.history.leads_to(other.latest.history) or other.latest.history.leads_to(own.history)
    ]
    return min(related)[-1] if related else None


def _at_new_paths(record: Record, move: Move) -> Record:
    def at(path: str) -> str:
        return move.new_path(path) or paths.rebased(path, move.old_dir, move.new_dir)

    runs = with_snapshots(record.states, lambda snapshot: replace(snapshot, path=at(snapshot.path)))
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
