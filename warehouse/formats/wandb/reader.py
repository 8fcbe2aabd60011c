"""Reading a .wandb file: its run, its settings, its history and how it ended."""

import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from io import BufferedIOBase
from typing import IO, Any, NamedTuple, cast

from google.protobuf.message import DecodeError

from warehouse.formats.wandb import HEADER
from warehouse.formats.wandb.flat_rows import Columns, flat_columns
from warehouse.formats.wandb.history import History
from warehouse.formats.wandb.items import fields_in, numbers_in, text_of
from warehouse.formats.wandb.kinds import CONFIG, EXIT, HISTORY, MALFORMED, RUN, SUMMARY, kinds_of
from warehouse.formats.wandb.records import Records
from warehouse.formats.wandb.schema import Exit, Items, Run
from warehouse.formats.wandb.spans import Spans
from warehouse.lazy_numpy import Integers
from warehouse.parse.launch import DAMAGE
from warehouse.parse.limits import MAX_SIDECAR_BYTES, Refused, check_limit
from warehouse.parse.log_limits import MAX_WANDB_UPDATES
from warehouse.parse.parsed_log import LogBuilder
from warehouse.parse.tracked import TrackedRun, note_run, note_settings

#: From transformers 4.40, the Trainer puts each of these in the summary, and then logs a row with
#: the rest of the same entry.
_CLOSING_KEY = re.compile(rb"train_(runtime|loss|samples_per_second|steps_per_second)|total_flos")
#: An update of the summary that is longer holds more than one number.
_ONE_NUMBER_BYTES = 80
_INTERRUPTED = 255
_STRETCHES_AHEAD = 2


def read(stream: IO[bytes], builder: LogBuilder) -> None:
    if not builder.bookmark.offset:
        head = stream.read(len(HEADER))
        if not HEADER.startswith(head.rstrip(b"\0")):
            raise Refused("unsupported", "It does not begin as a W&B run file does.")
        if head != HEADER:
            return
    records = Records(cast(BufferedIOBase, stream), builder.bookmark.offset or len(HEADER))
    reader = _Reader(builder)
    for stretch in _stretches(records):
        reader.take(stretch)
        # Damage is met again by each later reading, in case the file has been mended.
        if not (stretch.damaged or reader.history.undecoded or reader.closing):
            builder.set_bookmark(stretch.offset)
    if damaged := records.damaged + reader.history.undecoded:
        builder.note(DAMAGE, f"Damaged records were left out: at least {damaged:,}.")


class _Stretch(NamedTuple):
    """Some records, with the indexes of those that are rows of history."""

    kinds: Integers
    contents: Spans
    rows: Integers
    flat: Columns
    #: Where the last of them ends, and how much damage came before.
    offset: int
    damaged: int

    @classmethod
    def of(cls, records: Spans, offset: int, damaged: int) -> "_Stretch":
        kinds, contents = kinds_of(records)
        rows = ((kinds == HISTORY) & (contents.sizes > 0)).nonzero()[0]
        return cls(kinds, contents, rows, flat_columns(contents[rows]), offset, damaged)


def _stretches(records: Records) -> Iterator[_Stretch]:
    """The next few are made in threads meanwhile, since numpy and polars release Python's lock."""
    started: deque[Future[_Stretch]] = deque()
    with ThreadPoolExecutor(_STRETCHES_AHEAD) as threads:
        for some in records:
            started.append(threads.submit(_Stretch.of, some, records.offset, records.damaged))
            if len(started) > _STRETCHES_AHEAD:
                yield started.popleft().result()
        yield from (each.result() for each in started)


class _Reader:
    def __init__(self, builder: LogBuilder) -> None:
        self._builder, self.history = builder, History(builder)
        #: The closing numbers that wait for their row.
        self.closing: dict[str, float] = {}
        self._config_bytes = self._updates = 0

    def take(self, stretch: _Stretch) -> None:
        kinds, contents, rows, flat, *_ = stretch
        self.history.undecoded += int((kinds == MALFORMED).sum())
        updates = ((kinds == CONFIG) | (kinds == RUN) | (kinds == EXIT)).nonzero()[0]
        summaries = _closing_updates(kinds, contents)
        self._updates += len(updates) + len(summaries)
        check_limit(self._updates, MAX_WANDB_UPDATES, "updates of the run and its config")

        closings = {0: self.closing}
        for row, summary in zip(rows.searchsorted(summaries), contents[summaries], strict=True):
            with self._decoding():
                closings[row] = closings.get(row, {}) | _closing_numbers(summary)
        self.closing = closings.pop(len(rows), {})
        closings = {row: numbers for row, numbers in closings.items() if numbers}

        between = self.history.rows(contents[rows], flat, closings, rows.searchsorted(updates))
        for kind, update in zip(kinds[updates], contents[updates], strict=True):
            self._builder.add_many(*next(between))
            with self._decoding():
                self._take_update(kind, update)
        self._builder.add_many(*next(between))

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except DecodeError:
            self.history.undecoded += 1

    def _take_update(self, kind: int, content: bytes) -> None:
        if kind == CONFIG:
            self._take_config(Items.FromString(content))
        elif kind == EXIT:
            note_run(self._builder, _ended_with(Exit.FromString(content).code))
        else:
            run = Run.FromString(content)
            started_at = run.start.seconds + run.start.nanoseconds / 1e9
            key, name, project = map(text_of, (run.id, run.name, run.project))
            note_run(self._builder, TrackedRun(key, name, project, started_at or None))
            self._take_config(run.config)

    def _take_config(self, config: Any) -> None:
        self._config_bytes += config.ByteSize()
        check_limit(self._config_bytes, MAX_SIDECAR_BYTES, "bytes of config")
        note_settings(self._builder, fields_in(config.items))


def _closing_updates(kinds: Integers, contents: Spans) -> Integers:
    """The indexes of the records that may put one of the closing numbers in the summary."""
    short = ((kinds == SUMMARY) & (contents.sizes <= _ONE_NUMBER_BYTES)).nonzero()[0]
    found = _CLOSING_KEY.finditer(contents[short].heads(_ONE_NUMBER_BYTES).tobytes())
    indexes: Integers = short[[each.start() // _ONE_NUMBER_BYTES for each in found]]
    return indexes


def _closing_numbers(summary: bytes) -> dict[str, float]:
    items = Items.FromString(summary).items
    numbers = numbers_in(fields_in(items)) if len(items) == 1 else {}
    return {f"train/{key}": x for key, x in numbers.items() if _CLOSING_KEY.fullmatch(key.encode())}


def _ended_with(code: int) -> TrackedRun:
    if code == 0:
        return TrackedRun(status="finished", has_exited_cleanly=True)
    if code == _INTERRUPTED:
        return TrackedRun(status="killed", ending="interrupted")
    return TrackedRun(status="failed", ending=f"died: exit code {code}")
