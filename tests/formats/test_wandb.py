"""What is read of a .wandb file."""

import io
import math
import random
import threading
from pathlib import Path

import polars as pl
import pytest
from helpers import stored, train_log, write_file
from tracker_writers.wandb import STARTED_AT, WandbRun

from benchmarks.wandb_files import write_fragments
from benchmarks.wire import integer, nested
from warehouse.formats.reading import read_log
from warehouse.formats.wandb import HEADER, WANDB, flat_rows, history, records
from warehouse.formats.wandb.fragments import sound_fragments
from warehouse.parse.limits import Refused

BLOCK_BYTES = 32_768


def read(data, earlier=None):
    return read_log(WANDB, io.BufferedReader(io.BytesIO(data)), earlier, will_grow=True)


def launches(run, data=None):
    parsed = read(run.path.read_bytes() if data is None else data).parsed
    return WANDB.launches_in(parsed, str(run.path))


def entries(launch):
    """Each entry as a state would have it."""
    columns = {key: launch.log.column(key) for key in launch.log.number_keys()}
    return [
        {"step": step} | {key: own[at] for key, (own, has) in columns.items() if has[at]}
        for at, step in enumerate(launch.steps.tolist())
    ]


def closing(step, runtime):
    numbers = {"train_runtime": runtime, "train_loss": 0.5, "total_flos": 9.0, "epoch": 1.0}
    return {"step": step, **numbers}


@pytest.fixture(scope="module")
def long_run(tmp_path_factory):
    """It fills several blocks."""
    return WandbRun(tmp_path_factory.mktemp("long"), "abc").train(train_log(8000), seed=1)


@pytest.mark.parametrize("nests_keys", [False, True])
def test_the_trainers_entries_come_back_under_their_own_keys_and_steps(tmp_path, nests_keys):
    evaluated = {"step": 20, "epoch": 0.2, "eval_loss": 0.4, "eval_runtime": 2.0, "test_f1": 1}
    log = [*train_log(20), evaluated, closing(20, 35.0)]
    run = WandbRun(tmp_path, "abc", name="first try", nests_keys=nests_keys).train(log, seed=1)
    [launch] = launches(run.exit())
    assert entries(launch) == log
    assert (launch.run_key, launch.name, launch.project) == ("abc", "first try", "asr")
    assert (launch.status, launch.has_ended, launch.started_at) == ("finished", True, STARTED_AT)


@pytest.mark.parametrize("nests_keys", [False, True])
def test_of_other_values_only_numbers_are_kept(tmp_path, nests_keys):
    run = WandbRun(tmp_path, "abc", nests_keys=nests_keys)
    run.log({"loss": math.inf, "by_class": {"cat": 0.25}, "is_best": True, "sample": "a text"})
    run.log({"picture": {"_type": "image-file", "width": 64}, "nothing": None, "list": [1, 2]})
    run.log({"val/loss": 3})
    assert entries(*launches(run)) == [
        {"step": 0, "loss": math.inf, "by_class.cat": 0.25, "is_best": 1},
        {"step": 2, "eval_loss": 3},
    ]


def test_a_nan_stays_nan(tmp_path):
    [launch] = launches(WandbRun(tmp_path, "abc").log({"loss": 1}).log({"loss": math.nan}))
    assert repr(launch.log.values.tolist()) == "[1.0, nan]"


def test_shuffled_keys_make_one_kind_of_entry(tmp_path):
    run, keys = WandbRun(tmp_path, "abc"), list("abcdefgh")
    for seed in range(50):
        run.log({key: ord(key) for key in random.Random(seed).sample(keys, len(keys))})
    [launch] = launches(run)
    assert len(launch.log.shapes) == 1
    assert entries(launch)[-1] == {"step": 49} | {key: ord(key) for key in keys}


def test_what_other_code_logs_takes_the_trainers_last_step_and_not_its_keys(tmp_path):
    run = WandbRun(tmp_path, "abc").log({"loss": 99.0}).train(train_log(10), seed=1)
    [launch] = launches(run.log({"gpu": 3}).train(train_log(20)[1:]))
    assert entries(launch)[1:] == [*train_log(10), {"step": 10, "gpu": 3}, train_log(20)[1]]
    assert math.isnan(launch.steps[0])
    assert launch.column("loss_")[0] == 99
    assert (launch.first, launch.interval) == (10, 10)


def test_each_training_of_one_process_is_a_launch_with_its_own_settings(tmp_path):
    run = WandbRun(tmp_path, "abc")
    for seed in (1, 2):
        run.train([*train_log(30, seed=seed), closing(30, 40.0)], seed=seed)
    found = launches(run)
    assert [entries(launch)[:-1] for launch in found] == [train_log(30, seed=s) for s in (1, 2)]
    seeds = [{name: n for name, _, n in x.settings["wandb/args"]}["seed"] for x in found]
    assert seeds == [1, 2]


def test_a_new_trainers_eval_is_no_training_and_is_not_at_step_0(tmp_path):
    evaluated = [{"step": 0, "eval_loss": 0.3, "eval_runtime": 1.0}]
    assert launches(WandbRun(tmp_path, "only").train(evaluated, seed=1)) == []
    _, later = launches(WandbRun(tmp_path, "both").train(train_log(30) + evaluated, seed=1))
    assert (later.trains, later.has_steps, later.is_after.tolist()) == (False, False, [True])


def test_the_models_config_and_the_adapters_are_told_from_the_arguments(tmp_path):
    merged = {"seed": 1, "hidden_size": 8, "max_length": 20, "peft_config": {"default": {"r": 4}}}
    [launch] = launches(WandbRun(tmp_path, "abc").train(train_log(10), **merged))
    names = {source: {s.name for s in own} for source, own in launch.settings.items()}
    assert names["wandb/model_config"] == {"hidden_size", "max_length"}
    assert names["wandb/adapter_config"] == {"r"}
    assert "seed" in names["wandb/args"]


@pytest.mark.parametrize(
    ("code", "status", "ending"),
    [
        (None, None, None),
        (0, "finished", None),
        (1, "failed", "died: exit code 1"),
        (255, "killed", "interrupted"),
    ],
)
def test_no_exit_code_shows_that_a_trainer_came_to_its_end(tmp_path, code, status, ending):
    run = WandbRun(tmp_path, "abc").train(train_log(30), seed=1)
    [launch] = launches(run if code is None else run.exit(code))
    assert (launch.status, launch.ending, launch.has_ended) == (status, ending, False)


def test_the_time_before_training_began_is_not_counted(warehouse, tmp_path):
    log = train_log(30)
    late = [log[0] | {"seconds": 7210}, *log[1:]]
    WandbRun(tmp_path / "runs", "ended").train([*late, closing(30, 42.0)], seed=1)
    WandbRun(tmp_path / "runs", "killed").train(late, seed=2, output_dir="other")
    warehouse.ingest(tmp_path / "runs", build=False)
    launched = stored(warehouse, "launches").sort("tracker_id")
    assert launched.select("tracker_id", "seconds").rows() == [("ended", 42), ("killed", 30)]


def test_a_file_cut_anywhere_keeps_what_came_before_and_is_read_on(long_run):
    data, log = long_run.path.read_bytes(), train_log(8000)
    whole, draw = read(data).parsed.dump(), random.Random(0)
    edges = [BLOCK_BYTES + offset for offset in (-7, -1, 0, 1, 7, 8)]
    for size in [0, 3, 7, *edges, *(draw.randrange(len(data)) for _ in range(12))]:
        cut = read(data[:size])
        assert WANDB.detail_of(cut.parsed, []) is None
        rows = len(cut.parsed.ends)
        assert rows >= (size - 500) * len(log) / len(data) - 10
        assert cut.parsed.leads_to(read(data).parsed)
        assert read(data, cut).parsed.dump() == whole


def test_a_tail_of_zero_bytes_is_no_damage(long_run):
    parsed = read(long_run.path.read_bytes() + bytes(2 * BLOCK_BYTES)).parsed
    assert (len(parsed.ends), WANDB.detail_of(parsed, [])) == (800, None)


def test_a_failed_checksum_gives_no_value_and_costs_at_most_its_block(long_run):
    data, log, draw = long_run.path.read_bytes(), train_log(8000), random.Random(0)
    in_a_block = len(log) * BLOCK_BYTES // len(data)
    for _ in range(25):
        damaged = bytearray(data)
        damaged[draw.randrange(500, len(data) - BLOCK_BYTES)] ^= 1 << draw.randrange(8)
        found = entries(*launches(long_run, bytes(damaged)))
        assert all(entry == log[int(entry["step"]) // 10 - 1] for entry in found)
        assert len(log) - in_a_block - 10 <= len(found) < len(log)
        assert "Damaged records" in WANDB.detail_of(read(bytes(damaged)).parsed, [])


def test_the_files_name_gives_the_id_where_its_record_is_damaged(long_run):
    damaged = bytearray(long_run.path.read_bytes())
    damaged[20] ^= 1
    [launch] = launches(long_run, bytes(damaged))
    assert (launch.run_key, len(launch.log)) == ("abc", 800)


def test_another_file_of_that_name_is_passed_over_unless_it_is_named(warehouse, source):
    WandbRun(source, "abc").train(train_log(30), seed=1)
    other = write_file(source / "notes.wandb", "to do: look at W&B")
    result = warehouse.ingest(source, build=False)
    assert (result.new_runs, result.rejects, result.warnings) == (1, [], [])
    assert stored(warehouse, "log_files").height == 1
    with pytest.raises(Refused, match="does not begin as a W&B run"):
        read(other.read_bytes())


def test_past_a_limit_it_is_refused(long_run, monkeypatch):
    monkeypatch.setattr("warehouse.parse.parsed_log.MAX_VALUES", 100)
    with pytest.raises(Refused, match="limit of 100 numbers"):
        read(long_run.path.read_bytes())


def test_lightnings_own_step_is_the_step(tmp_path):
    run = WandbRun(tmp_path, "abc")
    for step in (49, 99):
        run.log({"train_loss": 1 / step, "trainer/global_step": step})
    run.log({"val_loss": 0.5, "trainer/global_step": 99})
    assert entries(*launches(run)) == [
        {"step": 49, "loss": 1 / 49},
        {"step": 99, "loss": 1 / 99},
        {"step": 99, "eval_loss": 0.5},
    ]


def test_results_that_a_script_logs_again_are_kept_once(tmp_path):
    evaluated = {"step": 10, "eval_loss": 0.4, "eval_runtime": 2.0}
    run = WandbRun(tmp_path, "abc").train([*train_log(10), evaluated], seed=1)
    [launch] = launches(run.log({"eval_loss": 0.4, "eval_runtime": 2.0}).log({"eval_loss": 0.7}))
    assert entries(launch)[1:] == [evaluated, {"step": 10, "eval_loss_": 0.7}]


def test_a_training_that_did_all_its_epochs_shows_its_planned_steps(tmp_path):
    run = WandbRun(tmp_path, "abc").train(train_log(30), num_train_epochs=1, max_steps=-1)
    assert "max_steps" not in launches(run)[0].fields
    assert launches(run.train([closing(34, 40.0)]))[0].fields["max_steps"] == 34


@pytest.fixture
def few_blocks_at_once(monkeypatch):
    """A short file then has stretches that are checked many fragments at a time."""
    monkeypatch.setattr(records, "_BLOCKS_AT_ONCE", 2)


def records_of(data):
    found = records.Records(io.BytesIO(data[len(HEADER) :]), len(HEADER))
    taken = [record for some in found for record in some]
    return taken, found.offset, found.damaged


def test_records_of_any_size_come_back_whole(few_blocks_at_once):
    draw = random.Random(0)
    # The first fills its block to within a header's length, so the rest of that is padding.
    sizes = [BLOCK_BYTES - 17, *(draw.choice([1, 2, 127, 128, 900, 70_000]) for _ in range(60))]
    written, file = [draw.randbytes(size) for size in sizes], io.BytesIO()
    file.write(HEADER)
    for record in written:
        write_fragments(file, record)
    assert records_of(file.getvalue()) == (written, file.tell(), 0)
    first_blocks = memoryview(bytearray(file.getvalue()[: 3 * BLOCK_BYTES]))
    assert sound_fragments(first_blocks, [len(HEADER), BLOCK_BYTES, 2 * BLOCK_BYTES])


def test_checking_blocks_at_once_finds_what_checking_each_fragment_does(
    long_run, few_blocks_at_once, monkeypatch
):
    data, draw = long_run.path.read_bytes(), random.Random(0)
    assert len(data) > 3 * BLOCK_BYTES
    headers = [*range(len(HEADER), len(HEADER) + 7), *range(BLOCK_BYTES - 7, BLOCK_BYTES + 7)]
    files = [data]
    for place in [*headers, *(draw.randrange(7, 2 * BLOCK_BYTES) for _ in range(200))]:
        files.append(
            data[:place] + bytes([data[place] ^ 1 << draw.randrange(8)]) + data[place + 1 :]
        )
    at_once = list(map(records_of, files))
    monkeypatch.setattr(records, "sound_fragments", lambda *_: None)
    assert at_once == list(map(records_of, files))
    assert sum(damaged > 0 for *_, damaged in at_once) > 200


def item(key, json, key_field=2):
    return nested(1, nested(key_field, key) + nested(16, json))


def file_of(written):
    file = io.BytesIO()
    file.write(HEADER)
    for record in written:
        write_fragments(file, record)
    return file.getvalue()


def test_a_records_kind_is_found_behind_the_fields_that_any_record_may_have():
    number, control, info = integer(1, 2**30), nested(16, b"\x08\x01"), nested(200, b"x" * 300)
    rows = [nested(2, item(b"loss", b"%d" % n)) for n in range(4)]
    written = [rows[0], number + rows[1] + info, number + control + info + rows[2], number + info]
    parsed = read(file_of([*written, info + nested(13, rows[3])])).parsed
    assert (parsed.values.tolist(), WANDB.detail_of(parsed, [])) == ([0, 1, 2], None)


def test_a_record_that_claims_more_than_it_has_is_damage():
    row = nested(2, item(b"loss", b"1"))
    parsed = read(file_of([row[:-1], row, b"\xff" * 9])).parsed
    assert parsed.values.tolist() == [1]
    assert "at least 2" in WANDB.detail_of(parsed, [])


USUAL_JSON = [b"0", b"-0", b"-0.0", b"1e-05", b"2.5E+3", b"NaN", b"-Infinity", b"9" * 30]
NOT_TEXT = [item(b"bytes", b"\xff"), item(b"cut", b"78")[:-1]]
ODD_ITEMS = [
    item(b"flag", b"true"),
    item(b"text", b'"12"'),
    item(b"pair", b"[1, 2]"),
    item(b"by_class", b'{"cat": 1}'),
    item(b"empty", b""),
    item(b"k" * 130, b"1"),
    nested(1, nested(2, b"outer") + nested(2, b"inner") + nested(16, b"3")),
    nested(1, nested(16, b"4") + nested(2, b"turned")),
    nested(2, integer(1, 130)) + item(b"late", b"5"),
    nested(200, b"info" * 3) + item(b"later", b"6"),
    *NOT_TEXT,
]


@pytest.mark.parametrize("odd", [b"", *ODD_ITEMS], ids=range(len(ODD_ITEMS) + 1))
def test_rows_that_are_cut_out_together_are_those_that_protobuf_gives(odd, monkeypatch):
    draw = random.Random(len(odd))
    # So many keys that some share a slot of the hash table, and keys that differ only at the end.
    keys = [b"", b"a", b"a\0", "é".encode(), b"_step", *(b"layer/%d" % n for n in range(900))]
    rows = [
        b"".join(
            item(key, draw.choice([*USUAL_JSON, b"%r" % draw.random()]), draw.choice((1, 2)))
            for key in draw.sample(keys, draw.randrange(1, 9))
        )
        + draw.choice([b"", nested(2, integer(1, n)), nested(2, b"") + nested(200, b"i" * 20)])
        for n in range(600)
    ]
    rows[400] = item(b"first", b"1") + odd
    data, decoded = file_of(nested(2, row) for row in rows), []
    numbers_in = history.numbers_in

    def noting(fields):
        decoded.append(fields)
        return numbers_in(fields)

    monkeypatch.setattr(history, "numbers_in", noting)
    together = read(data).parsed
    # A value that is not UTF-8 has all the rows decoded.
    assert len(decoded) == bool(odd) or odd in NOT_TEXT
    monkeypatch.setattr(flat_rows, "_FEW_BYTES", math.inf)
    assert together.dump() == read(data).parsed.dump()
    assert len(decoded) >= 599


def test_a_row_with_far_more_items_than_the_rest_comes_back_whole():
    wide = b"".join(item(b"%d" % n, b"1") for n in range(500))
    rows = [wide, *200 * [item(b"0", b"2")]]
    assert read(file_of(nested(2, row) for row in rows)).parsed.values.sum() == 900


def test_a_refusal_midway_leaves_no_work_behind(monkeypatch):
    """Numbers are parsed ahead, and polars aborts the process if its own query is left running."""
    monkeypatch.setattr("warehouse.formats.wandb.reader.MAX_WANDB_UPDATES", 10)
    monkeypatch.setattr(records, "_BLOCKS_AT_ONCE", 64)
    data = file_of(11 * [nested(18, b"")] + 30_000 * [nested(2, 10 * item(b"loss", b"0.25"))])
    threads = threading.active_count()
    for _ in range(10):
        with pytest.raises(Refused, match="limit of 10 updates"):
            read(data)
        assert threading.active_count() == threads


def test_endless_updates_of_the_run_are_refused(monkeypatch):
    monkeypatch.setattr("warehouse.formats.wandb.reader.MAX_WANDB_UPDATES", 10)
    with pytest.raises(Refused, match="limit of 10 updates"):
        read(file_of(11 * [nested(18, b"")]))


def test_closing_numbers_pass_over_an_empty_row():
    summary, row = nested(3, item(b"train_runtime", b"9", 1)), item(b"train/global_step", b"5")
    [found] = read(file_of([summary, nested(2, b""), nested(2, row)])).parsed.rows()
    assert found.values == {"train/train_runtime": 9, "train/global_step": 5}


def test_a_long_log_is_stored_once_in_pieces_and_read_on_from_them(warehouse, source, monkeypatch):
    run, staged = WandbRun(source, "abc").train(train_log(20_000), seed=1), []
    write_bytes = Path.write_bytes

    def noting(path, data):
        if path.name.endswith(".parquet.new") and "parsed_logs" in pl.read_parquet_schema(data):
            staged.append(pl.read_parquet(data)["record"])
        return write_bytes(path, data)

    monkeypatch.setattr(Path, "write_bytes", noting)
    warehouse.ingest(source, build=False)
    [records] = staged
    assert (records.count(), records.len() > 2) == (1, True)
    run.train(train_log(20_010)[-1:])
    assert warehouse.ingest(source, build=False).grown_runs == 1
    assert stored(warehouse, "train_logs")["step"].to_list() == list(range(10, 20_011, 10))
