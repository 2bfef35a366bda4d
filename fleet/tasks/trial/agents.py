"""The four kinds of agent: how each is started in a sandbox, and how its result is read."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

from agent_runner.http.outcome import RETRIED
from fleet import __version__
from fleet.errors import InputError
from fleet.results.config import Profile, Settings
from fleet.tasks.facts import TrialError
from fleet.tasks.format.task import Step, Task
from fleet.tasks.trial.action_queue import ActionQueue, ActionResult, ExecOptions, ToolResult, bash
from fleet.tasks.trial.atif import Trajectory, answer_of
from fleet.tasks.trial.variables import Variables
from fleet.wire.reply import Fault
from fleet.wire.requests import CHAT

SETUP_S = 360
BASH_TOOL = {
    "type": "function",
    "function": {
        "name": "bash",
        "description": "Run a command in a new bash shell, and get its output and exit code.",
        "parameters": {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
    },
}
_RULES = (
    "You work on a Linux machine through the bash tool. Nobody can answer questions. "
    "Look before you change anything, and check your work. When the task is done, reply without calling the tool."
)


class Agent(ABC):
    name: ClassVar[str]
    uses_model: ClassVar[bool] = False

    def __init__(self, profile: Profile, settings: Settings) -> None:
        self.profile, self.settings = profile, settings

    def describe(self, version: str | None) -> dict[str, Any]:
        return {"name": self.name, "version": version or __version__, "model_name": self.model}

    @property
    def model(self) -> str | None:
        return self.profile.model if self.uses_model else None

    def check(self, task: Task, variables: Variables) -> None:
        """Raises `TrialError`, before a sandbox is taken, if it cannot try this task."""
        return

    def install(self, station: ActionQueue, shell: ExecOptions) -> int | None:
        """Queue its installation. Gives the place of the result that holds its version."""
        return None

    def stage(self, station: ActionQueue, step: Step) -> None:
        """Queue what must be there before changes are counted as the agent's."""
        return

    def system_prompt(self, task: Task) -> str:
        return ""

    @abstractmethod
    def start(self, station: ActionQueue, task: Task, step: Step, shell: ExecOptions) -> int:
        """Queue its work, and give the place of the result."""

    @abstractmethod
    def read(self, result: ActionResult, step: Step, trajectory: Trajectory) -> tuple[str | None, Fault | None]:
        """Add what it did to the trajectory, and give its last words and what cut it short."""


class Nop(Agent):
    name = "nop"

    def start(self, station: ActionQueue, task: Task, step: Step, shell: ExecOptions) -> int:
        return station.add("remove", paths=[])

    def read(self, result: ActionResult, step: Step, trajectory: Trajectory) -> tuple[str | None, Fault | None]:
        trajectory.say("agent", "", result.started, llm_call_count=0)
        return None, None


class Oracle(Agent):
    name = "oracle"
    _SCRIPT = "/solution/solve.sh"

    def check(self, task: Task, variables: Variables) -> None:
        variables.resolve(task.config.solution.env)
        for step in task.steps:
            if "solve.sh" not in step.solution:
                raise TrialError("no_solution", f"the oracle needs {step.folder}solution/solve.sh, and there is none")

    def stage(self, station: ActionQueue, step: Step) -> None:
        station.copy(step.solution, "/solution", mode=0o755)

    def start(self, station: ActionQueue, task: Task, step: Step, shell: ExecOptions) -> int:
        env = shell.env | {"DEBIAN_FRONTEND": "noninteractive"} | station.variables.resolve(task.config.solution.env)
        keep = ("agent/oracle.txt", "agent/oracle-stderr.txt")
        return station.command(
            "run", "the oracle", replace(shell, env=env), bash(self._SCRIPT), step.agent.timeout_s, keep=keep
        )

    def read(self, result: ActionResult, step: Step, trajectory: Trajectory) -> tuple[str | None, Fault | None]:
        output = ToolResult(content=result.stdout + result.stderr, exit_code=result.exit_code)
        trajectory.ran_script(self._SCRIPT, output, result.started)
        return result.stdout.strip(), _command_ending(result, step)


class ShellAgent(Agent):
    name = "shell"
    uses_model = True

    def describe(self, version: str | None) -> dict[str, Any]:
        return super().describe(version) | {"tool_definitions": [BASH_TOOL]}

    def system_prompt(self, task: Task) -> str:
        return "\n\n".join(filter(None, (self.profile.system_prompt, _RULES, _skills(task))))

    def start(self, station: ActionQueue, task: Task, step: Step, shell: ExecOptions) -> int:
        endpoint = station.context.endpoint
        if endpoint is None:
            raise InputError("The shell agent needs a model. Give --endpoint, or set fleet_endpoint.")
        messages = [
            {"role": "system", "content": self.system_prompt(task)},
            {"role": "user", "content": step.instruction},
        ]
        fields = {"temperature": 0, **self.profile.params, "messages": messages, "tools": [BASH_TOOL]}
        return station.add(
            "shell_agent",
            "the shell agent",
            request={"route": CHAT, "json": endpoint.body(CHAT, fields, self.model, self.settings.stream)},
            timeout=step.agent.timeout_s,
            max_steps=self.settings.max_steps,
            max_tokens=self.settings.max_task_tokens,
            **vars(shell),
        )

    def read(self, result: ActionResult, step: Step, trajectory: Trajectory) -> tuple[str | None, Fault | None]:
        trajectory.add_turns(result.turns)
        return answer_of(result.turns[-1]).text if result.turns else None, result.ending


class CommandAgent(Agent):
    name = "command"
    uses_model = True

    def describe(self, version: str | None) -> dict[str, Any]:
        return super().describe(version or "unknown") | {"extra": {"command": self.profile.command}}

    def system_prompt(self, task: Task) -> str:
        return "\n\n".join(filter(None, (self.profile.system_prompt, _skills(task))))

    def install(self, station: ActionQueue, shell: ExecOptions) -> int | None:
        if self.profile.setup:
            as_installer = replace(shell, user=None, network=True)
            station.command("check", "fleet_setup", as_installer, ["bash", "-ec", self.profile.setup], SETUP_S)
        if not self.profile.version_command:
            return None
        return station.command("check", "fleet_version_command", shell, self.profile.version_command, 60)

    def start(self, station: ActionQueue, task: Task, step: Step, shell: ExecOptions) -> int:
        endpoint = station.context.endpoint
        fields = endpoint.body("", {}, None, stream=False) if endpoint else {}
        fields.pop("model", None)
        names = dict.fromkeys(("FLEET_MODEL", "OPENAI_MODEL"), self.model) if self.model else {}
        return station.command(
            "command_agent",
            "fleet_command",
            replace(shell, env={**shell.env, **names}),
            self.profile.command or (),
            step.agent.timeout_s,
            stdin="\n\n".join(filter(None, (self.system_prompt(task), step.instruction))),
            keep=("agent/stdout.txt", "agent/stderr.txt"),
            fields=fields,
        )

    def read(self, result: ActionResult, step: Step, trajectory: Trajectory) -> tuple[str | None, Fault | None]:
        trajectory.add_turns(result.turns)
        trajectory.say(
            "agent", result.stdout.strip(), result.ended, llm_call_count=0, extra={"exit_code": result.exit_code}
        )
        ending = _command_ending(result, step)
        last = result.turns[-1].fault if result.turns else None
        if last and last.kind in (*RETRIED, "auth"):
            ending = last
        elif result.exit_code is None and result.turns and not any(turn.status for turn in result.turns):
            ending = Fault(kind="silence", message="the endpoint answered none of the agent's requests")
        elif result.exit_code in (126, 127) and not result.turns:
            message = f"fleet_command cannot be run; install it with fleet_setup: {result.stderr.strip()[-300:]}"
            ending = Fault(kind="not_found", message=message)
        return result.stdout.strip(), ending


def agent_for(profile: Profile, settings: Settings) -> Agent:
    """An agent that has a `fleet_command` is that command, unless the oracle or nop is asked for."""
    if settings.agent == "command" and not profile.command:
        raise InputError("--agent command needs each agent's fleet_command. Set it in the inventory.")
    kinds = {
        "oracle": Oracle,
        "nop": Nop,
        "command": CommandAgent,
        "shell": CommandAgent if profile.command else ShellAgent,
    }
    return kinds[settings.agent](profile, settings)


def _skills(task: Task) -> str:
    folder = task.config.environment.skills_dir
    return f"Each folder in {folder} holds a skill, described by its SKILL.md. Use those that fit." if folder else ""


def _command_ending(result: ActionResult, step: Step) -> Fault | None:
    if result.exit_code is None:
        return Fault(kind="timeout", message=f"the agent was still at work after {step.agent.timeout_s:g} s")
    if result.exit_code:
        return Fault(kind="exit", message=f"the agent exited {result.exit_code}: {result.stderr.strip()[-400:]}")
    return None
