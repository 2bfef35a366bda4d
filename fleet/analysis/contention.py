"""How busy a run was meant to keep the endpoint. Timings can be compared only when that is the same.

This comes from the run's settings. The concurrency that a run records is a measured peak, which varies by chance.
"""

from typing import NamedTuple

from fleet.analysis.wording import counted
from fleet.results.stored import Run
from fleet.results.summary import HostSummary


class Contention(NamedTuple):
    requests: int
    """The budget of requests in flight."""
    agents: int
    """How many agents shared that budget."""

    def __str__(self) -> str:
        return f"{counted(self.requests, 'request')} at once by {counted(self.agents, 'agent')}"


def contention(run: Run, agent: HostSummary) -> Contention:
    settings = run.summary.settings

    def competes(other: HostSummary) -> bool:
        if other.profile.endpoint != agent.profile.endpoint:
            return settings.concurrency is not None  # It uses another server, but takes a share of the budget.
        # The models on one endpoint run one after another, unless they are mixed.
        return settings.mix_models or other.model == agent.model

    agents = sum(map(competes, run.all_hosts or run.summary.hosts))
    return Contention(settings.concurrency or agents, agents)
