"""Unique, readable names for runs, from their paths."""

import re
from collections import Counter
from dataclasses import dataclass, field

from warehouse.sources import paths
from warehouse.store.catalog import Catalog

_EXTENSION = re.compile(r"\.(json|txt|md)(\.gz)?$", re.IGNORECASE)
# The Trainer's own name for the file, and what browsers and file managers make of it.
_STOCK_STEM = re.compile(r"trainer_state([-_ ]*(copy|\(\d+\)|\.json))*", re.IGNORECASE)


@dataclass
class Names:
    #: The run folder of each name in use.
    taken: dict[str, str]
    _repeats: Counter[str] = field(default_factory=Counter)

    def choose(self, run_dir: str, depth: int, leading_file: str) -> str:
        """The path below the source; with more of it, if a run elsewhere has that name.

        A file in the run folder that has a name of its own adds that.
        """
        parts = paths.readable_parts(run_dir)
        folder, file_name = paths.split(leading_file)
        stem = _EXTENSION.sub("", file_name)
        if stem and folder == run_dir and not _STOCK_STEM.fullmatch(stem):
            parts, depth = [*parts, stem], depth + 1

        name = "run"
        for length in range(min(max(depth, 1), len(parts)), len(parts) + 1):
            name = "/".join(parts[len(parts) - length :]) or name
            if self.taken.get(name, run_dir) == run_dir:
                break
        unique = name
        while unique in self.taken:
            self._repeats[name] += 1
            unique = f"{name}@{self._repeats[name] + 1}"
        self.taken[unique] = run_dir
        return unique

    def release(self, name: str) -> None:
        self.taken.pop(name, None)

    def reclaim(self, name: str, run_dir: str) -> str | None:
        """The name that a run had before it was forgotten, unless another has taken it since."""
        if not name or name in self.taken:
            return None
        self.taken[name] = run_dir
        return name


def names_in_use(catalog: Catalog) -> Names:
    return Names({run.name: run.run_dir for run in catalog.runs() if not run.forgotten_at})


def top_folder(run_dir: str, depth: int) -> str:
    """The first folder below the source; the source itself, for a run that lies directly in it."""
    return next(iter(paths.readable_parts(run_dir)[-max(depth, 1) :]), "run")
