"""What the report holds. test_report_in_browsers.py tests what it shows."""

import json
import re

import pytest
from given_runs import build, evals, run, train
from helpers import KNOWN, PUBLIC, needs_public, train_log, write_state

from warehouse.views import report
from warehouse.views.page.sanitize import without_folders


def data(path, name="archive"):
    return json.loads(re.search(f'id="{name}">(.*)</script>', path.read_text())[1])


def project(path, name):
    (found,) = (row for row in data(path, "tables")["projects"] if row["project"] == name)
    return found


@pytest.mark.slow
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
    assert data(tmp_path / "a.html", "tables")["runs"][0]["run_name"] == "zero-learning-rate"


@pytest.mark.slow
def test_a_pattern_narrows_the_figures_too(cli, sample_warehouse, tmp_path):
    arguments = ("report", "-o", tmp_path / "a.html", "-w", sample_warehouse.path, "--pattern")
    assert "2 runs" in cli(*arguments, "whisper*").err
    assert data(tmp_path / "a.html")["headline"]["failed"] == 0
    assert "asr-10k" not in (tmp_path / "a.html").read_text()
    assert "'whisper' fits 2 runs" in cli(*arguments, "whisper").err
    assert "No run is called 'bert*'" in cli(*arguments, "bert*").err
    assert "1 run" in cli(*arguments, "asr-10k-steps@last").err


def test_the_report_goes_by_no_other_format(cli, sample_warehouse, tmp_path):
    finished = cli("report", "-o", tmp_path / "a.pdf", "-w", sample_warehouse.path)
    assert (finished.code, list(tmp_path.iterdir())) == (2, [])


@pytest.mark.slow
@needs_public
def test_the_public_archive_fits_whole(warehouse, tmp_path):
    warehouse.ingest(PUBLIC)
    made = warehouse.report(tmp_path / "a.html")
    assert (made.runs, made.detailed_runs) == (297, 297)
    assert made.path.stat().st_size < 10_000_000


@pytest.mark.slow
def test_a_copy_counts_once(warehouse, tmp_path):
    warehouse.ingest([write_state(tmp_path / name, train_log(100)) for name in ("a", "b")])
    counts = {
        pattern: data(warehouse.report(tmp_path / "a.html", pattern=pattern).path)["headline"]
        for pattern in ("*", "a", "b")
    }
    assert [(c["runs"], c["distinct_runs"]) for c in counts.values()] == [(2, 1), (1, 1), (1, 1)]


def test_an_excluded_run_is_listed_but_not_counted(study_report):
    headline = data(study_report)["headline"]
    counts = [headline[name] for name in ("runs", "excluded_runs", "distinct_runs", "failed")]
    assert counts == [55, 1, 53, 2]
    assert data(study_report)["bands"]["gap_band"]["not finite"] == 1
    assert project(study_report, "speech")["best_value"] == 10


@pytest.mark.slow
def test_a_pattern_narrows_the_checkpoint_to_ship_of_each_project(study, tmp_path):
    path = study.report(tmp_path / "a.html", pattern="*[de][ad][d1]").path
    names = [row["run_name"] for row in data(path, "tables")["runs"]]
    assert sorted(names) == ["grid/lr0.001-seed1", "grid/lr0.01-seed1", "speech/dead"]
    ship = project(path, "grid")["ship"]
    assert (ship["name"], ship["value"]) == ("checkpoint-200", 0.8)
    assert project(path, "speech")["ship"] is None
    assert "seed3" not in path.read_text()


@pytest.mark.slow
def test_a_finding_comes_with_the_step_at_which_the_run_broke(warehouse, tmp_path):
    warehouse.ingest(KNOWN / "health" / "blow-up-2")
    (row,) = data(warehouse.report(tmp_path / "a.html").path, "tables")["runs"]
    assert (row["main_finding"], row["when"]) == ("diverged", "from step 225")


def test_the_page_gives_away_no_folder(study, study_report):
    page = study_report.read_text()
    assert "checkpoint-200" in page
    assert "bert-0.01" in page
    assert str(study.path.parent) not in page
    assert "someone" not in page
    assert "private" not in page


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("openai/whisper-small", "openai/whisper-small"),
        ("/my models/bert/", "…/bert"),
        ("./bert", "…/bert"),
        ("out/sft/checkpoint-5", "…/checkpoint-5"),
        ("s3://bucket/bert", "…/bert"),
        ("C:\\Users\\me\\bert", "…/bert"),
        ('["/data/a", "b"]', '["…/a", "b"]'),
        ("0.5", "0.5"),
    ],
)
def test_a_path_in_a_setting_is_cut_to_its_last_part(value, shown):
    assert without_folders(value) == shown


@pytest.mark.slow
def test_a_run_with_very_many_keys_takes_no_curves_from_the_others(cli, tmp_path, monkeypatch):
    wide = evals(**{f"f1_{'class' * 20}{n}": [0.1, 0.2, 0.3] for n in range(500)})
    runs = {f"usual-{n}": run(train([3, 2, 1 / n])) for n in range(1, 4)}
    # A run that failed comes first on the page.
    warehouse = build(tmp_path, runs | {"wide": run(train([1, float("nan")]), wide)})
    arguments = ("report", "-o", tmp_path / "a.html", "-w", warehouse.path)
    monkeypatch.setattr(report, "MAX_BYTES", 40_000)
    assert "warning" not in cli(*arguments).err
    monkeypatch.setattr(report, "MAX_BYTES", 12_000)
    assert "lists 4 of 4 runs, with curves for 3" in cli(*arguments).err
