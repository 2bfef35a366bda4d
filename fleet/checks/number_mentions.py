"""Numbers as people write them in a sentence: in digits or in words, with a time's minutes or a word like "million"."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from fleet.checks.numbers import Number, scan_numbers
from fleet.checks.prose import TextSpan, precedes

MAX_DIGITS = 1000
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: value for value, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())} | {
    word: 20 + 10 * index for index, word in enumerate(_TENS.split())
}
_WORD = re.compile(
    rf"(?<![\w-])(?:(?:{_TENS.replace(' ', '|')})[- ](?:{'|'.join(_SMALL.split()[1:10])})|{'|'.join(NUMBER_WORDS)})"
    r"(?![\w-]| (?:hundred|thousand)\b|(?<=one) of\b)",
    re.IGNORECASE | re.ASCII,
)
# In "these two" and "the red one", the word points at things and does not count them.
_DETERMINER = r"\b(?:the|this|that|these|those|each|which|no|any|hundred|thousand)"
_DETERMINER_BEFORE = re.compile(rf"{_DETERMINER} \Z", re.IGNORECASE)
_ADJECTIVE_BEFORE = re.compile(rf"{_DETERMINER} (?!(?:is|was|has|makes|leaves|gives) )\w+ \Z", re.IGNORECASE)
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
_SUFFIX = re.compile(
    rf":(?P<minutes>\d\d)(?!\d)|_\{{?\d+\}}?| (?P<over>\d{{1,3}})/(?P<under>[1-9]\d{{0,2}})\b"
    rf"| (?P<scale>{'|'.join(_SCALES)})\b"
)
_LIST_NUMBER = re.compile(r"^[ #]*+\d+[.)](?= +[^\W\d])|\b[Ss]tep \d+", re.MULTILINE)
_UNIT = re.compile(r"%| ?[^\W\d]++")


class NumberMention(NamedTuple):
    span: TextSpan
    values: tuple[Decimal, ...]
    """Empty for a time such as 4:30, or a version. "2 million" has two values: 2 and 2,000,000."""


def in_digits(text: str) -> Iterator[NumberMention]:
    skip_to = 0
    # "84. That is all" is no numbered list.
    unnumbered, count = _LIST_NUMBER.subn(lambda found: " " * len(found[0]), text)
    for number in scan_numbers(unnumbered if count > 1 else text):
        if number.start >= skip_to:
            mention = _with_suffix(text, number)
            skip_to = mention.span.end
            yield mention


def _with_suffix(text: str, number: Number) -> NumberMention:
    """The number together with the rest of 4:00, 1011_2, 1 1/2 or 2 million."""
    end = number.start + len(number.text)
    if number.value is None or number.value.adjusted() > MAX_DIGITS:
        return NumberMention(TextSpan(number.start, end), ())
    value = number.value
    values: tuple[Decimal, ...] = (value,)
    if suffix := _SUFFIX.match(text, end):
        end = suffix.end()
        if suffix["minutes"] not in (None, "00"):
            values = ()
        elif suffix["over"]:
            values = (value + (Decimal(suffix["over"]) / Decimal(suffix["under"])).copy_sign(value),)
        elif suffix["scale"]:
            values = (value, value * _SCALES[suffix["scale"]])
    if number.fraction or (suffix and suffix["over"]):  # 1/3 can only equal the nearest float.
        values = tuple(Decimal(repr(float(value))) for value in values)
    return NumberMention(TextSpan(number.start, end), values)


def in_words(text: str) -> Iterator[NumberMention]:
    for found in _WORD.finditer(text):
        is_pronoun = found[0].lower() == "one" and precedes(_ADJECTIVE_BEFORE, text, found.start())
        if not (is_pronoun or precedes(_DETERMINER_BEFORE, text, found.start())):
            value = sum(NUMBER_WORDS[word] for word in re.split("[- ]", found[0].lower()))
            yield NumberMention(TextSpan(*found.span()), (Decimal(value),))


def unit_of(text: str, mention: NumberMention) -> str:
    """The word or percent sign that follows."""
    unit = _UNIT.match(text, mention.span.end)
    return unit[0].strip().lower().removesuffix("s") if unit else ""
