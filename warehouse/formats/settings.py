"""The settings files that lie beside a state or a log, such as training_args.bin."""

from typing import IO

from warehouse.formats.format import Format
from warehouse.parse.document import read_whole
from warehouse.parse.launch import SETTINGS
from warehouse.parse.limits import MAX_SIDECAR_BYTES
from warehouse.parse.parsed_log import LogBuilder
from warehouse.parse.settings import read_settings

_NAMES = frozenset(
    ("training_args.bin", "training_args.json", "args.json", "config.json", "adapter_config.json")
)


def is_sidecar(name: str) -> bool:
    return name in _NAMES or is_results(name)


def is_results(name: str) -> bool:
    """The file is written when a training has ended, and stays when the next one begins."""
    return name.endswith("_results.json")


def read(stream: IO[bytes], builder: LogBuilder) -> None:
    builder.note(SETTINGS, read_settings(read_whole(stream, MAX_SIDECAR_BYTES)))


SETTINGS_FILE = Format(
    name="settings",
    version=2,
    trust=0,
    has_name=is_sidecar,
    is_in_place=None,
    read=read,
    is_sidecar=True,
    gives_launches=False,
)
