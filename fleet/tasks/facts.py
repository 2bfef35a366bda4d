"""What a trial found, as it is kept in the journal. The verdict is a pure function of this."""

from typing import Any

from pydantic import Field

from fleet.record import Record
from fleet.wire.reply import Fault


class TrialError(Exception):
    """The trial cannot go on, through no fault of the agent."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.fault = Fault(kind=kind, message=message)


class TimeSpan(Record):
    """Seconds since the epoch."""

    started: float
    ended: float


class Usage(Record):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = None
    cost_usd: float | None = None

    @property
    def total_tokens(self) -> int | None:
        if self.prompt_tokens is None or self.completion_tokens is None:
            return None
        return self.prompt_tokens + self.completion_tokens

    @classmethod
    def total(cls, parts: list["Usage"]) -> "Usage":
        """A sum with an unknown part is unknown."""
        columns = {name: [getattr(part, name) for part in parts] for name in cls.model_fields}
        return cls(**{name: sum(values) for name, values in columns.items() if values and None not in values})


class AgentFacts(Record):
    span: TimeSpan
    ending: Fault | None = None
    """The limit or the outage that ended it; None if it finished by itself."""
    response: str | None = None
    usage: Usage = Field(default_factory=Usage)
    retries: int = 0
    commands: int = 0
    """How many tool calls the shell agent made."""
    served_model: str | None = None
    note: str | None = None
    forbidden_changes: tuple[str, ...] = ()


class VerifierFacts(Record):
    span: TimeSpan
    timed_out: bool = False
    reward_json: str | None = None
    reward_txt: str | None = None
    details: Any = None
    output: str = ""
    """The end of what it printed."""


class StepFacts(Record):
    name: str | None
    not_started: str | None = None
    """Why the step's own set-up or health check failed."""
    agent: AgentFacts | None = None
    verifier: VerifierFacts | None = None


class TrialFacts(Record):
    trial: str
    """Its folder, relative to the run's."""
    checksum: str
    span: TimeSpan
    environment: TimeSpan | None = None
    base_image: str | None = None
    agent_version: str | None = None
    model: str | None = None
    """The model that really answered."""
    steps: tuple[StepFacts, ...] = ()
    missing_evidence: tuple[str, ...] = ()
    problem: Fault | None = None

    @property
    def agents(self) -> list[AgentFacts]:
        return [step.agent for step in self.steps if step.agent]
