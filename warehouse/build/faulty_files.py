"""Where and when each file that could not be read whole was written, as a table for the models.

`rejects` and `log_files` hold neither, so both are taken from the ledger.
"""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from warehouse.build.draft import Draft, refill
from warehouse.build.model import FAULTY_FILES
from warehouse.sources import paths
from warehouse.store.manifest import Manifest, holding
from warehouse.store.schema import CATALOG, LEDGER
from warehouse.store.source import select_from

_FAULTY = """
    select path from rejects
    union select path from log_files where is_present and detail is not null
"""
# A local file's stamp is its size, and its time in nanoseconds. No other stamp holds a time.
_LOCAL_STAMP = re.compile(r"\d+:(\d+)( .*)?")


def set_faulty_files(draft: Draft, manifest: Manifest) -> None:
    faulty = {path for (path,) in draft.engine.sql(_FAULTY).fetchall()}
    rows = [
        (path, run_dir, _as_timestamp(seconds))
        for run_dir, record in _records_holding(draft, manifest, faulty)
        for path, seconds in _times_in(record).items()
        if path in faulty
    ]
    refill(FAULTY_FILES, rows, draft.engine)


def _records_holding(
    draft: Draft, manifest: Manifest, files: set[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """The ledger's record of each run folder above these files. No other part is opened."""
    if not files:
        return
    above = {folder for path in files for folder in paths.lineage(path)}
    catalog = select_from(draft.root, manifest, CATALOG)
    stored = draft.engine.sql(f"select run_dir, number from ({catalog})").fetchall()
    numbers = {run_dir: number for run_dir, number in stored if run_dir in above}
    if not numbers:
        return
    parts = holding(manifest.parts(LEDGER.name), list(numbers.values()))
    ledger = select_from(draft.root, manifest, LEDGER, parts)
    for run_dir, record in draft.engine.sql(
        f"""
        select run_dir, record from ({ledger})
        where record is not null and run_dir in (select unnest($run_dirs))
        """,
        params={"run_dirs": list(numbers)},
    ).fetchall():
        yield run_dir, json.loads(record)


def _times_in(record: Mapping[str, Any]) -> dict[str, float | None]:
    """When each rejected state and each log of a folder was written, in seconds since 1970."""
    times: dict[str, float | None] = {}
    for path in record["rejects"]:
        stamp = _LOCAL_STAMP.fullmatch(record["stamps"].get(path, ""))
        times[path] = int(stamp[1]) / 1e9 if stamp and paths.is_local(path) else None
    logs = record["logs"]["files"] if record["logs"] else ()
    return times | {log["path"]: log["modified_at"] for log in logs if log["is_present"]}


def _as_timestamp(seconds: float | None) -> str | None:
    try:
        return None if seconds is None else f"{datetime.fromtimestamp(seconds, UTC):%F %T.%f}"
    except (OverflowError, OSError, ValueError):  # An archive can give a file any time at all.
        return None
