"""The arguments that fleet adds to Ansible's for ssh.

ssh takes the first value that it is given for an option, so the user's own arguments win over the defaults here.
"""

import os
import shlex
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

GetOption = Callable[[str], Any]
"""Gives an option of Ansible's ssh connection plug-in, such as `ssh_args`."""

EXTENDED = ("ssh_args", "ssh_extra_args")
"""The options of that plug-in that are returned with fleet's arguments added."""

NETWORK_SILENCE_S = 20
"""After this long without even a TCP acknowledgement, the network counts as cut."""
LOGIN_S = 120
"""How long sshd may stay silent on a working network. It does while PAM waits for logind, which can take 25 s."""
_PROXIED_SILENCE_S = 40  # Through a jump host a cut network and a slow login look alike.
_KEEP_ALIVE_S = 5

_OWN_ROUTE = {"proxycommand", "proxyjump", "bindaddress", "bindinterface"}
_DEFAULT_ROUTE = {"addressfamily": "any", "canonicalizehostname": "false"}


def for_playbook(option: GetOption, first: Sequence[str]) -> dict[str, str]:
    """`first` are `ssh -o` options that must win over the user's."""
    return _arguments(option, first, _settings(option), _keep_alives(LOGIN_S))


def for_relay(option: GetOption, first: Sequence[str]) -> dict[str, str]:
    """As `for_playbook`, and a cut network is noticed long before a slow login is given up on.

    ssh's keep-alives cannot tell the two apart, but the kernel can, so `tcp_connect` makes the socket for ssh.
    """
    settings = _settings(option)
    is_direct = not _OWN_ROUTE & settings.keys() and _DEFAULT_ROUTE.items() <= settings.items()
    if not (is_direct and hasattr(socket, "TCP_USER_TIMEOUT")):
        return _arguments(option, first, settings, _keep_alives(_PROXIED_SILENCE_S))
    os.environ["SHELL"] = "/bin/sh"  # ssh starts the program through it, and a service account's may be nologin.
    program = shlex.join([sys.executable, "-IS", str(Path(__file__).with_name("tcp_connect.py"))]).replace("%", "%%")
    connect_s = settings["connecttimeout"].replace("none", "0")
    proxy = [f"ProxyCommand={program} '%h' %p {connect_s} {NETWORK_SILENCE_S}", "ProxyUseFdpass=yes"]
    return _arguments(option, first, settings, [*_keep_alives(LOGIN_S), *proxy])


def _keep_alives(seconds: int) -> list[str]:
    return [f"ServerAliveInterval={_KEEP_ALIVE_S}", f"ServerAliveCountMax={seconds // _KEEP_ALIVE_S - 1}"]


def _arguments(option: GetOption, first: Sequence[str], settings: dict[str, str], last: list[str]) -> dict[str, str]:
    if not option("password"):
        last = [*last, "BatchMode=yes"]
    # An argument would override an SSH configuration that forbids learning a host's key.
    if settings.get("stricthostkeychecking", "true") != "true":
        last = [*last, "StrictHostKeyChecking=accept-new"]
    return {
        "ssh_args": f"{_as_arguments(first)} {option('ssh_args') or ''}",
        "ssh_extra_args": f"{option('ssh_extra_args') or ''} {_as_arguments(last)}",
    }


def _as_arguments(options: Sequence[str]) -> str:
    return shlex.join(word for option in options for word in ("-o", option))


def _settings(option: GetOption) -> dict[str, str]:
    """What ssh would use for this host. Empty if ssh cannot say: the first command will then tell what is wrong."""
    timeout = f"-o ConnectTimeout={option('timeout')}"
    in_ansibles_order = (option("ssh_args"), timeout, option("ssh_common_args"), option("ssh_extra_args"))
    arguments = shlex.split(" ".join(filter(None, in_ansibles_order)))
    for flag, name in (("-l", "remote_user"), ("-p", "port")):  # A Match block may depend on them.
        if value := option(name):
            arguments += [flag, str(value)]
    command = [option("ssh_executable"), "-G", *arguments, "--", option("host")]
    try:
        shown = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return {}
    return dict(line.partition(" ")[::2] for line in shown.decode(errors="replace").splitlines())
