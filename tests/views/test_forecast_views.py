"""The continuation of an unfinished run in `show`, `plot` and the report."""

import json

import pytest
from given_runs import build, evals, rows, run, timed, train
from views.browser import in_one_browser
from views.odd_runs import uncoloured

from warehouse.views.curves import Curve, Point
from warehouse.views.forecasts import Forecast
from warehouse.views.panels import arrange
from warehouse.views.plot import Plot

pytestmark = pytest.mark.slow

# The share of the pixels in a chart's last third that are tinted, as by a band.
TINTED = """((canvas) => {
    const {width, height} = canvas;
    const {data} = canvas.getContext("2d").getImageData(2 * width / 3, 0, width / 3, height);
    const isTinted = (at) => data[at + 3] > 30 && data[at + 3] < 50 && data[at + 2] > data[at] + 99;
    return data.filter((_, at) => at % 4 == 0 && isTinted(at)).length / (data.length / 4);
})(...arguments)"""


def falling(points, floor):
    loss = [floor + 8 / (10 * n) ** 0.5 for n in range(1, points + 1)]
    return train(loss, epoch=[n / 100 for n in range(1, points + 1)])


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    best = [0.6, 0.7, 0.8, 0.85, 0.87, 0.88, 0.89, 0.9, 0.89, 0.88]
    weak = run(falling(50, 1), evals(f1=[0.40, 0.48, 0.50, 0.505, 0.507]), max_steps=1000)
    runs = {
        "sweep/best": run(falling(100, 0.3), evals(f1=best)),
        "sweep/weak": timed(weak, ([72] * 10 + [0]) * 5),
        "sweep/close": run(falling(40, 0.2), evals(f1=[0.55, 0.7, 0.78, 0.84]), max_steps=1000),
        "sweep/new": run(falling(3, 0.1), max_steps=1000),
    }
    return build(tmp_path_factory.mktemp("sweep"), runs)


@pytest.fixture(scope="module")
def sweep_report(sweep):
    return sweep.report(sweep.path.parent / "sweep.html").path


def forecast(sweep, name):
    columns = ", ".join(Forecast._fields)
    [found] = rows(sweep, columns, "(from forecasts where is_primary)", name)
    return Forecast(*found)


def figures(ahead):
    return f"{ahead.est_value:.4g} (80%: {ahead.est_low:.4g} to {ahead.est_high:.4g})"


def words(text):
    return " ".join(uncoloured(text).split())


def facts(page):
    return words(" ".join(page.texts(".fact > *")))


def layer(plot, **style):
    [panel] = plot.vega_lite()["vconcat"]
    fitting = (one for one in panel["layer"] if style.items() <= one["mark"].items())
    return [row for one in fitting for row in one["data"]["values"]]


def test_show_gives_the_estimate_the_time_left_and_the_outlook(sweep):
    told = words(str(sweep.show("weak")))
    assert f"Estimate eval_f1 ends near {figures(forecast(sweep, 'sweep/weak'))} Outlook" in told
    assert "after 1 h; about 1 h of training left" in told
    assert "Outlook very unlikely to beat sweep/best (eval_f1 0.9)" in told
    assert "eval_f1 ↑ 0.507 @ 500 0.507 @ 500" in told
    assert told.count("┄░ estimate") == 1
    untimed = words(str(sweep.show("close")))
    assert "Outlook the run to beat is sweep/best (eval_f1 0.9): too close to say" in untimed
    assert "left" not in untimed


def test_show_as_json_has_the_rows(sweep, cli):
    story = json.loads(cli("show", "weak", "--format", "json", "-w", sweep.path).out)
    assert [row["log_key"] for row in story["forecasts"]] == ["eval_f1", "loss"]
    assert story["outlook"]["est_hours_saved"] == pytest.approx(1)


def test_show_says_why_there_is_no_estimate_but_not_for_a_finished_run(sweep):
    new, best = (words(str(sweep.show(name))) for name in ("new", "sweep/best"))
    assert "Estimate none: too few points" in new
    assert "Estimate" not in best
    assert not any(mark in new + best for mark in ("Outlook", "┄", "░"))


def test_the_terminal_draws_the_band_after_the_last_point(sweep):
    lines = sweep.plot("close", metric="f1").text(80, 24).splitlines()
    drawing = [line for line in lines if line.endswith("│")]
    [last_point] = [line.index("◆") for line in drawing if "◆" in line]
    for mark in "┄░":
        columns = [at for line in drawing for at, found in enumerate(line) if found == mark]
        assert (min(columns) > last_point, max(columns)) == (True, 78)
    assert lines[-2:] == [
        "━━ eval_f1  ◆ best 0.84 at step 400",
        f"┄░ eval_f1  estimated end {figures(forecast(sweep, 'sweep/close'))}",
    ]


def test_an_image_has_the_line_and_the_band_of_the_mart(sweep, tmp_path):
    plot, ahead = sweep.plot("sweep/best", "close", metric="f1"), forecast(sweep, "sweep/close")
    assert [(row["x"], row["y"]) for row in layer(plot, strokeDash=[2, 4])] == [
        (400, ahead.start_value),
        (1000, ahead.est_value),
    ]
    assert [(row["x"], row["y"], row["high"]) for row in layer(plot, type="area")] == [
        (400, ahead.start_value, ahead.start_value),
        (1000, ahead.est_low, ahead.est_high),
    ]
    assert [row["y"] for row in layer(plot, shape="diamond")] == [0.9, 0.84]
    plot.save(tmp_path / "plot.svg")
    image = (tmp_path / "plot.svg").read_text("utf-8")
    assert "dotted lines are estimates" in image
    assert f"estimated end {figures(ahead)}" in image


@pytest.mark.parametrize("options", [{"x": "epoch"}, {"x": "time"}, {"mean": True}])
def test_nothing_is_estimated_off_the_step_axis_or_for_a_mean(sweep, options):
    plot = sweep.plot("weak", metric="loss", **options)
    assert "estimate" not in plot.text() + json.dumps(plot.vega_lite())


def test_each_run_of_a_group_has_its_own_band_and_the_group_no_figure(sweep):
    plot = sweep.plot("sweep/*", metric="loss", by="project")
    assert {row["run"] for row in layer(plot, type="area")} == {"sweep/close", "sweep/weak"}
    assert plot.text().endswith("each run's estimated end, with its 80% interval")


@pytest.mark.parametrize(("end", "band"), [(0.2, [0.5, 0.1]), (0.0, [])])
def test_a_log_scale_cuts_off_a_band_at_0_and_has_no_place_for_an_end_there(end, band):
    points = [Point(step, value, None, None) for step, value in ((1, 2), (2, 0.1), (3, 0.5))]
    ahead = Forecast(3, 0.5, 9, end, 0.0, 0.6)
    curve = Curve("id", "run", "loss", points, None, 3, 0, 0, 0, True, [], ahead)
    plot = Plot(arrange([curve], ["run"], log=True))
    assert [row["y"] for row in layer(plot, type="area")] == band
    assert ("░" in plot.text()) == bool(band)


def test_the_report_continues_a_live_run_and_no_other(page, sweep, sweep_report):
    ahead = forecast(sweep, "sweep/close")
    for options in ("", "&run_log=1", "&run_zoom=700,900"):
        page.open(sweep_report, f"run=sweep/close{options}")
        assert page.evaluate(TINTED, page.find(".tall canvas")) > 0.1
    assert page.texts(".tall .readout") == [
        f"best 0.84 at 400 · dotted: estimated end {figures(ahead)}"
    ]
    assert page.texts(".fact > b")[:3] == ["0.84", "0.84", f"{ahead.est_value:.4g}"]
    page.open(sweep_report, "run=sweep/best")
    assert page.evaluate(TINTED, page.find(".tall canvas")) < 0.01
    assert "stimate" not in page.texts("#run")[0]


@in_one_browser
def test_the_report_gives_a_live_runs_outlook_with_a_link_to_its_rival(page, sweep_report):
    for name, outlook in (("close", "Too close to say"), ("weak", "Very unlikely")):
        page.open(sweep_report, f"run=sweep/{name}")
        assert f"Outlook {outlook} the run to beat is sweep/best, at 0.9" in facts(page)
    page.find(".fact a").click()
    assert page.texts("#run-name")[0].startswith("sweep/best")
    assert "Outlook" not in facts(page)
    page.open(sweep_report, "run=sweep/new")
    assert "Outlook" not in facts(page)


@in_one_browser
def test_a_rival_that_the_report_leaves_out_is_named_without_a_link(page, sweep, tmp_path):
    page.open(sweep.report(tmp_path / "weak.html", pattern="weak").path, "run=sweep/weak")
    assert "Very unlikely the run to beat is sweep/best, at 0.9" in facts(page)
    assert page.texts(".fact a") == []


@in_one_browser
def test_a_comparison_marks_its_estimates_and_lists_only_measured_bests(page, sweep, sweep_report):
    ids = dict(sweep.sql("select run_name, run_id from runs").rows())
    page.open(sweep_report, f"view=compare&compare={ids['sweep/close']},{ids['sweep/weak']}")
    assert page.evaluate(TINTED, page.find(".charts canvas")) > 0.1
    assert page.texts(".readout")[0] == "◆ best · dotted: estimates, in their 80% band"
    assert page.texts(".legend .value")[:2] == ["0.84", "0.507"]
