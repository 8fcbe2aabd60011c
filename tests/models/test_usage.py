"""`query usage` and run_usage, against sums worked out by hand from team.py."""

import pytest
from given_runs import answer, build, evals, rounded, run, summary, timed, train

from warehouse import WarehouseError

TOTALS = "group_name runs timed_runs est_hours est_gpu_hours"


def test_by_month_with_a_price(team):
    assert rounded(answer(team, "usage", f"{TOTALS} est_cost", price=2.5)) == [
        ("(total)", 11, 10, 55, 280, 700),
        ("2026-03", 3, 3, 8, 12, 30),
        ("2026-04", 5, 5, 22, 108, 270),
        ("2026-05", 3, 2, 25, 160, 400),
    ]


def test_by_project_the_largest_first(team):
    columns = f"{TOTALS} est_cost failed failed_share"
    assert rounded(answer(team, "usage", columns, by="project")) == [
        ("(total)", 11, 10, 55, 280, None, 1, round(4 / 55, 4)),
        ("chat", 2, 2, 30, 240, None, 0, 0),
        ("intent", 7, 7, 20, 40, None, 1, 0.2),
        ("misc", 2, 1, 5, None, None, 0, 0),
    ]


def test_by_a_label_and_month(team):
    assert answer(team, "usage", "group_name runs", by="team,month", pattern="[cm]*") == [
        ("(total)", 4),
        ("dialogue, 2026-05", 1),
        ("dialogue, 2026-04", 1),
        ("(unset), 2026-05", 2),
    ]


def test_an_unknown_name_to_add_up_by_is_refused(team):
    with pytest.raises(WarehouseError, match="team"):
        team.query("usage", params={"by": "teams"})


def test_the_wasted_share_is_of_hours(team):
    # Of 8 hours, fast-1 spent 2 after its best at step 200, and nan 1 after failing at step 300.
    found = answer(team, "usage", "wasted_share", pattern="intent/[fn]a*[1n]", by="project")
    assert rounded(found) == [(0.375,), (0.375,)]


def test_the_note_says_what_the_figures_rest_on(team):
    [(note,), *_] = answer(team, "usage", "note")
    assert {"9 with GPU-hours", "1 timed by checkpoints", "1 excluded but counted"} <= {
        *note.split("; ")
    }
    assert "10 dated by a file" in note


@pytest.mark.parametrize("pattern", ["intent/z-copy", "intent/[fz]*[2y]"])
def test_a_training_counts_once_whichever_of_its_copies_are_chosen(team, pattern):
    assert answer(team, "usage", TOTALS, pattern=pattern)[0] == ("(total)", 1, 1, 4, 8)


def test_a_label_chooses_runs(team):
    assert answer(team, "usage", TOTALS, label="team=dialogue")[0] == ("(total)", 2, 2, 30, 240)


@pytest.mark.slow
def test_a_fork_counts_only_its_own_steps(tmp_path):
    # Each pair shares its log up to step 200, an eval's runtime included.
    start = evals(runtime=[1.5, 1.6])
    clocked = run(train([9, 8, 7.5], every=100), evals(runtime=[1.7, 1.8, 1.95]))
    runs = {
        "long": run(train([4, 3, 2, 1], every=100), start, summary(400, 4 * 3600)),
        "fork": run(train([4, 3, 2.5], every=100), start, summary(300, 3 * 3600)),
        "long-too": run(train([9, 8, 7, 6], every=100), evals(runtime=[1.7, 1.8, 1.9, 2.0])),
        "clocked-fork": timed(clocked, [360] * 4 + [3600] * 2),
    }
    found = build(tmp_path, runs).sql("select run_name, est_hours from run_usage order by 1")
    assert rounded(found.rows()) == [
        ("clocked-fork", 2),
        ("fork", 1),
        ("long", 4),
        ("long-too", None),
    ]
