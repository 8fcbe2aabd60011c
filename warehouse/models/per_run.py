"""Building per-run models for some runs at a time.

A batch is a scratch database in which every input has its usual name but only the batch's runs,
so a model's SQL runs there as written.
"""

from collections.abc import Collection, Sequence

from warehouse.engine import identifier
from warehouse.models.draft import Draft
from warehouse.models.model import DIRECTION_SETTINGS, PROVIDED, STAGING, Model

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
    last_use = {name: model for model in computed for name in (model.name, *model.depends_on)}

    engine = draft.engine
    engine.sql(f"""
        create or replace temp table run_batches as
        select run_id,
            sum(log_entries + {_RUN_WEIGHT}) over (order by rowid) // {BATCH_ENTRIES} as batch
        from runs {f"where run_id in (from {runs})" if runs else ""}
    """)
    batches = engine.sql("select distinct batch from temp.run_batches order by 1").fetchall()
    for (batch,) in batches:
        engine.sql(f"attach ':memory:' as batch; create schema batch.{STAGING}")
        for name in inputs:
            relation = identifier(schemas[name], name)
            if name in constant or (runs is None and len(batches) == 1):
                engine.sql(f"create view batch.{relation} as from warehouse.{relation}")
            else:
                engine.sql(f"""
                    create table batch.{relation} as from warehouse.{relation}
                    where run_id in (select run_id from temp.run_batches where batch = {batch})
                """)
        engine.sql("use batch")
        for model in computed:
            draft.run(model, f"create table batch.{model.relation} as")
            if model.name in targets:
                engine.sql(f"insert into warehouse.{model.relation} from batch.{model.relation}")
            for done in (other for other in computed if last_use[other.name] is model):
                engine.sql(f"drop table batch.{done.relation}")
        engine.sql("use warehouse; detach batch")
