"""Adding rows up, keeping only a few numbers for each."""

import math
from array import array
from collections.abc import Iterable
from typing import Any

from fleet.results.measures import percentiles, wilson
from fleet.results.rows import Row
from fleet.results.summary import failure_kind

_SUMMED = ("reward", "prompt_tokens", "completion_tokens", "total_tokens", "wall_s", "tps", "cost_usd")


def mean(values: Iterable[float | None]) -> float | None:
    """The mean of the values that are known, or None if none is."""
    known = [value for value in values if value is not None]
    return math.fsum(known) / len(known) if known else None


def lacks_price(row: Row) -> bool:
    """Whether this row makes a total cost unknown: it was graded and asked a model, yet it has no price."""
    return row.cost_usd is None and row.status != "error" and row.model is not None


class AgentStats:
    """Running totals over one agent's rows."""

    def __init__(self) -> None:
        self.rows = self.passed = self.errors = self.truncated = self.misformatted = 0
        self._partly_priced = False
        self.evidence_lost = False
        self._cases: set[str] = set()
        self._sums: dict[str, float] = dict.fromkeys(_SUMMED, 0)
        self._counts = dict.fromkeys(_SUMMED, 0)
        self._latencies = array("d")
        self._first_tokens = array("d")

    @classmethod
    def of_all(cls, parts: Iterable["AgentStats"]) -> "AgentStats":
        """Several agents together. Only `totals` works on the result."""
        whole = cls()
        for part in parts:
            whole.rows += part.rows
            whole.passed += part.passed
            whole.errors += part.errors
            whole.truncated += part.truncated
            whole.misformatted += part.misformatted
            whole._partly_priced |= part._partly_priced
            whole.evidence_lost |= part.evidence_lost
            for name in _SUMMED:
                whole._sums[name] += part._sums[name]
                whole._counts[name] += part._counts[name]
        return whole

    def add(self, row: Row) -> None:
        self.rows += 1
        self.passed += row.passed
        self.evidence_lost |= not row.evidence_complete
        self._cases.add(row.id)
        if row.status == "error":
            self.errors += 1
            return  # How long an outage took says nothing about the agent.
        if kind := failure_kind(row):
            self.truncated += kind == "truncated"
            self.misformatted += kind == "format"
        self._partly_priced |= lacks_price(row)
        fields = vars(row)
        for name in _SUMMED:
            if (value := fields[name]) is not None:
                self._sums[name] += value
                self._counts[name] += 1
        if row.wall_s is not None:
            self._latencies.append(row.wall_s)
        if row.ttft_s is not None:
            self._first_tokens.append(row.ttft_s)

    def totals(self) -> dict[str, Any]:
        """The fields of `Totals`."""
        return {
            "status": "incomplete" if self.errors or self.evidence_lost else "complete",
            "total_tests": self.rows,
            "passed": self.passed,
            "failed": self.rows - self.passed,
            "errors": self.errors,
            "truncated": self.truncated,
            "misformatted": self.misformatted,
            "pass_rate": 100 * self.passed / self.rows if self.rows else 0.0,
            "mean_reward": self._mean("reward"),
            "total_prompt_tokens": self._sum("prompt_tokens"),
            "total_completion_tokens": self._sum("completion_tokens"),
            "total_tokens": self._sum("total_tokens"),
            "total_wall_s": self._sum("wall_s"),
            "avg_wall_s": self._mean("wall_s"),
            "avg_tps": self._mean("tps"),
            "total_cost_usd": None if self._partly_priced else self._sum("cost_usd"),
        }

    def agent_fields(self) -> dict[str, Any]:
        """What `HostSummary` adds to the totals."""
        low, high = wilson(self.passed / (self.rows or 1), len(self._cases))
        return {
            "pass_rate_ci": (100 * low, 100 * high),
            "latency_s": percentiles(self._latencies),
            "ttft_s": percentiles(self._first_tokens),
        }

    def _sum(self, name: str) -> float | None:
        return round(self._sums[name], 9) if self._counts[name] else None

    def _mean(self, name: str) -> float | None:
        return round(self._sums[name] / self._counts[name], 6) if self._counts[name] else None
