"""One pass over a run's rows, keeping only the figures that comparing needs."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from sys import intern

from fleet.analysis.taxonomy import categorise
from fleet.results.rows import Row
from fleet.results.stored import Run
from fleet.results.summary import HostSummary


@dataclass(slots=True)
class CaseScore:
    """The graded attempts at one case."""

    category: str | None
    p0: bool
    attempts: int = 0
    passes: int = 0
    reward: float = 0.0
    timeouts: int = 0
    timed: int = 0
    wall_s: float = 0.0
    earlier: list[tuple[float, int]] | None = None
    """The totals of reward and timeouts as they stood after each attempt but the last."""

    @property
    def mean_reward(self) -> float:
        return self.reward / self.attempts

    @property
    def pass_rate(self) -> float:
        return self.passes / self.attempts

    @property
    def timeout_rate(self) -> float:
        return self.timeouts / self.attempts

    @property
    def flaky(self) -> bool:
        return 0 < self.passes < self.attempts

    def count(self, reward: float, timeouts: int) -> None:
        if self.attempts:
            self.earlier = self.earlier or []
            self.earlier.append((self.reward, self.timeouts))
        self.attempts += 1
        self.reward += reward
        self.timeouts += timeouts

    def first(self, attempts: int) -> "CaseScore":
        """The reward and timeouts of the first `attempts` attempts."""
        if not self.earlier or attempts >= self.attempts:
            return self
        reward, timeouts = self.earlier[attempts - 1]
        return replace(self, attempts=attempts, reward=reward, timeouts=timeouts)


@dataclass
class Scores:
    """An agent's figures. In a sharded run, the hosts that shared the cases are one agent."""

    hosts: list[HostSummary]
    cases: dict[str, CaseScore] = field(default_factory=dict)
    """Only the cases with a graded attempt."""
    ungraded: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    """Error rows, by case and category."""
    rows: int = 0
    passed: int = 0
    evidenced: int = 0
    """Rows that were graded and have all of their required evidence."""
    priced: int = 0
    known_cost_usd: float = 0.0
    failures: Counter[str] = field(default_factory=Counter)
    wall_s: "array[float]" = field(default_factory=lambda: array("d"))
    ttft_s: "array[float]" = field(default_factory=lambda: array("d"))

    @property
    def name(self) -> str:
        others = len(self.hosts) - 1
        return self.hosts[0].agent + (f" +{others}" if others else "")

    @property
    def errors(self) -> int:
        return self.ungraded.total()

    @property
    def complete(self) -> bool:
        if not self.rows or self.evidenced < self.rows:
            return False
        # A sharded host that was lost left no gap if the others took its cases.
        return len(self.hosts) > 1 or self.hosts[0].status == "complete"

    @property
    def cost_usd(self) -> float | None:
        """Unknown unless every row has a price: unknown is not free."""
        return self.known_cost_usd if self.rows and self.priced == self.rows else None

    @property
    def cost_per_pass(self) -> float | None:
        return self.cost_usd / self.passed if self.cost_usd is not None and self.passed else None

    def add(self, row: Row) -> None:
        self.rows += 1
        if row.cost_usd is not None:
            self.priced += 1
            self.known_cost_usd += row.cost_usd
        if not row.passed:
            self.failures[row.failure_category or categorise(row) or "unclassified"] += 1
        if row.status == "error":
            self.ungraded[row.id, row.category] += 1
            return
        self.evidenced += row.evidence_complete
        case = self.cases.get(row.id)
        if case is None:
            # Interned, because every agent would otherwise keep its own copy of each.
            case = self.cases[intern(row.id)] = CaseScore(row.category and intern(row.category), is_p0(row))
        self.passed += row.passed
        case.passes += row.passed
        case.count(row.reward or 0.0, timed_out(row))
        if row.wall_s is not None:
            case.timed += 1
            case.wall_s += row.wall_s
            self.wall_s.append(row.wall_s)
        if row.ttft_s is not None:
            self.ttft_s.append(row.ttft_s)


def is_p0(row: Row) -> bool:
    return row.priority is not None and row.priority.strip().upper() == "P0"


def timed_out(row: Row) -> bool:
    """Still answering at the deadline, or stopped for looping."""
    return row.status == "failed" and row.error is not None and row.error.kind in ("timeout", "loop")


def score(run: Run) -> list[Scores]:
    """The run's agents, in its order."""
    agents: list[Scores] = []
    by_name: dict[str, Scores] = {}
    for host in run.summary.hosts:
        sharing = (a for a in agents if run.summary.settings.shard and a.hosts[0].profile == host.profile)
        if (agent := next(sharing, None)) is None:
            agents.append(agent := Scores([]))
        agent.hosts.append(host)
        by_name[host.agent] = agent
    for row in run.rows:
        if (agent := by_name.get(row.agent)) is not None:
            agent.add(row)
    return agents


def pool(agents: Sequence[Scores]) -> Scores:
    """Several agents' attempts as repeats of one: more attempts at each case, never more cases."""
    if len(agents) == 1:
        return agents[0]
    whole = Scores([host for agent in agents for host in agent.hosts])
    for agent in agents:
        whole.ungraded += agent.ungraded
        whole.rows += agent.rows
        whole.passed += agent.passed
        whole.evidenced += agent.evidenced
        whole.priced += agent.priced
        whole.known_cost_usd += agent.known_cost_usd
        whole.failures += agent.failures
        whole.wall_s += agent.wall_s
        whole.ttft_s += agent.ttft_s
        for name, case in agent.cases.items():
            into = whole.cases.setdefault(name, CaseScore(case.category, case.p0))
            for before, after in pairwise([(0.0, 0), *(case.earlier or ()), (case.reward, case.timeouts)]):
                into.count(after[0] - before[0], after[1] - before[1])
            into.passes += case.passes
            into.timed += case.timed
            into.wall_s += case.wall_s
    return whole


def mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return sum(listed) / len(listed) if listed else None
