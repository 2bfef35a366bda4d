# SPDX-License-Identifier: GPL-3.0-or-later
"""Reach a container that has no sshd: SSH to its node, then `pct exec`."""

import secrets
import shlex
from pathlib import Path
from typing import Any, Self

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.connection import ConnectionBase

from fleet.cluster.node import Node
from fleet.errors import HostLost

DOCUMENTATION = """
name: pct
short_description: Run commands in a Proxmox container through its node
description: Connects to the node with paramiko, checking its host key, and enters the container with C(pct exec).
author: fleet
options:
  vmid:
    description: The container.
    type: int
    required: true
    vars: [{name: proxmox_vmid}, {name: vmid}]
  node_host:
    description: The name or address of the node that holds it.
    type: str
    required: true
    vars: [{name: fleet_node_host}]
  node_port:
    description: The node's SSH port, if not the one in your SSH configuration.
    type: int
    vars: [{name: fleet_node_port}]
  node_user:
    description: The user on the node. Any but root runs C(sudo -n pct).
    type: str
    default: root
    vars: [{name: fleet_node_user}]
  remote_user:
    description: The user in the container.
    type: str
    default: root
    vars: [{name: ansible_user}]
  private_key_file:
    description: The key for the node.
    type: path
    ini: [{section: defaults, key: private_key_file}]
    env: [{name: ANSIBLE_PRIVATE_KEY_FILE}]
    cli: [{name: private_key_file, option: --private-key}]
    vars: [{name: ansible_private_key_file}, {name: ansible_ssh_private_key_file}]
  ssh_common_args:
    description: OpenSSH arguments, such as a jump host or a known_hosts file.
    type: str
    default: ""
    ini: [{section: ssh_connection, key: ssh_common_args}]
    env: [{name: ANSIBLE_SSH_COMMON_ARGS}]
    vars: [{name: ansible_ssh_common_args}]
  ssh_args:
    description: OpenSSH arguments that go before those.
    type: str
    default: ""
    ini: [{section: ssh_connection, key: ssh_args}]
    env: [{name: ANSIBLE_SSH_ARGS}]
    vars: [{name: ansible_ssh_args}]
"""

# pct hands the node's environment to the command, and its own option against that came only with Proxmox 8.2.
_CLEAN = ("env", "-i", "HOME=/root", "USER=root", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")


class Connection(ConnectionBase):  # type: ignore[misc]
    transport = "pct"
    has_pipelining = True
    _node: Node | None = None

    def _connect(self) -> Self:
        self._connected = True
        return self

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        option = self.get_option
        if self._node is None:
            ssh_args = [*shlex.split(option("ssh_args")), *shlex.split(option("ssh_common_args"))]
            self._node = Node(
                option("node_host"), option("node_user"), option("node_port"), option("private_key_file"), ssh_args
            )
        # pct's own failures, and a container killed meanwhile, give statuses that the command could have given too.
        ending = f"fleet-{secrets.token_hex(8)}"
        script = f'cd 2>/dev/null; /bin/sh -c "$0"; status=$?; printf {ending} >&2; exit $status'
        sudo = () if option("node_user") == "root" else ("sudo", "-n")
        user = () if option("remote_user") == "root" else ("runuser", "-u", option("remote_user"), "--")
        words = (*sudo, "pct", "exec", str(option("vmid")), "--", *_CLEAN, *user, "/bin/sh", "-c", script, cmd)
        try:
            done = self._node.run(shlex.join(words), in_data or b"")
        except HostLost as error:
            raise AnsibleConnectionFailure(str(error)) from None
        if ending not in done.stderr:
            said = done.stderr.strip()[-200:] or "the container or the connection went away"
            raise AnsibleConnectionFailure(f"pct exec on {self._node.name} failed: {said}. Is it running on that node?")
        return done.code, done.stdout, done.stderr.replace(ending, "").encode()

    # `pct push` and `pct pull` exit 0 when the copy fails, so files go through `cat`.
    def put_file(self, in_path: str, out_path: str) -> None:
        self._copy(f"cat > {shlex.quote(out_path)}", Path(in_path).read_bytes())

    def fetch_file(self, in_path: str, out_path: str) -> None:
        Path(out_path).write_bytes(self._copy(f"cat < {shlex.quote(in_path)}", b""))

    def _copy(self, command: str, content: bytes) -> bytes:
        code, stdout, stderr = self.exec_command(command, content)
        if code:
            raise AnsibleError(f"The copy failed: {stderr.decode().strip()}")
        return stdout

    def reset(self, *_: Any) -> None:
        """The connection is to the node, and outlives a reset of the container."""

    def close(self) -> None:
        if self._node:
            self._node.close()
        self._node, self._connected = None, False
