"""A reader that leaves early changes no exit code, and stops no work."""

import os
import subprocess
import sys

import pytest
from helpers import ROOT, train_log, write_file, write_state

from warehouse import Warehouse

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    top = tmp_path_factory.mktemp("pipes")
    write_state(top / "exp/good", train_log(100))
    write_state(top / "exp/base", train_log(100, seed=2))
    write_state(top / "exp/bad", [*train_log(50, seed=1), {"step": 60, "loss": float("nan")}])
    # Ingest and check write of this file to stderr, in the middle of their work.
    write_file(top / "exp/cut/trainer_state.json", '{"log_history": [')
    Warehouse(top / "wh").ingest(top / "exp")
    return top


def into_a_closed_pipe(top, arguments, *, is_buffered=False):
    """The exit code, when nobody reads either stdout or stderr."""
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        return subprocess.run(
            [sys.executable, "-m", "warehouse", *arguments.split(), "-w", "wh"],
            cwd=top,
            env=os.environ
            | {"PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "" if is_buffered else "1"},
            stdout=pipe,
            stderr=pipe,
        ).returncode


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("compare good base", 0),
        ("compare good base --format csv", 0),
        ("compare bad base --format json", 1),
        ("check --pattern good --format csv", 0),
        ("check", 1),
        ("ingest exp", 0),
        ("ingest exp --strict", 1),
        ("verify", 0),
        ("describe runs", 0),
        ("compare good base --fail-if-worse -1", 2),
    ],
)
def test_the_exit_code_is_the_command_s_own(top, arguments, code):
    assert into_a_closed_pipe(top, arguments) == code


@pytest.mark.parametrize(("new", "code"), [("good", 0), ("bad", 1)])
def test_so_it_is_when_the_pipe_is_first_written_to_at_the_exit(top, new, code):
    assert into_a_closed_pipe(top, f"compare {new} base", is_buffered=True) == code


def test_a_watch_fails_and_keeps_the_event_that_nobody_read(top, cli):
    (top / "watched").mkdir()
    Warehouse(top / "wh").watch(top / "watched", once=True)
    write_state(top / "watched/late", train_log(100, seed=3))
    assert into_a_closed_pipe(top, "watch watched --once") == 1
    assert '"new_run"' in cli("watch", top / "watched", "--once", "-w", top / "wh").out
