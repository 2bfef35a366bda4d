"""The `max_cer` check: how far a transcription is from the text in an image."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fleet.checks.base import Check, CheckContext, Finding
from fleet.checks.markup import fenced_blocks
from fleet.checks.plain import plain
from fleet.checks.prose import without_lead_in, without_sign_offs
from fleet.wire.chat import Answer

_INTRODUCTION = re.compile(
    r"\A\s*+[^\n:]{0,80}?\b(?:text|transcription|reads|says|answer)\b(?:[^\n:]{0,40}+:| is\b)", re.IGNORECASE
)


class Reference(NamedTuple):
    text: str
    max_cer: float | None
    """None if the rate is only reported."""


class CharacterErrorRate(Check):
    def evaluate_in_context(self, value: Reference, answer: Answer, context: CheckContext) -> Finding:
        edits, length = character_errors(value.text, answer.text, context.case_sensitive)
        cer = edits / max(length, 1)
        passed = value.max_cer is None or cer <= value.max_cer
        return Finding(passed, f"the character error rate is {cer:.3f}", {"cer": cer})


def character_errors(reference: str, text: str, case_sensitive: bool) -> tuple[int, int]:
    """(edits, characters in the reference). Typographic forms, emphasis and the layout of white space do not count."""
    from rapidfuzz.distance import Levenshtein

    def normal(text: str) -> str:
        return " ".join(plain(text if case_sensitive else text.lower()).split())

    wanted = normal(reference)
    return min(Levenshtein.distance(wanted, normal(reading)) for reading in set(_readings(text))), len(wanted)


def _readings(text: str) -> Iterator[str]:
    """The reply with and without what may be wrapping: a scanned letter can itself end in "let me know"."""
    if len(blocks := fenced_blocks(text)) == 1:
        yield blocks[0].text
    text = plain(text)
    after_lead_in = without_lead_in(text)
    for opened in (text, after_lead_in, _INTRODUCTION.sub("", after_lead_in)):
        for reading in (opened, without_sign_offs(opened)):
            yield reading
            yield reading.strip().removesuffix(".").strip('"')
