"""The label `keep`, which pins checkpoints: how its value is typed, stored and combined."""

import re

from warehouse.errors import UsageError

KEEP = "keep"
_ALL, _NONE = ("all", "true", "yes"), ("false", "no")
# A spreadsheet may have turned the step 40 into 40.0. No step begins with 0, as the 000 in 1,000.
_STEP = re.compile(r"(?:checkpoint-)?(0(?!\d)|[1-9]\d{0,17})(?:\.0)?", re.ASCII)


def stored_pin(text: str) -> str:
    """The value in one spelling: its steps in order, with commas between."""
    if text.lower() in (*_ALL, *_NONE):
        return text.lower()
    steps = [_STEP.fullmatch(step) for step in re.split(r"[\s,;]+", text.strip("[](),; "))]
    if not all(steps):
        raise UsageError(
            f"keep takes steps with commas between them, as in keep=500,1000, or all; not '{text}'."
        )
    return ",".join(map(str, sorted({int(step[1]) for step in steps if step})))


def pinned_steps(pin: str) -> list[str]:
    """The steps that a stored value names one by one."""
    return [step for step in pin.split(",") if step.isdecimal()]


def joined_pins(*pins: str) -> str:
    """A value that pins whatever any of these stored ones does."""
    steps = {step for pin in pins if pin not in _NONE for step in pin.split(",")}
    if not all(map(str.isdecimal, steps)):
        return "all"
    return ",".join(sorted(steps, key=int)) or "no"
