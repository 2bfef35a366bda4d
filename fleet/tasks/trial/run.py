"""One trial: environment, agent and verifier, step by step, with its evidence in Harbor's layout."""

import json
import shutil
import time
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from agent_runner.http.sse import parse_json
from fleet.core import TrialContext, TrialRequest
from fleet.errors import HostLost, InputError
from fleet.files import write_atomic
from fleet.tasks.facts import AgentFacts, StepFacts, TimeSpan, TrialError, TrialFacts, Usage, VerifierFacts
from fleet.tasks.format.task import EnvironmentSpec, Step, Task, TaskCase
from fleet.tasks.trial import artifacts
from fleet.tasks.trial.action_queue import ActionQueue, ActionResult, bash
from fleet.tasks.trial.agent import TrialAgent
from fleet.tasks.trial.atif import Trajectory, timestamp, usage_of
from fleet.tasks.trial.environment import exec_options, started
from fleet.tasks.trial.layout import TRAJECTORY, trial_folder, write_trial
from fleet.tasks.trial.variables import Variables
from fleet.tasks.verdict import AGENT_LIMITS, grade_trial, meets_min_reward, read_rewards
from fleet.wire.reply import Fault, Reply
from fleet.wire.telemetry import served_model

_STEP_SETUP_S = 360
_STREAMS = ("test-stdout.txt", "test-stderr.txt")
_MAX_REWARD_BYTES = 64 << 10
_MAX_DETAIL_BYTES = 256 << 10


@dataclass(frozen=True)
class Trial(TrialRequest):
    case: TaskCase
    scratch: Path

    def perform(self, context: TrialContext) -> Reply:
        if not isinstance(context.driver, TrialAgent):
            raise InputError(f"An agent of the kind {context.driver.kind} cannot work on tasks.")
        facts = _TrialRun(self, context.driver, context).run()
        spans = [agent.span for agent in facts.agents]
        return Reply(
            started=(spans[0] if spans else facts.span).started,
            wall_s=sum(span.ended - span.started for span in spans) if spans else None,
            retries=sum(agent.retries for agent in facts.agents),
            body=facts.model_dump(mode="json"),
        )


class _TrialRun:
    def __init__(self, trial: Trial, agent: TrialAgent, context: TrialContext) -> None:
        self._case, self._agent, self._context, self._scratch = trial.case, agent, context, trial.scratch
        self._relative = trial_folder(context.run_id, agent.agent.name, trial.case.id, context.attempt)
        self._folder = context.folder / self._relative
        self._variables = Variables(context.secrets)
        self._started = time.time()
        self._steps: list[StepFacts] = []
        self._log: list[str] = []
        self._base: str | None = None
        self._version: str | None = None
        self._environment_span: TimeSpan | None = None

    def run(self) -> TrialFacts:
        shutil.rmtree(self._folder, ignore_errors=True)
        task = self._case.task
        try:
            if task is None:
                raise TrialError("unsupported", self._case.unsupported or "")
            self._run_steps(task)
        except TrialError as error:
            return self._close(error.fault)
        except InputError as error:  # No sandbox can take this task's spec; other tasks may still run.
            return self._close(Fault(kind="unsupported", message=str(error)))
        except HostLost as error:
            self._close(Fault(kind="sandbox", message=str(error)))
            raise
        return self._close(None)

    def _run_steps(self, task: Task) -> None:
        self._agent.check_task(task, self._variables)
        for step in task.steps:  # A variable that is not set is reported before anything runs.
            exec_options(step.separate or task.environment, self._variables, step.verifier)
        options = exec_options(task.environment, self._variables)
        phases = [phase for step in task.steps for phase in (step.agent, step.verifier)]
        with self._start(task.environment, options.network or any(phase.network for phase in phases)) as (
            actions,
            self._base,
        ):
            version = self._agent.queue_install(actions, options)
            for step in task.steps:
                if not self._run_step(actions, task, step, version if step is task.steps[0] else None):
                    break
        # There may be only one sandbox, so separate verifiers wait until the agent has had all its steps.
        for index, (step, facts) in enumerate(zip(task.steps, list(self._steps), strict=False)):
            if step.separate and _is_gradable(facts):
                online = step.verifier.network or step.separate.settings.network == "public"
                with self._start(step.separate, online) as (actions, _):
                    artifacts.queue_handover(actions, task, step, self._folder / step.folder)
                    self._steps[index] = facts.model_copy(
                        update={"verifier": self._verify(actions, step.separate, step)}
                    )
                if not _allows_next_step(step, self._steps[index]):
                    break

    def _start(self, environment: EnvironmentSpec, online: bool) -> AbstractContextManager[tuple[ActionQueue, str]]:
        return started(environment, online, self._context, self._variables, self._scratch)

    def _run_step(self, actions: ActionQueue, task: Task, step: Step, version: int | None) -> bool:
        """Whether the next step is to run."""
        options = exec_options(task.environment, self._variables)
        if self._steps:
            actions.add("remove", paths=["/tests", "/solution", "/logs/agent", "/logs/verifier"])
            actions.add("open_logs")
        if step.workdir_files:
            actions.copy(step.workdir_files, options.cwd)
        if "setup.sh" in step.workdir_files:
            actions.command(
                "check", f"setup.sh of step {step.name}", options, ["bash", "setup.sh"], _STEP_SETUP_S, kind="step"
            )
        actions.wait_healthy(step.healthcheck, f"the health check of step {step.name}", options, kind="step")
        try:
            facts = StepFacts(name=step.name, agent=self._run_agent(actions, task, step, version))
        except TrialError as error:
            if error.fault.kind != "step":
                raise
            facts = StepFacts(name=step.name, not_started=error.fault.message)
        self._steps.append(facts)
        if not _is_gradable(facts) or step.separate:
            return _is_gradable(facts)
        self._steps[-1] = facts.model_copy(update={"verifier": self._verify(actions, task.environment, step)})
        return _allows_next_step(step, self._steps[-1])

    def _run_agent(self, actions: ActionQueue, task: Task, step: Step, version: int | None) -> AgentFacts:
        folder, allowed = self._folder / step.folder, task.config.metadata.allowed_mutations
        self._agent.queue_files(actions, step)
        if allowed is not None:
            actions.add("survey")
        work = self._agent.queue_work(actions, task, step, exec_options(task.environment, self._variables, step.agent))
        changes = None if allowed is None else actions.add("mutations", allowed=task.absolute(allowed))
        options = exec_options(task.environment, self._variables)
        hooks = {
            actions.command(
                "run",
                "a collect hook",
                replace(options, user=hook.user or options.user),
                bash(hook.command),
                hook.timeout_sec,
            ): hook
            for hook in step.hooks
        }
        wanted = artifacts.queue_collection(actions, task, step)
        actions.collect("/logs/agent", "agent")
        results = actions.perform(folder, self._agent.uses_profile)

        self._log += [
            f"the collect hook {hooks[at].command!r} failed: {results[at].stderr}"
            for at in hooks
            if results[at].exit_code != 0
        ]
        self._log += artifacts.write_manifest(folder, wanted, results)
        if version is not None:
            self._version = (results[version].stdout or results[version].stderr).strip()[:200]
        self._environment_span = self._environment_span or TimeSpan(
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
        response, ending, note = self._agent.read_work(result, step, trajectory)
        answered = [turn for turn in result.turns if turn.wall_s is not None and not turn.fault]
        usage, span = Usage.total(list(map(usage_of, answered))), TimeSpan(started=result.started, ended=result.ended)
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
            note=note,
        )

    def _verify(self, actions: ActionQueue, environment: EnvironmentSpec, step: Step) -> VerifierFacts:
        folder = self._folder / step.folder
        actions.add("open_logs")
        actions.add("seal_rewards")
        if not step.separate:  # RewardKit's criteria can read it.
            actions.copy({"trajectory.json": folder / TRAJECTORY}, "/logs/agent")
        if step.tests is None:
            as_root = replace(exec_options(environment, self._variables), user=None)
            actions.command("check", "finding the image's tests", as_root, ["chmod", "+x", "/tests/test.sh"], 60)
        else:
            actions.add("remove", paths=["/tests"])
            actions.copy(step.tests, "/tests", mode=0o755)
        options, keep = (
            exec_options(environment, self._variables, step.verifier),
            [f"verifier/{name}" for name in _STREAMS],
        )
        work = actions.command(
            "run", "the verifier", options, bash("/tests/test.sh"), step.verifier.timeout_s, keep=keep
        )
        actions.collect("/logs/verifier", "verifier", _STREAMS)
        results = actions.perform(folder)
        if results[-1].entry and results[-1].entry.problem:
            self._log.append(f"/logs/verifier was not collected whole: {results[-1].entry.problem}")
        result, details = results[work], None
        with suppress(ValueError, RecursionError):
            details = parse_json((_head(folder / "verifier/reward-details.json", _MAX_DETAIL_BYTES) or "").encode())
        return VerifierFacts(
            span=TimeSpan(started=result.started, ended=result.ended),
            timed_out=result.exit_code is None,
            reward_json=_head(folder / "verifier/reward.json", _MAX_REWARD_BYTES),
            reward_txt=_head(folder / "verifier/reward.txt", _MAX_REWARD_BYTES),
            details=details,
            output=(result.stderr.strip() or result.stdout.strip())[-400:],
        )

    def _close(self, problem: Fault | None) -> TrialFacts:
        task = self._case.task
        facts = TrialFacts(
            trial=self._relative,
            checksum=self._case.checksum,
            span=TimeSpan(started=self._started, ended=time.time()),
            environment=self._environment_span,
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


def _allows_next_step(step: Step, facts: StepFacts) -> bool:
    try:
        return facts.verifier is not None and meets_min_reward(step, read_rewards(facts.verifier))
    except TrialError:
        return False


def _head(path: Path, limit: int) -> str | None:
    if not path.is_file():
        return None
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(limit)
