"""Writing into each log's record where its launches belong."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from warehouse.parse.parsed_log import ParsedLog
from warehouse.runs.launches.draft import Draft
from warehouse.runs.launches.file_launch import Position
from warehouse.runs.launches.sorting import Sorter
from warehouse.runs.log_file import Assignment, BroughtLabels, LogFile
from warehouse.store.catalog import Run

#: The logs of some folders, by run folder and then by their number in it.
NumberedLogs = Mapping[str, Mapping[int, LogFile]]


def assignments_of(
    runs: Mapping[Draft, Run], sorter: Sorter, brought: Mapping[Position, BroughtLabels]
) -> dict[Position, Assignment]:
    assignments = {}
    proven = {position for launch in sorter.proven for position in launch.positions}
    like_another = {launch.positions[0] for launch in sorter.like_another}
    reasons = {launch.positions[0]: reason for launch, reason in sorter.kept_apart.items()}
    for draft, run in runs.items():
        # The most trusted format in its folder makes a run with no state. The others are attached.
        own_format = None if draft.states else draft.own_launches()[0].file.format
        for log_format, launches in draft.launches.items():
            for launch in launches:
                own = launch.positions[0]
                is_unproven = launch.begins_midway() and not (draft.states and own in proven)
                for position in launch.positions:
                    is_in_its_folder = position.run_dir == run.run_dir
                    is_own_run = log_format == own_format and is_in_its_folder
                    assignments[position] = Assignment(
                        "own_run" if is_own_run else "attached",
                        run.run_id,
                        reasons.get(position),
                        is_beside_its_state=bool(draft.states) and is_in_its_folder,
                        is_forgotten=bool(run.forgotten_at),
                        is_open=is_unproven or own in like_another,
                    )
    for each in sorter.ambiguous:
        assignment = Assignment("ambiguous", None, each.explained(), is_open=True)
        assignments |= {p: assignment for launch in each.launches for p in launch.positions}
    return assignments | {at: assignments[at]._replace(brought=own) for at, own in brought.items()}


def tracked_runs_by_output_folder(runs: Mapping[Draft, Run]) -> dict[str, dict[str, float | None]]:
    """The runs that may have saved a final model outside their own folder, and when each ended."""
    found: dict[str, dict[str, float | None]] = defaultdict(dict)
    for draft, run in runs.items():
        if draft.home != run.run_dir and draft.has_ended and not (draft.states or run.forgotten_at):
            found[draft.home][run.run_id] = draft.last_logged_at
    return found


def with_assignments(
    logs: NumberedLogs, assignments: Mapping[Position, Assignment]
) -> dict[str, dict[int, LogFile]]:
    by_file: dict[tuple[str, int], list[Assignment]] = defaultdict(list)
    for position in sorted(assignments):
        by_file[position.run_dir, position.file].append(assignments[position])
    return {
        run_dir: {
            number: log
            if log.is_lost
            else replace(log, assignments=tuple(by_file[run_dir, number]))
            for number, log in own.items()
        }
        for run_dir, own in logs.items()
    }


def superseded(logs: NumberedLogs) -> set[tuple[str, int]]:
    """The logs that are gone, but are all held by a file of the same runs, as after a move."""
    files = {(d, n): log for d, own in logs.items() for n, log in own.items() if log.parsed}
    present = defaultdict(list)
    for log in (log for log in files.values() if log.is_present):
        present[log.name, frozenset(log.run_ids())].append(log)
    return {
        place
        for place, log in files.items()
        # Two checkpoints can have equal scores in files of one name.
        if not log.is_present
        and (log.format.gives_launches or log.format.is_sidecar)
        and any(_holds_all_of(other, log) for other in present[log.name, frozenset(log.run_ids())])
    }


def _holds_all_of(present: LogFile, gone: LogFile) -> bool:
    return ParsedLog.load(gone.parsed).leads_to(ParsedLog.load(present.parsed))


def is_only_a_sidecar(log: LogFile) -> bool:
    """Whether results, in a folder with a state, are no more than that state's settings."""
    if not (log.format.is_sidecar and log.format.gives_launches):
        return False
    return all(each.is_beside_its_state or not each.run_id for each in log.assignments)


def new_doubts(before: Sequence[LogFile], after: Sequence[LogFile]) -> Iterator[str]:
    """A sentence for each launch that has just become ambiguous, or been kept apart."""
    old, new = (
        Counter((log.path, a.detail) for log in logs for a in log.assignments if a.detail)
        for logs in (before, after)
    )
    return (f"{path}: {detail}" for path, detail in new - old)
