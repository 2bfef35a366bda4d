"""The class behind every check, built in or from another package, and what a check finds."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fleet.wire.chat import Answer
from fleet.wire.evidence import Evidence


class Finding(NamedTuple):
    passed: bool
    detail: str | None = None
    """Why not, in a few words."""
    fields: Mapping[str, Any] = {}
    """Fields of the row. Only built-in checks have any."""
    badly_formatted: bool = False
    """The check failed on the answer's form, so it does not show that the answer is wrong."""


class CheckContext(NamedTuple):
    """What a check may know of the case, apart from its own field. Most are the case's fields of the same name."""

    question: str = ""
    """The last user message's text."""
    case_sensitive: bool = False
    substring: bool = False
    tolerance: float = 0
    choices: Sequence[str] = ()
    ordered: bool = False
    tool_names: Sequence[str] = ()
    reference_answer: str | None = None
    asked: Any = None
    """The whole conversation if the case has `messages`, otherwise its prompt."""
    judge_model: str = ""
    evidence: Evidence | None = None
    """The way to ask a sandbox or a judge. Only built-in checks get it."""


class Check:
    """One kind of check. Another package adds one with an entry point in `fleet.checks`, named after the case's field.

    Override `evaluate`, or `evaluate_in_context` if the field's value and the answer are not enough.
    """

    def validate(self, value: Any) -> None:
        """Raise `ValueError` if the field's value is unusable. The suite is then refused before anything runs."""

    def evaluate(self, value: Any, answer: Answer) -> Finding:
        """Grade an answer. An exception makes the row an error, not a wrong answer."""
        raise NotImplementedError

    def evaluate_in_context(self, value: Any, answer: Answer, context: CheckContext) -> Finding:
        return self.evaluate(value, answer)


def brief(text: str, limit: int = 120) -> str:
    """Shorten text for a row. Lone surrogates, which JSON in an answer can spell, are replaced so that it stores."""
    text = text.encode(errors="replace").decode()
    return text if len(text) <= limit else text[: limit - 1] + "…"
