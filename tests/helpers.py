"""Writing state files as the Trainer does, and reading back what was stored."""

import json
import os
from itertools import count
from pathlib import Path

import polars as pl
import pytest

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "data" / "samples"
KNOWN = ROOT / "tests" / "data" / "known"
CASES = ROOT / "tests" / "data" / "cases"
PUBLIC = ROOT.parent / "shared" / "archives" / "public"
needs_public = pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public archive is not here")

FIRST_FILE_TIME = 1_700_000_000
_clock = count(FIRST_FILE_TIME)


def train_log(steps, *, seed=0, every=10):
    """A falling loss at every `every` steps. Logs of one seed are prefixes of one another."""
    return [
        {"epoch": step / 100, "learning_rate": 1e-4, "loss": seed + 10 / step, "step": step}
        for step in range(every, steps + 1, every)
    ]


def state_text(log, **fields):
    steps = [e["step"] for e in log if isinstance(e, dict) and type(e.get("step")) is int]
    state = {"global_step": max(steps, default=0), "max_steps": 100, "log_history": log, **fields}
    return json.dumps(state, indent=2, sort_keys=True) + "\n"


def write_file(path, content):
    """Each write gets a later time, however coarse the file system's clock."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    now = next(_clock)
    os.utime(path, (now, now))
    return path


def write_state(folder, log, **fields):
    return write_file(folder / "trainer_state.json", state_text(log, **fields))


def stored(warehouse, table):
    """A base table straight from its Parquet glob, with no build."""
    parts = sorted((warehouse.path / "parquet" / table).glob("*.parquet"))
    return pl.concat(pl.read_parquet(part.read_bytes()) for part in parts)


def all_rows(warehouse):
    """Every base table, as sorted text, so that NaN equals NaN."""
    tables = sorted(folder.name for folder in (warehouse.path / "parquet").iterdir())
    return {table: sorted(map(repr, stored(warehouse, table).rows())) for table in tables}


def every_table(warehouse):
    tables = warehouse.describe(all=True).filter(kind="table")["name"].to_list()
    tables += warehouse.describe().filter(kind="base")["name"].to_list()
    return {
        name: warehouse.sql(f"from {name} order by all")
        for name in tables
        if name != "staging.build_info"
    }


def file_contents(warehouse):
    return {path: path.read_bytes() for path in warehouse.path.rglob("*") if path.is_file()}


def flip_a_bit(file, share=0.25):
    data = bytearray(file.read_bytes())
    data[int(len(data) * share)] ^= 1
    file.unlink()
    file.write_bytes(data)


def cut_short(file):
    data = file.read_bytes()
    file.unlink()
    file.write_bytes(data[: len(data) // 2])


HARMS = {"flipped": flip_a_bit, "cut": cut_short, "deleted": Path.unlink}


def as_an_earlier_version(monkeypatch, log_format):
    """While the patch lasts, ingests record that an earlier reader of the format was used."""
    monkeypatch.setitem(vars(log_format), "version", 0)
    monkeypatch.setattr("warehouse.ingest.reading.changes._readers", lambda: "earlier")
