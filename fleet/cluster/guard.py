"""Every write to Proxmox is made here, after reading the container again to check that fleet may change it.

Proxmox's own protection flag does not stop a rollback, so nothing else keeps an agent safe.
"""

import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from fleet.cluster import guests, lease_files
from fleet.cluster.api.errors import ProxmoxError, remedy
from fleet.cluster.guests import ContainerConfig, Guest
from fleet.cluster.notes import ADOPTED, MADE, SANDBOX, LeaseRecord, read_notes
from fleet.cluster.waiting import polls
from fleet.errors import HostLost, InputError

if TYPE_CHECKING:
    from fleet.cluster.api.client import Proxmox

LOCK_S = 90.0
CREATION_S = 1800.0
TRIES = 3


class GuardError(InputError):
    """fleet may not change this container, or another command holds its lease."""


@dataclass(frozen=True, slots=True)
class ApiWrite:
    """One request that changes a container."""

    method: str
    action: str = ""
    """The path below the container's own."""
    params: Mapping[str, Any] = field(default_factory=dict)
    done_if: str | None = None
    """An error with these words means that the change has already been made, and counts as success."""


def is_made(vmid: int, config: ContainerConfig) -> bool:
    """Whether fleet made this container, and so may destroy it."""
    notes = read_notes(config.description)
    return notes.vmid in (None, vmid) and ADOPTED not in config.tags and (notes.unfinished or MADE in config.tags)


def why_not_ours(vmid: int, config: ContainerConfig) -> str | None:
    """Why this container is not one of fleet's sandboxes, or None if it is."""
    notes = read_notes(config.description)
    if notes.vmid not in (None, vmid):
        return f"{vmid} is a copy of sandbox {notes.vmid}, so its tags are only inherited"
    # A token with rights on a pool cannot tag a container until it exists; until then the note stands in.
    if SANDBOX not in config.tags and not notes.unfinished:
        return f"{vmid} ({config.hostname}) lacks the tag {SANDBOX}"
    return None


def active_lease(vmid: int, config: ContainerConfig) -> LeaseRecord | None:
    """The container's lease, unless it has ended or was only inherited by cloning."""
    notes = read_notes(config.description)
    return notes.lease if notes.vmid == vmid and notes.lease and lease_files.is_active(notes.lease) else None


@dataclass(frozen=True)
class Guard:
    """Writes only to containers that are declared as sandboxes, tagged as such, and leased by this command."""

    proxmox: "Proxmox"
    sandboxes: Collection[int]
    agents: Collection[int]
    adopting: set[int] = field(default_factory=set)
    """The VMIDs that the user has just agreed to adopt. They need no tag yet."""
    left_locked: dict[int, str] = field(default_factory=dict)
    """The error for each VMID that a failed task of ours left locked. Waiting will not unlock it."""

    def check_declared(self, vmid: int) -> None:
        if vmid in self.agents:
            raise GuardError(f"{vmid} is an agent, and fleet never changes one. Name only sandboxes.")
        if vmid not in self.sandboxes:
            raise GuardError(f"{vmid} is not declared a sandbox. If it is one, list it in the inventory's `sandboxes`.")

    def check(self, vmid: int, config: ContainerConfig) -> None:
        self.check_declared(vmid)
        if config.is_template:
            raise GuardError(f"{vmid} is a template, not a sandbox. Name it as fleet_template instead.")
        if vmid not in self.adopting and (cause := why_not_ours(vmid, config)):
            raise GuardError(
                f"{cause}. If fleet may wipe it again and again, run `fleet sandbox up --adopt --vmids {vmid}`."
            )

    def check_free(self, vmid: int, config: ContainerConfig) -> None:
        if lease := active_lease(vmid, config):
            raise GuardError(
                f"Sandbox {vmid} is leased to {lease.holder} until {lease.expiry}. The lease is renewed "
                "while that command runs. Wait for it, or use other sandboxes."
            )

    def change(
        self,
        guest: Guest,
        lease_id: str,
        plan: ApiWrite | Callable[[ContainerConfig], ApiWrite],
        *,
        taking_lease: bool = False,
        give_up: threading.Event | None = None,
        wait_s: float | None = None,
    ) -> None:
        """Make a write under the lease `lease_id`. It must be safe to repeat: locks and lost answers are retried.

        `plan` is the write, or a function that builds it from the container's current configuration.
        """
        self.check_declared(guest.vmid)
        failures: list[ProxmoxError] = []
        obstacle = "is locked"
        for _ in polls(wait_s or LOCK_S, shortest=0.1):
            if give_up and give_up.is_set():
                raise HostLost(f"Sandbox {guest.vmid} has been released.")
            config = guests.read_config(self.proxmox, guest)
            if config.lock:
                obstacle = f"is locked ({config.lock})"
                if failures and not failures[-1].unanswered:
                    advice = f"It left the container locked: run `pct unlock {guest.vmid}`."
                    self.left_locked[guest.vmid] = f"{failures[-1]} {advice}"
                if guest.vmid in self.left_locked:
                    raise HostLost(self.left_locked[guest.vmid])
                continue
            self.left_locked.pop(guest.vmid, None)
            write = plan if isinstance(plan, ApiWrite) else plan(config)
            self._permit(guest.vmid, config, write, lease_id, taking_lease)
            # With the digest, Proxmox refuses the write if what was just checked has changed.
            params = {**write.params, "digest": config.digest} if write.method == "put" else dict(write.params)
            try:
                return self.proxmox.write(write.method, f"{guest.path}/{write.action}".rstrip("/"), params, give_up)
            except ProxmoxError as error:
                if write.done_if and write.done_if in error.reason:
                    return None
                if error.locked or error.outdated:
                    obstacle = f"is locked ({error.reason})"
                    continue
                failures.append(error)
                if len(failures) == TRIES or error.status in (400, 403):
                    raise
        if failures:
            raise failures[-1]
        raise HostLost(f"Sandbox {guest.vmid} {obstacle}, and has stayed so. {remedy(500, obstacle)}")

    def _permit(self, vmid: int, config: ContainerConfig, write: ApiWrite, lease_id: str, taking_lease: bool) -> None:
        self.check(vmid, config)
        lease = read_notes(config.description).lease
        if not lease or lease.id != lease_id:
            if not taking_lease:
                taken = f"{lease.holder} has it now" if lease else "it was removed"
                raise GuardError(f"The lease on sandbox {vmid} is lost: {taken}. This command changes it no further.")
            self.check_free(vmid, config)
        if write.method == "delete" and not write.action.startswith("snapshot/") and not is_made(vmid, config):
            raise GuardError(f"fleet did not make {vmid}, so it will not destroy it.")

    def create(self, new: Guest, source: Guest | None, params: Mapping[str, Any], give_up: threading.Event) -> None:
        """Clone `source`, or unpack an OS template. If another controller was first, the next write finds its lease."""
        self.check_declared(new.vmid)
        if source:
            self.check_source(source, guests.read_config(self.proxmox, source))
        path = f"{source.path}/clone" if source else f"nodes/{new.node}/lxc"
        failures: list[ProxmoxError] = []
        for _ in polls(LOCK_S, shortest=0.1):
            if give_up.is_set():
                raise HostLost(f"Sandbox {new.vmid} has been released.")
            try:
                return self.proxmox.write("post", path, {**params, "newid" if source else "vmid": new.vmid}, give_up)
            except ProxmoxError as error:
                if (error.unanswered or "already exists" in error.reason) and self._appears(new, give_up):
                    return None
                failures.append(error)
                transient = error.unanswered or error.status == 200
                if not error.locked and (not transient or sum(not earlier.locked for earlier in failures) == TRIES):
                    raise
        raise failures[-1]

    def check_source(self, source: Guest, config: ContainerConfig) -> None:
        """Only templates are cloned: cloning locks its source, and a container in use is not clean."""
        if not config.is_template:
            raise GuardError(f"{source.vmid} is not a template. Make one from a spare container with `pct template`.")

    def _appears(self, new: Guest, give_up: threading.Event) -> bool:
        """Wait for a container that may be being created, and say whether it was."""
        for _ in polls(CREATION_S, shortest=0.1):
            if give_up.is_set() or not guests.exists(self.proxmox, new.vmid):
                break
            # It joins its pool, and so becomes visible, only when it is complete.
            seen = guests.list_guests(self.proxmox).get(new.vmid)
            if seen and guests.read_config(self.proxmox, seen).lock != "create":
                return True
        return False
