"""The login in a path that a log gives is not kept, and that path still matches others."""

import pytest
from given_logs import printed
from helpers import stored, train_log, write_file, write_state
from jobs import TRACEBACK
from planted import leaks_by_file
from score_files import evaluate, owners, train
from tracker_writers import mlflow, trackio
from tracker_writers.wandb import ARGUMENTS, STARTED_AT, WandbRun

from benchmarks.event_files import trainer_events
from warehouse.secrets.logins import pseudonym_of, without_logins

ALICE, BOB = pseudonym_of("alice"), pseudonym_of("bob")
PLAN = {"logging_steps": 10, "max_steps": 100, "learning_rate": 1e-4}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/alice/out", f"/home/{ALICE}/out"),
        ("/Users/alice", f"/Users/{ALICE}"),
        (r"C:\Users\alice\out", rf"C:\Users\{ALICE}\out"),
        (r"'c:\\users\\alice\\out'", rf"'c:\\users\\{ALICE}\\out'"),
        (r"C:\Users\two words\out", rf"C:\Users\{pseudonym_of('two words')}\out"),
        ("file:///mnt/home2/alice/a,/home/bob/b", f"file:///mnt/home2/{ALICE}/a,/home/{BOB}/b"),
        ("/home/users/alice/out", f"/home/users/{ALICE}/out"),
        ("no room in /home/alice today", f"no room in /home/{ALICE} today"),
        ("/data/home/checkpoint-40", None),
        ("/data/homework/out", None),
        ("users/a-model", None),
    ],
)
def test_what_counts_as_a_login(text, expected):
    assert without_logins(text) == without_logins(without_logins(text)) == (expected or text)


def track(folder, run_id, log, output_dir, hour=0, **settings):
    run = WandbRun(folder, run_id, name=output_dir, started_at=STARTED_AT + 3600 * hour)
    return run.train(log, output_dir=output_dir, **PLAN | settings)


def tracker_ids(warehouse):
    names = dict(stored(warehouse, "runs").select("run_id", "run_name").rows())
    return {
        key: names[i] for key, i in stored(warehouse, "launches")["tracker_id", "run_id"].rows()
    }


@pytest.mark.parametrize("home", ["/home/LEAKLogin", "/Users/LEAKLogin", r"C:\Users\LEAKLogin"])
def test_no_file_of_the_warehouse_holds_one(warehouse, source, home):
    names = ("output_dir", "run_name", "logging_dir", "_name_or_path", "resume_from_checkpoint")
    settings = ARGUMENTS | {name: f"{home}/{name}" for name in names}
    WandbRun(source, "k1", name=home).train(train_log(40), **settings)
    stores = (mlflow.SqlStore(source / "mlflow.db"), trackio.Project(source / "asr.db"))
    for seed, store in enumerate(stores, 1):
        store.write(mlflow.run_id_of(seed), f"{home}/out", "asr", settings)
        store.append(mlflow.run_id_of(seed), train_log(40, seed=seed))
    events = trainer_events(train_log(40, seed=3), arguments=settings)
    write_file(source / "tb/events.out.tfevents.1.node", events)
    error = f"{TRACEBACK}FileNotFoundError: No such file: {home + '/data.json'!r}\n"
    job = write_file(source / "job.out", printed(train_log(40, seed=4)) + error)
    evaluate(source / "evals/results.json", f"{home}/base,peft={home}/tuned/checkpoint-20")
    warehouse.ingest(source, job, build=False)
    assert stored(warehouse, "runs").height == 5
    hidden = home.replace("LEAKLogin", pseudonym_of("LEAKLogin"))
    output_dirs = stored(warehouse, "params").filter(name="output_dir")["value_text"]
    assert output_dirs.to_list() == [f"{hidden}/output_dir"] * 4
    assert stored(warehouse, "results")["base_model"].to_list() == [f"{hidden}/base"]
    assert leaks_by_file(warehouse.path) == {}


def test_two_peoples_runs_keep_their_own_scores_and_folders(warehouse, source):
    for seed, login in enumerate(("alice", "bob")):
        track(source, login, train_log(40, seed=seed), f"/home/{login}/out")
        evaluate(source / f"evals/{seed}.json", f"/home/{login}/out/checkpoint-20", seed)
    warehouse.ingest(source, build=False)
    runs = tracker_ids(warehouse)
    assert set(owners(warehouse)) == {(runs["alice"], 20, 0), (runs["bob"], 20, 1)}
    folders = stored(warehouse, "launches").sort("tracker_id")["saved_into"]
    assert folders.to_list() == [f"/home/{ALICE}/out", f"/home/{BOB}/out"]


@pytest.mark.parametrize(("login", "runs"), [("alice", 1), ("bob", 2)])
def test_a_resume_is_only_of_the_same_persons_run(warehouse, source, login, runs):
    track(source, "k1", train_log(40), "/home/alice/out")
    track(source, "k2", train_log(80)[4:], f"/home/{login}/out", hour=1)
    warehouse.ingest(source, build=False)
    assert stored(warehouse, "runs").height == runs


@pytest.mark.parametrize("states_come_later", [False, True])
def test_a_login_that_a_sources_path_has_is_matched_and_shown(warehouse, source, states_come_later):
    for hour, login in enumerate(("alice", "bob")):
        track(source / "tracked", login, train_log(40), f"/home/{login}/out", hour)
        evaluate(source / f"evals/{login}.json", f"/home/{login}/out/checkpoint-10", hour)
    if states_come_later:
        warehouse.ingest(source, build=False)
    for login in ("alice", "bob"):
        write_state(source / login / "out/checkpoint-10", train_log(10))
    warehouse.ingest(source, build=False)
    folders = dict(stored(warehouse, "runs")["run_name", "run_dir"].rows())
    own = {login: folders[name] for login, name in tracker_ids(warehouse).items()}
    assert own == {login: str(source / login / "out") for login in ("alice", "bob")}
    output_dirs = stored(warehouse, "params").filter(name="output_dir")["value_text"]
    assert sorted(output_dirs) == ["/home/alice/out", "/home/bob/out"]


def test_a_path_is_spelled_as_a_settings_file_that_comes_later_spells_it(warehouse, source):
    base = "/home/alice/models/base"
    track(source, "k1", train_log(40, seed=1), "out/tracked", _name_or_path=base)
    evaluate(source / "evals/base.json", base)

    def spellings():
        warehouse.ingest(source, build=False)
        settings = stored(warehouse, "params").filter(name="_name_or_path")
        return {*settings["value_text"], *stored(warehouse, "results")["model"]}

    assert spellings() == {f"/home/{ALICE}/models/base"}
    train(source / "saved", _name_or_path=base)
    assert spellings() == {base}


def test_a_person_may_name_a_model_by_its_true_path(warehouse, source, no_models):
    train(source / "bert")
    model = "/home/alice/old-name/checkpoint-20"
    evaluate(source / "evals/1.json", model)
    warehouse.ingest(source, build=False)
    assert warehouse.results(model).scores.height == 1
    warehouse.results("bert", attach=model)
    assert owners(warehouse) == [("bert", 20, 0.5)]
    train(source / "alice/other", seed=1)
    warehouse.ingest(source, build=False)
    assert owners(warehouse) == [("bert", 20, 0.5)]
    warehouse.results(attach=model, remove=True)
    assert owners(warehouse) == [("unmatched", None, 0.5)]


@pytest.mark.slow
def test_answers_give_the_true_paths_of_sources_in_a_home_folder(warehouse, tmp_path):
    home = tmp_path / "home/alice"
    run = train(home / "sft", steps=(20, 40, 60))
    track(home, "k1", train_log(40, seed=1), "dpo", _name_or_path=f"{run}/checkpoint-20")
    warehouse.ingest(home)
    found = warehouse.query("checkpoints", {"advice": "reclaimable"})
    assert found["path"].to_list() == [f"{run}/checkpoint-40"]
