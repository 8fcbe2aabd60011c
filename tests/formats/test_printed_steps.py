"""Steps of console output: right or unknown, never wrong."""

import numpy as np
import pytest
from formats.printed_trainings import printed_training
from given_logs import launches_of, printed

from warehouse.formats.console import CONSOLE


@pytest.mark.slow
@pytest.mark.parametrize(
    ("end", "least_known"),
    [("completed", 0.9), ("resumed", 0.8), ("stopped", 0.4), ("crashed", 0.4)],
)
def test_a_step_is_right_or_unknown(end, least_known):
    known = []
    for seed in range(200):
        training = printed_training(seed, end)
        [launch] = launches_of(CONSOLE, training.text)
        is_known = np.isfinite(launch.steps)
        assert (launch.steps == training.steps)[is_known].all(), seed
        known.append(is_known[launch.is_train].all())
    assert np.mean(known) > least_known


@pytest.mark.slow
def test_a_completed_log_reads_completed(tmp_path, warehouse):
    planned = {}
    for seed in range(60):
        training = printed_training(seed)
        (tmp_path / f"job{seed}").mkdir()
        (tmp_path / f"job{seed}/{seed}.out").write_text(training.text)
        planned[f"job{seed}/{seed}"] = training.planned
    warehouse.ingest(tmp_path / "job*/*.out")
    rows = warehouse.sql("select run_name, status, global_step from run_summary").rows()
    assert [status for _, status, _ in rows] == ["completed"] * 60
    assert all(step in (None, planned[name]) for name, _, step in rows)


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["train_f1", "train_loss"])
def test_an_eval_of_the_training_set_ends_no_launch(tmp_path, warehouse, metric):
    entries = []
    for epoch in (1, 2, 3):
        entries.append({"loss": 2 / epoch, "learning_rate": 1e-4 / epoch, "epoch": epoch})
        entries.append({metric: epoch / 4, "train_runtime": 5.5 + epoch, "epoch": epoch})
    entries.append({"train_runtime": 90.5, "train_loss": 1.2, "epoch": 3})
    (tmp_path / "job.out").write_text(printed(entries))
    warehouse.ingest(tmp_path / "job.out")
    assert warehouse.sql("select status from run_summary").rows() == [("completed",)]
    evals = warehouse.sql(f"select value from evals where log_key = '{metric}' order by all")
    assert evals.rows() == [(0.25,), (0.5,), (0.75,)]


def at_a_constant_rate(loss, noise, *, has_norm):
    """3,000 entries, of which many share their rounded epoch and loss by chance."""
    random = np.random.default_rng(1)
    return [
        {"loss": round(abs(random.normal(loss, noise)), 4)}
        | ({"grad_norm": int(random.integers(128, 256)) / 128} if has_norm else {})
        | {"learning_rate": 1e-5, "epoch": round(step / 3000, 2)}
        for step in range(1, 3001)
    ]


@pytest.mark.parametrize("has_norm", [False, True])
@pytest.mark.parametrize(("loss", "noise"), [(2, 0.05), (0.05, 0.004), (0.0002, 0.0001)])
def test_losses_that_recur_by_chance_are_all_kept(loss, noise, has_norm):
    entries = at_a_constant_rate(loss, noise, has_norm=has_norm)
    [launch] = launches_of(CONSOLE, printed(entries))
    assert launch.column("loss").tolist() == [entry["loss"] for entry in entries]


def test_two_writers_at_a_constant_rate_are_one_launch():
    entries = at_a_constant_rate(2, 0.05, has_norm=True)
    [launch] = launches_of(CONSOLE, printed([entry for entry in entries for _ in range(2)]))
    assert launch.column("loss").tolist() == [entry["loss"] for entry in entries]


ENTRIES = [{"loss": 3 - n / 10, "epoch": n / 100} for n in range(1, 7)]


def test_the_names_of_checkpoints_give_the_interval():
    saved = "Saving model checkpoint to out/checkpoint-{}\n"
    entries = [{"loss": 3 - n / 100, "epoch": n / 100} for n in range(1, 41)]
    text = printed(entries[:20]) + saved.format(200) + printed(entries[20:]) + saved.format(400)
    [launch] = launches_of(CONSOLE, text)
    assert launch.steps.tolist() == [*range(10, 401, 10)]


def test_a_bar_that_is_drawn_a_step_after_each_entry_misleads_no_step():
    bar = "\r 1%|#| {}/900 [00:{:02}<09:00]"
    text = "".join(
        f"{bar.format(10 * n, 10 * n - 9)}{printed([entry])}{bar.format(10 * n + 1, 10 * n - 8)}"
        for n, entry in enumerate(ENTRIES, 1)
    )
    [launch] = launches_of(CONSOLE, text)
    assert launch.steps.tolist() == [10, 20, 30, 40, 50, 60]
