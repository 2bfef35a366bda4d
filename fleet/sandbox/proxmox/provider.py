"""Proxmox containers as a `SandboxProvider`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fleet.hosts.ansible_connection import AnsibleConnection
from fleet.hosts.inventory import Inventory, Target
from fleet.results.config import Selection
from fleet.sandbox.machine import Machine

if TYPE_CHECKING:
    from fleet.sandbox.proxmox.acquire import Leased


@dataclass
class ProxmoxProvider:
    pool_vmids: Sequence[int]
    host_vmids: Sequence[int]
    """Sandboxes that were chosen as agents' hosts."""
    selection: Selection
    inventory: Inventory
    agent_vmids: Collection[int]
    """The guard refuses to change these, whatever they are declared as."""
    say: Callable[[str], None]
    _leased: "Leased | None" = None

    def names(self) -> Sequence[str]:
        return [f"sandbox {vmid}" for vmid in self.pool_vmids]

    def acquire(self) -> Sequence[Target]:
        from fleet.sandbox.proxmox.acquire import acquire  # Most runs need no sandbox.

        vmids = [*self.pool_vmids, *self.host_vmids]
        self._leased = acquire(vmids, self.selection, self.inventory, self.agent_vmids, self.say)
        return self._leased.targets

    def machines(self, connections: Mapping[str, AnsibleConnection]) -> Sequence[Machine]:
        return self._leased.machines(connections) if self._leased else ()

    def release(self) -> Mapping[int, str]:
        if not self._leased:
            return {}
        self._leased.release()
        return dict.fromkeys(self._leased.unreleased, "Proxmox still shows its lease.")
