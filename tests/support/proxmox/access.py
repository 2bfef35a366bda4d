"""What the token may do."""

from tests.support.proxmox.model import ApiError

CONFIG_PRIVILEGES = tuple(f"VM.Config.{part}" for part in ("Disk", "CPU", "Memory", "Network", "Options"))
READ_PRIVILEGES = frozenset(
    {"VM.Audit", "VM.GuestAgent.Audit", "VM.Monitor", "Pool.Audit", "Datastore.Audit", "Sys.Audit"}
)
ALL_PRIVILEGES = READ_PRIVILEGES | {
    *CONFIG_PRIVILEGES,
    *("VM.Allocate", "VM.Clone", "VM.PowerMgmt", "VM.Snapshot", "VM.Snapshot.Rollback"),
    *("Datastore.AllocateSpace", "SDN.Use"),
}


def privileges(cluster, path):
    """Each privilege on `path`, with 1 if it propagates.

    The deepest entry on the way to `path` replaces those above it. A guest's pool adds privileges, which do not
    propagate.
    """
    parts = path.strip("/").split("/")
    held = set()
    for depth in range(len(parts) + 1):
        held = set(cluster.acl.get("/" + "/".join(parts[:depth]), held))
    guest = cluster.guests.get(int(parts[1])) if parts[0] == "vms" and parts[-1].isdigit() else None
    from_pool = cluster.acl.get(f"/pool/{guest.pool}", ()) if guest and guest.pool else ()
    return dict.fromkeys(from_pool, 0) | dict.fromkeys(held, 1)


def allowed(cluster, path, *any_of):
    return not privileges(cluster, path).keys().isdisjoint(any_of)


def require(cluster, path, *any_of):
    if not allowed(cluster, path, *any_of):
        raise ApiError(f"Permission check failed ({path}, {'|'.join(any_of)})", 403)


def require_allocation(cluster, vmid, pool):
    """Unlike other refusals, this one names neither a path nor a privilege."""
    in_pool = pool and allowed(cluster, f"/pool/{pool}", "VM.Allocate")
    if not (in_pool or allowed(cluster, f"/vms/{vmid}", "VM.Allocate")):
        raise ApiError("Permission check failed", 403)


def require_for_new_guest(cluster, vmid, pool, privilege):
    if not (pool and allowed(cluster, f"/pool/{pool}", privilege)):
        require(cluster, f"/vms/{vmid}", privilege)


def privilege_for_option(key):
    if key in ("cores", "cpulimit", "cpuunits"):
        return "VM.Config.CPU"
    if key in ("memory", "swap"):
        return "VM.Config.Memory"
    if key == "rootfs" or key.startswith("mp"):
        return "VM.Config.Disk"
    if key in ("hostname", "nameserver", "searchdomain") or key.startswith("net"):
        return "VM.Config.Network"
    return "VM.Config.Options"
