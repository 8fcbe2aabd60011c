import shutil
import subprocess
import sys
from itertools import count
from typing import NamedTuple

import polars as pl
import pytest
from given_runs import build
from grid import RUNS
from helpers import FIRST_FILE_TIME, ROOT, SAMPLES, stored

from warehouse import Warehouse
from warehouse.build.build import Built
from warehouse.cli import main

LOG_TABLES = ("train_logs", "train_metrics", "evals", "summaries", "log_notes")


class Finished(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def no_default_warehouse(monkeypatch):
    monkeypatch.delenv("WAREHOUSE_DIR", raising=False)


@pytest.fixture(autouse=True, scope="module")
def restarted_file_clock():
    """Files' times are compared with logs' dates, so they must not depend on other test files."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("helpers._clock", count(FIRST_FILE_TIME))
        yield


@pytest.fixture
def warehouse(tmp_path):
    """A warehouse that does not exist yet."""
    return Warehouse(tmp_path / "runs.warehouse")


@pytest.fixture(scope="session")
def sample_warehouse(tmp_path_factory):
    """The five samples, built. Shared: copy it before changing it."""
    warehouse = Warehouse(tmp_path_factory.mktemp("samples") / "runs.warehouse")
    warehouse.ingest(SAMPLES)
    return warehouse


@pytest.fixture
def cli(capsys):
    """Runs the command in this process."""

    def run(*arguments):
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return Finished(exit_info.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def no_models(monkeypatch):
    """For tests of the store alone: the commands that would build the models do not."""
    monkeypatch.setattr(Warehouse, "_build", lambda *_, **__: Built([], []))


@pytest.fixture
def terminal(cli, monkeypatch):
    """Runs the command as if on a terminal of 80 by 24."""

    def run(*arguments, columns=80):
        with monkeypatch.context() as patch:
            for name, value in {"COLUMNS": columns, "LINES": 24, "TERM": "xterm"}.items():
                patch.setenv(name, str(value))
            patch.delenv("NO_COLOR", raising=False)
            for stream in (sys.stdout, sys.stderr):
                patch.setattr(stream, "isatty", lambda: True)
            return cli(*arguments)

    return run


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


@pytest.fixture
def ingest(warehouse, source, monkeypatch):
    """Ingests the source folder, or what it is given. No command builds the models."""
    monkeypatch.setattr(Warehouse, "_build", lambda *_, **__: Built([], []))
    return lambda *given, **options: warehouse.ingest(*given or [source], build=False, **options)


@pytest.fixture(scope="session")
def grid(tmp_path_factory):
    """Shared: do not change it."""
    return build(tmp_path_factory.mktemp("grid"), RUNS)


@pytest.fixture
def own_grid(grid, tmp_path):
    return Warehouse(shutil.copytree(grid.path, tmp_path / "runs.warehouse"))
