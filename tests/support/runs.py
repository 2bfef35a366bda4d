"""Runs made up for tests, from a short description of each agent's answers.

`make_run({"a": "110", "b": "1t0"})` has two agents and three cases. With repeats, give each case a string of its own:
`{"a": ["11", "10"]}`. Marks: 1 passed, 0 failed, t timed out, c cut off, f badly formatted, e outage.
A float in a list is a graded reward.
"""

from collections import defaultdict
from pathlib import Path

from fleet.analysis.taxonomy import categorise
from fleet.files import write_atomic
from fleet.results.config import Agent, Profile, RunConfig, Selection, Settings
from fleet.results.manifest import write_manifest
from fleet.results.rows import ROW_TYPES, CheckOutcome, RowError
from fleet.results.stats import AgentStats
from fleet.results.stored import Run, load, result_path
from fleet.results.summary import HostSummary, Summary
from fleet.suite.freeze import freeze

_ERRORS = {
    "t": RowError(kind="timeout", message="Still answering at the deadline."),
    "c": RowError(kind="truncated", message="Cut off at the token limit."),
    "f": RowError(kind="format", message="No answer was stated."),
    "e": RowError(kind="connection", message="Connection refused."),
}


def case_id(index):
    return f"case-{index}"


def make_row(agent, case, mark, attempt=1, modality="inference", **fields):
    reward = mark if isinstance(mark, float) else {"1": 1.0, "e": None}.get(mark, 0.0)
    passed = reward == 1
    answered = {
        "response": "4" if passed else "5",
        "checks": (CheckOutcome(check="expected_contains", passed=passed),),
        "prompt_tokens": 10,
        "completion_tokens": 5,
        "total_tokens": 15,
        "wall_s": 1.0,
        "ttft_s": 0.2,
        "tps": 5.0,
    }
    row = ROW_TYPES[modality](
        **{
            "agent": agent,
            "host": agent.partition("/")[0],
            "model": "small",
            "id": case,
            "attempt": attempt,
            "status": "error" if reward is None else "passed" if passed else "failed",
            "passed": passed,
            "reward": reward,
            "prompt": "What is 2 + 2?",
            "error": _ERRORS.get(mark),
            **({} if reward is None else answered),
            **fields,
        }
    )
    return row if passed else row.model_copy(update={"failure_category": categorise(row)})


def make_run(answers, *, p0=(), row=None, hosts=None, modality="inference", **summary):
    """`p0` holds case numbers. `row` is fields for every row, or a function of (agent, case number) that gives them."""
    rows = [
        make_row(
            agent,
            case_id(index),
            mark,
            attempt,
            modality,
            **{"priority": "P0" if index in p0 else None, **(row(agent, index) if callable(row) else row or {})},
        )
        for agent, cases in answers.items()
        for index, marks in enumerate(cases)
        for attempt, mark in enumerate([marks] if isinstance(marks, float) else marks, 1)
    ]
    return run_of(rows, hosts=hosts, modality=modality, **summary)


def run_of(rows, *, hosts=None, profile=None, **summary):
    """`profile` is fields for every agent's; `hosts` maps an agent to fields of its summary, `profile` among them."""
    by_agent = defaultdict(list)
    for row in rows:
        by_agent[row.agent].append(row)
    summaries = []
    for agent, own in by_agent.items():
        fields = dict((hosts or {}).get(agent, {}))
        made = Profile(**{"model": own[0].model, **(profile or {}), **fields.pop("profile", {})})
        stats = _stats(own)
        defaults = {
            "agent": agent,
            "host": own[0].host,
            "vmid": None,
            "model": made.model,
            "kind": "command" if made.command else "model",
            "profile": made,
            "same_profile_as": next((other.agent for other in summaries if other.profile == made), None),
        }
        summaries.append(HostSummary(**{**stats.totals(), **stats.agent_fields(), **defaults, **fields}))
    defaults = {
        "run_id": "sums-20260101_120000",
        "timestamp": "2026-01-01T12:00:00Z",
        "fleet_version": "0.1.0",
        "suite": "sums.json",
        "suite_sha256": "5" * 64,
        "verifier": "checks-1",
        "modality": "inference",
        "model": None,
        "endpoint": None,
        "settings": Settings(repeats=max(row.attempt for row in rows)),
        "concurrency": 1,
        "hosts": summaries,
    }
    made = Summary(**{**_stats(rows).totals(), **defaults, **summary})
    return Run(made, tuple(rows), Path("results/2026-01-01/sums") / made.run_id)


def _stats(rows):
    stats = AgentStats()
    for row in rows:
        stats.add(row)
    return stats


def save_run(run, out, suite=None):
    """Store it in the results folder `out`, with its configuration and manifest, and open it from there.

    `suite` is a loaded suite to freeze in it.
    """
    summary = run.summary
    folder = Path(out) / summary.timestamp[:10] / Path(summary.suite).stem / summary.run_id
    config = RunConfig(
        **{name: getattr(summary, name) for name in RunConfig.model_fields.keys() & Summary.model_fields.keys()},
        selection=Selection(),
        agents=[Agent(name=host.agent, host=host.host, profile=host.profile) for host in summary.hosts],
    )
    write_atomic(folder / "config.json", config.model_dump_json())
    rows = ",\n".join(row.model_dump_json() for row in run.rows)
    head = summary.model_dump_json(exclude={"results"})[:-1]
    write_atomic(result_path(folder), f'{head},"results":[\n{rows}\n]}}')
    if suite:
        freeze(suite, folder / "suite")
    write_manifest(folder)
    return load(folder)
