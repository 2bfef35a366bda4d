"""A kept-alive HTTP connection, and the thread that cuts connections whose time is up."""

from __future__ import annotations

import contextlib
import http.client
import socket
import threading
import time
from functools import lru_cache
from http.client import HTTPResponse
from itertools import chain
from string import punctuation
from typing import Iterator
from urllib.parse import quote, urlsplit

from agent_runner.deadline import Deadline

_MAX_IDLE_S = 2.0  # A firewall may forget an idle connection without telling either side.
_CONNECT_S = 10.0
# However long a request may wait, the kernel notices in about a minute that the server's machine has gone.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}


class Watchdog:
    """Cuts silent connections. A socket's own time-out would start anew with each byte, padding included."""

    def __init__(self) -> None:
        self.sockets: dict[Deadline, socket.socket] = {}
        """The requests in flight, in the order in which they were sent."""
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        before: dict[Deadline, socket.socket] = {}
        while True:
            time.sleep(0.05)
            now, current, progress = time.perf_counter(), self.sockets.copy(), 0.0
            for deadline in {**before, **current}:
                deadline.queue_moved(progress)
                progress = max(progress, deadline.alive_at)
                if deadline in self.sockets and deadline.is_over(now):
                    with contextlib.suppress(OSError):
                        socket.socket.shutdown(current[deadline], socket.SHUT_RDWR)
            before = current


class HttpConnection:
    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        self.http = kind(parts.hostname or "", parts.port or kind.default_port)
        self.last_used = 0.0
        self._host = f"Host: {parts.netloc.rpartition('@')[2]}"

    def open(self, timeout: float) -> bool:
        """Connect if need be, before the request is timed. Gives whether an open connection is used again."""
        if self.http.sock and time.perf_counter() - self.last_used <= _MAX_IDLE_S:
            return True
        self.http.close()
        self.http.timeout = min(timeout, _CONNECT_S)
        self.http.connect()
        sock = self.http.sock
        sock.settimeout(None)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _KEEP_ALIVE.items():
            if hasattr(socket, name):
                sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
        return False

    def send(self, target: str, body: bytes | Iterator[bytes] | None, headers: dict[str, str]) -> HTTPResponse:
        """Send a request and read the reply's head. `http.client` would send head and body apart, at twice the cost."""
        method = "GET" if body is None else "POST"
        lines = [f"{method} {_quoted(target)} HTTP/1.1", self._host, "Accept-Encoding: identity"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        sock = self.http.sock
        if isinstance(body, bytes):
            pieces: Iterator[bytes] = iter(
                ["\r\n".join([*lines, f"Content-Length: {len(body)}", "", ""]).encode() + body]
            )
        else:
            pieces = chain(["\r\n".join([*lines, "", ""]).encode()], body or ())
        # A server that finds an upload too large may say so and hang up without reading the rest.
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            for piece in pieces:
                sock.sendall(piece)
        response = HTTPResponse(sock, method=method)
        response.begin()
        return response


@lru_cache(maxsize=16)
def _quoted(target: str) -> str:
    return quote(target, safe=punctuation)
