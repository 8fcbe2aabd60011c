"""Creating and updating the tables and views that a build's plan calls for."""

from functools import partial

from duckdb import DuckDBPyConnection

from warehouse.build.descriptions import describe_models
from warehouse.build.draft import Draft
from warehouse.build.graph import upstream
from warehouse.build.model import Model
from warehouse.build.parallel import Tasks
from warehouse.build.per_run import PerRun
from warehouse.build.plan import Plan
from warehouse.build.run_model import require_columns, run_model


def make_models(draft: Draft, tasks: Tasks, plan: Plan, *, is_stale: bool) -> list[str]:
    """Constants first, then per-run tables, then the rest: each kind reads only earlier ones.

    `tasks` may still be loading the base tables, each under its table's name.
    """
    for model in plan.obsolete:
        draft.engine.execute(f"drop {model.materialized} if exists {model.relation}")
    tables = {m.name for m in plan.models if m.per_run and m.materialized == "table"}
    constants = {m.name for m in plan.models if m.is_constant}
    others = {m.name for m in plan.models} - tables - constants
    views = {m.name for m in plan.models if m.materialized == "view"}
    anew = plan.outdated | (others - views if is_stale else set())
    updated = tables - anew if is_stale else set()
    # Of a prebuilt model, only a table that is made from runs has anything left to do.
    to_make = anew - (plan.prebuilt & (views | constants))

    _add_each(tasks, plan, to_make & constants)
    per_run = PerRun(draft.engine, tasks, plan)
    per_run.update(updated)
    per_run.create(to_make & tables)
    _add_each(tasks, plan, to_make & others)
    tasks.wait()
    describe_models(draft, plan.models, anew - plan.prebuilt)
    return [model.label for model in plan.models if model.name in anew | updated]


def _add_each(tasks: Tasks, plan: Plan, names: set[str]) -> None:
    """A model waits for all that is upstream, since it may read through a view that stays."""
    for model in (model for model in plan.models if model.name in names):
        make = _fill if model.name in plan.prebuilt else _create
        tasks.add(model.name, partial(make, model), upstream(plan.models, model.depends_on))


def _create(model: Model, engine: DuckDBPyConnection) -> None:
    run_model(model, f"create or replace {model.materialized} {model.relation} as", engine)
    require_columns(model, engine)


def _fill(model: Model, engine: DuckDBPyConnection) -> None:
    run_model(model, f"insert into {model.relation}", engine)
