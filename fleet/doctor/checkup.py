"""The order of the checks. One that fails hides only those that depend on it."""

from collections.abc import Callable
from functools import partial

from fleet.cluster import guests
from fleet.cluster.api.credentials import is_configured
from fleet.cluster.discovery import Host, find_hosts
from fleet.cluster.waiting import for_each
from fleet.doctor.agents import check_agent
from fleet.doctor.findings import Finding, Notebook
from fleet.doctor.sandboxes import check_bubblewrap, check_in_proxmox, check_inside
from fleet.errors import FleetError, InputError
from fleet.hosts.ansible import Ansible
from fleet.hosts.ansible_connection import AnsibleConnection
from fleet.hosts.inventory import Inventory, Target
from fleet.results.config import Selection
from fleet.sandbox.proxmox import acquire as sandboxes


class Checkup:
    def __init__(self, selection: Selection, endpoint: str | None, model: str | None) -> None:
        self._selection, self._endpoint, self._model = selection, endpoint, model
        self._books: list[Notebook] = []
        self._visits: list[tuple[Target, Callable[[AnsibleConnection], None]]] = []

    def run(self, ansible: Ansible) -> list[Finding]:
        self._check_proxmox()
        try:
            inventory = ansible.inventory()
            vmids = sandboxes.declared(self._selection, inventory)
        except FleetError as error:
            self._book("Inventory").add("inventory", "failed", str(error))
        else:
            hosts = self._plan_agents(inventory)
            self._plan_sandboxes(vmids, inventory, hosts)
            links = ansible.connect([target for target, _ in self._visits])
            for_each(lambda visit: visit[1](links[visit[0].name]), self._visits, workers=32)
        return [finding for book in self._books for finding in book.findings]

    def _book(self, subject: str) -> Notebook:
        self._books.append(Notebook(subject))
        return self._books[-1]

    def _check_proxmox(self) -> None:
        def reach() -> str:
            proxmox = guests.connect()
            return f"version {proxmox.get('version')['version']} at {proxmox.credentials.address}"

        def see() -> str:
            proxmox = guests.connect()
            if seen := guests.list_guests(proxmox):
                return f"{proxmox.credentials.token} sees {len(seen)} of the cluster's guests"
            raise InputError(guests.hidden(proxmox, "any guest"))

        notes = self._book("Proxmox")
        if not is_configured():
            notes.add("connection", "note", "PROXMOX_HOST is not set, so only hosts with an address can be used")
        elif notes.passes("connection", reach):
            notes.passes("token", see)

    def _plan_agents(self, inventory: Inventory) -> list[Host]:
        try:
            hosts = find_hosts(self._selection, inventory)
        except FleetError as error:
            self._fail_once("Agents", "address", error)
            return []
        for host in hosts:
            notes = self._book(host.name)
            if host.problem:
                notes.add("address", "failed", host.problem)
            elif host.target:
                visit = partial(check_agent, notes, host, endpoint=self._endpoint, model=self._model)
                self._visits.append((host.target, visit))
        return hosts

    def _plan_sandboxes(self, vmids: tuple[int, ...], inventory: Inventory, hosts: list[Host]) -> None:
        if not vmids:
            check_bubblewrap(self._book("Sandboxes"))
            return
        agents = [host.vmid for host in hosts if host.vmid and not host.is_sandbox]
        try:
            asked = sandboxes.request(vmids, self._selection, inventory, agents)
        except FleetError as error:
            self._fail_once("Sandboxes", "sandbox", error)
            return
        for one in asked.declarations:
            notes = self._book(one.name)
            if target := check_in_proxmox(notes, asked, one):
                self._visits.append((target, partial(check_inside, notes, asked, one)))

    def _fail_once(self, subject: str, check: str, error: FleetError) -> None:
        if any(finding.detail == str(error) for finding in self._books[0].findings):
            self._book(subject).add(check, "note", "not checked, since Proxmox failed above")
        else:
            self._book(subject).add(check, "failed", str(error))
