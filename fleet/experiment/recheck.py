"""Asking disputed P0 cases again, in both arms, to tell a broken case from a flaky one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fleet.analysis.gate.decision import ExternalChecks, GateInput
from fleet.analysis.wording import counted, some
from fleet.core import Listener, Message
from fleet.engine.bench import bench
from fleet.engine.options import Arm, BenchOptions
from fleet.engine.resume import resume
from fleet.results.history import commands
from fleet.results.stored import Run, load, load_config, result_path

RECHECK = "recheck"
"""The folder of these runs. It is outside the arms' results folders, so that no name of an arm's runs covers them."""

RECHECK_ATTEMPTS = 10
"""Enough to prove a fall from always passing to passing three times in ten."""


def disputed_cases(sides: GateInput, max_cost_per_pass: float | None) -> list[tuple[Run, tuple[str, ...]]]:
    """The baseline's run of each suite with disputed P0 cases, and their ids. Empty if they would decide nothing."""
    verdict = sides.decide(ExternalChecks(max_cost_per_pass=max_cost_per_pass))
    by_suite = defaultdict(list)
    if verdict.decision == "hold":
        for case in verdict.disputed_p0_cases:
            by_suite[case.suite].append(case.id)
    return [(sides.suites[suite], tuple(ids)) for suite, ids in by_suite.items()]


def recheck(
    folder: Path, run: Run, ids: tuple[str, ...], arms: Sequence[Arm], endpoint: str | None, on_event: Listener
) -> tuple[Run, Run]:
    """Both arms' new attempts at these cases of `run`'s suite.

    A recheck that the experiment in `folder` has already begun is finished, never drawn again: repeating it until it
    passed would promote a broken case in the end.
    """
    arms = [replace(arm, name=f"{arm.name}-{RECHECK}", out=folder / RECHECK / arm.name) for arm in arms]
    begun = [_stored_recheck(arm.out, run, ids) for arm in arms]
    if begun[0] and begun[1]:
        return finish_run(begun[0], endpoint, on_event), finish_run(begun[1], endpoint, on_event)
    config = load_config(run.folder)
    repeats = max(RECHECK_ATTEMPTS, config.settings.repeats)
    disputed = f"{counted(len(ids), 'disputed P0 case')} of {config.suite} ({some(ids)})"
    on_event(Message(f"Asking {disputed} again, {repeats} times in each arm."))
    options = BenchOptions(
        [run.folder / "suite" / config.suite],
        config.selection,
        config.settings.model_copy(update={"cases": ids, "repeats": repeats}),
        endpoint or config.overrides.endpoint,
        out=folder / RECHECK,
    )
    before, after = bench(options, arms, on_event)
    return before, after


def complete_run(folder: Path) -> Run | None:
    """The run in `folder`, or None if it must be resumed."""
    run = load(folder) if result_path(folder).is_file() else None
    return run if run and run.summary.status == "complete" else None


def finish_run(folder: Path, endpoint: str | None, on_event: Listener) -> Run:
    return complete_run(folder) or resume(folder, endpoint=endpoint, on_event=on_event)


def _stored_recheck(out: Path, run: Run, ids: tuple[str, ...]) -> Path | None:
    for folder in (listed.folder for command in commands(out) for listed in command):
        config = load_config(folder)
        same_suite = (config.suite, config.suite_sha256) == (run.summary.suite, run.summary.suite_sha256)
        if same_suite and set(config.settings.cases or ()) == set(ids):
            return folder
    return None
