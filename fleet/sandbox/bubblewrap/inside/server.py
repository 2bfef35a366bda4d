"""Process 1 of the sandbox, which no command can signal. It starts commands and reports how they ended.

A request is a command and a socket. On that socket go the command's three pipes, and later its exit code.
"""

from __future__ import annotations

import array
import os
import select
import signal
import socket
from contextlib import suppress

from agent_runner.isolation import kernel

from .rootfs import LAUNCHERS

MAX_COMMAND = 128 * 1024 - 1
"""Linux's limit for one argument."""

_ENVIRONMENT = {
    "PATH": f"/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:{LAUNCHERS}",
    "HOME": "/root",
    "USER": "root",
    "LOGNAME": "root",
    "LANG": "C.UTF-8",
}


def serve(descriptor: int, ready_message: str) -> None:
    os.chdir("/root")
    os.set_inheritable(descriptor, False)
    control = socket.socket(fileno=descriptor)
    ended, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    running: dict[int, socket.socket] = {}
    control.send(ready_message.encode())
    while True:
        ready = select.select([descriptor, ended, *(channel.fileno() for channel in running.values())], [], [])[0]
        for pid in [pid for pid, channel in running.items() if channel.fileno() in ready]:
            running.pop(pid).close()  # The controller has stopped waiting for it.
            with suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)
        if ended in ready:
            os.read(ended, 4096)
            _reap(running)
        if descriptor in ready:
            request, rights, _, _ = control.recvmsg(MAX_COMMAND + 1, socket.CMSG_LEN(4))
            if not request:
                return
            channel = socket.socket(fileno=array.array("i", rights[0][2])[0])
            channel.set_inheritable(False)
            try:
                running[_start(request[1:], channel)] = channel
            except OSError:
                channel.close()


def _start(command: bytes, channel: socket.socket) -> int:
    stdin, stdout, stderr = os.pipe(), os.pipe(), os.pipe()
    try:
        ours = array.array("i", (stdin[1], stdout[0], stderr[0]))
        channel.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, ours)])
        theirs = [(os.POSIX_SPAWN_DUP2, end, number) for number, end in enumerate((stdin[0], stdout[1], stderr[1]))]
        ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
        argv = [b"/bin/sh", b"-c", command]
        return os.posix_spawn(
            argv[0], argv, _ENVIRONMENT, file_actions=theirs, setsid=True, setsigdef=ignored_by_python
        )
    finally:
        for end in (*stdin, *stdout, *stderr):
            os.close(end)


def _reap(running: dict[int, socket.socket]) -> None:
    with suppress(ChildProcessError):
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if not pid:
                return
            if pid in running:
                with running.pop(pid) as channel, suppress(OSError):
                    channel.send(bytes([kernel.exit_code(status)]))
