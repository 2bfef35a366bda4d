"""Proxmox's errors, and their remedies. Nearly all are HTTP 500, so only their wording tells the causes apart."""

import re

from fleet.errors import OutageError


class ProxmoxError(OutageError):
    """A request or a task that failed. `status` is None without an HTTP answer, and 200 for a failed task."""

    def __init__(self, message: str, status: int | None, reason: str) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason

    @property
    def unanswered(self) -> bool:
        """The node's answer never came, so a write may or may not have run."""
        return self.status is None or self.status > 501

    @property
    def locked(self) -> bool:
        return "is locked" in self.reason or "can't lock file" in self.reason

    @property
    def outdated(self) -> bool:
        """The configuration changed since the digest that came with the write."""
        return "detected modified configuration" in self.reason


def remedy(status: int | None, reason: str) -> str:
    if status is None:
        return "Check PROXMOX_HOST, PROXMOX_PORT and the network."
    if "for modifying tag" in reason:
        return "The datacenter restricts tags: allow fleet's under User Tag Access, as docs/cluster.md says."
    if reason == "Permission check failed":  # With no path: Proxmox's answer to making a container without the right.
        return (
            "The token may make containers only in a pool where it has VM.Allocate. Name that pool as fleet_pool in "
            "the variables of the inventory's `sandboxes`; docs/cluster.md has the commands that set it up."
        )
    if lacking := re.search(r"\(/vms/(\d+), VM\.(Allocate|Clone|Config|PowerMgmt|Snapshot)", reason):
        return (
            f"Run `pveum pool modify POOL --vms {lacking[1]}` to add it to the pool where the token has its rights, "
            "and name that pool as fleet_pool. If it is there already, grant that right to both the token and its "
            "user; docs/cluster.md has the commands."
        )
    if status == 403:
        return "Grant that right to both the token and its user; docs/cluster.md has the commands."
    if status > 501:
        return "The node is offline or overloaded; check it."
    if "is locked" in reason:
        return "If no task is at work on it, run `pct unlock` for it on its node."
    if "not most recent snapshot" in reason:
        return "ZFS rolls back only to the newest snapshot: delete the later ones."
    if "protection mode" in reason:
        return "Switch off its protection if it may be destroyed."
    return "The node's task log has more."
