"""run_hyperparameters, on arguments as the Trainer pickles them."""

import json
import pickle
from argparse import Namespace

import pytest
from given_runs import rounded, rows
from helpers import KNOWN, as_an_earlier_version, stored, write_file, write_state

from benchmarks.event_files import trainer_events
from warehouse import Warehouse
from warehouse.formats.settings import SETTINGS_FILE
from warehouse.formats.tensorboard import TENSORBOARD
from warehouse.parse.settings import TEXT_SETTINGS

DEFAULTS = {
    "learning_rate": 5e-5,
    "per_device_train_batch_size": 8,
    "gradient_accumulation_steps": 2,
    "num_train_epochs": 3.0,
    "max_steps": -1,
    "lr_scheduler_type": "linear",
    "warmup_steps": 0,
    "warmup_ratio": 0.0,
    "optim": "adamw_torch",
    "weight_decay": 0.01,
    "seed": 42,
    "bf16": False,
    "fp16": False,
    "local_rank": 0,
    "_n_gpu": 1,
    "distributed_state": Namespace(num_processes=1),
}
EIGHT = {"distributed_state": Namespace(num_processes=8)}
OLD = {"distributed_state": None}
LORA = {"peft_type": "LORA", "r": 16, "lora_alpha": 32, "base_model_name_or_path": "org/base"}
SWIFT = {
    "per_device_train_batch_size": 2,
    "gradient_accumulation_steps": 4,
    "global_world_size": 4,
    "lora_rank": 8,
    "lora_alpha": 32,
}
TOKEN = "hf_" + "a1" * 17
# By name: the arguments that differ, the state's fields, and other files. An epoch is 100 steps.
RUNS = {
    "plain": ({}, {}, {}),
    "ddp": (EIGHT | {"bf16": True}, {}, {}),
    "data-parallel": ({"_n_gpu": 4, "fp16": True}, {"train_batch_size": 32}, {}),
    "cpu": ({"_n_gpu": 0}, {}, {}),
    "old-alone": (OLD | {"local_rank": -1, "_n_gpu": 2}, {}, {}),
    "old-ddp": (OLD, {}, {}),
    "split": (EIGHT | {"accelerator_config": Namespace(split_batches=True)}, {}, {}),
    "tensor-parallel": (EIGHT | {"parallelism_config": Namespace(tp_size=4, cp_size=1)}, {}, {}),
    "found": ({"auto_find_batch_size": True, "_n_gpu": 2}, {"train_batch_size": 4}, {}),
    "state-only": (None, {"train_batch_size": 8}, {}),
    "labelled": (None, {}, {}),
    "swift-full": (None, {}, {"args.json": SWIFT | {"train_type": "full"}}),
    "swift-lora": (None, {}, {"args.json": SWIFT | {"train_type": "lora"}}),
    "lora": ({"lora_alpha": 8}, {}, {"adapter_config.json": LORA}),
    "by-steps": ({"max_steps": 150}, {"max_steps": 150, "num_train_epochs": 2}, {}),
    "stream": ({"max_steps": 300}, {"num_train_epochs": 2**63 - 1}, {}),
    "half-epoch": ({"num_train_epochs": 2.5}, {"max_steps": 250}, {}),
    "state-by-steps": (None, {"max_steps": 250}, {}),
    "state-floored": (None, {"epoch": 0.995}, {}),
    "other-launch": ({"num_train_epochs": 10}, {}, {}),
    "warm-ratio": ({"warmup_ratio": 0.055}, {}, {}),
    "warm-steps": ({"warmup_steps": 30, "warmup_ratio": 0.5}, {}, {}),
    "warm-share": ({"warmup_steps": 0.1, "warmup_ratio": None}, {}, {}),
    "warm-mistaken": ({"warmup_steps": 0.1}, {}, {}),
    "warm-constant": ({"warmup_ratio": 0.1, "lr_scheduler_type": "constant"}, {}, {}),
    "odd": ({"seed": 2**60 + 1, "_n_gpu": 1e30, "warmup_steps": float("inf")}, {}, {}),
    "generates": ({}, {}, {"config.json": {"max_length": 20}}),
    "named": ({"run_name": "private-lab/sft/checkpoint-40", "output_dir": "private-lab/x"}, {}, {}),
    "secret": ({"run_name": f"try {TOKEN}"}, {}, {}),
}


def write(folder, number, arguments, state, files):
    log = [{"step": s, "loss": number + 10 / s, "learning_rate": 4e-5} for s in (50, 100)]
    write_state(folder, log, **{"epoch": 1.0, "max_steps": 300, "num_train_epochs": 3, **state})
    if arguments is not None:
        pickled = pickle.dumps(Namespace(**DEFAULTS | arguments), 2)
        write_file(folder / "training_args.bin", pickled)
    for name, fields in files.items():
        write_file(folder / name, json.dumps(fields))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    top = tmp_path_factory.mktemp("hyperparameters")
    for number, (name, given) in enumerate(RUNS.items()):
        write(top / "archive" / name, number, *given)
    warehouse = Warehouse(top / "runs.warehouse")
    warehouse.ingest([top / "archive", KNOWN / "structure" / "hp-search-5.27.1"], build=False)
    warehouse.label("labelled", set={"num_gpus": 4, "learning_rate": "3e-4", "seed": "first"})
    return warehouse


def values(warehouse, columns, names):
    return {
        name: rounded(rows(warehouse, columns, "run_hyperparameters", name), 6) for name in names
    }


def check(warehouse, columns, expected):
    assert values(warehouse, columns, expected) == {name: [row] for name, row in expected.items()}


def test_every_run_has_one_row(built):
    ids = "select run_id from {} order by 1"
    assert built.sql(ids.format("run_hyperparameters")).equals(built.sql(ids.format("runs")))


def test_gpus_and_batch_sizes(built):
    expected = {
        "plain": (1, 8, 16),
        "ddp": (8, 8, 128),
        "data-parallel": (4, 8, 64),
        "cpu": (0, 8, 16),
        "old-alone": (2, 8, 32),
        "old-ddp": (None, 8, None),
        "split": (8, 8, 16),
        "tensor-parallel": (8, 8, 32),
        "found": (2, 2, 8),
        "swift-full": (4, 2, 32),
        "state-only": (None, None, None),
        "labelled": (4, None, None),
    }
    check(built, "num_gpus, per_device_train_batch_size, effective_batch_size", expected)


def test_planned_epochs_and_steps(built):
    expected = {
        "plain": (3, 300),
        "by-steps": (1.5, 150),
        "stream": (None, 300),
        "half-epoch": (2.5, 250),
        "state-only": (3, 300),
        "state-by-steps": (2.5, 250),
        "state-floored": (3, 300),
        "other-launch": (3, 300),
    }
    check(built, "num_train_epochs, max_steps", expected)


def test_warm_up_however_it_was_set(built):
    expected = {
        "plain": (0, 0),
        "warm-ratio": (17, 0.055),
        "warm-steps": (30, 0.1),
        "warm-share": (30, 0.1),
        "warm-mistaken": (1, 0.003333),
        "warm-constant": (0, 0),
        "state-only": (None, None),
    }
    check(built, "warmup_steps, warmup_ratio", expected)


def test_settings_are_typed_and_unknown_ones_are_null(built):
    expected = {
        "plain": (5e-5, 4e-5, 42, "adamw_torch", "no", None),
        "ddp": (5e-5, 4e-5, 42, "adamw_torch", "bf16", None),
        "data-parallel": (5e-5, 4e-5, 42, "adamw_torch", "fp16", None),
        "generates": (5e-5, 4e-5, 42, "adamw_torch", "no", None),
        "odd": (5e-5, 4e-5, 2**60 + 1, "adamw_torch", "no", None),
        "state-only": (None, 4e-5, None, None, None, None),
        "labelled": (3e-4, 4e-5, None, None, None, None),
    }
    check(
        built,
        "learning_rate, peak_learning_rate, seed, optim, mixed_precision, max_length",
        expected,
    )


def test_only_a_lora_run_has_a_rank(built):
    expected = {
        "lora": (16, 32, "org/base"),
        "swift-lora": (8, 32, None),
        "swift-full": (None, None, None),
    }
    check(built, "lora_rank, lora_alpha, base_model", expected)


def test_real_arguments_give_the_rate_that_the_search_tried(built):
    found = built.sql(
        "select learning_rate = value_number, num_gpus, num_processes from run_hyperparameters "
        "join params using (run_id) where source = 'trial_params' and name = 'learning_rate'"
    )
    assert set(found.rows()) == {(True, 0, 1)}


@pytest.mark.slow
def test_the_trainers_own_names_are_kept_but_name_no_model_and_reach_no_report(built, tmp_path):
    named = ("private-lab/sft/checkpoint-40", "private-lab/x")
    check(built, "trainer_run_name, output_dir", {"named": named})
    [(masked,)] = rows(built, "trainer_run_name", "run_hyperparameters", "secret")
    assert masked.startswith("try ")
    assert TOKEN not in masked
    assert built.sql("from staging.run_paths where path like '%sft%'").is_empty()
    built.report(tmp_path / "report.html")
    assert "private-lab" not in (tmp_path / "report.html").read_text()


def test_stored_runs_gain_their_run_name_and_stay_the_same_runs(
    ingest, warehouse, source, monkeypatch
):
    write(source / "pickled", 0, {"run_name": "first"}, {}, {})
    log = [{"step": step, "loss": 7 / step, "seconds": step} for step in (10, 20, 30)]
    events = trainer_events(log, arguments={"output_dir": "out", "run_name": "second"})
    write_file(source / "events" / "events.out.tfevents.1.host", events)
    with monkeypatch.context() as earlier:
        earlier.setattr("warehouse.parse.settings.TEXT_SETTINGS", TEXT_SETTINGS - {"run_name"})
        for log_format in (SETTINGS_FILE, TENSORBOARD):
            as_an_earlier_version(earlier, log_format)
            earlier.setitem(vars(log_format), "version", 1)
        ingest()
    before = stored(warehouse, "runs").sort("run_id")
    assert stored(warehouse, "params").filter(name="run_name").is_empty()
    assert ingest().warnings == []
    gained = stored(warehouse, "params").filter(name="run_name")["value_text"]
    assert sorted(gained) == ["first", "second"]
    assert stored(warehouse, "runs").sort("run_id").equals(before)
