"""Reading the runs of a database that changed, each into a listing of its own."""

import io
import sqlite3
from collections.abc import Iterator, Sequence

from warehouse.formats.database import Connection, ListedRun
from warehouse.formats.format import Format
from warehouse.lazy_numpy import np
from warehouse.parse.limits import Refused, too_large
from warehouse.parse.log_limits import MAX_RECORD_BYTES
from warehouse.parse.parsed_log import LogBuilder
from warehouse.secrets import masked_name
from warehouse.sources import paths
from warehouse.sources.archive_stamps import Stamps
from warehouse.sources.databases.connection import Busy
from warehouse.sources.databases.opening import opened
from warehouse.sources.databases.stamps import stamp_of_run
from warehouse.sources.files import File
from warehouse.sources.listing import Listing, Role
from warehouse.sources.spool import Spool

#: A damaged database can give any type in any column, and an error message that is not UTF-8.
_DAMAGE = (sqlite3.Error, ValueError, TypeError)


class NoRuns(Exception):
    """The file is no database of any format."""


def listings_of_runs(
    files: Sequence[File], depth: int, stored: Stamps, spool: Spool, *, is_known: bool
) -> Iterator[Listing]:
    """A run whose stamp is in `stored` is not read, and its listing holds only that stamp."""
    try:
        with opened(files, spool, is_known=is_known) as found:
            if not found:
                raise NoRuns
            connection, own_format = found
            assert own_format.database
            runs = {run.folder or run.key: run for run in own_format.database.list_runs(connection)}
            for folder, run in runs.items():
                # Masking thousands of names is slow, and one that is stored had nothing to mask.
                if (run_dir := paths.run_dir_in_database(files[0].path, folder)) not in stored:
                    run_dir = paths.run_dir_in_database(files[0].path, masked_name(folder))
                stamp = stamp_of_run(run)
                listing = Listing.whole(run_dir, depth + 1, stamp)
                if stored.get(run_dir) != stamp:
                    path = paths.join(run_dir, own_format.name_of_a_run)
                    listing.add(Role.LOG, _read(connection, own_format, run, path, spool))
                yield listing
    except _DAMAGE as error:
        raise _refusal_for(error) from None


def _read(
    connection: Connection, own_format: Format, run: ListedRun, path: str, spool: Spool
) -> File:
    """The run is read now, since a worker may not reach the database, and would find it changed."""
    assert own_format.database
    builder = LogBuilder()
    try:
        own_format.database.read_run(connection, run, builder)
        parsed = builder.close()
    except Busy:
        raise
    except (Refused, *_DAMAGE) as error:
        why = error if isinstance(error, Refused) else _refusal_for(error)
        return File(path, 0, None, stamp_of_run(run), why)
    # The file's own time is that of whichever run logged last.
    last_logged_at = float(np.fmax.reduce(parsed.times, initial=0)) or None
    return spool.add(path, last_logged_at, io.BytesIO(parsed.dump()))._replace(is_parsed=True)


def _refusal_for(error: Exception) -> Refused:
    """SQLite's message is left out, since it can quote what the database holds."""
    code = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
    if code == "SQLITE_TOOBIG":
        return too_large(MAX_RECORD_BYTES)
    return Refused(
        "unreadable",
        f"The database could not be read ({code}). If it is a copy, copy it again.",
    )
