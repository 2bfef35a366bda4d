"""Messages between the controller and its Ansible plug-ins: a JSON head and a binary payload."""

import json
import socket
import struct
from typing import Any

SOCKET_VARIABLE = "FLEET_RELAY_SOCKET"
TARGETS_VARIABLE = "FLEET_PLAYBOOK_TARGETS"
"""Set only while a user's playbook runs. It names a file that lists the chosen hosts."""
TARGETS_SOURCE = "fleet-targets,"
"""The inventory source of fleet's own plug-in. The comma tells Ansible that it is not a path."""
OVERRIDES = "_fleet_overrides"
"""The host variable through which the inventory plug-in hands a target's variables to the vars plug-in."""
EVENT_PREFIX = "fleet-event "

_LENGTHS = struct.Struct("!II")


def send(sock: socket.socket, head: dict[str, Any], payload: bytes = b"") -> None:
    text = json.dumps(head, default=str).encode()
    sock.sendall(_LENGTHS.pack(len(text), len(payload)) + text)
    if payload:
        sock.sendall(payload)


def receive(sock: socket.socket) -> tuple[dict[str, Any], bytes]:
    """Raises `ConnectionError` if the other side has gone."""
    head_size, payload_size = _LENGTHS.unpack(_exactly(sock, _LENGTHS.size))
    return json.loads(_exactly(sock, head_size)), _exactly(sock, payload_size)


def _exactly(sock: socket.socket, size: int) -> bytes:
    data = bytearray(size)
    missing = memoryview(data)
    while missing:
        count = sock.recv_into(missing)
        if not count:
            raise ConnectionError("the other side hung up")
        missing = missing[count:]
    return bytes(data)
