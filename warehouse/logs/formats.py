"""The formats of log, and the one interface that the rest of an ingest has to them."""

from collections.abc import Callable
from typing import IO, NamedTuple

from warehouse.logs import (
    console,
    console_launches,
    event_launches,
    json_files,
    llama_factory,
    swift,
)
from warehouse.logs.launch import Launch
from warehouse.logs.limits import MAX_EVENT_BYTES, MAX_TEXT_BYTES
from warehouse.logs.names import Kind
from warehouse.logs.readout import Notebook, Readout


class Format(NamedTuple):
    #: Notes what a stream holds, from the notebook's bookmark on. Raises `Refused`.
    read: Callable[[IO[bytes], Notebook], None]
    #: The launches in a readout, given the name of the file's folder. Raises `Refused`.
    launches: Callable[[Readout, str], list[Launch]]
    max_bytes: int = MAX_TEXT_BYTES
    #: It is read line by line, as UTF-8.
    has_lines: bool = False


def _read_events(stream: IO[bytes], notebook: Notebook) -> None:
    # Only an archive that holds event files pays for importing protobuf.
    from warehouse.logs import events

    events.read(stream, notebook)


FORMATS = {
    Kind.TENSORBOARD: Format(_read_events, event_launches.launches, MAX_EVENT_BYTES),
    Kind.SWIFT: Format(swift.read, swift.launches, has_lines=True),
    Kind.LLAMA_FACTORY: Format(llama_factory.read, llama_factory.launches, has_lines=True),
    Kind.LOG_HISTORY: Format(json_files.read_log_history, json_files.log_history_launches),
    Kind.CONSOLE: Format(console.read, console_launches.launches, has_lines=True),
    Kind.RESULTS: Format(json_files.read_results, json_files.results_launches),
    Kind.SETTINGS: Format(json_files.read_settings, lambda *_: []),
}
