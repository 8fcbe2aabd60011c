"""The stored rows of some runs, and the losses that their states gave."""

from collections import defaultdict
from collections.abc import Collection, Iterable

import polars as pl

from warehouse.formats.registry import sidecar_format
from warehouse.parse.launch import Precision
from warehouse.runs.evidence.agreement import MEASURED_SUFFIXES, LossSeries, Series
from warehouse.runs.identity.registry import Registry
from warehouse.runs.known_logins import KnownLogins
from warehouse.runs.launches.draft import OutputDirs
from warehouse.store.catalog import Run
from warehouse.store.transaction import Transaction
from warehouse.tables import (
    EVALS,
    FROM_STATE,
    INGESTED_TABLES,
    PARAMS,
    STATE_FILES,
    SUMMARIES,
    TRAIN_LOGS,
    TRAIN_METRICS,
    Table,
)

#: The tables of numbers, whose rows may come from a state or from a log.
VALUE_TABLES = (TRAIN_LOGS, TRAIN_METRICS, EVALS, SUMMARIES)
#: The tables whose rows are written run by run. `state_files` follows from a folder's record.
WRITTEN_TABLES = tuple(table for table in INGESTED_TABLES if table is not STATE_FILES)

#: Rows by the name of their table.
Frames = dict[str, pl.DataFrame]


def stored_rows(
    transaction: Transaction, run_ids: Collection[str], tables: Iterable[Table] = WRITTEN_TABLES
) -> Frames:
    return {table.name: transaction.read(table, run_ids) for table in tables}


def state_rows(rows: Frames) -> Frames:
    return {table.name: rows[table.name].filter(source=FROM_STATE) for table in VALUE_TABLES}


def long_form(rows: Frames, *columns: str) -> pl.DataFrame:
    """One row for each number, with its `log_key`, its `value` and these columns."""
    wide = rows[TRAIN_LOGS.name]
    keyed = [rows[table.name] for table in VALUE_TABLES if table is not TRAIN_LOGS]
    keyed += [
        wide.drop_nulls(key).with_columns(log_key=pl.lit(key), value=key)
        for key in ("loss", "learning_rate", "grad_norm")
    ]
    with_flag = (
        frame if "is_post_training" in frame else frame.with_columns(is_post_training=False)
        for frame in keyed
    )
    return pl.concat(frame.select(*columns, "log_key", "value") for frame in with_flag)


def stored_output_dirs(
    registry: Registry, runs: Collection[Run], rows: Frames, logins: KnownLogins
) -> dict[str, OutputDirs]:
    """Each `output_dir` among a run's settings, by run id.

    One that a log gave counts only once the run has moved, when it may be the name that its folder
    had. Before that, it would only hold a launch to whichever run happened to arrive first.
    """
    ids = {at: run.run_id for run in runs for at in registry.stored_under(run).settings}
    settings = rows[PARAMS.name].filter(pl.col("run_id").is_in(list(ids)), name="output_dir")
    settings = logins.restored_rows(settings, "value_text")
    sidecars = set(filter(sidecar_format, settings["source"].unique()))
    found: dict[str, OutputDirs] = defaultdict(OutputDirs)
    for at, source, output_dir in settings.select("run_id", "source", "value_text").iter_rows():
        states = registry.states_of(ids[at])
        if source in sidecars or (states and states.may_have_moved):
            found[ids[at]].every.add(output_dir)
        if source in sidecars:
            found[ids[at]].beside_the_state.add(output_dir)
    return found


def stored_losses(
    registry: Registry, runs: Collection[Run], rows: Frames | None = None
) -> dict[str, LossSeries]:
    """The losses of each run's state, by run id. `rows` are the runs' rows, if they are at hand."""
    ids = {at: run.run_id for run in runs if (at := registry.stored_under(run).rows)}
    states = state_rows(rows or stored_rows(registry.transaction, ids.keys(), VALUE_TABLES))
    is_measured = pl.any_horizontal(pl.col("log_key").str.ends_with(s) for s in MEASURED_SUFFIXES)
    values = long_form(states, "run_id", "log_index", "step").filter(is_measured).drop_nulls("step")
    values = values.sort("run_id", "log_key", "step", "log_index")
    steps, numbers = values["step"].cast(pl.Float64).to_numpy(), values["value"].to_numpy()
    tolerances = Precision().tolerance(numbers)
    losses: dict[str, dict[str, Series]] = defaultdict(dict)
    start = 0
    for run_id, key, size in values.group_by("run_id", "log_key", maintain_order=True).len().rows():
        span = slice(start, start := start + size)
        losses[run_id][key] = Series.of(steps[span], numbers[span], tolerances[span])
    return {ids[at]: own for at, own in losses.items() if at in ids}
