"""How long it can take to say a text. The bounds are wide: they catch a beep or a runaway, never a fast speaker."""

import re
import unicodedata
from typing import NamedTuple

from fleet.modalities.spoken_words import without_asides


class LengthRange(NamedTuple):
    shortest_s: float
    """Of audible sound, so that padding with silence does not help."""
    longest_s: float


_ANY_TEXT = LengthRange(0.1, 4.0)
_LETTER = LengthRange(0.025, 0.35)
_SYLLABLE = LengthRange(0.06, 0.9)
_DIGIT = LengthRange(0.025, 1.2)
_SYMBOL = LengthRange(0, 2.0)  # It may be skipped, or read out by name.
_PUNCTUATION = LengthRange(0, 0.8)
_OTHER = LengthRange(0, 0.2)

_BY_CATEGORY = {"L": _LETTER, "N": _DIGIT, "S": _SYMBOL, "P": _PUNCTUATION}
# Ethiopic, Japanese, Chinese, Yi and Korean, in which a character is a syllable or more.
_SYLLABIC = re.compile("[\u1200-\u137f\u3041-\u30fa\u3400-\ua48f\uac00-\ud7a3\U00020000-\U000323af]")
_REPEATED = re.compile(r"(.)\1{2,}")


def plausible_length(text: str, speed: float) -> LengthRange:
    """`speed` only widens the range, since servers may limit it or ignore it."""
    text = unicodedata.normalize("NFKC", text)
    # Stage directions need not be spoken, and "1000000" or "nooooo" take less time than their characters suggest.
    shortest = sum(_length_of(character).shortest_s for character in _REPEATED.sub(r"\1", without_asides(text)))
    longest = _ANY_TEXT.longest_s + sum(_length_of(character).longest_s for character in text)
    return LengthRange(max(shortest, _ANY_TEXT.shortest_s) / max(speed, 1), longest / min(speed, 1))


def _length_of(character: str) -> LengthRange:
    return _SYLLABLE if _SYLLABIC.match(character) else _BY_CATEGORY.get(unicodedata.category(character)[0], _OTHER)
