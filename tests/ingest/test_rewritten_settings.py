"""What happens to a settings file later must not take stored settings from its run."""

import json

import pytest
from helpers import stored, train_log, write_file, write_state

from benchmarks.event_files import START, trainer_events

FIRST = '{"layers": 2, "dropout": NaN}'
KEPT = [("dropout", "nan"), ("layers", "2")]
LATER_CONTENTS = {
    "another training's": '{"layers": 9, "dropout": NaN, "heads": 4}',
    "fewer settings": '{"layers": 2}',
    "no settings": "{}",
    "cut": FIRST[:9],
    "empty": "",
}


def train_with_state(folder, log, _launch):
    write_state(folder, log)


def train_with_checkpoint(folder, log, launch):
    write_state(folder / f"checkpoint-{launch}", log)


def train_with_events(folder, log, launch):
    start = START + 10_000 * launch
    write_file(folder / f"events.out.tfevents.{start:.0f}.host", trainer_events(log, start))


def settings(warehouse, step, source="config.json"):
    params = stored(warehouse, "params").join(stored(warehouse, "runs"), "run_id")
    own = params.filter(global_step=step, source=source)
    return sorted(own.select("name", "value_text").rows())


@pytest.mark.parametrize("train", [train_with_state, train_with_checkpoint, train_with_events])
@pytest.mark.parametrize("later", LATER_CONTENTS)
def test_a_run_keeps_its_settings_before_and_after_the_next_begins(warehouse, source, train, later):
    train(source, train_log(40), 1)
    write_file(source / "config.json", FIRST)
    warehouse.ingest(source, build=False)
    write_file(source / "config.json", LATER_CONTENTS[later])
    warehouse.ingest(source, build=False)
    assert settings(warehouse, 40) == KEPT
    train(source, train_log(20, seed=5), 2)
    assert warehouse.ingest(source, build=False).new_runs == 1
    assert settings(warehouse, 40) == KEPT


def test_the_new_training_gets_the_file_and_a_warning_tells_of_the_wait(warehouse, source):
    write_state(source, train_log(40))
    write_file(source / "config.json", FIRST)
    warehouse.ingest(source, build=False)
    path = write_file(source / "config.json", '{"layers": 9}')
    write_state(source, train_log(40))  # As when the folder is copied again.
    [warning] = warehouse.ingest(source, build=False).warnings
    assert warning.startswith(f"{path}: it has changed since its run was stored")
    write_state(source, train_log(20, seed=5))
    assert warehouse.ingest(source, build=False).warnings == []
    assert (settings(warehouse, 40), settings(warehouse, 20)) == (KEPT, [("layers", "9")])


@pytest.mark.parametrize("train", [train_with_state, train_with_checkpoint])
@pytest.mark.parametrize(("later", "taken"), [('{"layers": 9}', [("layers", "9")]), ("{}", KEPT)])
def test_a_run_that_trains_on_takes_its_new_settings(warehouse, source, train, later, taken):
    train(source, train_log(20), 1)
    write_file(source / "config.json", FIRST)
    warehouse.ingest(source, build=False)
    write_file(source / "config.json", later)
    warehouse.ingest(source, build=False)
    train(source, train_log(40), 2)
    warehouse.ingest(source, build=False)
    assert settings(warehouse, 40) == taken


@pytest.mark.slow
def test_results_that_are_added_after_training_reach_the_database(warehouse, source):
    write_state(source, train_log(40))
    for results in ({"train_loss": 1}, {"train_loss": 1, "eval_f1": 0.5}):
        write_file(source / "all_results.json", json.dumps(results))
        assert warehouse.ingest(source).warnings == []
    found = warehouse.sql("select name, value_number from params order by all").rows()
    assert found == [("eval_f1", 0.5), ("train_loss", 1)]


def test_forget_and_restore_take_a_corrected_file(warehouse, source, no_models):
    write_state(source / "a", train_log(40))
    write_file(source / "a/config.json", FIRST)
    warehouse.ingest(source)
    write_file(source / "a/config.json", '{"layers": 9}')
    warehouse.forget("a")
    warehouse.ingest(source, restore=True)
    assert settings(warehouse, 40) == [("layers", "9")]
