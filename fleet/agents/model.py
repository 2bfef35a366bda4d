"""A bare model. A case is one call to it. In a task it drives the shell agent, a loop with one `bash` tool."""

from __future__ import annotations

import threading
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fleet.agents.install import install
from fleet.core import Modality
from fleet.errors import InputError
from fleet.hosts.runner_client import RunnerClient
from fleet.tasks.trial.agent import AgentOutcome, TrialAgent, skills_prompt
from fleet.wire.endpoint import Endpoint
from fleet.wire.requests import CHAT, HttpRequest

if TYPE_CHECKING:  # Most runs have no task, and need not load Harbor's format.
    from fleet.tasks.format.task import Step, Task
    from fleet.tasks.trial.action_queue import ActionQueue, ActionResult, ExecOptions
    from fleet.tasks.trial.atif import Trajectory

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
_NO_CALLS = "The model never called its tool. If it never does, check that its server supports tool calls."


class ModelDriver(TrialAgent):
    kind = "model"
    harbor_name = "shell"

    def warm_up(self, modality: Modality[Any]) -> HttpRequest:
        request = modality.warm_up()
        return (
            replace(request, json={**(request.json or {}), "tools": [BASH_TOOL]}) if modality.runs_trials else request
        )

    def prepare(
        self, runner: RunnerClient, in_sandbox: bool, endpoint: Endpoint | None, cancel: threading.Event
    ) -> str | None:
        return install(self.agent, runner, in_sandbox, endpoint, cancel)

    def describe(self, version: str | None) -> dict[str, Any]:
        return super().describe(version) | {"tool_definitions": [BASH_TOOL]}

    def system_prompt(self, task: Task) -> str:
        return "\n\n".join(filter(None, (self.profile.system_prompt, _RULES, skills_prompt(task))))

    def queue_work(self, actions: ActionQueue, task: Task, step: Step, options: ExecOptions) -> int:
        endpoint = actions.context.endpoint
        if endpoint is None:
            raise InputError("The shell agent needs a model. Give --endpoint, or set fleet_endpoint.")
        messages = [
            {"role": "system", "content": self.system_prompt(task)},
            {"role": "user", "content": step.instruction},
        ]
        fields = {"temperature": 0, **self.profile.params, "messages": messages, "tools": [BASH_TOOL]}
        return actions.add(
            "shell_agent",
            "the shell agent",
            request={"route": CHAT, "json": endpoint.body(CHAT, fields, self.model, self.settings.stream)},
            timeout=step.agent.timeout_s,
            max_steps=self.settings.max_steps,
            max_tokens=self.settings.max_task_tokens,
            **vars(options),
        )

    def read_work(self, result: ActionResult, step: Step, trajectory: Trajectory) -> AgentOutcome:
        trajectory.add_turns(result.turns)
        called = any(turn.results for turn in result.turns)
        response = result.turns[-1].answer.text if result.turns else None
        return AgentOutcome(response, result.ending, None if called else _NO_CALLS)
