"""Where an unfinished run will end, and whether it can still beat the finished ones."""

import shutil
from dataclasses import replace
from math import isfinite, log

import pytest
from given_runs import NAN, answer, build, entries, evals, line, noisy, rows, run, timed, train
from helpers import train_log, write_file
from jobs import OUT_OF_MEMORY, output
from tracker_writers.mlflow import SqlStore
from tracker_writers.wandb import ARGUMENTS

from warehouse import Warehouse

pytestmark = pytest.mark.slow


def power(points, scale=8.0):
    """A loss of scale / sqrt(step), logged every 10 steps."""
    return [scale / (10 * n) ** 0.5 for n in range(1, points + 1)]


def live(*parts, **state):
    return run(*parts, **{"max_steps": 1000, **state})


def sized(examples, **series):
    """Evals of so many examples."""
    count = len(next(iter(series.values())))
    return evals(**series, runtime=[10] * count, samples_per_second=[examples / 10] * count)


def on_a_second_set(examples):
    speed = {"test_runtime": [10] * 5, "test_samples_per_second": [examples / 10] * 5}
    return entries(100, {"test_loss": [1.0] * 5, **speed})


FALLING = [2 + value for value in power(50)]
DECAY = [1e-4 * (1 - n / 100) for n in range(1, 91)]
WEAK = [0.40, 0.48, 0.50, 0.505, 0.507]
BEST = [0.6, 0.7, 0.8, 0.85, 0.87, 0.88, 0.89, 0.9, 0.89, 0.88]
PERCENTS = [100 * value for value in WEAK]

SERIES = {
    "falling": live(train(FALLING), evals(loss=[3, 2.6, 2.5, 2.45, 2.42])),
    "noisy": live(train(noisy(FALLING, 0.2))),
    "one-epoch": live(train(FALLING), num_train_epochs=1, epoch=0.5),
    "four-epochs": live(train(FALLING), num_train_epochs=4, epoch=2),
    "constant-rate": live(train(power(90))),
    "decayed-rate": live(train(power(90), learning_rate=DECAY)),
    "overfitting": live(evals(loss=[0.6, 0.5, 0.52, 0.56, 0.6])),
    "fraction": live(evals(accuracy=[0.5, 0.8, 0.95, 0.99, 1.0])),
    "percent": live(evals(accuracy=[50, 80, 95, 99, 100])),
    "correlation": live(evals(matthews_correlation=[-0.2, 0.3, 0.7, 0.9, 0.98])),
    "high-wer": live(evals(wer=[1.45, 1.4, 1.37, 1.36, 1.355])),
    "near-zero": live(train([1, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001, 0.0001, 0.0002, 0.0], 50)),
    "negative": live(train([value - 1 for value in power(50)])),
    "reward": live(train([0] * 50, reward=[log(n) - 3 for n in range(1, 51)])),
    "huge": live(evals(loss=[1e300, 1e200, 1e250, 1e100, 1e150])),
    "timed": timed(live(train(FALLING)), [72] * 50),
    "completed": run(train(FALLING)),
    "no-plan": live(train(FALLING), max_steps=0),
}
UNKNOWN = {
    "short": (live(train([3, 2.5, 2.2, 2.1], 100)), "too few points"),
    "two-evals": (live(evals(f1=[0.5, 0.6])), "too few points"),
    "one-step": (live([{"step": 500, "eval_f1": f1} for f1 in WEAK]), "too few points"),
    "early": (live(train(FALLING), max_steps=100_000), "too early in the run"),
    "rate-rises": (
        live(train(FALLING, learning_rate=line(1e-6, 1e-4, 50))),
        "the learning rate is still warming up",
    ),
    "warm-up-is-set": (
        live(evals(f1=WEAK), args={"learning_rate": 1e-4, "warmup_steps": 600}),
        "the learning rate is still warming up",
    ),
    "dead": (live(train(FALLING[:40] + [NAN] * 10)), "the run has failed"),
    "stuck": (live(evals(f1=[0.5] * 4)), "the value has never changed"),
    "no-direction": (
        live(evals(zork=WEAK), args={"metric_for_best_model": "zork"}),
        "it is not known whether higher is better",
    ),
}
UNLIKELY, CLOSE, LIKELY = "very unlikely", "too close to say", "likely to beat it"
OUTLOOKS = {
    "sweep/weak": (
        timed(live(train(FALLING), sized(500, f1=WEAK)), ([72] * 10 + [0]) * 5),
        UNLIKELY,
    ),
    "sweep/close": (live(sized(500, f1=[0.6, 0.72, 0.81, 0.86, 0.88])), CLOSE),
    # The rival ended at 0.88, but keeps its best checkpoint.
    "sweep/above-its-last": (live(sized(500, f1=[0.886, 0.888, 0.889, 0.889, 0.889])), CLOSE),
    "sweep/past-its-best": (live(sized(500, f1=[0.8, 0.91, 0.86, 0.84, 0.83])), LIKELY),
    "sweep/just-begun": (live(sized(500, f1=[0.4, 0.5, 0.5, 0.5]), max_steps=2500), CLOSE),
    "sweep/on-a-plateau": (live(sized(500, f1=[0.3, 0.301, 0.3]), max_steps=1200), CLOSE),
    "sweep/leaving-its-plateau": (
        live(train(line(0.696, 0.68, 30)), sized(500, f1=[0.48, 0.5, 0.55])),
        CLOSE,
    ),
    "sweep/with-a-small-second-set": (live(sized(500, f1=WEAK), on_a_second_set(100)), UNLIKELY),
    "sweep/with-a-like-second-set": (live(sized(5000, f1=WEAK), on_a_second_set(500)), None),
    "sweep/percent": (live(sized(500, f1=PERCENTS)), None),
    "sweep/other-metric": (live(sized(500, accuracy=WEAK)), None),
    "sweep/other-size": (live(sized(5000, f1=WEAK)), None),
    "sweep/other-data": (live(sized(500, f1=WEAK), args={"dataset_name": "rte"}), None),
    "sweep/no-eval-yet": (live(train(FALLING)), None),
    "losses/high": (live(train(FALLING)), UNLIKELY),
    "losses/other-factor": (live(train(FALLING), args={"label_smoothing_factor": 0.2}), None),
    "losses/other-objective": (
        live(train(FALLING, **{"rewards/margins": line(0, 1, 50), "logps/chosen": [-9] * 50})),
        None,
    ),
    "alone/weak": (live(sized(500, f1=WEAK)), None),
}
FINISHED = {
    "sweep/best": run(sized(500, f1=BEST), args={"dataset_name": "mrpc"}),
    "sweep/second": run(
        sized(500, f1=[value - 0.1 for value in BEST]), args={"dataset_name": "mrpc"}
    ),
    "sweep/never-evaluated": run(train(power(100))),
    "losses/best": run(train(power(100, 7)), args={"label_smoothing_factor": 0}),
}


def unlike_the_rest(given, number):
    """Equal logs would be copies of one run."""
    mark = entries(1, {"tokens_seen": [number]})
    return replace(given, log=mark + given.log) if not given.logs else given


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    runs = {
        **{f"{name}/run": given for name, given in SERIES.items()},
        **{f"{name}/run": given for name, (given, _) in UNKNOWN.items()},
        **{name: given for name, (given, _) in OUTLOOKS.items()},
        **FINISHED,
    }
    distinct = {name: unlike_the_rest(runs[name], n) for n, name in enumerate(runs)}
    return build(tmp_path_factory.mktemp("forecasts"), distinct)


def band(built, name):
    primary = "(from forecasts where is_primary)"
    [found] = rows(built, "est_low, est_value, est_high", primary, f"{name}/run")
    return found


def test_a_run_has_its_train_series_and_its_primary_metric(built):
    columns = "log_key, start_step, target_step, steps_left"
    assert rows(built, columns, "forecasts", "falling/run") == [
        ("eval_loss", 500, 1000, 500),
        ("loss", 500, 950, 500),
    ]


@pytest.mark.parametrize("name", ["completed", "no-plan"])
def test_only_an_unfinished_run_of_known_length_has_a_row(built, name):
    assert rows(built, "log_key", "forecasts", f"{name}/run") == []


def test_a_smooth_loss_ends_in_its_interval_and_nearer_the_forecast_than_its_last_value(built):
    truth = 2 + sum(power(100)[90:]) / 10
    low, value, high = band(built, "one-epoch")
    assert low < truth < high
    assert abs(value - truth) < (FALLING[-1] - truth) / 3


def test_noise_widens_the_interval(built):
    (low, _, high), (noisy_low, _, noisy_high) = band(built, "one-epoch"), band(built, "noisy")
    assert noisy_high - noisy_low > 1.5 * (high - low)


def test_epochs_to_come_and_a_rate_that_stays_high_lower_the_forecast(built):
    assert band(built, "four-epochs")[1] < band(built, "one-epoch")[1]
    assert band(built, "constant-rate")[1] < band(built, "decayed-rate")[1]


def test_an_eval_loss_that_rises_goes_on_rising(built):
    assert band(built, "overfitting")[1] > 0.6


@pytest.mark.parametrize(
    ("name", "lowest", "highest"),
    [
        ("fraction", 0.5, 1),
        ("percent", 50, 100),
        ("correlation", 0, 1),
        ("high-wer", 1.1, 1.5),
        ("near-zero", 0, 0.05),
        ("negative", -1.2, -0.5),
        ("reward", 0.3, 2.5),
    ],
)
def test_the_interval_suits_the_kind_of_metric(built, name, lowest, highest):
    low, value, high = band(built, name)
    assert lowest <= low <= value <= high <= highest


def test_a_percent_is_forecast_as_its_fraction_is(built):
    assert band(built, "percent") == pytest.approx([100 * end for end in band(built, "fraction")])


def test_no_estimate_is_infinite_and_each_unknown_one_has_a_reason(built):
    found = built.sql("select est_low, est_value, est_high, unknown_because from forecasts").rows()
    for *estimates, reason in found:
        assert estimates == [None] * 3 if reason else all(map(isfinite, estimates))


@pytest.mark.parametrize("name", UNKNOWN)
def test_a_series_that_cannot_be_forecast_says_why(built, name):
    found = rows(built, "est_value, unknown_because", "forecasts", f"{name}/run")
    assert found == [(None, UNKNOWN[name][1])]


def test_the_time_left_is_at_the_pace_so_far(built):
    assert rows(built, "round(est_hours_left, 6)", "forecasts", "timed/run") == [(1.0,)]
    assert rows(built, "est_hours_left", "forecasts", "noisy/run") == [(None,)]


@pytest.mark.parametrize("name", OUTLOOKS)
def test_the_outlook_is_against_a_finished_run_that_had_the_same_test(built, name):
    outlook = OUTLOOKS[name][1]
    rival = name.split("/")[0] + "/best" if outlook else None
    reason = None if outlook else "no finished run of its project had the same test"
    found = rows(built, "outlook, rival_run_name, unknown_because", "run_outlooks", name)
    assert found == [(outlook, rival, reason)]


def test_only_a_very_unlikely_run_saves_hours(built):
    saving = (
        "select run_name, round(est_hours_saved, 6) from run_outlooks where est_hours_saved > 0"
    )
    assert built.sql(saving).rows() == [("sweep/weak", 1.0)]


def test_the_query_chooses_live_runs_but_not_their_rivals(built):
    columns = "run_name rival_run_name to_beat outlook"
    assert answer(built, "forecast", columns, pattern="sweep/weak") == [
        ("sweep/weak", "sweep/best", 0.9, UNLIKELY)
    ]
    assert answer(built, "forecast", "outlook unknown_because", pattern="no-plan/*") == [
        (None, "its planned length is not known")
    ]


def test_an_excluded_run_is_neither_judged_nor_a_rival(built, tmp_path):
    warehouse = Warehouse(shutil.copytree(built.path, tmp_path / "runs.warehouse"))
    warehouse.label("sweep/best", "sweep/close", set={"exclude": "true"})
    assert rows(warehouse, "rival_run_name", "run_outlooks", "sweep/weak") == [("sweep/second",)]
    assert rows(warehouse, "outlook", "run_outlooks", "sweep/close") == []


def test_a_job_that_died_has_no_outlook(tmp_path):
    console = write_file(tmp_path / "job" / "train.out", output(60, seed=1) + OUT_OF_MEMORY)
    warehouse = Warehouse(tmp_path / "runs.warehouse")
    warehouse.ingest(console)
    assert answer(warehouse, "forecast", "outlook unknown_because") == [(None, "its job has died")]


@pytest.mark.parametrize(("status", "hours_left"), [("RUNNING", 1.0), ("KILLED", None)])
def test_a_job_that_died_has_no_time_left(warehouse, source, status, hours_left):
    plan = ARGUMENTS | {"max_steps": 4000}
    # The writer takes a second for each step.
    SqlStore(source / "mlflow.db").write("a", "a", "nlp", plan, train_log(400), status=status)
    warehouse.ingest(source)
    found = warehouse.sql("select steps_left, round(est_hours_left, 6) from forecasts").rows()
    assert found == [(3600, hours_left)]


def test_a_loss_that_still_falls_is_improving(tmp_path):
    stairs = noisy([9, 3] + [1.0] * 28 + [0.7] * 20, 0.005)
    runs = {
        "stairs": live(train(stairs)),
        "ended-on-small-stairs": run(train([value + 3 for value in stairs])),
        "halving": run(train(noisy([12 * 0.9**n + 0.1 for n in range(45)], 0.03))),
        "level": live(train(noisy([9, 3] + [1.0] * 48, 0.005))),
        "creeping-near-zero": live(train([3, 1] + [0.01 / n for n in range(1, 49)])),
    }
    assert answer(build(tmp_path, runs), "convergence", "run_name state") == [
        ("creeping-near-zero", "plateaued"),
        ("ended-on-small-stairs", "plateaued"),
        ("halving", "improving"),
        ("level", "plateaued"),
        ("stairs", "improving"),
    ]
