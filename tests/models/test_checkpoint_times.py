"""Hours and dates from the times of checkpoints, and the times that give none."""

import os
from datetime import datetime

import pytest
from given_runs import rounded, rows
from helpers import PUBLIC, needs_public, train_log, write_file, write_state

from warehouse import Warehouse

MARCH = datetime.fromisoformat("2026-03-02T00:00+00:00").timestamp()
HOUR, DAY = 3600, 86400
LARGE = 2 * 10**8
COPIED = "no summary was saved, and the times of its checkpoints may be those of a copy"
TOO_FEW = "no summary was saved, and its checkpoints are too few to show a steady pace"


def saved(times, *, steps=None, saving=None, size=1, extra=()):
    """Checkpoints at these seconds, whose weights came `saving` seconds before their states."""
    steps = steps or range(100, 100 * len(times) + 1, 100)
    return dict(zip(steps, times, strict=True)), saving, size, extra


def hours(*times):
    return [HOUR * time for time in times]


LONG_EVALS = [{"step": step, "eval_loss": 1 / step, "eval_runtime": 900} for step in (200, 300)]
# By name: the checkpoints, and the hours that they give or the reason why they give none.
RUNS = {
    "steady": (saved(hours(1, 2, 3, 4)), 4),
    "uneven": (saved(hours(1, 1.9, 3.1, 4)), 4),
    "paused": (saved(hours(1, 2, 30, 31, 32)), 5),
    "paused-often": (saved(hours(1, 2, 9, 10, 25)), 5),
    "best-and-last-two": (saved(hours(1, 7, 8), steps=(100, 700, 800)), 8),
    "last-save-soon-after": (saved(hours(1, 2, 3, 3.01), steps=(100, 200, 300, 301)), 3.01),
    "quick": (saved([36, 72, 108], saving=1), 0.03),
    "large": (saved([108, 216, 324], saving=10, size=LARGE), 0.09),
    "two-in-place": (saved(hours(5, 6), steps=(500, 600), saving=5), 6),
    "with-evals": (saved(hours(1, 2, 3), extra=LONG_EVALS), 3),
    "one": (saved(hours(1)), "no summary was saved"),
    "two-states": (saved(hours(1, 2)), TOO_FEW),
    "three-with-a-pause": (saved(hours(1, 2, 30)), TOO_FEW),
    "cloned": (saved([0, 0.01, 0.02]), COPIED),
    "fetched-by-hand": (saved([20, 45, 65]), COPIED),
    "copied-slowly": (saved([108, 216, 324], saving=40, size=LARGE), COPIED),
    "fetched-very-slowly": (saved(hours(1, 2, 3), saving=2400), COPIED),
    "fetched-side-by-side": (saved(hours(1, 2, 3), saving=-300), COPIED),
    "fetched-by-name": (saved(hours(4, 1, 2, 3), steps=(500, 1000, 1500, 2000)), COPIED),
    "synced-daily": (saved([0, DAY, DAY + 1, 2 * DAY, 2 * DAY + 1]), COPIED),
    "faster-than-its-evals": (saved([600, 1200, 1800], extra=LONG_EVALS), COPIED),
}


def write(folder, number, times, saving, size, extra):
    for step, seconds in times.items():
        log = train_log(step, seed=number) + [entry for entry in extra if entry["step"] <= step]
        log.sort(key=lambda entry: entry["step"])
        checkpoint, at = folder / f"checkpoint-{step}", MARCH + 7 * number + seconds
        os.utime(write_state(checkpoint, log, global_step=step, max_steps=5000), (at, at))
        for name in ("model.safetensors", "optimizer.pt") if saving else ():
            os.truncate(write_file(checkpoint / name, "x"), size)
            os.utime(checkpoint / name, (at - saving, at - saving))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    top = tmp_path_factory.mktemp("checkpoint-times")
    for number, (name, (given, _)) in enumerate(RUNS.items()):
        write(top / "archive" / name, number, *given)
    for number, name in enumerate(("together/a", "together/b"), 100):
        write(top / "archive" / name, number, *saved([9 * DAY - 7 * number]))
    write(top / "archive" / "summarised", 200, *saved(hours(1, 2, 3)))
    ending = {"step": 300, "train_runtime": 2.5 * HOUR, "total_flos": 1.0}
    write_state(top / "archive" / "summarised", [*train_log(300, seed=200), ending], max_steps=5000)
    warehouse = Warehouse(top / "runs.warehouse")
    warehouse.ingest(top / "archive")
    return warehouse


@pytest.mark.parametrize("name", RUNS)
def test_hours_or_the_reason_for_none(built, name):
    told = RUNS[name][1]
    expected = (None, None, told) if isinstance(told, str) else (told, "checkpoints", None)
    columns = "est_hours, hours_basis, hours_unknown_because"
    assert rounded(rows(built, columns, "run_summary", name)) == [expected]


def test_a_summary_comes_before_the_checkpoints(built):
    found = rows(built, "est_hours, hours_basis", "run_summary", "summarised")
    assert rounded(found) == [(2.5, "estimated")]


def test_the_share_of_evals(built):
    assert rows(built, "eval_time_share", "run_summary", "with-evals") == [(0.25,)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("steady", ("03-02 04", "checkpoints")),
        ("paused", ("03-03 08", "checkpoints")),
        ("one", ("03-02 01", "file")),
        ("cloned", (None, None)),
        ("together/a", (None, None)),
        ("together/b", (None, None)),
    ],
)
def test_a_copy_gives_no_date(built, name, expected):
    columns = "strftime(last_trained_at, '%m-%d %H'), date_basis"
    assert rows(built, columns, "run_usage", name) == [expected]


@pytest.mark.slow
@needs_public
def test_the_public_archive_which_is_a_copy_gets_no_estimate_and_no_date(warehouse):
    warehouse.ingest(PUBLIC)
    found = warehouse.sql("select distinct hours_basis, date_basis from run_usage")
    assert set(found.rows()) == {("estimated", None), (None, None)}
