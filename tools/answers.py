"""Checks that accept a right answer in any usual wording, and refuse a wrong or hedging one."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

HEDGES = "or|either|maybe|perhaps|possibly|not sure"
NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven")
# `expected_number` reads the last number, so alone it would pass "11 or 12" and "between 10 and 12".
ONE_LAST_NUMBER = rf"(?is)\A(?!.*(?:\b(?:{HEDGES}|not)|\bbetween\W+[\d.,]+\W+and|\d to)[^\w\n]+\d[\d.,]*\D*\Z)"


@dataclass(frozen=True)
class Answer:
    """A known good reply, the fields that check for it, and the instruction that ends the prompt."""

    reference: str
    checks: Json
    instruction: str = ""


def _any_of(phrases: Iterable[str]) -> str:
    """Match any phrase as a whole: `db-1` is not in `db-12`, and `10.0.0.1` is not in `10.0.0.1.5`."""
    options = "|".join(re.escape(phrase).replace(r"\ ", r"\s*").replace(r"\-", "[-‐‑– ]?") for phrase in phrases)
    return rf"(?<![^\W_])(?:{options})(?![^\W_]|[.:]\d)"


def _spoilers(right: list[str], among: Iterable[str]) -> str:
    rivals = [rival for rival in dict.fromkeys(among) if rival.lower() not in map(str.lower, right)]
    denied = rf"\b(?:{HEDGES})\b|(?:\bnot|n't)\W+(?:(?:an?|the)\s+)?{_any_of(right)}"
    return f"{denied}|{_any_of(rivals)}" if rivals else denied


def phrase(text: str, among: Iterable[str] = ()) -> Answer:
    """The reply names the answer (`|` separates synonyms) and none of its rivals."""
    right = text.split("|")
    pattern = rf"(?is)\A(?!.*(?:{_spoilers(right, among)})).*{_any_of(right)}"
    return Answer(right[0], {"regex_match": pattern}, "Reply with the answer only.")


def conclusion(text: str, among: Iterable[str] = ()) -> Answer:
    """Like `phrase`, but only the closing sentence counts, so working may mention the rivals."""
    right = text.split("|")
    start = r"(?:\A|\n|[.!?]\s|answer\W*:)"
    pattern = rf"(?i){start}(?!.*(?:{_spoilers(right, among)}))(?=.*{_any_of(right)}).*\W*\Z"
    return Answer(right[0], {"regex_match": pattern}, "Be brief, and end with the answer alone on the last line.")


def number(value: float, instruction: str = "Reply with the number only, in digits.") -> Answer:
    return Answer(str(value), {"expected_number": value, "regex_match": ONE_LAST_NUMBER}, instruction)


def worked_number(value: float) -> Answer:
    return number(value, "Be brief, and end with the number alone, in digits, on the last line.")


def count(value: int) -> Answer:
    """A small count, in digits or as a word. "One" is no rival, since it is also a pronoun."""
    rivals = [*map(str, range(21)), *(word for word in NUMBER_WORDS if word != "one")]
    return phrase(f"{value}|{NUMBER_WORDS[value]}", rivals)


def transcript(text: str, max_cer: float = 0.05) -> Answer:
    return Answer(text, {"reference": text, "max_cer": max_cer}, "Reply with that text only, exactly as written.")


def case(name: str, category: str, question: str, answer: Answer, *images: str, p0: bool = False) -> Json:
    media: Json = {"images": list(images)} if len(images) > 1 else {"image": images[0]} if images else {}
    return {
        "id": name,
        "category": category,
        **({"priority": "P0"} if p0 else {}),
        **media,
        "prompt": f"{question}\n{answer.instruction}".strip(),
        **answer.checks,
        "reference_answer": answer.reference,
    }


def suite(description: str, modality: str | None, cases: list[Json], **fields: Any) -> Json:
    kind = {"modality": modality} if modality else {}
    return {"description": description, "version": "1", **kind, **fields, "cases": cases}
