import argparse
import enum
import io
import json
import pickle
import pickletools
import shutil
import struct
import sys
import zipfile
from pathlib import Path

import polars as pl
import pytest
from helpers import KNOWN, PUBLIC, ROOT, needs_public, stored, train_log, write_file, write_state

from warehouse.parse.limits import Refused
from warehouse.parse.settings import TEXT_SETTINGS, read_settings


class Schedule(enum.Enum):
    COSINE = "cosine"


def torch_saved(pickled, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as packed:
        packed.writestr("training_args/data.pkl", pickled)
    return buffer.getvalue()


def arguments(**fields):
    return torch_saved(pickle.dumps(argparse.Namespace(**fields), 2))


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("wrap", [torch_saved, bytes], ids=["zip", "bare"])
def test_numbers_and_booleans_are_kept_and_text_only_if_allowed(protocol, wrap):
    fields = argparse.Namespace(
        learning_rate=2e-5,
        bf16=True,
        lr_scheduler_type=Schedule.COSINE,
        optim="adamw",
        target_modules={"v", "q"},
        hub_token="secret",
        nested={"betas": (0.9, 0.99), "api_key": "secret"},
        seed=None,
    )
    fields.itself = fields
    assert read_settings(wrap(pickle.dumps(fields, protocol))) == [
        ("bf16", "true", 1),
        ("learning_rate", "2e-05", 2e-5),
        ("lr_scheduler_type", "cosine", None),
        ("nested.betas.0", "0.9", 0.9),
        ("nested.betas.1", "0.99", 0.99),
        ("optim", "adamw", None),
        ("target_modules", "q,v", None),
    ]


def test_the_manual_lists_the_text_that_is_kept():
    listed = (ROOT / "docs/ingest.md").read_text().partition("```text")[2].partition("```")[0]
    assert set(listed.split()) == TEXT_SETTINGS


def test_every_kind_of_sidecar_is_read(warehouse, source, rows):
    write_state(source, train_log(20), trial_params={"n": 1})
    names = ["adapter_config.json", "all_results.json", "args.json", "config.json"]
    for name in (*names, "training_args.bin", "training_args.json", "generation_config.json"):
        write_file(source / name, '{"n": 1}')
    warehouse.ingest(source, build=False)
    assert rows("params", "source") == [
        *names,
        "training_args.bin",
        "training_args.json",
        "trial_params",
    ]


@pytest.mark.slow
def test_the_token_is_nowhere_in_the_warehouse(warehouse):
    case = KNOWN / "structure/with-token-5.27.1"
    token = "hf_DUMMY_DO_NOT_STORE"
    assert token.encode() in (case / "training_args.bin").read_bytes()
    warehouse.ingest(case)
    for file in (file for file in warehouse.path.rglob("*") if file.is_file()):
        assert token.encode() not in file.read_bytes()
        if file.suffix == ".parquet":
            assert token not in repr(pl.read_parquet(file).rows())
    assert token not in repr(warehouse.sql("from params").rows())
    assert "learning_rate" in stored(warehouse, "params")["name"]


def test_a_pickle_runs_and_imports_nothing(warehouse, source, tmp_path, rows):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "trapped",)

    trap = pickle.dumps(argparse.Namespace(learning_rate=0.1, trap=Trap()), 2)
    for name, data in {
        "zip": torch_saved(trap),
        "bare": trap,
        "import": b"\x80\2cthis\ns\n.",
    }.items():
        write_state(source / name, train_log(20))
        write_file(source / name / "training_args.bin", data)
    warehouse.ingest(source, build=False)
    assert rows("params", "run_name", "value_number") == [("bare", 0.1), ("zip", 0.1)]
    assert not (tmp_path / "trapped").exists()
    assert "this" not in sys.modules
    pickle.loads(trap)
    assert (tmp_path / "trapped").exists()


def doubled(times):
    value = [1]
    for _ in range(times):
        value = [value, value]
    return value


BAD = {
    "empty": (lambda: b"", "empty"),
    "lfs": (lambda: b"version https://git-lfs.github.com/spec/v1\n", "lfs_pointer"),
    "cut-zip": (lambda: arguments(a=1)[:60], "unreadable"),
    "cut-pickle": (lambda: pickle.dumps({"a": 1})[:-3], "unreadable"),
    "list": (lambda: b"[1]", "unreadable"),
    "zip-bomb": (lambda: torch_saved(bytes(11 * 2**20)), "too_large"),
    "bzip2": (lambda: torch_saved(pickle.dumps({"a": 1}), zipfile.ZIP_BZIP2), "unreadable"),
    "shared-references": (lambda: arguments(a=doubled(60)), "too_large"),
    "huge-length": (lambda: b"\x80\4\x8e" + struct.pack("<Q", 2**60), "unreadable"),
    "sprawl": (lambda: json.dumps({"k" * 10**5: [0] * 10**5}).encode(), "too_large"),
    "deep": (lambda: b'{"a":' * 10**5, "too_large"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_sidecar_is_refused(name):
    make, reason = BAD[name]
    with pytest.raises(Refused) as caught:
        read_settings(make())
    assert caught.value.reason == reason


def test_a_bad_sidecar_is_a_warning_and_an_earlier_one_serves(warehouse, source, rows):
    for steps, data in ((10, arguments(seed=1)), (20, b"PK"), (30, bytes(10 * 2**20 + 1))):
        write_state(source / f"checkpoint-{steps}", train_log(steps))
        write_file(source / f"checkpoint-{steps}/training_args.bin", data)
    result = warehouse.ingest(source, build=False, strict=True)
    assert (result.new_runs, len(result.warnings)) == (1, 2)
    assert "10 MB" in result.warnings[0]
    assert rows("params", "name", "value_number") == [("seed", 1)]


def seeds(warehouse):
    params = stored(warehouse, "params").join(stored(warehouse, "runs"), "run_id")
    return sorted(params.select("global_step", "source", "value_number").rows())


def test_runs_in_one_folder_get_only_their_own(warehouse, source):
    for place, steps, seed in (("checkpoint-40", 40, 1), (".", 20, 2)):
        write_state(source / place, train_log(steps, seed=seed))
        write_file(source / place / "training_args.bin", arguments(seed=seed))
    write_state(source / "checkpoint-30", train_log(30, seed=3))
    warehouse.ingest(source, build=False)
    assert seeds(warehouse) == [(20, "training_args.bin", 2), (40, "training_args.bin", 1)]


def test_a_new_training_neither_changes_nor_inherits_the_old_ones(warehouse, source):
    write_state(source, train_log(40))
    write_file(source / "training_args.bin", arguments(seed=1))
    write_file(source / "all_results.json", '{"score": 7}')
    warehouse.ingest(source, build=False)
    write_state(source, train_log(20, seed=2))
    write_file(source / "training_args.bin", arguments(seed=2))
    warehouse.ingest(source, build=False)
    assert seeds(warehouse) == [
        (20, "training_args.bin", 2),
        (40, "all_results.json", 7),
        (40, "training_args.bin", 1),
    ]


def test_settings_may_come_late_and_outlive_their_files(warehouse, source):
    write_state(source / "checkpoint-20", train_log(20))
    warehouse.ingest(source, build=False)
    write_file(source / "checkpoint-20/training_args.bin", arguments(seed=1))
    warehouse.ingest(source, build=False)
    shutil.rmtree(source / "checkpoint-20")
    write_state(source / "checkpoint-40", train_log(40))
    warehouse.ingest(source, build=False)
    assert seeds(warehouse) == [(40, "training_args.bin", 1)]


def learning_rate_in(file):
    """The first number after the key, by a route that shares nothing with the reader."""
    data = file.read_bytes() if file.exists() else b""
    try:
        if data.startswith(b"{"):
            return json.loads(data)["learning_rate"]
        if data.startswith(b"PK"):
            with zipfile.ZipFile(file) as packed:
                data = packed.read(next(n for n in packed.namelist() if n.endswith("data.pkl")))
        opcodes = list(pickletools.genops(data))
    except (ValueError, zipfile.BadZipFile):
        return None
    start = [argument for _, argument, _ in opcodes].index("learning_rate")
    return next(a for op, a, _ in opcodes[start + 1 :] if op.name.startswith(("BINF", "BININT")))


@pytest.mark.slow
@needs_public
def test_every_public_run_with_readable_arguments_has_its_learning_rate(warehouse, rows):
    warehouse.ingest(PUBLIC, build=False, jobs=1)
    expected = {}
    for run_id, path in rows("state_files", "run_id", "path"):
        if (rate := learning_rate_in(Path(path).with_name("training_args.bin"))) is not None:
            expected.setdefault(run_id, set()).add(rate)
    found = {
        run_id: value
        for run_id, *key, value in rows("params", "run_id", "source", "name", "value_number")
        if key == ["training_args.bin", "learning_rate"]
    }
    assert expected
    assert [run for run, rates in expected.items() if found.get(run) not in rates] == []
