"""The one loop behind bench, resume and regrade: schedule what is open, execute the next stage, and repeat."""

import logging
import platform
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fleet import __version__
from fleet.cluster.hosts import Host
from fleet.core import Listener
from fleet.engine.ledger import RunLock, lock_run
from fleet.engine.plan import AgentPlan
from fleet.engine.playbooks import around_run
from fleet.engine.preflight import Preflight
from fleet.engine.recovery import recover
from fleet.engine.schedule import AgentKey, Capacity, RunState, schedule
from fleet.engine.session import Session
from fleet.engine.stages import ActiveAgent, StageExecutor
from fleet.engine.store import RunStore
from fleet.errors import Interrupted, OutageError
from fleet.hosts.ansible import Ansible
from fleet.log import RunLog, logging_to, mask_in_log
from fleet.results.cleanup import Cleanup, HostCleanup
from fleet.results.config import Selection, Settings
from fleet.results.stored import Run
from fleet.results.writing import write_latest
from fleet.threads import in_background, run_uninterruptibly

log = logging.getLogger(__name__)

PlansFor = Callable[[RunStore], Sequence[AgentPlan]]
"""Gives the checked plans of a run's agents, just before its first stage. An agent without one has nothing to do."""


@contextmanager
def start_engine(
    ansible: Ansible,
    selection: Selection,
    hosts: Sequence[Host],
    plans: Sequence[AgentPlan],
    settings: Settings,
    run_ids: Sequence[str],
    listen: Listener,
) -> Iterator["Engine"]:
    """Take hold of the runs, and of the endpoints, hosts and sandboxes that `plans` need."""
    session, run_log = Session(ansible, selection, hosts, listen), RunLog()
    mask_in_log(secret for plan in plans if plan.endpoint for secret in plan.endpoint.secrets)
    with ExitStack() as stack:
        stack.enter_context(logging_to(run_log))
        log.info(
            "fleet %s, Python %s, Linux %s; %r", __version__, platform.python_version(), platform.release(), settings
        )
        locks = {run_id: stack.enter_context(lock_run(run_id)) for run_id in run_ids}
        stack.enter_context(session.sole_user_of(url for plan in plans if (url := plan.loads[0])))
        stack.enter_context(around_run(session, settings.playbooks if any(plan.is_asked for plan in plans) else ()))
        engine = Engine(session, settings, locks, run_log)
        stack.callback(engine.close)
        session.connect({plan.agent.host for plan in plans if plan.needs_host}, any(p.needs_sandbox for p in plans))
        recover(session)
        yield engine


class Engine:
    def __init__(self, session: Session, settings: Settings, locks: Mapping[str, RunLock], run_log: RunLog) -> None:
        self.session = session
        self.preflight = Preflight(session, settings)
        self.locks = locks
        self._settings = settings
        self._log = run_log
        self._unfinished: Sequence[RunStore] = ()
        self._failure: BaseException | None = None
        self._resets_recorded = 0
        self._started = False
        self._resume_command: str | None = None

    def record_use(self, run_id: str, folder: Path | None) -> None:
        """Enter in the ledger that a run is about to use the session's machines, and to change its `folder`."""
        self.locks[run_id].record_use(self.session.persistent_hosts, self.session.leased, folder)

    def run(
        self, groups: Sequence[Sequence[RunStore]], plans_for: PlansFor, resume_command: str | None = None
    ) -> list[Run]:
        """Finish the runs, group by group. A group is one suite's runs: one, or one for each arm of an experiment.

        Whatever goes wrong, every run is left with its results written, and can be resumed.
        """
        self._unfinished = [store for group in groups for store in group]
        for store in self._unfinished:
            self.record_use(store.run_id, store.folder)
        self._started, self._resume_command = True, resume_command
        runs = run_uninterruptibly(lambda: self._run_groups(groups, plans_for), self._interrupt)
        if self._failure:
            raise self._failure
        return runs

    def close(self) -> None:
        """If no run was started, what the checks left on the hosts is removed."""
        session = self.session
        session.cancel.set()
        reports = {} if self._started else {run_id: session.clean_hosts(run_id, None) for run_id in self.locks}
        session.close()
        for run_id, cleaned in reports.items():
            self.locks[run_id].record_cleanup(cleaned, session.leased, session.dirty_sandboxes())

    def _interrupt(self) -> None:
        """On the caller's thread, for each Ctrl-C."""
        hint = self._resume_hint()
        if isinstance(self._failure, Interrupted):
            raise Interrupted(f"Interrupted again, so the cleaning up was left undone. {hint}")
        self._failure = Interrupted(f"Interrupted; what was obtained is saved. {hint}")
        self.session.cancel.set()
        self.session.say(f"Stopping. {hint}")

    def _resume_hint(self) -> str:
        folders = (str(store.folder) for store in self._unfinished)
        return f"Finish it with: {self._resume_command or shlex.join(['fleet', 'resume', *folders])}"

    def _run_groups(self, groups: Sequence[Sequence[RunStore]], plans_for: PlansFor) -> list[Run]:
        """This is the engine's thread, the only one that touches a run's state from here on."""
        runs: list[Run] = []
        for position, group in enumerate(groups):
            self._unfinished = [store for later in groups[position:] for store in later]
            self._log.write_to([store.folder for store in group])
            try:
                if not self.session.cancel.is_set():
                    self._run_stages(group, plans_for)
            except Exception as error:
                log.error("the run is stopped by %r", error, exc_info=not isinstance(error, Interrupted))
                self.session.cancel.set()
                self._failure = self._failure or (self._disk_error(error) if isinstance(error, OSError) else error)
            try:
                runs += self._finalize(group, is_last=group is groups[-1])
            except OSError as error:
                raise self._disk_error(error) from None
        return runs

    def _run_stages(self, group: Sequence[RunStore], plans_for: PlansFor) -> None:
        agents: dict[AgentKey, ActiveAgent] = {}
        for position, store in enumerate(group):
            plans = {plan.agent.name: plan for plan in plans_for(store)}
            for run in store.agents:
                if plan := plans.get(run.agent.name):
                    agents[AgentKey(position, run.agent.name)] = ActiveAgent(store, run, plan)
                    if plan.is_asked and run.last_note("problem"):
                        run.note("problem", None)  # It was an earlier session's.
        capacity = Capacity(self._settings.concurrency, self.session.pool.size, self._settings.mix_models)
        while not self.session.cancel.is_set():
            states = [self._state(store, [one for one in agents.values() if one.store is store]) for store in group]
            stages = schedule(states, capacity)
            if not stages:
                break
            stage = stages[0]
            work = ", ".join(f"{key.name} ({len(attempts)})" for key, attempts in stage.work.items())
            log.info("stage %s, %d at once: %s", stage.grader or stage.purpose, stage.workers, work)
            StageExecutor(self.session, self.preflight, stage, agents).execute()

    def _state(self, store: RunStore, agents: Sequence[ActiveAgent]) -> RunState:
        for agent in agents:
            if agent.plan.is_asked and (problem := self.preflight.problem(agent.plan)):
                agent.run.stop(problem)
        store.share_out([agent.run for agent in agents if agent.plan.is_asked and not agent.run.stopped])
        states = []
        for agent in agents:
            self.session.listen(agent.progress())
            states.append(agent.state(agent.plan.needs_host and not self.session.problem(agent.plan.agent.host)))
        return RunState(len(store.suite.cases), self._settings.repeats, states)

    def _finalize(self, group: Sequence[RunStore], is_last: bool) -> list[Run]:
        """Hosts are cleaned while results are written. A sandbox's reset is recorded in each run that it served."""
        session = self.session

        def clean() -> list[list[HostCleanup]]:
            for store in group:
                store.sync_plan()
            reports = [session.clean_hosts(store.run_id, store.folder) for store in group]
            if is_last:
                session.close()
            return reports

        for store in group:
            for reset in session.resets[self._resets_recorded :]:
                store.agents[0].note_wave("reset", reset.sandbox, reset.purpose, reset.started, reset.ended)
        cleaning = in_background(clean)
        try:
            runs = [store.write_results() for store in group]
            for run in runs:
                write_latest(run.folder, run.summary)
        finally:
            cleaning.exception()  # Waits for it.
        resets = session.resets[self._resets_recorded :]
        self._resets_recorded += len(resets)
        dirty = session.dirty_sandboxes() if is_last else {}
        for store, run, reports in zip(group, runs, cleaning.result(), strict=True):
            store.finalize(Cleanup(hosts=tuple(reports), resets=tuple(resets)))
            self.locks[store.run_id].record_cleanup(reports, session.leased, dirty)
            totals = run.summary
            log.info("%s: %d of %d passed, %d errors", totals.status, totals.passed, totals.total_tests, totals.errors)
            for report in reports:
                if left := ", ".join(report.left):
                    session.say(f"Left on {report.host}, for `fleet resume` or the next run there: {left}")
        for vmid, why in dirty.items():
            session.say(f"Sandbox {vmid} is left for `fleet resume` or the next run that uses it: {why}")
        return runs

    def _disk_error(self, error: OSError) -> OutageError:
        what = error.filename or "the results"
        return OutageError(f"Cannot write {what}: {error.strerror}. Fix that. {self._resume_hint()}")
