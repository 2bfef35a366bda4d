"""What a finished experiment leaves: `experiment.json` in Agent QC's format, a file per trial, and its failures."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fleet.analysis.gate.verdict import Verdict
from fleet.analysis.scores import is_p0, timed_out
from fleet.analysis.taxonomy import CATEGORIES
from fleet.experiment.stored import EXPERIMENT, VERDICT, StoredPlan
from fleet.files import write_atomic
from fleet.results.rows import Row, TaskRow
from fleet.results.stored import Run

_EXAMPLES = 3
_EXCERPT = 4000
_POLICY = (
    "Promote only when mean reward, paired by case, is significantly higher and by at least 2 points, with no rise in "
    "timeouts, complete evidence, and every P0 case and QC command holding."
)
_ROLLBACK = (
    "Revert if a P0 case or QC command breaks, if reward or the timeout rate is significantly worse, or if a pass "
    "costs more than the budget."
)

RunsByArm = Mapping[str, Sequence[Run]]


@dataclass(frozen=True, slots=True)
class _ArmRow:
    """One row of one arm, which Agent QC calls a trial."""

    task: str
    arm: str
    attempt: int
    """Counted over all of the arm's agents."""
    run: Run
    row: Row

    @property
    def path(self) -> str:
        return f"trials/{file_name(self.task)}/{self.arm}/{self.attempt}.json"


def file_name(text: str) -> str:
    """`text` if it is safe as a file name. Otherwise a safe form of it, made unique by a hash."""
    safe = re.sub(r"[^\w.-]+", "-", text, flags=re.ASCII).strip(".-")[:80]
    return text if safe == text else f"{safe or 'x'}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def write_records(folder: Path, stored: StoredPlan, arms: RunsByArm, verdict: Verdict) -> None:
    tasks: dict[str, dict[str, Any]] = {}
    trials = []
    failures = _Failures()
    for trial in _trials(arms):
        entry = _trial_entry(trial, folder)
        trials.append(entry)
        _write(folder / trial.path, entry | {"row": trial.row.model_dump(mode="json")})
        tasks.setdefault(trial.task, _task_entry(trial, folder, bool(stored.qc)))
        failures.add(trial, entry)
    _write(folder / "failures/taxonomy.json", failures.taxonomy(arms))
    _write(folder / "failures/representative-trajectories.json", {"trajectories": failures.representatives()})
    _write(folder / EXPERIMENT, _experiment(folder, stored, arms, verdict, list(tasks.values()), trials))


def write_verdict(folder: Path, verdict: Verdict) -> None:
    _write(folder / VERDICT, verdict.model_dump(mode="json"))


def _write(path: Path, document: object) -> None:
    write_atomic(path, json.dumps(document, indent=2, ensure_ascii=False) + "\n")


def _trials(arms: RunsByArm) -> Iterator[_ArmRow]:
    for arm, runs in arms.items():
        names = [Path(run.summary.suite).stem for run in runs]
        attempts: Counter[str] = Counter()
        for number, (run, name) in enumerate(zip(runs, names, strict=True), 1):
            prefix = "" if len(runs) == 1 else f"{name}." if names.count(name) == 1 else f"{name}-{number}."
            for row in run.rows:
                attempts[task := prefix + row.id] += 1
                yield _ArmRow(task, arm, attempts[task], run, row)


def _without_nulls(**fields: Any) -> dict[str, Any]:
    """Agent QC allows no nulls, so unknown values are left out."""
    return {name: value for name, value in fields.items() if value is not None}


def _trial_entry(trial: _ArmRow, folder: Path) -> dict[str, Any]:
    row = trial.row
    run = trial.run.folder.relative_to(folder).as_posix()
    exhausted = timed_out(row) or (row.error is not None and row.error.kind == "budget")
    status = "blocked" if row.status == "error" else "exhausted" if exhausted else row.status
    journal = f"{run}/hosts/{row.host}/journal.jsonl"
    harbor = {}
    if isinstance(row, TaskRow) and row.trial:
        files = {
            "trajectory_ref": row.trajectories[:1],
            "reward_ref": [f"{row.trial}/verifier/reward.json", f"{row.trial}/verifier/reward.txt"],
            "reward_details_ref": [f"{row.trial}/verifier/reward-details.json"],
            "artifact_manifest_ref": [f"{row.trial}/artifacts/manifest.json"],
            "harbor_trial_ref": [row.trial],
        }
        harbor = {
            name: next((f"{run}/{path}" for path in paths if (trial.run.folder / path).exists()), None)
            for name, paths in files.items()
        }
    return _without_nulls(
        trial_id=f"{trial.task}/{trial.arm}/{trial.attempt}",
        task_id=trial.task,
        configuration_id=trial.arm,
        attempt=trial.attempt,
        agent=row.agent,
        status=status if row.evidence_complete else "needs-review",
        reward=row.reward,
        duration_ms=None if row.wall_s is None else round(1000 * row.wall_s),
        failure_category=row.failure_category or ("none" if row.passed else "unclassified"),
        evidence_refs=[trial.path, f"{run}.json", *([journal] if (folder / journal).is_file() else [])],
        runtime_correlation={"runId": trial.run.summary.run_id, "taskId": row.id},
        cost=_without_nulls(tokens=row.total_tokens, cost_usd=row.cost_usd),
        **harbor,
    )


def _task_entry(trial: _ArmRow, folder: Path, has_qc: bool) -> dict[str, Any]:
    summary = trial.run.summary
    return {
        "id": trial.task,
        "instruction_ref": f"{trial.run.folder.relative_to(folder).as_posix()}/suite/{summary.suite}#{trial.row.id}",
        "verifier": summary.verifier,
        "required_gates": ["benchmark-eval", *["p0"] * is_p0(trial.row), *["qc-commands"] * has_qc],
        "required_evidence": ["trajectory", "reward", "artifact manifest"]
        if summary.modality == "task"
        else ["journal", "graded row"],
    }


def _configuration(arm: str, runs: Sequence[Run]) -> dict[str, Any]:
    hosts = {host.agent: host for run in runs for host in run.summary.hosts}.values()

    def among_hosts(values: Iterator[str | None]) -> str | None:
        return ", ".join(dict.fromkeys(filter(None, values))) or None

    return _without_nulls(
        id=arm,
        role=arm,
        model_profile=among_hosts(host.served_model or host.model for host in hosts),
        prompt_profile=among_hosts(host.profile.system_prompt for host in hosts),
        runtime_version=among_hosts(host.agent_version for host in hosts),
        agent_profile=among_hosts(host.agent for host in hosts),
        profiles={host.agent: host.profile.model_dump(mode="json") for host in hosts},
    )


def _experiment(
    folder: Path,
    stored: StoredPlan,
    arms: RunsByArm,
    verdict: Verdict,
    tasks: list[dict[str, Any]],
    trials: list[dict[str, Any]],
) -> dict[str, Any]:
    summaries = [run.summary for run in arms["baseline"]]
    return {
        "schema_version": "0.5.0",
        "id": folder.name,
        "target_project": stored.name,
        "purpose": stored.hypothesis,
        "dataset": {
            "id": "+".join(summary.suite for summary in summaries),
            "version": "+".join(f"sha256:{summary.suite_sha256}" for summary in summaries),
            "source": ", ".join(stored.suites),
            "selection_policy": "Every case of each suite, as frozen in the run folders.",
            "frozen_at": stored.timestamp,
            "task_selection": {"count": len(tasks)},
        },
        "hypothesis": {
            "change_id": stored.name,
            "one_variable_changed": ", ".join(verdict.changed_variables) or "none",
            "expected_improvement": stored.hypothesis,
            "rollback_rule": _ROLLBACK,
        },
        "configurations": [_configuration(arm, runs) for arm, runs in arms.items()],
        "tasks": tasks,
        "trials": trials,
        "metrics": {
            "primary": "mean_reward_delta",
            "secondary": ["timeout_rate", "evidence_completeness_rate", "cost_per_pass", "p0_qc_gate_regression_count"],
            "noise_policy": "Repeats are averaged within each case; cases are compared by a sign-flip test at 5%.",
            "comparison_ref": VERDICT,
        },
        "decision_policy": _POLICY,
        "decision": {
            "outcome": verdict.decision,
            "reason": " ".join(verdict.reasons),
            "remaining_risks": verdict.remaining_risk,
            "p0_qc_gate_regression_count": verdict.p0_qc_gate_regression_count,
        },
    }


class _Failures:
    def __init__(self) -> None:
        self.counts: defaultdict[str, defaultdict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        """By category, arm and task."""
        self.examples: dict[tuple[str, str, str], dict[str, Any]] = {}

    def add(self, trial: _ArmRow, entry: Mapping[str, Any]) -> None:
        row, category = trial.row, entry["failure_category"]
        if row.passed:
            return
        self.counts[category][trial.arm][trial.task] += 1
        if (category, trial.arm, trial.task) not in self.examples:
            self.examples[category, trial.arm, trial.task] = _without_nulls(
                **{name: entry.get(name) for name in ("failure_category", "configuration_id", "task_id", "trial_id")},
                trial_ref=trial.path,
                trajectory_ref=entry.get("trajectory_ref"),
                prompt=row.prompt and row.prompt[:_EXCERPT],
                response=row.response and row.response[:_EXCERPT],
                error=row.error and row.error.model_dump(),
                failed_checks=[check.model_dump() for check in row.checks if not check.passed],
            )

    def taxonomy(self, arms: RunsByArm) -> dict[str, Any]:
        return {
            "categories": {
                category: {
                    "meaning": CATEGORIES.get(category),
                    **{arm: self.counts[category][arm].total() for arm in arms},
                    "tasks": {arm: dict(self.counts[category][arm].most_common()) for arm in arms},
                }
                for category in dict.fromkeys((*CATEGORIES, *self.counts))
            }
        }

    def representatives(self) -> list[dict[str, Any]]:
        """For each category and arm, the tasks that failed that way most often."""
        return [
            self.examples[category, arm, task]
            for category, arms in self.counts.items()
            for arm, tasks in arms.items()
            for task, _ in tasks.most_common(_EXAMPLES)
        ]
