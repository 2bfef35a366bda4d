"""Choosing an agent's driver. A new kind of agent is one file, and one entry here."""

from fleet.agents.command import CommandDriver
from fleet.agents.model import ModelDriver
from fleet.agents.reference import NopDriver, OracleDriver
from fleet.core import AgentDriver
from fleet.errors import InputError
from fleet.results.config import Agent, Settings

_REFERENCE_AGENTS: dict[str, type[AgentDriver]] = {"oracle": OracleDriver, "nop": NopDriver}
_BY_PROFILE_FIELD: dict[str, type[AgentDriver]] = {"command": CommandDriver}


def driver_for(agent: Agent, settings: Settings, runs_trials: bool) -> AgentDriver:
    """The profile decides, except that in tasks `--agent` can put a reference agent in its place."""
    if is_reference_run(settings, runs_trials):
        return _REFERENCE_AGENTS[settings.agent](agent, settings)
    if runs_trials and settings.agent == "command" and not agent.profile.command:
        raise InputError("--agent command needs each agent's fleet_command. Set it in the inventory.")
    kind = next((kind for field, kind in _BY_PROFILE_FIELD.items() if getattr(agent.profile, field)), ModelDriver)
    return kind(agent, settings)


def is_reference_run(settings: Settings, runs_trials: bool) -> bool:
    return runs_trials and settings.agent in _REFERENCE_AGENTS
