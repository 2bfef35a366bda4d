# SPDX-License-Identifier: GPL-3.0-or-later
"""A thin proxy: it runs the controller's commands over this host's connection, and decides nothing."""

import contextlib
import os
import select
import shlex
import signal
import socket
import subprocess
import sys
import threading
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from fleet.hosts.frames import SOCKET_VARIABLE, receive, send

# ssh takes the first value that it is given for an option, so the user's own arguments win over these.
_SSH_DEFAULTS = "-o ServerAliveInterval=5 -o ServerAliveCountMax=3"


class ActionModule(ActionBase):  # type: ignore[misc]
    TRANSFERS_FILES = False
    _requires_connection = True

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        with socket.socket(socket.AF_UNIX) as controller:
            leaving = threading.Event()
            try:
                controller.connect(os.environ[SOCKET_VARIABLE])
                send(controller, {"role": "host", "name": task_vars["inventory_hostname"]})
                self._prepare(task_vars, receive(controller)[0]["ssh_options"])
                threading.Thread(target=self._watch, args=(controller, leaving), daemon=True).start()
                while not leaving.is_set():
                    order, stdin = receive(controller)
                    if order["do"] == "leave":
                        leaving.set()
                    send(controller, *self._obey(order, stdin))
            except OSError:
                if not leaving.is_set():
                    self._end_ansible()
        return {"changed": False}

    def _prepare(self, task_vars: Any, ssh_options: list[str]) -> None:
        connection = self._connection
        self._parent = os.getppid()
        self._local = connection.transport == "local"
        python = self._templar.template(task_vars.get("ansible_python_interpreter", "auto"))
        if python.startswith("auto"):
            python = sys.executable if self._local else "python3"
        self._prefix = f"export FLEET_PYTHON={shlex.quote(python)}; "
        if connection.transport == "ssh":
            first = shlex.join(word for option in ssh_options for word in ("-o", option))
            last = _SSH_DEFAULTS if connection.get_option("password") else f"{_SSH_DEFAULTS} -o BatchMode=yes"
            connection.set_option("ssh_args", f"{first} {connection.get_option('ssh_args') or ''}")
            if not self._is_strict():
                last += " -o StrictHostKeyChecking=accept-new"
            connection.set_option("ssh_extra_args", f"{connection.get_option('ssh_extra_args') or ''} {last}")

    def _is_strict(self) -> bool:
        """Whether the user's SSH configuration, which any argument would override, forbids learning a host's key."""
        option = self._connection.get_option
        args = shlex.split(" ".join(option(name) or "" for name in ("ssh_args", "ssh_common_args", "ssh_extra_args")))
        command = [option("ssh_executable"), "-G", *args, "--", option("host")]
        try:
            shown = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30).stdout
        except (OSError, subprocess.TimeoutExpired):
            return True  # The first command will tell what is wrong with ssh.
        return b"stricthostkeychecking true" in shown.splitlines()

    def _obey(self, order: dict[str, Any], stdin: bytes) -> tuple[dict[str, Any], bytes]:
        try:
            if order["do"] != "run":
                self._hang_up(order.get("address"))
                return {}, b""
            # With no input Ansible would ask for a terminal, which garbles binary output. In a subshell, `exit` and
            # `exec` cannot keep Ansible's closing command from running, nor a last `&` or comment break it.
            done = self._low_level_execute_command(
                f"({self._prefix}{order['command']}\n)",
                in_data=stdin or b"\n",
                encoding_errors="surrogateescape",
                chdir=shlex.quote(os.getcwd()) if self._local else None,
            )
        except AnsibleError as error:
            return {"lost": str(error)}, b""
        return {"code": done["rc"], "stderr": done["stderr"]}, done["stdout"].encode("utf-8", "surrogateescape")

    def _hang_up(self, address: str | None = None) -> None:
        """End the shared SSH connection, which would otherwise outlive the run, or a reset of its container."""
        if not self._local:
            self._connection.reset()
        if address and self._connection.transport == "ssh":
            self._connection.set_option("host", address)

    def _watch(self, controller: socket.socket, leaving: threading.Event) -> None:
        """Notice that the controller has gone even while a command is running."""
        poll = select.poll()
        poll.register(controller, select.POLLHUP)
        poll.poll()
        if not leaving.is_set():
            self._end_ansible()

    def _end_ansible(self) -> None:
        """The playbook ignores SIGHUP and its workers have their own sessions, so they would outlive the controller."""
        with contextlib.suppress(AnsibleError, OSError):
            self._hang_up()
        if os.getppid() == self._parent:
            os.kill(self._parent, signal.SIGTERM)
        os.killpg(0, signal.SIGKILL)
