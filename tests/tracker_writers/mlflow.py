"""Writing MLflow's two stores, as MLflow 3 does under the Trainer's callback.

`FileStore(folder)` and `SqlStore(file)` have the same methods. An entry of a `log_history` is
logged `step` seconds after the run's start, or after the `started_at` that `append` is given.
"""

import math
import re
import sqlite3
import sys
import zlib
from contextlib import closing, contextmanager

import yaml

START = 1_750_000_000
_STATUS_NUMBERS = {"RUNNING": 1, "SCHEDULED": 2, "FINISHED": 3, "FAILED": 4, "KILLED": 5}
#: What MLflow records of the person and the machine. None of it may reach a warehouse.
PRIVATE = {
    "user_id": "private-login",
    "artifact_uri": "file:///home/private-login/mlruns",
    "mlflow.user": "private-login",
    "mlflow.source.git.repoURL": "https://private-host.example/repo.git",
}
_SCHEMA = """
create table if not exists experiments (
    experiment_id integer primary key, name varchar(256) not null, lifecycle_stage varchar(32)
);
create table if not exists runs (
    run_uuid varchar(32) primary key, name varchar(250), user_id varchar(256), status varchar(9),
    start_time bigint, lifecycle_stage varchar(20), artifact_uri varchar(200), experiment_id integer
);
create table if not exists metrics (
    key varchar(250) not null, value float not null, timestamp bigint not null,
    run_uuid varchar(32) not null, step bigint not null, is_nan boolean not null,
    primary key (key, timestamp, step, run_uuid, value, is_nan)
);
create table if not exists params (
    key varchar(250), value varchar(8000), run_uuid varchar(32), primary key (key, run_uuid)
);
create table if not exists tags (
    key varchar(250), value varchar(8000), run_uuid varchar(32), primary key (key, run_uuid)
);
create index if not exists index_metrics_run_uuid on metrics (run_uuid);
create index if not exists index_params_run_uuid on params (run_uuid);
"""


def run_id_of(number):
    """An id as MLflow makes them: 32 hexadecimal digits."""
    return f"{number:032x}"


def _points(log_history, started_at):
    """The key, value, milliseconds and step of each number."""
    for entry in log_history:
        # The calls at one step come in this order.
        later = 0 if "loss" in entry else 200 if "train_runtime" in entry else 100
        milliseconds = round((started_at + entry["step"]) * 1000) + later
        for key, value in entry.items():
            if key != "step" and isinstance(value, int | float):
                key = re.sub(r"[^0-9A-Za-z_\-. :/]", "_", key)
                yield key, float(value), milliseconds, entry["step"]


def _tags(name):
    return {"mlflow.runName": name} | {k: v for k, v in PRIVATE.items() if "." in k}


def _experiment_id(project):
    return zlib.crc32(project.encode())


class FileStore:
    def __init__(self, path):
        self.path = path

    def folder_of(self, run_id):
        return next(self.path.glob(f"*/{run_id}"))

    def write(
        self,
        run_id,
        name,
        project="Default",
        arguments=None,
        log_history=(),
        started_at=START,
        status="RUNNING",
    ):
        experiment = self.path / str(_experiment_id(project))
        folder = experiment / run_id
        for part in ("artifacts", "metrics", "params", "tags"):
            (folder / part).mkdir(parents=True)
        shared = {"experiment_id": experiment.name, "lifecycle_stage": "active"}
        if not (experiment / "meta.yaml").exists():
            _write(experiment / "meta.yaml", yaml.safe_dump(shared | {"name": project}))
        about = {"run_id": run_id, "run_name": name, "start_time": round(started_at * 1000)}
        about |= {k: v for k, v in PRIVATE.items() if "." not in k} | {"tags": []}
        about["status"] = _STATUS_NUMBERS[status]
        _write(folder / "meta.yaml", yaml.safe_dump(shared | about))
        for part, texts in (("params", arguments or {}), ("tags", _tags(name))):
            for key, value in texts.items():
                _write(folder / part / key, str(value))
        self.append(run_id, log_history)

    def append(self, run_id, log_history, started_at=None):
        folder = self.folder_of(run_id)
        start = started_at or self._meta(run_id)["start_time"] / 1000
        for key, value, milliseconds, step in _points(log_history, start):
            _write(folder / "metrics" / key, f"{milliseconds} {value} {step}\n", "a")

    def set_status(self, run_id, status):
        self.update(run_id, status=_STATUS_NUMBERS[status])

    def set_tag(self, run_id, key, value):
        _write(self.folder_of(run_id) / "tags" / key, value)

    def delete(self, run_id):
        self.update(run_id, lifecycle_stage="deleted")

    def delete_experiment(self, project):
        folder = self.path / str(_experiment_id(project))
        (self.path / ".trash").mkdir(exist_ok=True)
        folder.rename(self.path / ".trash" / folder.name)

    def update(self, run_id, /, **fields):
        _write(self.folder_of(run_id) / "meta.yaml", yaml.safe_dump(self._meta(run_id) | fields))

    def _meta(self, run_id):
        return yaml.safe_load((self.folder_of(run_id) / "meta.yaml").read_text())


def _write(path, text, mode="w"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode, encoding="utf-8", newline="\n") as file:
        file.write(text)


class SqlStore:
    def __init__(self, path):
        self.path = path

    @contextmanager
    def transaction(self):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path)) as database, database:
            database.execute("pragma synchronous = off")
            yield database

    def write(
        self,
        run_id,
        name,
        project="Default",
        arguments=None,
        log_history=(),
        started_at=START,
        status="RUNNING",
    ):
        experiment, start = _experiment_id(project), round(started_at * 1000)
        user, artifacts = PRIVATE["user_id"], PRIVATE["artifact_uri"]
        with self.transaction() as database:
            database.executescript(_SCHEMA)
            database.execute(
                "insert or ignore into experiments values (?, ?, 'active')", (experiment, project)
            )
            database.execute(
                "insert into runs values (?, ?, ?, ?, ?, 'active', ?, ?)",
                (run_id, name, user, status, start, artifacts, experiment),
            )
            for table, texts in (("params", arguments or {}), ("tags", _tags(name))):
                rows = [(key, str(value), run_id) for key, value in texts.items()]
                database.executemany(f"insert into {table} values (?, ?, ?)", rows)
        self.append(run_id, log_history)

    def append(self, run_id, log_history, started_at=None):
        with self.transaction() as database:
            sql = "select start_time / 1000.0 from runs where run_uuid = ?"
            start = started_at or database.execute(sql, [run_id]).fetchone()[0]
            rows = [
                (key, _as_stored(value), milliseconds, run_id, step, math.isnan(value))
                for key, value, milliseconds, step in _points(log_history, start)
            ]
            database.executemany("insert or ignore into metrics values (?, ?, ?, ?, ?, ?)", rows)

    def set_status(self, run_id, status):
        self._execute("update runs set status = ? where run_uuid = ?", status, run_id)

    def set_tag(self, run_id, key, value):
        self._execute("insert or replace into tags values (?, ?, ?)", key, value, run_id)

    def delete(self, run_id):
        self._execute("update runs set lifecycle_stage = 'deleted' where run_uuid = ?", run_id)

    def delete_experiment(self, project):
        self._execute("update experiments set lifecycle_stage = 'deleted' where name = ?", project)

    def _execute(self, sql, *parameters):
        with self.transaction() as database:
            database.execute(sql, parameters)


def _as_stored(value):
    largest = sys.float_info.max
    return 0 if math.isnan(value) else max(-largest, min(value, largest))
