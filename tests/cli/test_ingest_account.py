import pytest
from helpers import SAMPLES, train_log, write_file, write_state


@pytest.mark.slow
def test_ingest_tells_what_it_found_and_a_second_one_changes_nothing(cli, warehouse, tmp_path):
    bad = write_file(tmp_path / "bad" / "trainer_state.json", '{"log_history": [')
    code, out, err = cli("ingest", SAMPLES, bad.parent, "-w", warehouse.path)
    assert code == 0
    assert "5 state files, 1 rejected. Runs: 5 new, 0 grown, 0 unchanged." in out
    assert "1 run failed: zero-learning-rate" in out
    assert f"Next: warehouse query health -w {warehouse.path}" in out
    assert f"{bad}: truncated" in err

    def files():
        return {p: p.stat().st_mtime_ns for p in warehouse.path.rglob("[!.]*") if p.is_file()}

    before = files()
    again = cli("ingest", SAMPLES, bad.parent, "-w", warehouse.path).out
    assert again == out.replace("5 new, 0 grown, 0 unchanged", "0 new, 0 grown, 5 unchanged")
    assert files() == before


@pytest.mark.slow
def test_highlights_follow_the_stored_runs(warehouse, tmp_path):
    def failures(*sources, **options):
        highlights = warehouse.ingest(*sources, **options).highlights
        return [sentence for sentence, _ in highlights if "failed" in sentence]

    sound = write_state(tmp_path / "sound", train_log(200))
    assert failures(sound) == []
    assert failures(SAMPLES, build=False) == []
    assert failures(sound) == ["1 run failed: zero-learning-rate (zero_learning_rate)"]
    warehouse.forget("zero-learning-rate")
    assert failures(sound) == []


def test_what_makes_an_ingest_fail(cli, warehouse, tmp_path):
    good = write_state(tmp_path / "good", train_log(20))
    bad = write_file(tmp_path / "bad" / "trainer_state.json", "")

    def code(*arguments):
        return cli("ingest", *arguments, "--no-build", "-w", warehouse.path).code

    assert [code(bad), code(good, bad), code(good, bad, "--strict")] == [1, 0, 1]
    assert [code(good, tmp_path / "gone"), code(), code(good, "--jobs", "0")] == [1, 2, 2]
