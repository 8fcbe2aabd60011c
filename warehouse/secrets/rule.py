"""A rule finds one kind of secret in a text.

Its pattern is kept as text, so that a command which meets no secret does not pay to compile it.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import NamedTuple

MASK = "***"


class Rule(NamedTuple):
    #: What the text must hold, in lower case, for the rule to be worth trying.
    hint: str
    apply: Callable[[str], str]


def rule(hint: str, pattern: str, by: str | Callable[[re.Match[str]], str] = "") -> Rule:
    """By default, what the pattern matches after its first group is masked."""
    return Rule(hint, partial(re.sub, pattern, by or rf"\1{MASK}"))


def rule_if(hint: str, pattern: str, is_secret: Callable[[str], bool]) -> Rule:
    """What the pattern matches after its first group is masked, if `is_secret` agrees."""

    def by(found: re.Match[str]) -> str:
        return found[1] + MASK if is_secret(found[0][len(found[1]) :]) else found[0]

    return rule(hint, pattern, by)


def applied(rules: Iterable[Rule], text: str) -> str:
    lowered = text.lower()
    for each in rules:
        if _finder(each.hint)(lowered):
            text = each.apply(text)
    return text


@cache
def _finder(hint: str) -> Callable[[str], object]:
    return re.compile(hint).search
