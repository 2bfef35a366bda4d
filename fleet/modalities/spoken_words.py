"""Turning a text into the words that would be spoken, so that spelling conventions count as no error."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

_DECIMAL_MARK = "\u02d1"
"""Stands for a decimal point or comma outside English. It is a letter, so Whisper's basic normaliser keeps it."""

# Thai, Lao, Tibetan, Myanmar, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = re.compile(
    "[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\U00020000-\U000323af]"
)
_UNSPOKEN = re.compile(
    "[\u00ad\u200b-\u200f\u2060\ufeff]"  # Invisible characters.
    "|[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7]"  # Hebrew vowel points and cantillation.
    "|[\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06ed\u0730-\u074a]"  # Arabic and Syriac vowels, and tatweel.
    "|(?<=[\u0400-\u04ff])[\u0300\u0301]"  # Cyrillic stress marks.
    "|(?<=i)\u0307"  # What lowering a Turkish İ leaves behind.
)
_VARIANTS = str.maketrans({"’": "'", "‘": "'", "ʼ": "'", "ß": "ss", "ё": "е", "\u066b": ".", "\u066c": "'"})
_ASIDE = re.compile(r"[<\[][^<>\[\]]*[>\]]|\([^()]*\)")
_BRACKET = re.compile(r"[<>\[\]()]")
_OTHER_DIGIT = re.compile(r"(?![0-9])\d")

_DECIMAL_COMMA = {"ca", "cs", "da", "de", "el", "fi", "fr", "hu", "id", "it", "nb", "nl", "no", "pl", "pt", "ro"}
_DECIMAL_COMMA |= {"bg", "hr", "ru", "sk", "sl", "sr", "sv", "tr", "uk", "vi"}
_DECIMAL_POINT = {"bn", "en", "he", "hi", "ja", "ko", "ms", "ta", "te", "th", "tl", "ur", "zh"}

# Punctuation that ends a number. A comma after "thousand" does not: "two thousand, five hundred" is one.
_PAUSE = re.compile(
    r"\.{2,}|[;!?–—]|--+| - |(?<!\d):|:(?!\d)|\.(?!\d)|(?<=[a-z])\.|(?<!thousand)(?<!illion)(?:(?<!\d),|,(?!\d{3}\b))"
)
_PAUSE_WORD = "qpauseq"


def language_of(reference: str, given: str | None) -> str:
    """The given language's code. Without one, text in Latin letters is taken for English."""
    if given:
        code = re.split("[-_]", given.lower())[0]
        return "en" if code == "english" else code
    latin = [letter <= "\u024f" for letter in reference if letter.isalpha()]
    return "en" if 2 * sum(latin) >= len(latin) else "other"


def without_asides(text: str) -> str:
    """Without what is in brackets, such as `[noise]`, `(laughs)` or an SSML tag."""
    return _BRACKET.sub(" ", _ASIDE.sub(" ", text))


def spoken_words(text: str, language: str) -> list[str]:
    """In a script without spaces, each character counts as a word."""
    text = _UNSPOKEN.sub("", unicodedata.normalize("NFKC", text).lower()).translate(_VARIANTS)
    text = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), " ".join(without_asides(text).split()))
    text = _grouped_number(language).sub(lambda number: re.sub(r"\D", "", number[0]), text)
    if language == "en":
        # Whisper's normaliser drops punctuation before it reads numbers, so "twelve, fourteen" would become 1214.
        text = _PAUSE.sub(f" {_PAUSE_WORD} ", text)
        text = re.sub(r"\d{100}", rf"\g<0> {_PAUSE_WORD} ", text)  # It also crashes on thousands of digits in a row.
    else:
        text = re.sub(r"(?<=\d)[.,](?=\d)", _DECIMAL_MARK, text)
    words = _UNSPACED.sub(r" \g<0> ", _normaliser(language == "en")(text)).split()
    return [word for word in words if word != _PAUSE_WORD and word.strip(".%$¢€£")]


@cache
def _grouped_number(language: str) -> re.Pattern[str]:
    """A number with thousands separators, such as 3,400, 3.400, 3 400 or India's 1,00,000."""
    marks = "." if language in _DECIMAL_COMMA else "," if language in _DECIMAL_POINT else ".,"
    indian = r"(?:,\d\d){1,8},\d{3}|" if "," in marks else ""
    return re.compile(rf"(?<![\d.,])[1-9]\d{{0,2}}(?:{indian}([{marks}' ])\d{{3}}(?:\1\d{{3}}){{0,8}})(?!\d)")


@cache
def _normaliser(english: bool) -> Callable[[str], str]:
    """The English one strips all marks, which in many other scripts are the vowels."""
    from whisper_normalizer.basic import BasicTextNormalizer
    from whisper_normalizer.english import EnglishTextNormalizer

    normaliser: Callable[[str], str] = EnglishTextNormalizer() if english else BasicTextNormalizer(preserve_marks=True)
    return normaliser
