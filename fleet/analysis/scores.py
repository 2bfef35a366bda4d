"""One pass over a run's rows, keeping only the figures that comparing needs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from sys import intern

from fleet.analysis.contention import Contention, contention
from fleet.analysis.taxonomy import categorise
from fleet.results.rows import Row
from fleet.results.stats import AgentStats, lacks_price
from fleet.results.stored import Run
from fleet.results.summary import HostSummary, failure_kind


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
    """The running totals of reward and timeouts after each attempt except the last."""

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
    """An agent's totals and case scores. In a sharded run, the hosts that shared the cases are one agent."""

    hosts: list[HostSummary]
    contention: Contention
    stats: AgentStats = field(default_factory=AgentStats)
    cases: dict[str, CaseScore] = field(default_factory=dict)
    """Only the cases with a graded attempt."""
    ungraded: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    """Error rows, by case and category."""
    evidenced: int = 0
    """Rows that were graded and have all of their required evidence."""
    priced: int = 0
    unpriced: int = 0
    """Graded rows that asked a model and have no price."""
    known_cost_usd: float = 0.0
    """The sum over the priced rows, which is a lower bound if there are unpriced ones."""
    failures: Counter[str] = field(default_factory=Counter)

    @property
    def name(self) -> str:
        others = len(self.hosts) - 1
        return self.hosts[0].agent + (f" +{others}" if others else "")

    @property
    def complete(self) -> bool:
        if not self.stats.rows or self.evidenced < self.stats.rows:
            return False
        # If a sharded host was lost and the others took over its cases, no row is missing.
        return len(self.hosts) > 1 or self.hosts[0].status == "complete"

    @property
    def cost_usd(self) -> float | None:
        """The same figure as a summary's: None if the total is not known."""
        cost: float | None = self.stats.totals()["total_cost_usd"]
        return cost

    @property
    def cost_per_pass(self) -> float | None:
        cost = self.cost_usd
        return cost / self.stats.passed if cost is not None and self.stats.passed else None

    def add(self, row: Row) -> None:
        self.stats.add(row)
        if not row.passed:
            self.failures[row.failure_category or categorise(row) or "unclassified"] += 1
        if row.status == "error":
            self.ungraded[row.id, row.category] += 1
            return
        if row.cost_usd is None:
            self.unpriced += lacks_price(row)
        else:
            self.priced += 1
            self.known_cost_usd += row.cost_usd
        self.evidenced += row.evidence_complete
        case = self.cases.get(row.id)
        if case is None:
            # Interned, because every agent would otherwise keep its own copy of each.
            case = self.cases[intern(row.id)] = CaseScore(row.category and intern(row.category), is_p0(row))
        case.passes += row.passed
        case.count(row.reward or 0.0, timed_out(row))
        if row.wall_s is not None:
            case.timed += 1
            case.wall_s += row.wall_s


def is_p0(row: Row) -> bool:
    return row.priority is not None and row.priority.strip().upper() == "P0"


def timed_out(row: Row) -> bool:
    """Whether the agent was still answering at the deadline, or was stopped for looping."""
    return failure_kind(row) in ("timeout", "loop")


def asked_cases(run: Run) -> frozenset[str] | None:
    """The ids of the cases that a run of part of a suite asked. None for a run of the whole suite."""
    cases = run.summary.settings.cases
    return None if cases is None else frozenset(cases)


def score(run: Run) -> list[Scores]:
    """The scores of each agent, in the order of the run's summary."""
    agents: list[Scores] = []
    by_name: dict[str, Scores] = {}
    for host in run.summary.hosts:
        sharing = (a for a in agents if run.summary.settings.shard and a.hosts[0].profile == host.profile)
        if (agent := next(sharing, None)) is None:
            agents.append(agent := Scores([], contention(run, host)))
        agent.hosts.append(host)
        by_name[host.agent] = agent
    for row in run.rows:
        if (agent := by_name.get(row.agent)) is not None:
            agent.add(row)
    return agents


def pool(agents: Sequence[Scores]) -> Scores:
    """Treat several agents as one. That gives more attempts at each case, not more cases."""
    if len(agents) == 1:
        return agents[0]
    hosts = [host for agent in agents for host in agent.hosts]
    whole = Scores(hosts, agents[0].contention, AgentStats.of_all(agent.stats for agent in agents))
    for agent in agents:
        whole.ungraded += agent.ungraded
        whole.evidenced += agent.evidenced
        whole.priced += agent.priced
        whole.unpriced += agent.unpriced
        whole.known_cost_usd += agent.known_cost_usd
        whole.failures += agent.failures
        for name, case in agent.cases.items():
            into = whole.cases.setdefault(name, CaseScore(case.category, case.p0))
            for before, after in pairwise([(0.0, 0), *(case.earlier or ()), (case.reward, case.timeouts)]):
                into.count(after[0] - before[0], after[1] - before[1])
            into.passes += case.passes
            into.timed += case.timed
            into.wall_s += case.wall_s
    return whole
