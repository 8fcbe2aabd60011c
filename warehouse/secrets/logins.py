"""The login in the path of a home folder, and the pseudonym that is stored in its place.

`/home/alice/out` becomes `/home/~9f2c41d07b/out`. A login always gets the same pseudonym. So two
mentions of one folder stay equal, and the folders of two people stay apart.
"""

import hashlib
import re
from collections.abc import Mapping
from functools import lru_cache

_DIGEST_BYTES = 5
PSEUDONYM = rf"~[0-9a-f]{{{2 * _DIGEST_BYTES}}}\b"
_SEPARATOR = r"[/\\]{1,2}"
#: Such as /home/, /home2/, /mnt/c/Users/ and /home/users/.
_HOMES = rf"(?:{_SEPARATOR}(?i:homes?\d*|users)){{1,3}}{_SEPARATOR}"
#: A name on Windows can hold spaces. At the end of a path, a space begins the rest of a sentence.
_LOGIN = r"""[^/\\,:;"\n]{1,64}(?=[/\\])|[^/\\,:;"'()\s]+"""
#: A run's folder may be called `home`, and what lies in that is no login.
_NO_LOGIN = rf"{PSEUDONYM}|(?:tmp-)?checkpoint-\d|\.\.?(?:[/\\]|$)"


def may_hold_a_login(data: bytes) -> bool:
    """A quick test, for text in UTF-8 or JSON."""
    lowered = data.lower()
    return b"home" in lowered or b"users" in lowered


@lru_cache(maxsize=4096)
def without_logins(text: str) -> str:
    """Doing this twice gives what doing it once gives."""
    pattern = rf"({_HOMES})(?:{_NO_LOGIN}|({_LOGIN}))"
    return re.sub(pattern, lambda at: at[1] + pseudonym_of(at[2]) if at[2] else at[0], text)


def pseudonym_of(login: str) -> str:
    data = login.encode(errors="backslashreplace")
    return "~" + hashlib.blake2b(data, digest_size=_DIGEST_BYTES).hexdigest()


def pseudonyms_in(text: str) -> list[str]:
    return re.findall(PSEUDONYM, text)


def with_logins(text: str, by_pseudonym: Mapping[str, str]) -> str:
    """Any other pseudonym stays."""
    return re.sub(PSEUDONYM, lambda found: by_pseudonym.get(found[0], found[0]), text)
