# SPDX-License-Identifier: GPL-3.0-or-later
"""The last inventory source: it shows the controller what Ansible has parsed, and adds the hosts that it picks.

So the inventory is parsed once, by Ansible itself, while the controller is still reading its suite.
"""

import os
import socket
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.inventory.helpers import get_group_vars
from ansible.inventory.manager import InventoryManager
from ansible.plugins.inventory import BaseInventoryPlugin
from ansible.template import Templar
from ansible.utils.vars import combine_vars
from ansible.vars.hostvars import HostVars
from ansible.vars.manager import VariableManager
from ansible.vars.plugins import get_vars_from_inventory_sources

from fleet.hosts.frames import SOCKET_VARIABLE, receive, send

DOCUMENTATION = """
name: fleet_targets
short_description: The hosts that the fleet controller picks
description: Asks the controller, over its private socket, which hosts to connect to.
"""

_SOURCE = "fleet-targets,"
_SHOWN = (
    "vmid",
    "ansible_host",
    "ansible_user",
    "ansible_connection",
    "ansible_ssh_private_key_file",
    "ansible_private_key_file",
)
# Prompts and commands are the user's text: `{{ name }}` in them stays as it is.
_TEXT = ("fleet_system_prompt", "fleet_params", "fleet_command", "fleet_setup", "fleet_version_command")


class InventoryModule(BaseInventoryPlugin):  # type: ignore[misc]
    NAME = "fleet_targets"

    def verify_file(self, path: str) -> bool:
        return path == _SOURCE

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        with socket.socket(socket.AF_UNIX) as controller:
            try:
                controller.connect(os.environ[SOCKET_VARIABLE])
                send(controller, {"role": "inventory"})
                question, _ = receive(controller)
                self._sources = question["sources"]
                send(controller, self._describe(question["pattern"]))
                order, _ = receive(controller)
            except ConnectionError:
                order = {"targets": []}
        inventory.add_group("fleet_targets")
        for target in order["targets"]:
            self._add(target)

    def _describe(self, pattern: str | None) -> dict[str, Any]:
        for group in ("agents", "sandboxes"):
            self.inventory.add_group(group)
        self.inventory.reconcile_inventory()
        groups = self.inventory.groups
        self._manager = InventoryManager(self.loader, self._sources, parse=False)
        self._manager.groups.update(groups)
        self._manager.hosts.update(self.inventory.hosts)
        hostvars = HostVars(self._manager, VariableManager(self.loader, self._manager), self.loader)
        self._magic = {"hostvars": hostvars, "groups": self._manager.get_groups_dict()}
        try:
            return {
                "hosts": {
                    name: {
                        "groups": [g.name for g in host.get_groups()],
                        "vars": self._shown(self._host_vars(host), name),
                    }
                    for name, host in self.inventory.hosts.items()
                },
                "group_vars": {
                    name: self._shown(self._group_vars([groups[name], *groups[name].get_ancestors()]), None)
                    for name in ("all", "agents", "sandboxes")
                },
                "matched": self._match(pattern) if pattern else [],
            }
        except AnsibleError as error:
            return {"failure": str(error)}

    def _match(self, pattern: str) -> list[str]:
        return [host.name for host in self._manager.get_hosts(pattern) if host.name in self.inventory.hosts]

    def _group_vars(self, groups: list[Any]) -> dict[str, Any]:
        ordered = sorted(groups, key=lambda group: (group.depth, group.priority, group.name))
        beside = get_vars_from_inventory_sources(self.loader, self._sources, ordered, "all")
        return dict(combine_vars(get_group_vars(groups), beside))

    def _host_vars(self, host: Any) -> dict[str, Any]:
        """In Ansible's order: groups, `group_vars/`, the host, `host_vars/`."""
        beside = get_vars_from_inventory_sources(self.loader, self._sources, [host], "all")
        return dict(combine_vars(combine_vars(self._group_vars(host.get_groups()), host.get_vars()), beside))

    def _shown(self, variables: dict[str, Any], host: str | None) -> dict[str, Any]:
        templar = Templar(self.loader, {**variables, **self._magic})
        shown = {}
        for name, value in variables.items():
            if name in _TEXT:
                shown[name] = value
            elif name in _SHOWN or name.startswith("fleet_"):
                try:
                    shown[name] = templar.template(value)
                except AnsibleError as error:
                    if host:  # A group's template may well need a host's variables.
                        raise AnsibleError(f"{name} of host {host}: {error}") from None
        return shown

    def _add(self, target: dict[str, Any]) -> None:
        name = target["name"]
        if name not in self.inventory.hosts:
            self.inventory.add_host(name, target["group"])
        self.inventory.add_child("fleet_targets", name)
        self.inventory.reconcile_inventory()
        known = {**self._host_vars(self.inventory.hosts[name]), **target["vars"]}
        variables = dict(target["vars"])
        if not {"ansible_user", "ansible_ssh_user"} & known.keys() and not constants.DEFAULT_REMOTE_USER:
            variables["ansible_user"] = "root"
        for variable, value in variables.items():
            self.inventory.set_variable(name, variable, value)
