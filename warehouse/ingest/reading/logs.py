"""Reading the logs of a run folder that changed since it was last ingested."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from warehouse.formats.reading import Reading, read_log
from warehouse.ingest.reading.changes import has_changed, is_outdated
from warehouse.ingest.reading.recognising import ListedLog
from warehouse.parse.launch import DAMAGE
from warehouse.parse.limits import Refused, check_limit
from warehouse.parse.parsed_log import LogBuilder, ParsedLog
from warehouse.results.files import gives_scores
from warehouse.runs.log_file import FolderLogs, LogFile
from warehouse.sources import paths
from warehouse.sources.companions import by_path_from
from warehouse.sources.files import File, Vanished
from warehouse.sources.listing import Listing

_NO_ENTRY = "It holds no log entry."
_WHAT_TO_GIVE = "Give the run's output folder, or a file with the entries that the Trainer logged."


def read_logs(listing: Listing, listed: Mapping[str, ListedLog], before: FolderLogs) -> FolderLogs:
    """The folder's logs as they now are. Which runs they belong to is settled later."""
    last_seen = {log.path: log for log in before.present()}
    files = []
    for log in before.files:
        if not log.is_present:
            files.append(log)
        elif log.path not in listed:
            is_gone = listing.coverage.includes(log.path)
            files += _kept_when_gone(log) if is_gone else [replace(log, is_listed=False)]
    for path, found in sorted(listed.items()):
        old = last_seen.get(path)
        if old and not has_changed(old, found.stamp):
            files.append(replace(old, is_listed=True, is_named=old.is_named or found.is_named))
        elif old and gives_scores(old.format) and not _is_only_outdated(old, found):
            # The time of a file of scores tells whose they are, so no rewriting may change it.
            files += [*_kept_when_gone(old), *_read(found, None, listing.depth)]
        else:
            files += _read(found, old, listing.depth)
    return replace(before, files=tuple(sorted(files, key=lambda log: log.path)))


def new_warnings(before: FolderLogs, after: FolderLogs) -> list[str]:
    """A warning for each log that is damaged or died before its first entry, if that is new."""
    old, new = (
        {f"{log.path}: {log.detail}" for log in _without_companions(logs) if _is_notable(log)}
        for logs in (before, after)
    )
    return sorted(new - old)


def _is_notable(log: LogFile) -> bool:
    """Scans meet many logs that are merely empty, and only `log_files` tells of those."""
    if not log.detail:
        return False
    return bool(log.launches or log.is_named or ParsedLog.load(log.parsed).notes_of(DAMAGE))


def unused_named_files(logs: FolderLogs) -> list[str]:
    """A sentence for each file that the user named, that holds no launch, and that is no reject."""
    rejects = logs.rejects()
    return [
        f"{log.path}: {(log.refusal[1] if log.refusal else log.detail) or _NO_ENTRY}"
        for log in _without_companions(logs)
        if log.is_named and log.is_listed and not log.launches and log.path not in rejects
    ]


def _without_companions(logs: FolderLogs) -> list[LogFile]:
    """A job's standard error holds no entry, but is no fault if the job's other file holds some."""
    jobs_that_trained = {log.job for log in logs.present() if log.launches}
    return [log for log in logs.present() if log.launches or log.job not in jobs_that_trained]


def _is_only_outdated(log: LogFile, found: ListedLog) -> bool:
    """The file is as it was, and is read again because its reader has learned more."""
    return log.stamp == found.stamp and is_outdated(log)


def _kept_when_gone(log: LogFile) -> list[LogFile]:
    holds_settings = not log.format.gives_launches and log.parsed
    return [log.as_gone()] if log.launches or log.assignments or holds_settings else []


def _read(found: ListedLog, old: LogFile | None, depth: int) -> Iterator[LogFile]:
    """The log as it now is and, if it was written over, what it held before."""
    is_as_before = old and old.format is found.format
    before = old if old and is_as_before else LogFile(found.file.path, found.format, depth=depth)
    log = replace(
        before,
        stamp=found.stamp,
        modified_at=before.modified_at if before.stamp == found.stamp else found.file.modified_at,
        version=found.format.version,
        is_listed=True,
        is_named=found.is_named,
        refusal=None,
    )
    try:
        parsed, prefix_hash = _parse(found, before)
        log = replace(log.holding(parsed), size=found.file.size, prefix_hash=prefix_hash)
    except Vanished:
        yield from _kept_when_gone(before)
    except Refused as refusal:
        # What an earlier reader made of the file must not be read on from by this one.
        prefix_hash = "" if is_outdated(before) else before.prefix_hash
        yield replace(log, refusal=(refusal.reason, refusal.detail), prefix_hash=prefix_hash)
    else:
        if _goes_on_from(before, log, parsed):
            yield log
        else:
            yield from _kept_when_gone(before)
            yield replace(log, assignments=())


def _goes_on_from(before: LogFile, log: LogFile, parsed: ParsedLog) -> bool:
    """The file still holds all that it held, so its earlier content need not be kept."""
    if not before.parsed or before.stamp == log.stamp:
        return True
    if is_outdated(before) and before.start == log.start and before.size < log.size:
        return True  # A reader that has learned more gives other rows for the same bytes.
    return ParsedLog.load(before.parsed).leads_to(parsed) or _is_the_same_run(before, log, parsed)


def _is_the_same_run(before: LogFile, log: LogFile, parsed: ParsedLog) -> bool:
    """A tracker's store has no order of its own, so new numbers can come before old ones."""
    if before.format.read or len(parsed.values) < len(ParsedLog.load(before.parsed).values):
        return False
    old, new = ({launch.run_key for launch in each.load_launches()} for each in (before, log))
    return old == new and None not in new


def _parse(found: ListedLog, before: LogFile) -> Reading:
    file, log_format = found.file, found.format
    if unread_as := log_format.unread_as:
        raise Refused("unsupported", f"It is {unread_as}, which is not read. {_WHAT_TO_GIVE}")
    size = sum(each.size for each in (file, *found.companions))
    check_limit(size, log_format.max_bytes, "bytes")
    if log_format.read_files:
        return Reading(_parse_files(found))
    # A file that has changed without growing was written over, perhaps only in part.
    can_go_on = before.parsed and file.size > before.size and not is_outdated(before)
    earlier = Reading(ParsedLog.load(before.parsed), before.prefix_hash) if can_go_on else None
    with file.streamed() as stream:
        if file.is_parsed:
            return Reading(ParsedLog.load(stream.read()))
        return read_log(log_format, stream, earlier, will_grow=True)


def _parse_files(found: ListedLog) -> ParsedLog:
    assert found.format.read_files
    limit, builder = found.format.max_bytes, LogBuilder()
    files = by_path_from(paths.split(found.file.path)[0], (found.file, *found.companions))
    check_limit(sum(file.size for file in files.values()), limit, "bytes")

    def content_of(file: File) -> bytes:
        try:
            return file.read(limit)
        except Vanished as vanished:
            # The log itself is still there, and is read again by the next ingest.
            raise (vanished if file is found.file else Refused(*vanished.args)) from None

    found.format.read_files({path: partial(content_of, x) for path, x in files.items()}, builder)
    return builder.close()
