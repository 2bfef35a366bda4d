"""`fleet bench`: plan, check, create the runs, and hand them to the engine."""

import importlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from fleet import __version__
from fleet.cluster.api.credentials import is_configured
from fleet.core import Listener, ignore_event
from fleet.engine.engine import start_engine
from fleet.engine.options import Arm, BenchOptions, check_label
from fleet.engine.outline import Outline, outline
from fleet.engine.plan import AgentPlan, BenchPlan, RunPlan, plan_bench, with_absolute_paths
from fleet.engine.playbooks import check_playbooks
from fleet.engine.session import start_ansible
from fleet.engine.store import RunStore, new_run_id, new_timestamp
from fleet.errors import InputError
from fleet.hosts.ansible import Ansible
from fleet.hosts.archive import zipapp
from fleet.modalities import load_suite
from fleet.report.html import template
from fleet.results.config import Overrides, RunConfig
from fleet.results.stored import Run
from fleet.sandbox.providers import providers_for
from fleet.wire.endpoint import parse_endpoint


def bench(
    options: BenchOptions,
    arms: Sequence[Arm] | None = None,
    on_event: Listener | None = None,
    ansible: Ansible | None = None,
) -> list[Run]:
    """Run each suite on each agent. Returns one run for each suite, or with `arms` each arm's runs in turn.

    `ansible` is one that the caller has already started for `options.selection`.
    Raises `InputError` before any case is sent, or `Interrupted`. An outage gives an incomplete run.
    """
    width = len(arms) if arms else 1
    with _planned(options, arms, ansible) as (ansible, plan), ExitStack() as stack:
        agents = [agent for run in plan.runs for agent in run.agents]
        run_ids, listen = [new_run_id() for _ in plan.runs], on_event or ignore_event
        engine = stack.enter_context(
            start_engine(ansible, plan.selection, plan.hosts, agents, options.settings, run_ids, listen)
        )
        engine.record_use(run_ids[0], None)
        checked = iter(engine.preflight.check(agents, run_ids[0]))
        stores: dict[RunStore, Sequence[AgentPlan]] = {}
        with ExitStack() as on_failure:
            for run_id, run in zip(run_ids, plan.runs, strict=True):
                run = replace(run, agents=[next(checked) for _ in run.agents])
                config = _configure(plan, run, options, run_id, command_id=run_ids[0])
                store = stack.enter_context(RunStore.create(run.arm.out, config, run.suite, ansible.scratch))
                on_failure.callback(store.discard)
                stores[store] = run.agents
            on_failure.pop_all()
        ordered = list(stores)
        groups = [ordered[start : start + width] for start in range(0, len(ordered), width)]
        runs = engine.run(groups, stores.__getitem__, options.resume_command)
    return [run for arm in range(width) for run in runs[arm::width]]


def dry_run(options: BenchOptions, ansible: Ansible | None = None) -> Outline:
    with _planned(options, None, ansible) as (ansible, plan):
        check_playbooks(ansible, plan.hosts, options.settings.playbooks)
        providers = providers_for(plan.selection, ansible.inventory(), plan.hosts, True, lambda text: None)
        return outline(plan, options.settings, [name for provider in providers for name in provider.names()])


@contextmanager
def _planned(
    options: BenchOptions, arms: Sequence[Arm] | None, ansible: Ansible | None
) -> Iterator[tuple[Ansible, BenchPlan]]:
    check_label(options.label)
    if not options.suites:
        raise InputError("Name a suite with --suite. `fleet suite list` shows the shipped ones.")
    options = replace(options, selection=with_absolute_paths(options.selection))
    arms = arms or [Arm("", options.out, {"fleet_params": dict(options.params)} if options.params else {})]
    with ExitStack() as stack:
        ansible = ansible or stack.enter_context(start_ansible(options.selection))
        suites = [load_suite(name) for name in options.suites]
        _load_ahead(options)
        yield ansible, plan_bench(options, suites, arms, ansible.inventory(), ansible.scratch)


def _load_ahead(options: BenchOptions) -> None:
    """Ansible is still reading the inventory, so loading these now takes no time from the run."""
    if options.selection.vmids and is_configured():
        importlib.import_module("fleet.cluster.api.client")
    template()
    zipapp()


def _configure(plan: BenchPlan, run: RunPlan, options: BenchOptions, run_id: str, command_id: str) -> RunConfig:
    variables = dict(run.arm.variables)
    if variables.get("fleet_endpoint"):
        variables["fleet_endpoint"] = parse_endpoint(variables["fleet_endpoint"]).url
    endpoint = parse_endpoint(options.endpoint).url if options.endpoint else None
    return RunConfig(
        run_id=run_id,
        command_id=command_id,
        timestamp=new_timestamp(),
        fleet_version=__version__,
        label=run.arm.name or options.label,
        suite=run.suite.path.name,
        suite_sha256=run.suite.sha256,
        modality=run.suite.modality,
        settings=options.settings,
        selection=plan.selection,
        overrides=Overrides(endpoint=endpoint, models=tuple(options.models), variables=variables),
        agents=tuple(agent.agent for agent in run.agents),
    )
