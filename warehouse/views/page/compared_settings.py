"""The settings in which the page's runs can differ."""

from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from warehouse.statements import rows_of
from warehouse.views.page.sanitize import clipped, without_folders

_MAX_SETTINGS = 300
_MAX_CHARACTERS = 200


#: A name, its value as text, a number that equal values share, and 1 for a label.
Setting = tuple[str, str, int, int]


def comparable_settings(
    engine: DuckDBPyConnection, run_ids: Sequence[str]
) -> dict[str, list[Setting]]:
    """Each run's settings that could affect the result, but for those that all the runs share."""
    found = rows_of(engine, "report/varying_settings", run_ids=list(run_ids), most=_MAX_SETTINGS)
    return {
        run_id: [
            (clipped(name, _MAX_CHARACTERS), shown(text, is_label=is_label), level, int(is_label))
            for name, text, level, is_label in settings
        ]
        for run_id, settings in found
    }


def shown(text: str, *, is_label: bool) -> str:
    """A label was written for people to read, so it keeps its slashes."""
    return clipped(text if is_label else without_folders(text), _MAX_CHARACTERS)
