"""Taking what the batches of an ingest return into its transaction."""

from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from warehouse.ingest.batch import Outcome
from warehouse.ingest.labels import refile_labels
from warehouse.ingest.names import Names, names_in_use, top_folder
from warehouse.ingest.news import FolderNews, RunNews
from warehouse.store.catalog import StoredRun, now
from warehouse.store.schema import STORED_TABLES
from warehouse.store.transaction import Rows, Transaction
from warehouse.tables import RUNS

if TYPE_CHECKING:
    from warehouse.ingest.evidence import Telling

_RUNS_A_PART = 2_000
_in_order = itemgetter(*RUNS.columns)


class Staging:
    def __init__(self, transaction: Transaction, mount_of: Callable[[str], str | None]) -> None:
        self._transaction, self._catalog = transaction, transaction.catalog
        self._mount_of = mount_of
        self._run_rows: list[tuple[Any, ...]] = []
        #: For each run whose labels must follow it, the id of the run that takes them.
        self._label_heirs: dict[str, StoredRun] = {}
        self.now = now()
        #: Each run of a changed folder as it was before this ingest; None for a new one.
        self.earlier: dict[str, StoredRun | None] = {}
        #: For each stored run that proved to be an earlier snapshot of another, the other's id.
        self.heirs: dict[str, str] = {}
        #: The losses of the forgotten runs whose states were read, by run id.
        self.forgotten: dict[str, Telling] = {}

    @cached_property
    def _names(self) -> Names:
        return names_in_use(self._catalog)

    def add(self, outcome: Outcome) -> None:
        for news in outcome.folders:
            self._add_folder(news)
        for table, part in outcome.stage(self._transaction.root).parts.items():
            self._transaction.add_part(STORED_TABLES[table], part, outcome.owners[table])
        self._transaction.apply(Rows(retired=outcome.retired))
        if len(self._run_rows) >= _RUNS_A_PART:
            self._flush_runs()

    def end_step(self) -> None:
        self._flush_runs()
        if self._label_heirs:
            refile_labels(self._transaction, self._label_heirs)
            self._label_heirs = {}
        self._transaction.end_step()

    def _add_folder(self, news: FolderNews) -> None:
        before = {run.run_id: run for run in self._catalog.runs_in(news.run_dir)}
        if news.is_empty:
            self._catalog.drop(news.run_dir)
            return
        after = {run.run_id: self._stored(run, before.get(run.run_id), news) for run in news.runs}
        self._label_heirs |= {old: after[heir] for old, heir in news.heirs.items()}
        self.heirs |= news.heirs
        for run in news.runs:
            if run.telling is not None:
                self.forgotten[run.run_id] = run.telling
            self.earlier.setdefault(run.run_id, before.get(run.run_id))
            if run.row is not None:
                self._run_rows.append(_in_order(run.row | identity_columns(after[run.run_id])))
        # A folder that is gone keeps the mount that it was last seen on.
        mount = self._mount_of(news.run_dir)
        self._catalog.put(
            news.run_dir,
            list(after.values()),
            revise=news.is_revised,
            signature=news.signature,
            tally=news.tally,
            **news.catalog_fields,
            **({"mount": mount} if mount else {}),
        )

    def _stored(self, run: RunNews, old: StoredRun | None, folder: FolderNews) -> StoredRun:
        place = (folder.run_dir, folder.depth, run.leading_file)
        if old is None:
            return StoredRun(
                run.run_id,
                self._catalog.new_run_number(),
                self._names.choose(*place),
                top_folder(folder.run_dir, folder.depth),
                self.now,
                None,
                run.outline,
                folder.run_dir,
            )
        stored = old._replace(outline=run.outline.following(old.outline))
        if old.forgotten_at and not run.is_forgotten:
            name = self._names.reclaim(old.name, folder.run_dir) or self._names.choose(*place)
            top = old.top_folder or top_folder(folder.run_dir, folder.depth)
            stored = stored._replace(name=name, top_folder=top, forgotten_at=None)
            self._label_heirs[run.run_id] = stored
        return stored

    def _flush_runs(self) -> None:
        self._transaction.apply(Rows({RUNS.name: self._run_rows}))
        self._run_rows = []


def identity_columns(run: StoredRun) -> dict[str, Any]:
    """The columns of `runs` that come from the catalog, and not from a state file."""
    return {
        "run_id": run.run_id,
        "run_name": run.name,
        "run_dir": run.run_dir,
        "first_ingested_at": datetime.fromisoformat(run.first_ingested_at),
        "top_folder": run.top_folder,
    }
