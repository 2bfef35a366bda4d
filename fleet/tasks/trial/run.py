"""One trial: environment, agent and verifier, step by step, with its evidence in Harbor's layout."""

import json
import shutil
import time
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from agent_runner.http.sse import parse_json
from fleet.errors import HostLost, InputError
from fleet.files import write_atomic
from fleet.results.config import Settings
from fleet.sandbox.work import SandboxWork, WorkContext
from fleet.tasks.facts import AgentFacts, Span, StepFacts, TrialError, TrialFacts, Usage, VerifierFacts
from fleet.tasks.format.task import EnvironmentSpec, Step, Task, TaskCase
from fleet.tasks.trial import artifacts
from fleet.tasks.trial.action_queue import ActionQueue, ActionResult, bash
from fleet.tasks.trial.agents import SETUP_S, Agent
from fleet.tasks.trial.atif import Trajectory, timestamp, usage_of
from fleet.tasks.trial.environment import shell_in, started
from fleet.tasks.trial.layout import TRAJECTORY, trial_folder, write_trial
from fleet.tasks.trial.variables import Variables
from fleet.tasks.verdict import AGENT_LIMITS, grade_trial, may_go_on, read_rewards
from fleet.wire.reply import Fault, Reply
from fleet.wire.telemetry import served_model

_STREAMS = ("test-stdout.txt", "test-stderr.txt")
_MOST_REWARD_BYTES = 64 << 10
_MOST_DETAIL_BYTES = 256 << 10


@dataclass(frozen=True)
class Trial(SandboxWork):
    case: TaskCase
    agent: Agent
    settings: Settings
    scratch: Path

    def perform(self, context: WorkContext) -> Reply:
        facts = _Attempt(self, context).run()
        wall_s = sum(agent.span.ended - agent.span.started for agent in facts.agents) if facts.agents else None
        retries = sum(agent.retries for agent in facts.agents)
        return Reply(started=facts.span.started, wall_s=wall_s, retries=retries, body=facts.model_dump(mode="json"))


class _Attempt:
    def __init__(self, trial: Trial, context: WorkContext) -> None:
        self._case, self._agent, self._settings, self._context = trial.case, trial.agent, trial.settings, context
        self._scratch = trial.scratch
        self._relative = trial_folder(context.run_id, context.agent.name, trial.case.id, context.attempt)
        self._folder = context.folder / self._relative
        self._variables = Variables(context.secrets)
        self._started = time.time()
        self._steps: list[StepFacts] = []
        self._log: list[str] = []
        self._base: str | None = None
        self._version: str | None = None
        self._environment: Span | None = None

    def run(self) -> TrialFacts:
        shutil.rmtree(self._folder, ignore_errors=True)
        task = self._case.task
        try:
            if task is None:
                raise TrialError("unsupported", self._case.unsupported or "")
            self._run_steps(task)
        except TrialError as error:
            return self._close(error.fault)
        except InputError as error:  # No sandbox can take this task's shape; other tasks may still run.
            return self._close(Fault(kind="unsupported", message=str(error)))
        except HostLost as error:
            self._close(Fault(kind="sandbox", message=str(error)))
            raise
        return self._close(None)

    def _run_steps(self, task: Task) -> None:
        self._agent.check(task, self._variables)
        for step in task.steps:  # A variable that is not set is reported before anything runs.
            shell_in(step.separate or task.place, self._variables, step.verifier)
        shell = shell_in(task.place, self._variables)
        roles = [role for step in task.steps for role in (step.agent, step.verifier)]
        with self._start(task.place, shell.network or any(role.network for role in roles)) as (station, self._base):
            version = self._agent.install(station, shell)
            for step in task.steps:
                if not self._run_step(station, task, step, version if step is task.steps[0] else None):
                    break
        # There may be only one sandbox, so separate verifiers wait until the agent has had all its steps.
        for index, (step, facts) in enumerate(zip(task.steps, list(self._steps), strict=False)):
            if step.separate and _is_gradable(facts):
                online = step.verifier.network or step.separate.settings.network == "public"
                with self._start(step.separate, online) as (station, _):
                    artifacts.queue_handover(station, task, step, self._folder / step.folder)
                    self._steps[index] = facts.model_copy(
                        update={"verifier": self._verify(station, step.separate, step)}
                    )
                if not _earns_next_step(step, self._steps[index]):
                    break

    def _start(self, place: EnvironmentSpec, online: bool) -> AbstractContextManager[tuple[ActionQueue, str]]:
        return started(place, online, self._context, self._settings, self._variables, self._scratch)

    def _run_step(self, station: ActionQueue, task: Task, step: Step, version: int | None) -> bool:
        """Whether the next step is to run."""
        shell = shell_in(task.place, self._variables)
        if self._steps:
            station.add("remove", paths=["/tests", "/solution", "/logs/agent", "/logs/verifier"])
            station.add("open_logs")
        if step.workdir_files:
            station.copy(step.workdir_files, shell.cwd)
        if "setup.sh" in step.workdir_files:
            station.command("check", f"setup.sh of step {step.name}", shell, ["bash", "setup.sh"], SETUP_S, kind="step")
        station.wait_healthy(step.healthcheck, f"the health check of step {step.name}", shell, kind="step")
        try:
            facts = StepFacts(name=step.name, agent=self._run_agent(station, task, step, version))
        except TrialError as error:
            if error.fault.kind != "step":
                raise
            facts = StepFacts(name=step.name, not_started=error.fault.message)
        self._steps.append(facts)
        if not _is_gradable(facts) or step.separate:
            return _is_gradable(facts)
        self._steps[-1] = facts.model_copy(update={"verifier": self._verify(station, task.place, step)})
        return _earns_next_step(step, self._steps[-1])

    def _run_agent(self, station: ActionQueue, task: Task, step: Step, version: int | None) -> AgentFacts:
        folder, allowed = self._folder / step.folder, task.config.metadata.allowed_mutations
        self._agent.stage(station, step)
        if allowed is not None:
            station.add("survey")
        work = self._agent.start(station, task, step, shell_in(task.place, self._variables, step.agent))
        changes = None if allowed is None else station.add("mutations", allowed=task.absolute(allowed))
        shell = shell_in(task.place, self._variables)
        hooks = {
            station.command(
                "run",
                "a collect hook",
                replace(shell, user=hook.user or shell.user),
                bash(hook.command),
                hook.timeout_sec,
            ): hook
            for hook in step.hooks
        }
        wanted = artifacts.queue_collection(station, task, step)
        station.collect("/logs/agent", "agent")
        results = station.perform(folder, self._agent.uses_model)

        self._log += [
            f"the collect hook {hooks[at].command!r} failed: {results[at].stderr}"
            for at in hooks
            if results[at].exit_code != 0
        ]
        self._log += artifacts.write_manifest(folder, wanted, results)
        if version is not None:
            self._version = (results[version].stdout or results[version].stderr).strip()[:200]
        self._environment = self._environment or Span(
            started=self._started, ended=max(results[work].started, self._started)
        )
        facts = self._record_agent(task, step, results[work])
        return facts.model_copy(update={"forbidden_changes": () if changes is None else results[changes].paths})

    def _record_agent(self, task: Task, step: Step, result: ActionResult) -> AgentFacts:
        ids = {"run_id": self._context.run_id, "trial_id": self._folder.name, "task": self._case.id, "step": step.name}
        trajectory = Trajectory(ids, self._agent.describe(self._version))
        if system := self._agent.system_prompt(task):
            trajectory.say("system", system, result.started)
        trajectory.say("user", step.instruction, result.started)
        response, ending = self._agent.read(result, step, trajectory)
        answered = [turn for turn in result.turns if turn.wall_s is not None and not turn.fault]
        usage, span = Usage.total(list(map(usage_of, answered))), Span(started=result.started, ended=result.ended)
        path = self._folder / step.folder / TRAJECTORY
        if path.exists():
            path.rename(path.with_name(f"own-{time.time_ns()}-{path.name}"))
        write_atomic(path, json.dumps(trajectory.document(usage, span, ending.message if ending else None), indent=2))
        served = served_model(answered[-1]) if answered else None
        retries = sum(turn.retries for turn in result.turns)
        return AgentFacts(
            span=span,
            ending=ending,
            response=response,
            usage=usage,
            retries=retries,
            commands=sum(len(turn.results) for turn in result.turns),
            served_model=served,
        )

    def _verify(self, station: ActionQueue, place: EnvironmentSpec, step: Step) -> VerifierFacts:
        folder = self._folder / step.folder
        station.add("open_logs")
        station.add("seal_rewards")
        if not step.separate:  # RewardKit's criteria can read it.
            station.copy({"trajectory.json": folder / TRAJECTORY}, "/logs/agent")
        if step.tests is None:
            as_root = replace(shell_in(place, self._variables), user=None)
            station.command("check", "finding the image's tests", as_root, ["chmod", "+x", "/tests/test.sh"], 60)
        else:
            station.add("remove", paths=["/tests"])
            station.copy(step.tests, "/tests", mode=0o755)
        shell, keep = shell_in(place, self._variables, step.verifier), [f"verifier/{name}" for name in _STREAMS]
        work = station.command("run", "the verifier", shell, bash("/tests/test.sh"), step.verifier.timeout_s, keep=keep)
        station.collect("/logs/verifier", "verifier", _STREAMS)
        results = station.perform(folder)
        if results[-1].entry and results[-1].entry.problem:
            self._log.append(f"/logs/verifier was not collected whole: {results[-1].entry.problem}")
        result, details = results[work], None
        with suppress(ValueError, RecursionError):
            details = parse_json((_head(folder / "verifier/reward-details.json", _MOST_DETAIL_BYTES) or "").encode())
        return VerifierFacts(
            span=Span(started=result.started, ended=result.ended),
            timed_out=result.exit_code is None,
            reward_json=_head(folder / "verifier/reward.json", _MOST_REWARD_BYTES),
            reward_txt=_head(folder / "verifier/reward.txt", _MOST_REWARD_BYTES),
            details=details,
            output=(result.stderr.strip() or result.stdout.strip())[-400:],
        )

    def _close(self, problem: Fault | None) -> TrialFacts:
        task = self._case.task
        facts = TrialFacts(
            trial=self._relative,
            checksum=self._case.checksum,
            span=Span(started=self._started, ended=time.time()),
            environment=self._environment,
            base_image=self._base,
            agent_version=self._version,
            model=next((step.agent.served_model for step in self._steps if step.agent), None),
            steps=tuple(self._steps),
            missing_evidence=artifacts.missing_evidence(task, self._folder) if task else (),
            problem=problem,
        )
        log = [
            f"{timestamp(self._started)} {self._case.id} on {self._base or 'no sandbox'}",
            *self._case.notes,
            *self._log,
        ]
        write_trial(self._context, self._case, self._agent, facts, grade_trial(task, facts), log)
        return facts


def _is_gradable(facts: StepFacts) -> bool:
    return facts.agent is not None and (facts.agent.ending is None or facts.agent.ending.kind in AGENT_LIMITS)


def _earns_next_step(step: Step, facts: StepFacts) -> bool:
    try:
        return facts.verifier is not None and may_go_on(step, read_rewards(facts.verifier))
    except TrialError:
        return False


def _head(path: Path, limit: int) -> str | None:
    if not path.is_file():
        return None
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(limit)
