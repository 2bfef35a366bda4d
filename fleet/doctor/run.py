"""The order of the checks. One that fails hides only those that depend on it."""

from collections.abc import Callable
from functools import partial

from fleet.cluster import guests
from fleet.cluster.api.credentials import is_configured
from fleet.cluster.discovery import find_hosts
from fleet.cluster.hosts import Host
from fleet.doctor.agents import check_agent
from fleet.doctor.checklist import Checklist, Diagnosis
from fleet.doctor.sandboxes import check_bubblewrap, check_in_proxmox, check_inside
from fleet.errors import FleetError, InputError
from fleet.hosts.ansible import Ansible
from fleet.hosts.ansible_connection import AnsibleConnection
from fleet.hosts.inventory import Inventory, Target
from fleet.results.config import Selection
from fleet.sandbox.proxmox import acquire as sandboxes
from fleet.threads import parallel_map


class Doctor:
    def __init__(self, selection: Selection, endpoint: str | None, model: str | None) -> None:
        self._selection, self._endpoint, self._model = selection, endpoint, model
        self._checklists: list[Checklist] = []
        self._host_checks: list[tuple[Target, Callable[[AnsibleConnection], None]]] = []

    def run(self, ansible: Ansible) -> list[Diagnosis]:
        self._check_proxmox()
        try:
            inventory = ansible.inventory()
            vmids = sandboxes.declared(self._selection, inventory)
        except FleetError as error:
            self._new_checklist("Inventory").add("inventory", "failed", str(error))
        else:
            hosts = self._plan_agents(inventory)
            self._plan_sandboxes(vmids, inventory, hosts)
            connections = ansible.connect([target for target, _ in self._host_checks])
            parallel_map(lambda check: check[1](connections[check[0].name]), self._host_checks, at_once=32)
        return [diagnosis for checklist in self._checklists for diagnosis in checklist.diagnoses]

    def _new_checklist(self, subject: str) -> Checklist:
        self._checklists.append(Checklist(subject))
        return self._checklists[-1]

    def _check_proxmox(self) -> None:
        def reach() -> str:
            proxmox = guests.connect()
            return f"version {proxmox.get('version')['version']} at {proxmox.credentials.address}"

        def see() -> str:
            proxmox = guests.connect()
            if seen := guests.list_guests(proxmox):
                return f"{proxmox.credentials.token} sees {len(seen)} of the cluster's guests"
            raise InputError(guests.hidden(proxmox, "any guest"))

        checklist = self._new_checklist("Proxmox")
        if not is_configured():
            checklist.add("connection", "note", "PROXMOX_HOST is not set, so only hosts with an address can be used")
        elif checklist.passes("connection", reach):
            checklist.passes("token", see)

    def _plan_agents(self, inventory: Inventory) -> list[Host]:
        try:
            hosts = find_hosts(self._selection, inventory)
        except FleetError as error:
            self._fail_once("Agents", "address", error)
            return []
        for host in hosts:
            checklist = self._new_checklist(host.name)
            if host.problem:
                checklist.add("address", "failed", host.problem)
            elif host.target:
                check = partial(check_agent, checklist, host, endpoint=self._endpoint, model=self._model)
                self._host_checks.append((host.target, check))
        return hosts

    def _plan_sandboxes(self, vmids: tuple[int, ...], inventory: Inventory, hosts: list[Host]) -> None:
        if not vmids:
            check_bubblewrap(self._new_checklist("Sandboxes"))
            return
        agents = [host.vmid for host in hosts if host.vmid and not host.is_sandbox]
        try:
            wanted = sandboxes.request(vmids, self._selection, inventory, agents)
        except FleetError as error:
            self._fail_once("Sandboxes", "sandbox", error)
            return
        for sandbox in wanted.declarations:
            checklist = self._new_checklist(sandbox.name)
            if target := check_in_proxmox(checklist, wanted, sandbox):
                self._host_checks.append((target, partial(check_inside, checklist, wanted, sandbox)))

    def _fail_once(self, subject: str, check: str, error: FleetError) -> None:
        if any(diagnosis.detail == str(error) for diagnosis in self._checklists[0].diagnoses):
            self._new_checklist(subject).add(check, "note", "not checked, since Proxmox failed above")
        else:
            self._new_checklist(subject).add(check, "failed", str(error))
