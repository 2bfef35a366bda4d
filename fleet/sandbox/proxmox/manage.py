"""What `fleet sandbox` does."""

from collections.abc import Callable, Sequence
from typing import Literal

from fleet.cluster import guests, holders
from fleet.cluster.api.errors import remedy
from fleet.cluster.guard import Refused, why_not_ours
from fleet.cluster.notes import read_notes
from fleet.cluster.waiting import for_each
from fleet.errors import FleetError, InputError, OutageError
from fleet.hosts.ansible import Ansible
from fleet.hosts.inventory import Inventory
from fleet.record import Record
from fleet.results.config import Selection
from fleet.sandbox.machine import SandboxSpec
from fleet.sandbox.marker import Marker
from fleet.sandbox.proxmox.acquire import Request, Say, acquire, declared, leasing, request
from fleet.sandbox.proxmox.container import Container
from fleet.sandbox.proxmox.declaration import Declaration
from fleet.sandbox.proxmox.machine import ProxmoxMachine
from fleet.sandbox.proxmox.survey import check_usable, survey


class Outcome(Record):
    name: str
    vmid: int
    done: str | None = None
    problem: str | None = None


class Status(Record):
    name: str
    vmid: int
    state: Literal["running", "stopped", "missing", "unknown"] = "unknown"
    node: str | None = None
    origin: Literal["made", "adopted"] | None = None
    snapshot: str | None = None
    leased_to: str | None = None
    leased_until: str | None = None
    problem: str | None = None
    """Why a run could not use it."""


def choose(vmids: Sequence[int], inventory: Inventory) -> tuple[int, ...]:
    if chosen := tuple(vmids) or declared(Selection(), inventory):
        return chosen
    raise InputError("No sandboxes are declared. List them in the inventory's `sandboxes`; see docs/cluster.md.")


def _as_selection(vmids: Sequence[int], inventory: Inventory, private_key: str | None = None) -> Selection:
    """`--vmids` chooses among the inventory's sandboxes. It declares them only where there is no inventory."""
    return Selection(sandboxes=() if inventory.hosts else tuple(vmids), private_key=private_key)


def _request(vmids: Sequence[int], inventory: Inventory) -> Request:
    return request(choose(vmids, inventory), _as_selection(vmids, inventory), inventory, ())


def bring_up(machine: ProxmoxMachine) -> str:
    machine.bring_up()
    return "ready"


def reset(machine: ProxmoxMachine) -> str:
    marker = Marker()
    marker.plant(machine)
    method = machine.reset(SandboxSpec())
    marker.check_gone(machine)
    return f"reset by {method}"


def with_machines(
    work: Callable[[ProxmoxMachine], str],
    vmids: Sequence[int],
    ansible: Ansible,
    private_key: str | None,
    say: Say,
    adopt: Callable[[Sequence[str]], bool] | None = None,
) -> list[Outcome]:
    inventory = ansible.inventory()
    leased = acquire(choose(vmids, inventory), _as_selection(vmids, inventory, private_key), inventory, (), say, adopt)
    try:
        machines = leased.machines(ansible.connect(leased.targets))
        return for_each(lambda machine: _attempt(machine.name, machine.vmid, lambda: work(machine)), machines)
    finally:
        leased.release()


def take_down(vmids: Sequence[int], inventory: Inventory) -> list[Outcome]:
    asked = _request(vmids, inventory)
    surveys = asked.surveys()
    for one, found in surveys:
        if found and found.made and found.config.protected:
            raise Refused(f"Sandbox {one.vmid} has its protection switched on. Switch it off if it may be destroyed.")
    with leasing(asked, surveys) as leased:
        outcomes = for_each(
            lambda one: _attempt(one.declared.name, one.declared.vmid, lambda: _take_down(one)), leased.containers
        )
    leased.release()
    return outcomes


def _take_down(container: Container) -> str:
    if container.lease.guest is None:
        return "already gone"
    if container.made:
        container.destroy()
        return "destroyed"
    container.stop()
    return "stopped, and kept since it was adopted"


def _attempt(name: str, vmid: int, work: Callable[[], str]) -> Outcome:
    try:
        return Outcome(name=name, vmid=vmid, done=work())
    except FleetError as error:
        return Outcome(name=name, vmid=vmid, problem=str(error))


def statuses(vmids: Sequence[int], inventory: Inventory) -> list[Status]:
    asked = _request(vmids, inventory)
    return for_each(lambda one: status_of(asked, one), asked.declarations)


def status_of(asked: Request, one: Declaration) -> Status:
    status = Status(name=one.name, vmid=one.vmid)
    try:
        found = survey(asked.guard, asked.seen, one)
        if found is None:
            status = status.model_copy(update={"state": "missing"})
        else:
            notes = read_notes(found.config.description)
            claim = notes.claim if notes.vmid == one.vmid and notes.claim and holders.is_in_force(notes.claim) else None
            status = Status(
                name=one.name,
                vmid=one.vmid,
                state="running" if guests.is_running(asked.guard.proxmox, found.guest) else "stopped",
                node=found.guest.node,
                origin=None if why_not_ours(one.vmid, found.config) else "made" if found.made else "adopted",
                snapshot=one.snapshot if found.has_snapshot else None,
                leased_to=claim.holder if claim else None,
                leased_until=claim.expiry if claim else None,
            )
            if found.config.lock and not claim:
                lock = f"is locked ({found.config.lock})"
                raise OutageError(f"Sandbox {one.vmid} {lock}. {remedy(500, lock)}")
        check_usable(asked.guard, one, found)
    except FleetError as error:
        return status.model_copy(update={"problem": str(error)})
    return status
