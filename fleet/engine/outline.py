"""What `--dry-run` shows: the schedule of runs that have not begun, in words."""

from collections.abc import Iterator, Sequence

from fleet.engine.plan import BenchPlan, RunPlan, chosen_cases, count_rows
from fleet.engine.schedule import Capacity, RunState, Stage, schedule
from fleet.record import Record
from fleet.results.config import Agent, Settings


class PlannedWave(Record):
    """As many of a stage's agents as can be at work at once."""

    what: str
    agents: tuple[str, ...]
    where: str


class SuiteOutline(Record):
    suite: str
    modality: str
    cases: int
    rows: int
    waves: tuple[PlannedWave, ...]


class Outline(Record):
    agents: tuple[Agent, ...]
    problems: dict[str, str]
    suites: tuple[SuiteOutline, ...]


def outline(plan: BenchPlan, settings: Settings, sandboxes: Sequence[str]) -> Outline:
    return Outline(
        agents=tuple(one.agent for one in plan.runs[0].agents),
        problems={host.name: host.problem for host in plan.hosts if host.problem},
        suites=tuple(_outline_run(run, settings, sandboxes) for run in plan.runs),
    )


def _outline_run(run: RunPlan, settings: Settings, sandboxes: Sequence[str]) -> SuiteOutline:
    cases = len(chosen_cases(run.suite, settings).cases)
    attempts, sharers = range(cases * settings.repeats), len(run.agents) if settings.shard else 1
    agents = []
    for position, plan in enumerate(run.agents):
        own = attempts[position % sharers :: sharers]
        graders = {request.model: own for request in plan.graders}
        agents.append(plan.state(unasked=own, awaiting_graders=graders, awaiting_code=own if plan.languages else ()))
    capacity = Capacity(settings.concurrency, len(sandboxes), settings.mix_models)
    stages = schedule([RunState(cases, settings.repeats, agents)], capacity)
    return SuiteOutline(
        suite=run.suite.path.name,
        modality=run.suite.modality,
        cases=cases,
        rows=count_rows(run.suite, settings, len(run.agents)),
        waves=tuple(wave for stage in stages for wave in _waves(stage, run, sandboxes)),
    )


def _waves(stage: Stage, run: RunPlan, sandboxes: Sequence[str]) -> Iterator[PlannedWave]:
    by_name = {plan.agent.name: plan for plan in run.agents}
    plans = [by_name[key.name] for key in stage.work]
    if stage.purpose == "trials":
        where = f"{', '.join(sandboxes)}, {stage.workers} at a time, reset for each"
        yield PlannedWave(what="run trials", agents=tuple(plan.agent.name for plan in plans), where=where)
        return
    models = ", ".join(dict.fromkeys(plan.driver.model or "the only model" for plan in plans if plan.warm_up))
    asking = f"warm up and ask {models}" if models else "ask"
    what = {"cases": asking, "grading": f"grade with {stage.grader}", "code": "run their code"}[stage.purpose]
    for start in range(0, len(plans), stage.workers):
        wave = plans[start : start + stage.workers]
        sandboxed = sum(
            stage.purpose == "code" or (stage.purpose == "cases" and plan.placement == "sandbox") for plan in wave
        )
        places = ["their hosts"] if sandboxed < len(wave) else []
        places += [f"freshly reset {', '.join(sandboxes[:sandboxed])}"] if sandboxed else []
        where = f"{' and '.join(places)}, {stage.requests_each} at a time each"
        yield PlannedWave(what=what, agents=tuple(plan.agent.name for plan in wave), where=where)
