"""Handlers that start and stop containers, and take, restore and delete snapshots."""

from contextlib import suppress

from tests.support.proxmox.model import ApiError, Guest
from tests.support.proxmox.reads import has_feature
from tests.support.proxmox.tasks import spawn, spend_time


def warn_without_nesting(cluster, guest, task):
    if cluster.version >= (9, 1) and "nesting=1" not in guest.config.get("features", ""):
        task.warn("Systemd 255 detected. You may need to enable nesting.")


def _late(cluster, node, vmid):
    """The guest, or a placeholder: most calls notice a missing container only inside their task."""
    try:
        return cluster.find(node, vmid)
    except ApiError:
        return Guest(vmid, node, {})


def _power_task(cluster, operation, guest, work):
    if not guest.ha:
        return spawn(cluster, operation, guest, work)

    def request(task):
        spend_time(cluster, task)
        cluster.inject("slow_task", operation, vmid=guest.vmid, seconds=5 * cluster.timing.task)
        spawn(cluster, operation, guest, work)

    return spawn(cluster, operation, guest, request, type="hastart" if operation == "start" else "hastop", flock=False)


def start(cluster, params, node, vmid):
    if cluster.backend.pid(target := _late(cluster, node, vmid)) and target.config:
        raise ApiError(f"CT {vmid} already running")

    def work(task):
        guest = cluster.find(node, vmid)
        if guest.template:
            raise ApiError("you can't start a CT if it's a template")
        guest.check_unlocked()
        if cluster.running(vmid):
            raise ApiError(f"CT {vmid} already running")
        spend_time(cluster, task)
        cluster.mount(guest)
        warn_without_nesting(cluster, guest, task)
        cluster.backend.start(guest)

    return _power_task(cluster, "start", target, work)


def start_detached(cluster, guest):
    """What `start=1` does: a separate task, whose UPID and outcome the caller never learns."""
    with suppress(ApiError):
        start(cluster, {}, guest.node, guest.vmid)


def _running(cluster, node, vmid):
    guest = _late(cluster, node, vmid)
    if not (guest.config and cluster.backend.pid(guest)):
        raise ApiError(f"CT {vmid} not running")
    return guest


def stop(cluster, params, node, vmid):
    guest = _running(cluster, node, vmid)

    def work(task):
        guest.check_unlocked()
        spend_time(cluster, task)
        cluster.backend.stop(guest)

    return _power_task(cluster, "stop", guest, work)


def shutdown(cluster, params, node, vmid):
    guest = _running(cluster, node, vmid)

    def work(task):
        guest.check_unlocked()
        spend_time(cluster, task)
        cluster.backend.shutdown(guest, params.get("timeout", 60))
        if params.get("forceStop"):
            cluster.backend.stop(guest)
        if cluster.running(vmid):
            raise ApiError("container did not stop")

    return _power_task(cluster, "shutdown", guest, work)


def snapshot(cluster, params, node, vmid):
    name = params["snapname"]
    if name in ("current", "vzdump"):
        raise ApiError(f"unable to use snapshot name '{name}' (reserved name)")

    def work(task):
        guest = cluster.find(node, vmid)
        if guest.template:
            raise ApiError("you can't take a snapshot if it's a template")
        guest.check_unlocked()
        if name in guest.snapshots:
            raise ApiError(f"snapshot name '{name}' already used")
        if not has_feature(cluster, guest, "snapshot"):
            raise ApiError("snapshot feature is not available")
        guest.config["lock"] = "snapshot"
        try:
            spend_time(cluster, task)
            cluster.take_snapshot(guest, name, params.get("description", ""))
        finally:
            cluster.unlock(vmid)

    return spawn(cluster, "snapshot", _late(cluster, node, vmid), work)


def _with_snapshot(cluster, node, vmid, name):
    guest = cluster.find(node, vmid)
    if name not in guest.snapshots:
        raise ApiError(f"snapshot '{name}' does not exist")
    return guest


def rollback(cluster, params, node, vmid, snapname):
    def work(task):
        guest = _with_snapshot(cluster, node, vmid, snapname)
        if cluster.storages[guest.storage].kind == "zfspool" and snapname != list(guest.snapshots)[-1]:
            raise ApiError(f"can't rollback, '{snapname}' is not most recent snapshot on '{guest.volume}'")
        with cluster.editing(guest):
            guest.check_unlocked()
            cluster.backend.stop(guest)
            guest.config["lock"] = "rollback"
        spend_time(cluster, task)  # A storage failure leaves the lock behind.
        cluster.backend.rollback(guest, snapname)
        guest.disk_in_use = guest.snapshots[snapname].disk_in_use
        kept = {key: value for key, value in guest.config.items() if key == "description"}
        guest.config = guest.snapshots[snapname].config | kept | {"parent": snapname}
        if params.get("start"):
            start_detached(cluster, guest)

    return spawn(cluster, "rollback", _late(cluster, node, vmid), work, flock=False)


def delete_snapshot(cluster, params, node, vmid, snapname):
    def work(task):
        guest = _with_snapshot(cluster, node, vmid, snapname)
        guest.check_unlocked()
        spend_time(cluster, task)
        cluster.backend.delete_snapshot(guest, snapname)
        parent = guest.snapshots.pop(snapname).config.get("parent")
        for config in (guest.config, *(other.config for other in guest.snapshots.values())):
            if config.get("parent") == snapname:
                del config["parent"]
                config.update({"parent": parent} if parent else {})

    return spawn(cluster, "delete_snapshot", _late(cluster, node, vmid), work, type="vzdelsnapshot")
