import sys
from xml.etree import ElementTree

import pytest
from rich.cells import cell_len
from views.odd_runs import DIP, HOSTILE_KEY, NAN, SPIKE, TAG_NAME, long_log, uncoloured

from warehouse.views.axis import Axis
from warehouse.views.plot import usual_keys


def curves(plot):
    return [trace.curve for panel in plot.panels for trace in panel.traces]


def test_runs_are_overlaid_on_their_shared_metrics(sample_warehouse):
    plot = sample_warehouse.plot("whisper-*", "small-clean")
    names = ["whisper-small-clean", "whisper-small-finetuned"]
    assert [(panel.title, [trace.label for trace in panel.traces]) for panel in plot.panels] == [
        ("eval_wer", names),
        ("loss", names),
    ]


def test_thinning_keeps_spikes_ends_and_non_finite_points(odd_warehouse):
    (curve,) = curves(odd_warehouse.plot("long"))
    drawn = dict(curve.line())
    assert len(drawn) < 2000
    assert (drawn[SPIKE], drawn[DIP], drawn[NAN]) == (50.0, 0.01, None)
    assert (min(drawn), max(drawn), curve.logged, curve.non_finite) == (1, 20_000, 20_000, 1)


def test_smoothing_averages_the_whole_series_not_the_thinned_one(odd_warehouse):
    (curve,) = curves(odd_warehouse.plot("long", smooth=5))
    around = [entry["loss"] for entry in long_log()[SPIKE - 3 : SPIKE + 2]]
    drawn = dict(curve.line(smoothed=True))
    assert drawn[SPIKE] == pytest.approx(sum(around) / 5)
    assert drawn[NAN] is None


def test_evals_are_smoothed_only_when_drawn_without_train_series(odd_warehouse):
    (alone,) = curves(odd_warehouse.plot("saved", metric="eval_loss", smooth=3))
    assert [y for _, y in alone.line(smoothed=True)] == pytest.approx([0.7, 2 / 3, 1.85 / 3, 0.675])
    both = curves(odd_warehouse.plot("saved", smooth=3))
    assert {c.log_key: c.is_smoothed for c in both} == {"loss": True, "eval_loss": False}


def test_the_best_is_marked_on_either_axis(sample_warehouse):
    (by_step,) = curves(sample_warehouse.plot("asr", metric="wer"))
    (by_epoch,) = curves(sample_warehouse.plot("asr", metric="wer", x="epoch"))
    assert by_step.best[:3] == (9000, 9000, pytest.approx(16.3840, abs=1e-4))
    assert by_epoch.best.x == pytest.approx(0.9)


def test_the_line_breaks_where_the_epoch_goes_back(odd_warehouse):
    (curve,) = curves(odd_warehouse.plot("resumed", x="epoch"))
    assert curve.line() == [
        (0.5, 1),
        (1, 1 / 2),
        (1.5, 1 / 3),
        (1, None),
        (1, 1 / 4),
        (1.25, 1 / 5),
    ]


def test_a_loss_of_0_that_stands_for_nan_is_drawn_as_nan(study):
    (curve,) = curves(study.plot("dead", metric="loss"))
    assert curve.line() == [(100, 2), (200, 1), (300, None), (400, None), (500, None)]


def test_the_usual_keys_take_one_pass_over_those_logged(sample_warehouse):
    class Key(str):
        comparisons = 0
        __hash__ = str.__hash__

        def __eq__(self, other):
            Key.comparisons += 1
            return super().__eq__(other)

    logged = {run: [Key(f"cell_{n}") for n in range(1000)] + ["loss"] for run in "ab"}
    with sample_warehouse._access.reading() as engine:
        assert usual_keys(engine, logged) == ["loss"]
    assert Key.comparisons < 5000


def test_the_terminal_puts_marks_where_they_belong(odd_warehouse):
    lines = odd_warehouse.plot("saved", metric="eval_loss").text(80, 24).splitlines()
    canvas = [line[line.index("│" if "┤" not in line else "┤") + 1 : -1] for line in lines[2:-3]]
    assert canvas[-1].index("◆") == pytest.approx(len(canvas[-1]) / 2, abs=1)  # Step 20 of 40.
    top = odd_warehouse.plot("long").text(80, 24).splitlines()[2]
    assert top.index("✗") == pytest.approx(80 * NAN / 20_000, abs=2)


@pytest.mark.parametrize("run", ["one-point", "all-nan", "extremes"])
@pytest.mark.parametrize("log", [False, True])
def test_awkward_numbers_are_drawn(odd_warehouse, run, log):
    lines = odd_warehouse.plot(run, metric="*", log=log).text(60, 24).splitlines()
    assert max(map(cell_len, lines)) == 60
    assert set("".join(lines[2:-3])) & set("◆✗")


@pytest.mark.parametrize(
    ("values", "log", "labels"),
    [
        ([0, 1000], False, ["0", "200", "400", "600", "800", "1000"]),
        ([0.001, 10], True, ["0.001", "0.01", "0.1", "1", "10"]),
        ([1.00001, 1.00003], False, ["1.00001", "1.000015", "1.00002", "1.000025", "1.00003"]),
        ([7, 7], False, ["7"]),
    ],
)
def test_ticks_are_round_and_distinct(values, log, labels):
    assert Axis(values, log=log).ticks(5)[1] == labels


def test_what_is_left_out_is_told(cli, odd_warehouse):
    err = cli("plot", "extremes", "saved", "-m", "grad_norm", "-w", odd_warehouse.path).err
    assert "No grad_norm was logged by saved." in err
    err = cli("plot", "extremes", "--log", "-w", odd_warehouse.path).err
    assert "left out 2 points of loss with no logarithm" in err


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["asr", "-m", "eval_wre"], 1, "Did you mean 'eval_wer'?"),
        (["empty"], 1, "Nothing to plot"),
        (["one-point", "-x", "epoch"], 1, "every point has no epoch"),
        (["asr", "-o", "a.gif"], 2, "End it in .png, .svg, .pdf or .html"),
        (["asr", "-o", "no/such/a.svg"], 1, "Cannot write"),
    ],
)
def test_mistakes_are_explained(cli, odd_warehouse, arguments, code, message):
    finished = cli("plot", *arguments, "-w", odd_warehouse.path)
    assert finished.code == code
    assert message in finished.err


def test_names_stay_text_in_the_terminal(terminal, odd_warehouse):
    out = uncoloured(
        terminal("plot", "loud", "ape", "-m", HOSTILE_KEY, "-w", odd_warehouse.path).out
    )
    assert "[bold red]loud :smile:" in out
    assert "\\x1b]0;owned\\x07" in out
    assert not set(out) & set("\x1b\x07")


@pytest.mark.slow
def test_svg_and_png(cli, odd_warehouse, tmp_path):
    for name in ("a.svg", "a.png"):
        arguments = (TAG_NAME, "all-nan", "-m", "loss", "-m", HOSTILE_KEY, "-o", tmp_path / name)
        assert cli("plot", *arguments, "-w", odd_warehouse.path).code == 0
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    texts = list(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    assert TAG_NAME in texts
    assert "all-nan  ·  8 not finite" in texts


def test_a_missing_extra_is_named(cli, sample_warehouse, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "vl_convert", None)
    finished = cli("plot", "asr", "-o", tmp_path / "a.png", "-w", sample_warehouse.path)
    assert finished.code == 1
    assert "pip install vl-convert-python" in finished.err
