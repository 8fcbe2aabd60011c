"""The few things most worth knowing about a warehouse's runs, found once a build."""

from duckdb import DuckDBPyConnection

from warehouse.highlight import Highlight
from warehouse.statements import rows_of


def highlights(engine: DuckDBPyConnection) -> list[Highlight]:
    return [
        Highlight(
            f"1 run {what}: {name} ({detail})"
            if runs == 1
            else f"{runs:,} runs {what}, such as {name} ({detail})",
            query,
        )
        for query, what, runs, (name, detail) in rows_of(engine, "build/highlights")
    ]
