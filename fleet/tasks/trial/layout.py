"""Writing Harbor's job layout: a folder for each agent, and in it one for each trial."""

import hashlib
import json
import re
import uuid
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from agent_runner.secrets import Secrets, redact
from fleet.core import TrialContext
from fleet.files import write_atomic
from fleet.tasks.facts import StepFacts, TimeSpan, TrialFacts, Usage
from fleet.tasks.format.task import TaskCase
from fleet.tasks.trial.agent import TrialAgent
from fleet.tasks.trial.atif import Document, timestamp
from fleet.tasks.verdict import Rewards, TrialGrade
from fleet.wire.reply import Fault

TRAJECTORY = "agent/trajectory.json"
EXCEPTIONS = {
    "timeout": "AgentTimeoutError",
    "exit": "NonZeroAgentExitCodeError",
    "context_overflow": "ContextWindowExceededError",
    "truncated": "OutputTokenExceededError",
    "budget": "AgentBudgetExceededError",
    "loop": "AgentLoopError",
    "deadline": "AgentTimeoutError",
    "verifier_timeout": "VerifierTimeoutError",
    "no_reward": "RewardFileNotFoundError",
    "bad_reward": "VerifierOutputParseError",
    "evidence": "MissingEvidenceError",
    "unsupported": "UnsupportedTaskError",
    "no_solution": "SolutionNotFoundError",
    "not_found": "AgentSetupError",
    "environment": "SandboxBuildFailedError",
    "sandbox": "SSHAccessError",
    "auth": "AgentAuthenticationError",
    "rate_limit": "ApiRateLimitError",
    "connection": "ApiConnectionError",
}
"""Harbor's name for each kind of fault, where it has one. Any other fault is the endpoint's."""
# Harbor's list of environment types is closed, so this says who ran the trial.
_ENVIRONMENT = {"import_path": "fleet.sandbox.sandbox:Sandbox"}


def job_folder(agent: str) -> str:
    plain = _plain(agent)[:80]
    return f"jobs/{plain}" if plain == agent else f"jobs/{plain}-{_tag(agent)}"


def trial_folder(run_id: str, agent: str, task: str, attempt: int) -> str:
    """The same at each try, so that a resumed trial replaces the one that failed."""
    return f"{job_folder(agent)}/{_plain(task.rpartition('/')[2])[:32]}__{_tag(run_id, agent, task, attempt)}"


def write_trial(
    context: TrialContext, case: TaskCase, agent: TrialAgent, facts: TrialFacts, verdict: TrialGrade, log: Sequence[str]
) -> None:
    folder = context.folder / facts.trial
    task = {"path": str(case.folder)}
    config = {"task": task, "trial_name": folder.name, "agent": _agent_config(agent), "environment": _ENVIRONMENT}
    about = agent.describe(facts.agent_version)
    fault = verdict.error or verdict.limit
    result = {
        "id": _uuid(context.run_id, facts.trial),
        "task_name": case.id,
        "trial_name": folder.name,
        "trial_uri": folder.absolute().as_uri(),
        "task_id": task,
        "task_checksum": case.checksum,
        "config": config,
        "agent_info": {
            "name": about["name"],
            "version": about["version"],
            "model_info": agent.model and {"name": agent.model},
        },
        "environment_setup": _timing(facts.environment),
        **(_timing(facts.span) or {}),
        "fleet": {
            "run_id": context.run_id,
            "attempt": context.attempt,
            "passed": verdict.passed,
            "priority": case.priority,
            "base_image": facts.base_image,
        },
    }
    rewards = [*verdict.step_rewards, *[None] * len(facts.steps)]
    steps = [_step(step, own) for step, own in zip(facts.steps, rewards, strict=False)]
    if steps and facts.steps[0].name:
        result["step_results"] = [{"step_name": step.name, **own} for step, own in zip(facts.steps, steps, strict=True)]
    elif steps:
        result |= steps[0]
    result["verifier_result"] = None if verdict.error else {"rewards": verdict.rewards}
    result["exception_info"] = _exception(fault, facts.span.ended)

    texts = {"trial.log": "".join(f"{line}\n" for line in log), "config.json": _json(config)}
    if fault:
        texts["exception.txt"] = f"{fault.kind}: {fault.message}\n"
    secrets = Secrets(context.secrets)
    for name, text in (texts | {"result.json": _json(result)}).items():
        write_atomic(
            folder / name, secrets.in_answer(text) if name.endswith(".json") else redact(text, context.secrets)
        )


def write_job(run: Path, agent: TrialAgent, suite: str, planned: int) -> None:
    """Sum up the trials that are in the agent's folder."""
    name = agent.agent.name
    folder = run / job_folder(name)
    trials = [json.loads(path.read_bytes()) for path in sorted(folder.glob("*/result.json"))]
    if not trials:
        return
    scored = {trial["trial_name"]: trial["verifier_result"]["rewards"] for trial in trials if trial["verifier_result"]}
    by_reward: dict[str, dict[float, list[str]]] = defaultdict(lambda: defaultdict(list))
    for trial_name, rewards in scored.items():
        for key, value in rewards.items():
            by_reward[key][value].append(trial_name)
    by_exception = defaultdict(list)
    for trial in trials:
        if trial["exception_info"]:
            by_exception[trial["exception_info"]["exception_type"]].append(trial["trial_name"])
    means = {key: sum(rewards.get(key, 0) for rewards in scored.values()) / len(scored) for key in by_reward}
    errors = sum(map(len, by_exception.values()))
    evaluation = {
        "n_trials": len(scored),
        "n_errors": errors,
        "metrics": [{"mean": next(iter(means.values()))} if len(means) == 1 else means],
        "reward_stats": by_reward,
        "exception_stats": by_exception,
    }
    spent = [usage_in(trial) for trial in trials]
    result = {
        "id": _uuid(trials[0]["fleet"]["run_id"], name),
        "started_at": min(trial["started_at"] for trial in trials),
        "finished_at": max(trial["finished_at"] for trial in trials),
        "n_total_trials": max(planned, len(trials)),
        "stats": {
            "n_completed_trials": len(trials),
            "n_errored_trials": errors,
            "n_pending_trials": max(planned - len(trials), 0),
            "evals": {"__".join(filter(None, (agent.harbor_name, agent.model, "adhoc"))): evaluation},
            **_agent_result(Usage.total([usage for usage in spent if usage != Usage()])),
        },
    }
    config = {
        "job_name": folder.name,
        "n_attempts": agent.settings.repeats,
        "agents": [_agent_config(agent)],
        "environment": _ENVIRONMENT,
        "tasks": [{"path": path} for path in sorted({trial["task_id"]["path"] for trial in trials})],
    }
    write_atomic(folder / "config.json", _json(config))
    write_atomic(folder / "result.json", _json(result))
    write_atomic(folder / "job.log", f"{name} on {suite}: {len(scored)} of {planned} trials were graded\n")


_USAGE_NAMES = {
    "prompt_tokens": "n_input_tokens",
    "completion_tokens": "n_output_tokens",
    "cached_tokens": "n_cache_tokens",
    "cost_usd": "cost_usd",
}


def usage_in(trial: Document) -> Usage:
    """What a trial's `result.json` says was spent, over all its steps."""
    parts = [part["agent_result"] for part in trial.get("step_results") or [trial] if part.get("agent_result")]
    return Usage.total([Usage(**{ours: part.get(theirs) for ours, theirs in _USAGE_NAMES.items()}) for part in parts])


def _step(facts: StepFacts, rewards: Rewards | None) -> Document:
    agent = facts.agent
    return {
        "agent_result": agent and _agent_result(agent.usage),
        "agent_execution": agent and _timing(agent.span),
        "verifier": facts.verifier and _timing(facts.verifier.span),
        "verifier_result": rewards and {"rewards": rewards},
        "exception_info": agent and _exception(agent.ending, agent.span.ended),
    }


def _agent_result(usage: Usage) -> Document:
    return {_USAGE_NAMES[name]: value for name, value in usage}


def _agent_config(agent: TrialAgent) -> Document:
    profile = agent.profile.model_dump(include={"system_prompt", "params", "command"}, exclude_defaults=True)
    return {"name": agent.harbor_name, "model_name": agent.model, "kwargs": profile if agent.uses_profile else {}}


def _exception(fault: Fault | None, at: float) -> Document | None:
    if fault is None:
        return None
    kind = EXCEPTIONS.get(fault.kind, "ApiError")
    return {
        "exception_type": kind,
        "exception_message": fault.message,
        "exception_traceback": "",
        "occurred_at": timestamp(at),
    }


def _timing(span: TimeSpan | None) -> Document | None:
    return {"started_at": timestamp(span.started), "finished_at": timestamp(span.ended)} if span else None


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+|^\.", "-", name)


def _tag(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:7]


def _uuid(*parts: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, "/".join(parts)))


def _json(document: Any) -> str:
    return json.dumps(document, indent=2) + "\n"
