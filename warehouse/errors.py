"""The errors that a user can cause, and help with naming what they meant."""

import difflib
from collections.abc import Iterable

from warehouse.secrets import masked


class WarehouseError(Exception):
    """Something that the user can mend. The message says how, and holds no secret."""

    def __init__(self, *arguments: object) -> None:
        super().__init__(*(masked(each) if isinstance(each, str) else each for each in arguments))


class UsageError(WarehouseError):
    """An argument that makes no sense, whatever the warehouse holds."""


class ModelError(WarehouseError):
    """A model, a canned query or the settings could not be read or built."""


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """A sentence naming the nearest choice, with a leading space; empty if none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    folded = name.casefold()
    near = difflib.get_close_matches(folded, by_folded, n=1, cutoff=0.6)
    near = near or sorted((choice for choice in by_folded if folded in choice), key=len)
    return f" Did you mean '{by_folded[near[0]]}'?" if near else ""


def unknown(kind: str, name: str, choices: Iterable[str]) -> str:
    """The message for a name that is not among `choices`."""
    known = sorted(choices)
    listed = ", ".join(known[:20]) + (", ..." if len(known) > 20 else "")
    hint = did_you_mean(name, known) or (f" Choose from: {listed}." if known else "")
    return f"Unknown {kind} '{name}'.{hint}"
