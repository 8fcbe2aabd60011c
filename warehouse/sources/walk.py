"""Sorting a tree's files into run folders."""

import os
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from warehouse.formats import log_history
from warehouse.formats.format import Format, Place
from warehouse.formats.registry import format_by_name, is_worth_naming
from warehouse.formats.settings import is_sidecar
from warehouse.formats.state import could_be_state, is_state
from warehouse.sources import paths
from warehouse.sources.companions import companions_of, folders_of_companions
from warehouse.sources.databases.names import SIDE_SUFFIXES, could_be_database
from warehouse.sources.files import File, unreadable
from warehouse.sources.listing import Coverage, Listing, Role
from warehouse.sources.log_folders import could_hold_logs, run_dir_of_file, run_dir_of_logs_in
from warehouse.sources.model_files import (
    SavedModel,
    describe_model,
    is_shard_folder,
    is_trainer_weights,
)
from warehouse.sources.passed_over import PassedOver
from warehouse.sources.trees import Contents, Tree


@dataclass
class Walk:
    tree: Tree
    #: Files that an earlier ingest was given by name. They stay in view, whatever they are called.
    named_before: Container[str]
    with_logs: bool
    #: The archives of the listing that was given last. Whoever takes the listing empties this.
    archives: list[str] = field(default_factory=list, kw_only=True)
    #: The databases that runs are stored from. They too stay in view, whatever they are called.
    known_databases: Container[str] = field(default=(), kw_only=True)
    #: Each file that was met and may be a database, with its side files.
    databases: list[list[File]] = field(default_factory=list, kw_only=True)
    #: The folders that could not be listed.
    unlisted: set[str] = field(default_factory=set)
    #: The output files of jobs that were met. They are read only when they are named.
    job_outputs: set[str] = field(default_factory=set, kw_only=True)
    passed_over: PassedOver = field(default_factory=PassedOver, kw_only=True)
    #: Folders that were listed for the logs of a run folder above, and wait for their turn.
    _ahead: dict[str, Contents] = field(default_factory=dict)
    #: The saved models that have folders inside them.
    _models_with_folders: set[str] = field(default_factory=set)
    _folders_of_companions: set[str] = field(default_factory=set)
    _folders_with_states: set[str] = field(default_factory=set)
    #: The folders of named files whose sidecars and models have been collected.
    _looked_into: set[str] = field(default_factory=set)

    def below(self, root: str, depth: int = 0) -> Iterator[Listing]:
        """Every run folder at or below `root`, in order. Raises if `root` cannot be listed."""
        contents = self.tree.list(root)
        if (run_dir := paths.run_dir_of(root)) != root:
            listing = _part_of_folder(run_dir, root, depth)
            self._collect_checkpoint(listing, root, contents)
            yield listing
        elif self.with_logs and (above := run_dir_of_logs_in(root)) != root:
            listing = _part_of_folder(above, root, depth)
            self._collect_logs(listing, root, contents)
            yield listing
        # A checkpoint is collected with its run folder. It waits, listed, for the folders in it.
        waiting: list[tuple[str, int, Contents | None]] = [(root, depth, contents)]
        while waiting:
            path, depth, known = waiting.pop()
            stored_as = paths.storable(path)
            listing = Listing(stored_as, depth, Coverage({stored_as}))
            listing.lies_in_a_model = paths.split(path)[0] in self._models_with_folders
            listing.lies_in_a_run = paths.split(path)[0] in self._folders_with_states
            contents = known or self._try_list(path, listing.coverage)
            if known is None or path == root == run_dir:
                self._collect(listing, path, contents)
            for name in sorted(contents.folders, reverse=True):
                child, inside = paths.join(path, name), None
                if child in self._folders_of_companions:
                    continue
                if (owner := paths.run_dir_of(child)) == path:
                    inside = self._try_list(child, listing.coverage)
                    self._collect_checkpoint(listing, child, inside)
                elif owner != child:  # It was collected with the checkpoint that wraps it.
                    inside = self._try_list(child, Coverage())
                if inside is None or inside.folders:
                    waiting.append((child, depth + 1, inside))
            if listing.files[Role.STATE]:
                self._folders_with_states.add(path)
            if listing.shows_anything() or listing.coverage.archives:
                yield listing

    def single(self, path: str, file: File, depth: int = 0) -> Listing:
        """The run folder of a file that was named as a source, with the sidecars beside it."""
        parent, name = paths.split(path)
        listing = _part_of_folder(run_dir_of_file(path, self.with_logs), path, depth)
        listing.add(Role.STATE if is_state(name) else Role.NAMED, file)
        if (log_format := format_by_name(name)) and log_format.companions:
            with suppress(OSError):
                self._collect_companions(listing, path, log_format, self.tree.list(parent))
        is_in_its_run_folder = listing.run_dir == paths.storable(paths.run_dir_of(parent))
        # The listings of one folder are merged, so only the first needs what lies beside its file.
        if is_in_its_run_folder and parent not in self._looked_into:
            self._looked_into.add(parent)
            with suppress(OSError):
                contents = self.tree.list(parent)
                has_state = any(map(is_state, contents.files))
                listing.has_a_state_at_its_top = has_state and parent == paths.run_dir_of(parent)
                self._collect_beside(listing, parent, contents)
                self._collect_model(listing, parent, contents)
                _collect_links(listing, parent, contents.links)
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
                if not any(map(is_state, contents.files)):
                    listing.models.pop(paths.storable(path), None)  # It only wraps the other.
                self._collect_checkpoint(listing, child, self._try_list(child, listing.coverage))

    def _collect(self, listing: Listing, path: str, contents: Contents) -> None:
        states = set(filter(is_state, contents.files))
        found, prefix = False, paths.join(path, "")
        for name in contents.files:
            child = prefix + name
            if name in states:
                role = Role.STATE
            elif self._was_named(child) and _belongs_to(listing, child):
                role = Role.NAMED
            elif not states and could_be_state(name):
                role = Role.MAYBE_STATE
            else:
                if paths.is_archive(name):
                    listing.coverage.archives.add(paths.storable(child))
                    self.archives.append(child)
                elif self.with_logs and is_worth_naming(name):
                    self.job_outputs.add(paths.storable(child))
                continue
            listing.add(role, self.tree.file(child))
            found = True
        if found or paths.storable(path) == listing.run_dir:
            self._collect_beside(listing, path, contents)
        self._collect_model(listing, path, contents)
        _collect_links(listing, path, contents.links)
        if self.with_logs:
            self._collect_logs(listing, path, contents)
            self._note_databases(path, contents)

    def _was_named(self, path: str) -> bool:
        return bool(self.named_before) and paths.storable(path) in self.named_before

    def _note_databases(self, folder: str, contents: Contents) -> None:
        known = self.known_databases
        for name in contents.files:
            if could_be_database(name) or (known and paths.join(folder, name) in known):
                beside = [name + end for end in SIDE_SUFFIXES if name + end in contents.files]
                files = (self.tree.file(paths.join(folder, each)) for each in (name, *beside))
                self.databases.append(list(files))

    def _collect_logs(self, listing: Listing, path: str, contents: Contents) -> None:
        """Collect the run folder's logs that lie here, and in the folders for logs below."""
        folder_name = paths.split(path)[1]
        for name in contents.files:
            if not (log_format := format_by_name(name)):
                continue
            child = paths.join(path, name)
            place = Place(name, folder_name, contents.files, partial(self.tree.peek, child), path)
            if self._is_a_log(child, log_format, place) and _belongs_to(listing, child):
                listing.add(Role.LOG, self.tree.file(child))
                self._collect_companions(listing, child, log_format, contents)
        for name in filter(could_hold_logs, contents.folders):
            child = paths.join(path, name)
            if paths.storable(run_dir_of_logs_in(child)) != listing.run_dir:
                continue
            try:
                self._ahead[child] = self.tree.list(child)
            except OSError:  # It is reported when its own turn comes.
                listing.coverage.passed_over.add(paths.storable(child))
            else:
                self._collect_logs(listing, child, self._ahead[child])

    def _is_a_log(self, path: str, log_format: Format, place: Place) -> bool:
        if log_format.has_a_common_name:
            return self.passed_over.is_a_log(self.tree.file(path), log_format, place)
        return log_format.is_found_in(place)

    def _collect_companions(
        self, listing: Listing, path: str, log_format: Format, beside: Contents
    ) -> None:
        if not log_format.companions:
            return
        files = sorted(companions_of(self.tree, path, log_format, beside), key=lambda x: x.path)
        listing.companions[paths.storable(path)] = [file.path for file in files]
        for file in files:
            listing.add(Role.COMPANION, file)
        folder = paths.split(path)[0]
        for name in folders_of_companions(log_format):
            self._folders_of_companions.add(paths.join(folder, name))

    def _collect_beside(self, listing: Listing, path: str, contents: Contents) -> None:
        for name in filter(is_sidecar, contents.files):
            listing.add(Role.SIDECAR, self.tree.file(paths.join(path, name)))
        if log_history.NAME in contents.files:
            listing.add(Role.STATE_LOG, self.tree.file(paths.join(path, log_history.NAME)))

    def _collect_model(self, listing: Listing, path: str, contents: Contents) -> None:
        """A checkpoint is all that lies in its folder. A run folder's other folders stand apart."""
        stored_as = paths.storable(path)
        is_checkpoint = stored_as != listing.run_dir
        if not is_checkpoint:
            contents = Contents(contents.files, list(filter(is_shard_folder, contents.folders)))
            if not (contents.folders or any(map(is_trainer_weights, contents.files))):
                return
        files, is_listed_whole = self._files_below(listing, path, contents)
        model = describe_model(files, is_listed_whole=is_listed_whole)
        if not files or (not is_checkpoint and model.weights in ("none", "other")):
            return
        listing.models[stored_as] = model
        if model.config:
            listing.add(Role.ADAPTER_CONFIG, files[model.config])
        if contents.folders or not is_checkpoint:
            self._models_with_folders.add(path)

    def _files_below(
        self, listing: Listing, top: str, contents: Contents
    ) -> tuple[dict[str, File], bool]:
        """The files by their path below `top`, and whether each folder there could be listed."""
        files, is_listed_whole = {}, True
        states, sidecars = listing.files[Role.STATE], listing.files[Role.SIDECAR]
        waiting = [("", contents)]
        while waiting:
            prefix, contents = waiting.pop()
            for name in contents.files:
                path = paths.join(top, prefix + name)
                file = states.get(path) or sidecars.get(path) or self.tree.file(path)
                files[paths.storable(prefix + name)] = file
            for name in contents.folders:
                try:
                    inside = self.tree.list(paths.join(top, prefix + name))
                except OSError:
                    is_listed_whole = False
                else:
                    waiting.append((f"{prefix}{name}/", inside))
        return files, is_listed_whole


def listing_of_link(link: str) -> Listing:
    """A link that a source went through. It shows nothing unless it leads into a checkpoint."""
    folder, name = paths.split(link)
    listing = _part_of_folder(paths.run_dir_of(folder), link, 0)
    _collect_links(listing, folder, [name])
    return listing


def _collect_links(listing: Listing, folder: str, names: Iterable[str]) -> None:
    """Collect those of the folder's links that lead into a checkpoint elsewhere."""
    for name in names:
        link = paths.join(folder, name)
        target = paths.slashed(os.path.realpath(link))
        checkpoint = next(filter(paths.is_checkpoint, paths.lineage(target)), None)
        if checkpoint and not paths.is_within(link, checkpoint):
            listing.models[paths.storable(link)] = SavedModel(links_to=paths.storable(checkpoint))


def _belongs_to(listing: Listing, path: str) -> bool:
    """A log can belong to a run folder above their own."""
    return paths.storable(run_dir_of_file(path)) == listing.run_dir


def _part_of_folder(run_dir: str, path: str, depth: int) -> Listing:
    """A listing that covers only `path`, which lies in the run folder and has this depth."""
    own_depth = max(depth - paths.depth_below(run_dir, path), 0)
    return Listing(paths.storable(run_dir), own_depth, Coverage({paths.storable(path)}))
