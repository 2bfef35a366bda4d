"""`fleet resume`: finish a stored run. What is left to do is its plan, minus its journals."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from fleet.core import Listener, Message, ignore_event
from fleet.engine.arguments import validated
from fleet.engine.engine import Engine, start_engine
from fleet.engine.ledger import listed_runs
from fleet.engine.plan import AgentPlan, with_model
from fleet.engine.recovery import collect_from_hosts, collect_from_sandboxes
from fleet.engine.replan import replan
from fleet.engine.session import start_ansible
from fleet.engine.store import RunStore
from fleet.errors import InputError
from fleet.hosts.playbooks import describe
from fleet.hosts.session_folder import remove_dead_sessions
from fleet.results.config import RunConfig, Settings
from fleet.results.manifest import MANIFEST, check_manifest
from fleet.results.stored import CONFIG, RESULTS, Run, load, load_config, locate


def resume(
    run: str | Path,
    out: Path = RESULTS,
    endpoint: str | None = None,
    on_event: Listener | None = None,
    timeout: float | None = None,
) -> Run:
    """`endpoint` is needed only for a URL that holds credentials. `timeout` replaces the run's own."""
    listen = on_event or ignore_event
    folder = locate(run, out)
    config = load_config(folder)
    if finished := _already_finished(folder, config):
        remove_dead_sessions()  # Its controller may have been killed on its way out.
        listen(Message("That run is complete already."))
        return finished
    settings = (
        config.settings if timeout is None else validated(Settings, {**dict(config.settings), "timeout": timeout})
    )
    for playbook in config.settings.playbooks:
        if describe(playbook.when, Path(playbook.path)) != playbook:
            raise InputError(f"{playbook.path} has changed since the run began. Undo that, or start a new run.")
    with start_ansible(config.selection) as ansible, RunStore.open(folder, ansible.scratch) as store:
        hosts, plans = replan(ansible, store, endpoint, settings)
        with start_engine(ansible, config.selection, hosts, plans, settings, [store.run_id], listen) as engine:
            return engine.run([[store]], partial(_catch_up, engine, plans, settings))[0]


def _already_finished(folder: Path, config: RunConfig) -> Run | None:
    """The run, if it is complete and cleaned up. Raises `InputError` if its evidence has been altered."""
    if not (folder / MANIFEST).exists():
        return None
    # A controller that died while resuming leaves journals that have outgrown their hashes.
    unsettled = config.run_id in listed_runs()
    if problems := check_manifest(folder, (CONFIG, "suite/") if unsettled else (CONFIG, "suite/", "hosts/")):
        raise InputError(f"{folder} cannot be resumed: {problems[0]}. Restore it, or start a new run.")
    if unsettled or check_manifest(folder, ("../",)):
        return None
    run = load(folder)
    return run if run.summary.status == "complete" else None


def _catch_up(engine: Engine, plans: Sequence[AgentPlan], settings: Settings, store: RunStore) -> list[AgentPlan]:
    """Collect and grade what earlier sessions obtained, then check the agents that have work left."""
    session = engine.session
    if settings != store.config.settings:
        store.reconfigure(settings=settings)
    session.say("Collecting what the runners have finished, and waiting for any that are still at work.")
    journals = {host: store.journals[host] for host in session.persistent_hosts}
    collect_from_hosts(session, store.run_id, journals, stop_runners=False)
    collect_from_sandboxes(session, engine.locks[store.run_id], store, stop_runners=False)
    store.void_ungradable_replies()
    store.grade_journals()

    unfinished = {run.agent.name for run in store.agents if run.rows.stats.rows < len(run.assigned)}
    anyone_can_help = bool(unfinished) and store.config.settings.shard
    checked = engine.preflight.check([p for p in plans if anyone_can_help or p.agent.name in unfinished], store.run_id)
    _refuse_other_models(engine, store, checked)
    # If the endpoint was down when the run began, its only model was not known then.
    models = {plan.agent.name: plan.agent.profile.model for plan in checked}
    agents = tuple(with_model(one, model) if (model := models.get(one.name)) else one for one in store.config.agents)
    if agents != store.config.agents:
        store.reconfigure(agents=agents)
        store.grade_journals()
    return checked


def _refuse_other_models(engine: Engine, store: RunStore, plans: Sequence[AgentPlan]) -> None:
    served_before = {run.agent.name: run.served_models for run in store.agents}
    for plan in plans:
        probe, before = engine.preflight.result(plan, plan.warm_up), served_before[plan.agent.name]
        if probe and probe.served and before and probe.served not in before:
            raise InputError(
                f"{plan.agent.name}'s model was served by {', '.join(sorted(before))}, and is now {probe.served}. "
                "One run cannot mix the two: change it back, or start a new run."
            )
