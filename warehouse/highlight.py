"""What a build finds most worth telling, and an ingest passes on."""

from typing import NamedTuple


class Highlight(NamedTuple):
    """Something worth knowing about the warehouse's runs, such as that some failed."""

    sentence: str
    #: The canned query that tells more.
    query: str
