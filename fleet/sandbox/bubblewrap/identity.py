"""Which of this machine's user ids a bubblewrap sandbox runs as. Never root's, whoever starts it."""

import getpass
import os
import shutil
import struct
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agent_runner.isolation import kernel

Ranges = tuple[tuple[int, int, int], ...]
"""Each range is its first id inside the sandbox, its first id outside, and its length."""

_IDS = 65536
_UNASSIGNED = 0x70000000
"""The first id of a range above those that useradd and systemd assign."""
_WITHIN_A_CONTAINER: Ranges = ((0, 40000, 10000), (65534, 50000, 1))
_OPEN_TREE, _MOUNT_SETATTR, _AT_FDCWD, _CLONE, _THIS_DESCRIPTOR, _READ_ONLY_AND_MAPPED = (
    428,
    442,
    -100,
    1,
    0x1000,
    0x100001,
)


@dataclass(frozen=True, slots=True)
class IdMapping:
    users: Ranges
    groups: Ranges

    def apply(self, pid: int) -> None:
        """Write the id maps of the new user namespace of `pid`."""
        for name, ranges in (("uid", self.users), ("gid", self.groups)):
            lines = [" ".join(map(str, entry)) for entry in ranges]
            if os.geteuid() == 0:
                # Lets bubblewrap find an interpreter in root's home. Commands run in an inner namespace without it.
                lines.append(f"{_IDS} 0 1")
            elif len(ranges) > 1:
                subprocess.run([f"new{name}map", str(pid), *" ".join(lines).split()], check=True, capture_output=True)
                continue
            elif name == "uid":
                kernel.write(f"/proc/{pid}/setgroups", "deny")
            kernel.write(f"/proc/{pid}/{name}_map", "\n".join(lines))


def choose_id_mapping() -> IdMapping:
    if os.geteuid() == 0:
        has_every_id = Path("/proc/self/uid_map").read_text().split() == ["0", "0", "4294967295"]
        ranges = ((0, _UNASSIGNED, _IDS),) if has_every_id else _WITHIN_A_CONTAINER
        return IdMapping(ranges, ranges)
    users, groups = _subordinate("uid"), _subordinate("gid")
    if not (users and groups):
        users = groups = ()
    return IdMapping(((0, os.geteuid(), 1), *users), ((0, os.getegid(), 1), *groups))


def _subordinate(kind: str) -> Ranges:
    """This user's range in /etc/subuid or /etc/subgid, if it has one that is large enough."""
    if shutil.which(f"new{kind}map"):
        with suppress(OSError, KeyError, ValueError):
            for line in Path(f"/etc/sub{kind}").read_text().splitlines():
                owner, _, granted = line.partition(":")
                first, _, count = granted.partition(":")
                if owner in (str(os.geteuid()), getpass.getuser()) and int(count) >= _IDS - 1:
                    return ((1, int(first), _IDS - 1),)
    return ()


def detached_usr() -> int:
    """A mount of /usr that is attached nowhere yet. Raises `OSError` for anyone but the machine's real root."""
    return kernel.call("syscall", _OPEN_TREE, _AT_FDCWD, "/usr", _CLONE | os.O_CLOEXEC)


def map_owners(mount: int, pid: int) -> None:
    """Make the mount read-only and owned by the users of `pid`, so that they can change its files in an overlay."""
    with open(f"/proc/{pid}/ns/user", "rb") as namespace:
        attributes = struct.pack("4Q", _READ_ONLY_AND_MAPPED, 0, 0, namespace.fileno())
        kernel.call("syscall", _MOUNT_SETATTR, mount, "", _THIS_DESCRIPTOR, attributes, len(attributes))
