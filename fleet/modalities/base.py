"""What the run asks of a modality, and what it gives one to grade with."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from fleet.results.config import ModalityName, Profile, Settings
from fleet.results.rows import CheckOutcome, Row, RowError
from fleet.results.summary import Measure
from fleet.sandbox.work import SandboxWork
from fleet.suite.model import Case, Suite
from fleet.wire.evidence import Evidence
from fleet.wire.reply import Reply
from fleet.wire.requests import CodeRequest, HttpRequest, Language

CaseT = TypeVar("CaseT", bound=Case)

Metrics = dict[str, float | str | None]


@dataclass(frozen=True, slots=True)
class Grade:
    passed: bool
    reward: float
    response: str | None = None
    checks: tuple[CheckOutcome, ...] = ()
    limit: RowError | None = None
    """The limit that a failed attempt ran into, such as `truncated`."""
    fields: Mapping[str, Any] = field(default_factory=dict)
    """Further fields of the modality's row. They override the telemetry that is read from the replies."""


class Modality(ABC, Generic[CaseT]):
    """One agent sitting one suite. Raises `InputError` when made if the two cannot go together."""

    name: ClassVar[ModalityName]

    def __init__(self, suite: Suite[CaseT], profile: Profile, settings: Settings, scratch: Path) -> None:
        self.suite = suite
        self.profile = profile
        self.settings = settings
        self.scratch = scratch
        """A folder that the run's agents share, for derived media such as audio chunks."""

    @abstractmethod
    def warm_up(self) -> HttpRequest | None:
        """A request of the suite's own kind that is none of its cases; None if no model will be asked."""

    def check_warm_up(self, reply: Reply) -> None:
        """Raise `InputError` if the sound reply to `warm_up()` shows that this model cannot sit the suite."""
        return

    def setup(self) -> Sequence[HttpRequest]:
        """What the agent is asked once, before its cases, such as a corpus to embed."""
        return ()

    @abstractmethod
    def requests(self, case: CaseT) -> Sequence[HttpRequest | SandboxWork]:
        """What one attempt asks."""

    @abstractmethod
    def describe(self, case: CaseT) -> Mapping[str, Any]:
        """The row's fields that follow from the case alone, such as `prompt`; also used for error rows."""

    def prepare_batch(self, attempts: Sequence[Evidence]) -> None:
        """A look at the attempts that are about to be graded, for work that is quicker done together. Never raises."""
        return

    @abstractmethod
    def grade(self, case: CaseT, evidence: Evidence) -> Grade:
        """Grade an attempt whose replies are all sound. May raise what `Evidence` raises, and `Ungraded`."""

    def metrics(self, rows: Iterable[Row]) -> Metrics:
        """The agent's figures over all of its rows, once they have been graded."""
        return {}

    def graders(self) -> Sequence[HttpRequest]:
        """One small request to each model that grading will ask, so that a wrong name is found before the run."""
        return ()

    def languages(self) -> frozenset[Language]:
        """The interpreters that grading needs in a sandbox."""
        return frozenset()

    def sandbox_probes(self) -> Mapping[str, CodeRequest]:
        """Code that must exit with 0 in a sandbox before the run, by the id of a case that depends on it."""
        return {}

    def measures(self) -> Measure:
        """What this run's pass rate stands for."""
        return "quality"

    def conclude(self, folder: Path, agent: str, rows: Iterable[Row]) -> None:
        """Write anything more that belongs in the run folder, before its manifest is made."""
        return
