"""Whether the token may do all that a sandbox needs, asked without trying any of it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from fleet.cluster import guests
from fleet.errors import InputError
from fleet.sandbox.proxmox.acquire import Request
from fleet.sandbox.proxmox.creation import DEFAULT_BRIDGE, DEFAULT_STORAGE, recipe_for
from fleet.sandbox.proxmox.declaration import Declaration
from fleet.sandbox.proxmox.survey import survey

if TYPE_CHECKING:
    from fleet.cluster.api.client import Proxmox

TO_RESET = ("VM.Audit", "VM.PowerMgmt", "VM.Snapshot", "VM.Config.Options", "VM.Config.CPU", "VM.Config.Memory")
TO_MAKE = ("VM.Allocate", "VM.Config.Network")


def check_rights(asked: Request, one: Declaration) -> str:
    proxmox = asked.guard.proxmox
    lacking = [
        f"{', '.join(missing)} on {paths[0]}"
        for paths, rights in _needs(asked, one)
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


def _needs(asked: Request, one: Declaration) -> Iterator[tuple[list[str], tuple[str, ...]]]:
    """Rights, with the paths on any of which each will do."""
    proxmox, found = asked.guard.proxmox, survey(asked.guard, asked.seen, one)
    own = [f"/vms/{one.vmid}"]
    if found and not (found.made and one.source):
        yield own, TO_RESET
        return
    recipe = recipe_for(asked.guard, one, one.source, found.guest if found else None)
    pool = recipe.params["pool"]
    places = [f"/pool/{pool}", *own] if pool else own
    if recipe.template:
        template = guests.read_config(proxmox, recipe.template)
        storage, networks = template.storage, list(template.networks.values())
        # The clone is made on the template's bridges, and only then moved.
        networks += [{**first, "bridge": one.bridge} for first in networks[:1] if one.bridge]
        yield places, TO_RESET + TO_MAKE
        yield [f"/vms/{recipe.template.vmid}"], ("VM.Clone",)
    else:
        storage, networks = DEFAULT_STORAGE, [{"bridge": one.bridge or DEFAULT_BRIDGE}]
        yield places, (*TO_RESET, *TO_MAKE, "VM.Config.Disk")
        shelf = f"/storage/{str(recipe.source).partition(':')[0]}"
        if "Datastore.Audit" not in _held(proxmox, shelf):
            yield [shelf], ("Datastore.AllocateSpace",)
    yield [f"/storage/{one.storage or storage}"], ("Datastore.AllocateSpace",)
    if not proxmox.get("version")["release"].startswith("7."):
        granted = list(proxmox.get("access/permissions"))
        yield from ((_bridge_paths(network, granted), ("SDN.Use",)) for network in networks if "bridge" in network)


def _bridge_paths(network: Mapping[str, str], granted: Sequence[str]) -> list[str]:
    """A VLAN has its own path. The token cannot ask which SDN zone a bridge is in, so any zone counts."""
    zones = [path.split("/")[3] for path in granted if path.startswith("/sdn/zones/")]
    place = "/".join(filter(None, [network["bridge"], network.get("tag")]))
    return [f"/sdn/zones/{zone}/{place}" for zone in dict.fromkeys(["localnetwork", *zones])]
