"""Building per-run tables for some runs at a time.

A batch is a scratch database in which every input has its usual name but only the batch's runs,
so a model's SQL runs there as written.
"""

from collections.abc import Collection, Sequence
from functools import partial

from duckdb import DuckDBPyConnection

from warehouse.engine import identifier
from warehouse.models.base_tables import CHANGED
from warehouse.models.draft import Draft
from warehouse.models.model import DIRECTION_SETTINGS, PROVIDED, STAGING, Model
from warehouse.models.running import require_columns, run_model
from warehouse.models.steps import side_by_side

#: Log entries to a batch, which bounds a build's memory whatever the size of the archive.
BATCH_ENTRIES = 2_500_000
_RUN_WEIGHT = 50
_CREATE = "create table warehouse.{0} as from batch.{0}"
_INSERT = "insert into warehouse.{0} from batch.{0}"


def create_per_run(draft: Draft, models: Sequence[Model], targets: Collection[str]) -> None:
    """Make the `targets`, with the rows of every run."""
    if not targets:
        return
    match _cut_batches(draft.engine, "runs"):
        case []:
            _run_batch(draft, models, targets, None, f"{_CREATE} limit 0")
        case [_]:
            _run_batch(draft, models, targets, None, _CREATE)
        case [first, *later]:
            _run_batch(draft, models, targets, first, _CREATE)
            for batch in later:
                _run_batch(draft, models, targets, batch, _INSERT)


def update_per_run(draft: Draft, models: Sequence[Model], targets: Collection[str]) -> None:
    """Replace the rows that the `targets` hold of the runs in `CHANGED`."""
    if not targets:
        return
    changed = f"where run_id in (from {CHANGED})"
    with side_by_side(draft.engine) as steps:
        for model in (model for model in models if model.name in targets):
            steps.sql(model.name, f"delete from {model.relation} {changed}")
        batches = _cut_batches(draft.engine, f"runs {changed}")
    for batch in batches:
        _run_batch(draft, models, targets, batch, _INSERT)


def _run_batch(
    draft: Draft, models: Sequence[Model], targets: Collection[str], batch: int | None, keep: str
) -> None:
    """Work out the targets for one batch, or for all runs, and put each in the file with `keep`."""
    computed, inputs = _needed(models, targets)
    schemas = PROVIDED | {model.name: model.schema for model in models}
    constant = {DIRECTION_SETTINGS.name, *(model.name for model in models if model.is_constant)}
    in_batch = f"where run_id in (select run_id from scratch.run_batches where batch = {batch})"
    compute = _compute if keep == _INSERT else _check_and_compute

    draft.engine.execute(f"attach ':memory:' as batch; create schema batch.{STAGING}")
    with side_by_side(draft.engine, "batch") as steps:
        for name in inputs:
            relation = identifier(schemas[name], name)
            kind, rows = ("view", "") if batch is None or name in constant else ("table", in_batch)
            steps.sql(name, f"create {kind} {relation} as from warehouse.{relation} {rows}")
        for model in computed:
            steps.add(model.name, partial(compute, model), model.depends_on)
            if model.name in targets:
                steps.sql(f"keep/{model.name}", keep.format(model.relation), [model.name])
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


def _cut_batches(engine: DuckDBPyConnection, runs: str) -> list[int]:
    engine.execute(f"""
        create or replace table scratch.run_batches as
        select run_id,
            sum(log_entries + {_RUN_WEIGHT}) over (order by rowid) // {BATCH_ENTRIES} as batch
        from {runs}
    """)
    rows = engine.sql("select distinct batch from scratch.run_batches order by 1").fetchall()
    return [batch for (batch,) in rows]


def _compute(model: Model, engine: DuckDBPyConnection) -> None:
    run_model(model, f"create table {model.relation} as", engine)


def _check_and_compute(model: Model, engine: DuckDBPyConnection) -> None:
    if not model.is_bundled:
        # DuckDB refuses a view whose columns depend on the rows, and so might differ by batch.
        run_model(model, f"create view {model.relation} as", engine)
        engine.execute(f"drop view {model.relation}")
    _compute(model, engine)
    require_columns(model, engine)
