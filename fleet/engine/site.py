"""The machines of one session: agents' hosts, their runners and the sandboxes."""

import threading
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from fleet.cluster.discovery import Host
from fleet.cluster.roster import Roster
from fleet.engine.options import Listener, Message
from fleet.engine.threads import each
from fleet.errors import HostLost
from fleet.hosts.ansible import Ansible
from fleet.hosts.connection import Connection
from fleet.hosts.runner_client import RunnerClient
from fleet.results.cleanup import HostCleanup, SandboxReset
from fleet.results.config import Selection

if TYPE_CHECKING:
    from fleet.sandbox.machine import Machine
    from fleet.sandbox.pool import Pool
    from fleet.sandbox.proxmox.acquire import Leased

LOCAL_SANDBOXES = 2


def sandbox_vmids(ansible: Ansible, selection: Selection, hosts: Sequence[Host]) -> list[int]:
    """Where untrusted work goes: the declared sandboxes, apart from any that serve as agents. None means bubblewrap."""
    serving = {host.vmid for host in hosts if host.is_sandbox}
    return [vmid for vmid in selection.sandboxes or Roster(ansible.inventory()).sandboxes if vmid not in serving]


class Site:
    def __init__(self, ansible: Ansible, selection: Selection, hosts: Sequence[Host], listen: Listener) -> None:
        self.ansible = ansible
        self.hosts = {host.name: host for host in hosts}
        self.listen = listen
        self.stop = threading.Event()
        self.problems: dict[str, str] = {}
        """The hosts that cannot be used, and why."""
        self.shells: dict[str, Connection] = {}
        self.sandboxes: list[int] = []
        """The Proxmox containers that it has leased."""
        self.as_found: list[Machine] = []
        """The pool's containers, for looking into before their first reset."""
        self.owes_resets = False
        """An earlier session may have left them dirty, so even those that this one never uses are reset."""
        self.resets_recorded = 0
        self._selection = selection
        self._runners: dict[tuple[str, str], RunnerClient] = {}
        self._pools: list[Pool] = []
        self._leased: Leased | None = None
        self._held = ExitStack()
        self._lock = threading.Lock()

    @property
    def pool(self) -> "Pool":
        return self._pools[0]

    @property
    def resets(self) -> list[SandboxReset]:
        return sorted((reset for pool in self._pools for reset in pool.resets), key=lambda reset: reset.ended)

    def connect(self, needed: Collection[str], sandboxes: bool) -> None:
        """Start Ansible's workers for the `needed` hosts, and get hold of sandboxes if they are wanted."""
        hosts = [host for host in self.hosts.values() if host.name in needed]
        for host in hosts:
            if host.problem:
                self.lose(host.name, f"{host.name}: {host.problem}")
        targets = [host.target for host in hosts if host.target]
        serving = [host for host in hosts if host.is_sandbox]
        if not (sandboxes or serving):
            self.shells.update(self.ansible.connect(targets))
            return

        from fleet.sandbox.bubblewrap.machine import local_machines
        from fleet.sandbox.pool import Pool
        from fleet.sandbox.proxmox.acquire import acquire

        working = sandbox_vmids(self.ansible, self._selection, list(self.hosts.values())) if sandboxes else []
        machines: list[Machine] = local_machines(LOCAL_SANDBOXES) if sandboxes and not working else []
        if vmids := working + [host.vmid for host in serving if host.vmid]:
            agents = [host.vmid for host in self.hosts.values() if host.vmid and not host.is_sandbox]
            leased = acquire(vmids, self._selection, self.ansible.inventory(), agents, self.say)
            self._held.callback(leased.release)
            self._leased, self.sandboxes = leased, vmids
            links = self.ansible.connect([*targets, *leased.targets])
            machines += leased.machines(links)
        else:
            links = self.ansible.connect(targets)
        self.shells.update({target.name: links[target.name] for target in targets})
        lent = {host.vmid: host for host in serving}
        self._pools.append(Pool([machine for machine in machines if machine.vmid not in lent]))
        self._held.callback(self._close_pools)
        self.as_found = [machine for machine in machines if machine.vmid in working]
        for machine in machines:
            if host_served := lent.get(machine.vmid):
                self._pools.append(Pool([machine]))
                try:
                    self.shells[host_served.name] = self._held.enter_context(self._pools[-1].fresh("serving as agent"))
                except HostLost as error:
                    self.lose(host_served.name, str(error))

    def open_connections(self) -> None:
        """Begin to connect to every host, without waiting: one host's checks leave the others time for that."""

        def reach(host: str) -> None:
            try:
                self.shells[host].run("true")
            except HostLost as error:
                self.lose(host, str(error))

        for host in [name for name in self.shells if name not in self.problems][1:]:
            threading.Thread(target=reach, args=(host,), daemon=True).start()

    def say(self, text: str) -> None:
        self.listen(Message(text))

    def lose(self, host: str, why: str) -> None:
        if host not in self.problems and not self.stop.is_set():
            self.problems[host] = why
            self.say(why)

    def runner(self, run_id: str, host: str) -> RunnerClient:
        """Raises `HostLost` for a host that has been given up."""
        if host in self.problems:
            raise HostLost(self.problems[host])
        with self._lock:
            if (run_id, host) not in self._runners:
                self._runners[run_id, host] = RunnerClient(self.shells[host], run_id)
            return self._runners[run_id, host]

    def clean(self, run_id: str, even_uncollected: bool = False) -> list[HostCleanup]:
        """Clean every host that the run has used, but for any whose journal has not been collected."""
        reports: dict[str, HostCleanup] = {}

        def clean_one(host: str) -> None:
            runner = self._runners[run_id, host]
            if runner.uncollected and (host in self.problems or not even_uncollected):
                why = self.problems.get(host, "its journal has not been collected")
                left = (runner.folder,) if runner.visited else ()
                reports[host] = HostCleanup(host=host, clean=None, left=left, problem=why)
            elif runner.visited:
                reports[host] = runner.clean()

        each(clean_one, [host for run, host in list(self._runners) if run == run_id], threading.Event())
        return [reports[host] for host in self.hosts if host in reports]

    def untidy_sandboxes(self) -> dict[int, str]:
        """Once closed: those that it could not reset or give up, and why."""
        last = {reset.vmid: reset for reset in self.resets}
        leased = dict.fromkeys(self._leased.unreleased if self._leased else (), "Proxmox still shows its lease.")
        return leased | {vmid: reset.problem for vmid, reset in last.items() if vmid and reset.problem}

    def close(self) -> None:
        """Leave the sandboxes clean and give them up, then let Ansible go."""
        self._held.close()
        self.ansible.dismiss()

    def _close_pools(self) -> None:
        if self.owes_resets:
            self.pool.prepare(self.pool.size)
        each(lambda pool: pool.close(), self._pools, threading.Event())
