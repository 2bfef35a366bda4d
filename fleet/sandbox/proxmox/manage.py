"""What `fleet sandbox` does."""

from collections.abc import Callable, Sequence
from typing import Literal

from fleet.cluster import guests
from fleet.cluster.api.errors import remedy
from fleet.cluster.guard import GuardError, active_lease, why_not_ours
from fleet.cluster.waiting import for_each
from fleet.errors import FleetError, InputError, OutageError
from fleet.hosts.ansible import Ansible
from fleet.hosts.inventory import Inventory
from fleet.record import Record
from fleet.results.config import Selection
from fleet.sandbox.machine import SandboxSpec
from fleet.sandbox.marker import Marker
from fleet.sandbox.proxmox.acquire import SandboxRequest, Say, acquire, declared, leasing, request
from fleet.sandbox.proxmox.container import LeasedContainer
from fleet.sandbox.proxmox.declaration import SandboxDeclaration
from fleet.sandbox.proxmox.machine import ProxmoxMachine
from fleet.sandbox.proxmox.state import check_usable, find_state


class SandboxResult(Record):
    """What `up`, `reset` or `down` did to one sandbox, or why it failed."""

    name: str
    vmid: int
    done: str | None = None
    problem: str | None = None


class SandboxStatus(Record):
    """One row of `fleet sandbox status`."""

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


def _request(vmids: Sequence[int], inventory: Inventory) -> SandboxRequest:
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
) -> list[SandboxResult]:
    """Acquire the sandboxes, do `work` on each, and release them. `work` returns a word for what it did."""
    inventory = ansible.inventory()
    leased = acquire(choose(vmids, inventory), _as_selection(vmids, inventory, private_key), inventory, (), say, adopt)
    try:
        machines = leased.machines(ansible.connect(leased.targets))
        return for_each(lambda machine: _attempt(machine.name, machine.vmid, lambda: work(machine)), machines)
    finally:
        leased.release()


def take_down(vmids: Sequence[int], inventory: Inventory) -> list[SandboxResult]:
    wanted = _request(vmids, inventory)
    states = wanted.states()
    for sandbox, state in states:
        if state and state.made and state.config.protected:
            raise GuardError(
                f"Sandbox {sandbox.vmid} has its protection switched on. Switch it off if it may be destroyed."
            )
    with leasing(wanted, states) as leased:
        results = for_each(
            lambda container: _attempt(container.declared.name, container.declared.vmid, lambda: _take_down(container)),
            leased.containers,
        )
    leased.release()
    return results


def _take_down(container: LeasedContainer) -> str:
    if container.lease.guest is None:
        return "already gone"
    if container.made:
        container.destroy()
        return "destroyed"
    container.stop()
    return "stopped, and kept since it was adopted"


def _attempt(name: str, vmid: int, work: Callable[[], str]) -> SandboxResult:
    try:
        return SandboxResult(name=name, vmid=vmid, done=work())
    except FleetError as error:
        return SandboxResult(name=name, vmid=vmid, problem=str(error))


def statuses(vmids: Sequence[int], inventory: Inventory) -> list[SandboxStatus]:
    wanted = _request(vmids, inventory)
    return for_each(lambda sandbox: status_of(wanted, sandbox), wanted.declarations)


def status_of(wanted: SandboxRequest, sandbox: SandboxDeclaration) -> SandboxStatus:
    status = SandboxStatus(name=sandbox.name, vmid=sandbox.vmid)
    try:
        state = find_state(wanted.guard, wanted.seen, sandbox)
        if state is None:
            status = status.model_copy(update={"state": "missing"})
        else:
            lease = active_lease(sandbox.vmid, state.config)
            status = SandboxStatus(
                name=sandbox.name,
                vmid=sandbox.vmid,
                state="running" if guests.is_running(wanted.guard.proxmox, state.guest) else "stopped",
                node=state.guest.node,
                origin=None if why_not_ours(sandbox.vmid, state.config) else "made" if state.made else "adopted",
                snapshot=state.snapshot,
                leased_to=lease.holder if lease else None,
                leased_until=lease.expiry if lease else None,
            )
            if state.config.lock and not lease:
                lock = f"is locked ({state.config.lock})"
                raise OutageError(f"Sandbox {sandbox.vmid} {lock}. {remedy(500, lock)}")
        check_usable(wanted.guard, sandbox, state)
    except FleetError as error:
        return status.model_copy(update={"problem": str(error)})
    return status
