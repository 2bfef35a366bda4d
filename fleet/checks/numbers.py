"""Finding the numbers in an answer, as a reader would."""

import re
from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import NamedTuple

from fleet.checks.base import Finding, brief

_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(-?\d+)\}\{(\d+)\}")
_LATEX_COMMA = re.compile(r"(?<=\d)(?:\{,\}|,\\!|\\,)(?=\d{3})")
_TIMES_TEN = re.compile(r"(?<=\d) ?(?:\\times|\\cdot|[×x*]) ?10\^\{?([-−+]?\d{1,3})(?![.,]?\d)\}?")
_NUMBER = re.compile(
    r"""
    (?=[-−–.\dcfikm^])
    (?:
      (?: (?<![^\W\d])(?:[ckm]?m|ft|in)[23] | (?<=[a-zA-Z}])\^\{?[-−]?\d )(?!\d|[.,]\d)    # the power in m2 or m/s^2
    | (?P<dotted>\d+(?:\.\d+){2,})                                # a version or an address
    | (?P<sign>(?<![\w)\]%°\-–])[-−–](?:\\?[$€£¥])?)?             # after a word or number, a dash is no sign
      (?:
        (?<![\d/])(?P<over>\d{1,30})/(?P<under>[1-9]\d{0,29})(?![\d/]|[.,]\d)
      | (?P<digits>
          (?: (?<!\[)(?<!\d,)[1-9]\d{0,2}(?:[,\u00a0\u2009\u202f]\d{3})+(?!,?\d)    # [100,200] is a list
            | \d+
            | (?<![\w.)])(?=\.\d)
          )
          (?:\.\d+)?
          (?:[eE][-+]?\d{1,3}(?!\w))?
        )
      )
    )
    """,
    re.VERBOSE,
)
_SEPARATORS = str.maketrans("", "", ",\u00a0\u2009\u202f")
_RUN = re.compile(r"(?<![\d.−-])\d++(?:[,/]\d++)++(?!\.\d)")
_PLAIN = re.compile(r"-?(?:\d+|\d{1,3}(?:,\d{3})+)(?:\.\d+)?")


class Number(NamedTuple):
    text: str
    value: Decimal | None
    """None for a version or an address."""
    fraction: bool = False


def numbers_in(text: str) -> Iterator[Number]:
    if "\\" in text or "{" in text:
        text = _LATEX_COMMA.sub(",", _LATEX_FRACTION.sub(r"\1/\2", text))
    if "^" in text:
        text = _TIMES_TEN.sub(lambda power: "e" + power[1].replace("−", "-"), text)
    for match in _NUMBER.finditer(text):
        dotted, sign, over, under, digits = match.groups()
        if dotted:
            yield Number(dotted, None)
        elif over or digits:
            value = Decimal(over) / Decimal(under) if over else Decimal(digits.translate(_SEPARATORS))
            yield Number(match[0], value.copy_negate() if sign else value, bool(over))


def is_number(text: str) -> bool:
    return _PLAIN.fullmatch(text) is not None


def has_number(wanted: str, text: str) -> bool:
    """Whether the number `wanted` stands in the text as itself, and not as a part of another number."""
    if wanted.startswith("0") and wanted.isdecimal() and len(wanted) > 1:
        return any(number.text == wanted for number in numbers_in(text))  # 007 is a code, not a quantity.
    value = Decimal(wanted.replace(",", ""))
    places = wanted[wanted.index(".") :] if "." in wanted else ""
    return any(
        (number.value == value and not number.fraction and places in number.text)
        or (number.value is None and bool(places) and number.text.startswith(f"{wanted}."))
        for number in numbers_in(text)
    )


def with_lists_apart(wanted: Collection[str], text: str) -> str:
    """The text, followed by the items of `200,201` or `80/443` if each is wanted: that is then a list, not a number."""
    runs = (re.split("[,/]", run) for run in _RUN.findall(text))
    return "\n".join([text, *(item for run in runs if len(set(run)) > 1 and set(run) <= set(wanted) for item in run)])


def check_number(expected: float, tolerance: float, text: str) -> Finding:
    numbers = list(numbers_in(text))
    if not numbers:
        return Finding(False, "the answer has no number")
    last = numbers[-1]
    if last.value is not None:
        # Decimal, so that 0.4 is within 0.1 of 0.3. A fraction such as 1/3 can only equal the nearest float.
        value = Decimal(repr(float(last.value))) if last.fraction else last.value
        wanted, margin = Decimal(repr(expected)), Decimal(repr(tolerance))
        if value == wanted or (margin and wanted - margin <= value <= wanted + margin):
            return Finding(True)
    return Finding(False, f"the last number is {brief(last.text)}")
