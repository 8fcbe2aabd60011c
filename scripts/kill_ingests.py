"""Kill ingests at random moments, and check that nothing is lost or doubled.

python scripts/kill_ingests.py [--kills 50] [--seed 0] [--no-build]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random

import polars as pl

from warehouse import Warehouse
from warehouse.layout import INTENT

RUNS = 20
# The child says when its imports are done, so that the kills fall on the work.
CHILD = """
import sys, duckdb, warehouse, warehouse.ingest.update
print(flush=True)
warehouse.Warehouse(sys.argv[1]).ingest(sys.argv[2], build=sys.argv[3] == "True")
print("done", flush=True)
"""


def train(source: Path, steps: int) -> None:
    """Each run saves a checkpoint, and rotates out the one before."""
    for run in range(RUNS):
        for old in source.glob(f"run-{run}/*/trainer_state.json"):
            old.unlink()
        log = [{"step": step, "loss": run + 1 / step} for step in range(1, steps + 1)]
        file = source / f"run-{run}/checkpoint-{steps}/trainer_state.json"
        file.parent.mkdir(parents=True)
        file.write_text(json.dumps({"global_step": steps, "log_history": log}))


def stored_steps(warehouse: Warehouse) -> int:
    """How far the stored runs go. Fails unless the Parquet files hold exactly that state."""
    assert warehouse.verify().problems == ()
    logs, runs, files = (
        pl.read_parquet(warehouse.path / "parquet" / table / "*.parquet")
        for table in ("train_logs", "runs", "state_files")
    )
    [steps] = set(runs["global_step"])
    found = logs.join(runs, "run_id", "left").select("run_name", "step", "loss").rows()
    assert sorted(found) == sorted(
        (f"run-{run}", step, run + 1 / step) for run in range(RUNS) for step in range(1, steps + 1)
    )
    assert files.height == RUNS * steps
    return steps


def ingest_for(seconds: float | None, warehouse: Warehouse, source: Path, build: bool) -> float:
    """Gives how long the ingest took; 0 if it was killed first."""
    command = [sys.executable, "-c", CHILD, str(warehouse.path), str(source), str(build)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as child:
        assert child.stdout
        child.stdout.readline()
        start = time.monotonic()
        with suppress(subprocess.TimeoutExpired):
            assert child.wait(seconds) == 0
        child.kill()
        return time.monotonic() - start if child.stdout.read() else 0


def kill_ingests(folder: Path, kills: int, seed: int, *, build: bool) -> Counter[str]:
    """Counts the kills by what they left."""
    random, source, warehouse = Random(seed), folder / "runs", Warehouse(folder / "runs.warehouse")
    train(source, steps := 1)
    seconds = ingest_for(None, warehouse, source, build)
    left: Counter[str] = Counter()
    while left.total() < kills:
        train(source, steps := steps + 1)
        # The commit comes late, so the kills lean that way, and later still until one misses.
        if took := ingest_for(random.triangular(0, seconds, seconds), warehouse, source, build):
            seconds = took
        else:
            seconds *= 1.1
            when = " mid-commit" if (warehouse.path / INTENT).exists() else ""
            stored = stored_steps(warehouse)
            left[{steps - 1: "the old state", steps: "the new state"}[stored] + when] += 1
            if build:
                assert warehouse.sql("select count(*) from train_logs").item() == RUNS * stored
        warehouse.ingest(source, build=build)
        assert stored_steps(warehouse) == steps
    return left


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-build", action="store_true", help="aim every kill at the store")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        left = kill_ingests(Path(folder), options.kills, options.seed, build=not options.no_build)
    for outcome, kills in sorted(left.items()):
        print(f"{kills} left {outcome}")


if __name__ == "__main__":
    main()
