"""A kept-alive HTTP connection with one deadline for the whole of each request."""

from __future__ import annotations

import contextlib
import http.client
import select
import socket
import threading
import time
from http.client import HTTPResponse
from itertools import chain
from string import punctuation
from typing import Iterator
from urllib.parse import quote, urlsplit

# Servers drop idle connections after five seconds or so; reusing one near that moment would lose a request.
_MOST_IDLE_S = 2.0
_CONNECT_S = 10.0
_JUST_USED_S = 0.02


class Watchdog:
    """Cuts connections at their deadline. A socket's own time-out starts anew with each byte, so it cannot."""

    def __init__(self) -> None:
        self.deadlines: dict[socket.socket, float] = {}
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while True:
            time.sleep(0.05)
            now = time.perf_counter()
            for sock, deadline in self.deadlines.copy().items():
                if now >= deadline:
                    with contextlib.suppress(OSError):
                        socket.socket.shutdown(sock, socket.SHUT_RDWR)


class HttpConnection:
    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        self.http = kind(parts.hostname or "", parts.port or kind.default_port)
        self.used = 0.0
        self._host = f"Host: {parts.netloc.rpartition('@')[2]}"

    def ready(self, timeout: float) -> socket.socket:
        """Connect if need be, before the clock starts."""
        sock = self.http.sock
        idle = time.perf_counter() - self.used
        if sock and (idle > _MOST_IDLE_S or (idle > _JUST_USED_S and _hung_up(sock))):
            self.http.close()
        if not self.http.sock:
            self.http.timeout = min(timeout, _CONNECT_S)
            self.http.connect()
            self.http.sock.settimeout(None)
        connected: socket.socket = self.http.sock
        return connected

    def send(self, target: str, body: bytes | Iterator[bytes] | None, headers: dict[str, str]) -> HTTPResponse:
        """Send a request and read the reply's head. `http.client` would send head and body apart, at twice the cost."""
        method = "GET" if body is None else "POST"
        lines = [f"{method} {quote(target, safe=punctuation)} HTTP/1.1", self._host, "Accept-Encoding: identity"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        sock = self.http.sock
        if isinstance(body, bytes):
            sock.sendall("\r\n".join([*lines, f"Content-Length: {len(body)}", "", ""]).encode() + body)
        else:
            for piece in chain(["\r\n".join([*lines, "", ""]).encode()], body or ()):
                sock.sendall(piece)
        response = HTTPResponse(sock, method=method)
        response.begin()
        return response


def _hung_up(sock: socket.socket) -> bool:
    poll = select.poll()
    poll.register(sock, select.POLLIN)
    return bool(poll.poll(0))
