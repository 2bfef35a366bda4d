"""From hosts and their variables to agents: a host, a profile and the credentials that go with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fleet.agents.profile import profile_of, read_params
from fleet.cluster.discovery import Host
from fleet.errors import InputError
from fleet.results.config import Agent
from fleet.wire.endpoint import Endpoint


@dataclass(frozen=True)
class Member:
    """An agent, with what is never stored."""

    agent: Agent
    endpoint: Endpoint | None

    def with_model(self, model: str) -> "Member":
        profile = self.agent.profile.model_copy(update={"model": model})
        return Member(self.agent.model_copy(update={"profile": profile}), self.endpoint)


def members_of(
    hosts: Sequence[Host], endpoint: str | None, models: Sequence[str], variables: Mapping[str, Any]
) -> list[Member]:
    """One for each host and model."""
    chosen: list[str | None] = list(dict.fromkeys(models))
    members = []
    for host in hosts:
        for model in chosen or [None]:
            try:
                params = {**read_params(host.vars.get("fleet_params")), **read_params(variables.get("fleet_params"))}
                profile, reached = profile_of({**host.vars, **variables, "fleet_params": params}, endpoint, model)
            except InputError as error:
                raise InputError(f"{host.name}: {error}") from None
            name = f"{host.name}/{model}" if len(chosen) > 1 else host.name
            members.append(Member(Agent(name=name, host=host.name, vmid=host.vmid, profile=profile), reached))
    return members
