"""Checks that look for strings or a pattern in the answer."""

import re
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache

from fleet.checks.base import Check, CheckContext, Finding
from fleet.checks.bounded import TIME_LIMIT_S, OutOfTime, ask_worker
from fleet.checks.numbers import has_number, is_number, with_lists_apart
from fleet.checks.plain import fold_case, fold_typography, has_emphasis_marks, nfc, plain, strip_emphasis
from fleet.checks.words import (
    begins_at,
    case_changes_at,
    ends_at,
    follows_escape,
    is_article_or_pronoun,
    is_choice_letter,
)
from fleet.wire.chat import Answer

_REPEATED_GROUP = re.compile(r"\)[*+{]|\(\?[a-zA-Z]*x|\(\?#")
_MAX_INLINE_STEPS = 10**8
_MAX_LETTERS_OF_WHOLE_WORD = 3


class ContainsAny(Check):
    def evaluate_in_context(self, value: Sequence[str], answer: Answer, context: CheckContext) -> Finding:
        found = tuple(_occurring(value, answer.text, context))
        return Finding(bool(found), None if found else "none of the strings occurs", {"matched_strings": found})


class ContainsAll(Check):
    def evaluate_in_context(self, value: Sequence[str], answer: Answer, context: CheckContext) -> Finding:
        found = tuple(_occurring(value, with_lists_apart(value, answer.text), context))
        missing = ", ".join(string for string in value if string not in found)
        return Finding(not missing, f"missing: {missing}" if missing else None, {"matched_all_strings": found})


class ContainsNone(Check):
    def evaluate_in_context(self, value: Sequence[str], answer: Answer, context: CheckContext) -> Finding:
        found = tuple(_occurring(value, answer.text, context, in_names=True))
        return Finding(not found, f"found: {', '.join(found)}" if found else None, {"forbidden_found": found})


def _occurring(strings: Sequence[str], original: str, context: CheckContext, in_names: bool = False) -> Iterator[str]:
    """With `in_names`, a capital inside a name such as `adminPassword` is the edge of a word too."""
    text = fold_typography(original)
    unemphasised = strip_emphasis(text)
    for string in strings:
        wanted = fold_typography(string)
        if not wanted.strip():  # It names a zero-width character or a special space, and means just that.
            found = string in original
        elif is_number(wanted):
            found = has_number(wanted, unemphasised)
        else:
            # A string such as __init__ or *.txt means its own marks.
            found = _occurs(wanted, unemphasised, context, in_names) or (
                has_emphasis_marks(wanted) and _occurs(wanted, text, context, in_names)
            )
        if found:
            yield string


def _occurs(wanted: str, text: str, context: CheckContext, in_names: bool) -> bool:
    if is_choice_letter(wanted) and not context.substring:
        letters = re.finditer(wanted, text, 0 if context.case_sensitive else re.IGNORECASE)
        return any(
            begins_at(text, letter.start())
            and ends_at(text, letter.end())
            and not is_article_or_pronoun(text, letter.start())
            for letter in letters
        )
    cased = text
    if not context.case_sensitive:
        wanted, text = fold_case(wanted), fold_case(text)
    if context.substring:
        return wanted in text
    start = text.find(wanted)
    if start >= 0 and len(cased) != len(text):  # Folding made ß two letters, so the positions must be lined up again.
        cased = "".join(letter if len(folded := fold_case(letter)) == 1 else folded for letter in cased)
    while start >= 0:
        end = start + len(wanted)
        begins = begins_at(text, start) or (in_names and case_changes_at(cased, start)) or follows_escape(cased, start)
        if begins and (ends_at(text, end) or _may_be_prefix(wanted) or (in_names and case_changes_at(cased, end))):
            return True
        start = text.find(wanted, start + 1)
    return False


def _may_be_prefix(wanted: str) -> bool:
    return not wanted[-1].isdecimal() and sum(map(str.isalpha, wanted)) > _MAX_LETTERS_OF_WHOLE_WORD


def comparable(text: str) -> str:
    return nfc(text).replace("\r\n", "\n").strip()


class ExactMatch(Check):
    def evaluate_in_context(self, value: str, answer: Answer, context: CheckContext) -> Finding:
        if comparable(answer.text) == comparable(value):
            return Finding(True, None, {"exact_match_passed": True})
        from fleet.checks.answer import states

        only_form = states([value], answer.text, context.question)
        detail = "the answer is there, but not exactly as asked" if only_form else "the answer differs"
        return Finding(False, detail, {"exact_match_passed": False}, only_form)


class RegexMatch(Check):
    def evaluate(self, value: str, answer: Answer) -> Finding:
        text = nfc(answer.text)
        try:
            passed = _search(value, text)
            only_form = not passed and plain(text) != text and _search(value, plain(text))
            detail = "the pattern is not found" + (", because of emphasis or typographic forms" if only_form else "")
        except OutOfTime:
            passed, only_form, detail = False, False, f"the pattern took more than {TIME_LIMIT_S} s on this answer"
        return Finding(passed, None if passed else detail, {"regex_match_passed": passed}, only_form)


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


def _search(pattern: str, text: str) -> bool:
    if _surely_quick(pattern, len(text)):
        return _compiled(pattern).search(text) is not None
    return bool(ask_worker("search", nfc(pattern), text))


def _surely_quick(pattern: str, length: int) -> bool:
    """A crude upper bound on backtracking, which spares simple patterns the trip to the worker."""
    if _REPEATED_GROUP.search(pattern):
        return False
    repeats = sum(map(pattern.count, "*+{"))
    choices = sum(map(pattern.count, "?|"))
    return repeats < 30 and (len(pattern) * int((length + 1) ** (repeats + 1))) << choices < _MAX_INLINE_STEPS
