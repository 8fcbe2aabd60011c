"""The Trainer's table in notebooks and model cards."""

import io
import json
import math
import zipfile

import pytest
from helpers import ROOT, stored, train_log, write_file, write_state
from tracker_writers.tables import card_text, html_of, notebook_text, table_html

from warehouse.formats.reading import read_log
from warehouse.formats.trainer_tables import MODEL_CARD, NOTEBOOK
from warehouse.parse.limits import Refused
from warehouse.sources.trees import DiskTree

#: What the real Trainer left in a real notebook, and in each training's folder.
REAL = ROOT / "tests/data/notebook-runs"
TRAININGS = ("no-evals", "by-steps", "by-epoch", "stopped-early", "by-epoch-max-steps")
PADDING = "# " + "x" * 70_000


def read(log_format, content):
    data = content.encode() if isinstance(content, str) else content
    parsed = read_log(log_format, io.BufferedReader(io.BytesIO(data))).parsed
    launches = log_format.launches_in(parsed, "/data/train.ipynb")
    return launches, log_format.detail_of(parsed, launches)


def points(launch):
    return {
        (step, key): value
        for key in launch.log.number_keys() - {"epoch"}
        for step, value in zip(launch.steps.tolist(), launch.column(key).tolist(), strict=True)
        if not math.isnan(value)
    }


def points_of_state(name, *keys):
    log = json.loads((REAL / name / "trainer_state.json").read_text())["log_history"]
    return {(e["step"], key.lower()): e[key] for e in log for key in keys if key in e}


def evals_of_state(name):
    return points_of_state(name, "eval_loss", "eval_accuracy", "eval_rougeL")


def with_evals(steps, seed=0):
    log = []
    for entry in train_log(steps, seed=seed):
        log.append(entry)
        if (step := entry["step"]) % 20 == 0:
            scores = {"eval_loss": seed + 30 / step, "eval_rougeL": step / 200}
            log.append({"epoch": entry["epoch"], "step": step, **scores})
    return log


@pytest.fixture(scope="module")
def real():
    launches, _ = read(NOTEBOOK, (REAL / "train.ipynb").read_bytes())
    return dict(zip((*TRAININGS, "failed", "resume"), launches, strict=True))


def test_without_evaluation_each_training_loss_is_a_point(real):
    assert points(real["no-evals"]) == pytest.approx(points_of_state("no-evals", "loss"), abs=1e-6)


@pytest.mark.parametrize("name", ["by-steps", "by-epoch", "stopped-early"])
def test_a_table_of_evaluations_gives_the_states_evals_and_no_loss(real, name):
    assert points(real[name]) == pytest.approx(evals_of_state(name), abs=1e-6)


def test_epochs_that_the_bar_does_not_fix_get_no_steps(real):
    launch = real["by-epoch-max-steps"]
    assert launch.has_derived_steps
    assert all(map(math.isnan, launch.steps))
    assert launch.column("epoch").tolist() == [1, 2, 3]


def test_the_bar_tells_the_plan_and_whether_training_ended(real):
    told = {n: (x.fields["max_steps"], x.bar_reached, x.has_ended) for n, x in real.items()}
    assert told == {
        **dict.fromkeys(("no-evals", "by-steps", "by-epoch", "resume"), (40, 40, True)),
        "stopped-early": (40, 20, True),
        "by-epoch-max-steps": (36, 36, True),
        "failed": (40, 26, False),
    }


@pytest.mark.parametrize(
    ("position", "label", "epochs", "steps", "closed_at"),
    [
        (300, "1:02:03, Epoch 3/3", [1, 2, 3], [100, 200, 300], (300, 3723)),
        (300, "01:00, Epoch 3/3", [0, 1, 2, 3], [0, 100, 200, 300], (300, 60)),
        (201, "01:00 < 00:30, 2.00 it/s, Epoch 2/3", [1], [100], None),
        (301, "01:00, Epoch 3/3", [1, 2], [100, 200], None),
        (300, "01:00, Epoch 2.99/3", [1, 2], [], None),
        # With gradient accumulation, old Trainers evaluate at epochs such as 0.99.
        (300, "01:00, Epoch 2/3", [0, 1, 2], [], (300, 60)),
    ],
)
def test_what_a_bar_fixes(position, label, epochs, steps, closed_at):
    log = [{"epoch": epoch, "step": 0, "eval_loss": 1.5} for epoch in epochs]
    html = table_html(log, planned=300, by_epoch=True, label=label, position=position)
    [launch], _ = read(NOTEBOOK, notebook_text(html))
    assert [step for step in launch.steps if not math.isnan(step)] == steps
    assert launch.closed_at == closed_at


def test_columns_that_a_callback_or_unsloth_added():
    headings = ["Step", "Training Loss", "rewards / chosen", "Validation Loss", "Gen Len", "Tags"]
    rows = [
        [1, 0.9, 0.1],
        [2, 0.9, "No Log", "No log", 17.0, {"f1": 0.5}],
        [3, 0.7, 0.3, "No Log", "No Log", "No Log"],
    ]
    bar = "<progress value='4' max='9'></progress>"
    [launch], _ = read(NOTEBOOK, notebook_text(html_of(headings, rows, bar)))
    assert points(launch) == {
        (1, "loss"): 0.9,
        (1, "rewards/chosen"): 0.1,
        (2, "eval_gen_len"): 17,
        (3, "loss"): 0.7,
        (3, "rewards/chosen"): 0.3,
    }


def test_a_loss_of_nan_is_a_value():
    [launch], _ = read(NOTEBOOK, notebook_text(table_html([{"step": 5, "loss": math.nan}])))
    values, is_logged = launch.log.column("loss")
    assert is_logged.tolist() == [True]
    assert math.isnan(values[0])


SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "no last line end": str.rstrip,
}


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize("name", ["train.ipynb", "README.md"])
def test_files_as_people_save_them(warehouse, source, name, saved):
    log = with_evals(40)
    text = card_text(log) if name == "README.md" else notebook_text(table_html(log))
    write_file(source / name, saved(text))
    warehouse.ingest(source, build=False)
    losses = stored(warehouse, "evals").filter(log_key="eval_loss").sort("step")
    assert losses.select("step", "value").rows() == [(20, 1.5), (40, 0.75)]


def test_escaped_brackets_copied_cells_and_a_torn_end():
    first, second = (table_html(train_log(20, seed=seed)) for seed in (0, 1))
    text = notebook_text(first, first, second).replace("<", "\\u003c")
    assert len(read(NOTEBOOK, text)[0]) == 2
    [launch], _ = read(NOTEBOOK, text[: text.rindex("1.5")])
    assert points(launch) == {(10, "loss"): 1, (20, "loss"): 0.5}


def test_too_many_trainings_in_a_notebook_are_refused():
    text = notebook_text(*(table_html(train_log(10, seed=seed)) for seed in range(501)))
    with pytest.raises(Refused, match="500 trainings"):
        read(NOTEBOOK, text)


@pytest.mark.parametrize("name", [*TRAININGS[1:], "resumed"])
def test_a_real_card_gives_the_states_evals_and_no_loss(name):
    [launch], detail = read(MODEL_CARD, (REAL / name / "README.md").read_bytes())
    assert points(launch) == pytest.approx(evals_of_state(name), abs=1e-4)
    assert detail is None


def test_columns_that_a_resume_swapped_at_an_unclear_row_are_left_out():
    text = (REAL / "resumed/README.md").read_text().replace("| 0.4219 ", "| 0.9219 ")
    text = text.replace("| 0.6971 ", "| 0.3971 ")
    [launch], detail = read(MODEL_CARD, text)
    assert [step for step, key in points(launch) if key == "eval_loss"] == [5]
    assert len([key for _, key in points(launch) if key == "eval_rougel"]) == 8
    assert "Accuracy, Validation Loss were left out" in detail


def test_a_cards_row_that_was_cut_gives_no_value():
    [launch], _ = read(MODEL_CARD, card_text(with_evals(40)).removesuffix("000 |\n"))
    assert launch.steps.tolist() == [20]


@pytest.mark.parametrize(("epochs", "planned"), [([1.0, 2.0], 200), ([1.01, 2.0], None)])
def test_a_card_fixes_the_planned_steps_only_with_a_row_for_each_epoch(epochs, planned):
    log = [{"epoch": e, "step": 100 * n, "eval_loss": 1.0} for n, e in enumerate(epochs, 1)]
    [launch], _ = read(MODEL_CARD, card_text(log, num_epochs=2))
    assert launch.fields.get("max_steps") == planned


def test_a_cards_hyperparameters_get_the_trainers_names(warehouse, source):
    text = card_text(
        with_evals(40),
        learning_rate=2e-5,
        optimizer="Use OptimizerNames.PAGED_ADAMW with betas=(0.9,0.95) and epsilon=1e-08 and "
        "optimizer_args=No additional optimizer arguments",
        lr_scheduler_type="cosine",
        lr_scheduler_warmup_ratio=0.1,
        training_steps=40,
        mixed_precision_training="Native AMP",
        hub_token="private words",
    )
    text += "\nThis model is a fine-tuned version of [org/base](https://huggingface.co/org/base).\n"
    write_file(source / "README.md", text)
    warehouse.ingest(source, build=False)
    assert dict(stored(warehouse, "params").select("name", "value_text").rows()) == {
        "_name_or_path": "org/base",
        "adam_beta1": "0.9",
        "adam_beta2": "0.95",
        "adam_epsilon": "1e-08",
        "fp16": "true",
        "learning_rate": "2e-05",
        "lr_scheduler_type": "cosine",
        "max_steps": "40",
        "optim": "paged_adamw_32bit",
        "warmup_ratio": "0.1",
    }


def test_tables_beside_a_state_add_no_run_and_no_second_spelling(warehouse, source):
    write_state(source, with_evals(60))
    write_file(source / "README.md", card_text(with_evals(100)))
    write_file(source / "train.ipynb", notebook_text(table_html(with_evals(80), planned=100)))
    warehouse.ingest(source, build=False)
    assert len(stored(warehouse, "runs")) == 1
    scores = stored(warehouse, "evals").filter(metric="rougeL").sort("step")
    assert scores["source"].to_list() == ["state"] * 3 + ["notebook", "model_card"]
    assert set(stored(warehouse, "evals")["log_key"]) == {"eval_loss", "eval_rougeL"}


def test_a_notebook_names_its_run_and_leaves_nothing_else(warehouse, source):
    text = notebook_text(
        table_html(train_log(30)),
        "<b>private output</b>",
        code="private_code()",
        metadata={"user": "private name"},
    )
    write_file(source / "tuning.ipynb", text)
    write_file(source / ".ipynb_checkpoints/tuning-checkpoint.ipynb", text)
    warehouse.ingest(source, build=False)
    assert stored(warehouse, "runs").select("run_name", "source").rows() == [("tuning", "notebook")]
    parsed = read_log(NOTEBOOK, io.BufferedReader(io.BytesIO(text.encode()))).parsed
    assert b"private" not in parsed.dump()


@pytest.mark.slow
@pytest.mark.parametrize("code", ["", PADDING], ids=["small", "large"])
def test_a_notebook_that_grows_is_cleared_and_is_run_again(warehouse, source, code):
    def losses_after(*logs):
        tables = (table_html(log, planned=100) for log in logs)
        write_file(source / "train.ipynb", notebook_text("<p>", *tables, code=code))
        result = warehouse.ingest(source, build=False)
        assert not result.rejects
        return sorted(stored(warehouse, "train_logs").group_by("run_id").len()["len"])

    write_state(source / "another-run", [])
    assert losses_after(train_log(30)) == [3]
    assert losses_after(train_log(100)) == [10]
    assert losses_after() == [10]
    assert losses_after(train_log(100)) == [10]
    assert losses_after(train_log(40, seed=1), train_log(100)) == [4, 10]
    assert losses_after(train_log(50, seed=2)) == [4, 5, 10]


@pytest.mark.slow
def test_a_card_that_is_edited_and_then_written_over(warehouse, source):
    def evals_after(text):
        write_file(source / "README.md", text)
        warehouse.ingest(source, build=False)
        losses = stored(warehouse, "evals").filter(log_key="eval_loss")
        return sorted(losses.group_by("run_id").len()["len"])

    write_state(source / "another-run", [])
    assert evals_after(card_text(with_evals(60))) == [3]
    assert evals_after(card_text(with_evals(60)) + "\nThanks for reading.\n") == [3]
    assert evals_after("# Our model\n") == [3]
    assert evals_after(card_text(with_evals(60))) == [3]
    assert evals_after(card_text(with_evals(80, seed=1))) == [3, 4]


UNRELATED = {
    "README.md": "# A project\n\n| Training Loss | Epoch | Step | Validation Loss |\n",
    "no-evals/README.md": card_text(train_log(20)),
    "binary/README.md": b"\xff\xfe\x00\xd8" * 9000,
    "empty.ipynb": "",
    "plots.ipynb": notebook_text("<p>", code=f"plt.title('Training Loss') {PADDING}"),
    "no-rows.ipynb": notebook_text(table_html([], planned=10)),
    "merged.ipynb": "<<<<<<< HEAD\n" + notebook_text(table_html(train_log(20))),
    "list.ipynb": json.dumps([{"cells": table_html(train_log(20))}]),
}


@pytest.mark.parametrize("is_zipped", [False, True])
def test_unrelated_and_broken_files_are_passed_over(warehouse, source, is_zipped):
    write_state(source / "run", train_log(20))
    with zipfile.ZipFile(archive := source.parent / "all.zip", "w") as zipped:
        zipped.write(source / "run/trainer_state.json", "run/trainer_state.json")
        for name, content in UNRELATED.items():
            zipped.write(write_file(source / name, content), name)
    result = warehouse.ingest(archive if is_zipped else source, build=False)
    assert (result.rejects, result.warnings) == ([], [])
    assert len(stored(warehouse, "runs")) == 1
    assert stored(warehouse, "log_files").is_empty()


def test_a_readme_in_a_checkpoint_is_not_opened(warehouse, source, monkeypatch):
    write_state(source / "checkpoint-20", train_log(20))
    write_file(source / "checkpoint-20/README.md", card_text(with_evals(20)))
    monkeypatch.setattr(DiskTree, "peek", lambda _, path, size: pytest.fail(path))
    warehouse.ingest(source, build=False)
    assert stored(warehouse, "log_files").is_empty()


def test_a_file_without_a_table_is_opened_again_only_when_it_has_changed(
    warehouse, source, monkeypatch
):
    opened, peek = [], DiskTree.peek

    def noting(tree, path, size):
        opened.append(path.rpartition("/")[2])
        return peek(tree, path, size)

    def opened_by_an_ingest():
        opened.clear()
        warehouse.ingest(source, build=False)
        return sorted(opened)

    monkeypatch.setattr(DiskTree, "peek", noting)
    write_state(source / "run", train_log(20))
    write_file(source / "README.md", "# A project")
    write_file(source / "train.ipynb", notebook_text("<p>"))
    assert opened_by_an_ingest() == ["README.md", "train.ipynb"]
    assert opened_by_an_ingest() == []
    write_file(source / "train.ipynb", notebook_text(table_html(train_log(30, seed=1))))
    assert opened_by_an_ingest() == ["train.ipynb"]
    assert len(stored(warehouse, "runs")) == 2
    write_file(warehouse.path / "internal/passed-over.bin", "cut short")
    assert opened_by_an_ingest() == ["README.md", "train.ipynb"]
