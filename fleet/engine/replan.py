"""Planning a stored run again. Keys and addresses are not stored, so they come from today's inventory."""

import os

from fleet.agents.profile import read_params
from fleet.cluster.discovery import find_hosts
from fleet.cluster.hosts import Host
from fleet.engine.plan import AgentPlan, AgentPlanner, agents_on
from fleet.engine.store import RunStore
from fleet.errors import InputError
from fleet.hosts.ansible import Ansible
from fleet.results.config import Agent, RunConfig, Settings
from fleet.results.stored import CONFIG
from fleet.wire.endpoint import parse_endpoint


def replan(
    ansible: Ansible, store: RunStore, url: str | None, settings: Settings
) -> tuple[list[Host], list[AgentPlan]]:
    """The run's hosts and its agents' plans. Raises `InputError` if any agent has changed."""
    config, overrides = store.config, store.config.overrides
    stored = {agent.name: agent for agent in config.agents}
    found = {host.name: host for host in find_hosts(config.selection, ansible.inventory())}
    planner = AgentPlanner(store.suite, settings, ansible.scratch)
    hosts, plans = [], []
    for name in store.journals:
        if name not in found:
            raise InputError(f"The run's host {name} is no longer in the inventory. Put it back, or start a new run.")
        hosts.append(host := found[name])
        reached = url or _endpoint_override(host, config)
        for now, endpoint in agents_on(host, reached, overrides.models, overrides.variables, is_stored=True):
            then = stored.get(now.name)
            changed = _changes(then, now, config) if then else ["its name"]
            if changed or not then:
                raise InputError(
                    f"{now.name} has changed since the run began ({', '.join(changed)}), and one run cannot mix two "
                    f"configurations. Undo the change ({store.folder / CONFIG} has the old one), or start a new run."
                )
            plans.append(planner.plan(host, _as_it_ran(then, config), endpoint))
    return hosts, plans


def _endpoint_override(host: Host, config: RunConfig) -> str | None:
    """The URL that took the place of the host's own. FLEET_ENDPOINT may hold it with its credentials."""
    if host.vars.get("fleet_endpoint") and not config.overrides.endpoint:
        return None
    stored = next(agent.profile.endpoint for agent in config.agents if agent.host == host.name)
    exported = os.environ.get("FLEET_ENDPOINT")
    return (
        exported if exported and (not config.overrides.endpoint or parse_endpoint(exported).url == stored) else stored
    )


def _changes(then: Agent, now: Agent, config: RunConfig) -> list[str]:
    """A model that was never named was filled in from the endpoint's list, and is no change."""
    ignored = {"model"} if now.profile.model is None else set()
    if config.schema_version == 1:
        ignored |= {"reasoning_tokens", "params"} if _are_same_params(then, now) else {"reasoning_tokens"}
    fields = [name for name, value in now.profile if name not in ignored and getattr(then.profile, name) != value]
    return [f"fleet_{name}" for name in fields] + (["its VMID"] if then.vmid != now.vmid else [])


def _are_same_params(then: Agent, now: Agent) -> bool:
    """Format 1 stored "0.2" as text, and misread what is refused today, so that the inventory had to be corrected."""
    try:
        return read_params(then.profile.params) == now.profile.params
    except InputError:
        return True


def _as_it_ran(agent: Agent, config: RunConfig) -> Agent:
    """Format 1 gave reasoning no allowance, and the rest of a run is asked as its beginning was."""
    if config.schema_version > 1:
        return agent
    return agent.model_copy(update={"profile": agent.profile.model_copy(update={"reasoning_tokens": 0})})
