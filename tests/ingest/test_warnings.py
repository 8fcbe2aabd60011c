"""What an ingest must not pass over in silence."""

import pytest
from given_logs import losses, write_events
from helpers import flip_a_bit, write_state


def test_damage_is_told_once(source, ingest):
    file = write_events(source, losses(200))
    flip_a_bit(file, 0.5)
    [warning] = ingest().warnings
    assert warning.startswith(f"{file}: Damaged records were left out: 1")
    write_events(source, losses(50, seed=1), hour=1)
    assert ingest().warnings == []


@pytest.mark.slow
def test_a_label_that_gives_way_is_told(source, ingest, warehouse, caplog):
    write_events(source, losses(30))
    write_events(source, losses(90, first=70), hour=1)
    ingest()
    warehouse.label("source", set={"note": "first"})
    warehouse.label("source@2", set={"note": "second"})
    write_state(source, losses(80))
    ingest()
    [kept] = warehouse.label().labels["value_text"]
    [dropped] = {"first", "second"} - {kept}
    assert f"It keeps its own note, and not '{dropped}'." in caplog.text
