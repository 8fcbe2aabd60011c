"""The user's [directions], as a table for the models to read."""

import glob
from collections.abc import Mapping

from warehouse.build.draft import Draft, refill
from warehouse.build.model import DIRECTION_SETTINGS
from warehouse.statements import rows_of


def set_directions(draft: Draft, directions: Mapping[str, str]) -> None:
    ordered = sorted(directions, key=glob.has_magic)
    rows = [(name, directions[name] == "max", rank) for rank, name in enumerate(ordered)]
    refill(DIRECTION_SETTINGS, rows, draft.engine)


def unused_directions(draft: Draft) -> list[str]:
    rows = rows_of(draft.engine, "build/unused_directions")
    return [pattern for (pattern,) in rows]
