"""From the sources that a user names to run folders, those that have vanished included."""

import glob
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO

from warehouse.sources import paths
from warehouse.sources.files import File, first_line
from warehouse.sources.folder import Folder
from warehouse.sources.places import Kind, Place, place_of, shown
from warehouse.sources.spool import Spool
from warehouse.sources.trees import ListedTree, Tree
from warehouse.sources.walk import Walk


@dataclass
class Scan:
    warehouse_dir: str
    spool: Spool
    #: The signature of each run folder that is already stored.
    stored: Mapping[str, str]
    named_before: set[str]
    #: One sentence for each source that is missing or could not be listed.
    problems: list[str] = field(default_factory=list)
    #: The folders that were scanned whole, with the stamp of those that are archives.
    _roots: dict[str, str | None] = field(default_factory=dict)
    _patterns: dict[str, set[str]] = field(default_factory=dict)
    _unlisted: set[str] = field(default_factory=set)
    _beside: dict[str, Tree] = field(default_factory=dict)
    _streams: int = 0

    def folders(self, sources: Sequence[str]) -> Iterator[Folder]:
        """Each run folder once. One plain source is streamed, so work starts while we walk."""
        found = (folder for source in dict.fromkeys(sources) for folder in self._guarded(source))
        seen = set()
        for folder in found if len(sources) == 1 else _merged(found):
            seen.add(folder.run_dir)
            # One source may name a file in a folder that another walked and found no state in.
            if folder.run_dir not in folder.scanned and self._root_over(folder.run_dir):
                folder.scanned.add(folder.run_dir)
            if self._patterns:
                folder.patterns = self._patterns_over(list(paths.lineage(folder.run_dir)))
            yield folder
        yield from self._unseen(sorted(self.stored.keys() - seen))

    def _guarded(self, source: str) -> Iterator[Folder]:
        try:
            yield from self._source(source)
        except Exception as error:  # Each remote driver raises errors of its own.
            self.problems.append(f"Cannot read {shown(source)}: {first_line(error).rstrip('.')}.")

    def _source(self, source: str) -> Iterator[Folder]:
        if source == "-":
            yield self._stream(sys.stdin.buffer)
            return
        if not source:  # An unset shell variable must not mean the current folder.
            raise FileNotFoundError("the source is an empty string")
        place = place_of(source, self.warehouse_dir, self.spool)
        if kind := place.kind(place.path):
            yield from self._path(place, place.path, kind, depth=0)
        elif glob.has_magic(source):
            yield from _merged(self._glob(place))
        else:
            raise FileNotFoundError("no such file or folder")

    def _glob(self, place: Place) -> Iterator[Folder]:
        from fsspec.utils import glob_translate

        above = paths.lineage(paths.split(place.path)[0])
        root = next(path for path in above if not glob.has_magic(path) or place.kind(path))
        matches = place.glob(place.path)
        if not matches:
            raise FileNotFoundError("the pattern matches nothing")
        for path in matches:
            if kind := place.kind(path):
                depth = path[len(root) :].strip("/").count("/") + 1
                yield from self._path(place, path, kind, depth)
        rest = glob_translate(re.sub(r"\*\*+(?!/|$)|(?<=[^/*])\*\*+", "*", place.path[len(root) :]))
        self._patterns.setdefault(paths.storable(root), set()).add(
            paths.storable(re.escape(root) + rest)
        )

    def _path(self, place: Place, path: str, kind: Kind, depth: int) -> Iterator[Folder]:
        if kind == "folder":
            walk = Walk(place.tree(path, deep=True), self.named_before, self._unlisted)
            yield from walk.below(path, depth)
            self._roots[paths.storable(path)] = None
        elif kind == "stream":  # A pipe, as from <(...) in a shell.
            with place.open(path) as stream:
                yield self._stream(stream)
        elif paths.is_archive(path):
            yield from self._archive(place, path, place.file(path), depth)
        else:
            tree = self._tree_beside(place, paths.split(path)[0])
            yield Walk(tree, self.named_before).single(path, place.file(path), depth)

    def _stream(self, stream: IO[bytes]) -> Folder:
        self._streams += 1
        path = paths.STDIN if self._streams == 1 else paths.join(paths.STDIN, str(self._streams))
        return Folder(
            paths.STDIN, states={path: self.spool.add(path, None, stream)}, scanned={path}
        )

    def _tree_beside(self, place: Place, folder: str) -> Tree:
        if folder not in self._beside:
            try:
                deep = paths.run_dir_of(folder) != folder
                self._beside[folder] = place.tree(folder, deep=deep)
            except Exception:  # A web server may serve a file and list nothing.
                self._beside[folder] = ListedTree([])
        return self._beside[folder]

    def _archive(self, place: Place, path: str, file: File, depth: int) -> Iterator[Folder]:
        from warehouse.sources.archive import read_archive

        root, stamp = file.path + paths.INSIDE, f"archive:{file.stamp}"
        holder = Folder(paths.run_dir_of(paths.split(file.path)[0]), scanned={file.path})
        if {sign for name, sign in self.stored.items() if name.startswith(root)} == {stamp}:
            self._roots[root] = stamp
            yield holder
            return
        with place.open(path) as stream:
            members, failure = read_archive(file.path, stream, self.spool)
        if failure:
            holder.failures[file.path] = failure
            self._unlisted.add(root)
        else:
            self._roots[root] = stamp
        yield holder
        for folder in Walk(ListedTree(members), self.named_before).below(root, depth):
            if failure:
                folder.scanned, folder.checkpoint_bytes = set(), {}
            else:
                folder.archive_stamp = stamp
            yield folder

    def _patterns_over(self, lineage: list[str]) -> set[str]:
        return {pattern for above in lineage for pattern in self._patterns.get(above, ())}

    def _root_over(self, run_dir: str) -> str | None:
        """The folder or archive that was scanned whole, and that holds this folder."""
        for above in paths.lineage(run_dir):
            if above in self._unlisted:
                return None
            if above in self._roots:
                return above
        return None

    def _unseen(self, run_dirs: list[str]) -> Iterator[Folder]:
        """Stored folders in the sources that showed no state, or lie in an unchanged archive."""
        for run_dir in run_dirs:
            lineage = list(paths.lineage(run_dir))
            if self._unlisted.intersection(lineage):
                continue
            if root := self._root_over(run_dir):
                yield Folder(run_dir, scanned={run_dir}, archive_stamp=self._roots[root])
            elif patterns := self._patterns_over(lineage):
                yield Folder(run_dir, patterns=patterns)


def _merged(folders: Iterator[Folder]) -> Iterator[Folder]:
    merged: dict[str, Folder] = {}
    for folder in folders:
        if (first := merged.setdefault(folder.run_dir, folder)) is not folder:
            first.absorb(folder)
    yield from merged.values()
