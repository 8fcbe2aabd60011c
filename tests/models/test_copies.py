"""What a ranking makes of copies, and of metrics that share a name."""

import pytest
from given_runs import answer, build, evals, line, run, train

pytestmark = pytest.mark.slow


def test_excluding_a_run_does_not_promote_its_copy(tmp_path):
    leaked = run(evals(wer=[9, 1]))
    built = build(tmp_path, {"p/a": leaked, "p/a-copy": leaked, "p/b": run(evals(wer=[9, 5]))})
    built.label("p/a", set={"exclude": True})
    assert answer(built, "leaderboard", "run_name rank") == [
        ("p/b", 1),
        ("p/a", None),
        ("p/a-copy", None),
    ]


def test_the_eval_loss_keeps_its_name_beside_the_train_loss(tmp_path):
    built = build(tmp_path, {"a": run(train(line(3, 1, 2), every=100), evals(loss=[3, 2]))})
    assert answer(built, "leaderboard", "others_at_best", metric="loss") == [("eval_loss=2",)]
