"""The text of a URL: which part of it names a place, and which part is a secret."""

import re

from warehouse.errors import WarehouseError
from warehouse.sources import paths

_URL = re.compile(
    r"""(?P<scheme>[a-z][a-z0-9+.-]*)://
    (?:(?P<login>
        [^/]*
        # A password may have a slash that was never escaped. Digits alone there are a port.
        | [^/:@\[]*:(?!\d*/)[^@]*
    )@(?=[^/]))?
    (?P<rest>.*)""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
#: These write a container where others write a user: abfs://CONTAINER@account/path.
_WITH_CONTAINER = frozenset(("abfs", "abfss", "az", "oci"))
#: This one writes a repository where others write a user and a password: github://ORG:REPO@ref.
_WITH_REPOSITORY = "github"


def is_url(source: str) -> bool:
    is_file_url = source.startswith("file://")
    return not is_file_url and _URL.match(source.rpartition(paths.INSIDE)[2]) is not None


def shown(source: str) -> str:
    """A source without the user name, password or signed query that a URL can hold."""
    if "://" not in source:
        return source
    return paths.INSIDE.join(map(_without_secrets, source.split(paths.INSIDE)))


def _without_secrets(part: str) -> str:
    if not (url := _URL.match(part)):
        return part
    scheme, login, rest = url.group("scheme", "login", "rest")
    if scheme.startswith("http"):
        rest = rest.partition("?")[0]
    if login and scheme in _WITH_CONTAINER:
        rest = f"{login.partition(':')[0]}@{rest}"
    elif login and scheme == _WITH_REPOSITORY:
        rest = f"{login}@{rest}"
    return f"{scheme}://{rest}"


def check_login(source: str) -> None:
    """A driver would take the text before one of these marks for the host, and might print it."""
    url = _URL.match(source.rpartition(paths.INSIDE)[2])
    if url and ":" in (login := url["login"] or "") and any(mark in login for mark in "/?#"):
        raise WarehouseError(
            "a password in a URL cannot hold /, ? or #. Give it in the driver's own settings, "
            "such as the variable FSSPEC_SFTP_PASSWORD"
        )


def origin_of(url: str) -> str:
    """A URL up to its path, such as sftp://me@host:22."""
    return "/".join(url.split("/")[:3])


def without_container(path: str) -> str:
    """A stored path as version 0.1 spelled it, which took a container for a user name."""
    url = _URL.match(path)
    return f"{url['scheme']}://{url['rest']}" if url else path
