"""Deciding what is out of date, and building only that into a copy of the last database."""

import hashlib
import json
import logging
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import duckdb

from warehouse.database import DATABASE, build_info, is_as_built, open_database, swap_in
from warehouse.engine import Scalar
from warehouse.errors import ModelError, WarehouseError
from warehouse.models.descriptions import describe_models
from warehouse.models.draft import CHANGED, Draft, run_model
from warehouse.models.graph import selected, upstream
from warehouse.models.model import DIRECTION_SETTINGS, RUNNER_TABLES, Model
from warehouse.models.per_run import build_for_runs
from warehouse.models.project import compile_project, find_files, fingerprint
from warehouse.models.steps import side_by_side
from warehouse.settings import Settings, load_settings
from warehouse.store.manifest import PENDING, Manifest
from warehouse.tables import BASE_TABLES
from warehouse.version import __version__

_CHURN_FLOOR = 50
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    select: Sequence[str] = ()
    variables: Mapping[str, Scalar] | None = None
    full_refresh: bool = False


def build(root: Path, manifest: Manifest, request: Request) -> list[str]:
    """Bring the database up to date, under the writer lock. Gives the models that were built."""
    settings, overrides = load_settings(root), dict(request.variables or {})
    files = find_files(settings)
    layout = (BASE_TABLES, RUNNER_TABLES, list(Model.__annotations__))
    info: dict[str, Any] = {
        "engine": _digest([__version__, duckdb.__version__, repr(layout)]),
        "commit": manifest.commit,
        "project": fingerprint(files, settings, overrides),
        "overrides": overrides,
    }
    last = _last_build(root)
    if request.full_refresh or last.get("engine") != info["engine"] or not is_as_built(root):
        last = {}
    is_stale = last.get("commit") != manifest.commit
    is_edited = last.get("project") != info["project"]
    if not (is_stale or is_edited or request.select):
        return []

    @cache
    def compiled() -> tuple[list[Model], dict[str, str]]:
        if not is_edited:  # Parsing the SQL again would cost more than building one run's rows.
            return [Model(**fields) for fields in last["models"]], last["tests"]
        project = compile_project(files, settings, overrides)
        return project.models, project.tests

    path = root / PENDING / DATABASE
    path.parent.mkdir(exist_ok=True)
    try:
        with ExitStack() as stack:
            if last:
                compiled()
                shutil.copyfile(root / DATABASE, path)
                draft = stack.enter_context(closing(Draft(path, root, manifest)))
                info["churn"] = last["churn"] + (draft.load_changes() if is_stale else 0)
                # Deleted rows leave holes, so a file that is mostly replaced is made anew.
                if info["churn"] > _CHURN_FLOOR + draft.count("runs") // 2:
                    stack.close()
                    path.unlink()
                    last = {}
            if not last:
                draft = stack.enter_context(closing(Draft(path, root, manifest)))
                draft.create_tables()
                with draft.loading_all():
                    compiled()
                info["churn"] = 0

            models, tests = compiled()
            picked = selected(models, request.select) if request.select else None
            picked = None if is_stale else picked
            draft.set_directions(settings.directions)
            plan = _plan(models, last, picked, settings)
            built = _build_models(draft, plan, is_stale=is_stale and bool(last))
            if settings.directions and is_edited:
                for pattern in draft.unused_directions():
                    log.warning("[directions]: '%s' matches no eval metric of any run.", pattern)
            if picked is not None:
                info["project"] = ""  # Others may be out of date still.
            kept = [asdict(model) for model in plan.models]
            draft.set_info({**info, "models": kept, "versions": plan.versions, "tests": tests})
            draft.engine.sql("checkpoint warehouse")
    except duckdb.Error as error:
        raise WarehouseError(f"Could not write {DATABASE}: {error}") from None
    swap_in(root, path)
    return built


@dataclass(frozen=True)
class _Plan:
    #: The models that the new file will hold, in build order.
    models: list[Model]
    #: For each, a digest of its definition and of the versions that it was built from.
    versions: dict[str, str]
    #: Those that must be built from nothing.
    outdated: set[str]
    #: What to drop from the last file first.
    obsolete: list[Model]


def _plan(
    models: list[Model], last: dict[str, Any], picked: set[str] | None, settings: Settings
) -> _Plan:
    before = {fields["name"]: Model(**fields) for fields in last.get("models", ())}
    if picked is not None:
        picked = picked | (upstream(models, picked) - before.keys())
    versions = {DIRECTION_SETTINGS.name: _digest(settings.directions)}
    planned, outdated = [], set()
    for model in models:
        if picked is None or model.name in picked:
            definition = {**asdict(model), "path": Path(model.path).name}
            version = _digest([definition, [versions.get(name) for name in model.depends_on]])
            if picked is not None or version != last.get("versions", {}).get(model.name):
                outdated.add(model.name)
        elif model.name in before:
            model, version = before[model.name], last["versions"][model.name]
        else:
            continue
        planned.append(model)
        versions[model.name] = version
    obsolete = [old for name, old in before.items() if name in outdated or name not in versions]
    return _Plan(planned, versions, outdated, obsolete)


def _build_models(draft: Draft, plan: _Plan, *, is_stale: bool) -> list[str]:
    """Constants first, then per-run models, then those that span runs: each reads only earlier.

    A step waits for all that is upstream, since it may read through a view that is left as it is.
    """
    for model in plan.obsolete:
        draft.drop(model)
    anew = set(plan.outdated)
    tables = {m.name for m in plan.models if m.per_run and m.materialized == "table"}
    with side_by_side(draft.engine) as steps:
        for model in plan.models:
            if model.name in anew and (model.is_constant or model.per_run):
                create = _create if model.is_constant else _create_empty
                steps.add(model.name, partial(create, model), upstream(plan.models, [model.name]))
            elif is_stale and model.name in tables:
                steps.sql(
                    model.name, f"delete from {model.relation} where run_id in (from {CHANGED})"
                )
    if is_stale:
        build_for_runs(draft, plan.models, tables - anew, CHANGED)
    build_for_runs(draft, plan.models, tables & anew, None)

    with side_by_side(draft.engine) as steps:
        for model in (model for model in plan.models if not (model.per_run or model.is_constant)):
            if model.name in anew or (is_stale and model.materialized == "table"):
                steps.add(model.name, partial(_create, model), upstream(plan.models, [model.name]))
                anew.add(model.name)
    describe_models(draft, plan.models, anew)
    return [m.label for m in plan.models if m.name in anew or (is_stale and m.name in tables)]


def _create(model: Model, engine: duckdb.DuckDBPyConnection) -> None:
    run_model(model, f"create or replace {model.materialized} {model.relation} as", engine)


def _create_empty(model: Model, engine: duckdb.DuckDBPyConnection) -> None:
    """A view is complete with this; a table gets its columns, for the batches to fill."""
    run_model(model, f"create view {model.relation} as", engine)
    columns = engine.sql(f"from {model.relation}").columns
    if "run_id" not in map(str.lower, columns):
        raise ModelError(f"{model.path}: a per_run model needs a run_id column.")
    if model.materialized == "table":
        engine.sql(f"""
            drop view {model.relation};
            create table {model.relation} as from ({model.sql}) limit 0
        """)


def _last_build(root: Path) -> dict[str, Any]:
    engine = open_database(root)
    if engine is None:
        return {}
    with engine:
        return build_info(engine)


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
