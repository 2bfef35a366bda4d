"""The inventory's hosts by VMID, and which of them are agents and which are sandboxes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fleet.cluster.ranges import HIGHEST, LOWEST
from fleet.errors import InputError
from fleet.hosts.inventory import Inventory, InventoryHost, Target


@dataclass(frozen=True, slots=True)
class Host:
    """A host with its inventory variables. `find_hosts` fills in the last three fields."""

    name: str
    vmid: int | None
    vars: Mapping[str, Any]
    target: Target | None = None
    """How Ansible reaches it."""
    problem: str | None = None
    """Why it has no target, with the remedy."""
    is_sandbox: bool = False
    """Whether it is a sandbox that was chosen as an agent. It is reached through the sandbox's lease."""


def as_vmid(value: object, what: str) -> int:
    text = str(value).strip()
    if not re.fullmatch(r"[0-9]{3,9}", text) or not LOWEST <= int(text) <= HIGHEST:
        raise InputError(f"{what} is {text[:40]!r} in the inventory. Make it one VMID, such as 200.")
    return int(text)


def host_of(listed: InventoryHost) -> Host:
    vmid = listed.vars.get("vmid")
    return Host(listed.name, None if vmid is None else as_vmid(vmid, f"The vmid of {listed.name}"), listed.vars)


class HostsByVmid:
    """Raises `InputError` for a VMID that is not one, and for a sandbox that has none of its own."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._listed: dict[int, list[Host]] = {}
        self.sandboxes: dict[int, Host] = {}
        self.agents: dict[int, Host] = {}
        """Every host with a VMID, except those that are in `sandboxes` and not in `agents`."""
        for listed in inventory.hosts.values():
            host, is_sandbox = host_of(listed), "sandboxes" in listed.groups
            if host.vmid is None:
                if is_sandbox:
                    raise InputError(f"The sandbox {host.name} has no vmid in the inventory. Give it one.")
                continue
            self._listed.setdefault(host.vmid, []).append(host)
            if is_sandbox and (first := self.sandboxes.setdefault(host.vmid, host)) is not host:
                raise InputError(
                    f"The sandboxes {first.name} and {host.name} share vmid {host.vmid}. Give each its own."
                )
            if not is_sandbox or "agents" in listed.groups:
                self.agents.setdefault(host.vmid, host)

    def with_vmid(self, vmid: int, group: str) -> list[Host]:
        """The hosts with that VMID (one container may hold several profiles), or else a new member of `group`."""
        name = f"sandbox-{vmid}" if group == "sandboxes" else f"ct{vmid}"
        return self._listed.get(vmid) or [self.unlisted(name, vmid, group)]

    def unlisted(self, name: str, vmid: int | None, group: str) -> Host:
        """A host that the inventory lacks, with the variables that it would have in `group`."""
        while name in self._inventory.hosts:  # It would get the address of a listed host of the same name.
            name += "_"
        shared = self._inventory.group_vars
        variables = {**shared.get("all", {}), **shared.get(group, {})}
        return Host(name, vmid, {key: value for key, value in variables.items() if key not in ("vmid", "ansible_host")})
