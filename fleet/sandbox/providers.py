"""Choosing where a session's sandboxes come from. A new kind of sandbox is one `SandboxProvider`, listed here."""

from collections.abc import Callable, Sequence

from fleet.cluster.hosts import Host, HostsByVmid
from fleet.hosts.inventory import Inventory
from fleet.results.config import Selection
from fleet.sandbox.bubblewrap.provider import BubblewrapProvider
from fleet.sandbox.proxmox.provider import ProxmoxProvider


def providers_for(
    selection: Selection, inventory: Inventory, hosts: Sequence[Host], with_pool: bool, say: Callable[[str], None]
) -> list[ProxmoxProvider | BubblewrapProvider]:
    """Providers of the sandboxes that were chosen as agents' hosts, and `with_pool` of those for untrusted work.

    The pool is the other declared sandboxes, or bubblewrap if there are none.
    """
    as_hosts = [host.vmid for host in hosts if host.vmid and host.is_sandbox]
    agents = [host.vmid for host in hosts if host.vmid and not host.is_sandbox]
    declared = selection.sandboxes or HostsByVmid(inventory).sandboxes if with_pool else ()
    pool = [vmid for vmid in declared if vmid not in as_hosts]
    providers: list[ProxmoxProvider | BubblewrapProvider] = []
    if pool or as_hosts:
        providers.append(ProxmoxProvider(pool, as_hosts, selection, inventory, agents, say))
    if with_pool and not pool:
        providers.append(BubblewrapProvider())
    return providers
