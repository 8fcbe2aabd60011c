"""Counting the runs that an ingest met through their logs."""

from collections.abc import Collection, Mapping

from warehouse.ingest.joining.context import Joined
from warehouse.ingest.log_files import Ties
from warehouse.ingest.result import IngestResult
from warehouse.store.catalog import Catalog, StoredRun


def count_runs(
    result: IngestResult,
    catalog: Catalog,
    listed: Collection[str],
    earlier: Mapping[str, StoredRun | None],
    joined: Joined,
) -> None:
    """`result` has counted each listed run that has a state, by that state alone."""
    folders = (catalog.folders.get(run_dir) for run_dir in listed)
    ties = (Ties.load(folder.logs) for folder in folders if folder and folder.logs)
    run_ids = {run_id for own in ties for run_id in own.listed_run_ids}
    for run in catalog.runs_with(run_ids | joined.grown | joined.renamed.keys()):
        by_state = joined.renamed.get(run.run_id, run)
        has_state = not run.outline.is_log_only and run.outline.presence == "present"
        if has_state and run.run_dir in listed:
            _count(result, by_state, earlier.get(by_state.run_id, by_state), -1)
        before = earlier.get(run.run_id, run)
        _count(result, run, before, 1, has_grown=run.run_id in joined.grown)


def _count(
    result: IngestResult,
    run: StoredRun,
    before: StoredRun | None,
    more: int,
    *,
    has_grown: bool = False,
) -> None:
    if run.forgotten_at:
        counter = "skipped_runs"
    elif before is None or before.forgotten_at:
        counter = "new_runs"
    elif has_grown or (run.outline.entries != before.outline.entries and _has_state(run)):
        counter = "grown_runs"
    else:
        counter = "unchanged_runs"
    setattr(result, counter, max(getattr(result, counter) + more, 0))


def _has_state(run: StoredRun) -> bool:
    return not run.outline.is_log_only
