"""After a row of a tracker's database is edited in place, an ingest gives what the row now says."""

import pytest
from helpers import train_log
from tracker_writers.mlflow import SqlStore, run_id_of
from tracker_writers.trackio import Project
from tracker_writers.wandb import ARGUMENTS

from warehouse.formats import database

A, B = run_id_of(0xA), run_id_of(0xB)
OF_A = f"run_uuid = '{A}'"
LOSSES = "train_logs", "step", "loss"
SEEDS = "params", "name", "value_number"


def replacing(table, column, old, new):
    text = f"cast({column} as text)"
    return f"update {table} set {column} = cast(replace({text}, '{old}', '{new}') as blob)"


#: The store, the edit, and a column of `launches` with its new value.
BY_THE_TRACKER = {
    "mlflow name": (SqlStore, f"update runs set name = 'c' where {OF_A}", "tracker_name", "c"),
    "mlflow status": (
        SqlStore,
        f"update runs set status = 'KILLED' where {OF_A}",
        "status",
        "killed",
    ),
    "mlflow experiment": (SqlStore, "update experiments set name = 'c'", "tracker_project", "c"),
    # Trackio writes each row's JSON anew as well, with the new name in the paths of its media.
    "trackio name": (
        Project,
        f"update metrics set run_name = 'c' where run_id = '{A}';"
        + replacing("metrics", "metrics", ": ", ":"),
        "tracker_name",
        "c",
    ),
}
#: The store, the edit, and a table's columns with their row before and after it.
BY_HAND = {
    "mlflow value": (
        SqlStore,
        "update metrics set value = 0.75 where key = 'loss' and value = 0.5",
        LOSSES,
        (20, 0.5),
        (20, 0.75),
    ),
    "mlflow first value": (
        SqlStore,
        "update metrics set value = 0.75 where key = 'loss' and value = 1",
        LOSSES,
        (10, 1),
        (10, 0.75),
    ),
    "mlflow delete and insert": (
        SqlStore,
        "create temp table old as select rowid as id, * from metrics where value = 0.5;"
        "delete from metrics where value = 0.5;"
        "insert into metrics (rowid, key, value, timestamp, run_uuid, step, is_nan) "
        "select id, key, 0.75, timestamp, run_uuid, step, is_nan from old",
        LOSSES,
        (20, 0.5),
        (20, 0.75),
    ),
    "mlflow parameter": (
        SqlStore,
        "update params set value = '78' where value = '77'",
        SEEDS,
        ("seed", 77),
        ("seed", 78),
    ),
    "trackio value": (
        Project,
        replacing("metrics", "metrics", 'loss": 0.5', 'loss": 0.75'),
        LOSSES,
        (20, 0.5),
        (20, 0.75),
    ),
    "trackio first value": (
        Project,
        replacing("metrics", "metrics", 'loss": 1.0', 'loss": 0.75'),
        LOSSES,
        (10, 1),
        (10, 0.75),
    ),
    "trackio setting": (
        Project,
        replacing("configs", "config", ": 77", ": 78"),
        SEEDS,
        ("seed", 77),
        ("seed", 78),
    ),
}


@pytest.fixture
def edit(source, ingest, rows):
    """Ingests two runs, edits their database, and ingests again. Both must keep their ids."""

    def run(kind, sql):
        store = kind(source / "nlp.db")
        store.write(A, "a", "nlp", ARGUMENTS | {"seed": 77}, train_log(30))
        store.write(B, "b", "nlp", ARGUMENTS, train_log(30, seed=2))
        ingest()
        run_ids = rows("runs", "run_id")
        with store.transaction() as opened:
            opened.executescript(sql)
        assert ingest().warnings == []
        assert rows("runs", "run_id") == rows("launches", "run_id") == run_ids

    return run


@pytest.mark.parametrize("name", BY_THE_TRACKER)
def test_a_trackers_own_edit_is_seen_in_a_database_of_any_size(edit, rows, monkeypatch, name):
    monkeypatch.setattr(database, "_MAX_CHECKSUMMED_BYTES", 0)
    kind, sql, column, value = BY_THE_TRACKER[name]
    edit(kind, sql)
    assert (A, value) in rows("launches", "tracker_id", column)


@pytest.mark.parametrize("name", BY_HAND)
def test_an_edit_by_hand_is_seen(edit, rows, name):
    kind, sql, columns, old, new = BY_HAND[name]
    edit(kind, sql)
    assert new in rows(*columns)
    assert old not in rows(*columns)


def test_a_large_database_is_read_whole_on_request(edit, ingest, rows, monkeypatch):
    monkeypatch.setattr(database, "_MAX_CHECKSUMMED_BYTES", 0)
    kind, sql, columns, old, new = BY_HAND["mlflow value"]
    edit(kind, sql)
    assert old in rows(*columns)
    ingest(restore=True)
    assert new in rows(*columns)


@pytest.mark.parametrize(
    ("kind", "sql"),
    [
        (SqlStore, f"delete from metrics where step = 20 and {OF_A}"),
        (Project, f"delete from metrics where step = 1 and run_id = '{A}'"),
        (Project, f"delete from metrics where step = 0 and run_id = '{A}'"),
    ],
)
def test_a_deleted_row_doubles_no_run(edit, rows, kind, sql):
    edit(kind, sql)
    assert rows("runs", "run_name", "global_step") == [("a", 30), ("b", 30)]
