"""A job that is killed and resumed, in each of the ways that its output can reach us."""

import pytest
from helpers import stored
from runs.launches import Disk, Launch
from runs.log_writers import BarlessConsole, Console
from runs.trainings import Training

pytestmark = pytest.mark.slow

#: The curve of a resume that does not repeat the losses of the launch before it.
DRIFTED = 7
RUNS = "select run_name, last_logged_step, resumes, end_reason from run_summary order by all"


class ErrorsApart(Console):
    """With `sbatch --error`, the bars and the ending go to a file of their own."""

    def _to_errors(self, text):
        path = self.launch.console_path.with_suffix(".err")
        self.launch.disk.write(path, text, append=True)
        return ""

    def opening(self):
        return self._to_errors(super().opening())

    def line(self, entry, seconds):
        printed = f"{self.printed(entry)}\n"
        return self._to_errors(super().line(entry, seconds).replace(printed, "")) + printed

    def ending(self, reason, now):
        return self._to_errors(super().ending(reason, now))


class Buffered(Console):
    """The job is killed before Python has written out any entry."""

    def line(self, entry, seconds):
        return super().line(entry, seconds).replace(f"{self.printed(entry)}\n", "")


@pytest.fixture
def disk(tmp_path):
    return Disk(tmp_path.resolve() / "files")


def killed_and_resumed(disk, console, dies_at, resume_reaches, curve=None):
    training = Training("out", 1, max_steps=300, save_steps=100)
    first = Launch(disk, training, disk.folder("out"), console).train_to(dies_at).die("time_limit")
    options = {"resume": first.checkpoints[-1], "curve": curve}
    second = Launch(disk, training, first.folder, console, **options)
    return first, second.train_to(resume_reaches).die("out_of_memory")


@pytest.mark.parametrize("console", [Console, BarlessConsole, ErrorsApart])
@pytest.mark.parametrize("dies_at", [100, 130])
def test_a_resume_that_has_not_saved_yet_joins_its_run(warehouse, disk, console, dies_at):
    killed_and_resumed(disk, console, dies_at, 180)
    assert warehouse.ingest(disk.experiments, disk.slurm / "*").warnings == []
    assert warehouse.sql(RUNS).rows() == [("out", 180, 1, "out_of_memory")]
    assert warehouse.sql("select distinct status, detail from log_files").rows() == [
        ("attached", None)
    ]


def test_bars_in_the_standard_error_give_the_steps_and_the_time(warehouse, disk):
    killed_and_resumed(disk, ErrorsApart, 130, 180)
    warehouse.ingest(disk.slurm / "*")
    assert warehouse.sql(RUNS).rows() == [("slurm-1000", 180, 1, "out_of_memory")]
    assert warehouse.sql("select wall_hours from run_summary").item() > 0


def test_a_job_that_strays_just_after_a_checkpoint_needs_no_log_of_its_resume(warehouse, disk):
    first, _ = killed_and_resumed(disk, Console, 130, 220, DRIFTED)
    warehouse.ingest(disk.experiments, first.console_path)
    assert warehouse.sql(RUNS).rows() == [("out", 200, 0, None)]


def test_an_abandoned_resume_joins_its_run_without_the_first_jobs_output(warehouse, disk):
    training = Training("out", 1, max_steps=200, save_steps=40, eval_steps=60)
    first = Launch(disk, training, disk.folder("out")).train_to(40).die()
    for reaches in (70, 130):
        resume = Launch(disk, training, first.folder, Console, resume=first.checkpoints[-1])
        resume.train_to(reaches).die("time_limit")
    assert warehouse.ingest(disk.experiments, disk.slurm / "*", build=False).warnings == []
    assert stored(warehouse, "runs")["run_name"].to_list() == ["out"]
    launches = stored(warehouse, "launches").sort("launch").select("first_step", "last_step")
    assert launches.rows() == [(50, 70), (50, 130)]


def test_a_run_that_proves_to_be_another_leaves_the_database(warehouse, disk):
    first, _ = killed_and_resumed(disk, Console, 130, 220, DRIFTED)
    disk.remove(first.checkpoints[-1].path)
    [warning] = warehouse.ingest(disk.experiments, first.console_path).warnings
    assert "those of another run up to step 100" in warning
    assert len(warehouse.sql(RUNS)) == 2
    warehouse.ingest(disk.experiments, disk.slurm / "*")
    assert warehouse.sql(RUNS).rows() == [("out", 220, 1, "out_of_memory")]


def test_a_resume_at_another_learning_rate_is_another_jobs(warehouse, disk):
    mine = Training("out", 1, max_steps=300, save_steps=100)
    other = Training("other", 2, max_steps=300, save_steps=100, peak_rate=6e-4)
    Launch(disk, mine, disk.folder("out"), Console).train_to(100).die("time_limit")
    unseen = Launch(disk, other, disk.folder("other")).train_to(100).die()
    Launch(disk, other, unseen.folder, Console, resume=unseen.checkpoints[-1]).train_to(180)
    warehouse.ingest(disk.experiments / "out", disk.slurm / "*")
    assert ("out", 100, 0, "time_limit") in warehouse.sql(RUNS).rows()


def test_a_job_that_lost_all_its_entries_is_not_said_to_have_logged_none(warehouse, disk):
    training = Training("out", 1, max_steps=300, save_steps=100)
    Launch(disk, training, disk.folder("out"), Buffered).train_to(130).die("time_limit")
    [warning] = warehouse.ingest(disk.experiments, disk.slurm / "*").warnings
    assert "It trained to step 130" in warning
    [evidence] = warehouse.check()["evidence"]
    assert evidence.startswith("It reached its time limit after step 130, but its log has no entry")
