"""Completed runs, written again as they stood part of the way through."""

import csv
import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from warehouse import Warehouse
from warehouse.parse.document import to_json_bytes

#: The files that a Trainer writes beside a checkpoint, which know nothing of how the run will go.
SIDECARS = ("training_args.bin", "args.json", "config.json", "adapter_config.json")
#: The fields of a state that are settled before the first step.
PLAN = (
    "max_steps",
    "num_train_epochs",
    "train_batch_size",
    "logging_steps",
    "eval_steps",
    "save_steps",
)

_COMPLETED = """
    select
        run_id as whole_id,
        run_dir,
        runs.max_steps,
        arg_max(path, (state_files.global_step, not is_checkpoint, path)) as path
    from run_summary
    inner join runs using (run_id)
    inner join state_files using (run_id)
    anti join staging.forks using (run_id)
    where status = 'completed' and duplicate_of is null and runs.max_steps > 0
    group by all
    order by path
"""


def completed_runs(whole: Warehouse, archives: Sequence[Path]) -> pl.DataFrame:
    """Each completed training once, with its last state file and the project that it is from."""
    runs = whole.sql(_COMPLETED)
    projects = [_project_of(Path(path), archives) for path in runs["path"]]
    return runs.with_columns(origin=pl.Series(projects))


def _project_of(path: Path, archives: Sequence[Path]) -> str:
    """The top folder or, where a SOURCES.tsv beside the archive credits one, the repository."""
    archive = next(archive for archive in archives if path.is_relative_to(archive))
    folders = path.relative_to(archive).parts
    credits = archive.parent / "SOURCES.tsv"
    if credits.exists():
        for row in csv.DictReader(credits.read_text().splitlines(), delimiter="\t"):
            if row["folder"] in folders[:2]:
                return row["repository"]
    return f"{archive.name}/{folders[0]}"


def cut_state(state: dict[str, Any], step: int) -> dict[str, Any]:
    """The state at a step. It has no summary, best metric or stop flag, which tell of the end."""
    log = []
    for entry in state["log_history"]:
        if entry.get("step") is not None and entry["step"] > step:
            break
        if entry.get("step") is not None and "total_flos" not in entry:
            log.append(entry)
    dated = [entry for entry in log if entry["step"] > 0 and entry.get("epoch")]
    epoch = dated[-1]["epoch"] * step / dated[-1]["step"] if dated else None
    plan = {name: state[name] for name in PLAN if name in state}
    return {**plan, "global_step": step, "epoch": epoch, "log_history": log}


def cut_warehouse(
    runs: pl.DataFrame, shares: Sequence[float], folder: Path
) -> tuple[Warehouse, pl.DataFrame]:
    """A warehouse of each run cut at each share of its steps, and which run and cut each is."""
    cuts = []
    for run in runs.iter_rows(named=True):
        source = Path(run["path"])
        state = json.loads(to_json_bytes(source.read_bytes()))
        for share in shares:
            step = int(share * run["max_steps"])
            # A project of its own keeps each cut from being judged beside the others.
            target = folder / "cuts" / f"{run['whole_id']}-{share}" / "run"
            target.mkdir(parents=True)
            (target / "trainer_state.json").write_text(json.dumps(cut_state(state, step)))
            for name in SIDECARS:
                for place in (Path(run["run_dir"]), source.parent):
                    if (place / name).is_file():
                        shutil.copyfile(place / name, target / name)
            cuts.append((str(target), run["whole_id"], run["origin"], run["path"], share))
    warehouse = Warehouse(folder / "cuts.warehouse")
    warehouse.ingest(folder / "cuts")
    columns = ["run_dir", "whole_id", "origin", "path", "cut"]
    named = pl.DataFrame(cuts, schema=columns, orient="row")
    ingested = warehouse.sql("select run_id, run_dir from runs")
    return warehouse, named.join(ingested, on="run_dir").drop("run_dir")
