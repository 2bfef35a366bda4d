"""Getting hold of sandboxes: all are checked before any is touched, then leased, then made where missing."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from fleet.cluster import guests
from fleet.cluster.api.credentials import Credentials
from fleet.cluster.guard import Guard, Refused
from fleet.cluster.guests import Guest
from fleet.cluster.roster import Roster
from fleet.cluster.transport import node_host, pct_vars
from fleet.cluster.waiting import for_each
from fleet.hosts.inventory import Inventory, Target
from fleet.results.config import Selection
from fleet.sandbox.proxmox import host_keys
from fleet.sandbox.proxmox.container import Container
from fleet.sandbox.proxmox.declaration import Declaration, declare
from fleet.sandbox.proxmox.login import Reconnecting
from fleet.sandbox.proxmox.machine import ProxmoxMachine
from fleet.sandbox.proxmox.survey import Survey, check_adoptable, check_usable, survey

Say = Callable[[str], None]


@dataclass(frozen=True, slots=True)
class Request:
    """Sandboxes whose names have passed the guard."""

    guard: Guard
    declarations: Sequence[Declaration]
    seen: Mapping[int, Guest]

    def surveys(self) -> list[tuple[Declaration, Survey | None]]:
        return for_each(lambda one: (one, survey(self.guard, self.seen, one)), self.declarations)


class Leased:
    def __init__(self, containers: Sequence[Container], seen: Mapping[int, Guest]) -> None:
        self.containers = containers
        self._seen = seen

    @property
    def targets(self) -> list[Target]:
        return [target_of(one.declared, one.guest, self._seen, one.proxmox.credentials) for one in self.containers]

    @property
    def unreleased(self) -> tuple[int, ...]:
        """After `release`, the VMIDs whose lease Proxmox may still show."""
        return tuple(one.declared.vmid for one in self.containers if one.lease.may_show)

    def machines(self, links: Mapping[str, Reconnecting]) -> list[ProxmoxMachine]:
        return [ProxmoxMachine(container, links[container.declared.name]) for container in self.containers]

    def release(self) -> None:
        for container in self.containers:
            container.lease.ended.set()
        for_each(lambda container: container.lease.release(), self.containers)


def target_of(one: Declaration, guest: Guest, seen: Mapping[int, Guest], cluster: Credentials) -> Target:
    if one.pct:
        return Target(one.name, pct_vars(one.entry, node_host(one.entry, guest.node, seen, cluster.host)), "sandboxes")
    # An inherited `local` would run untrusted code on the controller.
    local = one.entry.vars.get("ansible_connection") == "local"
    options = host_keys.ssh_options(cluster, one.vmid)
    return Target(one.name, {"ansible_connection": "ssh"} if local else {}, "sandboxes", options)


def declared(selection: Selection, inventory: Inventory) -> tuple[int, ...]:
    """`--sandboxes`, or else the inventory's."""
    return selection.sandboxes or tuple(Roster(inventory).sandboxes)


def request(vmids: Sequence[int], selection: Selection, inventory: Inventory, agent_vmids: Collection[int]) -> Request:
    roster = Roster(inventory)
    # `--sandboxes` chooses among the inventory's, and is a declaration only where that lists none.
    sandboxes = frozenset(roster.sandboxes or selection.sandboxes)
    agents = frozenset(roster.agents) | (frozenset(agent_vmids) - set(roster.sandboxes))
    guard = Guard(guests.connect(), sandboxes, agents)
    for vmid in vmids:
        guard.check_named(vmid)
    entries = [roster.entries(vmid, "sandboxes")[0] for vmid in dict.fromkeys(vmids)]
    declarations = [declare(entry, selection.private_key) for entry in entries]
    addresses = [one.address.ip for one in declarations if one.address]
    if len(set(addresses)) < len(addresses):
        raise Refused("Two sandboxes have the same fleet_address. Give each its own.")
    return Request(guard, declarations, guests.list_guests(guard.proxmox))


@contextmanager
def leasing(asked: Request, surveys: Sequence[tuple[Declaration, Survey | None]]) -> Iterator[Leased]:
    """Lease those that exist. If that or the body fails, all are released."""
    for one, found in surveys:
        if found:
            asked.guard.check(one.vmid, found.config)
            asked.guard.check_free(one.vmid, found.config)
    leased = Leased([Container(asked.guard, one) for one, _ in surveys], asked.seen)
    try:
        existing = [(box, found) for box, (_, found) in zip(leased.containers, surveys, strict=True) if found]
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
    """`adopt` is shown the containers that are not yet sandboxes, and says whether their state is to count as clean."""
    asked = request(vmids, selection, inventory, agent_vmids)
    guard, surveys = asked.guard, asked.surveys()
    strangers = {one.vmid: found for one, found in surveys if adopt and found and found.needs_adopting}

    def check(pair: tuple[Declaration, Survey | None]) -> None:
        one, found = pair
        if found and one.vmid in strangers:
            check_adoptable(guard, one, found)
        else:
            check_usable(guard, one, found)

    for_each(check, surveys)
    if adopt and strangers:
        if not adopt([f"{vmid} ({found.config.hostname})" for vmid, found in strangers.items()]):
            raise Refused("Nothing was adopted or changed.")
        guard.adopting.update(strangers)
    with leasing(asked, surveys) as leased:
        missing = [container for container in leased.containers if container.needs_making]
        for container in missing:
            say(f"Making sandbox {container.declared.vmid} from {container.declared.source}")
        for_each(lambda container: container.make(container.declared.source), missing)
    return leased
