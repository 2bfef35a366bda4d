"""The routes that the stand-in serves, each with its privileges and parameters. Any other is answered with 501."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import unquote

from tests.support.proxmox import access, lifecycle, params, power, reads
from tests.support.proxmox.model import ApiError
from tests.support.proxmox.params import OPTIONS, boolean, integer, one_of, text

PATH_RULES = {"node": text(), "vmid": params.vmid, "snapname": params.snapname, "upid": text()}


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    handler: Callable
    privileges: tuple = ()  # Any one of them, on the guest in the path.
    rules: dict = field(default_factory=dict)
    required: tuple = ()
    since: tuple = (0, 0)
    privileges_before_9: tuple = ()  # Where they differ.

    @property
    def name(self):
        return self.handler.__name__

    def match(self, method, path):
        found = method == self.method and re.fullmatch(re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", self.path), path)
        return {key: unquote(value) for key, value in found.groupdict().items()} if found else None

    def call(self, cluster, path_values, sent):
        """Check in Proxmox's order (permission, proxying, parameters), then run the handler."""
        if privileges := (cluster.version < (9, 0) and self.privileges_before_9) or self.privileges:
            access.require(cluster, f"/vms/{path_values['vmid']}", *privileges)
        if node := path_values.get("node"):
            if node not in cluster.nodes:
                raise ApiError(f"hostname lookup '{node}' failed - failed to get address info for: {node}")
            if not cluster.nodes[node]:
                raise ApiError("No route to host", 595)
        path_values = params.verify(path_values, PATH_RULES, ())
        return self.handler(cluster, params.verify(sent, self.rules, self.required), **path_values)


CT = "/nodes/{node}/lxc/{vmid}"
AUDIT, POWER, SNAPSHOT = ("VM.Audit",), ("VM.PowerMgmt",), ("VM.Snapshot",)
CREATE = OPTIONS | dict.fromkeys(("ostemplate", "password", "pool", "ssh-public-keys", "storage"), text())
CREATE |= {"vmid": params.vmid, "start": boolean}
CLONE = dict.fromkeys(("description", "pool", "storage", "target"), text())
CLONE |= {"newid": params.vmid, "full": boolean, "hostname": params.hostname, "snapname": params.snapname}
DESTROY = dict.fromkeys(("force", "purge", "destroy-unreferenced-disks"), boolean)
FEATURE = {"feature": one_of("snapshot", "clone", "copy"), "snapname": params.snapname}
NEW_SNAPSHOT = {"snapname": params.snapname, "description": text()}
CONFIGURE = OPTIONS | {"digest": text(40), "delete": text()}
ROLLBACK = (*SNAPSHOT, "VM.Snapshot.Rollback")
GUEST_AGENT = ("VM.GuestAgent.Audit", "VM.GuestAgent.Unrestricted")

ROUTES = (
    Route("GET", "/version", reads.version),
    Route("GET", "/access/permissions", reads.permissions, rules={"path": text(), "userid": text()}),
    Route("GET", "/cluster/nextid", reads.nextid, rules={"vmid": params.vmid}),
    Route("GET", "/cluster/resources", reads.resources, rules={"type": one_of("vm", "storage", "node", "sdn")}),
    Route("GET", "/nodes/{node}/lxc", reads.containers),
    Route("GET", f"{CT}/status/current", reads.status, AUDIT),
    Route("GET", f"{CT}/config", reads.config, AUDIT, {"current": boolean, "snapshot": params.snapname}),
    Route("GET", f"{CT}/interfaces", reads.interfaces, AUDIT, since=(8, 1)),
    Route("GET", f"{CT}/snapshot", reads.snapshots, AUDIT),
    Route("GET", f"{CT}/feature", reads.feature, AUDIT, FEATURE, ("feature",)),
    Route(
        "GET",
        "/nodes/{node}/qemu/{vmid}/agent/network-get-interfaces",
        reads.guest_agent,
        GUEST_AGENT,
        privileges_before_9=("VM.Monitor",),
    ),
    Route("GET", "/nodes/{node}/tasks/{upid}/status", reads.task_status),
    Route("GET", "/nodes/{node}/tasks/{upid}/log", reads.task_log, rules={"start": integer(), "limit": integer()}),
    Route("POST", f"{CT}/status/start", power.start, POWER, {"debug": boolean}),
    Route("POST", f"{CT}/status/stop", power.stop, POWER, {"overrule-shutdown": boolean}),
    Route("POST", f"{CT}/status/shutdown", power.shutdown, POWER, {"timeout": integer(), "forceStop": boolean}),
    Route("POST", f"{CT}/snapshot", power.snapshot, SNAPSHOT, NEW_SNAPSHOT, ("snapname",)),
    Route("POST", CT + "/snapshot/{snapname}/rollback", power.rollback, ROLLBACK, {"start": boolean}),
    Route("DELETE", CT + "/snapshot/{snapname}", power.delete_snapshot, SNAPSHOT, {"force": boolean}),
    Route("POST", "/nodes/{node}/lxc", lifecycle.create, (), CREATE, ("vmid", "ostemplate")),
    Route("POST", f"{CT}/clone", lifecycle.clone, ("VM.Clone",), CLONE, ("newid",)),
    Route("PUT", f"{CT}/config", lifecycle.configure, access.CONFIG_PRIVILEGES, CONFIGURE),
    Route("DELETE", CT, lifecycle.destroy, ("VM.Allocate",), DESTROY),
)


def resolve(cluster, method, path):
    """The route and the values in its path, or (None, {})."""
    for route in ROUTES:
        if cluster.version >= route.since and (path_values := route.match(method, path)) is not None:
            return route, path_values
    return None, {}
