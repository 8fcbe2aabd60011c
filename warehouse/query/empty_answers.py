"""Saying why a canned query has no rows."""

import logging

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from warehouse.query.canned import CannedQuery
from warehouse.statements import rows_of

log = logging.getLogger(__name__)


def explain_no_rows(engine: DuckDBPyConnection, query: CannedQuery, rows: DuckDBPyRelation) -> None:
    """Warn of the cause, unless only the user's own `where` or `limit` emptied the `rows`."""
    if query.if_empty and not rows.limit(1).fetchall() and (cause := _cause(engine, query)):
        log.warning("%s", cause)


def _cause(engine: DuckDBPyConnection, query: CannedQuery) -> str | None:
    [(stored, named, chosen, counted)] = rows_of(engine, "names/narrowing")
    if not stored:
        return "The warehouse holds no runs. Add some with `warehouse ingest`."
    if not named:
        return None  # The pattern has had its own warning.
    if not chosen:
        return "No run fits all of the pattern and the labels."
    if not counted:
        return f"{query.if_empty} Every chosen run is excluded."
    return query.if_empty
