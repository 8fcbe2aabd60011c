"""Finding the run that a user means."""

from duckdb import DuckDBPyConnection

from warehouse.engine import literal
from warehouse.errors import WarehouseError, did_you_mean


def find_run(engine: DuckDBPyConnection, text: str) -> str:
    """The id of the run with this id or name or with this part of a name."""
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
