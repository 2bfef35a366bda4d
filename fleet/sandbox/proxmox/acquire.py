"""Acquiring sandboxes: check all of them before touching any, then lease them, then make the missing ones."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from fleet.cluster import guests
from fleet.cluster.api.credentials import Credentials
from fleet.cluster.guard import Guard, GuardError
from fleet.cluster.guests import Guest
from fleet.cluster.hosts import HostsByVmid
from fleet.cluster.transport import node_host, pct_vars
from fleet.cluster.waiting import for_each
from fleet.hosts.inventory import Inventory, Target
from fleet.results.config import Selection
from fleet.sandbox.proxmox import host_keys
from fleet.sandbox.proxmox.container import LeasedContainer
from fleet.sandbox.proxmox.declaration import SandboxDeclaration, declare
from fleet.sandbox.proxmox.login import Reconnecting
from fleet.sandbox.proxmox.machine import ProxmoxMachine
from fleet.sandbox.proxmox.state import ContainerState, check_adoptable, check_usable, find_state

Say = Callable[[str], None]


@dataclass(frozen=True, slots=True)
class SandboxRequest:
    """The sandboxes that a command wants. The guard has accepted their VMIDs."""

    guard: Guard
    declarations: Sequence[SandboxDeclaration]
    seen: Mapping[int, Guest]
    """Every guest that the token may see."""

    def states(self) -> list[tuple[SandboxDeclaration, ContainerState | None]]:
        return for_each(lambda sandbox: (sandbox, find_state(self.guard, self.seen, sandbox)), self.declarations)


class Leased:
    """The sandboxes that this command holds, until `release`."""

    def __init__(self, containers: Sequence[LeasedContainer], seen: Mapping[int, Guest]) -> None:
        self.containers = containers
        self._seen = seen

    @property
    def targets(self) -> list[Target]:
        return [
            target_of(container.declared, container.guest, self._seen, container.proxmox.credentials)
            for container in self.containers
        ]

    @property
    def unreleased(self) -> tuple[int, ...]:
        """After `release`, the VMIDs whose lease Proxmox may still show."""
        return tuple(container.declared.vmid for container in self.containers if container.lease.may_be_recorded)

    def machines(self, connections: Mapping[str, Reconnecting]) -> list[ProxmoxMachine]:
        return [ProxmoxMachine(container, connections[container.declared.name]) for container in self.containers]

    def release(self) -> None:
        for container in self.containers:
            container.lease.ended.set()
        for_each(lambda container: container.lease.release(), self.containers)


def target_of(sandbox: SandboxDeclaration, guest: Guest, seen: Mapping[int, Guest], cluster: Credentials) -> Target:
    """How Ansible reaches the sandbox."""
    if sandbox.pct:
        node = node_host(sandbox.entry, guest.node, seen, cluster.host)
        return Target(sandbox.name, pct_vars(sandbox.entry, node), "sandboxes")
    # An inherited `local` would run untrusted code on the controller.
    local = sandbox.entry.vars.get("ansible_connection") == "local"
    options = host_keys.ssh_options(cluster, sandbox.vmid)
    return Target(sandbox.name, {"ansible_connection": "ssh"} if local else {}, "sandboxes", options)


def declared(selection: Selection, inventory: Inventory) -> tuple[int, ...]:
    """The sandboxes' VMIDs: those of `--sandboxes`, or else the inventory's."""
    return selection.sandboxes or tuple(HostsByVmid(inventory).sandboxes)


def request(
    vmids: Sequence[int], selection: Selection, inventory: Inventory, agent_vmids: Collection[int]
) -> SandboxRequest:
    by_vmid = HostsByVmid(inventory)
    # `--sandboxes` chooses among the inventory's, and is a declaration only where that lists none.
    sandboxes = frozenset(by_vmid.sandboxes or selection.sandboxes)
    agents = frozenset(by_vmid.agents) | (frozenset(agent_vmids) - set(by_vmid.sandboxes))
    guard = Guard(guests.connect(), sandboxes, agents)
    for vmid in vmids:
        guard.check_declared(vmid)
    entries = [by_vmid.with_vmid(vmid, "sandboxes")[0] for vmid in dict.fromkeys(vmids)]
    declarations = [declare(entry, selection.private_key) for entry in entries]
    addresses = [sandbox.address.ip for sandbox in declarations if sandbox.address]
    if len(set(addresses)) < len(addresses):
        raise GuardError("Two sandboxes have the same fleet_address. Give each its own.")
    return SandboxRequest(guard, declarations, guests.list_guests(guard.proxmox))


@contextmanager
def leasing(
    wanted: SandboxRequest, states: Sequence[tuple[SandboxDeclaration, ContainerState | None]]
) -> Iterator[Leased]:
    """Lease the sandboxes that exist. If that or the body fails, all are released."""
    for sandbox, state in states:
        if state:
            wanted.guard.check(sandbox.vmid, state.config)
            wanted.guard.check_free(sandbox.vmid, state.config)
    leased = Leased([LeasedContainer(wanted.guard, sandbox) for sandbox, _ in states], wanted.seen)
    try:
        existing = [
            (container, state) for container, (_, state) in zip(leased.containers, states, strict=True) if state
        ]
        for_each(lambda pair: pair[0].take(pair[1].guest), existing)
        yield leased
    except BaseException:
        leased.release()
        raise


def acquire(
    vmids: Sequence[int],
    selection: Selection,
    inventory: Inventory,
    agent_vmids: Collection[int],
    say: Say,
    adopt: Callable[[Sequence[str]], bool] | None = None,
) -> Leased:
    """Lease the sandboxes, and make the missing ones.

    `adopt` is given the containers that are not yet sandboxes, and answers whether to take their state as clean.
    """
    wanted = request(vmids, selection, inventory, agent_vmids)
    guard, states = wanted.guard, wanted.states()
    to_adopt = {sandbox.vmid: state for sandbox, state in states if adopt and state and state.needs_adopting}

    def check(pair: tuple[SandboxDeclaration, ContainerState | None]) -> None:
        sandbox, state = pair
        if state and sandbox.vmid in to_adopt:
            check_adoptable(guard, sandbox, state)
        else:
            check_usable(guard, sandbox, state)

    for_each(check, states)
    if adopt and to_adopt:
        if not adopt([f"{vmid} ({state.config.hostname})" for vmid, state in to_adopt.items()]):
            raise GuardError("Nothing was adopted or changed.")
        guard.adopting.update(to_adopt)
    with leasing(wanted, states) as leased:
        for sandbox, state in states:
            if state and state.needs_new_snapshot and not state.unfinished:
                say(
                    f"The next reset of sandbox {sandbox.vmid} takes its snapshot {state.snapshot} again, from the "
                    "same clean state but with the container shut down. That can take a minute, once."
                )
        missing = [container for container in leased.containers if container.needs_making]
        for container in missing:
            say(f"Making sandbox {container.declared.vmid} from {container.declared.source}")
        for_each(lambda container: container.make(container.declared.source), missing)
    return leased
