"""The time of a run that MLflow nests in another counts once."""

from operator import itemgetter

import pytest
from helpers import train_log
from tracker_writers.mlflow import START, FileStore, SqlStore, run_id_of
from tracker_writers.wandb import ARGUMENTS

from warehouse import Warehouse

pytestmark = pytest.mark.slow


def trained(seconds, start=0, silent=()):
    """A Trainer that takes a second for each step, and logs nothing in the `silent` seconds."""

    def log(seed):
        return [entry for entry in train_log(seconds, seed=seed) if entry["step"] not in silent]

    return ARGUMENTS, log, start


def noted(*seconds):
    """A script that logs a number at each of these times."""
    return {}, lambda seed: [{"best": seed + at / 1e4, "step": at} for at in seconds], 0


#: For each run: what it logs, its parent, and its own seconds.
RUNS = {
    "search": (noted(110, 220), None, 20),
    "search-1": (trained(100, 10), "search", 100),
    "search-2": (trained(100, 120), "search", 100),
    "parallel": (noted(80, 160), None, 10),
    "parallel-1": (trained(100), "parallel", 100),
    "parallel-2": (trained(100, 50), "parallel", 100),
    "parallel-3": (trained(30, 60), "parallel", 30),
    "study": (noted(230), None, 30),
    "silent-trial": (noted(), "study", None),
    "fold-1": (trained(100, 10), "silent-trial", 100),
    "fold-2": (trained(100, 120), "silent-trial", 100),
    "pretraining": (trained(200), None, 200),
    "tuning-afterwards": (trained(100, 300), "pretraining", 100),
    "tuning-meanwhile": (trained(100, 50), "pretraining", 100),
    "waiting": (trained(200, silent=range(60, 150)), None, 120),
    "awaited": (trained(80, 60), "waiting", 80),
    "own-loop": (noted(*range(10, 101, 10), *range(2110, 2201, 10)), None, 200),
    "in-its-pause": (trained(2000, 100), "own-loop", 2000),
    "orphan": (trained(100), "deleted", 100),
    "its-own-parent": (trained(100), "its-own-parent", 100),
}
IDS = {name: run_id_of(number) for number, name in enumerate([*RUNS, "deleted"], 1)}
SECONDS = {name: seconds for name, (*_, seconds) in RUNS.items() if seconds}


def write(store, name):
    (arguments, log, start), parent, _ = RUNS[name]
    store.write(IDS[name], name, "nlp", arguments, log(int(IDS[name], 16)), START + start)
    if parent:
        store.set_tag(IDS[name], "mlflow.parentRunId", IDS[parent])


def seconds_in(warehouse, table, column="est_hours"):
    return dict(warehouse.sql(f"select run_name, round(3600 * {column}) from {table}").rows())


@pytest.fixture(scope="module", params=[FileStore, SqlStore])
def built(request, tmp_path_factory):
    """The children arrive in a later ingest than their parents."""
    folder = tmp_path_factory.mktemp("nested")
    store = request.param(folder / "source" / "mlflow.db")
    warehouse = Warehouse(folder / "runs.warehouse")
    for are_children in (False, True):
        for name in (name for name in RUNS if bool(RUNS[name][1]) == are_children):
            write(store, name)
        warehouse.ingest(folder / "source")
    return warehouse


@pytest.mark.parametrize("table", ["run_summary", "run_usage", "waste"])
def test_a_parent_has_only_the_time_that_no_child_has(built, table):
    assert seconds_in(built, table) == SECONDS


def test_each_sum_counts_the_time_once(built):
    hours = pytest.approx(sum(SECONDS.values()) / 3600, abs=2 / 3600)
    assert built.query("usage")["est_hours"][0] == hours
    assert built.query("projects")["est_hours"].to_list() == [hours]
    assert seconds_in(built, "run_summary", "wall_hours") == SECONDS


@pytest.mark.parametrize("kind", [FileStore, SqlStore])
def test_a_tag_that_is_set_or_changed_later_is_read(kind, source, ingest, rows):
    store = kind(source / "mlflow.db")
    write(store, "search")
    ingest()
    for parent in (IDS["study"], IDS["parallel"]):
        store.set_tag(IDS["search"], "mlflow.parentRunId", parent)
        ingest()
        assert rows("log_files", "nested_id", "parent_id") == [(IDS["search"], parent)]


def test_early_stopping_would_save_only_a_parents_own_share_of_the_time(source, warehouse):
    store = SqlStore(source / "mlflow.db")
    worsening = ({"step": at, "eval_loss": at / 100, "eval_runtime": 0.1} for at in (20, 40, 200))
    log = [*trained(200, silent=range(60, 150))[1](1), *worsening]
    store.write(
        IDS["waiting"], "waiting", "nlp", ARGUMENTS, sorted(log, key=itemgetter("step")), START
    )

    def hours_saved():
        warehouse.ingest(source)
        replays = warehouse.query("early-stopping", {"run": "waiting", "patience": 1})
        return replays["est_hours_saved"].item()

    alone = hours_saved()
    write(store, "awaited")
    assert alone > 0
    assert hours_saved() == pytest.approx(alone * SECONDS["waiting"] / 200, abs=1 / 3600)
