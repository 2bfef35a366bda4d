# SPDX-License-Identifier: GPL-3.0-or-later
"""The last inventory source: it shows the controller what Ansible has parsed, and marks the hosts that it chooses.

So the inventory is parsed once, by Ansible itself, while the controller is still reading its suite.
"""

import json
import os
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.inventory.host import Host
from ansible.inventory.manager import InventoryManager
from ansible.plugins.inventory import BaseInventoryPlugin
from ansible.plugins.loader import connection_loader
from ansible.release import __version__ as ansible_version
from ansible.template import Templar, is_trusted_as_template
from ansible.vars.hostvars import HostVars
from ansible.vars.manager import VariableManager

from fleet.errors import InputError
from fleet.hosts import ssh_options
from fleet.hosts.frames import OVERRIDES, SOCKET_VARIABLE, TARGETS_SOURCE, TARGETS_VARIABLE, receive, send
from fleet.hosts.inventory_files import check_ini, check_names, check_yaml
from fleet.hosts.templates import TEXT_VARIABLES, is_template, variables_behind

DOCUMENTATION = """
name: targets
short_description: The hosts that the fleet controller chooses
description: Asks the controller which hosts to connect to, and puts them in the group C(fleet_targets).
author: fleet
"""

_SHOWN = (
    "vmid",
    "proxmox_vmid",
    "ansible_host",
    "ansible_user",
    "ansible_connection",
    "ansible_ssh_private_key_file",
    "ansible_private_key_file",
)
_GROUPS = ("all", "agents", "sandboxes")


class InventoryModule(BaseInventoryPlugin):  # type: ignore[misc]
    NAME = "fleet.bench.targets"

    def verify_file(self, path: str) -> bool:
        return path == TARGETS_SOURCE

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        for group in ("agents", "sandboxes"):
            inventory.add_group(group)
        if TARGETS_VARIABLE in os.environ:  # A user's playbook, whose hosts are chosen already.
            order = json.loads(Path(os.environ[TARGETS_VARIABLE]).read_bytes())
            self._sources = order["sources"]
            self._choose(order["targets"], with_ssh_options=True)
        else:
            self._choose(self._ask_controller(), with_ssh_options=False)

    def _ask_controller(self) -> Any:
        with socket.socket(socket.AF_UNIX) as controller:
            try:
                controller.connect(os.environ[SOCKET_VARIABLE])
                send(controller, {"role": "inventory", "version": ansible_version})
                question, _ = receive(controller)
                self._sources = question["sources"]
                try:
                    answer = self._describe(question["pattern"])
                except (AnsibleError, InputError) as error:
                    answer = {"failure": str(error)}
                send(controller, answer)
                return receive(controller)[0]["targets"]
            except ConnectionError:
                return []

    def _load_managers(self) -> None:
        """Ansible makes its own only after every source is parsed, which is too late for this plug-in."""
        self.inventory.reconcile_inventory()
        self._hosts = InventoryManager(self.loader, self._sources, parse=False)
        self._hosts.groups.update(self.inventory.groups)
        self._hosts.hosts.update(self.inventory.hosts)
        self._variables = VariableManager(self.loader, self._hosts)
        self._variables.safe_basedir = False  # As for `ansible`, a group_vars in the current folder does not count.
        self._hostvars = HostVars(self._hosts, self._variables, self.loader)

    def _variables_of(self, host: Any) -> dict[str, Any]:
        return {**self._variables.get_vars(host=host, stage="all"), "hostvars": self._hostvars}

    def _describe(self, pattern: str | None) -> dict[str, Any]:
        self._load_managers()
        listed = {name: self._variables_of(host) for name, host in self.inventory.hosts.items()}
        unlisted = {group: self._variables_of_new_member(group) for group in _GROUPS}
        everyone = [*listed.values(), *unlisted.values()]
        names = {str(name) for variables in everyone for name in variables}
        self._known_names = (names | {"inventory_hostname"}) - {"groups", "group_names"}  # Prompts use such words.
        self._check_files(everyone)
        check_names(self._known_names)
        matched = self._hosts.get_hosts(pattern) if pattern else []
        return {
            "hosts": {
                name: {"groups": [group.name for group in host.get_groups()], **self._show(listed[name], name)}
                for name, host in self.inventory.hosts.items()
            },
            "group_vars": {group: self._show(variables, None) for group, variables in unlisted.items()},
            "matched": [host.name for host in matched if host.name in listed],
        }

    def _variables_of_new_member(self, group: str) -> dict[str, Any]:
        host = Host("fleet-unlisted-host")
        host.add_group(self.inventory.groups[group])
        own_name = ("inventory_hostname", "inventory_hostname_short")  # It is not known yet.
        variables = {name: value for name, value in self._variables_of(host).items() if name not in own_name}
        return {"inventory_dir": _folder(self._sources[0])} | variables if self._sources else variables

    def _show(self, variables: dict[str, Any], host: str | None) -> dict[str, Any]:
        """The variables that fleet reads. One that cannot be rendered is an error only if fleet comes to need it."""
        templar = Templar(self.loader, variables)
        shown, unreadable = {}, {}
        for name in filter(_is_shown, variables):
            try:
                if name in TEXT_VARIABLES:
                    shown[name] = self._render_text(variables[name], templar)
                else:
                    shown[name] = templar.template(variables[name])
            except (AnsibleError, InputError) as error:
                if host and name not in TEXT_VARIABLES:
                    raise AnsibleError(f"{name} of host {host}: {error}") from None
                unreadable[name] = str(error)
        return {"vars": shown, "unreadable": unreadable}

    def _render_text(self, value: Any, templar: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._render_text(item, templar) for key, item in value.items()}
        if isinstance(value, list):
            return [self._render_text(item, templar) for item in value]
        is_trusted = isinstance(value, str) and is_trusted_as_template(value)  # One marked !unsafe is not.
        if is_trusted and is_template(value, templar.available_variables, self._known_names):
            return templar.template(value)
        return value

    def _check_files(self, hosts: list[dict[str, Any]]) -> None:
        behind = {name for variables in hosts for name in variables_behind(filter(_is_shown, variables), variables)}
        texts = {name for variables in hosts for name in variables_behind(TEXT_VARIABLES, variables)}
        for path in self.inventory.processed_sources:
            suffix = Path(path).suffix.lower()
            if suffix != ".toml" and (content := self._read(path)) and not content.startswith("#!"):
                is_yaml = check_yaml(content, path, behind, texts, is_inventory=True)
                if not is_yaml:
                    check_ini(content, path, texts)
        for path in self._variable_files():
            check_yaml(self._read(path), path, behind, texts, is_inventory=False)

    def _variable_files(self) -> Iterator[str]:
        for folder in dict.fromkeys(map(_folder, self._sources)):
            for kind, names in (("group_vars", self.inventory.groups), ("host_vars", self.inventory.hosts)):
                if os.path.isdir(path := os.path.join(folder, kind)):
                    for name in names:
                        yield from map(os.fsdecode, self.loader.find_vars_files(path, name))

    def _read(self, path: str) -> str:
        """Decrypted if it is in a vault. Empty if it is not text, as a compiled inventory program is not."""
        content = str(self.loader.get_text_file_contents(path))
        return "" if "\0" in content else content

    def _choose(self, targets: list[dict[str, Any]], with_ssh_options: bool) -> None:
        self.inventory.add_group("fleet_targets")
        for target in targets:
            if target["name"] not in self.inventory.hosts:
                self.inventory.add_host(target["name"], target["group"])
            self.inventory.add_child("fleet_targets", target["name"])
            self.inventory.set_variable(target["name"], OVERRIDES, target["vars"])
        if with_ssh_options:
            self._load_managers()
            for target in targets:
                self.inventory.set_variable(target["name"], OVERRIDES, target["vars"] | self._ssh_variables(target))

    def _ssh_variables(self, target: dict[str, Any]) -> dict[str, str]:
        """What the relay sets on its own connection, as variables, since a playbook's tasks make their own."""
        variables = self._variables_of(self.inventory.hosts[target["name"]])
        templar = Templar(self.loader, variables)
        connection = templar.template(variables.get("ansible_connection", constants.DEFAULT_TRANSPORT))
        if connection not in ("ssh", "smart", "ansible.builtin.ssh"):
            return {}
        connection_loader.get("ssh", class_only=True)  # This registers its options.

        def option(name: str) -> Any:
            how = {"plugin_type": "connection", "plugin_name": "ssh", "variables": variables}
            return templar.template(constants.config.get_config_value(name, **how))

        arguments = ssh_options.for_playbook(option, target["ssh_options"])
        return {f"ansible_{name}": value for name, value in arguments.items()}


def _is_shown(name: object) -> bool:
    return name in _SHOWN or str(name).startswith("fleet_")


def _folder(source: str) -> str:
    return source if os.path.isdir(source) else os.path.dirname(source)
