"""The earlier names of what is in `fleet.cluster.hosts`."""

from fleet.cluster.hosts import Host, HostsByVmid, as_vmid

__all__ = ["Entry", "Roster", "as_vmid"]

Entry = Host


class Roster(HostsByVmid):
    entries = HostsByVmid.with_vmid
