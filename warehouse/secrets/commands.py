"""Secrets that are known by their place in a command, whether a shell or Python spells it.

`sshpass -p x` and `['sshpass', '-p', 'x']` differ only in what lies between two arguments.
"""

import re
from collections.abc import Collection

from warehouse.secrets.rule import Rule, rule

_GAP = r"(?:['\"],[ \t]*+|[ \t]++)"
_NEXT = rf"{_GAP}['\"]?"
#: A quoted argument reaches to its closing quote, and any other to the next space.
_REST_OF_ARGUMENT = r"(?(quote)(?:\\.|(?!(?P=quote)).)++|(?:[^\s'\"]|['\"](?=[^\s,\])]))++)"
#: The words that make up a command, and the option by which that command takes a password.
_PASSWORD_OPTIONS = {
    **dict.fromkeys(("docker login", "podman login", "registry login", "az login"), "-p"),
    **dict.fromkeys(("sshpass", "mysql", "mysqldump", "mongosh"), "-p"),
    "redis-cli": "-a",
}
_USER_OPTION = "-u|--user|--proxy-user"
#: The `me:` of `me:password`. This is neither Docker's `1000:1000`, nor a drive, nor a URL.
_USER = r"(?!\d++:\d++\b)[\w.@-]*+:(?!\\|//)"


def _argument_after(hint: str, lead: str, start: str = "") -> Rule:
    """Masks the argument that follows `lead`, but for the `start` that it must have."""
    return rule(hint, rf"({lead}(?P<quote>['\"])?{start}){_REST_OF_ARGUMENT}")


def _password_of(command: str, option: str) -> Rule:
    """The password is the next argument, or the rest of this one, as in `-pPASSWORD`."""
    program = _NEXT.join(command.split())
    lead = rf"\b{program}\b.{{0,200}}?(?P<apart>{_NEXT}{option})?{_GAP}"
    return _argument_after(command.split()[-1], lead, f"(?(apart)|{option})")


def has_a_password(arguments: Collection[str]) -> bool:
    """Whether one of these arguments is a password. Their order may have been lost."""
    words = {argument.rpartition("/")[2] for argument in arguments}
    options = {argument[:2] for argument in arguments}
    has_password_option = any(
        option in options and words.issuperset(command.split())
        for command, option in _PASSWORD_OPTIONS.items()
    )
    has_user_option = not words.isdisjoint(_USER_OPTION.split("|"))
    has_login = has_user_option and any(re.match(_USER, argument) for argument in arguments)
    return has_password_option or has_login or words >= {"wandb", "login"}


RULES = (
    _argument_after(
        r"-u(?:ser)?['\"\s=,]", rf"(?<![\w-])(?:{_USER_OPTION})(?:{_GAP}|=)", start=_USER
    ),
    *(_password_of(command, option) for command, option in _PASSWORD_OPTIONS.items()),
    _argument_after(
        "login",
        rf"\bwandb{_NEXT}login(?:{_NEXT}(?:--host{_NEXT})?(?:--|http)[^\s'\"]++){{0,5}}+{_GAP}",
        start=r"(?![-&|;'\"])",
    ),
    # A line of a .netrc.
    _argument_after("login", r"\blogin \S{1,100} password "),
)
