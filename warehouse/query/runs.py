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
