"""The template: a database with every base table and bundled model, and no run.

Creating and describing the views and tables would be half of a small first build. So building the
package does that once, and a first build fills a copy. A checkout may have no template, or an old
one, which costs time and changes no answer.
"""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import duckdb

from warehouse.build.descriptions import comments
from warehouse.build.draft import Draft, write_build_info
from warehouse.build.materialize import make_models
from warehouse.build.model import PROVIDED, RUNNER_TABLES
from warehouse.build.parallel import side_by_side
from warehouse.build.plan import Plan, digest, make_plan
from warehouse.build.project import compile_project, find_files
from warehouse.database import build_info
from warehouse.engine import identifier
from warehouse.layout import DATABASE
from warehouse.settings import Settings
from warehouse.tables import BASE_TABLES
from warehouse.version import __version__

TEMPLATE = Path(__file__).with_name("template.duckdb")


class Prebuilt(NamedTuple):
    """What the template records of one of its models."""

    version: str
    materialized: str
    relation: str


def start_anew(draft: Draft) -> dict[str, Prebuilt]:
    """Start a file with empty base tables, and give the models that it has from the template."""
    with suppress(OSError, duckdb.Error):
        draft.start_from(TEMPLATE)
        info = build_info(draft.engine)
        if info.get("made_by") == _made_by():
            return {name: Prebuilt(*fields) for name, fields in info["prebuilt"].items()}
    _start_without_models(draft)
    return {}


def with_prebuilt(draft: Draft, plan: Plan, prebuilt: Mapping[str, Prebuilt]) -> Plan:
    """The plan that keeps the template's models, but for those that the user's settings change."""
    kept = {name for name, each in prebuilt.items() if each.version == plan.versions.get(name)}
    for name in prebuilt.keys() - kept:
        draft.engine.execute(f"drop {prebuilt[name].materialized} {prebuilt[name].relation}")
    return replace(plan, prebuilt=frozenset(kept))


def write_template() -> None:
    settings = Settings()
    models = compile_project(find_files(settings), settings, {}).models
    plan = make_plan(models, {}, None, settings)
    prebuilt = {m.name: Prebuilt(plan.versions[m.name], m.materialized, m.relation) for m in models}
    with TemporaryDirectory() as folder, closing(Draft(Path(folder))) as draft:
        _start_without_models(draft)
        with side_by_side(draft.engine) as tasks:
            make_models(draft, tasks, plan, is_stale=False)
        write_build_info({"made_by": _made_by(), "prebuilt": prebuilt}, draft.engine)
        draft.finish(keep_previous=False)
        shutil.copyfile(Path(folder, DATABASE), TEMPLATE)


def _made_by() -> str:
    """A later minor release of DuckDB may give a model's columns other types."""
    return digest([__version__, duckdb.__version__.split(".")[:2], list(_base_definitions())])


def _start_without_models(draft: Draft) -> None:
    draft.start_empty()
    draft.engine.execute(";".join(_base_definitions()))


def _base_definitions() -> Iterator[str]:
    for name, table in (BASE_TABLES | RUNNER_TABLES).items():
        relation = identifier(PROVIDED[name], name)
        columns = [f"{identifier(column)} {type}" for column, (type, _) in table.columns.items()]
        yield f"create table {relation} ({', '.join(columns)})"
        described = {column: text for column, (_, text) in table.columns.items()}
        yield from comments("table", relation, table.description, described)
