"""Random trainings and ingests, against a model that remembers every file it was ever shown."""

import json
import shutil
from collections import defaultdict
from pathlib import Path
from random import Random
from typing import NamedTuple

import pytest
from helpers import state_text, stored, write_file

from warehouse import Warehouse
from warehouse.ingest.result import IngestError


class Saved(NamedTuple):
    folder: str
    #: The step and loss of each entry.
    log: tuple
    step: int

    def precedes(self, other):
        return (
            self.folder == other.folder
            and other.log[: len(self.log)] == self.log
            and self.step <= other.step
            and all(step >= self.step for step, _ in other.log[len(self.log) :])
        )


class Trainer:
    def __init__(self, folder, random):
        self.folder, self.random = folder, random
        self.reuse_the_folder()

    def reuse_the_folder(self):
        self.log, self.step = [(1, self.random.random())], 1

    def train(self):
        for _ in range(self.random.randint(1, 4)):
            self.step += 1
            # Few values and gaps, so that branches often agree and steps outrun the log.
            if self.random.random() < 0.7:
                self.log.append((self.step, self.random.choice((0.5, 0.5, 0.25))))

    def save(self, folder):
        log = [{"step": step, "loss": loss} for step, loss in self.log]
        write_file(folder / "trainer_state.json", state_text(log, global_step=self.step))

    def checkpoint(self):
        self.train()
        self.save(self.folder / f"checkpoint-{self.step}")

    def save_state(self):
        self.save(self.folder)

    def any_file(self):
        own = (*self.folder.glob("*.json"), *self.folder.glob("checkpoint-*/*.json"))
        return self.random.choice(sorted(own) or [None])

    def rotate(self):
        if file := self.any_file():
            file.unlink() if file.parent == self.folder else shutil.rmtree(file.parent)

    def truncate(self):
        if file := self.any_file():
            data = file.read_bytes()
            write_file(file, data[: self.random.randrange(max(len(data) - 2, 1))])

    def resume(self):
        """From an earlier checkpoint, this makes a fork."""
        if (file := self.any_file()) and (saved := load(file)):
            self.log, self.step = list(saved.log), saved.step
            self.checkpoint()

    def delete_everything(self):
        shutil.rmtree(self.folder, ignore_errors=True)

    def act(self):
        actions = [self.checkpoint] * 6 + [self.save_state, self.resume, self.rotate] * 3
        actions += [self.truncate, self.truncate, self.reuse_the_folder, self.delete_everything]
        self.random.choice(actions)()


def load(file):
    try:
        state = json.loads(file.read_text())
    except ValueError:
        return None
    folder = file.parent.parent if file.parent.name.startswith("checkpoint") else file.parent
    log = tuple((entry["step"], entry["loss"]) for entry in state["log_history"])
    return Saved(str(folder), log, state["global_step"])


class Model:
    def __init__(self):
        self.ever, self.now = set(), {}

    def ingest(self, *sources):
        for source in sources:
            self.now = {p: s for p, s in self.now.items() if not Path(p).is_relative_to(source)}
            files = source.rglob("*.json") if source.is_dir() else [source]
            self.now |= {str(file): load(file) for file in files}
        self.ever |= set(filter(None, self.now.values()))

    def runs(self):
        return [a for a in self.ever if not any(a != b and a.precedes(b) for b in self.ever)]

    def present(self):
        runs = self.runs()
        return {(r, path) for path, s in self.now.items() for r in runs if s and s.precedes(r)}


def stored_runs(warehouse):
    logs = defaultdict(list)
    for row in stored(warehouse, "train_logs").sort("log_index").iter_rows(named=True):
        logs[row["run_id"]].append((row["step"], row["loss"]))
    runs = stored(warehouse, "runs").select("run_id", "run_name", "run_dir", "global_step").rows()
    found = {run[:2]: Saved(run[2], tuple(logs.pop(run[0])), run[3]) for run in runs}
    assert not logs
    assert len(runs) == len({run[0] for run in runs}) == len({run[1] for run in runs})
    return found


def check(warehouse, model):
    runs = stored_runs(warehouse)
    assert sorted(runs.values()) == sorted(model.runs())
    by_id = {run_id: saved for (run_id, _), saved in runs.items()}
    files = stored(warehouse, "state_files").select("run_id", "path", "is_present").rows()
    assert {(by_id[run], path) for run, path, is_present in files if is_present} == model.present()
    listed = {file[:2] for file in files}
    assert len(listed) == len(files)
    rejected = [path for path, saved in model.now.items() if saved is None]
    assert sorted(stored(warehouse, "rejects")["path"]) == sorted(rejected)
    return runs, listed


def ingest(warehouse, *sources):
    try:
        warehouse.ingest(*sources, build=False)
    except IngestError as error:
        if "No source holds" not in str(error):
            raise


def some_sources(random, source):
    return random.choices([source, *sorted(source.rglob("*"))], k=random.randint(1, 3))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_any_history_agrees_with_the_model_and_loses_nothing(warehouse, source, seed):
    random, model = Random(seed), Model()
    trainers = [Trainer(source / name, random) for name in ("a", "a/nested", "b")]
    trainers[0].checkpoint()
    sources, runs_before, listed_before = [source], {}, set()
    for _ in range(18):
        ingest(warehouse, *sources)
        model.ingest(*sources)
        runs, listed = check(warehouse, model)
        for id_and_name, saved in runs_before.items():
            assert saved.precedes(runs[id_and_name])
        assert listed >= listed_before
        runs_before, listed_before = runs, listed
        for _ in range(random.randrange(10)):
            random.choice(trainers).act()
        sources = [source] if random.random() < 0.6 else some_sources(random, source)


@pytest.mark.parametrize("seed", range(2))
def test_files_in_any_order_and_overlap_give_the_rows_of_one_ingest(
    warehouse, source, tmp_path, content, seed
):
    random = Random(seed)
    trainer = Trainer(source / "run", random)
    while len(list(source.rglob("*.json"))) < 9:
        trainer.act()
    pieces = [[file] for file in sorted(source.rglob("*.json"))]
    pieces += [some_sources(random, source / "run") for _ in range(2)]
    random.shuffle(pieces)
    for sources in pieces:
        ingest(warehouse, *sources)
    at_once, model = Warehouse(tmp_path / "at-once"), Model()
    ingest(at_once, source)
    model.ingest(source)
    assert content(warehouse, ("train_logs", "state_files")) == content(
        at_once, ("train_logs", "state_files")
    )
    check(warehouse, model)
