"""The gate's answer: `compare.json`. Rewards, rates and their differences are fractions, candidate minus baseline."""

from typing import Literal

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from fleet.record import Record
from fleet.results.config import FORMAT_VERSION

Decision = Literal["blocked", "needs-review", "revert", "hold", "promote-with-monitoring", "promote"]

_EXIT_CODES = {"blocked": 2, "needs-review": 3, "revert": 1, "hold": 1, "promote-with-monitoring": 0, "promote": 0}


class CamelRecord(Record):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, serialize_by_alias=True)


class Side(CamelRecord):
    runs: tuple[str, ...]
    agents: tuple[str, ...]
    mean_reward: float | None
    timeout_rate: float | None
    evidence_completeness: float
    cost_per_pass: float | None
    mean_wall_s: float | None


class Change(CamelRecord):
    """One variable, and its value on each side."""

    variable: str
    baseline: str
    candidate: str


class PartResult(CamelRecord):
    """One agent on one suite, against its counterpart."""

    name: str
    mean_reward_delta: float
    confidence_interval: tuple[float, float]
    p_value: float
    cases_better: int
    cases_worse: int


class DisputedCase(CamelRecord):
    """A P0 case that the candidate failed, in too few attempts to tell a break from noise."""

    suite: str
    id: str


class QcRun(CamelRecord):
    passed: bool
    exit_code: int | None
    problem: str | None = None
    output: str = ""
    """The end of what it printed."""


class QcResult(CamelRecord):
    command: str
    baseline: QcRun
    candidate: QcRun


class Verdict(CamelRecord):
    schema_version: int = FORMAT_VERSION
    decision: Decision
    reasons: tuple[str, ...]
    remaining_risk: tuple[str, ...] = ()
    mean_reward_delta: float | None = None
    """Like every figure of reward here, it leaves out the suites in which nothing checked the content."""
    confidence_interval: tuple[float, float] | None = None
    """95%, over cases."""
    p_value: float | None = None
    """One-sided, in the direction of the difference."""
    timeout_rate_delta: float | None = None
    evidence_completeness_delta: float | None = None
    p0_qc_gate_regression_count: int = 0
    disputed_p0_cases: tuple[DisputedCase, ...] = ()
    cost_per_pass_delta: float | None = None
    """In dollars. Null unless the cost of both sides is known."""
    changed_variables: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()
    cases: int = 0
    cases_better: int = 0
    cases_worse: int = 0
    cases_needed: int | None = None
    """When the difference is within noise: about how many cases in all would tell."""
    baseline: Side | None = None
    candidate: Side | None = None
    parts: tuple[PartResult, ...] = ()
    qc: tuple[QcResult, ...] = ()

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.decision]

    @property
    def promoted(self) -> bool:
        return self.exit_code == 0
