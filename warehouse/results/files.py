"""A folder's files of scores, which its record keeps among its logs."""

from collections.abc import Container, Iterator
from dataclasses import replace
from typing import Any

from warehouse.formats.format import Format
from warehouse.parse.parsed_log import ParsedLog
from warehouse.parse.scores import evaluation_in
from warehouse.runs.log_file import FolderLogs, LogFile
from warehouse.runs.record import Record


def gives_scores(log_format: Format) -> bool:
    return not (log_format.gives_launches or log_format.is_sidecar)


def without_score_files(logs: FolderLogs) -> FolderLogs:
    """The logs that tell of trainings. A damaged file of scores says nothing about any run."""
    if not any(map(_is_a_score_file, logs.files)):
        return logs
    return replace(logs, files=tuple(log for log in logs.files if not _is_a_score_file(log)))


def listed_score_files(logs: FolderLogs) -> list[LogFile]:
    """Those that the last ingest had among its sources, whether or not they could be read."""
    listed = (log for log in logs.present() if log.is_listed and not log.is_passed_over)
    return list(filter(_is_a_score_file, listed))


def without_copied_scores(
    before: FolderLogs, after: FolderLogs, redated_folders: Container[str]
) -> FolderLogs:
    """A file that holds again what it once held keeps the time at which that was first written.

    It counts as a second evaluation only if it could be one, and if it did not get its new time
    along with an unchanged state. `redated_folders` has the folders of such states.
    """
    files = list(after.files)
    gone = {(x.path, x.parsed): x for x in files if not x.is_present and gives_scores(x.format)}
    stamps = {log.path: log.stamp for log in before.present() if not log.refusal} if gone else {}
    for log in after.present() if gone else ():
        earlier = gone.get((log.path, log.parsed))
        if earlier is None or stamps.get(log.path) == log.stamp:
            continue
        is_a_copy = (
            log.modified_at == earlier.modified_at
            or log.folder in redated_folders
            or not evaluation_in(ParsedLog.load(log.parsed)).could_recur
        )
        if is_a_copy:
            files[files.index(log)] = replace(log, modified_at=earlier.modified_at)
            files.remove(earlier)
    return replace(after, files=tuple(files))


def file_score_rows(run_dir: str, record: Record) -> Iterator[tuple[Any, ...]]:
    """The folder's rows of the table `file_scores`."""
    for log in record.logs.files:
        if gives_scores(log.format) and log.parsed:
            parsed = ParsedLog.load(log.parsed)
            source, scores, *about, _runtime = evaluation_in(parsed)
            checksum = int(parsed.values[0])
            file = (run_dir, log.path, checksum, log.modified_at, log.is_present, source, *about)
            yield from ((*file, *score) for score in scores)


def _is_a_score_file(log: LogFile) -> bool:
    """A file that the user named, and that is something else, is rejected as any other would be."""
    is_something_else = log.refusal is not None and log.refusal[0] == "unsupported"
    return gives_scores(log.format) and not (log.is_named and is_something_else)
