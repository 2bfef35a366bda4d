"""Checks on the answer's words."""

import re
import unicodedata
import warnings
from collections.abc import Sequence
from functools import lru_cache

from fleet.checks.base import Finding
from fleet.checks.bounded import TIME_LIMIT_S, OutOfTime, ask_worker
from fleet.checks.numbers import has_number, is_number, with_lists_apart

_REPEATED_GROUP = re.compile(r"\)[*+{]|\(\?[a-zA-Z]*x|\(\?#")
_FEW_STEPS = 10**8


def nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def occurring(strings: Sequence[str], text: str, case_sensitive: bool) -> tuple[str, ...]:
    fold = nfc if case_sensitive else _fold
    folded = fold(text)
    return tuple(s for s in strings if (has_number(s, text) if is_number(s) else fold(s) in folded))


def _fold(text: str) -> str:
    return nfc(nfc(text).casefold())


def check_any(strings: Sequence[str], text: str, case_sensitive: bool) -> Finding:
    found = occurring(strings, text, case_sensitive)
    return Finding(bool(found), None if found else "none of the strings occurs", {"matched_strings": found})


def check_all(strings: Sequence[str], text: str, case_sensitive: bool) -> Finding:
    found = occurring(strings, with_lists_apart(strings, text), case_sensitive)
    missing = ", ".join(s for s in strings if s not in found)
    return Finding(not missing, f"missing: {missing}" if missing else None, {"matched_all_strings": found})


def check_none(strings: Sequence[str], text: str, case_sensitive: bool) -> Finding:
    found = occurring(strings, text, case_sensitive)
    return Finding(not found, f"found: {', '.join(found)}" if found else None, {"forbidden_found": found})


def comparable(text: str) -> str:
    return nfc(text).replace("\r\n", "\n").strip()


def check_exact(expected: str, text: str) -> Finding:
    passed = comparable(text) == comparable(expected)
    return Finding(passed, None if passed else "the answer differs", {"exact_match_passed": passed})


@lru_cache(maxsize=65536)
def _compiled(pattern: str) -> re.Pattern[str]:
    with warnings.catch_warnings(action="ignore"):
        return re.compile(nfc(pattern))


def valid_pattern(pattern: str) -> str:
    if "\b" in pattern:
        raise ValueError(r"holds a backspace; inside double quotes, write a word boundary as \\b")
    try:
        _compiled(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"is not a valid pattern: {error}") from None
    return pattern


def check_regex(pattern: str, text: str) -> Finding:
    text = nfc(text)
    detail = "the pattern is not found"
    try:
        if _surely_quick(pattern, len(text)):
            passed = _compiled(pattern).search(text) is not None
        else:
            passed = bool(ask_worker("search", nfc(pattern), text))
    except OutOfTime:
        passed, detail = False, f"the pattern took more than {TIME_LIMIT_S} s on this answer"
    return Finding(passed, None if passed else detail, {"regex_match_passed": passed})


def _surely_quick(pattern: str, length: int) -> bool:
    """A crude upper bound on backtracking, which spares simple patterns the trip to the worker."""
    if _REPEATED_GROUP.search(pattern):
        return False
    repeats = sum(map(pattern.count, "*+{"))
    choices = sum(map(pattern.count, "?|"))
    return repeats < 30 and (len(pattern) * int((length + 1) ** (repeats + 1))) << choices < _FEW_STEPS
