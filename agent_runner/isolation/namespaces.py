"""The namespaces in which a task's commands run, out of sight of the runner and its key."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, TypeVar

from agent_runner.isolation import kernel

T = TypeVar("T")


class Refused(Exception):
    """The sandbox cannot give the task what it asks for."""


def in_thread(function: Callable[[], T]) -> T:
    """Namespaces belong to a thread, so whatever enters one gets a thread of its own."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function).result()


class Namespaces:
    """A trial's process and network namespaces. An idle process holds them from one job to the next.

    Creating this object gives the calling thread the task's view of the files. The runner's work folder is hidden in
    that view, and is reached through the path `folder`.
    """

    def __init__(self, work_folder: str) -> None:
        kernel.unshare_mounts()
        os.umask(0o022)
        self.folder = f"/proc/self/fd/{os.open(work_folder, os.O_RDONLY)}"
        # The whole of /var/tmp is replaced, since tasks empty it and a mount point inside it would not go.
        os.makedirs(f"{work_folder}/tmp", exist_ok=True)
        os.chmod(f"{work_folder}/tmp", 0o1777)
        kernel.call("mount", f"{work_folder}/tmp", os.path.dirname(work_folder), None, kernel.BIND, None)
        _hide_service_manager()
        record = f"{self.folder}/holder"
        if not os.path.exists(record):
            try:
                holder = in_thread(lambda: self._hold(own_pids=True))
            except subprocess.SubprocessError:
                # A container without nesting cannot mount /proc, and a foreign /proc would mislead `ps` and `kill`.
                holder = self._hold(own_pids=False)
            kernel.write(record, str(holder))
        self.holder = int(kernel.read(record))
        self.own_pids = os.readlink(f"/proc/{self.holder}/ns/pid") != os.readlink("/proc/self/ns/pid")

    def _hold(self, own_pids: bool) -> int:
        def prepare() -> None:
            if own_pids:
                kernel.mount_proc()
            kernel.unshare_network()
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps the orphans that it adopts.

        link = f"{self.folder}/trial-init"  # Renamed, so that a task that kills `sleep` misses it.
        if not os.path.islink(link):
            os.symlink(shutil.which("sleep") or "/bin/sleep", link)
        if own_pids:
            kernel.call("unshare", kernel.NEW_PIDS)
        held = (int(os.path.basename(self.folder)),)
        return subprocess.Popen(
            ["sleep", "infinity"], executable=link, pass_fds=held, env={}, start_new_session=True, preexec_fn=prepare
        ).pid

    def enter(self, kind: str) -> None:
        with open(f"/proc/{self.holder}/ns/{kind}", "rb") as namespace:
            kernel.call("setns", namespace.fileno(), 0)


def processes() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def namespace_of(pid: int, kind: str) -> str | None:
    try:
        return os.readlink(f"/proc/{pid}/ns/{kind}")
    except OSError:
        return None


def _hide_service_manager() -> None:
    """Root could otherwise ask systemd to start a command outside the namespaces. No image has it running either."""
    resolver = os.path.realpath("/etc/resolv.conf")
    servers = kernel.read(resolver) if os.path.isfile(resolver) else None
    for folder in filter(os.path.isdir, ("/run/systemd", "/run/dbus")):
        kernel.mount("tmpfs", folder, options="mode=755")
    if servers is not None and not os.path.exists(resolver):
        os.makedirs(os.path.dirname(resolver), exist_ok=True)
        kernel.write(resolver, servers.decode())
