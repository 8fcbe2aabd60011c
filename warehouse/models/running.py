"""Running a model's SQL, so that an error names its file."""

import re

import duckdb

from warehouse.errors import ModelError, WarehouseError
from warehouse.models.model import Model


def run_model(model: Model, prefix: str, engine: duckdb.DuckDBPyConnection) -> None:
    """Run a model's SQL after `prefix`, on the same line so that errors keep their lines."""
    try:
        engine.execute(f"{prefix} {model.sql}")
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise WarehouseError(f"{model.path}: {error}") from None
    except duckdb.Error as error:
        raise model_error(model.path, error) from None


def model_error(path: str, error: Exception) -> ModelError:
    """DuckDB's message, led by the file and, where DuckDB tells it, the line."""
    message, line = re.split(r"\s*\nLINE (\d+):.*|$", str(error), maxsplit=1, flags=re.DOTALL)[:2]
    if "PIVOT statements with pivot elements extracted from the data" in message:
        message = "a PIVOT in a view or a per_run model must list its columns: ON x IN ('a', 'b')."
    return ModelError(f"{path}{f':{line}' if line else ''}: {message}")
