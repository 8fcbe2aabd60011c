"""The runs of MLflow's SQLite database."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import count

import numpy as np

from warehouse.formats.database import Connection, ListedRun, checksums_by_run
from warehouse.formats.mlflow.runs import SYSTEM_METRICS, About, Points, note
from warehouse.parse.limits import MAX_SETTINGS, MAX_SETTINGS_CHARACTERS, check_limit
from warehouse.parse.log_limits import MAX_KEYS, MAX_VALUES
from warehouse.parse.parsed_log import LogBuilder

_RUNS_A_PAGE, _ROWS_A_PAGE = 200, 4_000

# MLflow only ever adds metrics and parameters, so the number of a run's last row tells a change.
# All that it can change in place, and that is read, is listed here.
# In old versions, only the tag has the run's name.
_RUNS = """
select
    runs.rowid,
    cast(run_uuid as text),
    coalesce(
        nullif(runs.name, ''),
        (select value from tags where key = 'mlflow.runName' and run_uuid = runs.run_uuid)
    ),
    experiments.name,
    start_time,
    status,
    (select value from tags where key = 'mlflow.parentRunId' and run_uuid = runs.run_uuid),
    (select max(rowid) from metrics where run_uuid = runs.run_uuid),
    (select max(rowid) from params where run_uuid = runs.run_uuid)
from runs left join experiments using (experiment_id)
where
    runs.rowid > :after
    and run_uuid != ''
    and runs.lifecycle_stage is not 'deleted'
    and experiments.lifecycle_stage is not 'deleted'
order by runs.rowid
limit :size
"""
_PARAMS = """
select rowid, cast(key as text), cast(value as text)
from params
where run_uuid = :run and rowid > :after and key is not null and value is not null
order by rowid
limit :size
"""
# Text in place of a number is damage. It becomes NULL, which numpy takes for NaN.
_METRICS = """
select
    rowid,
    cast(key as text),
    case when value < '' then value end,
    case when {step} < '' then {step} end,
    case when timestamp < '' then timestamp end,
    {is_nan} is 1
from metrics
where run_uuid = :run and rowid > :after
order by rowid
limit :size
"""
_METRIC = np.dtype(
    [
        *(("rowid", np.int64), ("key", object), ("value", np.float64), ("step", np.float64)),
        *(("milliseconds", np.float64), ("is_nan", bool)),
    ]
)


def list_runs(database: Connection) -> Iterator[ListedRun]:
    for table in ("metrics", "params"):
        database.need_index(table, "run_uuid")
    checksums = checksums_by_run(database, "run_uuid", "metrics", "params")
    for page in database.pages(_RUNS, _RUNS_A_PAGE):
        for _, *fields, last_metric, last_parameter in page:
            about = About._make(fields)
            facts = about, last_metric, last_parameter, checksums.get(about.run_id)
            yield ListedRun(about.run_id, facts)


def read_run(database: Connection, run: ListedRun, builder: LogBuilder) -> None:
    note(builder, run.facts[0], _parameters(database, run.key), *_points(database, run.key))


def _parameters(database: Connection, run_id: str) -> dict[str, str]:
    parameters: dict[str, str] = {}
    characters = 0
    for page in database.pages(_PARAMS, _ROWS_A_PAGE, run=run_id):
        parameters.update((key, text) for _, key, text in page)
        characters += sum(len(key) + len(text) for _, key, text in page)
        check_limit(len(parameters), MAX_SETTINGS, "settings")
        check_limit(characters, MAX_SETTINGS_CHARACTERS, "characters in names and texts")
    return parameters


def _points(database: Connection, run_id: str) -> tuple[Points, int]:
    """The numbers of all metrics, and how many rows were damaged."""
    columns = database.columns("metrics")
    # The first versions of the table lack these columns.
    sql = _METRICS.format_map({x: x if x in columns else "0" for x in ("step", "is_nan")})
    numbering: defaultdict[str | None, int] = defaultdict(count().__next__)
    pages, total = [np.zeros(0, _METRIC)], 0
    for page in database.pages(sql, _ROWS_A_PAGE, run=run_id):
        rows = np.array(page, _METRIC)
        rows["key"] = list(map(numbering.__getitem__, rows["key"].tolist()))
        check_limit(total := total + len(rows), MAX_VALUES, "numbers")
        check_limit(len(numbering), MAX_KEYS, "distinct keys")
        pages.append(rows)
    key_ids, values, steps, milliseconds, is_nan = (
        np.concatenate([rows[name] for rows in pages])
        for name in ("key", "value", "step", "milliseconds", "is_nan")
    )
    is_damaged = np.isnan(values) | np.isnan(steps) | np.isnan(milliseconds)
    # MLflow stores NaN as a flagged 0, and an infinity as the largest double.
    values = np.where(abs(values) == sys.float_info.max, np.copysign(np.inf, values), values)
    values[is_nan] = np.nan
    keys = [key or "" for key in numbering]
    points = Points(keys, key_ids.astype(np.intp), values, steps, milliseconds)
    is_left_out = points.named("", *(key for key in keys if key.startswith(SYSTEM_METRICS)))
    return points.take(~(is_damaged | is_left_out)), int(np.count_nonzero(is_damaged))
