"""Handlers that create, clone, configure and destroy containers."""

import re

from tests.support.proxmox import access
from tests.support.proxmox.model import ApiError, Guest, properties, split_list, tag_list, with_mac
from tests.support.proxmox.power import start_detached, warn_without_nesting
from tests.support.proxmox.reads import has_feature
from tests.support.proxmox.tasks import spawn, spend_time

NOT_OPTIONS = ("vmid", "ostemplate", "pool", "ssh-public-keys", "start", "storage", "password", "digest", "delete")


def _options(params):
    options = {key: value for key, value in params.items() if key not in NOT_OPTIONS}
    options |= {key: with_mac(value) for key, value in options.items() if key.startswith("net")}
    return options | ({"tags": tag_list(options["tags"])} if "tags" in options else {})


def _require_options(cluster, vmid, pool, options):
    for key, value in options.items():
        if key.startswith("mp") and value.startswith("/"):
            raise ApiError("Permission check failed (mount point type bind is only allowed for root@pam)", 403)
        if key == "features" and set(properties(value)) - {"nesting"}:
            reason = "changing feature flags (except nesting) is only allowed for root@pam"
            raise ApiError(f"Permission check failed ({reason})", 403)
        # Tags are checked on the guest alone, which is in no pool until it exists.
        access.require_for_new_guest(cluster, vmid, None if key == "tags" else pool, access.privilege_for_option(key))
    _require_bridges(cluster, options)


def _require_bridges(cluster, options):
    for key, value in options.items():
        if key.startswith("net") and cluster.version >= (8, 0) and (bridge := properties(value).get("bridge")):
            path = f"/sdn/zones/{cluster.zones.get(bridge, 'localnetwork')}/{bridge}/{properties(value).get('tag', '')}"
            access.require(cluster, path.rstrip("/"), "SDN.Use")


def _require_storage(cluster, storage):
    if storage not in cluster.storages:
        raise ApiError(f"storage '{storage}' does not exist")
    access.require(cluster, f"/storage/{storage}", "Datastore.AllocateSpace")


def _require_pool(cluster, pool):
    if pool and pool not in cluster.pools:
        raise ApiError(f"pool '{pool}' does not exist")


def _reserve(cluster, guest):
    if (holder := cluster.guests.setdefault(guest.vmid, guest)) is not guest:
        kind = "CT" if holder.type == "lxc" else "VM"
        raise ApiError(f"{kind} {guest.vmid} already exists on node '{holder.node}'")


def _remove(cluster, guest):
    cluster.backend.destroy(guest)
    cluster.acl.pop(f"/vms/{guest.vmid}", None)
    del cluster.guests[guest.vmid]


def create(cluster, params, node):
    vmid, pool, keys = params["vmid"], params.get("pool"), params.get("ssh-public-keys", "")
    _require_pool(cluster, pool)
    access.require_allocation(cluster, vmid, pool)
    options = _options(params)
    _require_options(cluster, vmid, pool, options)
    storage, _, size = options.get("rootfs", f"{params.get('storage', 'local')}:4").split(",")[0].partition(":")
    _require_storage(cluster, storage)
    template = params["ostemplate"]
    access.require(cluster, f"/storage/{template.partition(':')[0]}", "Datastore.AllocateSpace", "Datastore.Audit")
    if not all(re.match(r"(ssh|ecdsa|sk)-\S+ AAAA\S+", line) for line in keys.splitlines() if line.strip()):
        raise ApiError("SSH public key validation error")
    config = {"arch": "amd64", "hostname": f"CT{vmid}", "memory": 512, "ostype": "debian", "swap": 512}
    config |= {"unprivileged": 1} if cluster.version >= (9, 0) else {}
    config |= options | {"rootfs": f"{storage}:vm-{vmid}-disk-0,size={size}G", "lock": "create"}
    guest = Guest(vmid, node, config)
    _reserve(cluster, guest)

    def work(task):
        try:
            spend_time(cluster, task)
            if template not in cluster.ostemplates:
                raise ApiError(f"volume '{template}' does not exist")
            cluster.backend.create(guest, keys)
        except ApiError as error:
            _remove(cluster, guest)
            raise ApiError(f"unable to create CT {vmid} - {error}") from error
        warn_without_nesting(cluster, guest, task)
        guest.pool = pool
        cluster.unlock(vmid)
        if params.get("start"):
            start_detached(cluster, guest)

    return spawn(cluster, "create", guest, work)


def _check_clone(cluster, source, params, full):
    source.check_unlocked()
    snapname, target = params.get("snapname"), params.get("target", source.node)
    if "storage" in params and not full:
        raise ApiError("parameter 'storage' not allowed for linked clones")
    if snapname and snapname not in source.snapshots:
        raise ApiError(f"snapshot '{snapname}' does not exist")
    if source.bind_mounts:
        raise ApiError(f"unable to clone mountpoint '{source.bind_mounts[0]}' (type bind)")
    if full and not snapname and cluster.running(source.vmid):
        if cluster.version < (9, 1):
            raise ApiError("Cannot do full clones on a running container without snapshots")
        raise ApiError("Full clone of a running container is only possible from a snapshot")
    if not full and not has_feature(cluster, source, "clone", snapname):
        raise ApiError(f"Linked clone feature for '{source.volume}' is not available")
    if target not in cluster.nodes:
        raise ApiError(f"no such cluster node '{target}'")
    if target != source.node and not cluster.storages[source.storage].shared:
        raise ApiError(f"can't clone CT to node '{target}' (CT uses local storage)")


def clone(cluster, params, node, vmid):
    newid, pool, snapname = params["newid"], params.get("pool"), params.get("snapname")
    access.require_allocation(cluster, newid, pool)
    _require_pool(cluster, pool)
    source = cluster.find(node, vmid)
    full = params.get("full", not source.template)
    storage = params.get("storage", source.storage)
    with cluster.editing(source):
        _check_clone(cluster, source, params, full)
        _require_storage(cluster, storage)
        _require_bridges(cluster, source.config)
        snapshot = source.snapshots.get(snapname)
        copied = snapshot.config | {"description": snapshot.description} if snapshot else source.config
        config = {key: value for key, value in copied.items() if key not in ("template", "parent") and value != ""}
        config |= {key: with_mac(value, renew=True) for key, value in config.items() if key.startswith("net")}
        config |= {key: params[key] for key in ("hostname", "description") if key in params}
        config |= {"rootfs": f"{storage}:vm-{newid}-disk-0,size=8G", "lock": "create"}
        guest = Guest(newid, params.get("target", node), config, docker=source.docker, origin=None if full else vmid)
        guest.disk_in_use = not full and (snapshot.disk_in_use if snapshot else cluster.disk_in_use(source))
        _reserve(cluster, guest)
        source.config["lock"] = "disk"

    def work(task):
        try:
            if cluster.version >= (9, 0):
                task.log.append(f"creating a clone of container {vmid} with ID {newid}")
            task.log.append(f"create {'full' if full else 'linked'} clone of mount point rootfs ({source.volume})")
            spend_time(cluster, task)
            cluster.backend.clone(source, guest, snapname)
            cluster.mount(guest)
        except ApiError as error:
            _remove(cluster, guest)
            raise ApiError(f"clone failed: {error}") from error
        finally:
            cluster.unlock(vmid)
        guest.pool = pool
        cluster.unlock(newid)

    return spawn(cluster, "clone", source, work, flock=False, also=newid)


def configure(cluster, params, node, vmid):
    options, deleted = _options(params), split_list(params.get("delete", ""))
    if not options and not deleted:
        raise ApiError("no options specified")
    _require_options(cluster, vmid, None, dict.fromkeys(deleted, "") | options)
    guest = cluster.find(node, vmid)
    with cluster.editing(guest):
        guest.check_unlocked()
        if params.get("digest", guest.digest) != guest.digest:
            raise ApiError("detected modified configuration - file changed by other user? Try again.")
        if "unprivileged" in options:
            raise ApiError("unable to modify read-only option: 'unprivileged'")
        merged = guest.config | options
        guest.config = {key: value for key, value in merged.items() if key not in deleted and value != ""}
        cluster.backend.configure(guest)


def destroy(cluster, params, node, vmid):
    def check():
        guest = cluster.find(node, vmid)
        if guest.config.get("protection"):
            raise ApiError(f"can't remove CT {vmid} - protection mode enabled")
        if guest.ha and not params.get("purge"):
            raise ApiError(f"unable to remove CT {vmid} - used in HA resources and purge parameter not set.")
        guest.check_unlocked()
        if cluster.running(vmid) and not params.get("force"):
            raise ApiError(f"unable to destroy CT {vmid} - container is running")
        return guest

    def work(task):
        guest = check()
        linked = any(other.origin == vmid for other in list(cluster.guests.values()))
        if linked and cluster.storages[guest.storage].kind != "lvmthin":
            raise ApiError(f"base volume '{guest.volume}' is still in use by linked cloned")
        spend_time(cluster, task)
        if cluster.running(vmid):
            task.log.append(f"forced to stop CT {vmid} before destroying!")
        cluster.backend.stop(guest)
        if params.get("purge"):
            task.log.append(f"purging CT {vmid} from related configurations..")
        _remove(cluster, guest)

    return spawn(cluster, "destroy", check(), work)
