"""Reading a sandbox's state, and deciding from it whether fleet can use or adopt it. Nothing here writes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fleet.cluster import guests
from fleet.cluster.guard import Guard, GuardError, is_made, why_not_ours
from fleet.cluster.guests import ContainerConfig, Guest
from fleet.cluster.notes import TAGS, read_notes
from fleet.errors import InputError
from fleet.sandbox.proxmox.creation import plan_creation
from fleet.sandbox.proxmox.declaration import SandboxDeclaration
from fleet.sandbox.proxmox.snapshots import clean_snapshot_among, was_taken_stopped

if TYPE_CHECKING:
    from fleet.cluster.api.client import Proxmox


@dataclass(frozen=True, slots=True)
class ContainerState:
    """The state of a container that exists."""

    guest: Guest
    config: ContainerConfig
    snapshot: str | None
    """The snapshot that a reset would roll back to."""
    needs_new_snapshot: bool
    """That snapshot may have been taken while the container ran, so the next reset takes it again."""

    @property
    def made(self) -> bool:
        return is_made(self.guest.vmid, self.config)

    @property
    def unfinished(self) -> bool:
        """fleet began to make it, and stopped before it was ready."""
        return self.made and read_notes(self.config.description).unfinished

    @property
    def needs_adopting(self) -> bool:
        return bool(why_not_ours(self.guest.vmid, self.config)) or not (self.made or self.snapshot)


def find_state(guard: Guard, seen: Mapping[int, Guest], declared: SandboxDeclaration) -> ContainerState | None:
    """None if the VMID is free. `seen` holds the guests that the token may see."""
    proxmox, guest = guard.proxmox, seen.get(declared.vmid)
    if guest is None:
        if guests.exists(proxmox, declared.vmid):
            raise InputError(guests.hidden(proxmox, f"guest {declared.vmid}"))
        return None
    if guest.kind != "lxc":
        raise GuardError(f"{guest.vmid} is a virtual machine, and sandboxes are containers. Choose a free VMID.")
    return read_state(proxmox, guest, declared)


def read_state(proxmox: "Proxmox", guest: Guest, declared: SandboxDeclaration) -> ContainerState:
    config, snapshots = guests.read_config(proxmox, guest), guests.snapshots(proxmox, guest)
    clean = clean_snapshot_among(snapshots, declared.snapshot)
    return ContainerState(guest, config, clean, clean is not None and not was_taken_stopped(snapshots, clean))


def check_usable(guard: Guard, declared: SandboxDeclaration, state: ContainerState | None) -> None:
    """Raises `InputError` unless fleet can make this sandbox, or is allowed and able to reset it."""
    if state:
        guard.check(declared.vmid, state.config)
    if state is None or state.unfinished or (state.made and not state.snapshot):
        plan_creation(guard, declared, declared.source, state.guest if state else None)
    elif not state.snapshot:
        raise GuardError(
            f"Sandbox {declared.vmid} has no snapshot {declared.snapshot} to return to. "
            f"Run `fleet sandbox up --adopt --vmids {declared.vmid}` to take its present state as clean."
        )
    # A rollback brings back the snapshot's tags, which decide whether fleet may change or destroy the container.
    elif guests.read_config(guard.proxmox, state.guest, state.snapshot).tags & TAGS != state.config.tags & TAGS:
        raise GuardError(
            f"The snapshot {state.snapshot} of {declared.vmid} is from before it was this sandbox, so fleet will "
            "not roll back to it. Delete it or set another fleet_snapshot, then run `fleet sandbox up --adopt`."
        )


def check_adoptable(guard: Guard, declared: SandboxDeclaration, state: ContainerState) -> None:
    if state.snapshot:
        raise GuardError(
            f"{declared.vmid} already has a snapshot {state.snapshot}, which fleet will not replace. "
            "Delete it, or set another fleet_snapshot."
        )
    if state.config.is_template or not guests.can_snapshot(guard.proxmox, state.guest):
        raise GuardError(
            f"{declared.vmid} cannot be snapshotted, so it could never be reset: it is a template, has a bind mount, "
            "or is on a storage without snapshots. Choose a free VMID and let fleet make the sandbox."
        )
