"""Several files may tell of one evaluation, since files are copied and moved. It gets one row.

The rows here are those of `file_scores`, each with its attachment.
"""

from collections.abc import Iterable

import polars as pl

from warehouse.results.known_runs import KnownRun
from warehouse.tables import RESULTS, WAY_OF_MEASURING

_CHECKPOINT_AROUND = r"^.*checkpoint-\d+/"


def each_score_once(rows: pl.DataFrame, runs: Iterable[KnownRun]) -> pl.DataFrame:
    return _without_copies(_without_files_taken_along(rows, runs))


def _without_files_taken_along(rows: pl.DataFrame, runs: Iterable[KnownRun]) -> pl.DataFrame:
    """A run that moves may take along a file that an earlier run left in its checkpoint.

    That score stays the earlier run's, under the file's old path.
    """
    pairs = sorted({(known.run.run_dir, old) for known in runs for old in known.former_dirs})
    if not pairs:
        return rows
    moves = pl.DataFrame(pairs, ["run_dir", "former_dir"], orient="row")
    file, time = ["run_dir", "checksum", "within_run"], pl.col("modified_at")
    left_behind = (
        rows.filter(~pl.col("is_present"), time == time.max().over(file))
        .select("checksum", "within_run", former_dir="run_dir", owner="run_id")
        .drop_nulls()
        .unique()
    )
    first_at_the_new_path = rows.filter(time == time.min().over(file))
    both = first_at_the_new_path.join(left_behind.join(moves, "former_dir"), file)
    taken_along = both.filter(pl.col("run_id").ne_missing(pl.col("owner")))
    return rows.join(taken_along, ["path", "checksum", "modified_at"], "anti")


def _without_copies(rows: pl.DataFrame) -> pl.DataFrame:
    """A score is listed under a file that still holds it or else under the last that did."""
    names_a_model, is_attached = pl.col("model").is_not_null(), pl.col("status") == "attached"
    # A file that was moved has kept its time. Any file that names a model is known by its content.
    one_file = ["checksum", "model", "within_run", "written_at"]
    is_left_behind = names_a_model | ~pl.col("is_present")
    is_a_stray_copy = is_left_behind & ~is_attached & is_attached.any().over(one_file)
    # Unattached files are copies only within one checkpoint or, if they name no model, one folder.
    checkpoint = pl.col("path").str.extract(_CHECKPOINT_AROUND, 0)
    folder = pl.col("path").str.replace("[^/]*$", "")
    place = (
        pl.when(pl.col("forgotten_id").is_not_null())
        .then("within_run")
        .when(~is_attached)
        .then(pl.when(names_a_model).then(checkpoint).otherwise(folder))
    )
    one_score = ["run_id", "forgotten_id", "step", "model", "place", *WAY_OF_MEASURING]
    is_listed_already = ~pl.struct(*one_file, *WAY_OF_MEASURING).is_first_distinct()
    return (
        rows.filter(~is_a_stray_copy)
        .with_columns(place=place)
        .sort(~pl.col("is_present"), -pl.col("modified_at") * ~pl.col("is_present"), "path")
        .filter(is_attached | pl.col("is_present") | ~is_listed_already)
        .unique([*one_score, "value", "stated_at"], keep="first", maintain_order=True)
        .unique(RESULTS.key, keep="first")
    )
