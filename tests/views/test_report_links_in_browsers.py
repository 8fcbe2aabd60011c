"""The report's links, selection, lists and controls: the address holds all that the reader sees."""

import pytest
from selenium.webdriver import Keys
from views.browser import PHONE, in_one_browser

pytestmark = pytest.mark.slow

MEMBERS = ".members a.name"
SELECTED = "#selected-runs .chip"
ZOOM_IN = '[aria-label="Zoom in"]'
CONTROLS = """[...document.querySelectorAll("#view input, #view select, dialog input")]
    .map((control) => (control.type === "checkbox" ? control.checked : control.value))"""


def tick(page, *names):
    for name in names:
        page.click(f'[aria-label="Select {name}"]')


@in_one_browser
@pytest.mark.parametrize(
    ("start", "selector", "text"),
    [
        ("filter=grid", "#selection a", "Compare"),
        ("filter=grid", "#tabs a", "Compare"),
        ("filter=grid", "#compare-filtered a", "Compare these 6"),
        ("filter=grid", "#run-rows a", "lr0.01-seed2"),
        ("view=projects&project=grid", "#view a", "Compare these 6"),
        ("view=projects&project=grid", "#view section:nth-last-child(2) a", ""),
    ],
)
def test_a_link_in_a_new_tab_shows_what_a_click_on_it_shows(
    page, study_report, start, selector, text
):
    page.open(study_report, start)
    tick(page, "grid/lr0.01-seed1", "grid/lr0.001-seed1")
    address = page.find(selector, text).get_attribute("href")
    page.click(selector, text)
    clicked = page.texts("main, dialog")
    page.open(study_report, address.partition("#")[2])
    assert page.texts("main, dialog") == clicked


@in_one_browser
def test_a_comparison_leaves_no_selection_behind(page, study_report):
    page.open(study_report, "filter=grid")
    tick(page, "grid/lr0.01-seed1", "grid/lr0.01-seed2")
    page.click("#selection a")
    page.click("#tabs a", "Projects")
    page.click("#view a", "grid")
    page.click("#view a", "Compare these 6")
    page.click("#tabs a", "Runs")
    assert page.texts("#selection") == []
    tick(page, "grid/lr0.001-seed3")
    page.click("#selection a")
    assert page.texts(MEMBERS) == ["grid/lr0.001-seed3"]
    page.click("#view a", "Add runs")
    assert page.texts(SELECTED) == ["grid/lr0.001-seed3 ✕"]


def test_a_selection_is_listed_and_outlasts_back(page, study_report):
    page.open(study_report, "view=projects")
    page.click("#view a", "speech")
    tick(page, "speech/worse", "speech/dead")
    page.back()
    page.click("#view a", "uneven")
    tick(page, "uneven/dense")
    page.click("#selection a")
    page.back()
    assert page.texts(SELECTED) == ["speech/worse ✕", "speech/dead ✕", "uneven/dense ✕"]
    page.click(SELECTED, "speech/dead")
    page.reload()
    assert page.texts(SELECTED) == ["speech/worse ✕", "uneven/dense ✕"]
    page.paste("view=sweeps")
    assert page.texts(SELECTED) == []


def test_the_link_holds_each_control_and_the_controls_follow_a_pasted_link(page, study_report):
    start = "view=compare&filter=grid"
    page.open(study_report, start)
    page.choose("#metric", "loss")
    for control in ("Log scale", "Fit outliers"):
        page.click(".switch", control)
    page.click(ZOOM_IN)
    page.focus("[type=range]")
    page.press(Keys.END)
    sent = page.fragment
    assert sent == f"{start}&metric=loss&smooth=20&zoom=75,225&log=1&outliers=1"
    picture = page.evaluate("document.querySelector('canvas').toDataURL()")

    page.paste(start)
    assert (page.evaluate(CONTROLS), page.zoomed_steps) == (["eval_f1", "0", False, False], [])
    page.paste(f"{start}&metric=loss")
    page.paste(sent)
    assert (page.evaluate(CONTROLS), page.zoomed_steps) == (["loss", "20", True, True], [75, 225])
    assert page.texts("output") == ["60 steps"]
    assert page.evaluate("document.querySelector('canvas').toDataURL()") == picture


@in_one_browser
def test_an_open_run_has_a_zoom_and_a_scale_of_its_own(page, study_report):
    comparison = "view=compare&filter=grid&zoom=0,100"
    page.open(study_report, comparison)
    page.click(MEMBERS)
    page.click(f"dialog {ZOOM_IN}")
    page.click("dialog .switch", "Log scale")
    page.reload()
    assert (page.zoomed_steps, page.evaluate(CONTROLS)[-2:]) == ([0, 100, 75, 225], [True, False])
    page.click("dialog .close")
    page.wait_for(lambda: page.fragment == comparison)


@in_one_browser
def test_a_link_with_senseless_controls_shows_the_usual_ones(page, study_report):
    page.open(study_report, "view=compare&filter=grid&zoom=a,1e999&smooth=x&metric=<b>&single=1")
    assert (page.evaluate(CONTROLS), page.zoomed_steps) == (["eval_f1", "0", False, False], [])
    assert page.texts(".members > .warning") == ["None of these runs has <b>."]


@pytest.mark.parametrize(
    ("place", "steps"), [("run=speech/dead", [188, 313]), ("view=compare&filter=grid", [113, 188])]
)
def test_the_zoom_buttons_stay_under_the_finger(page, study_report, place, steps):
    page.open(study_report, place, width=PHONE)
    page.press_in_place(ZOOM_IN, times=2, pointer="touch")
    page.wait_for(lambda: page.zoomed_steps == steps)


@pytest.mark.parametrize("width", [PHONE, 1280])
def test_a_double_click_opens_a_run_once(page, study_report, width):
    for selector in ("#run-rows a", "#run-rows tr:last-child a", "#run-rows .number:not(.wide)"):
        page.open(study_report, "filter=grid", width=width)
        page.press_in_place(selector, times=2)
        assert (len(page.texts("dialog")), page.evaluate("String(getSelection())")) == (1, "")
        page.back()
        assert page.fragment == "filter=grid"


@in_one_browser
def test_projects_and_sweeps_are_searched_and_sorted(page, study_report):
    names = "#view td:first-child a"
    page.open(study_report, "view=projects")
    assert page.texts(names)[:2] == ["search", "grid"]
    page.click("#view th button", "Failed")
    assert page.texts(names)[:2] == ["speech", "uneven"]
    page.focus("#view [type=search]")
    page.press("s*h")
    page.open(study_report, page.fragment, width=PHONE)
    assert page.texts(names) == ["speech", "search"]
    page.choose("#view select", "name")
    assert page.texts(names) == ["search", "speech"]
    page.paste("view=sweeps&find=eval_f1")
    assert page.texts(names) == ["grid/*"]
    page.paste("view=sweeps&find=nothing")
    assert page.texts("#view .empty") == ["No sweep matches this search."]


@in_one_browser
def test_a_menu_filters_the_runs_by_project(page, study_report):
    page.open(study_report)
    page.choose("#of-project", "grid")
    page.open(study_report, page.fragment)
    assert page.find("#of-project").get_attribute("value") == "grid"
    assert page.texts("#run-rows a.name") == [
        f"grid/lr{rate}-seed{seed}" for rate in (0.001, 0.01) for seed in (1, 2, 3)
    ]
