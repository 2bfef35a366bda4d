"""What Ansible read from the inventory, and what it is told to connect to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from fleet.errors import InputError


@dataclass(frozen=True, slots=True)
class Unreadable:
    """Stands for a variable whose template could not be rendered. Using it as text raises the cause."""

    message: str

    def __str__(self) -> str:
        raise InputError(self.message)


@dataclass(frozen=True, slots=True)
class InventoryHost:
    name: str
    groups: tuple[str, ...]
    vars: Mapping[str, Any]
    """`vmid`, Ansible's address, user, key and connection, and every `fleet_*`, where they are set."""


@dataclass(frozen=True, slots=True)
class Inventory:
    hosts: Mapping[str, InventoryHost]
    matched: tuple[str, ...]
    """The hosts that match the pattern that Ansible was started with."""
    group_vars: Mapping[str, Mapping[str, Any]]
    """The same variables for a host that is not listed, were it in `all`, `agents` or `sandboxes`."""


@dataclass(frozen=True, slots=True)
class Target:
    """A host to connect to. One that the inventory lacks is added to it, in `group`."""

    name: str
    vars: Mapping[str, Any] = field(default_factory=dict)
    """Connection variables that override the inventory's, such as `ansible_host`."""
    group: str = "agents"
    ssh_options: tuple[str, ...] = ()
    """`ssh -o` options that go before the user's own, such as a sandbox's `UserKnownHostsFile=...`."""
