import math

import pytest
from helpers import SAMPLES, train_log, write_state
from views.awkward import build_awkward
from views.browser import Page, launch
from views.odd_runs import HOSTILE_KEY, HOSTILE_NAMES, long_log
from views.study import build_study

from warehouse import Warehouse


@pytest.fixture(scope="session")
def odd_warehouse(tmp_path_factory):
    """The samples, and runs with hostile names or awkward numbers. Shared: do not change it."""
    runs = tmp_path_factory.mktemp("odd") / "runs"
    for seed, name in enumerate(HOSTILE_NAMES):
        log = [entry | {HOSTILE_KEY: -1.5, "note": "=1+1"} for entry in train_log(100, seed=seed)]
        write_state(runs / name, log)
    write_state(runs / "long", long_log(), max_steps=20_000)
    write_state(runs / "empty", [])
    write_state(runs / "one-point", [{"step": 1, "loss": 2.0}])
    write_state(runs / "all-nan", [{"step": step, "loss": math.nan} for step in range(1, 9)])
    extremes = [1e308, -1e308, 5e-324, 0.0, math.inf, 1e40, 1.0]
    write_state(
        runs / "extremes",
        [
            {"step": step, "loss": loss, "grad_norm": 10.0 ** (9 * step), "close": 1 + step * 2e-16}
            for step, loss in enumerate(extremes, 1)
        ],
    )
    epochs = [0.5, 1.0, 1.5, 1.0, 1.25]
    write_state(
        runs / "resumed",
        [{"step": step, "epoch": epoch, "loss": 1 / step} for step, epoch in enumerate(epochs, 1)],
    )
    log = []
    for step, eval_loss in ((10, 0.9), (20, 0.5), (30, 0.6), (40, 0.75)):
        log += [{"step": step, "loss": 10 / step}, {"step": step, "eval_loss": eval_loss}]
        write_state(runs / "saved" / f"checkpoint-{step}", log, max_steps=40)
    warehouse = Warehouse(runs.parent / "runs.warehouse")
    warehouse.ingest(runs, SAMPLES)
    return warehouse


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Shared: do not change it."""
    return build_study(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="session")
def study_report(study):
    return study.report(study.path.parent / "study.html").path


@pytest.fixture(scope="session")
def odd_report(odd_warehouse):
    return odd_warehouse.report(odd_warehouse.path.parent / "odd.html").path


@pytest.fixture(scope="session")
def ids(study):
    return dict(study.sql("select run_name, run_id from runs").rows())


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    with launch(request.param) as driver:
        yield Page(driver)


@pytest.fixture
def page(browser):
    """Fails the test on any console message, error or request."""
    browser.trouble.clear()
    yield browser
    assert browser.evaluate("performance.getEntriesByType('resource').map((r) => r.name)") == []
    assert browser.trouble == []


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """Shared: do not change it."""
    return build_awkward(tmp_path_factory.mktemp("awkward"))


@pytest.fixture(scope="session")
def awkward_report(awkward):
    return awkward.report(awkward.path.parent / "awkward.html").path
