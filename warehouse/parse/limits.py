"""How much is read of any one file, and how a file is refused."""

from functools import lru_cache
from typing import Literal

from warehouse.secrets import masked

MAX_STATE_BYTES = 256 * 2**20
MAX_SIDECAR_BYTES = 10 * 2**20
#: The JSON parser's own limit, which the pickle reader keeps too.
MAX_DEPTH = 200

# Parsed JSON takes up to forty times its size, so these limits are checked before it is parsed.
MAX_JSON_VALUES = 8_000_000
MAX_OBJECTS_AND_LISTS = 1_600_000
#: A markdown table is taken apart line by line, which is slow.
MAX_TABLE_BYTES = 16 * 2**20
MAX_MARKDOWN_LINES = 1_000_000

# These limits hold for the log of a state. A nested value counts under its dotted name as a key.
MAX_ENTRIES = 1_500_000
MAX_KEYS = 100_000
MAX_KEY_LENGTH = 500
#: Each row of a table repeats its key, so a key counts once for each of its values.
MAX_KEY_CHARACTERS = 256_000_000
#: Each distinct set of keys that an entry has is classified, key by key.
MAX_KEY_SETS = 100_000
MAX_KEYS_IN_DISTINCT_SETS = 1_000_000
MAX_TEXTS = 1_000_000
MAX_TEXT_CHARACTERS = 50_000_000

# These limits hold for a settings file, and for the fields of a state other than its log.
MAX_SETTINGS = 200_000
MAX_SETTINGS_CHARACTERS = 10_000_000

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


# Each member of an archive gets a refusal in case it is too large, all in the same words.
_masked_detail = lru_cache(maxsize=8)(masked)


class Refused(Exception):
    """A file that cannot be used. `detail` says what to do about it, and holds no secret."""

    def __init__(self, reason: Reason, detail: str) -> None:
        self.reason = reason
        self.detail = _masked_detail(detail)
        super().__init__(reason, self.detail)


def too_large(limit: int) -> Refused:
    """The refusal of a file that is longer than this many bytes."""
    return _past(f"{limit // 2**20} MB")


def check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise _past(f"{limit:,} {what}")


def _past(limit: str) -> Refused:
    return Refused(
        "too_large",
        f"It holds more than the limit of {limit}. "
        "Check that it is the right file; if so, shorten a copy and ingest that.",
    )
