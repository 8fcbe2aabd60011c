"""Deleting all that is reclaimable harms nothing, in random trees of runs.

What must survive is worked out from the story and the disk, and not from the warehouse.
"""

import json
import os
import random
import shutil
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import pytest
from run_folders import EVERY, FORMS, START, log_of, put, save_checkpoint, save_model

pytestmark = pytest.mark.slow

TREES = 30
#: Few names, so that the end of a path often fits several folders.
FOLDERS = ["out", "sft", "run 1", "exp/out", "exp/v2"]


@dataclass
class Run:
    folder: Path
    log: list
    checkpoints: dict = field(default_factory=dict)


@dataclass
class Story:
    rng: random.Random
    top: Path
    runs: list = field(default_factory=list)
    #: The folders that another run began from, or that are pinned.
    needed: set = field(default_factory=set)
    pins: dict = field(default_factory=dict)
    clock: int = START

    def spelled(self, folder):
        below = folder.relative_to(self.top.parent)
        return self.rng.choice(
            [
                str(folder),
                f"./{below}/",
                f"../{folder.parent.name}/{folder.name}",
                f"/mnt/cluster/{below}",
                f"C:\\runs\\{below}".replace("/", "\\"),
            ]
        )

    def add_run(self, project):
        rng, name = self.rng, f"{project.name}/{len(self.runs)}"
        others = [run for run in self.runs if run.folder.is_relative_to(project)]
        parent = rng.choice(others) if others else None
        step = rng.choice(list(parent.checkpoints)) if parent else 0
        origin = parent and parent.checkpoints[step]
        kind = rng.choice(["new", "adapter", "nested", "resume", "fork"]) if parent else "new"
        if kind == "fork" and step == max(parent.checkpoints):
            kind = "resume"  # In the same folder, that would be the same run going on.

        folder = project / str(len(self.runs)) / rng.choice(FOLDERS)
        form, base, begun = rng.choice(["whole", "sharded", "fsdp"]), None, []
        if kind == "adapter":
            form, base = "adapter", self.spelled(origin)
        elif kind == "nested":
            folder = origin / str(len(self.runs)) / rng.choice(FOLDERS)
        elif kind in ("resume", "fork"):
            begun = [entry for entry in parent.log if entry["step"] <= step]
        self.needed |= set() if kind == "new" else {origin}

        first = step + EVERY if begun else EVERY
        if kind == "fork":
            # It saves at steps that the other never did, so neither writes over the other.
            folder = parent.folder
            used = {min(run.checkpoints) % EVERY for run in others if run.folder == folder}
            first = next(n for n in count(step + EVERY) if n % EVERY not in used)
        losses = [round(rng.uniform(0.5, 0.6), 6) for _ in range(rng.randint(2, 6))]
        run = Run(folder, begun + log_of(name, losses, first))
        self.save(run, first, form, base)
        self.runs.append(run)

    def save(self, run, first, form, base):
        rng, last = self.rng, run.log[-1]["step"]
        has_weights, is_complete = rng.random() < 0.85, rng.random() < 0.7
        for step in range(first, last + 1, EVERY):
            self.clock += 600
            own_form = rng.choice([form] * 6 + ["none", "partial"]) if has_weights else "none"
            run.checkpoints[step] = save_checkpoint(
                run.folder,
                run.log,
                step,
                own_form,
                base=base,
                optimizer=rng.random() < 0.8,
                state={"max_steps": last if is_complete else 999},
                at=self.clock,
            )
            if base:  # The config stays where the weights were deleted.
                config = json.dumps({"base_model_name_or_path": base})
                put(run.checkpoints[step] / "adapter_config.json", config, self.clock)
        if has_weights and rng.random() < 0.4:
            save_model(run.folder, form, base=base, at=self.clock + 5)
        if has_weights and rng.random() < 0.2:
            save_model(run.folder / f"checkpoint-{last + 1000}", form, base=base, at=self.clock)
        if rng.random() < 0.3:
            step = rng.choice(list(run.checkpoints))
            self.pins[run.checkpoints[step]] = step
            self.needed.add(run.checkpoints[step])


def loads(folder):
    forms = (FORMS[form] for form in ("whole", "sharded", "adapter", "fsdp"))
    return any(all((folder / name).exists() for name in names) for names in forms)


def footholds(run):
    """The last checkpoint that has a state, weights, and all that a resume needs."""
    saved = [folder for folder in run.checkpoints.values() if folder.exists()]
    with_weights = list(filter(loads, saved))
    resumable = [folder for folder in with_weights if (folder / "optimizer.pt").exists()]
    return saved[-1:], with_weights[-1:], resumable[-1:]


def pin(warehouse, story, file):
    files = warehouse.sql("select checkpoint_dir, run_id from state_files")
    states = dict(files.rows())
    steps = defaultdict(list)
    for folder, step in story.pins.items():
        steps[states[str(folder)]].append(str(step))
    rows = [f"{run_id},{' '.join(own)}\n" for run_id, own in steps.items()]
    file.write_text("run_id,keep\n" + "".join(rows))
    warehouse.label(from_file=file)


@pytest.mark.parametrize("seed", json.loads(os.environ.get("DELETION_SEEDS", "[1, 2]")))
def test_deleting_what_is_reclaimable_harms_nothing(warehouse, tmp_path, seed):
    story = Story(random.Random(seed), tmp_path / "archive")
    for tree in range(TREES):
        for _ in range(story.rng.randint(1, 6)):
            story.add_run(story.top / f"tree{tree}")
    warehouse.ingest(story.top)
    pin(warehouse, story, tmp_path / "pins.csv")
    before = [footholds(run) for run in story.runs]
    shipped = warehouse.query("best-checkpoint")

    reclaimable = warehouse.query("checkpoints", {"advice": "reclaimable"})["path"]
    assert len(reclaimable) > TREES
    for folder in reclaimable:
        shutil.rmtree(folder)
    warehouse.ingest(story.top)

    assert [footholds(run) for run in story.runs] == before
    assert [folder for folder in story.needed if not folder.exists()] == []
    assert warehouse.query("best-checkpoint").rows() == shipped.rows()
    offered = shipped.filter(~shipped["cautions"].str.contains("elsewhere").fill_null(False))
    assert all(loads(Path(path)) for path in [*offered["path"], *offered["runner_up"]] if path)
    assert warehouse.query("checkpoints", {"advice": "reclaimable"}).is_empty()
