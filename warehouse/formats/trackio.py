"""Trackio's SQLite database, of which each project has one."""

import math
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from warehouse.formats.database import Connection, Database, ListedRun, checksums_by_run
from warehouse.formats.format import Format
from warehouse.parse.document import parse_json
from warehouse.parse.launch import DAMAGE, Launch, as_step
from warehouse.parse.limits import MAX_SIDECAR_BYTES, Refused, check_limit
from warehouse.parse.lines import numbers_in
from warehouse.parse.log_limits import MAX_RECORDS, MAX_TEXT_BYTES
from warehouse.parse.parsed_log import LogBuilder, ParsedLog
from warehouse.parse.tracked import TrackedRun, note_run, note_settings, tracked_launches

_SOURCE = "trackio"
_RUNS_A_PAGE, _ROWS_A_PAGE = 100, 1_000

# Before Trackio 0.24 a run had no id, so `{run}` is `run_name` or `run_id`.
# A config that is written again gets a new id.
_RUNS = """
select
    runs.run,
    first_row.run_name,
    first_row.timestamp,
    runs.first_id,
    runs.row_count,
    runs.last_id,
    {config_id}
from (
    select {run} as run, count(*) as row_count, min(id) as first_id, max(id) as last_id
    from metrics
    where {run} > :after
    group by {run}
    order by {run}
    limit :size
) as runs
join metrics as first_row on first_row.id = runs.first_id
order by runs.run
"""
_CONFIG_ID = "(select max(id) from configs where {column} = first_row.{column})"
_CONFIG = "select cast(config as blob), {written_at} from configs where id = :id"
_IDS = "select id from metrics where {run} = :run limit :most"
_CALLS = """
select timestamp, cast(step as text), cast(metrics as blob)
from metrics
where id in ({ids}) and +{run} = :run
order by id
"""


class _Facts(NamedTuple):
    #: What the rows of the run have in the column that tells runs apart.
    run: object
    name: object
    first_timestamp: object
    first_id: int
    row_count: int
    last_id: int
    config_id: int | None


def _run_column(database: Connection) -> str:
    return "run_id" if "run_id" in database.columns("metrics") else "run_name"


def list_runs(database: Connection) -> Iterator[ListedRun]:
    column = _run_column(database)
    database.need_index("metrics", column)
    # The first versions kept no configs.
    by = next((x for x in (column, "run_name") if x in database.columns("configs")), None)
    sql = _RUNS.format(run=column, config_id=_CONFIG_ID.format(column=by) if by else "null")
    [(last_id,)] = database.rows("select max(id) from metrics")
    runs = [_Facts._make(row) for page in database.pages(sql, _RUNS_A_PAGE) for row in page]
    of_metrics = checksums_by_run(database, column, "metrics")
    of_configs = checksums_by_run(database, "id", "configs") if by else {}
    for facts in runs:
        # Names repeat from one project to the next, but not with the same microsecond.
        key = str(facts.run) if column == "run_id" else f"{facts.name}@{facts.first_timestamp}"
        checksums = of_metrics.get(facts.run), of_configs.get(facts.config_id)
        yield ListedRun(key, (facts, checksums), _folder_of(facts))
    # SQLite takes a damaged index for an empty one.
    if last_id is not None and not runs:
        raise Refused("unreadable", "The database has rows, but lists no run. Copy it again.")


def _folder_of(facts: _Facts) -> str:
    """A first row keeps its time and id when its run is renamed, or an upgrade gives that an id."""
    time = re.sub(r"[^\dT]", "", str(facts.first_timestamp))[: len("20250615T150650123456")]
    return f"{time}-{facts.first_id}"


def read_run(database: Connection, run: ListedRun, builder: LogBuilder) -> None:
    facts: _Facts = run.facts[0]
    check_limit(facts.row_count, MAX_RECORDS, "entries")
    config, written_at = _config(database, facts.config_id)
    started_at = _start(config.get("_Created"), facts.first_timestamp)
    project = database.name.partition(".")[0]
    tracked = TrackedRun(run.key, str(facts.name), project, started_at)
    note_run(builder, tracked._replace(last_opened_at=_opening(written_at, facts.first_timestamp)))
    note_settings(builder, config)
    size = damaged = 0
    for timestamp, step, data in _calls(database, facts.run):
        check_limit(size := size + len(data or b""), MAX_TEXT_BYTES, "bytes")
        if (logged := _object_in(data)) is None:
            damaged += 1
        elif numbers := numbers_in(logged):
            builder.add(numbers, as_step(step), _seconds(_time(timestamp)))
    if damaged:
        builder.note(DAMAGE, f"Rows that are not JSON were left out: {damaged:,}.")


def _calls(database: Connection, run: object) -> Iterator[tuple[Any, ...]]:
    """The run's rows as they were written. No index has that order, so their ids come first."""
    column = _run_column(database)
    ids = sorted(x for (x,) in database.rows(_IDS.format(run=column), run=run, most=MAX_RECORDS))
    for start in range(0, len(ids), _ROWS_A_PAGE):
        listed = ",".join(str(int(each)) for each in ids[start : start + _ROWS_A_PAGE])
        yield from database.rows(_CALLS.format(ids=listed, run=column), run=run)


def _config(database: Connection, config_id: int | None) -> tuple[dict[str, Any], object]:
    """The settings, and when they were last written."""
    column = "created_at" if "created_at" in database.columns("configs") else "null"
    sql = _CONFIG.format(written_at=column)
    found = database.rows(sql, id=config_id) if config_id is not None else []
    data, written_at = found[0] if found else (None, None)
    check_limit(len(data or b""), MAX_SIDECAR_BYTES, "bytes of settings")
    return _object_in(data) or {}, written_at


def _object_in(data: bytes | None) -> dict[str, Any] | None:
    try:
        found = parse_json(data or b"")
    except Refused:
        return None
    return found if isinstance(found, dict) else None


def _time(timestamp: object) -> datetime | None:
    try:
        return datetime.fromisoformat(str(timestamp))
    except ValueError:
        return None


def _seconds(time: datetime | None) -> float:
    """Early versions wrote the local time with no zone. It is taken as UTC."""
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp() if time else math.nan


def _start(created_at: object, first_timestamp: object) -> float | None:
    """A resume writes the config again, and its date cannot be compared with a local time."""
    created, first = _time(created_at), _time(first_timestamp)
    if created and first and created.tzinfo and first.tzinfo and created <= first:
        return created.timestamp()
    return None


def _opening(written_at: object, first_timestamp: object) -> float | None:
    """Each process writes the config with its first row, so that dates the last resume."""
    written, first = _time(written_at), _time(first_timestamp)
    return written.timestamp() if written and first and written.tzinfo and first.tzinfo else None


def _launches(parsed: ParsedLog, _path: str) -> list[Launch]:
    return tracked_launches(parsed, _SOURCE, resumes_in_place=True, drops_the_summary=True)


def _explain(_parsed: ParsedLog, launches: Sequence[Launch]) -> str | None:
    return None if launches else "The run has logged no number."


TRACKIO = Format(
    name=_SOURCE,
    trust=84,
    database=Database(
        {"metrics": {"id", "timestamp", "run_name", "step", "metrics"}}, list_runs, read_run
    ),
    launches=_launches,
    explain=_explain,
    setting_sources=(_SOURCE,),
)
