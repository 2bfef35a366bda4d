"""Whether the token has every right that a sandbox needs. This asks Proxmox, and tries no write."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from fleet.cluster import guests
from fleet.errors import InputError
from fleet.sandbox.proxmox.acquire import SandboxRequest
from fleet.sandbox.proxmox.creation import DEFAULT_BRIDGE, DEFAULT_STORAGE, plan_creation
from fleet.sandbox.proxmox.declaration import SandboxDeclaration
from fleet.sandbox.proxmox.state import find_state

if TYPE_CHECKING:
    from fleet.cluster.api.client import Proxmox

TO_RESET = ("VM.Audit", "VM.PowerMgmt", "VM.Snapshot", "VM.Config.Options", "VM.Config.CPU", "VM.Config.Memory")
TO_MAKE = ("VM.Allocate", "VM.Config.Network")


def check_rights(wanted: SandboxRequest, sandbox: SandboxDeclaration) -> str:
    proxmox = wanted.guard.proxmox
    lacking = [
        f"{', '.join(missing)} on {paths[0]}"
        for paths, rights in _needs(wanted, sandbox)
        if (missing := sorted(set(rights).difference(*(_held(proxmox, path) for path in paths))))
    ]
    if lacking:
        raise InputError(
            f"The token lacks {'; '.join(lacking)}. Grant these to both the token and its user, as in docs/cluster.md, "
            "and name their pool in fleet_pool."
        )
    return "the token has the rights that it needs"


def _held(proxmox: "Proxmox", path: str) -> set[str]:
    return set(proxmox.get("access/permissions", path=path).get(path, ()))


def _needs(wanted: SandboxRequest, sandbox: SandboxDeclaration) -> Iterator[tuple[list[str], tuple[str, ...]]]:
    """Pairs of paths and rights. Each right is needed on at least one of the paths."""
    proxmox, state = wanted.guard.proxmox, find_state(wanted.guard, wanted.seen, sandbox)
    own = [f"/vms/{sandbox.vmid}"]
    if state and not (state.made and sandbox.source):
        yield own, TO_RESET
        return
    plan = plan_creation(wanted.guard, sandbox, sandbox.source, state.guest if state else None)
    pool = plan.params["pool"]
    paths = [f"/pool/{pool}", *own] if pool else own
    if plan.template:
        template = guests.read_config(proxmox, plan.template)
        storage, networks = template.storage, list(template.networks.values())
        # The clone is made on the template's bridges, and only then moved.
        networks += [{**first, "bridge": sandbox.bridge} for first in networks[:1] if sandbox.bridge]
        yield paths, TO_RESET + TO_MAKE
        yield [f"/vms/{plan.template.vmid}"], ("VM.Clone",)
    else:
        storage, networks = DEFAULT_STORAGE, [{"bridge": sandbox.bridge or DEFAULT_BRIDGE}]
        yield paths, (*TO_RESET, *TO_MAKE, "VM.Config.Disk")
        template_storage = f"/storage/{str(plan.source).partition(':')[0]}"
        if "Datastore.Audit" not in _held(proxmox, template_storage):
            yield [template_storage], ("Datastore.AllocateSpace",)
    yield [f"/storage/{sandbox.storage or storage}"], ("Datastore.AllocateSpace",)
    if not proxmox.get("version")["release"].startswith("7."):
        granted = list(proxmox.get("access/permissions"))
        yield from ((_bridge_paths(network, granted), ("SDN.Use",)) for network in networks if "bridge" in network)


def _bridge_paths(network: Mapping[str, str], granted: Sequence[str]) -> list[str]:
    """A VLAN has its own path. The token cannot ask which SDN zone a bridge is in, so any zone counts."""
    zones = [path.split("/")[3] for path in granted if path.startswith("/sdn/zones/")]
    bridge = "/".join(filter(None, [network["bridge"], network.get("tag")]))
    return [f"/sdn/zones/{zone}/{bridge}" for zone in dict.fromkeys(["localnetwork", *zones])]
