"""Running the data tests of the models in a built database."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from warehouse.build.graph import selected
from warehouse.build.model import Model, recorded_models
from warehouse.build.run_model import model_error
from warehouse.database import build_info

_SAMPLE_ROWS = 10


@dataclass(frozen=True)
class TestResult:
    """One data test, as `Warehouse.test` ran it."""

    __test__ = False  # For pytest, which would take the name for a group of its own tests.

    #: The model that declares the test, or the name of the test's own file.
    model: str
    test: str
    failing_rows: int
    #: The first few failing rows.
    sample: list[dict[str, Any]]

    @property
    def passed(self) -> bool:
        return self.failing_rows == 0


def run_tests(engine: duckdb.DuckDBPyConnection, select: Sequence[str]) -> list[TestResult]:
    models = recorded_models(engine)
    files: dict[str, str] = build_info(engine, "tests")["tests"]
    if select:
        models, files = _chosen(models, files, select)
    results = []
    for model in models:
        for name, sql in model.tests.items():
            try:
                results.append(_run(engine, model.label, name, sql))
            except duckdb.Error as error:
                cause = Exception(str(error).partition("\n\nLINE")[0])
                raise model_error(f"{model.path}: {name}", cause) from None
    for path, sql in files.items():
        try:
            results.append(_run(engine, Path(path).name, "returns no rows", sql))
        except duckdb.Error as error:
            raise model_error(path, error) from None
    return results


def _chosen(
    models: list[Model], files: dict[str, str], select: Sequence[str]
) -> tuple[list[Model], dict[str, str]]:
    """A test in a file of its own goes by the file's name, with or without `.sql`."""
    words = {word.lower() for text in select for word in text.replace(",", " ").split()}
    names = {path: {Path(path).name.lower(), Path(path).stem.lower()} for path in files}
    test_names = {name for spellings in names.values() for name in spellings}
    only_tests = test_names - {model.name for model in models}
    picked = selected(models, words - only_tests, also_known=only_tests)
    return (
        [model for model in models if model.name in picked],
        {path: sql for path, sql in files.items() if names[path] & words},
    )


def _run(engine: duckdb.DuckDBPyConnection, model: str, test: str, sql: str) -> TestResult:
    [(count,)] = engine.execute(f"select count(*) from ({sql})").fetchall()
    sample = []
    if count:
        rows = engine.sql(f"from ({sql}) order by all limit {_SAMPLE_ROWS}")
        sample = [dict(zip(rows.columns, row, strict=True)) for row in rows.fetchall()]
    return TestResult(model, test, count, sample)
