"""Logs as people report them, from their files to the built models."""

import pytest
from helpers import ROOT

from warehouse import Warehouse

pytestmark = pytest.mark.slow

REPORTED = ROOT / "tests/data/reported"
STORY = "status, global_step, resumes, end_reason"


@pytest.fixture(scope="module")
def of(tmp_path_factory):
    """Asks for columns of the runs of one case. Each folder is a warehouse of its own."""
    warehouses = {}

    def ask(case, columns, table="run_summary", where="true"):
        if case not in warehouses:
            warehouses[case] = Warehouse(tmp_path_factory.mktemp("reported"))
            files = (REPORTED / case).rglob("*")
            printed = [file for file in files if file.suffix in (".out", ".log")]
            warehouses[case].ingest(REPORTED / case, *printed)
        joined = table if table.startswith("run") else f"{table} join runs using (run_id)"
        query = f"select {columns} from {joined} where {where} order by all"
        return warehouses[case].sql(query).rows()

    return ask


def test_two_nodes_that_print_every_entry_are_one_launch(of):
    case = "two-nodes-print-twice"
    assert of(case, f"{STORY}, round(wall_hours, 2)") == [("completed", 300, 0, None, 0.34)]
    assert of(case, "list(step order by step)", "train_logs") == [([*range(10, 301, 10)],)]
    best = of(case, "count(*), arg_min(step, value)", "evals", "log_key = 'eval_loss'")
    assert best == [(3, 300)]


def test_two_copies_of_a_job_in_one_file_are_no_resumes(of):
    case = "two-jobs-one-jsonl"
    assert of(case, STORY) == [("completed", 800, 0, None)]
    assert of(case, "list(step order by step)", "train_logs") == [([*range(10, 801, 10)],)]


def test_the_bar_gives_the_steps_though_the_epoch_jumps(of):
    case = "packing-ends-early"
    assert of(case, STORY) == [("stopped_early", 524, 0, None)]
    assert of(case, "list(step order by step)", "train_logs") == [([*range(20, 521, 20)],)]
    evals = of(case, "step, is_post_training", "evals", "log_key = 'eval_loss'")
    assert evals == [(step, False) for step in range(100, 501, 100)]


def test_wrapped_entries_are_put_together(of):
    case = "kto-paste-wrapped"
    assert of(case, "count(*), max(step), min(loss) > 0", "train_logs") == [(30, 300, True)]
    assert of(case, STORY) == [("completed", 300, 0, None)]


def test_endings_with_no_traceback_are_crashes(of):
    assert of("deepspeed-launcher-exit", STORY) == [("unfinished", 200, 0, "died: Exit code 1")]
    assert of("endings", "run_name, end_reason") == [
        ("memlimit", "out_of_memory"),
        ("nodefail", "died: Node failure"),
        ("pdsh", "out_of_memory"),
        ("sigkill", "died: Killed (signal 9, SIGKILL)"),
    ]
    for case, runs in (("deepspeed-launcher-exit", 1), ("endings", 4)):
        assert of(case, "finding, severity", "run_findings") == [("crashed", "warning")] * runs


def test_a_job_that_saves_after_the_notice_is_one_unfinished_launch(of):
    assert of("saved-on-sigterm", STORY) == [("unfinished", 313, 0, "time_limit")] * 2


def test_a_label_before_each_line_costs_no_row(of):
    evals = of("srun-label", "log_key, step, value, is_post_training", "evals")
    rows = [("eval_accuracy", 300, 0.8123, True), ("eval_loss", 300, 0.5012, True)]
    assert evals == sorted(rows * 2)
    assert of("srun-label", STORY) == [("completed", 300, 0, None)] * 2


def test_llama_factory_v1(of):
    assert of("llama-factory-v1", STORY) == [("completed", 100, 0, None)]
    assert of("llama-factory-v1", "count(*)", "train_logs") == [(100,)]


def test_a_tag_that_tensorboardx_changed_is_the_states_key(of):
    series = of("tensorboardx", "log_key, step, round(value, 4)", "evals", "log_key like '%ndcg%'")
    assert {key for key, _, _ in series} == {"eval_dev_cosine_ndcg@10"}
    assert len(series) == len({step for _, step, _ in series}) == 6
    assert max(value for _, _, value in series) == 0.8


def test_events_that_an_early_evaluate_put_under_the_working_folder_are_three_runs(of):
    runs = of("evaluate-first", "source, global_step", "runs")
    assert runs == [("state", 300), ("tensorboard", 300), ("tensorboard", 300)]
    folders = of("evaluate-first", "runs.source, value_text", "params", "name = 'output_dir'")
    assert folders == [
        ("state", "/scratch/a"),
        ("tensorboard", "/scratch/b"),
        ("tensorboard", "/scratch/c"),
    ]
