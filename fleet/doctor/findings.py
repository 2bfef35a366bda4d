"""The outcome of one check."""

from collections.abc import Callable
from typing import Literal

from fleet.errors import FleetError
from fleet.record import Record


class Finding(Record):
    subject: str
    check: str
    status: Literal["ok", "note", "failed"]
    detail: str
    """For a failure, the cause and the remedy."""


class Notebook:
    """The findings about one subject."""

    def __init__(self, subject: str) -> None:
        self.subject = subject
        self.findings: list[Finding] = []

    def add(self, check: str, status: Literal["ok", "note", "failed"], detail: str) -> None:
        self.findings.append(Finding(subject=self.subject, check=check, status=status, detail=detail))

    def passes(self, check: str, work: Callable[[], str]) -> bool:
        """Record what `work` returns, or the error that it raises."""
        try:
            self.add(check, "ok", work())
        except FleetError as error:
            self.add(check, "failed", str(error))
        return self.findings[-1].status == "ok"
