"""Telling weights that are named like an archive, such as model_best.pth.tar, from archives."""

import re
from contextlib import suppress

from warehouse.parse.limits import Refused
from warehouse.sources.files import File, Remote

_TORCH_NAME = re.compile(r"\.(pt|pth|ckpt)\.(tar|zip)$", re.IGNORECASE)
# torch.save writes a zip whose first member lies in a folder and has one of these names. Before
# torch 1.6 it wrote a pickle that begins with a magic number.
_TORCH_START = re.compile(
    rb"PK\x03\x04.{26}[^/]*/(data\.pkl|data/0|version|\.data/\w+)FB|\x80.\x8a\x0al\xfc\x9cF",
    re.DOTALL,
)
# A bucket may hold a dataset in thousands of tars, and each look at one is a request.
_MAX_REMOTE_LOOKS = 100


class TorchFiles:
    """It counts its looks at remote files, so it serves for one scan only."""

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
