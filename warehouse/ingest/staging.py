"""Gathering what the batches of one ingest return into one commit."""

from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from warehouse.ingest.batch import Outcome
from warehouse.ingest.names import Names
from warehouse.store.commit import Commit
from warehouse.store.manifest import Manifest
from warehouse.tables import RUNS

_RUNS_A_PART = 2_000


class Staging:
    def __init__(self, root: Path, before: Manifest | None) -> None:
        self._commit = Commit(root, before)
        self._retired: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        self._runs: list[list[Any]] = []
        self._is_changed = False
        self._now = datetime.now(UTC).replace(tzinfo=None)
        self._names: Names | None = None
        self._stored: dict[str, tuple[str, datetime]] = {}

    def add(self, outcome: Outcome) -> None:
        for table, part in outcome.stage(self._commit.root).parts.items():
            self._commit.add_staged(table, part)
        for table, keys in outcome.retired.items():
            self._retired[table] |= keys
        self._is_changed |= bool(outcome.parts or any(outcome.retired.values()))
        for row, depth, leading_file in outcome.runs:
            names = self._load_names()
            row["run_name"], row["first_ingested_at"] = self._stored.get(row["run_id"]) or (
                names.choose(row["run_dir"], depth, leading_file),
                self._now,
            )
            self._runs.append([row[name] for name in RUNS.columns])
        if len(self._runs) >= _RUNS_A_PART:
            self._flush_runs()

    def publish(self) -> Manifest:
        """Commit, unless there is a manifest and nothing would change."""
        if self._commit.before and not self._is_changed:
            return self._commit.before
        from warehouse.store.rewrite import compact, retire

        self._flush_runs()
        retire(self._commit, self._retired)
        compact(self._commit)
        return self._commit.publish()

    def _load_names(self) -> Names:
        if self._names is None:
            from warehouse.store.frames import read_rows

            root, before = self._commit.root, self._commit.before
            columns = ["run_id", "run_name", "run_dir", "first_ingested_at"]
            rows = read_rows(root, before.tables[RUNS.name] if before else [], columns)
            self._stored = {run_id: (name, since) for run_id, name, _, since in rows}
            self._names = Names({name: run_dir for _, name, run_dir, _ in rows})
        return self._names

    def _flush_runs(self) -> None:
        from warehouse.store.frames import encode, frame_of

        if self._runs:
            self._commit.add(RUNS.name, *encode(frame_of(RUNS, self._runs)))
            self._runs = []
