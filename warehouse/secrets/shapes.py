"""Secrets that are known by their own shape: private keys, the tokens of services, random words."""

import re

from warehouse.secrets.rule import MASK, rule, rule_if
from warehouse.secrets.words import looks_random

_PRIVATE_KEY = r"(?s)-----BEGIN [A-Z ]{0,30}PRIVATE KEY.*?(?:-----END [A-Z ]{0,50}-----|\Z)"
_TOKEN = "|".join(
    (
        # These prefixes also begin names such as `hf_cache` and `sk-learn-baseline`, so a token
        # needs a long unbroken run.
        r"(?:hf_(?:oauth_)?|sk-|r8_|npm_|xai-)(?![a-z]{20,29}(?![A-Za-z\d]))[A-Za-z\d]{20,}+",
        r"sk-(?:proj|ant|svcacct|admin|or)-(?=[\w-]{0,100}?[A-Za-z\d]{12})[\w-]{16,}+",
        r"(?<![/\\_-])(?:hf_|sk-)(?=[\w-]{0,40}?[A-Z])(?=[\w-]{0,40}?\d)"
        r"(?=[\w-]{0,40}?[A-Za-z\d]{16})[\w-]{16,200}+(?![/\\])",
        # These begin nothing else.
        r"(?:gh[pousr]_|api_org_|[sr]k_(?:live|test)_|gsk_|pplx-)[A-Za-z\d]{12,}+",
        r"(?:github_pat_|wandb_v1_|gl(?:pat|dt|rt)-|xox[a-z]-|xapp-|AIza|ya29\.|dckr_pat_|nvapi-"
        r"|pypi-Ag)[\w-]{12,}+",
        r"(?<![/\\_-])(?:dapi|local-)[0-9a-f]{32,}+",
        # An AWS key id, with the secret key that may follow it.
        r"A[KS]IA[A-Z\d][A-Za-z\d]{11,}+(?:[:,/ ][A-Za-z\d/+]{40}(?![\w/+]))?",
        # A JWT.
        r"(?<![_-])eyJ[\w-]{8,}+(?:\.[\w-]*+){2,4}",
        # The token of a Telegram bot.
        r"(?:bot)?\d{6,12}:AA[\w-]{20,}+|bot\d{3,12}:[\w-]++",
    )
)
_TOKEN_HINT = (
    r"hf_|api_org_|gh[pousr]_|k_live_|k_test_|gsk_|r8_|npm_|sk-|xai-|pplx-|_pat_|wandb_v1_|glpat-"
    r"|gldt-|glrt-|xox.-|xapp-|aiza|ya29|nvapi-|pypi-ag|a[ks]ia|eyj|dapi|local-|:aa|bot[0-9]"
)
#: A word that is part of a path or of a longer name is left alone.
_LONE_WORD = r"(?<![^\s'\"=:,(])()([A-Za-z\d+]{32,}+)(?![\w/\\-]|\.\w)"
#: Many a webhook is known only by the random word that ends it.
_LAST_WORD_OF_URL = (
    r"(https?://[^\s:/]*+(?::\d++)?[^\s'\"<>,?:]*/)([A-Za-z\d]{20,}+)(?![\w/-]|\.\w)"
)


def is_a_key(word: str) -> bool:
    """A hash is random too, but has letters of one case only."""
    is_mixed = all(re.search(kind, word) for kind in ("[a-z]", "[A-Z]", r"\d"))
    return is_mixed and looks_random(word)


RULES = (
    rule("private key", _PRIVATE_KEY, MASK),
    rule(_TOKEN_HINT, rf"(?<![A-Za-z\d])(?:{_TOKEN})", MASK),
    rule_if("://", _LAST_WORD_OF_URL, is_a_key),
)
RANDOM_WORDS = rule_if("[a-z0-9+]{32}", _LONE_WORD, is_a_key)
#: A random word has a capital, which tells it from a hash. The hint of a rule is blind to that.
CAPITAL_IN_A_LONG_WORD = "[A-Z][A-Za-z0-9+]{15}|[A-Za-z0-9+]{15}[A-Z]"
