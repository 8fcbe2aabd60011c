"""Which saved model is shipped, which step a final model holds, and what it says of the end."""

import shutil

import pytest
from helpers import state_text, stored, write_file
from run_folders import START, log_of, put, save_checkpoint, save_model, train

from warehouse import Warehouse

#: The best is at step 40, and the last at 80.
DIPPING = [0.9, 0.5, 0.55, 0.6]
ENDED_AT = START + 80 * 60
BEST = {"best_model_checkpoint": "out/checkpoint-40", "best_metric": 0.5}
#: For each project, the base of an adapter that beats the project's other run.
LOST_BASES = {
    "deleted-run": "{top}/deleted/checkpoint-40",
    "deleted-subfolder": "{top}/deleted-subfolder/whole/final",
    "deleted-final": "/cluster/deleted-final/whole",
    "on-an-orphan": "{top}/orphan/lora/checkpoint-20",
}
FOUND_BASES = {
    "from-the-hub": "org/model",
    "downloaded": "/cluster/models/llama",
    "outside-the-sources": "{top.parent}/unscanned/checkpoint-40",
    "moved": "/cluster/moved/whole/checkpoint-60",
}
CRASH = 'Traceback (most recent call last):\n  File "t.py", line 1\nRuntimeError: boom\n'


def final_only(run_dir, arguments, at=ENDED_AT, **state):
    summary = {"train_runtime": 4800.0, "total_flos": 1.0, "step": 80}
    text = state_text([*log_of(run_dir.name, DIPPING), summary], max_steps=80, **state)
    put(run_dir / "trainer_state.json", text, ENDED_AT)
    save_model(run_dir, arguments=arguments, at=at)


def cut_short(run_dir, arguments, at=ENDED_AT + 600):
    """A log that stops at step 80 of 100, and a model in the run's folder."""
    log = train(run_dir, DIPPING, arguments=arguments, state={"max_steps": 100})
    save_model(run_dir, at=at)
    return log


def write_archive(top):
    final_only(top / "last", {"load_best_model_at_end": False}, **BEST)
    final_only(top / "best", {"load_best_model_at_end": True}, **BEST)
    final_only(top / "no-arguments", None, **BEST)
    final_only(top / "overwritten", {}, at=ENDED_AT + 86400)

    cut_short(top / "ended", {})
    cut_short(top / "pushing", {"push_to_hub": True})
    cut_short(top / "pushed-at-the-end", {"push_to_hub": True, "hub_strategy": "end"})
    cut_short(top / "left-over", {}, at=START - 86400)
    log = cut_short(top / "crashed", {})
    entries = "".join(f"{entry['step']}/100 [00:10<00:10, 1it/s]\n{entry}\n" for entry in log)
    put(top / "crashed/job.out", entries + CRASH, ENDED_AT + 300)
    cut_short(top / "only-final", {})
    for step in (20, 40, 60, 80):
        (top / f"only-final/checkpoint-{step}/model.safetensors").unlink()

    train(top / "stale", DIPPING, "none")
    save_model(top / "stale", at=START - 86400)
    source = save_checkpoint(top / "x", log_of("x", DIPPING), 60, state=BEST)
    shutil.move(source, top / "copied")

    train(top / "states", DIPPING, "none")
    train(top / "mixed/states", [0.1], "none")
    train(top / "mixed/weights", DIPPING)
    train(top / "fsdp", DIPPING, "fsdp")
    train(top / "torn", DIPPING)
    shutil.rmtree(top / "torn/checkpoint-40")
    save_checkpoint(top / "torn", log_of("/torn", DIPPING), 40, "partial")

    train(top / "orphan/base", DIPPING)
    train(top / "orphan/lora", [0.1], "adapter", base="orphan/base/checkpoint-10")
    for project, base in LOST_BASES.items():
        train(top / project / "whole", DIPPING)
        train(top / project / "lora", [0.1], "adapter", base=base.format(top=top))
    save_model(top.parent / "unscanned/checkpoint-40")
    for project, base in FOUND_BASES.items():
        train(top / project / "whole", DIPPING)
        train(top / project / "lora", [0.1], "adapter", base=base.format(top=top))

    cut_short(top / "copied-in-order", {}, at=ENDED_AT + 0.01)
    train(top / "subfolder", DIPPING, "none")
    save_model(top / "subfolder/final")


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    top = tmp_path_factory.mktemp("top") / "archive"
    write_archive(top)
    return top


@pytest.fixture(scope="module")
def built(archive):
    warehouse = Warehouse(archive.parent / "runs.warehouse")
    warehouse.ingest(archive, archive / "crashed/job.out", build=False)
    # Each top folder is a case of its own, though some hold a run directly.
    rows = [f"{name},{name.partition('/')[0]}" for name in stored(warehouse, "runs")["run_name"]]
    labels = write_file(archive.parent / "projects.csv", "\n".join(["run_name,project", *rows]))
    warehouse.label(from_file=labels)
    return warehouse


GUESS = "the step of this final model is a guess"


@pytest.mark.parametrize(
    ("project", "folder", "step", "value", "caution"),
    [
        ("last", "last", 80, 0.6, "last reached 0.5, with no checkpoint that loads"),
        ("best", "best", 40, 0.5, None),
        ("no-arguments", "no-arguments", 80, 0.6, GUESS),
        ("overwritten", "overwritten", 80, 0.6, GUESS),
        ("ended", "ended/checkpoint-40", 40, 0.5, None),
        ("only-final", "only-final", None, 0.6, GUESS),
        ("stale", None, None, None, "no sound checkpoint on disk has the metric"),
        ("copied", "copied", 60, 0.55, "the run is unfinished"),
        ("states", "states/checkpoint-40", 40, 0.5, "the weights are elsewhere"),
        (
            "mixed",
            "mixed/weights/checkpoint-40",
            40,
            0.5,
            "mixed/states reached 0.1, with no checkpoint that loads",
        ),
        ("fsdp", "fsdp/checkpoint-40", 40, 0.5, "its shards must be merged first"),
        ("torn", "torn/checkpoint-60", 60, 0.55, "torn reached 0.5, with no checkpoint that loads"),
        (
            "orphan",
            "orphan/base/checkpoint-40",
            40,
            0.5,
            "orphan/lora reached 0.1, with no checkpoint that loads",
        ),
    ],
)
def test_the_model_to_ship(built, archive, project, folder, step, value, caution):
    row = built.query("best-checkpoint", where=f"project = '{project}'").row(0, named=True)
    assert (row["path"], row["step"], row["value"]) == (
        folder and str(archive / folder),
        step,
        value,
    )
    first_caution = row["cautions"] and row["cautions"].split("; ")[0]
    assert first_caution == caution


def test_the_runner_up_is_kept_and_is_as_ready_to_load(built, archive):
    rows = built.query("best-checkpoint", where="project in ('mixed', 'orphan')")
    assert rows["runner_up"].to_list() == [
        str(archive / "mixed/weights/checkpoint-80"),
        str(archive / "orphan/base/checkpoint-80"),
    ]


def test_an_adapter_whose_base_is_gone_says_so(built):
    cautions = built.query("best-checkpoint", {"pattern": "orphan/lora"})["cautions"][0]
    assert cautions.startswith("the base of this adapter is not on disk")


def test_an_adapter_is_shipped_unless_a_saved_model_that_it_needs_is_gone(built):
    shipped = dict(built.query("best-checkpoint").select("project", "run_name").rows())
    assert [shipped[name] for name in LOST_BASES] == [f"{name}/whole" for name in LOST_BASES]
    assert [shipped[name] for name in FOUND_BASES] == [f"{name}/lora" for name in FOUND_BASES]


def test_a_run_with_no_weights_points_to_a_model_in_its_subfolder(built, archive):
    cautions = built.query("best-checkpoint", {"pattern": "subfolder"})["cautions"][0]
    assert cautions.startswith(f"the weights are elsewhere, perhaps in {archive}/subfolder/final")


def test_only_a_model_saved_after_training_ends_a_run(built):
    statuses = built.sql("select run_name, status from run_summary where max_steps = 100")
    assert dict(statuses.rows()) == {
        "ended": "ended",
        "only-final": "ended",
        "pushed-at-the-end": "ended",
        "pushing": "unfinished",
        "left-over": "unfinished",
        "copied-in-order": "unfinished",
        "crashed": "unfinished",
    }


def test_optimizer_state_counts_once_its_run_has_ended(built):
    found = built.sql("""
        select project, ended_optimizer_bytes from project_summary
        where project in ('ended', 'pushing') order by project
    """)
    assert found.rows() == [("ended", 6000), ("pushing", 0)]


@pytest.mark.slow
def test_an_update_sees_a_final_model_come_and_weights_go(warehouse, tmp_path):
    run = tmp_path / "archive" / "run"
    train(run, DIPPING, state={"max_steps": 100})
    warehouse.ingest(run)
    save_model(run, at=ENDED_AT + 600)
    (run / "checkpoint-40" / "model.safetensors").unlink()
    warehouse.ingest(run)
    assert warehouse.sql("select status from run_summary").item() == "ended"
    assert warehouse.query("best-checkpoint")["step"].item() == 60
