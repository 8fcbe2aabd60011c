"""A folder is reclaimable only if nothing known needs it."""

import json
import os
import shutil
from contextlib import suppress

import pytest
from helpers import as_an_earlier_version, write_file
from run_folders import START, advice, log_of, put, save_checkpoint, save_model, train

from warehouse import Warehouse, WarehouseError
from warehouse.formats.settings import SETTINGS_FILE

#: The last checkpoint is the best, so nothing of the run's own keeps the others.
FALLING = [1.0, 0.9, 0.8, 0.7, 0.6]
LATER = START + 86400
#: How an adapter may name checkpoint-40 of the run `case/sft`, given the absolute path of `case`.
SPELLINGS = {
    "absolute": "{top}/sft/checkpoint-40",
    "relative": "./{case}/sft/checkpoint-40/",
    "upwards": "../../x/../{case}/sft/checkpoint-40",
    "windows": "D:\\Runs\\{case}\\SFT\\checkpoint-40",
    "inner file": "{case}/sft/checkpoint-40/model.safetensors",
    "url": "s3://bucket/{case}/sft/checkpoint-40",
    "with, comma": "/mnt/{case}/sft/checkpoint-40",
}


def resume(run_dir, parent_log, step, losses, **options):
    log = [e for e in parent_log if e["step"] <= step] + log_of(run_dir, losses, step + 20)
    for saved in range(step + 20, log[-1]["step"] + 1, 20):
        save_checkpoint(run_dir, log, saved, at=START + 10**6 + saved, **options)


def write_archive(top):
    # Each case's runs have names of their own, since a path is matched by its end.
    for case, spelling in SPELLINGS.items():
        train(top / case / "sft", FALLING)
        base = spelling.format(top=top / case, case=case)
        train(top / case / "lora", FALLING[:1], "adapter", base=base)

    for folder in ("a/twin", "b/twin", "other"):
        train(top / "twins" / folder, FALLING)
    train(top / "twins/lora", FALLING[:1], "adapter", base="/cluster/twin/checkpoint-60")

    train(top / "renamed/new-name", FALLING, arguments={"output_dir": "out/old-name"})
    train(top / "renamed/lora", FALLING[:1], "adapter", base="out/old-name/checkpoint-60")

    train(top / "inner/stage-one", FALLING, arguments={"output_dir": "out/stage-one"})
    save_model(top / "inner/stage-one", at=START + 6100)
    save_model(top / "inner/stage-one/final", at=START + 6100)
    for name, base in (("two", "out/stage-one/final"), ("bare", "./final"), ("far", "/x/y/final")):
        train(top / "inner" / name, FALLING[:1], arguments={"model_name_or_path": base}, at=LATER)

    train(top / "stateless/first", FALLING)
    save_model(top / "stateless/lora", "adapter", base="first/checkpoint-60")

    log = train(top / "resumed/begun", FALLING, arguments={"output_dir": "begun"})
    best = {"best_model_checkpoint": "begun/checkpoint-20", "max_steps": 80}
    resume(top / "resumed/went-on", log, 40, [0.85, 0.75], state=best)

    train(top / "told/teacher", FALLING)
    train(top / "told/earlier", FALLING)
    arguments = {
        "resume_from_checkpoint": "/home/me/earlier/checkpoint-60",
        "teacher_model": "teacher/checkpoint-40",
    }
    train(top / "told/student", FALLING[:1], arguments=arguments, at=LATER)

    train(top / "common/asr/outputs", FALLING, arguments={"output_dir": "/home/asr/outputs"})
    train(top / "common/ner/results", FALLING, at=LATER + 3600)
    for name in ("outputs", "results"):
        base = f"/home/llm/{name}/checkpoint-40"
        train(top / f"common/llm/on-{name}", FALLING[:1], "adapter", base=base, at=LATER)

    train(top / "common/asr/data", FALLING[:1])
    train(top / "common/llm/on-data", FALLING[:1], "adapter", base="./data/")

    # The job's folder `models` was a link to `scratch`, and another project has one of that name.
    train(top / "next-door/other/models/tuned", FALLING)
    train(top / "next-door/scratch/tuned", FALLING)
    train(top / "next-door/scratch/lora", FALLING[:1], "adapter", base="models/tuned/checkpoint-40")

    train(top / "exported/served", FALLING)
    put(top / "exported/served/checkpoint-20/model-f16.gguf", "weights")
    put(top / "exported/served/checkpoint-60/onnx/model.onnx", "weights")

    log = log_of("scores", FALLING)
    for entry in (entry for entry in log if "eval_loss" in entry):
        step = entry["step"]
        entry["eval_mnli_accuracy"] = step / 200
        entry["eval_hans_accuracy"] = 0.9 if step == 40 else 0.5
        entry["eval_nq-dev_cosine_ndcg@10"] = 0.9 if step == 60 else 0.5
        entry["eval_recall"] = 0.9 if step == 80 else 0.5
    for step in range(20, 101, 20):
        tracked = {"metric_for_best_model": "mnli_accuracy"}
        save_checkpoint(top / "sets/one-evaluation", log, step, arguments=tracked)

    itself = {"resume_from_checkpoint": "/data/solo/checkpoint-80", "output_dir": "/data/solo"}
    train(top / "own/solo", FALLING, arguments=itself)

    log = train(top / "forked/shared", FALLING[:3])
    resume(top / "forked/shared", log[:4] + log_of("fork", [0.5], 60), 60, [0.4, 0.3])

    train(top / "nested/outer", FALLING)
    inner = top / "nested/outer/checkpoint-20/ft"
    train(inner, FALLING)
    train(inner / "checkpoint-40/deep/dpo", FALLING[:1])
    save_model(top / "nested/outer/checkpoint-40/merged")
    save_model(top / "nested/outer/checkpoint-60/2_Dense")

    sets = [(0.9, 0.5), (0.8, 0.4), (0.7, 0.6), (0.6, 0.7)]
    losses = [{"eval_news": news, "eval_wiki": wiki} for news, wiki in sets]
    train(top / "sets/both", losses, arguments={"metric_for_best_model": "news_loss"})

    log = log_of("stripped", [0.5, 0.9, 0.8, 0.7, 0.6, 0.55])
    for step, form, optimizer in [
        (20, "whole", True),
        (40, "whole", True),
        (60, "whole", True),
        (80, "whole", False),
        (100, "partial", True),
        (120, "none", False),
    ]:
        save_checkpoint(top / "stripped/thin", log, step, form, optimizer=optimizer)

    train(top / "pinned/live", FALLING)
    train(top / "linked/target", FALLING)
    with suppress(OSError):  # Windows lets few users make links.
        (top / "linked/production").symlink_to("target/checkpoint-40")

    train(top / "hub/org/tuned", FALLING[:1], arguments={"output_dir": "hub/org/tuned"})
    save_model(top / "hub/org/tuned", at=START + 1300)
    train(top / "hub/from-hub", FALLING[:1], arguments={"model_name_or_path": "org/tuned"})
    train(top / "hub/from-disk", FALLING[:1], arguments={"model_name_or_path": "./org/tuned"})


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    top = tmp_path_factory.mktemp("archive")
    write_archive(top)
    return top


@pytest.fixture(scope="module")
def built(archive, tmp_path_factory):
    warehouse = Warehouse(tmp_path_factory.mktemp("keeping") / "runs.warehouse")
    warehouse.ingest(archive)
    return warehouse


@pytest.fixture
def own(built, tmp_path):
    return Warehouse(shutil.copytree(built.path, tmp_path / "runs.warehouse"))


def kept(warehouse, run_dir):
    """The reason for each step that is not reclaimable."""
    found = advice(warehouse, run_dir).items()
    return {
        int(name[11:]): reason
        for name, (verdict, reason) in found
        if verdict != "reclaimable" and "/" not in name
    }


def parent(warehouse, name):
    return warehouse.sql(
        """
        select parent.run_name, child.parent_step from run_summary as child
        left join runs as parent on child.parent_run_id = parent.run_id where child.run_name = $name
        """,
        {"name": name},
    ).row(0)


LAST = {100: "best saved, latest"}


@pytest.mark.parametrize("case", SPELLINGS)
def test_a_base_is_kept_however_its_path_is_spelled(built, archive, case):
    found = kept(built, archive / case / "sft")
    assert (found.keys(), found[40][:8]) == ({40, 100}, "base of ")
    assert parent(built, f"{case}/lora") == (f"{case}/sft", 40)


def test_every_folder_that_could_be_meant_is_kept_and_none_is_the_parent(built, archive):
    assert [kept(built, archive / "twins" / name) for name in ("a/twin", "b/twin", "other")] == [
        {60: "base of twins/lora"} | LAST,
        {60: "base of twins/lora"} | LAST,
        LAST,
    ]
    assert parent(built, "twins/lora") == (None, None)


def test_a_model_in_a_subfolder_gives_its_run_as_the_parent_with_no_step(built):
    assert parent(built, "inner/two") == ("inner/stage-one", None)
    assert parent(built, "inner/bare") == parent(built, "inner/far") == (None, None)
    assert "Parent inner/stage-one Model" in " ".join(str(built.show("inner/two")).split())


def test_a_renamed_folder_is_known_by_its_output_dir(built, archive):
    assert kept(built, archive / "renamed/new-name") == {60: "base of renamed/lora"} | LAST
    assert parent(built, "renamed/lora") == ("renamed/new-name", 60)


@pytest.mark.slow
def test_a_base_that_fits_no_folder_keeps_every_checkpoint_of_its_name(warehouse, tmp_path):
    top = tmp_path / "archive"
    train(top / "sft", FALLING)
    train(top / "lora", FALLING[:3], "adapter", base="/kaggle/input/upload/checkpoint-40")
    warehouse.ingest(top)
    assert kept(warehouse, top / "sft") == {40: "base of lora"} | LAST
    assert kept(warehouse, top / "lora").keys() == {60}
    assert parent(warehouse, "lora") == (None, None)


def test_an_adapter_with_no_state_keeps_its_base(built, archive):
    reason = f"base of {archive / 'stateless/lora'}"
    assert kept(built, archive / "stateless/first") == {60: reason} | LAST


@pytest.mark.slow
def test_a_forgotten_adapter_keeps_its_base(own, archive):
    own.forget("renamed/lora")
    assert kept(own, archive / "renamed/new-name").keys() == {60, 100}
    assert advice(own, archive / "renamed/lora") == {}


def test_a_resume_in_another_folder_is_told_by_its_log(built, archive):
    assert kept(built, archive / "resumed/begun") == {
        20: "best checkpoint of resumed/went-on",
        40: "resumed by resumed/went-on",
        **LAST,
    }
    assert parent(built, "resumed/went-on") == ("resumed/begun", 40)
    assert parent(built, "resumed/begun") == (None, None)


def test_any_setting_that_names_a_checkpoint_keeps_it(built, archive):
    assert kept(built, archive / "told/earlier") == {60: "resumed by told/student"} | LAST
    assert kept(built, archive / "told/teacher") == {40: "used by told/student"} | LAST
    assert parent(built, "told/student") == ("told/earlier", 60)


def test_a_run_that_resumed_itself_has_no_parent_and_keeps_no_more(built, archive):
    assert kept(built, archive / "own/solo") == LAST
    assert parent(built, "own/solo") == (None, None)


def test_a_fork_in_one_folder_keeps_the_checkpoint_where_it_parted(built, archive):
    assert kept(built, archive / "forked/shared").keys() == {40, 60, 100}
    parents = built.sql("select global_step, parent_step from run_summary where project = 'forked'")
    assert sorted(parents.rows()) == [(60, None), (100, 40)]


def test_a_checkpoint_that_holds_a_run_or_a_model_is_kept_however_deep(built, archive):
    holds = "holds another run or model"
    assert kept(built, archive / "nested/outer") == {20: holds, 40: holds} | LAST
    assert kept(built, archive / "nested/outer/checkpoint-20/ft") == {40: holds} | LAST


@pytest.mark.slow
def test_a_run_inside_is_seen_though_the_source_leaves_it_out(warehouse, archive):
    warehouse.ingest(archive / "nested/outer/checkpoint-*/trainer_state.json")
    assert kept(warehouse, archive / "nested/outer").keys() == {20, 40, 100}


def test_the_best_by_each_eval_set_is_kept(built, archive):
    assert kept(built, archive / "sets/both") == {
        40: "best by eval_wiki_loss",
        80: "best saved, latest",
    }


def test_sets_that_one_evaluation_scores_each_keep_their_best(built, archive):
    assert kept(built, archive / "sets/one-evaluation") == {
        40: "best by eval_hans_accuracy",
        60: "best by eval_nq-dev_cosine_ndcg@10",
        **LAST,
    }


def test_a_checkpoint_that_holds_an_export_is_kept(built, archive):
    assert kept(built, archive / "exported/served").keys() == {20, 60, 100}


def test_the_run_next_door_is_kept_though_the_path_fits_another_whole(built, archive):
    for folder in ("other/models/tuned", "scratch/tuned"):
        assert kept(built, archive / "next-door" / folder).keys() == {40, 100}


def test_a_common_name_alone_makes_no_parent_that_was_elsewhere_or_came_later(built, archive):
    for name, folder in {"outputs": "asr/outputs", "results": "ner/results"}.items():
        assert parent(built, f"common/llm/on-{name}") == (None, None)
        assert 40 in kept(built, archive / "common" / folder)
    assert parent(built, "common/llm/on-data") == (None, None)


def test_the_last_weights_and_the_last_to_resume_from_are_kept(built, archive):
    assert kept(built, archive / "stripped/thin") == {
        20: "best saved",
        60: "last to resume from",
        80: "last weights",
        100: "incomplete: a piece of its weights is missing",
        120: "latest",
    }


def test_a_checkpoint_that_a_link_leads_to_is_kept(built, archive):
    link = archive / "linked/production"
    if not link.is_symlink():
        pytest.skip("links cannot be made here")
    assert kept(built, archive / "linked/target") == {40: f"linked from {link}"} | LAST


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="Windows lets few users make links")
@pytest.mark.parametrize(
    "sources", [["exp/*"], ["exp/**"], ["exp/lora", "exp/prod/", "exp/sft"], ["exp/*/*/*.json"]]
)
def test_links_count_however_the_sources_are_named(warehouse, tmp_path, sources):
    sft = tmp_path / "exp/sft"
    train(sft, FALLING)
    (tmp_path / "exp/prod").symlink_to("sft/checkpoint-20")
    (tmp_path / "outside").symlink_to(sft / "checkpoint-40")
    train(tmp_path / "exp/lora", FALLING[:1], "adapter", base=str(tmp_path / "outside"))
    put(sft / "checkpoint-60/tokenizer.model", "words")
    (sft / "checkpoint-100/tokenizer.model").symlink_to("../checkpoint-60/tokenizer.model")
    warehouse.ingest(*(f"{tmp_path}/{source}" for source in sources))
    assert kept(warehouse, sft).keys() == {20, 40, 60, 100}
    assert parent(warehouse, "lora") == ("sft", 40)


def test_an_id_on_the_hub_is_not_taken_for_a_folder_of_that_name(built):
    assert parent(built, "hub/from-hub") == (None, None)
    assert parent(built, "hub/from-disk") == ("hub/org/tuned", 20)


@pytest.mark.slow
def test_a_label_pins_steps_and_is_no_setting(own, archive, caplog):
    own.label("pinned/live", set={"keep": "checkpoint-60, 20,900"})
    assert own.label().labels["value_text"].to_list() == ["20,60,900"]
    assert "pinned/live has no checkpoint at step 900 to keep." in caplog.text
    assert kept(own, archive / "pinned/live") == {20: "pinned", 60: "pinned"} | LAST
    assert own.sql("from run_settings where name = 'keep'").is_empty()
    own.label("pinned/live", set={"keep": "all"})
    assert len(kept(own, archive / "pinned/live")) == 5


@pytest.mark.parametrize("value", ["4O", "1,000", "40.5", "-40"])
def test_a_pin_that_is_no_list_of_steps_is_refused(built, value):
    with pytest.raises(WarehouseError, match="keep takes steps"):
        built.label("pinned/live", set={"keep": value})


@pytest.mark.slow
def test_pins_in_a_spreadsheet_are_no_decimal_numbers(own, tmp_path):
    rows = "run_name;Keep\npinned/live;20,40\nown/solo;100,200\ntold/teacher;60.0\n"
    own.label(from_file=write_file(tmp_path / "pins.csv", rows))
    assert own.label().labels["value_text"].to_list() == ["100,200", "20,40", "60"]


@pytest.mark.slow
def test_pins_of_two_runs_that_prove_to_be_one_are_joined(warehouse, tmp_path):
    top = tmp_path / "archive"
    train(top / "old", FALLING)
    shutil.copytree(top / "old", top / "new")
    warehouse.ingest(top, build=False)
    write_file(tmp_path / "pins.csv", "run_name,keep\nold,20\nnew,60\n")
    warehouse.label(from_file=tmp_path / "pins.csv")
    warehouse.relocate(top / "old", top / "new")
    assert kept(warehouse, top / "new") == {20: "pinned", 60: "pinned"} | LAST


@pytest.mark.slow
def test_the_model_that_a_project_ships_is_kept_though_its_run_has_another_metric(
    warehouse, tmp_path
):
    top = tmp_path / "archive"
    for name in ("a", "b"):
        train(top / "p" / name, FALLING)
    log = log_of("c", [0.9, 0.1, 0.5, 0.4])
    for entry in (entry for entry in log if "eval_loss" in entry):
        entry["eval_accuracy"] = entry["step"] / 100
    for step in (20, 40, 60, 80):
        save_checkpoint(top / "p/c", log, step, arguments={"metric_for_best_model": "accuracy"})
    warehouse.ingest(top)
    assert warehouse.query("best-checkpoint")["path"].to_list() == [str(top / "p/c/checkpoint-40")]
    assert kept(warehouse, top / "p/c")[40] == "best of its project by eval_loss"


@pytest.mark.slow
def test_a_checkpoint_with_a_folder_that_cannot_be_listed_is_kept(warehouse, tmp_path, monkeypatch):
    run = tmp_path / "archive" / "run"
    train(run, FALLING)
    (run / "checkpoint-40" / "private").mkdir()
    scandir = os.scandir

    def refusing(path):
        if str(path).endswith("private"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    warehouse.ingest(run)
    assert kept(warehouse, run) == {40: "its files were not all listed; ingest it again"} | LAST


@pytest.mark.slow
@pytest.mark.parametrize("query", ["checkpoints", "best-checkpoint"])
def test_no_folder_is_named_from_a_build_that_lacks_a_pin(own, cli, query):
    write_file(own.path / "mine/broken.sql", "select nope from runs")
    write_file(own.path / "warehouse.toml", 'model_paths = ["mine"]')
    with pytest.raises(WarehouseError, match="The labels are stored"):
        own.label("pinned/live", set={"keep": 20})
    assert cli("query", query, "-w", own.path)[:2] == (1, "")


@pytest.mark.slow
def test_settings_that_were_stored_without_a_path_gain_it(warehouse, tmp_path, monkeypatch):
    top = tmp_path / "archive"
    train(top / "sft", FALLING)
    train(top / "next", FALLING[:1])
    named = {"resume_from_checkpoint": "sft/checkpoint-40", "seed": 1}
    put(top / "next/checkpoint-20/training_args.json", json.dumps(named))
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("warehouse.parse.settings.TEXT_SETTINGS", frozenset())
        as_an_earlier_version(earlier_release, SETTINGS_FILE)
        warehouse.ingest(top, build=False)
    result = warehouse.ingest(top)
    assert (result.unchanged_runs, result.warnings) == (2, [])
    assert kept(warehouse, top / "sft") == {40: "resumed by next"} | LAST
