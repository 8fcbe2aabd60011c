"""Secrets that are known by the name that they go under, such as `password` or `--token`."""

import re
from functools import lru_cache

from warehouse.secrets.rule import MASK, Rule, rule

# The patterns of names are for a name in lower case, with underscores between its words.
_GRANTS = (
    "access|account|admin|api|app|auth|bearer|bot|client|encryption|github|gitlab|hf|hub"
    "|huggingface|licen[cs]e|master|oauth|openai|private|refresh|sas|secret|security|session|slack"
    "|signing|ssh|storage|subscription|wandb"
)
#: A name with one of these in it holds a secret, whatever the value looks like.
_SURE_NAME = (
    r"(?:pass(?:word|wd|phrase)s?|secrets?|credentials?|(?<![a-z])(?:"
    r"creds|pwd|authorization|cookies?|dsn|web_?hooks?|conn(?:ection)?_?str(?:ing)?"
    r"|(?:alert|callback|discord|hook|notif[a-z]{1,7}|ping|slack|teams)_?ur[il]s?"
    rf"|(?:{_GRANTS})_?(?:key|token)s?))(?![a-z])"
)
#: A name that ends in one of these may hold a secret...
_DOUBTFUL_NAME = r"(?:token|(?<![a-z])(?:key|pass|pw|auth|sig|signature|sas|pat))(?:_?\d{1,3})?$"
#: ...unless it tells of a vocabulary, of the columns of data, or of a pass over them.
_ORDINARY_NAME = (
    r"(?<![a-z])(?:(?:audio|blank|bo[is]|cls|delimiter|end|eo[dist]|first|image|img|last|mask|new"
    r"|next|pad|padding|per|predicted|prefix|response|sep|special|start|stop|target|unk|video)_?token"
    r"|(?:answer|cache|column|group|image|input|label|log|metric|output|prompt|sort|target|text)_?key"
    r"|(?:backward|eval|first|forward|multi|one|second|single|test|two)_?pass)$"
)
_NAME_HINT = (
    "token|key|pass|pw|auth|sig|sas|pat(?:[^a-z]|$)|secret|cred|cookie|dsn|hook|conn|ur[il]|wandb"
)
#: Only this much of a name or a value is looked at to judge it.
_JUDGED_CHARACTERS = 200

_NO_VALUE = r"(?i)\*{3}[^a-z0-9]*$|(?:true|false|none|null|nan)(?![a-z0-9])|\s*$"
_NUMBER = r"[-+]?\d++(?:\.\d*+)?(?:e[-+]?\d++)?"
_SPECIAL_TOKEN = r"<[^<>\s]*+>|\[[A-Z_]++\]|\W*+"
#: A word that picks one of a few options, as in `pool_token=mean` or the label `pass=failed`.
_CHOICE = r"(?i:yes|no|on|off|ok|pass(?:ed)?|fail(?:ed)?|auto|all|mean|max|cls|eos|first|last)"
_PLAIN_WORD = r"(?:[A-Z]?[a-z]{1,20}+\d{0,4}+|\d{1,8}+)(?![A-Za-z\d])"
_PLAIN_WORDS = rf"(?:{_PLAIN_WORD}[-_./ ]?)+"
#: W&B's older keys look like commit hashes, and are told from those only by what is said of them.
_WANDB_KEY = r"[0-9a-f]{40}"


def holds_secret(name: str, value: str) -> bool:
    """Whether the value is a secret because of its name. Each part of a dotted name counts."""
    if not _has_name_hint(name):
        return False
    value = value[:_JUDGED_CHARACTERS]
    if re.match(_NO_VALUE, value):
        return False
    parts = _parts_of(name)
    if re.fullmatch(_NUMBER, value):
        could_be_a_pin = len(value) >= 4 and value.isdigit()
        return could_be_a_pin and re.search(f"{_SURE_NAME}$", parts[-1]) is not None
    if _is_sure(name):
        return True
    if re.fullmatch(_WANDB_KEY, value) and "wandb" in name.lower():
        return not re.search("commit|sha|rev|hash", parts[-1])
    doubtful = [
        part
        for part in parts
        if re.search(_DOUBTFUL_NAME, part) and not re.search(_ORDINARY_NAME, part)
    ]
    if not doubtful or re.fullmatch(f"{_SPECIAL_TOKEN}|{_CHOICE}", value):
        return False
    names_a_column = doubtful[-1].endswith("key") and re.fullmatch(_PLAIN_WORDS, value)
    return not names_a_column


@lru_cache(maxsize=4096)
def _parts_of(name: str) -> list[str]:
    """`headers.X-Api-Key` gives `headers` and `x_api_key`, and `hubToken` gives `hub_token`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[^\w.]", "_", name).lower().split(".")


@lru_cache(maxsize=4096)
def _is_sure(name: str) -> bool:
    return re.search(_SURE_NAME, "_".join(_parts_of(name))) is not None


#: `name=`, `"name": ` or `--name `, after which comes a value.
_NAMING = (
    r"(?<![\w.-])(?:(?P<name>[\w.-]++)['\"]?\]?[ \t]*+(?:=>?|(?P<colon>:)(?!:|//))[ \t]*+"
    r"|(?P<flag>--[\w.-]++)['\"]?(?:,[ \t]*+|[ \t]++)(?!['\"]?--))"
)
#: A value that lacks its closing quote or bracket reaches to the end of the line.
_VALUE = (
    r"""b?"(?P<double>(?:[^"\\\n]|\\.)*)|b?'(?P<single>(?:[^'\\\n]|\\.)*)"""
    r"|(?P<group>\{[^}\n]*+\}?|\[[^\]\n]*+\]?|\w*+\([^)\n]*+\)?)"
    r"|(?P<bare>(?:(?i:bearer|basic|token|digest) )?(?:[^\s;&,]|[;&,](?![\w.-]{1,60}=|\s|$))+)"
)
#: What follows a bare value and belongs to the sentence or the structure around it.
_CLOSERS = "'\"`)]}."


def _without_named_values(text: str) -> str:
    pieces, done = [], 0
    for naming in re.finditer(_NAMING, text):
        if naming.start() >= done and (span := _secret_after(naming)):
            pieces += [text[done : span[0]], MASK]
            done = span[1]
    return "".join([*pieces, text[done:]])


def _secret_after(naming: re.Match[str]) -> tuple[int, int] | None:
    """Where the value after a name lies in the text, if it is a secret."""
    text, name = naming.string, (naming["name"] or naming["flag"])[-_JUDGED_CHARACTERS:]
    if not _has_name_hint(name):
        return None
    before = text[max(naming.start() - _JUDGED_CHARACTERS, 0) : naming.start()]
    if naming["colon"] and before.endswith(("/", "\\")):  # A message about a file.
        return None
    if name.lower() in ("key", "token", "pass") and before.endswith(" "):
        name = f"{before[:-1].rpartition(' ')[2]} {name}"  # "API key", or "next token".
    values = re.compile(_VALUE)
    head = values.match(text, naming.end(), naming.end() + _JUDGED_CHARACTERS)
    if not head or not holds_secret(name, value := text[slice(*_span_of(head))]):
        return None
    # Sweeps name their folders after settings, as in runs/pool_token=mean/checkpoint-40.
    word = re.split(r"[\s?&;#]", before)[-1] + value
    is_in_a_path = head["bare"] and ("/" in word or "\\" in word)
    if is_in_a_path and not _is_sure(name) and re.match(_PLAIN_WORD, value):
        return None
    return _span_of(values.match(text, naming.end()) or head)


@lru_cache(maxsize=4096)
def _has_name_hint(name: str) -> bool:
    return re.search(_NAME_HINT, name.lower()) is not None


def _span_of(value: re.Match[str]) -> tuple[int, int]:
    start, end = value.span(value.lastgroup or 0)
    return start, start + len(value["bare"].rstrip(_CLOSERS)) if value["bare"] else end


def takes_a_secret(option: str) -> bool:
    """Whether an item of a command line is an option such as `--token`."""
    return re.fullmatch(r"--[\w-]{1,100}", option) is not None and holds_secret(option, "a1B2")


RULES = (
    rule("cookie: ", r"(?i)(\bcookie: )[^\n'\"]++"),
    Rule(_NAME_HINT, _without_named_values),
    # With no sign between a name and its value, the value must mix letters and digits.
    rule(
        "token |secret |password |key ",
        r"(?i)((?:token|secret|password|(?:api|access)[_ ]key)(?: is)? ['\"]?)"
        r"(?=[a-z+/]{0,40}\d)(?=\d{0,40}[a-z])[a-z\d][a-z\d+/]{9,}+(?![-_.]\w)=*",
    ),
    rule(
        "bearer |basic ", rf"(\b(?i:bearer|basic) )(?!{_PLAIN_WORD}(?![-._]\w))[\w.~+/-]{{8,}}+=*"
    ),
    # The ways of curl, docker and the like, of a .netrc, and of W&B.
    rule(r"\s-u|--user", r"((?:\s-u|--user)['\",]*+[\s=]++['\"]?[\w.@-]*+:)[^\s'\"]++"),
    rule(" -p", r"(\b(?:docker login|sshpass|mysql)\b[^\n]{0,100}? -p ?)\S++"),
    rule("login", r"(\blogin \S{1,100} password |\bwandb login (?:--\w++ )?)[^\s'\"-]\S*+"),
    rule(
        "wandb|w&b",
        rf"(?i)((?:wandb|w&b)(?:(?!commit|sha|rev|hash)[^\n/]){{0,40}}?)\b{_WANDB_KEY}\b",
    ),
)
