"""Deciding whether the database is out of date, and whether to update it or make it anew."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from warehouse.build.base_tables import BaseTables, unrevised_parts
from warehouse.build.directions import set_directions, unused_directions
from warehouse.build.draft import Draft, write_build_info
from warehouse.build.external_files import stamp_files
from warehouse.build.faulty_files import set_faulty_files
from warehouse.build.graph import selected
from warehouse.build.materialize import make_models
from warehouse.build.model import BUILD_INFO, RUNNER_TABLES, Model
from warehouse.build.notable_runs import highlights
from warehouse.build.parallel import side_by_side
from warehouse.build.plan import digest, make_plan
from warehouse.build.project import SqlFile, bundled_part, compile_project, find_files, fingerprint
from warehouse.build.template import start_anew, with_prebuilt
from warehouse.database import LAYOUT, bundled_models_digest, catch_up, is_damaged
from warehouse.engine import Scalar
from warehouse.errors import ModelError, WarehouseError
from warehouse.highlight import Highlight
from warehouse.layout import DATABASE
from warehouse.settings import Settings, load_settings
from warehouse.store.manifest import Manifest
from warehouse.store.parts import Damaged
from warehouse.tables import BASE_TABLES, LOG_FILES, REJECTS, RUNS
from warehouse.version import __version__

_CHURN_FLOOR = 50
# These passes help an update to find the rows of a few runs. A build from nothing reads every row,
# and they would be a fifth of a small one.
_OPTIMIZERS_FOR_UPDATES = "join_filter_pushdown,compressed_materialization"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    select: Sequence[str] = ()
    variables: Mapping[str, Scalar] | None = None
    full_refresh: bool = False
    #: Leave out the user's own models and tests. It is only for a temporary database.
    only_bundled: bool = False


class Built(NamedTuple):
    #: The models that had to be built.
    models: list[str]
    highlights: list[Highlight]


def build(root: Path, manifest: Manifest, request: Request, home: Path | None = None) -> Built:
    """Bring the database up to date, under the writer lock. A damaged one is made anew.

    `home` is the folder of the database, where that is not the warehouse's own.
    """
    with closing(Draft(root, home)) as draft:
        try:
            return _update(draft, manifest, request)
        except (ModelError, Damaged):
            raise
        except WarehouseError:
            if request.full_refresh or not (draft.is_from_previous or is_damaged(draft.home)):
                raise
    with closing(Draft(root, home)) as draft:
        return _update(draft, manifest, replace(request, full_refresh=True))


def is_up_to_date(root: Path, manifest: Manifest, last: Mapping[str, Any]) -> bool:
    """Whether the build that recorded `last` has the commit, models and settings of today."""
    settings = load_settings(root)
    return _matches(last, _inputs(manifest, find_files(settings), settings, last["overrides"]))


def _inputs(
    manifest: Manifest, files: list[SqlFile], settings: Settings, overrides: Mapping[str, Scalar]
) -> dict[str, Any]:
    """What a build is made from, as the build records it."""
    layout = (LAYOUT, BASE_TABLES, RUNNER_TABLES, list(Model.__annotations__))
    return {
        "engine": digest([__version__, duckdb.__version__, repr(layout)]),
        "layout": LAYOUT,
        "commit": manifest.commit,
        "parts": unrevised_parts(manifest),
        "project": fingerprint(files, settings, overrides),
        "overrides": overrides,
    }


def _matches(last: Mapping[str, Any], inputs: Mapping[str, Any]) -> bool:
    has_same_inputs = all(last.get(key) == inputs[key] for key in ("engine", "commit", "project"))
    return has_same_inputs and stamp_files(last["stamps"]) == last["stamps"]


def _update(draft: Draft, manifest: Manifest, request: Request) -> Built:
    settings, overrides = load_settings(draft.root), dict(request.variables or {})
    if request.only_bundled:
        settings, overrides = bundled_part(settings, overrides), {}
    files = find_files(settings)
    info = _inputs(manifest, files, settings, overrides)
    try:
        last = draft.last_build
        if request.full_refresh or last.get("engine") != info["engine"]:
            last = {}
        if not request.select and _matches(last, info):
            built = Built([], highlights(draft.engine))
            draft.close()
            catch_up(draft.home)
            return built
        return _build(draft, manifest, last, info, files, settings, request.select)
    except duckdb.Error as error:
        raise WarehouseError(f"Could not write {DATABASE}: {error}") from None


def _build(
    draft: Draft,
    manifest: Manifest,
    last: dict[str, Any],
    info: dict[str, Any],
    files: list[SqlFile],
    settings: Settings,
    select: Sequence[str],
) -> Built:
    is_stale = last.get("commit") != info["commit"]
    is_edited = last.get("project") != info["project"]
    only_rows_differ = is_stale and not is_edited
    if last:
        last = draft.start_from_last(or_previous=only_rows_differ)
    base = BaseTables(draft, manifest, last.get("parts", {}))
    churn = last.get("churn", 0)
    if last and is_stale:
        churn += base.find_changes()
    # Deleted rows leave holes, so a file that is mostly replaced is made anew.
    is_anew = not last or churn > _CHURN_FLOOR + manifest.rows(RUNS.name) // 2

    prebuilt = {}
    if is_anew:
        prebuilt = start_anew(draft)
        draft.engine.execute(f"set disabled_optimizers = '{_OPTIMIZERS_FOR_UPDATES}'")
    with side_by_side(draft.engine) as tasks:
        if is_anew:
            base.load_all(tasks)
        elif is_stale:
            base.load_changes(tasks)
        if is_edited:
            project = compile_project(files, settings, info["overrides"])
            models, tests = project.models, project.tests
        else:  # Parsing the SQL again would cost more than building one run's rows.
            models, tests = [Model(**fields) for fields in last["models"]], last["tests"]
        picked = selected(models, select) if select else None
        picked = None if is_stale else picked
        plan = make_plan(models, {} if is_anew else last, picked, settings)
        plan = with_prebuilt(draft, plan, prebuilt)

        set_directions(draft, settings.directions)
        if is_stale or is_anew:
            tasks.wait_for(REJECTS.name, LOG_FILES.name)
            set_faulty_files(draft, manifest)
        record = {
            **info,
            # After a build of some models, others may be out of date still.
            "project": info["project"] if picked is None else "",
            "bundled_models": bundled_models_digest(),
            "churn": 0 if is_anew else churn,
            "models": [vars(model) for model in plan.models],
            "versions": plan.versions,
            "stamps": plan.stamps,
            "tests": tests,
        }
        tasks.add(BUILD_INFO.name, partial(write_build_info, record))
        made = make_models(draft, tasks, plan, is_stale=is_stale and not is_anew)
    built = Built(made, highlights(draft.engine))
    if settings.directions and is_edited:
        for pattern in unused_directions(draft):
            log.warning("[directions]: '%s' matches no metric of any run.", pattern)
    draft.finish(keep_previous=only_rows_differ and not is_anew)
    return built
