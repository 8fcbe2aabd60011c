import math
from statistics import stdev

import pytest

from warehouse.views.text import shared_prefix


def legend(plot):
    return [(entry.label, entry.size) for entry in plot.panels[0].legend.values()]


def mean_points(plot):
    (mean,) = plot.panels[0].means
    return [(p.x, p.mean, p.high and p.high - p.mean, p.runs) for p in mean.points]


def test_runs_that_share_a_setting_share_a_colour(study):
    plot = study.plot("grid/*", by="learning_rate")
    assert [trace.hue for trace in plot.panels[0].traces] == [0, 0, 0, 1, 1, 1]
    assert "oo learning_rate=0.01  3 runs  ◆ best 0.82 at step 200" in plot.text()


def test_labels_and_several_names_make_groups_too(study):
    assert legend(study.plot("grid/*", by=["project", "owner"])) == [
        ("project=grid owner=vision", "1 run"),
        ("project=grid owner=visionary", "1 run"),
        ("project=grid owner=(unset)", "4 runs"),
    ]


def test_a_number_with_many_values_is_cut_into_ranges(study):
    ranges = [(first / 1000, (first + 7) / 1000) for first in range(1, 41, 8)]
    assert legend(study.plot("search/*", by="learning_rate")) == [
        (f"learning_rate={low} to {high}", "8 runs") for low, high in ranges
    ]


def test_a_mean_interpolates_each_run_but_never_beyond_its_points(study):
    plot = study.plot("uneven/*", mean=True)
    # The three runs are 10 - step / 10, raised by 0, 2 and 4.
    raised_by = {10: [0], 15: [0, 4], 20: [0, 2, 4], 30: [0, 2, 4], 40: [0, 2], 45: [0], 50: [0]}
    assert mean_points(plot) == [
        pytest.approx((x, 10 - x / 10 + sum(by) / len(by), stdev(by) if by[1:] else None, len(by)))
        for x, by in (raised_by | {60: [0]}).items()
    ]
    assert "mean  3 runs, fewer after step 30  ✗ 1 run not finite" in plot.text()


def test_a_mean_is_solid_only_where_every_run_counts(study):
    (panel,) = study.plot("uneven/*", mean=True).vega_lite()["vconcat"]
    drawn = {
        (layer["mark"]["type"], "strokeDash" in layer["mark"]): [
            row["x"] for row in layer["data"]["values"] if row.get("y") is not None
        ]
        for layer in panel["layer"]
    }
    assert drawn["area", False] == [15, 20, 30, 40]
    assert drawn["line", False] == [20, 30]
    assert drawn["line", True] == [10, 15, 20, 30, 40, 45, 50, 60]


def test_runs_are_smoothed_whole_before_their_mean_is_thinned(study):
    points = mean_points(study.plot("spiky", mean=True, smooth=10))
    assert len(points) < 1510
    assert (points[0][0], points[-1][0]) == (1, 4000)
    assert {mean for x, mean, _, _ in points if 10 < x < 3990} == {2}


def test_the_later_points_of_a_resumed_run_stand_in_a_mean(odd_warehouse):
    points = mean_points(odd_warehouse.plot("resumed", mean=True, x="epoch"))
    assert [point[:2] for point in points] == [(0.5, 1), (1, 1 / 4), (1.25, 1 / 5)]


def test_a_mean_leaves_out_copies_and_excluded_runs(study, caplog):
    plot = study.plot("speech/good*", "speech/worse", "left-out", mean=True, metric="wer")
    assert mean_points(plot)[0] == pytest.approx((100, 35, math.sqrt(50), 2))
    assert "duplicate or excluded runs: speech/good-copy, speech/left-out." in caplog.text


@pytest.mark.parametrize("log", [False, True])
def test_a_mean_of_awkward_numbers_is_drawn(odd_warehouse, tmp_path, log):
    plot = odd_warehouse.plot("extremes", "all-nan", "one-point", "resumed", mean=True, log=log)
    assert "2 runs not finite" in plot.text(120)
    plot.save(tmp_path / "a.svg")
    assert "NaN," not in (tmp_path / "a.svg").read_text()


def test_a_grouped_plot_as_pdf(cli, study, tmp_path):
    arguments = ("search/*", "--by", "project", "--mean", "-o", tmp_path / "a.pdf")
    assert cli("plot", *arguments, "-w", study.path).code == 0
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["search/*"], "That is 40 runs, and a plot holds 20, or 500 with --by or --mean."),
        (["grid/*", "--by", "learning-rate"], "Did you mean 'learning_rate'?"),
        (["left-out", "--mean"], "is excluded"),
    ],
)
def test_mistakes_are_explained(cli, study, arguments, message):
    finished = cli("plot", *arguments, "-w", study.path)
    assert finished.code == 1
    assert message in finished.err


def test_a_legend_leaves_out_what_all_names_start_with(study):
    plot = study.plot("grid/lr0.01-*")
    assert [label for label, _ in legend(plot)] == ["seed1", "seed2", "seed3"]
    assert plot.text().startswith("eval_f1  grid/lr0.01-*")
    assert legend(study.plot("speech/good", "speech/worse", by="folder")) == [
        ("folder=*", "2 runs")
    ]


@pytest.mark.parametrize(
    ("names", "prefix"),
    [
        (["a/b/one", "a/b/other"], "a/b/"),
        (["a/1", "a/2"], "a/"),
        (["a/seed-1", "a/seed-2"], "a/"),
        (["lr_1e-5", "lr_1e-4"], ""),
        (["a/b", "a/b/c"], "a/"),
        (["a/b"], ""),
    ],
)
def test_a_shared_prefix_leaves_a_name_that_can_be_read(names, prefix):
    assert shared_prefix(names) == prefix
