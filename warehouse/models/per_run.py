"""Building per-run tables for some runs at a time.

A batch is a scratch database in which every input has its usual name but only the batch's runs,
so a model's SQL runs there as written.
"""

from collections.abc import Collection, Sequence
from functools import partial

from duckdb import DuckDBPyConnection

from warehouse.engine import identifier
from warehouse.errors import ModelError
from warehouse.models.base_tables import CHANGED
from warehouse.models.draft import Draft
from warehouse.models.model import DIRECTION_SETTINGS, PROVIDED, STAGING, Model
from warehouse.models.running import run_model
from warehouse.models.steps import side_by_side

#: Log entries to a batch, which bounds a build's memory whatever the size of the archive.
BATCH_ENTRIES = 2_500_000
_RUN_WEIGHT = 50


def create_per_run(draft: Draft, models: Sequence[Model], targets: Collection[str]) -> None:
    """Make the `targets`, with the rows of every run."""
    _build(draft, models, targets, is_update=False)


def update_per_run(draft: Draft, models: Sequence[Model], targets: Collection[str]) -> None:
    """Replace the rows that the `targets` hold of the runs in `CHANGED`."""
    _build(draft, models, targets, is_update=True)


def require_run_id(model: Model, engine: DuckDBPyConnection) -> None:
    if "run_id" not in map(str.lower, engine.sql(f"from {model.relation}").columns):
        raise ModelError(f"{model.path}: a per_run model needs a run_id column.")


def _build(
    draft: Draft, models: Sequence[Model], targets: Collection[str], *, is_update: bool
) -> None:
    if not targets:
        return
    computed, inputs = _needed(models, targets)
    schemas = PROVIDED | {model.name: model.schema for model in models}
    constant = {DIRECTION_SETTINGS.name, *(model.name for model in models if model.is_constant)}
    changed = f"where run_id in (from {CHANGED})"
    batches = _cut_batches(draft.engine, changed if is_update else "")
    for batch in batches:
        is_first = batch == batches[0]
        draft.engine.execute(f"attach ':memory:' as batch; create schema batch.{STAGING}")
        in_batch = f"run_id in (select run_id from scratch.run_batches where batch = {batch})"
        with side_by_side(draft.engine, "batch") as steps:
            for name in inputs:
                relation = identifier(schemas[name], name)
                is_whole = name in constant or (not is_update and len(batches) == 1)
                kind, rows = ("view", "") if is_whole else ("table", f"where {in_batch}")
                steps.sql(name, f"create {kind} {relation} as from warehouse.{relation} {rows}")
            for model in computed:
                is_new = is_first and not is_update
                steps.add(model.name, partial(_compute, model, is_new), model.depends_on)
                if model.name in targets:
                    kept, rows = f"warehouse.{model.relation}", f"from batch.{model.relation}"
                    sql = (
                        f"create table {kept} as {rows}" if is_new else f"insert into {kept} {rows}"
                    )
                    if is_first and is_update:
                        sql = f"delete from {kept} {changed}; {sql}"
                    steps.sql(f"keep {model.name}", sql, [model.name])
        draft.engine.execute("detach batch")


def _needed(models: Sequence[Model], targets: Collection[str]) -> tuple[list[Model], list[str]]:
    """What a batch works out, which is the targets and the views that they read; and its inputs."""
    needed = set(targets)
    computed: list[Model] = []
    for model in reversed(models):
        is_view = model.per_run and model.materialized == "view"
        if model.name in targets or (model.name in needed and is_view):
            computed.insert(0, model)
            needed.update(model.depends_on)
    return computed, sorted(needed - {model.name for model in computed})


def _cut_batches(engine: DuckDBPyConnection, where: str) -> list[int]:
    """With no run there is one empty batch, which still makes the tables."""
    engine.execute(f"""
        create or replace table scratch.run_batches as
        select run_id,
            sum(log_entries + {_RUN_WEIGHT}) over (order by rowid) // {BATCH_ENTRIES} as batch
        from runs {where}
    """)
    rows = engine.sql("select distinct batch from scratch.run_batches order by 1").fetchall()
    return [batch for (batch,) in rows] or [0]


def _compute(model: Model, is_new: bool, engine: DuckDBPyConnection) -> None:
    if is_new and not model.is_bundled:
        # DuckDB refuses a view whose columns depend on the rows, and so might differ by batch.
        run_model(model, f"create view {model.relation} as", engine)
        engine.execute(f"drop view {model.relation}")
    run_model(model, f"create table {model.relation} as", engine)
    if is_new:
        require_run_id(model, engine)
