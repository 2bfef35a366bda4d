"""A `fleet_command`: a program that reads a prompt on standard input, and answers on standard output."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from fleet.agents.install import SETUP_S, install, setup_argv
from fleet.core import Modality, Request
from fleet.errors import InputError
from fleet.hosts.runner_client import Batch, RunnerClient
from fleet.tasks.trial.agent import AgentOutcome, TrialAgent, process_ending, skills_prompt
from fleet.wire.endpoint import Endpoint
from fleet.wire.jobs import Job, JobWriter
from fleet.wire.reply import Fault
from fleet.wire.requests import CHAT, HttpRequest

if TYPE_CHECKING:  # Most runs have no task, and need not load Harbor's format.
    from fleet.tasks.format.task import Step, Task
    from fleet.tasks.trial.action_queue import ActionQueue, ActionResult, ExecOptions
    from fleet.tasks.trial.atif import Trajectory


class CommandDriver(TrialAgent):
    kind = "command"
    harbor_name = "command"

    @property
    def placement(self) -> Literal["host", "sandbox"]:
        return "host" if self.profile.live else "sandbox"

    @property
    def _argv(self) -> tuple[str, ...]:
        return self.profile.command or ()

    @property
    def _environment(self) -> dict[str, str]:
        openai = {"OPENAI_MODEL": self.model} if self.model else {}
        return {"FLEET_MODEL": self.model or "", "FLEET_PARAMS": json.dumps(self.profile.params), **openai}

    def refuses(self, requests: Iterable[Request]) -> str | None:
        if any(isinstance(request, HttpRequest) and not _is_text(request) for request in requests):
            return (
                "an agent with fleet_command takes text and gives text, and this suite needs more. "
                "Leave the agent out with --hosts or --vmids, or give it a fleet_model instead."
            )
        return None

    def warm_up(self, modality: Modality[Any]) -> HttpRequest | None:
        """In a task the program reaches its model through the runner's relay, which checks who answers."""
        return modality.warm_up() if modality.runs_trials and self.profile.endpoint and self.model else None

    def check_host(self, runner: RunnerClient, cancel: threading.Event) -> None:
        program = self._argv[0]
        job = {"key": "found", "kind": "command", "argv": ["/bin/sh", "-c", 'command -v "$0"', program]}
        if any(reply.exit_code for reply in list(runner.run(Batch([job]), cancel))):
            remedy = "Install it, or give its full path in fleet_command."
            raise InputError(f"{self.agent.host} has no command {program!r}. {remedy}")

    def prepare(
        self, runner: RunnerClient, in_sandbox: bool, endpoint: Endpoint | None, cancel: threading.Event
    ) -> str | None:
        return install(self.agent, runner, in_sandbox, endpoint, cancel)

    def job(self, writer: JobWriter, key: str, request: HttpRequest, endpoint: Endpoint | None) -> Job:
        stdin = _prompt_of(request.json or {})
        return {"key": key, "kind": "command", "argv": self._argv, "stdin": stdin, "env": self._environment}

    def describe(self, version: str | None) -> dict[str, Any]:
        return super().describe(version or "unknown") | {"extra": {"command": self._argv}}

    def system_prompt(self, task: Task) -> str:
        return "\n\n".join(filter(None, (self.profile.system_prompt, skills_prompt(task))))

    def queue_install(self, actions: ActionQueue, options: ExecOptions) -> int | None:
        if setup := setup_argv(self.profile):
            actions.command("check", "fleet_setup", replace(options, user=None, network=True), setup, SETUP_S)
        if not self.profile.version_command:
            return None
        return actions.command("check", "fleet_version_command", options, self.profile.version_command, SETUP_S)

    def queue_work(self, actions: ActionQueue, task: Task, step: Step, options: ExecOptions) -> int:
        return actions.command(
            "command_agent",
            "fleet_command",
            replace(options, env={**options.env, **self._environment}),
            self._argv,
            step.agent.timeout_s,
            stdin="\n\n".join(filter(None, (self.system_prompt(task), step.instruction))),
            keep=("agent/stdout.txt", "agent/stderr.txt"),
        )

    def read_work(self, result: ActionResult, step: Step, trajectory: Trajectory) -> AgentOutcome:
        response = result.stdout.strip()
        trajectory.add_turns(result.turns)
        trajectory.say("agent", response, result.ended, llm_call_count=0, extra={"exit_code": result.exit_code})
        return AgentOutcome(response, result.ending or _failure_to_start(result) or process_ending(result, step))


def _failure_to_start(result: ActionResult) -> Fault | None:
    if result.exit_code in (126, 127) and not result.turns:
        message = f"fleet_command cannot be run; install it with fleet_setup: {result.stderr.strip()[-300:]}"
        return Fault(kind="not_found", message=message)
    return None


def _is_text(request: HttpRequest) -> bool:
    if request.route != CHAT or request.json is None:
        return False
    return all(_text_of(message) is not None for message in request.json["messages"])


def _text_of(message: Mapping[str, Any]) -> str | None:
    """None if the message holds anything but text."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    texts = [part.get("text") if isinstance(part, dict) and part.get("type") == "text" else None for part in content]
    return "\n".join(map(str, texts)) if None not in texts else None


def _prompt_of(chat: Mapping[str, Any]) -> str:
    """A chat request as one text: the system prompt, any tools, then the conversation."""
    blocks = [_text_of(message) or "" for message in chat["messages"] if message["role"] == "system"]
    if tools := chat.get("tools"):
        blocks.append(
            f'To call a tool, reply with JSON: {{"name": ..., "arguments": {{...}}}}. Tools:\n{json.dumps(tools)}'
        )
    turns = [(message["role"], _text_of(message) or "") for message in chat["messages"] if message["role"] != "system"]
    blocks += [f"{role}: {text}" if len(turns) > 1 else text for role, text in turns]
    return "\n\n".join(blocks)
