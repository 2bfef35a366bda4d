"""New runs: plan, check, write the run folders, and conduct."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from fleet import __version__
from fleet.engine.book import Book, new_identity, write_config
from fleet.engine.conduct import Part, conduct, sit
from fleet.engine.ledger import Claim, claim
from fleet.engine.locks import hold
from fleet.engine.needs import Needs
from fleet.engine.options import Arm, BenchOptions, Listener, unheard
from fleet.engine.plan import Outline, Plan, PlannedRun, make_plan, outline, pin
from fleet.engine.readiness import Readiness
from fleet.engine.session import open_site, start_ansible
from fleet.engine.site import Site
from fleet.errors import InputError
from fleet.hosts.ansible import Ansible
from fleet.results.config import Overrides, RunConfig
from fleet.results.stored import Run
from fleet.results.writing import new_run_folder
from fleet.suite.freeze import freeze
from fleet.suite.model import Suite
from fleet.wire.endpoint import parse_endpoint


def bench(
    options: BenchOptions,
    arms: Sequence[Arm] | None = None,
    on_event: Listener | None = None,
    ansible: Ansible | None = None,
) -> list[Run]:
    """Run each suite on each agent: one run for each suite, or with `arms` for each arm and suite, arm by arm.

    Raises `InputError` before any case is sent, or `Interrupted`. An outage gives an incomplete run.
    `ansible` is a session that the caller has already started for `options.selection`.
    """
    with _planned(options, arms, ansible) as (session, plan), ExitStack() as stack:
        planned = [run for group in plan.groups for run in group]
        all_needs = [needs for run in planned for needs in run.needs]
        site = stack.enter_context(open_site(session, plan.selection, plan.hosts, all_needs, on_event or unheard))
        identities = [new_identity() for _ in planned]
        claims = [stack.enter_context(claim(identity["run_id"])) for identity in identities]
        ready = Readiness(site, options.settings, identities[0]["run_id"])
        folders: list[Path] = []
        try:
            claims[0].expect(site)
            checked = iter(ready.check(all_needs))
            parts = []
            for run, identity, held in zip(planned, identities, claims, strict=True):
                needs = [next(checked) for _ in run.needs]
                config = _configure(plan, run, needs, options, {**identity, "command_id": identities[0]["run_id"]})
                folders.append(new_run_folder(run.arm.out, run.suite.path, datetime.fromisoformat(config.timestamp)))
                book = _open(stack, site, folders[-1], config, run.suite, held)
                parts.append(Part(book, held, {one.member.agent.name: one for one in needs}))
        except BaseException:
            site.stop.set()
            for folder in folders:  # No case has been sent, so they hold nothing.
                shutil.rmtree(folder, ignore_errors=True)
            reports = site.clean(ready.run_id, even_uncollected=True)
            site.close()
            for held in claims:
                held.settle(reports if held is claims[0] else (), site.sandboxes, site.untidy_sandboxes())
            raise
        width = len(plan.groups[0])
        groups = [parts[start : start + width] for start in range(0, len(parts), width)]
        runs = conduct(site, ready, groups, partial(sit, site, ready))
    return [run for arm in range(width) for run in runs[arm::width]]


def dry_run(options: BenchOptions, ansible: Ansible | None = None) -> Outline:
    with _planned(options, None, ansible) as (session, plan):
        return outline(session, plan, options)


@contextmanager
def _planned(
    options: BenchOptions, arms: Sequence[Arm] | None, ansible: Ansible | None
) -> Iterator[tuple[Ansible, Plan]]:
    if options.label is not None and (options.label.split(":")[0] in ("", "latest") or "@" in options.label):
        raise InputError("A label cannot be empty, hold `@`, or be `latest`, since those name other things.")
    selection = pin(options.selection)
    with ExitStack() as stack:
        session = ansible or stack.enter_context(start_ansible(selection))
        yield session, make_plan(session, options, selection, arms or [Arm("", options.out)])


def _configure(
    plan: Plan, run: PlannedRun, needs: Sequence[Needs], options: BenchOptions, identity: Mapping[str, str]
) -> RunConfig:
    variables = dict(run.arm.variables)
    if variables.get("fleet_endpoint"):
        variables["fleet_endpoint"] = parse_endpoint(variables["fleet_endpoint"]).url
    endpoint = parse_endpoint(options.endpoint).url if options.endpoint else None
    return RunConfig(
        run_id=identity["run_id"],
        command_id=identity["command_id"],
        timestamp=identity["timestamp"],
        fleet_version=__version__,
        label=run.arm.name or options.label,
        suite=run.suite.path.name,
        suite_sha256=run.suite.sha256,
        modality=run.suite.modality,
        settings=options.settings,
        selection=plan.selection,
        overrides=Overrides(endpoint=endpoint, models=tuple(options.models), variables=variables),
        agents=tuple(one.member.agent for one in needs),
    )


def _open(stack: ExitStack, site: Site, folder: Path, config: RunConfig, suite: Suite[Any], held: Claim) -> Book:
    stack.enter_context(hold(folder))
    freeze(suite, folder / "suite")
    write_config(folder, config)  # Last, since it is what makes the folder a run.
    held.expect(site, folder)
    return stack.enter_context(closing(Book(folder, config, suite, site.ansible.scratch)))
