"""Odd and damaged files of trackers, tables and benchmark results, for scripts/fuzz.py.

Each function writes one into a folder, and gives the path by which a user would name it. Most of
the damage lies below the checksums and the syntax, or little but those would be tried.
"""

import json
import sqlite3
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from random import Random
from typing import Any

import yaml

from benchmarks.wandb_files import write_fragments
from benchmarks.wire import integer, nested
from scripts.fuzz_logs import KEYS, NUMBERS, ODD_VALUES, TAGS, Mutate, odd_log, real_files
from warehouse.formats.wandb import HEADER
from warehouse.formats.wandb.records import Records

TESTS = Path(__file__).parent.parent / "tests"
sys.path.append(str(TESTS))
from tracker_writers import mlflow, tables, trackio  # noqa: E402
from tracker_writers.wandb import ARGUMENTS, WandbRun  # noqa: E402

TEXTS = [
    *("", " ", ".", "..", "/", "a/../b", "a::b", "C:\\out", "~", "é\0", "😀", "\x1b[2J", "x" * 300),
    *("None", "null", "nan", "1e999", "good", "out/checkpoint-10", "checkpoint-" + "9" * 30),
]
VALUES = [*ODD_VALUES, *TEXTS, "\ud800", [1, "a"], {"_type": "image"}, {"": {"": 1}}]
SETTINGS = [
    *("output_dir", "max_steps", "logging_steps", "save_steps", "eval_steps", "save_strategy"),
    *("num_train_epochs", "learning_rate", "resume_from_checkpoint", "_name_or_path", "epochs"),
    *("peft_config", "id2label", "architectures", "_Created", "a.b", "a"),
]
SQL_VALUES = [
    *(None, 0, -1, 1, 0.5, 2**63 - 1, -(2**63), 1e308, -1e308, float("inf"), b"", b"\xff\0", b"{}"),
    *(*TEXTS, "deleted", "FAILED", "loss", "epoch", "[[", "[1]", "{'a': inf}", '{"a": 1e999}'),
    *("0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59", '{"train/global_step": -1}'),
]
TOKENS = [
    *(bytes([byte]) for byte in b'{}[]",:;|<>\n\r\t\0 -.e\xff'),
    *(b"nan", b"inf", b"1e999", b"9" * 20, b"No log", b"</td>", b"<tr>", b"\\ud800", b"&a ", b"*a"),
    *(b"!!python/tuple ", b"\xef\xbb\xbf", b"step", b"Epoch", b"Step", b"/0", b"Epoch 0/0]"),
]
HEADINGS = [
    *KEYS,
    *TAGS,
    *("lr/pg0", "time", "split", "seed", "train/box_loss", "metrics/mAP50(B)", "val_loss", "iter"),
]
_WANDB_FIELDS = (2, 3, 5, 17, 18)
Write = Callable[[Random, Mutate, Path], Path]


def _sometimes(random: Random, share: float, mutate: Mutate, file: Path) -> Path:
    if random.random() < share:
        file.write_bytes(mutate(random, file.read_bytes(), TOKENS))
    return file


def _text_file(random: Random, mutate: Mutate, file: Path, text: str) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    encoding = random.choice(["utf-8"] * 8 + ["utf-8-sig", "utf-16"])
    file.write_bytes(text.encode(encoding, "replace"))
    return _sometimes(random, 0.4, mutate, file)


def _numeric_log(random: Random) -> list[dict[str, Any]]:
    """The writers date each entry by its step, so the steps are made odd in the files instead."""
    log = odd_log(random, NUMBERS)
    return [entry for entry in log if entry["step"] in range(10**6) and "\0" not in str([*entry])]


def _settings(random: Random) -> dict[str, Any]:
    usual = {"output_dir": "out", "logging_steps": 10, "save_strategy": "steps", "save_steps": 20}
    odd = {random.choice(SETTINGS): random.choice(VALUES) for _ in range(random.randrange(4))}
    return (ARGUMENTS if random.random() < 0.8 else {}) | usual | odd


def _with_odd_values(random: Random, document: Any) -> Any:
    """Parsed JSON in which a few values, at any depth, are replaced, renamed or left out."""
    for _ in range(random.randrange(5)):
        holder, key, value = None, None, document
        while isinstance(value, dict | list) and value and (not holder or random.random() < 0.8):
            holder = value
            key = random.choice([*value] if isinstance(value, dict) else range(len(value)))
            value = value[key]  # type: ignore[index]
        if isinstance(holder, dict) and random.random() < 0.3:
            holder[random.choice([*TEXTS, "a,b", "a|b", "a|b|c|d", "_stderr,"])] = holder.pop(key)
        elif holder:
            holder[key] = json.loads(json.dumps(random.choice(VALUES)))  # type: ignore[index]
    return document


def wandb(random: Random, mutate: Mutate, folder: Path) -> Path:
    about = {key: random.choice(TEXTS) for key in ("name", "project") if random.random() < 0.3}
    run = WandbRun(folder, random.choice("ab"), nests_keys=random.random() < 0.5, **about)
    run.train([entry for entry in odd_log(random, VALUES) if "step" in entry], **_settings(random))
    for _ in range(random.randrange(4)):
        run.log({random.choice([*TAGS, "train/global_step"]): random.choice(VALUES)})
    if random.random() < 0.2:
        run.path.write_bytes(random.choice(real_files("*.wandb", TESTS / "data" / "tracker-runs")))
    with run.path.open("rb") as file:
        file.seek(len(HEADER))
        records = [record for some in Records(file, len(HEADER)) for record in some]
    for _ in range(random.randrange(5)):
        at = random.randrange(len(records))
        odd = (mutate(random, records[at], TOKENS), _odd_record(random), random.choice(records))
        records[at : at + random.randrange(2)] = [random.choice(odd)]
    with run.path.open("wb") as file:
        file.write(HEADER)
        for record in records:
            write_fragments(file, record)
    return _sometimes(random, 0.2, mutate, run.path)


def _odd_record(random: Random) -> bytes:
    """Sound protobuf, of any kind that is read, with an odd item, id, date or exit code."""
    key = random.choice(["_step", "_timestamp", "train/global_step", "train_runtime", *TAGS])
    value = json.dumps(random.choice(VALUES)).encode()
    item = nested(1, nested(random.choice((1, 2)), key.encode()) + nested(16, value))
    number = integer(1, random.choice((0, 1, 255, 2**31, 2**40, 2**63 - 1, 2**64 - 1)))
    contents = (
        item,
        item * 2,
        number,
        nested(17, number),
        nested(1, random.choice(TEXTS).encode()),
    )
    return nested(random.choice(_WANDB_FIELDS), random.choice(contents))


def _fill(random: Random, store: Any) -> None:
    for number in range(random.choice((1, 1, 2))):
        texts = json.loads(json.dumps(_settings(random)).replace("\\ud800", "?"))
        store.write(mlflow.run_id_of(number + 1), "out", "asr", texts, _numeric_log(random))


def mlflow_files(random: Random, mutate: Mutate, folder: Path) -> Path:
    store, run_id = mlflow.FileStore(folder / "mlruns"), mlflow.run_id_of(1)
    log = [{k: v for k, v in entry.items() if k and "/" not in k} for entry in _numeric_log(random)]
    settings = {name: ascii(value).strip("'") for name, value in _settings(random).items()}
    store.write(run_id, "out", "asr", settings, log)
    fields = ("run_id", "run_name", "start_time", "status", "lifecycle_stage")
    if random.random() < 0.5:
        store.update(run_id, **{random.choice(fields): random.choice(VALUES)})
    for metric in sorted(store.folder_of(run_id).glob("metrics/*")):
        if random.random() < 0.15:
            with metric.open("a") as file:
                print(*random.choices(NUMBERS, k=random.choice((2, 3, 3, 3, 5))), file=file)
    for file_path in sorted(path for path in store.path.rglob("*") if path.is_file()):
        _sometimes(random, 0.08, mutate, file_path)
    return store.folder_of(run_id) / "meta.yaml"


def _damaged_database(random: Random, mutate: Mutate, store: Any) -> Path:
    """SQLite lets any column hold any type, and a table that is copied loses its constraints."""
    _fill(random, store)
    file: Path = store.path
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.execute("pragma synchronous = off")
        listed = "select name from sqlite_schema where type = 'table' and name not like 'sqlite%'"
        names = [name for (name,) in database.execute(listed)]
        for _ in range(random.randrange(6)):
            table = random.choice([*names, "metrics"])
            column = random.choice([x[1] for x in database.execute(f"pragma table_info({table})")])
            some = f"rowid % {random.choice((1, 2, 7, 30))} = {random.choice((0, 0, 1))}"
            with suppress(sqlite3.Error):
                if random.random() < 0.25:
                    copied = f"create table copy as select * from {table}; drop table {table}"
                    database.executescript(f"{copied}; alter table copy rename to {table}")
                if random.random() < 0.05:
                    database.execute(f"alter table {table} drop column {column}")
                new = random.choice(("?", "?", "?", "cast(? as text)", f"{column} || ?"))
                update = f"update or replace {table} set {column} = {new} where {some}"
                database.execute(update, [random.choice(SQL_VALUES)])
    # A database whose runs are all deleted gives nothing, and rightly so.
    with suppress(sqlite3.Error):
        store.write("sound", "sound", "other", {}, [{"step": 1, "loss": 1.0}])
    if random.random() < 0.2:  # Bytes that are only replaced leave the other pages in their places.
        data = bytearray(file.read_bytes())
        for at in random.choices([at for at, byte in enumerate(data) if byte], k=5):
            data[at] = random.randrange(256)
        file.write_bytes(data)
    return _sometimes(random, 0.05, mutate, file)


def mlflow_database(random: Random, mutate: Mutate, folder: Path) -> Path:
    return _damaged_database(random, mutate, mlflow.SqlStore(folder / "mlflow.db"))


def trackio_database(random: Random, mutate: Mutate, folder: Path) -> Path:
    version = random.choice(("0.47", "0.20", "0.5"))
    return _damaged_database(random, mutate, trackio.Project(folder / "a.db", version))


def _odd_table(random: Random, headings: list[str]) -> tuple[list[str], list[list[Any]]]:
    """The first column counts on, and the others hold plain numbers, but for some odd cells."""
    headings = [*headings, *random.choices(HEADINGS, k=random.randrange(4))]
    rows = [[n, *(random.random() for _ in headings[1:])] for n in range(random.randrange(12))]
    for row in random.choices(rows, k=random.randrange(5)) if rows else ():
        row[random.randrange(len(row))] = random.choice([*NUMBERS, *VALUES, "val", "No log"])
    return headings, rows


def notebook(random: Random, mutate: Mutate, folder: Path) -> Path:
    outputs = []
    for _ in range(random.randint(1, 3)):
        first = [random.choice(("Step", "Epoch")), "Training Loss", "Validation Loss"]
        at, total, epoch, epochs = random.choices((0, 1, 2, 10, 11, 12, 10**15 - 1), k=4)
        label = (
            f"[{at}/{total} {random.choice(('01:40', ':::::', '9' * 12))}, Epoch {epoch}/{epochs}]"
        )
        bar = f"<progress value='{at}' max='{total}'></progress>{label}"
        outputs.append(tables.html_of(*_odd_table(random, first[: random.choice((2, 3))]), bar))
    document = json.loads(tables.notebook_text(*outputs))
    if random.random() < 0.2:
        document = json.loads(real_files("*.ipynb", TESTS / "data" / "notebook-runs")[0])
    document = _with_odd_values(random, document) if random.random() < 0.3 else document
    return _text_file(random, mutate, folder / "a.ipynb", json.dumps(document))


def model_card(random: Random, mutate: Mutate, folder: Path) -> Path:
    real = random.choice(real_files("README.md", TESTS / "data" / "notebook-runs"))
    lines = real.decode().split("\n")
    for _ in range(random.randrange(12)):
        at = random.randrange(len(lines))
        separator = "|" if "|" in lines[at] else ": "
        cells = lines[at].split(separator)
        cells[random.randrange(len(cells))] = str(random.choice(VALUES))
        lines[at] = separator.join(cells) if len(cells) > 1 else random.choice(lines)
    items = (f"- {name}: {random.choice(VALUES)}\n" for name in ("num_epochs", "training_steps"))
    text = "\n".join(lines).replace("- seed", f"{random.choice(['', *items])}- seed")
    return _text_file(random, mutate, folder / "README.md", text)


def csv_log(random: Random, mutate: Mutate, folder: Path) -> Path:
    names = random.choice((("metrics.csv", "hparams.yaml"), ("results.csv", "args.yaml")))
    usual = (["step", "epoch", "train_loss"], ["epoch", "time", "lr/pg0", "train/box_loss"])
    headings, rows = _odd_table(random, random.choice((*usual, ["step", "epoch", "eval_runtime"])))
    delimiter = random.choice(",,,;\t")
    lines = (delimiter.join(map(str, row)) for row in (headings, *rows * random.choice((1, 1, 2))))
    _text_file(random, mutate, folder / names[1], yaml.safe_dump(_settings(random)))
    return _text_file(random, mutate, folder / names[0], "\n".join(lines) + "\n")


def score_files(random: Random, mutate: Mutate, folder: Path) -> Path:
    model = random.choice(["good/checkpoint-20", "org/model", *TEXTS])
    of_lm_eval = {
        "results": {"a": {"acc,none": 0.5, "acc_stderr,none": 0.1}, "all": {"acc,none": 0.5}},
        "group_subtasks": {"all": ["a"]},
        "configs": {"a": {"group": "all", "metric_list": [{"metric": "acc"}]}},
        "n-shot": {"a": random.choice(NUMBERS)},
        "n-samples": {"a": {"original": 10, "effective": random.choice(NUMBERS)}},
        "higher_is_better": {"a": {"acc": True}},
        "config": {"model_args": f"pretrained={model},peft={random.choice(TEXTS)}", "limit": 5},
        "date": random.choice(NUMBERS),
    }
    of_lighteval = {
        "config_general": {"model_name": model, "max_samples": 5, "model_config": {}},
        "results": {f"s|a:b|{random.choice(NUMBERS)}": {"acc": 0.5, "acc_stderr": 0.1}},
    }
    plain = {"eval_f1": 0.5, "eval_f1_stderr": 0.1, "by_class": {"a": 0.5}, "epoch": 1}
    document = random.choice((of_lm_eval, of_lm_eval, of_lighteval, plain))
    step = random.choice((0, 20, 10**30))
    name = f"checkpoint-{step}/eval_results.json" if document is plain else "results.json"
    return _text_file(random, mutate, folder / name, json.dumps(_with_odd_values(random, document)))


def spreadsheet(random: Random, mutate: Mutate, folder: Path) -> Path:
    wide, long = ["mmlu", "mmlu_stderr", "a (5-shot)"], ["task", "metric", "value", "std_error"]
    headings = ["run", "step", "shots", "limit", *random.choice((wide, long))]
    rows = [["good", 10 * n, 5, 9, *[0.5] * (len(headings) - 4)] for n in range(3)]
    for row in random.choices([*rows * 3, headings], k=random.randrange(3)):
        row[random.randrange(len(row))] = random.choice([*VALUES, "5%", "1 ± inf", "good@last"])
    text = "".join(",".join(map(str, row)) + "\n" for row in (headings, *rows))
    return _text_file(random, mutate, folder / "scores.sheet", text)


WRITERS: dict[str, Write] = {
    "wandb": wandb,
    "mlflow-files": mlflow_files,
    "mlflow": mlflow_database,
    "trackio": trackio_database,
    "notebook": notebook,
    "model_card": model_card,
    "csv": csv_log,
    "score_files": score_files,
    "spreadsheet": spreadsheet,
}
