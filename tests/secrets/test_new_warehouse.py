"""No secret in a training's files is stored or shown, and the runs are none the worse for it."""

import json

import fsspec
import planted
import pytest
from given_logs import llama_factory, table
from helpers import all_rows, stored, train_log, write_file, write_state
from planted import leaks_by_file, leaks_in, leaks_shown

from warehouse import Warehouse, WarehouseError

RUNS = ["crashed", "events", "factory", "forgotten", "history", "results", "state", "swift"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    warehouse = Warehouse(tmp_path_factory.mktemp("planted") / "runs.warehouse")
    planted.put(planted.files())
    warehouse.watch(planted.URL, *planted.CONSOLES, once=True)
    fsspec.filesystem("memory").rm(planted.URL, recursive=True)
    return warehouse


def test_no_file_of_the_warehouse_holds_a_secret(built):
    assert table(built, "runs", "run_name") == RUNS
    assert leaks_by_file(built.path) == {}


@pytest.mark.slow
def test_no_command_shows_a_secret(built, cli, tmp_path):
    assert leaks_shown(built, cli, tmp_path) == set()


@pytest.mark.slow
def test_postgresql_gets_no_secret(built, database):
    built.publish(database.url)
    assert b"https://***@git.invalid/org/model" in (dump := database.dump())
    assert leaks_in(dump) == set()


def test_what_is_no_secret_is_kept(built):
    state = stored(built, "runs").filter(run_name="state").row(0, named=True)
    assert state["best_model_checkpoint"] == "https://***@git.invalid/org/model/checkpoint-30"
    assert json.loads(state["extra"])["stateful_callbacks"] == {
        "EarlyStoppingCallback": {"args": {"early_stopping_threshold": 0.25}},
        "Notify": {"args": {"room": "***", "webhook": "***"}},
    }
    settings = stored(built, "params").filter(run_id=state["run_id"])
    assert set(settings.select("name", "value_text").rows()) >= {
        ("model_name_or_path", "https://***@git.invalid/org/model"),
        ("output_dir", "runs/sk-learn-baseline"),
        ("data", "https://blob.invalid/train.jsonl?***"),
        ("hub_token", "***"),
        ("optim", "sgd"),
    }
    evals = stored(built, "evals").filter(run_id=state["run_id"])
    assert (evals["log_key"].n_unique(), sorted(evals["metric"])) == (2, ["loss", "runtime"])
    assert "exception: OSError: Max retries exceeded with url: /a.jsonl?*** (X)" in set(
        stored(built, "launches")["end_reason"]
    )


def test_files_that_are_read_again_change_nothing(warehouse, sources):
    warehouse.ingest(sources, build=False)
    before = {name: all_rows(warehouse)[name] for name in ("params", "train_metrics", "evals")}
    planted.put(planted.files())
    pad = {path: text + "\n" for path, text in planted.files().items() if ".json" in path[-6:]}
    planted.put(pad)
    result = warehouse.ingest(sources, build=False)
    assert (result.unchanged_runs, result.warnings) == (len(RUNS), [planted.FAILED_JOB])
    assert {name: all_rows(warehouse)[name] for name in before} == before


def test_a_log_that_is_read_on_and_then_whole_stays_one_run(warehouse, tmp_path):
    log = tmp_path / "out/trainer_log.jsonl"
    for last in (40, 60, 60):
        write_file(log, llama_factory(planted.entries("Factory", 0, last)))
        warehouse.ingest(log.parent, build=False)
    assert table(warehouse, "log_files", "status", "is_present") == [("own_run", True)]
    metrics = stored(warehouse, "train_metrics")
    assert (metrics.height, metrics["log_key"].n_unique()) == (6, 1)


def test_a_run_whose_ledger_was_lost_is_known_when_it_grows(warehouse, tmp_path, no_models):
    file = write_file(tmp_path / "out/trainer_state.json", planted.state())
    warehouse.ingest(file)
    for lost in (*warehouse.path.glob("ledger/*"), *warehouse.path.glob("spare/ledger-*")):
        lost.unlink()
    write_file(file, planted.state(last=50))
    warehouse.verify(repair=True)
    warehouse.ingest(file)
    assert table(warehouse, "runs", "run_name", "global_step") == [("out", 50)]


def test_why_a_file_was_refused_holds_no_secret(warehouse, no_models):
    planted.ingest_denied(warehouse)
    details = stored(warehouse, "rejects")["detail"]
    assert details.str.contains("403 for url: /a?***", literal=True).to_list() == [True, True]
    assert leaks_by_file(warehouse.path) == {}


def test_the_base_of_an_adapter_holds_no_secret(warehouse, tmp_path):
    folder = write_state(tmp_path / "out/checkpoint-20", train_log(20)).parent
    write_file(folder / "adapter_model.safetensors", "weights")
    write_file(folder / "adapter_config.json", json.dumps(planted.arguments("Adapter")))
    warehouse.ingest(tmp_path / "out", build=False)
    assert stored(warehouse, "saved_models")["base_model"].str.contains(r"\*{3}").item()
    assert leaks_by_file(warehouse.path) == {}


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["secret=7", "secret=word"])
def test_a_base_in_a_folder_that_looks_like_a_secret_is_kept(warehouse, tmp_path, folder):
    base = tmp_path / "out" / folder
    for step in (20, 40, 60):
        checkpoint = write_state(base / f"checkpoint-{step}", train_log(step)).parent
        write_file(checkpoint / "model.safetensors", "weights")
    adapter = write_state(tmp_path / "out/lora/checkpoint-10", train_log(10, seed=1)).parent
    write_file(adapter / "adapter_model.safetensors", "weights")
    config = {"base_model_name_or_path": str(base / "checkpoint-40")}
    write_file(adapter / "adapter_config.json", json.dumps(config))
    warehouse.ingest(tmp_path / "out")
    named = warehouse.sql("select path from staging.named_checkpoints")
    assert named["path"].to_list() == [str(base / "checkpoint-40")]


def test_a_list_in_a_log_entry_keeps_all_but_its_secrets(warehouse, tmp_path, no_models):
    lists = {
        "argv": ["train.py", "--epochs", 3, "--token", "LEAKOption"],
        "env": [["HF_TOKEN", "LEAKPair"], ["HF_HOME", "cache"]],
        "upload": ["sshpass", "-p", "LEAKCommand"],
    }
    warehouse.ingest(write_state(tmp_path / "a", [{"step": 1, "loss": 1.0, **lists}]))
    kept = set(stored(warehouse, "log_notes")["text"])
    assert kept == {"train.py", "--epochs", "--token", "HF_TOKEN", "HF_HOME", "cache", "***"}
    assert leaks_by_file(warehouse.path) == {}


def test_the_settings_of_a_trial_keep_all_but_their_secrets(warehouse, tmp_path, no_models):
    settings = {
        "db_password": "true-LEAKtrue7",
        "dbpass": "LEAKGlued",
        "env": [["HF_TOKEN", "LEAKPair"], ["HF_HOME", "cache"]],
        "upload": ["curl", "-u", "me:LEAKList"],
        "model_key": "llama-3-8b",
    }
    warehouse.ingest(write_state(tmp_path / "a", train_log(20), trial_params=settings))
    assert set(stored(warehouse, "params").select("name", "value_text").rows()) >= {
        ("env.1", "HF_HOME,cache"),
        ("model_key", "llama-3-8b"),
    }
    assert leaks_by_file(warehouse.path) == {}


def test_folders_that_look_like_secrets_are_still_keys(warehouse, tmp_path):
    folders = [tmp_path / "out" / f"password={word}" for word in ("one", "two")]
    for seed, folder in enumerate(folders):
        write_state(folder, train_log(20, seed=seed))
    warehouse.ingest(tmp_path / "out", build=False)
    assert table(warehouse, "runs", "run_name", "run_dir") == [(f.name, str(f)) for f in folders]


def test_a_label_keeps_all_but_its_secret(warehouse, tmp_path, no_models):
    warehouse.ingest(write_state(tmp_path / "a", train_log(20)))
    labels = {"note": f"from {planted.login('Label')} on Monday", "api_key": "LEAK1", "seed": 1234}
    result = warehouse.label("a", set=labels)
    assert result.labels.select("name", "value_text").rows() == [
        ("api_key", "***"),
        ("note", "from https://***@git.invalid/org/model on Monday"),
        ("seed", "1234"),
    ]
    assert warehouse.label("a", set=labels).changed_runs == ()
    assert leaks_by_file(warehouse.path) == {}


def test_errors_and_warnings_hold_no_secret(warehouse, tmp_path, cli, no_models):
    warehouse.ingest(write_state(tmp_path / "a", train_log(20)))
    with pytest.raises(WarehouseError, match=r"https://\*\*\*@git\.invalid") as caught:
        warehouse.forget(planted.login("Error"))
    note, metric = f"note={planted.signed('Note')}", planted.token("Warning")
    _, out, error = cli("label", "a", "--set", note, "--unset", metric, "-w", warehouse.path)
    assert "The label note holds what looks like a secret" in error
    assert leaks_in(repr(caught.value) + out + error) == set()
