"""The outcomes of the doctor's checks."""

from collections.abc import Callable
from typing import Literal

from fleet.errors import FleetError
from fleet.record import Record


class Diagnosis(Record):
    subject: str
    check: str
    status: Literal["ok", "note", "failed"]
    detail: str
    """For a failure, the cause and the remedy."""


class Checklist:
    """The diagnoses of one subject: Proxmox, an agent or a sandbox."""

    def __init__(self, subject: str) -> None:
        self.subject = subject
        self.diagnoses: list[Diagnosis] = []

    def add(self, check: str, status: Literal["ok", "note", "failed"], detail: str) -> None:
        self.diagnoses.append(Diagnosis(subject=self.subject, check=check, status=status, detail=detail))

    def passes(self, check: str, work: Callable[[], str]) -> bool:
        """Record what `work` returns, or the error that it raises."""
        try:
            self.add(check, "ok", work())
        except FleetError as error:
            self.add(check, "failed", str(error))
        return self.diagnoses[-1].status == "ok"
