"""The Linux calls that confinement needs and that Python 3.8 does not wrap."""

from __future__ import annotations

import ctypes
import os

NEW_MOUNTS, NEW_HOSTNAME, NEW_IPC = 0x20000, 0x4000000, 0x8000000
NEW_USERS, NEW_PIDS, NEW_NETWORK = 0x10000000, 0x20000000, 0x40000000
READ_ONLY, NO_SETUID, NO_DEVICES, NO_EXEC, REMOUNT, BIND, RECURSIVE, PRIVATE = 1, 2, 4, 8, 32, 4096, 16384, 1 << 18
PARENT_DEATH_SIGNAL, DUMPABLE, NO_NEW_PRIVILEGES = 1, 4, 38
KILL = 9


def call(name: str, *arguments: object) -> int:
    """Call a function of the C library. Raises `OSError`."""
    words = (ctypes.c_long(a) if isinstance(a, int) else os.fsencode(a) if isinstance(a, str) else a for a in arguments)
    result: int = getattr(ctypes.CDLL(None, use_errno=True), name)(*words)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(
            number, " ".join([name, *(a for a in arguments if isinstance(a, str))]) + ": " + os.strerror(number)
        )
    return result


def mount(kind: str | None, target: str, flags: int = 0, options: str | None = None) -> None:
    call("mount", kind, target, kind, flags, options)


def mount_points() -> dict[str, list[bytes]]:
    """Each folder that has a mount, and the options of its topmost one."""
    lines = map(bytes.split, read("/proc/self/mountinfo").splitlines())
    return {os.fsdecode(f[4].decode("unicode_escape").encode("latin-1")): f[5].split(b",") for f in lines}


def prctl(option: int, value: int) -> None:
    call("prctl", option, value, 0, 0, 0)


def read(path: str, folder: int | None = None) -> bytes:
    with open(os.open(path, os.O_RDONLY, dir_fd=folder), "rb") as file:
        return file.read()


def write(path: str, text: str) -> None:
    with open(path, "wb") as file:
        file.write(text.encode())


def exit_code(status: int) -> int:
    """A wait status as a shell reports it."""
    return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def memory_below(ancestor: int, proc: int) -> dict[int, int]:
    """The bytes that each descendant holds, with shared pages split among their users. `proc` is an open /proc."""
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir(proc)):
        try:
            parent = int(read(f"{name}/stat", proc).rpartition(b")")[2].split()[1])
        except (OSError, IndexError):  # It has just ended.
            continue
        children.setdefault(parent, []).append(int(name))
    held = {}
    family = children.pop(ancestor, [])
    for pid in family:
        family.extend(children.pop(pid, ()))
        try:
            held[pid] = int(read(f"{pid}/smaps_rollup", proc).partition(b"\nPss:")[2].split()[0]) * 1024
        except (OSError, IndexError):
            continue
    return held
