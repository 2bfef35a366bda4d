"""Runs made up for tests, from a short description of each agent's answers.

`make_run({"a": "110", "b": "1t0"})` has two agents and three cases. With repeats, give each case a string of its own:
`{"a": ["11", "10"]}`. Marks: 1 passed, 0 failed, t timed out, e outage. A float in a list is a graded reward.
"""

from collections import defaultdict
from pathlib import Path

from fleet.analysis.taxonomy import categorise
from fleet.files import write_atomic
from fleet.results.config import Agent, Profile, RunConfig, Selection, Settings
from fleet.results.manifest import write_manifest
from fleet.results.measures import percentiles, wilson
from fleet.results.rows import ROW_TYPES, CheckOutcome, RowError
from fleet.results.stored import Run, load, result_path
from fleet.results.summary import HostSummary, Summary
from fleet.suite.freeze import freeze

_ERRORS = {
    "t": RowError(kind="timeout", message="Still answering at the deadline."),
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
        totals = _totals(own)
        defaults = {
            "agent": agent,
            "host": own[0].host,
            "vmid": None,
            "model": made.model,
            "kind": "command" if made.command else "model",
            "profile": made,
            "same_profile_as": next((other.agent for other in summaries if other.profile == made), None),
            "pass_rate_ci": [100 * end for end in wilson(totals["pass_rate"] / 100, len({row.id for row in own}))],
            "latency_s": percentiles(row.wall_s for row in own if row.wall_s is not None),
            "ttft_s": percentiles(row.ttft_s for row in own if row.ttft_s is not None),
        }
        summaries.append(HostSummary(**{**totals, **defaults, **fields}))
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
    made = Summary(**{**_totals(rows), **defaults, **summary})
    return Run(made, tuple(rows), Path("results/2026-01-01/sums") / made.run_id)


def _totals(rows):
    def total(field):
        known = [value for row in rows if (value := getattr(row, field)) is not None]
        return sum(known) if known else None

    passed, errors = sum(row.passed for row in rows), sum(row.status == "error" for row in rows)
    wall_s = total("wall_s")
    return {
        "status": "incomplete" if errors else "complete",
        "total_tests": len(rows),
        "passed": passed,
        "failed": len(rows) - passed,
        "errors": errors,
        "pass_rate": 100 * passed / len(rows),
        "total_prompt_tokens": total("prompt_tokens"),
        "total_completion_tokens": total("completion_tokens"),
        "total_tokens": total("total_tokens"),
        "total_wall_s": wall_s,
        "avg_wall_s": wall_s and wall_s / len(rows),
        "avg_tps": wall_s and (total("completion_tokens") or 0) / wall_s,
        "total_cost_usd": total("cost_usd"),
    }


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
