"""The snapshot that holds a sandbox's clean state: taking it, rolling back to it, and replacing it safely.

It must be taken with the container shut down. Proxmox formats ext4 with multi-mount protection, so a snapshot of a
mounted disk looks in use, and each start after a rollback to it waits about 45 seconds. Proxmox does not record
whether a container was running, so fleet marks the snapshots that it took of a stopped one in their description.
"""

from collections.abc import Callable, Mapping

from fleet.cluster import guests
from fleet.cluster.guard import ApiWrite
from fleet.cluster.notes import TAKEN_STOPPED
from fleet.errors import HostLost
from fleet.sandbox.proxmox.lease import Lease


def clean_snapshot_among(snapshots: Mapping[str, str], name: str) -> str | None:
    """The snapshot to roll back to: `name`, or its spare copy if fleet was killed while it replaced `name`."""
    if name in snapshots:
        return name
    return _spare(name) if was_taken_stopped(snapshots, _spare(name)) else None


def was_taken_stopped(snapshots: Mapping[str, str], name: str) -> bool:
    return TAKEN_STOPPED in snapshots.get(name, "")


def _spare(name: str) -> str:
    return f"fleet-spare-{name}"[:40]  # The longest name that Proxmox allows.


class CleanSnapshot:
    """The clean snapshot of one leased container. Each method leaves the container stopped."""

    def __init__(self, lease: Lease, name: str) -> None:
        self._lease = lease
        self._name = name

    def take(self) -> None:
        """Record the present state of the stopped container as clean."""
        self._create(self._name, f"The clean state that fleet returns to.\n{TAKEN_STOPPED}")

    def restore(self, boot_and_shut_down: Callable[[], None]) -> None:
        """Roll back, and replace the snapshot if it may have been taken while the container ran.

        Snapshots cannot be renamed, so a spare one holds the clean state while the old one is deleted and taken again.
        Wherever this is killed, one of the two exists, and the next call begins by rolling back to it.
        """
        name, spare, snapshots = self._name, _spare(self._name), self._list()
        if clean_snapshot_among(snapshots, name) == spare:
            self._roll_back(spare)
            description = snapshots[spare]
        else:
            if name in snapshots and was_taken_stopped(snapshots, spare):
                self._delete(spare)  # Before the rollback, since ZFS rolls back only to the newest snapshot.
            self._roll_back(name)
            if was_taken_stopped(snapshots, name):
                return
            boot_and_shut_down()  # Only mounting and unmounting the disk clears its mark of being in use.
            description = f"{snapshots[name].strip()}\n{TAKEN_STOPPED}".strip()
            self._create(spare, description)
            self._delete(name)
        self._create(name, description)
        self._delete(spare)

    def _list(self) -> dict[str, str]:
        return guests.snapshots(self._lease.guard.proxmox, self._lease.existing_guest)

    def _create(self, name: str, description: str) -> None:
        params = {"snapname": name, "description": description}
        self._lease.change(ApiWrite("post", "snapshot", params, done_if="already used"))
        # "Already used" follows a lost answer, but also an unfinished snapshot, or someone else's, of that name.
        if not was_taken_stopped(self._list(), name):
            vmid = self._lease.vmid
            raise HostLost(
                f"Sandbox {vmid} has a snapshot {name} that is unfinished or not fleet's, and fleet needs that name. "
                f"If it can go, run `pct delsnapshot {vmid} {name} --force` on the node."
            )

    def _roll_back(self, name: str) -> None:
        # Without start=1: Proxmox would not report whether that start worked.
        self._lease.change(ApiWrite("post", f"snapshot/{name}/rollback"))

    def _delete(self, name: str) -> None:
        self._lease.change(ApiWrite("delete", f"snapshot/{name}", done_if=f"snapshot '{name}' does not exist"))
