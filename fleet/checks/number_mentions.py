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
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
_MULTIPLES = {"dozen": 12, "hundred": 100, **_SCALES}
_ORDINALS = "third fourth fifth sixth seventh eighth ninth tenth"
_PARTS = {"half": 2, "halve": 2, "quarter": 4} | {word: value for value, word in enumerate(_ORDINALS.split(), 3)}
_DIGIT = "|".join(_SMALL.split()[:10])
_BELOW_100 = rf"(?:(?:{_TENS.replace(' ', '|')})[- ](?:{_DIGIT})|{'|'.join(NUMBER_WORDS)})\b"
_MULTIPLE = rf"(?:{'|'.join(_MULTIPLES)})\b"
_WORD = re.compile(
    rf"""(?<![\w-])
    (?P<whole>(?:{_BELOW_100}|a(?=[ ]{_MULTIPLE})|hundred\b)(?:[ -]{_MULTIPLE}(?:(?:[ ]and)?[ ]{_BELOW_100})?){{0,8}}+)
    (?: [ ]point(?P<decimals>(?:[ ](?:{_DIGIT})\b){{1,20}}+)
      | (?:[ ]and[ ](?P<over>a|{_DIGIT}))?[ -](?P<part>{"|".join(_PARTS)})(?:s|(?<!halve))\b
    )?+(?![\w-]|(?<=one)[ ]of\b)""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_SIGN_BEFORE = re.compile(r"\b(?:minus|negative) [$€£]?\Z", re.IGNORECASE)
# What stands between the numbers of "10 apples minus 2", but not of "from 3 to minus 2".
_SUBTRACTS = re.compile(
    r"[%)]?,?(?: (?!(?:is|was|be|to|or|and|equals|gives|leaves|makes) minus)[a-z]++,?){0,4} minus \W?"
)
# In "these two" and "the red one", the word points at things and does not count them.
_DETERMINER = r"\b(?:the|this|that|these|those|each|which|no|any)"
_DETERMINER_BEFORE = re.compile(rf"{_DETERMINER} \Z", re.IGNORECASE)
_ADJECTIVE_BEFORE = re.compile(rf"{_DETERMINER} (?!(?:is|was|has|makes|leaves|gives) )\w+ \Z", re.IGNORECASE)
_SUFFIX = re.compile(
    rf":(?P<minutes>\d\d)(?!\d)|_\{{?\d+\}}?| (?P<over>\d{{1,3}})/(?P<under>[1-9]\d{{0,2}})\b"
    rf"| (?P<scale>{'|'.join(_SCALES)})\b|(?P<thousands>k)\b"
)
_LIST_NUMBER = re.compile(r"^[ #]*+\d+[.)](?= +[^\W\d])|\b[Ss]tep \d+", re.MULTILINE)
_UNIT = re.compile(r"%| ?[^\W\d]++")


class NumberMention(NamedTuple):
    span: TextSpan
    values: tuple[Decimal, ...]
    """Empty for a time such as 4:30, or a version. "2 million" has two values: 2 and 2,000,000."""


def in_digits(text: str) -> Iterator[NumberMention]:
    return _with_signs(text, _in_digits(text))


def in_words(text: str) -> Iterator[NumberMention]:
    return _with_signs(text, _in_words(text))


def _with_signs(text: str, mentions: Iterator[NumberMention]) -> Iterator[NumberMention]:
    """Read "minus" or "negative" before a number as its sign, unless it subtracts from the number before."""
    lowered = text.lower()
    if "minus" not in lowered and "negative" not in lowered:
        yield from mentions
        return
    previous_end = None
    for mention in mentions:
        start, end = mention.span
        sign = _SIGN_BEFORE.search(text, max(0, start - len("negative $")), start)
        if sign and not (previous_end and _SUBTRACTS.fullmatch(text, previous_end, start)):
            yield NumberMention(TextSpan(sign.start(), end), tuple(-abs(value) for value in mention.values))
        else:
            yield mention
        previous_end = end


def _in_digits(text: str) -> Iterator[NumberMention]:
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
        elif suffix["thousands"]:
            values = (value * 1000,)
        elif suffix["scale"]:
            values = (value, value * _SCALES[suffix["scale"]])
    if number.fraction or (suffix and suffix["over"]):  # 1/3 can only equal the nearest float.
        values = tuple(Decimal(repr(float(value))) for value in values)
    return NumberMention(TextSpan(number.start, end), values)


def _in_words(text: str) -> Iterator[NumberMention]:
    for found in _WORD.finditer(text):
        is_pronoun = found[0].lower() == "one" and precedes(_ADJECTIVE_BEFORE, text, found.start())
        if not (is_pronoun or precedes(_DETERMINER_BEFORE, text, found.start())):
            yield NumberMention(TextSpan(*found.span()), tuple(Decimal(repr(value)) for value in _values_of(found)))


def _values_of(found: re.Match[str]) -> tuple[float, ...]:
    words = re.split("[- ]", found["whole"].lower())
    whole = _whole_number(words)
    if found["decimals"]:
        return (float(f"{whole}." + "".join(str(NUMBER_WORDS[word]) for word in found["decimals"].lower().split())),)
    if not found["part"]:
        return (_whole_number(words[:-1]), whole) if words[-1] in ("million", "billion", "dozen") else (whole,)
    under = _PARTS[found["part"].lower()]
    if found["over"]:
        return (whole + NUMBER_WORDS.get(found["over"].lower(), 1) / under,)
    if whole != 1 and not found[0].lower().endswith("s"):  # "Two third graders"
        return (whole,)
    return (whole / under, whole) if found["part"].lower() == "quarter" else (whole / under,)  # It may be a coin.


def _whole_number(words: list[str]) -> int:
    total = group = 0
    for word in words:
        if word in _SCALES:
            total, group = total + (group or 1) * _SCALES[word], 0
        elif word in _MULTIPLES:
            group = (group or 1) * _MULTIPLES[word]
        else:
            group += NUMBER_WORDS.get(word, 0)
    return total + group


def unit_of(text: str, mention: NumberMention) -> str:
    """The word or percent sign that follows."""
    unit = _UNIT.match(text, mention.span.end)
    return unit[0].strip().lower().removesuffix("s") if unit else ""
