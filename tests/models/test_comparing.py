"""Labels, dead seeds and scaled losses in groups, ranks and the comparison of two groups.

The intervals and p-values are those of SciPy's `ttest_ind(equal_var=False)`.
"""

import json
import shutil
from dataclasses import replace

import pytest
from given_runs import NAN, answer, build, evals, line, rounded, run, train, write_run

from warehouse import Warehouse


def seeds(name, scores, first_seed=1, **args):
    return {
        f"{name}{seed}": run(
            evals(loss=[2 + seed + len(name), 1 - score / 2], f1=[0.1, score]),
            args={"learning_rate": 1, "seed": seed, **args},
            checkpoints=(200,),
        )
        for seed, score in enumerate(scores, first_seed)
    }


def scored(accuracies, losses, seed):
    return run(
        train(line(2 + seed, 1, 30)),
        evals(accuracy=accuracies, loss=losses),
        args={"seed": seed},
        checkpoints=(100, 200, 300),
    )


def with_beta(beta, loss):
    return run(evals(loss=[1, loss]), args={"beta": beta}, checkpoints=(200,))


def stopped_early(f1):
    return run(evals(f1=[f1]), max_steps=200)


def of_size(samples, runs):
    return {name: replace(one, results={"train_samples": samples}) for name, one in runs.items()}


RUNS = {
    **{f"halted/good-{n}": run(evals(f1=[0.5 + n / 1000, 0.9])) for n in (1, 2)},
    **{f"halted/poor-{n}": run(evals(f1=[0.51 + n / 1000, 0.7])) for n in (1, 2)},
    "halted/good-3": stopped_early(0.503),
    "halted/poor-3": stopped_early(0.513),
    "halted/candidate": run(evals(f1=[0.6, 0.8])),
    **seeds("named/baseline/seed", [0.11, 0.12]),
    **seeds("named/ours/seed", [0.17, 0.18], first_seed=3),
    **seeds("named/lucky/seed", [0.19], learning_rate=3),
    **of_size(1600, seeds("sized/run", [0.14, 0.15])),
    **of_size(3200, seeds("sized/run", [0.24, 0.25], first_seed=3)),
    **seeds("scales/fraction", [0.93, 0.94]),
    **seeds("scales/percent", [72, 73], learning_rate=2),
    # Welch's test has 2.89 degrees of freedom here. With 2, the difference would be noise.
    **seeds("close/new-", [0.80, 0.83, 0.86], learning_rate=2),
    **seeds("close/base-", [0.746, 0.76, 0.775]),
    **seeds("noisy/new-", [0.70, 0.80, 0.90], learning_rate=2),
    **seeds("noisy/base-", [0.74, 0.76, 0.78]),
    **seeds("exact/new-", [0.91, 0.91], learning_rate=2),
    **seeds("exact/base-", [0.61, 0.61]),
    **seeds("six/run", [0.51, 0.52, 0.53, 0.71, 0.72, 0.73], stage="sft"),
    **seeds("twice/a", [0.41, 0.42, 0.43]),
    **seeds("twice/bb", [0.81, 0.82, 0.83]),
    **seeds("versions/old", [0.31, 0.32]),
    **seeds("versions/new", [0.33], first_seed=3, use_liger_kernel=False),
    **seeds("optional/off", [0.21, 0.22]),
    **seeds("optional/noise", [0.27, 0.28], neftune_noise_alpha=5),
    "still/seed-1": scored([0.6, 0.7, 0.8], [0.9, 0.8, 0.7], 1),
    "still/seed-2": scored([0.65, 0.65, 0.65], [0.9, 0.6, 0.61], 2),
    "alone/still": scored([0.65, 0.65, 0.65], [0.9, 0.5, 0.51], 3),
    "blind/no-eval": run(train(line(3, 1, 30)), evals(loss=[NAN] * 3), checkpoints=(100, 300)),
    **{f"dead/base-{n}": run(evals(loss=[2, 1 + n / 100])) for n in (1, 2)},
    "dead/base-3": run(train([1e7] * 30), evals(loss=[1e7, 2e7, 1e7])),
    "dead/new": run(evals(loss=[3, 2])),
    "dpo/small": with_beta(0.1, 0.6),
    "dpo/large": with_beta(0.5, 0.4),
    **{f"speech/{wer}": run(evals(wer=[50, wer])) for wer in (20, 30)},
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(tmp_path_factory.mktemp("comparing"), RUNS)


@pytest.fixture
def own(built, tmp_path):
    return Warehouse(shutil.copytree(built.path, tmp_path / "runs.warehouse"))


def groups(warehouse, project, columns="group_name runs mean note", **params):
    return rounded(answer(warehouse, "groups", columns, pattern=f"{project}/*", **params))


def at_best(comparison, columns):
    row = next(row for row in comparison.metrics if row["moment"] == "best")
    return tuple(row[name] for name in columns.split())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("project", "expected", "beyond_noise"),
    [
        ("close", (0.069667, 0.007056, 0.132277, 0.038579), True),
        ("noisy", (0.04, -0.196198, 0.276198, 0.56242), False),
        ("exact", (0.3, 0.3, 0.3, 0), True),
    ],
)
def test_a_group_against_a_group(built, project, expected, beyond_noise):
    found = built.compare(f"{project}/new-*", f"{project}/base-*")
    assert at_best(found, "change ci_low ci_high p_value") == pytest.approx(expected, abs=2e-6)
    assert at_best(found, "beyond_noise") == (beyond_noise,)
    assert found.reason.endswith("beyond seed noise." if beyond_noise else "within seed noise.")
    assert found.settings == [{"setting": "learning_rate", "new": "2", "base": "1"}]
    assert groups(built, project, "against_best") == [
        ("best",),
        ("worse" if beyond_noise else "within noise",),
    ]


@pytest.mark.slow
def test_a_group_that_is_worse_past_the_bound_fails(built, cli):
    arguments = ["compare", "close/base-*", "close/new-*", "--format", "json", "-w", built.path]
    past, within = (cli(*arguments, "--fail-if-worse", bound) for bound in (8, 9))
    assert (past.code, within.code) == (1, 0)
    assert json.loads(past.out)["new_runs"] == ["close/base-1", "close/base-2", "close/base-3"]


@pytest.mark.slow
def test_a_run_that_both_globs_name_is_on_the_narrower_side(built):
    assert built.compare("close/*", "close/base-*").new_runs == [f"close/new-{n}" for n in "123"]
    assert built.compare("close/new-*", "close/*").base == [f"close/base-{n}" for n in "123"]


def test_one_dead_seed_fails_its_group(built):
    found = built.compare("dead/base-*", "dead/new")
    assert not found.passed
    assert found.reason.startswith("The new run dead/base-3 failed")


def test_a_dead_seed_counts_in_the_mean_of_the_base_but_lowers_no_bar(built):
    found = built.compare("dead/new", "dead/base-*", fail_if_worse=10)
    assert at_best(found, "base_runs better") == (3, "new")
    assert not found.passed
    assert "dead runs it is 2 against 1.015, past the bound of 10%" in found.reason


@pytest.mark.parametrize(("new", "value"), [("halted/poor-*", 0.7), ("halted/candidate", 0.8)])
def test_an_unfinished_seed_hides_no_regression(built, new, value):
    found = built.compare(new, "halted/good-*", fail_if_worse=2)
    assert not found.passed
    assert f"it is {value} against 0.9, past the bound of 2%" in found.reason
    assert found.reason.endswith(" unfinished.")


@pytest.mark.slow
def test_a_run_that_was_trained_again_is_no_longer_new(warehouse, tmp_path):
    for new_scores in ([0.9, 0.91], [0.7, 0.71]):
        for name, given in (seeds("new-", new_scores) | seeds("base-", [0.8, 0.81])).items():
            write_run(tmp_path / "outputs" / name, given)
        warehouse.ingest(tmp_path / "outputs", build=False)
    found = warehouse.compare("new-*", "base-*", fail_if_worse=2)
    assert (found.new_runs, found.passed) == (["new-1@2", "new-2@2"], False)
    (tmp_path / "labels.csv").write_text("run_name,side\nnew-1@last,a\nbase-*,b\nnew-2,c\n")
    changed = warehouse.label(from_file=tmp_path / "labels.csv").changed_runs
    assert changed == ("base-1", "base-2", "new-1@2", "new-2")


@pytest.mark.slow
def test_other_names_or_data_part_seeds_that_do_not_overlap(built):
    assert groups(built, "named") == [
        (
            "named/ours/seed*",
            2,
            0.175,
            "named/lucky/seed1 beats this mean, but has no repeats and so no row",
        ),
        ("named/baseline/seed*", 2, 0.115, None),
    ]
    assert groups(built, "sized", "group_name mean") == [
        ("train_samples=3200", 0.245),
        ("train_samples=1600", 0.145),
    ]


def test_groups_on_different_scales_get_no_verdict(built):
    assert groups(built, "scales", "against_best", metric="f1") == [(None,), (None,)]


@pytest.mark.slow
def test_a_group_with_a_run_that_lacks_the_metric_fails(built):
    found = built.compare("[ds]*/[2n]*", "speech/30")
    assert found.new_runs == ["dead/new", "speech/20"]
    assert not found.passed
    assert found.reason.startswith("eval_wer is missing or not finite in some of the new runs.")


@pytest.mark.slow
def test_choosing_by_a_loss_that_a_setting_scales_gets_a_caution_everywhere(built):
    caution = "beta scales this metric itself"
    notes = {
        "best-checkpoint": "cautions",
        "projects": "note",
        "leaderboard": "note",
        "sweep": "note",
    }
    for query, column in notes.items():
        assert caution in answer(built, query, column, pattern="dpo/*")[0][0], query
    assert caution in groups(built, "dpo", "note", by="beta")[0][0]
    assert built.compare("dpo/large", "dpo/small").reason.endswith(f"Caution: {caution}.")


@pytest.mark.slow
def test_a_label_parts_a_group_only_if_all_carry_it_and_each_value_is_shared(own):
    own.label("six/run6", set={"shipped": "v1", "stage": "production"})
    own.label("six/run[1-5]", set={"owner": "a"})
    own.label("six/run6", set={"owner": "b"})
    pooled = "not parted by the label owner, shipped, stage"
    assert groups(own, "six") == [("six/*", 6, 0.62, pooled)]
    assert groups(own, "six", "group_name runs", by="shipped") == [
        ("shipped=v1", 1),
        ("shipped=(unset)", 5),
    ]
    own.label("six/run[1-3]", "twice/a*", set={"data_version": "v1"})
    own.label("six/run[4-6]", "twice/b*", set={"data_version": "v2"})
    assert groups(own, "six") == [
        ("data_version=v2", 3, 0.72, pooled),
        ("data_version=v1", 3, 0.52, None),
    ]
    assert groups(own, "twice") == [
        ("data_version=v2", 3, 0.82, None),
        ("data_version=v1", 3, 0.42, None),
    ]


@pytest.mark.slow
def test_a_label_may_correct_a_setting_to_a_value_that_another_run_recorded(own):
    own.label("close/new-1", set={"learning_rate": 1})
    assert groups(own, "close", "group_name runs") == [
        ("learning_rate=2", 2),
        ("close/* learning_rate=1", 4),
    ]


@pytest.mark.slow
def test_a_switch_that_a_later_trainer_added_and_left_off_parts_nothing(built):
    assert groups(built, "versions", "runs") == [(3,)]
    assert built.compare("versions/new3", "versions/old1").settings == [
        {"setting": "seed", "new": "3", "base": "1"}
    ]


def test_a_setting_that_some_runs_leave_unset_is_a_difference(built):
    assert groups(built, "optional", "group_name") == [("neftune_noise_alpha=5",), ("optional/*",)]
    assert rounded(answer(built, "sweep", "parameter value mean", pattern="optional/*"))[:2] == [
        ("neftune_noise_alpha", "5", 0.275),
        ("neftune_noise_alpha", "(unset)", 0.215),
    ]


def test_groups_of_several_metrics(built):
    found = groups(built, "exact", "log_key group_name mean against_best", metric="eval_loss,f1")
    assert found == [
        ("eval_loss", "learning_rate=2", 0.545, "best"),
        ("eval_loss", "learning_rate=1", 0.695, "worse"),
        ("eval_f1", "learning_rate=2", 0.91, "best"),
        ("eval_f1", "learning_rate=1", 0.61, "worse"),
    ]


def test_a_seed_whose_score_never_moved_is_judged_by_that_score(built):
    found = built.sql("""
        select primary_metric, round(avg(best_value), 4) from run_summary
        where project = 'still' group by all
    """)
    assert found.rows() == [("eval_accuracy", 0.725)]


def test_where_the_primary_metric_tells_nothing_the_next_one_chooses_the_checkpoint(built):
    shipped = {row[0]: row[1:] for row in answer(built, "best-checkpoint", "project metric step")}
    assert (shipped["alone"], shipped["blind"]) == (("eval_loss", 200), ("loss", 300))
    advice = answer(built, "checkpoints", "step advice", pattern="still/seed-2")
    assert sorted(advice) == [(100, "reclaimable"), (200, "keep"), (300, "keep")]


def test_project_rank_uses_the_metric_of_each_project(built):
    firsts = built.query("leaderboard", where="project_rank = 1")
    winners = {row[0]: row[1:] for row in firsts["project", "run_name", "project_metric"].rows()}
    assert set(firsts["log_key"]) == {"eval_f1"}
    assert winners["dpo"] == ("dpo/large", "eval_loss")
    assert winners["speech"] == ("speech/20", "eval_wer")
    assert winners["close"] == ("close/new-3", "eval_f1")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("groups -p pattern=speech/*", "No two runs of one project differ only in a seed"),
        ("sweep -p pattern=speech/*", "No setting varies"),
        ("leaderboard -p pattern=speech/* -p metric=f1", "No chosen run has the metric"),
        ("groups -p pattern=speech/* -p label=project=dpo", "No run fits all of the pattern"),
        ("groups -p pattern=nothing", "No run is called 'nothing'"),
        ("groups -p pattern=exact/* --where runs>9", None),
    ],
)
def test_an_empty_answer_says_why(built, cli, arguments, cause):
    finished = cli("query", *arguments.split(), "--format", "jsonl", "-w", built.path)
    assert (finished.code, finished.out) == (0, "")
    assert finished.err.count("warning:") == bool(cause)
    assert (cause or "") in finished.err
