"""The store's own tables, which hold what it must remember beside the base tables."""

from dataclasses import replace

from warehouse.layout import INTERNAL, LEDGER_PARTS, PARQUET
from warehouse.tables import BASE_TABLES, LABELS, RESULTS, Table

LEDGER = Table(
    "ledger",
    "For each run folder, all that is known of its files. Read only if it changed.",
    ("run_dir",),
    {
        "run_dir": ("VARCHAR", "The run folder."),
        "record": ("VARCHAR", "JSON: its files, runs and snapshots. NULL in a further row."),
        "histories": ("BLOB", "For each run, a digest of each entry, then the step of each."),
        "parsed_logs": ("BLOB", "What was read of its logs. It goes on in the further rows."),
    },
)
CATALOG = Table(
    "catalog",
    "One row per run folder, with the little that every command needs.",
    ("run_dir",),
    {
        "run_dir": ("VARCHAR", "The run folder."),
        "number": ("BIGINT", "Stands for the folder in the ranges of parts."),
        "revision": ("VARCHAR", "New whenever a row that was ingested for its runs changes."),
        "signature": ("VARCHAR", "Digest of the last listing; empty if it must be read again."),
        "tally": ("VARCHAR", "JSON: what that ingest counted, to tell again if nothing changes."),
        "named": ("VARCHAR", "JSON: files that are read only because the user named them."),
        "mount": ("VARCHAR", "Where the disk that holds it was mounted; NULL for a URL."),
        "run_ids": ("VARCHAR", "The ids of its runs, forgotten ones too, between spaces."),
        "starts": ("VARCHAR", "The `start` of each trace of a run or log, between spaces."),
        "runs": ("VARCHAR", "JSON: each run's number, name and trace."),
        "logs": ("VARCHAR", "JSON: its `LogLinks`; NULL if it has no log."),
    },
)
FORGOTTEN_LABELS = replace(
    LABELS, name="forgotten_labels", description="The labels of forgotten runs, for a restore."
)
#: The columns of `results` that hold the fields of a `parse.scores.Score`, in their order.
_SCORE_FIELDS = (
    *("log_key", "value", "std_error", "task", "metric", "filter", "shots", "sample_limit"),
    *("higher_is_better", "task_group", "harness", "eval_setup", "task_set"),
)
_SCORE = {name: RESULTS.columns[name] for name in _SCORE_FIELDS}
FILE_SCORES = Table(
    "file_scores",
    "One row per score in the ledger's files, so that attaching them need not open the ledger.",
    ("run_dir",),
    {
        "run_dir": ("VARCHAR", "The folder whose record has the file."),
        "path": ("VARCHAR", "The file."),
        "checksum": ("BIGINT", "Of all that was read of the file, and so equal for its copies."),
        "modified_at": ("DOUBLE", "When the file was written, in seconds since 1970."),
        **{name: RESULTS.columns[name] for name in ("is_present", "source", "model", "base_model")},
        "is_from_hub": ("BOOLEAN", "The file proves that the model was fetched from the hub."),
        "started_at": ("DOUBLE", "When the file says that it was measured, in seconds since 1970."),
        **_SCORE,
    },
)
SHEET_SCORES = Table(
    "sheet_scores",
    "One row per score that was imported from a spreadsheet. No scan changes them.",
    ("path",),
    {
        "path": ("VARCHAR", "The spreadsheet."),
        "run_id": ("VARCHAR", "The run, forgotten or not, from the time that its name was found."),
        **{name: RESULTS.columns[name] for name in ("model", "step", "evaluated_at")},
        **_SCORE,
    },
)
OTHER_FOLDERS = Table(
    "other_folders",
    "One row per run and folder, other than its own, by which a result may name it.",
    ("other_dir",),
    {
        "other_dir": ("VARCHAR", "The folder."),
        "run_id": ("VARCHAR", "The run."),
        "is_stated": ("BOOLEAN", "A person has said so. Otherwise the run has moved from there."),
    },
)
_OWN_TABLES = (LEDGER, CATALOG, FORGOTTEN_LABELS, FILE_SCORES, SHEET_SCORES, OTHER_FOLDERS)
STORED_TABLES = BASE_TABLES | {table.name: table for table in _OWN_TABLES}


def folder_of(table: str) -> str:
    """Where a table's parts lie in the warehouse's folder."""
    if table == LEDGER.name:
        return LEDGER_PARTS
    return f"{PARQUET if table in BASE_TABLES else INTERNAL}/{table}"


def types_of(table: Table) -> dict[str, str]:
    return {column: sql_type for column, (sql_type, _) in table.columns.items()}
