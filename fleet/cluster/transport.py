"""How a guest is reached: its own sshd, or `pct exec` on its node."""

from collections.abc import Mapping
from typing import Any

from fleet.cluster.guests import Guest
from fleet.cluster.hosts import Host
from fleet.errors import InputError


def uses_pct(entry: Host) -> bool:
    transport = str(entry.vars.get("fleet_transport") or "ssh").strip().lower()
    if transport not in ("ssh", "pct"):
        raise InputError(f"The fleet_transport of {entry.name} is {transport[:40]!r}. Make it ssh or pct.")
    if transport == "pct" and entry.vmid is None:
        raise InputError(f"{entry.name} has fleet_transport: pct but no vmid. Give it one.")
    return transport == "pct"


def node_host(entry: Host, node: str, guests: Mapping[int, Guest], proxmox_host: str) -> str:
    """The node's SSH address. The API gives nodes' addresses only to tokens with far wider rights than ours."""
    known = entry.vars.get("fleet_node_hosts") or {}
    if not isinstance(known, Mapping):
        raise InputError("fleet_node_hosts must map node names to addresses, such as {pve1: pve1.example}.")
    single_node = all(guest.node == node for guest in guests.values())
    return str(entry.vars.get("fleet_node_host") or known.get(node) or (proxmox_host if single_node else node))


def pct_vars(entry: Host, host: str) -> dict[str, Any]:
    return {"ansible_connection": "pct", "vmid": entry.vmid, "fleet_node_host": host}
