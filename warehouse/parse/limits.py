"""How much is read of any one file, and how a file is refused."""

from typing import Literal

MAX_STATE_BYTES = 512 * 2**20
MAX_SIDECAR_BYTES = 10 * 2**20
#: The JSON parser's own limit, which the pickle reader keeps too.
MAX_DEPTH = 200

Reason = Literal[
    "empty",
    "lfs_pointer",
    "truncated",
    "invalid_json",
    "not_a_trainer_state",
    "too_large",
    "unreadable",
    "unsupported",
]


class Refused(Exception):
    """A file that cannot be used. `detail` says what to do about it."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail


def too_large(limit: int) -> Refused:
    return Refused(
        "too_large",
        f"It holds more than the limit of {limit // 2**20} MB. "
        "Check that it is the right file; if so, shorten a copy and ingest that.",
    )
