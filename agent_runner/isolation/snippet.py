"""Run one snippet in namespaces of its own.

A supervisor stays outside. Its child is process 1 inside, so when that ends, the kernel ends every process that the
snippet started.
"""

from __future__ import annotations

import os
import resource
import select
import signal
from typing import Callable, NoReturn

from agent_runner.isolation import kernel

WORK, SCRIPTS = "/tmp/work", "/run/fleet"
MEMORY, PROCESSES, FILE_SIZE, DISK = 1 << 30, 128, 64 << 20, 128 << 20

_NOBODY = 65534
_SCRATCH = ("/tmp", "/var/tmp", "/run", "/dev/shm")
_LEFT_ALONE = tuple(f"{folder}/" for folder in ("/proc", "/sys", "/dev", *_SCRATCH))
_KEPT_FLAGS = {b"nosuid": kernel.NO_SETUID, b"nodev": kernel.NO_DEVICES, b"noexec": kernel.NO_EXEC}
_LIMITS = {
    # Not RLIMIT_AS: PowerShell's runtime reserves far more address space than it ever uses.
    resource.RLIMIT_DATA: 2 * MEMORY,
    resource.RLIMIT_NPROC: PROCESSES,
    resource.RLIMIT_FSIZE: FILE_SIZE,
    resource.RLIMIT_NOFILE: 1024,
    resource.RLIMIT_CORE: 0,
}


def supervise(
    argv: list[str], env: dict[str, str], files: dict[str, bytes], proof: str, timeout: float, report: int
) -> NoReturn:
    """Run the snippet from a newly forked process, and write one line to the descriptor `report`.

    That line is `broken CAUSE`, or three words: how the snippet ended (`exit`, `time`, `memory` or `starved`), its exit
    code, and 1 if the file `proof` exists.
    """
    try:
        for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {0, 1, 2, report}:
            _if_allowed(os.close, descriptor)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        kernel.prctl(kernel.PARENT_DEATH_SIGNAL, kernel.KILL)
        proc = os.open("/proc", os.O_RDONLY)
        _isolate(files)
        alive, held = os.pipe()
        init = os.fork()
        if not init:
            _run_as_init(argv, env)
        os.close(held)
        ending = _watch(init, alive, proc, timeout)
        code = kernel.exit_code(os.waitpid(init, 0)[1])
        os.write(report, f"{ending} {code} {os.path.lexists(proof):d}\n".encode())
    except Exception as error:
        os.write(report, f"broken {error}\n".encode())
    finally:
        os._exit(0)


def _isolate(files: dict[str, bytes]) -> None:
    kernel.call("unshare", kernel.NEW_PIDS | kernel.NEW_IPC)
    kernel.unshare_mounts()
    kernel.unshare_network()  # A test may still talk to a server that the snippet starts.
    _make_read_only()
    for folder in filter(os.path.isdir, _SCRATCH):
        kernel.mount("tmpfs", folder, kernel.NO_SETUID | kernel.NO_DEVICES, f"size={DISK},nr_inodes=20000,mode=1777")
    if os.path.ismount("/dev/mqueue"):
        kernel.mount("tmpfs", "/dev/mqueue", kernel.READ_ONLY)
    os.umask(0)
    for path, content in files.items():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as file:
            file.write(content)
    os.umask(0o022)
    for stream in (1, 2):
        os.fchmod(stream, 0o666)  # Or `> /dev/stderr` is denied to the snippet's user.


def _make_read_only() -> None:
    for folder, options in kernel.mount_points().items():
        if b"ro" not in options and not folder.startswith(_LEFT_ALONE) and folder not in ("/proc", "/sys"):
            kept = sum(_KEPT_FLAGS.get(option, 0) for option in options)
            kernel.mount(None, folder, kernel.REMOUNT | kernel.BIND | kernel.READ_ONLY | kept)


def wall_clock_limit(timeout: float) -> float:
    """How long a snippet may take by the clock, on a machine too busy to give it its time."""
    return 10 * timeout + 30


def _watch(init: int, alive: int, proc: int, timeout: float) -> str:
    """Wait for the snippet's end. Time spent waiting for a processor is not counted, so load decides no verdict."""
    started = last = os.times().elapsed
    idle = computing = 0.0
    while not select.select([alive], [], [], 0.05)[0]:
        family, now = kernel.family_of(init, proc), os.times().elapsed
        computing = max(computing, kernel.processor_seconds(family))
        if not any(kernel.is_working(pid, proc) for pid in family):
            idle += now - last
        last = now
        endings = {
            "time": min(idle + computing, now - started) > timeout,
            "memory": sum(kernel.memory_of(family.keys() - {init}, proc).values()) > MEMORY,
            "starved": now - started > wall_clock_limit(timeout),
        }
        for ending in filter(endings.get, endings):
            os.kill(init, kernel.KILL)
            return ending
    return "exit"


def _run_as_init(argv: list[str], env: dict[str, str]) -> None:
    kernel.prctl(kernel.PARENT_DEATH_SIGNAL, kernel.KILL)
    _if_allowed(kernel.mount_proc)
    snippet = os.fork()
    if not snippet:
        _become_snippet(argv, env)
    while True:
        pid, status = os.wait()
        if pid == snippet:
            os._exit(kernel.exit_code(status))


def _become_snippet(argv: list[str], env: dict[str, str]) -> None:
    os.setsid()
    kernel.write("/proc/self/oom_score_adj", "1000")
    _become_nobody()
    kernel.prctl(kernel.NO_NEW_PRIVILEGES, 1)
    for limit, most in _LIMITS.items():
        ceiling = resource.getrlimit(limit)[1]
        resource.setrlimit(limit, (most if ceiling < 0 else min(most, ceiling),) * 2)
    os.mkdir(WORK)
    os.chdir(WORK)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.execve(argv[0], argv, env)


def _become_nobody() -> None:
    if _if_allowed(os.setgroups, []) and _if_allowed(os.setgid, _NOBODY):
        os.setuid(_NOBODY)
        kernel.prctl(kernel.DUMPABLE, 1)
    # A user namespace gives it a process count and a keyring of its own. Where the sandbox has only one user, it is
    # also all that takes root's power away.
    user, group = os.getuid(), os.getgid()
    if _if_allowed(kernel.call, "unshare", kernel.NEW_USERS):
        kernel.write("/proc/self/setgroups", "deny")
        kernel.write("/proc/self/uid_map", f"{_NOBODY} {user} 1")
        kernel.write("/proc/self/gid_map", f"{_NOBODY} {group} 1")
    if os.getuid() != _NOBODY:
        raise OSError("there is no way to give up root's privileges")


def _if_allowed(action: Callable[..., object], *arguments: object) -> bool:
    """Whether the action worked. A container without nesting may not mount /proc, for example."""
    try:
        action(*arguments)
    except OSError:
        return False
    return True
