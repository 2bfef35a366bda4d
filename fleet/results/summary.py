"""A result: totals for the run and for each agent, and its rows."""

from typing import Generic, Literal, TypeVar

from pydantic import Field

from fleet.record import Record
from fleet.results.config import FORMAT_VERSION, ModalityName, Profile, Settings
from fleet.results.rows import Row

RunStatus = Literal["complete", "incomplete"]
Measure = Literal["quality", "valid_output"]
RowT = TypeVar("RowT", bound=Row)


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


class HostSummary(Totals):
    """One agent's totals, and what really served it."""

    agent: str
    host: str
    vmid: int | None
    model: str | None
    kind: Literal["model", "command"]
    profile: Profile
    same_profile_as: str | None = None
    """The first agent with this profile, when only the host sets this one apart."""
    served_model: str | None = None
    agent_version: str | None = None
    problem: str | None = None
    """Why the agent is incomplete."""
    notes: tuple[str, ...] = ()
    concurrency: int | None = None
    """The requests in flight, over the whole fleet, while this agent was at work."""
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
    measures: Measure = "quality"
    """`valid_output` when nothing checked the content, so that `pass_rate` only counts well-formed replies."""
    model: str | None
    endpoint: str | None
    settings: Settings
    concurrency: int
    """The most requests that were in flight at once, over the whole fleet."""
    regraded_from: str | None = None
    hosts: tuple[HostSummary, ...]
    waves: tuple[Wave, ...] = ()


class Result(Summary, Generic[RowT]):
    results: tuple[RowT, ...]


def result_type(row: type[Row]) -> type[Result[Row]]:
    return Result[row]  # type: ignore[valid-type]
