"""The order of agents in every table: by mean reward, then by pass rate."""

from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar

from fleet.results.summary import HostSummary, Summary


class Rankable(Protocol):
    @property
    def mean_reward(self) -> float | None: ...
    @property
    def pass_rate(self) -> float: ...


AgentT = TypeVar("AgentT", bound=Rankable)


def rank(agents: Iterable[AgentT], is_complete: Callable[[AgentT], bool]) -> list[tuple[AgentT, int | None]]:
    """Each agent with its rank, best first. Equal agents share a rank. Incomplete ones come last and have none."""
    ordered = sorted(agents, key=lambda agent: (not is_complete(agent), _merit(agent)))
    merits = [_merit(agent) for agent in ordered]
    return [(agent, merits.index(_merit(agent)) + 1 if is_complete(agent) else None) for agent in ordered]


def rank_agents(summary: Summary) -> list[tuple[HostSummary, int | None]]:
    """A run's agents, ranked without reading its rows. Shards answered different cases, so they have no rank."""
    if summary.settings.shard:
        return [(host, None) for host in sorted(summary.hosts, key=lambda host: host.status != "complete")]
    return rank(summary.hosts, lambda host: host.status == "complete")


def _merit(agent: Rankable) -> tuple[float, float]:
    # A summary stores six decimals, and must give the same order as its rows.
    return -round(agent.mean_reward or 0.0, 6), -round(agent.pass_rate, 6)
