"""Reading a job folder that Harbor wrote, as a run."""

import json
import tomllib
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from pydantic import AliasChoices, Field, ValidationError

from fleet import __version__
from fleet.errors import InputError
from fleet.record import Record
from fleet.results.config import Profile, Settings
from fleet.results.rows import RowError, TaskRow
from fleet.results.stats import AgentStats
from fleet.results.stored import Run
from fleet.results.summary import HostSummary, Summary
from fleet.tasks.format.load import suite_digest
from fleet.tasks.trial.layout import EXCEPTIONS, TRAJECTORY, usage_in
from fleet.tasks.verdict import AGENT_LIMITS, headline, is_full

RecordT = TypeVar("RecordT", bound=Record)

_KINDS = {name: kind for kind, name in reversed(EXCEPTIONS.items())} | {
    "ContextLengthExceededError": "context_overflow",
    "OutputLengthExceededError": "truncated",
    "AgentSafetyRefusalError": "exit",
    "ContentPolicyViolationError": "exit",
    "RewardFileEmptyError": "bad_reward",
}


class _Failure(Record):
    exception_type: str
    exception_message: str


class _Rewards(Record):
    rewards: dict[str, float] | None = None


class _Timing(Record):
    started_at: datetime | None = None
    finished_at: datetime | None = None


class _Step(Record):
    verifier_result: _Rewards | None = None
    exception_info: _Failure | None = None
    agent_execution: _Timing | None = None


class _Agent(Record):
    model_name: str | None = None
    options: dict[str, Any] = Field(default_factory=dict, validation_alias=AliasChoices("kwargs"))


class _Config(Record):
    agent: _Agent = Field(default_factory=lambda: _Agent())


class _AgentInfo(Record):
    name: str
    version: str
    model_info: dict[str, str | None] | None = None


class _Trial(_Step):
    task_name: str
    task_checksum: str
    task_id: dict[str, Any]
    config: _Config
    agent_info: _AgentInfo
    step_results: tuple[_Step, ...] | None = None
    fleet: dict[str, Any] = Field(default_factory=dict)

    @property
    def model(self) -> str | None:
        return self.config.agent.model_name or (self.agent_info.model_info or {}).get("name")


class _Job(Record):
    id: str
    started_at: datetime
    n_total_trials: int = Field(ge=0, le=1_000_000)


def is_job(path: Path) -> bool:
    with suppress(OSError, ValueError, TypeError):
        return "n_total_trials" in json.loads((path / "result.json").read_bytes())
    return False


def read_job(path: Path) -> Run:
    """A trial that is missing, or whose reward Harbor would leave out of its mean, is an error row."""
    job = _parse(_Job, path / "result.json")
    trials = {file.parent: _parse(_Trial, file) for file in sorted(path.glob("*/result.json"))}
    if not trials:
        raise InputError(f"{path} holds no finished trial. Let Harbor finish the job first.")
    agents: defaultdict[str, dict[Path, _Trial]] = defaultdict(dict)
    for folder, trial in trials.items():
        agents[json.dumps([trial.agent_info.name, trial.model, trial.config.agent.options])][folder] = trial
    rows: list[TaskRow] = []
    hosts, tallies = [], []
    names: Counter[str] = Counter()
    for own in agents.values():
        first = next(iter(own.values()))
        name = "/".join(filter(None, (first.agent_info.name, first.model)))
        names[name] += 1
        name += f"#{names[name]}" if names[name] > 1 else ""
        attempts: Counter[str] = Counter()
        found = []
        for folder, trial in own.items():
            attempts[trial.task_name] += 1
            found.append(_row(folder, trial, name, attempts[trial.task_name]))
        found += [_unfinished(found[0], n) for n in range(job.n_total_trials // len(agents) - len(own))]
        tally = AgentStats()
        for row in found:
            tally.add(row)
        rows += found
        tallies.append(tally)
        hosts.append(_host(name, first, tally))
    summary = Summary(
        **AgentStats.of_all(tallies).totals(),
        run_id=job.id,
        label=path.resolve().name,
        timestamp=job.started_at.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        fleet_version=__version__,
        suite="harbor",
        suite_sha256=suite_digest({trial.task_name: trial.task_checksum for trial in trials.values()}),
        verifier="harbor",
        modality="task",
        model=hosts[0].model if len({host.model for host in hosts}) == 1 else None,
        endpoint=None,
        settings=Settings(repeats=min(max(row.attempt for row in rows), 1000)),
        concurrency=1,
        hosts=tuple(hosts),
    )
    return Run(summary, rows, path)


def _row(folder: Path, trial: _Trial, agent: str, attempt: int) -> TaskRow:
    parts = [trial, *(trial.step_results or ())]
    faults = [
        RowError(kind=_KINDS.get(info.exception_type, info.exception_type), message=info.exception_message)
        for part in parts
        if (info := part.exception_info)
    ]
    outage = next((fault for fault in faults if fault.kind not in AGENT_LIMITS), None)
    rewards = trial.verifier_result.rewards if trial.verifier_result else None
    if not rewards:
        outage = outage or RowError(kind="no_reward", message="the trial has no reward")
    declared = _declared(trial)
    reward = None if outage or not rewards else headline(rewards)
    graded = sum(step.verifier_result is not None for step in trial.step_results or ())
    stopped_early = graded < len(declared.get("steps", ()))
    if reward is not None and stopped_early and not trial.fleet:
        # Harbor leaves out the steps that never ran.
        reward *= 0 if declared.get("multi_step_reward_strategy") == "final" else graded / len(declared["steps"])
    passed = reward is not None and is_full(reward) and not stopped_early and trial.fleet.get("passed", True)
    timings = [timing for part in parts if (timing := part.agent_execution)]
    seconds = [(t.finished_at - t.started_at).total_seconds() for t in timings if t.started_at and t.finished_at]
    usage = usage_in(json.loads((folder / "result.json").read_bytes()))
    priority = trial.fleet.get("priority") or declared.get("metadata", {}).get("priority")
    return TaskRow(
        agent=agent,
        host="harbor",
        model=trial.model,
        id=trial.task_name,
        attempt=attempt,
        status="error" if outage else "passed" if passed else "failed",
        passed=passed,
        reward=reward,
        priority=str(priority).upper() if priority else None,
        error=outage or (None if passed else next(iter(faults), None)),
        rewards=rewards,
        trial=folder.name,
        trajectories=tuple(p.relative_to(folder.parent).as_posix() for p in sorted(folder.glob(f"**/{TRAJECTORY}"))),
        wall_s=sum(seconds) if seconds else None,
        total_tokens=usage.total_tokens,
        **usage.model_dump(),
    )


def _declared(trial: _Trial) -> dict[str, Any]:
    """The task's `task.toml`, if it is still where the job found it: a job records neither steps nor priority."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return tomllib.loads((Path(trial.task_id["path"]) / "task.toml").read_text(encoding="utf-8"))
    return {}


def _unfinished(like: TaskRow, number: int) -> TaskRow:
    error = RowError(kind="not_run", message="the job ended before this trial did")
    identity = {"agent": like.agent, "host": like.host, "model": like.model, "id": f"(unfinished {number + 1})"}
    return TaskRow.model_validate(
        identity | {"attempt": 1, "status": "error", "passed": False, "reward": None, "error": error}
    )


def _host(name: str, trial: _Trial, tally: AgentStats) -> HostSummary:
    return HostSummary(
        **tally.totals(),
        **tally.agent_fields(),
        agent=name,
        host="harbor",
        vmid=None,
        model=trial.model,
        kind="command",
        profile=Profile(model=trial.model, command=(trial.agent_info.name,), params=trial.config.agent.options),
        agent_version=trial.agent_info.version,
    )


def _parse(model: type[RecordT], path: Path) -> RecordT:
    try:
        return model.model_validate_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the file"
        raise InputError(f"{path} is not a result of Harbor's, or is damaged: {where}: {first['msg']}.") from None
