"""From a trial's facts to its reward."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import fmean

from agent_runner.protocol import LIMITS
from fleet.results.rows import CheckOutcome
from fleet.tasks.facts import StepFacts, TrialError, TrialFacts, VerifierFacts
from fleet.tasks.format.task import Step, Task
from fleet.wire.reply import Fault

Rewards = dict[str, float]

AGENT_LIMITS = LIMITS | {"timeout", "budget", "exit"}
"""Endings that are the agent's own doing. What it had done by then is graded."""
_FULL = 1 - 1e-9  # Weights that add up to 1 may miss it by a rounding error.
_LARGEST = 1e100  # Sums of rewards stay finite.


@dataclass(frozen=True)
class TrialGrade:
    passed: bool = False
    rewards: Rewards | None = None
    checks: tuple[CheckOutcome, ...] = ()
    limit: Fault | None = None
    error: Fault | None = None
    """Why the trial does not count."""
    step_rewards: tuple[Rewards, ...] = ()


def grade_trial(task: Task | None, facts: TrialFacts) -> TrialGrade:
    if task is None or facts.problem:
        return TrialGrade(error=facts.problem)
    try:
        verdict = _grade_steps(task, facts.steps)
    except TrialError as error:
        return TrialGrade(error=error.fault)
    if facts.missing_evidence:
        message = f"required evidence was not collected: {', '.join(facts.missing_evidence)}"
        return replace(verdict, passed=False, error=Fault(kind="evidence", message=message))
    return verdict


def headline(rewards: Mapping[str, float]) -> float:
    """The reward by which a trial with several is ranked: the one named `reward`, or else their mean."""
    return rewards["reward"] if "reward" in rewards else fmean(rewards.values())


def is_full(reward: float) -> bool:
    return reward >= _FULL


def meets_min_reward(step: Step, rewards: Rewards) -> bool:
    return all(rewards.get(key, -math.inf) >= least for key, least in step.min_reward.items())


def read_rewards(verifier: VerifierFacts) -> Rewards:
    """`reward.json` wins over `reward.txt`, even when it is malformed. Raises `TrialError`."""
    if verifier.timed_out:
        raise TrialError(
            "verifier_timeout", "the verifier ran out of time; raise verifier.timeout_sec if it needs more"
        )
    name, text = ("json", verifier.reward_json) if verifier.reward_json is not None else ("txt", verifier.reward_txt)
    if text is None:
        said = f" It ended with: {verifier.output}" if verifier.output else ""
        raise TrialError("no_reward", f"the verifier wrote neither reward.txt nor reward.json in /logs/verifier.{said}")
    try:
        found = json.loads(text) if name == "json" else {"reward": float(text)}
        if found and all(isinstance(value, int | float) and abs(value) < _LARGEST for value in found.values()):
            return {key.encode(errors="replace").decode(): float(value) for key, value in found.items()}
    except (AttributeError, RecursionError, ValueError):
        pass
    wanted = "a flat object of finite numbers" if name == "json" else "one finite number"
    raise TrialError("bad_reward", f"reward.{name} must hold {wanted}, but holds {text[:200]!r}")


def _grade_steps(task: Task, ran: tuple[StepFacts, ...]) -> TrialGrade:
    graded: list[Rewards] = []
    checks: list[CheckOutcome] = []
    limit = None
    changes: list[str] = []
    for step, facts in zip(task.steps, ran, strict=False):
        if facts.not_started:
            # A step may rely on what earlier ones made. If they made it, the fault is the task's.
            if all(is_full(headline(rewards)) for rewards in graded):
                raise TrialError("environment", facts.not_started)
            break
        ending = facts.agent.ending if facts.agent else None
        if ending and ending.kind not in AGENT_LIMITS:
            raise TrialError(ending.kind, ending.message)
        if not (facts.agent and facts.verifier):
            raise TrialError("no_reward", "the verifier never ran")
        limit = limit or ending
        changes += facts.agent.forbidden_changes
        graded.append(read_rewards(facts.verifier))
        if not meets_min_reward(step, graded[-1]):
            break

    for index, step in enumerate(task.steps):
        name = f"step {step.name}" if step.name else "reward"
        own = graded[index] if index < len(graded) else {}
        detail = ", ".join(f"{key} {value:g}" for key, value in own.items()) or "never ran, and counts as 0"
        checks.append(CheckOutcome(check=name, passed=bool(own) and is_full(headline(own)), detail=detail))
    rewards = _combine(task, graded)
    if task.config.metadata.allowed_mutations is not None:
        detail = f"changed {', '.join(changes[:20])}" if changes else ""
        checks.append(CheckOutcome(check="allowed_mutations", passed=not changes, detail=detail or None))
    if changes:
        rewards = {key: min(value, 0.0) for key, value in rewards.items()}
    passed = len(graded) == len(task.steps) and is_full(headline(rewards))
    return TrialGrade(passed, rewards, tuple(checks), limit, None, tuple(graded))


def _combine(task: Task, graded: list[Rewards]) -> Rewards:
    count = len(task.steps)
    if task.config.multi_step_reward_strategy == "final" or count == 1:
        return graded[-1] if len(graded) == count else dict.fromkeys(graded[-1], 0.0)
    keys = dict.fromkeys(key for rewards in graded for key in rewards)
    means = {key: sum(rewards.get(key, 0) for rewards in graded) / count for key in keys}
    if any(rewards.keys() != keys.keys() for rewards in graded):
        # Steps that name their rewards differently could otherwise never add up to a pass.
        means["reward"] = sum(map(headline, graded)) / count
    return means
