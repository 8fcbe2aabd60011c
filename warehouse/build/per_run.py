"""Building per-run tables for some runs at a time.

A batch is a scratch database in which every input has its usual name but only the batch's runs.
A name is looked for there first, and then in the warehouse, so a model's SQL runs as written.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

from duckdb import DuckDBPyConnection

from warehouse.build.base_tables import CHANGED
from warehouse.build.model import DIRECTION_SETTINGS, PROVIDED, STAGING, Model
from warehouse.build.parallel import Tasks
from warehouse.build.plan import Plan
from warehouse.build.run_model import require_columns, run_model
from warehouse.engine import identifier, literal
from warehouse.tables import BASE_TABLES, RUNS

#: A batch holds this many log entries, which bounds a build's memory on any archive.
BATCH_ENTRIES = 2_500_000
_RUN_WEIGHT = 50
_BATCH_FIRST = f"batch.main,batch.{STAGING},warehouse.main,warehouse.{STAGING}"
#: Computes a model for one batch and adds its rows to the database. The rows stay readable in the
#: batch, for the models that come after it.
_Make = Callable[[Model, DuckDBPyConnection], None]


@dataclass(frozen=True)
class PerRun:
    """Adds the tasks that make per-run tables. Each table's last task has that table's name."""

    engine: DuckDBPyConnection
    tasks: Tasks
    plan: Plan

    def create(self, targets: Collection[str]) -> None:
        """Make the `targets`, with the rows of every run."""
        if not targets:
            return
        self.tasks.wait_for(RUNS.name)
        match _cut_batches(self.engine, RUNS.name):
            case []:
                self._add_batch(targets, None, self._create_empty)
            case [_]:
                self._add_batch(targets, None, self._create)
            case [first, *later]:
                self.tasks.wait()
                by_run = _inputs_by_run(self.plan.models, targets)
                _locate_batches(self.engine, by_run & BASE_TABLES.keys())
                self._add_batch(targets, first, self._create, is_located=True)
                for batch in later:
                    self.tasks.wait()
                    self._add_batch(targets, batch, _append, is_located=True)

    def update(self, targets: Collection[str]) -> None:
        """Replace the rows that the `targets` hold of the runs in `CHANGED`."""
        if not targets:
            return
        changed = f"where run_id in (from {CHANGED})"
        for model in (model for model in self.plan.models if model.name in targets):
            self.tasks.sql(model.name, f"delete from {model.relation} {changed}")
        self.tasks.wait()
        for batch in _cut_batches(self.engine, f"{RUNS.name} {changed}"):
            self._add_batch(targets, batch, _append)
            self.tasks.wait()

    def _add_batch(
        self, targets: Collection[str], batch: int | None, make: _Make, *, is_located: bool = False
    ) -> None:
        """Work out the targets for one batch, or for all runs. No other batch may be under way."""
        computed, inputs = _needed(self.plan.models, targets)
        by_run = set() if batch is None else _inputs_by_run(self.plan.models, targets)
        in_batch = f"where run_id in (select run_id from scratch.run_batches where batch = {batch})"
        spans = _row_spans(self.engine, batch) if is_located else {}
        compute = _compute if make is _append else _check_and_compute

        self.engine.execute(f"""
            detach database if exists batch;
            attach ':memory:' as batch;
            create schema batch.{STAGING}
        """)
        for name in sorted(by_run):
            within = f"and {spans.get(name, 'false')}" if is_located and name in BASE_TABLES else ""
            rows = f"from warehouse.{inputs[name]} {in_batch} {within}"
            self.tasks.sql(name, f"create table batch.{inputs[name]} as {rows}")
        for model in computed:
            task = partial(make if model.name in targets else compute, model)
            self.tasks.add(model.name, task, model.depends_on, _BATCH_FIRST)

    def _create(self, model: Model, engine: DuckDBPyConnection) -> None:
        """The table holds only this batch's rows, so the batch needs no copy of its own."""
        if model.name in self.plan.prebuilt:
            run_model(model, f"insert into warehouse.{model.relation}", engine)
            return
        _require_fixed_columns(model, engine)
        run_model(model, f"create table warehouse.{model.relation} as", engine)
        require_columns(model, engine)

    def _create_empty(self, model: Model, engine: DuckDBPyConnection) -> None:
        """With no run there is no row, even if the SQL makes some from nothing."""
        if model.name not in self.plan.prebuilt:
            self._create(model, engine)
            engine.execute(f"delete from warehouse.{model.relation}")


def _needed(
    models: Sequence[Model], targets: Collection[str]
) -> tuple[list[Model], dict[str, str]]:
    """The models to compute (the targets and the views that they read), and their input tables."""
    needed = set(targets)
    computed: list[Model] = []
    for model in reversed(models):
        is_view = model.per_run and model.materialized == "view"
        if model.name in targets or (model.name in needed and is_view):
            computed.insert(0, model)
            needed.update(model.depends_on)
    schemas = PROVIDED | {model.name: model.schema for model in models}
    inputs = sorted(needed - {model.name for model in computed})
    return computed, {name: identifier(schemas[name], name) for name in inputs}


def _inputs_by_run(models: Sequence[Model], targets: Collection[str]) -> set[str]:
    """The inputs whose rows belong to runs. A batch sees the others whole."""
    constant = {DIRECTION_SETTINGS.name, *(model.name for model in models if model.is_constant)}
    _, inputs = _needed(models, targets)
    return inputs.keys() - constant


def _locate_batches(engine: DuckDBPyConnection, tables: Collection[str]) -> None:
    """Note where each batch's rows lie in each table, so that no batch has to scan all of it."""
    engine.execute(
        "create or replace table scratch.row_spans (name text, batch int, low int8, high int8)"
    )
    for name in tables:
        engine.execute(f"""
            insert into scratch.row_spans
            select {literal(name)}, batches.batch, min(input.rowid), max(input.rowid)
            from {name} as input inner join scratch.run_batches as batches using (run_id)
            group by all
        """)


def _row_spans(engine: DuckDBPyConnection, batch: int | None) -> dict[str, str]:
    """For each table with rows of the batch, a condition that holds for all of them."""
    spans = engine.sql(f"select name, low, high from scratch.row_spans where batch = {batch}")
    return {name: f"rowid between {low} and {high}" for name, low, high in spans.fetchall()}


def _cut_batches(engine: DuckDBPyConnection, runs: str) -> list[int]:
    engine.execute(f"""
        create or replace table scratch.run_batches as
        select run_id,
            sum(log_entries + {_RUN_WEIGHT}) over (order by rowid) // {BATCH_ENTRIES} as batch
        from {runs}
    """)
    rows = engine.sql("select distinct batch from scratch.run_batches order by 1").fetchall()
    return [batch for (batch,) in rows]


def _append(model: Model, engine: DuckDBPyConnection) -> None:
    _compute(model, engine)
    engine.execute(f"insert into warehouse.{model.relation} from {model.relation}")


def _compute(model: Model, engine: DuckDBPyConnection) -> None:
    run_model(model, f"create table {model.relation} as", engine)


def _check_and_compute(model: Model, engine: DuckDBPyConnection) -> None:
    _require_fixed_columns(model, engine)
    _compute(model, engine)
    require_columns(model, engine)


def _require_fixed_columns(model: Model, engine: DuckDBPyConnection) -> None:
    if not model.is_bundled:
        # DuckDB refuses a view whose columns depend on the rows, and so might differ by batch.
        run_model(model, f"create view {model.relation} as", engine)
        engine.execute(f"drop view {model.relation}")
