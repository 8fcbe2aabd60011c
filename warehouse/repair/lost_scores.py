"""Bringing back scores from their second copy, where parity cannot make a part again."""

from collections.abc import Container
from dataclasses import replace

import polars as pl

from warehouse.formats.registry import all_formats, format_by_name
from warehouse.parse.parsed_log import LogBuilder
from warehouse.parse.scores import Evaluation, Score, note_evaluation
from warehouse.repair.catalog_from_ledger import read_all
from warehouse.results.files import gives_scores
from warehouse.runs.log_file import LogFile
from warehouse.runs.record import Record
from warehouse.sources import paths
from warehouse.store.commit import Commit
from warehouse.store.frames import conformed
from warehouse.store.rewrite import add_rows
from warehouse.store.schema import FILE_SCORES, OTHER_FOLDERS, SHEET_SCORES
from warehouse.tables import FROM_SHEET, RESULTS


def recover_scores(commit: Commit, damaged: Container[str]) -> tuple[list[str], list[str]]:
    """Given the tables that have lost a part. Says what was done, and what is lost."""
    done, lost = [], []
    if SHEET_SCORES.name in damaged:
        shown = conformed(SHEET_SCORES, read_all(commit, RESULTS).filter(source=FROM_SHEET))
        missing = shown.join(read_all(commit, SHEET_SCORES), RESULTS.key, "anti", nulls_equal=True)
        add_rows(commit, {SHEET_SCORES.name: missing}, None)
        if missing.height:
            done.append(f"Imported scores copied back from {RESULTS.name}: {missing.height:,}.")
        else:
            lost.append("Scores that were imported from a spreadsheet are lost. Import it again.")
    if OTHER_FOLDERS.name in damaged:
        lost.append(
            "The folders that runs had moved from, or were given with `warehouse results "
            "--attach`, are lost. `warehouse results --unattached` lists what that has detached."
        )
    return done, lost


def with_score_files(commit: Commit, records: dict[str, Record]) -> dict[str, Record]:
    """The records with each file of scores that only `file_scores` still knows."""
    recorded = {log.path for record in records.values() for log in record.logs.files}
    rows = read_all(commit, FILE_SCORES).filter(~pl.col("path").is_in(recorded))
    about = [column for column in FILE_SCORES.columns if column not in Score._fields]
    by_content = next(x for x in all_formats() if gives_scores(x) and x.is_found_by_content)
    records = dict(records)
    for file, scores in rows.group_by(about, maintain_order=True):
        run_dir, path, _, modified_at, is_present, source, *model = file
        builder, own = LogBuilder(), list(map(Score._make, scores.select(Score._fields).rows()))
        note_evaluation(builder, Evaluation(source, own, *model))
        log_format = format_by_name(paths.split(path)[1]) or by_content
        log = LogFile(path, log_format, modified_at=modified_at, is_present=is_present)
        record = records.get(run_dir, Record())
        files = (*record.logs.files, log.holding(builder.close()))
        records[run_dir] = replace(record, logs=replace(record.logs, files=files))
    return records
