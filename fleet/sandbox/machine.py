"""What each kind of sandbox provides. Everything else is written once, on top of it."""

from dataclasses import dataclass
from typing import Protocol

from fleet.errors import HostLost
from fleet.hosts.connection import Connection


class SandboxGone(HostLost):
    """The sandbox has ended or been given back, so waiting for it is useless."""

    final = True


@dataclass(frozen=True, slots=True)
class SandboxSpec:
    """What a piece of work asks of its sandbox. None leaves the sandbox as it was declared."""

    image: str | None = None
    """A Dockerfile's base image."""
    cpus: float | None = None
    memory_mb: int | None = None


class Machine(Connection, Protocol):
    """A throwaway machine. Commands run as its root, and their files and services last until the next reset."""

    @property
    def kind(self) -> str:
        """Its provider's name, such as `proxmox`."""
        ...

    @property
    def vmid(self) -> int | None:
        """None for a machine that ends with its controller, and so can never be found dirty."""
        ...

    def reset(self, spec: SandboxSpec) -> str:
        """Make it clean and ready as `spec` asks, and name the method used.

        Raises `HostLost` if that failed, and `InputError` if it can never meet `spec`.
        """
        ...

    def close(self) -> None:
        """Give it up: release its lease, or end its processes."""
        ...
