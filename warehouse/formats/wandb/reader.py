"""Reading a .wandb file: its run, its settings, its history and how it ended."""

import re
from typing import IO, Any

from google.protobuf.message import DecodeError

from warehouse.formats.wandb import HEADER
from warehouse.formats.wandb.history import History
from warehouse.formats.wandb.items import fields_in, numbers_in, text_of
from warehouse.formats.wandb.records import Records
from warehouse.formats.wandb.schema import Items, MergedList, Record, RecordList
from warehouse.parse.launch import DAMAGE
from warehouse.parse.limits import MAX_SIDECAR_BYTES, Refused, check_limit
from warehouse.parse.parsed_log import LogBuilder
from warehouse.parse.tracked import TrackedRun, note_run, note_settings

#: From transformers 4.40, the Trainer puts each of these in the summary, and then logs a row with
#: the rest of the same entry.
_CLOSING_KEY = re.compile(r"train_(runtime|loss|samples_per_second|steps_per_second)|total_flos")
#: An update of the summary that is longer holds more than one number.
_ONE_NUMBER_BYTES = 80
_INTERRUPTED = 255


def read(stream: IO[bytes], builder: LogBuilder) -> None:
    if not builder.bookmark.offset:
        head = stream.read(len(HEADER))
        if not HEADER.startswith(head.rstrip(b"\0")):
            raise Refused("unsupported", "It does not begin as a W&B run file does.")
        if head != HEADER:
            return
    records, reader = Records(stream, builder.bookmark.offset or len(HEADER)), _Reader(builder)
    for some in records:
        reader.take(some)
        # Damage is met again by each later reading, in case the file has been mended.
        if not (records.damaged or reader.history.undecoded or reader.closing):
            builder.set_bookmark(records.offset)
    if damaged := records.damaged + reader.history.undecoded:
        builder.note(DAMAGE, f"Damaged records were left out: at least {damaged:,}.")


class _Reader:
    def __init__(self, builder: LogBuilder) -> None:
        self._builder, self.history = builder, History(builder)
        #: The closing numbers that wait for their row.
        self.closing: dict[str, float] = {}
        #: The rows that wait to be added together.
        self._rows: list[bytes] = []
        self._config_bytes = 0

    def take(self, records: bytes) -> None:
        if self.closing or not self._take_as_history(records):
            self._take_each(RecordList.FromString(records).records[:])

    def _take_as_history(self, records: bytes) -> bool:
        """Nearly always nothing in them counts but rows of history. If more does, none is taken."""
        try:
            many = MergedList.FromString(records).records
        except DecodeError:
            return False
        updates = b"".join([each for each in many.summaries[:] if len(each) <= _ONE_NUMBER_BYTES])
        if many.configs or many.runs or many.exits or _CLOSING_KEY.search(text_of(updates)):
            return False
        self.history.add(many.histories[:])
        return True

    def _take_each(self, records: list[bytes]) -> None:
        for data in records:
            try:
                record = Record.FromString(data)
                if summary := record.summary:
                    if len(summary) <= _ONE_NUMBER_BYTES:
                        self._take_summary(Items.FromString(summary).items)
                elif not (row := record.history):
                    self._take_other(record)
                elif self.closing:
                    self._add_rows()
                    self.history.add_one(row, self.closing)
                    self.closing = {}
                else:
                    self._rows.append(row)
            except DecodeError:
                self.history.undecoded += 1
        self._add_rows()

    def _add_rows(self) -> None:
        self.history.add(self._rows)
        self._rows = []

    def _take_summary(self, items: Any) -> None:
        numbers = numbers_in(fields_in(items)) if len(items) == 1 else {}
        self.closing |= {f"train/{k}": n for k, n in numbers.items() if _CLOSING_KEY.fullmatch(k)}

    def _take_other(self, record: Any) -> None:
        if record.HasField("run"):
            run = record.run
            started_at = run.start.seconds + run.start.nanoseconds / 1e9
            key, name, project = map(text_of, (run.id, run.name, run.project))
            self._note(TrackedRun(key, name, project, started_at or None))
            self._take_config(run.config)
        elif record.HasField("config"):
            self._take_config(record.config)
        elif record.HasField("exit"):
            self._note(_ended_with(record.exit.code))

    def _note(self, run: TrackedRun) -> None:
        self._add_rows()
        note_run(self._builder, run)

    def _take_config(self, config: Any) -> None:
        self._config_bytes += config.ByteSize()
        check_limit(self._config_bytes, MAX_SIDECAR_BYTES, "bytes of config")
        self._add_rows()
        note_settings(self._builder, fields_in(config.items))


def _ended_with(code: int) -> TrackedRun:
    if code == 0:
        return TrackedRun(status="finished", has_exited_cleanly=True)
    if code == _INTERRUPTED:
        return TrackedRun(status="killed", ending="interrupted")
    return TrackedRun(status="failed", ending=f"died: exit code {code}")
