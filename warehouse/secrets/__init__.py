"""Text without its secrets.

Masking twice gives what masking once gives, and takes time in proportion to the text.
"""

import hashlib
import re
from functools import lru_cache
from os.path import commonprefix
from typing import Any

from warehouse.secrets import names, shapes, urls
from warehouse.secrets.names import holds_secret, takes_a_secret
from warehouse.secrets.rule import MASK, applied, rule

_HINTED_RULES = (*shapes.RULES, *urls.RULES, *names.RULES)
_RULES = (*_HINTED_RULES, shapes.RANDOM_WORDS)
#: No answer depends on the words of an exception, so there a doubt is enough.
_RULES_FOR_EXCEPTIONS = (
    rule(
        "-|_|ia|aiza",
        r"()\b(?:hf_|api_org_|sk-|gh[pousr]_|github_pat_|glpat-|xox.-|A[KS]IA|AIza)"
        r"(?![a-z]++[_-][a-z])[\w-]{8,}+",
    ),
    rule("bearer |key", r"(?i)(\bbearer (?!token\b)|key['\"]?\s*+[=:]\s*+(?!['\"]?\*))\S++"),
    # In https://me:12/34@host the digits may be no port.
    rule("@", r"(://)[^\s/:]++:\d*+/[^\s@:]*+(?=@)"),
    rule("password", r"(?i)(password['\",]*+\s++(?:is )?)(?!authentication|for\b)\S++"),
    rule(
        "[0-9]",
        r"(?i)()(?<![a-z\d+@])(?<!snapshots/)(?<!resolve/)(?<!commit[ /])(?<!revision[ /=])"
        r"(?=[a-z+]*+\d)(?=[\d+]*+[a-z])[a-z\d+]{20,}+",
    ),
)
#: An ASCII character as a URL, JSON or HTML escapes it.
_ESCAPE = r"(?:%|\\u00|\\x)([0-7][0-9a-fA-F])|\\([\\/\"'nrt])|&amp;"
_ESCAPE_HINT = r"%[0-7]|\\|&amp;"
#: A URL in the query of another is escaped twice, and once more if JSON holds that.
_MAX_ESCAPINGS = 3
_MAX_PASSES = 4
#: Deep in nested JSON, only this much of the end of a dotted name is judged.
_LONGEST_NAME = 500
#: Text in which this finds nothing has no secret and names none. With it, polars sifts a whole
#: column at once.
HINT = "|".join(
    (
        *(f"(?i:{each.hint})" for each in _HINTED_RULES),
        _ESCAPE_HINT,
        shapes.CAPITAL_IN_A_LONG_WORD,
    )
)


def masked(text: str) -> str:
    """The text with `***` in place of each secret."""
    # Masking one secret can lay bare another, so the rules are applied until nothing changes.
    for _ in range(_MAX_PASSES):
        before, text = text, _masked_once(text, _MAX_ESCAPINGS)
        if text == before:
            return text
    return MASK


def masked_exception(line: str) -> str:
    """As `masked`, but any long word of letters and digits is taken for a key too."""
    return masked(applied(_RULES_FOR_EXCEPTIONS, masked(line)))


def _masked_once(text: str, escapings: int) -> str:
    """Text whose escapes hide a secret comes back unescaped."""
    text = applied(_RULES, text)
    if escapings and (plain := re.sub(_ESCAPE, _unescaped, text)) != text:
        cleaned = _masked_once(plain, escapings - 1)
        return text if cleaned == plain else cleaned
    return text


def _unescaped(escape: re.Match[str]) -> str:
    code, letter = escape.groups()
    if code:
        return chr(int(code, 16))
    return {"n": "\n", "r": "\r", "t": "\t"}.get(letter, letter) if letter else "&"


#: The Trainer puts these after an eval set's name, and they tell what kind of entry holds the key.
_METRIC_SUFFIX = r"(?:_loss|_runtime|_samples_per_second|_steps_per_second)?\Z"


@lru_cache(maxsize=4096)
def masked_name(name: str) -> str:
    """A key or a setting's name. Two that differ stay apart, by four digits after the mask.

    Without them, `eval_URL?sig=1_f1` and `eval_URL?sig=1_wer` would be one series.
    """
    stem = re.split(_METRIC_SUFFIX, name, maxsplit=1)[0]
    untagged = re.sub(r"(?<=\*{3})#[0-9a-f]{4}", "", stem, count=1)
    cleaned = masked(untagged)
    if cleaned == untagged:
        return name
    # Only what was hidden counts, since TensorBoard spells the start of a key in its own way.
    start = len(commonprefix([stem, cleaned]))  # noqa: RUF071
    end = len(stem) - len(commonprefix([stem[::-1], cleaned[::-1]]))  # noqa: RUF071
    tag = hashlib.blake2b(stem[start:end].encode(errors="replace"), digest_size=2).hexdigest()
    return cleaned.replace(MASK, f"{MASK}#{tag}", 1) + name[len(stem) :]


def masked_value(name: str, value: str) -> str:
    """A value that goes under a name. It is masked whole if the name says that it is a secret."""
    name = masked_name(name)
    if holds_secret(name, value):
        return MASK
    # A list of texts is stored sorted, so any item of a command line may be the option's value.
    options = (item for item in value.split(",") if item.startswith("--")) if "," in value else ()
    return MASK if any(map(takes_a_secret, options)) else masked(value)


def masked_setting(name: str, text: str, number: float | None) -> tuple[str, str, float | None]:
    """A setting or a label. One whose text is masked has no number either."""
    cleaned = masked_value(name, text)
    return masked_name(name), cleaned, number if cleaned == text else None


def masked_json(value: Any, name: str = "") -> Any:
    """Parsed JSON. `name` is the dotted name that the value goes under."""
    match value:
        case dict():
            # A dict such as {"name": "HF_TOKEN", "value": "..."} names its own value.
            own = {"value": value["name"]} if isinstance(value.get("name"), str) else {}
            return {
                masked_name(key): masked_json(item, f"{name}.{own.get(key, key)}"[-_LONGEST_NAME:])
                for key, item in value.items()
            }
        case list() | tuple():
            options = [item if isinstance(item, str) else "" for item in ("", *value)]
            return [
                masked_json(item, option if option and takes_a_secret(option) else name)
                for option, item in zip(options, value, strict=False)
            ]
        case str():
            return masked_value(name, value)
        case int() if name and holds_secret(name, str(value)):
            return MASK
    return value
