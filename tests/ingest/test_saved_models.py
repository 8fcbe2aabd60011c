"""What `saved_models` records of a folder, and how that follows the folder's life."""

import shutil

import pytest
from helpers import stored
from run_folders import START, log_of, put, save_checkpoint, save_model, train

WEIGHTS = b"w" * 1000
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 440473133\n"
INDEX = "model.safetensors.index.json"
FIRST, SECOND = (f"model-0000{number}-of-00002.safetensors" for number in (1, 2))
FSDP_RANKS = [f"pytorch_model_fsdp_0/__{rank}_0.distcp" for rank in (0, 1)]
FSDP_INDEX = "pytorch_model_fsdp_0/.metadata"
STAGE_3 = "global_step20/zero_pp_rank_0_mp_rank_00_model_states.pt"
STAGE_3_OPTIMIZER = "global_step20/bf16_zero_pp_rank_0_mp_rank_00_optim_states.pt"
#: For each case: the files beside the state, its weights, and how many are optimizer state.
FOLDERS = {
    "safetensors": (["model.safetensors", "optimizer.pt", "scheduler.pt"], "whole", 1),
    "pickle": (["pytorch_model.bin", "rng_state_0.pth", "scaler.pt"], "whole", 0),
    "shards": ([FIRST, SECOND, INDEX], "sharded", 0),
    "pickled shards": (
        ["pytorch_model-00001-of-00001.bin", "pytorch_model.bin.index.json"],
        "sharded",
        0,
    ),
    "a shard missing": ([SECOND, INDEX], "partial", 0),
    "no index": ([FIRST, SECOND], "partial", 0),
    "only the index": ([INDEX, "optimizer.pt", "scheduler.pt", "rng_state.pth"], "none", 1),
    "adapter": (["adapter_model.bin", "adapter_config.json"], "adapter", 0),
    "named adapter": (["a/adapter_model.safetensors", "a/adapter_config.json"], "adapter", 0),
    "adapter with no config": (["adapter_model.safetensors"], "partial", 0),
    "fsdp": ([*FSDP_RANKS, FSDP_INDEX, "optimizer_0/__0_0.distcp"], "fsdp", 1),
    "fsdp with no index": (FSDP_RANKS, "partial", 0),
    "fsdp without a rank": ([FSDP_RANKS[1], FSDP_INDEX], "partial", 0),
    "fsdp in one file": (["pytorch_model_fsdp.bin", "optimizer.bin"], "fsdp", 1),
    "fsdp and whole": (["pytorch_model_fsdp.bin", "model.safetensors"], "whole", 0),
    "deepspeed": (["global_step20/mp_rank_00_model_states.pt"], "deepspeed", 0),
    "stage 3": ([STAGE_3, STAGE_3_OPTIMIZER], "deepspeed", 1),
    "stage 3 without a rank's share": (
        [STAGE_3, STAGE_3_OPTIMIZER, STAGE_3.replace("pp_rank_0", "pp_rank_1")],
        "partial",
        1,
    ),
    "stage 3 stripped": ([STAGE_3], "partial", 0),
    "unknown names": (["mm_projector.bin"], "other", 0),
    "saving on a signal": (["model.safetensors", "checkpoint-is-incomplete.txt"], "partial", 0),
    "empty file": ({"model.safetensors": b""}, "partial", 0),
    "lfs pointer": ({"model.safetensors": POINTER}, "none", 0),
}


def models(warehouse, top, *columns):
    rows = stored(warehouse, "saved_models").select("path", *columns).rows()
    return {path.removeprefix(f"{top}/"): tuple(rest) for path, *rest in rows}


@pytest.mark.parametrize("packed", [None, "gztar", "zip"])
def test_the_listing_tells_which_weights_load(warehouse, tmp_path, packed):
    source = tmp_path / "archive"
    expected = {}
    for case, (files, weights, optimizers) in FOLDERS.items():
        folder = save_checkpoint(source / case, log_of(case, [1.0]), 20, "none")
        for name in files:
            put(folder / name, files[name] if isinstance(files, dict) else WEIGHTS)
        size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
        expected[f"{case}/checkpoint-20"] = (20, weights, size, 1000 * optimizers)
    if packed:
        source = shutil.make_archive(source, packed, tmp_path, "archive")
    warehouse.ingest(source, build=False)
    rows = stored(warehouse, "saved_models").filter(kind="checkpoint")
    assert {
        path.rpartition("archive/")[2]: tuple(rest)
        for path, *rest in rows.select("path", "step", "weights", "bytes", "optimizer_bytes").rows()
    } == expected


@pytest.mark.slow
def test_the_rows_follow_the_disk(warehouse, tmp_path):
    run = tmp_path / "archive" / "run"
    train(run, [1.0, 0.9, 0.8], "adapter", base="old/base")
    warehouse.ingest(run.parent, build=False)

    shutil.rmtree(run / "checkpoint-20")
    (run / "checkpoint-40" / "adapter_model.safetensors").unlink()
    save_model(run / "checkpoint-60", "adapter", base="new/base", at=START + 9000)
    save_model(run, at=START + 9000)
    warehouse.ingest(run.parent, build=False)
    expected = {
        "run": ("final", "whole", None),
        "run/checkpoint-40": ("checkpoint", "none", "old/base"),
        "run/checkpoint-60": ("checkpoint", "adapter", "new/base"),
    }
    assert models(warehouse, run.parent, "kind", "weights", "base_model") == expected

    moved = run.parent.rename(tmp_path / "moved")
    warehouse.ingest(moved, build=False)
    assert models(warehouse, moved, "kind", "weights", "base_model") == expected
    assert set(stored(warehouse, "saved_models")["run_id"]) == {
        *stored(warehouse, "runs")["run_id"]
    }

    warehouse.relocate(moved, tmp_path / "elsewhere")
    assert models(warehouse, tmp_path / "elsewhere", "kind", "weights", "base_model") == expected
    assert warehouse.verify().problems == ()


def test_a_checkpoint_that_a_pattern_no_longer_matches_is_gone(warehouse, tmp_path):
    run = tmp_path / "archive" / "run"
    train(run, [1.0, 0.9])
    warehouse.ingest(run / "*" / "trainer_state.json", build=False)
    shutil.rmtree(run / "checkpoint-20")
    warehouse.ingest(run / "*" / "trainer_state.json", build=False)
    assert models(warehouse, run, "weights") == {"checkpoint-40": ("whole",)}


@pytest.mark.parametrize(
    ("saved_at", "owner_steps"), [(2_430, 40), (103_630, 60), (60_000, None)], ids=str
)
def test_the_model_in_a_reused_folder_is_that_of_the_run_that_ended_by_it(
    warehouse, tmp_path, saved_at, owner_steps
):
    run = tmp_path / "archive" / "run"
    save_checkpoint(run, log_of("first", [1.0, 0.9]), 40)
    save_checkpoint(run, log_of("second", [1.0, 0.9, 0.8]), 60, at=START + 103_600)
    save_model(run, at=START + saved_at)
    warehouse.ingest(run, build=False)
    finals = stored(warehouse, "saved_models").filter(kind="final")
    owners = finals.join(stored(warehouse, "runs"), "run_id", "left")
    assert owners["global_step"].to_list() == [owner_steps]


def test_only_a_model_that_stands_alone_is_named_and_only_once(warehouse, tmp_path):
    source = tmp_path / "archive"
    train(source / "run", [1.0])
    save_model(source / "run")
    save_model(source / "run" / "2_Dense")
    save_model(source / "run" / "checkpoint-20" / "ref", "adapter")
    save_model(source / "lone adapter", "adapter")
    save_model(source / "killed" / "checkpoint-20")
    save_model(source / "run" / "final")
    put(source / "run" / "final" / "training_args.bin", b"")
    put(source / "data" / "tokens.bin", WEIGHTS)
    warnings = warehouse.ingest(source, build=False).warnings
    assert [warning.partition(": ")[0] for warning in warnings] == [
        str(source / "killed"),
        str(source / "lone adapter"),
        str(source / "run" / "final"),
    ]
    assert ["save_strategy" in warning for warning in warnings] == [True, True, False]
    put(source / "lone adapter" / "README.md", "# Notes")
    assert warehouse.ingest(source, build=False).warnings == []
