"""The sets of keys that a log's entries have.

A long log repeats a few sets of keys. Each set, a *shape*, is worked out once.
"""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple


class Keys(NamedTuple):
    """The keys of one entry."""

    #: Flattened keys that hold numbers, in the order of the entry's values.
    numbers: tuple[str, ...]
    #: Top-level keys that hold text, null or more structure; None for an entry that is no object.
    others: tuple[str, ...] | None = ()


@dataclass(frozen=True, eq=False)
class Shape:
    keys: Keys
    #: Where each key's number lies among the entry's values.
    positions: dict[str, int]
    #: Eight bytes for each number's key, and one number for the other keys; see `entry_digests`.
    salts: bytes
    seed: int


def text_digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=8).digest()


_key_digest = lru_cache(maxsize=4096)(text_digest)


@lru_cache(maxsize=4096)
def shape_of(keys: Keys) -> Shape:
    return Shape(
        keys,
        positions={key: position for position, key in enumerate(keys.numbers)},
        salts=b"".join(map(_key_digest, keys.numbers)),
        seed=int.from_bytes(_key_digest("\0".join(sorted(keys.others or ())))),
    )
