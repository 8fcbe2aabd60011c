"""The few things most worth knowing about a warehouse's runs."""

from duckdb import DuckDBPyConnection

from warehouse.highlight import Highlight


def highlights(engine: DuckDBPyConnection) -> list[Highlight]:
    kinds = engine.sql("select * exclude (rank) from staging.notable_runs order by rank")
    return [
        Highlight(
            f"1 run {what}: {name} ({detail})"
            if runs == 1
            else f"{runs:,} runs {what}, such as {name} ({detail})",
            query,
        )
        for query, what, runs, name, detail in kinds.fetchall()
    ]
