"""Finding the runs whose folder a path may mean, though it was written on another machine."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import islice
from typing import NamedTuple

from warehouse.results.known_runs import KnownRun
from warehouse.results.model_paths import (
    Parts,
    are_neighbours,
    differ_in_a_number,
    is_absolute,
    is_common_name,
    parts_of,
)
from warehouse.sources import paths

#: More runs than this that fit alike are not told apart, which bounds the work for each result.
MAX_RIVALS = 100


class Fit(NamedTuple):
    """Some runs that a path fits equally well."""

    runs: list[KnownRun]
    #: How many names at the end of the path are those of the runs' folder.
    shared: int = 0
    #: The path leads to that very folder, and does not merely end as it does.
    is_exact: bool = False
    #: The runs trained in one folder, so that each wrote over the models of the one before.
    is_one_folder: bool = True
    #: Other runs whose `output_dir` is that very folder. Each may have left it before any ingest.
    former_tenants: Sequence[KnownRun] = ()


class FolderIndex:
    def __init__(self, runs: Collection[KnownRun]) -> None:
        #: The runs that a person has given each folder to, and those that trained in each.
        self.stated: dict[str, KnownRun] = {}
        self._trained_in: dict[Parts, list[KnownRun]] = defaultdict(list)
        #: For each way in which a run's folder ends, each such run and its folders that do.
        self._ending_in: dict[Parts, dict[KnownRun, list[Parts]]] = defaultdict(dict)
        for known in runs:
            self.stated |= dict.fromkeys(known.stated_dirs, known)
            for place in (places := known.places):
                self._trained_in[place].append(known)
            for folder in places.union(map(parts_of, known.output_dirs)):
                for length in range(1, len(folder) + 1):
                    self._ending_in[folder[-length:]].setdefault(known, []).append(folder)
        self._former_tenants: dict[Parts, list[KnownRun]] = defaultdict(list)
        output_places = [(k, p) for k in runs for p in self._output_places(k) - k.places]
        for known, place in output_places:
            by_place = self._former_tenants if known.lies_in_its_output_dir else self._trained_in
            by_place[place].append(known)

    def trained_in(self, folder: str) -> list[KnownRun]:
        return self._trained_in.get(parts_of(folder), [])

    def exact_fit(self, folder: str, file: str | None) -> Fit | None:
        """A relative path was meant from the job's working folder, which is likely above `file`."""
        meant = [folder] if is_absolute(folder) else _from_above(file, folder) if file else []
        if not (found := next(filter(self.trained_in, meant), None)):
            return None
        runs, others = self.trained_in(found), self._former_tenants.get(parts_of(found), [])
        return Fit(runs, len(parts_of(folder)), is_exact=True, former_tenants=others[:MAX_RIVALS])

    def fit_by_ending(self, folder: str, file: str | None) -> Fit | None:
        """The runs whose folder ends most like this one, if that is more than chance."""
        named = parts_of(folder)
        lengths = range(len(named), 0, -1)
        shared = next((n for n in lengths if named[-n:] in self._ending_in), 0)
        if not shared:
            return None
        beside = self._beside(named, shared, file) if file else None
        if beside and beside.shared == shared:
            return beside
        alike = self._ending_in[named[-shared:]]
        if len(alike) > MAX_RIVALS:
            return Fit(list(islice(alike, MAX_RIVALS + 1)), shared, is_one_folder=False)
        runs = [known for known, own in alike.items() if _is_telling(named, own, shared)]
        if runs and beside:
            # One run has more of the path, and another lies with the file. Neither prevails.
            runs = list(dict.fromkeys(runs + beside.runs))
        return Fit(runs, shared, is_one_folder=_share_a_folder(runs)) if runs else None

    def _beside(self, named: Parts, shared: int, file: str) -> Fit | None:
        """The runs whose folder has come along with the file, from wherever both were.

        Say that `copy/evals/a.json` names `/content/outputs`. Then it means `copy/outputs`.
        """
        inside = parts_of(file)[:-1]
        for length in range(shared, 0, -1):
            for depth in range(len(inside), 0, -1):
                here = inside[:depth]
                runs = self._trained_in.get(here + named[-length:])
                # A path that leads through the file's own folders has come from nowhere else.
                if runs and named[:depth] != here and not differ_in_a_number(named[:-length], here):
                    return Fit(runs, length)
        return None

    def _output_places(self, known: KnownRun) -> set[Parts]:
        """Where a run's `output_dir` leads on this side, if that can be told."""
        places = set()
        for output_dir in known.output_dirs:
            if is_absolute(output_dir):
                places.add(parts_of(output_dir))
                continue
            meant = map(parts_of, _from_above(paths.join(known.run.run_dir, "log"), output_dir))
            if place := next((place for place in meant if place in self._trained_in), None):
                places.add(place)
        return places


def _from_above(file: str, relative: str) -> list[str]:
    """Where a relative path leads from each folder above the file, the nearest first."""
    folders = ("/" + "/".join(parts_of(above)) for above in paths.lineage(paths.split(file)[0]))
    return [posixpath.normpath(posixpath.join(folder, relative)) for folder in folders]


def _is_telling(named: Parts, folders: list[Parts], shared: int) -> bool:
    """A path that shares so many names with the ends of a run's folders is likely that run's."""
    if named in folders:
        return True
    if any(are_neighbours(named[:-shared], own[:-shared]) for own in folders):
        return False
    is_whole = shared in (len(named), *map(len, folders))
    return (is_whole and shared > 1) or not all(map(is_common_name, named[-shared:]))


def _share_a_folder(runs: list[KnownRun]) -> bool:
    """Runs in one folder trained there in turn, even if one has moved since.

    So did those of one tracker and one output_dir.
    """
    homes = {
        known.run.run_dir
        if known.lies_in_its_output_dir
        else (paths.split(known.run.run_dir)[0], frozenset(known.output_dirs))
        for known in runs
    }
    return len(homes) == 1 or bool(set.intersection(*(known.places for known in runs)))
