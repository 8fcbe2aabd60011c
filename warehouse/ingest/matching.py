"""Which run that is gone is which run that turned up? Where several fit, none is chosen."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from warehouse.ingest.record import Snapshot
from warehouse.sources import paths
from warehouse.store.catalog import StoredRun


@dataclass(frozen=True, eq=False)
class Candidate:
    run: StoredRun
    leader: Snapshot
    #: This ingest is the first to see it gone, or the first to see it at all.
    is_news: bool
    #: No run in its folder has a file left.
    is_folder_empty: bool


class Pair(NamedTuple):
    gone: Candidate
    found: Candidate


@dataclass
class Matches:
    certain: list[Pair] = field(default_factory=list)
    #: Each of these fits as well as another with one of the same runs.
    ambiguous: list[Pair] = field(default_factory=list)


def match(gone: list[Candidate], found: list[Candidate]) -> Matches:
    """A run that is new comes before a copy that was already stored. Then the paths decide:
    the more of their ends two share, the sooner they are matched, as when a whole archive moves.
    """
    matches = Matches()
    parts = {run: paths.readable_parts(run.run.run_dir) for run in (*gone, *found)}
    settled: set[Candidate] = set()
    for is_new in (True, False):
        for shared in range(max(map(len, parts.values()), default=0), -1, -1):

            def ending(run: Candidate, shared: int = shared) -> tuple[str, ...]:
                return tuple(parts[run][max(len(parts[run]) - shared, 0) :])

            gone_by_ending = _grouped((run for run in gone if run not in settled), ending)
            open_runs = (run for run in found if run.is_news == is_new and run not in settled)
            for key, alike in _grouped(open_runs, ending).items():
                pairs = list(fitting(gone_by_ending.get(key, []), alike))
                settled.update(*_choose(pairs, matches))
    return matches


def fitting(gone: list[Candidate], found: list[Candidate]) -> Iterator[Pair]:
    """Every pair in which the run that was found could be the one that is gone."""
    if not gone:
        return
    ordered = sorted(found, key=_digests)
    for old in gone:
        head = old.leader.history.head(old.run.outline.file_entries)
        # The logs that begin with `head` follow one another in this order.
        for index in range(bisect_left(ordered, head, key=_digests), len(ordered)):
            if not _digests(ordered[index]).startswith(head):
                break
            if _could_be(old, ordered[index]):
                yield Pair(old, ordered[index])


def _digests(run: Candidate) -> bytes:
    return run.leader.history.digests


def _could_be(old: Candidate, new: Candidate) -> bool:
    was, now = old.leader.history, new.leader.history
    if old.run.run_dir == new.run.run_dir or not (new.is_news or _gives_way(new, old)):
        return False
    if not was.shows_training():
        same_name = _folder_name(old) == _folder_name(new)
        same_file = old.leader.modified_at == new.leader.modified_at
        return was == now and (same_name or same_file)
    # A run whose last checkpoints were deleted moves with no more than the files that it had left.
    is_what_was_left = now.entries == old.run.outline.file_entries and now.leads_to(was)
    return was.leads_to(now) or is_what_was_left


def _gives_way(copy: Candidate, original: Candidate) -> bool:
    """A copy that is already stored loses its own id only to an earlier run whose folder is gone.

    So copies that were stored together stay two runs, and one stays that was kept when the other
    was forgotten.
    """
    since = original.run.forgotten_at or original.run.first_ingested_at
    return original.is_folder_empty and copy.run.first_ingested_at > since


def _folder_name(run: Candidate) -> list[str]:
    return paths.readable_parts(run.run.run_dir)[-1:]


def _choose(pairs: list[Pair], matches: Matches) -> list[Pair]:
    """Match each two runs that are each other's only best. Gives every pair that it settled."""
    settled: list[Pair] = []
    while pairs:
        best: dict[Candidate, tuple[bool, bool]] = {}
        for pair in pairs:
            for run in pair:
                best[run] = max(best.get(run, (False, False)), _merit(pair))
        choices = Counter(run for pair in pairs for run in pair if _merit(pair) == best[run])
        certain = [
            pair for pair in pairs if all(_merit(pair) == best[r] and choices[r] == 1 for r in pair)
        ]
        if not certain:
            matches.ambiguous += pairs
            return settled + pairs
        matches.certain += certain
        settled += certain
        taken = {run for pair in certain for run in pair}
        pairs = [pair for pair in pairs if taken.isdisjoint(pair)]
    return settled


def _merit(pair: Pair) -> tuple[bool, bool]:
    """A run that just went is likelier than one long gone, and an equal history than a longer."""
    return pair.gone.is_news, pair.found.run.outline.entries == pair.gone.run.outline.file_entries


def _grouped(
    runs: Iterable[Candidate], key: Callable[[Candidate], tuple[str, ...]]
) -> dict[tuple[str, ...], list[Candidate]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return groups
