"""Building per-run models for some runs at a time.

A batch is a scratch database in which every input has its usual name but only the batch's runs,
so a model's SQL runs there as written.
"""

from collections.abc import Collection, Sequence
from functools import partial

from warehouse.engine import identifier
from warehouse.models.draft import Draft, run_model
from warehouse.models.model import DIRECTION_SETTINGS, PROVIDED, STAGING, Model
from warehouse.models.steps import side_by_side

#: Log entries to a batch, which bounds a build's memory whatever the size of the archive.
BATCH_ENTRIES = 2_500_000
_RUN_WEIGHT = 50


def build_for_runs(
    draft: Draft, models: Sequence[Model], targets: Collection[str], runs: str | None
) -> None:
    """Add to the `targets`, all per-run tables, the rows of the runs in `runs`, or of all."""
    if not targets:
        return
    # Views are worked out once per batch; tables that are no target are copied.
    needed = set(targets)
    computed: list[Model] = []
    for model in reversed(models):
        is_view = model.per_run and model.materialized == "view"
        if model.name in targets or (model.name in needed and is_view):
            computed.insert(0, model)
            needed.update(model.depends_on)
    schemas = PROVIDED | {model.name: model.schema for model in models}
    constant = {DIRECTION_SETTINGS.name, *(model.name for model in models if model.is_constant)}
    inputs = sorted(needed - {model.name for model in computed})

    engine = draft.engine
    engine.sql(f"""
        create or replace table scratch.run_batches as
        select run_id,
            sum(log_entries + {_RUN_WEIGHT}) over (order by rowid) // {BATCH_ENTRIES} as batch
        from runs {f"where run_id in (from {runs})" if runs else ""}
    """)
    batches = engine.sql("select distinct batch from scratch.run_batches order by 1").fetchall()
    for (batch,) in batches:
        engine.sql(f"attach ':memory:' as batch; create schema batch.{STAGING}")
        in_batch = f"run_id in (select run_id from scratch.run_batches where batch = {batch})"
        with side_by_side(engine, "batch") as steps:
            for name in inputs:
                relation = identifier(schemas[name], name)
                is_whole = name in constant or (runs is None and len(batches) == 1)
                kind, rows = ("view", "") if is_whole else ("table", f"where {in_batch}")
                steps.sql(name, f"create {kind} {relation} as from warehouse.{relation} {rows}")
            for model in computed:
                create = partial(run_model, model, f"create table {model.relation} as")
                steps.add(model.name, create, model.depends_on)
                if model.name in targets:
                    keep = f"insert into warehouse.{model.relation} from batch.{model.relation}"
                    steps.sql(f"keep {model.name}", keep, [model.name])
        engine.sql("detach batch")
