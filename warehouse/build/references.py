"""The tables, variables and files that a model's SQL refers to."""

from dataclasses import dataclass
from typing import NamedTuple


class Mention(NamedTuple):
    """A table or a variable, and where it stands in the text."""

    name: str
    start: int
    end: int
    line: int
    schema: str = ""


@dataclass(frozen=True)
class References:
    tables: list[Mention]
    variables: list[Mention]
    #: The SQL reads something that is no table of the warehouse, such as a CSV file.
    reads_outside: bool
    #: The paths and globs of the files that it reads. A variable that holds one stands as `$name`.
    files: list[str]
    #: Where the statement ends, before any semicolon.
    end: int
