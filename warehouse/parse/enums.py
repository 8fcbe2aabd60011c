"""The values of the Trainer's enums, for a pickle that gives only a member's name.

Python 3.11.2 pickles a member by name where 3.11.7 pickles it by value. Without this, two runs
with one setting would seem to differ in it.
"""

# In these, a member's value is its name in lower case, but for the exceptions below.
_LOWER_CASE_ENUMS = frozenset(
    """
    DebugOption EvaluationStrategy FSDPOption HubStrategy IntervalStrategy OptimizerNames
    SaveStrategy SchedulerType
    """.split()  # noqa: SIM905
)
_EXCEPTIONS = {
    ("OptimizerNames", "ADAMW_BNB"): "adamw_bnb_8bit",
    ("OptimizerNames", "LION"): "lion_32bit",
    ("OptimizerNames", "PAGED_ADAMW"): "paged_adamw_32bit",
    ("OptimizerNames", "PAGED_ADEMAMIX"): "paged_ademamix_32bit",
    ("OptimizerNames", "PAGED_LION"): "paged_lion_32bit",
    ("OptimizerNames", "RMSPROP_8BIT"): "rmsprop_bnb_8bit",
    ("OptimizerNames", "RMSPROP_32BIT"): "rmsprop_bnb_32bit",
    ("SchedulerType", "REDUCE_ON_PLATEAU"): "reduce_lr_on_plateau",
}


def value_of_member(enum: str, member: str) -> str:
    """A member of any other enum keeps its name, which for PEFT's is also its value."""
    if enum not in _LOWER_CASE_ENUMS:
        return member
    return _EXCEPTIONS.get((enum, member), member.lower())
