"""Keeping a task's services within reach when its agent and its verifier are on different networks."""

from __future__ import annotations

import contextlib
import os
import socket
import threading

from agent_runner.isolation import kernel
from agent_runner.isolation.namespaces import in_thread, namespace_of, processes
from agent_runner.isolation.process_group import ProcessGroup, capabilities


def forward_services(group: ProcessGroup) -> None:
    """Listen, on this group's loopback, at each TCP port on which the task listens in the other network."""
    isolated = namespace_of(group.namespaces.holder, "net")
    other = namespace_of(os.getpid(), "net") if not group.network else isolated
    # Only the task's processes are confined. The sandbox's own services, such as sshd, stay out of reach.
    confined = b"CapBnd:\t%016x" % sum(1 << capability for capability in capabilities(network=not group.network))
    for pid in processes():
        with contextlib.suppress(OSError):
            if namespace_of(pid, "net") == other and confined in kernel.read(f"/proc/{pid}/status"):
                for port in _listening(pid):
                    _forward(group, port)


def _forward(group: ProcessGroup, port: int) -> None:
    with contextlib.suppress(OSError):  # Taken: by a service on this side, or by an earlier call in this job.
        listener = group.inside(lambda: socket.create_server(("127.0.0.1", port)))
        threading.Thread(target=_serve, args=(group, listener, port), daemon=True).start()


def _listening(pid: int) -> set[int]:
    held = {os.readlink(entry.path) for entry in os.scandir(f"/proc/{pid}/fd")}
    tables = filter(os.path.exists, (f"/proc/{pid}/net/tcp", f"/proc/{pid}/net/tcp6"))
    rows = [line.split() for table in tables for line in kernel.read(table).decode().splitlines()[1:]]
    return {int(row[1][-4:], 16) for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in held}


def _serve(group: ProcessGroup, listener: socket.socket, port: int) -> None:
    def connect() -> socket.socket:
        if group.network:
            group.namespaces.enter("net")
        return socket.create_connection(("localhost", port))

    while True:
        client = listener.accept()[0]
        try:
            service = in_thread(connect)
        except OSError:
            client.close()
            continue
        for ends in ((client, service), (service, client)):
            threading.Thread(target=_copy_stream, args=ends, daemon=True).start()


def _copy_stream(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while piece := source.recv(65536):
            sink.sendall(piece)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
