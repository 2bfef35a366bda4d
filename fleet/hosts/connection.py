"""The one thing that fleet needs of any machine: to run a command there."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Completed:
    code: int
    stdout: bytes
    stderr: str


class Connection(Protocol):
    @property
    def name(self) -> str: ...

    def run(self, command: str, stdin: bytes = b"", timeout: float = 60) -> Completed:
        """Run `command` with `/bin/sh` and wait for it. Empty `stdin` may arrive as one newline.

        Raises `HostLost` if the machine cannot be reached, or has not answered within `timeout` seconds.
        """
        ...
