"""What is remembered of a run folder's logs: what was read, and where each launch belongs."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import accumulate, chain
from typing import Any, Literal, NamedTuple

from warehouse.formats.format import Format
from warehouse.formats.registry import format_called
from warehouse.parse.launch import Launch
from warehouse.parse.parsed_log import ParsedLog, texts_of
from warehouse.runs.evidence.fingerprints import first_fingerprints
from warehouse.runs.evidence.outputs import outputs_of
from warehouse.runs.history import history_of_launch
from warehouse.secrets.logins import may_hold_a_login, pseudonyms_in, without_logins
from warehouse.sources import paths
from warehouse.store.catalog import Existence, LogLinks, LogTrace, Output, Trace


class BroughtLabels(NamedTuple):
    """Labels that go along with a launch, should it prove to be another training than its run."""

    #: The run that has them now.
    run_id: str
    names: Sequence[str]


class Assignment(NamedTuple):
    """Where one launch of a log belongs."""

    status: Literal["attached", "own_run", "ambiguous"]
    run_id: str | None
    #: What is in doubt.
    detail: str | None = None
    #: The run has a state in the log's own run folder, so no other folder need be searched.
    is_beside_its_state: bool = False
    is_forgotten: bool = False
    #: The launch is ambiguous, is a resume that no state proves, or is like a run that it is not
    #: in. So any file that grows could change where it belongs.
    is_open: bool = False
    #: The labels that the launch had as a run of its own, before it joined another run.
    brought: BroughtLabels | None = None


@dataclass(frozen=True)
class LogFile:
    path: str
    format: Format
    stamp: str = ""
    size: int = 0
    modified_at: float | None = None
    #: How many parts of its run folder lay below the source; they make the name of a run.
    depth: int = 0
    is_present: bool = True
    #: The last ingest that looked into its folder had it among its sources.
    is_listed: bool = True
    #: It is read only because the user named it as a source.
    is_named: bool = False
    #: Why it could not be read the last time. What was read before that is still in `parsed`.
    refusal: tuple[str, str] | None = None
    #: The dump of its `ParsedLog`, the hash to read on by, and the format's version at the time.
    parsed: bytes = b""
    prefix_hash: str = ""
    version: int = 0

    # `holding` works these out from `parsed`, so that most commands need not load that.

    launches: int = 0
    #: What was left out of the file, or why it has no launch.
    detail: str | None = None
    #: The `start` and the length of the history of its first launch.
    start: str = "-"
    entries: int = 0
    #: The fingerprints by which its run is looked for in other folders.
    fingerprints: tuple[int, ...] = ()
    outputs: tuple[Output, ...] = ()
    #: Some path in it has a pseudonym in the place of a login.
    has_pseudonyms: bool = False

    #: One for each launch.
    assignments: tuple[Assignment, ...] = ()

    @property
    def folder(self) -> str:
        return paths.split(self.path)[0]

    @property
    def name(self) -> str:
        return paths.split(self.path)[1]

    @property
    def job(self) -> tuple[str, str]:
        """Equal for the files of one job, such as its standard output and its standard error."""
        return self.folder, self.format.job_of(self.name)

    @property
    def is_lost(self) -> bool:
        """Its launches cannot be made again: a repair lost its content, or its reader is gone."""
        return bool(self.assignments and (self.format.unread_as or not self.parsed))

    @property
    def is_passed_over(self) -> bool:
        """A scan met it under a log's name, but it is something else. Only its stamp is kept."""
        if self.is_named or not self.refusal:
            return False
        reason, _ = self.refusal
        is_likely_other = self.format.has_a_common_name and not self.parsed
        return reason == "unsupported" or (is_likely_other and reason != "too_large")

    def assignment_of(self, launch: int) -> Assignment | None:
        """None for a launch that no ingest has assigned yet."""
        return self.assignments[launch] if launch < len(self.assignments) else None

    def load_launches(self) -> list[Launch]:
        return list(_launches_in(self.format, self.parsed, self.path)) if self.launches else []

    def holding(self, parsed: ParsedLog) -> "LogFile":
        """The file with this content. Raises `Refused` if its launches are past a limit.

        All content passes here on its way to the ledger, so this is where logins are taken out.
        A settings file is kept as it is, as it would be beside a state.
        """
        dumped, has_pseudonyms = parsed.dump(), False
        if not self.format.is_sidecar and may_hold_a_login(texts_of(dumped)):
            parsed = parsed.with_texts(without_logins)
            dumped = parsed.dump()
            has_pseudonyms = bool(pseudonyms_in(texts_of(dumped).decode()))
        launches = _launches_in(self.format, dumped, self.path)
        history = history_of_launch(launches[0], self.format.name) if launches else None
        return replace(
            self,
            parsed=dumped,
            launches=len(launches),
            detail=self.format.detail_of(parsed, launches),
            start=(history and history.start.hex()) or "-",
            entries=history.entries if history else 0,
            fingerprints=tuple(chain.from_iterable(map(first_fingerprints, launches))),
            outputs=outputs_of(launches),
            has_pseudonyms=has_pseudonyms,
        )

    def with_texts(self, change: Callable[[str], str]) -> "LogFile":
        return replace(self, parsed=ParsedLog.load(self.parsed).with_texts(change).dump())

    def as_gone(self) -> "LogFile":
        return replace(
            self, is_present=False, is_listed=False, refusal=None, stamp="", prefix_hash=""
        )

    def run_ids(self) -> list[str]:
        return [each.run_id for each in self.assignments if each.run_id]

    def trace(self, run_dir: str) -> Trace:
        file = paths.below(run_dir, self.path)
        presence: Existence = "present" if self.is_present else "gone"
        return Trace(self.start, self.entries, None, presence, file, self.entries, self.is_listed)


@dataclass(frozen=True)
class FolderLogs:
    #: A path occurs twice where a log was written over by another.
    files: tuple[LogFile, ...] = ()
    #: The fingerprints that all stored runs were searched for, and the folders that had any.
    searched: tuple[int, ...] = ()
    related: tuple[str, ...] = ()
    #: The runs of a tracker, with no state, that trained to their end with this folder as their
    #: `output_dir`; and when each ended.
    tracked_runs: Mapping[str, float | None] = field(default_factory=dict)

    def present(self) -> list[LogFile]:
        return [log for log in self.files if log.is_present]

    def rejects(self) -> dict[str, tuple[str, str]]:
        """An empty log is no reject, and neither is a file that was passed over."""
        return {
            log.path: log.refusal
            for log in self.present()
            if log.refusal and not log.format.holds_only_settings and log.refusal[0] != "empty"
            if not log.is_passed_over
        }

    def own_runs(self) -> dict[str, bool]:
        """The id of each run that these logs make, and whether that run is forgotten."""
        return {
            each.run_id: each.is_forgotten
            for log in self.files
            for each in log.assignments
            if each.run_id and each.status == "own_run"
        }

    def fingerprints(self) -> list[int]:
        """The fingerprints of the logs whose run may lie in another folder."""
        return sorted(
            {
                found
                for log in self.files
                if sum(each.is_beside_its_state for each in log.assignments) < log.launches
                for found in log.fingerprints
            }
        )

    def links(self, run_dir: str) -> LogLinks | None:
        if not (files := [log for log in self.files if log.launches or log.assignments]):
            return None
        fingerprints = self.fingerprints()
        return LogLinks(
            [LogTrace(log.trace(run_dir), sorted(set(log.run_ids()))) for log in files],
            fingerprints,
            set(fingerprints) <= set(self.searched),
            list(self.related),
            any(each.is_open for log in files for each in log.assignments),
            sum(len(log.parsed) for log in files),
            [
                f"{log.path}: {log.assignments[0].detail}"
                for log in files
                if log.is_named and log.is_listed and log.assignments and not log.run_ids()
            ],
            sorted({output for log in files for output in log.outputs}),
            any(log.has_pseudonyms for log in files),
        )

    def parted(self, run_ids: Collection[str]) -> tuple["FolderLogs", "FolderLogs"]:
        """The logs of these runs, and the others."""
        theirs: list[LogFile] = []
        others: list[LogFile] = []
        for log in self.files:
            (theirs if any(i in run_ids for i in log.run_ids()) else others).append(log)
        return replace(self, files=tuple(theirs)), replace(self, files=tuple(others))

    def with_more(self, more: "FolderLogs") -> "FolderLogs":
        related = tuple(sorted({*self.related, *more.related}))
        return FolderLogs(self.files + more.files, (), related, self.tracked_runs)

    def as_gone(self) -> "FolderLogs":
        kept = (
            log.as_gone()
            for log in self.files
            if log.launches
            or log.assignments
            or (log.parsed and not (log.format.gives_launches or log.format.is_sidecar))
        )
        return replace(self, files=tuple(kept))

    def at(self, new_path: Callable[[str], str]) -> "FolderLogs":
        return replace(self, files=tuple(replace(f, path=new_path(f.path)) for f in self.files))

    def dump(self) -> tuple[dict[str, Any] | None, bytes]:
        """Fields for the ledger's record, and all the parsed logs, one after the other."""
        if not (self.files or self.tracked_runs):
            return None, b""
        files = [
            vars(log) | {"parsed": len(log.parsed), "format": log.format.name} for log in self.files
        ]
        return vars(self) | {"files": files}, b"".join(log.parsed for log in self.files)

    @classmethod
    def load(cls, stored: Mapping[str, Any] | None, parsed_logs: bytes) -> "FolderLogs":
        if not stored:
            return cls()
        ends = accumulate(file["parsed"] for file in stored["files"])
        files = (
            _log_file(file, parsed_logs[end - file["parsed"] : end])
            for file, end in zip(stored["files"], ends, strict=True)
        )
        searched, related = tuple(stored["searched"]), tuple(stored["related"])
        return cls(tuple(files), searched, related, stored.get("tracked_runs", {}))


@lru_cache(maxsize=1)
def _launches_in(log_format: Format, dumped: bytes, path: str) -> Sequence[Launch]:
    """A log's launches are needed when it is read, and again when they are assigned to runs."""
    return log_format.launches_in(ParsedLog.load(dumped), path)


def _log_file(stored: dict[str, Any], parsed: bytes) -> LogFile:
    fields: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()
    }
    assignments = tuple(
        Assignment._make([*others, brought and BroughtLabels(*brought)])
        for *others, brought in stored["assignments"]
    )
    fields.update(format=format_called(stored["format"]), parsed=parsed, assignments=assignments)
    fields.update(outputs=tuple(map(Output._make, stored.get("outputs", ()))))
    return LogFile(**fields)
