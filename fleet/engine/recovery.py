"""Collecting what a dead controller's runners obtained, and cleaning up after it."""

import threading
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from fleet.engine.ledger import RunLock, listed_runs, lock_run
from fleet.engine.remote import collect_leftovers
from fleet.engine.session import Session
from fleet.engine.store import RunStore
from fleet.engine.workers import Replied, Work, WorkEnded, WorkerEvent, run_workers
from fleet.errors import InputError
from fleet.files import state_dir
from fleet.hosts.runner_client import RunnerClient
from fleet.hosts.session_folder import remove_dead_sessions
from fleet.modalities import modality_for
from fleet.results.cleanup import Cleanup
from fleet.results.journal import Journal, host_folder, sync_journal
from fleet.results.stored import CONFIG


def recover(session: Session) -> None:
    """Stop, collect and remove dead controllers' runs, on the machines that this session reaches."""
    remove_dead_sessions()
    for run_id in listed_runs():
        with ExitStack() as stack:
            try:
                lock = stack.enter_context(lock_run(run_id))
            except (InputError, OSError):  # Its controller lives.
                continue
            entry = lock.entry
            hosts = [host for host, vmid in session.persistent_hosts.items() if entry.hosts.get(host, 0) == vmid]
            sandboxes = entry.sandboxes.intersection(session.leased)
            try:
                if hosts or sandboxes or not (entry.hosts or entry.sandboxes):
                    _recover_run(session, run_id, lock, hosts, sandboxes)
            except (InputError, OSError) as error:
                session.say(f"What an earlier run left stays on its hosts, since it cannot be stored: {error}")


def collect_from_hosts(
    session: Session, run_id: str, journals: Mapping[str, Journal | None], stop_runners: bool
) -> list[str]:
    """Copy into `journals` what the run left on those hosts, and return the hosts that answered.

    Runners that are still at work are followed to their end, unless told to `stop_runners`.
    """
    stop, cancel = _signals(session, stop_runners)
    hosts = [host for host in journals if not session.problem(host)]
    work = (_collecting(session.runner(run_id, h), journals[h], stop, partial(session.lose, h)) for h in hosts)
    run_workers(work, cancel)
    return [host for host in hosts if not session.problem(host)]


def collect_from_sandboxes(session: Session, lock: RunLock, store: RunStore | None, stop_runners: bool) -> None:
    """Collect what the run left in the session's sandboxes, and take over the duty to reset them."""
    if lock.abandoned_sandboxes.isdisjoint(session.leased):
        return
    # A trial is steered by its controller, so one that was cut short has nothing to give.
    if store and not modality_for(store.suite).runs_trials:
        stop, cancel = _signals(session, stop_runners)
        work = []
        for machine in session.sandboxes:
            loans = [
                (at, journal) for journal in store.journals.values() for at in journal.notes(f"lent|{machine.name}")
            ]
            if machine.vmid and loans:
                # What is in a sandbox can speak only for the agent that had it last.
                _, journal = max(loans, key=lambda loan: loan[0])
                work.append(_collecting(RunnerClient(machine, store.run_id), journal, stop, lambda why: None))
        run_workers(work, cancel)
        for host in store.journals:
            sync_journal(host_folder(store.folder, host))
    session.reset_unused_sandboxes = True
    lock.abandoned_sandboxes -= set(session.leased)


def _signals(session: Session, stop_runners: bool) -> tuple[threading.Event, threading.Event]:
    """(stop the runners, cancel the collecting). Trouble with another run's leftovers must not cancel this session."""
    if not stop_runners:
        return session.cancel, session.cancel
    stop = threading.Event()
    stop.set()
    return stop, threading.Event()


def _collecting(
    runner: RunnerClient, journal: Journal | None, stop: threading.Event, on_loss: Callable[[str], None]
) -> Work:
    def record(event: WorkerEvent) -> None:
        if isinstance(event, Replied) and journal:
            # Attempts' keys contain `|`. The keys of probes and of installation do not.
            journal.append(*(reply for reply in event.replies if "|" in reply.key))
        elif isinstance(event, WorkEnded) and event.lost:
            on_loss(str(event.lost))

    return Work(partial(collect_leftovers, runner, journal.artifacts if journal else None, stop), record)


def _recover_run(session: Session, run_id: str, lock: RunLock, hosts: list[str], sandboxes: Collection[int]) -> None:
    folder = Path(lock.entry.folder) if lock.entry.folder else None
    with ExitStack() as stack:
        store = None
        journals: dict[str, Journal | None] = dict.fromkeys(hosts)
        if folder and (folder / CONFIG).is_file():
            store = stack.enter_context(RunStore.open(folder, session.ansible.scratch))
            journals = {host: store.journals.get(host) for host in hosts}
        elif folder:  # It was moved or removed. Even so, a journal is never destroyed unread.
            folder = state_dir() / "salvaged" / run_id
            journals = {host: Journal(host_folder(folder, host)) for host in hosts}
        reached = collect_from_hosts(session, run_id, journals, stop_runners=True)
        reports = session.clean_hosts(run_id, folder, reached)
        collect_from_sandboxes(session, lock, store, stop_runners=True)
        if hosts and not (reports or sandboxes):
            return
        if store:
            store.write_results()
            store.finalize(Cleanup(hosts=tuple(reports)))
    lock.record_cleanup(reports, sandboxes)
    if cleaned := [*(report.host for report in reports), *(f"sandbox {vmid}" for vmid in sandboxes)]:
        kept = f" What it had obtained is in {folder}." if folder else ""
        session.say(f"Cleaned up after an earlier run on {', '.join(sorted(cleaned))}.{kept}")
