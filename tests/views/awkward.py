"""An archive whose runs are hard to show truthfully: copies, blow-ups, near ties and gaps."""

from given_runs import build, evals, line, noisy, run, train

LONG_NAME = "a-scheduler-whose-name-is-far-too-long-for-one-line-of-a-label"


def trial(f1, rate):
    args = {"learning_rate": rate, "metric_for_best_model": "f1"}
    return run(
        train(line(2, 1 - f1, 30)),
        evals(f1=[0.3, f1 - 0.1, f1], loss=[1, 0.9, 1 - f1]),
        args=args,
        checkpoints=(300,),
    )


def near_tie(number):
    args = {
        "learning_rate": 1.23456e-5 + number * 1e-12,
        "lr_scheduler_type": f"{LONG_NAME}-{number % 2}",
        "model_name_or_path": f"/models/{number // 2}/final",
    }
    return run(evals(loss=[1, 0.7, 0.500001 + number / 1e6]), args=args)


TWINS = {"a": trial(0.7, 0.001), "b": trial(0.8, 0.002), "c": trial(0.9, 0.003)}
RUNS = {
    **{f"first/{name}": given for name, given in TWINS.items()},
    **{f"second/{name}": given for name, given in TWINS.items()},
    "gaps/scored-1": trial(0.61, 0.001),
    "gaps/scored-2": trial(0.62, 0.002),
    "gaps/unscored": run(train(line(2, 1, 30)), args={"learning_rate": 0.5}),
    **{f"ties/{number}": near_tie(number) for number in range(4)},
    "blow/calm": run(train(line(2, 1, 100))),
    "blow/spike": run(train([500 if n == 50 else v for n, v in enumerate(line(2, 1.1, 100))])),
    "blow/up": run(train([*line(2, 1.5, 39), *line(1e3, 1e6, 61)])),
    "apart/low": run(evals(loss=[1.2, 1.1, 1])),
    "apart/high": run(evals(loss=[4, 5, 6, 7, 8, 9])),
    # Every line ends on the same point.
    **{f"crowd/run-{n}": run(train(line(2 + n, 1, 20))) for n in range(20)},
    "sparse": run(train([4, 1] * 10, every=500)),
    "noisy": run(train(noisy(line(3, 1, 300), 0.3))),
    "slid": run(evals(accuracy=[0.2, 0.5, 0.8, 0.8, 0.504])),
    # These differ from the others in what they saved, and in what they are judged by.
    "mixed/bert": run(
        evals(wer=[30, 20, 10], loss=[3, 2, 1]),
        args={"learning_rate": 0.001, "warmup_steps": 10, "logging_steps": 1},
        config={"model_type": "bert", "hidden_size": 8},
    ),
    "mixed/wide-bert": run(
        evals(wer=[30, 20, 11], loss=[3, 2, 1.1]),
        args={"learning_rate": 0.001, "logging_steps": 2},
        config={"model_type": "bert", "hidden_size": 16},
    ),
    "mixed/gpt": run(
        evals(loss=[3, 2, 1.2]),
        args={"learning_rate": 0.001, "warmup_steps": 10.0},
        config={"model_type": "gpt2", "hidden_size": 32},
    ),
    "length/short": run(evals(loss=[3, 2]), args={"learning_rate": 0.1, "num_train_epochs": 2}),
    "length/long": run(evals(loss=[3, 2, 1]), args={"learning_rate": 0.1, "num_train_epochs": 3}),
    "mixed/stuck": run(evals(accuracy=[0.5] * 3, loss=[3, 2, 1.3])),
}


def build_awkward(folder):
    warehouse = build(folder, RUNS)
    warehouse.label("gaps/scored-1", set={"shipped": "v1"})
    return warehouse
