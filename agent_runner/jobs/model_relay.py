"""A loopback address through which a command agent reaches its models, and nothing else, without the key."""

from __future__ import annotations

import contextlib
import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import urlsplit

from agent_runner.context import Context
from agent_runner.http.sse import Stream, parse_json
from agent_runner.protocol import RETRIED, Job, JobRecord

_TURN_ROUTES = ("chat/completions", "completions", "responses", "messages")
# The rest of a proxy's routes hand out keys, or pass requests on to other hosts.
_ROUTES = (*_TURN_ROUTES, "messages/count_tokens", "embeddings", "models")
_REDIRECTING_FIELDS = ("api_base", "base_url", "api_key")
_PASSED_HEADERS = ("accept", "anthropic-version", "anthropic-beta", "user-agent")
_MAX_BYTES = 16 << 20
# An agent that calls its model without end must still run out of time.
_CALLS_THAT_STOP_THE_CLOCK = 200


class Relay:
    """Passes each request to `Context.request`, and records the calls that are turns of the conversation."""

    def __init__(self, listener: socket.socket, context: Context) -> None:
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.context = context
        self.turns: list[dict[str, Any]] = []
        self._listener = listener
        self._room = _MAX_BYTES
        self._lock = threading.Lock()
        self._waiting: set[object] = set()
        self._waited_s = self._waiting_since = 0.0
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> list[dict[str, Any]]:
        self._listener.shutdown(socket.SHUT_RDWR)
        return [dict(turn) for turn in self.turns]

    def keep(self, value: Any) -> Any:
        """Texts are kept for the trajectory while there is room. Token counts always are."""
        self._room -= len(json.dumps(value))
        return value if self._room > 0 else None

    def waited_s(self) -> float:
        """For how long the agent has had a call that the endpoint had not begun to answer."""
        with self._lock:
            return self._waited_s + (time.monotonic() - self._waiting_since if self._waiting else 0)

    def set_waiting(self, call: object, is_waiting: bool) -> None:
        with self._lock:
            now = time.monotonic()
            self._waited_s += now - self._waiting_since if self._waiting else 0
            self._waiting_since = now
            if is_waiting and len(self.turns) <= _CALLS_THAT_STOP_THE_CLOCK:
                self._waiting.add(call)
            else:
                self._waiting.discard(call)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=_Handler, args=(*self._listener.accept(), self), daemon=True).start()


def outage_in(turns: list[dict[str, Any]], exit_code: int | None) -> dict[str, str] | None:
    """The fault that keeps a command agent's work from being scored, if the endpoint caused one."""
    faults: list[dict[str, str]] = [turn.get("fault") or {} for turn in turns]
    for fault in faults:
        if fault.get("kind") in ("other_model", "cached"):
            return fault
    if faults and faults[-1].get("kind") in (*RETRIED, "auth", "quota"):
        return faults[-1]
    if exit_code and turns and turns[-1].get("is_unanswered"):
        return {"kind": "silence", "message": "the agent gave up while it was waiting for the endpoint"}
    return None


class _Handler(BaseHTTPRequestHandler):
    """One request of the agent's. It is the `StreamListener` that passes a stream on."""

    server: Any
    has_heard = False
    _hides_usage = False
    _line = b""

    def do_GET(self) -> None:
        self.do_POST()

    def do_POST(self) -> None:
        route = urlsplit(self.path).path.strip("/")
        route = route[3:] if route.startswith("v1/") else route
        if route not in _ROUTES:
            return self.send_error(403, "Only the endpoint's model routes are relayed")
        headers = {name: self.headers[name] for name in _PASSED_HEADERS if name in self.headers}
        job: Job = {"route": route, "headers": headers, "most_bytes": _MAX_BYTES}
        relay, endpoint = self.server, self.server.context.endpoint
        if self.command == "POST":
            try:
                job["json"] = self._body(route)
            except (TypeError, ValueError, RecursionError):
                return self.send_error(400, "Send a JSON object of at most 16 MiB")
        # An agent may choose to call other models too, and what those call themselves is not known.
        if job.get("json", {}).get("model") not in endpoint.get("models", ()):
            job["models"] = []
        self._turn: dict[str, Any] = {"started": time.time(), "route": route, "is_unanswered": True}
        if route in _TURN_ROUTES and "json" in job:
            self._turn["observed"] = relay.keep(_tool_results(job["json"]))
            relay.turns.append(self._turn)
            relay.set_waiting(self, True)
        with contextlib.suppress(_AgentGone):
            try:
                record = relay.context.request(job, self)
            finally:
                relay.set_waiting(self, False)
            self._record(record)
            if self.has_heard:
                self._send(self._line)
            else:
                self._send_whole(record)
        return None

    def _body(self, route: str) -> dict[str, Any]:
        endpoint = self.server.context.endpoint
        body: dict[str, Any] = {**parse_json(self._content()), **endpoint.get("fields", {})}
        for name in _REDIRECTING_FIELDS:
            body.pop(name, None)
        if route == "chat/completions":
            body = {**endpoint.get("chat_fields", {}), **body}
            if body.get("stream") and "stream_options" not in body and endpoint.get("counts_streams", True):
                # A client that did not ask for the closing count of tokens may not expect it.
                body["stream_options"], self._hides_usage = {"include_usage": True}, True
        return body

    def _content(self) -> bytes:
        if self.headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(max(0, min(int(self.headers.get("content-length", 0)), _MAX_BYTES)))
        content = bytearray()
        while 0 < (size := int(self.rfile.readline(64), 16)) <= _MAX_BYTES - len(content):
            content += self.rfile.read(size + 2)[:-2]
        self.rfile.readline(64)
        return bytes(content)

    def hear(self, piece: bytes, stream: Stream) -> None:
        if stream.first_token is not None and self._turn.pop("is_unanswered", False):
            self.server.set_waiting(self, False)
        head = b"" if self.has_heard else b"HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n"
        self.has_heard = True
        # Whole lines, so that a key is never split. The end waits until the turn is recorded: an agent may exit on it.
        self._line += piece
        if stream.complete:
            return self._send(head)
        lines, newline, self._line = self._line.rpartition(b"\n")
        return self._send(head + lines + newline)

    def _record(self, record: JobRecord) -> None:
        body = record.get("body")
        kept = self.server.keep(body) or {"usage": body.get("usage")} if isinstance(body, dict) else None
        self._turn.update(record, body=kept, is_unanswered=False)
        if self._hides_usage:
            self._line = b"\n".join(line for line in self._line.split(b"\n") if not _is_only_usage(line))

    def _send_whole(self, record: JobRecord) -> None:
        status, body, fault = record.get("status", 502), record.get("body"), record.get("fault")
        if fault and status < 400:
            status, body = 502, {"error": {"message": fault["message"], "type": fault["kind"]}}
        headers = {"content-type": "text/plain" if isinstance(body, str) else "application/json"}
        headers.update((name, value) for name, value in record.get("headers", {}).items() if name == "retry-after")
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        text = body if isinstance(body, str) else json.dumps(body)
        text = self.server.context.mask.in_message(text) if fault else text
        reason = self.responses.get(status, ("Error",))[0]
        self._send(f"HTTP/1.0 {status} {reason}\r\n{head}\r\n{text}".encode(errors="replace"))

    def _send(self, data: bytes) -> None:
        text = self.server.context.mask.in_answer(data.decode("utf-8", "surrogateescape"))
        try:
            self.wfile.write(text.encode("utf-8", "surrogateescape"))
        except OSError:
            raise _AgentGone from None


class _AgentGone(Exception):
    """The agent hung up, which is no fault of the endpoint's."""


def _is_only_usage(line: bytes) -> bool:
    with contextlib.suppress(AttributeError, TypeError, ValueError):
        event = parse_json(line[len("data:") :].strip())
        said = [
            (choice.get("finish_reason"), *(choice.get("delta") or {}).values())
            for choice in event.get("choices") or ()
        ]
        return bool(event.get("usage")) and not any(map(any, said))
    return False


def _tool_results(body: dict[str, Any]) -> dict[str, str]:
    """What the agent reports of the calls in the model's last answer, by call id."""
    results = {}
    messages = body["messages"] if isinstance(body.get("messages"), list) else []
    for message in reversed(messages):
        if not isinstance(message, dict) or message.get("role") == "assistant":
            break
        if message.get("role") == "tool":
            results[str(message.get("tool_call_id"))] = str(message.get("content"))
    return results
