"""Running both arms of an experiment, and deciding between them."""

import os
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain, count
from pathlib import Path
from typing import Any

from fleet.analysis.gate.decision import GateInput
from fleet.analysis.gate.evaluate import gate
from fleet.analysis.gate.pairing import suite_key
from fleet.analysis.gate.verdict import Verdict
from fleet.analysis.wording import some
from fleet.cluster.ranges import parse_vmids
from fleet.core import Listener, Message, ignore_event
from fleet.engine.bench import bench
from fleet.engine.options import Arm, BenchOptions
from fleet.engine.regrade import regrade
from fleet.errors import InputError, Interrupted, OutageError
from fleet.experiment.plan import ExperimentPlan, read_plan
from fleet.experiment.recheck import complete_run, disputed_cases, finish_run, recheck
from fleet.experiment.records import RunsByArm, file_name, write_records, write_verdict
from fleet.experiment.stored import ARMS, EXPERIMENTS, PLAN, StoredPlan, read_stored
from fleet.files import new_folder, write_atomic
from fleet.modalities import load_suite
from fleet.report.html import write_report
from fleet.results.config import Selection
from fleet.results.history import commands
from fleet.results.stored import RESULTS, Run
from fleet.suite.shipped import find_suite
from fleet.validate.tasks import validate_tasks


@dataclass(frozen=True)
class ExperimentResult:
    verdict: Verdict
    folder: Path | None
    """None if the file itself blocked the experiment."""


def run_experiment(
    path: Path,
    selection: Selection | None = None,
    endpoint: str | None = None,
    out: Path = RESULTS,
    on_event: Listener = ignore_event,
) -> ExperimentResult:
    """Run the experiment in the file `path`. `selection` overrides the file's choice of hosts."""
    plan = read_plan(path)
    if len(variables := plan.variables()) > 1:
        reason = f"{path} changes {some(variables, 10)}. A difference could be due to any of them. Change one."
        return ExperimentResult(
            Verdict(decision="blocked", reasons=(reason,), changed_variables=tuple(variables)), None
        )
    if endpoint and (plan.baseline.endpoint or plan.change.endpoint):
        raise InputError(
            f"{path} names an endpoint, so --endpoint would override the experiment. Leave one of them out."
        )
    suites = list(dict.fromkeys(_find_suite(name, path.parent) for name in plan.suites))
    tasks = [suite for suite in suites if suite.is_dir() and load_suite(suite).modality == "task"]
    selection = _selection(plan, path.parent, selection or Selection())
    started = datetime.now(UTC)
    profiles = (plan.baseline, plan.candidate())
    stored = StoredPlan(
        name=plan.name,
        hypothesis=plan.hypothesis,
        timestamp=started.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        suites=tuple(suite.name for suite in suites),
        baseline=profiles[0].public(),
        candidate=profiles[1].public(),
        qc=plan.qc,
        qc_timeout=plan.qc_timeout,
        qc_folder=path.parent.absolute(),
        max_cost_per_pass=plan.budget.max_cost_per_pass,
    )
    problems = list(_invalid_tasks(tasks, selection, on_event))

    name = f"{file_name('-'.join(plan.name.split()))}-{started:%Y%m%d_%H%M%S}"
    folder = new_folder(out / EXPERIMENTS, chain([name], (f"{name}-{number}" for number in count(2))))
    write_atomic(folder / PLAN, stored.model_dump_json(indent=2))
    if problems:
        verdict = Verdict(decision="blocked", reasons=tuple(problems), changed_variables=tuple(variables))
        write_verdict(folder, verdict)
        return ExperimentResult(verdict, folder)
    arms = _arms(folder, [profile.given() for profile in profiles])
    try:
        options = BenchOptions(
            suites, selection, plan.settings(), endpoint, out=folder, resume_command=_command(folder)
        )
        runs = bench(options, arms, on_event)
    except BaseException as error:
        if not any(arm.out.exists() for arm in arms):
            shutil.rmtree(folder)
        elif isinstance(error, Interrupted):
            raise _interrupted(folder) from None
        raise
    by_arm = dict(zip(ARMS, (runs[: len(suites)], runs[len(suites) :]), strict=True))
    return _conclude(folder, stored, by_arm, arms, endpoint, on_event)


def finish_experiment(folder: Path, endpoint: str | None = None, on_event: Listener = ignore_event) -> ExperimentResult:
    """Resume whichever runs of a stored experiment are unfinished, and decide it again."""
    stored = read_stored(folder)
    found = {name: [run.folder for command in commands(folder / name) for run in command] for name in ARMS}
    if any(len(runs) != len(stored.suites) for runs in found.values()):
        raise InputError(f"{folder} does not hold both arms' runs. Start it again from its experiment file.")
    complete = {one: complete_run(one) for folders in found.values() for one in folders}
    if not all(complete.values()):
        risk = "The arms were resumed one after the other, so drift in the endpoint may have hit only one of them."
        stored = stored.model_copy(update={"risks": (risk,)})
        write_atomic(folder / PLAN, stored.model_dump_json(indent=2))
    try:
        runs = {
            name: [complete[one] or finish_run(one, endpoint, on_event) for one in folders]
            for name, folders in found.items()
        }
        runs = _graded_alike(folder, runs, endpoint, on_event)
    except Interrupted:
        raise _interrupted(folder) from None
    return _conclude(folder, stored, runs, _arms(folder, [stored.baseline, stored.candidate]), endpoint, on_event)


def _graded_alike(
    folder: Path, runs: dict[str, list[Run]], endpoint: str | None, on_event: Listener
) -> dict[str, list[Run]]:
    """Regrade the arms if their verifiers differ, as they do when only one was resumed after an upgrade of fleet."""
    before, after = ({(suite_key(run), run.summary.verifier) for run in runs[name]} for name in ARMS)
    if before == after or any(run.summary.status != "complete" for run in chain(*runs.values())):
        return runs
    on_event(Message("The arms were graded by different versions of fleet. Grading both by today's rules."))
    return {
        name: [
            regrade(run.folder, out=folder / "regraded" / name, endpoint=endpoint, on_event=on_event).run for run in own
        ]
        for name, own in runs.items()
    }


def _arms(folder: Path, profiles: Sequence[Mapping[str, Any]]) -> list[Arm]:
    return [
        Arm(name, folder / name, {f"fleet_{field}": value for field, value in profile.items()})
        for name, profile in zip(ARMS, profiles, strict=True)
    ]


def _command(folder: Path) -> str:
    return f"fleet experiment {shlex.quote(str(folder))}"


def _how_to_finish(folder: Path) -> str:
    return f"Finish the experiment with: {_command(folder)}"


def _interrupted(folder: Path) -> Interrupted:
    return Interrupted(f"Interrupted; the answers so far are saved. {_how_to_finish(folder)}")


def _conclude(
    folder: Path, stored: StoredPlan, runs: RunsByArm, arms: Sequence[Arm], endpoint: str | None, on_event: Listener
) -> ExperimentResult:
    """Ask any disputed P0 cases again, decide, and write the experiment's records."""
    if stored.qc and not stored.qc_folder.is_dir():
        raise InputError(f"The QC commands run in {stored.qc_folder}, which is gone. Correct it in {folder / PLAN}.")
    baseline, candidate = (runs[name] for name in ARMS)
    rechecks: list[tuple[Run, Run]] = []
    problems = []
    for run, ids in disputed_cases(GateInput(baseline, candidate), stored.max_cost_per_pass):
        try:
            rechecks.append(recheck(folder, run, ids, arms, endpoint, on_event))
        except Interrupted:
            raise _interrupted(folder) from None
        except (InputError, OutageError) as error:
            problems.append(f"The disputed P0 cases of {run.summary.suite} could not be asked again: {error}")
    verdict = gate(
        baseline,
        candidate,
        qc=stored.qc,
        qc_timeout=stored.qc_timeout,
        qc_folder=stored.qc_folder,
        max_cost_per_pass=stored.max_cost_per_pass,
        rechecks=rechecks,
    )
    if problems or any(run.summary.status != "complete" for run in chain(baseline, candidate, *rechecks)):
        problems.append(_how_to_finish(folder))
    verdict = verdict.model_copy(
        update={"reasons": (*verdict.reasons, *problems), "remaining_risk": (*verdict.remaining_risk, *stored.risks)}
    )
    write_verdict(folder, verdict)
    write_records(folder, stored, runs, verdict)
    write_report([*baseline, *candidate], folder / "report.html")
    return ExperimentResult(verdict, folder)


def _beside(written: str, folder: Path) -> Path:
    return folder / os.path.expanduser(written.replace("\\", "/"))


def _find_suite(name: str, folder: Path) -> Path:
    """Beside the experiment file; else as `fleet bench` would find it."""
    return find_suite(beside if os.path.exists(beside := _beside(name, folder)) else name)


def _selection(plan: ExperimentPlan, folder: Path, given: Selection) -> Selection:
    written: dict[str, object] = {
        "inventory": plan.inventory and str(_beside(plan.inventory, folder)),
        "sandboxes": parse_vmids(plan.sandboxes) if plan.sandboxes else (),
    }
    if not (given.vmids or given.hosts or given.local):
        written |= {"vmids": parse_vmids(plan.vmids) if plan.vmids else (), "hosts": plan.hosts, "local": plan.local}
    return given.model_copy(update={name: value for name, value in written.items() if not getattr(given, name)})


def _invalid_tasks(tasks: list[Path], selection: Selection, on_event: Listener) -> Iterator[str]:
    for suite in tasks:
        on_event(Message(f"Checking that in {suite.name} the oracle scores 1 and doing nothing scores 0."))
        for proof in validate_tasks(suite, selection, on_event):
            if proof.problem:
                yield f"The task {proof.task} cannot measure an agent: {proof.problem}. Fix it, or leave it out."
