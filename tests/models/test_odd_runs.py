"""No log, however bare or broken, makes a model or a canned query raise."""

import random

import pytest
from given_runs import INF, NAN, Run, build, evals, run, train, write_run
from helpers import ROOT

from warehouse import Warehouse

BARE = {
    "no-entries": run(),
    "one-entry": run(train([1])),
    "no-evals": run(train([3, 2, 1])),
    "only-nan": run(train([NAN] * 3), evals(loss=[NAN] * 3)),
    "no-steps": Run([{"loss": 1}, {"eval_loss": 1}], {"global_step": None, "max_steps": None}),
}
NUMBERS = (0, 1, -1, 0.5, 2, 30, 1e-320, 1e308, -1e308, NAN, INF, -INF, None)
STEPS = (0, 1, -5, 100, 2**63 - 1, -(2**63), None)
KINDS = (
    ("loss", "learning_rate", "grad_norm"),
    ("loss", "learning_rate", "grad_norm"),
    ("eval_loss", "eval_f1", "eval_score", "eval_runtime"),
    ("train_runtime", "total_flos", "train_loss", "train_steps_per_second"),
    ("lr", "reward"),
)
QUERIES = sorted(path.stem for path in (ROOT / "sql").glob("*.sql"))


def scrambled(seed):
    draw = random.Random(seed)
    numbers = draw.sample(NUMBERS, draw.randint(1, 5))
    kinds = KINDS[: draw.randint(1, len(KINDS))]
    log = [
        {"step": draw.choice(STEPS) if seed % 2 and draw.random() < 0.3 else 10 * n}
        | {key: draw.choice(numbers) for key in draw.choice(kinds)}
        for n in range(draw.choice((1, 5, 30, 120)))
    ]
    state = {key: draw.choice(STEPS) for key in ("global_step", "max_steps", "best_global_step")}
    state |= {key: draw.choice(numbers) for key in ("best_metric", "save_steps", "total_flos")}
    return Run(log, state, {"learning_rate": draw.choice(NUMBERS), "seed": seed})


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    runs = BARE | {f"scrambled/{seed}": scrambled(seed) for seed in range(400)}
    return build(tmp_path_factory.mktemp("odd"), runs)


@pytest.mark.slow
def test_every_data_test_passes(built):
    assert [result for result in built.test() if not result.passed] == []


def test_bare_runs_get_a_summary_that_claims_nothing_unknown(built):
    found = built.sql("""
        select run_name, verdict, primary_metric, best_value, est_hours
        from run_summary where run_name not like 'scrambled/%' order by all
    """)
    assert found.rows() == [
        ("no-entries", "unknown", None, None, None),
        ("no-evals", "unknown", "loss", 1, None),
        ("no-steps", "unknown", None, None, None),
        ("one-entry", "unknown", "loss", 1, None),
        ("only-nan", "failed", "eval_loss", None, None),
    ]


#: Queries that give a row for every run, and those that give one for each of a model's.
ROWS_OF = {
    "runs": "runs",
    "health": "runs",
    "findings": "run_findings",
    "convergence": "convergence where is_primary",
    "best-vs-final": "best_vs_final_gap where is_primary",
    "overfitting": "overfitting where is_overfit",
    "projects": "(select distinct project from run_summary)",
    "best-checkpoint": "(select distinct project from run_summary where duplicate_of is null)",
    "leaderboard": "leaderboard where log_key = 'eval_f1'",
    "time-to-target": "leaderboard where log_key = 'eval_f1' and source = 'eval'",
}


@pytest.mark.parametrize("query", ROWS_OF)
def test_a_query_loses_and_repeats_no_odd_run(built, query):
    params = {"leaderboard": {"metric": "f1"}, "time-to-target": {"metric": "f1", "target": 1}}
    expected = built.sql(f"select count(*) from {ROWS_OF[query]}").item()
    assert built.query(query, params=params.get(query)).height == expected


@pytest.mark.parametrize(
    ("query", "share"),
    [("waste", "wasted_share"), ("early-stopping", "saved_share"), ("sweep", "effect")],
)
def test_a_share_stays_between_0_and_1(built, query, share):
    shares = built.query(query)[share].drop_nulls()
    assert shares.len() > 0
    assert shares.is_between(0, 1).all()


def test_a_mean_of_seeds_lies_within_its_interval(built):
    groups = built.query("groups", where="isfinite(mean) and ci_low is not null")
    assert groups.height > 0
    assert ((groups["ci_low"] <= groups["mean"]) & (groups["mean"] <= groups["ci_high"])).all()


@pytest.mark.slow
def test_bare_runs_can_be_drawn_and_compared(built):
    curve = built.query("curve", params={"run": "only-nan", "metric": "loss"})
    assert curve["step"].to_list() == [10, 20, 30, 100, 200, 300]
    diff = built.query("diff", params={"a": "no-entries", "b": "only-nan"})
    assert ("outcome", "verdict", "unknown", "failed") in diff.rows()
    assert not built.compare("only-nan", "scrambled/*").passed


@pytest.mark.slow
def test_a_warehouse_with_no_runs_answers_with_no_rows(tmp_path):
    write_run(tmp_path / "gone", BARE["one-entry"])
    empty = Warehouse(tmp_path / "runs.warehouse")
    empty.ingest(tmp_path / "gone", build=False)
    empty.forget("gone")
    queries = set(QUERIES) - {"curve", "diff", "time-to-target"}
    assert {query: empty.query(query).height for query in queries} == dict.fromkeys(queries, 0)
