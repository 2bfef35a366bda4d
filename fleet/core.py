"""The interfaces through which the engine sees everything else. docs/architecture.md shows how they fit together.

A `Modality` says what to ask and how to grade it, an `AgentDriver` how one kind of agent is asked, and a
`SandboxProvider` where untrusted work runs. The engine reports to a `Listener`.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Protocol, TypeVar

from fleet.hosts.ansible_connection import AnsibleConnection
from fleet.hosts.inventory import Target
from fleet.hosts.runner_client import RunnerClient
from fleet.results.config import Agent, ModalityName, Profile, Settings
from fleet.results.rows import CheckOutcome, Row, RowError
from fleet.results.summary import AgentKind, Measure
from fleet.sandbox.machine import Machine, SandboxSpec
from fleet.sandbox.sandbox import Sandbox
from fleet.suite.model import Case, Suite
from fleet.wire.endpoint import Endpoint
from fleet.wire.evidence import Evidence
from fleet.wire.jobs import Job, JobWriter
from fleet.wire.reply import Reply
from fleet.wire.requests import CodeRequest, HttpRequest, Language

CaseT = TypeVar("CaseT", bound=Case)
Metrics = dict[str, float | str | None]


class Attempt(NamedTuple):
    """One agent's try at one case. It ends as one row."""

    agent: str
    case: Case
    number: int
    """From 1 to `--repeats`."""

    def key(self, part: int | str) -> str:
        """The journal's key for one request: its position among the case's, or the digest of a grader's request."""
        return f"{self.agent}|{self.number}|{part}|{self.case.id}"


@dataclass(frozen=True)
class TrialContext:
    """What the engine gives a `TrialRequest` to work with."""

    run_id: str
    folder: Path
    driver: "AgentDriver"
    attempt: int
    endpoint: Endpoint | None
    fresh_sandbox: Callable[[SandboxSpec], AbstractContextManager[Sandbox]]
    """Lends a clean sandbox. Hold one at a time: there may be no second."""
    cancel: threading.Event

    @property
    def secrets(self) -> tuple[str, ...]:
        """Values that must appear in no stored file."""
        return self.endpoint.secrets if self.endpoint else ()


class TrialRequest(ABC):
    """An attempt that needs a fresh sandbox to itself, and that the controller steers step by step."""

    @abstractmethod
    def perform(self, context: TrialContext) -> Reply:
        """Run the trial, on a worker's thread. Return what happened in `body`, or a `fault` for an outage.

        Raises `HostLost` if the sandbox was lost, and `Interrupted` once `context.cancel` is set.
        """


Request = HttpRequest | TrialRequest


@dataclass(frozen=True, slots=True)
class Grade:
    passed: bool
    reward: float
    response: str | None = None
    checks: tuple[CheckOutcome, ...] = ()
    limit: RowError | None = None
    """Why a failed attempt is not simply a wrong answer, such as `truncated`."""
    fields: Mapping[str, Any] = field(default_factory=dict)
    """Further fields of the modality's row. They override the tokens and times that are read from the replies."""


class Modality(ABC, Generic[CaseT]):
    """One kind of suite, set up for one agent's profile. Its constructor raises `InputError` if they do not fit."""

    name: ClassVar[ModalityName]
    runs_trials: ClassVar[bool] = False
    """Whether each attempt is one `TrialRequest`. Otherwise it is one or more `HttpRequest`s."""

    def __init__(self, suite: Suite[CaseT], profile: Profile, settings: Settings, scratch: Path) -> None:
        self.suite = suite
        self.profile = profile
        self.settings = settings
        self.scratch = scratch
        """A folder that the run's agents share, for derived media such as audio chunks."""

    # What is checked before any case is sent.

    @abstractmethod
    def warm_up(self) -> HttpRequest:
        """A request of the suite's own kind that is none of its cases."""

    def check_warm_up(self, reply: Reply) -> None:
        """Raise `InputError` if this valid reply to `warm_up()` shows that the model cannot run the suite."""
        return

    def graders(self) -> Sequence[HttpRequest]:
        """One small request to each model that grading will ask, so that a wrong name is found early."""
        return ()

    def languages(self) -> frozenset[Language]:
        """The interpreters that grading needs in a sandbox."""
        return frozenset()

    def sandbox_probes(self) -> Mapping[str, CodeRequest]:
        """Harmless code that must exit with 0 in a sandbox, by the id of a case that depends on it."""
        return {}

    # What the agent is asked.

    def setup(self) -> Sequence[HttpRequest]:
        """What the agent is asked once, before its cases, such as a corpus to embed."""
        return ()

    @abstractmethod
    def requests(self, case: CaseT) -> Sequence[Request]:
        """What one attempt asks."""

    # How replies become rows.

    @abstractmethod
    def describe(self, case: CaseT) -> Mapping[str, Any]:
        """The row's fields that follow from the case alone, such as `prompt`. Error rows have them too."""

    def prepare_batch(self, attempts: Sequence[Evidence]) -> None:
        """See the attempts that are about to be graded, for work that is quicker done together. Never raises."""
        return

    @abstractmethod
    def grade(self, case: CaseT, evidence: Evidence) -> Grade:
        """Grade an attempt whose replies are all valid. Raises `Ungraded` if it cannot, as `Evidence` does."""

    def measures(self) -> Measure:
        """What this run's pass rate stands for."""
        return "quality"

    def metrics(self, rows: Iterable[Row]) -> Metrics:
        """The agent's figures over all of its rows."""
        return {}

    def write_extras(self, folder: Path, driver: "AgentDriver", rows: Iterable[Row]) -> None:
        """Write anything more that belongs in the run folder, before its manifest is made."""
        return


class AgentDriver(ABC):
    """How one kind of agent is asked. It is immutable and holds no secret, so that any thread may use it."""

    kind: ClassVar[AgentKind]
    uses_profile: ClassVar[bool] = True
    """False for a reference agent, which needs no host, model or command."""

    def __init__(self, agent: Agent, settings: Settings) -> None:
        self.agent = agent
        self.profile = agent.profile
        self.settings = settings

    @property
    def model(self) -> str | None:
        return self.profile.model if self.uses_profile else None

    @property
    def placement(self) -> Literal["host", "sandbox"]:
        """Where its jobs run: on the agent's own host, or in a fresh sandbox."""
        return "host"

    def refuses(self, requests: Iterable[Request]) -> str | None:
        """Why it cannot take one of these requests. It is asked while planning, of every request of the suite."""
        return None

    def warm_up(self, modality: Modality[Any]) -> HttpRequest | None:
        """The request with which its model is checked and warmed up. None if fleet never sees that model's replies."""
        return None

    def check_host(self, runner: RunnerClient, cancel: threading.Event) -> None:
        """Raise `InputError` if the agent's own host lacks what it needs. May raise `HostLost`."""
        return

    def prepare(
        self, runner: RunnerClient, in_sandbox: bool, endpoint: Endpoint | None, cancel: threading.Event
    ) -> str | None:
        """Install the agent, if this is a sandbox, and return its version if it states one. May raise `HostLost`."""
        return None

    def job(self, writer: JobWriter, key: str, request: HttpRequest, endpoint: Endpoint | None) -> Job:
        """The runner's job that puts one request to this agent. By default, a call to its model."""
        assert endpoint
        return writer.http(key, request, endpoint, self.model)


class SandboxProvider(Protocol):
    """One source of sandboxes, for the length of a session."""

    def names(self) -> Sequence[str]:
        """What a plan calls the sandboxes that it offers for untrusted work. This touches nothing."""
        ...

    def acquire(self) -> Sequence[Target]:
        """Lease or create the sandboxes, and return those that Ansible must connect to.

        Raises `InputError` or `OutageError`, and then holds nothing.
        """
        ...

    def machines(self, connections: Mapping[str, AnsibleConnection]) -> Sequence[Machine]:
        """The acquired sandboxes, as they were found. `connections` has one for each target, by name."""
        ...

    def release(self) -> Mapping[int, str]:
        """Give the sandboxes up. Returns, by VMID, those that could not be given up, and why."""
        ...


@dataclass(frozen=True, slots=True)
class Message:
    """A sentence for the user."""

    text: str


@dataclass(frozen=True, slots=True)
class Progress:
    """How far one agent has come in one run."""

    run: str
    agent: str
    answered: int
    total: int
    passed: int
    measures: Measure = "quality"


Event = Message | Progress
Listener = Callable[[Event], None]
"""It may be called from any thread, and should return quickly."""


def ignore_event(event: Event) -> None:
    """The listener of a caller that gave none."""
