"""Checks that older DuckDB clients read the same values from every table and view.

Usage: .venv/bin/python scripts/check_old_duckdb.py [WAREHOUSE]

With no WAREHOUSE, it builds one from the samples and the test data. Each client is installed into
a temporary folder, and reads a renamed copy of the database that has nothing beside it.
"""

import json
import math
import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
OLD_CLIENTS = ("1.4.0", "1.5.*")
Tables = dict[str, tuple[list[tuple[str, str]], list[tuple[Any, ...]]]]


def dump(database: str) -> None:
    """Runs under each client, with nothing but duckdb installed."""
    import duckdb

    client = duckdb.connect(database, read_only=True)
    tables: Tables = {}
    for schema, name in client.sql(
        "select table_schema, table_name from information_schema.tables"
    ).fetchall():
        rows = client.sql(f'from "{schema}"."{name}" order by all')
        columns = list(zip(rows.columns, map(str, rows.types), strict=True))
        tables[f"{schema}.{name}"] = (columns, rows.fetchall())
    pickle.dump((duckdb.__version__, tables), sys.stdout.buffer)


def read(python: Path | str, database: Path) -> tuple[str, Tables]:
    command = [str(python), "-I", str(Path(__file__).absolute()), "--dump", database.name]
    version, tables = pickle.loads(subprocess.check_output(command, cwd=database.parent))
    return version, tables


def same(one: object, other: object) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        # A view's sums may be added up in another order.
        return math.isclose(one, other, rel_tol=1e-12) or (math.isnan(one) and math.isnan(other))
    return one == other


def differences(expected: Tables, found: Tables) -> list[str]:
    problems = [f"{name}: seen by one client only" for name in expected.keys() ^ found.keys()]
    for name in sorted(expected.keys() & found.keys()):
        (columns, rows), (old_columns, old_rows) = expected[name], found[name]
        if columns != old_columns:
            problems.append(f"{name}: columns {sorted(set(columns) ^ set(old_columns))} differ")
        elif len(rows) != len(old_rows):
            problems.append(f"{name}: {len(old_rows)} rows, not {len(rows)}")
        else:
            pairs = zip(rows, old_rows, strict=True)
            wrong = (pair for pair in pairs if not all(map(same, *pair)))
            if pair := next(wrong, None):
                problems.append(f"{name}: {pair[1]}, not {pair[0]}")
    return problems


def build(work: Path) -> Path:
    from warehouse import Warehouse

    # Versions differ most in what they make of numbers that are not finite, or nearly not.
    odd = [1.0, math.inf, 1e308, -1e308, math.nan, 0.0, -math.inf, 5e-324] * 8
    log = [
        entry
        for step, value in enumerate(odd, 1)
        for entry in (
            {"step": step, "loss": value, "grad_norm": value, "note": "text"},
            {"step": step, "eval_loss": value, "eval_accuracy": -value},
        )
    ]
    for name, text in {
        "odd": json.dumps({"global_step": 64, "log_history": log}),
        "empty": "",
    }.items():
        (work / "runs" / name).mkdir(parents=True)
        (work / "runs" / name / "trainer_state.json").write_text(text)
    warehouse = Warehouse(work / "runs.warehouse")
    real = [ROOT / "data/samples", ROOT / "tests/data/known", ROOT / "tests/data/flat-folder"]
    warehouse.ingest(*real, work / "runs")
    return warehouse.path


def main() -> int:
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        source = Path(sys.argv[1]) if sys.argv[1:] else build(work)
        database = work / "alone" / "copied.duckdb"
        database.parent.mkdir()
        shutil.copy(source / "warehouse.duckdb", database)
        shutil.rmtree(work / "runs.warehouse", ignore_errors=True)
        current, expected = read(sys.executable, database)
        for index, wanted in enumerate(OLD_CLIENTS):
            python = work / f"client-{index}" / "bin" / "python"
            subprocess.run(
                [sys.executable, "-m", "venv", "--without-pip", python.parents[1]], check=True
            )
            pip = [sys.executable, "-m", "pip", "--python", str(python), "install", "--quiet"]
            subprocess.run([*pip, f"duckdb=={wanted}"], check=True)
            version, found = read(python, database)
            problems = differences(expected, found)
            rows = sum(len(rows) for _, rows in found.values())
            verdict = "differs from" if problems else "agrees with"
            print(f"duckdb {version} {verdict} {current}: {len(found)} tables, {rows:,} rows.")
            for problem in problems:
                print(f"  {problem}")
            failed |= bool(problems)
    return int(failed)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--dump"]:
        dump(sys.argv[2])
    else:
        sys.exit(main())
