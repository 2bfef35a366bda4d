"""A Proxmox container as a sandbox's `Machine`."""

from typing import Final

from fleet.cluster import guests
from fleet.errors import FleetError, HostLost, InputError, OutageError
from fleet.hosts.connection import Completed
from fleet.sandbox.machine import SandboxSpec
from fleet.sandbox.proxmox.container import Container
from fleet.sandbox.proxmox.login import Login, Reconnecting

BOOT_S = 90.0
AWAKE_S = 15.0


class ProxmoxMachine:
    kind: Final = "proxmox"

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

    def reset(self, shape: SandboxSpec) -> str:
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
        login = Login(container.proxmox, self._declared, self._link)
        login.wait(container.guest, AWAKE_S if was_running else BOOT_S, container.lease.require)
        if container.unsealed:
            container.seal()
        self._ready = True

    def close(self) -> None:
        self._container.lease.release()
