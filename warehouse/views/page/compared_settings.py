"""The settings in which the page's runs can differ."""

from collections.abc import Sequence
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from warehouse.statements import rows_of
from warehouse.views.page.sanitize import clipped, without_folders
from warehouse.views.story import Row

_MAX_SETTINGS = 300
_MAX_CHARACTERS = 200


@dataclass(frozen=True)
class ComparableSettings:
    #: A kind is a source with the flags of `staging.comparable_settings`. There are few, so the
    #: page holds each once, and a setting gives the place of its kind in this list.
    kinds: list[Row]
    #: By run id. `settings` has each one's name, its value as text, a number that equal values
    #: share, and its kind. `kinds` also covers the settings that could never be listed.
    of_runs: dict[str, Row]


def comparable_settings(engine: DuckDBPyConnection, run_ids: Sequence[str]) -> ComparableSettings:
    found = rows_of(engine, "report/varying_settings", run_ids=list(run_ids), most=_MAX_SETTINGS)
    places: dict[tuple[tuple[str, object], ...], int] = {}

    def place_of(kind: Row) -> int:
        return places.setdefault(tuple(kind.items()), len(places))

    def told(name: str, text: str, level: int, kind: Row) -> tuple[str, str, int, int]:
        text = shown(text, is_label=kind["is_label"])
        return clipped(name, _MAX_CHARACTERS), text, level, place_of(kind)

    of_runs = {run_id: {"kinds": [], "settings": [], "is_cut_short": False} for run_id in run_ids}
    for run_id, kinds, settings, is_cut_short in found:
        of_runs[run_id] = {
            "kinds": [place_of(kind) for kind in kinds],
            "settings": [told(*setting) for setting in settings or []],
            "is_cut_short": is_cut_short,
        }
    return ComparableSettings([dict(kind) for kind in places], of_runs)


def shown(text: str, *, is_label: bool) -> str:
    """A label was written for people to read, so it keeps its slashes."""
    return clipped(text if is_label else without_folders(text), _MAX_CHARACTERS)
