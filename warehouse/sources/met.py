"""What a scan needs to know about an archive that it meets, before it opens it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast

from warehouse.parse.limits import Refused
from warehouse.sources.files import File, Remote

#: For each folder that is stored from an archive, the archive's stamp when the folder was read.
#: It is None for a folder that must be read again, whatever the stamp.
Stamps = Mapping[str, str | None]

_TORCH_NAME = re.compile(r"\.(pt|pth|ckpt)\.(tar|zip)$", re.IGNORECASE)
# torch.save writes a zip whose first member lies in a folder and has one of these names. Before
# torch 1.6 it wrote a pickle that begins with a magic number.
_TORCH_START = re.compile(
    rb"PK\x03\x04.{26}[^/]*/(data\.pkl|data/0|version|\.data/\w+)FB|\x80.\x8a\x0al\xfc\x9cF",
    re.DOTALL,
)
# A bucket may hold a dataset in thousands of tars, and each look at one is a request.
_MAX_REMOTE_LOOKS = 100
_REFUSED = "\nrefused\n"


class TorchFiles:
    """Tells weights that are named like an archive, such as model_best.pth.tar, from archives."""

    def __init__(self) -> None:
        self._remote_looks = 0

    def includes(self, file: File, *, must_be_sure: bool) -> bool:
        if _TORCH_NAME.search(file.path):
            return True
        if not file.path.lower().endswith((".tar", ".zip")):
            return False
        self._remote_looks += isinstance(file.location, Remote)
        if must_be_sure or self._remote_looks <= _MAX_REMOTE_LOOKS:
            with suppress(Refused):
                return _TORCH_START.match(file.head()) is not None
        return False


def was_read(stored: Stamps, stamp: str) -> bool:
    """The archive has been ingested, and is not known to have changed since."""
    return any(then is None or then.startswith(stamp) for then in stored.values())


def stamp_with_refusal(stamp: str, refusal: Refused) -> str:
    """The stamp for the folders of an archive that is cut or too large. It remembers why."""
    return f"{stamp}{_REFUSED}{refusal.reason}\n{refusal.detail}"


def earlier_refusal(stored: Stamps, stamp: str) -> tuple[Refused, Stamps] | None:
    """Why the unchanged archive was refused, and the folders that it gave before that point."""
    prefix = stamp + _REFUSED
    given = {run_dir: then for run_dir, then in stored.items() if then and then.startswith(prefix)}
    if not given or None in stored.values():
        return None
    reason, _, detail = next(iter(given.values())).removeprefix(prefix).partition("\n")
    return Refused(cast(Any, reason), detail), given
