"""W&B's run folders, online or offline. Only the `run-<id>.wandb` file in each is read."""

import re

from warehouse.formats.format import Format, Sample, on_first_use
from warehouse.parse.launch import Launch
from warehouse.parse.log_limits import MAX_EVENT_BYTES
from warehouse.parse.parsed_log import ParsedLog
from warehouse.parse.tracked import TrackedRun, tracked_launches

#: How every such file begins: its mark, a magic number and a version.
HEADER = b":W&B\xe1\xbe\x00"
_NAME = re.compile(r"(?:.*/run-|.*::run-)(?P<id>[^/]+)\.wandb(\.gz)?")
#: Where W&B puts a run that was given no project.
_DEFAULT_PROJECT = "uncategorized"


def _begins_like_a_run(sample: Sample) -> bool:
    return sample.head.startswith(HEADER)


def launches(parsed: ParsedLog, path: str) -> list[Launch]:
    """The file's name has the id too, in case the record of the run was damaged."""
    found = _NAME.fullmatch(path)
    known = TrackedRun(found["id"] if found else None, project=_DEFAULT_PROJECT)
    return tracked_launches(parsed, WANDB.name, known=known)


WANDB = Format(
    name="wandb",
    trust=88,
    has_name=lambda name: name.endswith((".wandb", ".wandb.gz")),
    has_content=_begins_like_a_run,
    read=on_first_use("wandb.reader:read"),
    launches=launches,
    max_bytes=MAX_EVENT_BYTES,
    is_bulky=True,
    setting_sources=("wandb",),
)
