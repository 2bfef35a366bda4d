"""From `--vmids`, `--hosts`, `--local` or the inventory's agents to hosts that Ansible can connect to."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fleet.cluster import guests
from fleet.cluster.api.credentials import HOW_TO_SET, is_configured
from fleet.cluster.guests import Guest
from fleet.cluster.roster import Entry, Roster, entry_of
from fleet.cluster.transport import node_host, pct_vars, uses_pct
from fleet.cluster.waiting import for_each
from fleet.errors import HostLost, InputError, OutageError
from fleet.hosts.inventory import Inventory, Target
from fleet.results.config import Selection

if TYPE_CHECKING:
    from fleet.cluster.api.client import Proxmox


@dataclass(frozen=True, slots=True)
class Host:
    name: str
    vmid: int | None
    vars: Mapping[str, Any]
    target: Target | None = None
    problem: str | None = None
    """Why it has no target, with the remedy."""
    is_sandbox: bool = False


def find_hosts(selection: Selection, inventory: Inventory) -> list[Host]:
    """Reads only. One host's trouble is its `problem`; bad input, or no Proxmox for any host, is raised."""
    if sum(map(bool, (selection.vmids, selection.hosts, selection.local))) > 1:
        raise InputError("Choose agents in one way only: --vmids, --hosts or --local.")
    roster = Roster(inventory)
    if selection.local:
        return [_local(roster.unlisted(f"local-{n}", None, "agents")) for n in range(1, selection.local + 1)]
    entries = _chosen(selection, inventory, roster)
    sandboxes = {*roster.sandboxes, *selection.sandboxes} - set(roster.agents)
    agents = [entry for entry in entries if entry.vmid not in sandboxes]
    found = {host.name: host for host in _locate(agents, by_vmid=bool(selection.vmids))}
    return [found.get(entry.name) or Host(entry.name, entry.vmid, entry.vars, is_sandbox=True) for entry in entries]


def _local(entry: Entry) -> Host:
    return Host(entry.name, None, entry.vars, Target(entry.name, {"ansible_connection": "local"}))


def _chosen(selection: Selection, inventory: Inventory, roster: Roster) -> list[Entry]:
    if selection.vmids:
        groups = {vmid: "sandboxes" if vmid in selection.sandboxes else "agents" for vmid in selection.vmids}
        return [entry for vmid, group in groups.items() for entry in roster.entries(vmid, group)]
    if selection.hosts:
        if not inventory.matched:
            known = ", ".join(list(inventory.hosts)[:20]) or "none; name an inventory with -i"
            raise InputError(f"--hosts {selection.hosts} matches no host. The inventory's hosts: {known}.")
        return [entry_of(inventory.hosts[name]) for name in inventory.matched]
    if agents := [entry_of(host) for host in inventory.hosts.values() if "agents" in host.groups]:
        return agents
    raise InputError(
        "No agents were named. Give --vmids, --hosts or --local, or an inventory with an `agents` group "
        "(`fleet init` writes one)."
    )


def _as_listed(entry: Entry) -> Target | None:
    """The way to a host, if the inventory alone gives it."""
    if uses_pct(entry):
        host = entry.vars.get("fleet_node_host")
        return Target(entry.name, pct_vars(entry, str(host))) if host else None
    if entry.vmid is None or entry.vars.get("ansible_host") or entry.vars.get("ansible_connection") == "local":
        return Target(entry.name)
    return None


def _locate(entries: list[Entry], by_vmid: bool) -> list[Host]:
    listed = [Host(entry.name, entry.vmid, entry.vars, _as_listed(entry)) for entry in entries]
    unplaced = [host for host in listed if host.target is None]
    if unplaced and not is_configured():
        first = unplaced[0]
        raise InputError(
            f"The address of {first.name} (VMID {first.vmid}) is not known, and there is no Proxmox to ask. "
            f"{HOW_TO_SET} Or give it an ansible_host (with pct, a fleet_node_host) in the inventory."
        )
    # Hosts that have an address are looked up only to say "stopped" sooner and better than SSH would.
    if not unplaced and not (by_vmid and entries and is_configured()):
        return listed
    try:
        proxmox = guests.connect(read_tries=2 if unplaced else 1)
        seen = guests.list_guests(proxmox)
    except InputError:
        if unplaced:
            raise
        return listed
    except OutageError as error:
        if len(unplaced) == len(listed):
            raise
        return [host if host.target else Host(host.name, host.vmid, host.vars, problem=str(error)) for host in listed]
    if unplaced and not seen:
        raise InputError(guests.hidden(proxmox, "any guest"))
    return for_each(lambda entry: _ask(proxmox, seen, entry), entries)


def _ask(proxmox: "Proxmox", seen: Mapping[int, Guest], entry: Entry) -> Host:
    target = _as_listed(entry)
    try:
        if target is None:
            target = _resolve(proxmox, seen, entry)
        elif (guest := seen.get(entry.vmid or 0)) and guest.kind == "lxc" and not guest.seemed_running:
            _require_running(proxmox, guest)
    except OutageError as error:
        if target is None or isinstance(error, HostLost):
            return Host(entry.name, entry.vmid, entry.vars, problem=str(error))
    return Host(entry.name, entry.vmid, entry.vars, target)


def _require_running(proxmox: "Proxmox", guest: Guest) -> None:
    if not guests.is_running(proxmox, guest):
        raise guests.Stopped(guest)


def _resolve(proxmox: "Proxmox", seen: Mapping[int, Guest], entry: Entry) -> Target:
    assert entry.vmid is not None
    guest = seen.get(entry.vmid)
    if guest is None:
        if guests.exists(proxmox, entry.vmid):
            raise HostLost(guests.hidden(proxmox, f"guest {entry.vmid}"))
        raise HostLost(f"{entry.vmid} does not exist in the cluster. Check the VMID.")
    if uses_pct(entry):
        if guest.kind != "lxc":
            raise HostLost(
                f"{guest.vmid} is a virtual machine, which pct cannot enter. Set fleet_transport: ssh for it."
            )
        _require_running(proxmox, guest)
        return Target(entry.name, pct_vars(entry, node_host(entry, guest.node, seen, proxmox.credentials.host)))
    if guest.kind == "lxc":
        config = guests.read_config(proxmox, guest)
        if config.is_template:
            raise HostLost(f"{guest.vmid} is a template, which cannot run. Leave it out.")
        address = guests.container_address(proxmox, guest, config)
    else:
        address = guests.vm_address(proxmox, guest)
    if address is None:
        raise HostLost(
            f"{guest.vmid} is running but has no address. Check its network and DHCP, or set its ansible_host."
        )
    return Target(entry.name, {"ansible_host": address})
