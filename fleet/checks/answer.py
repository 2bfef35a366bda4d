"""The `answer` check: the answer that the reply states is one of the accepted ones."""

import json
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from fleet.checks.base import Check, CheckContext, Finding, brief
from fleet.checks.markup import parse_json, same_json
from fleet.checks.number_mentions import NUMBER_WORDS
from fleet.checks.numbers import quantity
from fleet.checks.plain import fold_case, fold_typography
from fleet.checks.stated_json import objects_with_doubt
from fleet.checks.stated_number import number_finding
from fleet.checks.stated_text import Statement, stated_choice, stated_phrase
from fleet.checks.words import is_choice_letter
from fleet.wire.chat import Answer


class StatedAnswer(Check):
    def evaluate_in_context(self, value: Sequence[str], answer: Answer, context: CheckContext) -> Finding:
        options = [_without_brackets(option) for option in (*value, *context.choices)]
        numbers = [_as_number(option) for option in options]
        if None not in numbers and any(quantity(option) is not None for option in options):
            return number_finding([number for number in numbers[: len(value)] if number is not None], answer, context)
        if objects := list(_as_objects(value)):
            return _object_finding(objects, fold_typography(answer.text))
        if answer.text in options:  # Whatever its words, such as "Sure, why not?"
            statement = Statement(answer.text.rstrip(".!") or answer.text, (answer.text,))
        elif context.choices:
            statement = stated_choice(answer.text, context.question, options, context.case_sensitive)
        else:
            statement = stated_phrase(answer.text, context.question, options, context.case_sensitive)
        return _text_finding(statement, options[: len(value)], options[len(value) :], context.case_sensitive)


def states(accepted: Sequence[str], reply: str, question: str = "", choices: Sequence[str] = ()) -> bool:
    """The check's verdict, for use outside a case."""
    return StatedAnswer().evaluate_in_context(accepted, Answer(reply), CheckContext(question, choices=choices)).passed


def _text_finding(
    statement: Statement, accepted: Sequence[str], choices: Sequence[str], case_sensitive: bool
) -> Finding:
    if not statement.text:
        return Finding(False, "the reply states no answer", badly_formatted=True)
    gives_letter = statement.named or statement.denied or is_choice_letter(statement.text.strip("()."))
    if not gives_letter and choices and all(map(is_choice_letter, choices)):
        return Finding(False, "the reply gives none of the letters as its answer", badly_formatted=True)
    fold = str if case_sensitive else fold_case
    matches = bool(statement.named) and set(map(fold, statement.named)) <= set(map(fold, accepted))
    return _finding(" ".join(statement.text.split()), matches, statement.hedged)


def _without_brackets(option: str) -> str:
    """Data sets often write the letter of a choice as (C)."""
    return option.strip("()") if is_choice_letter(option.strip("()")) else option


def _as_number(option: str) -> Decimal | None:
    word = option.lower()
    return Decimal(NUMBER_WORDS[word]) if word in NUMBER_WORDS else quantity(option)


def _as_objects(accepted: Sequence[str]) -> Iterator[Any]:
    for text in accepted:
        if re.match(r'\s*\{\s*"', text):
            try:
                yield parse_json(fold_typography(text))
            except ValueError:
                continue


def _object_finding(accepted: Sequence[Any], text: str) -> Finding:
    found = list(objects_with_doubt(text))
    if not found:
        return Finding(False, "the reply holds no JSON object", badly_formatted=True)
    value, hedged = found[-1]
    matches = any(same_json(expected, value) for expected in accepted)
    return _finding(json.dumps(value, ensure_ascii=False), matches, hedged)


def _finding(stated: str, matches: bool, hedged: bool) -> Finding:
    shown = brief(stated) + (" (hedged)" if hedged else "")
    passed = matches and not hedged
    return Finding(passed, None if passed else f"the stated answer is {shown}", {"stated_answer": shown})
