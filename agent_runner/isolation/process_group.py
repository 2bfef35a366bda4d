"""Running a task's commands as one of its users, with or without the network."""

from __future__ import annotations

import contextlib
import ctypes
import grp
import os
import pwd
import select
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable, NamedTuple, TypeVar

from agent_runner.isolation import kernel
from agent_runner.isolation.namespaces import Namespaces, Refused, namespace_of, processes

T = TypeVar("T")

KEPT_OUTPUT = 2 << 20
# Docker's default set without MKNOD. Lacking SYS_ADMIN and SYS_PTRACE, root can neither leave nor read the runner.
_CAPABILITIES = {0, 1, 3, 4, 5, 6, 7, 8, 10, 18, 29, 31}
_NET_RAW, _DROP_FROM_BOUNDING_SET = 13, 24


class Ran(NamedTuple):
    """How a command ended, and what it printed."""

    exit_code: int | None
    """None if it was killed at its deadline."""
    stdout: bytes
    stderr: bytes


class ProcessGroup:
    """Commands that share a user and a network, and can be killed together however they have detached."""

    def __init__(self, namespaces: Namespaces, user: str | None, network: bool, env: dict[str, str], cwd: str) -> None:
        self.namespaces, self.network, self.cwd = namespaces, network, cwd
        self._uid, self._gid, self._groups, home = account(user)
        self.env = {"HOME": home, **env}
        self._thread = ThreadPoolExecutor(1)
        self._uts_namespace = self.inside(self._enter)

    def inside(self, function: Callable[[], T]) -> T:
        """Call the function on the thread that has entered the group's namespaces."""
        return self._thread.submit(function).result()

    def _enter(self) -> str:
        # Every descendant inherits this namespace and cannot leave it, so it identifies the group's processes.
        kernel.call("unshare", kernel.NEW_HOSTNAME)
        if not self.network:
            self.namespaces.enter("net")
        if self.namespaces.own_pids:
            self.namespaces.enter("pid")
        return os.readlink("/proc/thread-self/ns/uts")

    def start(self, argv: list[str], **streams: Any) -> subprocess.Popen[bytes]:
        os.makedirs(self.cwd, exist_ok=True)
        options = {"env": self.env, "cwd": self.cwd, "start_new_session": True, "preexec_fn": self._confine}
        return self.inside(lambda: subprocess.Popen(argv, **options, **streams))  # type: ignore[call-overload,no-any-return]

    def run(self, argv: list[str], timeout: float, stdin: bytes = b"", merged: bool = False) -> Ran:
        """Unlike `run_process`, this leaves what the command started running."""
        deadline = time.monotonic() + timeout
        out, err = _Output(self._uid), _Output(self._uid)
        with tempfile.TemporaryFile(dir=self.namespaces.folder) as given:
            given.write(stdin)
            given.seek(0)
            os.fchmod(given.fileno(), 0o644)
            try:
                child = self.start(argv, stdin=given, stdout=out.write_end, stderr=(out if merged else err).write_end)
            except (OSError, ValueError) as error:
                return Ran(127, out.close(), err.close() + f"cannot run {argv[0]}: {error}\n".encode())
        pause = 0.001
        while child.poll() is None and time.monotonic() < deadline:
            for ready in select.select([out, err], [], [], pause)[0]:
                ready.read()
            pause = min(pause * 1.2, 0.05)
        code = child.returncode
        if code is None:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        return Ran(code and (code if code > 0 else 128 - code), out.close(self), err.close(self))

    def kill(self) -> None:
        deadline = time.monotonic() + 20
        while True:
            found = self._members()
            if not found:
                return
            if time.monotonic() > deadline:
                raise Refused(f"{len(found)} of its processes could not be killed")
            for pid in found:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.002)

    def is_busy(self) -> bool:
        for pid in self._members():
            with contextlib.suppress(OSError):
                if kernel.read(f"/proc/{pid}/stat").rpartition(b") ")[2][:1] in (b"R", b"D"):
                    return True
        return False

    def _members(self) -> list[int]:
        return [pid for pid in processes() if namespace_of(pid, "uts") == self._uts_namespace]

    def _confine(self) -> None:
        if self.namespaces.own_pids:
            kernel.mount_proc()
        kept = capabilities(self.network)
        for capability in set(range(int(kernel.read("/proc/sys/kernel/cap_last_cap")) + 1)) - kept:
            kernel.prctl(_DROP_FROM_BOUNDING_SET, capability)
        header, sets = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        kernel.call("capget", header, sets)
        sets[2] = sets[5] = 0  # The inheritable set, through which the dropped ones would come back.
        kernel.call("capset", header, sets)
        if self._uid or self._gid:
            os.setgroups(self._groups)
            os.setgid(self._gid)
            os.setuid(self._uid)


class _Output:
    """A pipe for a command's output. Of a long output, only the beginning and the end are kept."""

    def __init__(self, uid: int) -> None:
        self._read_end, self.write_end = os.pipe()
        os.fchown(self.write_end, uid, -1)  # `> /dev/stderr` opens it anew.
        os.set_blocking(self._read_end, False)
        self._kept = bytearray()
        self._size = 0

    def fileno(self) -> int:
        return self._read_end

    def read(self) -> None:
        with contextlib.suppress(BlockingIOError):
            piece = os.read(self._read_end, 1 << 20)
            self._size += len(piece)
            self._kept += piece
            del self._kept[KEPT_OUTPUT // 2 : -KEPT_OUTPUT // 2]

    def close(self, group: ProcessGroup | None = None) -> bytes:
        os.close(self.write_end)
        self.read()
        poll = select.poll()
        poll.register(self._read_end, select.POLLHUP)
        if group and not poll.poll(0):
            # A service holds the pipe. It must neither block nor die of a broken pipe once the runner has gone.
            os.set_blocking(self._read_end, True)
            with contextlib.suppress(OSError):
                group.start(["cat"], stdin=self._read_end, stdout=subprocess.DEVNULL)
        os.close(self._read_end)
        if self._size > KEPT_OUTPUT:
            self._kept[KEPT_OUTPUT // 2 : KEPT_OUTPUT // 2] = b"\n[%d bytes left out]\n" % (self._size - KEPT_OUTPUT)
        return bytes(self._kept)


def capabilities(network: bool) -> set[int]:
    # On the sandbox's own network a raw socket could capture the API key.
    return _CAPABILITIES if network else _CAPABILITIES | {_NET_RAW}


def account(spec: str | None) -> tuple[int, int, list[int], str]:
    """The uid, gid, groups and home of `user[:group]`, by name or number, as Docker reads it."""
    user, _, group = (spec or "0").partition(":")
    try:
        known = [entry for entry in pwd.getpwall() if user in (entry.pw_name, str(entry.pw_uid))]
        uid, gid, home = (known[0].pw_uid, known[0].pw_gid, known[0].pw_dir) if known else (int(user), 0, "/")
        if group:
            gid = int(group) if group.isdigit() else grp.getgrnam(group).gr_gid
    except (KeyError, ValueError):
        raise Refused(f"the user {spec} does not exist in the task's environment") from None
    ranges = [[int(n) for n in line.split()] for line in kernel.read("/proc/self/uid_map").splitlines()]
    if not any(first <= uid < first + count for first, _, count in ranges):
        raise Refused(f"this sandbox has no user id {uid}; install uidmap and give your account a range in /etc/subuid")
    return uid, gid, os.getgrouplist(known[0].pw_name, gid) if known and not group else [gid], home
