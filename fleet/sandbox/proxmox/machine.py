"""A Proxmox container as a sandbox's `Machine`."""

import threading
from typing import Final

from fleet.cluster import guests
from fleet.errors import FleetError, HostLost, InputError, OutageError
from fleet.hosts.connection import Completed
from fleet.sandbox.machine import SandboxSpec
from fleet.sandbox.proxmox.container import LeasedContainer
from fleet.sandbox.proxmox.login import Login, Reconnecting

BOOT_S = 90.0
"""How long logins are tried after a start."""
RUNNING_S = 15.0
"""How long logins are tried on a container that was already running."""


class ProxmoxMachine:
    kind: Final = "proxmox"

    def __init__(self, container: LeasedContainer, connection: Reconnecting) -> None:
        self._container = container
        self._declared = container.declared
        self._connection = connection
        self._ready = False
        self._preparing = threading.RLock()
        """Keeps commands out during a reset, when what they wrote could end up in the clean snapshot."""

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
        return self._connection.run(command, stdin, timeout)

    def reset(self, spec: SandboxSpec) -> str:
        container = self._container
        source = self._declared.source_for(spec.image)
        if not container.made and not container.comes_from(source):
            raise InputError(
                f"The image {spec.image} needs template {source}, but sandbox {self.vmid} is adopted, so fleet "
                "cannot replace it. Use sandboxes that fleet makes."
            )
        with self._preparing:
            self._ready = False
            try:
                if not container.comes_from(source) or not (container.untouched or container.has_snapshot):
                    container.make(source)
                if container.untouched:  # As clean as a rollback could make it.
                    self.bring_up()
                    container.resize(spec)
                    return "clone" if container.made else "snapshot"
                container.roll_back(self._start_and_log_in)
                container.resize(spec)
                self.bring_up()
            except OutageError as error:
                self._ready = False
                raise HostLost(str(error)) from None
        return "rollback"

    def bring_up(self) -> None:
        """Make sure that it runs and answers, without resetting it. A new or newly adopted one gets its snapshot."""
        container = self._container
        with self._preparing:
            if self._ready:
                return
            self._start_and_log_in()  # First, so that a container which fleet cannot use never counts as clean.
            if container.untouched:
                container.save_clean_state()
                if container.has_snapshot:
                    self._start_and_log_in()
            self._ready = True

    def _start_and_log_in(self) -> None:
        container = self._container
        was_running = guests.is_running(container.proxmox, container.guest)
        if not was_running:
            container.start()
        login = Login(container.proxmox, self._declared, self._connection)
        login.wait(container.guest, RUNNING_S if was_running else BOOT_S, container.lease.require)

    def close(self) -> None:
        self._container.lease.release()
