"""How much of one log is read. Each limit is checked while reading, so a refusal comes early."""

from warehouse.parse.limits import Refused

#: Console output and JSON lines, after decompression.
MAX_TEXT_BYTES = 512 * 2**20
#: An event file, most of which may be images that are passed over.
MAX_EVENT_BYTES = 16 * 2**30
#: A record of an event file, or a line of JSON. The closing line of ms-swift holds the whole log.
MAX_RECORD_BYTES = 32 * 2**20
MAX_RECORDS = 4_000_000
#: Lines of JSON, or lines of console output that have to be looked into.
MAX_LINES = 500_000
MAX_VALUES = 4_000_000
MAX_KEYS = 10_000
MAX_KEY_LENGTH = 500
#: Each distinct set of keys in an entry is classified key by key.
MAX_KEYS_IN_DISTINCT_SETS = 500_000
MAX_LAUNCHES = 500


def check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise Refused(
            "too_large",
            f"It holds more than the limit of {limit:,} {what}. "
            "Check that it is the right file; if so, shorten a copy and ingest that.",
        )
