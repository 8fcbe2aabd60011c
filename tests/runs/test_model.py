"""A few of the stories that scripts/check_identity.py checks by the hundred."""

import pytest
from runs.judge import Broken
from runs.launches import Launch
from runs.log_writers import Console, TensorBoard
from runs.tracked_world import TrackedWorld
from runs.world import World

pytestmark = pytest.mark.slow


# Between them, these stories have sweeps, a reused folder, a crash in a shared warm-up, a fork,
# a forgotten run that moves, a finished run that is extended, and resumes into other folders.
@pytest.mark.parametrize("seed", [0, 6, 13, 27, 32, 42, 43, 142, 262, 338, 392])
def test_no_run_holds_anything_of_another_training(tmp_path, seed):
    live(World(tmp_path, seed))


# These have all four trackers, notebooks, cards, CSV files and scores; resumes under old and new
# ids; and reruns from one seed.
@pytest.mark.parametrize("seed", [4, 49, 52, 55, 114])
def test_nor_does_one_that_is_in_a_tracker(tmp_path, seed):
    live(TrackedWorld(tmp_path, seed))


@pytest.mark.parametrize(
    ("world", "seed"),
    [
        pytest.param(World, 75, id="a trial that was kept apart in its warm-up trains on"),
        pytest.param(World, 3038, id="a requeued job that strays just after its warm-up"),
        pytest.param(World, 3058, id="a resume whose losses fit two runs, and whose steps a third"),
        pytest.param(World, 3097, id="a requeued job whose warm-up a later trial repeats"),
        pytest.param(World, 9195, id="a short resume of two forks, amid another run's jobs"),
        pytest.param(TrackedWorld, 46, id="a rerun that resumes, after a twin that was deleted"),
        pytest.param(TrackedWorld, 102, id="the notebook of a resume that was abandoned"),
        pytest.param(TrackedWorld, 116, id="a rerun that resumes, after a twin that paused"),
        pytest.param(TrackedWorld, 135, id="a rerun that resumes under its id, after a crash"),
        pytest.param(TrackedWorld, 247, id="an abandoned resume whose first job is forgotten"),
        pytest.param(TrackedWorld, 311, id="two resumes in the renamed folder of a forgotten run"),
        pytest.param(TrackedWorld, 479, id="a trial and its rerun, whose folder is then renamed"),
        pytest.param(TrackedWorld, 3000, id="a resume after another training began in its folder"),
        pytest.param(TrackedWorld, 3005, id="the score of a run that moves and is deleted"),
        pytest.param(TrackedWorld, 3049, id="an extension of a run last seen in its warm-up"),
        pytest.param(TrackedWorld, 3065, id="a rerun into the renamed folder of its twin"),
        pytest.param(TrackedWorld, 3100, id="a new id that goes back over an old id's resume"),
        pytest.param(TrackedWorld, 3117, id="a new trial beside an old trial's checkpoint"),
        pytest.param(TrackedWorld, 4021, id="a state that arrives with its dead twin's log"),
        pytest.param(TrackedWorld, 4030, id="a resume whose first record was deleted early"),
        pytest.param(TrackedWorld, 4061, id="a folder that is renamed just after its warm-up"),
        pytest.param(TrackedWorld, 4072, id="a resume under an old id in a renamed folder"),
        pytest.param(TrackedWorld, 4104, id="events that name the old folder of their state"),
        pytest.param(TrackedWorld, 4117, id="a launch that fits two forks, which arrive in turn"),
        pytest.param(TrackedWorld, 6092, id="a resume that only the less trusted tracker has"),
        pytest.param(TrackedWorld, 7020, id="a fork that arrives without its parent's folder"),
        pytest.param(TrackedWorld, 7137, id="a rerun that began after a resume elsewhere"),
        pytest.param(TrackedWorld, 9081, id="a requeued resume that fits another job's last step"),
        pytest.param(TrackedWorld, 9387, id="a launch that strays just after its first timed eval"),
        pytest.param(TrackedWorld, 9754, id="a rerun with a pause, after a renaming and a resume"),
        pytest.param(TrackedWorld, 9790, id="a rerun that writes over a forgotten run's states"),
    ],
)
def test_rare_stories(tmp_path, world, seed):
    live(world(tmp_path, seed))


def live(world):
    try:
        world.live()
    except Broken as error:
        pytest.fail("\n".join([*world.story, str(error)]), pytrace=False)


class TestTheJudgeNotices:
    """Each test makes the warehouse wrong by hand, to show that an invariant can fail."""

    @pytest.fixture
    def world(self, tmp_path, no_models):
        world = World(tmp_path, seed=0)
        for _ in range(2):
            training = world.new_training(max_steps=200, save_steps=40, eval_steps=20)
            folder = world.new_folder()
            Launch(world.disk, training, folder, TensorBoard, Console).train_to(100).die()
        world.ingest(world.disk.sources())
        return world

    def test_a_label_on_another_training(self, world):
        world.judge.note_label(world.judge.runs[0], "best")
        world.warehouse.label("f2", set={"best": "yes"})
        with pytest.raises(Broken, match="foreign label"):
            world.judge.check()

    def test_a_lost_label(self, world):
        world.judge.note_label(world.judge.runs[0], "best")
        with pytest.raises(Broken, match="lost label"):
            world.judge.check()

    def test_a_lost_run(self, world):
        world.warehouse.forget("f1")
        with pytest.raises(Broken, match="lost row"):
            world.judge.check()

    def test_a_forgotten_run_that_is_there(self, world):
        world.judge.note_forgotten(world.judge.runs[0])
        with pytest.raises(Broken, match="forgotten run is back"):
            world.judge.check()

    def test_a_row_that_the_training_did_not_log(self, world):
        training = world.trainings[0]
        training.marks = {mark for mark in training.marks if mark[:2] != (90, "loss")}
        with pytest.raises(Broken, match=r"foreign row.*\(90, 'loss'"):
            world.judge.check()
