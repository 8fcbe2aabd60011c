"""The hours of a job that was killed and resumed into the same run of MLflow or Trackio."""

from datetime import UTC, datetime

import pytest
from helpers import stored, train_log
from tracker_writers.mlflow import START, SqlStore, run_id_of
from tracker_writers.trackio import Project
from tracker_writers.wandb import ARGUMENTS

SAVES = {"save_strategy": "steps", "save_steps": 50, "logging_steps": 10}


class Job:
    """A training that takes a second for each step, and counts the time that it has worked."""

    arguments = ARGUMENTS | SAVES

    def __init__(self, store, name="a", **settings):
        self.store, self.name, self.run_id = store, name, run_id_of(int(name, 16))
        self.settings = self.arguments | settings
        self.now = self.began = START
        self.step = self.worked = 0
        store.write(self.run_id, name, "nlp", self.settings)

    def work(self, seconds):
        self.now += seconds
        self.worked += seconds
        return self

    def log(self, **numbers):
        self.store.append(self.run_id, [numbers | {"step": self.step}], self.now - self.step)
        return self

    def entry(self):
        return train_log(self.step, seed=int(self.name, 16))[-1]

    def train(self, until, pace=1):
        while self.step < until:
            self.step += 10
            self.work(10 * pace).log(**self.entry())
        return self

    def evaluate(self, seconds):
        return self.work(seconds).log(eval_loss=0.5, eval_runtime=seconds, epoch=self.step / 100)

    def pause(self, seconds, back_to=None):
        self.now += seconds
        self.began, self.step = self.now, back_to or self.step
        if isinstance(self.store, Project):
            config = self.settings | {"_Created": datetime.fromtimestamp(START, UTC).isoformat()}
            self.store.write(self.run_id, self.name, "nlp", config, started_at=self.now)
        return self

    def close(self):
        runtime = self.now - self.began
        return self.log(train_runtime=runtime, total_flos=1, train_loss=1, epoch=self.step / 100)


class OwnLoop(Job):
    arguments = SAVES

    def entry(self):
        return {"mse": 10 / self.step}


class TrlJob(Job):
    def entry(self):
        self.now -= 5
        self.log(**{"profiling/generate": 4})
        self.now += 5
        return super().entry()


class TokenCountingJob(Job):
    def entry(self):
        return super().entry() | {"train_runtime": self.now - self.began}


def saving(job, *seconds):
    """Trains up to each next checkpoint, and takes so long to save it."""
    for each in seconds:
        job.train(job.step + 50).work(each)
    return job


#: What happens, how many launches MLflow's record then has, and the seconds in doubt.
PAUSES = {
    "after a save, beside quick ones": (lambda j: saving(j, 3, 3, 0).pause(90).train(200), 2, 90),
    "twice": (lambda j: saving(saving(j, 0, 0).pause(60), 0).pause(200).train(250), 3, 260),
    "with steps done again": (lambda j: j.train(70).pause(20, back_to=50).train(100), 2, 0),
    "between evals": (
        lambda j: j.train(50).evaluate(80).train(100).evaluate(80).pause(60).train(150),
        2,
        60,
    ),
    "before an eval": (
        lambda j: saving(j, 0, 0).pause(900).evaluate(40).train(150),
        2,
        900,
    ),
    "long, where no save was due": (lambda j: j.train(70).pause(7200).train(120), 2, 7200),
    "long, after every save": (
        lambda j: j.train(50).pause(4000).train(100).pause(9000).train(140),
        3,
        13000,
    ),
    "after the end": (lambda j: j.train(70).close().pause(30).train(120), 2, 0),
}
WORK = {
    "slow saves": lambda j: saving(j, 100, 130, 90, 180).train(250),
    "one long eval": lambda j: j.train(50).evaluate(3000).train(150),
    "a slower pace": lambda j: j.train(100).train(200, pace=9),
    "a regular callback": lambda j: (
        j.train(30).work(70).train(110).work(75).train(190).work(70).train(220)
    ),
    "one slow save within the closing runtime": lambda j: saving(j, 1, 900, 1).train(200).close(),
}
#: No rule can tell these from a pause, and their seconds.
WORK_IN_DOUBT = {
    "the only save": (lambda j: saving(j, 120).train(90), 120),
    "where no save was due": (lambda j: j.train(70).work(120).train(200), 120),
    "a benchmark that logs its score": (
        lambda j: saving(j, 1, 200).log(score=0.5).train(200),
        200,
    ),
}


@pytest.fixture
def mlflow(source):
    return SqlStore(source / "mlflow.db")


@pytest.fixture
def trackio(source):
    return Project(source / "nlp.db")


@pytest.fixture
def clock(ingest, warehouse):
    """The one run's launches, its seconds, and those in doubt."""

    def read():
        ingest()
        launches = stored(warehouse, "launches")
        assert launches["run_id"].n_unique() == stored(warehouse, "runs").height == 1
        seconds = (launches["seconds"] - launches["paused_seconds"]).sum()
        assert stored(warehouse, "log_times")["elapsed_seconds"].max() == pytest.approx(seconds)
        return launches.height, round(seconds), round(launches["doubtful_seconds"].sum())

    return read


@pytest.mark.parametrize("name", PAUSES)
def test_a_pause_is_left_out(mlflow, clock, name):
    story, launches, doubtful = PAUSES[name]
    job = story(Job(mlflow))
    assert clock() == (launches, job.worked, doubtful)


@pytest.mark.parametrize("name", WORK)
def test_evals_and_saves_are_counted(mlflow, clock, name):
    job = WORK[name](Job(mlflow))
    assert clock() == (1, job.worked, 0)


@pytest.mark.parametrize("name", WORK_IN_DOUBT)
def test_a_silence_that_may_be_work_is_counted_and_in_doubt(mlflow, clock, name):
    story, doubtful = WORK_IN_DOUBT[name]
    job = story(Job(mlflow))
    assert clock() == (1, job.worked, doubtful)


@pytest.mark.parametrize("name", WORK_IN_DOUBT)
def test_trackio_shows_that_one_process_went_on(trackio, clock, name):
    job = WORK_IN_DOUBT[name][0](Job(trackio))
    assert clock() == (1, job.worked, 0)


@pytest.mark.parametrize(("kind", "launches"), [(Job, 2), (OwnLoop, 1)])
def test_trackio_dates_the_last_resume(trackio, clock, kind, launches):
    job = kind(trackio).train(70).pause(25).train(120)
    assert clock() == (launches, job.worked, 0)


def test_checkpoints_are_due_at_the_end_of_each_epoch(mlflow, clock):
    job = Job(mlflow, save_strategy="epoch").train(100).work(20).train(200).pause(100).train(250)
    assert clock() == (2, job.worked, 100)


def test_the_runtime_in_each_entry_dates_every_resume(mlflow, clock):
    job = TokenCountingJob(mlflow).train(30).pause(15).train(70).pause(20).train(120)
    assert clock() == (3, job.worked, 0)


def test_a_resume_that_evaluates_first_begins_with_that_eval(mlflow, clock):
    job = Job(mlflow).train(50).pause(100).evaluate(30).train(100).close()
    assert clock() == (2, job.worked, 0)


@pytest.mark.parametrize(("died_at", "doubtful"), [(100, 200), (120, 0)])
def test_other_calls_of_a_resume_do_not_prolong_the_launch_before(mlflow, clock, died_at, doubtful):
    job = TrlJob(mlflow).train(died_at).pause(200, back_to=100).train(150)
    assert clock() == (2, job.worked, doubtful)


@pytest.mark.parametrize(
    ("story", "doubtful"),
    [
        (lambda j: j.train(70).pause(40, back_to=50).train(120), 0),
        (lambda j: j.train(70).pause(5000).train(120), 5000),
        (lambda j: j.train(70).pause(90_000).log(test_f1=0.5), 90_000),
        (lambda j: j.train(70).work(300).log(test_f1=0.5), 0),
    ],
)
def test_a_pause_of_another_program_is_left_out(mlflow, clock, story, doubtful):
    job = story(OwnLoop(mlflow))
    assert clock() == (1, job.worked, doubtful)


@pytest.mark.slow
def test_hours_that_rest_on_a_silence_are_an_estimate(mlflow, warehouse, source):
    Job(mlflow, "a").train(70).pause(20, back_to=50).train(100)
    Job(mlflow, "b").train(50).pause(120).train(90)
    Job(mlflow, "c").train(100).pause(120).train(150)
    OwnLoop(mlflow, "d").train(70).pause(40, back_to=50).train(120)
    warehouse.ingest(source)
    sql = "select run_name, round(3600 * est_hours), hours_basis from run_summary order by 1"
    assert warehouse.sql(sql).rows() == [
        ("a", 120, "measured"),
        ("b", 210, "estimated"),
        ("c", 150, "estimated"),
        ("d", 140, "measured"),
    ]
    assert "2 with pauses in doubt" in warehouse.query("usage")["note"][0]
