"""The report's figures: each says what it is, and agrees with the commands."""

import pytest
from views.awkward import LONG_NAME
from views.browser import PHONE, in_one_browser

pytestmark = [pytest.mark.slow, in_one_browser]


def test_different_values_never_read_alike(page, awkward_report):
    rates = ["1.23456e-5", "1.2345601e-5", "1.2345602e-5", "1.2345603e-5"]
    schedulers = [f"{LONG_NAME}-0", f"{LONG_NAME}-1"]
    values = {*rates, *schedulers, "…/final (1)", "…/final (2)"}
    bests = ["0.500001", "0.500002", "0.500003", "0.500004"]
    page.open(awkward_report, "view=sweeps&sweep=ties/*", width=PHONE)
    assert set(page.texts(".outcomes .label")) == values
    assert page.texts("#view td.metric") == bests
    is_cut = "(label) => label.scrollWidth > label.clientWidth"
    assert not page.evaluate(f"[...document.querySelectorAll('.label')].some({is_cut})")
    page.click("#view a", "Compare these 4")
    assert set(page.texts(".level > :first-child")) == values
    assert page.texts(".members td:nth-child(3)") == page.texts(".legend .value") == bests
    page.paste("filter=ties/*")
    assert page.texts("#run-rows td:nth-child(8)") == [f"{best} eval_loss" for best in bests]


def test_a_smoothed_figure_says_so_wherever_it_stands(page, awkward_report):
    # The loss ends on 1.03, 1.02, 1.01 and 1.00, and its last block has five points.
    places = {
        "filter=blow/calm": "#run-rows td:nth-child(8)",
        "run=blow/calm": ".fact b",
        "view=compare&filter=blow/calm": ".members td.number",
        "view=projects&project=blow": "#view td.metric",
        "view=projects&find=blow": "#view td:nth-child(6)",
    }
    for place, selector in places.items():
        page.open(awkward_report, place)
        assert page.texts(selector)[0] == "1.02~", place
        assert "smoothed" in page.texts("dialog") + page.texts(".view")[0].split(), place
    page.open(awkward_report, "filter=first/c")
    assert page.texts("#run-rows td:nth-child(8)") == ["0.9"]


def test_a_small_curve_is_of_its_column_or_is_named(page, awkward_report):
    page.open(awkward_report, "view=projects&project=gaps")
    keys = "[...document.querySelectorAll('#view td.curve')].map((cell) => cell.textContent)"
    assert page.evaluate(keys) == ["eval_f1", "eval_f1", ""]
    page.open(awkward_report)
    assert len(page.texts("#attention .spark + small")) == len(page.texts("#attention li"))
    assert page.texts("#attention .spark + small")[0] == "loss"


def test_a_run_that_ended_far_below_its_best_does_not_open_on_green(page, awkward, awkward_report):
    assert awkward.show("slid").summary["verdict"] == "ok"
    page.open(awkward_report, "run=slid")
    assert page.texts(".finding.ok") == []
    assert page.texts(".finding.warning span") == [
        "eval_accuracy ended at 0.504, 37% worse than its best of 0.8 at step 300."
    ]
    page.open(awkward_report, "run=first/a")
    assert page.texts(".finding.ok b") == ["no fault found"]


def test_a_sweep_accounts_for_runs_without_an_outcome(page, awkward_report):
    page.open(awkward_report, "view=sweeps&sweep=gaps/*")
    assert page.texts("#view .notice")[0].startswith("1 of 3 runs gave no finite eval_f1.")
    assert "0.5 1 with no outcome \N{EN DASH}" in page.texts(".outcomes")
    assert page.texts("#view a.name") == ["scored-2", "scored-1", "unscored"]


@pytest.mark.parametrize("project", ["first", "second"])
def test_a_project_of_copies_covers_its_own_runs(page, awkward_report, project):
    page.open(awkward_report, f"view=projects&project={project}")
    assert page.texts("#view .tile")[0] == "Runs 3"
    assert page.texts(".ship .fact")[0] == f"Best on disk checkpoint-300 eval_f1 0.9 · {project}/c"
    assert page.texts("#view td.rank") == ["1", "2", "3"]
    page.click("#view a", f"{project}/*")
    assert page.texts(".outcomes")[:3] == ["0.001 0.7", "0.002 0.8", "0.003 0.9"]


def test_a_copy_links_to_its_original(page, awkward_report):
    page.open(awkward_report, "view=projects&project=second")
    page.click("#view td small a", "first/c")
    assert page.texts("#run-name") == ["first/c ok"]
    page.open(awkward_report, "run=second/b")
    page.click("dialog a", "first/b")
    assert page.texts("#run-name") == ["first/b ok"]


def test_the_metric_of_a_comparison_can_be_chosen(page, awkward_report):
    page.open(awkward_report, "view=compare&filter=first/*")
    page.choose("#metric", "eval_loss")
    page.click('[aria-label="Remove b"]')
    assert page.texts(".members tbody tr") == ["1 a 0.3 0.3 ✕", "2 c 0.1 0.1 ✕"]
    assert page.texts("figcaption b")[0] == "eval_loss"


@pytest.mark.parametrize(
    ("a", "b", "settings"),
    [
        ("mixed/bert", "mixed/wide-bert", ["hidden_size", "warmup_steps"]),
        ("mixed/bert", "mixed/gpt", ["model_type"]),
        ("mixed/bert", "mixed/stuck", []),
        ("gaps/scored-1", "gaps/scored-2", ["learning_rate", "shipped"]),
        ("length/short", "length/long", ["num_train_epochs"]),
        ("first/a", "second/a", []),
    ],
)
def test_the_page_lists_the_settings_that_diff_and_compare_list(
    page, awkward, awkward_report, a, b, settings
):
    ids = dict(awkward.sql("select run_name, run_id from runs").rows())
    page.open(awkward_report, f"view=compare&compare={ids[a]},{ids[b]}")
    diff = awkward.query("diff", params={"a": a, "b": b}).filter(section="parameter")
    assert sorted(page.texts(".differences th")) == sorted(diff["name"]) == settings
    assert sorted(row["setting"] for row in awkward.compare(a, b).settings) == settings


@pytest.mark.parametrize(
    ("glob", "metric"),
    [
        ("mixed/*bert", "eval_wer"),
        ("mixed/*", "eval_wer"),
        ("mixed/stuck", "eval_loss"),
        ("gaps/*", "eval_f1"),
        ("blow/*", "loss"),
    ],
)
def test_a_comparison_opens_on_the_metric_that_the_models_choose(
    page, awkward, awkward_report, glob, metric
):
    page.open(awkward_report, f"view=compare&filter={glob}")
    (chosen,) = awkward.query("projects", params={"pattern": glob})["metric"]
    assert page.find("#metric").get_attribute("value") == chosen == metric
