"""One command's hold on the fleet: its connections to hosts, their runners, and its sandboxes."""

import hashlib
import logging
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from fleet.cluster.hosts import Host
from fleet.core import Listener, Message, SandboxProvider
from fleet.errors import HostLost
from fleet.files import file_lock, state_dir
from fleet.hosts.ansible import Ansible
from fleet.hosts.connection import Completed, Connection
from fleet.hosts.inventory import Target
from fleet.hosts.runner_client import RunnerClient
from fleet.log import MESSAGES
from fleet.results.cleanup import HostCleanup, SandboxReset
from fleet.results.config import Selection
from fleet.results.journal import host_folder, sync_journal
from fleet.sandbox.machine import Machine
from fleet.sandbox.pool import Pool
from fleet.sandbox.providers import providers_for
from fleet.threads import in_background, parallel_map

log = logging.getLogger(__name__)


def start_ansible(selection: Selection) -> Ansible:
    inventory = Path(selection.inventory) if selection.inventory else None
    return Ansible(inventory, selection.hosts, selection.user, selection.private_key)


class Session:
    """Workers are handed a runner or the pool, and never the session itself."""

    def __init__(self, ansible: Ansible, selection: Selection, hosts: Sequence[Host], listen: Listener) -> None:
        self.ansible = ansible
        self.hosts = {host.name: host for host in hosts}
        self.listen = listen
        self.cancel = threading.Event()
        """The one signal that all of the command's work is to end."""
        self.pool = Pool(())
        self.sandboxes: list[Machine] = []
        """The pool's machines, which can be looked into before their first reset."""
        self.leased: list[int] = []
        """The VMIDs of the sandboxes that it holds."""
        self.reset_unused_sandboxes = False
        """Set when an earlier session may have left them dirty."""
        self._selection = selection
        self._connections: dict[str, Connection] = {}
        self._logins: dict[str, Future[Completed]] = {}
        self._problems: dict[str, str] = {}
        self._runners: dict[tuple[str, str], RunnerClient] = {}
        self._pools: list[Pool] = []
        self._unreleased: dict[int, str] = {}
        self._held = ExitStack()

    def say(self, text: str) -> None:
        logging.getLogger(MESSAGES).warning(text)
        self.listen(Message(text))

    @contextmanager
    def sole_user_of(self, endpoints: Iterable[str]) -> Iterator[None]:
        """Two runs on one endpoint would spoil each other's timings, so the second waits."""
        folder = state_dir() / "endpoints"
        folder.mkdir(exist_ok=True)
        with ExitStack() as stack:
            for server in sorted({urlsplit(url).netloc.lower() for url in endpoints}):
                path = folder / hashlib.sha256(server.encode()).hexdigest()[:16]
                try:
                    stack.enter_context(file_lock(path, create=True))
                except BlockingIOError:
                    self.say(f"Waiting for another run on {server} to finish.")
                    stack.enter_context(file_lock(path, create=True, wait=True))
            yield

    def connect(self, needed: Collection[str], with_pool: bool) -> None:
        """Start Ansible's workers for the `needed` hosts, and get hold of the sandboxes."""
        hosts = [host for host in self.hosts.values() if host.name in needed or host.is_sandbox]
        for host in hosts:
            if host.problem:
                self.lose(host.name, f"{host.name}: {host.problem}")
        providers: Sequence[SandboxProvider] = providers_for(
            self._selection, self.ansible.inventory(), list(self.hosts.values()), with_pool, self.say
        )
        targets = [host.target for host in hosts if host.target]
        sandbox_targets = [target for provider in providers for target in self._acquire(provider)]
        connections = self.ansible.connect([*targets, *sandbox_targets])
        self._connections.update({target.name: connections[target.name] for target in targets})
        machines = [machine for provider in providers for machine in provider.machines(connections)]
        self._make_pools(machines, {host.vmid: host.name for host in hosts if host.is_sandbox})
        log.info("hosts: %s; sandboxes: %s", ", ".join(self._connections), ", ".join(one.name for one in machines))

    def _acquire(self, provider: SandboxProvider) -> Sequence[Target]:
        targets = provider.acquire()
        self._held.callback(lambda: self._unreleased.update(provider.release()))
        return targets

    def _make_pools(self, machines: Sequence[Machine], hosts_by_vmid: Mapping[int | None, str]) -> None:
        """A sandbox that was chosen as an agent's host is lent to that agent for the whole session."""
        self.leased = [machine.vmid for machine in machines if machine.vmid]
        self.sandboxes = [machine for machine in machines if machine.vmid not in hosts_by_vmid]
        self.pool = Pool(self.sandboxes)
        self._pools.append(self.pool)
        self._held.callback(self._close_pools)
        for machine in machines:
            if host := hosts_by_vmid.get(machine.vmid):
                self._pools.append(Pool([machine]))
                try:
                    self._connections[host] = self._held.enter_context(self._pools[-1].fresh("serving as agent"))
                except HostLost as error:
                    self.lose(host, str(error))

    def log_in_ahead(self) -> None:
        """While the first host checks the endpoint, log in to the others. Dead hosts then cost one wait in all."""
        for host in list(self._connections)[1:]:
            self._logins[host] = in_background(partial(self._connections[host].run, "true"))

    @property
    def persistent_hosts(self) -> dict[str, int | None]:
        """The VMID of each connected host on which a run may leave something. A sandbox's next reset removes all."""
        return {name: self.hosts[name].vmid for name in self._connections if not self.hosts[name].is_sandbox}

    def lose(self, host: str, why: str) -> None:
        """Give a host up for the rest of the session."""
        if host not in self._problems and not self.cancel.is_set():
            self._problems[host] = why
            self.say(why)

    def problem(self, host: str) -> str | None:
        """Why the host has been given up, if it has."""
        login = self._logins.get(host)
        if login and login.done() and (error := self._logins.pop(host).exception()):
            self.lose(host, str(error))
        return self._problems.get(host)

    def runner(self, run_id: str, host: str) -> RunnerClient:
        if (run_id, host) not in self._runners:
            self._runners[run_id, host] = RunnerClient(self._connections[host], run_id)
        return self._runners[run_id, host]

    def clean_hosts(self, run_id: str, folder: Path | None, hosts: Iterable[str] | None = None) -> list[HostCleanup]:
        """Remove a run's work folders. Each must first be wholly collected, and on the disk, in the run's `folder`."""

        def clean(host: str) -> HostCleanup | None:
            runner = self._runners[run_id, host]
            if runner.uncollected and (folder or host in self._problems):
                why = self._problems.get(host, "its journal has not been collected")
                return HostCleanup(host=host, clean=None, left=(runner.folder,) if runner.used else (), problem=why)
            if not runner.used:
                return None
            if folder:
                sync_journal(host_folder(folder, host))
            return runner.clean()

        reports = parallel_map(
            clean, [host for host in (self.hosts if hosts is None else hosts) if (run_id, host) in self._runners]
        )
        return [report for report in reports if report]

    @property
    def resets(self) -> list[SandboxReset]:
        return sorted((reset for pool in self._pools for reset in pool.resets), key=lambda reset: reset.ended)

    def dirty_sandboxes(self) -> dict[int, str]:
        """After `close`: the sandboxes that could not be reset or given up, and why."""
        last = {reset.vmid: reset for reset in self.resets}
        return self._unreleased | {vmid: reset.problem for vmid, reset in last.items() if vmid and reset.problem}

    def close(self) -> None:
        """Leave the sandboxes clean and give them up, then let Ansible go."""
        self._held.close()
        self.ansible.dismiss()

    def _close_pools(self) -> None:
        if self.reset_unused_sandboxes:
            self.pool.prepare(self.pool.size)
        parallel_map(Pool.close, self._pools)
