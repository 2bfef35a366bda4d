"""A loopback address through which a command agent reaches its models, and nothing else, without the key."""

from __future__ import annotations

import contextlib
import http.client
import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import urlsplit

from agent_runner.context import Context
from agent_runner.http.connection import HttpConnection
from agent_runner.http.outcome import classify
from agent_runner.http.sse import Stream, parse_json
from agent_runner.secrets import redact

# The rest of a proxy's routes hand out keys, or pass requests on to other hosts.
_ROUTES = ("chat/completions", "completions", "responses", "messages", "messages/count_tokens", "embeddings", "models")
_REDIRECTING_FIELDS = ("api_base", "base_url", "api_key")
_PASSED_HEADERS = ("accept", "anthropic-version", "anthropic-beta", "user-agent")
_MOST_BYTES = 16 << 20


class Relay:
    def __init__(self, listener: socket.socket, context: Context, fields: dict[str, Any]) -> None:
        """`fields` go into every request, to keep a proxy from answering from its cache or with another model."""
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.context, self.fields = context, fields
        self.turns: list[dict[str, Any]] = []
        self._listener = listener
        self._room = _MOST_BYTES
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> list[dict[str, Any]]:
        self._listener.shutdown(socket.SHUT_RDWR)
        return [dict(turn) for turn in self.turns]

    def keep(self, value: Any) -> Any:
        """Texts are kept for the trajectory while there is room. Token counts always are."""
        self._room -= len(json.dumps(value))
        return value if self._room > 0 else None

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=_Handler, args=(*self._listener.accept(), self), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: Any

    def do_GET(self) -> None:
        self.do_POST()

    def do_POST(self) -> None:
        route = urlsplit(self.path).path.strip("/")
        route = route[3:] if route.startswith("v1/") else route
        if route not in _ROUTES:
            return self.send_error(403, "Only the endpoint's model routes are relayed")
        if self.command == "GET":
            return self._relay(route, None, {})
        try:
            body = {**parse_json(self._content()), **self.server.fields}
        except (TypeError, ValueError):
            return self.send_error(400, "Send a JSON object of at most 16 MiB")
        for name in _REDIRECTING_FIELDS:
            body.pop(name, None)
        turn: dict[str, Any] = {"started": time.time(), "route": route}
        if route in ("chat/completions", "completions", "responses", "messages"):
            turn["observed"] = self.server.keep(_tool_results(body))
            self.server.turns.append(turn)
        return self._relay(route, body, turn)

    def _content(self) -> bytes:
        if self.headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(max(0, min(int(self.headers.get("content-length", 0)), _MOST_BYTES)))
        content = b""
        while 0 < (size := int(self.rfile.readline(64), 16)) <= _MOST_BYTES - len(content):
            content += self.rfile.read(size + 2)[:-2]
        self.rfile.readline(64)
        return content

    def _relay(self, route: str, body: dict[str, Any] | None, turn: dict[str, Any]) -> None:
        context, started = self.server.context, time.monotonic()
        endpoint = context.endpoint
        headers = {name: self.headers[name] for name in _PASSED_HEADERS if name in self.headers}
        headers["content-type"] = "application/json"
        if endpoint["authorization"]:
            headers["authorization"] = endpoint["authorization"]
        added_usage = route == "chat/completions" and bool(body and body.get("stream") and "stream_options" not in body)
        if body and added_usage:
            body["stream_options"] = {"include_usage": True}
        target = f"{urlsplit(endpoint['url']).path}/{route}?{endpoint['query']}".rstrip("?")
        connection = HttpConnection(endpoint["url"])
        try:
            connection.ready(context.timeout).settimeout(context.timeout)
            connection.http.request(self.command, target, None if body is None else json.dumps(body), headers)
            with connection.http.getresponse() as response:
                self._answer(response, turn, added_usage)
            outcome = classify(turn)
            turn["fault"] = outcome and outcome._asdict()
        except _AgentGone:
            pass
        except (OSError, http.client.HTTPException, ValueError) as error:
            turn["fault"] = {"kind": "connection", "message": f"the endpoint did not answer: {error!r}"}
            if "status" not in turn:
                self.send_error(502, "The endpoint did not answer")
        finally:
            connection.http.close()
            turn["wall_s"] = time.monotonic() - started

    def _answer(self, response: http.client.HTTPResponse, turn: dict[str, Any], added_usage: bool) -> None:
        headers = {name.lower(): value for name, value in response.getheaders()}
        litellm = {name: value for name, value in headers.items() if name.startswith("x-litellm-")}
        turn.update(status=response.status, headers=litellm)
        passed = "".join(f"{name}: {headers[name]}\r\n" for name in ("content-type", "retry-after") if name in headers)
        self._send(f"HTTP/1.0 {response.status} {response.reason}\r\n{passed}\r\n".encode())
        if "event-stream" not in headers.get("content-type", ""):
            data = response.read(_MOST_BYTES)
            with contextlib.suppress(ValueError):
                self._record(turn, parse_json(data))
            return self._send(data)
        stream = Stream()
        while stream.size < _MOST_BYTES and (line := response.readline(_MOST_BYTES)):
            ended = stream.complete
            with contextlib.suppress(ValueError):  # Other dialects' events pass, unread.
                stream.feed(line, 0)
            if stream.complete:
                self._record(turn, stream.document())
            # A client that did not ask for the closing count of tokens may not expect it.
            if not (added_usage and ended and b'"usage"' in line):
                self._send(line)
        if turn.get("route") == "chat/completions" and not stream.complete:
            raise ValueError("the stream ended before the answer did")
        return None

    def _record(self, turn: dict[str, Any], document: Any) -> None:
        if isinstance(document, dict):
            turn["body"] = self.server.keep(document) or {"usage": document.get("usage")}

    def _send(self, data: bytes) -> None:
        text = redact(data.decode("utf-8", "surrogateescape"), self.server.context.secrets)
        try:
            self.wfile.write(text.encode("utf-8", "surrogateescape"))
        except OSError:
            raise _AgentGone from None


class _AgentGone(Exception):
    """The agent hung up, which is no fault of the endpoint's."""


def _tool_results(body: dict[str, Any]) -> dict[str, str]:
    """What the agent reports of the calls in the model's last answer, by call id."""
    results = {}
    for message in reversed(body["messages"]) if isinstance(body.get("messages"), list) else ():
        if not isinstance(message, dict) or message.get("role") == "assistant":
            break
        if message.get("role") == "tool":
            results[str(message.get("tool_call_id"))] = str(message.get("content"))
    return results
