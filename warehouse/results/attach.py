"""Making the rows of `results` from the stored scores and the runs as they now are."""

from collections import defaultdict
from collections.abc import Mapping

import polars as pl

from warehouse.results.copies import Copies
from warehouse.results.known_runs import KnownRun, known_runs
from warehouse.results.matching import Attachment, EarlierAttachment, Matcher, Measured
from warehouse.results.repeats import each_score_once
from warehouse.results.sheet_rows import SheetMatcher
from warehouse.runs.known_logins import KnownLogins
from warehouse.store.frames import conformed
from warehouse.store.masking import masked_rows
from warehouse.store.schema import FILE_SCORES, SHEET_SCORES
from warehouse.store.transaction import Transaction
from warehouse.tables import FROM_SHEET, RESULTS, WAY_OF_MEASURING, Table

UNATTACHED = ("unmatched", "ambiguous", "forgotten")
_ATTACHMENT = {
    "status": pl.String(),
    "run_id": pl.String(),
    "step": pl.Int64(),
    "model_dir": pl.String(),
    "detail": pl.String(),
    "forgotten_id": pl.String(),
}
#: The last second that a timestamp can show.
_YEAR_9999 = 253_402_300_799
#: A harness puts the time in a file's name, where no copy changes it.
_TIME_IN_NAME = r"(\d{4}-\d\d-\d\dT\d\d[-:]\d\d[-:]\d\d)[^/]*$"
#: What is left of a file's path when its run's folder moves.
_FROM_ITS_CHECKPOINT = r"(checkpoint-\d+/.*|[^/]*)$"


def attach_results(transaction: Transaction) -> list[str]:
    """This ends a step of the transaction. Gives a sentence for each result newly unattached."""
    logins = KnownLogins(transaction)
    runs, before = known_runs(transaction, logins), transaction.read(RESULTS)
    scores = logins.restored_rows(_with_times(transaction.read(FILE_SCORES)), "model", "base_model")
    named = scores.select("model", "path").drop_nulls().unique().rows()
    matcher = Matcher(runs.values(), Copies(transaction), named)
    of_files = each_score_once(_of_files(scores, before, matcher), runs.values())
    parts = (of_files, _of_sheets(transaction, runs, matcher, logins))
    rows = pl.concat(conformed(RESULTS, part) for part in parts).sort(RESULTS.key)
    after = masked_rows(RESULTS, rows)
    replace_rows(transaction, RESULTS, before, after)
    transaction.end_step()
    return _new_doubts(before, after)


def replace_rows(
    transaction: Transaction, table: Table, before: pl.DataFrame, after: pl.DataFrame
) -> None:
    """Write the rows of only those files or folders whose rows differ."""
    [owner] = table.replaced_by
    differing = pl.concat(
        one.join(other, list(table.columns), "anti", nulls_equal=True)
        for one, other in ((before, after), (after, before))
    )
    owners = differing[owner].unique().to_list()
    transaction.retire(table, owners)
    transaction.add(table, after.filter(pl.col(owner).is_in(owners)))


def _with_times(scores: pl.DataFrame) -> pl.DataFrame:
    # A copy has a later time than the file that the harness wrote.
    first_written = pl.col("modified_at").min().over("checksum", "model")
    written_at = pl.when(pl.col("model").is_not_null()).then(first_written).otherwise("modified_at")
    in_name = pl.col("path").str.extract(_TIME_IN_NAME).str.replace_all(":", "-")
    named_at = in_name.str.to_datetime("%Y-%m-%dT%H-%M-%S", strict=False).dt.epoch("s")
    # The name's time has no zone. So it orders evaluations, but is not held against a run's times.
    stated_at = pl.coalesce("started_at", named_at)
    evaluated_at = _as_timestamp(pl.coalesce(stated_at, written_at))
    return scores.with_columns(
        written_at=written_at, stated_at=stated_at, evaluated_at=evaluated_at
    )


def _earlier_attachments(
    scores: pl.DataFrame, before: pl.DataFrame
) -> dict[tuple[int, str | None], dict[str, list[EarlierAttachment]]]:
    """How each file and its copies were attached until now: by checksum and place, then by run."""
    same = ["model", "within_run", "evaluated_at", "log_key", "value"]
    attached = _with_places(before.drop_nulls("run_id")).select(*same, "run_id", "model_dir")
    pairs = scores.join(attached, same, nulls_equal=True).select(
        "checksum",
        "within_run",
        "run_id",
        pl.col("written_at").fill_null(0),
        pl.col("model_dir").is_not_null(),
    )
    found: dict[tuple[int, str | None], dict[str, list[EarlierAttachment]]] = defaultdict(dict)
    for checksum, within_run, run_id, *attachment in pairs.unique().iter_rows():
        found[checksum, within_run].setdefault(run_id, []).append(EarlierAttachment(*attachment))
    return found


def _with_places(scores: pl.DataFrame) -> pl.DataFrame:
    """A file that names no model is told from an equal one by where in its run it lies."""
    within_run = pl.col("path").str.extract(_FROM_ITS_CHECKPOINT)
    return scores.with_columns(within_run=pl.when(pl.col("model").is_null()).then(within_run))


def _of_files(scores: pl.DataFrame, before: pl.DataFrame, matcher: Matcher) -> pl.DataFrame:
    """Each score of each file, with its attachment."""
    scores = _with_places(scores)
    measured = ["model", "path", "is_from_hub", "started_at", "written_at", "is_present"]
    about = ["checksum", "within_run", *measured]
    files, earlier = scores.select(about).unique(), _earlier_attachments(scores, before)
    found = [
        matcher.attachment_of(Measured(*file)._replace(earlier=earlier[checksum, within_run]))
        for checksum, within_run, *file in files.iter_rows()
    ]
    return scores.join(files.hstack(_frame_of(found)), about, nulls_equal=True)


def _of_sheets(
    transaction: Transaction, runs: Mapping[str, KnownRun], matcher: Matcher, logins: KnownLogins
) -> pl.DataFrame:
    """A row that has found its run by name is given that run's id, which it then keeps."""
    stored = transaction.read(SHEET_SCORES)
    sheets = SheetMatcher(runs, matcher, set(stored.filter(pl.col("step") > 0)["model"]))
    about = ["run_id", "model", "step"]
    models = stored.select(about).unique()
    ids = [sheets.run_id_of(*model) for model in models.iter_rows()]
    models = models.with_columns(own_id=pl.Series(ids, dtype=pl.String))
    named = models.select("own_id", "model", "step").iter_rows()
    # A sheet that `results` once wrote may have the pseudonym of a login that is known by now.
    found = _frame_of([sheets.attachment_of(i, logins.restored(x), step) for i, x, step in named])
    models = models.hstack(found.rename({"run_id": "found_id", "step": "found_step"}))
    rows = stored.join(models, about, nulls_equal=True)

    # Of two rows for one model and score, as when two runs became one, the later stays.
    whose = pl.coalesce("found_id", "run_id", "model").alias("whose")
    rows = (
        rows.with_columns(run_id="own_id", step="found_step")
        .with_columns(whose)
        .sort("evaluated_at", "path", "model")
        .unique(["whose", "step", *WAY_OF_MEASURING], keep="last", maintain_order=True)
    )
    replace_rows(transaction, SHEET_SCORES, stored, conformed(SHEET_SCORES, rows))
    return rows.with_columns(run_id="found_id", source=pl.lit(FROM_SHEET))


def _frame_of(attachments: list[Attachment]) -> pl.DataFrame:
    return pl.DataFrame(list(map(tuple, attachments)), _ATTACHMENT, orient="row")


def _as_timestamp(seconds: pl.Expr) -> pl.Expr:
    microseconds = pl.when(seconds.is_between(0, _YEAR_9999)).then(seconds * 1e6)
    return microseconds.round().cast(pl.Int64).cast(pl.Datetime("us"))


def _new_doubts(before: pl.DataFrame, after: pl.DataFrame) -> list[str]:
    about = ["path", "model", "status"]
    doubts = (
        after.filter(pl.col("status").is_in(UNATTACHED))
        .join(before, about, "anti", nulls_equal=True)
        .select("path", "model", "detail")
        .unique()
        .sort(pl.all())
    )
    return [
        f"{path}: the scores{f' of {model}' if model else ''} are not attached. {detail}"
        for path, model, detail in doubts.iter_rows()
    ]
