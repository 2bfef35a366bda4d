"""From `--vmids`, `--hosts`, `--local` or the inventory's agents to hosts that Ansible can connect to."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from fleet.cluster import guests
from fleet.cluster.api.credentials import HOW_TO_SET, is_configured
from fleet.cluster.guests import Guest
from fleet.cluster.hosts import Host, HostsByVmid, host_of
from fleet.cluster.transport import node_host, pct_vars, uses_pct
from fleet.cluster.waiting import for_each
from fleet.errors import HostLost, InputError, OutageError
from fleet.hosts.inventory import Inventory, Target
from fleet.results.config import Selection

if TYPE_CHECKING:
    from fleet.cluster.api.client import Proxmox


def find_hosts(selection: Selection, inventory: Inventory) -> list[Host]:
    """The chosen hosts, each with its `target` or its `problem`. It changes nothing in the cluster.

    Raises `InputError` for bad input, and `OutageError` if every host needs Proxmox and it does not answer.
    """
    if sum(map(bool, (selection.vmids, selection.hosts, selection.local))) > 1:
        raise InputError("Choose agents in one way only: --vmids, --hosts or --local.")
    by_vmid = HostsByVmid(inventory)
    if selection.local:
        return [_local(by_vmid.unlisted(f"local-{n}", None, "agents")) for n in range(1, selection.local + 1)]
    hosts = _chosen(selection, inventory, by_vmid)
    sandboxes = {*by_vmid.sandboxes, *selection.sandboxes} - set(by_vmid.agents)
    agents = [host for host in hosts if host.vmid not in sandboxes]
    found = {host.name: host for host in _locate(agents, named_by_vmid=bool(selection.vmids))}
    return [found.get(host.name) or replace(host, is_sandbox=True) for host in hosts]


def _local(host: Host) -> Host:
    return replace(host, target=Target(host.name, {"ansible_connection": "local"}))


def _chosen(selection: Selection, inventory: Inventory, by_vmid: HostsByVmid) -> list[Host]:
    if selection.vmids:
        groups = {vmid: "sandboxes" if vmid in selection.sandboxes else "agents" for vmid in selection.vmids}
        return [host for vmid, group in groups.items() for host in by_vmid.with_vmid(vmid, group)]
    if selection.hosts:
        if not inventory.matched:
            known = ", ".join(list(inventory.hosts)[:20]) or "none; name an inventory with -i"
            raise InputError(f"--hosts {selection.hosts} matches no host. The inventory's hosts: {known}.")
        return [host_of(inventory.hosts[name]) for name in inventory.matched]
    if agents := [host_of(host) for host in inventory.hosts.values() if "agents" in host.groups]:
        return agents
    raise InputError(
        "No agents were named. Give --vmids, --hosts or --local, or an inventory with an `agents` group "
        "(`fleet init` writes one)."
    )


def _listed_target(host: Host) -> Target | None:
    """How to reach a host, if the inventory says so without Proxmox."""
    if uses_pct(host):
        node = host.vars.get("fleet_node_host")
        return Target(host.name, pct_vars(host, str(node))) if node else None
    if host.vmid is None or host.vars.get("ansible_host") or host.vars.get("ansible_connection") == "local":
        return Target(host.name)
    return None


def _locate(hosts: list[Host], named_by_vmid: bool) -> list[Host]:
    listed = [replace(host, target=_listed_target(host)) for host in hosts]
    without_address = [host for host in listed if host.target is None]
    if without_address and not is_configured():
        first = without_address[0]
        raise InputError(
            f"The address of {first.name} (VMID {first.vmid}) is not known, and there is no Proxmox to ask. "
            f"{HOW_TO_SET} Or give it an ansible_host (with pct, a fleet_node_host) in the inventory."
        )
    # Hosts that have an address are looked up only to say "stopped" sooner and better than SSH would.
    if not without_address and not (named_by_vmid and hosts and is_configured()):
        return listed
    try:
        proxmox = guests.connect(read_tries=2 if without_address else 1)
        seen = guests.list_guests(proxmox)
    except InputError:
        if without_address:
            raise
        return listed
    except OutageError as error:
        if len(without_address) == len(listed):
            raise
        return [host if host.target else replace(host, problem=str(error)) for host in listed]
    if without_address and not seen:
        raise InputError(guests.hidden(proxmox, "any guest"))
    return for_each(lambda host: _look_up(proxmox, seen, host), hosts)


def _look_up(proxmox: "Proxmox", seen: Mapping[int, Guest], host: Host) -> Host:
    target = _listed_target(host)
    try:
        if target is None:
            target = _target_from_proxmox(proxmox, seen, host)
        elif (guest := seen.get(host.vmid or 0)) and guest.kind == "lxc" and not guest.seemed_running:
            _require_running(proxmox, guest)
    except OutageError as error:
        if target is None or isinstance(error, HostLost):
            return replace(host, problem=str(error))
    return replace(host, target=target)


def _require_running(proxmox: "Proxmox", guest: Guest) -> None:
    if not guests.is_running(proxmox, guest):
        raise guests.Stopped(guest)


def _target_from_proxmox(proxmox: "Proxmox", seen: Mapping[int, Guest], host: Host) -> Target:
    assert host.vmid is not None
    guest = seen.get(host.vmid)
    if guest is None:
        if guests.exists(proxmox, host.vmid):
            raise HostLost(guests.hidden(proxmox, f"guest {host.vmid}"))
        raise HostLost(f"{host.vmid} does not exist in the cluster. Check the VMID.")
    if uses_pct(host):
        if guest.kind != "lxc":
            raise HostLost(
                f"{guest.vmid} is a virtual machine, which pct cannot enter. Set fleet_transport: ssh for it."
            )
        _require_running(proxmox, guest)
        return Target(host.name, pct_vars(host, node_host(host, guest.node, seen, proxmox.credentials.host)))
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
    return Target(host.name, {"ansible_host": address})
