"""Choosing an agent's driver. A new kind of agent is one file, and one entry here. Each is imported on first use."""

from pkgutil import resolve_name

from fleet.core import AgentDriver
from fleet.errors import InputError
from fleet.results.config import Agent, Settings

_REFERENCE_AGENTS = {"oracle": "fleet.agents.reference:OracleDriver", "nop": "fleet.agents.reference:NopDriver"}
_BY_PROFILE_FIELD = {"command": "fleet.agents.command:CommandDriver"}
_BARE_MODEL = "fleet.agents.model:ModelDriver"


def driver_for(agent: Agent, settings: Settings, runs_trials: bool) -> AgentDriver:
    """The profile decides, except that in tasks `--agent` can put a reference agent in its place."""
    if runs_trials and settings.agent == "command" and not agent.profile.command:
        raise InputError("--agent command needs each agent's fleet_command. Set it in the inventory.")
    if is_reference_run(settings, runs_trials):
        name = _REFERENCE_AGENTS[settings.agent]
    else:
        name = next((name for field, name in _BY_PROFILE_FIELD.items() if getattr(agent.profile, field)), _BARE_MODEL)
    driver: type[AgentDriver] = resolve_name(name)
    return driver(agent, settings)


def is_reference_run(settings: Settings, runs_trials: bool) -> bool:
    return runs_trials and settings.agent in _REFERENCE_AGENTS
