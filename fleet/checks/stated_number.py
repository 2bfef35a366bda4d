"""The number that a reply states as its answer, and the `expected_number` check."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

from fleet.checks.afterthoughts import hedged_length
from fleet.checks.base import Check, CheckContext, Finding, brief
from fleet.checks.marks import MarkedReply, read_marks
from fleet.checks.number_mentions import MAX_DIGITS, NumberMention, in_digits, in_words, unit_of
from fleet.checks.numbers import simplify_latex_numbers
from fleet.checks.plain import plain
from fleet.checks.prose import CONCLUSION, TextSpan, is_denied, is_doubted, precedes, sentences
from fleet.wire.chat import Answer

_MAX_EMPHASISED_WORDS = 6

# What is passed over: brackets that hold more than a number, a reason given afterwards, a remark, the 6 of "4 of 6".
_ASIDE = re.compile(r"\((?! ?[-$]?[\d.,/]+%? ?\))(?:[^()\n]|\([^()\n]*+\))*+\)|\[[^\[\]\n]*+\]|<<[^<>\n]*+>>")
_REASON = re.compile(r"(?<!and )(?<!but )\b(?:because|since|assuming|given that)\b", re.IGNORECASE)
_CONSEQUENCE = re.compile(r"\b(?:so|then|therefore|thus)\b")
_REMARK = re.compile(r"\W*+(?:(?:note|check|verification|to verify|p\.s\.?) ?[:,]|this assumes\b)", re.IGNORECASE)
_PART_BEFORE = re.compile(r"(?:(?<![/.\d])\d+ of|\bout of)(?: the)? \Z")

# Signs that a number is a result, or that it only describes the setting, as in "over the 4 hours".
_RESULT_BEFORE = re.compile(r"(?:=|≈|\\approx|\bequals)[ $€£]*\Z")
_IS_BEFORE = re.compile(r"(?:\b(?:is|are|was|were|be)|'s|:)[ $€£]+\Z")
_ENDS_PARAGRAPH = re.compile(r"%?\.? *\n\n")
_CIRCUMSTANCE = re.compile(
    r"\b(?:the|all|those|these|both|each|every|per|in|on|"
    r"(?<!total )(?<!sum )of|at|for|from|over|after|by|with)(?: [a-z]+ing| day| week)? [$€£]?\Z",
    re.IGNORECASE,
)

# Signs that a number is part of a formula.
_OPERATOR = r"(?:[+*×÷^]|\\(?:times|cdot|div|pm))"
_OPERATOR_BEFORE = re.compile(rf"(?:[\w)}}%] ?{_OPERATOR}|\d ?/|\d [-x] |√|sqrt|\\frac|\}}\{{)[ ${{(]*\Z")
_OPERATOR_AFTER = re.compile(rf" ?(?:{_OPERATOR}(?! ?\{{?\\circ)(?= ?[^\s.])|[π√]|\\(?:pi|sqrt))| [-x/] \$?\d")

# Signs that two numbers are offered as alternatives. "From 10 to 12" is a change, and no hedge.
_ALTERNATIVE = re.compile(
    r"(?:%| ?[^\W\d]++)?[,.]?\s++\(?(?:or|alternatively),?(?: maybe| perhaps| possibly)? [$€£]?", re.IGNORECASE
)
_IN_OTHER_UNITS = re.compile(r"\bor,? in [a-z]+[,:] [$€£]?\Z", re.IGNORECASE)
_LIST_BEFORE = re.compile(r"\d, \Z")
_RANGE = re.compile(r"%?(?:-| to | and )[$€£]?")
_BETWEEN = re.compile(r"\bbetween [$€£]?\Z", re.IGNORECASE)
_FROM = re.compile(r"\b(?:from|by|add|adding|adds|added|of) [$€£]?\Z", re.IGNORECASE)


class StatedNumber(NamedTuple):
    text: str
    values: tuple[Decimal, ...]
    """As for `NumberMention`, and empty too for a hedge, a denial or a formula."""

    def equals(self, expected: Decimal, tolerance: Decimal) -> bool:
        return any(
            value == expected or (tolerance and expected - tolerance <= value <= expected + tolerance)
            for value in self.values
        )


class ExpectedNumber(Check):
    def evaluate_in_context(self, value: float, answer: Answer, context: CheckContext) -> Finding:
        # Decimal, so that 0.4 is within 0.1 of 0.3.
        return number_finding([Decimal(repr(value))], answer, context)


def number_finding(accepted: Sequence[Decimal], answer: Answer, context: CheckContext) -> Finding:
    stated = stated_number(answer.text, context.question)
    if stated is None:
        return Finding(False, "the answer states no number", badly_formatted=True)
    passed = any(stated.equals(number, Decimal(repr(context.tolerance))) for number in accepted)
    shown = brief(stated.text)
    return Finding(passed, None if passed else f"the stated number is {shown}", {"stated_answer": shown})


def stated_number(reply: str, question: str) -> StatedNumber | None:
    if reply.isdecimal() and len(reply) < MAX_DIGITS:  # A shortcut for the commonest reply.
        return StatedNumber(reply, (Decimal(reply),))
    marked = read_marks(reply, question)
    # Words count only where digits give no answer: "one" and "two" are too common in prose.
    denied = StatedNumber("(retracted)", ()) if marked.retracts else None
    for mentions in (in_digits, in_words):
        if found := list(mentions(marked.text)):
            if stated := _NumberReader(marked, question, found).stated():
                return stated
            if is_denied(marked.text, found[-1].span):
                denied = StatedNumber(f"{found[-1].span.of(marked.text)} (denied)", ())
    return denied


class _NumberReader:
    def __init__(self, reply: MarkedReply, question: str, mentions: list[NumberMention]) -> None:
        self.reply, self.text, self.question, self.mentions = reply, reply.text, question, mentions

    def stated(self) -> StatedNumber | None:
        mention = self._marked() if self.reply.marks else self._unmarked()
        if mention is None:
            return None
        if hedge := self._hedge(mention):
            return StatedNumber(f"{hedge.of(self.text)} (hedged)", ())
        if self._is_operand(mention):
            return StatedNumber(f"{mention.span.of(self.text)} (in a formula)", ())
        if precedes(_IN_OTHER_UNITS, self.text, mention.span.start) and (index := self.mentions.index(mention)):
            first = self.mentions[index - 1]  # "120 minutes. Or, in hours, 2." states both.
            return StatedNumber(self.text[first.span.start : mention.span.end], first.values + mention.values)
        return StatedNumber(mention.span.of(self.text), mention.values)

    def _marked(self) -> NumberMention | None:
        for mark in self.reply.marks:
            if mentions := self._within(mark):
                first = mentions[0]
                leads = len(self.text[mark.start : first.span.start].split()) <= 1
                if leads and not self._is_operand(first) and "=" not in _REASON.split(mark.of(self.text))[0]:
                    return first
                return self._closing(
                    TextSpan(mark.start, len(self.text)) if self.reply.introduces_working(mark) else mark
                )
        return self._closing(TextSpan(self.reply.marks[0].start, len(self.text)))

    def _unmarked(self) -> NumberMention | None:
        if len(self.mentions) == 1:
            return None if is_denied(self.text, self.mentions[0].span) else self.mentions[0]
        emphasis = self.reply.emphasis
        is_short = emphasis and len(emphasis.of(self.text).split()) <= _MAX_EMPHASISED_WORDS
        mentions = self._within(emphasis) if emphasis and is_short else []
        if len(mentions) == 1 and not (self._is_operand(mentions[0]) or self._is_repeated(mentions[0])):
            return mentions[0]
        first = self.mentions[0]
        # A number that is the whole first paragraph is the answer, unless working follows.
        if first.span.start <= 1 and _ENDS_PARAGRAPH.match(self.text, first.span.end) and "=" not in self.text:
            return first
        return self._closing(TextSpan(0, len(self.text)))

    def _closing(self, span: TextSpan) -> NumberMention | None:
        """From the last sentence that does more than repeat the question's numbers."""
        repeated = None
        for sentence in reversed(list(sentences(self.text, *span))):
            mentions = self._within(sentence)[::-1]
            if not mentions or _REMARK.match(self.text, *sentence):
                repeated = repeated or next(iter(mentions), None)
                continue
            reason = _REASON.search(self._outside_brackets, *sentence)
            if (
                reason
                and reason[0].islower()
                and not _CONSEQUENCE.search(self._outside_brackets, reason.end(), sentence.end)
            ):
                mentions = [mention for mention in mentions if mention.span.start < reason.start()] or mentions
            concludes = CONCLUSION.match(self.text, sentence.start) is not None
            candidates = chain(
                (mention for mention in mentions if not self._is_repeated(mention)),
                (mention for mention in mentions if mention.values == self._last_result),
                (mention for mention in mentions if not self._is_given_fact(mention, concludes)),
            )
            if found := next(candidates, None):
                return found
            repeated = repeated or mentions[0]
        return repeated

    def _within(self, span: TextSpan) -> list[NumberMention]:
        """The numbers there that are not denied. Those in brackets are left out, unless the reply has no others."""
        first, last = (bisect_left(self._usable, edge, key=lambda mention: mention.span.start) for edge in span)
        return [mention for mention in self._usable[first:last] if not is_denied(self.text, mention.span)]

    @cached_property
    def _outside_brackets(self) -> str:
        def blank(aside: re.Match[str]) -> str:
            is_marked = any(aside.start() < mark.start < aside.end() for mark in self.reply.marks)
            return aside[0] if is_marked else " " * len(aside[0])

        return _ASIDE.sub(blank, self.text)

    @cached_property
    def _usable(self) -> list[NumberMention]:
        outside = [mention for mention in self.mentions if self._outside_brackets[mention.span.start] != " "]
        return [m for m in outside if not precedes(_PART_BEFORE, self.text, m.span.start)] or self.mentions

    def _is_repeated(self, mention: NumberMention) -> bool:
        """Whether it is the question's number, and is not given as a result."""
        start, end = mention.span
        closes = self.text[end : end + 2].rstrip() in ("", ".", "!") or self.text[end] == "\n"
        alone = self.text[start - 1 : start] in ("", "\n") and closes
        if alone or (closes and precedes(_IS_BEFORE, self.text, start)) or precedes(_RESULT_BEFORE, self.text, start):
            return False
        return bool(mention.values) and mention.values[0] in self._given

    def _is_given_fact(self, mention: NumberMention, concludes: bool) -> bool:
        """Whether a number of the question is used as it was there, and not as an answer that happens to equal it."""
        if precedes(_CIRCUMSTANCE, self.text, mention.span.start):
            return True
        return not concludes and unit_of(self.text, mention) in self._given[mention.values[0]]

    @cached_property
    def _given(self) -> dict[Decimal, set[str]]:
        """The question's numbers, each with the words that follow it there."""
        question = simplify_latex_numbers(plain(self.question))
        given: dict[Decimal, set[str]] = {}
        for mention in chain(in_digits(question), in_words(question)):
            if mention.values:
                given.setdefault(mention.values[0], set()).add(unit_of(question, mention))
        return given

    @cached_property
    def _last_result(self) -> tuple[Decimal, ...] | None:
        """The value after the reply's last equals sign."""
        results = (m.values for m in reversed(self.mentions) if precedes(_RESULT_BEFORE, self.text, m.span.start))
        return next(results, None)

    def _is_operand(self, mention: NumberMention) -> bool:
        start, end = mention.span
        return precedes(_OPERATOR_BEFORE, self.text, start) or _OPERATOR_AFTER.match(self.text, end) is not None

    def _hedge(self, mention: NumberMention) -> TextSpan | None:
        """The words that make it one of several candidates: "11 or 12", "10 to 12", "maybe 12"."""
        index = self.mentions.index(mention)
        neighbours = self.mentions[max(0, index - 1) : index + 2]
        for left, right in pairwise(neighbours):
            if left.values != right.values and self._are_alternatives(left, right):
                return TextSpan(left.span.start, right.span.end)
        doubted = is_doubted(self.text, mention.span) or mention.span.start < hedged_length(self.text)
        return mention.span if doubted else None

    def _are_alternatives(self, left: NumberMention, right: NumberMention) -> bool:
        if _ALTERNATIVE.fullmatch(self.text, left.span.end, right.span.start):
            return not self._is_restated(left, right)
        joint = self.text[left.span.end : right.span.start]
        if joint in (",", ", ", " and ") and any(mark.start == left.span.start for mark in self.reply.marks):
            return not (unit_of(self.text, right) or self._is_operand(right))
        if joint == ", " and precedes(_LIST_BEFORE, self.text, left.span.start):
            return not (left.values and left.values[0] in self._given)  # That continues the question's sequence.
        if not _RANGE.fullmatch(joint):
            return False
        if "and" in joint:
            return precedes(_BETWEEN, self.text, left.span.start)
        return not precedes(_FROM, self.text, left.span.start)

    def _is_restated(self, left: NumberMention, right: NumberMention) -> bool:
        """Whether the two say the same in different units, as in "120 minutes or 2 hours" and "0.75 or 75%"."""
        units = [unit_of(self.text, mention) for mention in (left, right)]
        if not {"", "or", "alternatively"}.intersection(units):
            return units[0] != units[1]
        if not ({"%", "cent"}.intersection(units) and left.values and right.values):
            return False
        return left.values[0] * 100 == right.values[0] or left.values[0] == right.values[0] * 100
