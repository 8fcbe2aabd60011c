"""What the stamps of its stored folders tell of an archive, so that it need not be opened."""

from collections.abc import Mapping
from typing import Any, cast

from warehouse.parse.limits import Refused

#: For each folder that is stored from an archive, the archive's stamp when the folder was read.
#: It is None for a folder that must be read again, whatever the stamp.
Stamps = Mapping[str, str | None]

_REFUSED = "\nrefused\n"


def stamp_of_reading(stamp: str, *, with_logs: bool) -> str:
    """An archive that was read for its states alone must be opened again for its logs."""
    return stamp if with_logs else f"{stamp} states"


def was_read(stored: Stamps, stamp: str, *, with_logs: bool) -> bool:
    """All that is wanted of the archive has been ingested, and it is not known to have changed."""
    enough = (stamp, stamp_of_reading(stamp, with_logs=with_logs))
    return any(then is None or then.partition(_REFUSED)[0] in enough for then in stored.values())


def stamp_with_refusal(stamp: str, refusal: Refused) -> str:
    """The stamp for the folders of an archive that is cut or too large. It remembers why."""
    return f"{stamp}{_REFUSED}{refusal.reason}\n{refusal.detail}"


def earlier_refusal(stored: Stamps, stamp: str) -> tuple[Refused, Stamps] | None:
    """Why the unchanged archive was refused, and the folders that it gave before that point."""
    prefix = stamp + _REFUSED
    given = {run_dir: then for run_dir, then in stored.items() if then and then.startswith(prefix)}
    if not given or None in stored.values():
        return None
    reason, _, detail = next(iter(given.values())).removeprefix(prefix).partition("\n")
    return Refused(cast(Any, reason), detail), given
