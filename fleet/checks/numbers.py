"""Finding the numbers in a text, as a reader would."""

import re
from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import NamedTuple

_LATEX_FRACTION = re.compile(r"(\d ?)?\\[dt]?frac(?:\{(-?\d+)\}|(\d))(?:\{(\d+)\}|(\d))")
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
    start: int
    fraction: bool = False


def simplify_latex_numbers(text: str) -> str:
    """Write fractions, thousands separators and powers of ten in the plain forms that `scan_numbers` reads."""
    if "\\" in text or "{" in text:
        text = _LATEX_COMMA.sub(",", _LATEX_FRACTION.sub(_plain_fraction, text))
    if "^" in text:
        text = _TIMES_TEN.sub(lambda power: "e" + power[1].replace("−", "-"), text)
    return text


def _plain_fraction(found: re.Match[str]) -> str:
    whole = f"{found[1].strip()} " if found[1] else ""
    return f"{whole}{found[2] or found[3]}/{found[4] or found[5]}"


def numbers_in(text: str) -> Iterator[Number]:
    return scan_numbers(simplify_latex_numbers(text))


def scan_numbers(text: str) -> Iterator[Number]:
    for match in _NUMBER.finditer(text):
        dotted, sign, over, under, digits = match.groups()
        if dotted:
            yield Number(dotted, None, match.start())
        elif over or digits:
            value = Decimal(over) / Decimal(under) if over else Decimal(digits.translate(_SEPARATORS))
            yield Number(match[0], value.copy_negate() if sign else value, match.start(), bool(over))


def is_number(text: str) -> bool:
    return _PLAIN.fullmatch(text) is not None


def quantity(text: str) -> Decimal | None:
    """The value of a text that is just a number. 007 is a code, and has none."""
    is_code = len(text) > 1 and text.startswith("0") and text.isdecimal()
    return Decimal(text.replace(",", "")) if is_number(text) and not is_code else None


def has_number(wanted: str, text: str) -> bool:
    """Whether the number `wanted` stands in the text as itself, and not as a part of another number."""
    if (value := quantity(wanted)) is None:
        return any(number.text == wanted for number in numbers_in(text))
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
