"""Whether the token may do all that a sandbox needs, asked without trying any of it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from fleet.cluster import guests
from fleet.cluster.declaration import Declaration
from fleet.cluster.making import DEFAULT_BRIDGE, DEFAULT_STORAGE, recipe_for
from fleet.cluster.sandboxes import Request
from fleet.cluster.survey import survey
from fleet.errors import InputError

if TYPE_CHECKING:
    from fleet.cluster.client import Proxmox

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
        storage, bridge = template.storage, next(iter(template.networks.values()), {}).get("bridge")
        yield places, TO_RESET + TO_MAKE
        yield [f"/vms/{recipe.template.vmid}"], ("VM.Clone",)
    else:
        storage, bridge = DEFAULT_STORAGE, DEFAULT_BRIDGE
        yield places, (*TO_RESET, *TO_MAKE, "VM.Config.Disk")
    yield [f"/storage/{one.storage or storage}"], ("Datastore.AllocateSpace",)
    if (one.bridge or bridge) and not proxmox.get("version")["release"].startswith("7."):
        yield [f"/sdn/zones/localnetwork/{one.bridge or bridge}"], ("SDN.Use",)
