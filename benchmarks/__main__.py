"""Run the benchmarks and print their figures as markdown: python -m benchmarks [SUITE...]."""

import argparse
import compileall
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

import duckdb

from benchmarks import generate
from benchmarks.bench import WAREHOUSE, Bench
from benchmarks.measure import Case, in_turns, run_once
from benchmarks.trackers import trackers
from warehouse import Warehouse

HERE = Path(__file__).parent
TABLES = ("runs", "train_logs", "evals")
SHORT_ENTRIES = 50


def row_counts(pattern: str) -> list[int]:
    return [duckdb.sql(f"from '{pattern.format(table)}'").shape[0] for table in TABLES]


def peers(bench: Bench) -> None:
    scripts = {
        f"{name} script": Case(
            [sys.executable, HERE / f"peer_{name}.py", bench.standard, bench.folder / name],
            partial(bench.cleared, name),
            bench.standard,
        )
        for name in ("pandas", "duckdb")
    }
    cases = {
        **scripts,
        "parse only": Case(
            [sys.executable, HERE / "parse_only.py", bench.standard], reads=bench.standard
        ),
        "ingest --no-build": bench.ingest(bench.standard, "--no-build"),
        "ingest": bench.ingest(bench.standard),
    }
    figures = in_turns(cases, bench.rounds)
    ours = row_counts(f"{bench.folder}/out/parquet/{{}}/*.parquet")
    for name in ("pandas", "duckdb"):
        if (theirs := row_counts(f"{bench.folder}/{name}/{{}}.parquet")) != ours:
            raise SystemExit(f"Row counts differ: ours {ours}, {name} {theirs}")
    peer = min(figures[name].seconds for name in scripts)
    speed = {name: peer / figure.seconds for name, figure in figures.items()}
    bench.target(
        "`ingest --no-build`, speed against the faster peer",
        speed["ingest --no-build"],
        2.2,
        "x",
        least=True,
    )
    bench.target("`ingest`, speed against the faster peer", speed["ingest"], 1.2, "x", least=True)


def growing_run(bench: Bench, name: str) -> tuple[Path, Callable[[], None]]:
    """The folder of a run in progress, and a function that makes the run grow."""
    folder, entries = bench.folder / name, count(500, 50)

    def grow() -> None:
        log = generate.make_log(-1, next(entries))
        generate.write_state(folder / "run", log, 10**6, finished=False)

    grow()
    return folder, grow


def again(bench: Bench) -> None:
    growing, grow = growing_run(bench, "growing")
    command = [WAREHOUSE, "ingest", bench.standard, growing, "-w", bench.folder / "out"]
    cases = {
        "ingest, the first time": Case(command, partial(bench.cleared, "out"), bench.standard),
        "ingest, nothing changed": Case(command),
        "ingest, one run grew": Case(command, grow),
    }
    first, same, grew = (figure.seconds for figure in in_turns(cases, bench.rounds).values())
    bench.target("Nothing changed, share of the first", 100 * same / first, 10, "%")
    bench.target("One run grew, share of the first", 100 * grew / first, 20, "%")


def update(bench: Bench) -> None:
    cases = {}
    for runs in (bench.runs // 2, 5 * bench.runs):
        run_once(bench.ingest(bench.of_runs(runs), into=f"out-{runs}"))
        growing, grow = growing_run(bench, f"growing-{runs}")
        case = Case([WAREHOUSE, "ingest", growing, "-w", bench.folder / f"out-{runs}"], grow)
        # The first update copies the database. Later ones reuse the file before.
        for _ in range(2):
            run_once(case)
        cases[f"ingest of one run that grew, among {runs:,}"] = case
    few, many = (figure.seconds for figure in in_turns(cases, 3 * bench.rounds).values())
    bench.target("One run grew, among ten times the runs", many / few, 1.3, "x")


def tar(bench: Bench) -> None:
    def pack(folder: Path) -> None:
        shutil.make_archive(str(folder / "runs"), "tar", bench.standard)

    packed = bench.archive(f"tar-{bench.runs}", pack) / "runs.tar"
    cases = {
        "ingest of the folder": bench.ingest(bench.standard),
        "ingest of a tar file": bench.ingest(packed),
        "ingest --no-build of the folder": bench.ingest(bench.standard, "--no-build"),
        "ingest --no-build of a tar file": bench.ingest(packed, "--no-build"),
    }
    folder, file, bare_folder, bare_file = in_turns(cases, bench.rounds).values()
    bench.target("A tar file, against its folder", file.seconds / folder.seconds, 1.5, "x")
    bench.target("The same with `--no-build`", bare_file.seconds / bare_folder.seconds, 1.5, "x")


def publish(bench: Bench) -> None:
    from tests.postgres import running_server

    growing, grow = growing_run(bench, "growing")
    run_once(bench.ingest(bench.standard))
    warehouse = Warehouse(bench.folder / "out")

    def change() -> None:
        grow()
        warehouse.ingest(growing)

    change()
    with running_server(is_durable=True) as url:
        from adbc_driver_postgresql import dbapi

        def drop_schema() -> None:
            with dbapi.connect(url, autocommit=True) as server, server.cursor() as cursor:
                cursor.execute("drop schema if exists warehouse cascade")

        command = [WAREHOUSE, "publish", url, "-w", warehouse.path]
        cases = {
            "publish, the first time": Case(command, drop_schema),
            "publish, one run grew": Case(command, change),
        }
        first, later = (figure.seconds for figure in in_turns(cases, bench.rounds).values())
    bench.target("Publishing one changed run, share of the first", 100 * later / first, 10, "%")


def queries(bench: Bench) -> None:
    run_once(bench.ingest(bench.standard))
    out = bench.folder / "out"
    opening = "import duckdb, sys; duckdb.connect(sys.argv[1], read_only=True)"
    cases = {
        "import duckdb and open the file": Case(
            [sys.executable, "-c", opening, out / "warehouse.duckdb"]
        ),
        'sql "select 1"': Case([WAREHOUSE, "sql", "select 1", "-w", out]),
        "query convergence": Case([WAREHOUSE, "query", "convergence", "-w", out]),
        "build, nothing to do": Case([WAREHOUSE, "build", "-w", out]),
    }
    floor, sql, query, build = (f.seconds for f in in_turns(cases, 3 * bench.rounds).values())
    bench.target('`sql "select 1"`, against opening the file', sql / floor, 2, "x")
    bench.target("`query convergence`, against opening the file", query / floor, 2, "x")
    bench.target("`build` with nothing to do", build, 0.6, " s")


def trials(bench: Bench) -> None:
    cases = {}
    for settings in (250, 2000):
        write = partial(generate.write_wide_sweep, settings=settings)
        run_once(bench.ingest(bench.archive(f"wide-{settings}", write), into=f"out-{settings}"))
        command = [WAREHOUSE, "query", "trials", "-w", bench.folder / f"out-{settings}"]
        cases[f"query trials, {settings:,} settings"] = Case([*command, "--format", "csv"])
    few, many = (figure.seconds for figure in in_turns(cases, bench.rounds).values())
    bench.target("`query trials`, with eight times the varying settings", many / few, 10, "x")


def checkpoints(bench: Bench) -> None:
    for flags in (("--no-build",), ()):
        name = " ".join(["ingest", *flags])
        cases = {
            f"{name}, final files": bench.ingest(bench.standard, *flags, into="final"),
            f"{name}, 10 checkpoints each": bench.ingest(bench.of_runs(bench.runs, 10), *flags),
        }
        final, every = (figure.seconds for figure in in_turns(cases, bench.rounds).values())
        counts = [
            row_counts(f"{bench.folder}/{to}/parquet/{{}}/*.parquet") for to in ("final", "out")
        ]
        if counts[0] != counts[1]:
            raise SystemExit(f"Checkpoints changed the row counts: {counts}")
        bench.target(f"`{name}` with checkpoints, against final files", every / final, 2, "x")


def scale(bench: Bench) -> None:
    cases = {
        "ingest, standard": bench.ingest(bench.standard),
        "ingest, ten times the runs": bench.ingest(bench.of_runs(10 * bench.runs)),
    }
    one, ten = in_turns(cases, bench.rounds).values()
    bench.target("Ten times the runs, time", ten.seconds / one.seconds, 11, "x")
    bench.target("Ten times the runs, memory", ten.megabytes / 1000, 2, " GB")


def short_runs(bench: Bench) -> None:
    cases = {}
    for runs in (10_000, 100_000):
        write = partial(generate.write_archive, runs=runs, entries=SHORT_ENTRIES)
        cases[f"ingest, {runs:,} short runs"] = bench.ingest(bench.archive(f"short-{runs}", write))
    few, many = in_turns(cases, bench.rounds).values()
    bench.target("100,000 short runs against 10,000, time", many.seconds / few.seconds, 11, "x")
    bench.target("100,000 short runs, memory", many.megabytes / 1000, 3, " GB")


def shapes(bench: Bench) -> None:
    for write, unit, size in (
        (generate.write_long_state, "entries", 500_000),
        (generate.write_long_reinforcement_state, "rewards", 250_000),
        (generate.write_wide_state, "keys", 5_000),
    ):
        cases = {}
        for n in (size // 5, size):
            archive = bench.archive(f"{unit}-{n}", lambda root, n=n, write=write: write(root, n))
            megabytes = (archive / "run" / "trainer_state.json").stat().st_size / 1e6
            cases[f"ingest, one state of {n:,} {unit} ({megabytes:.1f} MB)"] = bench.ingest(archive)
        small, large = in_turns(cases, bench.rounds).values()
        bench.target(f"Five times the {unit}, time", large.seconds / small.seconds, 5, "x")
        bench.target(f"Five times the {unit}, memory", large.megabytes / small.megabytes, 5, "x")


def ingest_by(checkout: Path, *arguments: object) -> list:
    """The command that runs a checkout's code, whichever one is installed."""
    # Worker processes inherit the variable, and -P keeps the current folder off the path.
    python = ["env", f"PYTHONPATH={checkout}", sys.executable, "-P"]
    return [*python, "-m", "warehouse", "ingest", *arguments]


def ingest_in_one_process(bench: Bench, into: str, *sources: Path) -> list:
    """Workers start only for a large ingest, and their CPU time would blur a ratio."""
    return ingest_by(HERE.parent, *sources, "--no-build", "--jobs", 1, "-w", bench.folder / into)


def sweep(bench: Bench) -> None:
    """Trials that share a warm-up, with a Slurm file each: 50 and 500 of them by default."""
    cases, few = {}, max(bench.runs // 80, 1)
    for trials in (few, 10 * few):
        archive = bench.cleared(f"sweep-{trials}")
        generate.write_sweep(archive, trials)
        command = ingest_in_one_process(bench, "out", archive / "trials", archive / "slurm/*.out")
        cases[f"ingest, {trials:,} trials with Slurm files"] = Case(
            command, partial(bench.cleared, "out")
        )
    last_steps = count(generate.TRIAL_STEPS + 10, 10)

    def grow() -> None:
        with (archive / "slurm/slurm-1000.out").open("a") as output:
            output.write(generate.console_output(generate.sweep_log(0, next(last_steps))[-1:]))

    # In each round, this case finds the warehouse that the larger sweep has just made.
    cases["the larger, after one Slurm file grew"] = Case(command, grow)
    one, ten, grew = (figure.cpu_seconds for figure in in_turns(cases, bench.rounds).values())
    bench.target("Ten times the trials with a shared warm-up, CPU", ten / one, 12, "x")
    bench.target(
        "One of their logs grew, share of the first ingest's CPU", 100 * grew / ten, 50, "%"
    )


def renames(bench: Bench) -> None:
    """Runs with identical logs whose folders are all renamed: 200 and 2,000 by default."""

    def store_and_rename(runs: int, command: list) -> None:
        bench.cleared("out")
        archive = bench.cleared("identical")
        generate.write_identical_runs(archive, runs)
        run_once(Case(command))
        for folder in list(archive.iterdir()):
            folder.rename(folder.with_name(f"renamed-{folder.name}"))

    command = ingest_in_one_process(bench, "out", bench.folder / "identical")
    few = max(bench.runs // 20, 1)
    cases = {
        f"ingest, {runs:,} identical runs renamed": Case(
            command, partial(store_and_rename, runs, command), is_quiet=True
        )
        for runs in (few, 10 * few)
    }
    one, ten = (figure.cpu_seconds for figure in in_turns(cases, bench.rounds).values())
    bench.target("Ten times the identical runs renamed, CPU", ten / one, 12, "x")


def baseline(bench: Bench) -> None:
    """A first ingest, against the checkout that --baseline gives."""
    if bench.baseline is None:
        return
    compileall.compile_dir(bench.baseline / "warehouse", quiet=1)
    for name, archive, flags, limit in (
        ("`ingest` of the samples", HERE.parent / "data" / "samples", (), 0.7),
        ("`ingest --no-build`", bench.standard, ("--no-build",), 1),
        ("`ingest`", bench.standard, (), 1),
    ):
        cases = {
            f"{name}, {whose}": Case(
                ingest_by(checkout, archive, *flags, "-w", bench.folder / into),
                partial(bench.cleared, into),
                archive,
            )
            for whose, checkout, into in (
                ("the baseline", bench.baseline, "baseline"),
                ("this checkout", HERE.parent, "out"),
            )
        }
        theirs, ours = in_turns(cases, bench.rounds).values()
        counts = [
            row_counts(f"{bench.folder}/{to}/parquet/{{}}/*.parquet") for to in ("baseline", "out")
        ]
        if counts[0] != counts[1]:
            raise SystemExit(f"The baseline stored other row counts: {counts}")
        ratio = ours.seconds / theirs.seconds
        bench.target(f"{name}, time against the baseline", ratio, limit, "x")


SUITES = {
    suite.__name__: suite
    for suite in (
        peers,
        again,
        update,
        tar,
        publish,
        queries,
        trials,
        checkpoints,
        scale,
        short_runs,
        shapes,
        sweep,
        renames,
        trackers,
        baseline,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    parser.add_argument("--runs", type=int, default=4000, help="runs in the standard archive")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--dir", type=Path, default=Path(tempfile.gettempdir(), "warehouse-bench"))
    parser.add_argument(
        "--baseline", type=Path, help="another checkout, for the suite of that name"
    )
    parser.add_argument("--peer", type=Path, help="a Python with mlflow, and wandb 0.32 or later")
    parser.add_argument("--datastore-peer", type=Path, help="a Python with wandb 0.22")
    options = parser.parse_args()
    checkout = options.baseline and options.baseline.resolve()
    if checkout and not (checkout / "warehouse/__main__.py").is_file():
        parser.error(f"{checkout} is no checkout of trainer-warehouse")
    if "baseline" in options.suites and not checkout:
        parser.error("the suite baseline needs --baseline")
    if unknown := set(options.suites) - SUITES.keys():
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")

    # An installed package is compiled; a checkout may not be.
    compileall.compile_dir(HERE.parent / "warehouse", quiet=1)
    options.dir.mkdir(parents=True, exist_ok=True)
    bench = Bench(
        options.dir, options.runs, options.rounds, checkout, options.peer, options.datastore_peer
    )
    print("| Process | Median | Range | Peak memory |\n| --- | --- | --- | --- |")
    for name in options.suites or SUITES:
        SUITES[name](bench)
    print("\n| Measure | Figure | Target | |\n| --- | --- | --- | --- |", *bench.targets, sep="\n")


if __name__ == "__main__":
    main()
