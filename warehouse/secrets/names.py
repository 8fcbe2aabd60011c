"""Secrets that are known by the name that they go under, such as `password` or `--token`."""

import re
from base64 import b64decode
from functools import lru_cache

from warehouse.secrets.rule import MASK, Rule, rule, rule_if
from warehouse.secrets.words import looks_random, reads_as_words

# The patterns of names are for a name in lower case, with underscores between its words.
_GRANTS = (
    "access|account|admin|api|app|auth|bearer|bot|client|encryption|github|gitlab|hf|hub"
    "|huggingface|licen[cs]e|master|oauth|openai|private|refresh|sas|secret|security|session|slack"
    "|signing|ssh|storage|subscription|wandb"
)
_ACCOUNTS = "admin|db|ftp|login|mail|mysql|pg|proxy|redis|root|smtp|sql|ssh|user"
#: A name with one of these in it holds a secret, whatever the value looks like.
_SURE_NAME = (
    r"(?:pass(?:word|wd|phrase)s?|secrets?|credentials?|(?<![a-z])(?:"
    r"creds|pwd|authorization|cookies?|dsn|web_?hooks?|conn(?:ection)?_?str(?:ing)?"
    r"|(?:alert|callback|discord|hook|notif[a-z]{1,7}|ping|slack|teams)_?ur[il]s?"
    rf"|(?:{_GRANTS})_?(?:key|token)s?|(?:{_ACCOUNTS})_?(?:pass|pwd?)))(?![a-z])"
)
#: Such an ending adds nothing to a name: `token_2` and `token_value` say what `token` does.
_EMPTY_ENDING = r"(?:_?(?:\d{1,3}|val(?:ue)?|str(?:ing)?|b(?:ase)?64))?$"
#: A name that ends in one of these holds a secret, unless its value is plainly something else.
_LIKELY_NAME = (
    rf"(?:token|(?<![a-z])(?:pass|pw|auth|bearer|jwt|sig|signature|sas|pat)){_EMPTY_ENDING}"
)
#: A name that ends in one of these, as `model_key` does, holds one only if its value looks random.
_POSSIBLE_NAME = rf"(?:key|pass|pwd?|jwt){_EMPTY_ENDING}"
#: Neither holds if the name tells of a vocabulary, of the columns of data, or of a pass over them.
_ORDINARY_NAME = (
    r"(?<![a-z])(?:(?:audio|blank|bo[is]|cls|delimiter|end|eo[dist]|first|image|img|last|mask|new"
    r"|next|pad|padding|per|predicted|prefix|response|sep|special|start|stop|target|unk|video)_?token"
    r"|(?:answer|cache|column|group|image|input|label|log|metric|output|prompt|sort|target|text)_?key"
    r"|(?:backward|eval|first|forward|multi|one|second|single|test|two)_?pass)$"
)
_HINTS = "token|key|pass|pw|auth|bearer|jwt|sig|sas|secret|cred|cookie|dsn|hook|conn|ur[il]|wandb"
#: What a name must hold, in lower case, to tell of a secret.
NAME_HINT = f"{_HINTS}|pat(?:[^a-z]|$)"
#: Such a name within text: before a sign, as an option, or as an item of a list.
NAMING_HINT = rf"(?:{_HINTS}|pat)\S*(?:[ \t]*[=:]|,\S|['\"],)|(?:--|,)\S*(?:{_HINTS}|pat)"
#: Only this much of a name or a value is looked at to judge it.
_JUDGED_CHARACTERS = 200

#: A whole value that says nothing. In a folder's name, the next setting may follow it.
_NO_VALUE = (
    r"(?i)\*{3}[^a-z0-9]*+|\s*+"
    r"|(?:true|false|none|null|nan)(?:[\s'\")\]}>.,:;]*+|[_,-][a-z_]++=.*)"
)
_NUMBER = r"[-+]?\d++(?:\.\d*+)?(?:e[-+]?\d++)?"
_SPECIAL_TOKEN = r"<[^<>\s]*+>|\[[A-Z_]++\]|\W*+"
#: A word that picks one of a few options, as in `pool_token=mean` or the label `pass=failed`.
_CHOICE = r"(?i:yes|no|on|off|ok|pass(?:ed)?|fail(?:ed)?|auto|all|avg|mean|max|cls|eos|first|last)"
_PLAIN_WORD = r"(?:[A-Z]?[a-z]{1,20}+\d{0,4}+|\d{1,8}+)(?![A-Za-z\d])"
#: W&B's older keys look like commit hashes, and are told from those only by what is said of them.
_WANDB_KEY = r"[0-9a-f]{40}"


def holds_secret(name: str, value: str) -> bool:
    """Whether the value is a secret because of its name. Each part of a dotted name counts."""
    if not _has_name_hint(name):
        return False
    value = value[:_JUDGED_CHARACTERS]
    if re.fullmatch(_NO_VALUE, value):
        return False
    parts = _parts_of(name)
    if re.fullmatch(_NUMBER, value):
        could_be_a_pin = len(value) >= 4 and value.isdigit()
        return could_be_a_pin and re.search(f"{_SURE_NAME}$", parts[-1]) is not None
    if _is_sure(name):
        return True
    if re.fullmatch(_WANDB_KEY, value) and "wandb" in name.lower():
        return not re.search("commit|sha|rev|hash", parts[-1])
    if re.fullmatch(f"{_SPECIAL_TOKEN}|{_CHOICE}", value):
        return False
    return _ends_in(_LIKELY_NAME, name) or (_ends_in(_POSSIBLE_NAME, name) and looks_random(value))


def is_a_named_secret(name: str, value: str) -> bool:
    """Whether two items of a list are a name and its secret, as HF_TOKEN and its value are.

    They may as well be two columns or two classes, so this asks more than `holds_secret` does.
    """
    if not (_has_name_hint(name) and re.fullmatch(r"[\w-]{1,100}", name)):
        return False
    is_clear = name.isupper() or _ends_in(f"{_SURE_NAME}$", name) or looks_random(value)
    return is_clear and holds_secret(name, value)


@lru_cache(maxsize=4096)
def _ends_in(ending: str, name: str) -> bool:
    parts = _parts_of(name)
    return any(re.search(ending, part) and not re.search(_ORDINARY_NAME, part) for part in parts)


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
#: What a path to a saved model ends in.
_END_OF_PATH = r"[/\\](?:checkpoint-\d++|[\w-]++\.(?:jsonl?|bin|pth?|safetensors))[/\\]?$"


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
    if not head:
        return None
    start, end = _span_of(head)
    value = text[start:end]
    # Sweeps name their folders after settings, as in runs/pool_token=mean/checkpoint-40.
    follows_a_folder = re.search(r"[/\\]", re.split(r"[\s?&;#]", before)[-1])
    is_in_a_path = head["bare"] and (follows_a_folder or re.search(r"[/\\]", value))
    if is_in_a_path and not _is_sure(name) and re.match(_PLAIN_WORD, value):
        return None
    is_plainly_a_path = is_in_a_path and (follows_a_folder or re.search(_END_OF_PATH, value))
    own = _before_rest_of_path(value) if is_plainly_a_path else value
    if not holds_secret(name, own):
        return None
    if own != value:
        return start, start + len(own)
    return _span_of(values.match(text, naming.end()) or head)


def _before_rest_of_path(value: str) -> str:
    """`x/out/checkpoint-40` gives `x`. A key may hold slashes, so random parts count as its own."""
    parts = re.split(r"(?=[/\\])", value)
    if not looks_random(value[len(parts[0]) :]):
        return parts[0]
    while not looks_random(parts[-1]):
        parts.pop()
    return "".join(parts)


@lru_cache(maxsize=4096)
def _has_name_hint(name: str) -> bool:
    return re.search(NAME_HINT, name.lower()) is not None


def _span_of(value: re.Match[str]) -> tuple[int, int]:
    start, end = value.span(value.lastgroup or 0)
    return start, start + len(value["bare"].rstrip(_CLOSERS)) if value["bare"] else end


def takes_a_secret(option: str, value: str) -> bool:
    """Whether an item of a command line is an option such as `--token`, and this its secret."""
    return re.fullmatch(r"--[\w-]{1,100}", option) is not None and holds_secret(option, value)


def _without_paired_value(pair: re.Match[str]) -> str:
    return pair[1] + MASK if is_a_named_secret(pair["name"], pair["value"]) else pair[0]


def _is_a_basic_login(word: str) -> bool:
    """HTTP sends `user:password` in base64, while people write of a basic LoRA-r16 baseline."""
    try:
        decoded = b64decode(word, validate=True)
    except ValueError:
        decoded = b""
    return looks_random(word) or re.fullmatch(rb"[ -9;-~]++:[ -~]*+", decoded) is not None


_NOUN = "(?:token|secret|password|(?:api|access)[_ ]key)"
#: The rules for a name and a sign. Text in which `NAMING_HINT` finds nothing has no use for them.
NAMING_RULES = (
    Rule("[=:]|--", _without_named_values),
    rule(
        "['\"],",
        r"([(\[]b?['\"](?P<name>[\w-]++)['\"], ?b?(?P<quote>['\"]))"
        r"(?P<value>(?:\\.|(?!(?P=quote)).)++)(?=(?P=quote)[)\]])",
        _without_paired_value,
    ),
)
RULES = (
    rule("cookie: ", r"(?i)(\bcookie: )[^\n'\"]++"),
    # With no sign between a name and its value, the value must mix letters and digits.
    rule_if(
        f"{_NOUN}(?: is)? ['\"]?[a-z0-9+/]{{10}}",
        rf"(?i)({_NOUN}(?: is)? ['\"]?)"
        r"(?=[a-z+/]{0,40}\d)(?=\d{0,40}[a-z])[a-z\d][a-z\d+/]{9,}+(?![-_.]\w)=*",
        lambda word: not reads_as_words(word),
    ),
    # A few words lie between the name and its sign, as in "Incorrect API key provided: x".
    rule_if(
        f"{_NOUN}(?: [a-z]+){{1,3}}: ",
        rf"(?i)({_NOUN}(?: (?!commit|sha|rev|hash)[a-z]++){{1,3}}: ['\"]?)\w[\w+/-]*+=*",
        looks_random,
    ),
    rule("bearer ", rf"(\b(?i:bearer) )(?!{_PLAIN_WORD}(?![-._]\w))[\w.~+/-]{{8,}}+=*"),
    rule_if("basic ", r"(\b(?i:basic) )[A-Za-z\d+/]{6,}+(?![-_.]\w)=*", _is_a_basic_login),
    rule(
        "wandb|w&b",
        rf"(?i)((?:wandb|w&b)(?:(?!commit|sha|rev|hash)[^\n/]){{0,40}}?)\b{_WANDB_KEY}\b",
    ),
)
