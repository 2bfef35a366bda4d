"""What a trial asks of an agent's driver, beyond what the engine does."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from fleet import __version__
from fleet.core import AgentDriver
from fleet.wire.reply import Fault

if TYPE_CHECKING:  # Most runs have no task, and need not load Harbor's format.
    from fleet.tasks.format.task import Step, Task
    from fleet.tasks.trial.action_queue import ActionQueue, ActionResult, ExecOptions
    from fleet.tasks.trial.atif import Trajectory
    from fleet.tasks.trial.variables import Variables


class AgentOutcome(NamedTuple):
    response: str | None
    """The agent's last words."""
    ending: Fault | None
    """The limit or the outage that cut it short."""
    note: str | None = None
    """A remark for the row."""


class TrialAgent(AgentDriver):
    """A driver whose agent can work on tasks. Each `queue_` method adds actions that the sandbox will carry out."""

    harbor_name: ClassVar[str]
    """The agent's name in Harbor's job layout and in trajectories."""

    def describe(self, version: str | None) -> dict[str, Any]:
        """The `agent` object of an ATIF trajectory."""
        return {"name": self.harbor_name, "version": version or __version__, "model_name": self.model}

    def check_task(self, task: Task, variables: Variables) -> None:
        """Raise `TrialError`, before a sandbox is taken, if the agent cannot try this task."""
        return

    def system_prompt(self, task: Task) -> str:
        return ""

    def queue_install(self, actions: ActionQueue, options: ExecOptions) -> int | None:
        """Returns the index of the action that prints the agent's version, if there is one."""
        return None

    def queue_files(self, actions: ActionQueue, step: Step) -> None:
        """Queue what must be in place before changes are counted as the agent's."""
        return

    @abstractmethod
    def queue_work(self, actions: ActionQueue, task: Task, step: Step, options: ExecOptions) -> int:
        """Returns the index of the action in which the agent does the step."""

    @abstractmethod
    def read_work(self, result: ActionResult, step: Step, trajectory: Trajectory) -> AgentOutcome:
        """Add what the agent did to the trajectory, and say how it ended."""


def skills_prompt(task: Task) -> str:
    folder = task.config.environment.skills_dir
    return f"Each folder in {folder} holds a skill, described by its SKILL.md. Use those that fit." if folder else ""


def process_ending(result: ActionResult, step: Step) -> Fault | None:
    """What cut short an agent that is a process."""
    if result.exit_code is None:
        return Fault(kind="timeout", message=f"the agent was still at work after {step.agent.timeout_s:g} s")
    if result.exit_code:
        return Fault(kind="exit", message=f"the agent exited {result.exit_code}: {result.stderr.strip()[-400:]}")
    return None
