"""The report's charts: their axes, marks, names, smoothing and colours."""

import pytest
from views.browser import PHONE, in_one_browser

pytestmark = pytest.mark.slow

# Draws the first chart again, and gives each text on its canvas with the box that it takes.
WRITTEN = """(() => {
    const written = [];
    const { fillText } = CanvasRenderingContext2D.prototype;
    CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
        const box = this.measureText(text);
        written.push({
            text: String(text), x, isOnYAxis: this.textAlign === "right" && !/failed/.test(text),
            left: x - box.actualBoundingBoxLeft, right: x + box.actualBoundingBoxRight,
            top: y - box.actualBoundingBoxAscent, bottom: y + box.actualBoundingBoxDescent,
            isMark: /bold|700/.test(this.font),
            isInside: x + box.actualBoundingBoxRight <= this.canvas.width && y > 0,
        });
        fillText.call(this, text, x, y);
    };
    document.querySelector(".frame").dispatchEvent(new Event("redraw"));
    return new Promise(requestAnimationFrame).then(() => {
        CanvasRenderingContext2D.prototype.fillText = fillText;
        return written;
    });
})()"""
# The contrast of two colours that CSS variables name, as WCAG defines it.
CONTRAST = """((...names) => {
    const linear = (part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
    const [a, b] = names.map((name) => {
        const hex = getComputedStyle(document.body).getPropertyValue(name).match(/\\w\\w/g);
        const [red, green, blue] = hex.map((part) => linear(parseInt(part, 16) / 255));
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
    });
    return Math.max(a / b, b / a);
})(...arguments)"""


def highest_tick(page):
    ticks = [found["text"] for found in page.evaluate(WRITTEN) if found["isOnYAxis"]]
    return max(float(tick.replace(",", "")) for tick in ticks)


def overlap(a, b):
    is_beside = a["right"] <= b["left"] or b["right"] <= a["left"]
    return not (is_beside or a["bottom"] <= b["top"] or b["bottom"] <= a["top"])


@pytest.mark.parametrize("scale", ["", "&log=1"])
def test_a_blow_up_does_not_flatten_the_other_lines(page, awkward_report, scale):
    page.open(awkward_report, f"view=compare&filter=blow/*{scale}")
    assert highest_tick(page) == 2
    assert page.texts(".readout")[0].endswith("62 outliers beyond the axis, as far as 1,000,000")
    page.click(".switch", "Fit outliers")
    assert highest_tick(page) >= 1e5


@in_one_browser
@pytest.mark.parametrize(
    ("place", "tick"),
    [
        ("run=blow/spike", 2),
        # The spike is the first point to the right of these steps.
        ("run=blow/spike&run_zoom=400,505&run_outliers=1", 1.65),
        ("run=blow/up&run_zoom=500,1000", 1e6),
        # Half of the lines are no outliers, unless they are vastly higher.
        ("view=compare&filter=apart/*", 8),
    ],
)
def test_the_axis_fits_the_steps_in_view(page, awkward_report, place, tick):
    page.open(awkward_report, place)
    assert highest_tick(page) == tick


@in_one_browser
def test_a_shared_chart_marks_the_step_of_a_failure(page, study_report):
    page.open(study_report, "view=compare&filter=uneven/*")
    (mark,) = (found for found in page.evaluate(WRITTEN) if found["text"] == "run 1 failed")
    left, width = page.evaluate(
        "[arguments[0].offsetLeft, arguments[0].offsetWidth]", page.find(".u-over")
    )
    assert (mark["x"] - left) / width * 60 == pytest.approx(45, abs=1)


@pytest.mark.parametrize(("runs", "count", "width"), [("?", 10, 1280), ("*", 20, PHONE)])
def test_each_line_is_named_and_numbered(page, awkward_report, runs, count, width):
    page.open(awkward_report, f"view=compare&filter=crowd/run-{runs}", width=width)
    assert page.texts(".legend .label")[:count] == [f"run-{n}" for n in range(count)]
    numbers = [found for found in page.evaluate(WRITTEN) if found["isMark"] and found["isInside"]]
    assert sorted(int(number["text"]) for number in numbers) == list(range(1, count + 1))
    assert not any(overlap(a, b) for a in numbers for b in numbers if a is not b)


@in_one_browser
def test_a_sparse_series_is_smoothed_over_the_steps_that_the_page_names(page, awkward_report):
    # Nine per cent are 900 steps, which would not reach the points 500 steps to each side.
    page.open(awkward_report, "view=compare&filter=sparse&smooth=9")
    assert page.texts("output") == ["1,000 steps"]
    assert page.texts(".readout")[0].startswith("mean over 1,000 steps")
    page.click(".charts .u-over")
    assert page.texts(".charts figure")[0] == "loss step 5,000 1 sparse 3~"


@in_one_browser
def test_evals_say_that_they_are_not_smoothed(page, awkward_report):
    page.open(awkward_report, "view=compare&filter=first/*&smooth=9")
    assert page.texts("figcaption")[0] == "eval_f1 as logged · ◆ best"
    page.open(awkward_report, "view=compare&filter=ties/*")
    assert page.texts(".smoothing") == []


def test_the_logged_values_behind_a_trend_can_be_seen(page, awkward_report):
    """Chromium has the light theme, and Firefox the dark one."""
    page.open(awkward_report, "run=noisy")
    assert page.evaluate(CONTRAST, "--raw", "--card") >= 3
    assert page.ink(".lead", "--raw") > 3000
