"""A result: totals for the run and for each agent, and its rows."""

from collections import Counter
from typing import Generic, Literal, Self, TypeVar

from pydantic import Field, ValidationInfo, field_validator, model_validator

from fleet.record import Record
from fleet.results.config import FORMAT_VERSION, ModalityName, Profile, Settings
from fleet.results.rows import Row

RunStatus = Literal["complete", "incomplete"]
Measure = Literal["quality", "valid_output"]
AgentKind = Literal["model", "command", "oracle", "nop"]
RowT = TypeVar("RowT", bound=Row)

_FORMAT_1_GRADERS = {"tts": "; transcriber ", "imagegen": "; vision model "}


def failure_kind(row: Row) -> str | None:
    """Why a graded row failed, if not for a wrong answer: `truncated`, `format`, `timeout` and so on."""
    return row.error.kind if row.error and row.status == "failed" else None


class Percentiles(Record):
    p50: float
    p90: float
    p95: float
    p99: float


class Totals(Record):
    status: RunStatus
    total_tests: int
    passed: int
    failed: int
    """Every row that did not pass, errors included."""
    errors: int
    truncated: int = 0
    """The failed rows whose answer was cut off at the token limit."""
    misformatted: int = 0
    """The failed rows whose answer was not in the form that the case asks for."""
    pass_rate: float = Field(ge=0, le=100)
    mean_reward: float | None = None
    """Over the rows that were graded."""
    total_prompt_tokens: int | None
    total_completion_tokens: int | None
    total_tokens: int | None
    total_wall_s: float | None
    avg_wall_s: float | None
    avg_tps: float | None
    total_cost_usd: float | None
    """Null unless every graded row that asked a model has a price."""


class HostSummary(Totals):
    """One agent's totals, and what really served it."""

    agent: str
    host: str
    vmid: int | None
    model: str | None
    kind: AgentKind
    """What really ran: calls to the model, the agent's own command, a task's solution, or nothing."""
    profile: Profile
    same_profile_as: str | None = None
    """The first agent with this profile, when only the host sets this one apart."""
    served_model: str | None = None
    agent_version: str | None = None
    problem: str | None = None
    """Why the agent is incomplete."""
    notes: tuple[str, ...] = ()
    concurrency: int | None = None
    """The most requests in flight at once, over the whole fleet, while this agent worked. Measured from replies."""
    warm_up_s: float | None = None
    pass_rate_ci: tuple[float, float]
    """95% Wilson interval in percent, over cases: repeats are not more cases."""
    latency_s: Percentiles | None
    ttft_s: Percentiles | None
    metrics: dict[str, float | str | None] = Field(default_factory=dict)
    """The modality's own figures, such as `wer` or `mrr`."""


class Wave(Record):
    """A stretch of work, for the timeline. Times are seconds since the epoch."""

    kind: Literal["warm-up", "cases", "grading", "sandbox", "reset"]
    lane: str
    """The host or sandbox that did it."""
    label: str
    started: float
    ended: float


class Summary(Totals):
    schema_version: int = FORMAT_VERSION
    run_id: str
    command_id: str | None = None
    """Shared by the runs that one command made. Format 1 has none."""
    label: str | None = None
    timestamp: str = Field(pattern=r"Z$")
    fleet_version: str
    suite: str
    suite_sha256: str
    verifier: str
    """Names the grading rules and any grading models. Runs with different verifiers are not comparable."""
    modality: ModalityName
    measures: Measure = Field("quality", validate_default=True)
    """`valid_output` when nothing checked the content, so that `pass_rate` only counts well-formed replies."""
    model: str | None
    endpoint: str | None
    settings: Settings
    concurrency: int
    """The most requests that were in flight at once, over the whole fleet."""
    regraded_from: str | None = None
    hosts: tuple[HostSummary, ...]
    waves: tuple[Wave, ...] = ()

    @field_validator("measures")
    @classmethod
    def _infer_measures_of_format_1(cls, stored: Measure, info: ValidationInfo) -> Measure:
        """Format 1 has no such field, but its `verifier` names the model that checked the content, if any did."""
        grader = _FORMAT_1_GRADERS.get(info.data.get("modality", ""))
        if info.data.get("schema_version") == 1 and grader and grader not in info.data.get("verifier", ""):
            return "valid_output"
        return stored


class Result(Summary, Generic[RowT]):
    results: tuple[RowT, ...]

    @model_validator(mode="after")
    def _count_truncated_of_format_1(self) -> Self:
        """Format 1 marks the rows that were cut off, but does not count them."""
        if self.schema_version != 1:
            return self
        counts = Counter(row.agent for row in self.results if failure_kind(row) == "truncated")
        if not counts:
            return self
        hosts = tuple(host.model_copy(update={"truncated": counts[host.agent]}) for host in self.hosts)
        return self.model_copy(update={"truncated": counts.total(), "hosts": hosts})


def result_type(row: type[Row]) -> type[Result[Row]]:
    return Result[row]  # type: ignore[valid-type]
