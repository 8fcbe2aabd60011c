"""Unique, readable names for runs, from their paths."""

import re
from collections import Counter
from dataclasses import dataclass, field

from warehouse.sources import paths

_SCHEME = re.compile(r"^(\w+):")
_EXTENSION = re.compile(r"\.(json|txt|md)(\.gz)?$", re.IGNORECASE)
# The Trainer's own name for the file, and what browsers and file managers make of it.
_STOCK_STEM = re.compile(r"trainer_state([-_ ]*(copy|\(\d+\)|\.json))*", re.IGNORECASE)


@dataclass
class Names:
    #: The run folder of each name in use.
    taken: dict[str, str]
    _repeats: Counter[str] = field(default_factory=Counter)

    def choose(self, run_dir: str, depth: int, leading_file: str) -> str:
        """The path below the source; with more of it, if a run elsewhere has that name."""
        archive, inside, inner = run_dir.partition(paths.INSIDE)
        is_inside = inside and paths.is_archive(archive)
        path = f"{paths.without_archive_suffix(archive)}/{inner}" if is_inside else run_dir
        parts = [part for part in _SCHEME.sub(r"\1", path).split("/") if part]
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
