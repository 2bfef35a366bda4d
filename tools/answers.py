"""The parts that the shipped suites are built from: an expected answer with its checks, a case, a suite."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Answer:
    """A known good reply, the fields that check for it, and the instruction that ends the prompt."""

    reference: str
    checks: Json
    instruction: str = ""


def phrase(text: str, among: Iterable[str] = (), instruction: str = "Reply with the answer only.") -> Answer:
    """`|` separates synonyms in `text`. `among` holds the rivals, and may hold the answer too."""
    right = list(dict.fromkeys(text.split("|")))
    rivals = [rival for rival in dict.fromkeys(among) if rival.lower() not in map(str.lower, right)]
    checks = {"answer": right if len(right) > 1 else right[0], **({"choices": rivals} if rivals else {})}
    return Answer(right[0], checks, instruction)


def conclusion(text: str, among: Iterable[str] = ()) -> Answer:
    return phrase(text, among, "Be brief, and end with the answer alone on the last line.")


def number(value: float, instruction: str = "Reply with the number only, in digits.") -> Answer:
    return Answer(str(value), {"expected_number": value}, instruction)


def worked_number(value: float) -> Answer:
    return number(value, "Be brief, and end with the number alone, in digits, on the last line.")


def count(value: int) -> Answer:
    """A small count, in digits or as a word."""
    return number(value, "Reply with the answer only.")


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


def suite(description: str, modality: str | None, cases: list[Json], version: str = "1", **fields: Any) -> Json:
    kind = {"modality": modality} if modality else {}
    return {"description": description, "version": version, **kind, **fields, "cases": cases}
