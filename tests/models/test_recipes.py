"""Each recipe of the manual, as printed, against values worked out by hand from team.py."""

import re

import pytest
from given_runs import rounded
from helpers import ROOT

PAGE = (ROOT / "docs" / "recipes.md").read_text()
RECIPES = dict(re.findall(r"^### ([^\n]+)\n.*?^```sql\n(.*?)^```", PAGE, re.M | re.S))
ANSWERS = {
    "The best runs, with their settings": [
        ("intent/fast-1", 0.9, 1e-4, 32, 1),
        ("intent/fast-2", 0.86, 1e-4, 32, 2),
        ("intent/slow-2", 0.82, 1e-5, 16, 2),
    ],
    # Two values that are 0.04 apart have a standard deviation of 0.04 / sqrt(2).
    "The mean and spread over seeds": [(1e-4, 2, 0.88, 0.02828), (1e-5, 2, 0.8, 0.02828)],
    "Every metric at a run's best step": [(200, "eval_accuracy", 0.9), (200, "eval_recall", 0.6)],
    "Runs at an equal number of steps": [
        ("intent/fast-1", 0.9),
        ("intent/fast-2", 0.7),
        ("intent/slow-2", 0.7),
        ("intent/slow-1", 0.6),
        ("intent/running", 0.5),
    ],
    "How soon each run reached a target": [
        ("intent/fast-1", 200, 2),
        ("intent/fast-2", 300, 3),
        ("intent/leaked", 300, 0.75),
        ("intent/z-copy", 300, 3),
        ("intent/slow-2", 400, 2),
    ],
    "Runs that ended worse than their best": [
        ("intent/fast-1", "eval_accuracy", 200, 0.9, 0.81, 10)
    ],
    "Train and eval loss side by side": [
        (100, 4, None),
        (200, 3, 2.2),
        (300, 2, None),
        (400, 1, 1.6),
    ],
    "The mean curve of each learning rate": [
        (1e-5, 100, 0.5, 3),
        (1e-5, 200, 0.6, 3),
        (1e-5, 300, 0.68667, 3),
        (1e-5, 400, 0.8, 2),
        (1e-4, 100, 0.65, 2),
        (1e-4, 200, 0.8, 2),
        (1e-4, 300, 0.825, 2),
        (1e-4, 400, 0.835, 2),
    ],
    "Whether we have tried this already": [
        ("chat/rank-64", 2e-4, 128, "completed", "eval_loss", 1.6)
    ],
    "A setting that has no column": [("chat/rank-64", 5), ("chat/rank-8", None)],
    "The settings that vary in a project": [("r", "64, 8")],
    "What failed, and from which step": [("intent/nan", "diverged", 300)],
    "The share of runs that fail, by precision": [("fp16", 1, 1), ("bf16", 8, 0), (None, 2, 0)],
    "How far the unfinished runs have got": [("intent/running", 0.75, 1)],
    "GPU-hours by month and project": [
        ("2026-03", "intent", 3, 3, 2 + 2 + 8),
        ("2026-04", "chat", 1, 1, 80),
        ("2026-04", "intent", 4, 4, 8 + 1 + 16 + 3),
        ("2026-05", "chat", 1, 1, 160),
        ("2026-05", "misc", 2, 0, None),
    ],
    "GPU-hours by a label": [("dialogue", 2, 240), (None, 9, 40)],
}


def test_every_block_of_sql_on_the_page_has_an_answer():
    assert list(RECIPES) == list(ANSWERS)
    assert PAGE.count("```sql") == len(ANSWERS)
    assert "staging." not in PAGE


@pytest.mark.parametrize("title", ANSWERS)
def test_a_recipe_gives_its_answer(team, title):
    assert rounded(team.sql(RECIPES[title]).rows(), 5) == ANSWERS[title]
