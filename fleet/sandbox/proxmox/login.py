"""Waiting until a sandbox really answers, and making sure that it is the sandbox that does."""

import logging
import re
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from fleet.cluster import guests
from fleet.cluster.guard import is_made
from fleet.cluster.guests import ContainerConfig, Guest
from fleet.cluster.waiting import polls
from fleet.errors import HostLost
from fleet.hosts.connection import Completed, Connection
from fleet.hosts.ssh_options import LOGIN_S
from fleet.sandbox.proxmox import host_keys
from fleet.sandbox.proxmox.declaration import SandboxDeclaration

if TYPE_CHECKING:
    from fleet.cluster.api.client import Proxmox

_log = logging.getLogger(__name__)

DHCP_S = 10.0
"""How long to wait for DHCP and systemd's services, where there is a way in without them."""
MAX_REFUSALS = 3
_USER_AND_MACS = "id -u; cat /sys/class/net/*/address"
_BOOT_STATE = "case $(readlink /proc/1/exe) in */systemd) echo boot=$(systemctl is-system-running);; esac"


class Reconnecting(Connection, Protocol):
    """A connection that can be dropped and made again, as is needed after a restart."""

    def reconnect(self, address: str | None = None) -> None: ...


class Login:
    def __init__(self, proxmox: "Proxmox", declared: SandboxDeclaration, connection: Reconnecting) -> None:
        self._proxmox, self._declared, self._link = proxmox, declared, connection

    def wait(self, guest: Guest, wait_s: float, before_each: Callable[[], None] = lambda: None) -> None:
        """Try to log in until `wait_s` is over; a try that has begun may finish. Raises `HostLost` with the remedy."""
        declared, started = self._declared, time.monotonic()
        config = guests.read_config(self._proxmox, guest)
        last, refusals = "it got no address. Check its bridge and DHCP, or set its fleet_address", 0
        command = f"{_USER_AND_MACS}; {_BOOT_STATE}" if declared.pct else _USER_AND_MACS
        for _ in polls(wait_s):
            before_each()
            address = None if declared.pct else self._address(guest, config)
            # Connecting before DHCP has answered costs whole seconds of TCP retries.
            dhcp_overdue = time.monotonic() - started >= min(DHCP_S, wait_s)
            if not (address or declared.pct or (declared.listed_host and dhcp_overdue)):
                continue
            if declared.pct and not dhcp_overdue and self._awaits_dhcp(guest, config):
                continue
            try:
                self._link.reconnect(None if declared.listed_host else address)
                answer = self._link.run(command, timeout=LOGIN_S)
            except HostLost as error:
                last = self._explain(str(error).rstrip("."), address, is_made(guest.vmid, config))
                _log.debug("Login to sandbox %s failed: %s", guest.vmid, error)
                refusals += "refused the login" in last or "host key" in last  # Waiting will not fix these.
                if refusals == MAX_REFUSALS or error.final:
                    break
            else:
                if not _is_booting(answer, dhcp_overdue):
                    return self._check_identity(answer, config)
                last = "its systemd is still in early boot. See `journalctl -b` in it"
        raise HostLost(f"fleet cannot log in to sandbox {guest.vmid}: {last}.")

    def _awaits_dhcp(self, guest: Guest, config: ContainerConfig) -> bool:
        if not any(network.get("ip") == "dhcp" for network in config.networks.values()):
            return False
        try:
            return guests.container_address(self._proxmox, guest, config) is None
        except HostLost:  # Stopped, which pct will report, or a Proxmox too old to tell.
            return False

    def _address(self, guest: Guest, config: ContainerConfig) -> str | None:
        try:
            return guests.container_address(self._proxmox, guest, config)
        except guests.Stopped:
            raise HostLost(f"Sandbox {guest.vmid} stopped while it was starting. See its node's task log.") from None
        except HostLost:
            if self._declared.listed_host:
                return self._declared.listed_host
            raise

    def _check_identity(self, answer: Completed, config: ContainerConfig) -> None:
        """The guard protects a VMID, while commands go to an address. A stale one could lead to any machine."""
        declared, words = self._declared, answer.stdout.decode(errors="replace").lower().split()
        if not declared.pct and not set(config.macs) & set(words):
            raise HostLost(
                f"The machine that answers for {declared.name} is not container {declared.vmid}: it lacks that one's "
                "MAC address. Fix its ansible_host, or remove that so that Proxmox supplies the address."
            )
        if "0" not in words:
            raise HostLost(f"fleet is not root in {declared.name}. Set ansible_user: root, or ansible_become: true.")

    def _explain(self, error: str, address: str | None, made: bool) -> str:
        """Replace the connection's advice, which is meant for agents, with the remedy for a sandbox."""
        declared = self._declared
        if declared.pct:
            return error
        if address and declared.listed_host not in (None, address):
            error += f". Proxmox gives its address as {address}, which is not its ansible_host"
        if "host key has changed" in error:
            known_hosts = host_keys.known_hosts(self._proxmox.credentials, declared.vmid)
            return f"its SSH host key has changed. If someone else made it again, delete {known_hosts}"
        where = f"template {declared.source}" if made and declared.source else "the container"
        if "refused the login" not in error:
            return (
                f"{error}. See that {where} starts sshd and that this machine reaches it, or set fleet_transport: pct"
            )
        if made and isinstance(declared.source, str):
            return "SSH refused the login. Set fleet_ssh_public_key to the public half of the key that fleet uses"
        advice = f"Put your public key in /root/.ssh/authorized_keys of {where}"
        return f"SSH refused the login. {advice}, or set fleet_transport: pct"


def _is_booting(answer: Completed, dhcp_overdue: bool) -> bool:
    """pct gets in before /tmp is mounted and emptied, so early boot must end. Later services get only `DHCP_S`."""
    state = re.search(rb"^boot=(\w*)", answer.stdout, re.MULTILINE)
    if state is None or state[1] in (b"running", b"degraded"):
        return False
    return state[1] == b"initializing" or not dhcp_overdue
