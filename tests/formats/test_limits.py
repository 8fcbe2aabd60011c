"""A state or a settings file past a limit is refused by that limit's name, and costs no other run.

scripts/check_limits.py measures the same refusals at full size.
"""

import gzip
import json
import pickle
import tracemalloc

import pytest
from helpers import ROOT, state_text, train_log, write_file, write_state

from warehouse.formats import state
from warehouse.formats.state import StateReader
from warehouse.parse import document, limits, log_limits, markdown, packing, settings, sizes
from warehouse.parse.limits import Refused
from warehouse.parse.settings import read_settings
from warehouse.sources import archive_limits


def of_log(log):
    return state_text(log).encode()


def read_state(data):
    return StateReader().read(data)


def test_small_files_that_unpack_to_millions_of_values(warehouse, source, rows):
    bombs = {
        "objects": (b'{"log_history": [%b{}]}' % (b"{}," * 2_000_000), "1,600,000 objects"),
        "values": (b'{"log_history": [%b0]}' % (b"0," * 8_000_000), "8,000,000 values"),
        "list": (b'{"log_history": [{"eval_x": [%b0]}]}' % (b"0," * 100_000), "100,000 distinct"),
    }
    for name, (data, _) in bombs.items():
        write_file(source / name / "trainer_state.json.gz", gzip.compress(data, 1))
    write_state(source / "good", train_log(20))
    rejects = warehouse.ingest(source, build=False).rejects
    assert rows("runs", "run_name") == ["good"]
    for (name, (_, limit)), reject in zip(sorted(bombs.items()), rejects, strict=True):
        assert reject[:2] == (str(source / name / "trainer_state.json.gz"), "too_large")
        assert f"the limit of {limit}" in reject.detail


def test_too_many_objects_are_refused_before_they_are_made():
    data = b'{"log_history": [%b{}]}' % (b"{}," * 2_000_000)
    tracemalloc.start()
    with pytest.raises(Refused, match="objects and lists"):
        read_state(data)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(data)


@pytest.mark.slow
def test_a_confusion_matrix_of_200_classes_loads(warehouse, source, rows):
    matrix = [[200 * row + column for column in range(200)] for row in range(200)]
    write_state(source, [{"step": step, "eval_matrix": matrix} for step in (1, 2)])
    warehouse.ingest(source, build=False)
    cells = [(200 * r + c, f"eval_matrix.{r}.{c}") for r in range(200) for c in range(200)]
    assert rows("evals", "value", "log_key") == sorted(2 * cells)


def keys(count, start=0):
    return {f"k{number}": 1 for number in range(start, start + count)}


#: For each limit: where it is checked, its name in a refusal, and an input of a given size.
STATE_LIMITS = [
    (packing, "MAX_ENTRIES", "entries", lambda n: of_log([None] * n)),
    (packing, "MAX_KEYS", "distinct keys", lambda n: of_log([keys(50), keys(n - 50, 50)])),
    (packing, "MAX_KEYS", "distinct keys", lambda n: of_log([dict.fromkeys(keys(n))])),
    (packing, "MAX_KEYS", "values in an entry that is no", lambda n: of_log([[0] * n])),
    (packing, "MAX_KEY_LENGTH", "characters in a key", lambda n: of_log([{"k" * n: 1, "a": 1}])),
    (packing, "MAX_KEY_LENGTH", "characters in a", lambda n: of_log([{"k" * (n - 2): ["text"]}])),
    (packing, "MAX_KEY_SETS", "distinct sets", lambda n: of_log([keys(2, i) for i in range(n)])),
    (packing, "MAX_KEYS_IN_DISTINCT_SETS", "keys in", lambda n: of_log([keys(9), keys(n - 9)])),
    (packing, "MAX_KEY_CHARACTERS", "characters in the keys", lambda n: of_log([{"k": 1}] * n)),
    (packing, "MAX_TEXTS", "texts", lambda n: of_log([{"k": ["text"] * n}])),
    (packing, "MAX_TEXT_CHARACTERS", "characters of", lambda n: of_log([{"k": "t" * (n - 1)}])),
    (state, "MAX_SETTINGS", "values outside", lambda n: state_text([], a=[0] * (n - 3)).encode()),
    (document, "MAX_TABLE_BYTES", "bytes in a", lambda n: b'|{"log_history": []}|'.ljust(n)),
    (markdown, "MAX_MARKDOWN_LINES", "lines", lambda n: b'|{"log_history": []}|' + b"\n" * n),
    (markdown, "MAX_MARKDOWN_LINES", "lines", lambda n: b'```{"log_history": []}' + b"\n" * n),
    (
        sizes,
        "MAX_TEXT_CHARACTERS",
        "bytes in strings that are not ASCII",
        lambda n: b'{"log_history": ["\\"", "\\u8a9e%b"]}'.ljust(1_600_009) % (b"t" * (n - 8)),
    ),
]
SETTINGS_LIMITS = [
    (settings, "MAX_SETTINGS", "settings", lambda n: json.dumps(keys(n)).encode()),
    (settings, "MAX_SETTINGS", "settings", lambda n: pickle.dumps({"a": [0] * (n - 1)})),
    (settings, "MAX_KEY_LENGTH", "characters in a", lambda n: pickle.dumps({"k" * (n - 2): [0]})),
    (
        settings,
        "MAX_SETTINGS_CHARACTERS",
        "characters in names and texts",
        lambda n: pickle.dumps({"optim": [""] * (n - len("optim"))}),
    ),
]


@pytest.mark.parametrize(
    ("read", "module", "limit", "named", "make"),
    [(read_state, *case) for case in STATE_LIMITS]
    + [(read_settings, *case) for case in SETTINGS_LIMITS],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_at_a_limit_is_read_and_the_next_is_not(
    monkeypatch, read, module, limit, named, make
):
    monkeypatch.setattr(module, limit, 100)
    read(make(100))
    with pytest.raises(Refused, match=f"too_large.*the limit of 100 {named}"):
        read(make(101))


def test_a_checkpoint_is_held_to_the_limit_on_its_fields_too():
    reader = StateReader()
    reader.read(of_log(train_log(40)))
    with pytest.raises(Refused, match="10,000,000 characters outside log_history"):
        reader.read(state_text(train_log(20), note="t" * 10_000_000).encode())


def test_a_vocabulary_of_labels_does_not_count_as_settings():
    labels = dict.fromkeys(range(limits.MAX_SETTINGS + 1), "")
    found = read_settings(json.dumps({"id2label": labels, "a": 1}).encode())
    assert found == [("a", "1", 1), ("num_labels", str(len(labels)), len(labels))]


def test_a_stored_log_is_held_to_no_limit():
    entries = [{"k" * 1000: 1, "note": "text"}]
    assert packing.pack_log(entries, is_stored=True).values.tolist() == [1]


@pytest.mark.parametrize("module", [limits, log_limits, archive_limits], ids=lambda m: m.__name__)
def test_the_manual_states_every_limit(module):
    page = (ROOT / "docs/limits.md").read_text()
    stated = {name: n for name, n in vars(module).items() if name.startswith("MAX_")}
    spellings = {
        name: (f"{n:,} ", f"{n / 2**20:g} MB", f"{n / 2**30:g} GB") for name, n in stated.items()
    }
    assert [n for n, ways in spellings.items() if not any(f" {way}" in page for way in ways)] == []
