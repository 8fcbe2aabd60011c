"""The rows that logs add to their runs. The state's values win, and no value is stored twice."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np
import polars as pl
import polars.selectors as cs

from warehouse.formats.registry import all_formats
from warehouse.ingest.rows.flatten import flatten
from warehouse.ingest.rows.spelling import respelled
from warehouse.runs.launches.draft import Draft
from warehouse.runs.launches.file_launch import FileLaunch
from warehouse.runs.stored_rows import VALUE_TABLES, Frames, long_form
from warehouse.store.frames import as_text, conformed, frame_of, stacked
from warehouse.tables import TRAIN_LOGS

#: Where a value lies in its run. Two logs that have a key there tell of the same value.
_PLACE = ("run_id", "step", "is_post_training")


def added_rows(drafts: Mapping[str, Draft], states: Frames) -> Frames:
    """The rows for the runs with these ids, whose states have the given rows.

    Text may come as an Enum.
    """
    launches = list(respelled(drafts, states))
    if not launches:
        return {table.name: frame_of(table, []) for table in VALUE_TABLES}
    entries = _entries(launches)
    rows = _rows_by_entry([launch for _, launch in launches])
    known = _known(rows, entries.filter(pl.col("run_id").is_in(_contested(drafts))), states)
    indexed = _with_log_indexes(entries, known, states, drafts)
    strays = _strays(rows, entries, known, indexed, states)
    sources = sorted({launch.file.format.source for _, launch in launches})
    indexed = indexed.cast({"run_id": pl.Enum(sorted(drafts)), "source": pl.Enum(sources)})
    added = {}
    for table in VALUE_TABLES:
        own, wanted = rows[table.name], cs.by_name("entry", *table.columns, require_all=False)
        added[table.name] = conformed(table, _of_entries(own, indexed.select(wanted)))
        if table is not TRAIN_LOGS and strays.height:
            joining = as_text(_of_entries(own, entries)).join(strays, ["entry", "log_key"])
            added[table.name] = stacked(added[table.name], conformed(table, joining))
    return added


def _entries(launches: Sequence[tuple[str, FileLaunch]]) -> pl.DataFrame:
    """One row for each entry of the launches, which `entry` numbers end to end."""
    own = np.arange(len(launches)).repeat([len(launch.log) for _, launch in launches])
    formats = [launch.file.format for _, launch in launches]
    # A state has rank 0, and each format a later one the less it is trusted.
    ranks = {each: rank for rank, each in enumerate(all_formats())}
    steps = np.concatenate([launch.steps for _, launch in launches])
    columns = {
        "entry": np.arange(len(own)),
        "run_id": pl.Series([run_id for run_id, _ in launches])[own],
        "rank": np.array([ranks[each] for each in formats])[own],
        "is_printed": np.array([each.is_printed for each in formats])[own],
        "source": pl.Series([each.source for each in formats])[own],
        "step": pl.Series(steps, nan_to_null=True).cast(pl.Int64, strict=False),
        "is_eval": np.concatenate([~(x.is_train | x.is_summary) for _, x in launches]),
        "is_post_training": np.concatenate([launch.is_after_training for _, launch in launches]),
    }
    return pl.DataFrame(columns)


def _rows_by_entry(launches: Sequence[FileLaunch]) -> Frames:
    """Each table's rows, with the number of their `entry` in place of a run and a `log_index`."""
    firsts = list(accumulate((len(launch.log) for launch in launches[:-1]), initial=0))
    # Each launch is flattened as a run, under the number of its first entry.
    frames = flatten({str(first): x.log for first, x in zip(firsts, launches, strict=True)})
    first_entry = pl.col("run_id").replace_strict({str(first): first for first in firsts})
    entry = first_entry + pl.col("log_index")
    return {
        table.name: frames[table.name].with_columns(entry=entry).drop("run_id", "log_index")
        for table in VALUE_TABLES
    }


def _of_entries(rows: pl.DataFrame, entries: pl.DataFrame) -> pl.DataFrame:
    """The rows of these entries, in their own order, each with the columns of its entry.

    Entries are numbered from 0, so a lookup does the work of a join in a fraction of its time.
    """
    wanted, numbers = entries["entry"].to_numpy(), rows["entry"].to_numpy()
    places = np.full(max(wanted.max(initial=0), numbers.max(initial=0)) + 1, -1, np.int32)
    places[wanted] = np.arange(len(wanted))
    places, kept = places.take(numbers), rows.drop(entries.columns, strict=False)
    if not (is_wanted := places >= 0).all():
        places, kept = places[is_wanted], kept.filter(is_wanted)
    return kept.hstack(entries[places])


def _contested(drafts: Mapping[str, Draft]) -> list[str]:
    """The runs that have more than one source."""
    return [
        run_id
        for run_id, draft in drafts.items()
        if draft.states or len({launch.file.format for launch in draft.kept}) > 1
    ]


def _known(rows: Frames, contested: pl.DataFrame, states: Frames) -> pl.DataFrame:
    """The `entry` and `log_key` of each value of these entries that a better source has too."""
    is_contested = pl.col("run_id").is_in(contested["run_id"].unique().to_list())
    of_logs = {name: as_text(_of_entries(frame, contested)) for name, frame in rows.items()}
    of_states = {name: frame.filter(is_contested) for name, frame in states.items()}
    values = pl.concat(
        [
            long_form(of_states, *_PLACE).with_columns(rank=0, entry=-1),
            long_form(of_logs, *_PLACE, "rank", "entry"),
        ],
        how="diagonal_relaxed",
    )
    # A key can be logged twice at one step, and the second is known only if it is so in both.
    nth = pl.int_range(pl.len()).over(*_PLACE, "log_key", "rank")
    best_rank = pl.col("rank").min().over(*_PLACE, "log_key", "nth")
    return (
        values.with_columns(nth=nth).filter(pl.col("rank") > best_rank).select("entry", "log_key")
    )


def _with_log_indexes(
    entries: pl.DataFrame, known: pl.DataFrame, states: Frames, drafts: Mapping[str, Draft]
) -> pl.DataFrame:
    """The entries that are new to their run, with the `log_index` that they get after the state's.

    A state is the whole record of the steps that it has passed, so it gets no entry among them.
    Only an eval from before `train` was called is not in it. That gets an index below 0.
    """
    state_steps = pl.concat(frame.select("run_id", "step") for frame in states.values())
    step = pl.col("step")
    spans = state_steps.group_by("run_id").agg(state_start=step.min(), state_end=step.max())
    firsts = {i: d.states.latest.history.entries if d.states else 0 for i, d in drafts.items()}
    new = entries.filter(~pl.col("entry").is_in(known["entry"].implode())).join(
        spans, "run_id", "left", maintain_order="left"
    )
    # The entries of one log keep their order, even where its steps go back.
    reached = step.cum_max().forward_fill().over("run_id", "rank")
    place = pl.int_range(pl.len()).over("run_id")
    later = (
        new.filter((step >= pl.col("state_end")).fill_null(True))
        .sort(reached, "is_post_training", "entry", nulls_last=True)
        .with_columns(log_index=(place + pl.col("run_id").replace_strict(firsts)).cast(pl.Int64))
    )
    baselines = new.filter(step == 0, pl.col("state_start") > 0, "is_eval")
    earlier = baselines.with_columns(log_index=(place - pl.len().over("run_id")).cast(pl.Int64))
    return pl.concat([earlier, later])


def _strays(
    rows: Frames, entries: pl.DataFrame, known: pl.DataFrame, indexed: pl.DataFrame, states: Frames
) -> pl.DataFrame:
    """Values that their run lacks, in entries that it has. Each joins the last entry at its step.

    Gives their `entry`, `log_key` and `log_index`. Printed values are too coarse to add any.
    """
    old = entries.filter(~pl.col("is_printed")).join(indexed, "entry", "anti")
    keyed = (rows[table.name] for table in VALUE_TABLES if table is not TRAIN_LOGS)
    values = pl.concat(
        as_text(_of_entries(frame, old).select(*_PLACE, "entry", "log_key")) for frame in keyed
    )
    strays = values.join(known, ["entry", "log_key"], "anti")
    if strays.is_empty():
        return strays.select("entry", "log_key", log_index=pl.col("entry"))
    hosts = pl.concat(
        frame.select(*_PLACE, "log_index")
        for frame in (long_form(states, *_PLACE, "log_index"), indexed)
    )
    return (
        strays.join(hosts.group_by(*_PLACE).max(), _PLACE)
        .sort("entry")
        .unique(["run_id", "log_index", "log_key"], keep="first")
        .select("entry", "log_key", "log_index")
    )
