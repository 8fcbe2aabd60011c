import subprocess
import sys

import polars as pl
import pytest
from helpers import ROOT, stored

LOG_TABLES = ("train_logs", "train_metrics", "evals", "summaries", "log_notes")


@pytest.fixture
def source(tmp_path):
    """An empty folder to train in."""
    (tmp_path / "source").mkdir()
    return tmp_path / "source"


@pytest.fixture
def rows(warehouse):
    """Sorted columns of a stored table, with `run_name` beside `run_id`. One column is a list."""

    def read(table, *columns, of=warehouse):
        frame = stored(of, table)
        if "run_name" in columns and table != "runs":
            frame = frame.join(stored(of, "runs").select("run_id", "run_name"), "run_id", "left")
        frame = frame.select(columns).sort(columns)
        return frame.rows() if len(columns) > 1 else frame.to_series().to_list()

    return read


@pytest.fixture
def content():
    """All that was logged, run by run, without ids, names, paths or times."""

    def read(warehouse, tables=LOG_TABLES):
        runs = stored(warehouse, "runs").select(
            pl.exclude("run_name", "run_dir", "top_folder", "^.*_at$")
        )
        found = {}
        for frame in (runs, *(stored(warehouse, table) for table in tables)):
            for run_id, *row in frame.iter_rows():
                found.setdefault(run_id, []).append(repr(row))
        return sorted(map(sorted, found.values()))

    return read


@pytest.fixture
def reads(monkeypatch):
    """The paths whose content is read, as states or as sidecars."""
    from warehouse.sources.files import File

    paths, read = [], File.read
    monkeypatch.setattr(
        File, "read", lambda file, limit: paths.append(file.path) or read(file, limit)
    )
    return paths


@pytest.fixture
def python():
    """Starts Python on some code. Whatever is still running afterwards is ended."""
    started = []

    def start(code, *arguments, **options):
        command = [sys.executable, "-c", code, *map(str, arguments)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        started.append(subprocess.Popen(command, cwd=ROOT, text=True, **pipes, **options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
