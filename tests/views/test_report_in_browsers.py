"""The report as its readers use it, in Chromium and in Firefox."""

import pytest
from run_folders import train
from selenium.webdriver import Keys
from views.browser import PHONE, ZOOM, in_one_browser
from views.odd_runs import HOSTILE_KEY, TAG_NAME
from views.study import NOTE

from warehouse.views import report

pytestmark = pytest.mark.slow

NAMES = "#run-rows a.name"
PLOT_AREA = "dialog .u-over"


def test_ticked_runs_are_compared(page, study_report, ids):
    page.open(study_report, "filter=grid")
    for name in ("grid/lr0.01-seed1", "grid/lr0.001-seed1"):
        page.click(f'[aria-label="Select {name}"]')
    page.click("#selection a")
    assert page.texts(".members tbody tr") == [
        "1 lr0.01-seed1 0.8 0.785 ✕",
        "2 lr0.001-seed1 0.6 0.585 ✕",
    ]
    assert page.texts(".differences tr") == [
        "learning_rate 0.001 2 0.01 1",
        "model_name_or_path …/bert-0.001 2 …/bert-0.01 1",
    ]
    assert min(page.ink(".charts", hue) for hue in ("--hue-0", "--hue-1")) > 300
    page.click(".charts .u-over", share=0.99)
    assert page.texts(".charts figure")[0] == (
        "eval_f1 step 300 1 lr0.01-seed1 0.785 2 lr0.001-seed1 0.585"
    )
    page.click('[aria-label="Remove lr0.01-seed1"]')
    assert page.fragment.endswith(f"compare={ids['grid/lr0.001-seed1']}")


@in_one_browser
def test_a_run_links_to_its_parent(page, warehouse, tmp_path):
    train(tmp_path / "archive/sft", [0.9, 0.8, 0.7])
    train(tmp_path / "archive/dpo", [0.6, 0.5], "adapter", base="/node/sft/checkpoint-40")
    warehouse.ingest(tmp_path / "archive")
    page.open(warehouse.report(tmp_path / "report.html").path, "run=dpo")
    assert "began from sft at step 40" in page.texts("dialog")[0]
    page.click("dialog a", "sft")
    assert page.texts("#run-name") == ["sft ok"]


def test_the_runs_of_the_filter_are_compared_at_their_own_steps(page, study_report):
    page.open(study_report, "filter=uneven/*")
    page.click("#compare-filtered a")
    assert page.texts(".members td.text") == ["broken diverged from step 45", "dense", "sparse"]
    page.click(".charts .u-over", share=0.5)
    assert (
        page.texts(".charts figure")[0] == "loss step 30 1 broken failed 11 2 dense 7 3 sparse ≈9"
    )


def test_smoothing_gives_the_mean_of_what_was_logged_not_of_what_is_drawn(page, study_report):
    page.open(study_report, "view=compare&filter=spiky")
    page.focus("[type=range]")
    page.press(Keys.RIGHT, Keys.RIGHT)
    assert page.fragment.endswith("smooth=2")
    page.reload()
    page.click(".charts .u-over")
    assert (page.texts("output"), page.texts(".value")[0]) == (["80 steps"], "2~")


def test_a_project_leads_to_its_checkpoint_and_its_sweep(page, study_report):
    page.open(study_report, "view=projects")
    assert "speech 2 duplicate or excluded 3 1 1 eval_wer 10" in page.texts("#view tbody tr")[2]
    page.click("#view a", "grid")
    assert page.texts(".ship .fact")[0] == (
        "Best on disk checkpoint-200 eval_f1 0.82 · grid/lr0.01-seed3"
    )
    assert page.texts("#view a.name")[2:5] == ["lr0.01-seed3", "lr0.01-seed2", "lr0.01-seed1"]
    page.click("#view a", "grid/*")
    assert page.texts(".effects h3")[0] == "learning_rate"
    assert page.texts(".outcomes")[:2] == ["0.001 0.61", "0.01 0.81"]
    page.click('.dot[title^="grid/lr0.01-seed3"]')
    assert page.texts("#run-name") == ["grid/lr0.01-seed3 ok"]


def test_a_run_opens_on_its_verdict_its_curve_and_its_checkpoint(page, study_report, ids):
    page.open(study_report, ids["grid/lr0.01-seed3"])
    assert page.texts("dialog .fact") == [
        "◆ Best eval_f1 ↑ 0.82 at step 200",
        "Final 0.805 at step 300 · 1.8% worse",
        "Checkpoint to use checkpoint-200 eval_f1 0.82",
    ]
    assert page.texts("dialog .remark") == [f"owner=vision{NOTE}"]
    assert min(page.ink(".lead", colour) for colour in ("--accent", "--ok", "--ink")) > 30

    page.open(study_report, "run=speech/dead")
    assert page.texts(".finding b") == ["diverged from step 300"]
    assert page.texts(".fact")[-1].endswith(
        "None 1 checkpoint on disk, but none is sound and whole."
    )
    assert "3 NaN logged as 0" in page.texts("dialog .readout")[1]
    assert page.texts("#attention .what")[0] == "diverged from step 300"


@in_one_browser
def test_the_filter_finds_verdicts_findings_globs_and_labels(page, study_report):
    page.open(study_report)
    expected = {
        "FAILED speech": ["speech/dead", "speech/left-out"],
        "warning": ["speech/good", "speech/good-copy", "spiky"],
        "best not saved": ["speech/good", "speech/good-copy"],
        "grid/*1-seed?  0.01-": ["grid/lr0.01-seed1", "grid/lr0.01-seed2", "grid/lr0.01-seed3"],
        "owner=vision": ["grid/lr0.01-seed3"],
        '"this one"': ["grid/lr0.01-seed3"],
        "excluded": ["speech/left-out"],
        "nothing(": [],
    }
    found = {}
    for text in expected:
        page.evaluate("location.hash = new URLSearchParams({filter: arguments[0]})", text)
        found[text] = page.texts(NAMES)
    assert found == expected
    assert page.texts("#no-runs") == ["No run matches this filter. Clear it"]
    page.click("#clear-filter")
    assert (len(page.texts(NAMES)), page.fragment) == (50, "")


@in_one_browser
def test_a_sort_knows_which_way_is_better_and_that_nan_is_worst(page, study_report):
    page.open(study_report, "filter=*e*d*&sort=best")
    f1_falling = [f"grid/lr{rate}-seed{seed}" for rate in (0.01, 0.001) for seed in (3, 2, 1)]
    wer_rising = ["speech/good", "speech/good-copy", "speech/dead"]
    assert page.texts(NAMES)[:9] == f1_falling + wer_rising
    page.open(study_report, "filter=speech&sort=gap")
    page.click("#run-headings button", "Gap")
    assert page.texts(NAMES)[:4] == [f"speech/{n}" for n in ("dead", "left-out", "worse", "good")]


def test_a_link_holds_the_filter_the_sort_and_the_selection(page, study_report, ids):
    page.open(study_report)
    page.click(".bar", "20% or more")
    page.focus("#search")
    page.press("wer")
    page.click("#run-headings button", "Final")
    page.click('[aria-label="Select speech/worse"]')
    page.open(study_report, page.fragment)
    assert page.texts(NAMES) == ["speech/worse"]
    assert page.texts("#band, th[aria-sort], #selected") == [
        "Gap: 20% or more ✕",
        "Final",
        "1 run selected",
    ]
    assert (
        page.evaluate("document.querySelector('#run-rows :checked').value") == ids["speech/worse"]
    )


def test_a_link_to_what_the_page_lacks_says_so(page, study_report):
    page.open(study_report, "run=<i>gone&select=a,b&sort=constructor&view=toString&band=x")
    assert page.texts("#missing span") == [
        "This report does not hold the run “<i>gone” or 2 of the selected runs. "
        "The link may be for another one."
    ]
    page.click("#missing button")
    assert page.texts("#missing") == []


def test_back_closes_a_run_and_never_reopens_a_closed_one(page, study_report):
    page.open(study_report, "view=projects")
    page.click("#view a", "speech")
    on_project = page.fragment
    page.click("#view a.name", "worse")
    page.back()
    assert (page.texts("dialog"), page.fragment) == ([], on_project)
    page.click("#view a.name", "worse")
    page.click("dialog .close")
    page.wait_for(lambda: page.fragment == on_project)
    page.back()
    assert (page.texts("dialog"), page.fragment) == ([], "view=projects")


def test_a_zoom_is_shared_and_outlasts_a_change_of_scale(page, study_report):
    page.open(study_report, "run=grid/lr0.01-seed1")
    # It ends to the left of the dialog.
    page.drag(PLOT_AREA, 0.5, 0.3, -0.16)
    assert page.zoomed_steps == pytest.approx([0, 150], abs=1)
    page.click("dialog .switch")
    page.click("dialog .curves .u-over", share=0.99)
    assert page.texts("dialog .readout")[1].startswith("step 150: ")
    page.click(ZOOM)
    assert page.zoomed_steps == []
    page.click("dialog", share=-0.02)
    page.wait_for(lambda: page.fragment == "")


def test_a_finger_sorts_opens_reads_and_zooms(page, study_report):
    page.open(study_report, "filter=speech&sort=gap", width=PHONE)
    page.click("#run-headings button", "Gap", pointer="touch")
    page.click("#run-rows tr:nth-child(3) td.number:not(.wide)", pointer="touch")
    page.wait_for(lambda: page.texts("#run-name") == ["speech/worse ok"])
    page.settle()
    page.click(PLOT_AREA, share=0.66, pointer="touch")
    assert page.texts("dialog .readout") == ["step 200: 15"]
    page.drag(PLOT_AREA, 0.3, 0.5, 0.7, 0.9, pointer="touch")
    assert page.zoomed_steps == pytest.approx([90, 270], abs=2)


def test_the_keyboard_pages_selects_opens_reads_and_zooms(page, study_report):
    page.open(study_report)
    page.focus("#more-runs button")
    page.press(Keys.ENTER)
    assert page.focused == page.texts(NAMES)[50] == "speech/worse"
    page.press(Keys.ENTER)
    page.press(*[Keys.TAB] * 6)
    assert page.focused == "Chart of eval_wer"
    page.press(Keys.RIGHT, Keys.RIGHT, "+")
    assert (page.texts("dialog .readout"), page.zoomed_steps) == (["step 200: 15"], [125, 275])
    page.press(Keys.RIGHT)
    assert (page.texts("dialog .readout"), page.zoomed_steps) == (["step 300: 30"], [150, 300])
    page.press("0")
    assert page.zoomed_steps == []
    page.press(Keys.ESCAPE)
    page.wait_for(lambda: page.fragment == "")
    page.press(Keys.TAB, Keys.SPACE)
    assert (page.focused, page.texts("#selected")) == ("Select spiky", ["1 run selected"])


def test_nothing_is_cut_off_on_a_phone_whatever_was_logged(page, odd_report):
    page.open(odd_report, width=PHONE)
    cut_off = page.driver.execute_async_script("""(async () => {
        const all = (selector) => [...document.querySelectorAll(selector)];
        const isCut = (element) => element.scrollWidth > element.clientWidth;
        const cutOff = [];
        for (const link of [...all("#run-rows a"), ...all("#tabs a")]) {
            link.click();
            await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
            all(".switch [type=checkbox]").forEach((logScale) => logScale.click());
            cutOff.push(all("html, dialog, .scroll").filter(isCut).length);
        }
        return cutOff;
    })().then(arguments[0])""")
    assert cut_off == [0] * (17 + 4)


@in_one_browser
def test_a_run_named_like_a_tag_stays_text(page, odd_report):
    page.open(odd_report, "view=compare&filter=<")
    assert page.texts(".legend .label")[:2] == ["<!--<script>", TAG_NAME]
    page.click(".members a", TAG_NAME)
    assert page.texts("#run-name")[0].startswith(TAG_NAME)
    assert page.texts("dialog figcaption")[-1].startswith("</script><b>\\x1b]0;owned")
    assert page.evaluate("document.images.length") == 0


@pytest.fixture(scope="module")
def cramped_report(sample_warehouse, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report, "MAX_LISTED_RUNS", 4)
        patch.setattr(report, "MAX_BYTES", 12_000)
        return sample_warehouse.report(tmp_path_factory.mktemp("report") / "cramped.html")


@in_one_browser
def test_a_page_without_room_says_what_it_left_out(page, cramped_report):
    page.open(cramped_report.path, "view=compare")
    detailed = cramped_report.detailed_runs
    assert f"lists 4 of 5 runs, with curves for {detailed}" in page.texts("#left-out")[0]
    assert sum("had no room" in text for text in page.texts(".members tr")) == 4 - detailed > 0
    page.click(".members td:has(small.muted:last-child) a")
    assert "curves were left out" in page.texts("dialog")[0]


@pytest.fixture(scope="module")
def plot_page(odd_warehouse, tmp_path_factory):
    path = tmp_path_factory.mktemp("plot") / "plot.html"
    odd_warehouse.plot(TAG_NAME, "<!--", metric=HOSTILE_KEY).save(path)
    return path


@in_one_browser
def test_a_plot_in_html_works_offline(page, plot_page):
    page.open(plot_page)
    labels = (
        "[...document.querySelectorAll('.role-legend-label')].map((label) => label.textContent)"
    )
    page.wait_for(lambda: page.evaluate(labels) == [TAG_NAME, "<!--<script>"])
    assert page.evaluate("document.querySelectorAll('.mark-line path').length") == 2
    assert page.evaluate("document.images.length") == 0
