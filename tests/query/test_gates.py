"""`compare` and `check`, whose exit codes scripts act on."""

import json

import pytest
from given_runs import NAN, Run, build, evals, line, rounded, run, summary, train

RUNS = {
    "base": run(
        evals(wer=[40, 30, 20, 22], f1=[0.2, 0.4, 0.6, 0.8]),
        args={"learning_rate": 1, "optim": "sgd", "logging_steps": 5},
    ),
    "worse": run(
        evals(200, wer=[33, 21, 23], f1=[0.5, 0.9, 0.9]),
        args={"learning_rate": 2, "optim": "sgd", "logging_steps": 9},
    ),
    "off-grid": run(evals(125, wer=[36, 19])),
    "in-progress": run(evals(wer=[39, 29]), max_steps=400),
    "ends-in-nan": run(evals(wer=[10, NAN])),
    "other-metric": run(evals(bleu=[1, 2])),
    "fractions": run(evals(wer=[0.4, 0.1])),
    "died": run(train([1, NAN], every=100), evals(wer=[10, 10])),
    "spiked": run(train([*line(3, 1, 20), *[1] * 10, 6, 1, 1, 1])),
    "perfect": run(evals(wer=[5, 0])),
    **{f"seeds/{n}": run(evals(wer=[50, wer])) for n, wer in enumerate((18, 20, 25))},
    "long-loss": run(train(line(40, 1, 40))),
    "short-loss": run(train(line(39, 20, 20))),
    **{
        f"afterwards/{f1}": Run([*train([f1]), *summary(10, 1), {"step": 10, "eval_f1": f1}])
        for f1 in (0.5, 0.4)
    },
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(tmp_path_factory.mktemp("gates"), RUNS)


def table(comparison, columns, metric):
    rows = [row for row in comparison.metrics if row["metric"] == metric]
    return rounded([[row[name] for name in columns.split()] for row in rows])


def test_runs_of_other_lengths_and_eval_intervals_in_both_directions(built):
    found = built.compare("worse", "base")
    columns = "moment step new base change change_pct better"
    assert found.settings == [
        {"setting": "learning_rate", "new": "2", "base": "1"},
        {"setting": "max_steps", "new": "600", "base": "400"},
    ]
    assert table(found, columns, "eval_wer") == [
        ("shared step", 400, 21, 22, -1, -4.5455, "new"),
        ("best", 400, 21, 20, 1, 5, "base"),
        ("final", 600, 23, 22, 1, 4.5455, "base"),
    ]
    assert table(found, columns, "eval_f1")[1] == ("best", 400, 0.9, 0.8, 0.1, 12.5, "new")


def test_with_no_eval_at_a_common_step_one_is_interpolated(built):
    found = table(built.compare("off-grid", "base"), "step new base note", "eval_wer")
    assert found[0] == (250, 19, 25, "interpolated")


def test_train_losses_are_compared_over_the_same_steps(built):
    found = table(built.compare("short-loss", "long-loss"), "step new base", "loss")
    assert found[0] == (200, 20.5, 21.5)


@pytest.mark.slow
def test_a_glob_gives_the_mean_and_spread(built):
    found = built.compare("base", "seeds/*")
    columns = "new base base_runs base_std base_min base_max note"
    assert table(found, columns, "eval_wer")[1] == (
        *(20, 21, 3, round(13**0.5, 4), 18, 25),
        "within the base's spread",
    )
    assert built.compare("seeds/0", "seeds/*").base == ["seeds/1", "seeds/2"]


@pytest.mark.parametrize(
    ("arguments", "code", "reason"),
    [
        ("worse base", 0, "eval_wer at best is 5% worse: 21 against 20."),
        ("worse base --fail-if-worse 5", 0, "within the bound of 5%"),
        ("worse base --fail-if-worse 4.9", 1, "past the bound of 4.9%"),
        ("worse base --fail-if-worse 0 --metric f1", 0, "eval_f1 at best is 12.5% better"),
        ("in-progress base --fail-if-worse 0", 0, "eval_wer at step 200 is 3.33% better"),
        ("ends-in-nan base --fail-if-worse 50", 1, "last eval_wer is not finite"),
        ("other-metric base --fail-if-worse 50", 1, "eval_wer is missing"),
        ("base other-metric --metric wer", 1, "eval_wer is missing"),
        ("fractions base --fail-if-worse 50", 1, "mixed scales"),
        ("died base --fail-if-worse 50", 1, "The new run failed: diverged."),
        ("base perfect --fail-if-worse 50", 1, "is worse: 20 against 0, past"),
        ("afterwards/0.4 afterwards/0.5 --fail-if-worse 10", 1, "eval_f1 at final is 20% worse"),
        ("worse base --metric wre", 1, "Unknown metric 'wre'"),
        ("base base", 1, "no run to compare with"),
        ("worse base --fail-if-worse -1", 2, "0 or more"),
    ],
)
def test_the_exit_code_of_compare(built, cli, arguments, code, reason):
    finished = cli("compare", *arguments.split(), "-w", built.path)
    assert (finished.code, reason in finished.out + finished.err) == (code, True)


@pytest.mark.slow
def test_compare_as_json_and_csv(built, cli):
    as_json = json.loads(cli("compare", "worse", "base", "--format", "json", "-w", built.path).out)
    assert (as_json["passed"], as_json["metric"], len(as_json["metrics"])) == (True, "eval_wer", 6)
    as_csv = cli("compare", "worse", "base", "--format", "csv", "-w", built.path).out.splitlines()
    assert as_csv[2] == "eval_wer,best,400,21.0,20.0,1.0,5.0,base,"


@pytest.mark.parametrize(
    ("arguments", "code", "named"),
    [
        ([], 1, ["died"]),
        (["--pattern", "s*"], 0, []),
        (["--pattern", "[ds]*", "--fail-on", "warning"], 1, ["died", "spiked"]),
        (["--pattern", "nothing*"], 1, []),
    ],
)
def test_check(built, cli, arguments, code, named):
    finished = cli("check", *arguments, "-w", built.path)
    listed = [row.split()[0] for row in finished.out.splitlines()[2:]]
    assert (finished.code, listed) == (code, named)


@pytest.mark.slow
def test_the_leaderboard_ranks_by_the_metric_that_decides_a_comparison(built):
    board = built.query("leaderboard", {"pattern": "afterwards/*"})
    assert (
        board["log_key"].to_list() == [built.compare("afterwards/0.4", "afterwards/0.5").metric] * 2
    )
    assert board["run_name"].to_list() == ["afterwards/0.5", "afterwards/0.4"]
