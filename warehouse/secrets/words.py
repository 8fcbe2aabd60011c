"""Telling what a person would write, such as `Seq2SeqTrainer`, from what a machine drew by lot."""

import re

#: `GPT2LMHead` has the pieces GPT, 2, LM and Head.
_PIECE = r"[A-Z]?[a-z]++|[A-Z]+(?![a-z])|\d++"
_WORD = r"[A-Za-z][a-z]{2,15}"
#: What hardly any word has: no vowel, five consonants in a row, or a rare pair of letters.
_UNSPEAKABLE = (
    r"(?i)^[^aeiouy]*$|[^aeiouy]{5}|q[^uw]|[jvz][^aeiouyz]|[^aeiounrs][jqxz]|[cfghp][bdgvw]"
)
#: Words make up four fifths of a class's name, and about a tenth of a key.
_LEAST_SHARE_OF_WORDS = 0.6
#: Shorter stretches, as in `gsm8k` or `8xA100-80GB`, are too short to judge.
_STRETCH = r"[A-Za-z\d]{8,}+"
#: `LIBRISPEECH960` has no word in small letters, yet is too short and too even to be a key.
_FEWEST_PIECES, _LONG_STRETCH = 4, 16
_HEX_OR_UUID = r"(?i)(?<![a-z\d])(?=\d*+[a-f])[\da-f]{16}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"


def reads_as_words(text: str) -> bool:
    """Whether each long stretch of letters and digits is mostly words, as in `hf_cache_2024`."""
    return not _unreadable_stretches(text)


def looks_random(text: str) -> bool:
    """Whether the text has a stretch such as `Zq81xLm0Pw`, which only a key or a hash would."""
    return re.search(_HEX_OR_UUID, text) is not None or any(
        len(stretch) >= _LONG_STRETCH or len(re.findall(_PIECE, stretch)) >= _FEWEST_PIECES
        for stretch in _unreadable_stretches(text)
        if not stretch.isdigit()
    )


def _unreadable_stretches(text: str) -> list[str]:
    stretches = re.findall(_STRETCH, text)
    return [each for each in stretches if _share_of_words(each) < _LEAST_SHARE_OF_WORDS]


def _share_of_words(stretch: str) -> float:
    words = (piece for piece in re.findall(_PIECE, stretch) if _is_a_word(piece))
    return sum(map(len, words)) / len(stretch)


def _is_a_word(piece: str) -> bool:
    return re.fullmatch(_WORD, piece) is not None and not re.search(_UNSPEAKABLE, piece)
