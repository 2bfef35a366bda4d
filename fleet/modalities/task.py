"""Harbor tasks: each attempt is a trial in a sandbox, graded by the task's own verifier."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from agent_runner.protocol import row_kind
from fleet.core import AgentDriver, Grade, Metrics, Modality, TrialRequest
from fleet.results.rows import Row, RowError
from fleet.results.stats import mean
from fleet.tasks.facts import TrialFacts, Usage
from fleet.tasks.format.task import TaskCase
from fleet.tasks.trial.agent import TrialAgent
from fleet.tasks.trial.layout import TRAJECTORY, write_job
from fleet.tasks.trial.run import Trial
from fleet.tasks.verdict import grade_trial, headline
from fleet.wire.evidence import Evidence, Ungraded
from fleet.wire.requests import CHAT, HttpRequest


class TaskModality(Modality[TaskCase]):
    name = "task"
    runs_trials = True

    def warm_up(self) -> HttpRequest:
        messages = [{"role": "user", "content": "Print the date."}]
        return HttpRequest(CHAT, {"temperature": 0, **self.profile.params, "messages": messages, "max_tokens": 16})

    def requests(self, case: TaskCase) -> Sequence[TrialRequest]:
        return (Trial(case, self.scratch),)

    def describe(self, case: TaskCase) -> Mapping[str, Any]:
        return {"prompt": case.instruction, "notes": case.notes}

    def grade(self, case: TaskCase, evidence: Evidence) -> Grade:
        facts = TrialFacts.model_validate(evidence.replies[0].body)
        if facts.checksum != case.checksum:
            raise Ungraded("changed", "the task has changed since this trial, whose sandbox is gone. Run it again")
        grade = grade_trial(case.task, facts)
        fields = {**_fields(facts), "rewards": grade.rewards}
        lost = [path for path in fields["trajectories"] if not (evidence.folder / path).is_file()]
        if grade.error or not grade.rewards:
            kind, message = (grade.error.kind, grade.error.message) if grade.error else ("no_reward", "no reward")
            raise Ungraded(kind, message, evidence_complete=kind not in ("evidence", "no_reward"), **fields)
        if lost:
            raise Ungraded("evidence", f"{lost[0]} is missing from the run folder", evidence_complete=False)
        if all(step.note for step in facts.agents):
            fields["notes"] = (*case.notes, *dict.fromkeys(step.note for step in facts.agents))
        limit = None
        if grade.limit:
            fields["finish_reason"] = kind = row_kind(grade.limit.kind)
            limit = None if grade.passed else RowError(kind=kind, message=grade.limit.message)
        return Grade(grade.passed, headline(grade.rewards), facts.agents[-1].response, grade.checks, limit, fields)

    def metrics(self, rows: Iterable[Row]) -> Metrics:
        return {"mean_reward": mean(row.reward for row in rows)}

    def write_extras(self, folder: Path, driver: AgentDriver, rows: Iterable[Row]) -> None:
        if isinstance(driver, TrialAgent):
            write_job(folder, driver, self.suite.path.name, sum(1 for _ in rows))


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
