"""The YAML comment on top of a model, a data test or a canned query."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from warehouse.errors import ModelError, unknown

_COMMENT = re.compile(r"((?:\s++|--[^\n]*+)*+/\*) *(.*?)\*/", re.DOTALL)
# An opening comment that is prose, or a licence, is no header.
_STARTS_WITH_A_KEY = re.compile(r"\s*+(#.*+\s*+)*+[a-z_]+:")


def read_header(path: Path, text: str, keys: Collection[str]) -> dict[str, Any]:
    comment = _COMMENT.match(text)
    if not comment:
        return {}
    # A known key anywhere also marks a header, so that a slip cannot drop its tests unnoticed.
    has_a_key = re.search(rf"^[ *]*({'|'.join(keys)}):", comment[2], re.MULTILINE)
    if not has_a_key and not _STARTS_WITH_A_KEY.match(comment[2]):
        return {}
    import yaml

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        return mapping(path, "header", yaml.load(comment[2], loader), keys)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = comment[1].count("\n") + 1 + (mark.line if mark else 0)
        raise ModelError(
            f"{path}:{line}: the header is not valid YAML ({getattr(error, 'problem', error)}). "
            "Quote any text that holds a colon."
        ) from None


def mapping(
    path: Path, what: str, value: Any, keys: Collection[str] | None = None
) -> dict[str, Any]:
    """`value` as a mapping, with no key outside `keys`."""
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise ModelError(f"{path}: {what} must be lines of the form `key: value`.")
    for key in map(str, value):
        if keys is not None and key not in keys:
            raise ModelError(f"{path}: {what}: {unknown('key', key, keys)}")
    return {str(key): item for key, item in value.items()}


def listed(value: Any) -> list[Any]:
    """One item may be written without its list."""
    return [] if value is None else value if isinstance(value, list) else [value]


def sentence(value: Any) -> str:
    return "" if value is None else " ".join(str(value).split())


def flag(path: Path, fields: Mapping[str, Any], key: str, *, default: bool) -> bool:
    if not isinstance(value := fields.get(key, default), bool):
        raise ModelError(f"{path}: {key} must be true or false.")
    return value
