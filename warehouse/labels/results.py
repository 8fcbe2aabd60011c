"""Importing, removing, attaching and listing benchmark scores."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import polars as pl

from warehouse.errors import UsageError, WarehouseError, did_you_mean
from warehouse.ingest.pipeline import assign_and_write
from warehouse.labels.score_sheet import ScoreRow, read_score_sheet
from warehouse.query.run_lookup import (
    LAST,
    choose_runs,
    find_run,
    run_names,
    stored_runs,
    warn_of_later_runs,
)
from warehouse.results.attach import UNATTACHED, attach_results, replace_rows
from warehouse.results.matching import stated_folder_of
from warehouse.results.sheet_rows import NO_SUCH_NAME
from warehouse.runs.changes import Changes
from warehouse.runs.identity.registry import Registry
from warehouse.secrets.logins import without_logins
from warehouse.sources.places import as_stored
from warehouse.store.frames import frame_of, read_table
from warehouse.store.manifest import Manifest
from warehouse.store.schema import FILE_SCORES, OTHER_FOLDERS, SHEET_SCORES
from warehouse.store.transaction import Rows, Transaction
from warehouse.tables import FROM_SHEET, RESULTS, RUNS, WAY_OF_MEASURING

_HINTS = 10


@dataclass(frozen=True, eq=False)
class Results:
    """The outcome of `Warehouse.results`."""

    #: The scores that were listed, imported, attached or removed: `run_name`, and the columns of
    #: `results`.
    scores: pl.DataFrame
    #: How many of all stored scores now have each status.
    stored: Counter[str]
    warnings: tuple[str, ...] = ()


class Choice(NamedTuple):
    """Some rows of `results`. Each field that is given narrows them."""

    runs: list[str]
    unattached: bool = False
    key: str | None = None
    step: int | None = None
    file: Path | None = None


class Change(NamedTuple):
    """A change to the stored scores, whose options have been checked."""

    apply: Callable[[Path, Manifest | None], tuple[Manifest, Results]]
    #: Imported scores may come before any run, and so make a warehouse.
    needs_a_warehouse: bool = True


def change_asked_for(choice: Choice, attach: str | None, *, remove: bool) -> Change | None:
    """None if the options only choose scores to list. A spreadsheet is read here."""
    if attach is not None:
        if choice != Choice(choice.runs) or len(choice.runs) != (0 if remove else 1):
            raise UsageError("Give --attach MODEL with one run, or with --remove alone.")
        return Change(partial(state_run, model=attach, run=next(iter(choice.runs), None)))
    if remove:
        if choice == Choice([]):
            raise UsageError("Say which scores to remove, or give '*' for those of all runs.")
        return Change(partial(remove_scores, choice=choice))
    if choice.file is None:
        return None
    if choice != Choice([], file=choice.file):
        raise UsageError("A file of scores names its own runs and steps. Give it alone.")
    rows = read_score_sheet(choice.file)
    return Change(partial(import_scores, path=choice.file, rows=rows), needs_a_warehouse=False)


def listed(root: Path, manifest: Manifest, choice: Choice) -> Results:
    return _outcome(root, manifest, _chosen(root, manifest, choice))


def import_scores(
    root: Path, manifest: Manifest | None, path: Path, rows: Sequence[ScoreRow]
) -> tuple[Manifest, Results]:
    """A score replaces the imported one of its model, step and way of measuring, and no other."""
    transaction, file = Transaction.begin(root, manifest), as_stored(str(path))
    rows = _with_latest_runs(root, manifest, rows) if manifest else rows
    _require_agreement(path, rows)
    stored = transaction.read(SHEET_SCORES)
    # The later of two rows is the one that stays, even if the clock has been set back.
    latest = stored.select(pl.col("evaluated_at").max() + pl.duration(microseconds=1)).item()
    now = max(filter(None, [datetime.now(UTC).replace(tzinfo=None), latest]))
    new = [(file, row.run_id, row.model, row.step, now, *row.score) for row in rows]
    transaction.add(SHEET_SCORES, frame_of(SHEET_SCORES, new))
    transaction.end_step()
    warnings = attach_results(transaction)
    scores = transaction.read(RESULTS)
    imported = scores.filter(path=file, evaluated_at=now)
    manifest = transaction.publish()
    runs = read_table(root, manifest, RUNS)
    warnings += [*_near_names(imported, runs), *_oddities(imported, scores, runs)]
    return manifest, _outcome(root, manifest, imported, warnings)


def remove_scores(
    root: Path, manifest: Manifest | None, choice: Choice
) -> tuple[Manifest, Results]:
    """A file's scores would come back with the next ingest, so they go only once it has gone."""
    assert manifest
    transaction, chosen = Transaction.begin(root, manifest), _chosen(root, manifest, choice)
    removed = chosen.filter(source=FROM_SHEET)
    stored = transaction.read(SHEET_SCORES)
    kept = stored.join(removed, RESULTS.key, "anti", nulls_equal=True)
    replace_rows(transaction, SHEET_SCORES, stored, kept)
    transaction.end_step()
    if choice.file and choice == Choice([], file=choice.file):
        _drop_what_is_gone(transaction, as_stored(str(choice.file)))
        removed = chosen.filter(pl.col("is_present").ne_missing(True))
    if removed.is_empty():
        advice = (
            " To remove those of a file, delete it, ingest its folder again, and give the file "
            "with --from."
        )
        raise WarehouseError(f"No imported score is among these.{advice if chosen.height else ''}")
    warnings = attach_results(transaction)
    manifest = transaction.publish()
    return manifest, _outcome(root, manifest, removed, warnings)


def state_run(
    root: Path, manifest: Manifest | None, model: str, run: str | None
) -> tuple[Manifest, Results]:
    """Say whose the folder in a model's path is or, with no run, take that back."""
    assert manifest
    transaction, folder = Transaction.begin(root, manifest), stated_folder_of(model)
    named = transaction.read(RESULTS)["model"].drop_nulls().unique().to_list()
    if not (models := [each for each in named if stated_folder_of(each) == folder]):
        raise WarehouseError(f"No result names the model '{model}'.{did_you_mean(model, named)}")
    own = transaction.read(OTHER_FOLDERS).filter(other_dir=folder)
    rows = own.filter(~pl.col("is_stated")).rows()
    if run is not None:
        with stored_runs(root, manifest) as engine:
            rows.append((folder, find_run(engine, run), True))
    elif len(rows) == own.height:
        raise WarehouseError(f"'{model}' was never given to a run with --attach.")
    transaction.retire(OTHER_FOLDERS, [folder])
    transaction.apply(Rows({OTHER_FOLDERS.name: rows}))
    transaction.end_step()
    warnings = attach_results(transaction)
    scores = transaction.read(RESULTS).filter(pl.col("model").is_in(models))
    manifest = transaction.publish()
    return manifest, _outcome(root, manifest, scores, warnings)


def _chosen(root: Path, manifest: Manifest, choice: Choice) -> pl.DataFrame:
    scores = read_table(root, manifest, RESULTS)
    if choice.runs:
        spellings = {text: {text, without_logins(text)} for text in choice.runs}
        is_named = pl.col("model").is_in([*chain(*spellings.values())])
        of_no_run = pl.col("run_id").is_null() & is_named
        models = set(scores.filter(of_no_run)["model"])
        with stored_runs(root, manifest) as engine:
            run_ids = choose_runs(
                engine, [x for x in choice.runs if models.isdisjoint(spellings[x])]
            )
        scores = scores.filter(of_no_run | pl.col("run_id").is_in(list(run_ids)))
    if choice.key is not None and choice.key not in (keys := set(scores["log_key"])):
        raise WarehouseError(f"No score is called '{choice.key}'.{did_you_mean(choice.key, keys)}")
    file = choice.file and as_stored(str(choice.file))
    for column, wanted in {"log_key": choice.key, "step": choice.step, "path": file}.items():
        scores = scores if wanted is None else scores.filter(pl.col(column) == wanted)
    return scores.filter(pl.col("status").is_in(UNATTACHED)) if choice.unattached else scores


def _outcome(
    root: Path, manifest: Manifest, scores: pl.DataFrame, warnings: Sequence[str] = ()
) -> Results:
    names = read_table(root, manifest, RUNS).select("run_id", "run_name")
    named = scores.join(names, "run_id", "left").select("run_name", *RESULTS.columns)
    order = ("run_name", "step", "model", *WAY_OF_MEASURING, "evaluated_at", "path")
    stored = Counter(read_table(root, manifest, RESULTS)["status"])
    return Results(named.sort(order, nulls_last=True), stored, tuple(warnings))


def _with_latest_runs(root: Path, manifest: Manifest, rows: Sequence[ScoreRow]) -> list[ScoreRow]:
    """`bert@last` means the run that is the latest now, and not one that comes later."""
    with stored_runs(root, manifest) as engine:
        names = {row.model for row in rows if row.model.endswith(LAST)}
        ids = {name: find_run(engine, name) for name in names}
        given = {row.model for row in rows if not row.run_id}
        named = (run_id for run_id, name in run_names(engine).items() if name in given)
        warn_of_later_runs(engine, named, ())
    return [row._replace(run_id=ids.get(row.model, row.run_id)) for row in rows]


def _require_agreement(path: Path, rows: Sequence[ScoreRow]) -> None:
    values: dict[tuple[object, ...], float] = {}
    for row in rows:
        if values.setdefault(row.subject, row.score.value) != row.score.value:
            raise WarehouseError(
                f"{path}, line {row.line}: an earlier row gives {row.model} another "
                f"{row.score.log_key} at this step. Keep one of the two, or tell them apart by "
                "step, shots or limit."
            )


def _drop_what_is_gone(transaction: Transaction, file: str) -> None:
    """Take out of the ledger what this file held before it was deleted or written over."""
    registry = Registry(transaction)
    run_dirs = transaction.read(FILE_SCORES).filter(path=file, is_present=False)["run_dir"]
    registry.open(run_dirs)
    for folder in registry.folders.values():
        logs = folder.files.logs
        kept = tuple(log for log in logs.files if log.is_present or log.path != file)
        folder.files = replace(folder.files, logs=replace(logs, files=kept))
    assign_and_write(registry, Changes())


def _near_names(imported: pl.DataFrame, runs: pl.DataFrame) -> Iterator[str]:
    """Looking for a near name is slow, so only the first few get a hint."""
    for model in imported.filter(detail=NO_SUCH_NAME)["model"].unique().sort().head(_HINTS):
        if hint := did_you_mean(model, runs["run_name"]):
            yield f"No run is called '{model}'.{hint}"


def _oddities(imported: pl.DataFrame, scores: pl.DataFrame, runs: pl.DataFrame) -> Iterator[str]:
    """What is stored as it was given, but is likely a mistake."""
    late = imported.join(runs, "run_id").filter(pl.col("step") > pl.col("global_step"))
    steps = late.select("run_name", "step", "global_step").unique().sort(pl.all())
    for name, step, last_step in steps.iter_rows():
        yield f"{name} has scores for step {step:,}, but has only reached step {last_step:,}."
    is_a_share = pl.col("value").is_between(0, 1).all().alias("is_a_share")
    scales = scores.group_by("log_key", "path").agg(is_a_share, top=pl.col("value").max())
    mixed = scales.group_by("log_key").agg(pl.col("is_a_share").any(), pl.col("top").max())
    mixed = mixed.filter(pl.col("is_a_share") & pl.col("top").is_between(10, 100))
    for key in mixed.join(imported, "log_key", "semi")["log_key"].sort():
        yield f"{key} is a share in one file, and seems to be a percentage in another. Add % signs."
