"""The check that a reset worked: a file and a process are planted before it, and must be gone after it."""

import secrets

from fleet.errors import HostLost
from fleet.hosts.connection import Connection

# /tmp and /run would be emptied by a mere restart.
_FOLDER = "/var/lib"
_TIMEOUT_S = 60


class Marker:
    def __init__(self) -> None:
        self._token = secrets.token_hex(8)
        self._name = f"fleet-marker-{self._token}"

    def plant(self, shell: Connection) -> bool:
        """False if the machine is stopped, or too damaged to take it."""
        command = (
            f"mkdir -p {_FOLDER} && echo > {_FOLDER}/{self._name} && "
            f"{{ setsid sh -c 'sleep 86400; :' {self._name} < /dev/null > /dev/null 2>&1 & }}"
        )
        try:
            return shell.run(command, timeout=_TIMEOUT_S).code == 0
        except HostLost:
            return False

    def check_gone(self, shell: Connection) -> None:
        """Raises `HostLost` if either is still there, or the machine cannot say."""
        # The brackets keep the search from finding its own command line.
        pattern = f"fleet-marker[-]{self._token}"
        done = shell.run(
            f"ls {_FOLDER} | grep -q '{pattern}' && echo file; "
            f"grep -qs '{pattern}' /proc/[0-9]*/cmdline && echo process; echo checked",
            timeout=_TIMEOUT_S,
        )
        words = done.stdout.decode(errors="replace").split()
        if "checked" not in words:
            raise HostLost(f"{shell.name} did not answer the check after its reset.")
        if left := [word for word in ("file", "process") if word in words]:
            raise HostLost(f"The marker {' and '.join(left)} planted in {shell.name} survived its reset.")
