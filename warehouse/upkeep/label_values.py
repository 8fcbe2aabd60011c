"""What a label's name and value may be, and how a value is stored."""

import math
import re
import unicodedata

from warehouse.errors import UsageError
from warehouse.values import typed

MAX_NAME_CHARACTERS = 200
MAX_VALUE_CHARACTERS = 10_000
#: The names that the models give a meaning to.
RESERVED = ("project", "note", "metric", "exclude", "keep")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
# A spreadsheet may have turned the step 40 into 40.0. No step begins with 0, as the 000 in 1,000.
_STEP = re.compile(r"(?:checkpoint-)?(0(?!\d)|[1-9]\d{0,17})(?:\.0)?", re.ASCII)
_ALL_OR_NONE = ("all", "true", "yes", "false", "no")

Value = str | int | float | bool
#: A value as text and, where it is one, as a number.
Stored = tuple[str, float | None]


def label_name(given: str) -> str:
    """The name as it is stored. A reserved name is known in any case, as in a heading."""
    name = str(given).strip()
    has_control_code = any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name)
    if not name or "=" in name or has_control_code or len(name) > MAX_NAME_CHARACTERS:
        raise UsageError(
            f"{name[:50]!r} cannot name a label. "
            f"A name is one line of 1 to {MAX_NAME_CHARACTERS} characters, with no '='."
        )
    return name.lower() if name.lower() in RESERVED else name


def label_value(name: str, given: Value | None) -> Stored:
    is_missing = given is None or (isinstance(given, float) and math.isnan(given))
    # A command line can hold bytes that are no UTF-8, which Parquet cannot.
    text = "" if is_missing else str(given).strip().encode(errors="backslashreplace").decode()
    if not text:
        raise UsageError(f"The label {name} has no value. To remove it, use --unset {name}.")
    if len(text) > MAX_VALUE_CHARACTERS:
        raise UsageError(f"The label {name} is longer than {MAX_VALUE_CHARACTERS:,} characters.")
    if name == "keep":
        text = _pinned_steps(text)
    value = typed(text)
    if name == "exclude":
        word = f"{value:g}" if isinstance(value, float) else text.lower()
        if word not in _TRUTH:
            raise UsageError(f"exclude takes true or false, yes or no, or 1 or 0; not '{text}'.")
        value = _TRUTH[word]
    if isinstance(value, bool):
        return str(value).lower(), float(value)
    is_number = not isinstance(value, str) and math.isfinite(value)
    return text, float(value) if is_number else None


def _pinned_steps(text: str) -> str:
    """The value of `keep` in one spelling: its steps in order, with commas between."""
    if text.lower() in _ALL_OR_NONE:
        return text.lower()
    steps = [_STEP.fullmatch(step) for step in re.split(r"[\s,;]+", text.strip("[](),; "))]
    if not all(steps):
        raise UsageError(
            f"keep takes steps with commas between them, as in keep=500,1000, or all; not '{text}'."
        )
    return ",".join(map(str, sorted({int(step[1]) for step in steps if step})))
