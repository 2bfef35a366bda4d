"""The state of sandboxes, read without changing anything."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fleet.cluster import guests
from fleet.cluster.guard import Guard, Refused, is_made, why_not_ours
from fleet.cluster.guests import Config, Guest
from fleet.cluster.notes import TAGS, read_notes
from fleet.errors import InputError
from fleet.sandbox.proxmox.creation import recipe_for
from fleet.sandbox.proxmox.declaration import Declaration

if TYPE_CHECKING:
    from fleet.cluster.api.client import Proxmox


@dataclass(frozen=True, slots=True)
class Survey:
    """Of a container that exists."""

    guest: Guest
    config: Config
    has_snapshot: bool

    @property
    def made(self) -> bool:
        return is_made(self.guest.vmid, self.config)

    @property
    def unfinished(self) -> bool:
        return self.made and read_notes(self.config.description).unfinished

    @property
    def needs_adopting(self) -> bool:
        return bool(why_not_ours(self.guest.vmid, self.config)) or not (self.made or self.has_snapshot)


def survey(guard: Guard, seen: Mapping[int, Guest], declared: Declaration) -> Survey | None:
    """None if the VMID is free."""
    proxmox, guest = guard.proxmox, seen.get(declared.vmid)
    if guest is None:
        if guests.exists(proxmox, declared.vmid):
            raise InputError(guests.hidden(proxmox, f"guest {declared.vmid}"))
        return None
    if guest.kind != "lxc":
        raise Refused(f"{guest.vmid} is a virtual machine, and sandboxes are containers. Choose a free VMID.")
    return look_at(proxmox, guest, declared)


def look_at(proxmox: "Proxmox", guest: Guest, declared: Declaration) -> Survey:
    return Survey(guest, guests.read_config(proxmox, guest), declared.snapshot in guests.snapshots(proxmox, guest))


def check_usable(guard: Guard, declared: Declaration, found: Survey | None) -> None:
    """Raises `InputError` unless fleet could make it, or may reset it and has the means to."""
    if found:
        guard.check(declared.vmid, found.config)
    if found is None or found.unfinished or (found.made and not found.has_snapshot):
        recipe_for(guard, declared, declared.source, found.guest if found else None)
    elif not found.has_snapshot:
        raise Refused(
            f"Sandbox {declared.vmid} has no snapshot {declared.snapshot} to return to. "
            f"Run `fleet sandbox up --adopt --vmids {declared.vmid}` to take its present state as clean."
        )
    # A rollback brings back the snapshot's tags, and with them another answer to whose container this is.
    elif guests.read_config(guard.proxmox, found.guest, declared.snapshot).tags & TAGS != found.config.tags & TAGS:
        raise Refused(
            f"The snapshot {declared.snapshot} of {declared.vmid} is from before it was this sandbox, so fleet will "
            "not roll back to it. Delete it or set another fleet_snapshot, then run `fleet sandbox up --adopt`."
        )


def check_adoptable(guard: Guard, declared: Declaration, found: Survey) -> None:
    if found.has_snapshot:
        raise Refused(
            f"{declared.vmid} already has a snapshot {declared.snapshot}, which fleet will not replace. "
            "Delete it, or set another fleet_snapshot."
        )
    if found.config.is_template or not guests.can_snapshot(guard.proxmox, found.guest):
        raise Refused(
            f"{declared.vmid} cannot be snapshotted, so it could never be reset: it is a template, has a bind mount, "
            "or lies on a storage without snapshots. Choose a free VMID and let fleet make the sandbox."
        )
