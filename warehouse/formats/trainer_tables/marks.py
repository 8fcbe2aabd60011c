"""Telling, by a name and the first bytes, the few notebooks and READMEs that are worth reading."""

import re

from warehouse.formats.format import Place, Sample
from warehouse.formats.trainer_tables.headings import TRAINING_LOSS
from warehouse.parse.text import as_text, encoding_of

#: A notebook with the Trainer's table has both. Some editors escape the angle brackets around them.
NOTEBOOK_MARKS = ("progress value=", TRAINING_LOSS)
#: A card that a person has edited still has one of these.
_CARD_MARKS = (
    "generated_from_trainer",
    "according to the information the Trainer had access to",
    "The following hyperparameters were used during training",
)
#: How much of a file a scan looks at. A notebook that is longer is read once, and then remembered.
_NOTEBOOK_HEAD_BYTES, CARD_HEAD_BYTES = 64 * 2**10, 16 * 2**10
_JUPYTERS_COPIES = ".ipynb_checkpoints"
_CHECKPOINT = re.compile(r"(tmp-)?checkpoint-\d+|last-checkpoint")
_NOTEBOOK_START = re.compile(r'\s*+\{\s*+"(cells|nbformat)"\s*+:')


def is_notebook(name: str) -> bool:
    return name.endswith((".ipynb", ".ipynb.gz"))


def begins_like_a_notebook(sample: Sample) -> bool:
    """A browser may save a notebook as .json or .txt."""
    return _NOTEBOOK_START.match(sample.text) is not None


def may_show_a_table(place: Place) -> bool:
    if place.folder_name == _JUPYTERS_COPIES:
        return False
    head = _head(place, _NOTEBOOK_HEAD_BYTES)
    if head is None or len(head) == _NOTEBOOK_HEAD_BYTES:
        return True
    # There may be thousands, so the bytes are searched as they are, and from the end, which Python
    # does three times as fast. In UTF-16 the marks are others.
    if encoding_of(head) == "utf-16":
        return True
    return all(head.rfind(mark.encode()) >= 0 for mark in NOTEBOOK_MARKS)


def has_a_cards_mark(text: str) -> bool:
    return any(mark in text for mark in _CARD_MARKS)


def begins_like_a_card(sample: Sample) -> bool:
    return sample.name.lower().endswith(".md") and has_a_cards_mark(sample.text)


def may_be_a_card(place: Place) -> bool:
    # PEFT writes a README into each checkpoint, whereas the Trainer never puts its card there.
    if _CHECKPOINT.fullmatch(place.folder_name):
        return False
    head = _head(place, CARD_HEAD_BYTES)
    if head is None:
        return True
    text = as_text(head, "ignore")
    return has_a_cards_mark(text) and (TRAINING_LOSS in text or len(head) == CARD_HEAD_BYTES)


def _head(place: Place, size: int) -> bytes | None:
    return None if place.name.endswith(".gz") else place.peek(size)
