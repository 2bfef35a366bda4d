"""The inventory, by VMID: which hosts are agents and which are sandboxes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fleet.cluster.ranges import HIGHEST, LOWEST
from fleet.errors import InputError
from fleet.hosts.inventory import Inventory, InventoryHost


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    vmid: int | None
    vars: Mapping[str, Any]


def as_vmid(value: object, what: str) -> int:
    text = str(value).strip()
    if not re.fullmatch(r"[0-9]{3,9}", text) or not LOWEST <= int(text) <= HIGHEST:
        raise InputError(f"{what} is {text[:40]!r} in the inventory. Make it one VMID, such as 200.")
    return int(text)


def entry_of(host: InventoryHost) -> Entry:
    vmid = host.vars.get("vmid")
    return Entry(host.name, None if vmid is None else as_vmid(vmid, f"The vmid of {host.name}"), host.vars)


class Roster:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._by_vmid: dict[int, list[Entry]] = {}
        self.sandboxes: dict[int, Entry] = {}
        self.agents: dict[int, Entry] = {}
        """Every host with a VMID that is not purely a sandbox."""
        for host in inventory.hosts.values():
            entry, is_sandbox = entry_of(host), "sandboxes" in host.groups
            if entry.vmid is None:
                if is_sandbox:
                    raise InputError(f"The sandbox {host.name} has no vmid in the inventory. Give it one.")
                continue
            self._by_vmid.setdefault(entry.vmid, []).append(entry)
            if is_sandbox and (twin := self.sandboxes.setdefault(entry.vmid, entry)) is not entry:
                raise InputError(
                    f"The sandboxes {twin.name} and {host.name} share vmid {entry.vmid}. Give each its own."
                )
            if not is_sandbox or "agents" in host.groups:
                self.agents.setdefault(entry.vmid, entry)

    def entries(self, vmid: int, group: str) -> list[Entry]:
        """The hosts with that VMID (one container may hold several profiles), or a new member of `group`."""
        name = f"sandbox-{vmid}" if group == "sandboxes" else f"ct{vmid}"
        return self._by_vmid.get(vmid) or [self.unlisted(name, vmid, group)]

    def unlisted(self, name: str, vmid: int | None, group: str) -> Entry:
        # A listed host of the same name would lend it its address.
        while name in self._inventory.hosts:
            name += "_"
        shared = self._inventory.group_vars
        variables = {**shared.get("all", {}), **shared.get(group, {})}
        return Entry(
            name, vmid, {key: value for key, value in variables.items() if key not in ("vmid", "ansible_host")}
        )
