"""Which folders must be looked at together. A log need not lie in the folder of its run."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property

import numpy as np
import polars as pl

from warehouse.runs.evidence.agreement import LossSeries
from warehouse.runs.evidence.fingerprints import (
    EVAL_LOSS,
    TIMED_LOSSES,
    Fingerprints,
    of_pairs,
    of_series,
)
from warehouse.runs.evidence.outputs import OutputFolders
from warehouse.runs.identity.registry import Registry
from warehouse.runs.known_logins import KnownLogins
from warehouse.runs.launches.candidates import FEW
from warehouse.sources import paths
from warehouse.tables import EVALS, SUMMARIES, TRAIN_LOGS

#: About how many entries of stored runs are searched at a time.
_ENTRIES_AT_ONCE = 1_000_000


class RelatedFolders:
    def __init__(
        self,
        registry: Registry,
        changed: Collection[str],
        forgotten: Mapping[str, LossSeries],
        logins: KnownLogins,
    ) -> None:
        """`forgotten` has the losses of forgotten runs, which have no rows to search."""
        self._registry, self._catalog = registry, registry.catalog
        self._changed, self._forgotten, self._logins = changed, forgotten, logins
        with_logs = (run_dir for run_dir, folder in self._catalog.folders.items() if folder.logs)
        self.links = {d: links for d in with_logs if (links := self._catalog.logs_in(d))}
        #: For each folder with logs, other folders that share a fingerprint with those logs.
        self.sharing = {run_dir: set(own.related) for run_dir, own in self.links.items()}
        #: The folders for which that is not all of them, since too many look for one fingerprint.
        self.crowded_out: set[str] = set()
        self.output_folders = OutputFolders(self._catalog.folders)
        self._search()

    def groups(self) -> Iterator[list[str]]:
        """Each set of folders that are related, and of which one has changed."""
        neighbours: dict[str, set[str]] = defaultdict(set)
        run_ids = {
            d: set(map(self._registry.present_id, x.run_ids())) for d, x in self.links.items()
        }
        homes = self._catalog.folders_of(set().union(*run_ids.values()))
        for run_dir, own in run_ids.items():
            of_runs = {homes.get(run_id, run_dir) for run_id in own}
            near = (*self.folders_in(run_dir), *self.outputs_of(run_dir), *self._resumes(run_dir))
            for other in {run_dir, *of_runs, *self.sharing[run_dir], *near}:
                neighbours[run_dir].add(other)
                neighbours[other].add(run_dir)
        seen: set[str] = set()
        for start in sorted(neighbours.keys() & self._changed):
            group, waiting = set(), {start} - seen
            while waiting:
                group |= waiting
                waiting = {other for run_dir in waiting for other in neighbours[run_dir]} - group
            seen |= group
            if stored := sorted(run_dir for run_dir in group if run_dir in self._catalog.folders):
                yield stored

    def folders_in(self, run_dir: str) -> list[str]:
        """The run folders directly in a folder with logs, such as `output/` beside `logs/`.

        Where they are many, a log must share a fingerprint with one to be compared with it.
        """
        inside = self._inside.get(run_dir, [])
        return inside if len(inside) <= FEW else []

    def outputs_of(self, run_dir: str) -> list[str]:
        """The folders that a tracker's launches in this one may have saved into."""
        outputs = self.links[run_dir].outputs if run_dir in self.links else ()
        output_dirs = (self._logins.restored(each.output_dir) for each in outputs)
        return [d for each in output_dirs for d in self.output_folders.fitting(run_dir, each)]

    def _resumes(self, run_dir: str) -> list[str]:
        """A resume can have a new id and repeat no loss. It still has the recipe of its run."""
        recipes = (each.recipe for each in self.links[run_dir].outputs)
        return [self._a_resume[recipe] for recipe in recipes if recipe in self._a_resume]

    @cached_property
    def _a_resume(self) -> Mapping[str, str]:
        """For each recipe, a folder in which a launch with it follows another."""
        outputs = ((run_dir, each) for run_dir, own in self.links.items() for each in own.outputs)
        return {each.recipe: run_dir for run_dir, each in outputs if each.follows_another}

    @cached_property
    def _inside(self) -> Mapping[str, list[str]]:
        inside = defaultdict(list)
        for run_dir in self._catalog.folders:
            if (above := paths.split(run_dir)[0]) in self.links and above != run_dir:
                inside[above].append(run_dir)
        return inside

    def _search(self) -> None:
        """Look for new fingerprints in every run, and for the others in the runs that changed."""
        seekers: dict[int, list[str]] = defaultdict(list)
        for run_dir in sorted(self.links):
            for fingerprint in self.links[run_dir].fingerprints:
                seekers[fingerprint].append(run_dir)
        # Logs that share a fingerprint need no state between them. The first ties them together.
        for first, *others in seekers.values():
            for run_dir in others:
                self.sharing[run_dir].add(first)
            self.crowded_out.update(others[FEW - 1 :])
        if not seekers:
            return
        folders = self._catalog.folders
        is_searched = all(own.is_searched for own in self.links.values())
        in_view = [d for d in self._changed if d in folders] if is_searched else folders
        for fingerprint, found_in in self._find(np.array(list(seekers)), in_view):
            for run_dir in seekers[fingerprint][:FEW]:
                self.sharing[run_dir].add(found_in)

    def _find(self, sought: Fingerprints, run_dirs: Iterable[str]) -> Iterator[tuple[int, str]]:
        """Each fingerprint that a run in these folders has, with that run's folder."""
        homes: dict[str, str] = {}
        entries = 0
        for run in (run for run_dir in run_dirs for run in self._catalog.runs_in(run_dir)):
            if (losses := self._forgotten.get(run.run_id)) is not None:
                shared = np.intersect1d(of_series(losses), sought).tolist()
                yield from ((fingerprint, run.run_dir) for fingerprint in shared)
            if stored_under := self._registry.stored_under(run).rows:
                homes[stored_under] = run.run_dir
            entries += run.state.entries if run.state else 0
            if entries >= _ENTRIES_AT_ONCE:
                yield from self._find_in_rows(sought, homes)
                homes, entries = {}, 0
        yield from self._find_in_rows(sought, homes)

    def _find_in_rows(
        self, sought: Fingerprints, homes: dict[str, str]
    ) -> Iterator[tuple[int, str]]:
        for pairs in self._pairs(homes.keys()) if homes else ():
            found = of_pairs(pairs["first"].to_numpy(), pairs["second"].to_numpy())
            hits = pairs.with_columns(found=found).filter(np.isin(found, sought))
            for fingerprint, run_id in hits.select("found", "run_id").unique().iter_rows():
                yield fingerprint, homes[run_id]

    def _pairs(self, run_ids: Collection[str]) -> Iterator[pl.DataFrame]:
        """The stored runs' pairs of values that make fingerprints, as `first` and `second`."""
        read = self._registry.transaction.read
        evals, summaries = read(EVALS, run_ids), read(SUMMARIES, run_ids)
        for losses in (
            read(TRAIN_LOGS, run_ids).drop_nulls("loss"),
            evals.filter(log_key=EVAL_LOSS).rename({"value": "loss"}),
        ):
            yield losses.select(
                "run_id", first=pl.col("loss").shift().over("run_id"), second="loss"
            ).drop_nulls()
        for rows, keys in zip((evals, summaries), TIMED_LOSSES, strict=True):
            first, second = (
                rows.filter(log_key=key).select("run_id", "log_index", pl.col("value").alias(name))
                for key, name in zip(keys, ("first", "second"), strict=True)
            )
            yield first.join(second, ["run_id", "log_index"])
