"""Harbor tasks: each attempt is a trial in a sandbox, graded by the task's own verifier."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from fleet.modalities.base import Grade, Metrics, Modality
from fleet.results.config import Profile, Settings
from fleet.results.rows import Row, RowError
from fleet.sandbox.work import SandboxWork
from fleet.suite.model import Suite
from fleet.tasks.facts import TrialFacts, Usage
from fleet.tasks.format.task import TaskCase
from fleet.tasks.trial.agents import BASH_TOOL, ShellAgent, agent_for
from fleet.tasks.trial.layout import TRAJECTORY, write_job
from fleet.tasks.trial.run import Trial
from fleet.tasks.verdict import grade_trial, headline
from fleet.wire.evidence import Evidence, Ungraded
from fleet.wire.requests import CHAT, HttpRequest

_NO_CALLS = "The model never called its tool. If it never does, check that its server supports tool calls."


class TaskModality(Modality[TaskCase]):
    name = "task"

    def __init__(self, suite: Suite[TaskCase], profile: Profile, settings: Settings, scratch: Path) -> None:
        super().__init__(suite, profile, settings, scratch)
        self._agent = agent_for(profile, settings)

    def warm_up(self) -> HttpRequest | None:
        if not isinstance(self._agent, ShellAgent):
            return None
        messages = [{"role": "user", "content": "Print the date."}]
        fields = {"temperature": 0, **self.profile.params, "messages": messages, "tools": [BASH_TOOL], "max_tokens": 16}
        return HttpRequest(CHAT, fields)

    def requests(self, case: TaskCase) -> Sequence[SandboxWork]:
        return (Trial(case, self._agent, self.settings, self.scratch),)

    def describe(self, case: TaskCase) -> Mapping[str, Any]:
        return {"prompt": case.instruction, "notes": case.notes, "model": self._agent.model}

    def grade(self, case: TaskCase, evidence: Evidence) -> Grade:
        facts = TrialFacts.model_validate(evidence.replies[0].body)
        if facts.checksum != case.checksum:
            raise Ungraded("changed", "the task has changed since this trial, whose sandbox is gone. Run it again")
        verdict = grade_trial(case.task, facts)
        fields = _fields(facts)
        fields["rewards"] = verdict.rewards
        lost = [path for path in fields["trajectories"] if not (evidence.folder / path).is_file()]
        if verdict.error or not verdict.rewards:
            kind, message = (verdict.error.kind, verdict.error.message) if verdict.error else ("no_reward", "no reward")
            raise Ungraded(kind, message, evidence_complete=kind not in ("evidence", "no_reward"), **fields)
        if lost:
            raise Ungraded("evidence", f"{lost[0]} is missing from the run folder", evidence_complete=False)
        if isinstance(self._agent, ShellAgent) and not any(agent.commands for agent in facts.agents):
            fields["notes"] = (*case.notes, _NO_CALLS)
        limit = None
        if verdict.limit:
            fields["finish_reason"] = kind = "timeout" if verdict.limit.kind == "deadline" else verdict.limit.kind
            limit = None if verdict.passed else RowError(kind=kind, message=verdict.limit.message)
        response = facts.agents[-1].response
        return Grade(verdict.passed, headline(verdict.rewards), response, verdict.checks, limit, fields)

    def metrics(self, rows: Iterable[Row]) -> Metrics:
        rewards = [row.reward for row in rows if row.reward is not None]
        return {"mean_reward": fmean(rewards) if rewards else None}

    def conclude(self, folder: Path, agent: str, rows: Iterable[Row]) -> None:
        write_job(folder, agent, self._agent, self.suite.path.name, self.settings.repeats, sum(1 for _ in rows))


def _fields(facts: TrialFacts) -> dict[str, Any]:
    usage = Usage.total([agent.usage for agent in facts.agents])
    seconds = sum(agent.span.ended - agent.span.started for agent in facts.agents)
    details = {
        f"{step.name}/{key}" if step.name else key: value
        for step in facts.steps
        if step.verifier and isinstance(step.verifier.details, dict)
        for key, value in step.verifier.details.items()
    }
    folders = [f"steps/{step.name}/" if step.name else "" for step in facts.steps if step.agent]
    return {
        **usage.model_dump(),
        "total_tokens": usage.total_tokens,
        "tps": round(usage.completion_tokens / seconds, 3) if usage.completion_tokens and seconds > 0 else None,
        "trial": facts.trial,
        "trajectories": tuple(f"{facts.trial}/{folder}{TRAJECTORY}" for folder in folders),
        "reward_details": details or None,
        "base_image": facts.base_image,
    }
