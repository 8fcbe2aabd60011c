"""Finding the run that a user means."""

import logging
from collections.abc import Collection

from duckdb import DuckDBPyConnection

from warehouse.engine import literal
from warehouse.errors import WarehouseError, did_you_mean

#: After a name, this means the latest of the runs that wanted that name.
LAST = "@last"
_LATEST = """
    select latest.run_id, latest.run_name
    from staging.namesakes as named
    inner join runs as latest on named.latest_name = latest.run_name
    where $run in (named.run_id, named.run_name, named.wanted_name)
    limit 1
"""
_ABOUT_LAST = f"NAME{LAST} means the latest run of a name."
log = logging.getLogger(__name__)


def find_run(engine: DuckDBPyConnection, text: str) -> str:
    """The id of the run with this id or name or with this part of a name."""
    if text.endswith(LAST) and (latest := _latest(engine, text.removesuffix(LAST))):
        return latest[0]
    wanted = literal(text)
    found = engine.sql(f"""
        select run_id, run_name from runs
        where run_id = {wanted} or contains(lower(run_name), lower({wanted}))
        order by run_id <> {wanted}, run_name <> {wanted}, run_name
    """).fetchall()
    if found and (text in found[0] or len(found) == 1):
        return str(found[0][0])
    if found:
        listed = ", ".join(name for _, name in found[:8]) + (", ..." if len(found) > 8 else "")
        raise WarehouseError(f"'{text}' fits {len(found)} runs: {listed}. Give more of the name.")
    names = [name for (name,) in engine.sql("select run_name from runs").fetchall()]
    raise WarehouseError(
        f"No run is called '{text}'.{did_you_mean(text, names)} `warehouse query runs` lists them."
    )


def find_runs(engine: DuckDBPyConnection, text: str, *, below_folders: bool = False) -> list[str]:
    """The ids of the runs that a glob matches, by name; or of the one run that `text` means.

    With `below_folders`, or where it matches no whole name, a glob may start after any slash.
    """
    if any(character in text for character in "*?["):
        found = engine.sql(
            """
            select run_id, run_name from runs
            where run_name = $text or run_name glob $text or run_name glob '*/' || $text
            qualify $below or run_name = $text or run_name glob $text
                or not bool_or(run_name glob $text) over ()
            order by run_name != $text, run_name
            """,
            params={"text": text, "below": below_folders},
        ).fetchall()
        if found:
            return [found[0][0]] if found[0][1] == text else [run_id for run_id, _ in found]
    return [find_run(engine, text)]


def warn_of_a_later_run(
    engine: DuckDBPyConnection, text: str, run_id: str, also_named: Collection[str] = ()
) -> None:
    """Whoever names a reused folder most likely means what it holds now."""
    latest = None if text == run_id else _latest(engine, run_id)
    if latest and latest[0] != run_id and latest[0] not in also_named:
        log.warning("A later run goes by the name '%s' too: %s. %s", text, latest[1], _ABOUT_LAST)


def _latest(engine: DuckDBPyConnection, run: str) -> tuple[str, str] | None:
    found = engine.sql(_LATEST, params={"run": run}).fetchall()
    return found[0] if found else None
