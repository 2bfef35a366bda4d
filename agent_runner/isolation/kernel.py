"""The Linux calls that confinement needs and that Python 3.8 does not wrap."""

from __future__ import annotations

import ctypes
import os
import struct
from typing import Iterable

NEW_MOUNTS, NEW_HOSTNAME, NEW_IPC = 0x20000, 0x4000000, 0x8000000
NEW_USERS, NEW_PIDS, NEW_NETWORK = 0x10000000, 0x20000000, 0x40000000
READ_ONLY, NO_SETUID, NO_DEVICES, NO_EXEC, REMOUNT, BIND, RECURSIVE, PRIVATE = 1, 2, 4, 8, 32, 4096, 16384, 1 << 18
PARENT_DEATH_SIGNAL, DUMPABLE, NO_NEW_PRIVILEGES = 1, 4, 38
KILL = 9

_INET, _DATAGRAM, _SET_INTERFACE_FLAGS, _UP = 2, 2, 0x8914, 1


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


def unshare_mounts() -> None:
    """Give this thread its own mounts. Later changes to them reach no one else."""
    call("unshare", NEW_MOUNTS)
    mount(None, "/", RECURSIVE | PRIVATE)


def unshare_network() -> None:
    """Give this thread a network that has only a working loopback interface."""
    call("unshare", NEW_NETWORK)
    handle = call("socket", _INET, _DATAGRAM, 0)
    try:
        call("ioctl", handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    finally:
        os.close(handle)


def mount_proc() -> None:
    """Make /proc show the caller's process namespace, for the caller and its children only."""
    call("unshare", NEW_MOUNTS)
    mount("proc", "/proc", NO_SETUID | NO_DEVICES | NO_EXEC)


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


def family_of(ancestor: int, proc: int) -> dict[int, list[bytes]]:
    """The process and its descendants, each with the fields of its `stat` after the name. `proc` is an open /proc."""
    stats = {int(name): _stat(name, proc) for name in filter(str.isdigit, os.listdir(proc))}
    children: dict[int, list[int]] = {}
    for pid, fields in stats.items():
        if fields:
            children.setdefault(int(fields[1]), []).append(pid)
    family = [ancestor]
    for pid in family:
        family.extend(children.pop(pid, ()))
    return {pid: stats[pid] for pid in family if stats.get(pid)}


def _stat(task: str, proc: int) -> list[bytes]:
    try:
        return read(f"{task}/stat", proc).rpartition(b")")[2].split()
    except OSError:  # It has just ended.
        return []


def processor_seconds(family: dict[int, list[bytes]]) -> float:
    """Including what was used by the children that they have waited for."""
    return sum(int(ticks) for fields in family.values() for ticks in fields[11:15]) / os.sysconf("SC_CLK_TCK")


def is_working(pid: int, proc: int) -> bool:
    """Whether one of its threads is running, or is waiting for a processor or a disk."""
    try:
        folder = os.open(f"{pid}/task", os.O_RDONLY, dir_fd=proc)
        try:
            return any(_stat(thread, folder)[:1] in ([b"R"], [b"D"]) for thread in os.listdir(folder))
        finally:
            os.close(folder)
    except OSError:
        return True  # It has just ended, which wakes its parent.


def memory_of(pids: Iterable[int], proc: int) -> dict[int, int]:
    """The bytes that each holds, with shared pages split among their users."""
    held = {}
    for pid in pids:
        try:
            held[pid] = int(read(f"{pid}/smaps_rollup", proc).partition(b"\nPss:")[2].split()[0]) * 1024
        except (OSError, IndexError):
            continue
    return held
