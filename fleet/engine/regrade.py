"""`fleet regrade`: grade a run's journals again, into a new run, without asking any agent."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fleet import __version__
from fleet.cluster.hosts import Host
from fleet.core import Listener, ignore_event
from fleet.engine.engine import start_engine
from fleet.engine.grading import is_for_agent
from fleet.engine.options import check_label
from fleet.engine.plan import AgentPlan, chosen_cases, with_absolute_paths
from fleet.engine.replan import replan
from fleet.engine.session import start_ansible
from fleet.engine.store import RunStore, load_frozen_suite, new_run_id, new_timestamp
from fleet.errors import InputError
from fleet.modalities import load_suite, modality_for
from fleet.record import Record
from fleet.results.cleanup import Cleanup
from fleet.results.config import RunConfig
from fleet.results.manifest import check_manifest
from fleet.results.rows import Status
from fleet.results.stored import RESULTS, Run, load, load_config
from fleet.results.writing import write_latest
from fleet.suite.model import Suite
from fleet.wire.jobs import digest
from fleet.wire.requests import CodeRequest, HttpRequest


class Drift(Record):
    """A row whose verdict changed, although its answer did not."""

    agent: str
    id: str
    attempt: int
    before: Status
    after: Status
    reward_before: float | None
    reward_after: float | None


@dataclass(frozen=True)
class Regraded:
    run: Run
    original: Run
    drift: Sequence[Drift]


def regrade(
    run: str | Path,
    suite: str | Path | None = None,
    out: Path = RESULTS,
    label: str | None = None,
    endpoint: str | None = None,
    on_event: Listener | None = None,
    command_id: str | None = None,
) -> Regraded:
    """With `suite`, by that suite's checks. Only a judge or a test that has changed is asked or run again.

    Runs that are given one `command_id` are found together under their label.
    """
    check_label(label)
    original = load(run, out)
    if problems := check_manifest(original.folder, ("config.json", "suite/", "hosts/", "jobs/")):
        raise InputError(
            f"{original.folder} cannot be graded again: {problems[0]}. `fleet verify` lists all such faults."
        )
    old = load_config(original.folder)
    frozen = load_frozen_suite(original.folder, old)
    checks = load_suite(suite) if suite else frozen
    identity = {"run_id": new_run_id(), "command_id": command_id, "timestamp": new_timestamp(), "label": label}
    origin = {"regraded_from": old.run_id, "fleet_version": __version__}
    graded_by = {"suite": checks.path.name, "suite_sha256": checks.sha256, "schema_version": checks.format_version}
    config = old.model_copy(update={**identity, **origin, **graded_by})
    with tempfile.TemporaryDirectory() as scratch:
        if checks.sha256 != frozen.sha256:
            _refuse_other_questions(old, frozen, checks, Path(scratch))
        with RunStore.create(out, config, checks, Path(scratch), evidence_from=original.folder) as store:
            try:
                regraded = _grade(store, endpoint, on_event or ignore_event)
            except InputError:
                store.discard()
                raise
    return Regraded(regraded, original, _drift(original, regraded))


def _refuse_other_questions(config: RunConfig, old: Suite[Any], new: Suite[Any], scratch: Path) -> None:
    """An answer can be graded only against the question that it answered."""
    remedy = "Regrading can change checks only; run `fleet bench` for new questions."
    if new.modality != old.modality or modality_for(new).runs_trials:
        raise InputError(f"{new.path} is not the suite that was run, and its trials or requests differ. {remedy}")
    profile, before = config.agents[0].profile, {case.id: case for case in old.cases}
    then, now = (modality_for(suite)(suite, profile, config.settings, scratch) for suite in (old, new))

    def asked(requests: Sequence[Any]) -> list[str]:
        return [digest(request) for request in requests]

    if asked(then.setup()) != asked(now.setup()):
        raise InputError(f"{new.path} has another corpus than the run had. {remedy}")
    for case in chosen_cases(new, config.settings).cases:
        if case.id not in before or asked(then.requests(before[case.id])) != asked(now.requests(case)):
            raise InputError(f"{new.path}: case {case.id} asks what the run never asked. {remedy}")


def _grade(store: RunStore, endpoint: str | None, listen: Listener) -> Run:
    """Hosts and endpoints are reached only if a grader must be asked, which running code may first bring to light."""
    run = None
    store.grade_journals()
    if _needs_code(store) and not _needs_graders(store):
        run = _run_engine(store, endpoint, listen, with_graders=False)
        store.grade_journals()
    if _needs_graders(store):
        run = _run_engine(store, endpoint, listen, with_graders=True)
    if run is None:
        run = store.write_results()
        store.finalize(Cleanup())
        write_latest(run.folder, run.summary)
    return run


def _needs_code(store: RunStore) -> bool:
    return any(isinstance(asked, CodeRequest) for run in store.agents for _, _, asked in run.open_questions())


def _needs_graders(store: RunStore) -> bool:
    questions = (asked for run in store.agents for _, _, asked in run.open_questions())
    return any(isinstance(asked, HttpRequest) and not is_for_agent(asked) for asked in questions)


def _run_engine(store: RunStore, endpoint: str | None, listen: Listener, with_graders: bool) -> Run:
    selection, run_id = with_absolute_paths(store.config.selection), store.run_id
    with start_ansible(selection) as ansible:
        hosts: list[Host] = []
        if with_graders:
            hosts, plans = replan(ansible, store, endpoint, store.config.settings)
            plans = [replace(plan, placement=None, warm_up=None, grades_from_host=True) for plan in plans]
        else:
            plans = [
                AgentPlan(run.driver, None, run.modality.name, None, languages=run.modality.languages())
                for run in store.agents
            ]
        with start_engine(ansible, selection, hosts, plans, store.config.settings, [run_id], listen) as engine:
            return engine.run([[store]], lambda _: engine.preflight.check(plans, run_id))[0]


def _drift(original: Run, regraded: Run) -> list[Drift]:
    before = {(row.agent, row.id, row.attempt): (row.status, row.reward) for row in original.rows}
    drift = []
    for row in regraded.rows:
        status, reward = before.get((row.agent, row.id, row.attempt), (row.status, row.reward))
        if (status, reward) != (row.status, row.reward):
            drift.append(
                Drift(
                    agent=row.agent,
                    id=row.id,
                    attempt=row.attempt,
                    before=status,
                    after=row.status,
                    reward_before=reward,
                    reward_after=row.reward,
                )
            )
    return drift
