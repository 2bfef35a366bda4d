"""What `fleet compare` finds. Rates are in percent; rewards and their differences are as graded, usually 0 to 1."""

from pydantic import Field

from fleet.record import Record
from fleet.results.config import FORMAT_VERSION, ModalityName
from fleet.results.summary import AgentKind, Measure, Percentiles


class Score(Record):
    """An agent's figures over the whole suite or one category."""

    cases: int
    attempts: int
    passed: int
    errors: int
    pass_rate: float
    pass_rate_ci: tuple[float, float]
    """95% Wilson interval over cases. Repeats do not narrow it."""
    mean_reward: float | None
    """Over the cases that were graded."""
    k: int
    """The fewest graded attempts at any case."""
    pass_at_k: float | None
    """At least one of k attempts passes. Null when k is 1, as is the next."""
    pass_all_k: float | None
    """pass^k: all of k attempts pass."""
    flaky: tuple[str, ...]
    """The cases that passed on some attempts only."""


class Standing(Score):
    """One agent of one run."""

    name: str
    """Unique among the agents that ran this suite."""
    run: int
    """The index of its run among those compared, from 0."""
    run_id: str
    agents: tuple[str, ...]
    """The `agent` of its rows. Several when they shared the cases in a sharded run."""
    model: str | None
    served_model: str | None
    kind: AgentKind
    same_profile_as: str | None
    complete: bool
    rank: int | None
    """By mean reward. Equal agents share a rank. Null for an incomplete agent."""
    behind: tuple[str, ...]
    """The agents that are really better than this one."""
    categories: dict[str, Score]
    failures: dict[str, int]
    truncated: int = 0
    """Failed attempts that were cut off at the token limit."""
    misformatted: int = 0
    """Failed attempts whose answer was not in the form that was asked for."""
    timeout_rate: float | None
    latency_s: Percentiles | None
    ttft_s: Percentiles | None
    concurrency: int
    """The most requests that its run had in flight at once."""
    prompt_tokens: int | None
    completion_tokens: int | None
    cost_usd: float | None
    """Null unless every graded attempt that asked a model has a price."""
    cost_per_pass: float | None
    metrics: dict[str, float | str | None]
    custom_metrics: dict[str, dict[str, object]] = Field(default_factory=dict)
    """What each `--metric` script returned for this agent."""


class Difference(Record):
    """Two complete agents, paired case by case."""

    better: str
    worse: str
    delta: float
    """Of mean reward; never negative."""
    interval: tuple[float, float]
    """95%, for this pair alone."""
    wins: int
    losses: int
    p_value: float
    """Two-sided."""
    p_adjusted: float
    """By Holm's method, over every pair in the comparison."""
    real: bool
    detectable: float
    """The smallest true gap that this comparison would call real four times in five. 1 if there is none."""


class Disagreement(Record):
    id: str
    category: str | None
    passes: dict[str, tuple[int, int]]
    """For each agent with a graded attempt: how many passed, of how many."""


class SuiteComparison(Record):
    """The agents that answered the same cases under the same verifier. No others can be compared with them."""

    suite: str
    suite_sha256: str
    verifier: str
    modality: ModalityName
    measures: Measure = "quality"
    """`valid_output` when nothing checked the content. Every rate then counts well-formed replies, not right ones."""
    partial: bool = False
    """Whether these runs asked only some of the suite's cases."""
    standings: tuple[Standing, ...]
    """Best first, incomplete agents last."""
    differences: tuple[Difference, ...]
    disagreements: tuple[Disagreement, ...]
    """The cases that agents passed at different rates, widest gap first."""
    findings: tuple[str, ...]
    """Which differences are real and which are noise, in a few sentences."""


class Comparison(Record):
    schema_version: int = FORMAT_VERSION
    suites: tuple[SuiteComparison, ...]
    warnings: tuple[str, ...]
