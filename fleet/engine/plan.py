"""What a bench will do, worked out without touching a host, an endpoint or a sandbox."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fleet.cluster.api.credentials import is_configured
from fleet.cluster.discovery import Host, find_hosts
from fleet.engine.agents import Member, members_of
from fleet.engine.book import MOST_ROWS
from fleet.engine.needs import Needs, needs_of, share, turns
from fleet.engine.options import Arm, BenchOptions
from fleet.engine.site import LOCAL_SANDBOXES, sandbox_vmids
from fleet.errors import InputError
from fleet.hosts.ansible import Ansible, default_inventory
from fleet.modalities import load_suite
from fleet.record import Record
from fleet.report.html import template
from fleet.results.config import Agent, Selection
from fleet.suite.model import Suite


@dataclass(frozen=True)
class PlannedRun:
    suite: Suite[Any]
    arm: Arm
    needs: Sequence[Needs]


@dataclass(frozen=True)
class Plan:
    selection: Selection
    hosts: Sequence[Host]
    groups: Sequence[Sequence[PlannedRun]]
    """For each suite, a run for each arm."""


class Step(Record):
    what: str
    agents: tuple[str, ...]
    where: str


class SuiteOutline(Record):
    suite: str
    modality: str
    cases: int
    rows: int
    waves: tuple[Step, ...]


class Outline(Record):
    """A plan as `--dry-run` shows it."""

    agents: tuple[Agent, ...]
    problems: dict[str, str]
    suites: tuple[SuiteOutline, ...]


def pin(selection: Selection) -> Selection:
    """With paths that mean the same from any folder, as a later resume needs."""
    inventory = default_inventory(Path(selection.inventory) if selection.inventory else None)
    key = selection.private_key and str(Path(selection.private_key).expanduser().absolute())
    return selection.model_copy(update={"inventory": inventory and str(inventory.absolute()), "private_key": key})


def make_plan(ansible: Ansible, options: BenchOptions, selection: Selection, arms: Sequence[Arm]) -> Plan:
    if not options.suites:
        raise InputError("Name a suite with --suite. `fleet suite list` shows the shipped ones.")
    settings = options.settings
    suites = [load_suite(name) for name in options.suites]
    _load_ahead(selection)
    inventory = ansible.inventory()
    named = (
        selection.vmids
        or selection.hosts
        or selection.local
        or any("agents" in h.groups for h in inventory.hosts.values())
    )
    if not named and settings.agent in ("oracle", "nop") and all(suite.modality == "task" for suite in suites):
        selection = selection.model_copy(update={"local": 1})
    hosts = find_hosts(selection, inventory)
    lent = {host.name for host in hosts if host.is_sandbox}
    teams = [members_of(hosts, options.endpoint, options.models, arm.variables) for arm in arms]
    for team in teams:
        _refuse_unequal_shards(team, settings.shard)
        for suite in suites:
            rows = len(suite.cases) * settings.repeats * (1 if settings.shard else len(team))
            if rows > MOST_ROWS:
                raise InputError(f"{rows:,} rows are more than the {MOST_ROWS:,} that one run can hold. Split it up.")
    groups = [
        [
            PlannedRun(suite, arm, [needs_of(m, suite, settings, ansible.scratch, m.agent.host in lent) for m in team])
            for arm, team in zip(arms, teams, strict=True)
        ]
        for suite in suites
    ]
    return Plan(selection, hosts, groups)


def _load_ahead(selection: Selection) -> None:
    """Ansible is still starting, so now is the time to load what will be needed later."""
    if selection.vmids and is_configured():
        importlib.import_module("fleet.cluster.api.client")
    template()


def _refuse_unequal_shards(team: Sequence[Member], shard: bool) -> None:
    first = team[0].agent
    for other in (member.agent for member in team if shard):
        if differing := [name for name, value in first.profile if getattr(other.profile, name) != value]:
            raise InputError(
                f"--shard needs identical agents, but {first.name} and {other.name} differ in {', '.join(differing)}. "
                "Choose agents with one profile, or leave --shard out."
            )


def outline(ansible: Ansible, plan: Plan, options: BenchOptions) -> Outline:
    vmids = sandbox_vmids(ansible, plan.selection, plan.hosts)
    boxes = [f"sandbox {vmid}" for vmid in vmids] or [f"bubblewrap-{n + 1}" for n in range(LOCAL_SANDBOXES)]
    return Outline(
        agents=tuple(needs.member.agent for needs in plan.groups[0][0].needs),
        problems={host.name: host.problem for host in plan.hosts if host.problem},
        suites=tuple(_outline_run(run, options, boxes) for group in plan.groups for run in group),
    )


def _outline_run(run: PlannedRun, options: BenchOptions, boxes: Sequence[str]) -> SuiteOutline:
    settings, steps = options.settings, []

    def in_waves(what: str, group: Sequence[Needs], size: int, where: str | None = None) -> None:
        for start in range(0, len(group), size):
            names = tuple(needs.member.agent.name for needs in group[start : start + size])
            steps.append(
                Step(what=what, agents=names, where=where or f"freshly reset {', '.join(boxes[: len(names)])}")
            )

    for turn in turns(run.needs, lambda needs: needs.turn, settings.mix_models):
        at_once, each_has = share(settings.concurrency, len(turn))
        models = ", ".join(dict.fromkeys(n.member.agent.profile.model or "the only model" for n in turn if n.warm_up))
        asking = f"warm up and ask {models}" if models else "ask"
        in_waves(
            asking,
            [n for n in turn if n.way in ("model", "live command")],
            at_once,
            f"their hosts, {each_has} at a time each",
        )
        in_waves(
            "install and ask the command", [n for n in turn if n.way == "sandboxed command"], min(at_once, len(boxes))
        )
        in_waves("run trials", [n for n in turn if n.way == "trials"], len(turn), f"{', '.join(boxes)}, reset for each")
    for grader in dict.fromkeys(request.model for needs in run.needs for request in needs.graders):
        in_waves(f"grade with {grader}", run.needs, len(run.needs), "their hosts")
    in_waves("run their code", [needs for needs in run.needs if needs.languages], len(boxes))
    cases = len(run.suite.cases)
    rows = cases * settings.repeats * (1 if settings.shard else len(run.needs))
    return SuiteOutline(
        suite=run.suite.path.name, modality=run.suite.modality, cases=cases, rows=rows, waves=tuple(steps)
    )
