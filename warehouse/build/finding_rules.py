"""Findings: the rules that models declare in their headers, and the unions of what they report."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from warehouse.engine import identifier, literal
from warehouse.errors import ModelError, unknown
from warehouse.header import flag, listed, mapping
from warehouse.settings import OFF, SETTINGS, SEVERITIES

#: The model that the runner writes from the rules that bear on a run's best and its checkpoints.
REPORTED = "reported_findings"
#: The model that it writes from the other rules, which compare runs. They are kept apart so that a
#: new run does not make every other run's best and checkpoints be worked out again.
CROSS_RUN = "cross_run_findings"
#: What every rule selects, and the meaning of each.
FINDING_COLUMNS = {
    "run_id": "The run.",
    "first_step": "First step that shows it.",
    "last_step": "Last step that shows it.",
    "evidence": "A sentence with the numbers.",
}
_KEYS = (
    "name",
    "severity",
    "priority",
    "explains",
    "info_if",
    "casts_doubt_on_weights",
    "keeps_best",
    "thresholds",
)
_DEFAULT_PRIORITY = 50
_NAME = re.compile(r"\w[\w-]*")
_DESCRIPTIONS = {
    REPORTED: "What each rule reports, but for those in cross_run_findings.",
    CROSS_RUN: "What the rules report that compare runs, and bear on nothing but the verdict.",
}
_UNION = """/*
description: >-
  {description} The runner writes this model from the rules' headers. One row per run and finding:
  the earliest of the rule's rows, and one that is no mere info if there is one.
per_run: true
unique_key: [run_id, finding]
columns:
  finding: The rule's name.
  severity: failed, warning or info.
  priority: Among findings of one severity, the lowest comes first.
  casts_doubt_on_weights: The weights may be harmed from first_step on.
  keeps_best: The run's values stand as measured, even if this is a failure.
  first_step: First step that shows it.
  last_step: Last step that shows it.
  evidence: A sentence with the numbers.
  is_explained: Another finding of the run explains this one away.
*/
with reported as (
select
    run_id, '' as finding, '' as severity, 0::double as priority, []::varchar[] as explains,
    true as casts_doubt_on_weights, false as keeps_best, 0::bigint as first_step,
    0::bigint as last_step, '' as evidence
from runs where false
{selects})
select
    * exclude (explains),
    list_contains(flatten(list(explains) over (partition by run_id)), finding) as is_explained
from reported
qualify row_number() over (
    partition by run_id, finding order by severity = 'info', first_step, evidence
) = 1
"""


@dataclass(frozen=True)
class Rule:
    name: str
    severity: str
    priority: float
    explains: list[str]
    #: A boolean column of the model. Where it is true, the finding is only info.
    info_if: str | None
    #: False for a finding about the job, or about which checkpoint is best.
    casts_doubt_on_weights: bool
    #: True for a failure that lies in the run's values being poor, and not in their being void.
    keeps_best: bool
    #: The variables of the measures that it reads, for the manual to list beside its own.
    thresholds: list[str]
    per_run: bool
    path: Path
    #: The model that holds the rule's rows.
    relation: str

    @property
    def columns(self) -> dict[str, str]:
        lenient = {self.info_if: "The finding is only info."} if self.info_if else {}
        return FINDING_COLUMNS | lenient


def read_rule(path: Path, relation: str, header: Mapping[str, Any]) -> Rule:
    """The rule that `finding:` declares in a header. It takes the file's name by default."""
    fields = mapping(path, "finding", header["finding"], _KEYS)
    name, severity = str(fields.get("name", path.stem)), fields.get("severity")
    if not _NAME.fullmatch(name):
        raise ModelError(f"{path}: name the finding with letters, digits and _, not '{name}'.")
    if severity not in SEVERITIES:
        raise ModelError(f"{path}: the finding needs a severity of failed, warning or info.")
    priority = fields.get("priority", _DEFAULT_PRIORITY)
    if type(priority) not in (int, float):
        raise ModelError(f"{path}: the finding's priority must be a number, not '{priority}'.")
    explains = [str(other) for other in listed(fields.get("explains"))]
    info_if = str(fields["info_if"]).lower() if "info_if" in fields else None
    return Rule(
        name,
        str(severity),
        priority,
        explains,
        info_if,
        flag(path, fields, "casts_doubt_on_weights", default=True),
        flag(path, fields, "keeps_best", default=False),
        [str(variable) for variable in listed(fields.get("thresholds"))],
        header.get("per_run") is True,
        path,
        relation,
    )


def unions_of(rules: Sequence[Rule], severities: Mapping[str, str]) -> dict[str, str]:
    """The text of `REPORTED` and of `CROSS_RUN`, with the user's `severities` over the headers'."""
    _check_names(rules, severities)
    chosen = [replace(rule, severity=severities.get(rule.name, rule.severity)) for rule in rules]
    switched_on = [rule for rule in chosen if rule.severity != OFF]
    explained = {name for rule in switched_on for name in rule.explains}
    selects = dict.fromkeys(_DESCRIPTIONS, "")
    for rule in switched_on:
        bears_on_weights = rule.casts_doubt_on_weights or rule.severity == "failed"
        bears_on_another_rule = rule.explains or rule.name in explained
        stands_apart = not (rule.per_run or bears_on_weights or bears_on_another_rule)
        selects[CROSS_RUN if stands_apart else REPORTED] += f"union all {_select(rule)}\n"
    return {
        name: _UNION.format(description=description, selects=selects[name])
        for name, description in _DESCRIPTIONS.items()
    }


def _select(rule: Rule) -> str:
    severity = literal(rule.severity)
    if rule.info_if:
        severity = f"if({identifier(rule.info_if)}, 'info', {severity})"
    return (
        f"select run_id::varchar, {literal(rule.name)}, {severity}, {literal(rule.priority)}, "
        f"[{', '.join(map(literal, rule.explains))}], {literal(rule.casts_doubt_on_weights)}, "
        f"{literal(rule.keeps_best)}, "
        "try_cast(first_step as bigint), try_cast(last_step as bigint), evidence::varchar "
        f"from {rule.relation}"
    )


def _check_names(rules: Sequence[Rule], severities: Mapping[str, str]) -> None:
    by_name: dict[str, Rule] = {}
    for rule in rules:
        if (first := by_name.setdefault(rule.name, rule)) is not rule:
            raise ModelError(
                f"{rule.path}: the finding {rule.name} is already declared in {first.path.name}. "
                f"Give yours another name; [findings] in {SETTINGS} can switch the other off."
            )
    mentions = [(f"{SETTINGS}: [findings]", name) for name in severities]
    mentions += [(f"{rule.path}: explains", name) for rule in rules for name in rule.explains]
    for place, name in mentions:
        if name not in by_name:
            raise ModelError(f"{place}: {unknown('finding', name, by_name)}")
    try:
        TopologicalSorter({rule.name: rule.explains for rule in rules}).prepare()
    except CycleError as error:
        route = error.args[1][::-1]
        raise ModelError(
            f"{by_name[route[0]].path}: these findings explain each other away, which would hide "
            f"them all: {' -> '.join(route)}."
        ) from None
