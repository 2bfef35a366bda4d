"""Making a sandbox: a clone of a template, or an unpacked OS template, with an address of its own."""

import threading
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface
from typing import Any

from fleet.cluster import guests
from fleet.cluster.api.errors import ProxmoxError
from fleet.cluster.guard import ApiWrite, Guard
from fleet.cluster.guests import ContainerConfig, Guest
from fleet.cluster.notes import MADE, SANDBOX, TAGS, SandboxNotes, write_notes
from fleet.errors import InputError
from fleet.sandbox.proxmox.declaration import SandboxDeclaration, Source
from fleet.sandbox.proxmox.lease import Lease

DEFAULT_STORAGE, DEFAULT_BRIDGE = "local-lvm", "vmbr0"

# Proxmox locks a template while it clones it, and fails a second clone instead of queueing it.
_CLONING: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)


@dataclass(frozen=True, slots=True)
class CreationPlan:
    """The request that will make a sandbox. `template` is None for an OS template."""

    source: Source
    template: Guest | None
    node: str
    params: Mapping[str, Any]


def plan_creation(guard: Guard, declared: SandboxDeclaration, source: Source | None, old: Guest | None) -> CreationPlan:
    """Raises `InputError` if the sandbox cannot be made. It only reads, so call it before destroying `old`."""
    if source is None:
        raise InputError(
            f"Sandbox {declared.vmid} has to be made, and there is nothing to make it from. "
            "Set fleet_template or fleet_ostemplate in the variables of the inventory's `sandboxes`."
        )
    node = declared.node or (old.node if old and (declared.pct or isinstance(source, str)) else None)
    params = {"hostname": f"fleet-sandbox-{declared.vmid}", "pool": declared.pool or (old.pool if old else None)}
    if isinstance(source, str):
        params |= _os_template_params(declared, source)
        return CreationPlan(source, None, node or _only_node(guard), params)
    template = find_template(guard, source)
    params["pool"] = params["pool"] or template.pool
    params["target"] = node if node != template.node else None
    return CreationPlan(source, template, node or template.node, params)


def find_template(guard: Guard, vmid: int) -> Guest:
    """Raises `InputError` unless `vmid` is a container template that the token may see."""
    template = guests.list_guests(guard.proxmox).get(vmid)
    if template is None and guests.exists(guard.proxmox, vmid):
        raise InputError(guests.hidden(guard.proxmox, f"the template {vmid}"))
    if template is None or template.kind != "lxc":
        raise InputError(f"The cluster has no container template {vmid}. Check fleet_template and fleet_images.")
    guard.check_source(template, guests.read_config(guard.proxmox, template))
    return template


def _os_template_params(declared: SandboxDeclaration, volume: str) -> dict[str, Any]:
    return {
        "ostemplate": volume,
        "rootfs": f"{declared.storage or DEFAULT_STORAGE}:{declared.disk_gb}",
        "net0": f"name=eth0,bridge={declared.bridge or DEFAULT_BRIDGE},ip=dhcp",
        "memory": 1024,
        "unprivileged": 1,
        "features": "nesting=1",
        "ssh-public-keys": None if declared.pct else declared.public_key(),
    }


def _only_node(guard: Guard) -> str:
    nodes = [row["node"] for row in guard.proxmox.get("cluster/resources", type="node")]
    if len(nodes) != 1:
        raise InputError(f"Set fleet_node to the node that holds the OS template: one of {', '.join(sorted(nodes))}.")
    return str(nodes[0])


def make(lease: Lease, declared: SandboxDeclaration, plan: CreationPlan) -> Guest:
    """Create the container already leased and marked unfinished, so that fleet recognizes what a crash leaves."""
    new = Guest(declared.vmid, plan.node, pool=plan.params["pool"])

    def create(**more: Any) -> None:
        notes = SandboxNotes(new.vmid, str(plan.source), unfinished=True, lease=lease.new_record())
        params = {**plan.params, **more, "description": write_notes("", notes)}
        lease.may_be_recorded = True
        lease.guard.create(new, plan.template, params, lease.ended)

    with lease.lock:
        if plan.template is None:
            create()
        else:
            with _CLONING[plan.template.vmid]:
                try:
                    create(**({"full": 1, "storage": declared.storage} if declared.storage else {}))
                except ProxmoxError as error:
                    if "Linked clone feature" not in error.reason:
                        raise
                    create(full=1)
        lease.guest = new
        lease.change(lambda config: ApiWrite("put", "config", _settings(declared, config)))
    return new


def _settings(declared: SandboxDeclaration, config: ContainerConfig) -> dict[str, Any]:
    """The declared settings, and changes to what a clone inherits: tags, protection, `onboot` and static addresses."""
    settings = {
        "tags": ";".join(sorted(config.tags - TAGS | {SANDBOX, MADE})),
        "protection": 0 if config.protected else None,
        "onboot": 0,
        "cores": declared.cores,
        "memory": declared.memory_mb,
    }
    for position, (name, inherited) in enumerate(config.networks.items()):
        network = dict(inherited)
        if "/" in network.get("ip6", ""):
            network = {key: value for key, value in network.items() if key != "gw6"} | {"ip6": "auto"}
        if position == 0 and declared.bridge:
            network["bridge"] = declared.bridge
        if position == 0 and (address := _own_address(declared, network.get("ip", ""))):
            network |= {"ip": str(address)} | ({"gw": str(declared.gateway)} if declared.gateway else {})
        elif "/" in network.get("ip", ""):
            network = {key: value for key, value in network.items() if key != "gw"} | {"ip": "dhcp"}
        if network != inherited:
            settings[name] = ",".join(f"{key}={value}" for key, value in network.items())
    return settings


def _own_address(declared: SandboxDeclaration, inherited: str) -> IPv4Interface | None:
    """`fleet_address`, or `ansible_host` where it lies in the template's static network."""
    if declared.address is None:
        with suppress(ValueError):
            network, address = IPv4Interface(inherited).network, IPv4Address(declared.listed_host or "")
            if address in network:
                return IPv4Interface((address, network.prefixlen))
    return declared.address
