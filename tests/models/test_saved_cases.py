"""Real runs with their weights: what to ship, what to keep, and how they ended."""

import os
import shutil
import subprocess
import sys
import time

import pytest
from helpers import ROOT
from run_folders import advice

from warehouse import Warehouse

CASES = ROOT / "tests" / "data" / "saved"


def copy_case(name, to):
    """Git keeps no times, so the files get those of a training that ended a day ago."""
    folder = shutil.copytree(CASES / name / "exp", to)
    for file in filter(os.path.isfile, folder.rglob("*")):
        is_in_checkpoint = file.parent.name.startswith("checkpoint-")
        at = time.time() - 86400 + (int(file.parent.name[11:]) if is_in_checkpoint else 500)
        os.utime(file, (at, at))
    return folder


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    top = tmp_path_factory.mktemp("archive")
    for case in CASES.iterdir():
        copy_case(case.name, top / case.name)
    return top


@pytest.fixture(scope="module")
def ingested(archive, tmp_path_factory):
    warehouse = Warehouse(tmp_path_factory.mktemp("cases") / "runs.warehouse")
    return warehouse, warehouse.ingest(archive)


@pytest.fixture(scope="module")
def cases(ingested):
    return ingested[0]


def to_ship(warehouse, project):
    return warehouse.query("best-checkpoint", where=f"project = '{project}'").row(0, named=True)


def test_the_base_of_an_adapter_is_kept_and_is_its_parent(cases, archive, tmp_path):
    assert advice(cases, archive / "parent-checkpoint/llm/sft-full") == {
        "checkpoint-20": ("reclaimable", "neither best nor latest"),
        "checkpoint-40": ("keep", "base of parent-checkpoint/llm/dpo-lora"),
        "checkpoint-60": ("reclaimable", "neither best nor latest"),
        "checkpoint-80": ("keep", "best saved, latest"),
    }
    assert cases.sql("""
        select child.run_name, parent.run_name, child.parent_step
        from run_summary as child join runs as parent on child.parent_run_id = parent.run_id
    """).rows() == [("parent-checkpoint/llm/dpo-lora", "parent-checkpoint/llm/sft-full", 40)]
    assert "Parent   parent-checkpoint/llm/sft-full at step 40" in cases.show("dpo-lora").text()


def test_a_final_model_with_no_checkpoint_is_shipped(cases, archive):
    row = to_ship(cases, "final-model")
    assert (row["path"], row["step"], row["value"]) == (
        str(archive / "final-model/p/good-final-only"),
        120,
        0.67,
    )
    assert "good-final-only  final model" in cases.show("good-final-only").text()


@pytest.mark.slow
def test_the_only_weights_left_are_kept_and_shipped(warehouse, archive):
    # It has the same log as killed-save, and would count as a copy beside that.
    warehouse.ingest(archive / "pruned-weights")
    row = to_ship(warehouse, "pruned-weights")
    assert (row["path"], row["runner_up"], row["cautions"]) == (
        str(archive / "pruned-weights/run/checkpoint-100"),
        None,
        "run reached 0.6, with no checkpoint that loads",
    )
    assert advice(warehouse, archive / "pruned-weights/run")["checkpoint-100"][0] == "keep"


def test_a_killed_save_is_incomplete_and_never_offered(cases):
    found = cases.query("checkpoints", {"advice": "incomplete"}, columns="run_name,step,bytes")
    assert found.rows() == [("killed-save/m", 400, 500_000)]
    row = to_ship(cases, "killed-save")
    assert (row["step"], row["runner_up"]) == (100, None)


def test_a_final_model_shows_that_the_run_ended(cases):
    assert cases.sql("""
        select status, log_is_cut_short, global_step, is_censored
        from run_summary join best_vs_final_gap using (run_id, project)
        where is_primary and project = 'early-stop'
    """).rows() == [("stopped_early", True, 60, True)]
    assert "stopped early after step 60 of 600" in cases.show("earlystop").text()


@pytest.mark.slow
def test_a_run_that_a_final_model_ends_finishes_and_never_stalls(warehouse, tmp_path):
    (tmp_path / "exp").mkdir()
    warehouse.watch(tmp_path / "exp", once=True)
    copy_case("early-stop", tmp_path / "exp" / "new")
    events = []
    warehouse.watch(tmp_path / "exp", once=True, on_event=events.append)
    assert [event["event"] for event in events] == ["new_run", "finished"]


def test_ingest_names_a_model_with_no_record(ingested, archive):
    [warning] = ingested[1].warnings
    assert warning.startswith(f"{archive / 'invisible-run/nosave'}: it holds a model")
    assert "save_strategy" in warning
    assert "save_state()" in warning


def test_the_total_says_how_much_is_optimizer_state(cases, cli):
    told = cli("query", "checkpoints", "-p", "pattern=*sft-full", "-w", cases.path).err
    # Two checkpoints are kept, each with an optimizer.pt of 110,283 bytes.
    assert told.endswith("Of what is kept, 221 kB is optimizer state of runs that have ended.\n")


@pytest.mark.slow
def test_the_data_tests_pass(cases):
    assert [result for result in cases.test() if not result.passed] == []


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it needs a POSIX shell")
def test_the_manuals_line_deletes_only_what_is_reclaimable(tmp_path):
    page = (ROOT / "docs" / "checkpoints.md").read_text()
    [line] = [block.split("```")[0] for block in page.split("```sh\n") if "xargs" in block[:300]]
    runs = copy_case("parent-checkpoint", tmp_path / "experiments" / "my runs, 'new'\n-rf $HOME *")
    bystander = tmp_path / "experiments" / "my"
    bystander.mkdir()
    before = set(runs.rglob("checkpoint-*"))
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = os.environ | {"HOME": str(tmp_path), "PATH": path}
    subprocess.run(["bash", "-c", line], cwd=tmp_path, env=environment, check=True)
    assert before - set(runs.rglob("checkpoint-*")) == {
        runs / "llm" / run / f"checkpoint-{step}"
        for run in ("sft-full", "dpo-lora")
        for step in (20, 60)
    }
    assert bystander.exists()
