"""Score the rules on simulated runs and on labelled public ones, and print the manual's tables."""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import given_runs
from generate_docs import grid
from models import labelled, simulated

VERDICTS = ("failed", "warning", "ok")


def simulated_table(outcomes):
    """Kinds of run with the same figures share a row."""
    kinds = defaultdict(list)
    for kind in (*simulated.HEALTHY, *simulated.FAULTS):
        found = outcomes[kind.__name__]
        story = "healthy" if kind in simulated.HEALTHY else "faulty"
        shares = [f"{found[verdict] / found['runs']:.1%}" for verdict in VERDICTS]
        kinds[story, f"{found['runs']:,}", *shares].append(f"`{kind.__name__}`")
    rows = [(", ".join(names), *figures) for figures, names in kinds.items()]
    return grid(["Simulated runs", "Story", "Each", *(f"`{name}`" for name in VERDICTS)], rows)


def labelled_table(runs):
    rows = []
    for label in ("dead", "doubtful", "sound", "cannot tell"):
        own = [run for run in runs if run["label"] == label]
        verdicts = [sum(run["verdict"] == name for run in own) for name in (*VERDICTS, "unknown")]
        agreements = [run["state_agrees"] for run in own if run["state_agrees"] is not None]
        agreed = f"{sum(agreements)} of {len(agreements)}" if agreements else ""
        rows.append((label, len(own), *verdicts, agreed))
    heading = ["Label", "Runs", *(f"`{name}`" for name in (*VERDICTS, "unknown"))]
    return grid([*heading, "Convergence agrees"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "archives", nargs="*", type=Path, help="folders of runs, each with a labels.tsv"
    )
    parser.add_argument("--healthy", type=int, default=6000, help="number of plain healthy runs")
    parser.add_argument("--faulty", type=int, default=200, help="number of runs of each fault")
    parser.add_argument("--seed", type=int, default=1_000_000, help="seed of the first run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.archives:
            judged = labelled.judge(options.archives, Path(folder, "labelled.warehouse"))
            print(labelled_table(judged), end="\n\n")
            for run in filter(labelled.disagrees, judged):
                print(*(f"{name}={value}" for name, value in run.items()), file=sys.stderr)
        runs = simulated.archive(options.healthy, options.faulty, options.seed)
        print(simulated_table(simulated.outcomes(given_runs.build(Path(folder), runs))))
