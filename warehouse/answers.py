"""The answer to SQL or to a canned query, as rows for the CLI to print or as a frame."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from warehouse.access import Access

if TYPE_CHECKING:
    import polars as pl
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

    from warehouse.query.canned import CannedQuery
    from warehouse.query.shaping import Shape
    from warehouse.query.spelling import Head
    from warehouse.settings import Settings

_log = logging.getLogger(__name__)


class Answer(NamedTuple):
    """Rows that are yet to be computed, which the CLI prints without importing polars."""

    engine: DuckDBPyConnection
    rows: DuckDBPyRelation
    #: Takes the first rows, once they are known. If they show that nothing was found, it warns of
    #: any text in the SQL that looks misspelled.
    hint_if_empty: Callable[[Head], None]


@contextmanager
def of_sql(
    access: Access,
    sql: str,
    params: Mapping[str, Any],
    *,
    allow_files: bool = False,
    frames: Mapping[str, Any] | None = None,
) -> Iterator[Answer]:
    from warehouse.query.reader import add_frames, run_sql
    from warehouse.query.spelling import hint_at_sql

    with access.reading(allow_files=allow_files, any_release=True) as engine:
        if frames:
            add_frames(engine, frames)
        rows = run_sql(engine, sql, params)
        yield Answer(engine, rows, partial(hint_at_sql, engine, sql, params))


def find_query(access: Access, name: str) -> CannedQuery:
    from warehouse.query import canned

    settings = query_settings(access)
    query = canned.find_query(settings, name)
    # A query in the missing folder may replace this one, and be the stricter of the two.
    if query.needs_current_build:
        settings.require_folders("query_paths")
    return query


def query_settings(access: Access) -> Settings:
    """The settings by which canned queries are found, with a warning if some cannot be."""
    from warehouse.settings import MissingFolder, load_settings

    settings = load_settings(access.path)
    try:
        settings.require_folders("query_paths")
    except MissingFolder as error:
        _log.warning("%s Its queries are left out.", error)
    return settings


@contextmanager
def of_query(
    access: Access, query: CannedQuery, params: Mapping[str, Any], shape: Shape
) -> Iterator[Answer]:
    from warehouse.query.canned import run_query
    from warehouse.query.empty_answers import explain_no_rows
    from warehouse.query.shaping import shaped
    from warehouse.query.spelling import hint_at_where

    with access.reading(needs_current_build=query.needs_current_build) as engine:
        rows = run_query(engine, query, params)

        def hint(head: Head) -> None:
            if not head:
                explain_no_rows(engine, query, rows)
            hint_at_where(engine, rows, shape.where, head)

        yield Answer(engine, shaped(rows, shape), hint)


def hinted_frame(answer: Answer) -> pl.DataFrame:
    from warehouse.query.frames import first_rows
    from warehouse.query.spelling import HEAD_ROWS

    frame = as_frame(answer.rows)
    if frame.height < HEAD_ROWS:
        answer.hint_if_empty(first_rows(frame, HEAD_ROWS))
    return frame


def as_frame(rows: DuckDBPyRelation) -> pl.DataFrame:
    from warehouse.query.frames import to_frame

    return to_frame(rows)
