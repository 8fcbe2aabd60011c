"""Ingesting event files, against reading them with tbparse: whole process against whole process.

python -m benchmarks.events [--runs 100] [--steps 10000] [--rounds 3] [--peer PYTHON] [--images]

tbparse is no dependency of the project. Install it here, or give another Python that has it.
"""

import argparse
import os
import random
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.event_files import START, event, image, scalar, trainer_events
from benchmarks.measure import Case, in_turns, run_once

_PEER = "import sys, tbparse; print(len(tbparse.SummaryReader(sys.argv[1]).scalars))"
_IMAGES, _IMAGE_BYTES = 8192, 2**18
_HEADINGS = "| Case | Median | Range, s | Memory |\n| --- | --- | --- | --- |"


def write_runs(folder: Path, runs: int, steps: int) -> int:
    """Runs that left only their event files. Gives the number of scalars."""
    draw, scalars = random.Random(0), 0
    for run in range(runs):
        log = []
        for step in range(1, steps + 1):
            loss = 0.5 + 2 / (1 + step / 200) + draw.gauss(0, 0.05)
            place = {"step": step, "epoch": 3 * step / steps}
            log.append({"loss": loss, "grad_norm": draw.random(), "learning_rate": 1e-4, **place})
            if step % 500 == 0:
                log.append({"eval_loss": loss, "eval_runtime": 5 + draw.random(), **place})
        scalars += sum(len(entry) - 1 for entry in log)
        file = folder / f"run-{run}/runs/Jan01_00-00-00_host/events.out.tfevents.{run + 1}.host.1.0"
        file.parent.mkdir(parents=True)
        file.write_bytes(trainer_events(log, START + run))
    return scalars


def write_images(folder: Path) -> None:
    """One event file of 2 GB, with a scalar after each image."""
    folder.mkdir(parents=True)
    picture = event(START, 0, image("samples", _IMAGE_BYTES))
    with (folder / "events.out.tfevents.1.host.1.0").open("wb") as file:
        for step in range(1, _IMAGES + 1):
            file.write(picture + event(START + step, step, scalar("loss", 1 / step)))


def compare(cases: dict[str, Case], rounds: int) -> None:
    cpu_seconds = dict.fromkeys(cases, 0.0)
    print(_HEADINGS)
    figures = in_turns(cases, rounds)
    for name, case in cases.items():
        before = os.times()
        run_once(case)
        cpu_seconds[name] = sum(os.times()[2:4]) - sum(before[2:4])
    for name in sorted(cases.keys() - {"tbparse"}) if "tbparse" in cases else ():
        by_clock = figures["tbparse"].seconds / figures[name].seconds
        by_cpu = cpu_seconds["tbparse"] / cpu_seconds[name]
        print(f"{name}: {by_clock:.1f} times as fast by the clock, and {by_cpu:.1f} by CPU time.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer", default=sys.executable, help="a Python that has tbparse")
    parser.add_argument("--images", action="store_true", help="measure a 2 GB file of images")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        source, store = Path(scratch, "archive"), Path(scratch, "runs.warehouse")

        def ingest(*flags: str) -> Case:
            command = [sys.executable, "-m", "warehouse", "ingest", source, "-w", store, *flags]
            return Case(command, lambda: shutil.rmtree(store, ignore_errors=True))

        cases = {"ingest --no-build": ingest("--no-build"), "ingest": ingest()}
        if options.images:
            write_images(source)
        else:
            print(f"{write_runs(source, options.runs, options.steps):,} scalars")
            cases["tbparse"] = Case([options.peer, "-c", _PEER, source])
        compare(cases, options.rounds)


if __name__ == "__main__":
    main()
