"""Secrets that are known by their place in a URL: its login, its query, or a webhook's path."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from warehouse.secrets.rule import MASK, rule

_URL = (
    r"(?isx)(?P<scheme>[a-z][a-z0-9+.-]*)://"
    # A password may have a slash that was never escaped. Digits alone there are a port.
    r"(?:(?P<login> [^/]* | [^/:@\[]*:(?!\d*/)[^@]* )@(?=[^/]))?"
    r"(?P<rest>.*)"
)
#: These write a container where others write a user: abfs://CONTAINER@account/path.
_WITH_CONTAINER = ("abfs", "abfss", "az", "oci", "wasb", "wasbs")
#: This one writes a repository where others write a user and a password: github://ORG:REPO@ref.
_WITH_REPOSITORY = "github"
#: A URL within other text ends where the next begins, so that no stretch is searched twice.
_URL_IN_TEXT = r"(?<![\w+.-])([\w+.-]++)://((?:(?![\w+]{0,12}://)[^\s\"<>])*)"
_HOST = r"(?:[a-z][\w-]*+(?:\.[\w-]++)*\.[a-z]{2,}\b|\d{1,3}(?:\.\d{1,3}){3}|localhost\b)"
LOGIN_WITHOUT_SCHEME = (
    r"(?!mailto:)[\w.-]++:[^\s/@]{1,200}+"
    rf"(?=@(?:{_HOST}|tcp\(|[a-z][\w-]*+/|[\w-]++:\d{{2,5}}\b))"
)
#: `owner:alice@corp.com` has the form of a login. But a person's name stands where the password
#: would, the first word is no server's account, and neither a port nor a path follows.
_EMAIL_ADDRESS = (
    r"(?!(?:root|admin|postgres|user):)[\w.-]++:"
    r"(?-i:(?:[A-Z]?[a-z]{1,20}+[._+-]?){1,4}+)@[a-z][\w-]*+(?:\.[\w-]++)++(?!/|:\d)"
)
#: Over other protocols than HTTP, a shorter login with no password is only a user's name.
_SHORTEST_TOKEN = 16
#: The parameters that choose what to fetch. Any other may be part of a signature.
_PLAIN_PARAMETER = (
    r"(?i)(?:branch|config|dl|download|export|format|lang|name|page|raw|ref|rev|revision|split"
    r"|sslmode|subset|tag|v|version)=[\w./-]*+"
)
#: A comma or a bracket ends a query if a sentence or a list of paths goes on after it.
_QUERY = r"(?:[^\s'\"<>,#)]|[,)](?=[\w%&+=-])(?![\w.+-]{0,100}+[:/\\]))++"
_REST_OF_URL = r"[^\s'\"<>,)]"
#: What marks a URL whose path is itself the secret: its host, or how its path begins.
_WEBHOOK_HOST = r"(?:(?:[\w-]++\.){0,3}(?:web)?hooks?[.-][\w.-]++|hc-ping\.com|ntfy\.sh)"
_WEBHOOK_PATH = (
    r"(?:(?:/[\w.-]++){0,4}?/(?:(?i:(?:incoming_?)?web-?hook\w*+|hooks?|with/key)(?=/))"
    r"|(?:/services)?(?=/T[A-Z\d]++/B[A-Z\d]++/))"
)
_WEBHOOK = (
    rf"((?:https?://(?:\*{{3}}@)?[\w.:-]++|url: ){_WEBHOOK_PATH}"
    rf"|(?:https?://(?:\*{{3}}@)?|(?<![\w./\\-])(?=[\w-]++\.[\w-]++\.)){_WEBHOOK_HOST}(?::\d++)?"
    # The library `requests` names the host first, and the path later.
    rf"|host='{_WEBHOOK_HOST}'[^\n/]{{0,100}}url: "
    r"|/services(?=/T[A-Z\d]++/B[A-Z\d]++/)|/api/webhooks(?=/\d)"
    r"|(?<![\w./\\-])hooks\.[a-z]++(?=/T[A-Z\d]++/B[A-Z\d]++/))"
    rf"/(?!{_REST_OF_URL}{{0,200}}checkpoint-\d){_REST_OF_URL}++"
)


class UrlParts(NamedTuple):
    scheme: str
    login: str | None
    #: The host, the path and the query.
    rest: str


def split_url(text: str) -> UrlParts | None:
    """The parts of a text that is one URL and nothing else."""
    found = re.match(_URL, text)
    return UrlParts(*found.groups()) if found else None


def bare_url(url: str) -> str:
    """The place that a URL names: with no login, and over HTTP no query. It is stored as a key."""
    if not (parts := split_url(url)):
        return url
    scheme, login, rest = parts
    if scheme.startswith("http"):
        rest = rest.partition("?")[0]
    if login and scheme in _WITH_CONTAINER:
        rest = f"{login.partition(':')[0]}@{rest}"
    elif login and scheme == _WITH_REPOSITORY:
        rest = f"{login}@{rest}"
    return f"{scheme}://{rest}"


def login_password(url: str) -> str:
    """Empty if there is none. It reaches to the last @, since people leave an @ or / unescaped."""
    found = re.match(r"\w+://[^:/@]*:(.+)@", url)
    return found[1] if found else ""


def without_passwords_of(url: str, text: str) -> str:
    """The text without the passwords of a known URL, wherever it quotes one."""
    passwords = (login_password(url), *re.findall(r"[?&](?:ssl)?password=([^&]+)", url))
    for spelling in filter(None, (*passwords, *map(unquote, passwords))):
        text = re.sub(rf"(?<=[:=\"]){re.escape(spelling)}(?=[@&\"\s]|$)", MASK, text)
    return text


def _without_login(url: re.Match[str]) -> str:
    scheme, (_, login, rest) = url[1], split_url(f"x://{url[2]}") or ("", None, "")
    if not login or scheme == _WITH_REPOSITORY:
        return url[0]
    user, has_password, _ = login.partition(":")
    if scheme in _WITH_CONTAINER:
        return f"{scheme}://{user}:{MASK}@{rest}" if has_password else url[0]
    is_a_token = "http" in scheme.lower() or (len(user) >= _SHORTEST_TOKEN and scheme != "hf")
    if not (has_password or is_a_token):
        return url[0]
    # In me:p@ss/x9@host/a the password goes on, since `ss` is no host.
    if has_password and not re.match(_HOST, rest, re.IGNORECASE):
        rest = rest.rpartition("@")[2]
    return f"{scheme}://{MASK}@{rest}"


def _without_signature(query: re.Match[str]) -> str:
    parameters = query[2].split("&")
    plain = [each for each in parameters if re.fullmatch(_PLAIN_PARAMETER, each)]
    return query[0] if plain == parameters else query[1] + "&".join([*plain, MASK])


RULES = (
    rule("://", _URL_IN_TEXT, _without_login),
    # A password with a character that ends a URL in text. Digits after the colon are a port.
    rule("://", rf"(?i)(://)[\w.%-]++:(?!\d++\b)[^\n/@]{{1,200}}+(?=@{_HOST})"),
    rule("@", rf"(?i)(?<![^\s'\"=,(])(/{{0,2}})(?!{_EMAIL_ADDRESS}){LOGIN_WITHOUT_SCHEME}"),
    rule(r"hook|/t[a-z0-9]+/b|hc-ping|ntfy|with/key", _WEBHOOK, rf"\1/{MASK}"),
    rule(r"\?", rf"(\?)(?=[\w.%-]++=)({_QUERY})", _without_signature),
    # A query that is one long word.
    rule(r"\?", r"(https?://[^\s?:]*+(?::\d[^\s?:]*+)?\?)([\w%+/-]{8,}+)(?![=.])"),
)
