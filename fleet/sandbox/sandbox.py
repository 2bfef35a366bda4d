"""A clean machine on loan."""

from fleet.errors import HostLost
from fleet.hosts.connection import Completed
from fleet.sandbox.machine import Machine, SandboxGone


class Sandbox:
    """Every method raises `HostLost` if the machine is gone or cannot do as it is told."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.used = False
        """Whether anything was run, so that it needs a reset."""
        self.given_back = False

    @property
    def name(self) -> str:
        return self._machine.name

    @property
    def vmid(self) -> int | None:
        return self._machine.vmid

    @property
    def kind(self) -> str:
        return self._machine.kind

    def run(self, command: str, stdin: bytes = b"", timeout: float = 60) -> Completed:
        """Run `command` with `/bin/sh` as root. A service that is to stay up must redirect its three streams."""
        if self.given_back:
            raise SandboxGone(f"{self.name} has been given back.")
        self.used = True
        return self._machine.run(command, stdin, timeout)

    def check(self, command: str, doing: str, stdin: bytes = b"", timeout: float = 60) -> bytes:
        """The output of a command that must succeed. `doing` completes "could not ..."."""
        done = self.run(command, stdin, timeout)
        if done.code:
            raise HostLost(f"{self.name} could not {doing}: {done.stderr.strip()[-500:] or f'exit code {done.code}'}")
        return done.stdout
