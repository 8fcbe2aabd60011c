"""Which models a build must make from nothing, because they or what they read were edited."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from warehouse.build.external_files import Stamps, stamp_files
from warehouse.build.graph import upstream
from warehouse.build.model import DIRECTION_SETTINGS, Model
from warehouse.settings import Settings


@dataclass(frozen=True)
class Plan:
    #: The models that the new file will hold, in build order.
    models: list[Model]
    #: Each model's version, which changes when it or anything upstream of it is edited.
    versions: dict[str, str]
    #: The names of the models that must be built from nothing.
    outdated: set[str]
    #: The last build's models that are outdated or no longer exist, and so are dropped first.
    obsolete: list[Model]
    #: The size and time of each file that a model reads, taken before the build reads it.
    stamps: Stamps
    #: Those outdated models that the file holds already, from the template, but without any run.
    prebuilt: frozenset[str] = frozenset()


def make_plan(
    models: list[Model], last: dict[str, Any], picked: set[str] | None, settings: Settings
) -> Plan:
    """`last` is what the last build recorded. `picked` names the selected models, or is None."""
    before = {fields["name"]: Model(**fields) for fields in last.get("models", ())}
    if picked is not None:
        picked = picked | (upstream(models, picked) - before.keys())
    versions = {DIRECTION_SETTINGS.name: digest(settings.directions)}
    stamps = stamp_files(pattern for model in models for pattern in model.files)
    planned: list[Model] = []
    outdated: set[str] = set()
    for model in models:
        if picked is None or model.name in picked:
            definition = {**vars(model), "path": Path(model.path).name}
            definition["files"] = [stamps[pattern] for pattern in model.files]
            version = digest([definition, [versions.get(name) for name in model.depends_on]])
            is_edited = version != last.get("versions", {}).get(model.name)
            # A model that looks unedited is still rebuilt after one that it reads. That happens
            # when an edit was built with --select and then undone.
            if picked is not None or is_edited or outdated.intersection(model.depends_on):
                outdated.add(model.name)
        elif model.name in before:
            model, version = before[model.name], last["versions"][model.name]
        else:
            continue
        planned.append(model)
        versions[model.name] = version
    obsolete = [old for name, old in before.items() if name in outdated or name not in versions]
    return Plan(planned, versions, outdated, obsolete, stamps)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
