"""What a check finds, and the class that another package subclasses to add one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

from fleet.wire.chat import Answer


class Finding(NamedTuple):
    passed: bool
    detail: str | None = None
    """Why not, in a few words."""
    fields: Mapping[str, Any] = {}
    """Fields of the row. Only built-in checks have any."""
    badly_formatted: bool = False
    """The check failed on the answer's form, so it does not show that the answer is wrong."""


class Check(ABC):
    """A check from another package. Its entry point in the group `fleet.checks` is named after the case's field."""

    def validate(self, value: Any) -> None:
        """Raise `ValueError` if the field's value is unusable. The suite is then refused before anything runs."""
        return

    @abstractmethod
    def evaluate(self, value: Any, answer: Answer) -> Finding:
        """Grade an answer. An exception makes the row an error, not a wrong answer."""


def brief(text: str, limit: int = 120) -> str:
    """Short, and storable: JSON inside an answer can spell half of a character."""
    text = text.encode(errors="replace").decode()
    return text if len(text) <= limit else text[: limit - 1] + "…"
