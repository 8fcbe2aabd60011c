"""Finding the formats in this folder, and telling which of them a file is in."""

import pkgutil
import re
from collections.abc import Callable
from fnmatch import translate
from functools import cache, lru_cache
from importlib import import_module

from warehouse import formats
from warehouse.formats.format import Format, Sample


@cache
def all_formats() -> tuple[Format, ...]:
    """Every `Format` that a module of this folder holds, the most trusted first."""
    names = (f"{formats.__name__}.{found.name}" for found in pkgutil.iter_modules(formats.__path__))
    values = (value for module in map(import_module, names) for value in vars(module).values())
    found = {value for value in values if isinstance(value, Format)}
    return tuple(sorted(found, key=lambda each: (-each.trust, each.name)))


@cache
def format_called(name: str) -> Format:
    """A format that this version lacks has no reader, and what is stored of it stays as it is."""
    lacking = Format(name=name, trust=0, unread_as=f"a log of the format {name}")
    return next((each for each in all_formats() if each.name == name), lacking)


@lru_cache(maxsize=1024)
def format_by_name(name: str) -> Format | None:
    """The format of log that a scan takes a file of this name for, if it lies in its place."""
    for each in _scanned_formats():
        if each.has_name(name):
            return each
    return None


@cache
def _scanned_formats() -> list[Format]:
    return [each for each in all_formats() if each.is_in_place]


def format_by_content(sample: Sample) -> Format | None:
    """The format of a file that a scan looked into, though its name is no format's."""
    sought = (each for each in all_formats() if each.is_found_by_content)
    return next((each for each in sought if each.has_content(sample)), None)


def sidecar_format(name: str) -> Format | None:
    return next((each for each in all_formats() if each.is_sidecar and each.has_name(name)), None)


def could_be_a_companion(path: str) -> bool:
    """Judged by the path alone, for an archive whose members go by only once."""
    return _ends_of_companions().search(path) is not None


@cache
def _ends_of_companions() -> re.Pattern[str]:
    def end_of(pattern: str, own_folder: re.Pattern[str] | None) -> str:
        glob = pattern.replace("{name}", "") + ("*" if pattern.endswith("/") else "")
        if glob.startswith("../"):
            return translate(glob.removeprefix("../"))
        return (f"(?:{own_folder.pattern})/" if own_folder else "") + translate(glob)

    ends = (end_of(glob, each.own_folder) for each in all_formats() for glob in each.companions)
    return re.compile("|".join(ends))


@cache
def database_formats() -> tuple[Format, ...]:
    return tuple(each for each in all_formats() if each.database)


def is_worth_naming(name: str) -> bool:
    """A scan passes the file over, though it likely is a log."""
    return any(is_one(name) for is_one in _tests_of_passed_over_names())


@cache
def _tests_of_passed_over_names() -> list[Callable[[str], bool]]:
    return [each.is_worth_naming for each in all_formats() if each.is_worth_naming]


def format_of_named(sample: Sample) -> Format | None:
    """The format of a file that was named as a source; None if no format takes it."""
    known = [each for each in all_formats() if not (each.holds_only_settings or each.database)]
    by_content = (each for each in known if each.has_content(sample))
    by_name = (each for each in known if each.has_name(sample.name))
    by_guess = (each for each in known if each.could_be(sample))
    return next(by_content, None) or next(by_name, None) or next(by_guess, None)
