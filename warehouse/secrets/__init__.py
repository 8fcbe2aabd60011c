"""Text without its secrets.

Masking twice gives what masking once gives, and takes time in proportion to the text.
"""

import hashlib
import re
from functools import lru_cache
from os.path import commonprefix
from typing import Any

from warehouse.secrets import commands, names, shapes, urls
from warehouse.secrets.names import holds_secret, is_a_named_secret, takes_a_secret
from warehouse.secrets.rule import MASK, applied, rule, rule_if
from warehouse.secrets.words import looks_random, reads_as_words

_HINTED_RULES = (*shapes.RULES, *urls.RULES, *names.RULES, *commands.RULES)
_RULES = (*_HINTED_RULES, *names.NAMING_RULES, shapes.RANDOM_WORDS)
#: No answer depends on the words of an exception, so there a doubt is enough.
_RULES_FOR_EXCEPTIONS = (
    rule_if(
        "-|_|ia|aiza",
        r"()\b(?:hf_|api_org_|sk-|gh[pousr]_|github_pat_|glpat-|xox.-|A[KS]IA|AIza)[\w-]{8,}+",
        lambda word: not reads_as_words(word),
    ),
    rule("bearer ", r"(?i)(\bbearer )(?!token\b)\S++"),
    # A key such as `learning_rate` or `model.norm` is a dict's.
    rule("key", r"(?i)(key['\"]?\s*+[=:]\s*+)(?!['\"]?(?:\*|(?-i:[a-z]++[_.][a-z])))\S++"),
    # In https://me:12/34@host the digits may be no port, and me:word@host may be no email address.
    rule("@", r"(://)[^\s/:]++:\d*+/[^\s@:]*+(?=@)"),
    rule("@", rf"(?i)(?<![^\s'\"=,(])(){urls.LOGIN_WITHOUT_SCHEME}"),
    rule("password", r"(?i)(password['\",]*+\s++(?:is )?)(?!authentication|for\b)\S++"),
    rule_if(
        "[0-9]",
        r"(?i)()(?<![a-z\d+@])(?<!snapshots/)(?<!resolve/)(?<!commit[ /])(?<!revision[ /=])"
        r"(?=[a-z+]*+\d)[a-z\d+]{20,}+",
        looks_random,
    ),
    # Outside a path or a longer name, even a short word may be a password.
    rule_if("[0-9]", r"(?<![\w/\\.@+-])()[A-Za-z\d]{10,}+(?![\w/\\-]|\.\w)", shapes.is_a_key),
)
#: An ASCII character as a URL, JSON or HTML escapes it.
_ESCAPE = r"(?:%|\\u00|\\x)([0-7][0-9a-fA-F])|\\([\\/\"'nrt])|&amp;"
_ESCAPE_HINT = r"%[0-7]|\\|&amp;"
#: A URL in the query of another is escaped twice, and once more if JSON holds that.
_MAX_ESCAPINGS = 3
_MAX_PASSES = 4
#: Stands for an option's value where that cannot be told from the other items of a list.
_SOME_WORD = "word"
#: Deep in nested JSON, only this much of the end of a dotted name is judged.
_LONGEST_NAME = 500
#: Text in which this finds nothing has no secret. With it, polars sifts a whole column at once.
HINT = "|".join(
    (
        *(f"(?i:{hint})" for hint in dict.fromkeys(each.hint for each in _HINTED_RULES)),
        f"(?i:{names.NAMING_HINT})",
        _ESCAPE_HINT,
        shapes.CAPITAL_IN_A_LONG_WORD,
    )
)
#: A name in which this finds nothing does not make its value a secret.
NAME_HINT = f"(?i:{names.NAME_HINT})"


def masked(text: str) -> str:
    """The text with `***` in place of each secret."""
    # Masking one secret can lay bare another, so the rules are applied until nothing changes.
    for _ in range(_MAX_PASSES):
        before, text = text, _masked_once(text, _MAX_ESCAPINGS)
        if text == before:
            return text
    return MASK


def masked_exception(line: str) -> str:
    """As `masked`, but any long word that looks random is taken for a key too."""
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
    return MASK if "," in value and _lists_a_secret(value.split(",")) else masked(value)


def _lists_a_secret(items: list[str]) -> bool:
    """A list of texts is stored sorted, so any item may be the value that another one names."""
    if len(items) == 2 and (is_a_named_secret(*items) or is_a_named_secret(*reversed(items))):
        return True
    if options := [item for item in items if item.startswith("--")]:
        likeliest = next(filter(looks_random, items), _SOME_WORD)
        if any(takes_a_secret(option, likeliest) for option in options):
            return True
    return commands.has_a_password(items)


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
        case [str(key), str() | int() as item] if is_a_named_secret(key, str(item)):
            return [masked_value(name, key), MASK]
        case list() | tuple():
            texts = [str(item) if isinstance(item, str | int) else "" for item in value]
            if commands.has_a_password(texts):
                return MASK
            return [
                MASK if takes_a_secret(option, text) else masked_json(item, name)
                for option, text, item in zip(("", *texts), texts, value, strict=False)
            ]
        case str():
            return masked_value(name, value)
        case int() if name and holds_secret(name, str(value)):
            return MASK
    return value
