# SPDX-License-Identifier: GPL-3.0-or-later
"""The relay: one task that runs the controller's commands over this host's connection until it is told to leave."""

import contextlib
import os
import re
import select
import shlex
import signal
import socket
import sys
import threading
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from fleet.hosts import ssh_options
from fleet.hosts.frames import SOCKET_VARIABLE, receive, send

# The command is the first line of standard input, because the command line passes through the user's login shell, and
# tcsh and fish do not quote as sh does. With input, Ansible also asks for no terminal, which garbles binary output.
# In a subshell, `exit` and `exec` cannot keep Ansible's closing command from running.
_READ_AND_RUN = '(IFS= read -r fleet_line && eval "$(printf %b "$fleet_line")")'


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

    def _prepare(self, task_vars: Any, first_options: list[str]) -> None:
        self._parent = os.getppid()
        self._local = self._connection.transport == "local"
        self._ssh = self._connection.transport == "ssh"
        self._logged_in = False
        python = self._templar.template(task_vars.get("ansible_python_interpreter", "auto"))
        if python.startswith("auto"):
            python = sys.executable if self._local else "python3"
        self._prefix = f"export FLEET_PYTHON={shlex.quote(python)}; "
        if self._ssh:
            self._first_options = first_options
            self._own_arguments = {name: self._connection.get_option(name) for name in ssh_options.EXTENDED}
            self._set_ssh_arguments()

    def _set_ssh_arguments(self) -> None:
        """They depend on the address, since the user's SSH configuration may."""

        def option(name: str) -> Any:
            return self._own_arguments[name] if name in self._own_arguments else self._connection.get_option(name)

        for name, value in ssh_options.for_relay(option, self._first_options).items():
            self._connection.set_option(name, value)

    def _obey(self, order: dict[str, Any], stdin: bytes) -> tuple[dict[str, Any], bytes]:
        try:
            if order["do"] == "run":
                return self._run(order["command"], stdin)
            self._hang_up(order.get("address"))
            return {}, b""
        except AnsibleError as error:
            self._logged_in = False
            return {"lost": str(error)}, b""

    def _run(self, command: str, stdin: bytes) -> tuple[dict[str, Any], bytes]:
        if self._ssh and self._connection.become and not self._logged_in:
            # Ansible gives `become` only a few seconds to answer, and would count a slow login among them.
            self._low_level_execute_command("true", sudoable=False, in_data=b"\n")
            self._logged_in = True
        done = self._low_level_execute_command(
            _READ_AND_RUN,
            in_data=_as_one_line(self._prefix + command) + stdin,
            encoding_errors="surrogateescape",
            chdir=shlex.quote(os.getcwd()) if self._local else None,
        )
        return {"code": done["rc"], "stderr": done["stderr"]}, done["stdout"].encode("utf-8", "surrogateescape")

    def _hang_up(self, address: str | None = None) -> None:
        """End the shared SSH connection, which would otherwise outlive the run, or a reset of its container."""
        self._logged_in = False
        if not self._local:
            self._connection.reset()
        if self._ssh and address and address != self._connection.get_option("host"):
            self._connection.set_option("host", address)
            self._set_ssh_arguments()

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


def _as_one_line(command: str) -> bytes:
    """With the octal escapes that `printf %b` undoes."""
    raw = command.encode("utf-8", "surrogateescape")
    return re.sub(rb"[^ -~]|\\", lambda found: b"\\0%03o" % found[0][0], raw) + b"\n"
