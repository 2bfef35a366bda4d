"""A sandbox without Proxmox: the controller's own system, under an overlay that a reset discards."""

import os
import selectors
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from typing import Final

from fleet.errors import HostLost, InputError
from fleet.hosts.connection import Completed
from fleet.sandbox.bubblewrap.inside.server import MAX_COMMAND
from fleet.sandbox.bubblewrap.launch import BubblewrapProcess, launch
from fleet.sandbox.machine import Machine, SandboxGone, SandboxSpec

MAX_OUTPUT = 1 << 30
_PIPE = 1 << 20
"""The most bytes that a pipe can hold."""
_USE_PROXMOX = "or name Proxmox sandboxes with --sandboxes"


def local_machines(count: int) -> list[Machine]:
    """Raises `InputError` if bubblewrap is missing or cannot work here."""
    bwrap = shutil.which("bwrap")
    if not bwrap:
        raise InputError(
            "Untrusted work needs a sandbox, and there is none. "
            f"Install bubblewrap (on Debian or Ubuntu: apt install bubblewrap), {_USE_PROXMOX}."
        )
    try:
        _end(launch(bwrap, "bubblewrap", SandboxSpec(), 0))
    except HostLost as error:
        raise InputError(
            f"{error}. It needs user namespaces: on Ubuntu give bwrap an AppArmor profile with `userns,` "
            f"(see docs/sandboxes.md), in a container turn nesting on, {_USE_PROXMOX}."
        ) from None
    return [BubblewrapMachine(bwrap, slot) for slot in range(count)]


class BubblewrapMachine:
    kind: Final = "bubblewrap"
    vmid = None

    def __init__(self, bwrap: str, slot: int) -> None:
        self.name = f"bubblewrap-{slot + 1}"
        self._bwrap = bwrap
        self._slot = slot
        self._process: BubblewrapProcess | None = None

    def reset(self, spec: SandboxSpec) -> str:
        self.close()
        started = launch(self._bwrap, self.name, spec, self._slot)
        if spec.image is not None and not started.writable:
            _end(started)
            raise InputError(
                "Tasks need a writable layer over /usr, and this machine cannot make one. "
                f"Install Linux 5.11 or newer, {_USE_PROXMOX}."
            )
        self._process = started
        return "bubblewrap"

    def run(self, command: str, stdin: bytes = b"", timeout: float = 60) -> Completed:
        encoded = os.fsencode(command)
        if len(encoded) > MAX_COMMAND or b"\0" in encoded:
            return Completed(126, b"", "The command is over 128 KiB long, or holds a NUL character.")
        started = self._process
        if started is None:
            raise SandboxGone(f"{self.name} is not running.")
        channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        try:
            with channel:
                with theirs:
                    socket.send_fds(started.control, [b"$" + encoded], [theirs.fileno()])
                channel.settimeout(timeout)
                return _communicate(channel, stdin, time.monotonic() + timeout)
        except TimeoutError:
            raise HostLost(f"{self.name} did not finish a command within {timeout:g} s.") from None
        except OSError as error:
            raise SandboxGone(f"{self.name} could not run a command: {error}.") from None

    def close(self) -> None:
        started, self._process = self._process, None
        if started:
            _end(started)


def _end(started: BubblewrapProcess) -> None:
    with started.control, suppress(OSError):
        started.control.shutdown(socket.SHUT_RDWR)
    try:
        started.process.wait(30)
    except subprocess.TimeoutExpired:
        raise HostLost("A bubblewrap sandbox has processes that do not end.") from None


def _communicate(channel: socket.socket, stdin: bytes, deadline: float) -> Completed:
    """Write a command's input and read its output until it exits. A service that it started may keep pipes open."""
    with ExitStack() as stack:
        pipes = [stack.enter_context(open(fd, mode, buffering=0)) for fd, mode in _pipes(channel)]
        feed, *outputs = pipes
        received = {pipe.fileno(): bytearray() for pipe in outputs}
        selector = stack.enter_context(selectors.DefaultSelector())
        selector.register(feed, selectors.EVENT_WRITE)
        for readable in (channel.fileno(), *received):
            selector.register(readable, selectors.EVENT_READ)
        unsent, status = memoryview(stdin), None
        while status is None:
            if time.monotonic() > deadline:
                raise TimeoutError
            for key, _ in selector.select(deadline - time.monotonic()):
                if key.fd == channel.fileno():
                    status = channel.recv(1)
                elif key.fileobj is feed:
                    try:
                        unsent = unsent[feed.write(unsent[:_PIPE]) or 0 :]
                    except BrokenPipeError:
                        unsent = unsent[:0]
                    if not unsent:
                        selector.unregister(feed)
                        feed.close()
                elif chunk := os.read(key.fd, 1 << 16):
                    received[key.fd] += chunk
                else:
                    selector.unregister(key.fileobj)
            if sum(map(len, received.values())) > MAX_OUTPUT:
                raise OSError("it wrote more than 1 GiB")
        if not status:
            raise OSError("the sandbox has ended")
        stdout, stderr = (received[pipe.fileno()] + (pipe.read(_PIPE) or b"") for pipe in outputs)
        return Completed(status[0], bytes(stdout), stderr.decode(errors="replace"))


def _pipes(channel: socket.socket) -> list[tuple[int, str]]:
    descriptors = socket.recv_fds(channel, 1, 3)[1]
    if len(descriptors) != 3:
        raise OSError("the sandbox has ended")
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
        os.set_blocking(descriptor, False)
    return list(zip(descriptors, ("wb", "rb", "rb"), strict=True))
