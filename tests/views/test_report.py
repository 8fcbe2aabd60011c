import json
import re
import shutil

import pytest
from helpers import PUBLIC, needs_public, train_log, write_state
from playwright.sync_api import expect, sync_playwright
from views.odd_runs import HOSTILE_KEY, TAG_NAME

from warehouse.views import report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
# Pixels of a canvas in the line's blue.
INK = """canvas => {
    const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((red, i) => i % 4 == 0 && data[i + 3] && data[i + 2] - red > 120).length;
}"""


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def visit(browser):
    """Opens a file, and fails the test on any console message, error, alert or request."""
    trouble = []
    page = browser.new_page()

    def go(path, width=1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("dialog", lambda alert: (trouble.append(alert.message), alert.dismiss()))
        page.on("request", lambda asked: asked.url == path.as_uri() or trouble.append(asked.url))
        page.goto(path.as_uri())
        return page

    yield go
    page.close()
    assert trouble == []


@pytest.fixture(scope="module")
def odd_report(odd_warehouse, tmp_path_factory):
    return odd_warehouse.report(tmp_path_factory.mktemp("report") / "odd.html").path


def data(path, name="archive"):
    return json.loads(re.search(f'id="{name}">(.*)</script>', path.read_text())[1])


def names(page):
    return page.locator("#runs tbody a").all_text_contents()


def test_the_figures_of_the_samples(sample_warehouse, tmp_path):
    archive = data(sample_warehouse.report(tmp_path / "a.html").path)
    expected = {"runs": 5, "completed": 3, "failed": 1, "improving": 2, "reclaimable_bytes": None}
    assert {name: archive["headline"][name] for name in expected} == expected
    assert archive["bands"]["gap_band"] == {
        "none": 2,
        "under 1%": 1,
        "1 to 5%": 1,
        "5 to 20%": 0,
        "20% or more": 0,
    }
    assert archive["runs"][0]["run_name"] == "zero-learning-rate"


def test_a_pattern_narrows_the_figures_too(cli, sample_warehouse, tmp_path):
    arguments = ("report", "-o", tmp_path / "a.html", "-w", sample_warehouse.path, "--pattern")
    assert "2 runs" in cli(*arguments, "whisper*").err
    assert data(tmp_path / "a.html")["headline"]["failed"] == 0
    assert "asr-10k" not in (tmp_path / "a.html").read_text()
    assert "No run's name matches 'whisper'" in cli(*arguments, "whisper").err


def test_the_report_goes_by_no_other_format(cli, sample_warehouse, tmp_path):
    finished = cli("report", "-o", tmp_path / "a.pdf", "-w", sample_warehouse.path)
    assert (finished.code, list(tmp_path.iterdir())) == (2, [])


@needs_public
def test_the_public_archive_fits_whole(warehouse, tmp_path):
    warehouse.ingest(PUBLIC)
    made = warehouse.report(tmp_path / "a.html")
    assert (made.runs, made.detailed_runs) == (297, 297)
    assert made.path.stat().st_size < 10_000_000


def test_a_copy_counts_once(warehouse, tmp_path):
    warehouse.ingest([write_state(tmp_path / name, train_log(100)) for name in ("a", "b")])
    counts = {
        pattern: data(warehouse.report(tmp_path / "a.html", pattern=pattern).path)["headline"]
        for pattern in ("*", "a", "b")
    }
    assert [(c["runs"], c["distinct_runs"]) for c in counts.values()] == [(2, 1), (1, 1), (1, 1)]


def test_the_page_gives_away_no_folder(odd_warehouse, odd_report):
    assert "checkpoint-20" in odd_report.read_text()
    assert str(odd_warehouse.path.parent) not in odd_report.read_text()


def test_a_large_archive_says_what_it_left_out(cli, sample_warehouse, tmp_path, monkeypatch, visit):
    monkeypatch.setattr(report, "MAX_LISTED_RUNS", 4)
    monkeypatch.setattr(report, "MAX_BYTES", 11_000)
    err = cli("report", "-o", tmp_path / "a.html", "-w", sample_warehouse.path).err
    detailed = (tmp_path / "a.html").read_text().count('id="run-')
    assert 0 < detailed < 4
    told = f"lists 4 of 5 runs, with curves for {detailed}"
    assert told in err
    page = visit(tmp_path / "a.html")
    expect(page.locator("#left-out")).to_contain_text(told)
    page.get_by_role("link", name=data(tmp_path / "a.html")["runs"][3]["run_name"]).click()
    expect(page.locator("dialog")).to_contain_text("curves were left out")


def test_the_table_filters_and_sorts(visit, odd_report):
    page = visit(odd_report)
    assert len(names(page)) == 17
    page.fill("#search", "WER completed")
    assert names(page) == ["asr-10k-steps", "whisper-small-finetuned"]
    page.fill("#search", "wer")
    page.get_by_role("button", name="Best", exact=True).click()
    by_best = ["whisper-small-clean", "asr-10k-steps", "whisper-small-finetuned"]
    assert names(page) == by_best
    page.locator("th[aria-sort] button").click()
    assert names(page) == by_best[::-1]
    page.select_option("#verdict", "warning")
    assert names(page) == ["whisper-small-clean"]
    page.get_by_role("button", name="20% or more").click()
    assert names(page) == ["saved"]


def test_a_click_draws_that_runs_curves(visit, odd_report):
    page = visit(odd_report)
    page.locator("#runs tr", has_text="asr-10k-steps").get_by_text("completed").click()
    figure = page.locator("dialog figure").first
    expect(figure).to_have_text("eval_werbest 16.38 at 9,000")
    assert figure.locator("canvas").evaluate(INK) > 300
    figure.locator(".u-over").hover()
    expect(figure).to_contain_text("step 5,000: ")
    steps = "() => [charts[0].scales.x.min, charts[0].scales.x.max]"
    page.mouse.down()
    figure.locator(".u-over").hover(position={"x": 20, "y": 50})
    page.mouse.up()
    assert page.evaluate(steps)[1] == pytest.approx(5000, abs=100)
    figure.locator(".u-over").dblclick()
    assert page.evaluate(steps) == [0, 10_000]
    page.go_back()
    expect(page.locator("dialog")).to_be_hidden()

    page.locator("#attention").get_by_role("link", name="zero-learning-rate").click()
    expect(page.locator("dialog .finding").first).to_contain_text("zero learning rate")
    page.keyboard.press("Escape")
    expect(page).to_have_url(odd_report.as_uri())


def test_a_run_named_like_a_tag_stays_text(visit, odd_report):
    page = visit(odd_report)
    page.locator("#runs").get_by_role("link", name=TAG_NAME).click()
    expect(page.locator("#run-name")).to_contain_text(TAG_NAME)
    expect(page.locator("dialog figcaption").last).to_contain_text("</script><b>\\x1b]0;owned")
    assert page.locator("img").count() == 0


def test_every_run_opens_on_a_phone_on_both_scales(visit, odd_report):
    page = visit(odd_report, width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    overflows = page.evaluate("""async () => {
        const overflows = [];
        for (const link of document.querySelectorAll("#runs tbody a")) {
            link.click();
            await new Promise(done => addEventListener("hashchange", done, {once: true}));
            document.querySelector("dialog input")?.click();
            await new Promise(setTimeout);
            overflows.push(dialog.scrollWidth - dialog.clientWidth);
        }
        return overflows;
    }""")
    assert overflows == [0] * 17


def test_a_plot_in_html_works_offline(visit, odd_warehouse, tmp_path):
    odd_warehouse.plot(TAG_NAME, "<!--", metric=HOSTILE_KEY).save(tmp_path / "a.html")
    page = visit(tmp_path / "a.html")
    expect(page.locator(".role-legend-label")).to_have_text([TAG_NAME, "<!--<script>"])
    expect(page.locator(".mark-line path")).to_have_count(2)
    assert page.locator("img").count() == 0
