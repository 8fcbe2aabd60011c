"""Sorting a tree's files into run folders."""

from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from warehouse.logs.names import Kind, is_in_its_place, is_job_output, kind_by_name
from warehouse.sources import paths
from warehouse.sources.files import File, unreadable
from warehouse.sources.listing import Coverage, Listing, Role
from warehouse.sources.trees import Contents, Tree


@dataclass
class Walk:
    tree: Tree
    #: Files that an earlier ingest was given by name. They stay in view, whatever they are called.
    named_before: Container[str]
    with_logs: bool
    #: The archives of the listing that was given last. Whoever takes the listing empties this.
    archives: list[str] = field(default_factory=list, kw_only=True)
    #: The folders that could not be listed.
    unlisted: set[str] = field(default_factory=set)
    #: The output files of jobs that were met. They are read only when they are named.
    job_outputs: set[str] = field(default_factory=set, kw_only=True)
    #: Folders that were listed for the event files of a run folder above, and wait for their turn.
    _ahead: dict[str, Contents] = field(default_factory=dict)

    def below(self, root: str, depth: int = 0) -> Iterator[Listing]:
        """Every run folder at or below `root`, in order. Raises if `root` cannot be listed."""
        contents = self.tree.list(root)
        if (run_dir := paths.run_dir_of(root)) != root:
            listing = _part_of_folder(run_dir, root, depth)
            self._collect_checkpoint(listing, root, contents)
            yield listing
        elif self.with_logs and (above := paths.run_dir_of_events(root)) != root:
            listing = _part_of_folder(above, root, depth)
            self._collect_logs(listing, root, contents)
            yield listing
        # A checkpoint is collected with its run folder. It waits, listed, for the folders in it.
        waiting: list[tuple[str, int, Contents | None]] = [(root, depth, contents)]
        while waiting:
            path, depth, known = waiting.pop()
            stored_as = paths.storable(path)
            listing = Listing(stored_as, depth, Coverage({stored_as}))
            contents = known or self._try_list(path, listing.coverage)
            if known is None or path == root == run_dir:
                self._collect(listing, path, contents)
            for name in sorted(contents.folders, reverse=True):
                child, inside = paths.join(path, name), None
                if (owner := paths.run_dir_of(child)) == path:
                    inside = self._try_list(child, listing.coverage)
                    self._collect_checkpoint(listing, child, inside)
                elif owner != child:  # It was collected with the checkpoint that wraps it.
                    inside = self._try_list(child, Coverage())
                if inside is None or inside.folders:
                    waiting.append((child, depth + 1, inside))
            if listing.to_read() or listing.coverage.failures or listing.coverage.archives:
                yield listing

    def single(self, path: str, file: File, depth: int = 0) -> Listing:
        """The run folder of a file that was named as a source, with the sidecars beside it."""
        parent, name = paths.split(path)
        listing = _part_of_folder(run_dir_of_file(path, self.with_logs), path, depth)
        listing.add(Role.STATE if paths.is_state(name) else Role.NAMED_STATE, file)
        if listing.run_dir == paths.storable(paths.run_dir_of(parent)):
            with suppress(OSError):
                self._collect_beside(listing, parent, self.tree.list(parent))
        return listing

    def _try_list(self, path: str, coverage: Coverage) -> Contents:
        try:
            return self._ahead.pop(path, None) or self.tree.list(path)
        except FileNotFoundError:  # A checkpoint that was rotated out while we walked.
            pass
        except OSError as error:
            coverage.failures[paths.storable(path)] = unreadable(error)
            self.unlisted.add(paths.storable(path))
        return Contents([], [])

    def _collect_checkpoint(self, listing: Listing, path: str, contents: Contents) -> None:
        """Collect a checkpoint folder and, if it is one of Ray's, the Trainer's own inside it."""
        self._collect(listing, path, contents)
        for child in (paths.join(path, name) for name in contents.folders):
            if paths.run_dir_of(child) == paths.run_dir_of(path):
                self._collect_checkpoint(listing, child, self._try_list(child, listing.coverage))

    def _collect(self, listing: Listing, path: str, contents: Contents) -> None:
        states = set(filter(paths.is_state, contents.files))
        found = False
        for name in contents.files:
            child = paths.join(path, name)
            if name in states:
                role = Role.STATE
            elif paths.storable(child) in self.named_before and _belongs_to(listing, child):
                role = Role.NAMED_STATE
            elif not states and paths.could_be_state(name):
                role = Role.MAYBE_STATE
            else:
                if paths.is_archive(name):
                    listing.coverage.archives.add(paths.storable(child))
                    self.archives.append(child)
                elif self.with_logs and is_job_output(name):
                    self.job_outputs.add(paths.storable(child))
                continue
            listing.add(role, self.tree.file(child))
            found = True
        if found or paths.storable(path) == listing.run_dir:
            self._collect_beside(listing, path, contents)
        if self.with_logs:
            self._collect_logs(listing, path, contents)

    def _collect_logs(self, listing: Listing, path: str, contents: Contents) -> None:
        """Collect the run folder's logs that lie here, and its event files in the folders below."""
        for name in filter(kind_by_name, contents.files):
            child = paths.join(path, name)
            is_a_log = is_in_its_place(name, paths.split(path)[1], contents.files)
            if is_a_log and _belongs_to(listing, child):
                listing.add(Role.LOG, self.tree.file(child))
        for name in filter(paths.could_hold_events, contents.folders):
            child = paths.join(path, name)
            if paths.storable(paths.run_dir_of_events(child)) != listing.run_dir:
                continue
            try:
                self._ahead[child] = self.tree.list(child)
            except OSError:  # It is reported when its own turn comes.
                listing.coverage.passed_over.add(paths.storable(child))
            else:
                self._collect_logs(listing, child, self._ahead[child])

    def _collect_beside(self, listing: Listing, path: str, contents: Contents) -> None:
        for name in filter(paths.is_sidecar, contents.files):
            listing.add(Role.SIDECAR, self.tree.file(paths.join(path, name)))
        if paths.STATE_LOG_NAME in contents.files:
            listing.add(Role.STATE_LOG, self.tree.file(paths.join(path, paths.STATE_LOG_NAME)))
        if (stored_as := paths.storable(path)) != listing.run_dir:
            with suppress(OSError):
                listing.checkpoint_bytes[stored_as] = self._bytes(listing, path, contents)

    def _bytes(self, listing: Listing, path: str, contents: Contents) -> int:
        total = 0
        for name in contents.files:
            child = paths.join(path, name)
            seen = listing.files[Role.STATE].get(child) or listing.files[Role.SIDECAR].get(child)
            total += seen.size if seen and seen.has_size else self.tree.size(child)
        for name in contents.folders:
            child = paths.join(path, name)
            total += self._bytes(listing, child, self.tree.list(child))
        return total


def run_dir_of_file(path: str, with_logs: bool = True) -> str:
    folder, name = paths.split(path)
    is_events = with_logs and kind_by_name(name) == Kind.TENSORBOARD
    return paths.run_dir_of_events(folder) if is_events else paths.run_dir_of(folder)


def _belongs_to(listing: Listing, path: str) -> bool:
    """Event files can belong to a run folder above their own."""
    return paths.storable(run_dir_of_file(path)) == listing.run_dir


def _part_of_folder(run_dir: str, path: str, depth: int) -> Listing:
    """A listing that covers only `path`, which lies in the run folder and has this depth."""
    own_depth = max(depth - paths.depth_below(run_dir, path), 0)
    return Listing(paths.storable(run_dir), own_depth, Coverage({paths.storable(path)}))
