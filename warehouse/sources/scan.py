"""From the sources that a user names to run folders, those that have vanished included."""

import glob
import re
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from typing import IO

from warehouse.formats.registry import format_by_name, is_worth_naming
from warehouse.formats.state import could_be_state
from warehouse.parse.limits import Refused
from warehouse.sources import archive_stamps, paths
from warehouse.sources.addresses import is_url, origin_of, shown
from warehouse.sources.companions import folders_of_companions
from warehouse.sources.databases.names import SIDE_SUFFIXES, could_be_database
from warehouse.sources.databases.schema_pages import MAGIC
from warehouse.sources.databases.visits import DatabaseVisits
from warehouse.sources.files import File, first_line, has_vanished, unreadable
from warehouse.sources.globbing import Pattern, with_patterns
from warehouse.sources.listing import Coverage, Listing, Role
from warehouse.sources.log_folders import run_dir_of_file, run_dir_of_logs_in
from warehouse.sources.passed_over import PassedOver
from warehouse.sources.places import Place, as_stored, place_of
from warehouse.sources.presence import PresenceCheck
from warehouse.sources.spool import Spool
from warehouse.sources.torch_files import TorchFiles
from warehouse.sources.trees import Kind, ListedTree, Tree
from warehouse.sources.walk import Walk, listing_of_link

# With more sources than this, trying each prefix costs more than it saves.
_FEW_SOURCES = 100


@dataclass
class Scan:
    warehouse_dir: str
    spool: Spool
    #: The run folders that are already stored.
    stored: Collection[str]
    named_before: set[str]
    #: Tells, from an archive's root or a database's path, what is stored from it.
    stamps_in: Callable[[str], archive_stamps.Stamps]
    with_logs: bool = True
    #: For each source that is missing or could not be listed, a sentence that says so.
    problems: dict[str, str] = field(default_factory=dict)
    #: For each source that is missing, a regular expression for the paths that it named.
    missing: dict[str, str] = field(default_factory=dict)
    #: Read the archives that lie in folders, as if each were named.
    opens_archives: bool = False
    #: Read an archive even if it is unchanged.
    reopens_archives: bool = False
    #: The stamp for the folders of each archive that was opened, by its root; and that of
    #: each database that was opened, by its path.
    archives_read: dict[str, str] = field(default_factory=dict)
    passed_over: PassedOver = field(default_factory=PassedOver)
    presence_check: PresenceCheck = field(init=False)
    #: The folders that were scanned whole, with the stamp of those that are archives.
    _roots: dict[str, str | None] = field(default_factory=dict)
    _patterns: dict[str, set[Pattern]] = field(default_factory=dict)
    _unlisted: set[str] = field(default_factory=set)
    _beside: dict[str, Walk] = field(default_factory=dict)
    _streams: int = 0
    #: Each archive that has had its turn, with what stopped its reading short.
    _archives: dict[str, Refused | None] = field(default_factory=dict)
    _unread_archives: set[str] = field(default_factory=set)
    _job_outputs: set[str] = field(default_factory=set)
    _named_now: set[str] = field(default_factory=set)
    #: For each host as it is stored, the same with the user name and password that a source gave.
    _logins: dict[str, str] = field(default_factory=dict)
    _torch_files: TorchFiles = field(default_factory=TorchFiles)
    _databases: DatabaseVisits = field(init=False)

    def __post_init__(self) -> None:
        self.presence_check = PresenceCheck(self._place_of_stored)
        self._databases = DatabaseVisits(
            self.spool,
            {path for d in self.stored if (path := paths.outside_database(d)) != d},
            self.stamps_in,
            self.reopens_archives,
            self.archives_read,
            self._unlisted,
        )

    def listings(self, sources: Sequence[str]) -> Iterator[Listing]:
        """Each run folder once. One plain source is streamed, so work starts while we walk."""
        sources = list(dict.fromkeys(map(paths.outside_database, sources)))
        found = (listing for source in sources for listing in self._guarded(source))
        unseen = set(self.stored)
        for listing in found if len(sources) == 1 else _merged(found):
            run_dir, coverage = listing.run_dir, listing.coverage
            unseen.discard(run_dir)
            listing.shows_logs = self.with_logs
            # One source may name a file in a folder that another walked and found no state in.
            if run_dir not in coverage.paths and self._root_over(run_dir):
                coverage.paths.add(run_dir)
            if self._patterns:
                listing.coverage = with_patterns(coverage, self._patterns_over(run_dir))
            yield listing
        for listing in self._unseen(sorted(unseen)):
            listing.shows_logs = self.with_logs
            yield listing

    def count_unread_archives(self) -> int:
        """How many archives lie in the folders, and were read neither now nor before."""
        return len(self._unread_archives - self._archives.keys())

    def count_unread_job_outputs(self) -> int:
        """How many output files of jobs lie in the folders, and were never named."""
        return len(self._job_outputs - self._named_now)

    def _place_of(self, source: str) -> Place:
        return place_of(source, self.warehouse_dir, self.spool)

    def _place_of_stored(self, path: str) -> Place:
        origin = origin_of(path)
        return self._place_of(self._logins.get(origin, origin) + path.removeprefix(origin))

    def _guarded(self, source: str) -> Iterator[Listing]:
        try:
            yield from self._source(source)
        except Exception as error:  # Each remote driver raises errors of its own.
            self.problems[source] = f"Cannot read {shown(source)}: {first_line(error).rstrip('.')}."

    def _source(self, source: str) -> Iterator[Listing]:
        if source == "-":
            yield self._stream(sys.stdin.buffer)
            return
        if not source:  # An unset shell variable must not mean the current folder.
            raise FileNotFoundError("the source is an empty string")
        try:
            place = self._place_of(source)
            kind = place.kind(place.path)
        except Exception:
            if is_url(source):
                self.missing[source] = re.escape(as_stored(source))
            raise
        if is_url(source):
            self._logins[origin_of(place.path)] = origin_of(source.partition("?")[0])
        if kind:
            found = self._path(place, place.path, kind, depth=0)
            yield from _merged(_with_links(found, place)) if place.links else found
        elif glob.has_magic(source):
            yield from _merged(_with_links(self._glob(source, place), place))
        else:
            self.missing[source] = re.escape(paths.storable(place.path))
            raise FileNotFoundError("no such file or folder")

    def _glob(self, source: str, place: Place) -> Iterator[Listing]:
        # The folders that the user is in are no part of the pattern, whatever they are called.
        above = paths.lineage(paths.split(place.path)[0])
        root = next(path for path in above if not glob.has_magic(path) or place.kind(path))
        pattern = Pattern(root, place.path[len(root) :])
        matches, closed = place.glob(pattern)
        if not (matches or closed):
            self.missing[source] = paths.storable(pattern.matches)
            raise FileNotFoundError("the pattern matches nothing")
        for path in sorted({*matches, *closed}):
            depth = max(paths.depth_below(root, path), 1)
            if path in closed:
                yield from self._unreadable(path, "folder", depth, closed[path])
            else:
                yield from self._match(place, path, depth)
        self._patterns.setdefault(paths.storable(root), set()).add(pattern)

    def _match(self, place: Place, path: str, depth: int) -> Iterator[Listing]:
        kind = None
        try:
            if kind := place.kind(path):
                yield from self._path(place, path, kind, depth)
        except FileNotFoundError:  # The Trainer has rotated it away since the pattern was matched.
            pass
        except Exception as error:  # One match must not cost the others.
            yield from self._unreadable(path, kind, depth, error)

    def _unreadable(
        self, path: str, kind: Kind | None, depth: int, error: Exception
    ) -> Iterator[Listing]:
        """Listings that report a path, and keep what is stored from it as it is."""
        path = paths.storable(path)
        self._unlisted.add(path)
        run_dir = paths.run_dir_of(path) if kind == "folder" else run_dir_of_file(path)
        own_depth = max(depth - paths.depth_below(run_dir, path), 0)
        yield Listing(run_dir, own_depth, Coverage(failures={path: unreadable(error)}))
        # A run folder further up may keep its logs there.
        if (above := run_dir_of_logs_in(path)) != path:
            yield Listing(above, 0, Coverage(passed_over={path}))

    def _path(self, place: Place, path: str, kind: Kind, depth: int) -> Iterator[Listing]:
        if kind == "folder":
            tree = place.tree(path, deep=True)
            walk = Walk(tree, self.named_before, self.with_logs, self._unlisted)
            walk.passed_over = self.passed_over
            yield from self._with_archives(place, walk, path, depth)
            self._roots[paths.storable(path)] = None
            self._job_outputs |= walk.job_outputs
        elif kind == "stream":  # A pipe, as from <(...) in a shell.
            with place.open(path) as stream:
                yield self._stream(stream)
        elif paths.is_archive(path):
            yield from self._archive(place, path, place.file(path), depth)
        else:
            yield from self._named_file(place, path, place.file(path), depth)

    def _named_file(self, place: Place, path: str, file: File, depth: int) -> Iterator[Listing]:
        if self.with_logs and (file.path in self._databases.known or _could_be_database(file)):
            files = [file, *_side_files(place, path)]
            yield from self._databases.listings(files, depth, is_named=True)
            if self._databases.is_database[file.path]:
                return
        self._named_now.add(paths.storable(path))
        yield self._walk_beside(place, path).single(path, file, depth)

    def _below(self, walk: Walk, top: str, depth: int) -> Iterator[Listing]:
        """The walk's listings, and then those of the databases that it met."""
        walk.known_databases = self._databases.known
        yield from walk.below(top, depth)
        for files in walk.databases:
            own_depth = depth + paths.depth_below(paths.storable(top), files[0].path)
            yield from self._databases.listings(files, own_depth)

    def _with_archives(self, place: Place, walk: Walk, top: str, depth: int) -> Iterator[Listing]:
        """The walk's listings and, if asked for, those of the archives that it meets."""
        for listing in self._below(walk, top, depth):
            while walk.archives:
                path = walk.archives.pop()
                file = walk.tree.file(path)
                stored = self.stamps_in(file.path + paths.INSIDE)
                is_known = archive_stamps.was_read(stored, file.stamp, with_logs=self.with_logs)
                is_opened = self.opens_archives
                if not is_known and self._torch_files.includes(file, must_be_sure=is_opened):
                    continue
                if is_opened:
                    inside = self._archive(place, path, file, depth + paths.depth_below(top, path))
                    yield from _into_folder(listing, file, inside)
                elif not is_known:
                    self._unread_archives.add(file.path)
            yield listing

    def _stream(self, stream: IO[bytes]) -> Listing:
        self._streams += 1
        path = paths.STDIN if self._streams == 1 else paths.join(paths.STDIN, str(self._streams))
        listing = Listing(paths.STDIN, coverage=Coverage({path}))
        listing.add(Role.STATE, self.spool.add(path, None, stream))
        return listing

    def _walk_beside(self, place: Place, path: str) -> Walk:
        folder, name = paths.split(path)
        has_folders = (log_format := format_by_name(name)) and folders_of_companions(log_format)
        if folder not in self._beside:
            try:
                is_deep = bool(has_folders) or paths.is_checkpoint(folder)
                tree: Tree = place.tree(folder, deep=is_deep)
            except Exception:  # A web server may serve a file and list nothing.
                tree = ListedTree([])
            self._beside[folder] = Walk(tree, self.named_before, self.with_logs)
        return self._beside[folder]

    def _archive(self, place: Place, path: str, file: File, depth: int) -> Iterator[Listing]:
        root = file.path + paths.INSIDE
        holder = Listing(paths.run_dir_of(paths.split(file.path)[0]), 0, Coverage({file.path}))
        stamp = archive_stamps.stamp_of_reading(file.stamp, with_logs=self.with_logs)
        if (unchanged := self._without_opening(holder, file.path, stamp)) is not None:
            yield from (holder, *unchanged)
            return
        members, failure = self._members(place, path, file)
        self._archives[file.path] = failure
        if failure:
            # A tar that is still being copied would have changed by the time a worker read it.
            members = list(map(self.spool.copy_of, members))
            holder.coverage.failures[file.path] = failure
            self._unlisted.add(root)
        else:
            self._roots[root] = stamp
        # An archive that could not be read, or whose end is not known, may do better next time.
        if not failure or (failure.reason != "unreadable" and file.has_size):
            self.archives_read[root] = (
                archive_stamps.stamp_with_refusal(stamp, failure) if failure else stamp
            )
        yield holder
        walk = Walk(ListedTree(members), self.named_before, self.with_logs)
        for listing in self._below(walk, root, depth):
            if failure:
                listing.coverage.paths, listing.models = set(), {}
            listing.archive_stamp = self.archives_read.get(root)
            yield listing

    def _members(self, place: Place, path: str, file: File) -> tuple[list[File], Refused | None]:
        from warehouse.sources.archive import read_archive

        try:
            with place.open(path) as stream:
                return read_archive(file.path, stream, self.spool, with_logs=self.with_logs)
        except Refused as refusal:
            return [], refusal

    def _without_opening(self, holder: Listing, archive: str, stamp: str) -> list[Listing] | None:
        """The listings of an archive that is unchanged or has had its turn; None for any other."""
        root, listings = archive + paths.INSIDE, []
        if archive not in self._archives:
            stored = {} if self.reopens_archives else self.stamps_in(root)
            if set(stored.values()) == {stamp}:
                self._archives[archive], self._roots[root] = None, stamp
            elif earlier := archive_stamps.earlier_refusal(stored, stamp):
                self._archives[archive], given = earlier
                self._unlisted.add(root)
                listings = [Listing(run_dir, archive_stamp=given[run_dir]) for run_dir in given]
            else:
                return None
        if failure := self._archives[archive]:
            holder.coverage.failures[archive] = failure
        return listings

    def _patterns_over(self, path: str) -> set[Pattern]:
        """The patterns that were matched above this path, with no closed folder in between."""
        lineage = paths.lineage(path)
        in_view = [next(lineage), *takewhile(lambda above: above not in self._unlisted, lineage)]
        return {pattern for above in in_view for pattern in self._patterns.get(above, ())}

    def _root_over(self, run_dir: str) -> str | None:
        """The folder or archive that was scanned whole, and that holds this folder."""
        for above in paths.lineage(run_dir):
            if above in self._unlisted:
                return None
            if above in self._roots:
                return above
        return None

    def _unseen(self, run_dirs: list[str]) -> Iterator[Listing]:
        """Stored folders in the sources that showed no state, or lie in an unchanged archive."""
        # Most stored folders may lie outside these sources, and a prefix tells so quickly.
        tops = tuple(sorted({*self._roots, *self._patterns}))
        is_quick = len(tops) < _FEW_SOURCES
        for run_dir in (d for d in run_dirs if not is_quick or d.startswith(tops)):
            if self._unlisted.intersection(paths.lineage(run_dir)):
                continue
            # A scan for states alone opens no database, and so learns nothing of one.
            if not self.with_logs and paths.outermost_file(run_dir) in self._databases.known:
                continue
            if root := self._root_over(run_dir):
                yield Listing(run_dir, 0, Coverage({run_dir}), archive_stamp=self._roots[root])
            elif patterns := self._patterns_over(run_dir):
                yield Listing(run_dir, 0, with_patterns(Coverage(), patterns))
            elif self._is_in_a_vanished_archive(run_dir):
                yield Listing.empty(run_dir)

    def _is_in_a_vanished_archive(self, run_dir: str) -> bool:
        """Whether or not a scan opens the archives that it passes, it sees that one is gone."""
        archive = paths.outside_archive(run_dir)
        if archive == run_dir:
            return False
        was_in_view = self._root_over(archive) or any(
            re.fullmatch(paths.storable(pattern.matches), archive)
            for pattern in self._patterns_over(archive)
        )
        return bool(was_in_view and self.presence_check.look(archive, None).gone)


def _could_be_database(named: File) -> bool:
    """Its first bytes are not asked for where its name is that of a state or a log."""
    name = paths.split(named.path)[1]
    if could_be_database(name):
        return True
    if could_be_state(name.removesuffix(".gz")) or format_by_name(name) or is_worth_naming(name):
        return False
    return named.sample().head.startswith(MAGIC)


def _side_files(place: Place, database: str) -> Iterator[File]:
    for path in (database + suffix for suffix in SIDE_SUFFIXES):
        with suppress(Exception):  # A signed URL gives leave to read one file alone.
            if place.kind(path) == "file":
                yield place.file(path)


def _into_folder(folder: Listing, archive: File, found: Iterator[Listing]) -> Iterator[Listing]:
    """The listings inside an archive. What is seen of the archive itself goes to its folder's."""
    try:
        folder.absorb(next(found))
    except Exception as error:  # An archive that cannot be opened must not cost the folder.
        is_broken_link = isinstance(archive.location, Refused)
        if is_broken_link or not has_vanished(error):
            folder.coverage.failures[archive.path] = unreadable(error)
    yield from found


def _with_links(found: Iterator[Listing], place: Place) -> Iterator[Listing]:
    """The listings, and then those of the links into checkpoints that led to them."""
    yield from found
    yield from filter(Listing.shows_anything, map(listing_of_link, sorted(place.links)))


def _merged(listings: Iterator[Listing]) -> Iterator[Listing]:
    merged: dict[str, Listing] = {}
    for listing in listings:
        if (first := merged.setdefault(listing.run_dir, listing)) is not listing:
            first.absorb(listing)
    yield from merged.values()
