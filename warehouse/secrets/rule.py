"""A rule finds one kind of secret in a text.

Its pattern is kept as text, so that a command which meets no secret does not pay to compile it.
"""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

MASK = "***"


class Rule(NamedTuple):
    #: What the text must hold, in lower case, for the rule to be worth trying.
    hint: str
    apply: Callable[[str], str]


def rule(hint: str, pattern: str, by: str | Callable[[re.Match[str]], str] = "") -> Rule:
    """By default, what the pattern matches after its first group is masked."""
    return Rule(hint, partial(re.sub, pattern, by or rf"\1{MASK}"))


def applied(rules: Iterable[Rule], text: str) -> str:
    lowered = text.lower()
    for each in rules:
        if re.search(each.hint, lowered):
            text = each.apply(text)
    return text
