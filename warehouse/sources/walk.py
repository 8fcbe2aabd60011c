"""Sorting a tree's files into run folders."""

from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from warehouse.sources import paths
from warehouse.sources.files import File, unreadable
from warehouse.sources.folder import Folder
from warehouse.sources.trees import Listing, Tree


@dataclass
class Walk:
    tree: Tree
    #: Files that an earlier ingest was given by name. They stay states, whatever they are called.
    named_before: Container[str]
    #: The folders that could not be listed.
    unlisted: set[str] = field(default_factory=set)

    def below(self, root: str, depth: int = 0) -> Iterator[Folder]:
        """Every run folder at or below `root`, in order. Raises if `root` cannot be listed."""
        listing = self.tree.list(root)
        if (run_dir := paths.run_dir_of(root)) != root:
            folder = Folder(
                paths.storable(run_dir), max(depth - 1, 0), scanned={paths.storable(root)}
            )
            self._collect(folder, root, listing)
            yield folder
        # A checkpoint is collected with its run folder. It waits, listed, for the folders in it.
        waiting: list[tuple[str, int, Listing | None]] = [(root, depth, listing)]
        while waiting:
            path, depth, known = waiting.pop()
            stored_as = paths.storable(path)
            folder = Folder(stored_as, depth, scanned={stored_as})
            listing = known or self._try_list(path, folder)
            if known is None or path == root == run_dir:
                self._collect(folder, path, listing)
            for name in sorted(listing.folders, reverse=True):
                child, inside = paths.join(path, name), None
                if paths.is_checkpoint(name):
                    inside = self._try_list(child, folder)
                    self._collect(folder, child, inside)
                if inside is None or inside.folders:
                    waiting.append((child, depth + 1, inside))
            if folder.states or folder.failures or folder.archives:
                yield folder

    def single(self, path: str, file: File, depth: int = 0) -> Folder:
        """The run folder of a file that was named as a source, with the sidecars beside it."""
        parent, name = paths.split(path)
        run_dir = paths.run_dir_of(parent)
        depth = max(depth - (1 if run_dir == parent else 2), 0)
        folder = Folder(paths.storable(run_dir), depth, {file.path: file}, scanned={file.path})
        if not paths.is_state(name):
            folder.named.add(file.path)
        with suppress(OSError):
            self._collect_beside(folder, parent, self.tree.list(parent))
        return folder

    def _try_list(self, path: str, folder: Folder) -> Listing:
        try:
            return self.tree.list(path)
        except FileNotFoundError:  # A checkpoint that was rotated out while we walked.
            pass
        except OSError as error:
            folder.failures[paths.storable(path)] = unreadable(error)
            self.unlisted.add(paths.storable(path))
        return Listing([], [])

    def _collect(self, folder: Folder, path: str, listing: Listing) -> None:
        states = set(filter(paths.is_state, listing.files))
        found = False
        for name in listing.files:
            child = paths.join(path, name)
            is_named = paths.storable(child) in self.named_before
            if name in states or is_named or (not states and paths.could_be_state(name)):
                file = self.tree.file(child)
                folder.states[file.path] = file
                found = True
                if is_named:
                    folder.named.add(file.path)
                elif not states:
                    folder.unsure.add(file.path)
            elif paths.is_archive(name):
                folder.archives.add(paths.storable(child))
        if found or paths.storable(path) == folder.run_dir:
            self._collect_beside(folder, path, listing)

    def _collect_beside(self, folder: Folder, path: str, listing: Listing) -> None:
        for name in filter(paths.is_sidecar, listing.files):
            file = self.tree.file(paths.join(path, name))
            folder.sidecars[file.path] = file
        if (stored_as := paths.storable(path)) != folder.run_dir:
            with suppress(OSError):
                folder.checkpoint_bytes[stored_as] = self._bytes(folder, path, listing)

    def _bytes(self, folder: Folder, path: str, listing: Listing) -> int:
        total = 0
        for name in listing.files:
            child = paths.join(path, name)
            seen = folder.states.get(child) or folder.sidecars.get(child)
            total += seen.size if seen and seen.has_size else self.tree.size(child)
        for name in listing.folders:
            child = paths.join(path, name)
            total += self._bytes(folder, child, self.tree.list(child))
        return total
