"""Writing a W&B run file, record for record as wandb 0.32 does for each step of the Trainer."""

import json
import random
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from benchmarks.tracked_log import arguments, entries, time_of
from benchmarks.wire import integer, nested

_RUN_ID = b"bench001"
_FILE_HEADER = b":W&B\xe1\xbe\x00"
_BLOCK_BYTES, _FRAGMENT_HEADER_BYTES = 32_768, 7
_WHOLE, _FIRST, _MIDDLE, _LAST = 1, 2, 3, 4
# The fields of a record, one for each kind.
_HISTORY, _SUMMARY, _CONFIG, _CONSOLE, _RUN, _EXIT, _HEADER = 2, 3, 5, 13, 17, 18, 21
# The fields of an item. History names an item by a nested key, and the config by a plain one.
_KEY, _NESTED_KEY, _JSON = 1, 2, 16
_IS_FROM_HISTORY = integer(3, 1)
_STREAM = nested(200, nested(1, _RUN_ID))


def write_run(folder: Path, steps: int) -> None:
    name = _RUN_ID.decode()
    path = folder / f"wandb/offline-run-20231114_221320-{name}/run-{name}.wandb"
    path.parent.mkdir(parents=True)
    with path.open("wb") as file:
        file.write(_FILE_HEADER)
        for number, record in enumerate(_records(steps), 1):
            write_fragments(file, integer(1, number) + record)


def _records(steps: int) -> Iterator[bytes]:
    yield nested(_HEADER, nested(1, nested(1, b"0.32.0"))) + _STREAM
    run = nested(1, _RUN_ID) + nested(3, b"huggingface") + nested(17, _timestamp(time_of(0)))
    yield nested(_RUN, run) + _STREAM
    settings = [_item(_KEY, key, value) for key, value in arguments(0, steps).items()]
    yield nested(_CONFIG, _repeated(settings)) + _STREAM
    draw = random.Random(0)
    for step, values in entries(0, steps):
        yield from _records_of_step(step, values, draw)
    yield nested(_EXIT, b"")


def _records_of_step(step: int, values: dict[str, float], draw: random.Random) -> Iterator[bytes]:
    """The runtime and the values for the summary, the history, and the line that was printed."""
    time, runtime = time_of(step), time_of(step) - time_of(0)
    own_runtime = nested(_NESTED_KEY, b"_wandb") + _item(_NESTED_KEY, "runtime", int(runtime))
    yield nested(_SUMMARY, _repeated([own_runtime, _item(_KEY, "_runtime", int(runtime))]))

    row = {f"train/{key}": value for key, value in values.items()}
    row |= {"train/global_step": step, "_timestamp": time, "_runtime": runtime, "_step": step - 1}
    items = [_item(_NESTED_KEY, key, value) for key, value in row.items()]
    # W&B keeps a row in a map of Go's, so the order of the keys changes from record to record.
    draw.shuffle(items)
    yield nested(_SUMMARY, _repeated([item + _IS_FROM_HISTORY for item in items]))
    draw.shuffle(items)
    place = nested(2, integer(1, step - 1)) + integer(3, int(1000 * runtime))
    yield nested(_HISTORY, _repeated(items) + place)

    for line in (str({key: f"{value:.4g}" for key, value in values.items()}), "\n"):
        printed = integer(1, 1) + nested(2, _timestamp(time)) + nested(3, line.encode())
        yield _STREAM + nested(_CONSOLE, printed)


def _item(key_field: int, key: str, value: object) -> bytes:
    return nested(key_field, key.encode()) + nested(_JSON, json.dumps(value).encode())


def _repeated(items: list[bytes]) -> bytes:
    return b"".join(nested(1, item) for item in items)


def _timestamp(time: float) -> bytes:
    return integer(1, int(time)) + integer(2, int(time % 1 * 1e9))


def write_fragments(file: BinaryIO, record: bytes) -> None:
    """No fragment crosses the edge of a block."""
    is_first = True
    while record:
        room = _BLOCK_BYTES - file.tell() % _BLOCK_BYTES
        if room < _FRAGMENT_HEADER_BYTES:
            file.write(bytes(room))
            continue
        size = room - _FRAGMENT_HEADER_BYTES
        data, record = record[:size], record[size:]
        kind_if_last, kind_if_cut = (_WHOLE, _FIRST) if is_first else (_LAST, _MIDDLE)
        kind = kind_if_cut if record else kind_if_last
        file.write(struct.pack("<IHB", zlib.crc32(bytes([kind]) + data), len(data), kind) + data)
        is_first = False
