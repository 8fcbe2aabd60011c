"""Building only the runs that changed, in batches, gives what a full refresh gives."""

import math
import random
import shutil

import pytest
from helpers import every_table, train_log, write_file, write_state
from polars.testing import assert_frame_equal

from warehouse import IngestError, Warehouse

pytestmark = pytest.mark.slow


def make_log(seed, steps):
    rng = random.Random(seed)
    log, trend = [], rng.choice([1, 1, 0, -0.2])
    for step in range(10, steps + 1, 10):
        level = 3 - trend * 2 * step / (step + 100)
        loss = level * rng.choices([rng.gauss(1, 0.03), 9, math.nan], [60, 1, 1])[0]
        log.append({"step": step, "epoch": step / 99, "loss": loss, "learning_rate": seed % 5 / 99})
        if step % 50 == 0 and seed % 3:
            scores = {"eval_loss": level + step / 400, "eval_f1": rng.random(), "eval_runtime": 2}
            log.append({"step": step, **scores})
    return log


@pytest.mark.parametrize("seed", [1, 2])
def test_incremental_builds_equal_a_full_refresh(
    warehouse, write_model, tmp_path, monkeypatch, seed
):
    rng, archive, lengths = random.Random(seed), tmp_path / "archive", {}
    monkeypatch.setattr("warehouse.build.per_run.BATCH_ENTRIES", 700)
    # It claims to be per-run, but reads a model that spans runs.
    write_model("spanning", "/* per_run: true */ select run_id, duplicate_of from run_summary")
    for round_number in range(4):
        for _ in range(5):
            name = rng.randrange(7)
            folder = archive / f"run-{name}"
            action = rng.choice(["grow", "grow", "grow", "restart", "settings", "rotate", "break"])
            run_seed, steps = lengths.get(name, (name % 5, 0))
            if action in ("grow", "restart") or not steps:
                if action == "restart":
                    run_seed, steps = rng.randrange(100), 0
                lengths[name] = run_seed, (steps := steps + rng.choice([50, 300]))
                write_state(
                    folder / f"checkpoint-{steps}", make_log(run_seed, steps), max_steps=600
                )
            elif action == "settings":
                write_file(folder / "args.json", '{"metric_for_best_model": "f1"}')
            elif action == "rotate":
                shutil.rmtree(folder / f"checkpoint-{steps}", ignore_errors=True)
            else:
                write_file(folder / "trainer_state.json", "{")
        if round_number % 2:  # A model that changes in the same build as the runs.
            sql = f"select run_id, count(*) + {round_number} as n from run_findings group by all"
            write_model("mine", f"/* per_run: true */ {sql}")
        warehouse.ingest(archive, build=round_number != 1)
    monkeypatch.undo()

    afresh = Warehouse(shutil.copytree(warehouse.path, tmp_path / "afresh"))
    afresh.build(full_refresh=True)
    found, expected = every_table(warehouse), every_table(afresh)
    assert found.keys() == expected.keys()
    assert expected["run_findings"].height > 2
    for name in expected:
        assert_frame_equal(found[name], expected[name], check_exact=True)


def test_a_per_run_model_is_run_only_for_the_runs_that_changed(warehouse, write_model, tmp_path):
    write_model(
        "mine", "/* per_run: true */ select run_id, run_name, uuid()::text as mark from runs"
    )
    warehouse.ingest(write_state(tmp_path / "growing", train_log(50)))
    before = set(warehouse.sql("select run_name, mark from mine").rows())
    warehouse.ingest(write_state(tmp_path / "growing", train_log(90)))
    after = set(warehouse.sql("select run_name, mark from mine").rows())
    assert len(after) == 6
    assert [name for name, _ in after - before] == ["growing"]


def test_answers_stay_right_while_a_worn_file_is_made_anew(warehouse, tmp_path, monkeypatch):
    monkeypatch.setattr("warehouse.build.build._CHURN_FLOOR", 0)
    samples = warehouse.sql("select run_name, global_step from run_summary").rows()
    for steps in range(10, 70, 10):
        warehouse.ingest(write_state(tmp_path / "growing", train_log(steps)))
        found = warehouse.sql("select run_name, global_step from run_summary").rows()
        assert sorted(found) == sorted([*samples, ("growing", steps)])


def test_new_runs_get_every_row_after_a_selected_edit_is_undone(warehouse, write_model, tmp_path):
    def define(number):
        write_model("first", f"/* per_run: true */ select run_id, {number} as n from runs")

    define(1)
    write_model("second", "/* per_run: true */ from first")
    warehouse.build()
    define(2)
    assert warehouse.build("first") == ["first"]
    define(1)
    warehouse.ingest(write_state(tmp_path / "sixth", train_log(50)))
    assert warehouse.sql("select n, count(*) from second group by n").rows() == [(1, 6)]


def test_a_per_run_model_gets_no_row_from_a_build_without_runs(warehouse, write_model, tmp_path):
    write_model("mine", "/* per_run: true */ select min(run_id) as run_id, count(*) as n from runs")
    warehouse.forget(warehouse.sql("select run_id from runs")["run_id"].to_list())
    assert warehouse.sql("from mine").is_empty()
    with pytest.raises(IngestError, match="No source holds"):
        warehouse.ingest(write_file(tmp_path / "trainer_state.json", "{"))
    assert warehouse.sql("select count(*) from rejects").item() == 1
    assert warehouse.sql("from mine").is_empty()
