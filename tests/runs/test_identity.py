"""Which records are one run. One contradiction outweighs any likeness, and doubt keeps apart."""

import tarfile
from dataclasses import replace
from itertools import permutations, product

import pytest
from helpers import ROOT
from runs import in_memory, wrong_joins
from runs.launches import STATE, Checkpoint, Disk, Launch
from runs.log_writers import BarlessConsole, Console, LlamaFactory, Swift, TensorBoard
from runs.stored_runs import rows_of, stored_runs
from runs.trainings import Training

from warehouse import Warehouse

pytestmark = pytest.mark.usefixtures("no_models")

#: Ways for the output folders and the Slurm files to arrive. Each list is one ingest.
ORDERS = {
    "at once": lambda folders, logs: [folders + logs],
    "folders first": lambda folders, logs: [folders, logs],
    "logs first": lambda folders, logs: [logs, folders],
    "log by log": lambda folders, logs: [folders, *([log] for log in logs)],
    "last log first": lambda folders, logs: [*([log] for log in reversed(logs)), folders],
}
in_every_order = pytest.mark.parametrize("order", ORDERS)


@pytest.fixture
def disk(tmp_path):
    return Disk(tmp_path.resolve() / "files")


@pytest.fixture
def ingest(warehouse, disk):
    """Ingests all that the disk holds, and gives the warnings."""

    def run(order="at once"):
        logs, warnings = sorted(disk.slurm.glob("*.out")), []
        for sources in filter(None, ORDERS[order]([disk.experiments], logs)):
            warnings += warehouse.ingest(sources, build=False).warnings
        return warnings

    return run


def curve_of(run):
    """The loss at each step, to the four decimals that the Trainer logs."""
    rows = run.tables["train_logs"]
    curve = {round(100 * row["epoch"]): round(row["loss"], 4) for row in rows}
    assert len(curve) == len(rows), f"{run} holds a step twice."
    assert all(row["step"] in (None, round(100 * row["epoch"])) for row in rows)
    return curve


def curves(warehouse):
    return {run.name: curve_of(run) for run in stored_runs(warehouse)}


def run_named(warehouse, name):
    [run] = [run for run in stored_runs(warehouse) if run.name == name]
    return run


def run_with(warehouse, curve):
    [run] = [run for run in stored_runs(warehouse) if curve_of(run) == curve]
    return run


def launches_of(run):
    rows = run.tables["launches"]
    return sorted(((r["first_step"], r["last_step"], r["end_reason"]) for r in rows), key=str)


def is_told(warnings, name):
    return any(name in warning for warning in warnings)


@pytest.mark.slow
class TestAResumeJoinsOnlyItsOwnTraining:
    @in_every_order
    def test_two_preempted_jobs_each_get_their_own_resume(self, warehouse, disk, ingest, order):
        a, b = wrong_joins.two_jobs_are_preempted_and_resumed(disk)
        ingest(order)
        found = stored_runs(warehouse)
        assert sorted(map(curve_of, found), key=len) == [b.losses(130), a.losses(200)]
        assert launches_of(run_with(warehouse, a.losses(200))) == [
            (10, 100, "preempted"),
            (110, 200, None),
        ]
        assert launches_of(run_with(warehouse, b.losses(130))) == [
            (10, 50, "preempted"),
            (60, 130, None),
        ]

    # JSON lines hold no settings, so only steps that both launches did can tell them apart.
    @pytest.mark.parametrize(
        ("log", "old_stops_at"),
        [*product([TensorBoard, Console], [60, 90]), (LlamaFactory, 90), (Swift, 90)],
    )
    @pytest.mark.parametrize("arrival", ["at once", "before the resume", "own checkpoint last"])
    def test_a_resume_from_another_folder_does_not_join_the_old_launch_of_this_one(
        self, warehouse, disk, ingest, log, old_stops_at, arrival
    ):
        """The old launch saved nothing, and the resume has not saved yet."""
        old, moved = Training("old", 1), Training("moved", 2, save_steps=60)
        here = disk.folder("here")
        Launch(disk, old, here, log).train_to(old_stops_at).die()
        first = Launch(disk, moved, disk.folder("there"), log).train_to(60).die()
        here.path.mkdir(exist_ok=True)
        if arrival == "before the resume":
            ingest()
        resume = Launch(disk, moved, here, log, resume=first.checkpoints[-1]).train_to(100).die()
        if arrival == "own checkpoint last":
            named = resume.console_path if log is Console else here.path
            warehouse.ingest(named, build=False)
        warnings = ingest()
        found = list(curves(warehouse).values())
        assert old.losses(old_stops_at) in found
        found.remove(old.losses(old_stops_at))
        # The resume may join the checkpoint that it began from, or stay apart from it.
        apart = [moved.losses(100, first=70), moved.losses(60)]
        assert sorted(found, key=len) in ([moved.losses(100)], apart), warnings

    @pytest.mark.parametrize("log", [TensorBoard, LlamaFactory, Swift, Console])
    @pytest.mark.parametrize("is_seen_before", [False, True])
    def test_nor_does_it_once_it_has_saved_a_state_here(
        self, warehouse, disk, ingest, log, is_seen_before
    ):
        old, moved = Training("old", 1), Training("moved", 2, save_steps=60)
        here = disk.folder("here")
        Launch(disk, old, here, log).train_to(60).die()
        first = Launch(disk, moved, disk.folder("there")).train_to(60).die()
        if is_seen_before:
            ingest()
        Launch(disk, moved, here, log, resume=first.checkpoints[-1]).train_to(140).die()
        ingest()
        assert len(stored_runs(warehouse)) == 3
        assert launches_of(run_with(warehouse, old.losses(60))) == [(10, 60, None)]
        assert launches_of(run_with(warehouse, moved.losses(60))) == []
        assert launches_of(run_with(warehouse, moved.losses(140))) == [(70, 140, None)]

    @pytest.mark.parametrize("log", [TensorBoard, LlamaFactory, Swift, Console])
    @pytest.mark.parametrize("repeats_its_losses", [True, False])
    @pytest.mark.parametrize("is_seen_before", [False, True])
    def test_a_resume_in_its_own_folder_is_one_run(
        self, warehouse, disk, ingest, log, repeats_its_losses, is_seen_before
    ):
        training, curve = Training("a", 1, save_steps=60), None if repeats_its_losses else 2
        first = Launch(disk, training, disk.folder("a"), log).train_to(90).die()
        if is_seen_before:
            ingest()
        checkpoint = first.checkpoints[-1]
        Launch(disk, training, first.folder, log, resume=checkpoint, curve=curve).train_to(140)
        ingest()
        later = replace(training, number=curve or training.number).losses(140, first=70)
        assert curves(warehouse) == {"a": training.losses(60) | later}
        assert launches_of(run_named(warehouse, "a")) == [(10, 90, None), (70, 140, None)]


#: How a new training shows that it is not the old one: its logs, whether it writes sidecars, and
#: its `max_steps`. The old one planned 200 steps, and stopped while its learning rate still rose.
DIFFERENCES = {
    "sidecar settings": ((), True, 200),
    "TensorBoard's arguments and date": ((TensorBoard,), False, 200),
    "max_steps": ((), False, 300),
}


@pytest.mark.parametrize("difference", DIFFERENCES)
@pytest.mark.parametrize("new_folder", ["old", "new"], ids=["same folder", "another folder"])
class TestANewTrainingWithTheWarmupOfADeletedOne:
    @pytest.fixture
    def old(self, disk, ingest, difference):
        logs, has_sidecars, _ = DIFFERENCES[difference]
        old = Training("old", 1, shared_warmup=9, save_steps=30)
        Launch(disk, old, disk.folder("old"), *logs, has_sidecars=has_sidecars).train_to(30).die()
        ingest()
        return old

    @pytest.fixture
    def replace_it(self, disk, ingest, old, difference, new_folder):
        logs, has_sidecars, max_steps = DIFFERENCES[difference]

        def run(*, is_missed_first=False):
            disk.remove(disk.experiments / "old")
            if is_missed_first:
                other = Training("other", 3, save_steps=20)
                Launch(disk, other, disk.folder("other")).train_to(20).die()
                ingest()
            disk.now += 86_400
            new = Training("new", 2, max_steps, shared_warmup=9, save_steps=100)
            folder = disk.folder(new_folder)
            Launch(disk, new, folder, *logs, has_sidecars=has_sidecars).train_to(100).die()
            ingest()
            return new

        return run

    @pytest.mark.parametrize("is_missed_first", [False, True])
    def test_takes_neither_its_name_nor_its_labels_and_its_settings_stay(
        self, warehouse, old, replace_it, difference, new_folder, is_missed_first
    ):
        warehouse.label("old", set={"exclude": True})
        before = run_named(warehouse, "old")
        new = replace_it(is_missed_first=is_missed_first)
        name = "old@2" if new_folder == "old" else "new"
        found = curves(warehouse)
        found.pop("other", None)
        assert found == {"old": old.losses(30), name: new.losses(100)}
        after, later = run_named(warehouse, "old"), run_named(warehouse, name)
        assert after.row == before.row
        assert (after.labels, later.labels) == ({"exclude": "true"}, {})
        expected = [set(), set()] if difference == "max_steps" else [{0.001}, {0.002}]
        assert [after.weight_decays, later.weight_decays] == expected

    def test_is_not_forgotten_with_it(self, warehouse, old, replace_it):
        warehouse.label("old", set={"exclude": True})
        old_id = run_named(warehouse, "old").row["run_id"]
        warehouse.forget("old")
        new = replace_it()
        assert list(curves(warehouse).values()) == [new.losses(100)]
        [run] = stored_runs(warehouse)
        assert run.labels == {}
        assert run.row["run_id"] != old_id


@pytest.mark.parametrize("difference", DIFFERENCES)
def test_an_old_trial_that_turns_up_after_its_sibling_was_deleted_is_a_run_of_its_own(
    warehouse, disk, ingest, difference
):
    logs, has_sidecars, max_steps = DIFFERENCES[difference]
    short = Training("short", 1, shared_warmup=9, save_steps=30)
    long = Training("long", 2, max_steps, shared_warmup=9, save_steps=30)
    Launch(disk, short, disk.folder("short"), *logs, has_sidecars=has_sidecars).train_to(30).die()
    launch = Launch(disk, long, disk.folder("long"), *logs, has_sidecars=has_sidecars).train_to(90)
    warehouse.ingest(launch.folder.path, build=False)
    warehouse.label("long", set={"note": "best"})
    disk.remove(launch.folder.path)
    ingest()
    assert curves(warehouse) == {"long": long.losses(90), "short": short.losses(30)}
    assert [run.labels for run in stored_runs(warehouse)] == [{"note": "best"}, {}]


@pytest.mark.slow
@pytest.mark.parametrize("logs", [(), (TensorBoard, LlamaFactory, Console)], ids=["states", "logs"])
@pytest.mark.parametrize("place", ["in place", "moved"])
class TestAResumeThatExtendsMaxStepsIsOneRun:
    @pytest.fixture
    def check(self, warehouse, disk, ingest, logs, place):
        def run(first, checkpoint, **options):
            ingest()
            warehouse.label("a", set={"note": "extended"})
            run_id, training = run_named(warehouse, "a").row["run_id"], first.training
            if place == "moved":
                disk.move(first.folder, "archive/b")
            disk.now += 86_400
            training.max_steps = 200
            Launch(
                disk, training, first.folder, *logs, resume=checkpoint, has_sidecars=True, **options
            ).train_to(200)
            ingest()
            assert curves(warehouse) == {"a": training.losses(200)}
            run = run_named(warehouse, "a")
            assert (run.row["run_id"], run.labels) == (run_id, {"note": "extended"})
            assert (run.row["run_dir"], run.row["max_steps"]) == (str(first.folder.path), 200)
            rows = run.tables["params"]
            assert {row["value_number"] for row in rows if row["name"] == "max_steps"} == {200}

        return run

    @pytest.fixture
    def start(self, disk, logs):
        """With states alone there are no evals either, so only the losses tell."""
        training = Training("a", 1, max_steps=100, save_steps=20, eval_steps=50 if logs else 0)
        folder = disk.folder("a")
        return lambda **options: Launch(disk, training, folder, *logs, has_sidecars=True, **options)

    @pytest.mark.parametrize("keeps", [None, 1])
    def test_after_it_was_killed(self, start, check, keeps):
        first = start(keeps=keeps).train_to(70).die("time_limit")
        check(first, first.checkpoints[-1], keeps=keeps)

    @pytest.mark.parametrize("keeps", [None, 1])
    def test_after_it_finished(self, start, check, keeps):
        first = start(keeps=keeps).train_to(100)
        check(first, first.checkpoints[-1], keeps=keeps)

    def test_from_its_final_state(self, disk, start, check):
        first = start(leaves=["state"]).train_to(100)
        [record] = disk.files[first.folder.path / STATE]
        check(first, Checkpoint(first.folder, tuple(first.history), record), leaves=["state"])


def test_a_final_state_that_an_extension_writes_over_keeps_its_summary(warehouse, disk, ingest):
    """The resume goes on from the checkpoint, which lacks the summary. So it is a fork."""
    training = Training("a", 1, max_steps=100, save_steps=20)
    first = Launch(disk, training, disk.folder("a"), leaves=["state"]).train_to(100)
    ingest()
    training.max_steps = 200
    Launch(disk, training, first.folder, resume=first.checkpoints[-1], leaves=["state"]).train_to(
        200
    )
    ingest()
    ends = [{row["step"] for row in run.tables["summaries"]} for run in stored_runs(warehouse)]
    assert ends == [{100}, {200}]


@pytest.mark.slow
class TestACrashBeforeASavedStep:
    @in_every_order
    def test_is_not_pinned_on_the_run_that_saved_it(self, warehouse, disk, ingest, order):
        saved, crash = wrong_joins.a_job_crashes_in_the_warmup_of_another(disk)
        ingest(order)
        assert len(stored_runs(warehouse)) == 2
        assert launches_of(run_with(warehouse, saved.losses(100))) == []
        crashed = run_with(warehouse, crash.training.losses(30))
        assert launches_of(crashed) == [(10, 30, "out_of_memory")]

    @in_every_order
    def test_nor_on_a_run_whose_own_output_saw_those_steps(self, warehouse, disk, ingest, order):
        saved = Training("saved", 1, shared_warmup=9, save_steps=100)
        crashed = Training("crashed", 2, shared_warmup=9)
        Launch(disk, crashed, disk.folder("crashed"), Console).train_to(30).die("out_of_memory")
        Launch(disk, saved, disk.folder("saved"), Console).train_to(120).die("time_limit")
        ingest(order)
        found = sorted(launches_of(run) for run in stored_runs(warehouse))
        assert found == [[(10, 30, "out_of_memory")], [(10, 120, "time_limit")]]

    @in_every_order
    def test_nor_on_a_run_that_was_resumed_from_a_later_step(self, warehouse, disk, ingest, order):
        saved = Training("saved", 1, shared_warmup=9, save_steps=60)
        crashed = Training("crashed", 2, shared_warmup=9)
        Launch(disk, crashed, disk.folder("crashed"), Console).train_to(30).die("out_of_memory")
        first = Launch(disk, saved, disk.folder("saved")).train_to(60).die()
        Launch(disk, saved, first.folder, Console, resume=first.checkpoints[-1]).train_to(120)
        ingest(order)
        assert launches_of(run_with(warehouse, saved.losses(120))) == [(70, 120, None)]

    @in_every_order
    @pytest.mark.parametrize("dies_at", [20, 30])
    def test_is_its_own_if_a_later_launch_resumed_from_there(
        self, warehouse, disk, ingest, order, dies_at
    ):
        training = Training("a", 1, save_steps=20)
        first = Launch(disk, training, disk.folder("a"), Console, keeps=1)
        first.train_to(dies_at).die("out_of_memory")
        checkpoint = first.checkpoints[-1]
        Launch(disk, training, first.folder, Console, resume=checkpoint, keeps=1).train_to(100)
        ingest(order)
        [run] = stored_runs(warehouse)
        assert curve_of(run) == training.losses(100)
        assert launches_of(run) == [(10, dies_at, "out_of_memory"), (30, 100, None)]

    @in_every_order
    def test_is_its_own_if_only_its_buffered_entries_were_lost(
        self, warehouse, disk, ingest, order
    ):
        class Buffered(Console):
            def line(self, entry, seconds):
                line = super().line(entry, seconds)
                is_lost = entry["step"] > 60
                return line.replace(f"{self.printed(entry)}\n", "") if is_lost else line

        training = Training("a", 1, save_steps=100)
        Launch(disk, training, disk.folder("a"), Buffered).train_to(130).die("time_limit")
        ingest(order)
        [run] = stored_runs(warehouse)
        assert (curve_of(run), launches_of(run)) == (training.losses(100), [(10, 60, "time_limit")])

    @in_every_order
    @pytest.mark.parametrize("console", [Console, BarlessConsole])
    def test_but_a_crash_after_the_last_save_is_its_own(
        self, warehouse, disk, ingest, order, console
    ):
        training = Training("a", 1, save_steps=100)
        Launch(disk, training, disk.folder("a"), console).train_to(130).die("out_of_memory")
        ingest(order)
        [run] = stored_runs(warehouse)
        assert curve_of(run) == training.losses(130)
        assert launches_of(run) == [(10, 130, "out_of_memory")]


class TestStepsThatAResumeDidAgain:
    """They may differ between a run's own launches. That excuses no other job."""

    @in_every_order
    @pytest.mark.parametrize("logs", [(), (Swift,), (Console,)], ids=["none", "swift", "console"])
    def test_a_trial_that_shares_the_warmup_stays_apart(self, warehouse, disk, ingest, order, logs):
        mine, other = (Training(f"t{n}", n, shared_warmup=9, save_steps=40) for n in (1, 2))
        first = Launch(disk, mine, disk.folder("t1"), *logs).train_to(50).die()
        checkpoint = first.checkpoints[-1]
        Launch(
            disk, mine, first.folder, *dict.fromkeys((*logs, Console)), resume=checkpoint
        ).train_to(80)
        trial = Launch(disk, replace(other, save_steps=0), disk.folder("t2"), Console)
        trial.train_to(50).die("out_of_memory")
        ingest(order)
        endings = [ending for *_, ending in launches_of(run_with(warehouse, mine.losses(80)))]
        assert "out_of_memory" not in endings
        assert launches_of(run_with(warehouse, other.losses(50))) == [(10, 50, "out_of_memory")]

    @in_every_order
    def test_they_give_output_with_no_bar_its_steps(self, warehouse, disk, ingest, order):
        training = Training("a", 1, save_steps=40)
        first = Launch(disk, training, disk.folder("a"), BarlessConsole).train_to(70).die()
        resume = first.checkpoints[-1]
        Launch(disk, training, first.folder, BarlessConsole, resume=resume).train_to(60)
        ingest(order)
        [run] = stored_runs(warehouse)
        assert launches_of(run) == [(10, 70, None), (50, 60, None)]

    @in_every_order
    def test_another_log_of_the_run_proves_its_own_launch(self, warehouse, disk, ingest, order):
        training = Training("a", 1, shared_warmup=9, save_steps=40)
        first = Launch(disk, training, disk.folder("a"), Swift, Console)
        checkpoint = first.train_to(50).die("time_limit").checkpoints[-1]
        Launch(disk, training, first.folder, Swift, Console, resume=checkpoint, curve=7).train_to(
            80
        )
        ingest(order)
        [run] = stored_runs(warehouse)
        assert launches_of(run).count((10, 50, "time_limit")) == 1


def test_a_run_of_logs_moves_with_the_state_that_shares_its_file(warehouse, disk, ingest):
    old, new = Training("old", 1), Training("new", 2, save_steps=40)
    folder = Launch(disk, old, disk.folder("a"), LlamaFactory).train_to(70).die().folder
    Launch(disk, new, folder, LlamaFactory).train_to(90).die()
    ingest()
    before = {run.name: run.row["run_id"] for run in stored_runs(warehouse)}
    disk.move(folder, "b")
    ingest()
    assert {run.name: run.row["run_id"] for run in stored_runs(warehouse)} == before
    assert [run.row["run_dir"] for run in stored_runs(warehouse)] == [str(folder.path)] * 2


def test_an_empty_log_is_a_warning_only_if_it_was_named(warehouse, disk, ingest):
    Launch(disk, Training("a", 1), disk.folder("a"), TensorBoard).train_to(20)
    Launch(disk, Training("b", 2), disk.folder("b"), TensorBoard)
    assert ingest() == []
    [empty] = (disk.experiments / "b").rglob("events.*")
    assert is_told(warehouse.ingest(disk.experiments, empty, build=False).warnings, empty.name)


def test_results_beside_a_state_wait_for_that_state(warehouse, disk):
    old = Training("old", 1, max_steps=80)
    folder = Launch(disk, old, disk.folder("a"), leaves=["state", "results"]).train_to(80).folder
    new = Launch(disk, Training("new", 2, save_steps=40), folder).train_to(40)
    warehouse.ingest(new.checkpoints[-1].path, folder.path / "all_results.json", build=False)
    warehouse.ingest(folder.path, build=False)
    with_results = [run for run in stored_runs(warehouse) if run.tables["params"]]
    assert [curve_of(run) for run in with_results] == [old.losses(80)]


class TestInDoubtRecordsStayApartAndIngestSaysSo:
    @pytest.mark.parametrize("order", ["at once", "folders first", "logs first"])
    def test_output_that_fits_two_trials_of_a_sweep(self, warehouse, disk, ingest, order):
        trials = [Training(f"t{n}", n, shared_warmup=9, save_steps=40) for n in (1, 2)]
        first = Launch(disk, trials[0], disk.folder("t1"), Console).train_to(70).die("time_limit")
        Launch(disk, trials[1], disk.folder("t2")).train_to(40).die()
        warnings = ingest(order)
        for trial in trials:
            run = run_named(warehouse, trial.name)
            assert (curve_of(run), launches_of(run)) == (trial.losses(40), [])
        assert is_told(warnings, first.console_path.name)

    @pytest.mark.parametrize("order", ["at once", "folders first", "logs first"])
    def test_a_resume_that_could_follow_either_of_two_checkpoints(
        self, warehouse, disk, ingest, order
    ):
        a, b = Training("a", 1, save_steps=60), Training("b", 2, save_steps=60)
        first = Launch(disk, a, disk.folder("a")).train_to(60).die()
        Launch(disk, b, disk.folder("b")).train_to(60).die()
        resume = Launch(disk, a, first.folder, Console, resume=first.checkpoints[-1]).train_to(100)
        warnings = ingest(order)
        found = curves(warehouse)
        assert (found["a"], found["b"]) == (a.losses(60), b.losses(60))
        assert is_told(warnings, resume.console_path.name)

    def test_a_crash_that_fits_a_run_which_saved_a_later_step(self, disk, ingest):
        _, crash = wrong_joins.a_job_crashes_in_the_warmup_of_another(disk)
        assert is_told(ingest(), crash.console_path.name)

    def test_until_a_state_settles_it(self, warehouse, disk, ingest):
        trials = [Training(f"t{n}", n, shared_warmup=9, save_steps=40) for n in (1, 2)]
        first = Launch(disk, trials[0], disk.folder("t1"), Console).train_to(70)
        Launch(disk, trials[1], disk.folder("t2")).train_to(40).die()
        assert is_told(ingest(), first.console_path.name)
        first.train_to(90)
        assert ingest() == []
        assert curves(warehouse) == {"t1": trials[0].losses(90), "t2": trials[1].losses(40)}


@pytest.mark.slow
@pytest.mark.parametrize("order", list(permutations(range(3))), ids=str)
def test_a_label_on_a_job_that_shares_a_warmup_follows_that_job(warehouse, disk, order):
    """The output is labelled while it shows only the warm-up, which a sibling's state has too."""
    mine, other = (Training(f"t{n}", n, shared_warmup=9, save_steps=80) for n in (1, 2))
    job = Launch(disk, mine, disk.folder("t1"), Console).train_to(30)
    warehouse.ingest(job.console_path, build=False)
    warehouse.label("*", set={"note": "mine"})
    Launch(disk, other, disk.folder("t2")).train_to(80).die()
    job.train_to(100)
    sources = [job.console_path, job.folder.path, disk.experiments / "t2"]
    for place in order:
        warehouse.ingest(sources[place], build=False)
    assert len(stored_runs(warehouse)) == 2
    assert run_with(warehouse, mine.losses(100)).labels == {"note": "mine"}
    assert run_with(warehouse, other.losses(80)).labels == {}


@pytest.mark.slow
class TestWrongJoinsThatRelease02Stored:
    """scripts/make_wrong_joins_fixture.py tells how the warehouse came about."""

    @pytest.fixture
    def warehouse(self, tmp_path):
        with tarfile.open(ROOT / "tests/data/format-2-wrong-joins.tar.xz") as packed:
            packed.extractall(tmp_path / "frozen", filter="data")
        return Warehouse(tmp_path / "frozen/runs.warehouse")

    @pytest.fixture
    def ingest(self, warehouse):
        """Ingests the files, unchanged since release 0.2 last read them."""
        sources = in_memory.serve(warehouse.path.with_name("files"))
        yield lambda: warehouse.ingest(sources, build=False)
        in_memory.withdraw()

    def test_the_spliced_resume_goes_to_its_own_job(self, warehouse, disk, ingest):
        a, b = wrong_joins.two_jobs_are_preempted_and_resumed(disk)
        assert curves(warehouse)["b"][200] == a.losses(200)[200]
        ingest()
        for training, last in ((a, 200), (b, 130)):
            run = run_named(warehouse, training.name)
            assert curve_of(run) == training.losses(last)
            assert run.labels == {"training": training.name}

    def test_the_pinned_crash_becomes_a_run_of_its_own(self, warehouse, disk, ingest):
        saved, crash = wrong_joins.a_job_crashes_in_the_warmup_of_another(disk)
        assert launches_of(run_named(warehouse, "saved")) == [(10, 30, "out_of_memory")]
        ingest()
        run = run_named(warehouse, "saved")
        assert (curve_of(run), launches_of(run)) == (saved.losses(100), [])
        assert run.labels == {"training": "saved"}
        crashed = run_with(warehouse, crash.training.losses(30))
        assert (launches_of(crashed), crashed.labels) == ([(10, 30, "out_of_memory")], {})

    def test_the_reused_folder_holds_two_runs(self, warehouse, disk, ingest):
        old, new = wrong_joins.a_folder_is_reused(disk, before_it_is_deleted=lambda: None)
        assert run_with(warehouse, new.losses(200)).labels == {"training": "old"}
        ingest()
        first, second = run_with(warehouse, old.losses(40)), run_with(warehouse, new.losses(200))
        assert first.labels == {"training": "old"}
        assert second.labels == {}
        assert (first.weight_decays, second.weight_decays) == ({0.005}, {0.006})

    def test_no_label_is_lost_and_a_second_ingest_changes_nothing(self, warehouse, ingest):
        labels = sorted(row["value_text"] for row in rows_of(warehouse, "labels"))
        ingest()
        mended = stored_runs(warehouse)
        assert len(mended) == 6
        assert sorted(row["value_text"] for row in rows_of(warehouse, "labels")) == labels
        result = ingest()
        assert (result.new_runs, result.grown_runs, result.moved_runs) == (0, 0, 0)
        assert stored_runs(warehouse) == mended
