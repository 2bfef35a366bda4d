"""A Proxmox container as a sandbox's `Machine`."""

import time
from typing import Protocol

from fleet.cluster import guests
from fleet.cluster.container import Container
from fleet.cluster.guests import Config
from fleet.cluster.waiting import polls
from fleet.errors import FleetError, HostLost, InputError, OutageError
from fleet.hosts.shell import Completed, Shell
from fleet.sandbox.machine import Shape

BOOT_S = 90.0
AWAKE_S = 15.0
LISTED_DHCP_S = 10.0
REFUSALS = 3
_WHO_IS_THERE = "id -u; cat /sys/class/net/*/address"


class Reconnecting(Shell, Protocol):
    def reconnect(self, address: str | None = None) -> None: ...


class ProxmoxMachine:
    def __init__(self, container: Container, link: Reconnecting) -> None:
        self._container = container
        self._declared = container.declared
        self._link = link
        self._ready = False

    @property
    def name(self) -> str:
        return self._declared.name

    @property
    def vmid(self) -> int:
        return self._declared.vmid

    def run(self, command: str, stdin: bytes = b"", timeout: float = 60) -> Completed:
        try:
            self._container.lease.require()
            self.bring_up()
        except FleetError as error:
            raise HostLost(str(error)) from None
        return self._link.run(command, stdin, timeout)

    def reset(self, shape: Shape) -> str:
        container = self._container
        source = self._declared.source_for(shape.image)
        if not container.made and not container.comes_from(source):
            raise InputError(
                f"The image {shape.image} needs template {source}, but sandbox {self.vmid} is adopted, so fleet "
                "cannot replace it. Use sandboxes that fleet makes."
            )
        self._ready = False
        try:
            # An unsealed container has run no command: it is as clean as a reset could make it.
            if not container.comes_from(source) or not (container.unsealed or container.has_snapshot):
                container.make(source)
            if container.unsealed:
                method = "clone" if container.made else "snapshot"
                self.bring_up()
                container.resize(shape)
                return method
            container.roll_back()
            container.resize(shape)
            self.bring_up()
        except OutageError as error:
            self._ready = False
            raise HostLost(str(error)) from None
        return "rollback"

    def bring_up(self) -> None:
        """See that it runs and answers, as it is. A new or newly adopted one is then snapshotted."""
        if self._ready:
            return
        container = self._container
        was_running = guests.is_running(container.proxmox, container.guest)
        if not was_running:
            container.start()
        self._log_in(guests.read_config(container.proxmox, container.guest), AWAKE_S if was_running else BOOT_S)
        if container.unsealed:
            container.seal()
        self._ready = True

    def close(self) -> None:
        self._container.lease.release()

    def _log_in(self, config: Config, patience: float) -> None:
        declared, started = self._declared, time.monotonic()
        last, refusals = "it got no address. Check its bridge and DHCP, or set its fleet_address", 0
        for _ in polls(patience):
            self._container.lease.require()
            address = None if declared.pct else self._address(config)
            # Connecting before DHCP has answered costs whole seconds of TCP retries.
            waited = time.monotonic() - started > LISTED_DHCP_S
            if not (address or declared.pct or (declared.listed_host and waited)):
                continue
            try:
                self._link.reconnect(None if declared.listed_host else address)
                answer = self._link.run(_WHO_IS_THERE, timeout=20)
            except HostLost as error:
                last = self._explain(str(error), address)
                refusals += _is_refusal(str(error))
                if refusals == REFUSALS:
                    break
            else:
                return self._check_identity(answer, config)
        raise HostLost(f"fleet cannot log in to sandbox {self.vmid}: {last}.")

    def _address(self, config: Config) -> str | None:
        try:
            return guests.container_address(self._container.proxmox, self._container.guest, config)
        except guests.Stopped:
            raise HostLost(f"Sandbox {self.vmid} stopped while it was starting. See its node's task log.") from None
        except HostLost:
            if self._declared.listed_host:
                return self._declared.listed_host
            raise

    def _check_identity(self, answer: Completed, config: Config) -> None:
        """The guard protects a VMID, while commands go to an address. A stale one could lead to any machine."""
        words = answer.stdout.decode(errors="replace").lower().split()
        if not self._declared.pct and not set(config.macs) & set(words):
            raise HostLost(
                f"The machine that answers for {self.name} is not container {self.vmid}: it lacks that one's MAC "
                "address. Mend its ansible_host, or remove that so that Proxmox supplies the address."
            )
        if words[:1] != ["0"]:
            raise HostLost(
                f"fleet is not root in sandbox {self.vmid}. Set ansible_user: root, or ansible_become: true."
            )

    def _explain(self, error: str, address: str | None) -> str:
        """The link's advice is meant for agents; a sandbox's key and login are mended elsewhere."""
        declared, error = self._declared, error.rstrip(".")
        if declared.pct:
            return error
        if "host key has changed" in error:
            return f"its SSH host key has changed. If someone else made it anew, delete {self._container.known_hosts}"
        where = f"template {declared.source}" if self._container.made and declared.source else "the container"
        if "refused the login" in error and self._container.made and isinstance(declared.source, str):
            return "SSH refused the login. Set fleet_ssh_public_key to the public half of the key that fleet uses"
        if "refused the login" in error:
            advice = f"Put your public key in /root/.ssh/authorized_keys of {where}"
            return f"SSH refused the login. {advice}, or set fleet_transport: pct"
        if address and declared.listed_host not in (None, address):
            return f"{error}. Proxmox gives its address as {address}: mend or remove its ansible_host"
        return f"{error}. See that {where} starts sshd and that this machine reaches it, or set fleet_transport: pct"


def _is_refusal(error: str) -> bool:
    """Waiting will not mend these."""
    return any(words in error for words in ("refused the login", "host key"))
