"""Running both arms of an experiment, and deciding between them."""

import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from fleet.analysis.gate.evaluate import gate
from fleet.analysis.gate.verdict import Verdict
from fleet.analysis.wording import some
from fleet.cluster.ranges import parse_vmids
from fleet.engine.bench import bench
from fleet.engine.options import Arm, BenchOptions, Listener, Message, unheard
from fleet.engine.resume import resume
from fleet.errors import InputError, Interrupted
from fleet.experiment.plan import Plan, read_plan
from fleet.experiment.records import Arms, file_name, write_records, write_verdict
from fleet.experiment.stored import ARMS, EXPERIMENTS, PLAN, Stored, read_stored
from fleet.files import write_atomic
from fleet.modalities import load_suite
from fleet.report.html import write_report
from fleet.results.config import Selection
from fleet.results.history import commands
from fleet.results.stored import RESULTS, Run, load, result_path
from fleet.suite.shipped import find_suite
from fleet.validate.tasks import validate_tasks


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    folder: Path | None
    """None if the file itself blocked the experiment."""


def run_experiment(
    path: Path,
    selection: Selection | None = None,
    endpoint: str | None = None,
    out: Path = RESULTS,
    on_event: Listener = unheard,
) -> Outcome:
    """Run the experiment in the file `path`. `selection` overrides the file's choice of hosts."""
    plan = read_plan(path)
    if len(variables := plan.variables()) > 1:
        reason = f"{path} changes {some(variables, 10)}. No difference could be put down to one of them. Change one."
        return Outcome(Verdict(decision="blocked", reasons=(reason,), changed_variables=tuple(variables)), None)
    if endpoint and (plan.baseline.endpoint or plan.change.endpoint):
        raise InputError(
            f"{path} names an endpoint, so --endpoint would override the experiment. Leave one of them out."
        )
    suites = list(dict.fromkeys(_find_suite(name, path.parent) for name in plan.suites))
    tasks = [suite for suite in suites if suite.is_dir() and load_suite(suite).modality == "task"]
    selection = _selection(plan, path.parent, selection or Selection())
    started = datetime.now(UTC)
    profiles = (plan.baseline, plan.candidate())
    stored = Stored(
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
    unsound = list(_unsound(tasks, selection, on_event))

    folder = _new_folder(out / EXPERIMENTS, f"{file_name('-'.join(plan.name.split()))}-{started:%Y%m%d_%H%M%S}")
    write_atomic(folder / PLAN, stored.model_dump_json(indent=2))
    if unsound:
        verdict = Verdict(decision="blocked", reasons=tuple(unsound), changed_variables=tuple(variables))
        write_verdict(folder, verdict)
        return Outcome(verdict, folder)
    arms = [
        Arm(name, folder / name, {f"fleet_{field}": value for field, value in profile.given().items()})
        for name, profile in zip(ARMS, profiles, strict=True)
    ]
    try:
        runs = bench(BenchOptions(suites, selection, plan.settings(), endpoint, out=folder), arms, on_event)
    except BaseException as error:
        if not any((folder / name).exists() for name in ARMS):
            shutil.rmtree(folder)
        elif isinstance(error, Interrupted):
            raise Interrupted(f"Interrupted; what was obtained is saved. {_how_to_finish(folder)}") from None
        raise
    return _conclude(folder, stored, dict(zip(ARMS, (runs[: len(suites)], runs[len(suites) :]), strict=True)))


def finish_experiment(folder: Path, endpoint: str | None = None, on_event: Listener = unheard) -> Outcome:
    """Resume whichever runs of a stored experiment are unfinished, and decide it again."""
    stored = read_stored(folder)
    found = {name: [run.folder for command in commands(folder / name) for run in command] for name in ARMS}
    if any(len(runs) != len(stored.suites) for runs in found.values()):
        raise InputError(f"{folder} does not hold both arms' runs. Start it again from its experiment file.")
    arms: dict[str, list[Run]] = {name: [] for name in ARMS}
    resumed = False
    for name, folders in found.items():
        for one in folders:
            run = load(one) if result_path(one).is_file() else None
            if run is None or run.summary.status != "complete":
                run, resumed = resume(one, endpoint=endpoint, on_event=on_event), True
            arms[name].append(run)
    risk = "The arms were resumed one after the other, so drift in the endpoint may have hit only one of them."
    if resumed:
        stored = stored.model_copy(update={"risks": (risk,)})
        write_atomic(folder / PLAN, stored.model_dump_json(indent=2))
    return _conclude(folder, stored, arms)


def _how_to_finish(folder: Path) -> str:
    return f"Finish the experiment with: fleet experiment {shlex.quote(str(folder))}"


def _conclude(folder: Path, stored: Stored, arms: Arms) -> Outcome:
    if stored.qc and not stored.qc_folder.is_dir():
        raise InputError(f"The QC commands run in {stored.qc_folder}, which is gone. Correct it in {folder / PLAN}.")
    verdict = gate(
        arms["baseline"],
        arms["candidate"],
        qc=stored.qc,
        qc_timeout=stored.qc_timeout,
        qc_folder=stored.qc_folder,
        max_cost_per_pass=stored.max_cost_per_pass,
    )
    runs = [run for name in ARMS for run in arms[name]]
    unfinished = any(run.summary.status != "complete" for run in runs)
    verdict = verdict.model_copy(
        update={
            "reasons": (*verdict.reasons, *[_how_to_finish(folder)] * unfinished),
            "remaining_risk": (*verdict.remaining_risk, *stored.risks),
        }
    )
    write_verdict(folder, verdict)
    write_records(folder, stored, arms, verdict)
    write_report(runs, folder / "report.html")
    return Outcome(verdict, folder)


def _beside(written: str, folder: Path) -> Path:
    return folder / os.path.expanduser(written.replace("\\", "/"))


def _find_suite(name: str, folder: Path) -> Path:
    """Beside the experiment file; else as `fleet bench` would find it."""
    return find_suite(beside if os.path.exists(beside := _beside(name, folder)) else name)


def _selection(plan: Plan, folder: Path, given: Selection) -> Selection:
    written: dict[str, object] = {
        "inventory": plan.inventory and str(_beside(plan.inventory, folder)),
        "sandboxes": parse_vmids(plan.sandboxes) if plan.sandboxes else (),
    }
    if not (given.vmids or given.hosts or given.local):
        written |= {"vmids": parse_vmids(plan.vmids) if plan.vmids else (), "hosts": plan.hosts, "local": plan.local}
    return given.model_copy(update={name: value for name, value in written.items() if not getattr(given, name)})


def _unsound(tasks: list[Path], selection: Selection, on_event: Listener) -> Iterator[str]:
    for suite in tasks:
        on_event(Message(f"Proving that in {suite.name} the oracle scores 1 and doing nothing scores 0."))
        for proof in validate_tasks(suite, selection, on_event):
            if proof.problem:
                yield f"The task {proof.task} cannot measure an agent: {proof.problem}. Mend it, or leave it out."


def _new_folder(parent: Path, name: str) -> Path:
    try:
        parent.mkdir(parents=True, exist_ok=True)
        for number in count(1):
            folder = parent / (name if number == 1 else f"{name}-{number}")
            with suppress(FileExistsError):
                folder.mkdir()
                break
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Results cannot be written to {parent}: {error.strerror}. Choose another --out.") from None
    return folder
