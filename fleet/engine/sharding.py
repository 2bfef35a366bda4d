"""`--shard`: dealing one suite's attempts out among identical agents."""

from collections.abc import Sequence
from itertools import cycle

from fleet.engine.agent_run import AgentRun


def assign_shards(agents: Sequence[AgentRun], attempts: range, available: Sequence[AgentRun]) -> None:
    """An attempt stays with the agent that answered it, and the others go round those that are `available`.

    With none available, an attempt stays even with an agent that met an outage, so that its row names that outage.
    """
    shards: dict[AgentRun, list[int]] = {agent: [] for agent in agents}
    takers = cycle(available or agents)
    for index in attempts:
        shards[_holder(agents, index, any_reply=not available) or next(takers)].append(index)
    for agent, shard in shards.items():
        agent.assigned = shard


def _holder(agents: Sequence[AgentRun], index: int, any_reply: bool) -> AgentRun | None:
    """A lost host's answer may be collected after another host has answered in its place. The later one stands."""
    if graded := next((agent for agent in agents if index in agent.rows), None):
        return graded
    first_keys = {agent: agent.attempt(index).key(0) for agent in agents}
    holders = [agent for agent, key in first_keys.items() if agent.journal.is_final(key) and agent.is_answered(index)]
    if not holders and any_reply:
        holders = [agent for agent, key in first_keys.items() if agent.journal.get(key)]
    if len(holders) < 2:
        return next(iter(holders), None)

    def asked_at(agent: AgentRun) -> float:
        reply = agent.journal.get(first_keys[agent])
        return (reply and reply.started) or 0

    return max(holders, key=asked_at)
