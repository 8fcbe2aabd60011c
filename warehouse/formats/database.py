"""What a format declares if it is a SQLite database of many runs."""

import marshal
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

from warehouse.parse.parsed_log import LogBuilder

Rows = list[tuple[Any, ...]]

#: Going through every row of a database of this size takes about a tenth of a second.
_MAX_CHECKSUMMED_BYTES = 16 * 2**20
_ROWS_A_PAGE = 2_000
_ALL_ROWS = "select rowid, {run}, * from {table} where rowid > :after order by rowid limit :size"
_SIZE = "select page_count * page_size from pragma_page_count, pragma_page_size"
#: Later versions can write equal values in two ways, depending on what else refers to them.
_MARSHAL_VERSION = 2


class Connection(Protocol):
    """Reads a database that may be in use. Each statement sees it as some commit left it.

    A statement that a commit interrupts is run again, so each should take milliseconds at most.
    """

    #: The name of the database's file.
    name: str

    def rows(self, sql: str, **parameters: object) -> Rows: ...

    def pages(self, sql: str, size: int, **parameters: object) -> Iterator[Rows]:
        """Many rows, at most `size` at a time.

        The statement ends like `where id > :after order by id limit :size`, where `id` is its first
        column. `:after` is below every number and text at first, and then the last row's `id`.
        """

    def columns(self, table: str) -> set[str]: ...

    def need_index(self, table: str, column: str) -> None:
        """If no index begins with this column, a private copy that has one is read from now on."""


class ListedRun(NamedTuple):
    #: Its id in the tracker.
    key: str
    #: Whatever its reader needs, and changes whenever the run does. Only a digest of it is stored.
    facts: tuple[Any, ...]
    #: The name of its run folder, which must never change. It is the key unless this is given.
    folder: str = ""


class Database(NamedTuple):
    #: The tables by which it is known, each with columns that every version has.
    tables: Mapping[str, set[str]]
    #: Lists the runs that are not deleted. It is called whenever the file has changed.
    list_runs: Callable[[Connection], Iterable[ListedRun]]
    #: Notes one run. It is called only for those whose facts have changed.
    read_run: Callable[[Connection, ListedRun, LogBuilder], None]


def checksums_by_run(database: Connection, run_column: str, *tables: str) -> dict[object, int]:
    """A checksum of each run's rows in these tables, which shows an edit that was made by hand.

    SQLite does not record which rows changed, so all must be read. A large database gives none,
    since one new row would then cost as much as all its runs.
    """
    checksums: dict[object, int] = {}
    [(size,)] = database.rows(_SIZE)
    for table in tables if size <= _MAX_CHECKSUMMED_BYTES else ():
        for page in database.pages(_ALL_ROWS.format(run=run_column, table=table), _ROWS_A_PAGE):
            for row in page:
                data, run = marshal.dumps(row, _MARSHAL_VERSION), row[1]
                checksums[run] = zlib.crc32(data, checksums.get(run, 0))
    return checksums
