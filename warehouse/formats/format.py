"""What a format declares: how it is recognised, how it is read, and how far it is trusted."""

import glob
import io
import pkgutil
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import IO, Any, NamedTuple

from warehouse.formats.database import Database
from warehouse.parse.launch import DAMAGE, Launch, Precision
from warehouse.parse.log_limits import MAX_TEXT_BYTES
from warehouse.parse.parsed_log import LogBuilder, ParsedLog

#: For a log and each of its companions, by its path from the log's folder: what gives its content.
Files = Mapping[str, Callable[[], bytes]]


class Sample(NamedTuple):
    """A file that the user named as a source, for the formats to recognise."""

    name: str
    #: The first few thousand bytes, and the same as text. Empty if the file cannot be read.
    head: bytes
    text: str
    #: Opens the whole content.
    open: Callable[[], AbstractContextManager[io.BufferedReader]]


class Place(NamedTuple):
    """Where a scan met a file."""

    name: str
    folder_name: str
    #: The names of the files in the same folder.
    beside: Collection[str]
    #: Gives so many of its first bytes, or all if it has fewer. None where that would cost a
    #: request, and in an archive. What is done with them must be quick, as scans meet many.
    peek: Callable[[int], bytes | None] = lambda _: None
    #: The whole path of its folder.
    folder: str = ""


def named(*names: str) -> Callable[[str], bool]:
    """The test for a file that has one of these names, gzipped or not."""
    return {*names, *(f"{name}.gz" for name in names)}.__contains__


def on_first_use(name: str) -> Callable[..., Any]:
    """The function `module:name` of this package. A large reader then costs a scan nothing."""
    return lambda *arguments: pkgutil.resolve_name(f"warehouse.formats.{name}")(*arguments)


def _never(_: object) -> bool:
    return False


def _nothing(*_: object) -> None:
    return None


@dataclass(frozen=True, eq=False, kw_only=True)
class Format:
    #: The name under which the ledger knows the format's files. It must never change.
    name: str
    #: Where two formats have a value for one step and key, that with the higher trust gives it.
    trust: int
    #: What `log_files.kind`, and the `source` of its rows, say. Both default to the name.
    kind: str = ""
    source: str = ""
    #: How the format rounds its numbers. A launch can have a precision of its own.
    precision: Precision = field(default_factory=Precision)
    #: How the format writes a key that it cannot hold as it is. Where another source of the run has
    #: the true key, the rows get that.
    spelling: Callable[[str], str] = str
    #: Raise this when the reader learns to note more, so that stored files are read again.
    version: int = 1

    # Recognising a file. A scan asks `has_name` and then `is_in_place`. For a file that was named
    # as a source, the formats are asked `has_content`, then `has_name`, and last `could_be`.

    has_name: Callable[[str], bool] = _never
    #: Whether a file of that name, which a scan met, is one. With None, scans pass them all over.
    is_in_place: Callable[[Place], bool] | None = lambda _: True
    #: Most files of that name are something else, so one that cannot be opened is no fault.
    #: One that is not `is_in_place` is remembered, and not asked about again until it changes.
    has_a_common_name: bool = False
    #: Whether the content leaves no doubt.
    has_content: Callable[[Sample], bool] = _never
    #: A scan also asks `has_content` of each file that it looks into for a renamed state.
    is_found_by_content: bool = False
    #: Whether the file may be one, if no format is sure of it.
    could_be: Callable[[Sample], bool] = _never
    #: For a format that scans pass over: the names that are worth telling the user of.
    is_worth_naming: Callable[[str], bool] | None = None
    #: The folders that may lie between the file and its run folder, from the innermost outwards.
    folders: tuple[re.Pattern[str], ...] = ()
    #: The name that the file's own folder must have, where its name alone says too little.
    own_folder: re.Pattern[str] | None = None
    #: The other files that are read with it, as globs below its folder. `{name}` is its own name.
    #: `../x` is a file in the folder above. `x/` is all of a folder whose files never change, so a
    #: scan looks only at the folder's own time. No scan searches `x/` or `x/*` for other files.
    companions: tuple[str, ...] = ()

    # Reading. A reader raises `Refused` for a file that it cannot use. The reason "unsupported"
    # says that the file is something else, which is told only if the user named it.

    #: Notes what a stream holds, from the builder's bookmark on. A reader that moves the bookmark
    #: is given only the new bytes when the file has grown.
    read: Callable[[IO[bytes], LogBuilder], None] | None = None
    #: In place of `read`: notes what the file and its companions hold, read where they lie.
    read_files: Callable[[Files, LogBuilder], None] | None = None
    #: In place of `read`, and of all that recognises a file: it is a SQLite database of many runs.
    #: Each run then counts as a log of its own.
    database: Database | None = None
    #: Makes launches of what was noted, given the file's path.
    launches: Callable[[ParsedLog, str], list[Launch]] = lambda *_: []
    #: A sentence on what the user should know of a file with these launches, if anything.
    explain: Callable[[ParsedLog, Sequence[Launch]], str | None] = _nothing
    #: For a tracker whose runs can lie inside each other: a run's id and its parent's, if it has
    #: one. A run with no launch is asked too, since it may lie between two that have.
    nesting: Callable[[ParsedLog], tuple[str, str] | None] | None = None
    max_bytes: int = MAX_TEXT_BYTES
    #: It is text that is read line by line, and so reaches the reader as UTF-8.
    has_lines: bool = False
    #: Little of a file is kept, so it is read while its archive is unpacked.
    is_bulky: bool = False
    #: For a format that has no reader: what one of its files is, as "an unrecognised file".
    unread_as: str | None = None

    # What assigning launches to runs must know of the format.

    #: It is what a job printed. Unrelated jobs print into one folder, each process may print a
    #: copy, a job that runs again writes over the file, and numbers are too coarse to fill gaps.
    is_printed: bool = False
    #: It is written in one go, so it is a picture of a training and saw no launch begin or end.
    is_written_whole: bool = False
    #: Beside a state it is only that state's settings. It is a log where the folder has no state.
    is_sidecar: bool = False
    #: False for a file that holds nothing but settings, or scores of a saved model.
    gives_launches: bool = True
    #: For a tracker: how many folders below the training's working folder a run's folder lies.
    depth_below_working_dir: int = 2
    #: The sources in `params` that its launches give.
    setting_sources: tuple[str, ...] = ()
    #: The part of a file's name that all files of one job share.
    job_of: Callable[[str], str] = str
    #: Completes a file's launches from another file of the job, which has none. It is given the
    #: launches, both files, and how many seconds later the first was last written. None if the
    #: other file adds nothing.
    complete: Callable[[Sequence[Launch], ParsedLog, ParsedLog, float], list[Launch] | None] = (
        _nothing
    )

    def __post_init__(self) -> None:
        for name in ("kind", "source"):
            object.__setattr__(self, name, getattr(self, name) or self.name)
        if self.database:
            object.__setattr__(self, "has_name", self.name_of_a_run.__eq__)
            object.__setattr__(self, "is_in_place", _never)

    @property
    def name_of_a_run(self) -> str:
        """The name under which a run of a database is listed, as if it were a file."""
        return f"{self.name}.run"

    @property
    def holds_only_settings(self) -> bool:
        return self.is_sidecar and not self.gives_launches

    def is_found_in(self, place: Place) -> bool:
        """Whether a scan takes a file that has this format's name for one."""
        if self.own_folder and not self.own_folder.fullmatch(place.folder_name):
            return False
        return self.is_in_place is not None and self.is_in_place(place)

    def companions_of(self, name: str) -> list[str]:
        """The globs for the companions of a file with this name."""
        return [pattern.replace("{name}", glob.escape(name)) for pattern in self.companions]

    def launches_in(self, parsed: ParsedLog, path: str) -> list[Launch]:
        """The launches, with the format's precision where they have none of their own."""
        launches, exact = self.launches(parsed, path), Precision()
        if self.precision == exact:
            return launches
        return [
            replace(launch, precision=self.precision) if launch.precision == exact else launch
            for launch in launches
        ]

    def detail_of(self, parsed: ParsedLog, launches: Sequence[Launch]) -> str | None:
        """What was left out of a file, or else what the format has to say of it."""
        if damage := parsed.notes_of(DAMAGE):
            return str(damage[-1].content)
        return self.explain(parsed, launches)
