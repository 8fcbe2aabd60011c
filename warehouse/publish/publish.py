"""Bringing a schema in PostgreSQL up to date with the warehouse, in one transaction."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from warehouse.errors import UsageError
from warehouse.publish.server import transaction
from warehouse.publish.sources import differing, find_sources, rows_to_send, stamp_rows, stamp_runs
from warehouse.publish.target import RUNS_THEMSELVES, Target

_SCHEMA_BYTES = range(1, 64)


@dataclass(frozen=True)
class Publication:
    """What `Warehouse.publish` did."""

    #: The tables that the schema now holds.
    tables: list[str]
    #: Those of them that changed.
    changed_tables: list[str]
    #: Runs that are new or have changed since the last time.
    sent_runs: int
    removed_runs: int


def publish(
    url: str,
    schema: str,
    warehouse_id: str,
    reading: Callable[[], AbstractContextManager[DuckDBPyConnection]],
) -> Publication:
    if len(schema.encode()) not in _SCHEMA_BYTES or "\0" in schema:
        raise UsageError("The schema needs a name of 1 to 63 bytes.")
    with transaction(url) as server:
        target = Target(server, schema, warehouse_id)
        # Opened only now, so that a publisher that had to wait does not send an older state.
        with reading() as engine:
            return _send_changes(engine, target)


def _send_changes(engine: DuckDBPyConnection, target: Target) -> Publication:
    sources, sent = find_sources(engine), target.stamps()
    runs = stamp_runs(engine)
    changed_runs = differing(sent[RUNS_THEMSELVES], runs)
    changed_tables = []
    for source in sources:
        stamps = {} if source.follows_runs else stamp_rows(engine, source)
        if not target.is_current(source):
            target.replace_table(source, rows_to_send(engine, source, None))
            target.restamp(source.name, stamps, stamps.keys())
        elif keys := changed_runs if source.follows_runs else differing(sent[source.name], stamps):
            target.replace_rows(source, keys, rows_to_send(engine, source, keys))
            target.restamp(source.name, stamps, () if source.follows_runs else keys)
        else:
            continue
        changed_tables.append(source.name)
    target.restamp(RUNS_THEMSELVES, runs, changed_runs)
    names = [source.name for source in sources]
    target.drop_all_but(names)
    removed = len(changed_runs - runs.keys())
    return Publication(names, changed_tables, len(changed_runs) - removed, removed)
