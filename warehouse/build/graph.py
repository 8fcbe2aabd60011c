"""The graph of models: the order to build them in, and what each is built from.

Every list of models is in build order, so one pass finds all that is upstream or downstream.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from warehouse.build.finding_rules import CROSS_RUN, REPORTED
from warehouse.build.model import DIRECTION_SETTINGS, PROVIDED, STAGING, Model
from warehouse.errors import ModelError, UsageError, unknown
from warehouse.tables import RESULTS, RUN_TABLES, SAVED_MODELS


def in_build_order(models: Mapping[str, Model]) -> list[Model]:
    """Sort the models, and keep `per_run` and `is_constant` only where all upstream allows them."""
    try:
        names = list(TopologicalSorter({n: m.depends_on for n, m in models.items()}).static_order())
    except CycleError as error:
        raise _circular(models, error.args[1][::-1]) from None
    constant = {DIRECTION_SETTINGS.name}
    by_run = {table.name for table in (*RUN_TABLES, RESULTS, SAVED_MODELS)}
    ordered = []
    for model in (models[name] for name in names if name in models):
        if model.is_constant and constant.issuperset(model.depends_on):
            constant.add(model.name)
        elif model.per_run and (constant | by_run).issuperset(model.depends_on):
            by_run.add(model.name)
        ordered.append(
            replace(model, per_run=model.name in by_run, is_constant=model.name in constant)
        )
    return ordered


def _circular(models: Mapping[str, Model], route: list[str]) -> ModelError:
    """Each name in `route` selects from the next, and the last is the first again."""
    union = next((name for name in route if name in (REPORTED, CROSS_RUN)), None)
    if union is None:
        return ModelError(
            f"{models[route[0]].path}: these models select from each other: {' -> '.join(route)}."
        )
    rule = route[route.index(union) + 1]
    read = route[route.index(rule) + 1]
    return ModelError(
        f"{models[rule].path}: a finding cannot select from {read}, which is built from the "
        "findings. Select from the base tables, run_settings or staging.series_changes."
    )


def upstream(models: Sequence[Model], names: Iterable[str]) -> set[str]:
    """`names`, and every table and model that they are built from."""
    found = set(names)
    for model in reversed(models):
        if model.name in found:
            found.update(model.depends_on)
    return found


def downstream(models: Sequence[Model], names: Iterable[str]) -> set[str]:
    """`names`, and every model that is built from them."""
    found = set(names)
    for model in models:
        if found.intersection(model.depends_on):
            found.add(model.name)
    return found


def selected(
    models: Sequence[Model], selectors: Iterable[str], *, also_known: Iterable[str] = ()
) -> set[str]:
    """The models that `name`, `+name` (with its upstream) and `name+` (its downstream) pick.

    `also_known` holds other names to suggest for a mistyped one.
    """
    known = {model.name for model in models}
    picked = set()
    for selector in (part for text in selectors for part in text.replace(",", " ").split()):
        name = selector.strip("+").lower().removeprefix(f"{STAGING}.")
        if name not in known and not (name in PROVIDED and selector.endswith("+")):
            raise UsageError(unknown("model", name, {*known, *also_known}))
        picked.add(name)
        if selector.startswith("+"):
            picked |= upstream(models, [name])
        if selector.endswith("+"):
            picked |= downstream(models, [name])
    return picked & known
