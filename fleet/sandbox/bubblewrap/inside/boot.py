"""Build the sandbox's root file system, lock its mounts, and supervise it from outside its commands' namespaces."""

from __future__ import annotations

import json
import os
import select
import sys
from contextlib import suppress

from agent_runner.isolation import kernel

from .rootfs import build_rootfs
from .server import serve

_LAST_ID = 65535


def main() -> None:
    plan = json.loads(sys.argv[1])
    control = plan["control"]
    if plan["cpus"]:
        os.sched_setaffinity(0, plan["cpus"])
    writable = build_rootfs(plan["owned_usr"], plan["whole_system"], plan["hidden"], plan["launchers"])
    os.closerange(3, control)
    os.closerange(control + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    kernel.mount("proc", "/proc")
    _enter_inner_namespaces(control, "writable" if writable else "read-only")
    _watch(control, plan["memory"])


def _enter_inner_namespaces(control: int, ready_message: str) -> None:
    """Mounts inherited from another user namespace are locked: root there can neither remove nor unprotect them."""
    unshared, mapped = os.pipe(), os.pipe()
    child = os.fork()
    if child:
        os.close(unshared[1])
        os.read(unshared[0], 1)
        for name in ("uid_map", "gid_map"):
            ranges = (line.split() for line in kernel.read(f"/proc/self/{name}").decode().splitlines())
            same = (f"{first} {first} {count}\n" for first, _, count in ranges if int(first) <= _LAST_ID)
            kernel.write(f"/proc/{child}/{name}", "".join(same))
        os.write(mapped[1], b".")
        return
    kernel.call(
        "unshare", kernel.NEW_USERS | kernel.NEW_MOUNTS | kernel.NEW_PIDS | kernel.NEW_HOSTNAME | kernel.NEW_IPC
    )
    os.write(unshared[1], b".")
    os.read(mapped[0], 1)
    if os.fork():
        os.wait()
    else:
        kernel.mount("proc", "/proc")
        os.dup2(1, 2)  # It was a file on the controller's disk.
        serve(control, ready_message)
    os._exit(0)


def _watch(control: int, memory: int | None) -> None:
    """Enforce the memory limit until the controller hangs up. This is process 1, so its exit ends all the others."""
    hang_up = select.poll()
    hang_up.register(control, select.POLLHUP)
    proc = os.open("/proc", os.O_RDONLY)
    while not hang_up.poll(200) and not os.waitpid(-1, os.WNOHANG)[0]:
        # An ordinary user has no control group to set a limit on, so kill the largest process, as the kernel would.
        held = kernel.memory_of(kernel.family_of(1, proc).keys() - {1}, proc) if memory else {}
        if memory and sum(held.values()) > memory:
            with suppress(ProcessLookupError):
                os.kill(max(held, key=held.__getitem__), kernel.KILL)
