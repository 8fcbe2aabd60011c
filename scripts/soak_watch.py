"""Let `watch` make a thousand passes over growing runs, and check that nothing piles up."""

import argparse
import sys
import tempfile
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parent.parent))

from benchmarks import generate
from warehouse import Warehouse

RUNS = 5
#: How much a measure may grow from the second tenth of the passes to the last.
ALLOWED_GROWTH = 1.25
#: A run's id comes from its log when it was first seen, so runs are compared by name.
OF_THE_INGEST = ["run_id", "first_ingested_at"]


class Done(Exception):
    pass


def measures(root: Path) -> dict[str, int]:
    files = [path for path in root.rglob("*") if path.is_file()]
    process = psutil.Process()
    return {
        "memory in MB": process.memory_info().rss // 10**6,
        "open files": process.num_fds(),
        "threads": process.num_threads(),
        "files in the warehouse": len(files),
        "disk in kB": sum(path.stat().st_size for path in files) // 1000,
    }


def differing_tables(watched: Warehouse, fresh: Warehouse) -> list[str]:
    differing = []
    for table in fresh.describe()["name"]:
        rows = table
        if "run_id" in fresh.sql(f"from {table} limit 0").columns:
            names = "select run_id, run_name as compared_run from runs"
            rows = f"(from {table} left join ({names}) using (run_id))"
        query = f"select columns(lambda c: c not in {OF_THE_INGEST}) from {rows} order by all"
        if not watched.sql(query).equals(fresh.sql(query)):
            differing.append(table)
    return differing


def soak(folder: Path, passes: int) -> bool:
    source, warehouse = folder / "source", Warehouse(folder / "watched")
    history: list[dict[str, int]] = []

    def grow(run: int, entries: int) -> None:
        log = generate.make_log(run, 2000 + entries)
        generate.write_state(source / f"run-{run}", log, 10**7, finished=False)

    def after_pass(found) -> None:
        if found.problems:
            raise SystemExit(found.problems)
        history.append(measures(warehouse.path))
        if len(history) == passes:
            raise Done
        grow(len(history) % RUNS, 2 * (len(history) // RUNS + 1))

    for run in range(RUNS):
        grow(run, 0)
    try:
        warehouse.watch(source, every=0.001, on_pass=after_pass)
    except Done:
        fresh = Warehouse(folder / "fresh")
        fresh.ingest(source)

    tenth, is_flat = passes // 10, True
    for name in history[0]:
        early = max(sample[name] for sample in history[tenth : 2 * tenth])
        late = max(sample[name] for sample in history[-tenth:])
        is_flat &= late <= ALLOWED_GROWTH * early
        print(f"{name}: at most {early:,} in the second tenth, and {late:,} in the last")
    differing = differing_tables(warehouse, fresh)
    print(f"Tables that differ from those of one fresh ingest: {', '.join(differing) or 'none'}")
    return is_flat and not differing


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--passes", type=int, default=1000)
    with tempfile.TemporaryDirectory() as name:
        sys.exit(0 if soak(Path(name), parser.parse_args().passes) else 1)
