"""Bubblewrap as a `SandboxProvider`. There is nothing to lease, and nothing for Ansible to connect to."""

from collections.abc import Mapping, Sequence

from fleet.hosts.ansible_connection import AnsibleConnection
from fleet.hosts.inventory import Target
from fleet.sandbox.machine import Machine

_COUNT = 2


class BubblewrapProvider:
    def names(self) -> Sequence[str]:
        return [f"bubblewrap-{number}" for number in range(1, _COUNT + 1)]

    def acquire(self) -> Sequence[Target]:
        return ()

    def machines(self, connections: Mapping[str, AnsibleConnection]) -> Sequence[Machine]:
        from fleet.sandbox.bubblewrap.machine import local_machines  # Most runs need no sandbox.

        return local_machines(_COUNT)

    def release(self) -> Mapping[int, str]:
        return {}
