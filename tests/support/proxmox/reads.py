"""Handlers that change nothing. Each takes the cluster, the path's values and the verified parameters."""

import time

from tests.support.proxmox import access
from tests.support.proxmox.model import LINKS_FROM, ApiError, bad_parameters


def version(cluster, params):
    release = "{}.{}".format(*cluster.version)
    return {"version": f"{release}.1", "release": release, "repoid": "0123456789abcdef"}


def permissions(cluster, params):
    members = [f"/vms/{guest.vmid}" for guest in list(cluster.guests.values()) if f"/pool/{guest.pool}" in cluster.acl]
    paths = ["/", "/access", "/nodes", "/pool", "/sdn", "/storage", "/vms", *cluster.acl, *members]
    if "path" in params:
        return {params["path"]: access.privileges(cluster, params["path"])}
    return {path: held for path in paths if (held := access.privileges(cluster, path))}


def nextid(cluster, params):
    wanted = params.get("vmid") or next(vmid for vmid in range(100, 10**9) if vmid not in cluster.guests)
    if wanted in cluster.guests:
        raise bad_parameters({"vmid": f"VM {wanted} already exists"})
    return str(wanted)


def resources(cluster, params):
    nodes = [
        {"id": f"node/{node}", "type": "node", "node": node, "status": "online" if online else "offline"}
        for node, online in cluster.nodes.items()
    ]
    storages = [
        {"id": f"storage/{node}/{name}", "type": "storage", "node": node, "storage": name, "status": "available"}
        | {"plugintype": storage.kind, "shared": int(storage.shared)}
        | {"content": "vztmpl,rootdir,iso" if storage.kind == "dir" else "rootdir,images"}
        for node in cluster.nodes
        for name, storage in cluster.storages.items()
        if access.allowed(cluster, f"/storage/{name}", "Datastore.Audit")
    ]
    found = {"vm": [_resource(cluster, guest) for guest in _visible(cluster)], "node": nodes, "storage": storages}
    return [entry for kind, entries in found.items() if params.get("type", kind) == kind for entry in entries]


def _visible(cluster):
    return [g for vmid, g in sorted(cluster.guests.items()) if access.allowed(cluster, f"/vms/{vmid}", "VM.Audit")]


def _resource(cluster, guest):
    entry = {"id": f"{guest.type}/{guest.vmid}", "vmid": guest.vmid, "node": guest.node, "type": guest.type}
    expiry, sample = cluster.samples.get(guest.vmid, (0, {}))
    entry |= sample if time.monotonic() < expiry else {"status": "unknown"}
    if not cluster.nodes[guest.node]:
        entry["status"] = "unknown"
    if guest.pool and access.allowed(cluster, f"/pool/{guest.pool}", "Pool.Audit"):
        entry["pool"] = guest.pool
    return entry | _when_set(guest, "tags", "lock")


def _when_set(guest, *keys):
    return {key: value for key in keys if (value := guest.config.get(key))}


def containers(cluster, params, node):
    here = [guest for guest in _visible(cluster) if (guest.node, guest.type) == (node, "lxc")]
    return [_status(cluster, guest) | {"vmid": str(guest.vmid)} for guest in here]


def status(cluster, params, node, vmid):
    return _status(cluster, cluster.find(node, vmid))


def _status(cluster, guest):
    pid = cluster.backend.pid(guest)
    entry = {"vmid": guest.vmid, "name": guest.name, "type": "lxc", "ha": {"managed": int(guest.ha)}}
    entry |= {"status": "running", "pid": pid} if pid else {"status": "stopped"}
    return entry | _when_set(guest, "lock", "tags", "template")


def config(cluster, params, node, vmid):
    guest = cluster.find(node, vmid)
    values = dict(guest.config)
    if name := params.get("snapshot"):
        if name not in guest.snapshots:
            raise ApiError(f"snapshot '{name}' does not exist")
        snapshot = guest.snapshots[name]
        values = snapshot.config | {"snaptime": snapshot.time, "description": snapshot.description}
    if description := values.pop("description", ""):
        values["description"] = description.rstrip("\n") + "\n"
    return values | {"digest": guest.digest}


def interfaces(cluster, params, node, vmid):
    guest = cluster.guests.get(vmid)
    if guest is None or (guest.node, guest.type) != (node, "lxc") or not cluster.running(vmid):
        return None
    if cluster.version < (8, 3) and node != next(iter(cluster.nodes)):  # The request was not passed on to its node.
        return None
    found = []
    for name, mac, addresses in cluster.backend.interfaces(guest):
        entry = {"name": name, "hwaddr": mac} | {"inet6" if ":" in cidr else "inet": cidr for cidr in addresses}
        if cluster.version >= (8, 4):
            entry |= {"hardware-address": mac, "ip-addresses": [_ip(cidr, "inet", "inet6", str) for cidr in addresses]}
        found.append(entry)
    return found


def _ip(cidr, v4, v6, prefix_type):
    address, prefix = cidr.split("/")
    return {"ip-address": address, "prefix": prefix_type(prefix), "ip-address-type": v6 if ":" in cidr else v4}


def guest_agent(cluster, params, node, vmid):
    guest = cluster.find(node, vmid, "qemu")
    if guest.guest_agent == "absent":
        raise ApiError("No QEMU guest agent configured")
    if not cluster.running(vmid):
        raise ApiError(f"VM {vmid} is not running")
    if guest.guest_agent != "running":
        raise ApiError("QEMU guest agent is not running")
    return {
        "result": [
            {"name": name, "hardware-address": mac, "ip-addresses": [_ip(cidr, "ipv4", "ipv6", int) for cidr in found]}
            for name, mac, found in cluster.backend.interfaces(guest)
        ]
    }


def snapshots(cluster, params, node, vmid):
    guest = cluster.find(node, vmid)
    found = [
        {"name": name, "description": snapshot.description and snapshot.description + "\n", "snaptime": snapshot.time}
        | ({"parent": snapshot.config["parent"]} if "parent" in snapshot.config else {})
        for name, snapshot in sorted(guest.snapshots.items(), key=lambda item: item[0][::-1])  # In no useful order.
    ]
    here = {"name": "current", "description": "You are here!", "running": int(cluster.running(vmid))}
    return [*found, here | {"digest": guest.digest} | _when_set(guest, "parent")]


def has_feature(cluster, guest, name, snapname=None):
    if guest.bind_mounts:
        return False
    storage = cluster.storages[guest.storage]
    origin = "snapshot" if snapname else "template" if guest.template else "container"
    return {"snapshot": storage.copy_on_write, "clone": origin in LINKS_FROM.get(storage.kind, ()), "copy": True}[name]


def feature(cluster, params, node, vmid):
    guest = cluster.find(node, vmid)
    return {"hasFeature": int(has_feature(cluster, guest, params["feature"], params.get("snapname")))}


def _task(cluster, node, upid):
    task = cluster.tasks.get(upid)
    if task is None or task.node != node:
        raise bad_parameters({"upid": "no such task"})
    return task


def task_status(cluster, params, node, upid):
    task = _task(cluster, node, upid)
    entry = {"upid": upid, "node": node, "type": task.type, "id": str(task.vmid), "starttime": task.started}
    entry |= {"user": cluster.user, "tokenid": cluster.token_id, "pid": task.pid, "pstart": task.pstart}
    return entry | ({"status": "stopped", "exitstatus": task.exitstatus} if task.exitstatus else {"status": "running"})


def task_log(cluster, params, node, upid):
    lines = [{"n": n, "t": line} for n, line in enumerate(_task(cluster, node, upid).log or ["no content"], 1)]
    return lines[params.get("start", 0) :][: params.get("limit", 50) or None]
