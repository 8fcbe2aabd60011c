"""Events for the jobs that died before their first entry, and so have no run."""

from collections.abc import Collection, Sequence

from duckdb import DuckDBPyConnection

from warehouse.query.reader import rows_as_dicts
from warehouse.statements import statement
from warehouse.watch.memory import Memory
from warehouse.watch.run_events import SAME_DEATH_SECONDS, Event, Row, event_of


def find_failed_launches(engine: DuckDBPyConnection) -> list[Row]:
    return rows_as_dicts(engine, statement("watch/dead_launches"))


def news_of_launches(
    launches: Sequence[Row],
    memory: Memory,
    newly_watched_dirs: Collection[str],
    watched_dirs: Collection[str],
    now: float,
) -> tuple[dict[str, float | None], list[Event]]:
    """The time of death for each log that is reported, now or earlier, and the new events."""
    told = memory.reported_launches(launch["path"] for launch in launches)
    # If no earlier pass noted failed launches, one that a later job superseded is not reported.
    knows_the_past = memory.knows_failed_launches()
    events = []
    for launch in launches:
        path, run_dir, died_at = launch["path"], launch["run_dir"], launch["died_at"]
        is_told = path in told and (died_at or 0) - (told[path] or 0) < SAME_DEATH_SECONDS
        if is_told or not (run_dir in watched_dirs or run_dir in newly_watched_dirs):
            continue
        told[path] = died_at
        if run_dir in watched_dirs and (knows_the_past or not launch["is_superseded"]):
            events.append(_event(launch, now))
    return told, events


def _event(launch: Row, now: float) -> Event:
    no_run = {"run_id": None, "step": None, "verdict": None}
    place = {"run_name": launch["log_name"], "run_dir": launch["run_dir"]}
    return event_of(
        no_run | place, "failed_launch", now, severity="warning", evidence=launch["evidence"]
    )
